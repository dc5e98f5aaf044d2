//! Discovery routes, which list the endpoints, the installed queries and the built-in algorithms.

use itertools::Itertools;
use oncilla_query::algorithms::{self, Signature};
use oncilla_query::catalog::Catalog;
use oncilla_query::json::to_json;
use oncilla_query::storage::Snapshot;
use oncilla_query::{Parameter, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::{GET, Route, create_route};
use crate::body_schema::components::Object;
use crate::body_schema::{BodySchema, create_json_schema, create_results_schema};
use crate::middleware::Access;
use crate::openapi::{self, format_type_name};
use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

const ENDPOINT_KINDS: &[&str] = &["builtin", "dynamic", "static"];
const ENDPOINTS: BodySchema = create_json_schema::<Object<Endpoint>>();

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/openapi.json", |request| {
        Ok(ApiResponse::from_json(&openapi::build_document(request, super::TOPICS)?))
    })
    .with_access(Access::User)
    .with_summary("Describe the routes, the algorithms and the installed queries in OpenAPI")
    .with_response_schema(create_json_schema::<Object>()),
    create_route(GET, "/api/algorithms", list_algorithms)
        .with_access(Access::User)
        .with_summary("List the built-in algorithms")
        .with_response_schema(create_results_schema::<Vec<Algorithm>>()),
    create_route(GET, "/restpp/endpoints", list_endpoints)
        .with_summary("List the routes, and the installed queries of all graphs")
        .with_query_parameters(ENDPOINT_KINDS)
        .with_response_schema(ENDPOINTS),
    create_route(GET, "/restpp/endpoints/{graph}", list_endpoints)
        .with_summary("List the routes, and the installed queries of a graph")
        .with_query_parameters(ENDPOINT_KINDS)
        .with_response_schema(ENDPOINTS),
];

#[derive(Serialize, JsonSchema)]
struct Algorithm {
    name: &'static str,
    family: String,
    help: &'static str,
    parameters: Vec<AlgorithmParameter>,
    result: String,
    returns: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct AlgorithmParameter {
    name: &'static str,
    kind: String,
    r#type: String,
    default: Json,
    help: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Endpoint {
    enabled: bool,
    #[schemars(with = "Object<EndpointParameter>")]
    parameters: Json,
}

#[derive(Serialize, JsonSchema)]
struct EndpointParameter {
    r#type: String,
    min_count: i32,
    max_count: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Json>,
}

/// Formats a variant such as `VertexType` as `vertex_type`.
fn format_snake_case(variant: impl std::fmt::Debug) -> String {
    let name = format!("{variant:?}");
    let characters = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    characters.skip(1).collect()
}

/// The name of `kind` in the API.
fn format_parameter_kind(kind: algorithms::ParameterKind) -> String {
    match kind {
        algorithms::ParameterKind::Float => "real".into(),
        algorithms::ParameterKind::Str => "text".into(),
        algorithms::ParameterKind::StrSet => "texts".into(),
        other => format_snake_case(other),
    }
}

fn list_algorithms(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let describe_parameter = |parameter: &algorithms::Parameter| {
        let default =
            parameter.default.map(|_| to_json(&snapshot, &parameter.get_type(), &parameter.get_default_value()));
        AlgorithmParameter {
            name: parameter.name,
            kind: format_parameter_kind(parameter.kind),
            r#type: parameter.get_type().to_string(),
            default: default.unwrap_or_default(),
            help: parameter.help,
        }
    };
    let describe_algorithm = |signature: &Signature| Algorithm {
        name: signature.name,
        family: format_snake_case(signature.category),
        help: signature.help,
        parameters: signature.parameters.iter().map(describe_parameter).collect(),
        result: format_snake_case(signature.get_result_kind()),
        returns: format_type_name(&(signature.return_type)(), snapshot.schema()),
    };
    Ok(ApiResponse::from_results(0, "", &json!(algorithms::iter_signatures().map(describe_algorithm).collect_vec())))
}

fn list_endpoints(request: &Request) -> HandlerResult {
    let (snapshot, mut endpoints) = (request.database().snapshot(), Map::new());
    let [has_builtin_flag, has_dynamic_flag, has_static_flag] = [
        request.parse_bool_parameter("builtin")?,
        request.parse_bool_parameter("dynamic")?,
        request.parse_bool_parameter("static")?,
    ];
    let is_unfiltered = !(has_builtin_flag || has_dynamic_flag || has_static_flag);
    for route in super::list_routes().filter(|_| has_builtin_flag || is_unfiltered) {
        let Some(path) = route.path.strip_prefix("/restpp") else { continue };
        let parameter = json!(EndpointParameter { r#type: "STRING".into(), min_count: 0, max_count: 1, default: None });
        let parameters = route.query_parameters.iter().map(|&name| (name, parameter.clone())).collect();
        let endpoint = json!(Endpoint { enabled: true, parameters });
        let path = path.replace("{graph}", "{graph_name}");
        endpoints.extend(route.methods.iter().map(|method| (format!("{method} {path}"), endpoint.clone())));
    }
    let graphs = match request.get_graph_name() {
        Ok(graph) => snapshot.schema().get_graph(graph).map(|_| vec![graph])?,
        Err(_) => snapshot.schema().graphs().map(|graph| graph.name.as_str()).collect(),
    };
    for graph in graphs.into_iter().filter(|_| has_dynamic_flag || is_unfiltered) {
        for name in Catalog::new(&snapshot, graph).list_installed_names() {
            let endpoint = describe_query_endpoint(
                request.database().header(graph, name).map(|signature| signature.parameters),
                &snapshot,
            );
            endpoints
                .extend(["GET", "POST"].map(|method| (format!("{method} /query/{graph}/{name}"), endpoint.clone())));
        }
    }
    Ok(ApiResponse::from_json(&endpoints.into()))
}

/// A query that a schema change has invalidated is listed, but not enabled.
fn describe_query_endpoint(parameters: Result<Vec<Parameter>>, snapshot: &Snapshot) -> Json {
    let describe_parameter = |Parameter { name, ty, default }: &Parameter| {
        let parameter = EndpointParameter {
            r#type: format_type_name(ty.get_element_type().unwrap_or(ty), snapshot.schema()),
            min_count: 0,
            max_count: if ty.get_element_type().is_some() { i32::MAX } else { 1 },
            default: (!default.is_null()).then(|| to_json(snapshot, ty, default)),
        };
        (name.clone(), json!(parameter))
    };
    json!(Endpoint {
        enabled: parameters.is_ok(),
        parameters: parameters.iter().flatten().map(describe_parameter).collect()
    })
}
