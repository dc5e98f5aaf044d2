//! Registers the route table with axum, and dispatches each request from a tokio thread to a blocking thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use oncilla_query::Context;

use crate::body_schema::BodySchema;
use crate::request::Request;
use crate::response::{ApiError, ApiResponse, HandlerResult, Outcome};
use crate::route::Route;
use crate::settings::Settings;
use crate::{Server, inline_execution, middleware, routes, validation};

pub(crate) fn create_router(server: Arc<Server>) -> Router {
    let mut router = Router::new();
    for route in routes::list_routes() {
        let parse_method = |name: &&str| MethodFilter::try_from(name.parse::<Method>().ok()?).ok();
        let methods =
            route.methods.iter().filter_map(parse_method).reduce(MethodFilter::or).expect("a route has a method");
        // Scripts written for TigerGraph's port 9000 omit the prefix.
        for path in [route.path].into_iter().chain(route.path.strip_prefix("/restpp")) {
            let handler = on(methods, move |State(server), request| handle_request(server, route, request));
            router = router.route(path, handler.clone()).route(&format!("{path}/"), handler);
        }
    }
    router.fallback(handle_not_found).method_not_allowed_fallback(reject_method).with_state(server)
}

async fn handle_not_found(method: Method, uri: Uri) -> ApiResponse {
    ApiError::not_found(format_args!("{method} {}", uri.path())).into()
}

/// axum adds the `Allow` header.
async fn reject_method(method: Method, uri: Uri) -> ApiResponse {
    ApiError::method_not_allowed(&method, &uri).into()
}

/// Cancels the handler when the client disconnects, which drops the future that awaits it.
struct CancelOnDrop(Context);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn handle_request(server: Arc<Server>, route: &'static Route, request: axum::extract::Request) -> Response {
    let (start_time, method) = (Instant::now(), request.method().clone());
    let mut api_response = execute_request(&server, route, request).await.unwrap_or_else(ApiResponse::from);
    // Only the status distinguishes an error from a downloaded file.
    if matches!(route.response_schema, BodySchema::File)
        && api_response.outcome != Outcome::Success
        && api_response.status.is_success()
    {
        api_response.status = StatusCode::BAD_REQUEST;
    }
    server.metrics.record_request(&method, route, api_response.outcome, start_time.elapsed());
    tracing::debug!(%method, route = route.path, status = api_response.status.as_u16(), elapsed = ?start_time.elapsed(),
        "request");
    let mut response = api_response.into_response();
    if response.status() == StatusCode::METHOD_NOT_ALLOWED {
        let methods = HeaderValue::try_from(route.methods.join(",")).expect("method names are ASCII");
        response.headers_mut().insert(header::ALLOW, methods);
    }
    response
}

async fn execute_request(
    server: &Arc<Server>,
    route: &'static Route,
    request: axum::extract::Request,
) -> Result<ApiResponse, ApiError> {
    let (parts, mut body) = request.into_parts();
    let mut request = match receive_request(server, route, parts, &mut body).await {
        Ok(request) => request,
        Err(error) => {
            middleware::discard_body(&mut body).await;
            return Err(error);
        }
    };
    if let Some((response, duration)) = inline_execution::try_execute_inline(route, &mut request) {
        return Ok(finish_request(route, &request, Ok(response), duration));
    }
    let (_cancel_guard, queue_timeout) = (CancelOnDrop(request.context.clone()), request.get_requested_timeout());
    let spawn_handler = || tokio::task::spawn_blocking(move || run_handler(route, &request));
    server.admission.run_request(queue_timeout, spawn_handler).await?.map_err(|panic| {
        tracing::error!(route = route.path, %panic, "a request handler panicked");
        ApiError::internal_error()
    })
}

fn run_handler(route: &'static Route, request: &Request) -> ApiResponse {
    let start_time = Instant::now();
    let result = (route.handler)(request);
    finish_request(route, request, result, start_time.elapsed())
}

fn finish_request(route: &Route, request: &Request, result: HandlerResult, duration: Duration) -> ApiResponse {
    let response = request.apply_response_limit(result);
    request.server.metrics.latency_window.record_request(request, route, response.outcome, duration);
    request.server.fast_run_counters.record_duration(route, request, duration);
    response
}

/// Reads the body only after the request is authenticated and authorized.
async fn receive_request(
    server: &Arc<Server>,
    route: &'static Route,
    mut parts: Parts,
    body: &mut Body,
) -> Result<Request, ApiError> {
    let settings = Settings::from_headers(&parts.headers)?;
    let principal = middleware::authenticate_request(server, route.access, &parts.headers, settings.timeout).await?;
    let path_parameters = RawPathParams::from_request_parts(&mut parts, &()).await.map_err(ApiError::from_message)?;
    let mut request = Request::new(
        Arc::clone(server),
        [route.query_parameters, route.ignored_parameters],
        parts,
        &path_parameters,
        settings,
        principal,
    );
    if route.should_infer_graph {
        request.infer_graph()?;
    }
    let context = middleware::authorize_request(route.access, request.get_principal(), request.get_graph_name().ok())?;
    request.context = context.with_response_limit(settings.response_limit);
    validation::validate_head(route, &mut request)?;
    request.body = middleware::receive_body(body, route.access, &request.context).await?;
    validation::validate_body(route, &request)?;
    Ok(request)
}

#[cfg(test)]
mod tests {
    use oncilla_query::Database;
    use tower_service::Service;

    use super::*;

    #[tokio::test]
    async fn panic_under_write_lock_fails_only_its_request() {
        static PANICKING_ROUTE: Route = crate::route::create_route(&["GET"], "/", |request| {
            let _transaction = request.database().store().begin();
            panic!("injected panic");
        });
        let options = crate::Options { max_running: 1, max_queued: 0, ..Default::default() };
        let server = Server::new(Arc::new(Database::in_memory()), options);
        let handler = on(MethodFilter::GET, |State(server), request| handle_request(server, &PANICKING_ROUTE, request));
        let mut router = Router::new().route("/", handler).with_state(Arc::clone(&server));
        for _ in 0..2 {
            let response = router.call(axum::extract::Request::<Body>::default()).await.unwrap();
            assert_eq!(response.status(), StatusCode::INTERNAL_SERVER_ERROR);
        }
        server.database.session().execute("CREATE GRAPH G ()").unwrap();
    }
}
