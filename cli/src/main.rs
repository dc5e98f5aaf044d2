//! The `oncilla` command.

mod algorithms;
mod backup;
mod call;
mod check;
mod demo;
mod export;
mod import;
mod import_files;
mod output;
mod progress;
mod remote;
mod run;
mod runtime;
mod serve;
mod server_limits;
mod shell;
mod upload;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use oncilla_query::storage::memory::Metered;

#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);

const EXAMPLES: &str = "Examples:
  oncilla demo                          Load, query and analyze a small graph
  oncilla serve                         Serve on port 14240, and store the data in ./oncilla-data
  oncilla shell schema.gsql             Send a script to that server
  oncilla call social pagerank top_k=5  Run an algorithm on its graph `social`";

/// An in-memory graph database that runs GSQL.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve TigerGraph's HTTP API
    Serve(serve::Options),
    /// Load a small graph, query it, run algorithms and write their results back
    Demo(demo::Options),
    /// Run GSQL on a server, interactively or from a script
    Shell(shell::Options),
    /// Run an installed query or a built-in algorithm on a server, or an algorithm on files
    Call(call::Options),
    /// Import files into a graph, inferring the schema and the loading job
    Import(import::Options),
    /// Export a graph as files, with a script that reloads them
    Export(export::Options),
    /// List the built-in algorithms, or describe one
    Algorithms(algorithms::Options),
    /// Run GSQL scripts in this process, without a server
    Run(run::Options),
    /// Check GSQL scripts without a server or data
    Check(check::Options),
    /// Copy a running server's data into a new directory
    Backup(backup::Options),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "oncilla", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(options) => serve::run_serve_command(&options),
        Command::Demo(options) => demo::run_demo_command(&options),
        Command::Shell(options) => shell::run_shell_command(&options),
        Command::Call(options) => call::run_call_command(&options),
        Command::Import(options) => import::run_import_command(&options),
        Command::Export(options) => export::run_export_command(&options),
        Command::Algorithms(options) => algorithms::run_algorithms_command(&options),
        Command::Run(options) => run::run_scripts(&options),
        Command::Backup(options) => backup::run_backup_command(&options),
        Command::Check(options) => check::run_check_command(&options),
        Command::Completions { shell } => print_completions(shell),
    };
    result.unwrap_or_else(|error| {
        // A broken pipe, as when `head` exits, needs no message.
        if error.downcast_ref::<std::io::Error>().is_none_or(|cause| cause.kind() != std::io::ErrorKind::BrokenPipe) {
            output::print_to_stderr(format_args!("oncilla: {error:#}"));
        }
        ExitCode::FAILURE
    })
}
