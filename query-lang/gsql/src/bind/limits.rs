//! Limits that keep binding linear in the length of the source, and recursion over types and values shallow.

use oncilla_plan::Expr;
use oncilla_storage::{AccumulatorType, Type};
use oncilla_syntax::Span;

use super::{BindResult, Binder};

/// The nesting depth of a type. Each dimension of an array is one level.
pub(super) const MAX_TYPE_DEPTH: usize = 32;

/// The number of nodes of a type, with every TYPEDEF expanded.
const MAX_TYPE_SIZE: usize = 4096;

/// The number of hops and of path starts in one FROM clause.
pub(crate) const MAX_PATTERN_STEPS: usize = 256;

/// The number of virtual edge types in a query, and of LOADACCUM calls in one assignment.
pub(crate) const MAX_LIST_LENGTH: usize = 256;

pub(crate) const MAX_BIT_LENGTH: usize = 1 << 16;

/// Binding stops after this many errors, because each one can search all names for a suggestion.
pub(crate) const MAX_ERRORS: usize = 100;

/// The total that [`Binder::add_cost`] allows for one query.
const MAX_COST: usize = 2_000_000;

/// Visits at most [`MAX_TYPE_SIZE`] nodes, however large the expansion of `ty` is.
pub(crate) fn check_type_limits(ty: &Type, span: Span) -> BindResult<()> {
    use AccumulatorType::{Array, GroupBy, Heap, Max, Min};
    if ty.is_scalar() {
        return Ok(());
    }
    let (mut stack, mut node_count) = (vec![(ty, 1)], 0);
    while let Some((ty, depth)) = stack.pop() {
        node_count += 1;
        if depth > MAX_TYPE_DEPTH {
            fail!(span, "A type may nest at most {MAX_TYPE_DEPTH} deep, counting each dimension of an array.");
        }
        if node_count > MAX_TYPE_SIZE {
            fail!(span, "A type may have at most {MAX_TYPE_SIZE} components, with every TYPEDEF expanded.");
        }
        match (ty, ty.as_accumulator()) {
            (Type::List(inner_type) | Type::Set(inner_type) | Type::Bag(inner_type), _) => {
                stack.push((inner_type, depth + 1))
            }
            (Type::Map(key, value), _) => stack.extend([(&**key, depth + 1), (value, depth + 1)]),
            (_, Some(Min(inner_type) | Max(inner_type) | Heap { element: inner_type, .. })) => {
                stack.push((inner_type, depth + 1))
            }
            (_, Some(GroupBy { keys, values })) => stack.extend([(keys, depth + 1), (values, depth + 1)]),
            (_, Some(Array { element, rank })) => stack.push((element, depth + rank)),
            _ => stack.extend(ty.fields().iter().map(|(_, field)| (field, depth + 1))),
        }
    }
    Ok(())
}

impl Binder<'_> {
    /// Accounts for work that the length of the source does not bound: `cost` nodes copied, or names scanned.
    pub(super) fn add_cost(&mut self, cost: usize, span: Span) -> BindResult<()> {
        self.cost = self.cost.saturating_add(cost);
        if self.is_over_cost_limit() {
            fail!(
                span,
                "The query is too complex: binding it takes more than {MAX_COST} steps. Split it, or keep nested \
                 values in variables."
            );
        }
        Ok(())
    }

    pub(super) fn is_over_cost_limit(&self) -> bool {
        self.cost > MAX_COST
    }

    /// A copy of `expr`, which must be pure if both are evaluated.
    pub(super) fn copy_expr(&mut self, expr: &Expr, span: Span) -> BindResult<Expr> {
        self.add_cost(expr.iter_descendants().count(), span).map(|()| expr.clone())
    }
}
