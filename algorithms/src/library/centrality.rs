//! The queries that rank vertices by their edges: degree, eigenvector and influence.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{Column, EdgeTypeDirection, Result, Type, Value};

use super::pagerank::get_pull_layout;
use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::centrality::degree::compute_degrees;
use crate::kernels::centrality::eigenvector::compute_eigenvector_centrality;
use crate::kernels::centrality::influence::find_greedy_cover;
use crate::output::VertexScores;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const IN_DEGREE: P = P::new("in_degree", Bool, "Whether to count the edges of the reverse types").with_default("true");
const OUT_DEGREE: P = P::new("out_degree", Bool, "Whether to count outgoing edges").with_default("true");
const REVERSE_HELP: &str = "The edge types that `in_degree` counts; incoming edges if omitted";

const INFLUENCE: Signature = Signature {
    name: "influence_maximization_greedy",
    category: Category::Centrality,
    help: "Selects the vertices whose edges together cover the highest weight.",
    parameters: &[
        V_TYPE,
        E_TYPE,
        WEIGHT,
        P::new("top_k", Int, "The number of vertices to select").with_default("100"),
        PRINT_RESULTS,
        FILE_PATH,
    ],
    return_type: VertexScores::get_return_type,
    run: run_influence,
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "degree_cent",
        category: Category::Centrality,
        help: "Ranks vertices by the number of their edges.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, P::new("reverse_e_type_set", EdgeTypes, REVERSE_HELP), IN_DEGREE, OUT_DEGREE, TOP_K,
            PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
            P::new("normalize", Bool, "Whether to divide by the number of other vertices").with_default("true"),
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_degree(call, "reverse_e_type_set"),
    },
    Signature {
        name: "weighted_degree_cent",
        category: Category::Centrality,
        help: "Ranks vertices by the total weight of their edges.",
        parameters: &[
            V_TYPE, E_TYPE, P::new("reverse_e_type", EdgeType, REVERSE_HELP), WEIGHT, IN_DEGREE, OUT_DEGREE, TOP_K,
            PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: VertexScores::get_return_type,
        run: |call| run_degree(call, "reverse_e_type"),
    },
    Signature {
        name: "eigenvector_cent",
        category: Category::Centrality,
        help: "Ranks vertices by the scores of their in-neighbors.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, MAXIMUM_ITERATION,
            P::new("conv_limit", Float,
                "Stop once no score changes by more than this in an iteration").with_default("0.000001"), TOP_K,
            PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: VertexScores::get_return_type,
        run: run_eigenvector,
    },
    INFLUENCE,
    Signature { name: "influence_maximization_CELF", ..INFLUENCE },
];

/// The edge directions that are counted; one that counts twice is listed twice.
fn get_counted_directions(
    call: &AlgorithmContext<'_>,
    reverse_parameter: &str,
    weight: &str,
) -> Result<Vec<EdgeTypeDirection>> {
    let (forward_directions, reverse_names) =
        (call.get_edge_directions(weight)?.into_iter().unique().collect_vec(), call.get_names(reverse_parameter));
    let mut edge_directions = if call.get_bool("out_degree") { forward_directions.clone() } else { Vec::new() };
    if call.get_bool("in_degree") && reverse_names.is_empty() {
        edge_directions = edge_directions
            .into_iter()
            .chain(forward_directions.iter().map(|edge_direction| edge_direction.reversed()))
            .unique()
            .collect();
    } else if call.get_bool("in_degree") {
        reverse_names.iter().try_for_each(|name| {
            call.scope.get_edge(name).map(|edge_direction| edge_directions.push(edge_direction))
        })?;
    }
    Ok(edge_directions)
}

fn run_degree(call: &AlgorithmContext<'_>, reverse_parameter: &str) -> Result<AlgorithmOutput> {
    let (types, weight) = (call.get_vertex_types()?, call.get_string("weight_attribute"));
    let edge_directions = get_counted_directions(call, reverse_parameter, &weight)?;
    let adjacency_keys = edge_directions
        .iter()
        .flat_map(|&edge_direction| call.scope.adjacency_keys(edge_direction))
        .filter(|adjacency_key| types.contains(&adjacency_key.source));
    let graph = Subgraph::from_adjacency_keys(*call, types.clone(), adjacency_keys.collect(), &weight)?;
    let graphs = edge_directions.iter().map(|&edge_direction| {
        graph.filter_adjacency_keys(|adjacency_key| adjacency_key.edge_direction == edge_direction).get_outgoing()
    });
    let (graphs, result_vertex_count): (Vec<_>, _) = (graphs.try_collect()?, graph.count_result_vertices());
    let scale = if call.get_bool("normalize") { 1.0 / (result_vertex_count.max(2) - 1) as f64 } else { 1.0 };
    let values =
        compute_degrees(call.context, &graphs.iter().map(Arc::as_ref).collect_vec(), graph.vertices.len(), scale)?;
    let scores = match result_vertex_count == values.len() {
        true => VertexScores { graph: &graph, vertex_subset: None, values },
        false => VertexScores::from_filtered(&graph, values, |vertex, _| graph.is_result_vertex(vertex)),
    };
    scores.build_output(call, ["top_scores", "Vertex_ID"], "Vertex_ID,Degree")
}

fn run_eigenvector(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, max_change) = (call.select_subgraph("")?, call.get_argument("conv_limit").to());
    let (scores, is_converged) = compute_eigenvector_centrality(
        call.context,
        &*get_pull_layout(call, &graph)?,
        max_change,
        call.get_limit("maximum_iteration"),
    )?;
    let mut output = VertexScores::from_values(&graph, scores).build_output(
        call,
        ["top_scores", "Vertex_ID"],
        "Vertex_ID,egien vector",
    )?;
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}

fn run_influence(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_weighted_subgraph()?;
    let seeds = find_greedy_cover(
        call.context,
        &*graph.get_outgoing()?,
        &graph.get_id_order()?.ranks,
        call.get_limit("top_k"),
    )?;
    let vertices = seeds.iter().map(|&(vertex, _)| graph.vertices.ids()[vertex as usize]);
    let scored_vertices =
        vertices.clone().map(Value::from).zip(seeds.iter().map(|&(_, gain)| gain.min(f32::MAX).into()));
    let mut output =
        AlgorithmOutput { return_value: Value::new_map(scored_vertices.clone()), ..AlgorithmOutput::default() };
    if call.should_print() {
        let ty = Type::new_tuple([("Vertex_ID", Type::VERTEX), ("score", Type::Float)]);
        output.print_value(
            "@@res_list",
            PrintedValue::from_list(ty, scored_vertices.map(|(vertex, gain)| Value::new_tuple([vertex, gain]))),
        );
    }
    let seed_ranks: Column = (1..=seeds.len() as i64).collect();
    output.export_rows(call, "Vertex_ID,Vertex Rank", || {
        vec![(Type::VERTEX, vertices.collect()), (Type::Int, seed_ranks)]
    });
    Ok(output)
}
