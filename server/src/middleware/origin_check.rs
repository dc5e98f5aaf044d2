//! Protects against cross-site request forgery and DNS rebinding.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN, REFERER};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};
use oncilla_query::{Error, ErrorKind, Result};

/// Rejects a cross-origin request from a browser. It applies to every method, since some GET routes write.
pub(super) fn check_origin(headers: &HeaderMap) -> Result<()> {
    let is_same_origin = match (headers.get("sec-fetch-site"), headers.get(ORIGIN).or(headers.get(REFERER))) {
        (Some(site), _) => site == "same-origin" || site == "none",
        (None, Some(origin)) => {
            let origin = Uri::try_from(origin.as_bytes()).ok();
            origin.as_ref().and_then(Uri::authority).is_some_and(|origin| Some(origin) == parse_host(headers).as_ref())
        }
        (None, None) => true,
    };
    if is_same_origin {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Forbidden, "Requests from web pages of other sites are rejected."))
    }
}

/// Rejects a host name that an attacker could rebind to this machine. A page under that name would be same-origin,
/// which matters only while no credentials are required.
pub(super) fn check_host(headers: &HeaderMap) -> Result<()> {
    let is_local = |host: Authority| {
        let name = host.host().to_ascii_lowercase();
        name == "localhost" || name.ends_with(".localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    if !headers.contains_key(HOST) || parse_host(headers).is_some_and(is_local) {
        return Ok(());
    }
    let message =
        "Without a password, the Host must be localhost or an IP address. Set ONCILLA_PASSWORD to use a name.";
    Err(Error::new(ErrorKind::Forbidden, message))
}

fn parse_host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(HOST)?.as_bytes().try_into().ok()
}
