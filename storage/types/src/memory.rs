//! The process's memory budget.
//!
//! The program installs [`Metered`] as its allocator, so every allocation counts and nothing is released manually.
//! An allocation never fails here; work stops at its next [`Context::check_limits`](crate::Context::check_limits) or
//! [`Context::reserve`](crate::Context::reserve).

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::Weak;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

/// A thread updates the shared counter in steps of this many bytes, which avoids contention.
const REPORT_THRESHOLD_BYTES: usize = 64 << 10;

static USED_BYTES: AtomicIsize = AtomicIsize::new(0);
static LIMIT_BYTES: AtomicUsize = AtomicUsize::new(usize::MAX);
static CACHES: Mutex<Vec<Weak<dyn Cache>>> = Mutex::new(Vec::new());

/// The bytes that one thread has allocated, minus those it has freed, since it last reported.
struct UnreportedBytes(Cell<isize>);

impl Drop for UnreportedBytes {
    fn drop(&mut self) {
        USED_BYTES.fetch_add(self.0.get(), Ordering::Relaxed);
    }
}

thread_local! {
    static UNREPORTED_BYTES: UnreportedBytes = const { UnreportedBytes(Cell::new(0)) };
}

#[inline]
fn record_allocation(byte_count: isize) {
    let reported_bytes = UNREPORTED_BYTES.try_with(|UnreportedBytes(unreported_bytes)| {
        unreported_bytes.set(unreported_bytes.get() + byte_count);
        if unreported_bytes.get().unsigned_abs() < REPORT_THRESHOLD_BYTES { 0 } else { unreported_bytes.take() }
    });
    let reported_bytes = reported_bytes.unwrap_or(byte_count);
    if reported_bytes != 0 {
        USED_BYTES.fetch_add(reported_bytes, Ordering::Relaxed);
    }
}

/// An allocator wrapper that counts allocated bytes. Without it, the memory limit sees no usage.
#[derive(Debug)]
pub struct Metered<A>(pub A);

// SAFETY: every call goes to the inner allocator unchanged, under the contract that its caller has met, and counting
// neither allocates through it nor unwinds.
#[expect(unsafe_code)]
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size() as isize);
        unsafe { self.0.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size() as isize);
        unsafe { self.0.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record_allocation(-(layout.size() as isize));
        unsafe { self.0.dealloc(pointer, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        record_allocation(new_size as isize - layout.size() as isize);
        unsafe { self.0.realloc(pointer, layout, new_size) }
    }
}

/// Data that can be rebuilt.
pub trait Cache: Send + Sync {
    /// Frees the entries that no request is using.
    fn evict(&self);
}

/// Registers `cache`, for its lifetime, to be evicted before a request fails for lack of memory.
pub fn register_cache(cache: Weak<dyn Cache>) {
    let mut caches = CACHES.lock();
    caches.retain(|cache| cache.strong_count() > 0);
    caches.push(cache);
}

/// The bytes that the process has allocated.
#[inline]
pub fn get_used_bytes() -> usize {
    USED_BYTES.load(Ordering::Relaxed).max(0) as usize
}

/// The bytes that the process may allocate; `usize::MAX` until a limit is set.
#[inline]
pub fn get_limit() -> usize {
    LIMIT_BYTES.load(Ordering::Relaxed)
}

/// Sets the limit of the whole process.
pub fn set_limit(byte_count: usize) {
    LIMIT_BYTES.store(byte_count, Ordering::Relaxed);
}

/// Fails if `byte_count` more bytes would exceed both the limit and `threshold`, even after the caches are evicted.
#[inline]
pub fn reserve_memory(byte_count: usize, threshold: usize) -> Result<()> {
    let is_within_limit = || get_used_bytes().saturating_add(byte_count) <= get_limit().max(threshold);
    if !is_within_limit() {
        evict_caches();
        if !is_within_limit() {
            return Err(create_out_of_memory_error());
        }
    }
    Ok(())
}

#[cold]
fn evict_caches() {
    CACHES.lock().iter().filter_map(Weak::upgrade).for_each(|cache| cache.evict());
}

#[cold]
fn create_out_of_memory_error() -> Error {
    let megabytes = get_limit() >> 20;
    let message = format!("The request needs more memory than the limit of {megabytes} MB (--memory-limit) leaves.");
    Error::new(ErrorKind::OutOfMemory, message)
}
