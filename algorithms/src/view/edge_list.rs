//! A subgraph as a list of edges, each once.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{AdjacencyKey, Direction, EdgeId, Result, VertexId};

use super::Subgraph;
use crate::parallel::{WORK_PER_TASK, map_tasks, split_into_ranges};

/// An edge, by the indices of its endpoints.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WeightedEdge {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) weight: f64,
}

/// The directions in which an edge can be traversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EdgeOrientation {
    Forward,
    /// Directed, and selected together with its reverse type.
    Bidirectional,
    Undirected,
}

impl Subgraph<'_> {
    /// Each edge once, in the order of [`Subgraph::iter_edge_ids`].
    pub(crate) fn get_edge_list(&self) -> Result<Arc<Vec<WeightedEdge>>> {
        self.get_or_build_view("edge list", || {
            let (ids, get_index) = (self.vertices.ids(), |endpoint| {
                self.vertices.find_index(endpoint).expect("an edge's endpoints are selected")
            });
            let to_weighted_edge = |edge: EdgeId| WeightedEdge {
                from: get_index(edge.source()),
                to: get_index(edge.target()),
                weight: self.get_edge_weight(edge),
            };
            let tasks = split_into_ranges(ids.len(), WORK_PER_TASK / 8);
            let edges = map_tasks(self.call.context, &tasks, |rows| {
                self.iter_edge_ids_from(&ids[rows]).map(to_weighted_edge).collect_vec()
            })?
            .concat();
            self.check_weights(edges.iter().map(|weighted_edge| weighted_edge.weight))?;
            Ok(edges)
        })
    }

    /// The orientation of each edge, in the order of [`Subgraph::get_edge_list`].
    pub(crate) fn get_edge_orientations(&self) -> Result<Arc<Vec<EdgeOrientation>>> {
        let get_orientation = |edge: EdgeId| match edge.adjacency_key.edge_direction.direction {
            Direction::Undirected => EdgeOrientation::Undirected,
            _ if self.is_bidirectional(edge.adjacency_key) => EdgeOrientation::Bidirectional,
            _ => EdgeOrientation::Forward,
        };
        self.get_or_build_view("edge orientations", || {
            let (ids, tasks) = (self.vertices.ids(), split_into_ranges(self.vertices.len(), WORK_PER_TASK / 8));
            Ok(map_tasks(self.call.context, &tasks, |rows| {
                self.iter_edge_ids_from(&ids[rows]).map(get_orientation).collect_vec()
            })?
            .concat())
        })
    }

    /// Each edge once. An edge that is selected together with its reverse appears in its forward direction.
    pub(crate) fn iter_edge_ids(&self) -> impl Iterator<Item = EdgeId> {
        self.iter_edge_ids_from(self.vertices.ids())
    }

    fn iter_edge_ids_from(&self, vertices: &[VertexId]) -> impl Iterator<Item = EdgeId> {
        let get_sort_key =
            |adjacency_key: AdjacencyKey, slot| (adjacency_key.edge_direction.direction, adjacency_key.source, slot);
        let is_canonical = move |edge: &EdgeId| {
            get_sort_key(edge.adjacency_key, edge.from) <= get_sort_key(edge.adjacency_key.mirror(), edge.to)
        };
        let edges = vertices.iter().flat_map(|&vertex| self.iter_outgoing_edges(vertex));
        edges.filter(move |edge| is_canonical(edge) || !self.is_bidirectional(edge.adjacency_key))
    }
}
