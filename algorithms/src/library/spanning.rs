//! The minimum spanning tree and forest queries.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::paths::spanning::{find_spanning_forest, find_spanning_tree};
use crate::output::EdgeValues;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const TREE_EDGE_ATTRIBUTE: P =
    P::new("result_attribute", Destination, "The BOOL edge attribute that stores whether an edge is selected");

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "msf",
        category: Category::Paths,
        help: "Finds a minimum spanning forest: the minimum-weight edges that keep every component connected.",
        parameters: &[V_TYPE_SET, E_TYPE_SET, WEIGHT, WEIGHT_TYPE, PRINT_RESULTS, TREE_EDGE_ATTRIBUTE, FILE_PATH],
        return_type: || Type::Edge.into_list(),
        run: run_spanning_forest,
    },
    Signature {
        name: "mst",
        category: Category::Paths,
        help: "Finds a minimum spanning tree of the component of one vertex.",
        parameters: &[
            P::new("opt_source", Vertex, "The root of the tree; the first vertex if omitted"), V_TYPE_SET,
            E_TYPE_SET, WEIGHT, WEIGHT_TYPE,
            P::new("maximum_iteration", Int, "The maximum number of edges to add, if above 0").with_default("-1"),
            PRINT_RESULTS, TREE_EDGE_ATTRIBUTE,
            FILE_PATH,
        ],
        return_type: || Type::Edge.into_list(),
        run: run_spanning_tree,
    },
];

fn run_spanning_forest(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.check_numeric_type("weight_type")?;
    let graph = call.select_weighted_subgraph()?;
    let tree_edges = find_spanning_forest(call.context, &graph.get_edge_list()?, &graph.get_id_order()?.ranks)?;
    build_tree_output(call, &graph, "@@result_set", &tree_edges, AlgorithmOutput::default())
}

fn run_spanning_tree(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.check_numeric_type("weight_type")?;
    let graph = call.select_weighted_subgraph()?;
    let (order, weighted_edges) = (graph.get_id_order()?, graph.get_edge_list()?);
    let root = if call.get_vertex("opt_source").is_ok() {
        Some(graph.get_argument_index("opt_source")?)
    } else {
        order.sorted_indices.first().copied()
    };
    let mut tree_edges =
        root.map_or(Ok(Vec::new()), |root| find_spanning_tree(call.context, &weighted_edges, &order.ranks, root))?;
    let max_edge_count =
        Some(call.get_limit("maximum_iteration")).filter(|&max_edge_count| max_edge_count > 0).unwrap_or(usize::MAX);
    let (mut output, root) = (AlgorithmOutput::default(), graph.vertices.get_ids(root.as_slice()));
    let ids =
        Column::from_values(&Type::Str, root.iter().map(|&root| call.snapshot.display_id(root).to_string().into()));
    output.print_value("Source", PrintedValue::from_vertex_ids(root).with_column("Current.id", Type::Str, ids));
    output.add_limit_notice(call, "maximum_iteration", tree_edges.len() <= max_edge_count);
    tree_edges.truncate(max_edge_count);
    build_tree_output(call, &graph, "mst", &tree_edges, output)
}

/// `tree_edges` holds indices into the subgraph's edge list.
fn build_tree_output(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    key: &str,
    tree_edges: &[usize],
    mut output: AlgorithmOutput,
) -> Result<AlgorithmOutput> {
    if !call.should_print() && !call.needs_all_results() {
        return Ok(output);
    }
    let weighted_edges = graph.get_edge_list()?;
    let mut is_tree_edge = vec![false; weighted_edges.len()];
    tree_edges.iter().for_each(|&index| is_tree_edge[index] = true);
    let edges = graph
        .iter_edge_ids()
        .zip(&is_tree_edge)
        .filter(|&(_, &is_selected)| is_selected)
        .map(|(edge, _)| Value::Edge(edge));
    output.return_value = Value::new_list(edges);
    if call.should_print() {
        output.print_value(key, PrintedValue::Value(Type::Edge.into_list(), output.return_value.clone()));
    }
    output.export_edges(
        call,
        "From,To,Weight",
        graph,
        &tree_edges.iter().map(|&index| weighted_edges[index]).collect_vec(),
    );
    EdgeValues { graph, ty: Type::Bool, values: is_tree_edge.into() }.add_write_back(call, &mut output);
    Ok(output)
}
