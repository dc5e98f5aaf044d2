//! Request and resource metrics in the OpenMetrics format.

pub(crate) mod latency_window;

use std::time::Duration;

use axum::http::Method;
use oncilla_query::element_api::EdgeRange;
use oncilla_query::storage::memory;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::Server;
use crate::response::{ApiResponse, Outcome};
use crate::route::Route;

/// Labels come from the route table and never from a request, so their cardinality is bounded.
type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(crate) struct Metrics {
    requests: Family<Labels<3>, Counter>,
    durations: Family<Labels<2>, Histogram>,
    pub(crate) latency_window: latency_window::LatencyWindow,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(1e-4, 4.0, 12))) as fn() -> _);
        Self { requests: Family::default(), durations, latency_window: latency_window::LatencyWindow::default() }
    }
}

impl Metrics {
    pub(crate) fn record_request(&self, method: &Method, route: &Route, outcome: Outcome, duration: Duration) {
        let (method, path) = (("method", route.get_method_name(method)), ("route", route.path));
        self.requests.get_or_create(&[method, path, ("outcome", outcome.as_str())]).inc();
        self.durations.get_or_create(&[method, path]).observe(duration.as_secs_f64());
    }
}

pub(crate) fn render_metrics(server: &Server) -> ApiResponse {
    let (mut registry, metrics) = (Registry::with_prefix("oncilla"), &server.metrics);
    registry.register("requests", "Completed requests", metrics.requests.clone());
    registry.register(
        "request_duration_seconds",
        "The time from a request's arrival to its response",
        metrics.durations.clone(),
    );
    for (name, help, value) in [
        (
            "running_requests",
            "Queries, scripts and loads in progress",
            server.request_registry.count_running_requests(),
        ),
        ("memory_used_bytes", "Memory used by data and requests", memory::get_used_bytes()),
        ("memory_limit_bytes", "The memory limit for data and requests", memory::get_limit()),
        (
            "writes_refused",
            "1 while writes are rejected after a disk failure",
            server.database.store().get_write_failure().iter().count(),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
    }
    let [vertices, edges] = [(); 2].map(|()| Family::<[(&str, String); 2], Gauge>::default());
    let snapshot = server.database.snapshot();
    for scope in snapshot.schema().graphs().filter_map(|graph| snapshot.schema().get_graph(&graph.name).ok()) {
        let create_labels =
            |ty: &str| [("graph", scope.graph_name().unwrap_or_default().to_owned()), ("type", ty.to_owned())];
        for ty in scope.vertex_types() {
            vertices.get_or_create(&create_labels(&ty.name)).set(snapshot.get_table(ty.id).vertex_count().into());
        }
        let groups = EdgeRange::default().group_by_edge_name(scope).unwrap_or_default();
        for group in groups.iter().filter(|group| scope.edge_types().any(|ty| ty.name == group.name)) {
            edges.get_or_create(&create_labels(group.name)).set(group.count_edges(&snapshot) as i64);
        }
    }
    registry.register("vertices", "Vertices of each type", vertices);
    registry.register("edges", "Edges of each type", edges);
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a String cannot fail");
    ApiResponse::new("application/openmetrics-text; version=1.0.0; charset=utf-8", text.into())
}
