//! Serializes values to JSON directly from their columns, according to their static types.

use std::io::Write;
use std::sync::OnceLock;

use oncilla_algorithms::{PrintedColumn, PrintedValue};
use oncilla_storage::{
    AccumulatorType, Context, Direction, EdgeId, Error, ErrorKind, Result, Snapshot, Type, Value, VertexId,
    format_datetime,
};
use rayon::prelude::*;
use serde::Serialize;

use crate::format::format_value;
use crate::types::{convert_value, get_item_type, get_value_type, is_bitwise_accumulator};

/// The number of vertices that one parallel task serializes.
const VERTICES_PER_TASK: usize = 1 << 13;

/// Calls `write` with a writer that appends to `output`. Stops and fails if the memory limit is reached.
pub fn write_json_with_memory_limit(
    snapshot: &Snapshot,
    output: &mut Vec<u8>,
    write: impl FnOnce(JsonWriter<'_>),
) -> Result<()> {
    let budget = MemoryBudget::default();
    write(JsonWriter { budget: Some(&budget), ..JsonWriter::new(snapshot, output) });
    budget.error.into_inner().map(response_too_large_error).map_or(Ok(()), Err)
}

/// The error for a response that exceeds the memory limit. `cause` is the limit's error.
pub fn response_too_large_error(cause: Error) -> Error {
    Error::new(ErrorKind::ResponseTooLarge, format!("The response is too large. {cause}"))
}

pub(crate) fn to_json_string(snapshot: &Snapshot, ty: &Type, value: &Value) -> String {
    let mut text = Vec::new();
    JsonWriter::new(snapshot, &mut text).write_value(ty, value);
    String::from_utf8(text).expect("JSON is UTF-8")
}

/// Converts `value`, of type `ty`, to the JSON that a response would contain.
pub fn to_json(snapshot: &Snapshot, ty: &Type, value: &Value) -> serde_json::Value {
    serde_json::from_str(&to_json_string(snapshot, ty, value)).unwrap_or_default()
}

/// Stops all the writers of one response once the memory limit is reached.
#[derive(Default)]
struct MemoryBudget {
    context: Context,
    error: OnceLock<Error>,
}

/// Appends values to a buffer in TigerGraph's JSON format.
pub struct JsonWriter<'a> {
    budget: Option<&'a MemoryBudget>,
    snapshot: &'a Snapshot,
    /// The buffer that receives the JSON.
    pub output: &'a mut Vec<u8>,
    /// Whether DATETIME is written as epoch seconds, as it is inside the sets, bags and maps of a query.
    uses_epoch_seconds: bool,
    is_attribute: bool,
}

impl<'a> JsonWriter<'a> {
    /// Creates a writer without a memory limit. Vertices and edges are resolved in `snapshot`.
    pub fn new(snapshot: &'a Snapshot, output: &'a mut Vec<u8>) -> Self {
        Self { budget: None, snapshot, output, uses_epoch_seconds: false, is_attribute: false }
    }

    /// Whether the memory limit allows `additional_bytes`, including the doubling of the buffer that they may cause.
    fn try_reserve(&self, additional_bytes: usize) -> bool {
        let (len, capacity) = (self.output.len() + additional_bytes, self.output.capacity());
        let growth_bytes = if len < capacity - capacity / 8 { 0 } else { len.max(2 * capacity) };
        self.budget.is_none_or(|MemoryBudget { context, error: first_error }| {
            first_error.get().is_none() && context.reserve(growth_bytes).map_err(|error| first_error.set(error)).is_ok()
        })
    }

    fn write_raw(&mut self, text: &str) -> &mut Self {
        self.output.extend_from_slice(text.as_bytes());
        self
    }

