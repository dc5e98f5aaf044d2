//! The queries that compare vertices by their neighbors.

use std::sync::Arc;

use oncilla_storage::Result;

use super::check_size_limit;
use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::similarity::nearest::{NeighborSearch, find_nearest_neighbors};
use crate::kernels::similarity::recursive::{SimilarityMatrix, StoppingCriteria};
use crate::kernels::similarity::rolesim::compute_rolesim;
use crate::kernels::similarity::simrank::{compute_simrank, estimate_simrank};
use crate::kernels::similarity::vectors::{SimilarityMetric, SparseVectors, select_top_scored};
use crate::output::{PairScores, VertexScores};
use crate::parallel::{map_rows, split_into_ranges};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, Signature};

pub(super) const MATCH_COUNT: P =
    P::new("top_k", Int, "The number of matches to keep per vertex; negative for all").with_default("10");

pub(super) const OPTIONAL_SOURCE: P = P::new("source", Vertex, "The vertex to find matches for; all if omitted");
const MAX_CHANGE: P = P::new("max_change", Float, "Stop once no similarity changes by more than this in an iteration")
    .with_default("0.0001");

/// The keys of the matches of the queries that TigerGraph lacks.
pub(super) const MATCH_KEYS: [&str; 3] = ["vertices", "@matches", "score"];
const MAX_SIMRANK_VERTICES: usize = 10_000;
const MAX_ROLESIM_VERTICES: usize = 2_000;

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "cosine_nbor_ss",
        category: Category::Similarity,
        help: "Finds the vertices whose weighted out-edges are most similar to those of one vertex, by cosine.",
        parameters: &[
            SOURCE, E_TYPE_SET, REVERSE_E_TYPE_SET, WEIGHT, MATCH_COUNT, PRINT_LIMIT, PRINT_RESULTS, FILE_PATH,
            SIMILARITY_EDGE,
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_single_source(call, SimilarityMetric::Cosine, "neighbours", ""),
    },
    Signature {
        name: "cosine_nbor_ap_batch",
        category: Category::Similarity,
        help: "Finds the best matches of every vertex by cosine, over the edges of positive weight.",
        parameters: &[
            V_TYPE, E_TYPE, WEIGHT.with_name("edge_attribute"), MATCH_COUNT, PRINT_RESULTS, FILE_PATH, SIMILARITY_EDGE,
            create_unused_parameter("num_of_batches", Int),
        ],
        return_type: PairScores::get_return_type,
        run: run_all_pairs_cosine,
    },
    Signature {
        name: "jaccard_nbor_ss",
        category: Category::Similarity,
        help: "Finds the vertices that share the largest fraction of their out-neighbors with one vertex.",
        parameters: &[
            SOURCE, E_TYPE, REVERSE_E_TYPE, MATCH_COUNT.with_default("100"), PRINT_RESULTS,
            SIMILARITY_EDGE.with_name("similarity_edge_type"), FILE_PATH,
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_single_source(call, SimilarityMetric::Jaccard, "Others", "Vertex1,Vertex2,Similarity"),
    },
    Signature {
        name: "jaccard_nbor_ap_batch",
        category: Category::Similarity,
        help: "Finds the best matches of every vertex by the fraction of out-neighbors that they have in common.",
        parameters: &[
            MATCH_COUNT, V_TYPE_SET, P::new("feat_v_type", VertexTypes, "The types of the neighbors; all if omitted"),
            E_TYPE_SET, REVERSE_E_TYPE_SET, SIMILARITY_EDGE, create_unused_parameter("src_batch_num", Int),
            create_unused_parameter("nbor_batch_num", Int), PRINT_RESULTS, PRINT_LIMIT.with_default("50"), FILE_PATH,
        ],
        return_type: PairScores::get_return_type,
        run: run_all_pairs_jaccard,
    },
    Signature {
        name: "simrank",
        category: Category::Similarity,
        help: "Finds vertices that are similar because their in-neighbors are similar.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, OPTIONAL_SOURCE, MATCH_COUNT,
            P::new("decay", Float,
                "The fraction of similarity that is propagated along a pair of edges").with_default("0.8"),
            MAX_CHANGE, MAXIMUM_ITERATION,
            P::new("walks", Int, "The number of random walks that estimate it for one source, \
                above 10,000 vertices").with_default("1000"),
            PRINT_LIMIT, PRINT_RESULTS, SIMILARITY_EDGE, FILE_PATH,
        ],
        return_type: PairScores::get_return_type,
        run: run_simrank,
    },
    Signature {
        name: "rolesim",
        category: Category::Similarity,
        help: "Finds vertices that have the same structural role, regardless of their distance.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, OPTIONAL_SOURCE, MATCH_COUNT,
            P::new("beta", Float, "The minimum similarity of any pair").with_default("0.1"), MAX_CHANGE,
            MAXIMUM_ITERATION,
            PRINT_LIMIT, PRINT_RESULTS, SIMILARITY_EDGE, FILE_PATH,
        ],
        return_type: PairScores::get_return_type,
        run: run_rolesim,
    },
];

