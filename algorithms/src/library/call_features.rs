//! The query that computes features for each phone in a call graph.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, bail_invalid};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::triangles::compute_clustering_coefficient;
use crate::kernels::features::call_features::{CallFeatures, CallGraph};
use crate::output::TableSchema;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::{Csr, ParallelCsr, Subgraph};
use crate::{AlgorithmOutput, Category, Signature, WriteBack};

#[rustfmt::skip]
const FEATURE_TABLE: TableSchema = TableSchema {
    header: "phone,targets,stable_group,stable_in_group,in_group_edges,three_step_friends,\
             in_group_density,one_way_share,rejected_share",
    types: &[
        Type::VERTEX, Type::Int, Type::Int, Type::Int, Type::Int, Type::Int, Type::Double, Type::Double, Type::Double,
    ],
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[Signature {
    name: "call_features",
    category: Category::Features,
    help: "Computes features of each phone's outgoing and returned calls, which distinguish customers from fraudsters.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET,
        P::new("calls_attribute", EdgeAttribute, "The number of calls; with \"\", each edge is one call")
            .with_default("num_of_call"),
        P::new("duration_attribute", EdgeAttribute, "The total duration of the calls").with_default("total_duration"),
        P::new("rejections_attribute", EdgeAttribute,
            "The number of rejected calls; with \"\", 0").with_default("num_of_rejection"),
        P::new("stable_calls", Float, "Each side of a stable pair makes more calls than this").with_default("10"),
        P::new("stable_duration", Float, "Each side of a stable pair calls for longer than this").with_default("600"),
        PRINT_LIMIT,
        PRINT_RESULTS,
        P::new("result_prefix", Destination,
            "Store each feature in the attribute named by this prefix and the feature's name"),
        FILE_PATH,
    ],
    return_type: || FEATURE_TABLE.get_return_type(),
    run: run_call_features,
}];

fn run_call_features(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (duration_attribute, rejection_attribute) =
        (call.get_required_string("duration_attribute")?, call.get_string("rejections_attribute"));
    let (types, edge_directions) = (call.get_vertex_types()?, call.get_edge_directions(&duration_attribute)?);
    let graph = Subgraph::new(*call, types, edge_directions, &duration_attribute)?;
    let sum_parallel_edges = |attribute: &str| -> Result<Csr> {
        let edges = graph.with_weight(attribute)?.get_outgoing()?;
        if edges.has_negative_weight() {
            bail_invalid!("Attribute '{attribute}' is negative on some edge.");
        }
        edges.merge_parallel_edges(call.context, true, |row, neighbor, _| neighbor as usize != row)
    };
    let (arcs, durations) = (
        &sum_parallel_edges(&call.get_string("calls_attribute"))?,
        &sum_parallel_edges(&duration_attribute)?.weights.unwrap_or_default(),
    );
    let rejections = &if rejection_attribute.is_empty() {
        vec![0.0; durations.len()]
    } else {
        sum_parallel_edges(&rejection_attribute)?.weights.unwrap_or_default()
    };
    let (call_threshold, duration_threshold) =
        (call.get_argument("stable_calls").to(), call.get_argument("stable_duration").to());
    let features =
        CallGraph { arcs, durations, rejections, call_threshold, duration_threshold }.compute_features(call.context)?;

    let (order, ids) = (graph.get_id_order()?, graph.vertices.ids());
    let create_row = |&phone: &u32| {
        let CallFeatures {
            target_count,
            stable_target_count,
            in_group_stable_pair_count,
            in_group_arc_count,
            three_step_friend_count,
            one_way_ratio,
            rejected_ratio,
        } = features[phone as usize];
        let counts = [
            target_count,
            stable_target_count,
            in_group_stable_pair_count,
            in_group_arc_count,
            three_step_friend_count,
        ]
        .map(|count| Value::Int(count as i64));
        let ratios =
            [compute_clustering_coefficient(in_group_arc_count as u64, target_count), one_way_ratio, rejected_ratio]
                .map(Value::from);
        Value::new_tuple([ids[phone as usize].into()].into_iter().chain(counts).chain(ratios))
    };
    let mut output = FEATURE_TABLE.build_output(
        call,
        "phones",
        call.get_limit("print_limit"),
        order.sorted_indices.iter().map(create_row),
    );
    let prefix = call.get_string("result_prefix");
    if !prefix.is_empty() {
        let rows = order.sorted_indices.iter().map(create_row).collect_vec();
        for (field_index, (name, ty)) in FEATURE_TABLE.get_row_type().fields().iter().cloned().enumerate().skip(1) {
            let (vertices, values) = (
                graph.vertices.get_ids(&order.sorted_indices),
                Column::from_values(&ty, rows.iter().map(|row| row.as_slice()[field_index].clone())),
            );
            output.writes.push(WriteBack::VertexAttribute {
                attribute: format!("{prefix}{name}"),
                vertices,
                ty,
                values,
            });
        }
    }
    Ok(output)
}
