//! Vertex types, edge types and their attributes.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    AdjacencyKey, Direction, EdgeTypeDirection, EdgeTypeId, Error, Result, Type, Value, VertexTypeId, bail_invalid,
};

/// A named, typed field of a vertex or an edge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    /// The name.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// The value that it has until one is written.
    pub default: Value,
    /// The number of components, if this is a vector attribute that declares one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_dimension: Option<usize>,
    pub(crate) serial: u64,
}

impl Attribute {
    /// An attribute whose default is that of its type.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), default: ty.get_default_value(), ty, vector_dimension: None, serial: 0 }
    }

    /// Fails if `value`, which has the attribute's type, violates its declared dimension. An empty vector is unset.
    pub fn check_value(&self, value: &Value) -> Result<()> {
        if let Some(dimension) = self.vector_dimension
            && ![0, dimension].contains(&value.size())
        {
            bail_invalid!(
                "Vector attribute '{}' has dimension {dimension}, but the value has {}.",
                self.name,
                value.size()
            );
        }
        Ok(())
    }
}

/// How a vertex type declares its primary id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyStyle {
    /// Separately from the attributes, although the first attribute may be a copy of it.
    PrimaryId,
    /// As one or more of the attributes.
    PrimaryKey,
}

/// A vertex type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VertexType {
    /// The id, which the schema assigns.
    pub id: VertexTypeId,
    /// The name.
    pub name: String,
    /// The graph that it is local to, if it is not global.
    pub owner: Option<String>,
    /// The name and type of the primary id. A composite key is a string: its parts joined by commas.
    pub primary_id: Attribute,
    /// How the primary id was declared.
    pub key_style: KeyStyle,
    /// The attributes that hold the primary id or its parts. Storage fills them, and they cannot be written.
    pub key: Vec<String>,
    /// The attributes, in order.
    pub attributes: Vec<Attribute>,
    /// Declared options without an effect, kept for display.
    pub options: BTreeMap<String, String>,
    pub(crate) serial: u64,
}

impl VertexType {
    /// A global type whose primary id is not an attribute.
    pub fn new(name: impl Into<String>, primary_id: Attribute, attributes: Vec<Attribute>) -> Self {
        Self {
            id: VertexTypeId::default(),
            name: name.into(),
            owner: None,
            primary_id,
            key_style: KeyStyle::PrimaryId,
            key: Vec::new(),
            attributes,
            options: BTreeMap::new(),
            serial: 0,
        }
    }

    /// The position of the attribute called `name`.
    pub fn find_attribute(&self, name: &str) -> Option<usize> {
        find_position(&self.attributes, name)
    }

    /// As [`VertexType::find_attribute`], with an error that names the type.
    pub fn get_attribute_position(&self, name: &str) -> Result<usize> {
        get_position(&self.attributes, name, "Vertex", &self.name)
    }

    /// Whether the attribute at `position` holds the primary id or a part of it.
    pub fn is_key(&self, position: usize) -> bool {
        self.key.contains(&self.attributes[position].name)
    }

    /// The positions of the attributes that hold the primary id, in the key's order.
    pub fn key_positions(&self) -> impl Iterator<Item = usize> {
        self.key.iter().filter_map(|name| self.find_attribute(name))
    }

    /// Whether the primary id has several parts.
    pub fn is_composite(&self) -> bool {
        self.key.len() > 1
    }

    /// Parses a primary id into its canonical value, so that different spellings of one id are equal.
    pub fn parse_id(&self, text: &str) -> Result<Value> {
        if text.is_empty() {
            bail_invalid!("An id of vertex type '{}' cannot be empty.", self.name);
        }
        let id = if self.is_composite() {
            self.split_id(text).map(|parts| self.join_id(&parts))
        } else {
            self.primary_id.ty.parse(text)
        };
        id.map_err(|error| error.with_context(format_args!("Id of vertex type '{}'", self.name)))
    }

    /// The composite id with these parts. Commas and backslashes in them are escaped, so that no two ids collide.
    pub fn join_id(&self, parts: &[Value]) -> Value {
        let mut formatted_parts = self.key_positions().zip(parts).map(|(position, part)| {
            self.attributes[position].ty.display_value(part).to_string().replace('\\', "\\\\").replace(',', "\\,")
        });
        formatted_parts.join(",").into()
    }

