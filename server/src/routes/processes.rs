//! Routes that list and abort requests, and fetch the responses of asynchronous ones.

use std::sync::Arc;
use std::time::SystemTime;

use itertools::Itertools;
use oncilla_query::storage::{DATETIME_RANGE, format_datetime};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{GET, Route, create_route};
use crate::body_schema::components::{Nullable, QueryResponse};
use crate::body_schema::{BodySchema, create_json_schema, create_results_schema};
use crate::middleware::Access;
use crate::request::Request;
use crate::request_registry::ActiveRequest;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse, Outcome};

const STATUS_LIST_SCHEMA: BodySchema = create_results_schema::<Vec<RequestStatus>>();
const ABORT_RESULT_SCHEMA: BodySchema = create_results_schema::<Vec<AbortResult>>();

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/restpp/showprocesslist", show_process_list)
        .with_access(Access::User)
        .with_summary("List running requests")
        .with_response_schema(STATUS_LIST_SCHEMA),
    create_route(GET, "/restpp/showprocesslistall", show_process_list)
        .with_access(Access::User)
        .with_summary("List running requests")
        .with_response_schema(STATUS_LIST_SCHEMA),
    create_route(GET, "/restpp/showprocesslist/{graph}", show_process_list)
        .with_summary("List the running requests of a graph, and scripts")
        .with_response_schema(STATUS_LIST_SCHEMA),
    create_route(GET, "/restpp/abortquery", abort_requests)
        .with_access(Access::User)
        .with_summary("Abort requests")
        .with_query_parameters(&["requestid", "url"])
        .with_repeatable_parameters(&["requestid", "url"])
        .with_side_effects()
        .with_response_schema(ABORT_RESULT_SCHEMA),
    create_route(GET, "/restpp/abortquery/{graph}", abort_requests)
        .with_summary("Abort requests of a graph, and scripts")
        .with_query_parameters(&["requestid", "url"])
        .with_repeatable_parameters(&["requestid", "url"])
        .with_side_effects()
        .with_response_schema(ABORT_RESULT_SCHEMA),
    create_route(GET, "/restpp/query_status", get_async_status)
        .with_access(Access::User)
        .with_summary("Show the status of asynchronous requests")
        .with_query_parameters(&["graph_name", "requestid"])
        .with_repeatable_parameters(&["requestid"])
        .with_response_schema(STATUS_LIST_SCHEMA),
    create_route(GET, "/restpp/query_result", get_async_result)
        .with_access(Access::User)
        .with_summary("Fetch the response of an asynchronous request")
        .with_query_parameters(&["graph_name", "requestid"])
        .with_response_schema(create_json_schema::<QueryResponse>()),
];

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Run")]
#[serde(rename_all = "camelCase")]
struct RequestStatus {
    requestid: String,
    url: String,
    start_time: String,
    expiration_time: String,
    /// In milliseconds.
    elapsed_time: u64,
    status: String,
    error: bool,
    message: String,
    user: String,
    #[schemars(with = "Nullable<String>")]
    tag: Option<String>,
    #[schemars(with = "Nullable<Progress>")]
    progress: Option<Progress>,
}

