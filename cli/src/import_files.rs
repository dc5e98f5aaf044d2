//! The flags that name files to import, for `import` and `call`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use oncilla_client::Import;
use oncilla_query::load::import::{DataSource, ImportRequest};
use oncilla_query::load::{LocaleFormat, expand_path};

use crate::upload;

/// The input files, and options that override format inference.
#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub(crate) struct ImportFiles {
    /// A file, directory or glob pattern that contains the edges of one type
    #[arg(long, value_name = "FILE")]
    edges: Vec<PathBuf>,
    /// A file, directory or glob pattern that contains the vertices of one type
    #[arg(long, value_name = "FILE")]
    vertices: Vec<PathBuf>,
    /// The type name of each --vertices in order, or else of the edges' endpoints [default: the file name]
    #[arg(long = "vertex-type", value_name = "NAME")]
    vertex_types: Vec<String>,
    /// The type name of each --edges in order [default: the file name]
    #[arg(long = "edge-type", value_name = "NAME")]
    edge_types: Vec<String>,
    /// Import edges as directed [default, unless GraphML declares them undirected]
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// Import edges as undirected
    #[arg(long)]
    undirected: bool,
    /// The vertex id column: its name or zero-based index
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// The edge source column
    #[arg(long, value_name = "COLUMN")]
    source: Option<String>,
    /// The edge target column
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// Whether the files have a header
    #[arg(long)]
    header: Option<bool>,
    /// The field separator, or `whitespace`
    #[arg(long)]
    separator: Option<String>,
    /// The encoding, such as windows-1252 [default: UTF-8, or UTF-16 if there is a byte order mark]
    #[arg(long)]
    encoding: Option<String>,
    /// The decimal separator
    #[arg(long, value_parser = [".", ","], value_name = "MARK")]
    decimal: Option<String>,
    /// The order of day and month in dates that end with the year
    #[arg(long, value_parser = ["dmy", "mdy"], value_name = "ORDER")]
    date_order: Option<String>,
}

impl ImportFiles {
    pub(crate) fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.vertices.is_empty()
    }

    /// Rejects a flag that applies to none of the files.
    pub(crate) fn check_flags_apply(&self) -> Result<()> {
        for (key, _) in self.build_query_parameters(self.vertex_types.first(), self.edge_types.first()) {
            let (required_flag, is_missing) = match key.as_str() {
                "id" => ("--vertices", self.vertices.is_empty()),
                "source" | "target" | "edge_type" => ("--edges", self.edges.is_empty()),
                _ => ("--edges or --vertices", self.is_empty()),
            };
            if is_missing {
                let flag =
                    if self.undirected && key == "directed" { "undirected".into() } else { key.replace('_', "-") };
                bail!("--{flag} needs {required_flag}.");
            }
        }
        Ok(())
    }

    fn get_directedness(&self) -> Option<bool> {
        (self.directed || self.undirected).then_some(self.directed)
    }

    pub(crate) fn to_request(&self, graph: &str) -> Result<ImportRequest<'static>> {
        let to_sources = |paths: &[PathBuf]| paths.iter().cloned().map(DataSource::Path).collect();
        Ok(ImportRequest {
            graph: graph.to_owned(),
            vertices: to_sources(&self.vertices),
            edges: to_sources(&self.edges),
            vertex_types: self.vertex_types.clone(),
            edge_types: self.edge_types.clone(),
            is_directed: self.get_directedness(),
            id_column: self.id.clone(),
            source_column: self.source.clone(),
            target_column: self.target.clone(),
            has_header: self.header,
            separator: self.separator.clone(),
            encoding: self.encoding.clone(),
            locale_format: LocaleFormat::new(self.decimal.as_deref(), self.date_order.as_deref())?,
        })
    }

    /// The requests for the server's import route: one for each file, vertex files first.
    pub(crate) fn to_uploads(&self) -> Result<Vec<(&Path, Import)>> {
        let (mut vertex_types, mut edge_types) = (self.vertex_types.iter(), self.edge_types.iter());
        let paths = self.vertices.iter().map(|path| (false, path)).chain(self.edges.iter().map(|path| (true, path)));
        let mut uploads = Vec::new();
        for (is_edge_file, path) in paths {
            if !path.is_file() {
                expand_path(path)?;
                bail!(
                    "{} is not a file. Importing into an existing graph on a server does not support directories or \
                     patterns.",
                    path.display()
                );
            }
            let options =
                self.build_query_parameters(vertex_types.next(), is_edge_file.then(|| edge_types.next()).flatten());
            uploads.push((
                &**path,
                Import { is_edges: is_edge_file, name: upload::get_file_name(path), options, ..Import::default() },
            ));
        }
        if let Some(name) = vertex_types.chain(edge_types).next() {
            bail!("There is no file for the type '{name}'.");
        }
        Ok(uploads)
    }

    fn build_query_parameters(
        &self,
        vertex_type: Option<&String>,
        edge_type: Option<&String>,
    ) -> Vec<(String, String)> {
        let format_bool = |flag: Option<bool>| flag.map(|flag| flag.to_string());
        let parameters = [
            ("vertex_type", vertex_type.cloned()),
            ("edge_type", edge_type.cloned()),
            ("directed", format_bool(self.get_directedness())),
            ("id", self.id.clone()),
            ("source", self.source.clone()),
            ("target", self.target.clone()),
            ("header", format_bool(self.header)),
            ("separator", self.separator.clone()),
            ("encoding", self.encoding.clone()),
            ("decimal", self.decimal.clone()),
            ("date_order", self.date_order.clone()),
        ];
        parameters.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}
