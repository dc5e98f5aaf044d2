//! Binds declarations of variables, accumulators and files.

use oncilla_functions::{CallContext, FunctionImpl, Write, contains_type, operators};
use oncilla_plan::{Block, BodyStatement, Expr, Op, Statement};
use oncilla_storage::{AccumulatorType, Result, Type, Value};
use oncilla_syntax::Span;
use oncilla_syntax::ast::{self, Declaration, Declarator, Name};

use super::limits::check_type_limits;
use super::symbol_table::Symbol;
use super::{BindResult, Binder};

impl Binder<'_> {
    pub(super) fn bind_declaration(&mut self, declaration: &Declaration) -> BindResult<Block> {
        let (declared_type, mut block) = (self.bind_type(&declaration.ty)?, Vec::new());
        for declarator in &declaration.declarators {
            let (name, initial_value) = (&declarator.name, self.bind_initial_value(declarator, &declared_type)?);
            let (ty, is_element_accumulator) =
                (initial_value.ty.clone(), name.text.starts_with('@') && !name.text.starts_with("@@"));
            self.stores_edges |=
                declaration.is_edge_accumulator || contains_type(&ty, |inner_type| *inner_type == Type::Edge);
            let symbol = match is_element_accumulator {
                _ if name.text.starts_with('@') && self.symbols.clause.is_some() => {
                    fail!(name.span, "An accumulator must be declared outside SELECT.")
                }
                true if declaration.is_static => {
                    fail!(name.span, "An accumulator of vertices or edges cannot be STATIC.")
                }
                false if declaration.is_edge_accumulator => {
                    fail!(name.span, "The name of an edge accumulator must start with a single @.")
                }
                _ if declaration.is_static
                    && contains_type(&ty, |inner_type| matches!(inner_type, Type::Vertex(_) | Type::Edge)) =>
                {
                    fail!(
                        name.span,
                        "A STATIC accumulator cannot hold vertices or edges, which may be deleted before the next \
                         call. Store their ids."
                    )
                }
                true if declaration.is_edge_accumulator && declarator.initial_value.is_some() => {
                    fail!(name.span, "An accumulator of edges cannot have an initial value.")
                }
                true if declaration.is_edge_accumulator => {
                    let states = self.symbols.allocate_variable(Type::new_map(Type::Edge, ty.clone()));
                    block.push(Statement::Declare(states.slot, Expr::new(Op::InitialValue, [], states.ty.clone())));
                    Symbol::EdgeAccumulator(states, ty)
                }
                true => {
                    block.push(BodyStatement::ResetAccumulator(self.accumulator_types.len(), initial_value).into());
                    self.accumulator_types.push(ty.clone());
                    Symbol::VertexAccumulator(self.accumulator_types.len() - 1, ty)
                }
                false => {
                    let variable = self.symbols.allocate_variable(ty);
                    block.push(Statement::Declare(variable.slot, initial_value));
                    block.extend(declaration.is_static.then(|| BodyStatement::RestoreStatic(variable.slot).into()));
                    Symbol::Variable(variable)
                }
            };
            self.symbols.declare_symbol(name, symbol)?;
        }
        Ok(block)
    }

    fn bind_initial_value(&mut self, declarator: &Declarator, declared_type: &Type) -> BindResult<Expr> {
        let Declarator { name, dimensions, initial_value } = declarator;
        let default_value = match declared_type.as_accumulator() {
            Some(AccumulatorType::Array { element, .. }) if !dimensions.is_empty() => {
                let bind_size = |size_expr: &Option<ast::Expr>| {
                    size_expr
                        .as_ref()
                        .map_or(Ok(Expr::from_int(0)), |size_expr| self.bind_expr_as(size_expr, &Type::Int))
                };
                let ty = AccumulatorType::Array { element: element.clone(), rank: dimensions.len() }.into();
                check_type_limits(&ty, name.span)?;
                Expr::call_fallible(
                    operators::create_array,
                    dimensions.iter().map(bind_size).collect::<BindResult<Vec<_>>>()?,
                    ty,
                )
            }
            _ if !dimensions.is_empty() => fail!(name.span, "Only an ArrayAccum has dimensions."),
            _ => Expr::new(Op::InitialValue, [], declared_type.clone()),
        };
        match initial_value {
            Some(value) => self.bind_assigned_value(value, &default_value.ty),
            None => Ok(default_value),
        }
    }

    /// `reset_collection_accum(@a)`
    pub(super) fn bind_reset(&mut self, call: &ast::Call, span: Span) -> BindResult<Block> {
        super::call::reject_distinct(call)?;
        let argument = if let [argument] = &call.arguments[..] { argument.as_name() } else { None };
        let accumulator_name = argument.filter(|name| name.starts_with('@'));
        let create_initial_value = |ty: &Type| Expr::new(Op::InitialValue, [], ty.clone());
        Ok(vec![match accumulator_name
            .filter(|_| self.symbols.clause.is_none())
            .and_then(|name| self.symbols.find_symbol(name))
        {
            Some(Symbol::VertexAccumulator(id, ty)) => {
                BodyStatement::ResetAccumulator(*id, create_initial_value(ty)).into()
            }
            Some(Symbol::Variable(state) | Symbol::EdgeAccumulator(state, _)) => {
                Statement::create_assignment(state.slot, create_initial_value(&state.ty))
            }
            _ => fail!(
                span,
                "reset_collection_accum expects the name of an accumulator, and is not allowed inside SELECT."
            ),
        }])
    }

    pub(super) fn bind_file_declaration(&mut self, name: &Name, path: &ast::Expr) -> BindResult<Block> {
        let (path, file) = (self.bind_expr_as(path, &Type::File)?, self.symbols.allocate_variable(Type::File));
        let truncation =
            Expr::new(Op::Call(FunctionImpl::Output(truncate_file)), [self.symbols.read_variable(&file)], Type::Void);
        let block = vec![Statement::Declare(file.slot, path), Statement::Evaluate(truncation)];
        self.symbols.declare_symbol(name, Symbol::Variable(file.into_read_only("a file"))).map(|()| block)
    }
}

fn truncate_file(_: &CallContext<'_>, args: &[Value]) -> Result<Option<Write>> {
    Ok(Some(args[0].as_str()).filter(|path| !path.is_empty()).map(|path| Write::TruncateFile(path.into())))
}
