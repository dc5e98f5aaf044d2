//! Binds `=`, `+=` and methods that modify their receiver.

use oncilla_functions::{
    FunctionImpl, Mutator, can_convert, can_hold_type_names, canonicalize_edge, check_declared_types,
    check_stored_value, get_item_type, set_attribute,
};
use oncilla_plan::{AccumulateOp, AssignmentTarget, Block, Expr, Op, Slot, Statement};
use oncilla_storage::{AccumulatorType, ArithmeticOp, SetOp, Type, VertexTypeId};
use oncilla_syntax::ast::{ExprKind, Name};
use oncilla_syntax::{Span, ast};

use super::element::find_field_position;
use super::limits::MAX_LIST_LENGTH;
use super::operator::{bind_arithmetic, bind_set_operation};
use super::symbol_table::{Stage, Symbol, TypeSet, Variable};
use super::{BindResult, Binder, WithSpan};
use crate::bind::coerce::Coerce;

/// An assignable location: a variable or an accumulator, or a component of one.
struct LValue {
    target: AssignmentTarget,
    /// The path from `target` to the component.
    path: Vec<PathSegment>,
    /// The type of the component.
    ty: Type,
}

enum PathSegment {
    Cell(Expr),
    Field(usize),
    /// The key, and the type of its value.
    Entry(Expr, Type),
}

/// The type of `array[i]`.
pub(crate) fn get_cell_type(array_type: &Type) -> Option<Type> {
    get_item_type(array_type).filter(|_| {
        matches!(
            (array_type, array_type.as_accumulator()),
            (Type::List(_), _) | (_, Some(AccumulatorType::Array { .. }))
        )
    })
}

impl LValue {
    fn into_statement(self, op: AccumulateOp, input: Expr) -> Statement {
        let create_keyed_input = |key, input| Expr::from_fields([(String::new(), key), (String::new(), input)]);
        let (op, input) = self.path.into_iter().rev().fold((op, input), |(op, input), segment| match segment {
            PathSegment::Cell(index) => (AccumulateOp::ArrayCell(Box::new(op)), create_keyed_input(index, input)),
            PathSegment::Field(position) => (AccumulateOp::Field(position, Box::new(op)), input),
            PathSegment::Entry(key, ty) => (AccumulateOp::MapEntry(ty, Box::new(op)), create_keyed_input(key, input)),
        });
        Statement::Accumulate(self.target, op, input)
    }
}

