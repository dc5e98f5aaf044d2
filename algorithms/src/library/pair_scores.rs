//! The queries that score one pair of vertices by their out-neighbors.

use itertools::Itertools;
use oncilla_storage::{Result, Type, Value, VertexId};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, Signature};

const SOURCE_VERTEX: P = P::new("v_source", Vertex, "The first vertex");
const TARGET_VERTEX: P = P::new("v_target", Vertex, "The second vertex");

const fn create_pair_signature(
    name: &'static str,
    help: &'static str,
    return_type: fn() -> Type,
    run: fn(&AlgorithmContext<'_>) -> Result<AlgorithmOutput>,
) -> Signature {
    Signature {
        name,
        category: Category::Links,
        help,
        parameters: &[SOURCE_VERTEX, TARGET_VERTEX, E_TYPE_SET, PRINT_RESULTS],
        return_type,
        run,
    }
}

pub(super) const SIGNATURES: &[Signature] = &[
    create_pair_signature(
        "common_neighbors",
        "Counts the neighbors that two vertices share.",
        || Type::Int,
        |call| run_count_score(call, |_, common_count| common_count),
    ),
    create_pair_signature(
        "total_neighbors",
        "Counts the neighbors that either of two vertices has.",
        || Type::Int,
        |call| {
            run_count_score(call, |[source_degree, target_degree], common_count| {
                source_degree + target_degree - common_count
            })
        },
    ),
    create_pair_signature(
        "preferential_attachment",
        "Multiplies the numbers of neighbors of two vertices.",
        || Type::Int,
        |call| run_count_score(call, |[source_degree, target_degree], _| source_degree * target_degree),
    ),
    create_pair_signature(
        "adamic_adar",
        "Sums 1 / log₁₀ degree over the neighbors that two vertices share.",
        || Type::Double,
        |call| run_sum_score(call, |degree| degree.log10()),
    ),
    create_pair_signature(
        "resource_allocation",
        "Sums 1 / degree over the neighbors that two vertices share.",
        || Type::Double,
        |call| run_sum_score(call, |degree| degree),
    ),
    Signature {
        name: "same_community",
        category: Category::Links,
        help: "Returns whether two vertices have the same value of an attribute.",
        parameters: &[
            SOURCE_VERTEX,
            TARGET_VERTEX,
            P::new("community_attribute", VertexAttribute, "The attribute that holds their communities"),
            create_unused_parameter("community_attr_type", Str),
            PRINT_RESULTS,
        ],
        return_type: || Type::Int,
        run: run_same_community,
    },
];

/// The subgraph, the distinct out-neighbor counts of the two vertices, and their common out-neighbors.
fn compare_neighborhoods<'a>(call: &AlgorithmContext<'a>) -> Result<(Subgraph<'a>, [usize; 2], Vec<VertexId>)> {
    let endpoints = [call.get_vertex("v_source")?, call.get_vertex("v_target")?];
    let graph = call.select_subgraph_by_edges(&endpoints, "")?;
    graph.get_argument_index("v_source").and(graph.get_argument_index("v_target"))?;
    let [mut source_neighbors, target_neighbors] = endpoints
        .map(|endpoint| graph.iter_outgoing_edges(endpoint).map(|edge| edge.target()).sorted().dedup().collect_vec());
    let degrees = [source_neighbors.len(), target_neighbors.len()];
    source_neighbors.retain(|neighbor| target_neighbors.binary_search(neighbor).is_ok());
    Ok((graph, degrees, source_neighbors))
}

fn run_count_score(call: &AlgorithmContext<'_>, formula: fn([usize; 2], usize) -> usize) -> Result<AlgorithmOutput> {
    let (_, degrees, common_neighbors) = compare_neighborhoods(call)?;
    Ok(AlgorithmOutput::from_value(
        call,
        "closeness",
        Type::Int,
        Value::Int(formula(degrees, common_neighbors.len()) as i64),
    ))
}

fn run_sum_score(call: &AlgorithmContext<'_>, get_divisor: fn(f64) -> f64) -> Result<AlgorithmOutput> {
    let (graph, _, common_neighbors) = compare_neighborhoods(call)?;
    let divisors = common_neighbors
        .into_iter()
        .map(|common_neighbor| get_divisor(graph.iter_outgoing_edges(common_neighbor).count() as f64));
    let total = divisors.filter(|&divisor| divisor > 0.0).fold(0.0, |total, divisor| total + 1.0 / divisor);
    Ok(AlgorithmOutput::from_value(call, "@@sum_closeness", Type::Double, total.into()))
}

fn run_same_community(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let attribute = call.get_required_string("community_attribute")?;
    let is_same_community =
        call.get_vertex_attribute("v_source", &attribute)?.1 == call.get_vertex_attribute("v_target", &attribute)?.1;
    Ok(AlgorithmOutput::from_value(
        call,
        if is_same_community { "1" } else { "0" },
        Type::Int,
        Value::Int(is_same_community.into()),
    ))
}
