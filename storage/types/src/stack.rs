//! Stack growth for recursive tree traversals.

/// Runs one level of a recursion, on a new stack segment if the current one is nearly full.
#[inline]
pub fn ensure_stack<R>(recurse: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 10, 4 << 20, recurse)
}
