//! The result of a query, and its JSON envelope.

use std::io::Write;
use std::sync::Arc;

use oncilla_algorithms::{PrintObject, PrintedValue};
use oncilla_functions::{JsonWriter, format_version_json, response_too_large_error, write_json_with_memory_limit};
use oncilla_storage::{Context, Result, Snapshot};

/// Appends the envelope of a successful response to `output`, up to the value of `results`.
pub fn write_envelope_prefix(output: &mut Vec<u8>, schema_version: u64, message: &str) {
    let (version, message) = (format_version_json(schema_version), serde_json::Value::from(message));
    let _ = write!(output, r#"{{"version":{version},"error":false,"message":{message},"results":"#);
}

impl QueryResult {
    /// Appends the response `{"version": ..., "error": false, "message": ..., "results": [...]}` to `output`. If it
    /// would exceed the memory limit, appends an error response instead.
    pub fn write_envelope(&self, output: &mut Vec<u8>) {
        let start_offset = output.len();
        write_envelope_prefix(output, self.schema_version, &self.notices.join(" "));
        if let Some(rendered_json) = &self.rendered_json {
            output.reserve(rendered_json.len() + 1);
            output.extend(rendered_json);
        } else if let Err(error) =
            write_json_with_memory_limit(&self.snapshot, output, |writer| self.write_prints(writer))
        {
            output.truncate(start_offset);
            output.shrink_to_fit();
            let _ = write!(
                output,
                r#"{{"version":{},"error":true,"code":"REST-4000","message":"#,
                format_version_json(self.schema_version)
            );
            JsonWriter::new(&self.snapshot, output).write_serialized(error.message());
        }
        output.push(b'}');
    }

    /// The number of bytes that [`Self::write_envelope`] appends. `None` until [`Self::render_json`] has run.
    pub(crate) fn get_envelope_size(&self) -> Option<usize> {
        let (results, mut prefix) = (self.rendered_json.as_ref()?, Vec::new());
        write_envelope_prefix(&mut prefix, self.schema_version, &self.notices.join(" "));
        Some(prefix.len() + results.len() + "}".len())
    }

    /// Serializes the results eagerly, so that [`Self::write_envelope`] cannot run out of memory.
    pub(crate) fn render_json(&mut self) -> Result<()> {
        let mut json = Vec::new();
        write_json_with_memory_limit(&self.snapshot, &mut json, |writer| self.write_prints(writer))?;
        json.shrink_to_fit();
        Context::default().reserve(json.len()).map_err(response_too_large_error)?;
        self.rendered_json = Some(json);
        Ok(())
    }

    /// Appends a JSON array with one object for each PRINT to `output`.
    pub fn write_results(&self, output: &mut Vec<u8>) {
        self.write_prints(JsonWriter::new(&self.snapshot, output));
    }

    fn write_prints(&self, mut writer: JsonWriter<'_>) {
        writer.write_delimited(b"[]", &self.prints, |writer, print| {
            writer.write_delimited(b"{}", print, |writer, (key, printed_value)| {
                writer.write_key(key).write_printed(printed_value)
            });
        });
    }

    /// Returns the array of [`Self::write_results`] as a JSON value.
    pub fn to_json(&self) -> serde_json::Value {
        let mut json = Vec::new();
        self.write_results(&mut json);
        serde_json::from_slice(&json).expect("the writer produces valid JSON")
    }
}

/// The output of a query or an algorithm.
#[derive(Debug)]
pub struct QueryResult {
    /// The snapshot that the printed vertices and edges belong to.
    pub snapshot: Arc<Snapshot>,
    /// One object for each PRINT.
    pub prints: Vec<PrintObject>,
    /// Informational messages, such as that an attribute was created.
    pub notices: Vec<String>,
    /// The graph's schema version after the query.
    pub schema_version: u64,
    /// The serialized `prints`, if their size had to be checked against the memory limit before the commit.
    pub(crate) rendered_json: Option<Vec<u8>>,
}

impl QueryResult {
    pub(crate) fn new(snapshot: Arc<Snapshot>, graph: &str, prints: Vec<PrintObject>) -> Result<Self> {
        let schema_version = snapshot.schema().get_graph(graph)?.version();
        Ok(Self { snapshot, prints, notices: Vec::new(), schema_version, rendered_json: None })
    }

    /// Counts the printed vertices, collection elements and scalars, excluding nested values.
    pub fn count_items(&self) -> usize {
        let count_printed_items = |(_, printed_value): &(String, PrintedValue)| match printed_value {
            PrintedValue::Value(_, value) => value.size().max(1),
            PrintedValue::Rows { columns, .. } => columns[0].len().max(1),
            PrintedValue::Vertices { vertices, .. } => vertices.len(),
        };
        self.prints.iter().flatten().map(count_printed_items).fold(0, usize::saturating_add)
    }
}
