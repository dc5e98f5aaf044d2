//! Routes that correspond to a GSQL command execute that command, so that validation and authorization are shared.

use itertools::Itertools;
use oncilla_query::storage::is_identifier;
use oncilla_query::syntax::ast::{Command, CommandKind, Name};
use oncilla_query::syntax::{Span, parse_script};
use oncilla_query::{CommandResult, Error, Result, Session};

use crate::request::Request;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

/// Creates a session in the graph of the query parameter `graph`, if it is present.
pub(super) fn create_session(request: &Request) -> Result<Session<'_>> {
    let mut session = request.database().session().with_context(request.create_load_context());
    request.get_query_parameter("graph").map(|graph| session.use_graph(graph)).transpose()?;
    Ok(session)
}

/// Runs a command that a route has built, and returns its message.
pub(super) fn execute_command(session: Session<'_>, kind: CommandKind) -> Result<String> {
    execute_with_source(session, &Command { kind, span: Span::default() }, "")
}

fn execute_with_source(mut session: Session<'_>, command: &Command, source: &str) -> Result<String> {
    Ok(if let Some(CommandResult::Text(message)) = session.run_command(command, source)? {
        message
    } else {
        String::new()
    })
}

pub(super) fn handle_command(request: &Request, command: CommandKind) -> HandlerResult {
    Ok(ApiResponse::from_message(&execute_command(create_session(request)?, command)?))
}

/// Parses `text`, which must be exactly one command. `expected_form` names that command in the error message.
pub(super) fn parse_command(text: &str, expected_form: &str) -> Result<Command> {
    let commands = parse_script(text)
        .map_err(|diagnostic| Error::invalid(format!("Syntax Error.\n{}", diagnostic.render(text))))?;
    commands.into_iter().exactly_one().map_err(|_| create_form_error(expected_form))
}

pub(super) fn create_form_error(expected_form: &str) -> Error {
    Error::invalid(format!("Expected exactly one {expected_form} command."))
}

/// Runs `text` from a client, which must be one command that satisfies `is_expected_kind`.
pub(super) fn handle_command_text(
    session: Session<'_>,
    text: &str,
    expected_form: &str,
    is_expected_kind: impl Fn(&CommandKind) -> bool,
) -> HandlerResult {
    let command = parse_command(text, expected_form)?;
    if !is_expected_kind(&command.kind) {
        return Err(create_form_error(expected_form).into());
    }
    Ok(ApiResponse::from_message(&execute_with_source(session, &command, text)?))
}

/// A syntax tree node for a name that has no source text.
pub(super) fn create_name(text: &str) -> Name {
    Name { text: text.to_owned(), span: Span::default() }
}

/// The name of a graph, type or attribute. Fails unless `text` is a GSQL identifier.
pub(super) fn parse_identifier(text: &str) -> Result<Name> {
    create_name_if(is_identifier(text), text)
}

/// The name of an existing object. Unlike an identifier it may contain dots, but no wildcards.
pub(super) fn parse_object_name(text: &str) -> Result<Name> {
    create_name_if(text.split('.').all(is_identifier), text)
}

fn create_name_if(is_valid: bool, text: &str) -> Result<Name> {
    if is_valid && !text.is_empty() {
        Ok(create_name(text))
    } else {
        Err(Error::invalid(format!("'{text}' is not a valid name.")))
    }
}

/// Applies [`parse_object_name`] to each of `texts`. Fails if there are none.
pub(super) fn parse_object_names<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Vec<Name>> {
    let names: Vec<_> = texts.into_iter().map(parse_object_name).try_collect()?;
    if names.is_empty() { Err(Error::invalid("The request must specify at least one name.")) } else { Ok(names) }
}
