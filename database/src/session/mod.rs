//! Runs scripts one command at a time. Each command is a separate transaction.

mod adhoc_statements;
mod definitions;
mod descriptions;
mod drop;
mod loading;
mod permission;
mod queries;
mod schema;
mod script_runner;

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use oncilla_gsql::diagnostics_to_error;
use oncilla_storage::{Context, Error, Result, bail_invalid, parse_bool, parse_uint};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{Command, CommandKind, Name, Setting};
pub use script_runner::{ScriptRunner, ScriptStack};

use crate::Database;
use crate::query_result::QueryResult;

const SETTINGS: [&str; 5] = ["syntax_version", "json_api", "sys.data_root", "exit_on_error", "query_timeout"];

/// TigerGraph's session parameters that select an execution engine or tune a command that Oncilla does not have.
const IGNORED_SETTINGS: [&str; 4] = ["cost_opt", "export_timeout", "opencypher_mode", "single_gpr"];

/// The result of one command of a script.
#[derive(Debug)]
pub enum CommandResult {
    /// The output message of a successful command.
    Text(String),
    /// The result of a query.
    QueryResult(QueryResult),
    /// The error of a failed command, which changed nothing.
    Failure(Error),
}

/// The state that persists between commands: the current graph and the session parameters.
#[derive(Debug)]
pub struct Session<'a> {
    database: &'a Database,
    context: Context,
    graph: Option<String>,
    /// Whether `USE GLOBAL` has run. Until then, a database with one graph uses that graph.
    is_explicitly_global: bool,
    has_strict_arrows: bool,
    should_stop_on_error: bool,
    query_timeout: Option<Duration>,
    data_root: String,
    script_stack: ScriptStack,
    /// Whether commands that access data are validated without being executed.
    is_check_only: bool,
    is_parse_only: bool,
    should_replace_jobs: bool,
}

/// A command, with the script that its spans refer to.
#[derive(Clone, Copy)]
struct SourceCommand<'a> {
    source: &'a str,
    command: &'a Command,
}

impl SourceCommand<'_> {
    fn get_text(&self) -> &str {
        &self.source[self.command.span.to_range()]
    }

    fn create_error(&self, diagnostic: Diagnostic) -> Error {
        diagnostics_to_error(&[diagnostic], self.source)
    }
}

/// Runs a script on `session`, and passes the result of each command to `result_callback`.
struct SessionRunner<'a, 'database> {
    session: &'a mut Session<'database>,
    result_callback: &'a mut dyn FnMut(CommandResult),
}

impl ScriptRunner for SessionRunner<'_, '_> {
    type FatalError = Infallible;

    fn script_stack(&mut self) -> &mut ScriptStack {
        &mut self.session.script_stack
    }

    fn execute_batch(&mut self, batch: &[Command], source: &str) -> Result<bool, Infallible> {
        if self.session.is_parse_only {
            return Ok(true);
        }
        let result = batch.iter().try_for_each(|command| {
            self.session
                .run_command(command, source)
                .map(|command_result| command_result.into_iter().for_each(&mut *self.result_callback))
        });
        Ok(result.map_or_else(|error| self.report_error(error), |()| true))
    }

    fn should_stop_after_error(&self) -> bool {
        self.session.should_stop_on_error || self.session.context.check_limits().is_err()
    }

    fn write_error(&mut self, error: Error) {
        (self.result_callback)(CommandResult::Failure(error));
    }

    fn should_follow_includes(&self) -> bool {
        !self.session.is_parse_only
    }
}

impl<'a> Session<'a> {
    pub(crate) fn new(database: &'a Database) -> Self {
        Self {
            database,
            context: database.attach_principal(&Context::default()),
            graph: None,
            has_strict_arrows: false,
            should_stop_on_error: true,
            query_timeout: None,
            data_root: String::new(),
            script_stack: ScriptStack::default(),
            is_check_only: false,
            is_parse_only: false,
            should_replace_jobs: false,
            is_explicitly_global: false,
        }
    }