    /// The parts of a composite id.
    pub fn split_id(&self, id: &str) -> Result<Vec<Value>> {
        let (mut parts, mut part) = (Vec::new(), String::new());
        let mut characters = id.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                ',' => parts.push(std::mem::take(&mut part)),
                '\\' => {
                    part.push(characters.next_if(|next_character| matches!(next_character, ',' | '\\')).unwrap_or('\\'))
                }
                _ => part.push(character),
            }
        }
        parts.push(part);
        if parts.len() != self.key.len() {
            bail_invalid!("\"{id}\" must have {} parts, separated by commas.", self.key.len());
        }
        self.key_positions().zip(&parts).map(|(position, part)| self.attributes[position].ty.parse(part)).collect()
    }
}

/// An edge type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EdgeType {
    /// The id, which the schema assigns.
    pub id: EdgeTypeId,
    /// The name.
    pub name: String,
    /// The graph that it is local to, if it is not global.
    pub owner: Option<String>,
    /// Whether its edges have a direction.
    #[serde(rename = "directed")]
    pub is_directed: bool,
    /// A second name for the same edges, traversed backward.
    pub reverse_name: Option<String>,
    /// The pairs of source and target vertex types.
    pub pairs: Vec<(VertexTypeId, VertexTypeId)>,
    /// The attributes, in order.
    pub attributes: Vec<Attribute>,
    /// The number of leading attributes that are part of an edge's identity, and so distinguish parallel edges.
    #[serde(rename = "discriminators")]
    pub discriminator_count: usize,
    /// Whether an algorithm created the type to hold its results. Algorithms read such a type only if it is named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_derived: bool,
    pub(crate) serial: u64,
}

impl EdgeType {
    /// A global type without discriminators or a reverse name.
    pub fn new(
        name: impl Into<String>,
        is_directed: bool,
        pairs: Vec<(VertexTypeId, VertexTypeId)>,
        attributes: Vec<Attribute>,
    ) -> Self {
        let (id, name) = (EdgeTypeId::default(), name.into());
        Self {
            id,
            name,
            owner: None,
            is_directed,
            reverse_name: None,
            pairs,
            attributes,
            discriminator_count: 0,
            is_derived: false,
            serial: 0,
        }
    }

    /// The position of the attribute called `name`.
    pub fn find_attribute(&self, name: &str) -> Option<usize> {
        find_position(&self.attributes, name)
    }

    /// As [`EdgeType::find_attribute`], with an error that names the type.
    pub fn get_attribute_position(&self, name: &str) -> Result<usize> {
        get_position(&self.attributes, name, "Edge", &self.name)
    }

    /// The direction that the type's own name denotes.
    pub fn get_forward_direction(&self) -> EdgeTypeDirection {
        EdgeTypeDirection {
            edge_type: self.id,
            direction: if self.is_directed { Direction::Out } else { Direction::Undirected },
        }
    }

    /// The name of the type when it is traversed in `direction`.
    pub fn get_directed_name(&self, direction: Direction) -> &str {
        self.reverse_name.as_deref().filter(|_| direction == Direction::In).unwrap_or(&self.name)
    }

    /// The keys of all adjacency indexes that hold its edges, in both directions.
    pub fn adjacency_keys(&self) -> impl Iterator<Item = AdjacencyKey> {
        let forward_keys = self.pairs.iter().map(|&(source, target)| AdjacencyKey {
            source,
            edge_direction: self.get_forward_direction(),
            target,
        });
        forward_keys.flat_map(|key| [key, key.mirror()]).unique()
    }
}

fn find_position(attributes: &[Attribute], name: &str) -> Option<usize> {
    attributes.iter().position(|attribute| attribute.name == name)
}

fn get_position(attributes: &[Attribute], name: &str, kind: &str, owner: &str) -> Result<usize> {
    find_position(attributes, name).ok_or_else(|| {
        Error::invalid(format!("{kind} type '{owner}' has no attribute '{name}'."))
            .with_suggestion(name, attributes.iter().map(|attribute| attribute.name.as_str()))
    })
}
