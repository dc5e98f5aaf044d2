//! The queries that find the sequences of items that many vertices share.

use foldhash::HashMap;
use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, VertexId, VertexTypeId, bail_invalid};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::structure::patterns::{PatternLimits, find_frequent_patterns};
use crate::parallel::{CancellationPoller, map_rows, split_into_ranges};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

const OWNER_TYPE: P = P::new("unify_vertex_type", VertexType, "The type whose vertices each have a sequence");
const ITEM_LIST: &str = "item_list";

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "fpm_pre",
        category: Category::Features,
        help: "Stores each vertex's items in the order of their edges' times, for `fpm` to read.",
        parameters: &[
            OWNER_TYPE, E_TYPE.with_name("connect_edge"),
            P::new("item_vertex_type", VertexType, "The type of the items; all if omitted"),
            P::new("ts_attr_name", EdgeAttribute, "The attribute that holds an edge's time"),
            WEIGHT_TYPE.with_name("ts_attr_type"),
            P::new("result_attribute", Destination,
                "The LIST<INT> attribute to store the sequences in").with_default(ITEM_LIST),
        ],
        return_type: || Type::Void,
        run: run_store_sequences,
    },
    Signature {
        name: "fpm",
        category: Category::Features,
        help: "Finds the frequent subsequences of the stored sequences, with gaps allowed.",
        parameters: &[
            OWNER_TYPE, create_unused_parameter("item_vertex_type", VertexType),
            create_unused_parameter("connect_edge", EdgeType),
            P::new("support", Float, "The minimum fraction of the sequences that must contain a pattern"),
            P::new("min_length", Int, "The minimum number of items in a pattern").with_default("1"),
            P::new("max_count", Int, "The maximum number of patterns to find").with_default("10000"),
            P::new("print_limit", Int, "The number of patterns to print; negative for all").with_default("-1"),
            FILE_PATH,
            P::new("sequence_attribute", VertexAttribute, "The attribute that `fpm_pre` stored the sequences in")
                .with_default(ITEM_LIST),
        ],
        return_type: || get_pattern_type().into_list(),
        run: run_pattern_mining,
    },
];

fn get_pattern_type() -> Type {
    Type::new_tuple([("support", Type::Int), ("pattern", Type::VERTEX.into_list())])
}

fn run_store_sequences(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.check_numeric_type("ts_attr_type")?;
    call.get_required_argument("unify_vertex_type")?;
    let (item_types, attribute) =
        (call.resolve_vertex_types("item_vertex_type", "")?, call.get_required_string("result_attribute")?);
    let graph =
        call.select_subgraph_from_types(call.get_vertex_types()?, &call.get_required_string("ts_attr_name")?)?;
    let (edges, ranks) = (
        graph.filter_adjacency_keys(|adjacency_key| item_types.contains(&adjacency_key.target)).get_outgoing()?,
        &graph.get_id_order()?.ranks,
    );
    let (owners, ids) = (graph.sort_result_vertices()?, graph.vertices.ids());
    let values = owners.iter().map(|&owner| {
        let items_by_id = edges.get_weighted_neighbors(owner as usize).sorted_by_key(|&(item, _)| ranks[item as usize]);
        Value::new_list(
            items_by_id.sorted_by(|a, b| a.1.total_cmp(&b.1)).map(|(item, _)| ids[item as usize].to_i64().into()),
        )
    });
    let (vertices, ty, values) = (graph.vertices.get_ids(&owners), Type::Int.into_list(), values.collect());
    Ok(AlgorithmOutput {
        writes: vec![WriteBack::VertexAttribute { attribute, vertices, ty, values }],
        ..AlgorithmOutput::default()
    })
}

/// The vertex with `internal_id`, if there is one.
fn find_vertex_by_internal_id(call: &AlgorithmContext<'_>, internal_id: i64) -> Option<VertexId> {
    let vertex = VertexId::new(VertexTypeId(u16::try_from(internal_id >> 32).ok()?), internal_id as u32);
    let ty = call.scope.vertex_types().find(|ty| ty.id == vertex.vertex_type())?;
    call.snapshot.get_table(ty.id).is_live(vertex.slot()).then_some(vertex)
}

fn run_pattern_mining(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.get_required_argument("support")?;
    let (support, sequence_attribute) =
        (call.get_float_in_range("support", 0.0..=1.0)?, call.get_required_string("sequence_attribute")?);
    let graph = Subgraph::new(*call, call.get_vertex_types_with_attribute(&sequence_attribute)?, Vec::new(), "")?;
    let (ty, lists) = graph.read_attribute(&sequence_attribute, graph.vertices.ids())?;
    if ty != Type::Int.into_list() {
        bail_invalid!("Attribute '{sequence_attribute}' is {ty}, but must be the LIST<INT> that fpm_pre stores.");
    }
    // The margin keeps 0.07 × 100 from being rounded up to 8.
    let min_support = ((support * lists.len() as f64 - 1e-9).ceil() as usize).max(1);
    let (mut counts, mut poller) = (HashMap::<i64, usize>::default(), CancellationPoller::new(call.context));
    for list in lists.as_slice::<Value>() {
        list.as_slice().iter().for_each(|item| *counts.entry(item.to()).or_default() += 1);
        poller.record_work(8 * list.size())?;
    }
    // Infrequent items are in no pattern, and items that were deleted since are skipped.
    let frequent_items = counts.into_iter().filter(|&(_, count)| count >= min_support);
    let items = frequent_items.filter_map(|(item, _)| find_vertex_by_internal_id(call, item));
    let items = items.sorted_by(|&a, &b| call.snapshot.compare_by_id(a, b)).collect_vec();
    let item_indices: HashMap<i64, u32> = items.iter().map(|item| item.to_i64()).zip(0..).collect();
    let sequences = map_rows(call.context, &split_into_ranges(lists.len(), 1024), |row| {
        lists.get(row).as_slice().iter().filter_map(|item| item_indices.get(&item.to::<i64>()).copied()).collect_vec()
    })?;
    let min_length = call.get_count_in_range("min_length", 0..=usize::MAX)?;
    let limits =
        PatternLimits { min_support, min_length, max_patterns: call.get_count_in_range("max_count", 0..=usize::MAX)? };
    let frequent_sequences = find_frequent_patterns(call.context, &sequences, limits)?;

    let supports: Column = frequent_sequences.iter().map(|&(support, _)| support as i64).collect();
    let patterns: Column = frequent_sequences
        .iter()
        .map(|(_, pattern_items)| Value::new_list(pattern_items.iter().map(|&item| items[item as usize].into())))
        .collect();
    let iter_rows = || supports.iter().zip(patterns.iter());
    let mut output = AlgorithmOutput {
        return_value: Value::new_list(
            iter_rows().map(|(support_count, items)| Value::new_tuple([support_count, items])),
        ),
        ..AlgorithmOutput::default()
    };
    for (support, pattern) in iter_rows().take(call.get_limit("print_limit")) {
        output.print_object([
            ("support", PrintedValue::Value(Type::Int, support)),
            ("pattern", PrintedValue::Value(Type::VERTEX.into_list(), pattern)),
        ]);
    }
    output.export_rows(call, "FREQUENCY,PATTERN_LIST", || {
        vec![(Type::Int, supports), (Type::VERTEX.into_list(), patterns)]
    });
    Ok(output)
}