/// Each vertex as the vector of its out-edges.
pub(super) fn get_edge_vectors(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    metric: SimilarityMetric,
) -> Result<Arc<SparseVectors>> {
    let layout = if metric == SimilarityMetric::Cosine { "cosine" } else { "jaccard" };
    graph.get_or_build_view(layout, || {
        SparseVectors::new(call.context, metric, (&*graph.get_outgoing()?, graph.vertices.len()), |_| true)
    })
}

fn run_single_source(
    call: &AlgorithmContext<'_>,
    metric: SimilarityMetric,
    set_name: &str,
    header: &'static str,
) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph_by_edges(&[call.get_vertex("source")?], &call.get_string("weight_attribute"))?;
    let source = graph.get_argument_index("source")?;
    let similar_vertices = get_edge_vectors(call, &graph, metric)?.find_similar_vertices(call.context, source)?;
    let matches = vec![select_top_scored(similar_vertices, &graph.get_id_order()?.ranks, call.get_limit("top_k"))];
    Ok(PairScores { vertex_map: &graph.vertices, sources: vec![source], matches }
        .build_single_source_output(call, set_name, header))
}

fn find_top_matches<'a>(
    call: &AlgorithmContext<'_>,
    graph: &'a Subgraph<'_>,
    vectors: &SparseVectors,
    sources: Vec<u32>,
) -> Result<PairScores<'a>> {
    let search = NeighborSearch {
        sources: &sources,
        candidates: &sources,
        k: call.get_limit("top_k"),
        min_similarity: 0.0,
        is_excluded: &|_, _| false,
    };
    let matches = find_nearest_neighbors(call.context, vectors, &search, |_, neighbors| {
        neighbors.iter().map(|&(index, score)| (sources[index as usize], score)).collect()
    })?;
    Ok(PairScores { vertex_map: &graph.vertices, sources, matches })
}

fn run_all_pairs_cosine(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph_from_types(call.get_vertex_types()?, &call.get_string("edge_attribute"))?;
    let vectors = graph.get_or_build_view("positive cosine", || {
        SparseVectors::new(
            call.context,
            SimilarityMetric::Cosine,
            (&*graph.get_outgoing()?, graph.vertices.len()),
            |weight| weight > 0.0,
        )
    })?;
    Ok(find_top_matches(call, &graph, &vectors, graph.sort_result_vertices()?)?
        .build_all_sources_output(call, ["start", "@heap", "val"]))
}

