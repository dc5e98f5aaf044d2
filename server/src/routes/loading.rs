//! Routes that upload files to a loading job.

use std::collections::BTreeMap;

use itertools::Itertools;
use oncilla_query::Result;
use oncilla_query::export::{BundledFile, split_bundle};
use oncilla_query::load::{FileReport, FormatOverrides, RejectReason, RunFlags, UploadedFile, track_read_progress};
use oncilla_query::storage::Type;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{POST, Route, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::components::{LoadedFile, LoadedFileWithNotes};
use crate::body_schema::create_results_schema;
use crate::request::Request;
use crate::request_registry;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[
    create_route(POST, "/restpp/ddl/{graph}", |request| request_registry::track_request(request, upload_file))
        .with_summary("Run the loading job `tag` on the body, as its file variable `filename`")
        .with_query_parameters(&[
            "tag",
            "filename",
            "sep",
            "eol",
            "header",
            "name",
            "timeout",
            "max_num_error",
            "max_percent_error",
        ])
        .with_ignored_parameters(&["ack", "concise", "jobid"])
        .with_compressed_body()
        .with_request_schema(Text)
        .with_response_schema(create_results_schema::<Vec<LoadedFile>>()),
    create_route(POST, "/api/load/{graph}", |request| request_registry::track_request(request, upload_bundle))
        .with_summary("Run the loading job `job` on the files that the body bundles, in one transaction")
        .with_query_parameters(&["job", "dry_run", "first_line", "last_line", "max_num_error", "max_percent_error"])
        .with_request_schema(Text)
        .with_response_schema(create_results_schema::<Vec<LoadedFileWithNotes>>()),
];

/// The counters that TigerGraph reports even when they are zero. Those without a [`RejectReason`] are always zero.
const LINE_COUNTERS: &[&str] = &["rejectLine", "failedConditionLine", "notEnoughToken", "invalidJson", "oversizeToken"];
const TYPE_COUNTERS: &[&str] =
    &["noIdFound", "invalidAttribute", "invalidPrimaryId", "invalidSecondaryId", "incorrectFixedBinaryLength"];

/// The JSON in the name frame of a bundled file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileHeader {
    filename: String,
    name: Option<String>,
    sep: Option<String>,
    eol: Option<String>,
    header: Option<bool>,
}

fn parse_error_limits(request: &Request) -> Result<RunFlags> {
    Ok(RunFlags {
        max_error_count: request.parse_query_parameter("max_num_error", &Type::UInt)?,
        max_rejected_percent: request.parse_query_parameter("max_percent_error", &Type::Double)?,
        ..RunFlags::default()
    })
}

fn upload_bundle(request: &Request) -> HandlerResult {
    let (database, graph, context) = (request.database(), request.get_graph_name()?, &request.create_load_context());
    let first_line = request.parse_query_parameter("first_line", &Type::UInt)?.unwrap_or(1);
    let line_range = Some(first_line..=request.parse_query_parameter("last_line", &Type::UInt)?.unwrap_or(u64::MAX));
    let flags =
        RunFlags { is_dry_run: request.parse_bool_parameter("dry_run")?, line_range, ..parse_error_limits(request)? };
    let mut files = Vec::new();
    for file @ BundledFile { name, .. } in split_bundle(&request.body)? {
        let FileHeader { filename, name, sep, eol, header } =
            serde_json::from_slice(name).map_err(oncilla_query::json::malformed_json_error)?;
        let (overrides, byte_count) = (
            FormatOverrides { separator: sep, line_end: eol, has_header: header, file_name: name },
            file.byte_count() as u64,
        );
        let content = track_read_progress(file, byte_count, "loading", context);
        files.push(UploadedFile { variable: filename, overrides, should_detect_header: false, content });
    }
    let reports = database.load_files(graph, request.get_required_parameter("job")?, files, &flags, context)?;
    let to_json = |report: &FileReport| {
        let FileReport { name, notices, .. } = report;
        json!({"sourceFileName": name, "statistics": report_to_json(report), "notes": notices})
    };
    let results: Json = reports.iter().map(to_json).collect();
    Ok(ApiResponse::from_results(database.snapshot().schema().get_graph(graph)?.version(), "", &results))
}

fn upload_file(request: &Request) -> HandlerResult {
    let get_parameter = |name| request.get_query_parameter(name).map(str::to_owned);
    let overrides = FormatOverrides {
        separator: get_parameter("sep"),
        line_end: get_parameter("eol"),
        has_header: request.parse_query_parameter("header", &Type::Bool)?,
        file_name: get_parameter("name"),
    };
    let (database, graph, context) = (request.database(), request.get_graph_name()?, &request.create_load_context());
    let (job, file) = (request.get_required_parameter("tag")?, request.get_required_parameter("filename")?);
    let content = track_read_progress(&request.body[..], request.body.len() as u64, "loading", context);
    let file = UploadedFile { variable: file.to_owned(), overrides, should_detect_header: true, content };
    let report = database.load_files(graph, job, vec![file], &parse_error_limits(request)?, context)?.remove(0);
    let rejections = report.rejections.iter().map(|rejection| format!("Line {rejection}"));
    let message = report.notices.iter().cloned().chain(rejections).join(" ");
    let results = json!([{"sourceFileName": report.name, "statistics": report_to_json(&report)}]);
    Ok(ApiResponse::from_results(database.snapshot().schema().get_graph(graph)?.version(), &message, &results))
}

fn build_counters(
    leading_entries: impl IntoIterator<Item = (&'static str, Json)>,
    zero_counters: &[&str],
    rejected_counts: &BTreeMap<RejectReason, u64>,
) -> Map<String, Json> {
    let mut counters: Map<_, _> = leading_entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    counters.extend(zero_counters.iter().map(|&key| (key.to_owned(), 0.into())));
    counters.extend(rejected_counts.iter().map(|(reason, &count)| (reason.counter_name().to_owned(), count.into())));
    counters
}

/// Different client versions read the counters at the top level or under `parsingStatistics`, so both are written.
pub(super) fn report_to_json(report: &FileReport) -> Json {
    let build_type_counters = |is_edge| -> Json {
        let types = report.types.iter().filter(|(_, counts)| counts.is_edge == is_edge);
        types
            .map(|(name, counts)| {
                let overwritten_entry =
                    (counts.overwritten_count > 0).then(|| ("overwrittenObject", counts.overwritten_count.into()));
                let leading_entries = [("typeName", name.as_str().into()), ("validObject", counts.valid_count.into())];
                build_counters(
                    leading_entries.into_iter().chain(overwritten_entry),
                    TYPE_COUNTERS,
                    &counts.rejected_counts,
                )
            })
            .collect()
    };
    let mut line_counters =
        build_counters([("validLine", report.valid_line_count.into())], LINE_COUNTERS, &report.rejected_line_counts);
    line_counters[RejectReason::FailedCondition.counter_name()] = report.line_counts.failed_condition_count.into();
    let rejected_lines: Json = report
        .rejections
        .iter()
        .map(|rejection| json!({"line": rejection.line, "column": rejection.column, "reason": rejection.reason}))
        .collect();
    let mut statistics = json!({
        "parsingStatistics": {"fileLevel": line_counters,
            "objectLevel": {"vertex": build_type_counters(false), "edge": build_type_counters(true)}},
        "vertex": build_type_counters(false),
        "edge": build_type_counters(true),
        "rejectedLines": rejected_lines,
    });
    line_counters.into_iter().for_each(|(key, count)| statistics[key] = count);
    statistics
}
