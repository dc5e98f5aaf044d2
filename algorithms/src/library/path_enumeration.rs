//! The queries that list all paths or cycles up to a length.

use oncilla_storage::{Context, Result, Type, Value};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::paths::enumeration::{CycleSearch, find_simple_paths};
use crate::output::Paths;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, Signature};

const PATH_SOURCE: P = SOURCE.with_name("v_source");
const PATH_TARGET: P = P::new("target_v", Vertex, "The vertex to end at");
pub(crate) const CYCLE_DEPTH: P = P::new("depth", Int, "The maximum number of edges in a cycle");

const CYCLES: Signature = Signature {
    name: "cycle_detection",
    category: Category::Paths,
    help: "Lists the cycles up to a length that visit no vertex twice.",
    parameters: &[V_TYPE_SET, E_TYPE_SET, CYCLE_DEPTH, PRINT_RESULTS, FILE_PATH],
    return_type: Paths::get_return_type,
    run: run_list_cycles,
};

pub(crate) const CYCLE_COUNT: Signature = Signature {
    name: "cycle_detection_count",
    category: Category::Paths,
    help: "Counts the cycles up to a length that visit no vertex twice.",
    parameters: &[V_TYPE_SET, E_TYPE_SET, CYCLE_DEPTH, create_unused_parameter("batches", Int), PRINT_RESULTS],
    return_type: || Type::Int,
    run: run_count_cycles,
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "all_path",
        category: Category::Paths,
        help: "Lists the paths up to a length between two vertices, over every edge type.",
        parameters: &[PATH_SOURCE, PATH_TARGET,
            P::new("depth", Int, "The maximum number of edges in a path").with_default("10"), PRINT_RESULTS, FILE_PATH],
        return_type: Paths::get_return_type,
        run: |call| run_list_paths(call, 1),
    },
    Signature {
        name: "all_path_bidirection",
        category: Category::Paths,
        help: "Lists the paths up to a length between two vertices, over the named edge types.",
        parameters: &[
            PATH_SOURCE, PATH_TARGET, E_TYPE_SET, REVERSE_E_TYPE_SET,
            P::new("depth", Int, "Half the maximum number of edges in a path").with_default("3"),
            PRINT_RESULTS, FILE_PATH,
        ],
        return_type: Paths::get_return_type,
        run: |call| run_list_paths(call, 2),
    },
    CYCLES,
    Signature {
        name: "cycle_detection_batch",
        parameters: &[V_TYPE_SET, E_TYPE_SET, create_unused_parameter("batch_num", Int), CYCLE_DEPTH, PRINT_RESULTS,
            FILE_PATH],
        ..CYCLES
    },
    CYCLE_COUNT,
];

fn run_list_paths(call: &AlgorithmContext<'_>, depth_factor: usize) -> Result<AlgorithmOutput> {
    let max_length = call.get_count_in_range("depth", 0..=usize::MAX)?.saturating_mul(depth_factor);
    let graph = call.select_subgraph_by_edges(&[call.get_vertex("v_source")?, call.get_vertex("target_v")?], "")?;
    let (endpoints, graphs) = (
        [graph.get_argument_index("v_source")?, graph.get_argument_index("target_v")?],
        [&*graph.get_outgoing()?, &*graph.get_incoming()?],
    );
    let paths = find_simple_paths(
        call.context,
        graphs,
        endpoints,
        max_length.min(graph.vertices.len()),
        &graph.get_id_order()?.ranks,
    )?;
    Ok(Paths { vertex_map: &graph.vertices, paths }.build_output(call, "path"))
}

fn run_cycle_search<T>(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    run_search: impl Fn(&CycleSearch<'_>, &Context) -> Result<T>,
) -> Result<T> {
    let max_length = call.get_count_in_range("depth", 0..=usize::MAX)?.min(graph.vertices.len());
    let (graphs, bidirectional_graph) = (
        [&*graph.get_outgoing()?, &*graph.get_incoming()?],
        graph.filter_adjacency_keys(|adjacency_key| graph.is_bidirectional(adjacency_key)),
    );
    run_search(
        &CycleSearch {
            graphs,
            bidirectional_edges: &*bidirectional_graph.get_outgoing()?,
            ranks: &graph.get_id_order()?.ranks,
            max_length,
        },
        call.context,
    )
}

fn run_list_cycles(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let paths = run_cycle_search(call, &graph, |search, context| search.list_cycles(context))?;
    Ok(Paths { vertex_map: &graph.vertices, paths }.build_output(call, "cycles"))
}

fn run_count_cycles(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let cycle_count =
        run_cycle_search(call, &call.select_subgraph("")?, |search, context| search.count_cycles(context))?;
    Ok(AlgorithmOutput::from_value(call, "cycles", Type::Int, Value::Int(cycle_count as i64)))
}
