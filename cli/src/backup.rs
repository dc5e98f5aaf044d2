//! `oncilla backup`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use oncilla_query::storage::receive_backup;

use crate::remote;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The new directory, which `serve --data-dir` can open
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    #[command(flatten)]
    remote: remote::Options,
}

pub(crate) fn run_backup_command(Options { directory, remote }: &Options) -> Result<ExitCode> {
    let byte_count =
        remote.download(async |client| client.backup().await, |stream| receive_backup(stream, directory))?;
    println!("Backed up {} to {}", bytesize::ByteSize(byte_count), directory.display());
    Ok(ExitCode::SUCCESS)
}
