//! Selects the subgraph that the arguments of a call name.

use oncilla_storage::{Result, VertexId, VertexTypeId};

use super::Subgraph;
use crate::context::AlgorithmContext;

impl<'a> AlgorithmContext<'a> {
    /// The subgraph that the type parameters select, weighted by the edge attribute `weight` unless it is empty.
    pub(crate) fn select_subgraph(&self, weight: &str) -> Result<Subgraph<'a>> {
        Subgraph::new(*self, self.get_vertex_types()?, self.get_edge_directions(weight)?, weight)
    }

    /// As [`Self::select_subgraph`], weighted by the argument `weight_attribute`.
    pub(crate) fn select_weighted_subgraph(&self) -> Result<Subgraph<'a>> {
        self.select_subgraph(&self.get_string("weight_attribute"))
    }

    /// For a query without a vertex type parameter: the selected edges, their endpoints, and the types of `vertices`.
    pub(crate) fn select_subgraph_by_edges(&self, vertices: &[VertexId], weight: &str) -> Result<Subgraph<'a>> {
        let edge_directions = self.get_edge_directions(weight)?;
        let endpoint_types = edge_directions
            .iter()
            .flat_map(|&edge_direction| self.scope.adjacency_keys(edge_direction))
            .flat_map(|adjacency_key| [adjacency_key.source, adjacency_key.target]);
        let types =
            endpoint_types.chain(vertices.iter().map(|vertex| vertex.vertex_type()).filter(|&ty| self.has_type(ty)));
        Subgraph::new(*self, types.collect(), edge_directions, weight)
    }

    pub(crate) fn has_type(&self, ty: VertexTypeId) -> bool {
        self.scope.vertex_types().any(|candidate| candidate.id == ty)
    }

    /// The selected vertices, with the selected edges between any vertex types.
    pub(crate) fn select_subgraph_with_any_endpoints(&self) -> Result<Subgraph<'a>> {
        let adjacency_keys = self
            .get_edge_directions("")?
            .into_iter()
            .flat_map(|edge_direction| self.scope.adjacency_keys(edge_direction));
        Subgraph::from_adjacency_keys(*self, self.get_vertex_types()?, adjacency_keys.collect(), "")
    }

    /// The vertices of `types`, with their selected outgoing edges to any vertex type.
    pub(crate) fn select_subgraph_from_types(&self, types: Vec<VertexTypeId>, weight: &str) -> Result<Subgraph<'a>> {
        let adjacency_keys = self
            .get_edge_directions(weight)?
            .into_iter()
            .flat_map(|edge_direction| self.scope.adjacency_keys(edge_direction));
        let adjacency_keys = adjacency_keys.filter(|adjacency_key| types.contains(&adjacency_key.source)).collect();
        Subgraph::from_adjacency_keys(*self, types, adjacency_keys, weight)
    }
}
