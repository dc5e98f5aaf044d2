//! The queries that describe each vertex by a vector or a label.

use std::ops::Range;

use itertools::Itertools;
use oncilla_storage::{Column, EdgeTypeDirection, Result, Type, Value, VertexId};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::features::fast_rp::{EmbeddingSlice, RandomProjection};
use crate::kernels::features::weisfeiler_lehman::compute_weisfeiler_lehman_labels;
use crate::kernels::mix_hash;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_DIMENSION: usize = 4096;
/// Keeps sums of weighted vectors within 32 bits.
const MAX_WEIGHT: f32 = 1e9;

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "fastRP",
        category: Category::Features,
        help: "Computes an embedding per vertex, such that vertices with similar neighborhoods have similar vectors.",
        parameters: &[
            V_TYPE_SET, E_TYPE_SET,
            P::new("output_v_type_set", VertexTypes, "The types that get a result; all if omitted"),
            P::new("iteration_weights", Str, "The weight of each iteration, separated by commas").with_default("1,1,1"),
            P::new("beta", Float, "The exponent of the degree that scales a vertex's contribution").with_default("0"),
            P::new("embedding_dimension", Int, "The length of a vector").with_default("128"),
            P::new("default_index", Int, "The start index of the slice for the other edge types").with_default("0"),
            P::new("default_length", Int, "The length of that slice; the rest of the vector if omitted"),
            P::new("default_weight", Float, "The weight of that slice").with_default("1"),
            P::new("embedding_dim_map", StrSet, "Edge types with their own slice, each as `type,length,weight,start`"),
            P::new("sampling_constant", Int,
                "The sparsity of a random vector: one entry in this many is nonzero").with_default("3"),
            RANDOM_STATE.with_name("random_seed"), RESULT_ATTRIBUTE,
            P::new("component_attribute", VertexAttribute, "Use only the vertices where this equals `batch_number`"),
            P::new("batch_number", Int, "See `component_attribute`").with_default("0"), FILE_PATH.with_name("filepath"),
            PRINT_RESULTS.with_default("false"), create_unused_parameter("choose_k", Int),
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Double.into_list()),
        run: run_fast_rp,
    },
    Signature {
        name: "weisfeiler_lehman",
        category: Category::Features,
        help: "Assigns the same label to vertices whose neighborhoods are indistinguishable up to a depth.",
        parameters: &[
            V_TYPE, E_TYPE, P::new("DEPTH", Int, "The number of hops to compare").with_default("3"), PRINT_LIMIT,
            PRINT_RESULTS,
            RESULT_ATTRIBUTE, FILE_PATH,
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Str),
        run: run_weisfeiler_lehman,
    },
];

/// The dimensions that one edge direction writes to, or all other directions if it is `None`, and their weight.
struct SliceSpec {
    name: String,
    edge_direction: Option<EdgeTypeDirection>,
    dimensions: Range<usize>,
    weight: f32,
}

fn parse_weight(text: &str) -> Option<f32> {
    text.trim().parse().ok().filter(|weight: &f32| weight.abs() <= MAX_WEIGHT)
}

fn parse_slice_specs(call: &AlgorithmContext<'_>, dimension: usize) -> Result<Vec<SliceSpec>> {
    let start = call.get_count_in_range("default_index", 0..=dimension)?;
    let remaining_length = dimension - start;
    let length = if call.get_argument("default_length").is_null() {
        remaining_length
    } else {
        call.get_count_in_range("default_length", 0..=remaining_length)?
    };
    let default_weight = call.get_float_in_range("default_weight", (-MAX_WEIGHT).into()..=MAX_WEIGHT.into())? as f32;
    let mut specs = vec![SliceSpec {
        name: "default".to_owned(),
        edge_direction: None,
        dimensions: start..start + length,
        weight: default_weight,
    }];
    for slice_text in call.get_names("embedding_dim_map") {
        let fields =
            slice_text.split(',').map(str::trim).collect_tuple().and_then(|(name, length, weight_text, start)| {
                let (start, length): (usize, usize) = (start.parse().ok()?, length.parse().ok()?);
                Some((
                    name,
                    start..start.checked_add(length).filter(|&end| end <= dimension)?,
                    parse_weight(weight_text)?,
                ))
            });
        let create_error = || {
            invalid_argument(
                "embedding_dim_map",
                format_args!("needs type,length,weight,start within the vector, not '{slice_text}'"),
            )
        };
        let (name, dimensions, weight) = fields.ok_or_else(create_error)?;
        specs.push(SliceSpec {
            name: name.to_owned(),
            edge_direction: Some(call.scope.get_edge(name)?),
            dimensions,
            weight,
        });
    }
    Ok(specs)
}

fn select_batch_subgraph<'a>(call: &AlgorithmContext<'a>) -> Result<Subgraph<'a>> {
    let (graph, attribute) = (call.select_subgraph("")?, call.get_string("component_attribute"));
    if attribute.is_empty() {
        return Ok(graph);
    }
    let ((_, values), requested_batch) =
        (graph.read_attribute(&attribute, graph.vertices.ids())?, call.get_argument("batch_number").to::<i64>());
    let members =
        graph.vertices.ids().iter().zip(values.iter()).filter(|(_, value)| value.to::<i64>() == requested_batch);
    graph.induce_subgraph(members.map(|(&vertex, _)| vertex).collect())
}

