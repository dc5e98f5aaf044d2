//! The queries that find densely connected groups.

use std::ops::RangeInclusive;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::label_propagation::propagate_labels;
use crate::kernels::community::louvain::{Communities, LouvainOptions, run_louvain};
use crate::kernels::community::map_equation::compute_map_equation;
use crate::kernels::community::modularity::compute_modularity;
use crate::kernels::community::speaker_listener::run_speaker_listener;
use crate::output::VertexPartition;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The number of largest communities whose sizes are printed.
const MAX_PRINTED_SIZES: usize = 100;

pub(super) const MAX_PASSES: P =
    P::new("maximum_iteration", Int, "The maximum number of passes over the vertices of one level").with_default("10");
const RESOLUTION_RANGE: RangeInclusive<f64> = 0.0..=1e6;
const RESOLUTION: P = P::new("resolution", Float, "Higher values favor smaller communities").with_default("1");
pub(super) const WEIGHT_WITH_DEFAULT: P =
    P::new("weight_attribute", EdgeAttribute, "A numeric edge attribute; the default applies where every type has it")
        .with_default("weight");
const RESULT_WITH_DEFAULT: P = P::new(
    "result_attribute",
    Destination,
    "The attribute to store every result in; the default applies where every type has it",
)
.with_default("cid");
const COMMUNITY: P = P::new("community_attribute", VertexAttribute, "The attribute that holds each vertex's community");

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "louvain",
        category: Category::Community,
        help: "Finds communities with more internal edges than expected in a random graph.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, WEIGHT_WITH_DEFAULT, MAX_PASSES, RESULT_WITH_DEFAULT, FILE_PATH,
            P::new("print_stats", Bool, "Whether to print the number of moves in each pass").with_default("false"),
            RESOLUTION,
        ],
        return_type: VertexPartition::get_return_type,
        run: |call| run_with_default_attributes(call, |call| run_modularity_optimization(call, false)),
    },
    Signature {
        name: "leiden",
        category: Category::Community,
        help: "As Louvain, but with a refinement step that keeps each community connected.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, WEIGHT, MAX_PASSES, RESULT_ATTRIBUTE, FILE_PATH, RESOLUTION],
        return_type: VertexPartition::get_return_type,
        run: |call| run_modularity_optimization(call, true),
    },
    Signature {
        name: "label_prop",
        category: Category::Community,
        help: "Finds communities by assigning each vertex the most frequent label among its neighbors.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, MAXIMUM_ITERATION, PRINT_LIMIT, PRINT_RESULTS, FILE_PATH, RESULT_ATTRIBUTE,
        ],
        return_type: VertexPartition::get_return_type,
        run: |call| run_label_propagation(call, "Start", "Start.@sum_label"),
    },
    Signature {
        name: "slpa",
        category: Category::Community,
        help: "Finds overlapping communities by speaker-listener label propagation.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("threshold", Float,
                "The fraction of a vertex's label memory that a label must exceed").with_default("0.3"),
                MAXIMUM_ITERATION,
            PRINT_LIMIT, PRINT_RESULTS, FILE_PATH,
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Int.into_set()),
        run: run_slpa,
    },
    Signature {
        name: "modularity",
        category: Category::Community,
        help: "Scores stored communities by how many more internal edges they have than expected in a random graph.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, COMMUNITY, WEIGHT, RESOLUTION],
        return_type: || Type::Double,
        run: run_modularity,
    },
    Signature {
        name: "map_equation",
        category: Category::Community,
        help: "Scores stored communities by the bits per step needed to encode a random walk. Lower is better.",
        parameters: &[V_TYPE, E_TYPE, COMMUNITY.with_name("result_attribute"), WEIGHT],
        return_type: || Type::Double,
        run: run_map_equation,
    },
];

/// Calls `run_algorithm` with the defaults `weight` and `cid` only if every selected type has those attributes.
pub(super) fn run_with_default_attributes(
    call: &AlgorithmContext<'_>,
    run_algorithm: fn(&AlgorithmContext<'_>) -> Result<AlgorithmOutput>,
) -> Result<AlgorithmOutput> {
    let (schema, edge_directions, types) = (call.scope.schema, call.get_edge_directions("")?, call.get_vertex_types()?);
    let has_weight = !edge_directions.is_empty()
        && edge_directions
            .iter()
            .all(|edge_direction| schema.get_edge_type(edge_direction.edge_type).find_attribute("weight").is_some());
    let has_cid = types.iter().all(|&ty| schema.get_vertex_type(ty).find_attribute("cid").is_some());
    let arguments = call.parameters.iter().zip(call.arguments).map(|(parameter, argument)| match parameter.name {
        "weight_attribute" if argument.is_null() && !has_weight => "".into(),
        "result_attribute" if argument.is_null() && !has_cid => "".into(),
        _ => argument.clone(),
    });
    run_algorithm(&AlgorithmContext { arguments: &arguments.collect::<Vec<Value>>(), ..*call })
}

fn maximize_modularity<'a>(
    call: &AlgorithmContext<'a>,
    uses_refinement: bool,
) -> Result<(Subgraph<'a>, Communities, f64)> {
    let graph = call.select_weighted_subgraph()?;
    let resolution = if call.get_argument("resolution").is_null() {
        1.0
    } else {
        call.get_float_in_range("resolution", RESOLUTION_RANGE)?
    };
    let (edges, options) = (
        graph.get_undirected()?,
        LouvainOptions { resolution, max_passes: call.get_limit("maximum_iteration"), uses_refinement },
    );
    let communities = run_louvain(call.context, &edges, options)?;
    let modularity = compute_modularity(call.context, &edges, &communities.labels, resolution)?;
    Ok((graph, communities, modularity))
}