    /// Writes `value` with `serde_json`.
    pub fn write_serialized(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut *self.output, value).expect("writing to a Vec cannot fail");
        self
    }

    /// Writes an object key and its colon.
    pub fn write_key(&mut self, key: &str) -> &mut Self {
        self.write_serialized(key).write_raw(":")
    }

    /// Writes the items between `brackets`, with commas.
    pub fn write_delimited<T>(
        &mut self,
        brackets: &[u8; 2],
        items: impl IntoIterator<Item = T>,
        mut write_item: impl FnMut(&mut Self, T),
    ) {
        self.output.push(brackets[0]);
        for item in items {
            if !self.try_reserve(0) {
                break;
            }
            write_item(self, item);
            self.output.push(b',');
        }
        self.write_closing_bracket(brackets[1]);
    }

    fn write_closing_bracket(&mut self, bracket: u8) {
        self.output.pop_if(|last| *last == b',');
        self.output.push(bracket);
    }

    /// Writes one item of a PRINT statement.
    pub fn write_printed(&mut self, printed_value: &PrintedValue) {
        match printed_value {
            PrintedValue::Value(ty, value) => self.write_value(ty, value),
            PrintedValue::Rows { ty, columns } => self.write_rows(columns[0].len(), |writer, row| {
                writer.write_delimited(b"{}", ty.fields().iter().zip(columns), |writer, ((name, ty), column)| {
                    writer.write_key(name).write_value(ty, &column.get(row));
                });
                writer.write_raw(",");
            }),
            PrintedValue::Vertices { vertices, includes_attributes, columns } => {
                self.write_vertices(vertices, &|_| *includes_attributes, columns)
            }
        }
    }

    /// Writes an array of `vertices`, each with the attributes for which `is_included` is true, and with `columns`.
    pub fn write_vertices(
        &mut self,
        vertices: &[VertexId],
        is_included: &(dyn Fn(&str) -> bool + Sync),
        columns: &[PrintedColumn],
    ) {
        self.write_rows(vertices.len(), |writer, row| writer.write_vertex(vertices[row], is_included, columns, row));
    }

    /// Writes an array of `row_count` rows. `write_row` must end each row with a comma.
    fn write_rows(&mut self, row_count: usize, write_row: impl Fn(&mut JsonWriter<'_>, usize) + Sync) {
        let (snapshot, budget) = (self.snapshot, self.budget);
        let write_chunk = |output: &mut Vec<u8>, chunk_index: usize| {
            let mut writer = JsonWriter { budget, ..JsonWriter::new(snapshot, output) };
            (chunk_index * VERTICES_PER_TASK..row_count)
                .take(VERTICES_PER_TASK)
                .for_each(|row| write_row(&mut writer, row));
        };
        self.output.push(b'[');
        if row_count <= VERTICES_PER_TASK {
            write_chunk(self.output, 0);
        } else {
            let serialize_chunk = |chunk_index| {
                let mut buffer = Vec::new();
                write_chunk(&mut buffer, chunk_index);
                buffer
            };
            let chunks: Vec<Vec<u8>> =
                (0..row_count.div_ceil(VERTICES_PER_TASK)).into_par_iter().map(serialize_chunk).collect();
            let len = chunks.iter().map(Vec::len).sum::<usize>() + 64;
            if !self.try_reserve(len) {
                return;
            }
            self.output.reserve(len);
            chunks.into_iter().for_each(|chunk| self.output.extend_from_slice(&chunk));
        }
        self.write_closing_bracket(b']');
    }

    /// Writes a trailing comma.
    fn write_vertex(
        &mut self,
        vertex: VertexId,
        is_included: &dyn Fn(&str) -> bool,
        columns: &[PrintedColumn],
        row: usize,
    ) {
        let Some(table) = self.snapshot.find_table(vertex.vertex_type()).filter(|_| self.try_reserve(0)) else {
            return;
        };
        self.write_raw(r#"{"v_id":"#)
            .write_primary_id(vertex)
            .write_raw(r#","v_type":"#)
            .write_serialized(&table.vertex_type().name)
            .write_raw(r#","attributes":{"#);
        for (position, attribute) in
            table.vertex_type().attributes.iter().enumerate().filter(|(_, attribute)| is_included(&attribute.name))
        {
            self.write_key(&attribute.name).write_attribute(&attribute.ty, &table.get_value(position, vertex.slot()));
            self.write_raw(",");
        }
        for column in
            columns.iter().filter(|column| column.validity.as_ref().is_none_or(|presence_flags| presence_flags[row]))
        {
            self.write_key(&column.key).write_value(&column.ty, &column.values.get(row));
            self.write_raw(",");
        }
        self.write_closing_bracket(b'}');
        self.write_raw("},");
    }

    fn write_primary_id(&mut self, vertex: VertexId) -> &mut Self {
        let snapshot = self.snapshot;
        match snapshot.get_primary_id(vertex) {
            Value::Str(text) => self.write_serialized(text.as_str()),
            Value::UInt(number) => self.write_raw("\"").write_serialized(&number).write_raw("\""),
            Value::Int(number)
                if snapshot.schema().get_vertex_type(vertex.vertex_type()).primary_id.ty == Type::Int =>
            {
                self.write_raw("\"").write_serialized(&number).write_raw("\"")
            }
            _ => self.write_serialized(&snapshot.display_id(vertex).to_string()),
        }
    }

    /// Writes `edge` with the attributes for which `is_included` is true.
    pub fn write_edge(&mut self, edge: EdgeId, is_included: &dyn Fn(&str) -> bool) {
        let (snapshot, edge_direction) = (self.snapshot, edge.adjacency_key.edge_direction);
        let ty = snapshot.schema().get_edge_type(edge_direction.edge_type);
        // An edge that is traversed in reverse and has no reverse name is written in its stored direction.
        let is_reversed = edge_direction.direction == Direction::In && ty.reverse_name.is_none();
        let endpoints = if is_reversed { [edge.target(), edge.source()] } else { [edge.source(), edge.target()] };
        self.write_raw(r#"{"e_type":"#)
            .write_serialized(ty.get_directed_name(edge_direction.direction))
            .write_raw(r#","directed":"#)
            .write_serialized(&ty.is_directed);
        for (endpoint, [id_key, type_key]) in
            endpoints.into_iter().zip([[r#","from_id":"#, r#","from_type":"#], [r#","to_id":"#, r#","to_type":"#]])
        {
            self.write_raw(id_key)
                .write_primary_id(endpoint)
                .write_raw(type_key)
                .write_serialized(&snapshot.schema().get_vertex_type(endpoint.vertex_type()).name);
        }
        let attributes = ty.attributes.iter().enumerate().filter(|(_, attribute)| is_included(&attribute.name));
        self.write_raw(r#","attributes":"#).write_delimited(b"{}", attributes, |writer, (position, attribute)| {
            writer.write_key(&attribute.name).write_attribute(&attribute.ty, &snapshot.get_edge_value(edge, position));
        });
        self.write_raw("}");
    }

    fn write_attribute(&mut self, ty: &Type, value: &Value) {
        JsonWriter { is_attribute: true, ..JsonWriter::new(self.snapshot, self.output) }.write_value(ty, value);
    }

    fn write_float(&mut self, float: impl Serialize + Into<f64> + Copy) {
        if !float.into().is_finite() {
            self.write_serialized(&float.into().to_string());
        } else if self.write_serialized(&float).output.ends_with(b".0") {
            self.output.truncate(self.output.len() - 2);
        }
    }

    fn write_fields<'v>(&mut self, fields: impl Iterator<Item = (&'v (String, Type), &'v Value)>) {
        let used_epoch_seconds = std::mem::take(&mut self.uses_epoch_seconds);
        self.write_delimited(b"{}", fields, |writer, ((name, ty), value)| {
            writer.write_key(name).write_value(ty, value)
        });
        self.uses_epoch_seconds = used_epoch_seconds;
    }

    fn write_value(&mut self, ty: &Type, value: &Value) {
        match (ty, value) {
            (Type::Accumulator(_), _) => self.write_accumulator(ty, value),
            (Type::DateTime, &Value::Int(seconds)) if !self.uses_epoch_seconds => {
                drop(write!(self.output, "\"{}\"", format_datetime(seconds)))
            }
            (_, Value::Int(number)) => drop(self.write_serialized(number)),
            (_, Value::UInt(number)) => drop(self.write_serialized(number)),
            (_, &Value::Float(float)) => self.write_float(float),
            (_, &Value::Double(float)) => self.write_float(float),
            (_, Value::Bool(flag)) => drop(self.write_serialized(flag)),
            (_, Value::Str(text)) => drop(self.write_serialized(text.as_str())),
            (_, &Value::Vertex(vertex)) => drop(self.write_primary_id(vertex)),
            (_, &Value::Edge(edge)) => self.write_edge(edge, &|_| true),
            (_, Value::Null) => drop(self.write_raw(if *ty == Type::Edge { "{}" } else { "null" })),
            (_, Value::Tuple(fields)) => self.write_fields(ty.fields().iter().zip(&fields[..])),
            _ => {
                let used_epoch_seconds = self.uses_epoch_seconds;
                self.uses_epoch_seconds |=
                    !self.is_attribute && matches!(ty, Type::Set(_) | Type::Bag(_) | Type::Map(..));
                self.write_collection(ty, value);
                self.uses_epoch_seconds = used_epoch_seconds;
            }
        }
    }

    fn write_collection(&mut self, ty: &Type, value: &Value) {
        let Value::Map(entries) = value else {
            let element_type = get_item_type(ty).unwrap_or(Type::Void);
            return self.write_delimited(b"[]", value.elements(), |writer, element| {
                writer.write_value(&element_type, &element)
            });
        };
        let (key_type, value_type) = crate::types::get_entry_types(ty).unwrap_or((&Type::Str, &Type::Void));
        let key_type = if *key_type == Type::DateTime && self.uses_epoch_seconds { &Type::Int } else { key_type };
        self.write_delimited(b"{}", entries.iter(), |writer, (key, value)| {
            match *key {
                Value::Vertex(vertex) => writer.write_primary_id(vertex).write_raw(":"),
                Value::Tuple(_) | Value::Edge(_) => writer.write_key(&to_json_string(writer.snapshot, key_type, key)),
                _ => writer.write_key(&format_value(writer.snapshot, key_type, key)),
            };
            writer.write_value(value_type, value);
        });
    }

    fn write_accumulator(&mut self, ty: &Type, state: &Value) {
        match ty.as_accumulator() {
            _ if is_bitwise_accumulator(ty) => drop(write!(self.output, "\"{:064b}\"", state.to::<i64>())),
            Some(AccumulatorType::Bits { .. }) => drop(self.write_serialized(&format_value(self.snapshot, ty, state))),
            Some(AccumulatorType::GroupBy { keys, values }) => {
                self.write_delimited(b"[]", state.elements(), |writer, group| {
                    writer.write_fields(
                        keys.fields()
                            .iter()
                            .chain(values.fields())
                            .zip(group.as_slice().iter().flat_map(Value::as_slice)),
                    );
                })
            }
            Some(AccumulatorType::Heap { .. } | AccumulatorType::Array { .. }) => self.write_collection(ty, state),
            _ => self.write_value(&get_value_type(ty), &convert_value(state.clone(), ty, &get_value_type(ty))),
        }
    }
}
