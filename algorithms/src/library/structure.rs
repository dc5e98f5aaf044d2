//! The queries that describe a graph as a whole.

use itertools::Itertools;
use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::check_size_limit;
use super::cohesion::get_degree_ordered_graph;
use super::link_prediction::TIME;
use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::community::triangles::compute_clustering_coefficient;
use crate::kernels::community::weak_components::find_weak_components;
use crate::kernels::structure::changes::compute_window_diffs;
use crate::kernels::structure::diameter::compute_diameter;
use crate::kernels::structure::graphlets::{GRAPHLET_NAMES, count_graphlets};
use crate::kernels::structure::persistence::compute_persistence;
use crate::output::{TableSchema, VertexPartition};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::edge_list::EdgeOrientation;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_PERSISTENCE_EDGES: usize = 2_000;
const MAX_GRAPHLET_EDGES: usize = 10_000_000;
const MAX_WINDOWS: usize = 100_000;

const SUMMARY_TABLE: TableSchema = TableSchema {
    header: "vertices,edges,self_loops,max_degree,components,largest_component,triangles,\
             density,mean_degree,global_clustering,mean_clustering",
    types: &[
        Type::Int,
        Type::Int,
        Type::Int,
        Type::Int,
        Type::Int,
        Type::Int,
        Type::Int,
        Type::Double,
        Type::Double,
        Type::Double,
        Type::Double,
    ],
};

const WINDOW_TABLE: TableSchema = TableSchema {
    header: "start,vertices,vertices_added,vertices_removed,edges,edges_added,edges_removed",
    types: &[Type::Double, Type::Int, Type::Int, Type::Int, Type::Int, Type::Int, Type::Int],
};

