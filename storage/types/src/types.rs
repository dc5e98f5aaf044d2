//! Static types. A [`Value`] is not self-describing: its type determines how it is printed and combined.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Text, Value, VertexId, VertexTypeId};

/// The type of an attribute, a variable or an expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    /// A signed 64-bit integer.
    Int,
    /// An unsigned 64-bit integer.
    UInt,
    /// A 32-bit float.
    Float,
    /// A 64-bit float.
    Double,
    /// True or false.
    Bool,
    /// A UTF-8 string.
    Str,
    /// Seconds since 1970 in UTC, held as [`Value::Int`].
    DateTime,
    /// A vertex, optionally of one declared type.
    Vertex(Option<VertexTypeId>),
    /// An edge, held as [`Value::Null`] until it is set.
    Edge,
    /// A set of vertices that may carry an order.
    VertexSet,
    /// A JSON object, held as a map of self-describing values.
    JsonObject,
    /// A JSON array, held as a list of self-describing values.
    JsonArray,
    /// An output file, held as its path.
    File,
    /// Named fields.
    Tuple(Arc<TupleType>),
    /// Elements in order.
    List(Arc<Type>),
    /// Distinct elements.
    Set(Arc<Type>),
    /// Counted elements.
    Bag(Arc<Type>),
    /// Keys and their values.
    Map(Arc<Type>, Arc<Type>),
    /// An accumulator.
    #[serde(skip)]
    Accumulator(Arc<AccumulatorType>),
    /// The result of a call that returns nothing, and the element of an empty list literal.
    Void,
}

/// The fields of a tuple.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TupleType {
    /// The declared name; empty if there is none.
    pub name: String,
    /// Each field's name and type.
    pub fields: Vec<(String, Type)>,
}

/// The accumulators that are not plain collections.
#[derive(Clone, Debug, PartialEq)]
pub enum AccumulatorType {
    /// A sum or concatenation. A sum of 32-bit floats is held in 64 bits, so that small addends are not rounded away.
    Sum(Type),
    /// The minimum. For a type without a maximum value, [`Value::Null`] before the first input.
    Min(Type),
    /// The maximum. For a type without a minimum value, [`Value::Null`] before the first input.
    Max(Type),
    /// The mean, held as [`Value::Average`].
    Avg,
    /// Whether any input was true.
    Or,
    /// Whether every input was true.
    And,
    /// The bits set in any input.
    BitOr,
    /// The bits set in every input.
    BitAnd,
    /// A bitwise accumulator whose length is not 64, held as a list of [`Value::UInt`] words, most significant first.
    Bits {
        /// Whether inputs combine by AND rather than by OR.
        is_and: bool,
        /// The number of bits.
        length: usize,
    },
    /// An interpolated percentile, held as a tuple of the fraction and a bag of the inputs. Has the initial fraction.
    Percentile(f64),
    /// The top k tuples, held as [`Value::TopK`].
    Heap {
        /// The tuple type.
        element: Type,
        /// The initial value of k.
        capacity: Capacity,
        /// The sort keys.
        order: Vec<SortField>,
    },
    /// A map from a tuple of keys to a tuple of aggregates.
    GroupBy {
        /// The tuple of keys.
        keys: Type,
        /// The tuple of aggregates.
        values: Type,
    },
    /// An array of aggregates, held as nested lists.
    Array {
        /// The aggregate in each cell.
        element: Type,
        /// The number of dimensions.
        rank: usize,
    },
}

/// The initial capacity of a heap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    /// Known from the declaration.
    Fixed(usize),
    /// Held by the variable with this number.
    Variable(usize),
}

/// One key of an order over tuples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SortField {
    /// The field's position.
    pub field: usize,
    /// Whether greater values come first.
    pub is_descending: bool,
}

impl From<AccumulatorType> for Type {
    fn from(accumulator: AccumulatorType) -> Self {
        Self::Accumulator(Arc::new(accumulator))
    }
}

impl TupleType {
    /// The position of the field called `name`.
    pub fn find_field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|(field, _)| field == name)
    }
}

impl Type {
    /// A vertex of any type.
    pub const VERTEX: Self = Self::Vertex(None);

