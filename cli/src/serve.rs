//! `oncilla serve`

use std::io::IsTerminal;
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use oncilla_query::storage::{self, Store};
use oncilla_query::{Database, FileAccess};
use tokio::net::TcpListener;

use crate::runtime::{create_runtime, create_shutdown_signal, ignore_file_size_signal};
use crate::server_limits;

const EXAMPLES: &str = "Examples:
  oncilla serve --data-dir /var/lib/oncilla --memory-limit 16GB
  ONCILLA_PASSWORD=... oncilla serve --host 0.0.0.0 --tls-cert chain.pem --tls-key key.pem

ONCILLA_PASSWORD makes the user tigergraph an admin with that password.";

/// How long the process waits at exit for cancelled handlers. One that is blocked in I/O never returns.
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Options {
    /// The port to listen on; 0 selects an unused port
    #[arg(long, env = "ONCILLA_PORT", default_value_t = 14240)]
    port: u16,
    /// The IP address to listen on
    #[arg(long, env = "ONCILLA_HOST", default_value = "127.0.0.1")]
    host: IpAddr,
    /// The data directory [default: oncilla-data]
    #[arg(long, env = "ONCILLA_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Disable persistence: the data is lost when the process exits
    #[arg(long, env = "ONCILLA_IN_MEMORY", value_parser = BoolishValueParser::new())]
    in_memory: bool,
    /// The only directory that queries and jobs may access [default: `files` in the data directory]
    #[arg(long, env = "ONCILLA_FILES_DIR", value_name = "DIR")]
    files_dir: Option<PathBuf>,
    /// The default query timeout, which a request can override
    #[arg(long, env = "ONCILLA_QUERY_TIMEOUT", default_value = "600", value_name = "SECONDS")]
    query_timeout: NonZeroU64,
    /// The log size that triggers a checkpoint, provided that it is at least a quarter of the data size
    #[arg(long, env = "ONCILLA_CHECKPOINT_AFTER", default_value = "32MB", value_name = "SIZE",
        value_parser = server_limits::parse_size)]
    checkpoint_after: u64,
    #[command(flatten)]
    limits: server_limits::Options,
    /// The minimum log level: error, warn, info, or debug to log every request
    #[arg(long, env = "ONCILLA_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,
}

pub(crate) fn run_serve_command(options: &Options) -> Result<ExitCode> {
    start_logging(options.log_level);
    server_limits::raise_open_file_limit();
    let runtime = create_runtime()?;
    runtime.block_on(async { ignore_file_size_signal() })?;
    let database = Arc::new(open_database(options)?.with_principal_required());
    options.limits.apply_limits_and_authentication(&database, options.host)?;
    let query_timeout = Duration::from_secs(options.query_timeout.get());
    let server_options = oncilla_server::Options { query_timeout, ..options.limits.to_server_options()? };
    std::thread::spawn(release_freed_memory);
    let result = runtime.block_on(async {
        let (host, port, shutdown_signal) = (options.host, options.port, create_shutdown_signal()?);
        let listener =
            TcpListener::bind((host, port)).await.with_context(|| format!("cannot listen on port {port} of {host}"))?;
        let scheme = if server_options.tls.is_some() { "https" } else { "http" };
        println!("Oncilla is listening on {scheme}://{}", listener.local_addr()?);
        oncilla_server::serve(listener, database, server_options, shutdown_signal).await?;
        tracing::info!("stopped");
        Ok(ExitCode::SUCCESS)
    });
    runtime.shutdown_timeout(CANCELLATION_TIMEOUT);
    result
}

fn open_database(options: &Options) -> Result<Database> {
    let data_directory = match (options.in_memory, options.data_dir.as_deref()) {
        (true, Some(_)) => {
            bail!("--in-memory (ONCILLA_IN_MEMORY) cannot be combined with --data-dir (ONCILLA_DATA_DIR)")
        }
        (true, None) => None,
        (false, path) => Some(path.unwrap_or(Path::new("oncilla-data"))),
    };
    let storage_options = storage::Options { checkpoint_after: Some(options.checkpoint_after), ..Default::default() };
    let store = data_directory
        .map(|data_directory| Store::open(data_directory, storage_options))
        .transpose()
        .context("cannot open the data directory")?;
    let database = store.map_or_else(Database::in_memory, Database::new);
    let Some(files_directory) =
        options.files_dir.clone().or(data_directory.map(|data_directory| data_directory.join("files")))
    else {
        return Ok(database.with_files(FileAccess::Disabled));
    };
    storage::create_private_directory(&files_directory)
        .with_context(|| format!("cannot create {}", files_directory.display()))?;
    Ok(database.with_files(match data_directory {
        Some(data_directory) => FileAccess::DirectoryExcludingData(files_directory, data_directory.into()),
        None => FileAccess::Directory(files_directory),
    }))
}

/// The allocator retains the memory that a load has freed until the next allocations, so this returns it to the
/// operating system once memory usage is stable.
fn release_freed_memory() {
    let (mut previous_used_bytes, mut was_changing) = (0, false);
    loop {
        std::thread::sleep(Duration::from_millis(500));
        let is_changing = storage::memory::get_used_bytes().abs_diff(previous_used_bytes) > 16 << 20;
        if is_changing {
            previous_used_bytes = storage::memory::get_used_bytes();
        } else if was_changing {
            rayon::spawn_broadcast(|_| mimalloc::collect(true));
        }
        was_changing = is_changing;
    }
}

/// Logs plain text to a terminal, and JSON otherwise.
fn start_logging(level: tracing::Level) {
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
    if std::io::stderr().is_terminal() { subscriber.init() } else { subscriber.json().flatten_event(true).init() }
}
