//! The shortest path queries.

use std::sync::Arc;

use oncilla_storage::{Error, ErrorKind, Result, Type, Value, bail_invalid};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::NONE;
use crate::kernels::paths::bellman_ford::run_bellman_ford;
use crate::kernels::paths::breadth_first::run_bfs;
use crate::kernels::paths::delta_stepping::DeltaStepping;
use crate::kernels::paths::locality::LocalityOrder;
use crate::kernels::paths::multi_source_bfs::compute_max_eccentricity;
use crate::kernels::paths::single_pair_shortest_path::{BidirectionalDistances, trace_path};
use crate::output::Paths;
use crate::output::distances::SourceDistances;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::{Csr, Subgraph};
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The code of the exception that TigerGraph's query raises.
const NEGATIVE_CYCLE_CODE: i64 = 40999;
/// A bidirectional search may read `.0` entries plus the graph size divided by `.1`. Past that, Δ-stepping is faster.
const BIDIRECTIONAL_BUDGET: (usize, usize) = (1 << 15, 64);

const UNLIMITED_PRINT_LIMIT: P = PRINT_LIMIT.with_default("-1");
const EPSILON: P = create_unused_parameter("epsilon", Float);

fn get_hop_map_type() -> Type {
    Type::new_map(Type::VERTEX, Type::Int)
}

fn get_distance_map_type() -> Type {
    Type::new_map(Type::VERTEX, Type::Double)
}

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "bfs",
        category: Category::Paths,
        help: "Finds the vertices within a hop limit of a source, through vertices of any type.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("max_hops", Int, "The maximum number of hops; negative for no limit").with_default("10"),
            SOURCE.with_name("v_start"), PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH, DISPLAY_EDGES.with_default("true"),
        ],
        return_type: get_hop_map_type,
        run: run_bfs_levels,
    },
    Signature {
        name: "shortest_ss_no_wt",
        category: Category::Paths,
        help: "Finds a path with the fewest edges from one vertex to each that it reaches.",
        parameters: &[
            SOURCE, V_TYPE_SET, E_TYPE_SET, UNLIMITED_PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
            DISPLAY_EDGES,
        ],
        return_type: get_hop_map_type,
        run: run_unweighted_paths,
    },
    Signature {
        name: "shortest_ss_pos_wt",
        category: Category::Paths,
        help: "Finds the minimum total weight from one vertex to each that it reaches. No weight may be negative.",
        parameters: &[
            SOURCE, V_TYPE_SET, E_TYPE_SET, WEIGHT, WEIGHT_TYPE, EPSILON, PRINT_RESULTS, UNLIMITED_PRINT_LIMIT,
            DISPLAY_EDGES,
            RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: get_distance_map_type,
        run: run_weighted_distances,
    },
    Signature {
        name: "shortest_ss_pos_wt_tb",
        category: Category::Paths,
        help: "Finds a minimum-weight path from each reached vertex back to the source. No weight may be negative.",
        parameters: &[
            SOURCE, V_TYPE_SET, E_TYPE_SET, WEIGHT, WEIGHT_TYPE, EPSILON, PRINT_RESULTS, UNLIMITED_PRINT_LIMIT,
            create_unused_parameter("display_edges", Bool), RESULT_ATTRIBUTE, FILE_PATH,
            create_unused_parameter("write_size", Int),
        ],
        return_type: get_distance_map_type,
        run: run_paths_to_source,
    },
    Signature {
        name: "shortest_ss_any_wt",
        category: Category::Paths,
        help: "Finds a minimum-weight path from one vertex to each that it reaches, where weights may be negative.",
        parameters: &[
            SOURCE, V_TYPE_SET, E_TYPE_SET, WEIGHT, WEIGHT_TYPE, UNLIMITED_PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE,
            FILE_PATH, DISPLAY_EDGES,
        ],
        return_type: get_distance_map_type,
        run: run_any_weight_paths,
    },
    Signature {
        name: "astar",
        category: Category::Paths,
        help: "Finds a minimum-weight path between two vertices.",
        parameters: &[
            SOURCE.with_name("source_vertex"), P::new("target_vertex", Vertex, "The vertex to end at"), E_TYPE_SET,
            WEIGHT_TYPE, create_unused_parameter("latitude", Str), create_unused_parameter("longitude", Str), WEIGHT,
            P::new("print_stats", Bool, "Whether to print the path").with_default("false"),
        ],
        return_type: Paths::get_path_type,
        run: run_single_pair,
    },
    Signature {
        name: "estimate_diameter",
        category: Category::Paths,
        help: "Bounds the diameter from below by searching from a few vertices.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("seed_set_length", Int,
                "The number of vertices, the first in id order, to search from").with_default("10"), PRINT_RESULTS,
            FILE_PATH, P::new("print_stats", Bool, "Whether to print those vertices").with_default("false"),
        ],
        return_type: || Type::Int,
        run: run_estimate_diameter,
    },
    Signature {
        name: "max_BFS_depth",
        category: Category::Paths,
        help: "Returns the maximum hop count from one vertex to any that it reaches.",
        parameters: &[SOURCE, E_TYPE_SET],
        return_type: || Type::Int,
        run: run_eccentricity,
    },
];

