//! `oncilla shell`

mod editor;
mod session;
mod uploads;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use oncilla_query::ScriptRunner;
use session::Session;

use crate::{output, remote};

const EXAMPLES: &str = "Examples:
  oncilla shell
  oncilla shell schema.gsql
  oncilla shell -g social 'SELECT * FROM Person LIMIT 5'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The initial graph
    #[arg(short, long, env = "ONCILLA_GRAPH")]
    graph: Option<String>,
    /// A script file or a command. If omitted, commands are read from the terminal or standard input
    #[arg(value_name = "FILE|COMMAND", group = "input")]
    positionals: Vec<String>,
    /// Run this script file
    #[arg(short, long, group = "input")]
    file: Option<PathBuf>,
    /// Run this command
    #[arg(short, long, group = "input")]
    command: Option<String>,
    #[command(flatten)]
    output: output::Options,
    #[command(flatten)]
    remote: remote::Options,
}

pub(crate) fn run_shell_command(options: &Options) -> Result<ExitCode> {
    let file = match &options.positionals[..] {
        [argument] if Path::new(argument).is_file() || (argument.ends_with(".gsql") && !argument.contains('@')) => {
            Some(argument.into())
        }
        _ => options.file.clone(),
    };
    let mut text = options.command.clone().or((!options.positionals.is_empty()).then(|| options.positionals.join(" ")));
    if file.is_none() && text.is_none() && !io::stdin().is_terminal() {
        text = Some(io::read_to_string(io::stdin())?);
    }
    let mut session = Session::new(options.remote.connect()?, options.graph.clone(), options.output.resolve_format());
    let has_succeeded = match (file, text) {
        (Some(file), _) => session.run_script_file(&file)?,
        (None, Some(text)) => session.run_input(&text)?,
        (None, None) => editor::run_repl(&mut session).map(|()| true)?,
    };
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
