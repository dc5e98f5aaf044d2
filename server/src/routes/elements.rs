//! Reading and deleting vertices and edges by type and id.

use std::sync::Arc;

use axum::http::Method;
use oncilla_query::element_api::{DeletionMode, EdgeRange, ElementSet};
use oncilla_query::storage::Snapshot;
use oncilla_query::{Error, ErrorKind, Result};
use serde_json::{Value as Json, json};

use super::scan_options::parse_scan_options;
use super::{DELETE, GET, Route, create_route};
use crate::body_schema::components::{
    DeletedEdgeCount, DeletedVertexCount, Edge, EdgeCount, Either, Vertex, VertexCount,
};
use crate::body_schema::create_results_schema;
use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[
    create_list_vertices_route("/restpp/graph/{graph}/vertices/{type}").with_summary("List vertices"),
    create_list_vertices_route("/restpp/graph/{graph}/vertices/{type}/{id}").with_summary("Show a vertex"),
    create_delete_vertices_route("/restpp/graph/{graph}/vertices/{type}"),
    create_delete_vertices_route("/restpp/graph/{graph}/vertices/{type}/{id}"),
    create_delete_vertices_route("/restpp/graph/{graph}/delete_by_type/vertices/{type}"),
    create_list_edges_route(EDGE_PATHS[0]),
    create_list_edges_route(EDGE_PATHS[1]),
    create_list_edges_route(EDGE_PATHS[2]),
    create_list_edges_route(EDGE_PATHS[3]),
    create_list_edges_route(EDGE_PATHS[4]),
    create_delete_edges_route(EDGE_PATHS[0]),
    create_delete_edges_route(EDGE_PATHS[1]),
    create_delete_edges_route(EDGE_PATHS[2]),
    create_delete_edges_route(EDGE_PATHS[3]),
    create_delete_edges_route(EDGE_PATHS[4]),
];

const EDGE_PATHS: [&str; 5] = [
    "/restpp/graph/{graph}/edges/{type}/{id}",
    "/restpp/graph/{graph}/edges/{type}/{id}/{edge}",
    "/restpp/graph/{graph}/edges/{type}/{id}/{edge}/{target_type}",
    "/restpp/graph/{graph}/edges/{type}/{id}/{edge}/{target_type}/{target_id}",
    "/restpp/graph/{graph}/edges/{type}/{id}/{edge}/{target_type}/{target_id}/{discriminator}",
];

const FILTER: &[&str] = &["filter"];

const fn create_list_vertices_route(path: &'static str) -> Route {
    create_route(GET, path, handle_vertices)
        .with_query_parameters(&["select", "filter", "sort", "offset", "limit", "count_only", "timeout"])
        .with_repeatable_parameters(FILTER)
        .with_response_schema(create_results_schema::<Vec<Either<Vertex, VertexCount>>>())
}

const fn create_delete_vertices_route(path: &'static str) -> Route {
    create_route(DELETE, path, handle_vertices)
        .with_summary("Delete vertices and their edges")
        .with_query_parameters(&["filter", "sort", "limit", "permanent", "timeout"])
        .with_repeatable_parameters(FILTER)
        .with_ignored_parameters(&["ack"])
        .with_response_schema(create_results_schema::<DeletedVertexCount>())
}

const fn create_list_edges_route(path: &'static str) -> Route {
    create_route(GET, path, handle_edges)
        .with_summary("List edges of a vertex")
        .with_query_parameters(&[
            "select",
            "filter",
            "sort",
            "offset",
            "limit",
            "count_only",
            "not_wildcard",
            "timeout",
        ])
        .with_repeatable_parameters(FILTER)
        .with_response_schema(create_results_schema::<Vec<Either<Edge, EdgeCount>>>())
}

const fn create_delete_edges_route(path: &'static str) -> Route {
    create_route(DELETE, path, handle_edges)
        .with_summary("Delete edges of a vertex")
        .with_query_parameters(&["filter", "sort", "limit", "not_wildcard", "timeout"])
        .with_repeatable_parameters(FILTER)
        .with_response_schema(create_results_schema::<Vec<DeletedEdgeCount>>())
}

fn handle_vertices(request: &Request) -> HandlerResult {
    let (graph, options, context) =
        (request.get_graph_name()?, &parse_scan_options(request)?, &request.create_query_context());
    let (ty, id) = (request.get_path_parameter("type"), request.get_path_parameter("id"));
    let format_deleted_counts = |element_set: &ElementSet| json!({"v_type": ty, "deleted_vertices": element_set.len()});
    handle_elements(request, "v_type", format_deleted_counts, |snapshot| {
        request.database().find_vertices(snapshot, graph, ty, id, options, context)
    })
}

fn handle_edges(request: &Request) -> HandlerResult {
    let (graph, options, context) =
        (request.get_graph_name()?, &parse_scan_options(request)?, &request.create_query_context());
    let get_path_parameter = |name| request.get_path_parameter(name).map(str::to_owned);
    let is_wildcard_enabled = !request.parse_bool_parameter("not_wildcard")?;
    let is_type_name = |name: &String| name != "_" || !is_wildcard_enabled;
    let range = EdgeRange {
        source_type: get_path_parameter("type"),
        source_id: get_path_parameter("id"),
        edge_type: get_path_parameter("edge").filter(is_type_name),
        target_type: get_path_parameter("target_type").filter(is_type_name),
        target_id: get_path_parameter("target_id"),
        discriminator: get_path_parameter("discriminator"),
    };
    let format_deleted_counts =
        |element_set: &ElementSet| format_counts_by_type(element_set, "e_type", "deleted_edges");
    handle_elements(request, "e_type", format_deleted_counts, |snapshot| {
        request.database().find_edges(snapshot, graph, &range, options, context)
    })
}

fn format_counts_by_type(element_set: &ElementSet, type_key: &str, count_key: &str) -> Json {
    element_set.count_by_type().into_iter().map(|(name, count)| json!({type_key: name, count_key: count})).collect()
}

/// Lists, counts or deletes the elements that `find_elements` returns.
fn handle_elements(
    request: &Request,
    type_key: &str,
    format_deleted_counts: impl Fn(&ElementSet) -> Json,
    find_elements: impl Fn(&Arc<Snapshot>) -> Result<ElementSet>,
) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let version = snapshot.schema().get_graph(request.get_graph_name()?)?.version();
    let is_delete = request.parts.method == Method::DELETE;
    // A client that joins an empty id to the path must not delete the whole type.
    if is_delete && request.parts.uri.path().ends_with('/') {
        return Err(Error::new(ErrorKind::InvalidArgument, "The path ends in an empty id or type.").into());
    }
    Ok(if is_delete {
        let mode =
            if request.parse_bool_parameter("permanent")? { DeletionMode::Permanent } else { DeletionMode::Normal };
        ApiResponse::from_results(
            version,
            "",
            &format_deleted_counts(&request.database().delete_elements(
                &request.create_query_context(),
                mode,
                find_elements,
            )?),
        )
    } else if request.parse_bool_parameter("count_only")? {
        ApiResponse::from_results(version, "", &format_counts_by_type(&find_elements(&snapshot)?, type_key, "count"))
    } else {
        let element_set = find_elements(&snapshot)?;
        ApiResponse::from_results_writer(version, |body| element_set.write_json(body))?
    })
}
