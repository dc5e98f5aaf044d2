//! The queries that search from every vertex, or from a sample: closeness and betweenness.

use oncilla_storage::{Result, Type};

use super::check_work_limit;
use super::parameters::*;
use super::ties::SCORED_EDGE_TABLE;
use crate::context::AlgorithmContext;
use crate::kernels::centrality::betweenness::{BetweennessTarget, compute_betweenness};
use crate::kernels::centrality::closeness::{DistanceSums, compute_distance_sums};
use crate::kernels::centrality::pivots::Pivots;
use crate::kernels::community::weak_components::find_weak_components;
use crate::output::{EdgeValues, VertexScores};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::view::edge_list::EdgeOrientation;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The maximum number of edges that searches without a hop limit may traverse, if run separately.
const MAX_CLOSENESS_WORK: f64 = 1e12;
const MAX_BETWEENNESS_WORK: f64 = 1e11;

const MAX_HOPS: P =
    P::new("max_hops", Int, "Pairs at a greater distance are ignored; negative for no limit").with_default("-1");
const WF: P =
    P::new("wf", Bool, "Whether to scale a score by the size of the graph (Wasserman and Faust)").with_default("true");
const SAMPLE_SIZE: P =
    P::new("sample_size", Int, "Estimate from this many random vertices of each component; 0 uses all")
        .with_default("0");

/// The parameters of `closeness_cent` and `harmonic_cent`.
#[rustfmt::skip]
pub(super) const fn build_closeness_parameters(reverse_parameter: P) -> [P; 12] {
    [
        V_TYPE_SET, E_TYPE_SET, reverse_parameter, MAX_HOPS, TOP_K, WF, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        DISPLAY_EDGES,
        SAMPLE_SIZE, RANDOM_STATE,
    ]
}

#[rustfmt::skip]
pub(super) const fn build_betweenness_parameters(reverse_parameter: P) -> [P; 11] {
    [
        V_TYPE_SET, E_TYPE_SET, reverse_parameter, MAX_HOPS, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        DISPLAY_EDGES,
        SAMPLE_SIZE, RANDOM_STATE,
    ]
}

pub(super) const CLOSENESS: Signature = Signature {
    name: "closeness_cent",
    category: Category::Centrality,
    help: "Ranks vertices by how few hops they need, on average, to reach the others.",
    parameters: &build_closeness_parameters(create_unused_parameter("reverse_e_type", EdgeTypes)),
    return_type: VertexScores::get_return_type,
    run: |call| run_distance_centrality(call, score_closeness, "Vertex_ID,Closeness"),
};

pub(super) const BETWEENNESS: Signature = Signature {
    name: "betweenness_cent",
    category: Category::Centrality,
    help: "Ranks vertices by the fraction of the shortest paths between other vertices that pass through them.",
    parameters: &build_betweenness_parameters(create_unused_parameter("reverse_e_type", EdgeTypes)),
    return_type: VertexScores::get_return_type,
    run: run_vertex_betweenness,
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    CLOSENESS,
    Signature {
        name: "closeness_cent_approx",
        category: Category::Centrality,
        help: "Estimates closeness from a sample of each large component.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, REVERSE_E_TYPE, TOP_K, P::new("k", Int, "The size of a sample").with_default("100"),
            MAX_HOPS,
            create_unused_parameter("epsilon", Float), PRINT_RESULTS, FILE_PATH, create_unused_parameter("debug", Int),
            RANDOM_STATE.with_name("sample_index").with_default("0"),
            P::new("max_size", Int, "Components up to this size are computed exactly").with_default("1000"), WF,
        ],
        return_type: VertexScores::get_return_type,
        run: run_approximate_closeness,
    },
    Signature {
        name: "harmonic_cent",
        category: Category::Centrality,
        help: "Ranks vertices by the sum of 1 / hops to the others, which suits graphs that are not connected.",
        parameters: &build_closeness_parameters(REVERSE_E_TYPE_SET),
        return_type: VertexScores::get_return_type,
        run: |call| run_distance_centrality(call, score_harmonic, "Vertex_ID,Harmonic"),
    },
    BETWEENNESS,
    Signature {
        name: "edge_betweenness",
        category: Category::Ties,
        help: "Ranks edges by the fraction of all shortest paths that pass through them.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, MAX_HOPS, SAMPLE_SIZE, RANDOM_STATE, TOP_K, PRINT_RESULTS, EDGE_RESULT, FILE_PATH,
        ],
        return_type: || SCORED_EDGE_TABLE.get_return_type(),
        run: run_edge_betweenness,
    },
];

/// See [`Pivots::new`].
pub(super) fn select_pivots(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>, sizes: [usize; 2]) -> Result<Pivots> {
    let components = find_weak_components(call.context, &*graph.get_undirected()?)?;
    let seed = call.get_argument("random_state").to::<u64>() ^ call.get_argument("sample_index").to::<u64>();
    Ok(Pivots::new(&components, &graph.get_id_order()?.sorted_indices, sizes, seed))
}

/// The vertices to search from. Fails if their searches would exceed `max_work`.
fn select_sources(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>, max_work: f64) -> Result<Pivots> {
    let sample_size = Some(call.get_count_in_range("sample_size", 0..=usize::MAX)?)
        .filter(|&sample_size| sample_size > 0)
        .unwrap_or(usize::MAX);
    let pivots = select_pivots(call, graph, [sample_size; 2])?;
    if call.get_limit("max_hops") >= graph.vertices.len() {
        check_work_limit(
            pivots.estimate_work(&*graph.get_outgoing()?),
            max_work,
            "Set sample_size to get estimates, or set max_hops.",
        )?;
    }
    Ok(pivots)
}

