//! Imports files without a schema or a loading job: one pass infers both, and a second runs the job.

mod dialect;
mod file_profile;
mod names;
mod plan;
mod profile;

use std::path::PathBuf;
use std::sync::Arc;

use file_profile::FileProfile;
use oncilla_exec::ExecutionContext;
use oncilla_functions::LocaleFormat;
use oncilla_gsql::script::Script;
use oncilla_storage::{Context, Result, Schema, Snapshot, Transaction, bail_invalid};
use oncilla_syntax::ast::ElementKind;

use super::flags::ALL_LINES;
use super::inputs::{expand_path, get_file_name};
use super::open::{Input, track_read_progress};
use super::reader::FileLoader;
use super::{FileReport, FormatOverrides, Job, check_no_file_fully_rejected};

/// An input that can be read more than once.
#[derive(Clone, Debug)]
pub enum DataSource<'a> {
    /// A file. In an [`ImportRequest`], also a directory or a glob pattern, whose files share one type.
    Path(PathBuf),
    /// A file name and the file's contents.
    Upload(&'a str, &'a [u8]),
}

/// The inputs and options of an import. Unspecified options are inferred.
#[derive(Clone, Debug, Default)]
pub struct ImportRequest<'a> {
    /// The graph, which is created if it does not exist.
    pub graph: String,
    /// One source for each vertex type.
    pub vertices: Vec<DataSource<'a>>,
    /// One source for each edge type.
    pub edges: Vec<DataSource<'a>>,
    /// The vertex type names in order, which default to the file names. Without `vertices`, the endpoint type's name.
    pub vertex_types: Vec<String>,
    /// The names of the edge types, in order.
    pub edge_types: Vec<String>,
    /// Whether the edges are directed.
    pub is_directed: Option<bool>,
    /// The vertex id column: its name or zero-based index.
    pub id_column: Option<String>,
    /// The edge source column.
    pub source_column: Option<String>,
    /// The edge target column.
    pub target_column: Option<String>,
    /// Whether the files have a header.
    pub has_header: Option<bool>,
    /// The field separator.
    pub separator: Option<String>,
    /// The encoding, if it is not UTF-8.
    pub encoding: Option<String>,
    /// The format of numbers and dates.
    pub locale_format: LocaleFormat,
}

/// One file of an import.
#[derive(Debug)]
pub struct ImportFile<'a> {
    /// The job's file variable that reads it.
    pub variable: String,
    /// The file.
    pub source: DataSource<'a>,
    /// Whether the job expects a header in it.
    pub has_header: bool,
}

/// The inferred schema and loading job for a set of files.
#[derive(Debug)]
pub struct ImportPlan<'a> {
    /// Messages about inference decisions that the user should review.
    pub notices: Vec<String>,
    /// The files, in the order in which they are loaded.
    pub files: Vec<ImportFile<'a>>,
    /// The schema changes and the loading job.
    pub script: Script,
    /// The schema that the plan was inferred against.
    pub schema: Arc<Schema>,
    /// Whether it adds attributes to a type that other graphs may share.
    pub has_global_type_change: bool,
}

impl<'a> DataSource<'a> {
    /// Returns the file name without its directory.
    pub fn get_file_name(&self) -> String {
        match self {
            Self::Path(path) => get_file_name(path),
            Self::Upload(name, _) => get_file_name(name.as_ref()),
        }
    }

    fn list_files(&self) -> Result<Vec<Self>> {
        let Self::Path(path) = self else { return Ok(vec![self.clone()]) };
        match expand_path(path)? {
            paths if paths.is_empty() => bail_invalid!("The directory {} contains no files.", path.display()),
            _ if path.exists() && !path.is_file() && !path.is_dir() => {
                bail_invalid!("An import reads its input twice, so {} must be a file.", path.display())
            }
            files => Ok(files.into_iter().map(Self::Path).collect()),
        }
    }

    fn open_input<'i>(&'i self, phase: &'static str, context: &'i Context) -> Result<Input<'i>> {
        match *self {
            Self::Path(ref path) => Input::from_file(path),
            Self::Upload(_, bytes) => Ok(Input::Stream(track_read_progress(bytes, bytes.len() as u64, phase, context))),
        }
    }
}

impl ImportPlan<'_> {
    /// Formats the GSQL that creates the schema and the loading job.
    pub fn format_script(&self) -> String {
        self.script.to_string()
    }

    /// The name of the loading job.
    pub fn job_name(&self) -> &str {
        &self.script.job_name
    }
}

impl<'a> ImportPlan<'a> {
    /// Reads all the files of `request`, and infers the types that `snapshot` lacks and a job that loads them.
    /// The job gets a name for which `has_job` is false.
    pub fn infer(
        request: &ImportRequest<'a>,
        snapshot: &Snapshot,
        has_job: &dyn Fn(&str) -> bool,
        context: &Context,
    ) -> Result<Self> {
        if request.graph.is_empty() || !oncilla_storage::is_identifier(&request.graph) {
            bail_invalid!("A graph name must contain only letters, digits and _, and must not start with a digit.");
        }
        let profile_source = |source, kind| FileProfile::new(source, kind, request, context);
        let edge_profiles =
            request.edges.iter().map(|source| profile_source(source, ElementKind::Edge)).collect::<Result<Vec<_>>>()?;
        let graphml_sources =
            request.edges.iter().zip(&edge_profiles).filter(|(_, profile)| profile.dialect.format.graphml.is_some());
        let vertex_profiles = request.vertices.iter().chain(graphml_sources.map(|(source, _)| source));
        let vertex_profiles =
            vertex_profiles.map(|source| profile_source(source, ElementKind::Vertex)).collect::<Result<_>>()?;
        plan::build_plan(request, vertex_profiles, edge_profiles, snapshot, has_job)
    }

    /// Loads the files into `transaction`, in which the plan's schema changes are applied and `job` is bound.
    pub fn load_files(
        &self,
        job: &Job,
        execution_context: ExecutionContext<'_>,
        transaction: &mut Transaction<'_>,
    ) -> Result<Vec<FileReport>> {
        let file_loader = FileLoader {
            job,
            execution_context,
            overrides: &FormatOverrides::default(),
            should_detect_header: false,
            line_range: ALL_LINES,
        };
        let read_file = |ImportFile { variable, source, .. }: &ImportFile<'_>| {
            file_loader.read_file(
                job.files.get_index(variable)?,
                &source.get_file_name(),
                source.open_input("loading", execution_context.context)?,
            )
        };
        let pending_rows = self.files.iter().map(read_file).collect::<Result<Vec<_>>>()?;
        check_no_file_fully_rejected(&pending_rows)?;
        execution_context.context.set_progress("storing", 1.0);
        super::pending_rows::PendingRows::apply_all(pending_rows, job, transaction, execution_context.context)
    }
}
