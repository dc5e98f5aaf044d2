//! Reads and writes values in the JSON format of TigerGraph's clients.

pub(crate) mod read;
pub(crate) mod write;

use oncilla_storage::{Error, ErrorKind};
pub use write::to_json;

/// The error for a body that cannot be parsed, or that has the wrong shape.
pub fn malformed_json_error(cause: serde_json::Error) -> Error {
    let kind = if cause.is_data() { ErrorKind::Invalid } else { ErrorKind::MalformedJson };
    Error::new(kind, format!("The request's JSON cannot be parsed: {cause}."))
}

/// The `version` object of every response.
pub fn format_version_json(schema_version: u64) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| write!(f, r#"{{"edition":"oncilla","api":"v2","schema":{schema_version}}}"#))
}
