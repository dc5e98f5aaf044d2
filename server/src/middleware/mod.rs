//! The checks before a handler runs: origin checks, authentication, authorization and admission control.

mod admission;
mod body;
mod credentials;
mod origin_check;
pub(crate) mod tls;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use admission::{AdmissionController, ConcurrencyLimiter};
use axum::http::HeaderMap;
pub use body::MAX_BODY_BYTES;
pub(crate) use body::{discard_body, receive_body};
use oncilla_query::accounts::{Credentials, Principal, Role};
use oncilla_query::{Context, Result};
pub use tls::Tls;

use crate::Server;
use crate::response::ApiError;

/// The authorization level of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Any client, from any origin. The route exposes no database content.
    Public,
    /// Any same-origin client. The handler checks the credentials itself.
    Login,
    /// Any authenticated user. The handler's operations are checked against the user's roles.
    User,
    /// A reader of the graph that the request names, or a global reader if it names none. Writing requires the writer
    /// role on that graph, or the global admin role.
    Graph,
}

/// Authenticates a request. The inner error is an authentication failure on a route that needs no credentials.
pub(crate) async fn authenticate_request(
    server: &Arc<Server>,
    access: Access,
    headers: &HeaderMap,
    timeout: Option<Duration>,
) -> Result<Result<Principal>, ApiError> {
    let snapshot = server.database.snapshot();
    if access != Access::Public {
        origin_check::check_origin(headers)?;
        if !server.database.accounts().has_users(&snapshot)? {
            origin_check::check_host(headers)?;
        }
    }
    let credentials =
        if access == Access::Public { Credentials::None } else { credentials::extract_credentials(headers) };
    let principal = match server.database.accounts().authenticate_cached(&snapshot, &credentials).transpose() {
        Some(cached_result) => cached_result,
        None => {
            let (permit, server) = (server.password_hash_limiter.acquire_permit(timeout).await?, Arc::clone(server));
            let authenticate_credentials =
                move || (server.database.accounts().authenticate(&snapshot, &credentials), permit).0;
            tokio::task::spawn_blocking(authenticate_credentials).await.map_err(ApiError::from_message)?
        }
    };
    match access {
        Access::Public | Access::Login => Ok(principal),
        Access::User | Access::Graph => Ok(Ok(principal?)),
    }
}

/// Checks the role that `access` requires on `graph`, and returns a context with the permissions of `principal`.
pub(crate) fn authorize_request(access: Access, principal: Result<&Principal>, graph: Option<&str>) -> Result<Context> {
    let principal = match principal {
        Ok(principal) => principal,
        Err(error) => return Ok(Principal::anonymous().create_context().to_read_only(error)),
    };
    let context = principal.create_context();
    match graph {
        _ if access != Access::Graph => Ok(context),
        Some(graph) => Principal::restrict_to_graph(&context, graph),
        None => {
            principal.require_role(Role::Reader, "")?;
            Ok(principal
                .require_role(Role::Admin, "")
                .map_or_else(|error| context.to_read_only(error), |()| context.clone()))
        }
    }
}
