//! Results that are one number for each vertex.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, VertexId};
use rayon::prelude::*;

use super::{AlgorithmOutput, PrintedValue};
use crate::context::AlgorithmContext;
use crate::parallel::WORK_PER_TASK;
use crate::view::Subgraph;

/// A score for each vertex of a subgraph, or for some of them.
pub(crate) struct VertexScores<'a> {
    pub(crate) graph: &'a Subgraph<'a>,
    /// The indices of the scored vertices, grouped by type; `None` if all vertices have a score.
    pub(crate) vertex_subset: Option<Vec<u32>>,
    pub(crate) values: Vec<f32>,
}

impl<'a> VertexScores<'a> {
    /// The type returned to a calling query.
    pub(crate) fn get_return_type() -> Type {
        Type::new_map(Type::VERTEX, Type::Float)
    }

    /// One score for each vertex of `graph`.
    pub(crate) fn from_values(graph: &'a Subgraph<'a>, values: impl IntoIterator<Item = f64>) -> Self {
        let values = values.into_iter().map(|value| (value as f32).clamp(f32::MIN, f32::MAX) + 0.0).collect();
        Self { graph, vertex_subset: None, values }
    }

    /// Keeps those of `values`, one per vertex of `graph`, for which `predicate(vertex_index, value)` is true.
    pub(crate) fn from_filtered(
        graph: &'a Subgraph<'a>,
        values: Vec<f32>,
        predicate: impl Fn(u32, f32) -> bool,
    ) -> Self {
        let (vertex_indices, values) =
            (0..).zip(values).filter(|&(vertex_index, value)| predicate(vertex_index, value)).unzip();
        Self { graph, vertex_subset: Some(vertex_indices), values }
    }

    /// As [`VertexScores::build_output`] under `top_scores`. `display_edges` adds every score under `key`,
    /// and the edges.
    pub(crate) fn build_output_with_edges(
        self,
        call: &AlgorithmContext<'_>,
        key: &str,
        header: &'static str,
    ) -> Result<AlgorithmOutput> {
        let (graph, all_scores) = (self.graph, call.should_print_edges().then(|| Column::from(self.values.clone())));
        let mut output = self.build_output(call, ["top_scores", "Vertex_ID"], header)?;
        if let Some(all_scores) = all_scores {
            let order = &graph.get_id_order()?.sorted_indices;
            output.print_value(
                "Start",
                PrintedValue::from_vertex_ids(graph.vertices.get_ids(order)).with_column(
                    key,
                    Type::Float,
                    all_scores.take(order),
                ),
            );
            output.print_outgoing_edges(graph, order);
        }
        Ok(output)
    }

    /// The `top_k` highest scores, descending; ties in id order.
    pub(crate) fn select_top_k(&self, call: &AlgorithmContext<'_>) -> Result<(Vec<VertexId>, Vec<f32>)> {
        let (order, top_count) = (self.graph.get_id_order()?, call.get_limit("top_k").min(self.values.len()));
        let keys = self.values.iter().enumerate().map(|(index, &score)| {
            let vertex_index =
                self.vertex_subset.as_ref().map_or(index, |vertex_indices| vertex_indices[index] as usize);
            u64::from(toggle_descending_key(score.to_bits())) << 32 | u64::from(order.ranks[vertex_index])
        });
        let mut top_keys =
            if top_count < WORK_PER_TASK { keys.k_smallest_relaxed(top_count).collect() } else { keys.collect_vec() };
        top_keys.par_sort_unstable();
        let get_vertex_by_rank = |rank: u32| self.graph.vertices.ids()[order.sorted_indices[rank as usize] as usize];
        let top_keys = top_keys[..top_count].par_iter().with_min_len(WORK_PER_TASK);
        Ok(top_keys
            .map(|&key| (get_vertex_by_rank(key as u32), f32::from_bits(toggle_descending_key((key >> 32) as u32))))
            .unzip())
    }

    /// Prints the top scores under `key`, with the vertex under `id_key`, and writes all scores as requested.
    pub(crate) fn build_output(
        self,
        call: &AlgorithmContext<'_>,
        [key, id_key]: [&str; 2],
        header: &'static str,
    ) -> Result<AlgorithmOutput> {
        let mut output = AlgorithmOutput::default();
        if call.should_print() {
            let (vertices, scores) = self.select_top_k(call)?;
            let ty = Type::new_tuple([(id_key, Type::VERTEX), ("score", Type::Float)]);
            output.print_value(key, PrintedValue::Rows { ty, columns: vec![vertices.into(), scores.into()] });
        }
        self.write_results(call, header, &mut output);
        Ok(output)
    }

    /// Sends each score to the result attribute, the output file and the calling query, as requested.
    pub(crate) fn write_results(self, call: &AlgorithmContext<'_>, header: &'static str, output: &mut AlgorithmOutput) {
        if call.needs_all_results() {
            let vertex_map = &self.graph.vertices;
            let vertices = self
                .vertex_subset
                .map_or_else(|| vertex_map.ids().to_vec(), |vertex_indices| vertex_map.get_ids(&vertex_indices));
            output.write_vertex_values(call, header, vertices, Type::Float, self.values.into());
        }
    }
}

/// Maps the bits of a float to an integer key that sorts in descending order. It is its own inverse.
fn toggle_descending_key(bits: u32) -> u32 {
    if bits >> 31 == 0 { bits ^ u32::MAX >> 1 } else { bits }
}