const fn create_structure_signature(
    name: &'static str,
    help: &'static str,
    return_type: fn() -> Type,
    run: fn(&AlgorithmContext<'_>) -> Result<AlgorithmOutput>,
) -> Signature {
    Signature { name, category: Category::Structure, help, parameters: &[V_TYPE_SET, E_TYPE_SET], return_type, run }
}

pub(super) const SIGNATURES: &[Signature] = &[
    create_structure_signature(
        "graph_summary",
        "Computes the counts, density, degrees, components and clustering coefficients.",
        || SUMMARY_TABLE.get_row_type(),
        run_graph_summary,
    ),
    create_structure_signature(
        "diameter",
        "Finds the exact diameter: the maximum hop count of a shortest path.",
        || Type::Int,
        run_diameter,
    ),
    create_structure_signature(
        "persistence",
        "Finds the fewest edges whose removal raises the diameter.",
        || Type::Int,
        run_persistence,
    ),
    create_structure_signature(
        "graphlets",
        "Counts each kind of connected subgraph on three and on four vertices.",
        get_graphlet_type,
        run_graphlets,
    ),
    Signature {
        name: "graph_changes",
        category: Category::Structure,
        help: "Counts the vertices and edges that are active, added and removed in each time window.",
        parameters: &[
            V_TYPE_SET,
            E_TYPE_SET,
            TIME,
            P::new("window", Float, "The length of a window; in seconds for a DATETIME"),
            P::new("start_time", Float, "When the first window starts; at the first edge if omitted"),
            FILE_PATH,
        ],
        return_type: || WINDOW_TABLE.get_return_type(),
        run: run_graph_changes,
    },
];

fn compute_ratio(numerator: f64, denominator: f64) -> f64 {
    if denominator > 0.0 { numerator / denominator } else { 0.0 }
}

fn format_histogram(degrees: impl Iterator<Item = usize>) -> PrintedValue {
    let counts = degrees.sorted_unstable().dedup_with_count();
    let entries = counts.map(|(count, degree)| (Value::Int(degree as i64), Value::Int(count as i64)));
    PrintedValue::Value(Type::new_map(Type::Int, Type::Int), Value::new_map(entries))
}

fn run_graph_summary(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (undirected_graph, simple_graph, outgoing, incoming) =
        (graph.get_undirected()?, graph.get_simple()?, graph.get_outgoing()?, graph.get_incoming()?);
    let (vertex_count, rows) = (undirected_graph.len(), 0..undirected_graph.len());
    let count_loops = |row: usize| undirected_graph.find_entries(row as u32, row as u32).len();
    let degrees = rows.clone().map(|row| undirected_graph.get_degree(row) + count_loops(row)).collect_vec();
    let (degree_sum, max_degree) = (degrees.iter().sum::<usize>(), degrees.iter().copied().max().unwrap_or(0));
    let sizes =
        VertexPartition::new(&graph, find_weak_components(call.context, &undirected_graph)?).compute_group_sizes();
    let largest_size = sizes.iter().map(|&(_, size)| size as usize).max().unwrap_or(0);
    let arc_counts = get_degree_ordered_graph(call, &graph)?.count_arcs_among_neighbors(call.context, None)?;
    let closed_arc_count = arc_counts.iter().sum::<u64>() as usize;
    let possible_arc_count =
        rows.clone().map(|row| simple_graph.get_degree(row) as f64).map(|degree| degree * (degree - 1.0)).sum();
    let clustering_sum =
        rows.clone().map(|row| compute_clustering_coefficient(arc_counts[row], simple_graph.get_degree(row))).sum();
    let distinct_out_degrees =
        rows.clone().map(|row| outgoing.get_neighbors(row).iter().dedup().filter(|&&v| v as usize != row).count());

    let counts = [
        vertex_count,
        degree_sum / 2,
        rows.clone().map(count_loops).sum(),
        max_degree,
        sizes.len(),
        largest_size,
        closed_arc_count / 6,
    ];
    let (n, adjacent_pair_count) = (vertex_count as f64, distinct_out_degrees.sum::<usize>() as f64);
    let ratios = [
        compute_ratio(adjacent_pair_count, n * (n - 1.0)),
        compute_ratio(degree_sum as f64, n),
        compute_ratio(closed_arc_count as f64, possible_arc_count),
        compute_ratio(clustering_sum, n),
    ];
    let fields =
        Value::new_tuple(counts.map(|count| Value::Int(count as i64)).into_iter().chain(ratios.map(Value::from)));
    let mut output = AlgorithmOutput::from_value(call, "summary", SUMMARY_TABLE.get_row_type(), fields);
    output.print_object([
        ("degrees", format_histogram(degrees.into_iter())),
        ("in_degrees", format_histogram(rows.clone().map(|row| incoming.get_degree(row)))),
        ("out_degrees", format_histogram(rows.map(|row| outgoing.get_degree(row)))),
    ]);
    Ok(output)
}

fn run_diameter(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (diameter, is_connected) = compute_diameter(call.context, &*call.select_subgraph("")?.get_undirected()?)?;
    let mut output = AlgorithmOutput::from_value(call, "diameter", Type::Int, Value::Int(diameter as i64));
    output.print_value("connected", PrintedValue::Value(Type::Bool, is_connected.into()));
    Ok(output)
}

fn run_persistence(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let simple_graph = call.select_subgraph("")?.get_simple()?;
    check_size_limit(
        simple_graph.targets.len() / 2,
        MAX_PERSISTENCE_EDGES,
        "edges",
        "Use min_cut, which bounds it from above.",
    )?;
    Ok(AlgorithmOutput::from_value(
        call,
        "persistence",
        Type::Int,
        Value::Int(compute_persistence(call.context, &simple_graph)? as i64),
    ))
}

fn get_graphlet_type() -> Type {
    Type::new_tuple(GRAPHLET_NAMES.map(|name| (name, Type::UInt)))
}

fn run_graphlets(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let simple_graph = graph.get_simple()?;
    check_size_limit(
        simple_graph.targets.len() / 2,
        MAX_GRAPHLET_EDGES,
        "edges",
        "Use graph_summary for the triangles.",
    )?;
    let counts = count_graphlets(call.context, &simple_graph, &*get_degree_ordered_graph(call, &graph)?)?;
    let Ok(counts) = counts.into_iter().map(u64::try_from).collect::<Result<Vec<_>, _>>() else {
        bail_invalid!(
            "A graphlet count exceeds the range of UINT. Exclude the highest-degree vertices with vertex_filter."
        );
    };
    Ok(AlgorithmOutput::from_value(
        call,
        "graphlets",
        get_graphlet_type(),
        Value::new_tuple(counts.into_iter().map(Value::UInt)),
    ))
}

fn run_graph_changes(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, window_length) = (
        call.select_subgraph(&call.get_required_string("time_attribute")?)?,
        call.get_required_argument("window")?.to::<f64>(),
    );
    if !(window_length > 0.0 && window_length.is_finite()) {
        return Err(invalid_argument("window", "must be above 0"));
    }
    let weighted_edges = graph.get_edge_list()?;
    let find_earliest_time = || weighted_edges.iter().map(|edge| edge.weight).fold(f64::INFINITY, f64::min);
    let start_time =
        call.get_required_argument("start_time").map_or_else(|_| find_earliest_time(), |start_time| start_time.to());
    let (mut vertices, mut edges, mut window_count) = (Vec::new(), Vec::new(), 0);
    call.context.reserve_for::<[(u64, u32); 3]>(weighted_edges.len())?;
    for (edge, &orientation) in
        weighted_edges.iter().zip(graph.get_edge_orientations()?.iter()).filter(|(edge, _)| edge.weight >= start_time)
    {
        let window = ((edge.weight - start_time) / window_length) as u32;
        let (from, to) = if orientation != EdgeOrientation::Forward && edge.to < edge.from {
            (edge.to, edge.from)
        } else {
            (edge.from, edge.to)
        };
        vertices.extend([from, to].map(|endpoint| (u64::from(endpoint), window)));
        edges.push((u64::from(from) << 32 | u64::from(to), window));
        window_count = window_count.max(window as usize + 1);
    }
    check_size_limit(window_count, MAX_WINDOWS, "windows", "Use a longer window.")?;
    let (vertices, edges) = (
        compute_window_diffs(call.context, vertices, window_count)?,
        compute_window_diffs(call.context, edges, window_count)?,
    );
    let format_row = |window: usize| {
        let counts = [vertices[window], edges[window]]
            .into_iter()
            .flat_map(|diff| [diff.present_count, diff.added_count, diff.removed_count]);
        Value::new_tuple(
            [(start_time + window as f64 * window_length).into()]
                .into_iter()
                .chain(counts.map(|count| Value::Int(count as i64))),
        )
    };
    Ok(WINDOW_TABLE.build_output(call, "windows", usize::MAX, (0..window_count).map(format_row)))
}
