//! The settings in the headers of a request.

use std::time::Duration;

use axum::http::HeaderMap;
use oncilla_query::storage::{parse_bool, parse_float};
use oncilla_query::{Error, ErrorKind, Result};

/// The first two take effect. The others tune a cluster, or request the atomicity that every write has.
const GSQL_HEADERS: &[&str] = &[
    "gsql-timeout",
    "gsql-async",
    "gsql-atomic-level",
    "gsql-querylocalmemlimitmb",
    "gsql-replica",
    "gsql-thread-limit",
];

/// The settings that a request specifies in its headers.
#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    pub(crate) timeout: Option<Duration>,
    pub(crate) response_limit: Option<usize>,
    pub(crate) is_async: bool,
}

impl Settings {
    pub(crate) fn from_headers(headers: &HeaderMap) -> Result<Self> {
        let mut names = headers.keys().map(|name| name.as_str());
        if let Some(name) = names.find(|name| name.starts_with("gsql-") && !GSQL_HEADERS.contains(name)) {
            return Err(
                create_error(format!("Unknown header '{name}'.")).with_suggestion(name, GSQL_HEADERS.iter().copied())
            );
        }
        // Zero means no limit. pyTigerGraph sends `None` for a limit of None.
        let parse_limit = |name| {
            let parse_number = |text: &str| if text == "None" { Some(0.0) } else { parse_float::<f64>(text) };
            parse_header(headers, name, "a number", parse_number).map(|limit| limit.filter(|&limit| limit > 0.0))
        };
        Ok(Self {
            timeout: parse_limit("gsql-timeout")?
                .map(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or(Duration::MAX)),
            response_limit: parse_limit("response-limit")?.map(|byte_count| byte_count as usize),
            is_async: parse_header(headers, "gsql-async", "true or false", parse_bool)?.unwrap_or(false),
        })
    }
}

fn parse_header<T>(
    headers: &HeaderMap,
    name: &str,
    expected: &str,
    parse_value: fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let Some(value) = headers.get(name) else { return Ok(None) };
    let parsed_value = value.to_str().ok().and_then(parse_value);
    parsed_value.map(Some).ok_or_else(|| create_error(format!("Header '{name}' must be {expected}, found {value:?}.")))
}

/// An error about a header, option or body that the client sent.
pub(crate) fn create_error(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
