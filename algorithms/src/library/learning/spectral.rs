//! The queries on the spectrum and the cuts of a directed graph.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_learning::spectral::{self, NonlinearOptions, Spectrum};
use oncilla_storage::{Column, Csr, Result, Type, Value, VertexId, bail_invalid};

use super::input::{LearningInput, REDUCE_GRAPH_HINT, get_seed};
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::community::strong_components::find_strong_components;
use crate::library::check_size_limit;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::ParallelCsr;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

const MAX_ARCS: usize = 10_000_000;
/// The default teleport probability for a graph that is not strongly connected.
const DEFAULT_TELEPORT: f64 = 0.05;

const LARGEST_SCC: P =
    P::new("largest_scc", Bool, "Whether to use only the largest strong component").with_default("false");
const DIMENSION: P = P::new("dimension", Int, "The number of coordinates per vertex").with_default("1");
const CUT_ATTRIBUTE: P =
    P::new("cut_attribute", Destination, "The attribute that stores whether a vertex is in the cut");

#[rustfmt::skip]
pub(super) const NONLINEAR: Signature = Signature {
    name: "nonlinear_laplacian",
    category: Category::Learning,
    help: "Orders the vertices along the flow of the arcs, and finds a set that few arcs leave.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET, WEIGHT, LARGEST_SCC, DIMENSION,
        P::new("starts", Int, "The number of random initial vectors").with_default("8"),
        P::new("start_attribute", VertexAttribute,
            "A numeric attribute that holds the initial vector, instead of random ones"),
        MAXIMUM_ITERATION.with_default("2000"),
        P::new("step", Float, "The step size of the descent").with_default("0.5"),
        RANDOM_STATE, PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, CUT_ATTRIBUTE, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Double.into_list()),
    run: run_nonlinear_laplacian,
};

#[rustfmt::skip]
pub(super) const CHUNG: Signature = Signature {
    name: "chung_laplacian",
    category: Category::Learning,
    help: "Orders and cuts the vertices by the spectrum of a random walk along the arcs.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET, WEIGHT, LARGEST_SCC, DIMENSION,
        P::new("teleport", Float, "The teleport probability; if omitted, 0 if strongly connected and else 0.05"),
        RANDOM_STATE, PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, CUT_ATTRIBUTE, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Double.into_list()),
    run: run_chung_laplacian,
};

pub(super) const CONDUCTANCE: Signature = Signature {
    name: "conductance",
    category: Category::Learning,
    help: "Computes the conductance of a vertex set, by its outgoing and by its incoming arcs.",
    parameters: &[P::new("members", Vertices, "The vertex set"), V_TYPE_SET, E_TYPE_SET, WEIGHT, LARGEST_SCC],
    return_type: || Type::Double,
    run: run_conductance,
};

/// The vertices that have an arc, their arcs without self-loops, and whether each reaches every other.
fn load_digraph<'a>(call: &AlgorithmContext<'a>) -> Result<(LearningInput<'a>, Csr, bool)> {
    let input = LearningInput::new(call, "")?;
    let adjacency = input.graph.get_outgoing()?;
    check_size_limit(adjacency.targets.len(), MAX_ARCS, "arcs", REDUCE_GRAPH_HINT)?;
    let arcs =
        adjacency.merge_parallel_edges(call.context, false, |from, to, weight| from != to as usize && weight != 0.0)?;
    let components = find_strong_components(call.context, [&arcs, &arcs.transpose(call.context, arcs.len())?])?;
    let mut has_arc = vec![false; arcs.len()];
    for from in 0..arcs.len() {
        has_arc[from] |= arcs.get_degree(from) > 0;
        arcs.get_neighbors(from).iter().for_each(|&to| has_arc[to as usize] = true);
    }
    let sizes = components.iter().counts();
    let ordered_components =
        input.graph.get_id_order()?.sorted_indices.iter().map(|&vertex| components[vertex as usize]).collect_vec();
    let largest_component = ordered_components
        .into_iter()
        .min_by_key(|component| Reverse(sizes[component]))
        .expect("there is at least one vertex");
    let input = input.retain_vertices(|vertex| {
        has_arc[vertex] && (!call.get_bool("largest_scc") || components[vertex] == largest_component)
    });
    let graph = input.build_matrix(&adjacency, false)?;
    if graph.entry_count() == 0 {
        bail_invalid!(
            "There is no arc between two vertices{}.",
            if call.get_bool("largest_scc") { " of one strong component" } else { "" }
        );
    }
    let is_strongly_connected = input.vertices.len() == sizes[&largest_component];
    Ok((input, graph, is_strongly_connected))
}

fn get_dimension(call: &AlgorithmContext<'_>, graph: &Csr) -> Result<usize> {
    call.get_count_in_range("dimension", 1..=(graph.len() - 1).min(64))
}

fn read_initial_vector(input: &LearningInput<'_>) -> Result<Option<Vec<f64>>> {
    let attribute = input.call.get_string("start_attribute");
    if attribute.is_empty() {
        return Ok(None);
    }
    let (ty, values) = input.graph.read_attribute(&attribute, &input.vertices)?;
    if !ty.is_numeric() || !values.iter().all(|value| value.to::<f64>().abs() < 1e100) {
        return Err(invalid_argument("start_attribute", "must hold a finite number on every vertex"));
    }
    Ok(Some(values.iter().map(|value| value.to()).collect()))
}