/// Computes a score from a vertex's distance sums, the sample's scale factor, and the number of other vertices if
/// `wf` is set.
type ScoreFormula = fn(&DistanceSums, f64, Option<f64>) -> f64;

fn score_closeness(distance_sums: &DistanceSums, scale: f64, other_vertex_count: Option<f64>) -> f64 {
    let reached_count = distance_sums.reached_count as f64;
    reached_count / distance_sums.hop_sum.max(1) as f64
        * other_vertex_count.map_or(1.0, |other_vertex_count| reached_count * scale / other_vertex_count)
}

fn score_harmonic(distance_sums: &DistanceSums, scale: f64, other_vertex_count: Option<f64>) -> f64 {
    distance_sums.get_harmonic_sum() * scale / other_vertex_count.unwrap_or(1.0)
}

fn compute_distance_scores<'a>(
    call: &AlgorithmContext<'_>,
    graph: &'a Subgraph<'a>,
    pivots: &Pivots,
    formula: ScoreFormula,
) -> Result<(VertexScores<'a>, bool)> {
    let (sums, is_complete) =
        compute_distance_sums(call.context, &*graph.get_incoming()?, &pivots.vertices, call.get_limit("max_hops"))?;
    let other_vertex_count = call.get_bool("wf").then(|| (sums.len().max(2) - 1) as f64);
    let scores = sums
        .iter()
        .enumerate()
        .map(|(vertex, distance_sums)| formula(distance_sums, pivots.get_scale_excluding(vertex), other_vertex_count));
    Ok((VertexScores::from_values(graph, scores), is_complete))
}

fn run_distance_centrality(
    call: &AlgorithmContext<'_>,
    formula: ScoreFormula,
    header: &'static str,
) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (scores, is_complete) =
        compute_distance_scores(call, &graph, &select_sources(call, &graph, MAX_CLOSENESS_WORK)?, formula)?;
    let mut output = scores.build_output_with_edges(call, "Start.@sum_score", header)?;
    output.add_limit_notice(call, "max_hops", is_complete);
    Ok(output)
}

fn run_approximate_closeness(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let pivots =
        select_pivots(call, &graph, [call.get_count_in_range("k", 1..=usize::MAX)?, call.get_limit("max_size")])?;
    let ((scores, is_complete), mut output) =
        (compute_distance_scores(call, &graph, &pivots, score_closeness)?, AlgorithmOutput::default());
    if call.should_print() {
        let (top_vertices, values) = scores.select_top_k(call)?;
        output.print_value(
            "Start",
            PrintedValue::from_vertex_ids(top_vertices).with_column("Start.@sum_closeness", Type::Float, values.into()),
        );
    }
    scores.write_results(call, "", &mut output);
    output.add_limit_notice(call, "max_hops", is_complete);
    Ok(output)
}

/// The pivots, and their sums over pairs. If every edge is bidirectional, the two orders of a pair count as one.
fn compute_betweenness_sums(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    target: BetweennessTarget,
) -> Result<(Pivots, Vec<f64>, bool)> {
    let (pivots, graphs) =
        (select_sources(call, graph, MAX_BETWEENNESS_WORK)?, [&*graph.get_outgoing()?, &*graph.get_incoming()?]);
    let (mut sums, is_complete) =
        compute_betweenness(call.context, graphs, &pivots.vertices, call.get_limit("max_hops"), target)?;
    if graph.is_symmetric() {
        sums.iter_mut().for_each(|sum| *sum /= 2.0);
    }
    Ok((pivots, sums, is_complete))
}

fn run_vertex_betweenness(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (pivots, sums, is_complete) = compute_betweenness_sums(call, &graph, BetweennessTarget::Vertices)?;
    let scores = VertexScores::from_values(
        &graph,
        sums.iter().enumerate().map(|(vertex, sum)| sum * pivots.get_scale_excluding(vertex)),
    );
    let mut output = scores.build_output_with_edges(call, "Start.@sum_delta", "Vertex_ID,Betweenness")?;
    output.add_limit_notice(call, "max_hops", is_complete);
    Ok(output)
}

fn run_edge_betweenness(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let ((pivots, sums, is_complete), outgoing, edges) = (
        compute_betweenness_sums(call, &graph, BetweennessTarget::Edges)?,
        graph.get_outgoing()?,
        graph.get_edge_list()?,
    );
    let orientations = graph.get_edge_orientations()?;
    let get_arc_score = |from, to| sums[outgoing.find_entries(from, to).start];
    let scores = edges.iter().zip(orientations.iter()).map(|(edge, &orientation)| {
        let reverse_score =
            if orientation == EdgeOrientation::Forward { 0.0 } else { get_arc_score(edge.to, edge.from) };
        ((get_arc_score(edge.from, edge.to) + reverse_score) * pivots.get_component_scale(edge.from as usize)) as f32
    });
    let mut output =
        EdgeValues::from_scores(&graph, scores.collect()).build_ranked_output(call, &SCORED_EDGE_TABLE, -1.0)?;
    output.add_limit_notice(call, "max_hops", is_complete);
    Ok(output)
}
