//! The route that upserts vertices and edges.

use oncilla_query::{ErrorKind, UpsertPrecondition};
use serde_json::{Value as Json, json};

use super::{POST, Route, create_route};
use crate::body_schema::components::{UpsertRequestBody, UpsertResult};
use crate::body_schema::{create_json_schema, create_results_schema};
use crate::request::Request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[create_route(POST, "/restpp/graph/{graph}", upsert_elements)
    .with_summary("Insert or update vertices and edges")
    .with_query_parameters(&[
        "new_vertex_only",
        "update_vertex_only",
        "vertex_must_exist",
        "source_vertex_must_exist",
        "target_vertex_must_exist",
    ])
    .with_ignored_parameters(&["ack", "atomic_post"])
    .with_request_schema(create_json_schema::<UpsertRequestBody>())
    .with_response_schema(create_results_schema::<Vec<UpsertResult>>())];

fn upsert_elements(request: &Request) -> HandlerResult {
    let (database, graph, must_endpoints_exist) =
        (request.database(), request.get_graph_name()?, request.parse_bool_parameter("vertex_must_exist")?);
    let precondition = UpsertPrecondition {
        vertex_must_exist: match (
            request.parse_bool_parameter("new_vertex_only")?,
            request.parse_bool_parameter("update_vertex_only")?,
        ) {
            (true, true) => {
                return Err(ApiError::from_message("new_vertex_only and update_vertex_only exclude each other."));
            }
            (must_be_new, must_exist) => (must_be_new || must_exist).then_some(must_exist),
        },
        endpoints_must_exist: [
            must_endpoints_exist || request.parse_bool_parameter("source_vertex_must_exist")?,
            must_endpoints_exist || request.parse_bool_parameter("target_vertex_must_exist")?,
        ],
    };
    let report = database.upsert(graph, &request.body, precondition, &request.create_load_context()).map_err(
        |error| match error.kind() {
            ErrorKind::Invalid | ErrorKind::UnknownType => ApiError::from(error).with_code("REST-30200"),
            _ => error.into(),
        },
    )?;
    let vertices_to_json = |vertices: &[(String, String)]| -> Json {
        vertices.iter().map(|(ty, id)| json!({"v_type": ty, "v_id": id})).collect()
    };
    let mut counts =
        json!({"accepted_vertices": report.accepted_vertex_count, "accepted_edges": report.accepted_edge_count});
    if let Some(must_exist) = precondition.vertex_must_exist.filter(|_| !report.skipped_vertices.is_empty()) {
        counts["skipped_vertices"] = report.skipped_vertices.len().into();
        counts[if must_exist { "vertices_not_exist" } else { "vertices_already_exist" }] =
            vertices_to_json(&report.skipped_vertices);
    }
    if report.skipped_edge_count > 0 {
        counts["skipped_edges"] = report.skipped_edge_count.into();
        counts["edge_vertices_not_exist"] = vertices_to_json(&report.missing_endpoints);
    }
    Ok(ApiResponse::from_results(database.snapshot().schema().get_graph(graph)?.version(), "", &json!([counts])))
}
