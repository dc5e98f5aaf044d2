//! Results that are one value for each edge.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value};
use rayon::prelude::*;

use super::{AlgorithmOutput, PrintedValue, TableSchema, WriteBack};
use crate::context::AlgorithmContext;
use crate::view::Subgraph;
use crate::view::edge_list::{EdgeOrientation, WeightedEdge};

/// One value per edge of a subgraph.
pub(crate) struct EdgeValues<'a> {
    pub(crate) graph: &'a Subgraph<'a>,
    pub(crate) ty: Type,
    pub(crate) values: Column,
}

impl<'a> EdgeValues<'a> {
    pub(crate) fn from_scores(graph: &'a Subgraph<'a>, scores: Vec<f32>) -> Self {
        Self { graph, ty: Type::Float, values: scores.into() }
    }

    /// Outputs the scores under the key `edges`: ascending if `sign` is 1, descending if it is -1.
    pub(crate) fn build_ranked_output(
        self,
        call: &AlgorithmContext<'_>,
        table: &TableSchema,
        sign: f64,
    ) -> Result<AlgorithmOutput> {
        let scores = self.values.as_slice::<f32>().to_vec();
        self.build_output(call, "edges", table, |index| Some(sign * f64::from(scores[index])))
    }

    /// Outputs under `key` the edges for which `get_sort_key` returns a key, ascending, and stores every edge's value.
    ///
    /// A row of `table` holds both endpoints, and the value if it has a third field. At most `top_k` are printed.
    pub(crate) fn build_output(
        self,
        call: &AlgorithmContext<'_>,
        key: &str,
        table: &TableSchema,
        get_sort_key: impl Fn(usize) -> Option<f64>,
    ) -> Result<AlgorithmOutput> {
        let (edges, ranks, ids) =
            (self.graph.get_edge_list()?, &self.graph.get_id_order()?.ranks, self.graph.vertices.ids());
        let orientations = self.graph.get_edge_orientations()?;
        let get_endpoints = |index: usize| {
            let [from, to] = [edges[index].from, edges[index].to].map(|endpoint| endpoint as usize);
            if ranks[to] < ranks[from] && orientations[index] == EdgeOrientation::Undirected {
                [to, from]
            } else {
                [from, to]
            }
        };
        let compare_entries = |a: &(f64, usize), b: &(f64, usize)| {
            a.0.total_cmp(&b.0).then_with(|| {
                (get_endpoints(a.1).map(|endpoint| ranks[endpoint]), a.1)
                    .cmp(&(get_endpoints(b.1).map(|endpoint| ranks[endpoint]), b.1))
            })
        };
        let (sorted_edges, print_count) =
            ((0..edges.len()).filter_map(|index| Some((get_sort_key(index)?, index))), call.get_limit("top_k"));
        let sorted_edges =
            if call.needs_return_value || !call.get_string("file_path").is_empty() || print_count >= edges.len() {
                let mut entries = sorted_edges.collect_vec();
                entries.par_sort_unstable_by(compare_entries);
                entries
            } else {
                sorted_edges.k_smallest_relaxed_by(print_count, compare_entries).collect()
            };
        let create_row = |&(_, index): &(f64, usize)| {
            let fields =
                get_endpoints(index).map(|endpoint| ids[endpoint].into()).into_iter().chain([self.values.get(index)]);
            Value::new_tuple(fields.take(table.types.len()))
        };
        let mut output = table.build_output(call, key, print_count, sorted_edges.iter().map(create_row));
        self.add_write_back(call, &mut output);
        Ok(output)
    }

    /// Writes the values to the edge attribute `result_attribute`, if that argument is set.
    pub(crate) fn add_write_back(self, call: &AlgorithmContext<'_>, output: &mut AlgorithmOutput) {
        let (attribute, Self { graph, ty, values }) = (call.get_string("result_attribute"), self);
        if !attribute.is_empty() {
            output.writes.push(WriteBack::EdgeAttribute {
                attribute,
                edges: graph.iter_edge_ids().collect(),
                ty,
                values,
            });
        }
    }
}

impl AlgorithmOutput {
    /// Prints `@@edge_set`: the outgoing edges of `vertex_indices`.
    pub(crate) fn print_outgoing_edges(&mut self, graph: &Subgraph<'_>, vertex_indices: &[u32]) {
        let vertices = graph.vertices.get_ids(vertex_indices);
        self.print_value(
            "@@edge_set",
            PrintedValue::from_edges(vertices.into_iter().flat_map(|vertex| graph.iter_outgoing_edges(vertex))),
        );
    }

    /// Exports the rows `from,to,weight` to `file_path`, if that argument is set.
    pub(crate) fn export_edges(
        &mut self,
        call: &AlgorithmContext<'_>,
        header: &'static str,
        graph: &Subgraph<'_>,
        edges: &[WeightedEdge],
    ) {
        let create_endpoint_column = |get_endpoint: fn(&WeightedEdge) -> u32| {
            (Type::VERTEX, graph.vertices.get_ids(&edges.iter().map(get_endpoint).collect_vec()).into())
        };
        let create_weight_column = || (Type::Double, edges.iter().map(|edge| edge.weight).collect());
        self.export_rows(call, header, || {
            vec![
                create_endpoint_column(|edge| edge.from),
                create_endpoint_column(|edge| edge.to),
                create_weight_column(),
            ]
        });
    }
}
