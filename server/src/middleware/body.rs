//! Receives a request body, subject to a size limit, the memory limit and a read timeout.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use oncilla_query::Context;
use tokio::time::timeout;

use super::Access;
use crate::response::ApiError;

/// The maximum size of a request body.
pub const MAX_BODY_BYTES: usize = 512 << 20;
const MAX_UNAUTHENTICATED_BODY_BYTES: usize = 1 << 20;
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) async fn receive_body(body: &mut Body, access: Access, context: &Context) -> Result<Bytes, ApiError> {
    let max_bytes =
        if matches!(access, Access::Public | Access::Login) { MAX_UNAUTHENTICATED_BODY_BYTES } else { MAX_BODY_BYTES };
    let reserve_capacity = |bytes: &mut Vec<u8>, additional_bytes: usize| {
        if bytes.len().saturating_add(additional_bytes) > max_bytes {
            let message = format!("The body exceeds {} MB. Send it in parts.", max_bytes >> 20);
            return Err(ApiError::from_message(message).with_status(StatusCode::PAYLOAD_TOO_LARGE));
        }
        if additional_bytes > bytes.capacity() - bytes.len() {
            context.reserve(bytes.len() + additional_bytes)?;
            bytes.reserve(additional_bytes);
        }
        Ok(())
    };
    let mut bytes = Vec::new();
    reserve_capacity(&mut bytes, body.size_hint().lower() as usize)?;
    while let Some(chunk) = read_chunk(body).await? {
        reserve_capacity(&mut bytes, chunk.len())?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

/// Drains the body of a rejected request, since most clients do not read a response while they are sending.
pub(crate) async fn discard_body(body: &mut Body) {
    let mut remaining_bytes = MAX_BODY_BYTES as u64;
    while body.size_hint().lower() < remaining_bytes
        && let Ok(Some(chunk)) = read_chunk(body).await
    {
        remaining_bytes = remaining_bytes.saturating_sub(chunk.len() as u64);
    }
}

async fn read_chunk(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    if body.is_end_stream() {
        return Ok(None);
    }
    match timeout(BODY_READ_TIMEOUT, body.frame()).await.map(Option::transpose) {
        Ok(Ok(frame)) => Ok(frame.map(|frame| frame.into_data().unwrap_or_default())),
        _ => {
            *body = Body::empty();
            Err(ApiError::from_message("The body is truncated.").with_status(StatusCode::BAD_REQUEST))
        }
    }
}
