//! `oncilla import`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use oncilla_client::{Import, Script, Upload};
use oncilla_query::Database;
use oncilla_query::load::import::{DataSource, ImportFile};
use oncilla_query::storage::Store;

use crate::import_files::ImportFiles;
use crate::output::{escape_control_characters, print_to_stderr};
use crate::progress::{self, run_with_progress_bar};
use crate::remote::{self, BlockingClient};
use crate::upload;

const EXAMPLES: &str = "Examples:
  oncilla import social --edges friends.csv --undirected
  oncilla import mail --vertices staff.csv --vertex-type Person --edges sent.csv --edge-type Wrote
  oncilla import calls --edges 'logs/*.parquet' --dry-run > calls.gsql";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The graph, which is created if it does not exist
    graph: String,
    #[command(flatten)]
    files: ImportFiles,
    /// Print the schema and the loading job without loading data
    #[arg(long)]
    dry_run: bool,
    /// Import into this data directory instead of a server. No server may have it open
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    remote: remote::Options,
}

/// Writes only `script` to standard output, so that it can be redirected to a file.
fn print_plan(script: &str, notices: &[String]) -> Result<()> {
    std::io::stdout().write_all(escape_control_characters(script).as_bytes())?;
    notices.iter().for_each(print_to_stderr);
    Ok(())
}

pub(crate) fn run_import_command(options: &Options) -> Result<ExitCode> {
    let Options { graph, files, dry_run: is_dry_run, data_dir, remote } = options;
    if files.is_empty() {
        bail!("Specify a file with --edges or --vertices.");
    }
    files.check_flags_apply()?;
    let (database, mut server) = match data_dir {
        Some(data_directory) if *is_dry_run && !data_directory.exists() => (Database::in_memory(), None),
        Some(data_directory) => (Database::new(Store::open(data_directory, Default::default())?), None),
        None => (Database::in_memory(), Some(remote.connect()?)),
    };
    if let Some(server) = &mut server {
        match server.send_request(async |client| client.graphs().await) {
            Ok(graphs) if graphs.contains(graph) => {
                return import_into_existing_graph(server, options).map(|()| ExitCode::SUCCESS);
            }
            Err(error) if !is_dry_run => return Err(error),
            Err(_) => print_to_stderr("The server is unreachable, so this script creates a new graph."),
            Ok(_) => {}
        }
    }
    let request = files.to_request(graph)?;
    let plan = run_with_progress_bar(|context| database.plan_import(&request, context))?;
    print_plan(&plan.format_script(), &plan.notices)?;
    match &mut server {
        _ if *is_dry_run => {}
        None => run_with_progress_bar(|context| database.import(&plan, context))?.iter().for_each(print_to_stderr),
        Some(server) => {
            server
                .send_request(async |client| client.script(&Script::new(plan.format_script())).await?.into_result())?;
            for ImportFile { variable, source, has_header } in &plan.files {
                let DataSource::Path(path) = source else { unreachable!("the CLI imports only paths") };
                let upload = Upload { header: Some(*has_header), ..Upload::new(plan.job_name(), variable) };
                let report = upload::upload_file(server, graph, upload, path);
                print_to_stderr(report.with_context(|| {
                    format!("the graph {graph} was created, but {} was not loaded", source.get_file_name())
                })?);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Uploads each file separately. The server matches it against the graph's existing types and ids.
fn import_into_existing_graph(
    server: &mut BlockingClient,
    Options { graph, files, dry_run: is_dry_run, .. }: &Options,
) -> Result<()> {
    for (path, import) in files.to_uploads()? {
        let (import, progress_bar) = (Import { is_dry_run: *is_dry_run, ..import }, progress::create_hidden_bar());
        let file = upload::open_with_progress(path, &progress_bar)?;
        let import_result = server
            .send_request_with_progress(&progress_bar, async |client| client.import(graph, &import, file).await)?;
        print_plan(&import_result.script, &import_result.notes)?;
        import_result.report.iter().for_each(|report| print_to_stderr(upload::format_report(&import.name, report)));
    }
    Ok(())
}
