//! Routes that run queries and built-in algorithms.

use oncilla_query::catalog::Catalog;
use oncilla_query::{Arguments, Error, ErrorKind, QueryResult, QuerySignature, Result};

use super::arguments::{parse_body_arguments, parse_url_arguments, reject_bare_vertex_ids};
use super::{GET_OR_POST, POST, Route, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::components::{self, Object};
use crate::body_schema::create_json_schema;
use crate::middleware::Access;
use crate::request::Request;
use crate::request_registry;
use crate::response::ApiError;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[
    create_route(GET_OR_POST, "/restpp/query/{graph}/{query}", run_installed_query)
        .with_retry_predicate(is_retryable)
        .with_side_effects()
        .with_dynamic_parameters()
        .with_ignored_parameters(&["read_committed"])
        .with_summary("Run an installed query or a built-in algorithm")
        .with_request_schema(create_json_schema::<Object>())
        .with_response_schema(create_json_schema::<components::QueryResponse>()),
    create_route(POST, "/gsql/v1/queries/interpret", |request| {
        request_registry::track_request(request, interpret_query)
    })
    .with_access(Access::User)
    .with_summary("Run INTERPRET QUERY, with its arguments in the URL")
    .with_query_parameters(&["graph"])
    .with_dynamic_parameters()
    .with_ignored_parameters(&["read_committed"])
    .with_request_schema(Text)
    .with_response_schema(create_json_schema::<components::QueryResponse>()),
];

/// The maximum number of body bytes, and of printed items, for inline execution.
const MAX_INLINE_SIZE: usize = 4096;

fn is_retryable(request: &Request) -> bool {
    let is_side_effect_free = |(graph, name)| request.database().is_side_effect_free(graph, name);
    request.body.len() <= MAX_INLINE_SIZE
        && !request.settings.is_async
        && request.get_path_parameter("graph").zip(request.get_path_parameter("query")).is_some_and(is_side_effect_free)
}

fn run_installed_query(request: &Request) -> HandlerResult {
    let (database, graph, name) =
        (request.database(), request.get_graph_name()?, request.get_path_parameter("query").unwrap_or_default());
    let signature = database.header(graph, name)?;
    let mut arguments = parse_url_arguments(request, &signature)?;
    if !request.body.is_empty() {
        let body = parse_body_arguments(request)?;
        if Catalog::new(&database.snapshot(), graph).find_query(name).is_some() {
            reject_bare_vertex_ids(&body, &signature)?;
        }
        if let Some(name) = body.keys().find(|name| arguments.contains_key(*name)) {
            let message = format!("Parameter '{name}' is given both in the URL and in the body.");
            return Err(Error::new(ErrorKind::InvalidArgument, message).into());
        }
        arguments.extend(body);
    }
    request_registry::track_request(request, |request| {
        let (graph, name) = (request.get_graph_name()?, request.get_path_parameter("query").unwrap_or_default());
        create_query_response(
            request,
            request.database().call(graph, name, &Arguments::Named(arguments), &request.create_query_context()),
        )
    })
}

fn interpret_query(request: &Request) -> HandlerResult {
    // `graph` may also be the name of a parameter, which is known only after binding.
    let snapshot = request.database().snapshot();
    let graph =
        request.get_query_parameter("graph").map(|name| snapshot.schema().get_graph(name).map(|_| name)).transpose();
    let default_graph = graph.as_ref().ok().copied().flatten();
    let build_arguments = |signature: &QuerySignature| {
        if !signature.parameters.iter().any(|parameter| parameter.name == "graph") {
            graph?;
        }
        parse_url_arguments(request, signature).map(Arguments::Named)
    };
    create_query_response(
        request,
        request.database().interpret_in_graph(
            default_graph,
            request.get_body_text()?,
            build_arguments,
            &request.create_query_context(),
        ),
    )
}

fn create_query_response(request: &Request, query_result: Result<QueryResult>) -> HandlerResult {
    // Serializing a response does not check the timeout.
    if request.inline_timeout.is_some()
        && query_result.as_ref().is_ok_and(|query_result| query_result.count_items() > MAX_INLINE_SIZE)
    {
        return Err(ApiError::from_message("The response is too large for inline execution."));
    }
    query_result.map(Into::into).map_err(|error| match error.kind() {
        ErrorKind::Timeout if request.get_requested_timeout().is_none() => ApiError::from(error).with_code("REST-3002"),
        _ => error.into(),
    })
}
