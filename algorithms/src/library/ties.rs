//! The queries for bridges, articulation points and edge strength.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::links::LinkMethod;
use crate::kernels::links::existing::compute_edge_scores;
use crate::kernels::structure::bridges::BridgesAndArticulationPoints;
use crate::kernels::structure::spans::compute_spans;
use crate::output::{EdgeValues, TableSchema};
use crate::parallel::{WORK_PER_TASK, map_rows, split_into_ranges};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

pub(super) const SCORED_EDGE_TABLE: TableSchema =
    TableSchema { header: "source,target,score", types: &[Type::VERTEX, Type::VERTEX, Type::Float] };
const BRIDGE_TABLE: TableSchema = TableSchema { header: "source,target", types: &[Type::VERTEX, Type::VERTEX] };
const SPAN_TABLE: TableSchema =
    TableSchema { header: "source,target,span", types: &[Type::VERTEX, Type::VERTEX, Type::Int] };

const EDGE_PRINT_LIMIT: P = P::new("top_k", Int, "The number of edges to print; negative for all").with_default("100");
const EDGE_QUERY_PARAMETERS: &[P] = &[V_TYPE_SET, E_TYPE_SET, EDGE_PRINT_LIMIT, PRINT_RESULTS, EDGE_RESULT, FILE_PATH];

pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "bridges",
        category: Category::Ties,
        help: "Finds the edges whose removal would split a component.",
        parameters: EDGE_QUERY_PARAMETERS,
        return_type: || BRIDGE_TABLE.get_return_type(),
        run: run_bridges,
    },
    Signature {
        name: "local_bridges",
        category: Category::Ties,
        help: "Finds the edges whose endpoints share no neighbor, with the distance between the endpoints without the \
               edge.",
        parameters: EDGE_QUERY_PARAMETERS,
        return_type: || SPAN_TABLE.get_return_type(),
        run: run_local_bridges,
    },
    Signature {
        name: "articulation_points",
        category: Category::Ties,
        help: "Finds the vertices whose removal would split a component.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH],
        return_type: || Type::new_map(Type::VERTEX, Type::Bool),
        run: run_articulation_points,
    },
    Signature {
        name: "neighborhood_overlap",
        category: Category::Ties,
        help: "Ranks edges by the fraction of their endpoints' other neighbors that both endpoints have.",
        parameters: EDGE_QUERY_PARAMETERS,
        return_type: || SCORED_EDGE_TABLE.get_return_type(),
        run: run_neighborhood_overlap,
    },
];

/// For each edge, the score that it would have if it were missing. A self-loop has none.
pub(super) fn score_existing_edges(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    method: LinkMethod,
) -> Result<Vec<Option<f64>>> {
    let (simple_graph, edges) = (graph.get_simple()?, graph.get_edge_list()?);
    let scores = compute_edge_scores(call.context, &simple_graph, method)?;
    let get_score =
        |index: usize| simple_graph.find_entries(edges[index].from, edges[index].to).next().map(|entry| scores[entry]);
    map_rows(call.context, &split_into_ranges(edges.len(), WORK_PER_TASK), get_score)
}

fn run_bridges(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let bridges = BridgesAndArticulationPoints::new(call.context, &*graph.get_undirected()?)?;
    let is_bridge = graph.get_edge_list()?.iter().map(|edge| bridges.is_bridge(edge.from, edge.to)).collect_vec();
    let values = EdgeValues { graph: &graph, ty: Type::Bool, values: is_bridge.clone().into() };
    let mut output = values.build_output(call, "edges", &BRIDGE_TABLE, |index| is_bridge[index].then_some(0.0))?;
    output.print_value("count", PrintedValue::from_count(is_bridge.iter().filter(|&&is_set| is_set).count()));
    Ok(output)
}

fn run_local_bridges(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (edges, common_counts) =
        (graph.get_edge_list()?, score_existing_edges(call, &graph, LinkMethod::CommonNeighbors)?);
    let bridge_indices = common_counts.into_iter().positions(|common_count| common_count == Some(0.0)).collect_vec();
    let endpoints = bridge_indices.iter().map(|&index| (edges[index].from, edges[index].to)).collect_vec();
    // A span is -1 where there is no other path, and 0 on the other edges.
    let mut edge_spans = vec![0; edges.len()];
    for (&index, span) in bridge_indices.iter().zip(compute_spans(call.context, &*graph.get_simple()?, &endpoints)?) {
        edge_spans[index] = span.map_or(-1, i64::from);
    }
    let get_sort_key = |index: usize| (edge_spans[index] != 0).then_some(-(edge_spans[index] as u64 as f64));
    let values = EdgeValues { graph: &graph, ty: Type::Int, values: edge_spans.clone().into() };
    let mut output = values.build_output(call, "edges", &SPAN_TABLE, get_sort_key)?;
    output.print_value("count", PrintedValue::from_count(bridge_indices.len()));
    Ok(output)
}

fn run_articulation_points(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (is_articulation, mut output) = (
        BridgesAndArticulationPoints::new(call.context, &*graph.get_undirected()?)?.is_articulation,
        AlgorithmOutput::default(),
    );
    if call.should_print() {
        let order = graph.get_id_order()?;
        let articulation_points =
            order.sorted_indices.iter().copied().filter(|&vertex| is_articulation[vertex as usize]);
        output.print_value(
            "vertices",
            PrintedValue::from_vertex_ids(
                graph.vertices.get_ids(&articulation_points.take(call.get_limit("print_limit")).collect_vec()),
            ),
        );
    }
    output.print_value("count", PrintedValue::from_count(is_articulation.iter().filter(|&&is_set| is_set).count()));
    output.write_vertex_values(
        call,
        "vertex,is_articulation_point",
        graph.vertices.ids().to_vec(),
        Type::Bool,
        Column::from(is_articulation),
    );
    Ok(output)
}

fn run_neighborhood_overlap(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let scores =
        score_existing_edges(call, &graph, LinkMethod::Jaccard)?.into_iter().map(|score| score.unwrap_or(0.0) as f32);
    EdgeValues::from_scores(&graph, scores.collect()).build_ranked_output(call, &SCORED_EDGE_TABLE, -1.0)
}
