//! Loading jobs. A file is split into chunks that are parsed in parallel, and all its rows are applied in one commit.

mod chunk_pipeline;
pub(crate) mod csv_parser;
#[cfg(test)]
mod csv_parser_fuzz;
mod destination;
mod fields;
pub(crate) mod flags;
mod flatten;
mod graphml;
mod header;
pub mod import;
pub(crate) mod inputs;
pub(crate) mod job;
pub(crate) mod open;
mod options;
mod pending_rows;
mod reader;
pub(crate) mod report;
mod rewrite;
mod rows;
mod temp_table;
mod values;

use std::io;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

pub use csv_parser::{read_fields, read_text};
use flags::ALL_LINES;
pub use flags::RunFlags;
use inputs::get_file_name;
pub use inputs::{JobInput, expand_path, list_job_inputs};
pub use job::Job;
use oncilla_exec::ExecutionContext;
pub use oncilla_functions::{DateOrder, LocaleFormat};
use oncilla_storage::{Error, ErrorKind, Result, Store, Type, bail_invalid};
use oncilla_syntax::ast::Setting;
use open::Input;
pub use open::track_read_progress;
use pending_rows::PendingRows;
use reader::FileLoader;
pub use report::{FileReport, LineCounts, RejectReason, Rejection, TypeCounts};

/// Format options of a request that override those of the job.
#[derive(Clone, Debug, Default)]
pub struct FormatOverrides {
    /// The field separator.
    pub separator: Option<String>,
    /// The line terminator.
    pub line_end: Option<String>,
    /// Whether the first line is a header.
    pub has_header: Option<bool>,
    /// The name of an upload in reports and in `$sys.file_name`.
    pub file_name: Option<String>,
}

/// The contents of one file for a run of a loading job.
pub struct UploadedFile<'a> {
    /// The file variable that reads the file.
    pub variable: String,
    /// The format options of the file.
    pub overrides: FormatOverrides,
    /// Whether a header that the job expects may have been stripped, so that the first line must be inspected.
    pub should_detect_header: bool,
    /// The contents of the file.
    pub content: Box<dyn Read + Send + 'a>,
}

impl Job {
    /// Loads `files` in order and in one transaction of `store`, and returns a report for each.
    pub fn load_uploads(
        &self,
        files: Vec<UploadedFile<'_>>,
        flags: &RunFlags,
        execution_context: ExecutionContext<'_>,
        store: &Store,
    ) -> Result<Vec<FileReport>> {
        let read_file = |UploadedFile { variable, overrides, should_detect_header, content }: UploadedFile<'_>| {
            let line_range = flags.line_range.clone().unwrap_or(ALL_LINES);
            let file_loader =
                FileLoader { job: self, execution_context, overrides: &overrides, should_detect_header, line_range };
            let name = overrides.file_name.as_deref().unwrap_or("Online_POST");
            file_loader.read_file(self.files.get_index(&variable)?, name, Input::Stream(content))
        };
        self.commit_files(files.into_iter().map(read_file).collect::<Result<_>>()?, flags, execution_context, store)
    }

    /// Runs `RUN LOADING JOB` in one transaction of `store`. If the USING `options` name files, only those are read.
    /// `list_files` expands a path of the job into the files that may be opened.
    pub fn load_paths(
        &self,
        options: &[Setting],
        list_files: impl Fn(&str) -> Result<Vec<PathBuf>>,
        flags: &RunFlags,
        execution_context: ExecutionContext<'_>,
        store: &Store,
    ) -> Result<Vec<FileReport>> {
        let mut pending_rows = Vec::new();
        for JobInput { variable, path, overrides, .. } in &self.files.select_inputs(options)? {
            let file_loader = FileLoader {
                job: self,
                execution_context,
                overrides,
                should_detect_header: false,
                line_range: flags.line_range.clone().unwrap_or(ALL_LINES),
            };
            for path in list_files(path)? {
                pending_rows.push(file_loader.read_file(
                    self.files.get_index(variable)?,
                    &get_file_name(&path),
                    Input::from_file(&path)?,
                )?);
            }
        }
        self.commit_files(pending_rows, flags, execution_context, store)
    }

    fn commit_files(
        &self,
        pending_rows: Vec<PendingRows>,
        flags: &RunFlags,
        execution_context: ExecutionContext<'_>,
        store: &Store,
    ) -> Result<Vec<FileReport>> {
        flags.check_limits(pending_rows.iter().map(|file| &file.report))?;
        check_no_file_fully_rejected(&pending_rows)?;
        if flags.is_dry_run {
            let mut reports: Vec<_> = pending_rows.into_iter().map(|file| file.report).collect();
            reports.iter_mut().for_each(|report| report.add_notice("Dry run: nothing was written.".into()));
            return Ok(reports);
        }
        let mut transaction = store.begin_transaction(execution_context.context)?;
        let (read_schema, current_schema) =
            (execution_context.snapshot.schema(), Arc::clone(transaction.snapshot().schema()));
        if !pending_rows
            .iter()
            .flat_map(PendingRows::list_element_types)
            .all(|element_type| rows::is_unchanged(element_type, read_schema, &current_schema))
        {
            bail_invalid!("The schema changed while the lines were read. Nothing was loaded; run the job again.");
        }
        let reports = PendingRows::apply_all(pending_rows, self, &mut transaction, execution_context.context)?;
        transaction.commit().map(|_| reports)
    }
}

pub(crate) fn check_no_file_fully_rejected(pending_rows: &[PendingRows]) -> Result<()> {
    match pending_rows.iter().map(|file| &file.report).find(|report| report.is_fully_rejected()) {
        Some(rejected_report) => {
            bail_invalid!("Nothing was loaded, because every line of a file was rejected.\n{rejected_report}")
        }
        None => Ok(()),
    }
}

/// The name of each column, and its type if the file declares one.
pub(crate) type Columns = Vec<(String, Option<Type>)>;

pub(crate) fn create_read_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("The input cannot be read: {cause}."))
}