pub(super) fn run_modularity_optimization(
    call: &AlgorithmContext<'_>,
    uses_refinement: bool,
) -> Result<AlgorithmOutput> {
    let (graph, Communities { labels, move_counts }, modularity) = maximize_modularity(call, uses_refinement)?;
    let (groups, mut output) = (VertexPartition::new(&graph, labels), AlgorithmOutput::default());
    let community_count = groups.compute_group_sizes().len();
    if call.get_bool("print_stats") {
        let pass_stats = move_counts.iter().enumerate();
        let pass_stats = pass_stats
            .map(|(pass, &moved_count)| (if pass == 0 { "InitChangeCount" } else { "IterChangeCount" }, moved_count));
        let follower_stats = [("VertexFollowedToCommunity", 0), ("VertexFollowedToVertex", 0)];
        let singleton_stats =
            ("VertexAssignedToItself", groups.compute_group_sizes().iter().filter(|&&(_, size)| size == 1).count());
        let counts = [("AllVertexCount", graph.vertices.len())].into_iter().chain(pass_stats).chain(follower_stats);
        counts
            .chain([singleton_stats, ("FinalCommunityCount", community_count)])
            .for_each(|(key, count)| output.print_value(key, PrintedValue::from_count(count)));
    }
    output.print_object([
        ("modularity", PrintedValue::from_float(modularity)),
        ("community_count", PrintedValue::from_count(community_count)),
        ("sizes", groups.format_size_map(MAX_PRINTED_SIZES)),
    ]);
    groups.write_results(call, "", &mut output);
    Ok(output)
}

pub(super) fn run_label_propagation(call: &AlgorithmContext<'_>, set_name: &str, key: &str) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (initial_labels, max_iterations) = (&graph.get_id_order()?.ranks, call.get_limit("maximum_iteration"));
    let (labels, is_converged) =
        propagate_labels(call.context, &*graph.get_undirected()?, initial_labels, max_iterations)?;
    let (groups, mut output) = (VertexPartition::new(&graph, labels), AlgorithmOutput::default());
    if call.should_print() {
        output.print_value("@@comm_sizes_map", groups.format_size_map(usize::MAX));
        output.print_value(set_name, groups.format_members(call, key)?);
    }
    groups.write_results(call, "", &mut output);
    output.add_limit_notice(call, "maximum_iteration", is_converged);
    Ok(output)
}

fn run_slpa(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (threshold, max_iterations) =
        (call.get_float_in_range("threshold", 0.0..=1.0)?, call.get_count_in_range("maximum_iteration", 0..=100_000)?);
    let graph = call.select_subgraph("")?;
    let (order, ids) = (graph.get_id_order()?, graph.vertices.ids());
    let labels = run_speaker_listener(call.context, &*graph.get_incoming()?, &order.ranks, max_iterations, threshold)?;
    let get_community_id = |&label: &u32| Value::Int(ids[order.sorted_indices[label as usize] as usize].to_i64());
    let community_sets: Column =
        (0..labels.len()).map(|row| Value::new_set(labels.get_neighbors(row).iter().map(get_community_id))).collect();
    let mut output = AlgorithmOutput::default();
    if call.should_print() {
        let sizes = labels
            .targets
            .iter()
            .counts()
            .into_iter()
            .map(|(label, size)| (get_community_id(label), Value::Int(size as i64)));
        output.print_value(
            "@@comm_sizes_map",
            PrintedValue::Value(Type::new_map(Type::Int, Type::Int), Value::new_map(sizes)),
        );
        let printed_vertices = call.apply_print_limit(&order.sorted_indices);
        let members = PrintedValue::from_vertex_ids(graph.vertices.get_ids(printed_vertices));
        output.print_value(
            "Start",
            members.with_column("Start.@community_set", Type::Int.into_set(), community_sets.take(printed_vertices)),
        );
    }
    output.write_vertex_values(call, "", ids.to_vec(), Type::Int.into_set(), community_sets);
    Ok(output)
}

fn run_modularity(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, resolution) =
        (call.select_weighted_subgraph()?, call.get_float_in_range("resolution", RESOLUTION_RANGE)?);
    let communities = graph.encode_attribute(&call.get_required_string("community_attribute")?)?;
    let modularity = compute_modularity(call.context, &*graph.get_undirected()?, &communities, resolution)?;
    Ok(AlgorithmOutput::from_value(call, "modularity", Type::Double, modularity.into()))
}

fn run_map_equation(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_weighted_subgraph()?;
    let communities = graph.encode_attribute(&call.get_required_string("result_attribute")?)?;
    let [sums @ .., code_length] = compute_map_equation(call.context, &*graph.get_outgoing()?, &communities)?;
    let mut output = AlgorithmOutput { return_value: code_length.into(), ..AlgorithmOutput::default() };
    let keys = ["@@sum_q", "@@sum_q_log", "@@sum_p_log", "@@sum_qp_log"];
    output.print_object(keys.into_iter().zip(sums.map(PrintedValue::from_float)));
    output.print_value("@@min_L", PrintedValue::from_float(code_length));
    Ok(output)
}
