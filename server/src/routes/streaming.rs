//! Streams a response body from a separate thread, for responses that are too large to buffer.

use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use axum::body::Bytes;
use http_body_util::channel::{Channel, Sender};
use oncilla_query::{Context, Result};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::request::Request;
use crate::request_registry::Registration;
use crate::response::HandlerResult;
use crate::response::{ApiResponse, Download};

pub(super) const BINARY_MEDIA_TYPE: &str = "application/octet-stream";

const CHUNK_BYTES: usize = 1 << 20;

/// How often a blocked write checks for a timeout or an abort.
const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// `prepare_download` returns the media type, the file name and the function that writes the content. If that function
/// fails, the connection is aborted, which signals to the client that the file is incomplete.
pub(super) fn start_download<W: FnOnce(&mut BodyWriter) -> Result<()> + Send + 'static>(
    request: &Request,
    prepare_download: impl FnOnce(&Context) -> Result<(&'static str, String, W)>,
) -> HandlerResult {
    let permit =
        Handle::current().block_on(request.server.export_limiter.acquire_permit(request.get_requested_timeout()))?;
    // The original context is cancelled as soon as the handler returns.
    let mut request = request.clone();
    request.context = request.create_load_context().to_detached();
    let (media_type, file_name, write_content) = prepare_download(&request.context)?;
    let (registration, (sender, chunks)) = (Registration::new(&request)?, Channel::new(2));
    let mut writer = BodyWriter { sender, context: request.context, byte_count: 0 };
    tokio::task::spawn_blocking(move || {
        let _guards = (permit, registration);
        if let Err(error) = write_content(&mut writer) {
            tracing::warn!("{error}");
            writer.sender.abort(io::Error::other(error));
        }
    });
    Ok(ApiResponse::from_download(media_type, Download { file_name, chunks }))
}

/// Writes to the response body, and blocks while the channel is full.
pub(super) struct BodyWriter {
    sender: Sender<Bytes, io::Error>,
    context: Context,
    byte_count: usize,
}

impl Write for BodyWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.byte_count += chunk.len();
        self.context.check_response_size(self.byte_count).map_err(io::Error::other)?;
        Handle::current().block_on(async {
            let mut send_future = pin!(self.sender.send_data(Bytes::copy_from_slice(chunk)));
            loop {
                self.context.check_cancelled().map_err(io::Error::other)?;
                if let Ok(result) = timeout(CANCELLATION_POLL_INTERVAL, &mut send_future).await {
                    return result.map(|()| chunk.len()).map_err(|_| io::ErrorKind::BrokenPipe.into());
                }
            }
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
