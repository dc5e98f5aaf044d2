//! The interactive prompt: multi-line editing, history and completion.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use anyhow::Result;
use oncilla_client::Client;
use oncilla_query::syntax::{list_keywords, parse_script};
use oncilla_query::{algorithms, list_function_names};
use rustyline::completion::{Completer, FilenameCompleter};
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Editor, Helper, Highlighter, Hinter};

use super::session::{Session, is_shell_command};
use crate::output::{escape_control_characters, print_to_stderr};

#[derive(Default, Helper, Highlighter, Hinter)]
struct GsqlHelper {
    /// The names of graphs, types, attributes and queries.
    names: BTreeSet<String>,
}

pub(super) fn run_repl(session: &mut Session) -> Result<()> {
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(1000)?.build();
    let mut editor = Editor::<GsqlHelper, DefaultHistory>::with_config(config)?;
    let history_path = env::var_os("ONCILLA_HISTORY").map(PathBuf::from);
    let history_path = history_path.or_else(|| Some(env::home_dir()?.join(".oncilla_history"))).unwrap_or_default();
    // A missing or unreadable history file is not an error.
    drop(editor.load_history(&history_path));
    editor.set_helper(Some(fetch_completions(session)?));
    session.print_message(concat!("Oncilla ", env!("CARGO_PKG_VERSION"), ". Type HELP for help."))?;
    loop {
        let input = match editor
            .readline(&escape_control_characters(&format!("{} > ", session.graph.as_deref().unwrap_or("GSQL"))))
        {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            input => input?,
        };
        if !["password", "secret", "create user"].iter().any(|word| input.to_lowercase().contains(word)) {
            editor.add_history_entry(input.trim_end())?;
            drop(editor.append_history(&history_path));
        }
        if is_shell_command(&input, "quit") || is_shell_command(&input, "exit") {
            return Ok(());
        }
        if let Err(error) = session.run_input(&input) {
            print_to_stderr(format_args!("{error:#}"));
        } else if let Ok(helper) = fetch_completions(session) {
            editor.set_helper(Some(helper));
        } else {
            // Another session may have dropped the current graph, which would make every command fail.
            let graphs = session.remote.send_request(async |client| client.graphs().await);
            session.graph.take_if(|current_graph| graphs.is_ok_and(|graphs| !graphs.contains(current_graph)));
        }
        session.remote.was_interrupted = false;
    }
}

fn fetch_completions(session: &mut Session) -> Result<GsqlHelper> {
    let resolved_graph = session.resolve_graph_name()?;
    session.remote.send_request(async |client: &Client| {
        let mut names = BTreeSet::from_iter(client.graphs().await?);
        if let Some(graph) = resolved_graph {
            let schema = client.schema(&graph).await?;
            for ty in schema.vertex_types.into_iter().chain(schema.edge_types) {
                names.extend(ty.attributes.into_iter().chain(ty.primary_id).map(|attribute| attribute.name));
                names.insert(ty.name);
            }
            names.extend(client.queries(&graph).await?);
        }
        names.extend(
            algorithms::iter_signatures()
                .map(|signature| signature.name)
                .chain(list_function_names())
                .map(str::to_owned),
        );
        Ok(GsqlHelper { names })
    })
}

impl Completer for GsqlHelper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        if let Some(path) = line[..position].strip_prefix('@') {
            let (start, files) = FilenameCompleter::new().complete_path(path, path.len())?;
            return Ok((start + 1, files.into_iter().map(|file| file.replacement).collect()));
        }
        let start = line[..position].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len();
        let prefix = &line[start..position];
        let is_lowercase = prefix.chars().any(char::is_lowercase);
        let keywords =
            list_keywords().map(|keyword| if is_lowercase { keyword.to_lowercase() } else { keyword.to_uppercase() });
        let is_after_dot = line[..start].ends_with('.');
        let candidates = self.names.iter().cloned().chain(keywords.filter(|_| !is_after_dot));
        Ok((start, candidates.filter(|name| name.starts_with(prefix)).collect::<BTreeSet<_>>().into_iter().collect()))
    }
}

impl Validator for GsqlHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(if is_complete_input(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

fn is_complete_input(input: &str) -> bool {
    let is_keyword_line =
        |line: Option<&str>, keyword: &str| line.is_some_and(|line| line.trim().eq_ignore_ascii_case(keyword));
    if is_keyword_line(input.lines().next(), "begin") {
        return is_keyword_line(input.lines().last(), "end");
    }
    // After a syntax error, wait for open braces to close, so that the remainder of a query does not run as commands.
    let has_unclosed_brace = input.matches('{').count() > input.matches('}').count();
    match parse_script(input) {
        Ok(_) => true,
        Err(_) if has_unclosed_brace => input.ends_with("\n\n"),
        Err(diagnostic) => diagnostic.span.start < input.trim_end().len() || input.ends_with('\n'),
    }
}
