//! Results that assign each vertex to one group.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value};

use super::{AlgorithmOutput, PrintedValue};
use crate::context::AlgorithmContext;
use crate::view::Subgraph;

/// A partition of a subgraph's vertices. A group's id is the internal id of one of its members.
pub(crate) struct VertexPartition<'a> {
    graph: &'a Subgraph<'a>,
    /// For each vertex, the index of its group's representative.
    representatives: Vec<u32>,
}

impl<'a> VertexPartition<'a> {
    /// The type returned to a calling query.
    pub(crate) fn get_return_type() -> Type {
        Type::new_map(Type::VERTEX, Type::Int)
    }

    /// Groups vertices by label; labels are below the vertex count. A group's first member is its representative.
    pub(crate) fn new(graph: &'a Subgraph<'a>, mut labels: Vec<u32>) -> Self {
        let mut first_members = vec![u32::MAX; labels.len()];
        for (label, vertex) in labels.iter_mut().zip(0..) {
            let representative = &mut first_members[*label as usize];
            *representative = (*representative).min(vertex);
            *label = *representative;
        }
        Self { graph, representatives: labels }
    }

    fn get_group_id(&self, representative: u32) -> i64 {
        self.graph.vertices.ids()[representative as usize].to_i64()
    }

    /// The id and size of each group, by id.
    pub(crate) fn compute_group_sizes(&self) -> Vec<(i64, i64)> {
        let mut sizes = vec![0_u32; self.representatives.len()];
        self.representatives.iter().for_each(|&representative| sizes[representative as usize] += 1);
        let groups = sizes.into_iter().zip(0..).filter(|&(size, _)| size > 0);
        groups.map(|(size, representative)| (self.get_group_id(representative), size.into())).collect()
    }

    /// A map from group id to size, for the `max_count` largest groups.
    pub(crate) fn format_size_map(&self, max_count: usize) -> PrintedValue {
        let mut sizes = self.compute_group_sizes();
        if max_count < sizes.len() {
            sizes.select_nth_unstable_by_key(max_count, |&(id, size)| (Reverse(size), id));
            sizes.truncate(max_count);
        }
        let entries = sizes.into_iter().map(|(id, size)| (id.into(), size.into()));
        PrintedValue::Value(Type::new_map(Type::Int, Type::Int), Value::new_map(entries))
    }

    /// A map from each size to the ids of the groups that have it.
    pub(crate) fn format_ids_by_size(&self) -> PrintedValue {
        let ids_by_size =
            self.compute_group_sizes().into_iter().map(|(id, size)| (size, Value::Int(id))).into_group_map();
        let entries = ids_by_size.into_iter().map(|(size, ids)| (size.into(), Value::new_list(ids)));
        PrintedValue::Value(Type::new_map(Type::Int, Type::Int.into_list()), Value::new_map(entries))
    }

    /// The first `print_limit` vertices in id order, with their groups under `key`.
    pub(crate) fn format_members(&self, call: &AlgorithmContext<'_>, key: &str) -> Result<PrintedValue> {
        let order = self.graph.get_id_order()?;
        let printed_vertices = call.apply_print_limit(&order.sorted_indices);
        let ids =
            printed_vertices.iter().map(|&vertex| self.get_group_id(self.representatives[vertex as usize])).collect();
        Ok(PrintedValue::from_vertex_ids(self.graph.vertices.get_ids(printed_vertices)).with_column(
            key,
            Type::Int,
            ids,
        ))
    }

    /// Sends each vertex's group id to the result attribute, the output file and the calling query, as requested.
    pub(crate) fn write_results(
        &self,
        call: &AlgorithmContext<'_>,
        header: &'static str,
        output: &mut AlgorithmOutput,
    ) {
        if call.needs_all_results() {
            let ids: Column =
                self.representatives.iter().map(|&representative| self.get_group_id(representative)).collect();
            output.write_vertex_values(call, header, self.graph.vertices.ids().to_vec(), Type::Int, ids);
        }
    }
}
