//! Reduces a list of numbers in registers, before the result is applied to the state of its vertex.

use oncilla_functions::overflow_error;
use oncilla_storage::{Column, Element, Result, WriteOp};

use super::order::TotalOrder;

/// A numeric type that supports reduction.
pub(crate) trait Number: Element + TotalOrder + Copy {
    const MIN_VALUE: Self;
    const MAX_VALUE: Self;

    /// Wraps on integer overflow.
    fn add_wrapping(self, other: Self) -> Self;

    /// None on INT overflow.
    #[inline]
    fn try_add(self, other: Self) -> Option<Self> {
        Some(self.add_wrapping(other))
    }

    /// Whether a sum of up to `term_count` terms drawn from `values` needs [`Number::try_add`].
    fn may_overflow(_values: &[Self], _term_count: u64) -> bool {
        false
    }
}

impl Number for i64 {
    const MIN_VALUE: Self = Self::MIN;
    const MAX_VALUE: Self = Self::MAX;

    #[inline]
    fn add_wrapping(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline]
    fn try_add(self, other: Self) -> Option<Self> {
        self.checked_add(other)
    }

    fn may_overflow(values: &[Self], term_count: u64) -> bool {
        let magnitude_bound = values.iter().fold(0, |bits, value| bits | value.unsigned_abs());
        magnitude_bound.saturating_mul(term_count) > Self::MAX.cast_unsigned()
    }
}

macro_rules! impl_number {
    ($($rust:ty: $min:ident to $max:ident, $add:path;)*) => {$(
        impl Number for $rust {
            const MIN_VALUE: Self = Self::$min;
            const MAX_VALUE: Self = Self::$max;
            #[inline]
            fn add_wrapping(self, other: Self) -> Self {
                $add(self, other)
            }
        }
    )*};
}

impl_number! {
    u64: MIN to MAX, u64::wrapping_add;
    f32: NEG_INFINITY to NAN, std::ops::Add::add;
    f64: NEG_INFINITY to NAN, std::ops::Add::add;
}

/// As `dispatch_column!`, for a numeric column.
macro_rules! dispatch_numeric {
    ($column:expr, $values:ident => $body:expr) => {
        match $column {
            Column::Int($values) => $body,
            Column::UInt($values) => $body,
            Column::Float($values) => $body,
            Column::Double($values) => $body,
            _ => unreachable!("the planner reduces only numbers"),
        }
    };
}

pub(super) use dispatch_numeric;

/// The greater or the lesser of `a` and `b`.
#[inline]
pub(crate) fn select_extremum<T: TotalOrder, const IS_MAX: bool>(a: T, b: T) -> T {
    let is_b_selected = if IS_MAX { a.is_less(&b) } else { b.is_less(&a) };
    std::hint::select_unpredictable(is_b_selected, b, a)
}

/// Adds partial sums, where `None` represents an overflow.
#[inline]
pub(crate) fn add_checked<T: Number>(a: Option<T>, b: Option<T>) -> Option<T> {
    a?.try_add(b?)
}

/// Uses four independent totals to break the dependency chain between steps.
#[inline]
pub(crate) fn fold_list<I: Copy, T: Copy>(
    list: &[I],
    get_term: impl Fn(I) -> T,
    identity: T,
    fold: impl Fn(T, T) -> T,
) -> T {
    let (chunks, remainder) = list.as_chunks::<4>();
    let mut totals = [identity; 4];
    for chunk in chunks {
        totals = std::array::from_fn(|lane| fold(totals[lane], get_term(chunk[lane])));
    }
    let [a, b, c, d] = totals;
    remainder.iter().fold(fold(fold(a, b), fold(c, d)), |total, &item| fold(total, get_term(item)))
}

/// Reduces each of the lists that `offsets` delimits in `inputs` to one value.
pub(crate) fn reduce_lists(op: WriteOp, inputs: &Column, offsets: &[u32]) -> Result<Column> {
    fn split_lists<'a, T>(inputs: &'a [T], offsets: &[u32]) -> impl Iterator<Item = &'a [T]> {
        offsets.windows(2).map(|range| &inputs[range[0] as usize..range[1] as usize])
    }
    fn fold_each_list<T: Number>(inputs: &[T], offsets: &[u32], identity: T, fold: impl Fn(T, T) -> T) -> Column {
        split_lists(inputs, offsets).map(|list| fold_list(list, |x| x, identity, &fold)).collect()
    }
    dispatch_numeric!(inputs, inputs => match op {
        WriteOp::Min => Ok(fold_each_list(inputs, offsets, Number::MAX_VALUE, select_extremum::<_, false>)),
        WriteOp::Max => Ok(fold_each_list(inputs, offsets, Number::MIN_VALUE, select_extremum::<_, true>)),
        _ if Number::may_overflow(inputs, inputs.len() as u64) => split_lists(inputs, offsets)
            .map(|list| fold_list(list, Some, Some(Default::default()), add_checked))
            .collect::<Option<Column>>()
            .ok_or_else(|| overflow_error("a sum")),
        _ => Ok(fold_each_list(inputs, offsets, Default::default(), Number::add_wrapping)),
    })
}
