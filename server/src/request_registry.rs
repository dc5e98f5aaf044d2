//! The registry of running requests, and the retained responses of asynchronous ones.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use axum::http::{StatusCode, Uri};
use dashmap::DashMap;
use itertools::Itertools;
use oncilla_query::accounts::{GLOBAL, Principal, Role};
use oncilla_query::storage::Snapshot;
use oncilla_query::{Context, get_graph_generation};
use parking_lot::Mutex;
use serde_json::json;

use crate::Server;
use crate::request::Request;
use crate::response::{ApiError, ApiResponse, HandlerResult};

/// The oldest responses are evicted beyond any of these limits. The byte limit never evicts the newest response.
const RETENTION_PERIOD: Duration = Duration::from_secs(3600);
const MAX_RETAINED_RESPONSES: usize = 1024;
const MAX_RETAINED_BYTES: usize = 256 << 20;

/// A running request, or a completed asynchronous one.
pub(crate) struct ActiveRequest {
    sequence_number: u64,
    pub(crate) url: Uri,
    /// `None` for a script, which may access any graph.
    pub(crate) graph: Option<String>,
    graph_generation: u64,
    pub(crate) principal: Principal,
    /// The header `Oncilla-Tag`, by which a waiting client can identify its own request.
    pub(crate) tag: Option<String>,
    pub(crate) start_time: SystemTime,
    pub(crate) timeout: Duration,
    pub(crate) context: Context,
    pub(crate) is_async: bool,
    /// The completion time and the response of an asynchronous request.
    pub(crate) completion: OnceLock<(SystemTime, ApiResponse)>,
}

#[derive(Default)]
pub(crate) struct RequestRegistry {
    started_count: AtomicU64,
    running: DashMap<u64, Arc<ActiveRequest>>,
    async_requests: Mutex<AsyncRequests>,
}

#[derive(Default)]
struct AsyncRequests {
    running_count: usize,
    /// Oldest first.
    completed: VecDeque<(Instant, Arc<ActiveRequest>)>,
}

impl ActiveRequest {
    /// The id includes the start time, so that it stays unique across restarts.
    pub(crate) fn format_id(&self) -> String {
        format!(
            "{}.{}",
            self.sequence_number,
            self.start_time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis()
        )
    }

    /// A URL contains arguments, so only the request's user and admins may see it.
    fn is_visible_to(&self, principal: &Principal, snapshot: &Snapshot) -> bool {
        // A role on a new graph grants nothing on a dropped one of the same name.
        let graph =
            self.graph.as_deref().filter(|graph| get_graph_generation(snapshot, graph) == self.graph_generation);
        match principal.get_role(graph.unwrap_or(GLOBAL)) {
            Some(Role::Admin) => true,
            Some(_) => self.principal.is_same_user(principal),
            None => self.principal.is_same_user(principal) && self.graph.is_none() && !principal.is_graph_restricted(),
        }
    }
}

impl AsyncRequests {
    fn evict_expired_responses(&mut self) {
        let get_response_size = |(_, entry): &(Instant, Arc<ActiveRequest>)| {
            entry.completion.get().map_or(0, |(_, response)| response.body.len())
        };
        let mut retained_bytes: usize = self.completed.iter().map(get_response_size).sum();
        while let Some(oldest_entry) = self.completed.front()
            && (oldest_entry.0.elapsed() > RETENTION_PERIOD
                || self.completed.len() > MAX_RETAINED_RESPONSES
                || (retained_bytes > MAX_RETAINED_BYTES && self.completed.len() > 1))
        {
            retained_bytes -= get_response_size(oldest_entry);
            self.completed.pop_front();
        }
    }
}

impl RequestRegistry {
    pub(crate) fn count_running_requests(&self) -> usize {
        self.running.len()
    }

    pub(crate) fn cancel_all(&self) {
        self.running.iter().for_each(|entry| entry.context.cancel());
    }

