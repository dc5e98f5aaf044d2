//! Functions on vertices, edges and files.

use itertools::Itertools;
use oncilla_storage::{
    Adjacency, AdjacencyKey, Column, Direction, EdgeTypeDirection, Result, Type, Value, VertexId, VertexSet,
    VertexTypeId, bail_invalid, chunk_by_type,
};

use super::FunctionImpl::{self, Fallible, FallibleVectorized, Infallible, Output, Vectorized};
use super::{FunctionEntry, extract_type_names};
use crate::call_context::CallContext;
use crate::format::csv;
use crate::mutation::Mutation;
use crate::types::check_attribute_range;
use crate::vector::Vector;
use crate::write::Write;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("getvid(vertex VERTEX) INT", "The internal id, which never changes; -1 if the vertex is unset",
        Vectorized(get_internal_ids)),
    ("vertex_to_int(vertex VERTEX) INT", "As `getvid`", Vectorized(get_internal_ids)),
    ("to_vertex(id SCALAR, type STRING) VERTEX", "The vertex with this primary id; an error if there is none",
        Fallible(to_vertex)),
    ("to_vertex_set(ids COLLECTION, type STRING) VERTICES",
        "The vertices with these primary ids; unknown ids are skipped with a warning", Fallible(to_vertex_set)),
    (".outdegree(vertex VERTEX, edge_types NAMES?) INT", "The number of outgoing and undirected edges",
        FallibleVectorized(compute_out_degrees)),
    (".neighbors(vertex VERTEX, edge_types NAMES?) BAG<VERTEX>", "The neighbor along each outgoing and undirected edge",
        Fallible(|call, args| Ok(Value::new_bag(get_vertex_edges(call,
            args)?.elements().map(|edge| get_edge_target(call, &[edge])))))),
    (".isDirected(edge EDGE) BOOL", "Whether the edge is directed",
        Infallible(|_, args| matches!(args[0],
            Value::Edge(edge) if edge.adjacency_key.edge_direction.direction != Direction::Undirected).into())),
    (".setAttr(vertex VERTEX, name STRING, value ANY)", "Writes the named attribute when the query ends",
        FunctionImpl::Write(set_attribute)),
    (".setAttr(edge EDGE, name STRING, value ANY)", "Writes the named attribute of an edge when the query ends",
        FunctionImpl::Write(set_attribute)),
    (".println(file FILE, values ANY...)", "Appends a line of CSV to the file", Output(print_line)),
    ("log(condition BOOL, values ANY...)", "Writes a line to the server's log if `condition` is true",
        Output(write_log_line)),
];

fn get_internal_ids(_: &CallContext<'_>, args: &[Vector]) -> Vector {
    args[0].map(|vertex: &VertexId| vertex.to_i64())
}

fn to_vertex(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let ty = call.runtime.get_scope().get_vertex_type(args[1].as_str())?;
    call.snapshot
        .find_vertex(ty, &call.operands.get_argument_type(0).display_value(&args[0]).to_string())
        .map(Value::from)
}

fn to_vertex_set(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let (ty, id_type) = (
        call.runtime.get_scope().get_vertex_type(args[1].as_str())?,
        call.operands.get_argument_type(0).get_element_type(),
    );
    let find_vertex = |id: Value| call.snapshot.find_vertex(ty, &id_type?.display_value(&id).to_string()).ok();
    let vertices = args[0].elements().filter_map(find_vertex).collect_vec();
    if vertices.len() < args[0].size() {
        call.runtime.add_warning(format!(
            "Runtime Warning: {} ids are invalid {} vertex ids.",
            args[0].size() - vertices.len(),
            ty.name
        ));
    }
    Ok(VertexSet::from_iter(vertices).into())
}

/// Arguments: (type names?). Returns all vertices of those types, or of every type. Fails on an unknown type.
pub fn get_vertices_of_types(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let scope = call.runtime.get_scope();
    let mut types: Vec<VertexTypeId> = match args.first() {
        None => scope.vertex_types().map(|ty| ty.id).collect(),
        Some(names) => {
            extract_type_names(names).iter().map(|name| Ok(scope.get_vertex_type(name)?.id)).collect::<Result<_>>()?
        }
    };
    types.sort();
    let vertices_by_type = types.into_iter().dedup().map(|ty| call.snapshot.get_table(ty).vertices());
    Ok(VertexSet::from_sorted(vertices_by_type.concat()).into())
}