    /// Runs the session's commands with the principal and the limits of `context`.
    pub fn with_context(self, context: Context) -> Self {
        Self { context: self.database.attach_principal(&context), ..self }
    }

    /// Sets the query `timeout`, which a script can override with `SET query_timeout`.
    pub fn with_query_timeout(self, timeout: Duration) -> Self {
        Self { query_timeout: Some(timeout), ..self }
    }

    /// Makes the session apply definitions, validate queries and loading jobs without running them, and continue after
    /// an error. With `is_parse_only`, it executes no command.
    pub fn with_check_only(self, is_parse_only: bool) -> Self {
        Self { is_parse_only, is_check_only: true, should_stop_on_error: false, ..self }
    }

    /// Makes `CREATE LOADING JOB` replace an existing job of the same name.
    pub fn with_job_replacement(self) -> Self {
        Self { should_replace_jobs: true, ..self }
    }

    /// The graph in use.
    pub fn graph(&self) -> Option<&str> {
        self.graph.as_deref()
    }

    /// Selects the graph `name`, like `USE GRAPH`. Fails if it does not exist.
    pub fn use_graph(&mut self, name: &str) -> Result<()> {
        self.database.snapshot().schema().get_graph(name)?;
        self.graph = Some(name.to_owned());
        Ok(())
    }

    /// Runs `script`, and returns the results of its commands, or the first error.
    pub fn execute(&mut self, script: &str) -> Result<Vec<CommandResult>> {
        let mut results = Vec::new();
        self.run_script(script, &mut |result| {
            results.push(if let CommandResult::Failure(error) = result { Err(error) } else { Ok(result) })
        });
        results.into_iter().collect()
    }

    /// Runs `script`, and returns whether every command succeeded. After a syntax error, no command runs.
    pub fn run_script(&mut self, script: &str, result_callback: &mut dyn FnMut(CommandResult)) -> bool {
        let Ok(has_succeeded) = SessionRunner { session: self, result_callback }.run_script(script);
        has_succeeded
    }

    /// Like [`Self::run_script`] for the file `path`, which may include others. Relative paths start at its directory.
    pub fn run_script_file(&mut self, path: &Path, result_callback: &mut dyn FnMut(CommandResult)) -> bool {
        let Ok(has_succeeded) = SessionRunner { session: self, result_callback }.run_script_file(path);
        has_succeeded
    }

    /// Returns the graph that a command applies to: `requested_name`, or else the current graph.
    fn resolve_graph(&self, requested_name: Option<&Name>) -> Result<String> {
        let requested_name = requested_name.map(|name| name.text.as_str()).or(self.graph.as_deref());
        crate::catalog::resolve_graph_name(&self.database.snapshot(), requested_name).map(str::to_owned)
    }