fn run_fast_rp(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let dimension = call.get_count_in_range("embedding_dimension", 1..=MAX_DIMENSION)?;
    let weights: Option<Vec<f32>> = call.get_string("iteration_weights").split(',').map(parse_weight).collect();
    let weights =
        weights.ok_or_else(|| invalid_argument("iteration_weights", "must be numbers, separated by commas"))?;
    let (beta, sparsity) = (
        call.get_float_in_range("beta", -4.0..=4.0)?,
        call.get_count_in_range("sampling_constant", 1..=1 << 20)? as u64,
    );
    let (graph, specs, output_types) = (
        select_batch_subgraph(call)?,
        parse_slice_specs(call, dimension)?,
        call.resolve_vertex_types("output_v_type_set", "")?,
    );
    let find_slice_direction = |edge_direction: EdgeTypeDirection| {
        specs.iter().any(|spec| spec.edge_direction == Some(edge_direction)).then_some(edge_direction)
    };
    let edges = specs.iter().map(|spec| {
        graph
            .filter_adjacency_keys(|adjacency_key| {
                find_slice_direction(adjacency_key.edge_direction) == spec.edge_direction
            })
            .get_incoming()
    });
    let edges = edges.collect::<Result<Vec<_>>>()?;
    let slices = specs.iter().zip(&edges);
    let slices = slices
        .map(|(spec, incoming)| EmbeddingSlice { incoming, dimensions: spec.dimensions.clone(), weight: spec.weight })
        .collect_vec();
    let seed = call.get_argument("random_seed").to();
    let derive_vertex_seed = |&vertex: &VertexId| {
        let name = format!(
            "{} {}",
            call.scope.schema.get_vertex_type(vertex.vertex_type()).name,
            call.snapshot.display_id(vertex)
        );
        name.bytes().fold(seed, |hash, byte| mix_hash(hash, byte.into()))
    };
    let (incoming, seeds) =
        (&*graph.get_incoming()?, &graph.vertices.ids().iter().map(derive_vertex_seed).collect_vec());
    let vectors = RandomProjection { incoming, slices: &slices, seeds, dimension, sparsity, beta, weights: &weights }
        .compute_embeddings(call.context)?;

    let mut output = AlgorithmOutput::default();
    let slice_type = Type::new_tuple([("min_dim", Type::Int), ("max_dim", Type::Int), ("weight", Type::Float)]);
    let entries = specs.into_iter().map(|SliceSpec { name, dimensions, weight, .. }| {
        (
            name.into(),
            Value::new_tuple([Value::Int(dimensions.start as i64), Value::Int(dimensions.end as i64), weight.into()]),
        )
    });
    output.print_value(
        "@@embedding_dim_map",
        PrintedValue::Value(Type::new_map(Type::Str, slice_type), Value::new_map(entries)),
    );
    let mut output_vertices = graph.get_id_order()?.sorted_indices.clone();
    output_vertices
        .retain(|&vertex_index| output_types.contains(&graph.vertices.ids()[vertex_index as usize].vertex_type()));
    let get_vector = |vertex_index: u32| &vectors[vertex_index as usize * dimension..][..dimension];
    if call.should_print() || call.needs_all_results() {
        call.context.reserve_for::<Value>(output_vertices.len() * dimension)?;
        let lists: Column = output_vertices
            .iter()
            .map(|&vertex_index| Value::new_list(get_vector(vertex_index).iter().map(|&x| f64::from(x).into())))
            .collect();
        if call.should_print() {
            let printed_value = PrintedValue::from_vertex_ids(graph.vertices.get_ids(&output_vertices));
            output.print_value(
                "res",
                printed_value.with_column("res.@final_embedding_list", Type::Double.into_list(), lists.clone()),
            );
        }
        output.write_vertex_values(call, "", graph.vertices.get_ids(&output_vertices), Type::Double.into_list(), lists);
    }
    output.export_rows(call, "", || {
        let build_axis_column = |axis: usize| {
            (Type::Float, output_vertices.iter().map(|&vertex_index| get_vector(vertex_index)[axis]).collect())
        };
        [(Type::VERTEX, graph.vertices.get_ids(&output_vertices).into())]
            .into_iter()
            .chain((0..dimension).map(build_axis_column))
            .collect()
    });
    Ok(output)
}

fn run_weisfeiler_lehman(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (graph, mut output) = (call.select_subgraph("")?, AlgorithmOutput::default());
    let labels = compute_weisfeiler_lehman_labels(
        call.context,
        &*graph.get_outgoing()?,
        call.get_count_in_range("DEPTH", 0..=usize::MAX)?,
    )?;
    let labels = Column::from_values(&Type::Str, labels.into_iter().map(|label| label.to_string().into()));
    if call.should_print() {
        let order = graph.get_id_order()?;
        let printed_vertices = call.apply_print_limit(&order.sorted_indices);
        output.print_value(
            "Start",
            PrintedValue::from_vertices_with_attributes(graph.vertices.get_ids(printed_vertices)).with_column(
                "@current_label",
                Type::Str,
                labels.take(printed_vertices),
            ),
        );
    }
    output.write_vertex_values(call, "Vertex_ID,label", graph.vertices.ids().to_vec(), Type::Str, labels);
    Ok(output)
}
