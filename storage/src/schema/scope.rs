//! Name resolution for types.

use super::{EdgeType, Graph, Schema, VertexType};
use crate::{AdjacencyKey, EdgeTypeDirection, Error, ErrorKind, Result, VertexTypeId};

/// The types that names can refer to: those of one graph, or the global ones.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    /// The whole schema.
    pub schema: &'a Schema,
    /// The graph, unless the scope is global.
    pub graph: Option<&'a Graph>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(schema: &'a Schema, graph: Option<&'a Graph>) -> Self {
        Self { schema, graph }
    }

    /// The graph's name, unless the scope is global.
    pub fn graph_name(self) -> Option<&'a str> {
        self.graph.map(|graph| graph.name.as_str())
    }

    /// The version of the graph's schema.
    pub fn version(self) -> u64 {
        self.graph.map_or(0, |graph| graph.version)
    }

    /// Whether the vertex type is in scope.
    pub fn contains_vertex_type(self, id: VertexTypeId) -> bool {
        self.graph
            .map_or_else(|| self.schema.get_vertex_type(id).owner.is_none(), |graph| graph.vertex_types.contains(&id))
    }

    /// The vertex types in scope, by id.
    pub fn vertex_types(self) -> impl Iterator<Item = &'a VertexType> + Clone {
        self.schema.vertex_types().map(|ty| &**ty).filter(move |ty| self.contains_vertex_type(ty.id))
    }

    /// The edge types in scope, by id.
    pub fn edge_types(self) -> impl Iterator<Item = &'a EdgeType> + Clone {
        let is_in_scope =
            move |ty: &&EdgeType| self.graph.map_or(ty.owner.is_none(), |graph| graph.edge_types.contains(&ty.id));
        self.schema.edge_types().map(|ty| &**ty).filter(is_in_scope)
    }

    /// Whether both scopes have the same vertex and edge types.
    pub fn has_same_types(self, other: Scope<'_>) -> bool {
        self.vertex_types().eq(other.vertex_types()) && self.edge_types().eq(other.edge_types())
    }

    /// Every edge name in scope, including reverse names, with its type and direction.
    pub fn edge_names(self) -> impl Iterator<Item = (&'a str, EdgeTypeDirection)> + Clone {
        self.edge_types().flat_map(|ty| {
            let reverse_entry = ty.reverse_name.as_deref().map(|name| (name, ty.get_forward_direction().reversed()));
            [(ty.name.as_str(), ty.get_forward_direction())].into_iter().chain(reverse_entry)
        })
    }

    /// The vertex type called `name`, if there is one.
    pub fn find_vertex_type(self, name: &str) -> Option<&'a VertexType> {
        self.vertex_types().find(|ty| ty.name == name)
    }

    /// The type and direction of the edge called `name`, if there is one.
    pub fn find_edge(self, name: &str) -> Option<EdgeTypeDirection> {
        self.edge_names().find(|&(candidate, _)| candidate == name).map(|(_, edge_direction)| edge_direction)
    }

    /// The vertex type called `name`. The error suggests a similar name.
    pub fn get_vertex_type(self, name: &str) -> Result<&'a VertexType> {
        self.find_vertex_type(name).ok_or_else(|| {
            self.create_unknown_type_error("Vertex", name)
                .with_suggestion(name, self.vertex_types().map(|ty| ty.name.as_str()))
        })
    }

    /// The type and direction of the edge called `name`. The error suggests a similar name.
    pub fn get_edge(self, name: &str) -> Result<EdgeTypeDirection> {
        self.find_edge(name).ok_or_else(|| {
            self.create_unknown_type_error("Edge", name).with_suggestion(name, self.edge_names().map(|(name, _)| name))
        })
    }

    /// The keys of the adjacency indexes for `edge_direction` between types in scope.
    pub fn adjacency_keys(self, edge_direction: EdgeTypeDirection) -> impl Iterator<Item = AdjacencyKey> {
        let keys = self.schema.get_edge_type(edge_direction.edge_type).adjacency_keys();
        keys.filter(move |key| {
            key.edge_direction == edge_direction
                && self.contains_vertex_type(key.source)
                && self.contains_vertex_type(key.target)
        })
    }

    /// The key of the adjacency index from `source` to `target`. Fails if the edge type has no such pair.
    pub fn get_adjacency_key(
        self,
        source: VertexTypeId,
        edge_direction: EdgeTypeDirection,
        target: VertexTypeId,
    ) -> Result<AdjacencyKey> {
        self.adjacency_keys(edge_direction).find(|key| (key.source, key.target) == (source, target)).ok_or_else(|| {
            let edge_name =
                self.schema.get_edge_type(edge_direction.edge_type).get_directed_name(edge_direction.direction);
            let [from, to] = [source, target].map(|endpoint| &self.schema.get_vertex_type(endpoint).name);
            Error::invalid(format!("Edge type '{edge_name}' does not lead from '{from}' to '{to}'."))
        })
    }

    fn create_unknown_type_error(self, kind: &str, name: &str) -> Error {
        let location = self.graph_name().map(|graph| format!(" in graph '{graph}'")).unwrap_or_default();
        Error::new(ErrorKind::UnknownType, format!("{kind} type '{name}' does not exist{location}."))
    }
}
