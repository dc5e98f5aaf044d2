//! The queries that predict missing edges, evaluate those predictions, and find anomalous edges.

use itertools::Itertools;
use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::check_work_limit;
use super::parameters::*;
use super::similarity::{MATCH_COUNT, MATCH_KEYS, OPTIONAL_SOURCE, get_sources};
use super::ties::{SCORED_EDGE_TABLE, score_existing_edges};
use crate::context::AlgorithmContext;
use crate::kernels::links::evaluation::{count_candidates, evaluate_scorer};
use crate::kernels::links::missing::LinkScorer;
use crate::kernels::links::{LINK_METHODS, LinkMethod};
use crate::output::{EdgeValues, PairScores, TableSchema};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::{ParallelCsr, Subgraph};
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The maximum total work of the traversals from all sources.
const MAX_WORK: f64 = 2e11;

const QUALITY_TABLE: TableSchema =
    TableSchema { header: "method,auc,precision_at_k", types: &[Type::Str, Type::Double, Type::Double] };

pub(super) const TIME: P =
    P::new("time_attribute", EdgeAttribute, "The DATETIME or numeric attribute that holds an edge's time");

pub(super) const SPLIT_TIME: P =
    P::new("split_time", Float, "Edges from this time on are the test edges; a DATETIME counts in seconds since 1970");
pub(super) const TRAIN_SHARE: P = P::new(
    "train_share",
    Float,
    "Without split_time, the fraction of the edges, the earliest, that are training edges",
)
.with_default("0.8");

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "predict_links",
        category: Category::Links,
        help: "Finds the edges that one vertex, or each, is most likely to be missing.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, OPTIONAL_SOURCE,
            P::new("method", Str, "common, jaccard, adamic_adar, resource_allocation, preferential, paths3 or l3")
                .with_default("resource_allocation"),
            MATCH_COUNT, PRINT_LIMIT, PRINT_RESULTS, SIMILARITY_EDGE, FILE_PATH,
        ],
        return_type: PairScores::get_return_type,
        run: run_predict_links,
    },
    Signature {
        name: "evaluate_links",
        category: Category::Links,
        help: "Measures how well each link score, computed on the earlier edges, predicts the later ones.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, TIME, SPLIT_TIME, TRAIN_SHARE,
            P::new("method", Str, "A method of predict_links; all if omitted"),
            P::new("k", Int, "The number of top pairs that precision is measured on").with_default("100"), FILE_PATH,
        ],
        return_type: || QUALITY_TABLE.get_return_type(),
        run: run_evaluate_links,
    },
    Signature {
        name: "anomalous_edges",
        category: Category::Links,
        help: "Ranks edges by how unlikely they would be if they were missing, least likely first.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("method", Str, "A method of predict_links; resource_allocation plus l3 if omitted"), TOP_K,
            PRINT_RESULTS, EDGE_RESULT, FILE_PATH,
        ],
        return_type: || SCORED_EDGE_TABLE.get_return_type(),
        run: run_anomalous_edges,
    },
];

/// The argument `method`, or `default_methods` if it is omitted.
fn parse_methods(call: &AlgorithmContext<'_>, default_methods: &[LinkMethod]) -> Result<Vec<LinkMethod>> {
    if call.get_string("method").is_empty() {
        Ok(default_methods.to_vec())
    } else {
        Ok(vec![call.get_choice("method", &LINK_METHODS)?])
    }
}

pub(super) fn check_work(scorer: &LinkScorer<'_>, sources: &[u32], top_k: usize, alternative: &str) -> Result<()> {
    check_work_limit(
        sources.iter().map(|&source| scorer.estimate_work(source, top_k) as f64).sum(),
        MAX_WORK,
        alternative,
    )
}

fn run_predict_links(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, method, top_k) =
        (call.select_subgraph("")?, call.get_choice("method", &LINK_METHODS)?, call.get_limit("top_k"));
    let (simple_graph, order, sources) = (graph.get_simple()?, graph.get_id_order()?, get_sources(call, &graph)?);
    let scorer = LinkScorer::new(call.context, &simple_graph, method, &order.ranks);
    check_work(&scorer, &sources, top_k, "Pass a source, or use a two-hop method.")?;
    let matches = scorer.find_top_links(&sources, top_k)?;
    Ok(PairScores { vertex_map: &graph.vertices, sources, matches }.build_all_sources_output(call, MATCH_KEYS))
}

