//! The values of an expression for a selection of rows.

use std::sync::Arc;

use oncilla_algorithms::run_vectorized;
use oncilla_storage::{Column, DATETIME_RANGE, Element, Result, Type, Value};

use crate::types::{can_overflow, check_conversion, fits_int, get_value_type};

/// One value for all rows, or one per row. In both cases the static type determines the representation.
#[derive(Clone, Debug)]
pub enum Vector {
    /// The same value in every row.
    Const(Value),
    /// One value per row.
    Flat(Arc<Column>),
}

impl Default for Vector {
    fn default() -> Self {
        Self::Const(Value::Null)
    }
}

impl<T: Into<Column>> From<T> for Vector {
    fn from(column: T) -> Self {
        Self::Flat(Arc::new(column.into()))
    }
}

impl Vector {
    /// The value of `row`.
    #[inline]
    pub fn get(&self, row: usize) -> Value {
        match self {
            Self::Const(value) => value.clone(),
            Self::Flat(column) => column.get(row),
        }
    }

    /// The value of a vector of one row.
    pub fn into_value(self) -> Value {
        match self {
            Self::Const(value) => value,
            Self::Flat(column) => column.get(0),
        }
    }

    /// Gathers the values of `rows`, which may repeat.
    pub fn take_rows(&self, rows: &[u32]) -> Self {
        match self {
            Self::Const(_) => self.clone(),
            Self::Flat(column) => column.take(rows).into(),
        }
    }

    /// A column of type `ty` with `len` rows.
    pub fn into_column(self, ty: &Type, len: usize) -> Arc<Column> {
        match self {
            Self::Flat(column) => column,
            Self::Const(value) => {
                let mut column = Column::empty(ty);
                column.resize(len, &value);
                Arc::new(column)
            }
        }
    }

    /// As [`Vector::into_column`], in place and for writing.
    pub fn to_column_mut(&mut self, ty: &Type, len: usize) -> &mut Column {
        *self = Self::Flat(std::mem::take(self).into_column(ty, len));
        let Self::Flat(column) = self else { unreachable!("the vector was just flattened") };
        Arc::make_mut(column)
    }

    /// Calls `read` with the values as a slice, which has one element if the vector is constant.
    #[inline]
    pub fn with_slice<T: Element, R>(&self, read: impl FnOnce(&[T]) -> R) -> R {
        match self {
            Self::Const(value) => read(&[value.to()]),
            Self::Flat(column) => read(column.as_slice()),
        }
    }

    /// Wraps a `column` computed through [`Vector::with_slice`]. The result is constant if `self` is.
    pub fn wrap_result(&self, column: Column) -> Self {
        if matches!(self, Self::Const(_)) { Self::Const(column.get(0)) } else { column.into() }
    }

    /// Applies `function` to each row.
    #[inline]
    pub fn map<A: Element, R: Element>(&self, function: impl Fn(&A) -> R) -> Self {
        self.map_flagged(|a| (function(a), false)).0
    }

    /// Applies `function` to each pair of rows of `self` and `other`.
    #[inline]
    pub fn zip<A: Element, B: Element, R: Element>(&self, other: &Self, function: impl Fn(&A, &B) -> R) -> Self {
        self.zip_flagged(other, |a, b| (function(a, b), false)).0
    }

    /// As [`Vector::map`], and ORs the flags that `function` returns, so that a check adds no branch to the loop.
    #[inline]
    pub(crate) fn map_flagged<A: Element, R: Element>(&self, function: impl Fn(&A) -> (R, bool)) -> (Self, bool) {
        match self {
            Self::Const(value) => {
                let (result, flag) = function(&value.to());
                (Self::Const(result.into()), flag)
            }
            Self::Flat(column) => {
                let (results, flag) = collect_flagged(column.as_slice().iter(), function);
                (results.into(), flag)
            }
        }
    }

    /// As `map_flagged`, for a function of two scalars.
    #[inline]
    pub fn zip_flagged<A: Element, B: Element, R: Element>(
        &self,
        other: &Self,
        function: impl Fn(&A, &B) -> (R, bool),
    ) -> (Self, bool) {
        match (self, other) {
            (_, Self::Const(b)) => {
                let b = b.to();
                self.map_flagged(|a| function(a, &b))
            }
            (Self::Const(a), _) => {
                let a = a.to();
                other.map_flagged(|b| function(&a, b))
            }
            (Self::Flat(a), Self::Flat(b)) => {
                let (results, flag) = collect_flagged(a.as_slice().iter().zip(b.as_slice()), |(a, b)| function(a, b));
                (results.into(), flag)
            }
        }
    }
}

#[inline]
fn collect_flagged<I: ExactSizeIterator + Clone, R: Element>(
    inputs: I,
    function: impl Fn(I::Item) -> (R, bool),
) -> (Column, bool) {
    let mut results = vec![R::default(); inputs.len()];
    let has_flag = run_vectorized(
        #[inline(always)]
        || {
            let mut has_flag = false;
            for (result, input) in results.iter_mut().zip(inputs.clone()) {
                let (value, flag) = function(input);
                *result = value;
                has_flag |= flag;
            }
            has_flag
        },
    );
    (results.into(), has_flag)
}

/// Applies `function` to each of `values`, in a loop that the compiler can vectorize.
#[inline]
pub fn map_slice<A, R: Element>(values: &[A], function: impl Fn(&A) -> R) -> Column {
    collect_flagged(values.iter(), |value| (function(value), false)).0
}

/// Applies [`check_conversion`] to each of `values`.
pub fn check_vector_range(values: &Vector, from: &Type, to: &Type) -> Result<()> {
    match values {
        Vector::Const(value) => check_conversion(value, to),
        Vector::Flat(column) => check_column_range(column, from, to),
    }
}

/// Applies [`check_conversion`] to each value of `column`, with a vectorized fast path for numbers.
pub fn check_column_range(column: &Column, from: &Type, to: &Type) -> Result<()> {
    fn all_in_range<T: Copy>(values: &[T], is_valid: impl Fn(T) -> bool) -> bool {
        values.iter().fold(true, |is_all_valid, &value| is_all_valid & is_valid(value))
    }
    let is_in_range = match (column, get_value_type(to)) {
        (Column::UInt(values), Type::Int) => all_in_range(values, |x| i64::try_from(x).is_ok()),
        (Column::Float(values), Type::Int) => all_in_range(values, |x| fits_int(x.into())),
        (Column::Double(values), Type::Int) => all_in_range(values, fits_int),
        (Column::Float(values), Type::UInt) => all_in_range(values, |x| (x >= 0.0) & fits_int(x.into())),
        (Column::Double(values), Type::UInt) => all_in_range(values, |x| (x >= 0.0) & fits_int(x)),
        (Column::Int(values), Type::DateTime) => all_in_range(values, |x| DATETIME_RANGE.contains(&x)),
        _ => !can_overflow(from, to),
    };
    if is_in_range { Ok(()) } else { column.iter().try_for_each(|value| check_conversion(&value, to)) }
}
