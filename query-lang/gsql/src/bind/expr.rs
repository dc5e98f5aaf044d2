//! Binds literals and names, and dispatches the other kinds of expression.

use itertools::Itertools;
use oncilla_functions::{
    can_hold_type_names, check_attribute_range, convert_value, create_pair_type, find_common_type,
    get_vertices_of_types, operators,
};
use oncilla_plan::{Expr, Op};
use oncilla_storage::{SetOp, Type, Value, ensure_stack};
use oncilla_syntax::ast::{ColumnRef, ExprKind};
use oncilla_syntax::{Span, ast};

use super::coerce::pack_expressions;
use super::limits::check_type_limits;
use super::symbol_table::Symbol;
use super::{BindResult, Binder, WithSpan};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    /// Binds `ast_expr`. A scalar accumulator is converted to its value. Fails on an unknown name or a type error.
    pub fn bind_expr(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        self.bind_state_expr(ast_expr).map(Expr::to_accumulator_value)
    }

    /// Binds `ast_expr` and converts it to `ty`. Fails if there is no implicit conversion.
    pub fn bind_expr_as(&mut self, ast_expr: &ast::Expr, ty: &Type) -> BindResult<Expr> {
        self.bind_expr(ast_expr)?.coerce_to(ty, ast_expr.span)
    }

    pub(super) fn bind_exprs(&mut self, ast_exprs: &[ast::Expr]) -> BindResult<Vec<Expr>> {
        ast_exprs.iter().map(|ast_expr| self.bind_expr(ast_expr)).collect()
    }

    /// Binds a condition, which is false where it reads an attribute that the vertex or edge lacks.
    pub fn bind_condition(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        let (guard, predicate) = self.with_guard(|binder| binder.bind_expr_as(ast_expr, &Type::Bool))?;
        Ok(guard.into_iter().fold(predicate, |predicate, guard| guard.and(predicate)))
    }

    /// Calls `bind`, and also returns a guard that tests whether the attributes that it reads exist.
    pub(super) fn with_guard<T>(
        &mut self,
        bind: impl FnOnce(&mut Self) -> BindResult<T>,
    ) -> BindResult<(Option<Expr>, T)> {
        let outer_guards = std::mem::take(&mut self.guards);
        let result = bind(self);
        Ok((std::mem::replace(&mut self.guards, outer_guards).into_iter().tree_reduce(Expr::and), result?))
    }

    /// As [`Binder::bind_expr`], but an accumulator keeps its type.
    pub(super) fn bind_state_expr(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        let value = ensure_stack(|| self.bind_table_expr(ast_expr)?.map_or_else(|| self.bind_expr_kind(ast_expr), Ok))?;
        check_type_limits(&value.ty, ast_expr.span).map(|()| value)
    }

    fn bind_expr_kind(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        let span = ast_expr.span;
        Ok(match &ast_expr.kind {
            &ExprKind::Integer(number) => {
                i64::try_from(number).map_or_else(|_| Expr::constant(number, Type::UInt), Expr::from_int)
            }
            &ExprKind::Float(float) => Expr::constant(float, Type::Double),
            ExprKind::Str(text) => Expr::from_string(text),
            &ExprKind::Bool(flag) => Expr::constant(flag, Type::Bool),
            ExprKind::Name(name) => self.bind_name(name, span)?,
            ExprKind::Column(column) => self.bind_column_ref(column, span)?,
            ExprKind::Member(base, name) => self.bind_member(base, name, false)?,
            ExprKind::Previous(accumulator_expr) => match &accumulator_expr.kind {
                ExprKind::Member(base, name) if name.text.starts_with('@') => self.bind_member(base, name, true)?,
                _ => fail!(span, "Only an accumulator of a vertex has a previous value."),
            },
            ExprKind::AllVertices(accumulator_expr) => self.bind_all_vertices(accumulator_expr)?,
            ExprKind::Call(call) => self.bind_call(call, span, true)?,
            ExprKind::Method(receiver, call) => self.bind_method_call(receiver, call, span)?,
            ExprKind::Subscript(base, items) => self.bind_subscript(base, items, span)?,
            ExprKind::Unary(op, operand) => self.bind_unary(*op, operand, span)?,
            ExprKind::Binary(op, left, right) => self.bind_binary(*op, left, right, span)?,
            ExprKind::Between(operands) => self.bind_between(operands)?,
            ExprKind::Like(operands) => self.bind_like(operands)?,
            ExprKind::Interval(..) => fail!(span, "INTERVAL is allowed only in datetime_add and datetime_sub."),
            ExprKind::List(items) => self.bind_collection(items, operators::create_list, Type::into_list)?,
            ExprKind::Bag(items) => self.bind_collection(items, operators::create_bag, Type::into_bag)?,
            ExprKind::Pair(keys, values) => {
                let values = values.iter().map(|value| self.bind_state_expr(value)).collect::<BindResult<_>>()?;
                let (key, value) = (pack_expressions(self.bind_exprs(keys)?), pack_expressions(values));
                let ty = create_pair_type(key.ty.clone(), value.ty.clone());
                Expr::new(Op::Tuple, [key, value], ty)
            }
            ExprKind::Seeds(seeds) => {
                let sets = seeds.iter().map(|seed| self.bind_seed(seed)).collect::<BindResult<Vec<_>>>()?;
                let create_union =
                    |a, b| Expr::call_infallible(operators::get_set_operator(SetOp::Union), [a, b], Type::VertexSet);
                let create_empty_set = || Expr::constant(Type::VertexSet.get_default_value(), Type::VertexSet);
                sets.into_iter().tree_reduce(create_union).unwrap_or_else(create_empty_set)
            }
            ExprKind::Object(_) => fail!(span, "Expected (key -> value) for an entry of a map."),
        })
    }

    fn bind_name(&mut self, name: &str, span: Span) -> BindResult<Expr> {
        if let Some(symbol) = self.symbols.find_symbol(name).cloned() {
            return self.symbols.read_symbol(&symbol, name, span);
        }
        if let Some(attribute) = self.bind_implicit_attribute(name, span) {
            return attribute;
        }
        Ok(match name.to_uppercase().as_str() {
            "GSQL_INT_MAX" => Expr::from_int(i64::MAX),
            "GSQL_INT_MIN" => Expr::from_int(i64::MIN),
            "GSQL_UINT_MAX" => Expr::constant(u64::MAX, Type::UInt),
            "ANY" | "_" => Expr::call_fallible(get_vertices_of_types, [], Type::VertexSet),
            "NULL" => Expr::absent(),
            _ if self.bind_context.scope.find_vertex_type(name).is_some() => create_type_scan(Expr::from_string(name)),
            _ => return Err(self.symbols.undeclared_diagnostic(name, span)),
        })
    }

    fn bind_column_ref(&mut self, column: &ColumnRef, span: Span) -> BindResult<Expr> {
        let Some((columns, tuple_slot)) = &mut self.column_refs else {
            fail!(span, "A $ column reference is allowed only where a file is read.")
        };
        let position = columns.iter().position(|existing_column| existing_column == column).unwrap_or_else(|| {
            columns.push(column.clone());
            columns.len() - 1
        });
        let field = match (*tuple_slot, column) {
            (None, _) => Expr::variable(position, Type::Str),
            (_, ColumnRef::Named(keys)) if keys.len() > 1 => fail!(span, "Nested keys need a loading job."),
            (Some(slot), _) => Expr::new(Op::Field(position), [Expr::variable(slot, Type::Void)], Type::Str),
        };
        // Comparing a column costs far less than copying a node.
        self.add_cost(position / 64, span).map(|()| field)
    }

    /// Binds `T.*`, where `T` is a type or a variable that holds type names.
    fn bind_all_vertices(&mut self, type_expr: &ast::Expr) -> BindResult<Expr> {
        match type_expr.as_name() {
            Some(name) if name == "_" || name.eq_ignore_ascii_case("any") => self.bind_name(name, type_expr.span),
            Some(name)
                if !self.symbols.find_variable(name).is_some_and(|variable| can_hold_type_names(&variable.ty)) =>
            {
                if let Some(Symbol::Poisoned) = self.symbols.find_symbol(name) {
                    return Err(self.symbols.undeclared_diagnostic(name, type_expr.span));
                }
                self.bind_context
                    .scope
                    .get_vertex_type(name)
                    .map(|_| create_type_scan(Expr::from_string(name)))
                    .with_span(type_expr.span)
            }
            _ => self.bind_seed(type_expr),
        }
    }

    /// Binds a seed: vertices, or the names of their types.
    pub(super) fn bind_seed(&mut self, ast_expr: &ast::Expr) -> BindResult<Expr> {
        let seed = self.bind_expr(ast_expr)?;
        if can_hold_type_names(&seed.ty) {
            Ok(create_type_scan(seed))
        } else {
            seed.coerce_to(&Type::VertexSet, ast_expr.span)
        }
    }

    fn bind_collection(
        &mut self,
        ast_items: &[ast::Expr],
        constructor: operators::Constructor,
        create_collection_type: fn(Type) -> Type,
    ) -> BindResult<Expr> {
        let (items, mut ty) = (self.bind_exprs(ast_items)?, Type::Void);
        for (item, ast_expr) in items.iter().zip(ast_items) {
            let Some(common_type) = find_common_type(&ty, &item.ty) else {
                fail!(ast_expr.span, "This item is {}, but the preceding items are {ty}.", item.ty)
            };
            ty = common_type;
        }
        let items = items.into_iter().map(|item| item.convert_to(&ty)).collect::<Vec<_>>();
        let constants = items.iter().map(|item| item.as_constant().cloned()).collect::<Option<Vec<_>>>();
        Ok(match constants {
            Some(values) => Expr::constant(
                convert_value(Value::new_list(values), &ty.clone().into_list(), &create_collection_type(ty.clone())),
                create_collection_type(ty),
            ),
            None => Expr::call_infallible(constructor, items, create_collection_type(ty)),
        })
    }

    fn bind_subscript(&mut self, base: &ast::Expr, items: &[ast::Item], span: Span) -> BindResult<Expr> {
        let cells = self.bind_expr(base)?;
        match (super::assign::get_cell_type(&cells.ty), items) {
            (Some(_), [ast::Item { alias: Some(alias), .. }]) => fail!(alias.span, "AS is not allowed in an index."),
            (Some(ty), [index]) => {
                Ok(Expr::call_fallible(operators::get_cell, [cells, self.bind_expr_as(&index.expr, &Type::Int)?], ty))
            }
            _ if cells.ty == Type::VertexSet => fail!(span, "A projection of a vertex set is allowed only in PRINT."),
            _ => fail!(span, "Expected an array or a list to index, found {}.", cells.ty),
        }
    }

    /// Evaluates the default of an attribute of type `ty`. Fails unless it is a constant in the range of `ty`.
    pub fn bind_attribute_default(&mut self, ast_expr: &ast::Expr, ty: &Type) -> BindResult<Value> {
        self.bind_default(ast_expr, ty, |value, ty| check_attribute_range(value, "DEFAULT", ty))
    }

    /// Evaluates a default, which must be a constant and must pass `check_range` before it is converted to `ty`.
    pub(super) fn bind_default(
        &mut self,
        ast_expr: &ast::Expr,
        ty: &Type,
        check_range: fn(&Value, &Type) -> oncilla_storage::Result<()>,
    ) -> BindResult<Value> {
        let argument = ast_expr.as_call_of("to_datetime").and_then(|call| call.arguments.iter().exactly_one().ok());
        let literal = argument.unwrap_or(ast_expr);
        if let (ExprKind::Str(text), true) = (&literal.kind, ty.is_scalar()) {
            return ty.parse(text).with_span(literal.span);
        }
        let default = self.bind_expr(ast_expr)?;
        if default.as_constant().is_some_and(|value| check_range(value, ty).is_err()) {
            fail!(ast_expr.span, "This default is out of range for {ty}.");
        }
        match default.coerce_to(ty, ast_expr.span)?.op {
            Op::Const(value) => Ok(value),
            _ => fail!(ast_expr.span, "A default must be a constant."),
        }
    }
}

fn create_type_scan(names: Expr) -> Expr {
    Expr::call_fallible(get_vertices_of_types, [names], Type::VertexSet)
}
