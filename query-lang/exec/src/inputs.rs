//! Accumulator inputs. Tuples are stored as one column per field, since most operations never materialize them.

use std::borrow::Cow;
use std::cmp::Ordering;

use oncilla_functions::Vector;
use oncilla_storage::{Column, Element, Value};

/// The inputs of some rows.
#[derive(Clone)]
pub(crate) enum Inputs {
    Values(Vector),
    /// The inputs of each field.
    Tuples(Vec<Inputs>),
}

/// The input of one row.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Value(&'a Value),
    InColumn(&'a Column, usize),
    InFields(&'a [Inputs], usize),
}

impl Inputs {
    #[inline]
    pub(super) fn get_input(&self, row: usize) -> Input<'_> {
        match self {
            Self::Values(Vector::Const(value)) => Input::Value(value),
            Self::Values(Vector::Flat(column)) => match &**column {
                Column::Any(values) => Input::Value(&values[row]),
                column => Input::InColumn(column, row),
            },
            Self::Tuples(fields) => Input::InFields(fields, row),
        }
    }

    pub(super) fn take_rows(&self, rows: &[u32]) -> Self {
        match self {
            Self::Values(values) => Self::Values(values.take_rows(rows)),
            Self::Tuples(fields) => Self::Tuples(fields.iter().map(|field| field.take_rows(rows)).collect()),
        }
    }

    /// The inputs of a state that is not a tuple or a collection.
    pub(super) fn as_scalars(&self) -> &Vector {
        if let Self::Values(values) = self {
            values
        } else {
            unreachable!("the binder does not accumulate a tuple into a scalar")
        }
    }
}

impl<'a> Input<'a> {
    #[inline]
    pub(super) fn to_value(self) -> Cow<'a, Value> {
        match self {
            Self::Value(value) => Cow::Borrowed(value),
            Self::InColumn(column, row) => Cow::Owned(column.get(row)),
            Self::InFields(fields, row) => Cow::Owned(create_tuple(fields, row)),
        }
    }

    /// One field of a tuple.
    #[inline]
    pub(super) fn get_field(self, position: usize) -> Self {
        match self {
            Self::Value(tuple) => Self::Value(&tuple.as_slice()[position]),
            Self::InFields(fields, row) => fields[position].get_input(row),
            Self::InColumn(..) => unreachable!("a typed column holds no tuples"),
        }
    }

    /// As [`Value::to`], without building a value.
    #[inline]
    pub(super) fn to_number<T: Element + Copy>(self) -> T {
        match self {
            Self::InColumn(column, row) if let Some(numbers) = T::try_slice(column) => numbers[row],
            _ => self.to_value().to(),
        }
    }

    /// Compares in the order of [`Value`].
    #[inline(always)]
    pub(super) fn compare_to(self, other: &Value) -> Ordering {
        match (self, other) {
            (Self::InColumn(Column::Int(numbers), row), Value::Int(other)) => numbers[row].cmp(other),
            (Self::InColumn(Column::Vertex(vertices), row), Value::Vertex(other)) => vertices[row].cmp(other),
            (Self::InColumn(Column::Str(strings), row), Value::Str(other)) => strings[row].as_str().cmp(other),
            (Self::InFields(fields, row), Value::Tuple(other_fields)) => compare_fields(fields, row, other_fields),
            _ => Value::cmp(&self.to_value(), other),
        }
    }
}

fn create_tuple(fields: &[Inputs], row: usize) -> Value {
    Value::new_tuple(fields.iter().map(|field| field.get_input(row).to_value().into_owned()))
}

fn compare_fields(fields: &[Inputs], row: usize, other_fields: &[Value]) -> Ordering {
    let mut field_orderings =
        fields.iter().zip(other_fields).map(|(field, other)| field.get_input(row).compare_to(other));
    field_orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}
