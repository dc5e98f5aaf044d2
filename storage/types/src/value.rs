//! One value of any type.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{EdgeId, Text, VertexId, VertexSet};

/// A value. Collections are shared until they are written, and keep their elements in one canonical order, so that
/// nothing a user sees depends on hashing or on threads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    /// No value: an omitted parameter, an unset edge, or an aggregate before its first input.
    #[default]
    Null,
    /// A signed integer, or a datetime.
    Int(i64),
    /// An unsigned integer.
    UInt(u64),
    /// A 32-bit float.
    Float(f32),
    /// A 64-bit float.
    Double(f64),
    /// True or false.
    Bool(bool),
    /// A string.
    Str(Text),
    /// A vertex.
    Vertex(VertexId),
    /// An edge.
    #[serde(skip)]
    Edge(EdgeId),
    /// A tuple's fields.
    Tuple(Arc<[Value]>),
    /// Elements in order.
    List(Arc<Vec<Value>>),
    /// Distinct elements.
    Set(Arc<BTreeSet<Value>>),
    /// Elements with their counts, none of them zero.
    Bag(Arc<BTreeMap<Value, u64>>),
    /// Keys and their values.
    Map(Arc<BTreeMap<Value, Value>>),
    /// A vertex set.
    #[serde(skip)]
    Vertices(Arc<VertexSet>),
    /// A running mean.
    #[serde(skip)]
    Average {
        /// The sum of the inputs.
        sum: f64,
        /// The number of inputs.
        count: u64,
    },
    /// The state of a heap accumulator.
    #[serde(skip)]
    TopK(Arc<TopK>),
}

/// At most `capacity` values, in sort order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopK {
    /// The values, in sort order.
    pub items: VecDeque<Value>,
    /// The maximum number of values.
    pub capacity: usize,
}

impl Value {
    /// A tuple of these fields.
    pub fn new_tuple(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(fields.into_iter().collect())
    }

    /// A list of these elements.
    pub fn new_list(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Arc::new(elements.into_iter().collect()))
    }

    /// A set of these elements.
    pub fn new_set(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Set(Arc::new(elements.into_iter().collect()))
    }

    /// A bag of these elements.
    pub fn new_bag(elements: impl IntoIterator<Item = Self>) -> Self {
        let mut counts = BTreeMap::new();
        for element in elements {
            *counts.entry(element).or_default() += 1;
        }
        Self::Bag(Arc::new(counts))
    }

    /// A map of these entries; of equal keys the last is kept.
    pub fn new_map(entries: impl IntoIterator<Item = (Self, Self)>) -> Self {
        Self::Map(Arc::new(entries.into_iter().collect()))
    }

    /// The string if this is one, and otherwise the empty string.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Str(text) => text,
            _ => "",
        }
    }

    /// The fields of a tuple or the elements of a list, and otherwise an empty slice.
    pub fn as_slice(&self) -> &[Self] {
        match self {
            Self::Tuple(fields) => fields,
            Self::List(elements) => elements,
            _ => &[],
        }
    }

    /// Whether this is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The number of elements or entries of a collection; else 0.
    pub fn size(&self) -> usize {
        match self {
            Self::List(elements) => elements.len(),
            Self::Set(elements) => elements.len(),
            Self::Bag(counts) => counts.values().fold(0, |total, &count| total.saturating_add(count as usize)),
            Self::Map(entries) => entries.len(),
            Self::Vertices(set) => set.len(),
            Self::TopK(top_k) => top_k.items.len(),
            _ => 0,
        }
    }

    /// The elements of a collection. A map gives (key, value) tuples.
    pub fn elements(&self) -> Box<dyn Iterator<Item = Self> + Send + '_> {
        match self {
            Self::List(elements) => Box::new(elements.iter().cloned()),
            Self::Set(elements) => Box::new(elements.iter().cloned()),
            Self::Bag(counts) => {
                Box::new(counts.iter().flat_map(|(item, &count)| iter::repeat_n(item.clone(), count as usize)))
            }
            Self::Map(entries) => {
                Box::new(entries.iter().map(|(key, value)| Self::new_tuple([key.clone(), value.clone()])))
            }
            Self::Vertices(set) => Box::new(set.ordered_members().iter().map(|&vertex| Self::Vertex(vertex))),
            Self::TopK(top_k) => Box::new(top_k.items.iter().cloned()),
            _ => Box::new(iter::empty()),
        }
    }

    /// Whether a collection holds `element`; for a map, as a key.
    pub fn contains(&self, element: &Self) -> bool {
        match self {
            Self::List(elements) => elements.contains(element),
            Self::Set(elements) => elements.contains(element),
            Self::Bag(counts) => counts.contains_key(element),
            Self::Map(entries) => entries.contains_key(element),
            Self::Vertices(set) => set.contains(element.to()),
            Self::TopK(top_k) => top_k.items.contains(element),
            _ => false,
        }
    }

    /// Orders values of different variants, which are compared only inside JSON.
    fn get_variant_rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Int(_) => 1,
            Self::UInt(_) => 2,
            Self::Float(_) => 3,
            Self::Double(_) => 4,
            Self::Bool(_) => 5,
            Self::Str(_) => 6,
            Self::Vertex(_) => 7,
            Self::Edge(_) => 8,
            Self::Tuple(_) => 9,
            Self::List(_) => 10,
            Self::Set(_) => 11,
            Self::Bag(_) => 12,
            Self::Map(_) => 13,
            Self::Vertices(_) => 14,
            Self::Average { .. } => 15,
            Self::TopK(_) => 16,
        }
    }
}

/// A total order in which both zeros are equal and NaN is greatest.
fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::UInt(a), Self::UInt(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => compare_floats((*a).into(), (*b).into()),
            (Self::Double(a), Self::Double(b)) => compare_floats(*a, *b),
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Str(a), Self::Str(b)) => a.cmp(b),
            (Self::Vertex(a), Self::Vertex(b)) => a.cmp(b),
            (Self::Edge(a), Self::Edge(b)) => a.cmp(b),
            (Self::Tuple(a), Self::Tuple(b)) => a.cmp(b),
            (Self::List(a), Self::List(b)) => a.cmp(b),
            (Self::Set(a), Self::Set(b)) => a.cmp(b),
            (Self::Bag(a), Self::Bag(b)) => a.cmp(b),
            (Self::Map(a), Self::Map(b)) => a.cmp(b),
            (Self::Vertices(a), Self::Vertices(b)) => a.members().cmp(b.members()),
            (Self::Average { .. }, Self::Average { .. }) => compare_floats(self.to(), other.to()),
            (Self::TopK(a), Self::TopK(b)) => a.items.cmp(&b.items),
            _ => self.get_variant_rank().cmp(&other.get_variant_rank()),
        }
    }
}

impl PartialOrd for Value {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<VertexSet> for Value {
    fn from(set: VertexSet) -> Self {
        Self::Vertices(Arc::new(set))
    }
}
