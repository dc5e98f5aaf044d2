//! Reading and changing the schema.

use itertools::Itertools;
use oncilla_query::Result;
use oncilla_query::storage::Scope;
use oncilla_query::syntax::ast::{CommandKind, ElementKind, SchemaChange};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::commands::{self, create_session, parse_identifier, parse_object_name, parse_object_names};
use super::schema_json::{EdgeTypeJson, SchemaJson, TupleJson, VertexTypeJson};
use super::{DELETE, GET, GRAPH, POST, Route, create_route, schema_json};
use crate::body_schema::components::Either;
use crate::body_schema::{create_envelope_schema, create_json_schema, create_results_schema};
use crate::middleware::Access;
use crate::request::Request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/gsql/v1/schema", show_schema)
        .with_summary("Show the global types, those of a graph, or one type")
        .with_query_parameters(&["graph", "type"])
        .with_response_schema(create_results_schema::<Either<SchemaJson, Either<VertexTypeJson, EdgeTypeJson>>>()),
    create_route(GET, "/gsql/v1/schema/graphs", list_graphs)
        .with_access(Access::User)
        .with_summary("List the graphs that you may read")
        .with_response_schema(create_envelope_schema::<GraphList>()),
    create_route(POST, "/gsql/v1/schema/graphs", create_graph)
        .with_summary("Create a graph")
        .with_query_parameters(&["graphName"])
        .with_ignored_parameters(&["gsql"])
        .with_request_schema(create_json_schema::<CreateGraphRequestBody>()),
    create_route(GET, "/gsql/v1/schema/graphs/{graph}", show_schema)
        .with_summary("Show the types of a graph")
        .with_response_schema(create_results_schema::<SchemaJson>()),
    create_route(DELETE, "/gsql/v1/schema/graphs/{graph}", drop_graph)
        .with_summary("Drop a graph. One that has queries or loading jobs needs `cascade=true`")
        .with_query_parameters(&["cascade"]),
    create_route(GET, "/gsql/v1/schema/vertices", show_vertex_types)
        .with_summary("List the vertex types")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<VertexTypeJson>>()),
    create_route(GET, "/gsql/v1/schema/vertices/{type}", show_vertex_types)
        .with_summary("Show a vertex type")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<VertexTypeJson>()),
    create_route(GET, "/gsql/v1/schema/edges", show_edge_types)
        .with_summary("List the edge types")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<EdgeTypeJson>>()),
    create_route(GET, "/gsql/v1/schema/edges/{type}", show_edge_types)
        .with_summary("Show an edge type")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<EdgeTypeJson>()),
    create_route(POST, "/gsql/v1/schema/vertices", add_vertex_types)
        .with_ignored_parameters(&["gsql"])
        .with_summary("Create vertex types, or add global ones to a graph")
        .with_query_parameters(GRAPH)
        .with_request_schema(create_json_schema::<AddVertexTypesRequestBody>()),
    create_route(DELETE, "/gsql/v1/schema/vertices", drop_vertex_types)
        .with_summary("Drop vertex types, or remove global ones from a graph")
        .with_query_parameters(&["graph", "vertex"])
        .with_repeatable_parameters(&["vertex"]),
    create_route(GET, "/gsql/v1/udt/tuples", list_tuples)
        .with_summary("List the tuple types")
        .with_query_parameters(GRAPH)
        .with_response_schema(create_results_schema::<Vec<TupleJson>>()),
    create_route(GET, "/gsql/v1/clear-store", |request| commands::handle_command(request, CommandKind::ClearStore))
        .with_summary("Delete every vertex and edge of every graph")
        .with_side_effects(),
    create_route(GET, "/gsql/v1/drop-all", |request| commands::handle_command(request, CommandKind::DropAll))
        .with_summary("Drop every graph, type, query and job")
        .with_side_effects(),
];

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct GraphList {
    graphs: Vec<GraphSummary>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct GraphSummary {
    graph_name: String,
    vertices: Vec<String>,
    edges: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct CreateGraphRequestBody {
    gsql: Option<String>,
}

fn show_schema(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let scope = snapshot.schema().get_scope(request.get_graph_name().ok())?;
    let results = match request.get_query_parameter("type") {
        None => json!(schema_json::convert_scope(scope)),
        Some(name) => match scope.find_edge(name) {
            Some(edge_direction) => {
                json!(schema_json::convert_edge_type(scope.schema.get_edge_type(edge_direction.edge_type), scope))
            }
            None => json!(schema_json::convert_vertex_type(scope.get_vertex_type(name)?)),
        },
    };
    Ok(ApiResponse::from_results(scope.version(), "", &results))
}

fn show_vertex_types(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let scope = snapshot.schema().get_scope(request.get_query_parameter("graph"))?;
    let results = match request.get_path_parameter("type") {
        Some(name) => json!(schema_json::convert_vertex_type(scope.get_vertex_type(name)?)),
        None => json!(scope.vertex_types().map(schema_json::convert_vertex_type).collect_vec()),
    };
    Ok(ApiResponse::from_results(scope.version(), "", &results))
}

fn show_edge_types(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let scope = snapshot.schema().get_scope(request.get_query_parameter("graph"))?;
    let results = match request.get_path_parameter("type") {
        Some(name) => {
            json!(schema_json::convert_edge_type(scope.schema.get_edge_type(scope.get_edge(name)?.edge_type), scope))
        }
        None => json!(scope.edge_types().map(|ty| schema_json::convert_edge_type(ty, scope)).collect_vec()),
    };
    Ok(ApiResponse::from_results(scope.version(), "", &results))
}

fn list_graphs(request: &Request) -> HandlerResult {
    let (snapshot, principal) = (request.database().snapshot(), request.get_principal()?);
    let summarize_graph = |scope: Scope<'_>| GraphSummary {
        graph_name: scope.graph_name().unwrap_or_default().to_owned(),
        vertices: scope.vertex_types().map(|ty| ty.name.clone()).collect(),
        edges: scope.edge_types().map(|ty| ty.name.clone()).collect(),
    };
    let readable_graphs = snapshot.schema().graphs().filter(|graph| principal.get_role(&graph.name).is_some());
    let graphs = readable_graphs
        .map(|graph| snapshot.schema().get_graph(&graph.name).map(summarize_graph))
        .collect::<Result<_>>()?;
    Ok(ApiResponse::from_fields("", json!(GraphList { graphs })))
}

fn list_tuples(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    Ok(ApiResponse::from_results(
        0,
        "",
        &json!(snapshot.schema().tuples().iter().map(|ty| schema_json::convert_tuple_type(ty)).collect_vec()),
    ))
}

fn create_graph(request: &Request) -> HandlerResult {
    let Some(command) = request.parse_json_body::<CreateGraphRequestBody>()?.gsql else {
        let name = parse_identifier(request.get_required_parameter("graphName")?)?;
        return commands::handle_command(
            request,
            CommandKind::CreateGraph { name, types: Some(Vec::new()), admin: None },
        );
    };
    let expected_name = request.get_query_parameter("graphName");
    let expected_form = format!("CREATE GRAPH {}", expected_name.unwrap_or_default());
    commands::handle_command_text(create_session(request)?, &command, expected_form.trim_end(), |kind| match kind {
        CommandKind::CreateGraph { name, .. } => expected_name.is_none_or(|expected| expected == name.text),
        _ => false,
    })
}

fn drop_graph(request: &Request) -> HandlerResult {
    request.database().snapshot().schema().get_graph(request.get_graph_name()?)?;
    Ok(ApiResponse::from_message(
        &create_session(request)?.drop_graph(request.get_graph_name()?, request.parse_bool_parameter("cascade")?)?,
    ))
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
#[serde(default, rename_all = "camelCase")]
struct AddVertexTypesRequestBody {
    gsql: Vec<String>,
    create_vertices: Vec<VertexTypeJson>,
    add_vertices: Vec<String>,
}

fn add_vertex_types(request: &Request) -> HandlerResult {
    let AddVertexTypesRequestBody { gsql, create_vertices, add_vertices } = request.parse_json_body()?;
    if !add_vertices.is_empty() {
        if !gsql.is_empty() || !create_vertices.is_empty() {
            return Err(ApiError::from_message("addVertices cannot be combined with gsql or createVertices."));
        }
        let (types, graph) = (
            parse_object_names(add_vertices.iter().map(String::as_str))?,
            parse_object_name(request.get_graph_name()?)?,
        );
        let global_session = request.database().session().with_context(request.create_load_context());
        let change = SchemaChange::AddToGraph { kind: ElementKind::Vertex, types, graph };
        return Ok(ApiResponse::from_message(&global_session.alter_schema(&[(change, "")])?));
    }
    let mut changes = Vec::new();
    for vertex_type in &create_vertices {
        changes.push((SchemaChange::AddVertex(Box::new(vertex_type.to_definition()?)), ""));
    }
    for source in &gsql {
        let change = match commands::parse_command(source, "CREATE VERTEX")?.kind {
            CommandKind::CreateVertex(definition) => SchemaChange::AddVertex(Box::new(definition)),
            CommandKind::CreateEdge(definition) => SchemaChange::AddEdge(definition),
            _ => return Err(commands::create_form_error("CREATE VERTEX").into()),
        };
        changes.push((change, source));
    }
    if changes.is_empty() {
        return Err(ApiError::from_message("The body must list gsql, createVertices or addVertices."));
    }
    Ok(ApiResponse::from_message(&create_session(request)?.alter_schema(&changes)?))
}

fn drop_vertex_types(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let scope = snapshot.schema().get_scope(request.get_query_parameter("graph"))?;
    let types = match request.get_query_parameter("vertex") {
        Some("all") => parse_object_names(scope.vertex_types().map(|ty| ty.name.as_str()))?,
        _ => parse_object_names(request.get_parameter_list("vertex"))?,
    };
    Ok(ApiResponse::from_message(
        &create_session(request)?.alter_schema(&[(SchemaChange::Drop(ElementKind::Vertex, types), "")])?,
    ))
}
