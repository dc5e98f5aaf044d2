//! Routes that run GSQL scripts.

use oncilla_query::accounts::Role;
use oncilla_query::{CommandResult, Result, Session};
use serde_json::{Value as Json, json};

use super::{POST, Route, commands, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::components::ScriptResponse;
use crate::body_schema::create_json_schema;
use crate::middleware::Access;
use crate::request::Request;
use crate::request_registry;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse, Outcome};

pub(super) const ROUTES: &[Route] = &[
    create_route(POST, "/gsql/v1/statements", |request| request_registry::track_request(request, run_script_as_text))
        .with_access(Access::User)
        .with_summary("Run a script, and return its output as text")
        .with_query_parameters(&["graph", "timeout"])
        .with_ignored_parameters(&["async"])
        .with_request_schema(Text)
        .with_response_schema(Text),
    create_route(POST, "/api/script", |request| request_registry::track_request(request, run_script_as_json))
        .with_access(Access::User)
        .with_summary("Run a script, and return the result of each command as JSON")
        .with_query_parameters(&["graph", "set"])
        .with_repeatable_parameters(&["set"])
        .with_request_schema(Text)
        .with_response_schema(create_json_schema::<ScriptResponse>()),
];

fn create_script_session(request: &Request) -> Result<Session<'_>> {
    request
        .get_query_parameter("graph")
        .map(|graph| request.get_principal()?.require_role(Role::Reader, graph))
        .transpose()?;
    Ok(commands::create_session(request)?.with_query_timeout(request.get_query_timeout()))
}

/// The status is 200 even if commands fail.
fn run_script_as_text(request: &Request) -> HandlerResult {
    let (mut text, mut outcome) = (Vec::new(), Outcome::Success);
    create_script_session(request)?.run_script(request.get_body_text()?, &mut |result| {
        match result {
            CommandResult::Text(line) => text.extend(line.bytes()),
            CommandResult::QueryResult(query_result) => query_result.write_envelope(&mut text),
            CommandResult::Failure(error) => {
                outcome = Outcome::from_error(&error);
                text.extend(error.message().bytes());
            }
        }
        text.push(b'\n');
    });
    Ok(ApiResponse::from_text(text).with_outcome(outcome))
}

/// The server is stateless, so the client sends the current graph and the session parameters.
fn run_script_as_json(request: &Request) -> HandlerResult {
    let mut session = create_script_session(request)?;
    for setting in request.get_parameter_values("set") {
        let (key, value) = setting.split_once('=').ok_or_else(|| ApiError::from_message("Expected set=NAME=VALUE."))?;
        session.set_parameter(key, value)?;
    }
    let (mut body, mut first_error) = (br#"{"results":["#.to_vec(), None);
    session.run_script(request.get_body_text()?, &mut |result| {
        if !body.ends_with(b"[") {
            body.push(b',');
        }
        match result {
            CommandResult::Text(text) => body.extend(json!({"text": text}).to_string().bytes()),
            CommandResult::QueryResult(query_result) => {
                body.extend(br#"{"answer":"#);
                query_result.write_envelope(&mut body);
                body.push(b'}');
            }
            CommandResult::Failure(error) => {
                body.extend(json!({"failure": error.message()}).to_string().bytes());
                first_error.get_or_insert(error);
            }
        }
    });
    let (graph, message) =
        (Json::from(session.graph()), json!(first_error.as_ref().map_or("", |error| error.message())));
    body.extend(format!(r#"],"graph":{graph},"error":{},"message":{message}}}"#, first_error.is_some()).bytes());
    Ok(ApiResponse::from_json_bytes(body)
        .with_outcome(first_error.as_ref().map_or(Outcome::Success, Outcome::from_error)))
}
