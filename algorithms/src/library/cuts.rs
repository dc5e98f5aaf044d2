//! The queries that partition a graph by cuts: maximum flow, minimum cut and Girvan-Newman.

use itertools::Itertools;
use oncilla_storage::{Column, EdgeId, Result, Type, Value};

use super::check_size_limit;
use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::girvan_newman::{HierarchyLevel, run_girvan_newman};
use crate::kernels::community::min_cut::find_min_cut;
use crate::kernels::paths::flow::{Flow, compute_max_flow};
use crate::output::{TableSchema, VertexPartition};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::view::edge_list::{EdgeOrientation, WeightedEdge};
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_GIRVAN_NEWMAN_EDGES: usize = 5_000;
const MAX_GLOBAL_CUT_VERTICES: usize = 20_000;

const SPLIT_TABLE: TableSchema = TableSchema {
    header: "community_count,modularity,source,target",
    types: &[Type::Int, Type::Double, Type::VERTEX, Type::VERTEX],
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "maxflow",
        category: Category::Paths,
        help: "Finds the maximum flow from one vertex to another, and the edges that carry it.",
        parameters: &[
            SOURCE, P::new("sink", Vertex, "The vertex that the flow ends at"), V_TYPE_SET.with_name("v_type"),
            E_TYPE_SET,
            REVERSE_E_TYPE_SET, P::new("cap_attr", EdgeAttribute, "The capacity of an edge; 1 if omitted"),
            WEIGHT_TYPE.with_name("cap_type"),
            P::new("min_flow_threshhold", Float, "Edges with less flow are not listed").with_default("0.001"),
            PRINT_RESULTS,
            DISPLAY_EDGES.with_default("true"), FILE_PATH,
        ],
        return_type: || Type::Double,
        run: run_max_flow,
    },
    Signature {
        name: "min_cut",
        category: Category::Community,
        help: "Finds the minimum-weight set of edges whose removal separates two given vertices, or any two.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET, WEIGHT,
            P::new("source", Vertex, "The first of the two vertices; omit both for a global minimum cut"),
            P::new("target", Vertex, "The second of the two vertices"), PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH,
        ],
        return_type: || Type::Double,
        run: run_min_cut,
    },
    Signature {
        name: "girvan_newman",
        category: Category::Community,
        help: "Splits a small graph into a hierarchy of communities by removing the edges of highest betweenness.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("community_count", Int,
                "The number of communities to stop at; 0 selects the level of highest modularity").with_default("0"),
            PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: VertexPartition::get_return_type,
        run: run_hierarchical_split,
    },
];

fn compute_flow(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>, sink_parameter: &str) -> Result<Flow> {
    let (endpoints, weighted_edges) =
        ([graph.get_argument_index("source")?, graph.get_argument_index(sink_parameter)?], graph.get_edge_list()?);
    let orientations = graph.get_edge_orientations()?;
    compute_max_flow(
        call.context,
        graph.vertices.len(),
        (&weighted_edges, |index| orientations[index] != EdgeOrientation::Forward),
        endpoints,
    )
}

fn run_max_flow(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.check_numeric_type("cap_type")?;
    let (graph, min_flow) =
        (call.select_subgraph(&call.get_string("cap_attr"))?, call.get_argument("min_flow_threshhold").to::<f64>());
    let Flow { value: flow_value, edge_flows, .. } = compute_flow(call, &graph, "sink")?;
    let mut output = AlgorithmOutput::from_value(call, "@@sum_max_flow", Type::Double, flow_value.into());
    if !call.should_print_edges() && !call.needs_all_results() {
        return Ok(output);
    }
    let weighted_edges = graph.get_edge_list()?;
    let flow_edges = graph
        .iter_edge_ids()
        .zip(weighted_edges.iter())
        .zip(edge_flows)
        .filter(|&(_, flow)| flow != 0.0 && flow.abs() >= min_flow);
    let oriented_edges = flow_edges.map(|((edge, &WeightedEdge { from, to, .. }), weight)| match weight > 0.0 {
        true => (edge, WeightedEdge { from, to, weight }),
        false => (call.snapshot.mirror_edge(edge), WeightedEdge { from: to, to: from, weight: -weight }),
    });
    let (edges, weighted_edges): (Vec<EdgeId>, Vec<WeightedEdge>) = oriented_edges.unzip();
    if call.should_print_edges() {
        output.print_value("@@edges_set", PrintedValue::from_edges(edges));
    }
    output.export_edges(call, "From,To,Flow", &graph, &weighted_edges);
    Ok(output)
}