pub(super) fn get_split_time(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<f64> {
    if let Ok(time) = call.get_required_argument("split_time") {
        return Ok(time.to());
    }
    let mut times = graph.get_edge_list()?.iter().map(|edge| edge.weight).collect_vec();
    let training_edge_count =
        (call.get_float_in_range("train_share", 0.0..=1.0)? * times.len() as f64).round() as usize;
    Ok(if training_edge_count < times.len() {
        *times.select_nth_unstable_by(training_edge_count, f64::total_cmp).1
    } else {
        f64::INFINITY
    })
}

fn run_evaluate_links(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, k) = (
        call.select_subgraph(&call.get_required_string("time_attribute")?)?,
        call.get_count_in_range("k", 1..=usize::MAX)?,
    );
    let (split_time, timed_edges, order) =
        (get_split_time(call, &graph)?, graph.get_undirected()?, graph.get_id_order()?);
    let training_graph = timed_edges.merge_parallel_edges(call.context, false, |row, neighbor, time| {
        time < split_time && neighbor as usize != row
    })?;
    let is_candidate =
        |u: usize, v: usize| u != v && training_graph.get_degree(u).min(training_graph.get_degree(v)) > 0;
    let is_test_edge = |row: usize, neighbor: u32, _| {
        is_candidate(row, neighbor as usize) && training_graph.find_entries(row as u32, neighbor).is_empty()
    };
    let test_edges = timed_edges.merge_parallel_edges(call.context, false, is_test_edge)?;
    let (candidate_count, positive_count) = (count_candidates(&training_graph), test_edges.targets.len() / 2);
    if positive_count == 0 || positive_count == candidate_count {
        bail_invalid!(
            "Of the {candidate_count} pairs that are non-adjacent in the earlier edges, {positive_count} were joined \
             later. Choose another split."
        );
    }
    let selected_methods = parse_methods(call, &LINK_METHODS.map(|(_, method)| method))?;
    let scorers = LINK_METHODS.iter().filter(|(_, method)| selected_methods.contains(method));
    let scorers = scorers
        .map(|&(name, method)| (name, LinkScorer::new(call.context, &training_graph, method, &order.ranks)))
        .collect_vec();
    for (_, scorer) in &scorers {
        check_work(
            scorer,
            &order.sorted_indices,
            usize::MAX,
            "Use a two-hop method, or reduce the graph with vertex_filter.",
        )?;
    }
    let rows = scorers.iter().map(|(name, scorer)| {
        let quality = evaluate_scorer(call.context, scorer, &test_edges, k)?;
        Ok(Value::new_tuple([(*name).into(), quality.auc.into(), quality.precision.into()]))
    });
    let mut output =
        QUALITY_TABLE.build_output(call, "methods", usize::MAX, rows.collect::<Result<Vec<_>>>()?.into_iter());
    output.print_object([
        ("split_time", PrintedValue::from_float(split_time)),
        ("train_edges", PrintedValue::from_count(training_graph.targets.len() / 2)),
        ("candidates", PrintedValue::from_count(candidate_count)),
        ("positives", PrintedValue::from_count(positive_count)),
    ]);
    Ok(output)
}

fn run_anomalous_edges(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (edges, simple_graph, methods) = (
        graph.get_edge_list()?,
        graph.get_simple()?,
        parse_methods(call, &[LinkMethod::ResourceAllocation, LinkMethod::L3])?,
    );
    if methods.iter().any(|method| method.uses_three_hops()) {
        let get_degree = |vertex: u32| simple_graph.get_degree(vertex as usize);
        let scoring_vertices = (0..simple_graph.len()).filter(|&row| {
            simple_graph.get_neighbors(row).iter().any(|&v| get_degree(v) <= simple_graph.get_degree(row))
        });
        let work = scoring_vertices
            .flat_map(|row| simple_graph.get_neighbors(row))
            .map(|&intermediate| get_degree(intermediate) as f64)
            .sum();
        check_work_limit(work, MAX_WORK, "Use the method resource_allocation.")?;
    }
    let mut totals = vec![0.0; edges.len()];
    for method in methods {
        totals
            .iter_mut()
            .zip(score_existing_edges(call, &graph, method)?)
            .for_each(|(total, score)| *total += score.unwrap_or(0.0));
    }
    let scores = totals.into_iter().map(|total| total as f32).collect_vec();
    let get_sort_key = |index: usize| (edges[index].from != edges[index].to).then_some(scores[index].into());
    EdgeValues::from_scores(&graph, scores.clone()).build_output(call, "edges", &SCORED_EDGE_TABLE, get_sort_key)
}
