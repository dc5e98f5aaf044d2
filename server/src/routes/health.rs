//! Routes for health checks, the version and metrics.

use oncilla_query::storage::Type;

use super::{GET, GET_OR_POST, Route, create_message_response, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::components::Object;
use crate::body_schema::create_json_schema;
use crate::metrics;
use crate::metrics::latency_window::LatencySummary;
use crate::middleware::Access;
use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[
    create_route(GET_OR_POST, "/restpp/echo", |_| create_message_response("Hello GSQL"))
        .with_access(Access::User)
        .with_retry_predicate(|_| true)
        .with_ignored_parameters(&["sleep"])
        .with_summary("Check connectivity and credentials"),
    create_route(GET, "/api/ping", |_| create_message_response("pong"))
        .with_access(Access::Public)
        .with_summary("Check liveness without credentials"),
    create_route(GET, "/restpp/version", get_version).with_access(Access::User).with_summary("Show the version"),
    create_route(GET, "/gsql/v1/version", get_version)
        .with_ignored_parameters(&["verbose"])
        .with_access(Access::User)
        .with_summary("Show the version"),
    create_route(GET, "/metrics", |request| Ok(metrics::render_metrics(&request.server)))
        .with_summary("Export metrics in the OpenMetrics format")
        .with_response_schema(Text),
    create_route(GET, "/restpp/statistics/{graph}", get_statistics)
        .with_summary("Summarize the request latencies of the last minute")
        .with_query_parameters(&["seconds", "segments", "segment"])
        .with_response_schema(create_json_schema::<Object<LatencySummary>>()),
    create_route(GET_OR_POST, "/restpp/rebuildnow/{graph}", handle_rebuild)
        .with_ignored_parameters(&["threadnum", "vertextype", "segid", "path", "force"])
        .with_summary("Accept a rebuild request, which has no effect"),
];

/// Clients skip three lines, and choose their routes by the number in the line that starts with `product`.
fn get_version(_: &Request) -> HandlerResult {
    create_message_response(concat!(
        "Oncilla ",
        env!("CARGO_PKG_VERSION"),
        "\n --- Version ---\nTigerGraph version: 4.1.0\nproduct release_4.1.0_01-01-2026 0000000 2026-01-01 00:00:00 \
         +0000\n"
    ))
}

fn get_statistics(request: &Request) -> HandlerResult {
    let parse_count = |name| request.parse_query_parameter::<u64>(name, &Type::UInt);
    // pyTigerGraph sends the singular `segment`.
    let (seconds, segment_count) = (parse_count("seconds")?, parse_count("segments")?.or(parse_count("segment")?));
    let summary = request.server.metrics.latency_window.summarize_by_route(
        request.get_graph_name()?,
        seconds.unwrap_or(10),
        segment_count.unwrap_or(10),
    );
    Ok(ApiResponse::from_json(&serde_json::json!(summary)))
}

fn handle_rebuild(request: &Request) -> HandlerResult {
    request.database().snapshot().schema().get_graph(request.get_graph_name()?)?;
    create_message_response("There is nothing to rebuild.")
}
