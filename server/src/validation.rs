//! Checks a request against its entry in the route table, so that nothing in it is ignored silently.

use std::time::Duration;

use axum::http::header::CONTENT_ENCODING;
use axum::http::{Method, StatusCode};
use itertools::Itertools;
use oncilla_query::storage::Type;
use oncilla_query::{Error, ErrorKind, Result};

use crate::request::Request;
use crate::response::ApiError;
use crate::route::Route;
use crate::settings::create_error;

/// Checks everything except the body, which has not been received yet, and applies the query parameter `timeout`.
pub(crate) fn validate_head(route: &Route, request: &mut Request) -> Result<(), ApiError> {
    validate_method(route, request)?;
    validate_encoding(route, request)?;
    if !route.has_dynamic_parameters {
        validate_query_parameters(route, request)?;
        if let Some(seconds) =
            request.parse_query_parameter::<u64>("timeout", &Type::UInt)?.filter(|&seconds| seconds > 0)
        {
            request.settings.timeout = Some(Duration::from_secs(seconds));
        }
    }
    Ok(())
}

/// axum passes HEAD to the GET handler, but HEAD must be safe (RFC 9110, 9.2.1).
fn validate_method(route: &Route, request: &mut Request) -> Result<(), ApiError> {
    if request.parts.method == Method::HEAD {
        if route.has_side_effects && !(route.is_retryable)(request) {
            return Err(ApiError::method_not_allowed(&request.parts.method, &request.parts.uri));
        }
        request.context =
            request.context.to_read_only(Error::new(ErrorKind::Forbidden, "A HEAD request cannot write."));
    }
    Ok(())
}

fn validate_encoding(route: &Route, request: &Request) -> Result<(), ApiError> {
    let supported_encodings: &[&str] =
        if route.can_decompress_body { &["identity", "gzip", "zstd"] } else { &["identity"] };
    for encoding in request.parts.headers.get_all(CONTENT_ENCODING) {
        if !supported_encodings.iter().any(|name| encoding.as_bytes().eq_ignore_ascii_case(name.as_bytes())) {
            let message =
                format!("Content-Encoding {encoding:?} is unsupported. Use {}.", supported_encodings.join(" or "));
            return Err(ApiError::from_message(message).with_status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
    }
    Ok(())
}

fn validate_query_parameters(route: &Route, request: &Request) -> Result<()> {
    for (name, value) in &request.query_parameters {
        let is_match = |entry: &&str| match entry.split_once('=') {
            Some((ignored_name, ignored_value)) => ignored_name == name && value.eq_ignore_ascii_case(ignored_value),
            None => entry == name,
        };
        if route.ignored_parameters.iter().any(is_match) {
            continue;
        }
        if !route.query_parameters.contains(&name.as_str()) {
            let supported_options =
                if route.query_parameters.is_empty() { "none".into() } else { route.query_parameters.join(", ") };
            let error = create_error(format!("Unknown option '{name}'. Options of this route: {supported_options}."));
            return Err(error.with_suggestion(name, route.query_parameters.iter().copied()));
        }
        // An empty `filter`, `limit` or `graph` would widen the deletion.
        if request.parts.method == Method::DELETE && value.is_empty() {
            return Err(create_error(format!("Option '{name}' of a DELETE must not be empty.")));
        }
    }
    let has_conflict =
        |name: &&&str| !route.repeatable_parameters.contains(name) && !request.get_parameter_values(name).all_equal();
    match route.query_parameters.iter().find(has_conflict) {
        Some(name) => Err(create_error(format!("Option '{name}' takes one value, but is given several."))),
        None => Ok(()),
    }
}

/// Rejects a body that the route would not read. [`Request::parse_json_body`] checks the keys of one that it does read.
pub(crate) fn validate_body(route: &Route, request: &Request) -> Result<()> {
    if route.request_schema.is_none() && !matches!(request.body.trim_ascii(), b"" | b"{}" | b"null") {
        return Err(create_error(format!("{} takes no body. Pass options in the URL.", route.path)));
    }
    Ok(())
}
