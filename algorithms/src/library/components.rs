//! The queries that find connected components.

use itertools::Itertools;
use oncilla_storage::{Result, Type, Value};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::strong_components::find_strong_components;
use crate::kernels::community::weak_components::find_weak_components;
use crate::output::VertexPartition;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const HEADER: &str = "Vertex_ID,Component_ID";
const THRESHOLD: P = create_unused_parameter("threshold", Int);

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "wcc",
        category: Category::Community,
        help: "Finds the weakly connected components, in which direction is ignored.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH],
        return_type: VertexPartition::get_return_type,
        run: run_wcc,
    },
    Signature {
        name: "wcc_small_world",
        category: Category::Community,
        help: "Finds the sizes of the weakly connected components, in which direction is ignored.",
        parameters: &[V_TYPE, E_TYPE, THRESHOLD, PRINT_RESULTS.with_default("false")],
        return_type: VertexPartition::get_return_type,
        run: |call| run_component_sizes(call, label_weak_components),
    },
    Signature {
        name: "scc",
        category: Category::Community,
        help: "Finds the strongly connected components, in which every vertex reaches every other.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, REVERSE_E_TYPE_SET,
            P::new("top_k_dist", Int,
                "The number of largest sizes for which the component count is printed").with_default("100"),
            PRINT_LIMIT, create_unused_parameter("maximum_iteration", Int), create_unused_parameter("iter_wcc", Int),
            PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH,
        ],
        return_type: VertexPartition::get_return_type,
        run: run_scc,
    },
    Signature {
        name: "scc_small_world",
        category: Category::Community,
        help: "Finds the sizes of the strongly connected components, in which every vertex reaches every other.",
        parameters: &[V_TYPE, E_TYPE, REVERSE_E_TYPE, THRESHOLD, PRINT_RESULTS.with_default("false")],
        return_type: VertexPartition::get_return_type,
        run: |call| run_component_sizes(call, label_strong_components),
    },
];

fn label_weak_components(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<Vec<u32>> {
    find_weak_components(call.context, &*graph.get_undirected()?)
}

fn label_strong_components(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<Vec<u32>> {
    if graph.is_symmetric() {
        return label_weak_components(call, graph);
    }
    find_strong_components(call.context, [&*graph.get_outgoing()?, &*graph.get_incoming()?])
}

fn run_scc(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (groups, mut output) =
        (VertexPartition::new(&graph, label_strong_components(call, &graph)?), AlgorithmOutput::default());
    let sizes =
        groups.compute_group_sizes().into_iter().map(|(_, size)| size).sorted_unstable().rev().dedup_with_count();
    let sizes = sizes
        .take(call.get_limit("top_k_dist"))
        .map(|(count, size)| Value::new_tuple([size, count as i64].map(Value::Int)));
    output.print_value(
        "@@cluster_dist_heap",
        PrintedValue::from_list(Type::new_tuple([("csize", Type::Int), ("num", Type::Int)]), sizes),
    );
    if call.should_print() {
        output.print_value("v_all", groups.format_members(call, "v_all.@sum_cid")?);
    }
    groups.write_results(call, HEADER, &mut output);
    Ok(output)
}

fn run_wcc(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (groups, mut output) =
        (VertexPartition::new(&graph, label_weak_components(call, &graph)?), AlgorithmOutput::default());
    if call.should_print() {
        output.print_value("@@comp_group_by_size_map", groups.format_ids_by_size());
        output.print_value("sizes", groups.format_size_map(usize::MAX));
        output.print_value("Start", groups.format_members(call, "Start.@min_cc_id")?);
    }
    groups.write_results(call, HEADER, &mut output);
    Ok(output)
}

fn run_component_sizes(
    call: &AlgorithmContext<'_>,
    label_components: fn(&AlgorithmContext<'_>, &Subgraph<'_>) -> Result<Vec<u32>>,
) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (groups, mut output) =
        (VertexPartition::new(&graph, label_components(call, &graph)?), AlgorithmOutput::default());
    if call.should_print() {
        output.print_value("@@CC_count_map", groups.format_size_map(usize::MAX));
    }
    groups.write_results(call, HEADER, &mut output);
    Ok(output)
}
