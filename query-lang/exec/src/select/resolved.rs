//! A step of a pattern, resolved to the adjacency lists of one snapshot.

use std::sync::Arc;

use oncilla_plan::{Reach, Step};
use oncilla_storage::{Adjacency, AdjacencyKey, Column, VertexId, VertexSet, VertexTypeId};

use crate::Batch;
use crate::selection_vector::SelectionVector;

pub(crate) struct Resolved<'a> {
    /// The types all of whose vertices are allowed.
    pub(super) types: Vec<VertexTypeId>,
    /// The other vertices that are.
    pub(super) sets: Vec<Arc<VertexSet>>,
    /// What a scan runs over.
    pub(super) candidates: Arc<VertexSet>,
    /// What a hop follows.
    pub(super) ways: Vec<Way<'a>>,
}

pub(crate) struct Way<'a> {
    pub(super) list: AdjacencyKey,
    pub(super) adjacency: &'a Adjacency,
    /// Whether the query sees the edges from their other end.
    pub(super) mirrored: bool,
}

impl Resolved<'_> {
    #[inline]
    pub(super) fn allows(&self, vertex: VertexId) -> bool {
        self.types.contains(&vertex.vertex_type()) || self.sets.iter().any(|set| set.contains(vertex))
    }

    /// Whether the step reaches only vertices that it allows.
    pub(super) fn allows_all(&self, step: &Step) -> bool {
        match &step.reach {
            Reach::Scan(_) => !step.joins,
            Reach::Hop(hop) => {
                hop.repeat.is_none() && self.ways.iter().all(|way| self.types.contains(&way.list.target))
            }
        }
    }

    /// The rows of a fresh batch whose new vertex the step allows.
    pub(super) fn allowed(&self, batch: &Batch, step: &Step) -> SelectionVector {
        if self.allows_all(step) {
            return batch.select_all();
        }
        let flags: Column = batch.variables[step.to]
            .with_slice(|vertices| vertices.iter().map(|&vertex| self.allows(vertex)).collect());
        batch.select_all().filter_by_condition(&batch.variables[step.to].wrap_result(flags), true)
    }
}