    /// Lists the running and completed asynchronous requests that `principal` may see, oldest first.
    pub(crate) fn list_visible_requests(&self, principal: &Principal, snapshot: &Snapshot) -> Vec<Arc<ActiveRequest>> {
        let mut entries = self.running.iter().map(|entry| Arc::clone(&entry)).collect_vec();
        let mut async_requests = self.async_requests.lock();
        async_requests.evict_expired_responses();
        entries.extend(async_requests.completed.iter().map(|(_, entry)| Arc::clone(entry)));
        drop(async_requests);
        let visible_entries = entries.into_iter().filter(|entry| entry.is_visible_to(principal, snapshot));
        visible_entries
            .sorted_by_key(|entry| entry.sequence_number)
            .dedup_by(|a, b| a.sequence_number == b.sequence_number)
            .collect()
    }

    fn register_request(&self, request: &Request, is_async: bool) -> Result<Arc<ActiveRequest>, ApiError> {
        let entry = Arc::new(ActiveRequest {
            sequence_number: self.started_count.fetch_add(1, Ordering::Relaxed) + 1,
            url: request.parts.uri.clone(),
            graph: request.get_path_parameter("graph").map(str::to_owned),
            graph_generation: get_graph_generation(
                &request.database().snapshot(),
                request.get_path_parameter("graph").unwrap_or(GLOBAL),
            ),
            principal: request.get_principal()?.clone(),
            tag: request.get_header("oncilla-tag").map(str::to_owned),
            start_time: SystemTime::now(),
            timeout: request.get_query_timeout(),
            context: request.context.clone(),
            is_async,
            completion: OnceLock::new(),
        });
        self.running.insert(entry.sequence_number, Arc::clone(&entry));
        Ok(entry)
    }

    fn complete_async_request(&self, entry: &Arc<ActiveRequest>, response: ApiResponse) {
        let mut async_requests = self.async_requests.lock();
        entry.completion.get_or_init(|| (SystemTime::now(), response));
        async_requests.running_count -= 1;
        async_requests.completed.push_back((Instant::now(), Arc::clone(entry)));
        async_requests.evict_expired_responses();
        drop(async_requests);
        self.running.remove(&entry.sequence_number);
    }
}

/// Keeps a request in the process list until it is dropped.
pub(crate) struct Registration {
    server: Arc<Server>,
    sequence_number: u64,
}

impl Registration {
    pub(crate) fn new(request: &Request) -> Result<Self, ApiError> {
        Ok(Self {
            server: Arc::clone(&request.server),
            sequence_number: request.server.request_registry.register_request(request, false)?.sequence_number,
        })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.server.request_registry.running.remove(&self.sequence_number);
    }
}

/// Runs `handler` as a request that can be listed and aborted. With `GSQL-ASYNC: true`, returns its id immediately.
pub(crate) fn track_request(
    request: &Request,
    handler: impl FnOnce(&Request) -> HandlerResult + Send + 'static,
) -> HandlerResult {
    if request.settings.is_async {
        return spawn_async_request(request, handler);
    }
    let _registration = Registration::new(request)?;
    handler(request)
}

fn spawn_async_request(
    request: &Request,
    handler: impl FnOnce(&Request) -> HandlerResult + Send + 'static,
) -> HandlerResult {
    request.context.record_side_effect();
    let (server, mut request) = (Arc::clone(&request.server), request.clone());
    // The original context is cancelled once the response is sent.
    request.context = request.context.to_detached();
    let mut async_requests = server.request_registry.async_requests.lock();
    if async_requests.running_count >= server.options.max_running {
        return Err(ApiError::from_message(
            "Too many asynchronous requests are running (--max-running). Nothing was done.",
        )
        .with_status(StatusCode::SERVICE_UNAVAILABLE));
    }
    let entry = server.request_registry.register_request(&request, true)?;
    async_requests.running_count += 1;
    drop(async_requests);
    let thread_entry = Arc::clone(&entry);
    let spawn_result = std::thread::Builder::new().spawn(move || {
        let result =
            catch_unwind(AssertUnwindSafe(|| handler(&request))).unwrap_or_else(|_| Err(ApiError::internal_error()));
        request.server.request_registry.complete_async_request(&thread_entry, request.apply_response_limit(result));
    });
    if let Err(cause) = spawn_result {
        server.request_registry.complete_async_request(
            &entry,
            ApiError::from_message(format_args!("The request could not start: {cause}.")).into(),
        );
    }
    Ok(ApiResponse::from_fields("The request is running.", json!({"request_id": entry.format_id()})))
}
