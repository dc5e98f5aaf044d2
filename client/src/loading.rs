//! Streaming lines to a loading job.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::Method;
use hyper::body::Bytes;
use serde::Deserialize;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::transport::CHUNK_BYTES;
use crate::{Client, Result};

/// The destination of uploaded lines, and overrides for the job's format options.
#[derive(Clone, Debug, Default)]
pub struct Upload {
    /// The loading job.
    pub job: String,
    /// The file variable of the job that receives the lines.
    pub file: String,
    /// The field separator.
    pub separator: Option<String>,
    /// The line terminator.
    pub line_end: Option<String>,
    /// Whether the first line is a header. If this is `None` and the job expects one, the server inspects the line.
    pub header: Option<bool>,
    /// The value of `$sys.file_name` in the job.
    pub name: Option<String>,
}

impl Upload {
    /// Lines for the file variable `file`, read with the job's own options.
    pub fn new(job: &str, file: &str) -> Self {
        Self { job: job.to_owned(), file: file.to_owned(), ..Self::default() }
    }
}

/// The flags of `RUN LOADING JOB`, for [`Client::upload_files`].
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Whether the files are read and reported without writing.
    pub is_dry_run: bool,
    /// The line numbers that are read from each file, or `None` for all lines.
    pub lines: Option<RangeInclusive<u64>>,
    /// The maximum number of errors. The run fails above it.
    pub max_error_count: Option<u64>,
    /// The run fails if a greater percentage of its lines has an error or is filtered out.
    pub max_rejected_percent: Option<f64>,
}

/// The counts of one upload.
#[derive(Clone, Debug)]
pub struct LoadReport {
    /// The number of lines that reached the job's destinations.
    pub valid_lines: u64,
    /// The number of rejected lines, by reason.
    pub line_faults: BTreeMap<String, u64>,
    /// The vertex types, then the edge types.
    pub types: Vec<LoadedType>,
    /// The first rejected lines.
    pub rejected: Vec<RejectedLine>,
    /// Warnings about the file. Only [`Client::upload_files`] fills them.
    pub notes: Vec<String>,
}

/// The vertices or edges of one type in an upload.
#[derive(Clone, Debug, Deserialize)]
pub struct LoadedType {
    /// The type.
    #[serde(rename = "typeName")]
    pub name: String,
    /// The number that were loaded.
    #[serde(rename = "validObject")]
    pub valid: u64,
    /// The number that were rejected, by reason, and under `overwrittenObject` the valid edges that replaced another.
    #[serde(flatten)]
    pub faults: BTreeMap<String, u64>,
}

/// A line that was not loaded, in whole or in part.
#[derive(Clone, Debug, Deserialize)]
pub struct RejectedLine {
    /// Its number, from 1.
    pub line: u64,
    /// The column that caused the rejection, if there is one.
    pub column: Option<String>,
    /// The cause.
    pub reason: String,
}

#[derive(Deserialize)]
struct FileResult {
    statistics: Statistics,
    #[serde(default)]
    notes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Statistics {
    parsing_statistics: ParsingStatistics,
    vertex: Vec<LoadedType>,
    edge: Vec<LoadedType>,
    rejected_lines: Vec<RejectedLine>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ParsingStatistics {
    file_level: BTreeMap<String, u64>,
}

impl Client {
    /// Streams `lines` to a loading job, which loads them in one transaction. Invalid lines are counted and skipped.
    pub async fn upload(
        &self,
        graph: &str,
        upload: &Upload,
        lines: impl AsyncRead + Send + 'static,
    ) -> Result<LoadReport> {
        let request = self
            .create_request(Method::POST, "/restpp/ddl", &[graph])
            .with_parameter("tag", &upload.job)
            .with_parameter("filename", &upload.file);
        let request = request
            .with_parameters("sep", &upload.separator)
            .with_parameters("eol", &upload.line_end)
            .with_parameters("header", upload.header);
        let [FileResult { statistics, .. }] =
            request.with_parameters("name", &upload.name).with_body_stream(lines).fetch_results().await?;
        Ok(statistics.into())
    }

    /// Loads several files with `job` in one transaction, and returns a report for each.
    ///
    /// `files` is advanced as the upload proceeds, so it can open one file at a time. If it yields an error, nothing is
    /// loaded. Each [`Upload`] must name `job`. Without [`Upload::header`], the job's `HEADER` option decides.
    pub async fn upload_files<R: AsyncRead + Send + 'static>(
        &self,
        graph: &str,
        job: &str,
        options: &LoadOptions,
        files: impl Iterator<Item = io::Result<(Upload, R)>> + Send + 'static,
    ) -> Result<Vec<LoadReport>> {
        let expected_job = job.to_owned();
        let encode_file = move |entry: io::Result<(Upload, R)>| {
            let (Upload { job, file, separator, line_end, header, name }, content) = entry?;
            if job != expected_job {
                return Err(io::Error::other(format!("expected a file for the job '{expected_job}', found '{job}'")));
            }
            let header = serde_json::json!({"filename": file, "name": name, "sep": separator, "eol": line_end,
                "header": header});
            let content = ReaderStream::with_capacity(content, CHUNK_BYTES);
            Ok(stream::iter([Ok(header.to_string().into())]).chain(content).chain(stream::iter([Ok(Bytes::new())])))
        };
        let frames = stream::iter(files.map(encode_file)).try_flatten().chain(stream::iter([Ok(Bytes::new())]));
        let body = frames.map_ok(|frame| Bytes::from([&(frame.len() as u32).to_le_bytes()[..], &frame].concat()));
        let request = self
            .create_request(Method::POST, "/api/load", &[graph])
            .with_parameter("job", job)
            .with_parameters("dry_run", [options.is_dry_run])
            .with_parameters("first_line", options.lines.as_ref().map(RangeInclusive::start))
            .with_parameters("last_line", options.lines.as_ref().map(RangeInclusive::end))
            .with_parameters("max_num_error", options.max_error_count)
            .with_parameters("max_percent_error", options.max_rejected_percent);
        let results: Vec<FileResult> = request.with_body_stream(StreamReader::new(body)).fetch_results().await?;
        Ok(results
            .into_iter()
            .map(|FileResult { statistics, notes }| LoadReport { notes, ..statistics.into() })
            .collect())
    }
}

impl From<Statistics> for LoadReport {
    fn from(Statistics { parsing_statistics, vertex, edge, rejected_lines }: Statistics) -> Self {
        let mut rejected_counts = parsing_statistics.file_level;
        let valid_lines = rejected_counts.remove("validLine").unwrap_or_default();
        // Lines that fail a WHERE are valid lines, and the counts of each type include them.
        rejected_counts.retain(|reason, count| *count > 0 && reason != "failedConditionLine");
        let mut types = [vertex, edge].concat();
        types.iter_mut().for_each(|ty| ty.faults.retain(|_, count| *count > 0));
        Self { valid_lines, line_faults: rejected_counts, types, rejected: rejected_lines, notes: Vec::new() }
    }
}