/// The adjacency indexes of the edge types in `names`; of all outgoing and undirected types if `names` is empty.
fn find_adjacencies<'a>(
    call: &'a CallContext<'_>,
    names: Option<&Value>,
) -> Result<Vec<(AdjacencyKey, &'a Adjacency)>> {
    let scope = call.runtime.get_scope();
    let edge_type_names = names.map(extract_type_names).unwrap_or_default();
    let mut edge_directions: Vec<EdgeTypeDirection> =
        edge_type_names.iter().map(|name| scope.get_edge(name)).collect::<Result<_>>()?;
    if edge_directions.is_empty() {
        if names.is_some() {
            call.runtime.check_type_wildcard()?;
        }
        edge_directions = scope.edge_names().map(|(_, edge_direction)| edge_direction).collect();
    }
    let adjacencies =
        edge_directions.into_iter().unique().flat_map(|edge_direction| scope.adjacency_keys(edge_direction));
    Ok(adjacencies.map(|adjacency_key| (adjacency_key, call.snapshot.get_adjacency(adjacency_key))).collect())
}

/// The total degree of each of `vertices` in `adjacencies`.
pub fn compute_degrees<'a>(
    adjacencies: impl Iterator<Item = (AdjacencyKey, &'a Adjacency)> + Clone,
    vertices: &[VertexId],
) -> Vec<i64> {
    let mut degrees = vec![0; vertices.len()];
    let mut remaining_degrees = &mut degrees[..];
    for (vertex_type, run) in chunk_by_type(vertices) {
        let run_degrees = remaining_degrees.split_off_mut(..run.len()).expect("there is a degree for each vertex");
        for (_, adjacency) in adjacencies.clone().filter(|(adjacency_key, _)| adjacency_key.source == vertex_type) {
            run_degrees
                .iter_mut()
                .zip(adjacency.get_degrees(run))
                .for_each(|(total, degree)| *total += i64::from(degree));
        }
    }
    degrees
}

fn compute_out_degrees(call: &CallContext<'_>, args: &[Vector]) -> Result<Vector> {
    let get_degrees = |vertices: &[VertexId], names: Option<Value>| {
        find_adjacencies(call, names.as_ref()).map(|adjacencies| compute_degrees(adjacencies.into_iter(), vertices))
    };
    match args.get(1) {
        Some(Vector::Flat(names)) => {
            let get_row_degree = |(row, names)| Ok(get_degrees(&[args[0].get(row).to()], Some(names))?[0]);
            Ok(names.iter().enumerate().map(get_row_degree).collect::<Result<Column>>()?.into())
        }
        names => Ok(args[0].wrap_result(
            args[0].with_slice(|all_vertices| get_degrees(all_vertices, names.map(|names| names.get(0))))?.into(),
        )),
    }
}

/// Arguments: (vertex, edge types?). Returns the list of the vertex's edges. Fails on an unknown edge type.
pub fn get_vertex_edges(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let vertex: VertexId = args[0].to();
    let adjacencies = find_adjacencies(call, args.get(1))?
        .into_iter()
        .filter(|(adjacency_key, _)| adjacency_key.source == vertex.vertex_type());
    Ok(Value::new_list(
        adjacencies
            .flat_map(|(adjacency_key, _)| call.snapshot.get_edges(adjacency_key, vertex.slot()))
            .map(Value::Edge),
    ))
}

/// Arguments: (edge). Returns its source vertex, which is unset for an unset edge.
pub fn get_edge_source(_: &CallContext<'_>, args: &[Value]) -> Value {
    if let Value::Edge(edge) = args[0] { edge.source() } else { VertexId::NONE }.into()
}

/// Arguments: (edge). Returns its target vertex, which is unset for an unset edge.
pub fn get_edge_target(_: &CallContext<'_>, args: &[Value]) -> Value {
    if let Value::Edge(edge) = args[0] { edge.target() } else { VertexId::NONE }.into()
}

