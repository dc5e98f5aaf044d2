//! Algorithm output: printing, file export and write-back, implemented once per kind of result.

pub(crate) mod distances;
mod edges;
mod groups;
mod pairs;
mod paths;
mod scores;
mod table;
pub(crate) mod write_back;

pub(crate) use edges::EdgeValues;
pub(crate) use groups::VertexPartition;
use oncilla_storage::{Column, EdgeId, Type, Value, VertexId};
pub(crate) use pairs::PairScores;
pub(crate) use paths::Paths;
pub(crate) use scores::VertexScores;
pub(crate) use table::TableSchema;
pub use write_back::WriteBack;

use crate::context::AlgorithmContext;

/// One object of a response's results, as key-value pairs.
pub type PrintObject = Vec<(String, PrintedValue)>;

/// A value that a query prints.
#[derive(Clone, Debug)]
pub enum PrintedValue {
    /// One value.
    Value(Type, Value),
    /// A list of tuples in columnar layout.
    Rows {
        /// The type of a tuple.
        ty: Type,
        /// The values of each of its fields; at least one.
        columns: Vec<Column>,
    },
    /// Vertices with their ids and types.
    Vertices {
        /// The vertices, in order.
        vertices: Vec<VertexId>,
        /// Whether their stored attributes are printed.
        includes_attributes: bool,
        /// Additional values printed per vertex.
        columns: Vec<PrintedColumn>,
    },
}

/// One value for each printed vertex.
#[derive(Clone, Debug)]
pub struct PrintedColumn {
    /// The output key.
    pub key: String,
    /// The type of the values.
    pub ty: Type,
    /// The values.
    pub values: Column,
    /// Which vertices have a value; `None` if all do.
    pub validity: Option<Vec<bool>>,
}

/// Rows for a CSV file.
#[derive(Clone, Debug)]
pub struct FileOutput {
    /// The path, as passed by the caller.
    pub path: String,
    /// The header line; empty if there is none.
    pub header: &'static str,
    /// The fields of the other lines, by column.
    pub columns: Vec<(Type, Column)>,
}

/// The output of one algorithm call.
#[derive(Clone, Debug, Default)]
pub struct AlgorithmOutput {
    /// The printed objects.
    pub prints: Vec<PrintObject>,
    /// Notices for the caller, such as that a limit ended the computation.
    pub notices: Vec<String>,
    /// The value returned to a calling query.
    pub return_value: Value,
    /// The pending writes to the graph.
    pub writes: Vec<WriteBack>,
    /// The rows to export to a file.
    pub file: Option<FileOutput>,
}

impl PrintedValue {
    /// Vertices with all their stored attributes.
    pub(crate) fn from_vertices_with_attributes(vertices: Vec<VertexId>) -> Self {
        Self::Vertices { vertices, includes_attributes: true, columns: Vec::new() }
    }

    /// Vertices with none of their stored attributes.
    pub(crate) fn from_vertex_ids(vertices: Vec<VertexId>) -> Self {
        Self::Vertices { vertices, includes_attributes: false, columns: Vec::new() }
    }

    /// Adds one printed value per vertex, under `key`.
    pub(crate) fn with_column(mut self, key: &str, ty: Type, values: Column) -> Self {
        if let Self::Vertices { columns, .. } = &mut self {
            columns.push(PrintedColumn { key: key.to_owned(), ty, values, validity: None });
        }
        self
    }

    pub(crate) fn from_count(count: usize) -> Self {
        Self::Value(Type::Int, Value::Int(count as i64))
    }

    pub(crate) fn from_float(value: f64) -> Self {
        Self::Value(Type::Double, value.into())
    }

    /// An object whose key is the quoted `text`, which is how a string literal is printed.
    pub(crate) fn create_literal_object(text: &str) -> PrintObject {
        vec![(format!("\"{text}\""), Self::Value(Type::Str, text.into()))]
    }