/// One value per vertex, in the renumbered order that the search ran on.
struct SearchResult<T> {
    locality: Arc<LocalityOrder>,
    values: Vec<T>,
}

impl<T: Copy> SearchResult<T> {
    fn get_value(&self, vertex: u32) -> T {
        self.values[self.locality.new_indices[vertex as usize] as usize]
    }

    fn restore_order(&self) -> Vec<T> {
        self.locality.restore_order(&self.values)
    }
}

impl SearchResult<u32> {
    fn to_source_distances<'a>(&self, graph: &'a Subgraph<'a>, source: u32) -> Result<SourceDistances<'a>> {
        let distances =
            self.restore_order().into_iter().map(|hops| if hops == NONE { f64::INFINITY } else { hops.into() });
        SourceDistances::new(graph, source, distances.collect(), Type::Int)
    }
}

fn get_locality_order(call: &AlgorithmContext<'_>, graph: &Subgraph<'_>) -> Result<Arc<LocalityOrder>> {
    graph.get_or_build_view("locality", || LocalityOrder::new(call.context, &*graph.get_outgoing()?))
}

fn compute_hops(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    source: u32,
    max_hops: usize,
) -> Result<(SearchResult<u32>, bool)> {
    let locality = get_locality_order(call, graph)?;
    let get_local_view = |layout, get_csr: &dyn Fn() -> Result<Arc<Csr>>| {
        graph.get_or_build_view(layout, || locality.renumber_graph(call.context, &*get_csr()?))
    };
    let outgoing = get_local_view("local outgoing", &|| graph.get_outgoing())?;
    let incoming = if graph.is_symmetric() {
        Arc::clone(&outgoing)
    } else {
        get_local_view("local incoming", &|| graph.get_incoming())?
    };
    let (values, is_complete) =
        run_bfs(call.context, [&outgoing, &incoming], locality.new_indices[source as usize], max_hops)?;
    Ok((SearchResult { locality, values }, is_complete))
}

fn has_negative_weight(graph: &Subgraph<'_>) -> Result<bool> {
    Ok(*graph.get_or_build_view("has a negative weight", || Ok(graph.get_outgoing()?.has_negative_weight()))?)
}

fn check_no_negative_weight(graph: &Subgraph<'_>) -> Result<()> {
    if has_negative_weight(graph)? {
        bail_invalid!("A weight is negative. Use shortest_ss_any_wt, which allows that.");
    }
    Ok(())
}

fn compute_weighted_distances(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    source: u32,
    target: Option<u32>,
) -> Result<SearchResult<f64>> {
    check_no_negative_weight(graph)?;
    let locality = get_locality_order(call, graph)?;
    let delta_stepping = graph.get_or_build_view("delta stepping", || {
        locality.renumber_graph(call.context, &*graph.get_outgoing()?).map(DeltaStepping::new)
    })?;
    let get_new_index = |vertex: u32| locality.new_indices[vertex as usize];
    Ok(SearchResult {
        values: delta_stepping.compute_distances(call.context, get_new_index(source), target.map(get_new_index))?,
        locality,
    })
}