fn run_nonlinear_laplacian(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (input, graph, is_strongly_connected) = load_digraph(call)?;
    let initial_vector = read_initial_vector(&input)?;
    let options = NonlinearOptions {
        initial_vector: initial_vector.as_deref(),
        dimension: get_dimension(call, &graph)?,
        start_count: call.get_count_in_range("starts", 1..=1024)?,
        max_steps: call.get_count_in_range("maximum_iteration", 1..=usize::MAX)?,
        step_size: call.get_float_in_range("step", 1e-6..=0.5)?,
        seed: get_seed(call),
    };
    let spectrum = spectral::compute_nonlinear_spectrum(call.context, &graph, &options)?;
    let mut output = build_spectrum_output(input, &spectrum);
    output.add_limit_notice(call, "maximum_iteration", spectrum.is_converged);
    if !is_strongly_connected {
        output
            .notices
            .push("The graph is not strongly connected, so the cut may have no outgoing arc. Try largest_scc.".into());
    }
    Ok(output)
}

fn run_chung_laplacian(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (input, graph, is_strongly_connected) = load_digraph(call)?;
    let teleport = match call.get_argument("teleport") {
        Value::Null => DEFAULT_TELEPORT * f64::from(u8::from(!is_strongly_connected)),
        _ => call.get_float_in_range("teleport", 0.0..=1.0)?,
    };
    if teleport == 0.0 && !is_strongly_connected {
        return Err(invalid_argument("teleport", "must be above 0, because the graph is not strongly connected"));
    }
    let spectrum =
        spectral::compute_chung_spectrum(call.context, &graph, teleport, get_dimension(call, &graph)?, get_seed(call))?;
    let mut output = build_spectrum_output(input, &spectrum);
    if !spectrum.is_converged {
        output.notices.push("The walk mixes too slowly for the eigenvectors to converge. Raise teleport.".into());
    }
    Ok(output)
}

fn build_spectrum_output(input: LearningInput<'_>, spectrum: &Spectrum) -> AlgorithmOutput {
    let (call, mut output) = (&input.call, AlgorithmOutput::default());
    let get_coordinates =
        |vertex: usize| Value::new_list(spectrum.coordinates.iter().map(|values| values[vertex].into()));
    if call.should_print() {
        let get_printed_ids = |vertices: &[u32]| input.get_ids(call.apply_print_limit(vertices));
        output.print_object([
            ("eigenvalue", PrintedValue::from_float(spectrum.eigenvalues[0])),
            ("eigenvalues", PrintedValue::from_list(Type::Double, spectrum.eigenvalues.iter().copied())),
            ("conductance", PrintedValue::from_float(spectrum.conductance)),
            ("forward_arc_share", PrintedValue::from_float(spectrum.forward_fraction)),
            ("vertex_count", PrintedValue::from_count(input.vertices.len())),
            ("cut_size", PrintedValue::from_count(spectrum.cut.len())),
            ("cut", PrintedValue::from_list(Type::VERTEX, get_printed_ids(&spectrum.cut))),
        ]);
        let printed_vertices = get_printed_ids(&spectrum.ordering);
        let vectors = spectrum.ordering[..printed_vertices.len()]
            .iter()
            .map(|&vertex| get_coordinates(vertex as usize))
            .collect();
        output.print_value(
            "ordering",
            PrintedValue::from_vertex_ids(printed_vertices).with_column("embedding", Type::Double.into_list(), vectors),
        );
    }
    let (attribute, vertex_count) = (call.get_string("cut_attribute"), input.vertices.len());
    if !attribute.is_empty() {
        let values: Column =
            (0..vertex_count as u32).map(|vertex| spectrum.cut.binary_search(&vertex).is_ok()).collect();
        output.writes.push(WriteBack::VertexAttribute {
            attribute,
            vertices: input.vertices.clone(),
            ty: Type::Bool,
            values,
        });
    }
    if call.needs_all_results() {
        output.write_vertex_values(
            call,
            "Vertex_ID,Embedding",
            input.vertices,
            Type::Double.into_list(),
            (0..vertex_count).map(get_coordinates).collect(),
        );
    }
    output
}

fn run_conductance(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let members: Vec<VertexId> = call.get_vertices("members")?.into_iter().sorted().collect();
    let (input, graph, _) = load_digraph(call)?;
    let is_member = input.vertices.iter().map(|vertex| members.binary_search(vertex).is_ok()).collect_vec();
    let Some(conductance) = spectral::compute_conductance(&graph, &is_member) else {
        return Err(invalid_argument("members", "must hold some of the vertices that have arcs, but not all"));
    };
    let min_conductance = conductance.outgoing.min(conductance.incoming);
    let mut output = AlgorithmOutput { return_value: min_conductance.into(), ..AlgorithmOutput::default() };
    let values = [
        ("conductance", min_conductance),
        ("out_conductance", conductance.outgoing),
        ("in_conductance", conductance.incoming),
    ];
    output.print_object(values.map(|(key, value)| (key, PrintedValue::from_float(value))));
    Ok(output)
}
