//! Parses the Authorization header.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use oncilla_query::accounts::Credentials;

/// With this user name, the password of Basic authentication is a secret.
const SECRET_USER: &str = "__GSQL__secret";

pub(super) fn extract_credentials(headers: &HeaderMap) -> Credentials {
    headers
        .get(AUTHORIZATION)
        .and_then(|header| parse_authorization(header.to_str().ok()?))
        .unwrap_or(Credentials::None)
}

fn parse_authorization(header: &str) -> Option<Credentials> {
    let (scheme, value) = header.split_once(' ').map(|(scheme, value)| (scheme.to_ascii_lowercase(), value.trim()))?;
    match scheme.as_str() {
        "bearer" => Some(Credentials::Token(value.into())),
        "gsql-secret" => Some(Credentials::Secret(value.into())),
        "basic" => match String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?.split_once(':')? {
            (SECRET_USER, secret) => Some(Credentials::Secret(secret.into())),
            (user, password) => Some(Credentials::Password(user.into(), password.into())),
        },
        _ => None,
    }
}
