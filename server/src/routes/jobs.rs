//! Stored loading jobs and schema change jobs.

use itertools::Itertools;
use oncilla_query::Session;
use oncilla_query::catalog::{Catalog, JobKind, StoredJob};
use oncilla_query::syntax::ast::CommandKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::commands::{self, create_session, parse_object_name, parse_object_names};
use super::{DELETE, GET, GRAPH, POST, PUT, Route, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::{create_envelope_schema, create_json_schema, create_results_schema};
use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/gsql/v1/loading-jobs", list_loading_jobs)
        .with_summary("List the loading jobs")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_envelope_schema::<JobNames>()),
    create_route(POST, "/gsql/v1/loading-jobs", |request| create_loading_job(request, create_session(request)?))
        .with_summary("Create a loading job")
        .with_query_parameters(GRAPH)
        .with_request_schema(Text),
    create_route(PUT, "/gsql/v1/loading-jobs", |request| {
        create_loading_job(request, create_session(request)?.with_job_replacement())
    })
    .with_summary("Create or replace a loading job")
    .with_query_parameters(GRAPH)
    .with_request_schema(Text),
    create_route(GET, "/gsql/v1/loading-jobs/{job}", show_loading_job)
        .with_summary("Show a loading job")
        .with_ignored_parameters(&["verbose"])
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Job>()),
    create_route(DELETE, "/gsql/v1/loading-jobs/{job}", |request| drop_jobs(request, JobKind::Loading))
        .with_summary("Drop a loading job")
        .with_query_parameters(GRAPH),
    create_route(GET, "/gsql/v1/schema/jobs", show_schema_jobs)
        .with_summary("List the schema change jobs")
        .with_ignored_parameters(&["json"])
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<Job>>()),
    create_route(DELETE, "/gsql/v1/schema/jobs", |request| drop_jobs(request, JobKind::SchemaChange))
        .with_summary("Drop schema change jobs")
        .with_query_parameters(&["graph", "jobName"])
        .with_repeatable_parameters(&["jobName"]),
    create_route(POST, "/gsql/v1/schema/jobs/{job}", create_schema_job)
        .with_summary("Create a schema change job")
        .with_ignored_parameters(&["gsql", "type"])
        .with_query_parameters(GRAPH)
        .with_request_schema(create_json_schema::<CreateJobRequestBody>()),
    create_route(GET, "/gsql/v1/schema/jobs/{job}", show_schema_jobs)
        .with_summary("Show a schema change job")
        .with_ignored_parameters(&["json"])
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<Job>>()),
    create_route(PUT, "/gsql/v1/schema/jobs/{job}", run_schema_job)
        .with_summary("Run a schema change job")
        .with_ignored_parameters(&["force"])
        .with_query_parameters(GRAPH),
    create_route(DELETE, "/gsql/v1/schema/jobs/{job}", |request| drop_jobs(request, JobKind::SchemaChange))
        .with_summary("Drop a schema change job")
        .with_query_parameters(GRAPH),
];

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Job<'a> {
    job_name: &'a str,
    job_content: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct JobNames<'a> {
    job_names: Vec<&'a str>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct CreateJobRequestBody {
    gsql: String,
}

fn get_job_name(request: &Request) -> &str {
    request.get_path_parameter("job").unwrap_or_default()
}

fn job_to_json(job: StoredJob<'_>) -> Json {
    json!(Job { job_name: job.name, job_content: job.source })
}

fn list_loading_jobs(request: &Request) -> HandlerResult {
    let (snapshot, graph) = (request.database().snapshot(), request.get_graph_name()?);
    snapshot.schema().get_graph(graph)?;
    let job_names = Catalog::new(&snapshot, graph).list_jobs(JobKind::Loading).map(|job| job.name).collect_vec();
    Ok(ApiResponse::from_fields("", json!(JobNames { job_names })))
}

fn show_loading_job(request: &Request) -> HandlerResult {
    let (snapshot, name) = (request.database().snapshot(), get_job_name(request));
    Ok(ApiResponse::from_results(
        0,
        "",
        &job_to_json(Catalog::new(&snapshot, request.get_graph_name()?).get_job(JobKind::Loading, name)?),
    ))
}

fn create_loading_job(request: &Request, session: Session<'_>) -> HandlerResult {
    let is_expected_kind = |kind: &CommandKind| matches!(kind, CommandKind::CreateLoadingJob(_));
    commands::handle_command_text(session, request.get_body_text()?, "CREATE LOADING JOB", is_expected_kind)
}

fn show_schema_jobs(request: &Request) -> HandlerResult {
    let (snapshot, graph) = (request.database().snapshot(), request.get_query_parameter("graph").unwrap_or_default());
    snapshot.schema().get_scope(request.get_query_parameter("graph"))?;
    let catalog = Catalog::new(&snapshot, graph);
    let jobs = match request.get_path_parameter("job") {
        Some(name) => json!([job_to_json(catalog.get_job(JobKind::SchemaChange, name)?)]),
        None => catalog.list_jobs(JobKind::SchemaChange).map(job_to_json).collect(),
    };
    Ok(ApiResponse::from_results(0, "", &jobs))
}

fn create_schema_job(request: &Request) -> HandlerResult {
    let is_expected_kind = |kind: &CommandKind| {
        matches!(kind, CommandKind::CreateSchemaJob(job)
        if job.name.text == get_job_name(request))
    };
    let expected_form = format!("CREATE SCHEMA_CHANGE JOB {}", get_job_name(request));
    commands::handle_command_text(
        create_session(request)?,
        &request.parse_json_body::<CreateJobRequestBody>()?.gsql,
        &expected_form,
        is_expected_kind,
    )
}

fn run_schema_job(request: &Request) -> HandlerResult {
    commands::handle_command(
        request,
        CommandKind::RunSchemaJob { name: parse_object_name(get_job_name(request))?, is_global: false },
    )
}

fn drop_jobs(request: &Request, kind: JobKind) -> HandlerResult {
    let jobs =
        parse_object_names(request.get_path_parameter("job").into_iter().chain(request.get_parameter_list("jobName")))?;
    Ok(ApiResponse::from_message(
        &create_session(request)?.drop_jobs(kind, &jobs.iter().map(|job| job.text.as_str()).collect_vec())?,
    ))
}