#[derive(Serialize, JsonSchema)]
struct Progress {
    phase: String,
    fraction: f64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct AbortResult {
    aborted_queries: Vec<AbortedRequest>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct AbortedRequest {
    requestid: String,
    url: String,
}

/// Lists the requests that the principal may see, excluding those on other graphs if the request names one.
fn list_visible_requests(request: &Request) -> Result<Vec<Arc<ActiveRequest>>, ApiError> {
    let mut entries =
        request.server.request_registry.list_visible_requests(request.get_principal()?, &request.database().snapshot());
    if let Some(graph) = request.get_path_parameter("graph").or(request.get_query_parameter("graph_name")) {
        entries.retain(|entry| entry.graph.as_ref().is_none_or(|entry_graph| entry_graph == graph));
    }
    Ok(entries)
}

fn list_running_requests(request: &Request) -> Result<impl Iterator<Item = Arc<ActiveRequest>>, ApiError> {
    Ok(list_visible_requests(request)?.into_iter().filter(|entry| entry.completion.get().is_none()))
}

fn format_time(time: Option<SystemTime>) -> String {
    let seconds = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs().try_into().ok());
    format_datetime(seconds.unwrap_or(i64::MAX).min(*DATETIME_RANGE.end())).to_string()
}

fn format_status(entry: &ActiveRequest) -> Json {
    let completion = entry.completion.get();
    let elapsed = completion.map_or_else(SystemTime::now, |(time, _)| *time).duration_since(entry.start_time);
    let outcome = completion.map(|(_, response)| response.outcome);
    // pyTigerGraph treats an unknown status as a timeout, and fetches the error only after "success".
    let status =
        outcome.map_or(
            "running",
            |final_outcome| if final_outcome == Outcome::Error { "success" } else { final_outcome.as_str() },
        );
    let progress = entry.context.get_progress().filter(|_| completion.is_none());
    json!(RequestStatus {
        requestid: entry.format_id(),
        url: entry.url.to_string(),
        start_time: format_time(Some(entry.start_time)),
        expiration_time: format_time(entry.start_time.checked_add(entry.timeout)),
        elapsed_time: elapsed.unwrap_or_default().as_millis() as u64,
        status: status.into(),
        error: outcome.is_some_and(|final_outcome| final_outcome != Outcome::Success),
        message: completion.and_then(|(_, response)| response.get_error_message()).unwrap_or_default(),
        user: entry.principal.user().into(),
        tag: entry.tag.clone(),
        progress: progress.map(|progress| Progress { phase: progress.phase.to_string(), fraction: progress.fraction }),
    })
}

fn show_process_list(request: &Request) -> HandlerResult {
    Ok(ApiResponse::from_results(0, "", &list_running_requests(request)?.map(|entry| format_status(&entry)).collect()))
}

fn abort_requests(request: &Request) -> HandlerResult {
    let (ids, urls) =
        (request.get_parameter_list("requestid").collect_vec(), request.get_parameter_list("url").collect_vec());
    let is_selected = |entry: &Arc<ActiveRequest>| {
        let path = entry.url.path();
        ids.contains(&"all")
            || ids.contains(&&*entry.format_id())
            || urls.iter().any(|url| path.starts_with(url) || path.trim_start_matches("/restpp").starts_with(url))
    };
    let selected_entries = list_running_requests(request)?.filter(is_selected).collect_vec();
    request.context.record_side_effect();
    selected_entries.iter().for_each(|entry| entry.context.cancel());
    let aborted_requests = selected_entries
        .iter()
        .map(|entry| AbortedRequest { requestid: entry.format_id(), url: entry.url.to_string() });
    Ok(ApiResponse::from_results(0, "", &json!([AbortResult { aborted_queries: aborted_requests.collect() }])))
}

fn find_async_request(request: &Request, id: &str) -> Result<Arc<ActiveRequest>, ApiError> {
    let matching_entry =
        list_visible_requests(request)?.into_iter().find(|entry| entry.is_async && entry.format_id() == id);
    matching_entry.ok_or_else(|| {
        ApiError::from_message(format_args!("No asynchronous request has the id '{id}', or its result has expired."))
    })
}

fn get_async_status(request: &Request) -> HandlerResult {
    let entries = match request.get_query_parameter("requestid") {
        None | Some("all") => list_visible_requests(request)?.into_iter().filter(|entry| entry.is_async).collect_vec(),
        _ => request.get_parameter_list("requestid").map(|id| find_async_request(request, id)).try_collect()?,
    };
    Ok(ApiResponse::from_results(0, "", &entries.iter().map(|entry| format_status(entry)).collect()))
}

fn get_async_result(request: &Request) -> HandlerResult {
    let entry = find_async_request(request, request.get_required_parameter("requestid")?)?;
    entry
        .completion
        .get()
        .map(|(_, response)| response.clone_buffered())
        .ok_or_else(|| ApiError::from_message("The request is still running."))
}