    pub(crate) fn from_edges(edges: impl IntoIterator<Item = EdgeId>) -> Self {
        Self::from_list(Type::Edge, edges.into_iter().map(Value::Edge))
    }

    pub(crate) fn from_list(element_type: Type, elements: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self::Value(element_type.into_list(), Value::new_list(elements.into_iter().map(Into::into)))
    }
}

impl AlgorithmContext<'_> {
    /// Whether results are printed. A query without the parameter `print_results` always prints.
    pub(crate) fn should_print(&self) -> bool {
        self.get_argument("print_results") != Value::Bool(false)
    }

    /// Whether edges are printed in addition to the results.
    pub(crate) fn should_print_edges(&self) -> bool {
        self.should_print() && self.get_bool("display_edges")
    }

    /// The first `print_limit` of `items`, or all of them if the query lacks that parameter.
    pub(crate) fn apply_print_limit<'i, T>(&self, items: &'i [T]) -> &'i [T] {
        let limit = if self.get_argument("print_limit").is_null() { usize::MAX } else { self.get_limit("print_limit") };
        &items[..limit.min(items.len())]
    }

    /// Whether [`AlgorithmOutput::write_vertex_values`] has any destination to write to.
    pub(crate) fn needs_all_results(&self) -> bool {
        self.needs_return_value
            || !self.get_string("file_path").is_empty()
            || !self.get_string("result_attribute").is_empty()
    }
}

impl AlgorithmOutput {
    /// Prints and returns one value.
    pub(crate) fn from_value(call: &AlgorithmContext<'_>, key: &str, ty: Type, value: Value) -> Self {
        let mut output = Self { return_value: value.clone(), ..Self::default() };
        if call.should_print() {
            output.print_value(key, PrintedValue::Value(ty, value));
        }
        output
    }

    /// Adds an object with one key.
    pub(crate) fn print_value(&mut self, key: &str, printed_value: PrintedValue) {
        self.print_object([(key, printed_value)]);
    }

    /// Adds an object with several keys.
    pub(crate) fn print_object<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, PrintedValue)>) {
        self.prints.push(entries.into_iter().map(|(key, printed_value)| (key.to_owned(), printed_value)).collect());
    }

    /// Exports the result of `build_columns` to `file_path`, if that argument is set.
    pub(crate) fn export_rows(
        &mut self,
        call: &AlgorithmContext<'_>,
        header: &'static str,
        build_columns: impl FnOnce() -> Vec<(Type, Column)>,
    ) {
        let path = call.get_string("file_path") + &call.get_string("filepath");
        if !path.is_empty() {
            self.file = Some(FileOutput { path, header, columns: build_columns() });
        }
    }

    /// Sends one value for each vertex to `result_attribute`, to `file_path` and to a calling query.
    pub(crate) fn write_vertex_values(
        &mut self,
        call: &AlgorithmContext<'_>,
        header: &'static str,
        vertices: Vec<VertexId>,
        ty: Type,
        values: Column,
    ) {
        if call.needs_return_value {
            self.return_value = Value::new_map(vertices.iter().map(|&vertex| vertex.into()).zip(values.iter()));
        }
        self.export_rows(call, header, || vec![(Type::VERTEX, vertices.clone().into()), (ty.clone(), values.clone())]);
        let attribute = call.get_string("result_attribute");
        if !attribute.is_empty() {
            self.writes.push(WriteBack::VertexAttribute { attribute, vertices, ty, values });
        }
    }

    /// Adds a notice that the limit `parameter` ended the computation, unless `is_complete` is set.
    pub(crate) fn add_limit_notice(&mut self, call: &AlgorithmContext<'_>, parameter: &str, is_complete: bool) {
        if !is_complete {
            let limit = call.get_argument(parameter).to::<i64>();
            self.notices.push(format!("The limit {parameter} = {limit} ended the computation before it was complete."));
        }
    }
}