    /// A list of this type.
    pub fn into_list(self) -> Self {
        Self::List(Arc::new(self))
    }

    /// A set of this type.
    pub fn into_set(self) -> Self {
        Self::Set(Arc::new(self))
    }

    /// A bag of this type.
    pub fn into_bag(self) -> Self {
        Self::Bag(Arc::new(self))
    }

    /// A map from `key` to `value`.
    pub fn new_map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    /// A tuple without a name.
    pub fn new_tuple<N: Into<String>>(fields: impl IntoIterator<Item = (N, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, ty)| (name.into(), ty)).collect();
        Self::Tuple(Arc::new(TupleType { name: String::new(), fields }))
    }

    /// Whether this is `Int` or `UInt`.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int | Self::UInt)
    }

    /// Whether this is an integer or a float.
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Int | Self::UInt | Self::Float | Self::Double)
    }

    /// Whether this is a number, a boolean, a string or a datetime.
    pub fn is_scalar(&self) -> bool {
        self.is_numeric() || matches!(self, Self::Bool | Self::Str | Self::DateTime)
    }

    /// Whether a primary id or a discriminator can have this type.
    pub fn is_key(&self) -> bool {
        matches!(self, Self::Int | Self::UInt | Self::Str | Self::DateTime)
    }

    /// Whether an attribute can have this type.
    pub fn is_storable(&self) -> bool {
        let is_element = |ty: &Self| match ty {
            Self::Tuple(tuple) => tuple.fields.iter().all(|(_, field)| field.is_scalar()),
            _ => ty.is_scalar(),
        };
        match self {
            Self::List(element) | Self::Set(element) => is_element(element),
            Self::Map(key, value) => key.is_scalar() && is_element(value),
            _ => is_element(self),
        }
    }

    /// The accumulator type, if this is one.
    pub fn as_accumulator(&self) -> Option<&AccumulatorType> {
        match self {
            Self::Accumulator(accumulator) => Some(accumulator),
            _ => None,
        }
    }

    /// The fields if this is a tuple, and otherwise an empty slice.
    pub fn fields(&self) -> &[(String, Self)] {
        match self {
            Self::Tuple(tuple) => &tuple.fields,
            _ => &[],
        }
    }

    /// The type of the elements, if this is a list, set, bag, heap or vertex set.
    pub fn get_element_type(&self) -> Option<&Self> {
        match (self, self.as_accumulator()) {
            (Self::List(element) | Self::Set(element) | Self::Bag(element), _) => Some(element),
            (_, Some(AccumulatorType::Heap { element, .. })) => Some(element),
            (Self::VertexSet, _) => Some(&Self::VERTEX),
            _ => None,
        }
    }

    /// Zero, false or empty; for an accumulator, its state before any input.
    pub fn get_default_value(&self) -> Value {
        self.get_initial_value(&|_| usize::MAX)
    }

    /// As [`Type::get_default_value`]. `get_capacity` resolves a [`Capacity::Variable`].
    pub fn get_initial_value(&self, get_capacity: &dyn Fn(usize) -> usize) -> Value {
        match self {
            Self::Int | Self::DateTime => Value::Int(0),
            Self::UInt => Value::UInt(0),
            Self::Float => Value::Float(0.0),
            Self::Double => Value::Double(0.0),
            Self::Bool => Value::Bool(false),
            Self::Str | Self::File => Value::Str(Text::default()),
            Self::Vertex(_) => Value::Vertex(VertexId::NONE),
            Self::Edge | Self::Void => Value::Null,
            Self::VertexSet => Value::Vertices(Arc::default()),
            Self::Tuple(tuple) => {
                Value::new_tuple(tuple.fields.iter().map(|(_, ty)| ty.get_initial_value(get_capacity)))
            }
            Self::List(_) | Self::JsonArray => Value::List(Arc::default()),
            Self::Set(_) => Value::Set(Arc::default()),
            Self::Bag(_) => Value::Bag(Arc::default()),
            Self::Map(..) | Self::JsonObject => Value::Map(Arc::default()),
            Self::Accumulator(accumulator) => accumulator.get_initial_state(get_capacity),
        }
    }
}

