//! Copies stored adjacency lists into one flat array.

use std::ops::Range;

use itertools::Itertools;
use oncilla_storage::{AdjacencyKey, EdgeColumn, EdgeId, Result, bail_invalid};

use super::{Csr, Subgraph};
use crate::parallel::{WORK_PER_TASK, split_into_ranges};
use crate::view::ParallelCsr;

/// Sums and products of such weights stay finite.
const MAX_WEIGHT: f64 = f32::MAX as f64;

impl Subgraph<'_> {
    /// Merges the lists of `adjacency_keys`, keeping self-loops only for the keys that `has_loops` accepts.
    pub(super) fn build_csr(
        &self,
        adjacency_keys: &[AdjacencyKey],
        has_loops: impl Fn(AdjacencyKey) -> bool + Sync,
    ) -> Result<Csr> {
        let csr = match self.private_views {
            None => self.copy_lists(adjacency_keys, has_loops)?,
            Some(_) => self.copy_edges(adjacency_keys, has_loops)?,
        };
        self.check_weights(csr.weights.iter().flatten().copied())?;
        Ok(csr)
    }

    pub(super) fn check_weights(&self, mut weights: impl Iterator<Item = f64>) -> Result<()> {
        if weights.any(|weight| weight.is_nan() || weight.abs() > MAX_WEIGHT) {
            bail_invalid!("Weight '{}' is NaN or outside ±{MAX_WEIGHT:.1e} on at least one edge.", self.weight);
        }
        Ok(())
    }

    pub(crate) fn get_edge_weight(&self, edge: EdgeId) -> f64 {
        self.find_weight_position(edge.adjacency_key)
            .map_or(1.0, |position| self.call.snapshot.get_edge_value(edge, position).to())
    }

    fn find_weight_position(&self, adjacency_key: AdjacencyKey) -> Option<usize> {
        self.call.scope.schema.get_edge_type(adjacency_key.edge_direction.edge_type).find_attribute(&self.weight)
    }

    /// Copies whole adjacency lists, which is valid when no edge is filtered out.
    fn copy_lists(&self, adjacency_keys: &[AdjacencyKey], has_loops: impl Fn(AdjacencyKey) -> bool) -> Result<Csr> {
        let inputs = adjacency_keys.iter().filter_map(|&adjacency_key| {
            let skips_loops = adjacency_key.source == adjacency_key.target && !has_loops(adjacency_key);
            let segment = self.vertices.find_segment(adjacency_key.target)?;
            Some((
                adjacency_key.source,
                self.call.snapshot.get_adjacency(adjacency_key),
                skips_loops,
                segment,
                self.find_weight_position(adjacency_key),
            ))
        });
        let inputs = inputs.collect_vec();
        let iter_row_ranges = |row: usize| {
            let vertex = self.vertices.ids()[row];
            let inputs = inputs.iter().filter(move |input| input.0 == vertex.vertex_type());
            let ranges = inputs.filter_map(move |&(_, adjacency, skips_loops, segment, weight_position)| {
                let neighbors = adjacency.get_neighbors(vertex.slot())?;
                let Range { start, end } = neighbors.range;
                let skipped_range = if skips_loops { neighbors.find_target_positions(vertex.slot()) } else { end..end };
                Some(
                    [start..skipped_range.start, skipped_range.end..end]
                        .map(|range| (neighbors.block, range, segment, weight_position)),
                )
            });
            ranges.flatten()
        };
        let get_degree = |row| iter_row_ranges(row).map(|(_, range, ..)| range.len()).sum();
        let is_weighted = !self.weight.is_empty();
        Csr::from_rows(self.call.context, self.vertices.len(), is_weighted, get_degree, |row, targets, weights| {
            let mut filled_count = 0;
            iter_row_ranges(row).for_each(|(block, range, segment, weight_position)| {
                let output_range = filled_count..filled_count + range.len();
                filled_count = output_range.end;
                for (vertex_index, &slot) in
                    targets[output_range.clone()].iter_mut().zip(&block.targets()[range.clone()])
                {
                    *vertex_index = segment.find_index(slot).expect("an edge's endpoint is a live vertex");
                }
                if let Some(position) = weight_position {
                    copy_floats(block.get_column(position), range, &mut weights[output_range]);
                }
            });
        })
    }

    fn copy_edges(
        &self,
        adjacency_keys: &[AdjacencyKey],
        has_loops: impl Fn(AdjacencyKey) -> bool + Sync,
    ) -> Result<Csr> {
        let tasks = split_into_ranges(self.vertices.len(), WORK_PER_TASK / 8);
        Csr::collect_rows(self.call.context, &tasks, !self.weight.is_empty(), |row, entries| {
            let vertex = self.vertices.ids()[row];
            for edge in self
                .iter_edges_by_keys(adjacency_keys, vertex)
                .filter(|edge| edge.target() != vertex || has_loops(edge.adjacency_key))
            {
                let weight = self.get_edge_weight(edge);
                entries.push(
                    self.vertices.find_index(edge.target()).expect("a selected edge has selected endpoints"),
                    weight,
                );
            }
        })
    }
}

fn copy_floats(column: &EdgeColumn, range: Range<usize>, floats: &mut [f64]) {
    floats.iter_mut().zip(range).for_each(|(float, position)| *float = column.get(position).to());
}
