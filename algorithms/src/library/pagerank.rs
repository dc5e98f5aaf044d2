//! The PageRank queries.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{Result, VertexSet};

use super::check_work_limit;
use super::distances::select_pivots;
use super::parameters::*;
use super::similarity::MATCH_COUNT;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::centrality::layout::PullLayout;
use crate::kernels::centrality::pagerank::{PageRankOptions, PersonalizedPageRank, compute_pagerank};
use crate::kernels::similarity::vectors::select_top_scored;
use crate::output::{PairScores, VertexScores};
use crate::parallel::{ScratchPool, split_into_ranges};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The maximum number of edges that one iteration from all sources may traverse.
const MAX_WORK: f64 = 1e10;

const MAX_CHANGE: P =
    P::new("max_change", Float, "Stop once no score changes by more than this in an iteration").with_default("0.001");
const MAX_ITERATIONS: P = MAXIMUM_ITERATION.with_default("25");
const DAMPING: P =
    P::new("damping", Float, "The fraction of a score that is propagated along the edges").with_default("0.85");
const SOURCES: P = P::new("source", Vertices, "The vertices that the walk restarts at");
const HEADER: &str = "Vertex_ID,PageRank";

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "pagerank",
        category: Category::Centrality,
        help: "Ranks vertices by how often a random walk along the edges visits them.",
        parameters: &[
            V_TYPE, E_TYPE, MAX_CHANGE, MAX_ITERATIONS, DAMPING, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
            DISPLAY_EDGES,
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_global_pagerank(call, false),
    },
    Signature {
        name: "pagerank_wt",
        category: Category::Centrality,
        help: "PageRank in which a walk selects an edge in proportion to its weight.",
        parameters: &[
            V_TYPE, E_TYPE, WEIGHT, MAX_CHANGE, MAX_ITERATIONS, DAMPING, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH,
            DISPLAY_EDGES,
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_global_pagerank(call, false),
    },
    Signature {
        name: "pagerank_pers",
        category: Category::Centrality,
        help: "Ranks vertices by how often a walk that restarts at the sources visits them.",
        parameters: &[SOURCES, E_TYPE, MAX_CHANGE, MAX_ITERATIONS, DAMPING, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH],
        return_type: VertexScores::get_return_type,
        run: run_personalized_pagerank,
    },
    Signature {
        name: "pagerank_pers_ap_batch",
        category: Category::Centrality,
        help: "Finds, for every vertex, those that a walk which restarts at it visits most.",
        parameters: &[
            V_TYPE, E_TYPE, MAX_CHANGE, MAX_ITERATIONS, DAMPING, MATCH_COUNT.with_default("100"),
            create_unused_parameter("batch_num", Int), PRINT_RESULTS,
            FILE_PATH,
        ],
        return_type: PairScores::get_return_type,
        run: run_all_personalized_pagerank,
    },
    Signature {
        name: "article_rank",
        category: Category::Centrality,
        help: "PageRank in which an edge from a low-degree vertex counts for less. Only the order of scores is \
               meaningful.",
        parameters: &[V_TYPE, E_TYPE, MAX_CHANGE, MAX_ITERATIONS, DAMPING, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH],
        return_type: VertexScores::get_return_type,
        run: |call| run_global_pagerank(call, true),
    },
];

fn parse_options(call: &AlgorithmContext<'_>) -> Result<PageRankOptions<'static>> {
    let (damping, max_iterations) =
        (call.get_float_in_range("damping", 0.0..=1.0)?, call.get_limit("maximum_iteration"));
    Ok(PageRankOptions {
        damping,
        max_change: call.get_argument("max_change").to(),
        max_iterations,
        sources: None,
        is_article_rank: false,
    })
}

pub(super) fn get_pull_layout(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<Arc<PullLayout>> {
    graph.get_or_build_view("pull layout", || PullLayout::new(call.context, &*graph.get_incoming()?))
}

fn run_global_pagerank(call: &AlgorithmContext<'_>, is_article_rank: bool) -> Result<AlgorithmOutput> {
    let graph = call.select_weighted_subgraph()?;
    let options = PageRankOptions { is_article_rank, ..parse_options(call)? };
    let (values, is_converged) = compute_pagerank(call.context, &*get_pull_layout(call, &graph)?, &options)?;
    let scores = VertexScores { graph: &graph, vertex_subset: None, values };
    let top_vertices = call.should_print_edges().then(|| scores.select_top_k(call)).transpose()?;
    let header = if is_article_rank { "Vertex_ID,article Rank" } else { HEADER };
    let mut output = scores.build_output(call, ["@@top_scores_heap", "Vertex_ID"], header)?;
    if let Some((top_vertices, _)) = top_vertices {
        let top_vertices = VertexSet::from_ranking(top_vertices);
        let edges = top_vertices.members().iter().flat_map(|&vertex| graph.iter_outgoing_edges(vertex));
        output.print_value(
            "@@edge_set",
            PrintedValue::from_edges(edges.filter(|edge| top_vertices.contains(edge.target()))),
        );
        output.print_value("Top", PrintedValue::from_vertices_with_attributes(top_vertices.ordered_members().to_vec()));
    }
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}

fn run_personalized_pagerank(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let sources = call.get_vertices("source")?;
    let graph = call.select_subgraph_by_edges(&sources, "")?;
    let sources = sources.into_iter().filter_map(|source| graph.vertices.find_index(source)).sorted().collect_vec();
    if sources.is_empty() {
        return Err(invalid_argument("source", "has none of the selected vertices"));
    }
    let options = PageRankOptions { sources: Some(&sources), ..parse_options(call)? };
    let (values, is_converged) = compute_pagerank(call.context, &*get_pull_layout(call, &graph)?, &options)?;
    let reached_scores = VertexScores::from_filtered(&graph, values, |vertex_index, score| {
        score > 0.0 || sources.binary_search(&vertex_index).is_ok()
    });
    let mut output = reached_scores.build_output(call, ["top_scores", "vertex_id"], HEADER)?;
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}

fn run_all_personalized_pagerank(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, options) = (call.select_subgraph_with_any_endpoints()?, parse_options(call)?);
    let (sources, outgoing, order) = (graph.sort_result_vertices()?, graph.get_outgoing()?, graph.get_id_order()?);
    let work = select_pivots(call, &graph, [usize::MAX; 2])?.estimate_work(&outgoing);
    check_work_limit(work, MAX_WORK, "Use pagerank_pers with specific source vertices.")?;
    let (pool, top_k) = (ScratchPool::new(|| PersonalizedPageRank::new(outgoing.len())), call.get_limit("top_k"));
    let results = pool.map_rows(call.context, &split_into_ranges(sources.len(), 16), |ranker, index| {
        let (scores, is_converged) = ranker.compute_scores(call.context, &outgoing, sources[index], &options)?;
        Ok((select_top_scored(scores, &order.ranks, top_k), is_converged))
    })?;
    let is_converged = results.iter().all(|&(_, is_converged)| is_converged);
    let pairs = PairScores {
        vertex_map: &graph.vertices,
        sources,
        matches: results.into_iter().map(|(top_scores, _)| top_scores).collect(),
    };
    let mut output = pairs.build_all_sources_output(call, ["All", "@top_scores_heap", "score"]);
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}