impl Binder<'_> {
    fn bind_lvalue(&mut self, ast_expr: &ast::Expr) -> BindResult<LValue> {
        match &ast_expr.kind {
            ExprKind::Name(name) => match self.symbols.find_symbol(name).cloned() {
                Some(Symbol::Variable(Variable { read_only_kind: Some(description), .. })) => {
                    fail!(ast_expr.span, "'{name}' is {description}, and is read-only.")
                }
                Some(Symbol::Variable(variable)) => Ok(self.create_variable_lvalue(&variable)),
                Some(symbol) => self
                    .symbols
                    .read_symbol(&symbol, name, ast_expr.span)
                    .and_then(|_| reject_assignment_target(ast_expr.span)),
                None => Err(self.symbols.undeclared_diagnostic(name, ast_expr.span)),
            },
            ExprKind::Member(base, name) if name.text.starts_with('@') => self.bind_element_accumulator(base, name),
            ExprKind::Member(base, name) => {
                let mut lvalue = self.bind_lvalue(base)?;
                let Type::Tuple(tuple) = lvalue.ty else { return reject_assignment_target(ast_expr.span) };
                let position = find_field_position(&tuple, &name.text).with_span(name.span)?;
                lvalue.path.push(PathSegment::Field(position));
                Ok(LValue { ty: tuple.fields[position].1.clone(), ..lvalue })
            }
            ExprKind::Subscript(base, items) => {
                let mut lvalue = self.bind_lvalue(base)?;
                let (Some(ty), [index @ ast::Item { alias: None, .. }]) = (get_cell_type(&lvalue.ty), &items[..])
                else {
                    return reject_assignment_target(ast_expr.span);
                };
                lvalue.path.push(PathSegment::Cell(self.bind_expr_as(&index.expr, &Type::Int)?));
                Ok(LValue { ty, ..lvalue })
            }
            _ => reject_assignment_target(ast_expr.span),
        }
    }

    fn create_variable_lvalue(&self, variable: &Variable) -> LValue {
        let Variable { slot, ty, is_in_clause, .. } = variable.clone();
        let target = if is_in_clause == self.symbols.clause.is_some() {
            AssignmentTarget::Local(slot, ty.clone())
        } else {
            AssignmentTarget::Outer(slot)
        };
        LValue { target, path: Vec::new(), ty }
    }

    /// An accumulator of a vertex or of an edge.
    fn bind_element_accumulator(&mut self, base: &ast::Expr, name: &Name) -> BindResult<LValue> {
        let element = self.bind_member_base(base)?.value;
        match (self.symbols.find_symbol(&name.text).cloned(), &element.ty) {
            (Some(Symbol::VertexAccumulator(id, ty)), Type::Vertex(_)) => {
                Ok(match self.find_cached_accumulator(&element, id) {
                    Some(cached_variable) => self.create_variable_lvalue(cached_variable),
                    None => LValue { target: AssignmentTarget::Vertex(id, element), path: Vec::new(), ty },
                })
            }
            (Some(Symbol::EdgeAccumulator(states, ty)), Type::Edge) => {
                let path = vec![PathSegment::Entry(
                    Expr::call_infallible(canonicalize_edge, [element], Type::Edge),
                    ty.clone(),
                )];
                Ok(LValue { path, ty, ..self.create_variable_lvalue(&states) })
            }
            _ => self.bind_member(base, name, false).and_then(|_| reject_assignment_target(name.span)),
        }
    }

    /// Binds the value that a variable of type `ty` holds after `= ast_expr`.
    pub(super) fn bind_assigned_value(&mut self, ast_expr: &ast::Expr, ty: &Type) -> BindResult<Expr> {
        let Some(load_inputs) = self.bind_load_accum(ast_expr, ty) else {
            return self.bind_state_expr(ast_expr)?.coerce_for_assignment(ty, ast_expr.span);
        };
        let load_inputs = load_inputs?;
        if load_inputs.len() > MAX_LIST_LENGTH {
            fail!(ast_expr.span, "An assignment may have at most {MAX_LIST_LENGTH} calls of LOADACCUM.");
        }
        load_inputs.into_iter().try_fold(Expr::new(Op::InitialValue, [], ty.clone()), |state, inputs| {
            let item_type = inputs.ty.get_element_type().cloned().unwrap_or(Type::Void);
            let (op, input_type) =
                super::coerce::select_accumulate_op(ty, &item_type).expect("the inputs were bound for this type");
            Ok(Expr::new(
                Op::Accumulate(AccumulateOp::ForEach(Box::new(op))),
                [state, inputs.convert_to(&input_type.into_list())],
                ty.clone(),
            ))
        })
    }

    pub(super) fn bind_assignment(&mut self, target: &ast::Expr, value: &ast::Expr) -> BindResult<Block> {
        if let Some(statement) = self.bind_attribute_assignment(target, value, false)? {
            return Ok(vec![statement]);
        }
        if self.is_vertex_set_target(target) {
            let set = self.bind_expr(value)?;
            if target.as_name().is_some_and(|name| self.symbols.find_symbol(name).is_none())
                && !can_convert(&set.ty, &Type::VertexSet)
            {
                return Err(self.symbols.undeclared_diagnostic(target.as_name().unwrap_or_default(), target.span));
            }
            let set = set.coerce_to(&Type::VertexSet, value.span)?;
            return self.bind_vertex_set_assignment(target, self.infer_vertex_types(value), set);
        }
        self.infer_array_rank(target, value);
        let lvalue = self.bind_lvalue(target)?;
        let is_global = target.as_name().is_some_and(|name| name.starts_with("@@"));
        if is_global && self.symbols.clause.is_some() {
            fail!(target.span, "Inside a clause, a global accumulator supports only +=. Assign it after the SELECT.");
        }
        let value = self.bind_assigned_value(value, &lvalue.ty)?;
        Ok(vec![lvalue.into_statement(AccumulateOp::ASSIGN, value)])
    }

    /// An array adopts the rank of the array that is assigned to it, if the assignment is unconditional.
    fn infer_array_rank(&mut self, target: &ast::Expr, value: &ast::Expr) {
        let get_array_element_type = |ty: &Type| match ty.as_accumulator() {
            Some(AccumulatorType::Array { element, .. }) => Some(element.clone()),
            _ => None,
        };
        let Some((name, cell_type)) = target
            .as_name()
            .and_then(|name| Some((name, get_array_element_type(&self.symbols.find_variable(name)?.ty)?)))
        else {
            return;
        };
        let bound_value = self.bind_state_expr(value).ok().filter(|bound_value| {
            self.symbols.is_outermost() && get_array_element_type(&bound_value.ty) == Some(cell_type)
        });
        if let (Some(Symbol::Variable(array)), Some(bound_value)) = (self.symbols.find_symbol_mut(name), bound_value) {
            array.ty = bound_value.ty;
        }
    }

    pub(super) fn bind_accumulation(&mut self, target: &ast::Expr, value: &ast::Expr) -> BindResult<Block> {
        if let Some(statement) = self.bind_attribute_assignment(target, value, true)? {
            return Ok(vec![statement]);
        }
        let lvalue = self.bind_lvalue(target)?;
        if lvalue.ty == Type::VertexSet {
            if !self.is_vertex_set_target(target) {
                fail!(target.span, "A vertex set cannot be changed inside a clause.");
            }
            let span = target.span.extend_to(value.span);
            let union_set =
                bind_set_operation(SetOp::Union, self.bind_expr(target)?, self.bind_set_operand(value)?, span)?;
            return self.bind_vertex_set_assignment(
                target,
                self.infer_vertex_types(target).union(self.infer_vertex_types(value)),
                union_set,
            );
        }
        let (op, input) = self.bind_state_expr(value)?.coerce_for_accumulation(&lvalue.ty, value.span)?;
        Ok(vec![lvalue.into_statement(op, input)])
    }

    /// `target = value`, or `target += value` if `is_increment`. None if `target` is not an attribute.
    fn bind_attribute_assignment(
        &mut self,
        target: &ast::Expr,
        value: &ast::Expr,
        is_increment: bool,
    ) -> BindResult<Option<Statement>> {
        let ExprKind::Member(base, name) = &target.kind else { return Ok(None) };
        if name.text.starts_with('@') {
            return Ok(None);
        }
        let element = self.bind_member_base(base)?;
        if !matches!(element.value.ty, Type::Vertex(_) | Type::Edge) {
            return Ok(None);
        }
        let (ty, mut element) = (self.resolve_attribute_type(&element, name)?, element.value);
        if is_increment && !element.is_pure() {
            element = self.store_in_variable(element);
        }
        let mut new_value = self.bind_expr(value)?;
        if !ty.is_scalar() && new_value.ty != ty && new_value.ty != Type::Void {
            // Items are converted when they enter the collection, before `set_attribute` could check them.
            let (stored_type, attribute_default) = (new_value.ty.clone(), Expr::new(Op::InitialValue, [], ty.clone()));
            new_value = Expr::call_fallible(
                check_stored_value,
                [new_value, Expr::from_string(&name.text), attribute_default],
                stored_type,
            );
        }
        if is_increment {
            let operands = [self.copy_expr(&element, base.span)?, Expr::from_string(&name.text)];
            let current_value = Expr::new(Op::Attribute { is_required: false }, operands, ty.clone());
            new_value =
                bind_arithmetic(ArithmeticOp::Add, current_value, new_value, target.span.extend_to(value.span))?;
        }
        // `set_attribute` converts numbers at run time, because the attribute's type depends on the element's type.
        let is_modular = new_value.ty == Type::UInt && ty == Type::Int && matches!(new_value.op, Op::Arithmetic(_));
        if is_modular || !(new_value.ty.is_numeric() && can_convert(&new_value.ty, &ty) && ty.is_scalar()) {
            new_value = new_value.coerce_for_assignment(&ty, value.span)?;
        }
        let operands = [element, Expr::from_string(&name.text), new_value];
        Ok(Some(Statement::Evaluate(Expr::new(Op::Call(FunctionImpl::Write(set_attribute)), operands, Type::Void))))
    }

    fn bind_vertex_set_assignment(
        &mut self,
        target: &ast::Expr,
        type_set: TypeSet<VertexTypeId>,
        set: Expr,
    ) -> BindResult<Block> {
        let slot = self.bind_vertex_set_target(target, type_set)?;
        Ok([Statement::create_assignment(slot, set)]
            .into_iter()
            .chain(self.build_set_type_check(target, slot))
            .collect())
    }

    /// A statement that rejects the vertices in `slot` whose type is not declared by `S (Type) = ...`.
    pub(super) fn build_set_type_check(&self, target: &ast::Expr, slot: Slot) -> Option<Statement> {
        let name = if let ExprKind::Call(call) = &target.kind { &call.name.text } else { target.as_name()? };
        let type_names = self.declared_set_types.get(&slot)?.iter().map(|name| Expr::from_string(name));
        let operands = Vec::from_iter(
            [Expr::variable(slot, Type::VertexSet), Expr::from_string(name)].into_iter().chain(type_names),
        );
        Some(Statement::Evaluate(Expr::call_fallible(check_declared_types, operands, Type::Void)))
    }

    /// The type names in `S (A | B)`; `None` if any type is allowed, or if a variable holds the names.
    fn bind_declared_set_types(&self, call: &ast::Call) -> BindResult<Option<Vec<String>>> {
        super::call::reject_distinct(call)?;
        let (mut names, mut allows_any) = (std::collections::BTreeSet::new(), call.arguments.is_empty());
        for subexpression in call.arguments.iter().flat_map(ast::Expr::iter_descendants) {
            match &subexpression.kind {
                ExprKind::Binary(ast::BinaryOp::Arithmetic(ArithmeticOp::BitOr), ..) => {}
                ExprKind::Name(name) if name == "_" || name.eq_ignore_ascii_case("any") => allows_any = true,
                ExprKind::Name(name)
                    if self.symbols.find_variable(name).is_some_and(|variable| can_hold_type_names(&variable.ty)) =>
                {
                    allows_any = true
                }
                ExprKind::Name(name) => {
                    names.insert(
                        self.bind_context.scope.get_vertex_type(name).with_span(subexpression.span)?.name.clone(),
                    );
                }
                _ => fail!(subexpression.span, "Expected a vertex type, ANY or _."),
            }
        }
        Ok((!allows_any).then(|| names.into_iter().collect()))
    }

    /// Whether assigning to `target` sets a vertex set, which needs no declaration.
    fn is_vertex_set_target(&self, target: &ast::Expr) -> bool {
        let is_undeclared = |name: &str| {
            !name.starts_with('@') && matches!(self.symbols.find_symbol(name), None | Some(Symbol::Poisoned))
        };
        let is_vertex_set = |name| {
            is_undeclared(name)
                || self.symbols.find_variable(name).is_some_and(|variable| variable.ty == Type::VertexSet)
        };
        self.symbols.clause.is_none()
            && (matches!(target.kind, ExprKind::Call(_)) || target.as_name().is_some_and(is_vertex_set))
    }

    /// The slot of the vertex set that `S` or `S (Type)` assigns.
    pub(super) fn bind_vertex_set_target(
        &mut self,
        target: &ast::Expr,
        type_set: TypeSet<VertexTypeId>,
    ) -> BindResult<Slot> {
        let slot = self.find_or_declare_vertex_set(target, type_set)?;
        if let ExprKind::Call(call) = &target.kind {
            match self.bind_declared_set_types(call)? {
                Some(type_names) => self.declared_set_types.insert(slot, type_names),
                None => self.declared_set_types.remove(&slot),
            };
        }
        Ok(slot)
    }

    fn find_or_declare_vertex_set(&mut self, target: &ast::Expr, type_set: TypeSet<VertexTypeId>) -> BindResult<Slot> {
        let (name, type_set) = match &target.kind {
            ExprKind::Call(call) => {
                let declared_types = call
                    .arguments
                    .iter()
                    .map(|ty| self.infer_vertex_types(ty))
                    .fold(TypeSet::from_types([]), TypeSet::union);
                (
                    call.name.text.as_str(),
                    if type_set.types.is_some() {
                        type_set
                    } else {
                        TypeSet { is_exhaustive: false, ..declared_types }
                    },
                )
            }
            ExprKind::Name(name) if self.is_vertex_set_target(target) => (name.as_str(), type_set),
            _ => fail!(target.span, "The result of SELECT can be assigned only to a vertex set."),
        };
        let is_outermost = self.symbols.is_outermost();
        if let Some(Symbol::Variable(set @ Variable { ty: Type::VertexSet, .. })) = self.symbols.find_symbol_mut(name) {
            set.vertex_types = if is_outermost { type_set } else { type_set.union(set.vertex_types.clone()) };
            return Ok(set.slot);
        }
        if self.symbols.find_variable(name).is_some() {
            fail!(target.span, "'{name}' is already declared, and is not a vertex set.");
        }
        Ok(self.declare_query_variable(name, Type::VertexSet, type_set))
    }

    /// Declares a vertex set or a table, which stays in scope after the block that first assigns it.
    pub(super) fn declare_query_variable(&mut self, name: &str, ty: Type, type_set: TypeSet<VertexTypeId>) -> Slot {
        let variable = Variable { vertex_types: type_set, ..self.symbols.allocate_variable(ty.clone()) };
        let slot = variable.slot;
        self.prologue.push(Statement::Declare(slot, Expr::constant(ty.get_default_value(), ty)));
        self.symbols.declare_in_query_scope(name, Symbol::Variable(variable));
        slot
    }

    pub(super) fn bind_mutator_call(
        &mut self,
        receiver: &ast::Expr,
        mutator: Mutator,
        arguments: Vec<Expr>,
        result_type: Type,
    ) -> BindResult<Expr> {
        let LValue { target, path, .. } = self.bind_lvalue(receiver)?;
        let (slot, state_type) = match (target, self.symbols.get_stage()) {
            (AssignmentTarget::Local(slot, state_type), _) => (slot, state_type),
            (AssignmentTarget::Outer(_), _) => {
                fail!(
                    receiver.span,
                    "Inside a clause, this variable supports only +=. Call the method after the SELECT."
                )
            }
            (_, Some(Stage::PostAccum)) => {
                fail!(receiver.span, "This method can change only an accumulator of the clause's own vertex.")
            }
            _ => fail!(receiver.span, "This method can change an accumulator of a vertex only in POST-ACCUM."),
        };
        let get_cell_index = |segment| {
            if let PathSegment::Cell(index) = segment { Ok(index) } else { reject_assignment_target(receiver.span) }
        };
        let mut operands = path.into_iter().map(get_cell_index).collect::<BindResult<Vec<_>>>()?;
        let index_count = operands.len();
        operands.extend(arguments);
        Ok(Expr::new(Op::Mutate { slot, index_count, state_type, mutator }, operands, result_type))
    }
}

fn reject_assignment_target<T>(span: Span) -> BindResult<T> {
    fail!(span, "Only a variable, an accumulator or an attribute can be changed.")
}