impl AccumulatorType {
    fn get_initial_state(&self, get_capacity: &dyn Fn(usize) -> usize) -> Value {
        match self {
            Self::Sum(Type::Float) => Value::Double(0.0),
            Self::Sum(ty) => ty.get_default_value(),
            Self::Min(Type::Int) => Value::Int(i64::MAX),
            Self::Min(Type::UInt) => Value::UInt(u64::MAX),
            Self::Min(Type::Float) => Value::Float(f32::MAX),
            Self::Min(Type::Double) => Value::Double(f64::MAX),
            Self::Max(Type::Int) => Value::Int(i64::MIN),
            Self::Max(Type::UInt) => Value::UInt(0),
            Self::Max(Type::Float) => Value::Float(f32::MIN),
            Self::Max(Type::Double) => Value::Double(f64::MIN),
            Self::Min(_) | Self::Max(_) => Value::Null,
            Self::Avg => Value::Average { sum: 0.0, count: 0 },
            Self::Or => Value::Bool(false),
            Self::And => Value::Bool(true),
            Self::BitOr => Value::Int(0),
            Self::BitAnd => Value::Int(-1),
            &Self::Bits { is_and, length } => {
                let get_word = |index: usize| if is_and { u64::MAX >> (64 - (length - 64 * index).min(64)) } else { 0 };
                Value::new_list((0..length.div_ceil(64)).rev().map(get_word).map(Value::UInt))
            }
            &Self::Percentile(fraction) => Value::new_tuple([fraction.into(), Value::new_bag([])]),
            Self::Heap { capacity, .. } => {
                let capacity = match *capacity {
                    Capacity::Fixed(capacity) => capacity,
                    Capacity::Variable(variable) => get_capacity(variable),
                };
                Value::TopK(Arc::new(super::TopK { capacity, items: Default::default() }))
            }
            Self::GroupBy { .. } => Value::Map(Arc::default()),
            Self::Array { .. } => Value::List(Arc::default()),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int => "INT",
            Self::UInt => "UINT",
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Bool => "BOOL",
            Self::Str => "STRING",
            Self::DateTime => "DATETIME",
            Self::Vertex(_) => "VERTEX",
            Self::Edge => "EDGE",
            Self::VertexSet => "a vertex set",
            Self::JsonObject => "JSONOBJECT",
            Self::JsonArray => "JSONARRAY",
            Self::File => "FILE",
            Self::Void => "nothing",
            Self::Tuple(tuple) if !tuple.name.is_empty() => &tuple.name,
            Self::Tuple(tuple) => return write!(f, "TUPLE<{}>", tuple.fields.iter().map(|(_, ty)| ty).join(", ")),
            Self::List(element) => return write!(f, "LIST<{element}>"),
            Self::Set(element) => return write!(f, "SET<{element}>"),
            Self::Bag(element) => return write!(f, "BAG<{element}>"),
            Self::Map(key, value) => return write!(f, "MAP<{key}, {value}>"),
            Self::Accumulator(accumulator) => return accumulator.fmt(f),
        })
    }
}

impl fmt::Display for AccumulatorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sum(ty) => write!(f, "SumAccum<{ty}>"),
            Self::Min(ty) => write!(f, "MinAccum<{ty}>"),
            Self::Max(ty) => write!(f, "MaxAccum<{ty}>"),
            Self::Avg => f.write_str("AvgAccum"),
            Self::Or => f.write_str("OrAccum"),
            Self::And => f.write_str("AndAccum"),
            Self::BitOr => f.write_str("BitwiseOrAccum"),
            Self::BitAnd => f.write_str("BitwiseAndAccum"),
            Self::Bits { is_and, length } => write!(f, "Bitwise{}Accum<{length}>", if *is_and { "And" } else { "Or" }),
            Self::Percentile(fraction) => write!(f, "PercentileContAccum<{fraction}>"),
            Self::Heap { element, .. } => write!(f, "HeapAccum<{element}>"),
            Self::GroupBy { keys, values } => {
                let fields = keys.fields().iter().chain(values.fields());
                write!(f, "GroupByAccum<{}>", fields.map(|(name, ty)| format!("{ty} {name}")).join(", "))
            }
            Self::Array { element, .. } => write!(f, "ArrayAccum<{element}>"),
        }
    }
}
