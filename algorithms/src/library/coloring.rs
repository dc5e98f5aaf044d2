//! The queries for graph coloring and independent sets.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, VertexId, VertexSet, bail_invalid};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::structure::greedy::{color_greedily, find_independent_set};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "greedy_graph_coloring",
        category: Category::Classification,
        help: "Assigns each vertex a color that none of its neighbors has, using few colors.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, P::new("max_colors", Int, "Fail if more colors are needed").with_default("999999"),
            P::new("print_color_count", Bool, "Whether to print the number of colors").with_default("true"),
            P::new("print_stats", Bool, "Whether to print each vertex's color").with_default("true"), FILE_PATH,
            RESULT_ATTRIBUTE,
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Int),
        run: run_coloring,
    },
    Signature {
        name: "maximal_indep_set",
        category: Category::Classification,
        help: "Selects vertices in id order, so that no two are neighbors and no more can be added.",
        parameters: &[V_TYPE, E_TYPE, create_unused_parameter("maximum_iteration", Int), PRINT_RESULTS, FILE_PATH],
        return_type: || Type::VertexSet,
        run: |call| run_independent_set(call, false),
    },
    Signature {
        name: "maximal_indep_set_random",
        category: Category::Classification,
        help: "Selects vertices in random order, so that no two are neighbors and no more can be added.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, PRINT_RESULTS, FILE_PATH, RANDOM_STATE],
        return_type: || Type::VertexSet,
        run: |call| run_independent_set(call, true),
    },
];

fn run_coloring(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (simple_graph, sorted_vertices) = (graph.get_simple()?, &graph.get_id_order()?.sorted_indices);
    let order = sorted_vertices
        .iter()
        .copied()
        .sorted_by_cached_key(|&vertex| Reverse(simple_graph.get_degree(vertex as usize)))
        .collect_vec();
    let colors = color_greedily(call.context, &simple_graph, &order)?;
    let color_count = colors.iter().max().map_or(0, |&max_color| max_color as usize);
    if color_count > call.get_limit("max_colors") {
        bail_invalid!("The coloring needs {color_count} colors, which is more than max_colors.");
    }
    let (colors, mut output): (Column, _) = (colors.into_iter().map(i64::from).collect(), AlgorithmOutput::default());
    if call.get_bool("print_color_count") {
        output.print_value("color_count", PrintedValue::from_count(color_count));
    }
    if call.get_bool("print_stats") {
        let printed_value = PrintedValue::from_vertex_ids(graph.vertices.get_ids(sorted_vertices));
        output.print_value(
            "start",
            printed_value.with_column("start.@sum_color_vertex", Type::Int, colors.take(sorted_vertices)),
        );
    }
    output.write_vertex_values(call, "", graph.vertices.ids().to_vec(), Type::Int, colors);
    Ok(output)
}

fn run_independent_set(call: &AlgorithmContext<'_>, is_random: bool) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let mut members = graph.get_id_order()?.sorted_indices.clone();
    let mut order = members.clone();
    if is_random {
        fastrand::Rng::with_seed(call.get_argument("random_state").to()).shuffle(&mut order);
    }
    let is_member = find_independent_set(call.context, &*graph.get_simple()?, &order)?;
    members.retain(|&vertex| is_member[vertex as usize]);
    let (set_name, header) = if is_random { ("Results", "") } else { ("Start", "Vertex") };
    let mut output = build_vertex_set_output(call, set_name, header, graph.vertices.get_ids(&members));
    if is_random {
        output.print_value("Results.size()", PrintedValue::from_count(members.len()));
    }
    Ok(output)
}

/// Prints `members` as the vertex set `set_name`, and sends them to `file_path` and to a calling query.
pub(crate) fn build_vertex_set_output(
    call: &AlgorithmContext<'_>,
    set_name: &str,
    header: &'static str,
    members: Vec<VertexId>,
) -> AlgorithmOutput {
    let mut output = AlgorithmOutput::default();
    if call.needs_return_value {
        output.return_value = Value::from(members.iter().copied().collect::<VertexSet>());
    }
    output.export_rows(call, header, || vec![(Type::VERTEX, members.clone().into())]);
    if call.should_print() {
        output.print_value(set_name, PrintedValue::from_vertices_with_attributes(members));
    }
    output
}
