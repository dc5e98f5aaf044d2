//! `oncilla export`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use itertools::Itertools;
use oncilla_query::Database;
use oncilla_query::export::{Format, SCRIPT_FILE, extract_bundle};
use oncilla_query::storage::Store;

use crate::progress::run_with_progress_bar;
use crate::remote;

const EXAMPLES: &str = "Examples:
  oncilla export social --format parquet
  oncilla export social --data-dir oncilla-data --output monday";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The graph to export
    graph: String,
    /// The file format: csv, parquet, jsonl or graphml
    #[arg(long, default_value = "csv")]
    format: Format,
    /// The output directory, which must be new or empty [default: the graph name]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Export from this data directory instead of a server. No server may have it open
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    remote: remote::Options,
}

pub(crate) fn run_export_command(Options { graph, format, output, data_dir, remote }: &Options) -> Result<ExitCode> {
    let output_directory = &output.clone().unwrap_or_else(|| graph.into());
    let file_names = match data_dir {
        Some(data_directory) if !data_directory.is_dir() => {
            bail!("The directory {} does not exist.", data_directory.display())
        }
        Some(data_directory) => {
            let database = Database::new(Store::open(data_directory, Default::default())?);
            run_with_progress_bar(|context| {
                database.export(graph, *format, context)?.write_to_directory(output_directory)
            })?
        }
        None => remote.download(
            async |client| client.export(graph, format.name()).await,
            |stream| extract_bundle(stream, output_directory),
        )?,
    };
    println!(
        "Wrote {} to {}. The script {SCRIPT_FILE} loads them back.",
        file_names.iter().filter(|name| *name != SCRIPT_FILE).join(", "),
        output_directory.display()
    );
    Ok(ExitCode::SUCCESS)
}