    /// Checks the principal's role, and runs one parsed command. Returns `None` if it has no output, like SET.
    ///
    /// `source` is the text that `command` was parsed from. It is empty for a command that is built in code, whose
    /// spans must be empty too. Commands that store their text (CREATE QUERY, CREATE JOB, TYPEDEF) must be parsed.
    pub fn run_command(&mut self, command: &Command, source: &str) -> Result<Option<CommandResult>> {
        use CommandKind::*;
        let source_command = SourceCommand { source, command };
        self.context.check_limits()?;
        self.check_permission(&source_command.command.kind)?;
        let text = match &source_command.command.kind {
            NoEffect => return Ok(None),
            Include(_) if self.script_stack.is_empty() => {
                bail_invalid!("Only a script file can include another. Send its text instead.")
            }
            Include(_) => return Ok(None),
            Set(Setting { key, value }) => return self.set_parameter(&key.text, &value.text).map(|()| None),
            // The error quotes only the first two words, since the rest may contain a password.
            Administration => bail_invalid!(
                "Oncilla does not support this form of the command: {}",
                source_command.get_text().split_whitespace().take(2).collect::<Vec<_>>().join(" ")
            ),
            Account(_) if self.is_check_only => return Ok(None),
            Account(command) => self.database.accounts().run_command(self.database.store(), &self.context, command)?,
            Use(None) => {
                (self.graph, self.is_explicitly_global) = (None, true);
                "Using global scope.".to_owned()
            }
            Use(Some(name)) => self.use_graph(&name.text).map(|()| format!("Using graph '{}'", name.text))?,
            List => {
                let snapshot = self.database.snapshot();
                crate::catalog::listing::format_catalog(
                    self.database,
                    &snapshot,
                    snapshot.schema().get_scope(self.graph.as_deref())?,
                )
            }
            CreateTuple(tuple) => self.create_tuple(tuple, source_command)?,
            CreateVertex(ty) => self.create_vertex_type(ty, source_command)?,
            CreateEdge(ty) => self.create_edge_type(ty, source_command)?,
            CreateTypeAlias(name, ty) => self.create_type_alias(name, ty, source_command)?,
            CreateGraph { name, types, admin } => {
                self.create_graph(name, types.as_deref(), admin.as_ref(), source_command)?
            }
            CreateSchemaJob(job) => self.create_schema_job(job, source_command)?,
            RunSchemaJob { name, is_global } => self.run_schema_job(&name.text, *is_global)?,
            CreateLoadingJob(job) => self.create_loading_job(job, source_command)?,
            RunLoadingJob { name, flags, options } => self.run_loading_job(&name.text, flags, options)?,
            CreateQuery { name, is_replace: should_replace, query } => {
                self.create_query(&name.text, *should_replace, query, source_command)?
            }
            Install(patterns) => self.install_queries(patterns)?,
            DropAll => self.drop_all()?,
            Drop { kind, names, is_cascade: should_cascade } => {
                self.drop_objects(*kind, names, *should_cascade, source_command)?
            }
            ClearStore => self.clear_store()?,
            Show(kind, patterns) => self.show_definitions(*kind, patterns)?,
            ShowRegex(kind, regex) => self.show_definitions_by_regex(*kind, &regex.text)?,
            Description(command) => self.run_description_command(command)?,
            Delete(select) => self.delete_elements(select, source_command)?,
            Explain(name) => self.explain_query(&name.text)?,
            Profile(name, arguments) => self.profile_query(&name.text, arguments, source_command)?,
            RunQuery { name, arguments, is_interpreted } => {
                return self.run_query(&name.text, arguments, *is_interpreted, source_command);
            }
            Interpret(query) => return self.interpret_query(query, source_command),
            Select(select) => return self.select_elements(select, source_command),
            Upsert { target, endpoint_types, values } => {
                self.upsert_element(target, endpoint_types.as_ref(), values, source_command)?
            }
        };
        Ok(Some(CommandResult::Text(text)))
    }

    /// Sets a session parameter, like `SET`. Fails on an unknown `key` or an invalid `value`.
    pub fn set_parameter(&mut self, key: &str, value: &str) -> Result<()> {
        let create_value_error = |expected| Error::invalid(format!("{key} takes {expected}, not '{value}'."));
        match key.to_lowercase().as_str() {
            "syntax_version" => match value.to_lowercase().as_str() {
                "v1" => self.has_strict_arrows = false,
                "v2" | "v3" => self.has_strict_arrows = true,
                _ => return Err(create_value_error("v1, v2 or v3")),
            },
            "json_api" if value.eq_ignore_ascii_case("v2") => {}
            "json_api" => return Err(create_value_error("v2")),
            "sys.data_root" => value.clone_into(&mut self.data_root),
            "exit_on_error" => {
                self.should_stop_on_error =
                    parse_bool(value).ok_or_else(|| create_value_error("true or false"))? && !self.is_check_only
            }
            "query_timeout" => {
                let timeout = parse_uint(value).ok_or_else(|| create_value_error("a number of milliseconds"))?;
                self.query_timeout = (timeout > 0).then(|| Duration::from_millis(timeout));
            }
            ignored_key if IGNORED_SETTINGS.contains(&ignored_key) => {}
            _ => {
                let error = Error::invalid(format!("Unknown session parameter '{key}'."));
                return Err(error.with_suggestion(key, SETTINGS.into_iter().chain(IGNORED_SETTINGS)));
            }
        }
        Ok(())
    }
}
