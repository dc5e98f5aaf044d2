//! The control flow of a script, shared by the embedded session and by clients that send commands to a server.

use std::path::{Path, PathBuf};

use oncilla_io::create_file_error;
use oncilla_storage::Error;
use oncilla_syntax::ast::{Command, CommandKind};
use oncilla_syntax::parse_script;

use oncilla_io::load::read_text;

const MAX_INCLUDE_DEPTH: usize = 32;

/// The script files that are running, innermost last.
#[derive(Debug, Default)]
pub struct ScriptStack(Vec<PathBuf>);

impl ScriptStack {
    /// Whether no file is running, so that the commands come from a string.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Resolves `path` against the directory of the innermost file. Returns it unchanged if no file is running.
    pub fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.last().and_then(|script| script.parent()).unwrap_or(Path::new("")).join(path)
    }
}

/// Runs scripts: parses them, follows `@file` includes, stops on errors and prefixes errors with the file's path.
///
/// An implementation only executes commands and writes errors. A `bool` result is whether every command succeeded.
pub trait ScriptRunner {
    /// An error that aborts all running scripts regardless of `exit_on_error`, such as a lost connection.
    type FatalError;

    /// The stack that the provided methods maintain.
    fn script_stack(&mut self) -> &mut ScriptStack;

    /// Whether two consecutive commands, neither of them an include, may be executed in one batch.
    fn can_batch(_first: &Command, _second: &Command) -> bool {
        false
    }

    /// Executes commands that were parsed from `source`, and passes failures to [`ScriptRunner::report_error`].
    ///
    /// An include is always a batch of its own, and the included file runs if this returns true.
    fn execute_batch(&mut self, batch: &[Command], source: &str) -> Result<bool, Self::FatalError>;

    /// Whether the rest of a script is skipped once a command has failed.
    fn should_stop_after_error(&self) -> bool;

    /// Outputs an error that already has its file prefix.
    fn write_error(&mut self, error: Error);

    /// Writes `error`, prefixed with the path of the innermost file. Returns false, the result of a failed command.
    fn report_error(&mut self, error: Error) -> bool {
        let error = match self.script_stack().0.last() {
            Some(script) => error.with_context(script.display()),
            None => error,
        };
        self.write_error(error);
        false
    }

    /// Runs the commands of `script` in order. If it has a syntax error, none of them runs.
    fn run_script(&mut self, script: &str) -> Result<bool, Self::FatalError> {
        let source = script.trim_start_matches('\u{feff}');
        let commands = match parse_script(source) {
            Ok(commands) => commands,
            Err(diagnostic) => {
                return Ok(self.report_error(Error::invalid(format!("Syntax Error.\n{}", diagnostic.render(source)))));
            }
        };
        let is_include = |command: &Command| matches!(command.kind, CommandKind::Include(_));
        let mut has_succeeded = true;
        for batch in commands.chunk_by(|a, b| !is_include(a) && !is_include(b) && Self::can_batch(a, b)) {
            has_succeeded &= match (self.execute_batch(batch, source)?, &batch[0].kind) {
                (true, CommandKind::Include(path)) if self.should_follow_includes() => {
                    let path = self.script_stack().resolve_path(&path.text);
                    self.run_script_file(&path)?
                }
                (has_batch_succeeded, _) => has_batch_succeeded,
            };
            if !has_succeeded && self.should_stop_after_error() {
                break;
            }
        }
        Ok(has_succeeded)
    }

    /// Whether included files are run. A syntax check of one file does not run them.
    fn should_follow_includes(&self) -> bool {
        true
    }

    /// Runs the script in the file `path`. Relative paths in it are resolved against its directory.
    fn run_script_file(&mut self, path: &Path) -> Result<bool, Self::FatalError> {
        if self.script_stack().0.len() >= MAX_INCLUDE_DEPTH {
            let message = format!("Scripts may include each other at most {MAX_INCLUDE_DEPTH} deep.");
            return Ok(self.report_error(Error::invalid(message)));
        }
        let script = match read_text(path) {
            Ok(script) => script,
            Err(cause) => return Ok(self.report_error(create_file_error(path, &cause))),
        };
        self.script_stack().0.push(path.to_owned());
        let result = self.run_script(&script);
        self.script_stack().0.pop();
        result
    }
}