fn run_min_cut(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, is_global) =
        (call.select_weighted_subgraph()?, call.get_vertex("source").is_err() && call.get_vertex("target").is_err());
    let order = graph.get_id_order()?;
    let (weight, is_on_side) = if is_global {
        check_size_limit(
            graph.vertices.len(),
            MAX_GLOBAL_CUT_VERTICES,
            "vertices",
            "Pass a source and a target, or use bridges.",
        )?;
        let (weight, mut is_on_side) = find_min_cut(call.context, &*graph.get_undirected()?)?;
        let (side_size, contains_first_vertex) =
            (is_on_side.iter().filter(|&&is_member| is_member).count(), is_on_side[order.sorted_indices[0] as usize]);
        if (2 * side_size, !contains_first_vertex) > (is_on_side.len(), false) {
            is_on_side.iter_mut().for_each(|is_member| *is_member = !*is_member);
        }
        (weight, is_on_side)
    } else {
        compute_flow(call, &graph, "target").map(|flow| (flow.value, flow.source_side))?
    };
    let mut output = AlgorithmOutput::default();
    output.print_value("cut_weight", PrintedValue::from_float(weight));
    if call.should_print() {
        let weighted_edges = graph.get_edge_list()?;
        let cut_edges = graph.iter_edge_ids().zip(weighted_edges.iter()).filter(|(edge, weighted_edge)| {
            let [is_source_on_side, is_target_on_side] =
                [weighted_edge.from, weighted_edge.to].map(|endpoint| is_on_side[endpoint as usize]);
            is_source_on_side != is_target_on_side
                && (is_source_on_side || is_global || graph.is_bidirectional(edge.adjacency_key))
        });
        output.print_value("edges", PrintedValue::from_edges(cut_edges.map(|(edge, _)| edge)));
        let side_vertices =
            order.sorted_indices.iter().copied().filter(|&vertex| is_on_side[vertex as usize]).collect_vec();
        let printed_vertices = graph.vertices.get_ids(call.apply_print_limit(&side_vertices));
        output.print_object([
            ("side_size", PrintedValue::from_count(side_vertices.len())),
            ("side", PrintedValue::from_vertex_ids(printed_vertices)),
        ]);
    }
    output.write_vertex_values(
        call,
        "vertex,is_on_side",
        graph.vertices.ids().to_vec(),
        Type::Bool,
        Column::from(is_on_side),
    );
    Ok(AlgorithmOutput { return_value: weight.into(), ..output })
}

fn run_hierarchical_split(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, requested_count) =
        (call.select_subgraph("")?, call.get_count_in_range("community_count", 0..=usize::MAX)?);
    let (simple_graph, order, ids) = (graph.get_simple()?, graph.get_id_order()?, graph.vertices.ids());
    check_size_limit(simple_graph.targets.len() / 2, MAX_GIRVAN_NEWMAN_EDGES, "edges", "Use leiden.")?;
    let (mut splits, mut best_level) = (Vec::new(), (f64::NEG_INFINITY, Vec::new()));
    let max_community_count = if requested_count == 0 { usize::MAX } else { requested_count };
    run_girvan_newman(
        call.context,
        &simple_graph,
        &order.ranks,
        max_community_count,
        |HierarchyLevel { communities, community_count, modularity, removed_edge }| {
            let endpoints = removed_edge.map(|(a, b)| [a, b].map(|endpoint| Value::from(ids[endpoint as usize])));
            splits.extend(
                endpoints.map(|[a, b]| Value::new_tuple([Value::Int(community_count as i64), modularity.into(), a, b])),
            );
            if requested_count > 0 || modularity > best_level.0 {
                best_level = (modularity, communities);
            }
        },
    )?;
    let (groups, mut output) = (VertexPartition::new(&graph, best_level.1), AlgorithmOutput::default());
    let modularity = if ids.is_empty() { 0.0 } else { best_level.0 };
    output.print_object([
        ("modularity", PrintedValue::from_float(modularity)),
        ("community_count", PrintedValue::from_count(groups.compute_group_sizes().len())),
    ]);
    if call.should_print() {
        output.print_value("hierarchy", PrintedValue::from_list(SPLIT_TABLE.get_row_type(), splits));
        output.print_value("vertices", groups.format_members(call, "community")?);
    }
    groups.write_results(call, "vertex,community", &mut output);
    Ok(output)
}
