//! The limits and the identity of one request.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result, memory};

/// The bytes that a request may allocate even at the memory limit, so that small reads and deletions still work.
const MEMORY_GRACE_BYTES: usize = 4 << 20;

/// The deadline, cancel flag, memory budget and progress of one request. Clones share the flag and the progress.
///
/// Every loop that can run long calls [`Context::check_limits`] once per batch.
#[derive(Clone, Debug)]
pub struct Context {
    deadline: Option<(Instant, Duration)>,
    /// The request does not fail while the memory use of the process is below this, even if that is over the limit.
    memory_threshold: usize,
    /// The error for an attempt to write, if the request is read-only.
    write_denied_error: Option<Arc<Error>>,
    principal: Option<Arc<dyn Any + Send + Sync>>,
    response_limit: Option<usize>,
    shared: Arc<SharedState>,
}

#[derive(Debug, Default)]
struct SharedState {
    is_cancelled: AtomicBool,
    has_side_effects: AtomicBool,
    progress: Mutex<Option<Progress>>,
}

/// The progress of a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The name of the current phase.
    pub phase: &'static str,
    /// The completed fraction of that phase, from 0 to 1.
    pub fraction: f64,
}

impl Default for Context {
    /// A request that starts now, with no deadline.
    fn default() -> Self {
        Self {
            deadline: None,
            memory_threshold: memory::get_used_bytes() + MEMORY_GRACE_BYTES,
            write_denied_error: None,
            principal: None,
            response_limit: None,
            shared: Arc::default(),
        }
    }
}

impl Context {
    /// The same request, with a deadline `timeout` from now.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(timeout).map(|deadline| (deadline, timeout)), ..self.clone() }
    }

    /// A request with the same permissions and deadline, which is not cancelled with this one.
    pub fn to_detached(&self) -> Self {
        Self { shared: Arc::default(), ..self.clone() }
    }

    /// The same request, on behalf of `principal`, which higher layers use for authorization.
    pub fn with_principal(self, principal: impl Any + Send + Sync) -> Self {
        Self { principal: Some(Arc::new(principal)), ..self }
    }

    /// The principal of the request, if it has one of type `T`.
    pub fn get_principal<T: Any>(&self) -> Option<&T> {
        self.principal.as_deref()?.downcast_ref()
    }

    /// The same request, which fails with `error` if it begins a write transaction.
    pub fn to_read_only(&self, error: Error) -> Self {
        Self { write_denied_error: Some(Arc::new(error)), ..self.clone() }
    }

    /// Fails if the request is read-only.
    pub fn check_writable(&self) -> Result<()> {
        self.write_denied_error.as_deref().cloned().map_or(Ok(()), Err)
    }

    /// The same request, whose response must not exceed `byte_count`.
    pub fn with_response_limit(self, byte_count: Option<usize>) -> Self {
        Self { response_limit: byte_count, ..self }
    }

    /// Fails if a response of `byte_count` exceeds the response limit.
    pub fn check_response_size(&self, byte_count: usize) -> Result<()> {
        match self.response_limit {
            Some(limit) if byte_count > limit => {
                let message = format!("The reply has {byte_count} bytes, but RESPONSE-LIMIT is {limit}.");
                Err(Error::new(ErrorKind::ResponseTooLarge, message))
            }
            _ => Ok(()),
        }
    }

    /// Records that the request changed something, after which its response must not become an error.
    pub fn record_side_effect(&self) {
        self.shared.has_side_effects.store(true, Ordering::Relaxed);
    }

    /// Whether [`Context::record_side_effect`] was called. Every commit that has changes calls it.
    pub fn has_side_effects(&self) -> bool {
        self.shared.has_side_effects.load(Ordering::Relaxed)
    }

    /// Makes every later check fail.
    pub fn cancel(&self) {
        self.shared.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the request was cancelled, its deadline has passed, or memory use is over the limit.
    pub fn check_limits(&self) -> Result<()> {
        self.check_cancelled().and_then(|()| self.reserve(0))
    }

    /// Fails if the request was cancelled or its deadline has passed.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.shared.is_cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Aborted, "The request was aborted."));
        }
        match self.deadline {
            Some((deadline, limit)) if Instant::now() >= deadline => {
                Err(Error::new(ErrorKind::Timeout, format!("The request exceeded its time limit of {limit:?}.")))
            }
            _ => Ok(()),
        }
    }

    /// Fails unless `byte_count` more bytes fit under the memory limit. Call it before an allocation that the data or
    /// an argument can make large; smaller ones are caught by the next [`Context::check_limits`]. There is nothing to
    /// release.
    #[inline]
    pub fn reserve(&self, byte_count: usize) -> Result<()> {
        memory::reserve_memory(byte_count, self.memory_threshold)
    }

    /// [`Context::reserve`] for `count` values of type `T`.
    #[inline]
    pub fn reserve_for<T>(&self, count: usize) -> Result<()> {
        self.reserve(count.saturating_mul(size_of::<T>()))
    }

    /// Records that `fraction` of `phase` is done.
    pub fn set_progress(&self, phase: &'static str, fraction: f64) {
        *self.shared.progress.lock() = Some(Progress { phase, fraction: fraction.clamp(0.0, 1.0) });
    }

    /// The last recorded progress.
    pub fn get_progress(&self) -> Option<Progress> {
        *self.shared.progress.lock()
    }
}
