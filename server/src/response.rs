//! Responses in TigerGraph's envelope, and the mapping from errors to HTTP statuses and error codes.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use axum::body::{Body, Bytes};
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use http_body_util::channel::Channel;
use oncilla_query::json::format_version_json;
use oncilla_query::{Error, ErrorKind, QueryResult, write_envelope_prefix};
use serde::Deserialize;
use serde_json::{Value as Json, json};

/// The result of a handler.
pub(crate) type HandlerResult = Result<ApiResponse, ApiError>;

/// A file that is streamed as the response body.
pub(crate) struct Download {
    pub(crate) file_name: String,
    pub(crate) chunks: Channel<Bytes, io::Error>,
}

/// The outcome of a request. The HTTP status does not indicate it, since most errors have status 200.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    Error,
    Timeout,
    Aborted,
}

impl Outcome {
    pub(crate) fn from_error(error: &Error) -> Self {
        match error.kind() {
            ErrorKind::Timeout => Self::Timeout,
            ErrorKind::Aborted => Self::Aborted,
            _ => Self::Error,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        ["success", "error", "timeout", "aborted"][self as usize]
    }
}

pub(crate) struct ApiResponse {
    pub(crate) outcome: Outcome,
    pub(crate) status: StatusCode,
    content_type: &'static str,
    headers: &'static [(&'static str, &'static str)],
    pub(crate) body: Vec<u8>,
    /// Sent instead of `body`.
    download: Option<Download>,
}

/// An error with its HTTP status and TigerGraph error code.
#[derive(Debug)]
pub(crate) struct ApiError {
    outcome: Outcome,
    status: StatusCode,
    code: Option<Cow<'static, str>>,
    message: String,
}

impl ApiResponse {
    pub(crate) fn from_text(text: impl Into<Vec<u8>>) -> Self {
        Self::new("text/plain; charset=utf-8", text.into())
    }

    pub(crate) fn new(content_type: &'static str, body: Vec<u8>) -> Self {
        Self { outcome: Outcome::Success, status: StatusCode::OK, content_type, headers: &[], body, download: None }
    }

    pub(crate) fn from_download(content_type: &'static str, download: Download) -> Self {
        Self { download: Some(download), ..Self::new(content_type, Vec::new()) }
    }

    /// A copy without the download, which can be sent only once.
    pub(crate) fn clone_buffered(&self) -> Self {
        Self { body: self.body.clone(), download: None, ..*self }
    }

    pub(crate) fn with_headers(self, headers: &'static [(&'static str, &'static str)]) -> Self {
        Self { headers, ..self }
    }

    pub(crate) fn from_json_bytes(body: Vec<u8>) -> Self {
        Self::new("application/json", body)
    }

    /// A JSON response without an envelope.
    pub(crate) fn from_json(json: &Json) -> Self {
        Self::from_json_bytes(json.to_string().into())
    }

    /// A success envelope with `message` and no results.
    pub(crate) fn from_message(message: &str) -> Self {
        Self::from_fields(message, json!({}))
    }

    /// A success envelope with `message` and the entries of the object `fields`.
    pub(crate) fn from_fields(message: &str, fields: Json) -> Self {
        let mut envelope = json!({"error": false, "message": message});
        if let Json::Object(fields) = fields {
            fields.into_iter().for_each(|(key, value)| envelope[key] = value);
        }
        Self::from_json(&envelope)
    }

    /// The message of an envelope that reports an error.
    pub(crate) fn get_error_message(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Envelope {
            message: String,
        }
        let error_body = (self.outcome != Outcome::Success).then_some(&self.body)?;
        serde_json::from_slice(error_body).ok().map(|Envelope { message }| message)
    }

    pub(crate) fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// A success envelope whose results `write_results` appends.
    pub(crate) fn from_results_writer(
        schema_version: u64,
        write_results: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut body = Vec::new();
        write_envelope_prefix(&mut body, schema_version, "");
        write_results(&mut body)?;
        body.push(b'}');
        Ok(Self::from_json_bytes(body))
    }

    pub(crate) fn from_results(schema_version: u64, message: &str, results: &Json) -> Self {
        let mut body = Vec::new();
        write_envelope_prefix(&mut body, schema_version, message);
        let _ = write!(body, "{results}}}");
        Self::from_json_bytes(body)
    }
}

impl From<QueryResult> for ApiResponse {
    fn from(query_result: QueryResult) -> Self {
        let mut body = Vec::with_capacity(256);
        query_result.write_envelope(&mut body);
        Self::from_json_bytes(body)
    }
}

impl IntoResponse for ApiResponse {
    fn into_response(self) -> Response {
        let (disposition, body) = match self.download {
            Some(Download { file_name, chunks }) => (
                Some((header::CONTENT_DISPOSITION, format!("attachment; filename=\"{file_name}\""))),
                Body::new(chunks),
            ),
            None => (None, self.body.into()),
        };
        (
            self.status,
            [(header::CONTENT_TYPE, self.content_type), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")],
            AppendHeaders(self.headers.iter().copied()),
            AppendHeaders(disposition),
            body,
        )
            .into_response()
    }
}

impl ApiError {
    pub(crate) fn from_message(message: impl Display) -> Self {
        Self { outcome: Outcome::Error, status: StatusCode::OK, code: None, message: message.to_string() }
    }

    /// The error for a handler that panicked.
    pub(crate) fn internal_error() -> Self {
        Self::from_message("Internal server error. Nothing was changed.").with_status(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub(crate) fn not_found(endpoint: impl Display) -> Self {
        Self::from_message(format_args!("Endpoint is not found: {endpoint}"))
            .with_code("REST-1000")
            .with_status(StatusCode::NOT_FOUND)
    }

    pub(crate) fn method_not_allowed(method: &Method, uri: &Uri) -> Self {
        Self::from_message(format_args!("Method {method} is not allowed for {}", uri.path()))
            .with_code("REST-1000")
            .with_status(StatusCode::METHOD_NOT_ALLOWED)
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code.into()), ..self }
    }
}

/// Nearly all errors have status 200, because clients do not read the message of any other status.
impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let api_error = Self { outcome: Outcome::from_error(&error), ..Self::from_message(&error) };
        match error.kind() {
            ErrorKind::UnknownQuery => Self::not_found(error),
            ErrorKind::UnknownGraph => api_error.with_code("REST-1004"),
            ErrorKind::MalformedJson => api_error.with_code("REST-2001"),
            ErrorKind::UnknownType | ErrorKind::InvalidArgument => api_error.with_code("REST-30000"),
            ErrorKind::UnknownVertex => api_error.with_code("601"),
            ErrorKind::Raised(code) => Self { code: Some(code.to_string().into()), ..api_error },
            ErrorKind::Timeout => api_error.with_code("REST-3000"),
            ErrorKind::ResponseTooLarge => api_error.with_code("REST-4000"),
            ErrorKind::Aborted => api_error.with_code("REST-12002"),
            ErrorKind::Unauthenticated => api_error.with_code("REST-10016").with_status(StatusCode::UNAUTHORIZED),
            ErrorKind::Forbidden => api_error.with_status(StatusCode::FORBIDDEN),
            _ => api_error,
        }
    }
}

impl From<ApiError> for ApiResponse {
    fn from(ApiError { outcome, status, code, message }: ApiError) -> Self {
        let code = code.map(|code| format!(r#","code":{}"#, Json::from(code))).unwrap_or_default();
        let body =
            format!(r#"{{"version":{},"error":true,"message":{}{code}}}"#, format_version_json(0), Json::from(message));
        Self { outcome, status, ..Self::from_json_bytes(body.into()) }
    }
}
