//! Reading a graph and its labels for a learning kernel.

use std::collections::BTreeMap;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, VertexId, bail_invalid};

use crate::context::AlgorithmContext;
use crate::library::check_size_limit;
use crate::view::{Csr, Subgraph};
use crate::{AlgorithmOutput, PrintedValue};

pub(super) const REDUCE_GRAPH_HINT: &str = "Select a smaller subgraph.";

/// Vertices of a subgraph, indexed in id order, so that no result depends on the order in which they were loaded.
pub(super) struct LearningInput<'a> {
    pub(super) call: AlgorithmContext<'a>,
    pub(super) graph: Subgraph<'a>,
    pub(super) vertices: Vec<VertexId>,
    /// The subgraph index of each local vertex.
    subgraph_indices: Vec<u32>,
    /// The local index of each subgraph vertex.
    local_indices: Vec<Option<u32>>,
}

/// The values of an attribute, as classes.
pub(super) struct Labels {
    /// The values that occur, sorted.
    pub(super) names: Vec<String>,
    /// For each vertex, its index into `names`; `None` for the empty string.
    pub(super) classes: Vec<Option<usize>>,
}

impl<'a> LearningInput<'a> {
    /// The selected types, weighted by `weight_attribute`. Vertex types default to all that have `attribute`.
    pub(super) fn new(call: &AlgorithmContext<'a>, attribute: &str) -> Result<Self> {
        let weight = call.get_string("weight_attribute");
        let graph = Subgraph::new(
            *call,
            call.get_vertex_types_with_attribute(attribute)?,
            call.get_edge_directions(&weight)?,
            &weight,
        )?;
        Self::from_subgraph(call, graph)
    }

    pub(super) fn from_subgraph(call: &AlgorithmContext<'a>, graph: Subgraph<'a>) -> Result<Self> {
        if graph.vertices.len() == 0 {
            bail_invalid!("There are no vertices of the selected types.");
        }
        let subgraph_indices = graph.get_id_order()?.sorted_indices.clone();
        Ok(Self { call: *call, graph, vertices: Vec::new(), subgraph_indices, local_indices: Vec::new() }
            .retain_vertices(|_| true))
    }

    /// Keeps only the vertices whose subgraph index satisfies `predicate`.
    pub(super) fn retain_vertices(mut self, predicate: impl Fn(usize) -> bool) -> Self {
        self.subgraph_indices.retain(|&subgraph_index| predicate(subgraph_index as usize));
        self.local_indices = vec![None; self.graph.vertices.len()];
        self.subgraph_indices
            .iter()
            .zip(0..)
            .for_each(|(&subgraph_index, index)| self.local_indices[subgraph_index as usize] = Some(index));
        self.vertices = self.graph.vertices.get_ids(&self.subgraph_indices);
        self
    }

    pub(super) fn check_vertex_limit(self, limit: usize) -> Result<Self> {
        check_size_limit(self.vertices.len(), limit, "vertices", REDUCE_GRAPH_HINT)?;
        Ok(self)
    }

    /// The edges of `adjacency` among these vertices. Parallel edges are summed if weighted, and otherwise count once.
    pub(super) fn build_matrix(&self, adjacency: &Csr, keeps_loops: bool) -> Result<Csr> {
        if adjacency.has_negative_weight() {
            bail_invalid!("{} cannot use a negative weight.", self.call.algorithm_name);
        }
        self.build_matrix_with(
            adjacency,
            |from, to, weight| (keeps_loops || from != to).then_some(weight),
            adjacency.weights.is_some(),
        )
    }

    /// As [`Self::build_matrix`], with each value computed by `get_entry(from, to, weight)`; `None` drops the edge.
    pub(super) fn build_matrix_with(
        &self,
        adjacency: &Csr,
        get_entry: impl Fn(u32, u32, f64) -> Option<f64>,
        sums_parallel_edges: bool,
    ) -> Result<Csr> {
        self.call.context.reserve_for::<[f64; 2]>(adjacency.targets.len())?;
        let get_entry = &get_entry;
        let build_row = |&from: &u32| {
            let map_entry =
                move |(to, weight): (u32, f64)| Some((self.local_indices[to as usize]?, get_entry(from, to, weight)?));
            adjacency
                .get_weighted_neighbors(from as usize)
                .filter_map(map_entry)
                .dedup_by(move |a, b| !sums_parallel_edges && a.0 == b.0)
        };
        Csr::from_weighted_rows(self.call.context, self.subgraph_indices.iter().map(build_row))
    }

    /// Without direction or self-loops.
    pub(super) fn build_undirected_matrix(&self) -> Result<Csr> {
        self.build_matrix(&*self.graph.get_undirected()?, false)
    }

    pub(super) fn read_labels(&self, attribute: &str) -> Result<Labels> {
        let (ty, values) = self.graph.read_attribute(attribute, &self.vertices)?;
        if !matches!(ty, Type::Str | Type::Int | Type::UInt | Type::Bool) {
            bail_invalid!("Attribute '{attribute}' is {ty}, but must be STRING, INT, UINT or BOOL.");
        }
        let empty_label = Value::from("");
        let mut class_indices: BTreeMap<Value, usize> = BTreeMap::new();
        class_indices.extend(values.iter().filter(|value| *value != empty_label).map(|value| (value, 0)));
        class_indices.values_mut().zip(0..).for_each(|(class, index)| *class = index);
        let names = class_indices.keys().map(|name| ty.display_value(name).to_string()).collect();
        Ok(Labels { names, classes: values.iter().map(|value| class_indices.get(&value).copied()).collect() })
    }

    pub(super) fn format_vertex_id(&self, vertex: usize) -> String {
        self.call.snapshot.display_id(self.vertices[vertex]).to_string()
    }

    pub(super) fn get_ids(&self, local_indices: &[u32]) -> Vec<VertexId> {
        local_indices.iter().map(|&index| self.vertices[index as usize]).collect_vec()
    }

    /// The subgraph indices of the vertices at `local_indices`.
    pub(super) fn get_subgraph_indices(&self, local_indices: &[u32]) -> Vec<u32> {
        local_indices.iter().map(|&index| self.subgraph_indices[index as usize]).collect()
    }

    /// Prints the first `print_limit` vertices with their values in `columns`, under `key`.
    pub(super) fn print_vertices(&self, output: &mut AlgorithmOutput, key: &str, columns: &[(&str, Type, &Column)]) {
        if self.call.should_print() {
            let printed_vertices = (0..self.call.apply_print_limit(&self.vertices).len() as u32).collect_vec();
            let add_column = |printed_value: PrintedValue, (key, ty, values): &(&str, Type, &Column)| {
                printed_value.with_column(key, ty.clone(), values.take(&printed_vertices))
            };
            output.print_value(
                key,
                columns.iter().fold(PrintedValue::from_vertex_ids(self.get_ids(&printed_vertices)), add_column),
            );
        }
    }
}

/// The argument `random_state`.
pub(super) fn get_seed(call: &AlgorithmContext<'_>) -> u64 {
    call.get_argument("random_state").to::<i64>().cast_unsigned()
}

/// Splits the argument for `parameter` at commas.
pub(super) fn split_argument(call: &AlgorithmContext<'_>, parameter: &str) -> Vec<String> {
    call.get_string(parameter).split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}
