//! `oncilla run`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oncilla_query::{CommandResult, Database};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The scripts, which run in order on one in-memory database
    #[arg(required = true, value_name = "FILE")]
    scripts: Vec<PathBuf>,
}

pub(crate) fn run_scripts(options: &Options) -> Result<ExitCode> {
    let database = Database::in_memory();
    let (mut session, mut write_result) = (database.session(), Ok(()));
    let mut print_result = |result| {
        let mut line = Vec::new();
        match result {
            CommandResult::Text(text) => line = text.into(),
            CommandResult::QueryResult(query_result) => query_result.write_envelope(&mut line),
            CommandResult::Failure(error) => return eprintln!("{error}"),
        }
        line.push(b'\n');
        if write_result.is_ok() {
            write_result = std::io::stdout().write_all(&line);
        }
    };
    let has_succeeded = options.scripts.iter().all(|script| session.run_script_file(script, &mut print_result));
    write_result?;
    Ok(if has_succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
