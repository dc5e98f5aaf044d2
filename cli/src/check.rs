//! `oncilla check`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oncilla_query::{CommandResult, Database};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Check only the syntax, without resolving names and types
    #[arg(long)]
    syntax_only: bool,
    /// The scripts. Each is checked against the schema that the preceding scripts define
    #[arg(required = true, value_name = "FILE")]
    scripts: Vec<PathBuf>,
}

pub(crate) fn run_check_command(options: &Options) -> Result<ExitCode> {
    let database = Database::in_memory();
    let mut session = database.session().with_check_only(options.syntax_only);
    let mut print_error = |result| {
        if let CommandResult::Failure(error) = result {
            eprintln!("{error}");
        }
    };
    let failed_count =
        options.scripts.iter().filter(|script| !session.run_script_file(script, &mut print_error)).count();
    Ok(if failed_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