/// Calls `build_output` unless nothing is to be printed, stored or returned.
fn build_output_if_required(
    call: &AlgorithmContext<'_>,
    build_output: impl FnOnce() -> Result<AlgorithmOutput>,
) -> Result<AlgorithmOutput> {
    if call.should_print() || call.needs_all_results() { build_output() } else { Ok(AlgorithmOutput::default()) }
}

fn run_bfs_levels(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph_with_any_endpoints()?;
    let source = graph.get_argument_index("v_start")?;
    let (result, is_complete) = compute_hops(call, &graph, source, call.get_limit("max_hops"))?;
    let mut output = build_output_if_required(call, || {
        let source_distances = result.to_source_distances(&graph, source)?;
        let mut output = source_distances.build_output(call, ["Start", "Start.@sum_step"], None)?;
        if call.should_print_edges() {
            let get_level = |vertex| {
                graph
                    .vertices
                    .find_index(vertex)
                    .map_or(f64::NAN, |vertex_index| source_distances.distances[vertex_index as usize])
            };
            let vertices = graph
                .vertices
                .get_ids(&graph.get_id_order()?.sorted_indices)
                .into_iter()
                .filter(|&v| get_level(v).is_finite());
            let edges = vertices.flat_map(|vertex| graph.iter_outgoing_edges(vertex));
            output.print_value(
                "@@edge_set",
                PrintedValue::from_edges(
                    edges.filter(|edge| get_level(edge.source()) + 1.0 == get_level(edge.target())),
                ),
            );
        }
        Ok(output)
    })?;
    output.add_limit_notice(call, "max_hops", is_complete);
    Ok(output)
}

fn run_unweighted_paths(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let source = graph.get_argument_index("source")?;
    let ((result, _), path_option) =
        (compute_hops(call, &graph, source, usize::MAX)?, Some(("ResultSet.@path_list", true)));
    build_output_if_required(call, || {
        result.to_source_distances(&graph, source)?.build_output_with_edges(
            call,
            ["ResultSet", "ResultSet.@min_dis"],
            path_option,
        )
    })
}

fn select_weighted_input<'a>(call: &AlgorithmContext<'a>) -> Result<(Subgraph<'a>, u32)> {
    call.check_numeric_type("weight_type")?;
    let graph = call.select_weighted_subgraph()?;
    graph.get_argument_index("source").map(|source| (graph, source))
}

fn run_weighted_distances(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, source) = select_weighted_input(call)?;
    let result = compute_weighted_distances(call, &graph, source, None)?;
    build_output_if_required(call, || {
        SourceDistances::new(&graph, source, result.restore_order(), Type::Double)?.build_output_with_edges(
            call,
            ["component", "cost"],
            None,
        )
    })
}

fn run_paths_to_source(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, source) = select_weighted_input(call)?;
    let mut source_distances = SourceDistances::new(
        &graph,
        source,
        compute_weighted_distances(call, &graph, source, None)?.restore_order(),
        Type::Double,
    )?;
    source_distances.vertices.retain(|&vertex| vertex != source);
    source_distances.build_output(call, ["tmp", "cost"], Some(("p", false)))
}

fn run_any_weight_paths(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, source) = select_weighted_input(call)?;
    let distances = match has_negative_weight(&graph)? {
        true => run_bellman_ford(call.context, &*graph.get_outgoing()?, source)?,
        false => Some(compute_weighted_distances(call, &graph, source, None)?.restore_order()),
    };
    let message = "The source reaches a cycle of negative weight, so no shortest path exists.";
    let distances = distances.ok_or_else(|| Error::new(ErrorKind::Raised(NEGATIVE_CYCLE_CODE), message))?;
    let source_distances = SourceDistances::new(&graph, source, distances, Type::Double)?;
    let (keys, path_option) =
        (["component", "component.@min_path_heap.top().dist"], Some(("component.@path_list", true)));
    let mut output = source_distances.build_output_with_edges(call, keys, path_option)?;
    output
        .prints
        .insert(0, vec![("component.size()".to_owned(), PrintedValue::from_count(source_distances.vertices.len()))]);
    Ok(output)
}

