//! Routes that find paths between vertices.

use oncilla_query::element_api::{PathMode, PathSearch};
use oncilla_query::storage::Type;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{POST, Route, create_route};
use crate::body_schema::components::{Subgraph, VertexArgument};
use crate::body_schema::{BodySchema, create_json_schema, create_results_schema};
use crate::request::Request;
use crate::request_registry::track_request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

const REQUEST_SCHEMA: BodySchema = create_json_schema::<PathsRequestBody>();
const RESPONSE_SCHEMA: BodySchema = create_results_schema::<Vec<Subgraph>>();

const DEFAULT_MAX_SHORTEST_PATH_LENGTH: u64 = 6;

pub(super) const ROUTES: &[Route] = &[
    create_route(POST, "/restpp/shortestpath/{graph}", |request| {
        track_request(request, |request| find_paths(request, true))
    })
    .with_summary("Find a shortest path, or all of them")
    .with_query_parameters(&["maxLength", "allShortestPaths"])
    .with_request_schema(REQUEST_SCHEMA)
    .with_response_schema(RESPONSE_SCHEMA),
    create_route(POST, "/restpp/allpaths/{graph}", |request| {
        track_request(request, |request| find_paths(request, false))
    })
    .with_summary("Find all paths up to a length")
    .with_query_parameters(&["maxLength"])
    .with_request_schema(REQUEST_SCHEMA)
    .with_response_schema(RESPONSE_SCHEMA),
];

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(rename = "PathSearch")]
#[serde(default, rename_all = "camelCase")]
struct PathsRequestBody {
    #[schemars(with = "Option<VertexArgument>")]
    source: Option<VertexReference>,
    #[schemars(with = "Vec<VertexArgument>")]
    sources: Vec<VertexReference>,
    #[schemars(with = "Option<VertexArgument>")]
    target: Option<VertexReference>,
    #[schemars(with = "Vec<VertexArgument>")]
    targets: Vec<VertexReference>,
    vertex_filters: Vec<Filter>,
    edge_filters: Vec<Filter>,
    max_length: Option<u64>,
    all_shortest_paths: bool,
}

#[derive(Deserialize)]
struct VertexReference {
    r#type: String,
    id: Json,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "PathFilter")]
struct Filter {
    r#type: String,
    condition: Option<String>,
}

fn collect_vertex_keys(vertex: Option<VertexReference>, vertices: Vec<VertexReference>) -> Vec<(String, String)> {
    let to_key = |VertexReference { r#type, id }| (r#type, id.as_str().map_or_else(|| id.to_string(), str::to_owned));
    vertex.into_iter().chain(vertices).map(to_key).collect()
}

fn collect_conditions(filters: Vec<Filter>) -> Vec<(String, String)> {
    let resolve_condition =
        |condition: Option<String>| condition.filter(|text| !text.trim().is_empty()).unwrap_or("true".into());
    filters.into_iter().map(|filter| (filter.r#type, resolve_condition(filter.condition))).collect()
}

fn find_paths(request: &Request, is_shortest: bool) -> HandlerResult {
    let request_body: PathsRequestBody = request.parse_json_body()?;
    let url_max_length = request.parse_query_parameter("maxLength", &Type::UInt)?;
    if request_body.max_length.zip(url_max_length).is_some_and(|(body_value, url_value)| body_value != url_value) {
        return Err(ApiError::from_message("maxLength differs between the URL and the body."));
    }
    let max_length =
        request_body.max_length.or(url_max_length).or(is_shortest.then_some(DEFAULT_MAX_SHORTEST_PATH_LENGTH));
    let search = PathSearch {
        mode: match (is_shortest, request_body.all_shortest_paths || request.parse_bool_parameter("allShortestPaths")?)
        {
            (true, false) => PathMode::OneShortest,
            (true, true) => PathMode::AllShortest,
            (false, false) => PathMode::All,
            (false, true) => return Err(ApiError::from_message("allShortestPaths applies only to shortestpath.")),
        },
        sources: collect_vertex_keys(request_body.source, request_body.sources),
        targets: collect_vertex_keys(request_body.target, request_body.targets),
        max_length: max_length.ok_or_else(|| ApiError::from_message("maxLength is missing."))? as usize,
        vertex_filters: collect_conditions(request_body.vertex_filters),
        edge_filters: collect_conditions(request_body.edge_filters),
    };
    if search.sources.is_empty() || search.targets.is_empty() {
        return Err(ApiError::from_message("The body must specify sources and targets."));
    }
    let (snapshot, graph) = (request.database().snapshot(), request.get_graph_name()?);
    let (vertices, edges) =
        request.database().find_paths(&snapshot, graph, &search, &request.create_query_context())?;
    Ok(ApiResponse::from_results_writer(snapshot.schema().get_graph(graph)?.version(), |body| {
        body.extend(br#"[{"vertices":"#);
        vertices.write_json(body)?;
        body.extend(br#","edges":"#);
        edges.write_json(body)?;
        body.extend(b"}]");
        Ok(())
    })?)
}
