//! Exports one snapshot of a graph as files, with a script that reloads them.

pub(crate) mod bundle;
pub(crate) mod csv;
mod graphml;
mod json_lines;
mod table;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

pub use bundle::{BundledFile, extract_bundle, split_bundle};
use itertools::Itertools;
use oncilla_gsql::describe;
use oncilla_gsql::script::{Script, format_string_literal};
use oncilla_storage::{Column, Context, Error, ErrorKind, Result, Snapshot, Type, bail_invalid};
use table::Table;

use crate::create_file_error;

/// The file of an export that loads the others.
pub const SCRIPT_FILE: &str = "load.gsql";

/// The file format of an export.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// RFC 4180, with a header.
    Csv,
    /// Apache Parquet, with typed columns.
    Parquet,
    /// One JSON object per line.
    JsonLines,
    /// One file for the whole graph.
    GraphMl,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 4] = [Self::Csv, Self::Parquet, Self::JsonLines, Self::GraphMl];

    /// The name of the format, which is also its file extension.
    pub fn name(self) -> &'static str {
        ["csv", "parquet", "jsonl", "graphml"][self as usize]
    }

    /// The media type for the `Content-Type` header.
    pub fn media_type(self) -> &'static str {
        ["text/csv; charset=utf-8", "application/vnd.apache.parquet", "application/jsonl", "application/xml"]
            [self as usize]
    }
}

impl std::str::FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parsed_format = Self::ALL.into_iter().find(|format| format.name() == name);
        parsed_format.ok_or_else(|| Error::invalid("Unknown format. Expected csv, parquet, jsonl or graphml."))
    }
}

/// A pending export of one snapshot of a graph.
pub struct Export {
    snapshot: Arc<Snapshot>,
    graph: String,
    format: Format,
    tables: Vec<Table>,
    context: Context,
}

pub(crate) fn create_write_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("The export cannot be written: {cause}."))
}

/// Creates `directory`. Fails if it is not empty, so that no file is overwritten.
pub(crate) fn create_output_directory(directory: &Path) -> Result<()> {
    let entries = std::fs::create_dir_all(directory).and_then(|()| directory.read_dir());
    if entries.map_err(|cause| create_file_error(directory, &cause))?.next().is_some() {
        bail_invalid!("The directory {} is not empty.", directory.display());
    }
    Ok(())
}

impl Export {
    /// Prepares the export of `graph` as it is in `snapshot`. Fails if there is no such graph.
    pub fn new(snapshot: Arc<Snapshot>, graph: &str, format: Format, context: &Context) -> Result<Self> {
        let tables = Table::list_tables(snapshot.schema().get_graph(graph)?);
        Ok(Self { snapshot, graph: graph.into(), format, tables, context: context.clone() })
    }

    /// Restricts the export to the vertex or edge type `name`. An edge type with several endpoint pairs has a table for
    /// each, such as `Likes_Person_Post`. Fails for an unknown table, and for GraphML.
    pub fn select_table(mut self, name: &str) -> Result<Self> {
        if self.format == Format::GraphMl {
            bail_invalid!("GraphML exports a whole graph, not one type.");
        }
        let Some(index) = self.tables.iter().position(|table| table.name == name) else {
            let table_names = self.tables.iter().map(|table| &table.name).join(", ");
            return Err(Error::new(
                ErrorKind::UnknownType,
                format!("There is no table '{name}'. Available tables: {table_names}."),
            ));
        };
        self.tables = vec![self.tables.swap_remove(index)];
        Ok(self)
    }

    /// Lists the file names. The script is last, so its presence shows that an export is complete.
    pub fn list_file_names(&self) -> Vec<String> {
        let data_files = match self.format {
            Format::GraphMl => vec![self.format_file_name(&self.graph)],
            _ => self.tables.iter().map(|table| self.format_file_name(&table.name)).collect(),
        };
        data_files.into_iter().chain([SCRIPT_FILE.into()]).collect()
    }

    fn format_file_name(&self, name: &str) -> String {
        format!("{name}.{}", self.format.name())
    }

