//! Routes that manage secrets and tokens.

use oncilla_query::accounts::{Accounts, Credentials, Principal, Secret};
use oncilla_query::storage::{Type, Value, parse_uint};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{DELETE, GET, POST, Route, create_message_response, create_route};
use crate::body_schema::{create_envelope_schema, create_json_schema, create_results_schema};
use crate::middleware::Access;
use crate::request::Request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[
    create_route(POST, "/gsql/v1/secrets", create_secret)
        .with_access(Access::User)
        .with_summary("Create a secret")
        .with_query_parameters(&["alias", "userName"])
        .with_response_schema(create_results_schema::<SecretResponse>()),
    create_route(GET, "/gsql/v1/secrets", list_secrets)
        .with_access(Access::User)
        .with_summary("List secrets, masked")
        .with_query_parameters(&["userName"])
        .with_response_schema(create_results_schema::<Vec<SecretResponse>>()),
    create_route(GET, "/gsql/v1/secrets/{alias}", show_secret)
        .with_access(Access::User)
        .with_summary("Show a secret, masked")
        .with_query_parameters(&["userName"])
        .with_response_schema(create_results_schema::<SecretResponse>()),
    create_route(DELETE, "/gsql/v1/secrets", drop_secrets)
        .with_access(Access::User)
        .with_summary("Drop secrets")
        .with_query_parameters(&["userName"])
        .with_request_schema(create_json_schema::<DropSecretsRequestBody>()),
    create_route(DELETE, "/gsql/v1/secrets/{alias}", drop_secrets)
        .with_access(Access::User)
        .with_summary("Drop a secret")
        .with_query_parameters(&["userName"]),
    create_route(POST, "/gsql/v1/tokens", create_token)
        .with_access(Access::Login)
        .with_summary("Create a token")
        .with_request_schema(create_json_schema::<CreateTokenRequestBody>())
        .with_response_schema(create_envelope_schema::<TokenResponse>()),
    create_route(DELETE, "/gsql/v1/tokens", drop_tokens)
        .with_access(Access::Login)
        .with_summary("Drop tokens")
        .with_ignored_parameters(&["clear=false"])
        .with_request_schema(create_json_schema::<DropTokensRequestBody>()),
    create_route(POST, "/gsql/v1/tokens/check", check_token)
        .with_access(Access::Login)
        .with_summary("Check a token")
        .with_request_schema(create_json_schema::<CheckTokenRequestBody>()),
];

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct DropSecretsRequestBody {
    #[serde(default)]
    #[schemars(!default)]
    secrets: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct CreateTokenRequestBody {
    secret: Option<String>,
    graph: Option<String>,
    /// Seconds, as a number or a string.
    lifetime: Option<Json>,
}

#[expect(dead_code, reason = "pyTigerGraph sends `graph` and `secret`, although a token identifies itself")]
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct DropTokensRequestBody {
    /// Separated by commas.
    #[serde(default)]
    #[schemars(!default)]
    tokens: String,
    graph: Option<String>,
    secret: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct CheckTokenRequestBody {
    #[serde(default)]
    #[schemars(!default)]
    token: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Secret")]
struct SecretResponse {
    alias: String,
    value: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct TokenResponse {
    token: String,
    expiration: String,
}

fn secret_to_json(Secret { alias, value }: Secret) -> Json {
    json!(SecretResponse { alias, value })
}

fn create_secret(request: &Request) -> HandlerResult {
    let secret = Accounts::create_secret(
        request.database().store(),
        &request.create_load_context(),
        request.get_query_parameter("userName"),
        request.get_query_parameter("alias"),
    )?;
    Ok(ApiResponse::from_results(0, "The secret cannot be shown again.", &secret_to_json(secret)))
}

fn get_secrets(request: &Request) -> oncilla_query::Result<Vec<Secret>> {
    request.database().accounts().list_secrets(
        &request.database().snapshot(),
        request.get_principal()?,
        request.get_query_parameter("userName"),
    )
}

fn list_secrets(request: &Request) -> HandlerResult {
    Ok(ApiResponse::from_results(0, "", &get_secrets(request)?.into_iter().map(secret_to_json).collect()))
}

fn show_secret(request: &Request) -> HandlerResult {
    let secret =
        get_secrets(request)?.into_iter().find(|secret| Some(&*secret.alias) == request.get_path_parameter("alias"));
    Ok(ApiResponse::from_results(
        0,
        "",
        &secret_to_json(secret.ok_or_else(|| ApiError::from_message("No secret has that alias."))?),
    ))
}

fn drop_secrets(request: &Request) -> HandlerResult {
    let mut names = request.parse_json_body::<DropSecretsRequestBody>()?.secrets;
    names.extend(request.get_path_parameter("alias").map(String::from));
    let aliases = Accounts::drop_secrets(
        request.database().store(),
        &request.create_load_context(),
        request.get_query_parameter("userName"),
        &names,
    )?;
    create_message_response(&format!("Successfully dropped secrets: [{}].", aliases.join(", ")))
}

fn create_token(request: &Request) -> HandlerResult {
    let (database, body) = (request.database(), request.parse_json_body::<CreateTokenRequestBody>()?);
    let principal = match &body.secret {
        Some(secret) => database.accounts().authenticate(&database.snapshot(), &Credentials::Secret(secret.clone()))?,
        None => request.get_principal()?.clone(),
    };
    let parse_lifetime = |lifetime: Json| {
        lifetime
            .as_u64()
            .or_else(|| parse_uint(lifetime.as_str()?))
            .ok_or_else(|| ApiError::from_message("The lifetime must be a number of seconds."))
    };
    let (graph, lifetime_seconds) =
        (body.graph.filter(|graph| !graph.is_empty()), body.lifetime.map(parse_lifetime).transpose()?);
    let context = request.apply_timeout(principal.create_context());
    let token =
        Accounts::create_token(database.store(), &context, body.secret.as_deref(), graph.as_deref(), lifetime_seconds)?;
    let expiration = format!("{} UTC", Type::DateTime.display_value(&Value::Int(token.expiration_time)));
    Ok(ApiResponse::from_fields(
        "Successfully created a token.",
        json!(TokenResponse { token: token.value, expiration }),
    ))
}

fn drop_tokens(request: &Request) -> HandlerResult {
    let (database, body) = (request.database(), request.parse_json_body::<DropTokensRequestBody>()?);
    let tokens: Vec<_> = body.tokens.split(',').map(str::trim).collect();
    // Check before acquiring the write lock, so that an unauthenticated client cannot queue for it.
    tokens.iter().try_for_each(|token| require_token(request, token))?;
    Accounts::drop_tokens(database.store(), &request.apply_timeout(Principal::anonymous().create_context()), &tokens)?;
    create_message_response("Successfully dropped the tokens.")
}

fn check_token(request: &Request) -> HandlerResult {
    require_token(request, &request.parse_json_body::<CheckTokenRequestBody>()?.token)?;
    create_message_response("The token is valid.")
}

fn require_token(request: &Request, token: &str) -> Result<(), ApiError> {
    let is_valid = request.database().accounts().is_valid_token(&request.database().snapshot(), token)?;
    if is_valid {
        Ok(())
    } else {
        Err(ApiError::from_message("The token does not exist, or has expired.").with_code("REST-3300"))
    }
}
