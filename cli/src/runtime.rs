//! The tokio runtime and signal handling.

use tokio::signal::unix::{SignalKind, signal};

pub(crate) fn create_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    // The server limits concurrency itself, and an admitted request must not wait for a blocking thread.
    tokio::runtime::Builder::new_multi_thread().max_blocking_threads(1 << 20).enable_all().build()
}

/// Makes a write past the file size limit fail with an error instead of terminating the process.
pub(crate) fn ignore_file_size_signal() -> std::io::Result<()> {
    // tokio's handler stays installed after the stream is dropped.
    signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop)
}

/// Returns a future that completes on SIGTERM or Ctrl-C.
pub(crate) fn create_shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
