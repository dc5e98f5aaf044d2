//! The queries that measure neighborhood density: cores and triangles.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, VertexId};

use super::coloring::build_vertex_set_output;
use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::cores::compute_core_numbers;
use crate::kernels::community::triangles::{DegreeOrderedGraph, compute_clustering_coefficient};
use crate::output::VertexScores;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

const TRIANGLES: Signature = Signature {
    name: "tri_count",
    category: Category::Community,
    help: "Counts the triples of mutually adjacent vertices.",
    parameters: &[V_TYPE, E_TYPE],
    return_type: || Type::Int,
    run: run_triangle_count,
};

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "kcore",
        category: Category::Community,
        help: "Finds each vertex's core number: the maximum k for which it lies in a subgraph of minimum degree k.",
        parameters: &[
            V_TYPE, E_TYPE, P::new("k_min", Int, "The first level to print").with_default("0"),
            P::new("k_max", Int, "Higher core numbers are clamped to this; negative for no limit").with_default("-1"),
            PRINT_RESULTS,
            RESULT_ATTRIBUTE, FILE_PATH,
            P::new("print_all_k", Bool, "Whether to print the core of each level").with_default("false"),
            P::new("show_shells", Bool,
                "Whether to print, for each level, the vertices with exactly that core number").with_default("false"),
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Int),
        run: run_kcore,
    },
    Signature {
        name: "cycle_component",
        category: Category::Paths,
        help: "Finds the vertices that lie on a cycle or between cycles, when direction is ignored.",
        parameters: &[V_TYPE, E_TYPE, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH],
        return_type: || Type::VertexSet,
        run: run_cycle_component,
    },
    TRIANGLES,
    Signature { name: "tri_count_fast", ..TRIANGLES },
    Signature {
        name: "lcc",
        category: Category::Community,
        help: "Ranks vertices by the fraction of the possible edges between their neighbors that exist.",
        parameters: &[V_TYPE, E_TYPE, TOP_K, PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH, DISPLAY_EDGES],
        return_type: VertexScores::get_return_type,
        run: run_local_clustering,
    },
];

/// The vertices whose core number satisfies `predicate`, in id order.
fn select_by_core_number(
    graph: &Subgraph<'_>,
    cores: &[u32],
    predicate: impl Fn(usize) -> bool,
) -> Result<Vec<VertexId>> {
    let order = graph.get_id_order()?;
    Ok(graph.vertices.get_ids(
        &order.sorted_indices.iter().copied().filter(|&v| predicate(cores[v as usize] as usize)).collect_vec(),
    ))
}

fn run_kcore(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, max_core, mut output) =
        (call.select_subgraph("")?, call.get_limit("k_max"), AlgorithmOutput::default());
    let mut cores = compute_core_numbers(call.context, &*graph.get_simple()?)?;
    cores.iter_mut().for_each(|core| *core = max_core.min(*core as usize) as u32);
    let highest_core = cores.iter().max().map_or(0, |&core| core as usize);
    if call.should_print() {
        for level in call.get_argument("k_min").to::<i64>().max(0) as usize..=highest_core {
            for (flag_parameter, key, max_level) in
                [("show_shells", "shells", level), ("print_all_k", "members", highest_core)]
            {
                if call.get_bool(flag_parameter) {
                    let vertices = select_by_core_number(&graph, &cores, |core| (level..=max_level).contains(&core))?;
                    output.print_object([
                        ("k", PrintedValue::from_count(level)),
                        (key, PrintedValue::from_vertices_with_attributes(vertices)),
                    ]);
                }
            }
            call.context.check_limits()?;
        }
        let max_core_vertices = select_by_core_number(&graph, &cores, |core| core == highest_core)?;
        let core_size = max_core_vertices.len();
        let printed_core = PrintedValue::from_vertices_with_attributes(max_core_vertices).with_column(
            "@sum_core",
            Type::Int,
            vec![highest_core as i64; core_size].into(),
        );
        output.print_object([
            ("k", PrintedValue::from_count(highest_core)),
            ("core_size", PrintedValue::from_count(core_size)),
            ("max_core", printed_core),
        ]);
    }
    if call.needs_all_results() {
        output.write_vertex_values(
            call,
            "Vertex,Core",
            graph.vertices.ids().to_vec(),
            Type::Int,
            cores.into_iter().map(i64::from).collect(),
        );
    }
    Ok(output)
}

fn run_cycle_component(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, attribute) = (call.select_subgraph("")?, call.get_string("result_attribute"));
    let vertices =
        select_by_core_number(&graph, &compute_core_numbers(call.context, &*graph.get_simple()?)?, |core| core >= 2)?;
    let mut output = build_vertex_set_output(call, "Start", "Vertex_ID_In_cycle", vertices.clone());
    if !attribute.is_empty() {
        let values = Column::repeat(&Value::Bool(true), vertices.len());
        output.writes.push(WriteBack::VertexAttribute { attribute, vertices, ty: Type::Bool, values });
    }
    output.prints.push(PrintedValue::create_literal_object("tg_cycle_component works!"));
    Ok(output)
}

pub(super) fn get_degree_ordered_graph(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
) -> Result<Arc<DegreeOrderedGraph>> {
    graph.get_or_build_view("by degree", || DegreeOrderedGraph::new(call.context, &*graph.get_simple()?))
}

fn run_triangle_count(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let triangle_count = get_degree_ordered_graph(call, &call.select_subgraph("")?)?.count_triangles(call.context)?;
    Ok(AlgorithmOutput::from_value(call, "num_triangles", Type::Int, Value::Int(triangle_count as i64)))
}

fn run_local_clustering(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let graph = call.select_subgraph("")?;
    let (ordered_graph, simple_graph) = (get_degree_ordered_graph(call, &graph)?, graph.get_simple()?);
    let get_directions = || {
        graph.get_or_build_view("directions", || {
            ordered_graph.count_edge_directions(call.context, &*graph.get_outgoing()?)
        })
    };
    let directions = (!graph.is_symmetric()).then(get_directions).transpose()?;
    let arcs = ordered_graph.count_arcs_among_neighbors(call.context, directions.as_deref().map(Vec::as_slice))?;
    let scores = arcs
        .into_iter()
        .enumerate()
        .map(|(vertex, arc_count)| compute_clustering_coefficient(arc_count, simple_graph.get_degree(vertex)));
    VertexScores::from_values(&graph, scores).build_output_with_edges(call, "Start.@sum_lcc", "Vertex_ID,lcc")
}
