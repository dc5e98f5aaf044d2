//! The query that fingerprints graphs.

use itertools::Itertools;
use oncilla_learning::Matrix;
use oncilla_learning::fingerprint::{self, FINGERPRINT_LENGTH, compute_canberra_distance, iter_feature_names};
use oncilla_storage::{Column, Context, Result, Type, Value};
use rayon::prelude::*;

use super::input::{Labels, LearningInput, REDUCE_GRAPH_HINT, split_argument};
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::community::triangles::DegreeOrderedGraph;
use crate::kernels::community::weak_components::find_weak_components;
use crate::library::check_size_limit;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::{Csr, ParallelCsr};
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_EDGES: usize = 100_000_000;
const GRAPHS_PER_BATCH: usize = 256;

pub(super) const GRAPH_ATTRIBUTE: P =
    P::new("graph_attribute", VertexAttribute, "Vertices that share its value form one graph; if omitted, all do");
pub(super) const GRAPH_PRINT_LIMIT: P =
    P::new("print_limit", Int, "The number of graphs to print; negative for all").with_default("100");

#[rustfmt::skip]
pub(super) const FINGERPRINT: Signature = Signature {
    name: "fingerprint",
    category: Category::Learning,
    help: "Describes the topology of a graph, or of each group of vertices, by 54 numbers.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET, GRAPH_ATTRIBUTE,
        P::new("compare", Str, "Two comma-separated values of graph_attribute, whose distance is printed"),
        GRAPH_PRINT_LIMIT, PRINT_RESULTS, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::Str, Type::Double.into_list()),
    run: run_fingerprint,
};

/// The fingerprint of a simple undirected graph that lists each edge once.
pub(super) fn fingerprint_edges(context: &Context, vertex_count: usize, edges: &[(u32, u32)]) -> Result<Vec<f64>> {
    let graph = Csr::from_undirected_edges(context, vertex_count, edges)?;
    let component_count =
        find_weak_components(context, &graph)?.into_iter().zip(0..).filter(|(root, vertex)| root == vertex).count();
    let arcs = DegreeOrderedGraph::new(context, &graph)?.count_arcs_among_neighbors(context, None)?;
    fingerprint::compute_fingerprint(
        context,
        edges,
        &arcs.into_iter().map(|arc_count| arc_count / 2).collect_vec(),
        component_count,
    )
}

/// One row for each of `graph_count` graphs. A graph is dropped as soon as `compute_row` has returned its row.
pub(super) fn build_fingerprint_matrix(
    context: &Context,
    graph_count: usize,
    compute_row: impl Fn(usize) -> Result<Vec<f64>> + Sync,
) -> Result<Matrix> {
    context.reserve_for::<[f64; FINGERPRINT_LENGTH]>(graph_count)?;
    let mut values = Vec::with_capacity(graph_count * FINGERPRINT_LENGTH);
    for first_graph in (0..graph_count).step_by(GRAPHS_PER_BATCH) {
        context.set_progress("fingerprinting", first_graph as f64 / graph_count as f64);
        let batch = (first_graph..graph_count.min(first_graph + GRAPHS_PER_BATCH)).into_par_iter().map(&compute_row);
        values.extend(batch.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
    Ok(Matrix::from_shape_vec((graph_count, FINGERPRINT_LENGTH), values).expect("each graph yields one row"))
}

/// The graphs that `graph_attribute` divides the vertices into, and their fingerprints. Edges between two are ignored.
pub(super) fn fingerprint_groups(input: &LearningInput<'_>) -> Result<(Labels, Matrix)> {
    let groups = match &input.call.get_string("graph_attribute")[..] {
        "" => Labels { names: vec![String::new()], classes: vec![Some(0); input.vertices.len()] },
        attribute => input.read_labels(attribute)?,
    };
    let graph = input.build_undirected_matrix()?;
    check_size_limit(graph.entry_count() / 2, MAX_EDGES, "edges", REDUCE_GRAPH_HINT)?;
    let (mut members, mut local_indices) = (vec![Vec::new(); groups.names.len()], vec![0; groups.classes.len()]);
    for (vertex, group) in groups.classes.iter().enumerate().filter_map(|(vertex, group)| Some((vertex, (*group)?))) {
        local_indices[vertex] = members[group].len() as u32;
        members[group].push(vertex);
    }
    let fingerprints = build_fingerprint_matrix(input.call.context, members.len(), |group| {
        let arcs =
            members[group].iter().flat_map(|&u| graph.get_weighted_neighbors(u).map(move |(v, _)| (u, v as usize)));
        let edges = arcs.filter(|&(u, v)| u < v && groups.classes[v] == Some(group));
        let edges = edges.map(|(u, v)| (local_indices[u], local_indices[v])).collect_vec();
        fingerprint_edges(input.call.context, members[group].len(), &edges)
    })?;
    Ok((groups, fingerprints))
}

fn run_fingerprint(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let attribute = call.get_string("graph_attribute");
    let (groups, fingerprints) = fingerprint_groups(&LearningInput::new(call, &attribute)?)?;
    let build_fingerprint_list =
        |group: usize| Value::new_list(fingerprints.row(group).iter().map(|&value| value.into()));
    let iter_entries = || {
        groups.names.iter().enumerate().map(|(group, name)| (Value::from(name.as_str()), build_fingerprint_list(group)))
    };
    let mut output = AlgorithmOutput::default();
    if call.should_print() {
        let printed_value = match attribute.is_empty() {
            true => PrintedValue::Value(Type::Double.into_list(), build_fingerprint_list(0)),
            false => PrintedValue::Value(
                (FINGERPRINT.return_type)(),
                Value::new_map(iter_entries().take(call.get_limit("print_limit"))),
            ),
        };
        output.print_object([
            ("fingerprint", printed_value),
            ("names", PrintedValue::from_list(Type::Str, iter_feature_names())),
        ]);
    }
    let find_fingerprint = |name: &String| match groups.names.iter().position(|candidate| candidate == name) {
        Some(group) => Ok(fingerprints.row(group).to_vec()),
        None => {
            Err(invalid_argument("compare", format_args!("names '{name}', which is not a value of graph_attribute")))
        }
    };
    match &split_argument(call, "compare")[..] {
        [] => {}
        [first_name, second_name] => output.print_value(
            "distance",
            PrintedValue::from_float(compute_canberra_distance(
                &find_fingerprint(first_name)?,
                &find_fingerprint(second_name)?,
            )),
        ),
        _ => return Err(invalid_argument("compare", "must name two graphs, separated by a comma")),
    }
    output.export_rows(call, "", || {
        let values = fingerprints.columns().into_iter().map(|column| (Type::Double, column.to_vec().into()));
        [(Type::Str, Column::from_values(&Type::Str, iter_entries().map(|(name, _)| name)))]
            .into_iter()
            .chain(values)
            .collect()
    });
    output.return_value = if call.needs_return_value { Value::new_map(iter_entries()) } else { Value::Null };
    Ok(output)
}
