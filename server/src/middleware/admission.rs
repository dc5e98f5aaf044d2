//! Admission control. Requests beyond the concurrency limit are queued, and those beyond the queue limit are rejected.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use crate::response::ApiError;

/// A request that runs for this long releases its short-request permit.
const LONG_REQUEST_THRESHOLD: Duration = Duration::from_millis(20);

/// The number of long-request permits for each short-request permit.
const LONG_PERMITS_PER_SHORT: usize = 4;

/// A concurrency limiter with a bounded wait queue.
pub(crate) struct ConcurrencyLimiter {
    permits: Arc<Semaphore>,
    queue: Semaphore,
}

impl ConcurrencyLimiter {
    pub(crate) fn new(max_running: usize, max_queued: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(max_running)), queue: Semaphore::new(max_queued) }
    }

    /// Waits in FIFO order for a permit. Fails if the queue is full or `queue_timeout` elapses.
    pub(crate) async fn acquire_permit(
        &self,
        queue_timeout: Option<Duration>,
    ) -> Result<OwnedSemaphorePermit, ApiError> {
        if let Ok(permit) = Arc::clone(&self.permits).try_acquire_owned() {
            return Ok(permit);
        }
        let _queue_permit = self.queue.try_acquire().map_err(|_| create_overload_error())?;
        let permit = timeout(queue_timeout.unwrap_or(Duration::MAX), Arc::clone(&self.permits).acquire_owned()).await;
        permit.ok().and_then(Result::ok).ok_or_else(create_overload_error)
    }
}

fn create_overload_error() -> ApiError {
    ApiError::from_message(
        "The server has too many requests (--max-running, --max-queued). Nothing was done; try again.",
    )
    .with_status(StatusCode::SERVICE_UNAVAILABLE)
}

/// Every request starts with a short-request permit, and exchanges it for a long-request permit after
/// [`LONG_REQUEST_THRESHOLD`], so that short requests do not queue behind long ones.
pub(crate) struct AdmissionController {
    short_limiter: ConcurrencyLimiter,
    long_permits: Semaphore,
}

impl AdmissionController {
    pub(crate) fn new(max_running: usize, max_queued: usize) -> Self {
        Self {
            short_limiter: ConcurrencyLimiter::new(max_running, max_queued),
            long_permits: Semaphore::new(max_running * LONG_PERMITS_PER_SHORT),
        }
    }

    /// Acquires a permit, calls `start_task`, and awaits its result.
    pub(crate) async fn run_request<F: Future>(
        &self,
        queue_timeout: Option<Duration>,
        start_task: impl FnOnce() -> F,
    ) -> Result<F::Output, ApiError> {
        let permit = self.short_limiter.acquire_permit(queue_timeout).await?;
        let mut task = pin!(start_task());
        let acquire_long_permit = async {
            sleep(LONG_REQUEST_THRESHOLD).await;
            self.long_permits.acquire().await
        };
        tokio::select! {
            biased;
            output = &mut task => Ok(output),
            _long_permit = acquire_long_permit => {
                drop(permit);
                Ok(task.await)
            }
        }
    }
}
