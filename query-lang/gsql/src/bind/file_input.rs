//! Binds `SelectVertex` and `LOADACCUM`, which read the lines of a file.

use oncilla_functions::{CallContext, FunctionImpl, create_pair_type, get_entry_types, get_value_type};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{Result, Type, Value};
use oncilla_syntax::Span;
use oncilla_syntax::ast::{self, Call, ColumnRef, ExprKind};

use super::coerce::pack_expressions;
use super::{BindResult, Binder};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    /// Binds a list with one value per line of the file. `bind_line` binds that value, and may use `$`.
    fn bind_file_comprehension(
        &mut self,
        call: &Call,
        condition: Option<&ast::Expr>,
        span: Span,
        bind_line: impl FnOnce(&mut Self, &[ast::Expr]) -> BindResult<Expr>,
    ) -> BindResult<Expr> {
        super::call::reject_distinct(call)?;
        let [path, columns @ .., separator, has_header] = &call.arguments[..] else {
            fail!(span, "Expected {}(path, columns..., separator, has_header).", call.name.text)
        };
        let mut operands = vec![
            self.bind_expr_as(path, &Type::Str)?,
            self.bind_expr_as(separator, &Type::Str)?,
            self.bind_expr_as(has_header, &Type::Bool)?,
        ];
        let line = self.symbols.allocate_variable(Type::Void);
        let outer_columns = self.column_refs.replace((Vec::new(), Some(line.slot)));
        let condition =
            condition.map_or(Ok(Expr::constant(true, Type::Bool)), |condition| self.bind_condition(condition));
        let value = bind_line(self, columns);
        let (column_refs, _) =
            std::mem::replace(&mut self.column_refs, outer_columns).expect("the column references were set above");
        operands.extend(column_refs.iter().map(|column| match column {
            &ColumnRef::Position(position) => Expr::from_int(position as i64),
            ColumnRef::Named(keys) => Expr::from_string(&keys[0]),
            ColumnRef::System(name) => Expr::from_string(name),
        }));
        let (lines, value) =
            (Expr::new(Op::Call(FunctionImpl::Volatile(read_lines)), operands, Type::Void.into_list()), value?);
        let ty = value.ty.clone().into_list();
        Ok(Expr::new(Op::Comprehension(vec![line.slot]), [lines, condition?, value], ty))
    }

    pub(super) fn bind_select_vertex(&mut self, call: &Call, span: Span) -> BindResult<Expr> {
        let vertices = self.bind_file_comprehension(call, None, span, |binder, columns| {
            let [id, ty] = columns else {
                fail!(span, "SelectVertex needs the column of the ids, and then their type or its column.")
            };
            let operands = [binder.bind_expr_as(id, &Type::Str)?, binder.bind_type_name(ty)?];
            Ok(Expr::call_fallible(find_listed_vertex, operands, Type::VERTEX))
        });
        Ok(vertices?.convert_to(&Type::VertexSet))
    }

    /// The inputs for an accumulator of type `ty`, if `ast_expr` is `{LOADACCUM(...), ...}`.
    pub(super) fn bind_load_accum(&mut self, ast_expr: &ast::Expr, ty: &Type) -> Option<BindResult<Vec<Expr>>> {
        fn split_load_call(seed: &ast::Expr) -> Option<(&Call, Option<&ast::Expr>)> {
            match &seed.kind {
                ExprKind::Method(load, filter)
                    if filter.name.eq_ignore_case("filter") && filter.arguments.len() == 1 && !filter.is_distinct =>
                {
                    Some((load.as_call_of("loadaccum")?, filter.arguments.first()))
                }
                _ => Some((seed.as_call_of("loadaccum")?, None)),
            }
        }
        let ExprKind::Seeds(seeds) = &ast_expr.kind else { return None };
        let loads = seeds.iter().map(split_load_call).collect::<Option<Vec<_>>>().filter(|loads| !loads.is_empty())?;
        let bind_line = |binder: &mut Self, columns: &[ast::Expr]| {
            let mut columns = columns.iter();
            let input = binder.bind_accumulator_input(&mut columns, ty, ast_expr.span)?;
            columns
                .next()
                .map_or(Ok(input), |extra_column| fail!(extra_column.span, "{ty} has no field for this column."))
        };
        Some(
            loads
                .into_iter()
                .map(|(call, condition)| self.bind_file_comprehension(call, condition, ast_expr.span, bind_line))
                .collect(),
        )
    }

    /// One input for a state of type `ty`, with one column for each of its fields.
    fn bind_accumulator_input(
        &mut self,
        columns: &mut std::slice::Iter<'_, ast::Expr>,
        ty: &Type,
        span: Span,
    ) -> BindResult<Expr> {
        if let Some((key, value)) = get_entry_types(ty) {
            let (key, value) =
                (self.bind_accumulator_input(columns, key, span)?, self.bind_accumulator_input(columns, value, span)?);
            let ty = create_pair_type(key.ty.clone(), value.ty.clone());
            return Ok(Expr::new(Op::Tuple, [key, value], ty));
        }
        if let Some(item_type) = ty.get_element_type() {
            return self.bind_accumulator_input(columns, item_type, span);
        }
        match get_value_type(ty) {
            Type::Tuple(tuple) => {
                let fields = tuple
                    .fields
                    .iter()
                    .map(|(_, ty)| self.bind_accumulator_input(columns, ty, span))
                    .collect::<BindResult<Vec<_>>>()?;
                Ok(if tuple.name.is_empty() {
                    pack_expressions(fields)
                } else {
                    Expr::new(Op::Tuple, fields, Type::Tuple(tuple))
                })
            }
            Type::Vertex(None) => fail!(span, "LOADACCUM needs the type of each vertex, as in VERTEX<Person>."),
            ty => match columns.next() {
                Some(column) => Ok(Expr::call_fallible(parse_field, [self.bind_expr_as(column, &Type::Str)?], ty)),
                None => fail!(span, "LOADACCUM needs one column for each field of the accumulator."),
            },
        }
    }
}

/// Arguments: (path, separator, has header, columns...).
fn read_lines(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    call.runtime.read_fields(args[0].as_str(), args[1].as_str(), args[2].to(), &args[3..]).map(Value::new_list)
}

/// Arguments: (id, type name). Returns an unset vertex for an unknown id.
fn find_listed_vertex(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let ty = call.runtime.get_scope().get_vertex_type(args[1].as_str())?;
    Ok(call.snapshot.find_vertex(ty, args[0].as_str()).unwrap_or_default().into())
}

fn parse_field(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let snapshot = call.snapshot;
    match *call.result_type {
        Type::Vertex(Some(ty)) => {
            snapshot.find_vertex(snapshot.schema().get_vertex_type(ty), args[0].as_str()).map(Value::from)
        }
        ref ty => ty.parse(args[0].as_str()),
    }
}