/// The weight and the vertices of the shortest path.
fn find_shortest_path(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    endpoints @ [source, target]: [u32; 2],
) -> Result<(f64, Vec<u32>)> {
    check_no_negative_weight(graph)?;
    let (outgoing, incoming, ranks) = (graph.get_outgoing()?, graph.get_incoming()?, &graph.get_id_order()?.ranks);
    let trace_shortest_path = |get_distance: &dyn Fn(u32) -> f64| {
        Ok((get_distance(target), trace_path(call.context, &incoming, endpoints, get_distance, ranks)?))
    };
    let budget = BIDIRECTIONAL_BUDGET.0 + (outgoing.len() + outgoing.targets.len()) / BIDIRECTIONAL_BUDGET.1;
    match BidirectionalDistances::search_between(call.context, [&outgoing, &incoming], endpoints, budget)? {
        Some(bidirectional_distances) => trace_shortest_path(&|vertex| bidirectional_distances.get_distance(vertex)),
        None => compute_weighted_distances(call, graph, source, Some(target))
            .and_then(|result| trace_shortest_path(&|vertex| result.get_value(vertex))),
    }
}

fn run_single_pair(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.check_numeric_type("weight_type")?;
    let endpoints = [call.get_vertex("source_vertex")?, call.get_vertex("target_vertex")?];
    let graph = call.select_subgraph_by_edges(&endpoints, &call.get_string("weight_attribute"))?;
    let endpoints = [graph.get_argument_index("source_vertex")?, graph.get_argument_index("target_vertex")?];
    let ((total_weight, path), mut output) = (find_shortest_path(call, &graph, endpoints)?, AlgorithmOutput::default());
    if total_weight.is_infinite() {
        output.prints.push(PrintedValue::create_literal_object("No viable path found."));
        return Ok(output);
    }
    let path = graph.vertices.get_ids(&path);
    output.print_value("@@sum_total_dist", PrintedValue::from_float(total_weight));
    output.print_value("hop", PrintedValue::from_count(path.len() - 1));
    output.return_value = Value::new_list(path.iter().map(|&vertex| vertex.into()));
    if call.get_bool("print_stats") {
        let edges = path.windows(2).filter_map(|hop| {
            let parallel_edges = graph.iter_outgoing_edges(hop[0]).filter(|edge| edge.target() == hop[1]);
            parallel_edges.min_by(|&a, &b| graph.get_edge_weight(a).total_cmp(&graph.get_edge_weight(b)))
        });
        output.print_object([
            ("@@display_edge_set", PrintedValue::from_edges(edges)),
            ("tmp", PrintedValue::from_vertices_with_attributes(path.clone())),
        ]);
    }
    Ok(output)
}

fn run_estimate_diameter(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph_with_any_endpoints()?;
    let mut seeds = graph.sort_result_vertices()?;
    seeds.truncate(call.get_limit("seed_set_length"));
    let max_eccentricity = compute_max_eccentricity(call.context, &*graph.get_outgoing()?, &seeds)? as i64;
    let mut output = AlgorithmOutput::from_value(call, "diameter", Type::Int, max_eccentricity.into());
    if call.get_bool("print_stats") {
        output.prints.insert(
            0,
            vec![("start".to_owned(), PrintedValue::from_vertices_with_attributes(graph.vertices.get_ids(&seeds)))],
        );
    }
    output.export_rows(call, "Diameter", || vec![(Type::Int, vec![max_eccentricity].into())]);
    Ok(output)
}

fn run_eccentricity(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph_by_edges(&[call.get_vertex("source")?], "")?;
    let (result, _) = compute_hops(call, &graph, graph.get_argument_index("source")?, usize::MAX)?;
    let max_depth = result.values.into_iter().filter(|&hops| hops != NONE).max().unwrap_or(0);
    Ok(AlgorithmOutput { return_value: Value::Int(max_depth.into()), ..AlgorithmOutput::default() })
}
