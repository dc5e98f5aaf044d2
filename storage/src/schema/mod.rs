//! The types and graphs of a database.

mod edit;
mod elements;
mod scope;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use elements::{Attribute, EdgeType, KeyStyle, VertexType};
pub use scope::Scope;
use serde::{Deserialize, Serialize};

use crate::{EdgeTypeId, Error, ErrorKind, Result, TupleType, VertexTypeId};

/// Every vertex type, edge type, tuple type and graph.
///
/// A type is global, and may be part of several graphs, which then share its data; or it is local to one graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    vertex_types: Vec<Option<Arc<VertexType>>>,
    edge_types: Vec<Option<Arc<EdgeType>>>,
    tuples: Vec<Arc<TupleType>>,
    /// The source of each named accumulator type, which only the query language can interpret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    type_aliases: BTreeMap<String, String>,
    graphs: BTreeMap<String, Graph>,
    /// Ids and names are reused after a drop. Serial numbers are not, so they identify the data that a change keeps.
    last_serial: u64,
}

/// A named subset of the types.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// The name.
    pub name: String,
    /// 0 for a new graph; incremented by each schema change.
    pub version: u64,
    /// Its vertex types, sorted.
    pub vertex_types: Vec<VertexTypeId>,
    /// Its edge types, sorted.
    pub edge_types: Vec<EdgeTypeId>,
}

impl Schema {
    /// The vertex type with this id.
    pub fn get_vertex_type(&self, id: VertexTypeId) -> &Arc<VertexType> {
        self.vertex_types[id.index()].as_ref().expect("the id belongs to this schema")
    }

    /// The edge type with this id.
    pub fn get_edge_type(&self, id: EdgeTypeId) -> &Arc<EdgeType> {
        self.edge_types[id.index()].as_ref().expect("the id belongs to this schema")
    }

    /// All vertex types, global and local.
    pub fn vertex_types(&self) -> impl Iterator<Item = &Arc<VertexType>> + Clone {
        self.vertex_types.iter().flatten()
    }

    /// All edge types, global and local.
    pub fn edge_types(&self) -> impl Iterator<Item = &Arc<EdgeType>> + Clone {
        self.edge_types.iter().flatten()
    }

    /// The tuple types that attributes may use.
    pub fn tuples(&self) -> &[Arc<TupleType>] {
        &self.tuples
    }

    /// The definition of each type alias, by name.
    pub fn type_aliases(&self) -> &BTreeMap<String, String> {
        &self.type_aliases
    }

    /// All graphs, by name.
    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.graphs.values()
    }

    /// The types of the graph called `name`. Fails if there is no such graph.
    pub fn get_graph(&self, name: &str) -> Result<Scope<'_>> {
        let graph = self.graphs.get(name).ok_or_else(|| {
            Error::new(ErrorKind::UnknownGraph, format!("Graph '{name}' does not exist."))
                .with_suggestion(name, self.graphs.keys().map(String::as_str))
        })?;
        Ok(Scope::new(self, Some(graph)))
    }

    /// The types of a graph, or the global ones.
    pub fn get_scope(&self, graph: Option<&str>) -> Result<Scope<'_>> {
        graph.map_or(Ok(Scope::new(self, None)), |name| self.get_graph(name))
    }
}

/// Whether `text` has only ASCII letters, digits and underscores, and does not start with a digit.
pub fn is_identifier(text: &str) -> bool {
    !text.starts_with(|first_character: char| first_character.is_ascii_digit())
        && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}
