//! Binds expressions outside the source of a query: those of `evaluate`, of filters, and of loading jobs.

use std::sync::Arc;

use oncilla_plan::{DynamicBinder, DynamicExpr, EvaluateMode, Expr, Op};
use oncilla_storage::{Error, Result, Scope, Type};
use oncilla_syntax::ast::{Call, ColumnRef};
use oncilla_syntax::{Span, parse_expression};

use super::call::parse_quoted_type;
use super::symbol_table::SymbolTable;
use super::symbol_table::{ClauseScope, Symbol, TypeSet, Variable};
use super::{BindContext, BindResult, Binder};
use crate::bind::coerce::Coerce;

impl Binder<'_> {
    /// Creates a binder for the expressions of a LOAD statement, in which each `$` column is a variable.
    pub fn for_load_statement(bind_context: BindContext<'_>) -> Binder<'_> {
        Binder { column_refs: Some((Vec::new(), None)), ..Binder::new(bind_context) }
    }

    /// The referenced columns, in slot order.
    pub fn into_column_refs(self) -> Vec<ColumnRef> {
        self.column_refs.map(|(columns, _)| columns).unwrap_or_default()
    }

    pub(super) fn bind_evaluate(&mut self, call: &Call, span: Span) -> BindResult<Expr> {
        let (text, ty) = match &call.arguments[..] {
            [text] => (text, Type::Bool),
            [text, ty] => (text, parse_quoted_type(ty)?),
            _ => fail!(span, "Expected evaluate(expression, \"TYPE\")."),
        };
        // The source string may read any alias, so all of them become operands that the optimizer can see.
        let is_local = |symbol: &Symbol| {
            matches!(symbol, Symbol::EdgeAlias(..) | Symbol::Variable(Variable { is_in_clause: true, .. }))
        };
        self.add_cost(self.symbols.count_symbols(), span)?;
        let implicit_aliases =
            self.symbols.clause.iter().flat_map(|clause| &clause.implicit_aliases).map(|(_, symbol)| symbol);
        let symbols = self.symbols.iter_symbols().map(|(_, symbol)| symbol).chain(implicit_aliases);
        let local_symbols = symbols.filter(|symbol| is_local(symbol)).cloned().collect::<Vec<_>>();
        let text = self.bind_expr_as(text, &Type::Str)?;
        if self.symbols.is_in_select() && text.as_constant().is_none_or(|text| text.as_str().contains('\'')) {
            let get_accumulator_id = |(_, symbol): (_, &Symbol)| {
                if let Symbol::VertexAccumulator(id, _) = symbol { Some(*id) } else { None }
            };
            let accumulator_ids = self.symbols.iter_symbols().filter_map(get_accumulator_id).collect::<Vec<_>>();
            self.symbols.clause_mut().previous_value_accumulators.extend(accumulator_ids);
        }
        // A guard would evaluate the string expression a second time, so one with side effects has no guard.
        let (has_guard, mut operands) = (text.is_pure(), vec![text]);
        operands.extend(local_symbols.iter().filter_map(|symbol| self.symbols.read_symbol(symbol, "", span).ok()));
        let binder: Arc<dyn DynamicBinder> = Arc::new(self.symbols.clone());
        let create_op = |mode| Op::Evaluate { binder: Arc::clone(&binder), ty: ty.clone(), mode };
        let mode = if has_guard { EvaluateMode::Guarded } else { EvaluateMode::Unguarded };
        let value = Expr::new(create_op(mode), operands, ty.clone());
        if has_guard {
            let operands = self.copy_expr(&value, span)?.args;
            self.guards.push(Expr::new(create_op(EvaluateMode::Guard), operands, Type::Bool));
        }
        Ok(value)
    }
}

impl SymbolTable {
    /// Creates the symbols of a condition on the vertex or edge in slot 0, whose attributes need no qualifier.
    pub fn for_element(ty: Type) -> Self {
        let mut symbols = Self::new();
        symbols.clause = Some(ClauseScope::default());
        let vertex_types = TypeSet::from_declared_type(&ty);
        let element = Variable {
            vertex_types: TypeSet { is_exhaustive: vertex_types.types.is_some(), ..vertex_types },
            ..symbols.allocate_variable(ty)
        };
        symbols.clause_mut().implicit_element = Some(Symbol::Variable(element));
        symbols
    }

    /// Declares `alias` as a name for the element of [`SymbolTable::for_element`].
    pub fn with_alias(mut self, alias: &str) -> Self {
        let element = self.clause_mut().implicit_element.clone().expect("the symbol table has an implicit element");
        self.declare_in_query_scope(alias, element);
        self
    }
}

impl DynamicBinder for SymbolTable {
    fn bind_expression(&self, text: &str, ty: &Type, scope: Scope<'_>, is_guarded: bool) -> Result<DynamicExpr> {
        let create_error = |cause: &str| Error::invalid(format!("In \"{text:.200}\": {cause}"));
        let mut binder = Binder {
            symbols: self.clone(),
            requires_attributes: !is_guarded,
            ..Binder::new(BindContext::without_queries(text, scope))
        };
        let result = parse_expression(text).and_then(|ast_expr| {
            binder.with_guard(|binder| match binder.bind_expr(&ast_expr)? {
                value if *ty == Type::Bool && value.ty != Type::Bool => {
                    fail!(ast_expr.span, "Expected a BOOL condition, found {}.", value.ty)
                }
                value => value.coerce_to(ty, ast_expr.span),
            })
        });
        match result {
            Ok((guard, value)) if value.iter_descendants().all(Expr::is_read_only) => {
                Ok(DynamicExpr::Bound(guard, value))
            }
            Ok(_) => Err(create_error("The expression must not have side effects.")),
            Err(cause) if binder.has_unknown_attribute && is_guarded => {
                Ok(DynamicExpr::UnknownAttribute(create_error(&cause.message)))
            }
            Err(cause) => Err(create_error(&cause.message)),
        }
    }
}

/// Binds `text` as a condition that is false where an attribute is missing. Fails on a syntax or type error, or if
/// no type has an attribute that it reads.
pub fn bind_condition(text: &str, symbols: &SymbolTable, scope: Scope<'_>) -> Result<Expr> {
    match symbols.bind_expression(text, &Type::Bool, scope, true)? {
        DynamicExpr::Bound(guard, predicate) => {
            Ok(guard.into_iter().fold(predicate, |predicate, guard| guard.and(predicate)))
        }
        DynamicExpr::UnknownAttribute(error) => Err(error),
    }
}
