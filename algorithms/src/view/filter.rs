//! Excludes the vertices and edges that fail `vertex_filter` and `edge_filter`.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{AdjacencyKey, Column, Direction, EdgeId, Result, Type, Value, VertexId, VertexTypeId};

use super::vertex_id_map::VertexIdMap;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::parallel::{WORK_PER_TASK, split_into_ranges};

impl AlgorithmContext<'_> {
    fn evaluate_filter(&self, parameter: &str, alias: &str, ty: Type, elements: Column) -> Result<Vec<bool>> {
        let filter_evaluator =
            self.filter_evaluator.ok_or_else(|| invalid_argument(parameter, "cannot be used here"))?;
        let results = filter_evaluator.evaluate(&self.get_string(parameter), alias, ty, elements);
        results.map_err(|error| error.with_context(format_args!("Parameter '{parameter}'")))
    }

    /// Whether a vertex set or a filter excludes part of the selected types.
    pub(super) fn is_restricted(&self) -> bool {
        self.get_vertex_set().is_some()
            || !self.get_string("vertex_filter").is_empty()
            || !self.get_string("edge_filter").is_empty()
    }

    /// The vertices of type `ty` that are in the vertex set, if there is one, and pass `vertex_filter`.
    pub(super) fn select_vertices(&self, ty: VertexTypeId) -> Result<Vec<VertexId>> {
        let table = self.snapshot.get_table(ty);
        let vertices = match self.get_vertex_set() {
            Some(vertex_set) => vertex_set
                .get_members_of_type(ty)
                .iter()
                .copied()
                .filter(|vertex| table.is_live(vertex.slot()))
                .collect(),
            None => table.vertices(),
        };
        if self.get_string("vertex_filter").is_empty() {
            return Ok(vertices);
        }
        let is_selected = self.evaluate_filter("vertex_filter", "v", Type::VERTEX, vertices.clone().into())?;
        Ok(vertices
            .into_iter()
            .zip(is_selected)
            .filter_map(|(vertex, is_selected)| is_selected.then_some(vertex))
            .collect())
    }
}

/// The result of `edge_filter` for the edges of a set of vertices.
pub(super) struct EdgeFilter {
    vertices: Arc<VertexIdMap>,
    /// The start offset of each vertex's edges, and whether each edge passes.
    masks: BTreeMap<AdjacencyKey, (Vec<usize>, Vec<bool>)>,
}

impl EdgeFilter {
    /// Evaluates the filter, if there is one, on the edges of `adjacency_keys` at both endpoints.
    pub(super) fn new(
        call: &AlgorithmContext<'_>,
        vertices: &Arc<VertexIdMap>,
        adjacency_keys: &[AdjacencyKey],
    ) -> Result<Option<Self>> {
        if call.get_string("edge_filter").is_empty() {
            return Ok(None);
        }
        // The condition is evaluated on the forward form of a directed edge, in either traversal direction.
        let orient_forward = |edge: EdgeId| {
            if edge.adjacency_key.edge_direction.direction == Direction::In {
                call.snapshot.mirror_edge(edge)
            } else {
                edge
            }
        };
        let mut filter = Self { vertices: Arc::clone(vertices), masks: BTreeMap::new() };
        for adjacency_key in
            adjacency_keys.iter().flat_map(|&adjacency_key| [adjacency_key, adjacency_key.mirror()]).unique()
        {
            let (mut starts, mut mask) = (Vec::with_capacity(vertices.len()), Vec::new());
            for rows in split_into_ranges(vertices.len(), WORK_PER_TASK / 4) {
                let mut edges = Vec::new();
                for vertex in &vertices.ids()[rows] {
                    starts.push(mask.len() + edges.len());
                    if vertex.vertex_type() == adjacency_key.source {
                        edges.extend(
                            call.snapshot
                                .get_edges(adjacency_key, vertex.slot())
                                .map(|edge| Value::Edge(orient_forward(edge))),
                        );
                    }
                }
                mask.extend(call.evaluate_filter("edge_filter", "e", Type::Edge, edges.into())?);
            }
            filter.masks.insert(adjacency_key, (starts, mask));
        }
        Ok(Some(filter))
    }

    /// Whether each edge in the adjacency list of `vertex` passes, in order; more entries may follow.
    pub(super) fn get_mask(&self, adjacency_key: AdjacencyKey, vertex: VertexId) -> &[bool] {
        let (starts, mask) = &self.masks[&adjacency_key];
        &mask[starts[self.vertices.find_index(vertex).expect("edges are read from selected vertices") as usize]..]
    }
}