    /// Writes the file at `file_index` in [`Export::list_file_names`] to `output`.
    pub fn write_file(&self, file_index: usize, output: impl Write + Send) -> Result<()> {
        let mut output = BufWriter::with_capacity(1 << 18, output);
        let (snapshot, context) = (&*self.snapshot, &self.context);
        match (self.format, self.tables.get(file_index)) {
            (Format::GraphMl, _) if file_index == 0 => {
                graphml::write_graph(&self.tables, snapshot, context, &mut output)?
            }
            (Format::GraphMl, _) | (_, None) => {
                output.write_all(self.generate_script().as_bytes()).map_err(create_write_error)?
            }
            (Format::Csv, Some(table)) => {
                output.write_all(&csv::format_header(table)).map_err(create_write_error)?;
                table.write_batches(snapshot, context, &mut output, |columns| Ok(csv::format_rows(table, columns)))?;
            }
            (Format::JsonLines, Some(table)) => {
                table.write_batches(snapshot, context, &mut output, |columns| {
                    Ok(json_lines::format_rows(table, columns))
                })?;
            }
            (Format::Parquet, Some(table)) => {
                let mut writer =
                    oncilla_parquet::Writer::new(&mut output, &table.columns).map_err(create_write_error)?;
                let serialize_nested_column = |(column, (_, ty)): (Column, &(String, Type))| match ty.is_scalar() {
                    true => column,
                    false => Column::from_values(
                        &Type::Str,
                        column.iter().map(|value| json_lines::format_json(ty, &value).into()),
                    ),
                };
                let serialize_columns = |columns: Vec<Column>| {
                    Ok(columns.into_iter().zip(&table.columns).map(serialize_nested_column).collect_vec())
                };
                table.process_batches(snapshot, context, serialize_columns, |columns| {
                    writer.write_row_group(&columns)
                })?;
                writer.finish().map_err(create_write_error)?;
            }
        }
        output.flush().map_err(create_write_error)
    }

    /// Writes all files into `directory`, which must be new or empty, and returns their names.
    pub fn write_to_directory(&self, directory: &Path) -> Result<Vec<String>> {
        create_output_directory(directory)?;
        let file_names = self.list_file_names();
        for (file_index, path) in file_names.iter().map(|name| directory.join(name)).enumerate() {
            self.write_file(file_index, File::create_new(&path).map_err(|cause| create_file_error(&path, &cause))?)?;
        }
        Ok(file_names)
    }

    fn generate_script(&self) -> String {
        let schema = self.snapshot.schema();
        let scope = schema.get_graph(&self.graph).expect("Export::new checked that the graph exists");
        let vertex_definitions = scope.vertex_types().map(describe::format_vertex_type);
        let type_definitions =
            vertex_definitions.chain(scope.edge_types().map(|ty| describe::format_edge_type_in_scope(ty, scope)));
        let (graph, job_name) = (self.graph.clone(), format!("load_{}", self.graph));
        let schema_changes = type_definitions.map(|ty| format!("ADD {ty}")).collect();
        let load_statements = match self.format {
            Format::GraphMl => graphml::generate_load_statements(&self.tables, &self.format_file_name(&graph)),
            _ => self.tables.iter().flat_map(|table| self.generate_load_statements(table)).collect(),
        };
        let element_types = self.tables.iter().flat_map(|table| &table.columns).map(|(_, ty)| match ty {
            Type::List(item) | Type::Set(item) | Type::Map(_, item) => &**item,
            other => other,
        });
        let tuple_definitions = element_types.filter_map(|ty| {
            if let Type::Tuple(tuple) = ty { Some(describe::format_tuple_type(tuple) + "\n") } else { None }
        });
        let script = Script { graph, creates_graph: true, job_name, schema_changes, load_statements };
        format!("{}{script}RUN LOADING JOB -max_num_error 0 {}\n", tuple_definitions.unique().join(""), script.job_name)
    }

    fn generate_load_statements(&self, table: &Table) -> [String; 2] {
        let options = match self.format {
            Format::Csv => r#"HEADER="true", QUOTE="double", FORMULA_GUARD="true""#,
            Format::JsonLines => r#"JSON_FILE="true""#,
            _ => r#"HEADER="true""#,
        };
        let (name, destination) = (
            &table.name,
            table.format_destination(|index| format!("${}", format_string_literal(&table.columns[index].0))),
        );
        [
            format!("DEFINE FILENAME {name}_file = {}", format_string_literal(&self.format_file_name(name))),
            format!("LOAD {name}_file\n    {destination}\n    USING {options}"),
        ]
    }
}
