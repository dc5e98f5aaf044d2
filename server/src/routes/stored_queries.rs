//! Creating, installing, inspecting and dropping queries.

use itertools::Itertools;
use oncilla_query::catalog::{Catalog, StoredQuery};
use oncilla_query::storage::{Snapshot, Type};
use oncilla_query::syntax::ast::{CommandKind, ObjectKind};
use oncilla_query::syntax::{Diagnostic, Span};
use oncilla_query::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::commands::{self, create_session, parse_object_names};
use super::{DELETE, GET, GET_OR_POST, GRAPH, POST, Route, create_route};
use crate::body_schema::BodySchema::{self, Text};
use crate::body_schema::components::Object;
use crate::body_schema::{create_envelope_schema, create_json_schema, create_results_schema};
use crate::middleware::Access;
use crate::openapi::format_type_name;
use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

const DROP_RESULT_SCHEMA: BodySchema = create_envelope_schema::<DroppedQueries>();

/// The maximum number of diagnostics that are reported for one source.
const MAX_DIAGNOSTICS: usize = 100;

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/gsql/v1/queries", list_queries)
        .with_summary("List the stored queries")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<String>>()),
    create_route(POST, "/gsql/v1/queries", create_query)
        .with_summary("Create a query")
        .with_query_parameters(GRAPH)
        .with_request_schema(Text),
    create_route(DELETE, "/gsql/v1/queries", drop_queries)
        .with_summary("Drop queries")
        .with_query_parameters(&["graph", "query"])
        .with_repeatable_parameters(&["query"])
        .with_response_schema(DROP_RESULT_SCHEMA),
    create_route(GET, "/gsql/v1/queries/{query}", show_query)
        .with_summary("Show the text of a query")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_envelope_schema::<QuerySource>()),
    create_route(DELETE, "/gsql/v1/queries/{query}", drop_queries)
        .with_summary("Drop a query")
        .with_query_parameters(GRAPH)
        .with_response_schema(DROP_RESULT_SCHEMA),
    create_route(GET_OR_POST, "/gsql/v1/queries/install", install_queries)
        .with_summary("Install queries")
        .with_query_parameters(&["graph", "queries"])
        .with_repeatable_parameters(&["queries"])
        .with_ignored_parameters(&["flag", "async"])
        .with_side_effects(),
    create_route(GET, "/gsql/v1/queries/install/{id}", get_installation_status)
        .with_access(Access::User)
        .with_summary("Show the status of an installation, which is always complete"),
    create_route(GET, "/gsql/v1/queries/info", get_query_info)
        .with_summary("Show the source and the status of queries")
        .with_query_parameters(&["graph", "query", "status"])
        .with_response_schema(create_results_schema::<Vec<QueryInfo>>()),
    create_route(GET_OR_POST, "/gsql/v1/queries/signature", get_query_signature)
        .with_summary("Show the parameters and the output types of a query")
        .with_query_parameters(&["graph", "queryName"])
        .with_ignored_parameters(&["interpret"])
        .with_response_schema(create_envelope_schema::<QuerySignature>()),
    create_route(POST, "/gsql/v1/internal/check/query", check_source)
        .with_summary("Check GSQL source for errors without running it")
        .with_query_parameters(GRAPH)
        .with_request_schema(create_json_schema::<CheckRequestBody>())
        .with_response_schema(create_envelope_schema::<CheckResult>()),
];

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct DroppedQueries<'a> {
    dropped: Vec<&'a str>,
    failed_to_drop: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct QuerySource<'a> {
    name: &'a str,
    query_content: &'a str,
    syntax: &'a str,
    status: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct QueryInfo<'a> {
    name: &'a str,
    code: &'a str,
    installed: bool,
    enabled: bool,
    status: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct QuerySignature<'a> {
    queryname: &'a str,
    /// The type of each parameter, by name.
    #[schemars(with = "Vec<Object<String>>")]
    input: Vec<Json>,
    /// The types of each PRINT, by key.
    #[schemars(with = "Vec<Object<String>>")]
    output: Vec<Json>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct CheckRequestBody {
    code: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct CheckResult {
    warnings: Vec<DiagnosticResponse>,
    errors: Vec<DiagnosticResponse>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Fault")]
#[serde(rename_all = "camelCase")]
struct DiagnosticResponse {
    message: String,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

/// The queries of the request's graph.
pub(super) fn list_stored_queries<'a>(request: &'a Request, snapshot: &'a Snapshot) -> Result<Vec<StoredQuery<'a>>> {
    snapshot.schema().get_graph(request.get_graph_name()?)?;
    Ok(Catalog::new(snapshot, request.get_graph_name()?).list_queries().collect())
}

/// Only running an unknown query may return status 404, because clients do not read the message of that status.
pub(super) fn strip_error_kind(error: Error) -> Error {
    Error::invalid(error.message())
}

fn format_status(is_valid: bool) -> &'static str {
    if is_valid { "VALID" } else { "DRAFT" }
}

fn list_queries(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    Ok(ApiResponse::from_results(
        0,
        "",
        &list_stored_queries(request, &snapshot)?.into_iter().map(|query| query.name).collect(),
    ))
}

fn create_query(request: &Request) -> HandlerResult {
    let is_expected_kind = |kind: &CommandKind| matches!(kind, CommandKind::CreateQuery { .. });
    commands::handle_command_text(create_session(request)?, request.get_body_text()?, "CREATE QUERY", is_expected_kind)
}

fn show_query(request: &Request) -> HandlerResult {
    let (snapshot, graph) = (request.database().snapshot(), request.get_graph_name()?);
    let name = request.get_path_parameter("query").unwrap_or_default();
    let text = Catalog::new(&snapshot, graph).get_query(name).map_err(strip_error_kind)?.source;
    let status = format_status(request.database().check_query(&snapshot, graph, name).is_ok());
    Ok(ApiResponse::from_fields("", json!(QuerySource { name, query_content: text, syntax: "GSQL", status })))
}

fn drop_queries(request: &Request) -> HandlerResult {
    let dropped =
        request.get_path_parameter("query").into_iter().chain(request.get_parameter_list("query")).collect_vec();
    let command = CommandKind::Drop {
        kind: ObjectKind::Query,
        names: parse_object_names(dropped.iter().copied())?,
        is_cascade: false,
    };
    let message = commands::execute_command(create_session(request)?, command)?;
    Ok(ApiResponse::from_fields(&message, json!(DroppedQueries { dropped, failed_to_drop: Vec::new() })))
}

/// The response has no `requestId`, so clients do not poll.
fn install_queries(request: &Request) -> HandlerResult {
    let queries =
        parse_object_names(request.get_parameter_list("queries").map(|name| if name == "*" { "all" } else { name }))?;
    commands::handle_command(request, CommandKind::Install(queries))
}

fn get_installation_status(_: &Request) -> HandlerResult {
    Ok(ApiResponse::from_message("SUCCESS: installation is synchronous."))
}

fn get_query_info(request: &Request) -> HandlerResult {
    let (database, graph, snapshot) = (request.database(), request.get_graph_name()?, request.database().snapshot());
    let mut queries = list_stored_queries(request, &snapshot)?;
    if let Some(requested_name) = request.get_query_parameter("query") {
        queries = vec![Catalog::new(&snapshot, graph).get_query(requested_name).map_err(strip_error_kind)?];
    }
    let query_to_json = |query: StoredQuery<'_>| {
        let (name, text, is_installed) = (query.name, query.source, query.is_installed());
        let is_valid = database.check_query(&snapshot, graph, name).is_ok();
        json!(QueryInfo {
            name,
            code: text,
            installed: is_installed,
            enabled: is_installed && is_valid,
            status: format_status(is_valid)
        })
    };
    let has_requested_status = |query: &Json| {
        request
            .get_query_parameter("status")
            .is_none_or(|requested_status| query["status"] == requested_status.to_uppercase())
    };
    Ok(ApiResponse::from_results(0, "", &queries.into_iter().map(query_to_json).filter(has_requested_status).collect()))
}

fn get_query_signature(request: &Request) -> HandlerResult {
    let (snapshot, name) = (request.database().snapshot(), request.get_required_parameter("queryName")?);
    let metadata =
        request.database().get_query_metadata(&snapshot, request.get_graph_name()?, name).map_err(strip_error_kind)?;
    let format_type = |ty: &Type| {
        let name = format_type_name(ty, snapshot.schema());
        // The names of vertex and tuple types keep their case.
        if ty.get_element_type().unwrap_or(ty).is_scalar() { name.to_lowercase() } else { name }
    };
    let input =
        metadata.signature.parameters.iter().map(|parameter| json!({&parameter.name: format_type(&parameter.ty)}));
    let output =
        metadata.prints.iter().map(|print| print.iter().map(|(key, ty)| (key, format_type(ty))).collect::<Json>());
    Ok(ApiResponse::from_fields(
        "",
        json!(QuerySignature { queryname: name, input: input.collect(), output: output.collect() }),
    ))
}

fn check_source(request: &Request) -> HandlerResult {
    let CheckRequestBody { code } = request.parse_json_body()?;
    let convert_diagnostic = |Diagnostic { span, message }: Diagnostic| {
        let [(line, column), (end_line, end_column)] =
            [span.start, span.end].map(|offset| Span { start: offset, end: offset }.get_line_and_column(&code));
        DiagnosticResponse { message, line, column, end_line, end_column }
    };
    let diagnostics = request.database().check_script(&code, request.get_query_parameter("graph"), &request.context);
    let errors = diagnostics.into_iter().take(MAX_DIAGNOSTICS).map(convert_diagnostic).collect();
    Ok(ApiResponse::from_fields("", json!(CheckResult { warnings: Vec::new(), errors })))
}
