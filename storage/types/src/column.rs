//! Typed vectors of values.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Text, Type, Value, VertexId};

/// A typed vector: the representation of stored attributes, of changes and of the evaluator's batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Column {
    /// Signed integers, or datetimes.
    Int(#[serde(with = "crate::packed")] Vec<i64>),
    /// Unsigned integers.
    UInt(#[serde(with = "crate::packed")] Vec<u64>),
    /// 32-bit floats.
    Float(#[serde(with = "crate::packed")] Vec<f32>),
    /// 64-bit floats.
    Double(#[serde(with = "crate::packed")] Vec<f64>),
    /// Booleans.
    Bool(Vec<bool>),
    /// Strings.
    Str(Vec<Text>),
    /// Vertices.
    Vertex(Vec<VertexId>),
    /// Values of every other type.
    Any(Vec<Value>),
}

/// Runs `$body` with `$values` bound to the column's vector, compiled once for each element type.
#[macro_export]
macro_rules! dispatch_column {
    ($column:expr, $values:pat => $body:expr) => {
        match $column {
            $crate::Column::Int($values) => $body,
            $crate::Column::UInt($values) => $body,
            $crate::Column::Float($values) => $body,
            $crate::Column::Double($values) => $body,
            $crate::Column::Bool($values) => $body,
            $crate::Column::Str($values) => $body,
            $crate::Column::Vertex($values) => $body,
            $crate::Column::Any($values) => $body,
        }
    };
}

/// A Rust type that a [`Column`] can hold.
pub trait Element: Clone + Default + PartialOrd + Into<Value> + Send + Sync + 'static {
    /// Wraps a vector.
    fn from_vec(values: Vec<Self>) -> Column;
    /// The column's values, if they have this type.
    fn try_slice(column: &Column) -> Option<&[Self]>;
    /// The column's vector, if it has this type.
    fn try_vec(column: &mut Column) -> Option<&mut Vec<Self>>;
    /// See [`Value::to`].
    fn from_value(value: &Value) -> Self;
}

macro_rules! impl_element {
    ($rust:ty, $variant:ident, |$value:ident| $convert:expr) => {
        impl Element for $rust {
            #[inline]
            fn from_vec(values: Vec<Self>) -> Column {
                Column::$variant(values)
            }
            #[inline]
            fn try_slice(column: &Column) -> Option<&[Self]> {
                if let Column::$variant(values) = column { Some(values) } else { None }
            }
            #[inline]
            fn try_vec(column: &mut Column) -> Option<&mut Vec<Self>> {
                if let Column::$variant(values) = column { Some(values) } else { None }
            }
            #[inline]
            fn from_value($value: &Value) -> Self {
                $convert
            }
        }
    };
}

macro_rules! impl_plain_element {
    ($rust:ty, $variant:ident, |$value:ident| $convert:expr) => {
        impl_element!($rust, $variant, |$value| $convert);
        impl From<$rust> for Value {
            #[inline]
            fn from(value: $rust) -> Self {
                Self::$variant(value)
            }
        }
    };
}

macro_rules! impl_numeric_element {
    ($($rust:ty: $variant:ident),*) => {$(
        impl_plain_element!($rust, $variant, |value| match *value {
            Value::Int(x) => x as $rust,
            Value::UInt(x) => x as $rust,
            Value::Float(x) => x as $rust,
            Value::Double(x) => x as $rust,
            Value::Bool(x) => u8::from(x).into(),
            Value::Average { sum, count } if count > 0 => (sum / count as f64) as $rust,
            _ => Self::default(),
        });
    )*};
}

impl_numeric_element!(i64: Int, u64: UInt, f32: Float, f64: Double);
impl_plain_element!(bool, Bool, |value| if let Value::Bool(x) = *value { x } else { value.to::<f64>() != 0.0 });
impl_plain_element!(Text, Str, |value| if let Value::Str(text) = value { text.clone() } else { Text::default() });
impl_plain_element!(VertexId, Vertex, |value| if let Value::Vertex(v) = *value { v } else { VertexId::NONE });
impl_element!(Value, Any, |value| value.clone());

impl<T: Element> From<Vec<T>> for Column {
    #[inline]
    fn from(values: Vec<T>) -> Self {
        T::from_vec(values)
    }
}

impl<T: Element> FromIterator<T> for Column {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        T::from_vec(values.into_iter().collect())
    }
}

impl Column {
    /// An empty column for values of type `ty`.
    pub fn empty(ty: &Type) -> Self {
        match ty {
            Type::Tuple(_) | Type::List(_) | Type::Set(_) | Type::Bag(_) | Type::Map(..) => Self::Any(Vec::new()),
            _ => Self::repeat(&ty.get_default_value(), 0),
        }
    }

    /// A column of type `ty` with these values.
    pub fn from_values(ty: &Type, values: impl IntoIterator<Item = Value>) -> Self {
        let mut column = Self::empty(ty);
        column.extend(values);
        column
    }

    /// `value`, `count` times.
    pub fn repeat(value: &Value, count: usize) -> Self {
        match value {
            Value::Int(x) => vec![*x; count].into(),
            Value::UInt(x) => vec![*x; count].into(),
            Value::Float(x) => vec![*x; count].into(),
            Value::Double(x) => vec![*x; count].into(),
            Value::Bool(x) => vec![*x; count].into(),
            Value::Str(x) => vec![x.clone(); count].into(),
            Value::Vertex(x) => vec![*x; count].into(),
            other_value => vec![other_value.clone(); count].into(),
        }
    }

    /// An empty column of the same type, with the given `capacity`.
    pub fn empty_with_capacity(&self, capacity: usize) -> Self {
        fn create_empty<T: Element>(_: &[T], capacity: usize) -> Column {
            T::from_vec(Vec::with_capacity(capacity))
        }
        dispatch_column!(self, values => create_empty(values, capacity))
    }

    /// Whether both columns hold the same Rust type.
    pub fn has_same_type(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        dispatch_column!(self, values => values.len())
    }

    /// Whether the column has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values. Panics unless `T` matches the static type of the column.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> &[T] {
        T::try_slice(self).expect("a column holds its static type")
    }

    /// The vector, as for [`Column::as_slice`].
    #[inline]
    pub fn as_vec_mut<T: Element>(&mut self) -> &mut Vec<T> {
        T::try_vec(self).expect("a column holds its static type")
    }

    /// The value at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        fn get_value<T: Element>(values: &[T], index: usize) -> Value {
            values[index].clone().into()
        }
        dispatch_column!(self, values => get_value(values, index))
    }

    /// Replaces the value at `index`.
    #[inline]
    pub fn set(&mut self, index: usize, value: Value) {
        match self {
            Self::Any(values) => values[index] = value,
            typed_column => dispatch_column!(typed_column, values => values[index] = value.to()),
        }
    }

    /// Calls `modify_value` on the value at `index`. A collection is changed in place, without a copy.
    pub fn update<R>(&mut self, index: usize, modify_value: impl FnOnce(&mut Value) -> R) -> R {
        let mut value = match self {
            Self::Any(values) => return modify_value(&mut values[index]),
            Self::Str(values) => Value::Str(std::mem::take(&mut values[index])),
            _ => self.get(index),
        };
        let result = modify_value(&mut value);
        match (self, value) {
            (Self::Str(values), Value::Str(text)) => values[index] = text,
            (column, value) => column.set(index, value),
        }
        result
    }

    /// Adds a value at the end.
    #[inline]
    pub fn push(&mut self, value: Value) {
        match self {
            Self::Any(values) => values.push(value),
            typed_column => dispatch_column!(typed_column, values => values.push(value.to())),
        }
    }

    /// Pads with `value` up to `len` values, or truncates to `len`.
    pub fn resize(&mut self, len: usize, value: &Value) {
        dispatch_column!(self, values => values.resize(len, value.to()));
    }

    /// Adds a range of a column of the same type at the end.
    #[inline]
    pub fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        dispatch_column!(self, values => values.extend_from_slice(&other.as_slice()[range]));
    }

    /// Moves all of a column of the same type to the end.
    pub fn append(&mut self, mut other: Self) {
        dispatch_column!(self, values => values.append(other.as_vec_mut()));
    }

    /// The values at `indexes`.
    pub fn take(&self, indexes: &[u32]) -> Self {
        fn take_values<T: Element>(values: &[T], indexes: &[u32]) -> Column {
            indexes.iter().map(|&index| values[index as usize].clone()).collect()
        }
        dispatch_column!(self, values => take_values(values, indexes))
    }

    /// Iterates over the values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value> + '_ {
        (0..self.len()).map(|index| self.get(index))
    }
}

impl Extend<Value> for Column {
    fn extend<I: IntoIterator<Item = Value>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl Value {
    /// The value as a `T`. Numbers convert as with `as`; [`Value::Null`] gives the default.
    #[inline]
    pub fn to<T: Element>(&self) -> T {
        T::from_value(self)
    }
}
