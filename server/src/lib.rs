//! Oncilla's HTTP interface: TigerGraph's routes and envelope over a [`Database`]. It holds no graph logic.
//!
//! Each handler is a synchronous function that runs on a blocking thread. tokio's threads perform I/O, and execute only
//! the fastest requests inline.

mod body_schema;
mod connections;
mod dispatch;
mod inline_execution;
mod metrics;
mod middleware;
mod openapi;
mod request;
mod request_registry;
mod response;
mod route;
mod routes;
mod settings;
mod validation;

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use middleware::{AdmissionController, ConcurrencyLimiter};
pub use middleware::{MAX_BODY_BYTES, Tls};
use oncilla_query::Database;
use tokio::net::TcpListener;

/// The timeouts, concurrency limits and TLS configuration of a server.
#[derive(Clone, Debug)]
pub struct Options {
    /// The default query timeout, which a request can override.
    pub query_timeout: Duration,
    /// The maximum number of concurrent short requests. Four times as many long requests may also run.
    pub max_running: usize,
    /// The maximum number of queued requests. Further requests are rejected with status 503.
    pub max_queued: usize,
    /// The timeout for an idle connection, for receiving headers, and for a response that the client does not read.
    pub idle_timeout: Duration,
    /// The grace period for running requests once shutdown has started.
    pub shutdown_timeout: Duration,
    /// If set, the server accepts only HTTPS.
    pub tls: Option<Tls>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            query_timeout: Duration::from_secs(600),
            max_running: 64,
            max_queued: 1024,
            idle_timeout: Duration::from_secs(60),
            shutdown_timeout: Duration::from_secs(5),
            tls: None,
        }
    }
}

/// The state that all requests share.
struct Server {
    database: Arc<Database>,
    options: Options,
    admission: AdmissionController,
    /// Passwords are hashed one at a time, so that failed logins cannot exhaust the CPU or memory.
    password_hash_limiter: ConcurrencyLimiter,
    /// Exports stream at the client's read rate, so they have a separate limit.
    export_limiter: ConcurrencyLimiter,
    request_registry: request_registry::RequestRegistry,
    fast_run_counters: inline_execution::FastRunCounters,
    metrics: metrics::Metrics,
}

impl Server {
    fn new(database: Arc<Database>, options: Options) -> Arc<Self> {
        let admission = AdmissionController::new(options.max_running, options.max_queued);
        let export_limiter = ConcurrencyLimiter::new(options.max_running, options.max_queued);
        let (request_registry, fast_run_counters, metrics) = Default::default();
        Arc::new(Self {
            database,
            admission,
            password_hash_limiter: ConcurrencyLimiter::new(1, 256),
            export_limiter,
            options,
            request_registry,
            fast_run_counters,
            metrics,
        })
    }
}

/// Serves `database` on `listener` until `shutdown_signal` completes, then cancels the requests that outlast
/// [`Options::shutdown_timeout`].
pub async fn serve(
    listener: TcpListener,
    database: Arc<Database>,
    options: Options,
    shutdown_signal: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    let server = Server::new(database, options);
    let (router, options) = (dispatch::create_router(Arc::clone(&server)), &server.options);
    if let Some(tls) = options.tls.clone() {
        connections::serve_connections(tls.create_listener(listener), router, options, shutdown_signal).await;
    } else {
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        connections::serve_connections(listener, router, options, shutdown_signal).await;
    }
    server.request_registry.cancel_all();
    Ok(())
}