/// Arguments: (edge). Returns the same value for both directions of traversal.
pub fn canonicalize_edge(call: &CallContext<'_>, args: &[Value]) -> Value {
    if let Value::Edge(edge) = args[0] { Value::Edge(edge.min(call.snapshot.mirror_edge(edge))) } else { Value::Null }
}

/// Arguments: (vertex or edge, name, value). Fails if the attribute does not exist or cannot hold the value.
pub fn set_attribute(call: &CallContext<'_>, args: &[Value]) -> Result<Option<Write>> {
    let (snapshot, name) = (call.snapshot, args[1].as_str());
    let mutation = Mutation::set_attribute(snapshot, &args[0], name, &args[2], call.operands.get_argument_type(2))?;
    if let Mutation::Set(element, assignment) = &mutation {
        let attributes = match element {
            Value::Edge(edge) => {
                &snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type).attributes
            }
            vertex => &snapshot.schema().get_vertex_type(vertex.to::<VertexId>().vertex_type()).attributes,
        };
        let attribute = &attributes[assignment.position];
        check_attribute_range(&args[2], name, &attribute.ty)?;
        attribute.check_value(&assignment.value)?;
    }
    Ok(Some(Write::Data(mutation)))
}

/// Arguments: (value, attribute name, any value of the attribute's type). Returns the value, unless it is out of range.
pub fn check_stored_value(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    check_attribute_range(&args[0], args[1].as_str(), call.operands.get_argument_type(2)).map(|()| args[0].clone())
}

/// Arguments: (vertex). Returns it. Fails if it is set and lacks the declared type of the result.
pub fn check_vertex_type(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    if let (&Type::Vertex(Some(expected)), &Value::Vertex(vertex)) = (call.result_type, &args[0])
        && vertex != VertexId::NONE
        && vertex.vertex_type() != expected
    {
        let [expected, actual] =
            [expected, vertex.vertex_type()].map(|id| &call.snapshot.schema().get_vertex_type(id).name);
        bail_invalid!("Runtime Error: expected VERTEX<{expected}>, found a vertex of type '{actual}'.");
    }
    Ok(args[0].clone())
}

/// Arguments: (vertex set, its name, its declared type names...). Fails if the set has a vertex of another type.
pub fn check_declared_types(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let [Value::Vertices(set), name, declared_names @ ..] = args else {
        unreachable!("the binder supplies these operands")
    };
    let is_declared = |type_name: &str| declared_names.iter().any(|declared_name| declared_name.as_str() == type_name);
    match call
        .runtime
        .get_scope()
        .vertex_types()
        .find(|ty| !is_declared(&ty.name) && !set.get_members_of_type(ty.id).is_empty())
    {
        Some(ty) => {
            bail_invalid!("Runtime Error: vertex set '{}' is not declared to hold type '{}'.", name.as_str(), ty.name)
        }
        None => Ok(Value::Null),
    }
}

/// Arguments: (vertex or edge). Returns its deletion, or `None` if it is unset.
pub fn delete_element(_: &CallContext<'_>, args: &[Value]) -> Result<Option<Write>> {
    Ok(Mutation::delete_element(&args[0]).map(Write::Data))
}

fn get_output_fields<'a>(
    call: &'a CallContext<'_>,
    args: &'a [Value],
) -> impl Iterator<Item = (&'a oncilla_storage::Type, &'a Value)> {
    (0..).map(|index| call.operands.get_argument_type(index)).take(args.len()).zip(args).skip(1)
}

fn print_line(call: &CallContext<'_>, args: &[Value]) -> Result<Option<Write>> {
    let path = args[0].as_str();
    Ok((!path.is_empty()).then(|| Write::AppendToFile {
        path: path.into(),
        text: csv::format_unquoted_line(call.snapshot, get_output_fields(call, args)),
    }))
}

fn write_log_line(call: &CallContext<'_>, args: &[Value]) -> Result<Option<Write>> {
    if args[0].to() {
        tracing::info!(
            line = csv::format_unquoted_line(call.snapshot, get_output_fields(call, args)).trim_end(),
            "query log"
        );
    }
    Ok(None)
}
