//! Executes fast requests inline, on the tokio thread that read them. The two context switches to and from a blocking
//! thread take longer than a small query.
//!
//! The duration of a request is not known in advance. So a request is executed inline only if it can be retried and
//! several similar ones were fast, and under a short timeout. After any failure it is retried on a blocking thread.

use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::request::Request;
use crate::response::ApiResponse;
use crate::route::Route;

/// The maximum time for which an inline request blocks other connections.
const INLINE_TIMEOUT: Duration = Duration::from_micros(500);

/// The number of consecutive fast runs that enables inline execution. It bounds the work wasted on failed attempts.
const REQUIRED_FAST_RUNS: u8 = 4;

/// The number of counters. A hash collision only makes the prediction less accurate.
const BUCKET_COUNT: usize = 1024;

thread_local! {
    /// A pool of only the current thread, so that parallel work never waits behind a long request.
    static SINGLE_THREAD_POOL: Option<rayon::ThreadPool> =
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().ok();
}

/// The number of consecutive fast runs for each route and query.
pub(crate) struct FastRunCounters {
    hasher: RandomState,
    counters: [AtomicU8; BUCKET_COUNT],
}

impl Default for FastRunCounters {
    fn default() -> Self {
        Self { hasher: RandomState::new(), counters: [const { AtomicU8::new(0) }; BUCKET_COUNT] }
    }
}

impl FastRunCounters {
    fn get_counter(&self, route: &Route, request: &Request) -> &AtomicU8 {
        let key = (route.path, request.get_path_parameter("graph"), request.get_path_parameter("query"));
        &self.counters[self.hasher.hash_one(key) as usize % BUCKET_COUNT]
    }

    /// Increments the request's counter if `duration` was fast, and otherwise resets it.
    pub(crate) fn record_duration(&self, route: &Route, request: &Request, duration: Duration) {
        let counter = self.get_counter(route, request);
        let (fast_run_count, is_fast) = (counter.load(Relaxed), duration < INLINE_TIMEOUT);
        if fast_run_count < REQUIRED_FAST_RUNS || !is_fast {
            counter.store(if is_fast { fast_run_count + 1 } else { 0 }, Relaxed);
        }
    }
}

/// Returns the response and its duration, or `None` if `request` must run on a blocking thread.
pub(crate) fn try_execute_inline(route: &Route, request: &mut Request) -> Option<(ApiResponse, Duration)> {
    let is_expected_fast =
        request.server.fast_run_counters.get_counter(route, request).load(Relaxed) >= REQUIRED_FAST_RUNS;
    if !is_expected_fast || !(route.is_retryable)(request) || SINGLE_THREAD_POOL.with(Option::is_none) {
        return None;
    }
    let start_time = Instant::now();
    request.inline_timeout = Some(INLINE_TIMEOUT);
    let response = catch_unwind(AssertUnwindSafe(|| (route.handler)(request))).ok().and_then(Result::ok);
    request.inline_timeout = None;
    if response.is_none() {
        request.server.fast_run_counters.get_counter(route, request).store(0, Relaxed);
    }
    Some((response?, start_time.elapsed()))
}
