//! Parses stored definitions, and renders diagnostics with their source lines.

use itertools::Itertools;
use oncilla_storage::{Error, Result};
use oncilla_syntax::ast::CommandKind;
use oncilla_syntax::{Diagnostic, parse_script};

/// The maximum number of diagnostics in one error.
const MAX_RENDERED_DIAGNOSTICS: usize = 20;

/// Renders diagnostics as one error, each with its line of `source`. A command built in code has an empty `source`.
pub fn diagnostics_to_error(diagnostics: &[Diagnostic], source: &str) -> Error {
    let render_diagnostic = |diagnostic: &Diagnostic| {
        if source.is_empty() { diagnostic.message.clone() } else { diagnostic.render(source) }
    };
    Error::invalid(diagnostics.iter().take(MAX_RENDERED_DIAGNOSTICS).map(render_diagnostic).join("\n"))
}

/// Parses the single command of a stored definition. Fails if `text` is empty or has a syntax error.
pub fn parse_stored_command(text: &str) -> Result<CommandKind> {
    let mut commands = parse_script(text).map_err(|diagnostic| diagnostics_to_error(&[diagnostic], text))?;
    commands.pop().map(|command| command.kind).ok_or_else(|| Error::invalid("A stored definition is empty."))
}