fn run_all_pairs_jaccard(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (types, feature_types) = (call.get_vertex_types()?, call.resolve_vertex_types("feat_v_type", "")?);
    let adjacency_keys =
        call.get_edge_directions("")?.into_iter().flat_map(|edge_direction| call.scope.adjacency_keys(edge_direction));
    let adjacency_keys = adjacency_keys
        .filter(|adjacency_key| types.contains(&adjacency_key.source) && feature_types.contains(&adjacency_key.target))
        .collect();
    let graph = Subgraph::from_adjacency_keys(*call, types, adjacency_keys, "")?;
    let vectors = get_edge_vectors(call, &graph, SimilarityMetric::Jaccard)?;
    let mut sources = graph.sort_result_vertices()?;
    sources.retain(|&source| vectors.rows.get_degree(source as usize) > 0);
    let set_name = if call.get_limit("print_limit") == usize::MAX { "src_batch" } else { "print_batch" };
    Ok(find_top_matches(call, &graph, &vectors, sources)?
        .build_all_sources_output(call, [set_name, "@sim_heap", "val"]))
}

/// The argument `source`, or else every vertex, in id order.
pub(super) fn get_sources(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<Vec<u32>> {
    if call.get_vertex("source").is_ok() {
        Ok(vec![graph.get_argument_index("source")?])
    } else {
        graph.sort_result_vertices()
    }
}

fn get_stopping_criteria(call: &AlgorithmContext<'_>) -> StoppingCriteria {
    StoppingCriteria {
        max_iterations: call.get_limit("maximum_iteration"),
        max_change: call.get_argument("max_change").to(),
    }
}

fn build_matrix_output(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    sources: Vec<u32>,
    (matrix, is_converged): SimilarityMatrix,
) -> Result<AlgorithmOutput> {
    let (order, top_k) = (graph.get_id_order()?, call.get_limit("top_k"));
    let matches = map_rows(call.context, &split_into_ranges(sources.len(), 16), |index| {
        let row = (0..).zip(matrix[sources[index] as usize].iter().copied());
        select_top_scored(
            row.filter(|&(candidate, score)| candidate != sources[index] && score > 0.0).collect(),
            &order.ranks,
            top_k,
        )
    })?;
    let mut output =
        PairScores { vertex_map: &graph.vertices, sources, matches }.build_all_sources_output(call, MATCH_KEYS);
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}

fn run_simrank(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, decay) = (call.select_subgraph("")?, call.get_float_in_range("decay", 0.0..=1.0)?);
    let sources = get_sources(call, &graph)?;
    if sources.len() > 1 || graph.vertices.len() <= MAX_SIMRANK_VERTICES {
        check_size_limit(
            graph.vertices.len(),
            MAX_SIMRANK_VERTICES,
            "vertices",
            "Pass a source, to get estimates for that vertex.",
        )?;
        return build_matrix_output(
            call,
            &graph,
            sources,
            compute_simrank(call.context, &*graph.get_incoming()?, decay, get_stopping_criteria(call))?,
        );
    }
    let (graphs, walk_count) =
        ([&*graph.get_outgoing()?, &*graph.get_incoming()?], call.get_count_in_range("walks", 1..=10_000_000)?);
    let estimates = estimate_simrank(call.context, graphs, sources[0], decay, walk_count)?;
    let matches = vec![select_top_scored(estimates, &graph.get_id_order()?.ranks, call.get_limit("top_k"))];
    let mut output =
        PairScores { vertex_map: &graph.vertices, sources, matches }.build_all_sources_output(call, MATCH_KEYS);
    output.notices.push(format!("The similarities are estimates from {walk_count} random walks."));
    Ok(output)
}

fn run_rolesim(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, beta) = (call.select_subgraph("")?, call.get_float_in_range("beta", 0.0..=1.0)?);
    check_size_limit(
        graph.vertices.len(),
        MAX_ROLESIM_VERTICES,
        "vertices",
        "Use weisfeiler_lehman to group vertices by role.",
    )?;
    build_matrix_output(
        call,
        &graph,
        get_sources(call, &graph)?,
        compute_rolesim(call.context, &*graph.get_simple()?, beta, get_stopping_criteria(call))?,
    )
}
