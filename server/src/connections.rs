//! The accept loop: connection timeouts and shutdown with a deadline.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep, timeout};

use crate::Options;

/// Serves until `shutdown_signal` completes, then closes the connections that outlast `options.shutdown_timeout`.
pub(crate) async fn serve_connections(
    mut listener: impl Listener,
    router: Router,
    options: &Options,
    shutdown_signal: impl Future<Output = ()>,
) {
    let (mut shutdown_signal, mut connections, shutdown) =
        (pin!(shutdown_signal), JoinSet::new(), watch::Sender::new(()));
    loop {
        tokio::select! {
            (stream, _) = listener.accept() => {
                connections.spawn(serve_connection(stream, router.clone(), options.idle_timeout, shutdown.subscribe()));
            }
            Some(_) = connections.join_next() => {}
            () = &mut shutdown_signal => break,
        }
    }
    drop((listener, shutdown));
    let drain_connections = async { while connections.join_next().await.is_some() {} };
    if timeout(options.shutdown_timeout, drain_connections).await.is_err() {
        tracing::warn!("Closing {} connections that outlasted the shutdown timeout.", connections.len());
        connections.shutdown().await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    idle_timeout: Duration,
    mut shutdown: watch::Receiver<()>,
) {
    let stream = TokioIo::new(WriteTimeoutStream { stream, timeout: idle_timeout, timer: None });
    let mut builder = http1::Builder::new();
    // hyper starts this timer whenever it waits for a request, so it also closes idle keep-alive connections.
    builder.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    let mut connection = pin!(builder.serve_connection(stream, TowerToHyperService::new(router)));
    let result = tokio::select! {
        result = connection.as_mut() => result,
        _ = shutdown.changed() => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(cause) = result {
        tracing::debug!(%cause, "connection closed");
    }
}

/// Fails a write that makes no progress for `timeout`, which releases the response of a client that stopped reading.
struct WriteTimeoutStream<S> {
    stream: S,
    timeout: Duration,
    /// Runs while a write is blocked.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<S: Unpin> WriteTimeoutStream<S> {
    fn poll_with_timeout<T>(
        &mut self,
        context: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let result = operation(Pin::new(&mut self.stream), context);
        if result.is_ready() {
            self.timer = None;
            return result;
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.timeout)));
        timer.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WriteTimeoutStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WriteTimeoutStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_with_timeout(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_with_timeout(context, |stream, context| stream.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_with_timeout(context, S::poll_flush)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_with_timeout(context, S::poll_shutdown)
    }
}
