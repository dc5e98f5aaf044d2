//! Runs a script from the client. Commands that read local files run here, and all others on the server.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use oncilla_client::{Said, Script};
use oncilla_query::storage::parse_bool;
use oncilla_query::syntax::ast::{Command, CommandKind};
use oncilla_query::{Error, ScriptRunner, ScriptStack};

use crate::output::{Format, escape_control_characters, print_to_stderr};
use crate::remote::BlockingClient;

const HELP: &str = "Type GSQL. A command runs once it is complete; two empty lines submit an incomplete one.
  LS                   list types, jobs and queries
  USE GRAPH g          select a graph
  RUN QUERY q(1, \"a\")  run a query, or an algorithm such as pagerank()
  BEGIN ... END        submit several lines as one command
  @FILE                run a script
  QUIT                 exit, like Ctrl-D
Tab completes a name. Ctrl-C aborts the running command.";

/// The session state, which the client holds because the server is stateless.
pub(super) struct Session {
    pub(super) remote: BlockingClient,
    pub(super) graph: Option<String>,
    format: Format,
    /// The session parameters, by lowercase name.
    pub(super) settings: BTreeMap<String, String>,
    /// The source of each loading job that this session created.
    pub(super) created_jobs: BTreeSet<String>,
    script_stack: ScriptStack,
}

/// Whether `input` consists only of the shell command `command_name`, such as `quit`.
pub(super) fn is_shell_command(input: &str, command_name: &str) -> bool {
    input.trim().trim_end_matches(';').eq_ignore_ascii_case(command_name)
}

impl ScriptRunner for Session {
    type FatalError = anyhow::Error;

    fn script_stack(&mut self) -> &mut ScriptStack {
        &mut self.script_stack
    }

    /// A command that completes quickly shares a request with the next.
    fn can_batch(first: &Command, second: &Command) -> bool {
        use CommandKind::*;
        let requires_own_batch = |command: &Command| matches!(command.kind, Set(_) | RunLoadingJob { .. });
        let is_long_running = matches!(first.kind, RunQuery { .. } | Interpret(_) | Profile(..) | Select(_));
        !(requires_own_batch(first) || requires_own_batch(second) || is_long_running)
    }

    fn execute_batch(&mut self, batch: &[Command], source: &str) -> Result<bool> {
        match self.run_batch(batch, source) {
            Ok(has_succeeded) => Ok(has_succeeded && !self.remote.was_interrupted),
            Err(error) if is_fatal(&error) => Err(error),
            Err(error) => Ok(self.report_error(Error::invalid(format!("{error:#}")))),
        }
    }

    fn should_stop_after_error(&self) -> bool {
        self.remote.was_interrupted
            || self.settings.get("exit_on_error").and_then(|flag| parse_bool(flag)) != Some(false)
    }

    fn write_error(&mut self, error: Error) {
        print_to_stderr(format_args!("{error}"));
    }
}

impl Session {
    pub(super) fn new(remote: BlockingClient, graph: Option<String>, format: Format) -> Self {
        Self {
            remote,
            graph,
            format,
            settings: BTreeMap::new(),
            created_jobs: BTreeSet::new(),
            script_stack: ScriptStack::default(),
        }
    }

    /// Returns whether every command succeeded. Fails only on a fatal error, such as a lost connection.
    pub(super) fn run_input(&mut self, source: &str) -> Result<bool> {
        if is_shell_command(source, "help") {
            return Ok(self.print_message(HELP).map(|()| true)?);
        }
        self.run_script(source)
    }

    /// The base directory for relative paths.
    pub(super) fn get_script_directory(&self) -> PathBuf {
        Path::new(".").join(self.script_stack.resolve_path(""))
    }

    fn run_batch(&mut self, batch: &[Command], source: &str) -> Result<bool> {
        match &batch[0].kind {
            CommandKind::Include(_) => return Ok(true),
            CommandKind::RunLoadingJob { name, flags, options }
                if self.upload_job_files(&name.text, flags, options)? =>
            {
                return Ok(true);
            }
            _ => {}
        }
        // Pad with whitespace, so that the line and column numbers in server errors match the file.
        let span = batch[0].span.extend_to(batch[batch.len() - 1].span);
        let (line, column) = span.get_line_and_column(source);
        let has_succeeded =
            self.send_script("\n".repeat(line - 1) + &" ".repeat(column - 1) + &source[span.to_range()])?;
        for command in batch {
            match &command.kind {
                CommandKind::Set(set) if has_succeeded => {
                    self.settings.insert(set.key.text.to_lowercase(), set.value.text.clone());
                }
                CommandKind::CreateLoadingJob(_) => {
                    self.created_jobs.insert(source[command.span.to_range()].to_owned());
                }
                _ => {}
            }
        }
        Ok(has_succeeded)
    }

    fn send_script(&mut self, text: String) -> Result<bool> {
        let script = Script { text, graph: self.graph.clone(), settings: self.settings.clone().into_iter().collect() };
        let script_result = self.remote.send_request(async |client| client.script(&script).await)?;
        let mut has_succeeded = true;
        self.graph = script_result.graph;
        for result in script_result.results {
            match result {
                // SELECT outside a query returns its rows as a JSON string.
                Said::Text(text) if let Ok(rows @ serde_json::Value::Array(_)) = serde_json::from_str(&text) => {
                    self.format.print_results(&[[("result".to_owned(), rows)].into_iter().collect()])?;
                }
                Said::Text(text) => self.print_message(&text)?,
                Said::Answer(query_result) => self.format.print_query_result(&query_result)?,
                Said::Failure(message) => has_succeeded = self.report_error(Error::invalid(message)),
            }
        }
        Ok(has_succeeded)
    }

    pub(super) fn print_message(&self, text: &str) -> io::Result<()> {
        writeln!(io::stdout(), "{}", escape_control_characters(text))
    }

    /// Returns the current graph, or else the database's only graph.
    pub(super) fn resolve_graph_name(&mut self) -> Result<Option<String>> {
        if self.graph.is_some() {
            return Ok(self.graph.clone());
        }
        Ok(self.remote.send_request(async |client| client.graphs().await)?.into_iter().exactly_one().ok())
    }
}

fn is_fatal(error: &anyhow::Error) -> bool {
    use oncilla_client::Error::{Connection, Unauthenticated};
    error.is::<io::Error>() || matches!(error.downcast_ref(), Some(Connection(_) | Unauthenticated(_)))
}
