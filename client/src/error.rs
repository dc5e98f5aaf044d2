//! The errors of the client.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// An error, classified by how the caller can recover. Each string is the server's message.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The URL, the certificate or a header cannot be used. Nothing was sent.
    Setup(Cause),
    /// The server was not reached, or the connection was lost. A write may or may not have been committed.
    Connection(Cause),
    /// The response does not have the expected structure.
    Reply(Cause),
    /// The credentials are missing or wrong.
    Unauthenticated(String),
    /// The user lacks a role.
    Forbidden(String),
    /// The graph, the query or the vertex does not exist.
    NotFound(String),
    /// The server is overloaded and did nothing. The request can be retried.
    Overloaded(String),
    /// The request timed out.
    Timeout(String),
    /// The request was aborted.
    Aborted(String),
    /// The server rejected the request, or a query raised an exception.
    Refused {
        /// TigerGraph's code, or the number of the exception.
        code: Option<String>,
        /// The server's message.
        message: String,
    },
}

impl Error {
    pub(crate) fn from_response(status: u16, code: Option<String>, message: String) -> Self {
        match (status, code.as_deref()) {
            (401, _) => Self::Unauthenticated(message),
            (403, _) => Self::Forbidden(message),
            (404, _) | (_, Some("601" | "REST-1004")) => Self::NotFound(message),
            (503, _) => Self::Overloaded(message),
            (_, Some("REST-3000" | "REST-3002")) => Self::Timeout(message),
            (_, Some("REST-12002")) => Self::Aborted(message),
            _ => Self::Refused { code, message },
        }
    }

    pub(crate) fn from_setup_cause(cause: impl Into<Cause>) -> Self {
        Self::Setup(cause.into())
    }

    pub(crate) fn from_connection_cause(cause: impl Into<Cause>) -> Self {
        Self::Connection(cause.into())
    }

    pub(crate) fn from_decode_cause(cause: impl Into<Cause>) -> Self {
        Self::Reply(cause.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Setup(_) => "cannot make the request",
            Self::Connection(_) => "cannot reach the server",
            Self::Reply(_) => "cannot read the response",
            Self::Unauthenticated(message)
            | Self::Forbidden(message)
            | Self::NotFound(message)
            | Self::Overloaded(message)
            | Self::Timeout(message)
            | Self::Aborted(message)
            | Self::Refused { message, .. } => message,
        })
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Setup(cause) | Self::Connection(cause) | Self::Reply(cause) => Some(&**cause),
            _ => None,
        }
    }
}
