//! The resource limits and security options of `oncilla serve`.

use std::env::{self, VarError};
use std::net::IpAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use oncilla_query::Database;
use oncilla_query::accounts::Accounts;
use oncilla_query::storage::memory;
use oncilla_server::Tls;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The user that `ONCILLA_PASSWORD` authenticates. It is the default user name of TigerGraph's clients.
pub(crate) const DEFAULT_USER: &str = "tigergraph";

#[derive(clap::Args)]
#[group(id = "limits")]
pub(crate) struct Options {
    /// The memory limit for data and requests, such as 512MB or 16GB [default: 80% of the machine's or container's]
    #[arg(long, env = "ONCILLA_MEMORY_LIMIT", value_name = "SIZE", value_parser = parse_size)]
    memory_limit: Option<u64>,
    /// The maximum number of concurrent short requests. Four times as many long requests may also run
    #[arg(long, env = "ONCILLA_MAX_RUNNING", default_value = "64", value_name = "N")]
    max_running: NonZeroU16,
    /// The maximum number of queued requests. Further requests get status 503
    #[arg(long, env = "ONCILLA_MAX_QUEUED", default_value_t = 1024, value_name = "N")]
    max_queued: u16,
    /// The timeout for an idle connection, for receiving headers, and for a response that the client does not read
    #[arg(long, env = "ONCILLA_IDLE_TIMEOUT", default_value = "60", value_name = "SECONDS")]
    idle_timeout: NonZeroU32,
    /// The grace period for running requests after SIGTERM or Ctrl-C
    #[arg(long, env = "ONCILLA_SHUTDOWN_TIMEOUT", default_value_t = 5, value_name = "SECONDS")]
    shutdown_timeout: u32,
    /// Serve HTTPS with this certificate chain, in PEM
    #[arg(long, env = "ONCILLA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "ONCILLA_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Options {
    pub(crate) fn to_server_options(&self) -> Result<oncilla_server::Options> {
        let tls = self
            .tls_cert
            .as_ref()
            .zip(self.tls_key.as_ref())
            .map(|(certificate_chain, key)| Tls::from_files(certificate_chain, key))
            .transpose()?;
        Ok(oncilla_server::Options {
            max_running: self.max_running.get().into(),
            max_queued: self.max_queued.into(),
            idle_timeout: Duration::from_secs(self.idle_timeout.get().into()),
            shutdown_timeout: Duration::from_secs(self.shutdown_timeout.into()),
            tls,
            ..Default::default()
        })
    }

    /// Sets the password and the memory limit. Fails if `host` is not a loopback address and the database has no user.
    pub(crate) fn apply_limits_and_authentication(&self, database: &Database, host: IpAddr) -> Result<()> {
        if let Some(password) = read_password_variable()? {
            Accounts::ensure_admin(database.store(), DEFAULT_USER, &password)?;
        }
        if !host.to_canonical().is_loopback() {
            ensure!(
                database.accounts().has_users(&database.snapshot())?,
                "will not listen on {host} without a password. Set ONCILLA_PASSWORD, or run CREATE USER on 127.0.0.1 \
                 first"
            );
            if self.tls_cert.is_none() {
                tracing::warn!("Passwords and data are sent unencrypted. See --tls-cert.");
            }
        }
        memory::set_limit(
            self.memory_limit.map_or_else(|| get_available_memory().map(|bytes| bytes / 5 * 4), Ok)? as usize
        );
        if memory::get_used_bytes() > memory::get_limit() {
            tracing::warn!(
                "The data already uses {} MB, which exceeds --memory-limit.",
                memory::get_used_bytes() >> 20
            );
        }
        Ok(())
    }
}

/// Each connection uses a file descriptor, and the usual soft limit of 1,024 would leave none for a checkpoint.
pub(crate) fn raise_open_file_limit() {
    if let Err(cause) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!("Cannot raise the limit on open files: {cause}");
    }
}

/// Reads `ONCILLA_PASSWORD`. The server has no password flag, because other local users can read command lines.
pub(crate) fn read_password_variable() -> Result<Option<String>> {
    match env::var("ONCILLA_PASSWORD") {
        Err(VarError::NotUnicode(_)) => bail!("ONCILLA_PASSWORD is not UTF-8"),
        password => Ok(password.ok().filter(|password| !password.is_empty())),
    }
}

/// Parses a byte size. Units are binary, so MB and MiB both mean 1,024 KiB.
pub(crate) fn parse_size(text: &str) -> Result<u64, &'static str> {
    let size = format!("{}iB", text.trim_end_matches(['i', 'b', 'B'])).parse::<bytesize::ByteSize>();
    size.map(|size| size.0).map_err(|_| "expected a number and a unit, such as 512MB")
}

fn get_available_memory() -> Result<u64> {
    let (mut system, process_id) = (System::new()?, sysinfo::Pid::from_u32(std::process::id()));
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[process_id]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let cgroup_limits = system.process(process_id).and_then(|process| process.cgroup_limits());
    Ok(cgroup_limits.map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory()))
}
