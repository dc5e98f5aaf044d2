//! The queries that store random graphs.

use itertools::Itertools;
use oncilla_learning::generators::{Generator, rewire_edges};
use oncilla_learning::random::create_rng;
use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::input::{LearningInput, get_seed};
use crate::context::AlgorithmContext;
use crate::library::parameters::*;
use crate::output::write_back::learning::LearningResult;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

const MAX_VERTICES: usize = 100_000_000;
const MAX_EDGES: usize = 1_000_000_000;

#[rustfmt::skip]
pub(super) const GENERATE: Signature = Signature {
    name: "generate_graph",
    category: Category::Learning,
    help: "Adds a random graph as a new vertex type and a new edge type.",
    parameters: &[
        P::new("generator", Str, "forest_fire, barabasi_albert, erdos_renyi, rmat or small_world"),
        P::new("vertex_type", Destination, "The vertex type to create, with INT ids from 0"),
        P::new("edge_type", Destination, "The edge type to create"),
        P::new("vertices", Int, "The number of vertices").with_default("1000"),
        P::new("edges", Int, "erdos_renyi, rmat: the arc count, by default 4 per vertex. forest_fire: its limit, by \
            default 100 per vertex"),
        P::new("links", Int, "barabasi_albert: the edges of a new vertex. \
                small_world: the neighbors on each side").with_default("3"),
        P::new("forward", Float, "forest_fire: the probability of burning one more out-neighbor").with_default("0.3"),
        P::new("backward", Float, "forest_fire: the probability of burning one more in-neighbor").with_default("0.2"),
        P::new("a", Float, "rmat: the probability of the top left quadrant").with_default("0.57"),
        P::new("b", Float, "rmat: the probability of the top right quadrant").with_default("0.19"),
        P::new("c", Float, "rmat: the probability of the bottom left quadrant").with_default("0.19"),
        P::new("rewiring", Float, "small_world: the probability that an edge is rewired").with_default("0.1"),
        P::new("directed", Bool,
            "Whether the edge type is directed; if not, opposite arcs merge").with_default("false"),
        RANDOM_STATE,
    ],
    return_type: || Type::Int,
    run: run_generate_graph,
};

#[rustfmt::skip]
pub(super) const REWIRE: Signature = Signature {
    name: "rewire",
    category: Category::Learning,
    help: "Copies the edges to a new undirected edge type, and moves some of them to random non-adjacent pairs.",
    parameters: &[
        P::new("edge_type", Destination, "The edge type to create"),
        P::new("moves", Int, "The number of times that a random edge is moved").with_default("100"),
        V_TYPE_SET, E_TYPE_SET, RANDOM_STATE,
    ],
    return_type: || Type::Int,
    run: run_rewire,
};

fn parse_generator(call: &AlgorithmContext<'_>, vertex_count: usize) -> Result<Generator> {
    let get_edge_count = |default_per_vertex: usize| match call.get_argument("edges") {
        Value::Null => Ok((default_per_vertex * vertex_count).min(MAX_EDGES)),
        _ => call.get_count_in_range("edges", 1..=MAX_EDGES),
    };
    let get_probability = |name| call.get_float_in_range(name, 0.0..=1.0);
    let (edges_per_vertex, probabilities) = (
        call.get_count_in_range("links", 1..=MAX_EDGES / vertex_count)?,
        [get_probability("a")?, get_probability("b")?, get_probability("c")?],
    );
    if probabilities.iter().sum::<f64>() > 1.0 {
        bail_invalid!("The probabilities a, b and c add up to more than 1.");
    }
    let (forward_probability, backward_probability) =
        (call.get_float_in_range("forward", 0.0..=0.99)?, call.get_float_in_range("backward", 0.0..=0.99)?);
    let generators = [
        (
            "forest_fire",
            Generator::ForestFire { forward_probability, backward_probability, max_edge_count: get_edge_count(100)? },
        ),
        ("barabasi_albert", Generator::BarabasiAlbert { edges_per_vertex }),
        ("erdos_renyi", Generator::ErdosRenyi { edge_count: get_edge_count(4)? }),
        ("rmat", Generator::Rmat { edge_count: get_edge_count(4)?, probabilities }),
        ("small_world", Generator::SmallWorld { edges_per_vertex, rewiring_probability: get_probability("rewiring")? }),
    ];
    call.get_choice("generator", &generators)
}

fn build_graph_output(edge_count: usize, result: LearningResult) -> AlgorithmOutput {
    let mut output = AlgorithmOutput { return_value: Value::Int(edge_count as i64), ..AlgorithmOutput::default() };
    output.print_value("edges", PrintedValue::from_count(edge_count));
    output.writes.push(WriteBack::Learned(result));
    output
}

fn run_generate_graph(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (vertex_type, edge_type, is_directed) =
        (call.get_required_string("vertex_type")?, call.get_required_string("edge_type")?, call.get_bool("directed"));
    let vertex_count = call.get_count_in_range("vertices", 2..=MAX_VERTICES)? as u32;
    let mut edges = parse_generator(call, vertex_count as usize)?.generate_arcs(
        call.context,
        vertex_count,
        &mut create_rng(get_seed(call), 0),
    )?;
    if !is_directed {
        edges.iter_mut().for_each(|(u, v)| (*u, *v) = (*u.min(v), *u.max(v)));
        rayon::slice::ParallelSliceMut::par_sort_unstable(&mut edges[..]);
        edges.dedup();
    }
    Ok(build_graph_output(
        edges.len(),
        LearningResult::Graph { vertex_type, vertex_count, edge_type, is_directed, edges },
    ))
}

fn run_rewire(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (edge_type, move_count) =
        (call.get_required_string("edge_type")?, call.get_count_in_range("moves", 0..=MAX_EDGES)?);
    let input = LearningInput::new(call, "")?;
    let edges =
        input.build_undirected_matrix()?.weighted_entries().filter(|(u, v, _)| u < v).map(|(u, v, _)| (u, v)).collect();
    let edges =
        rewire_edges(call.context, input.vertices.len() as u32, edges, move_count, &mut create_rng(get_seed(call), 0))?;
    let edges = edges.into_iter().map(|(u, v)| (input.vertices[u as usize], input.vertices[v as usize])).collect_vec();
    Ok(build_graph_output(edges.len(), LearningResult::Edges { edge_type, edges }))
}
