//! A blocking server connection with a progress bar and Ctrl-C cancellation.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use oncilla_client::Client;
use tokio::io::AsyncRead;
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::io::SyncIoBridge;

use crate::progress::{self, POLL_INTERVAL};
use crate::runtime::create_runtime;
use crate::server_limits;

/// The timeout for polling the progress of a request, or aborting it.
const CONTROL_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "remote")]
pub(crate) struct Options {
    /// The URL of the server
    #[arg(long, env = "ONCILLA_URL", default_value = "http://127.0.0.1:14240")]
    url: String,
    /// The user name, if the server requires authentication
    #[arg(short, long, env = "ONCILLA_USER", default_value = server_limits::DEFAULT_USER)]
    user: String,
    /// The password. Prefer ONCILLA_PASSWORD, since other local users can read command lines
    #[arg(short, long)]
    password: Option<String>,
    /// An authentication token, instead of a password
    #[arg(long, env = "ONCILLA_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The CA certificate to trust instead of the public roots, in PEM
    #[arg(long, env = "ONCILLA_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
}

impl Options {
    fn create_client(&self) -> Result<Client> {
        let client = match &self.ca_cert {
            Some(path) => {
                let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                Client::trusting(&self.url, &pem)?
            }
            None => Client::new(&self.url)?,
        };
        Ok(match (&self.password, &self.token) {
            (Some(password), _) => client.with_password(&self.user, password),
            (None, Some(token)) => client.with_token(token),
            (None, None) => {
                client.with_password(&self.user, &server_limits::read_password_variable()?.unwrap_or_default())
            }
        })
    }

    /// Sends `request`, and passes the response stream to `receive_stream`, which blocks.
    pub(crate) fn download<S: AsyncRead + Unpin, T>(
        &self,
        request: impl AsyncFnOnce(&Client) -> oncilla_client::Result<S>,
        receive_stream: impl FnOnce(&mut SyncIoBridge<S>) -> oncilla_query::Result<T>,
    ) -> Result<T> {
        let runtime = create_runtime()?;
        let stream = runtime
            .block_on(request(&self.create_client()?))
            .map_err(|error| add_connection_context(error, &self.url))?;
        Ok(receive_stream(&mut SyncIoBridge::new_with_handle(stream, runtime.handle().clone()))?)
    }

    pub(crate) fn connect(&self) -> Result<BlockingClient> {
        let (runtime, tag) = (create_runtime()?, format!("{:016x}", fastrand::u64(..)));
        let interrupts = runtime.block_on(async { signal(SignalKind::interrupt()) })?;
        Ok(BlockingClient {
            client: self.create_client()?.with_tag(&tag),
            url: self.url.clone(),
            tag,
            interrupts,
            runtime,
            was_interrupted: false,
        })
    }
}

/// A client that sends one request at a time and blocks until the response arrives.
pub(crate) struct BlockingClient {
    client: Client,
    url: String,
    tag: String,
    interrupts: Signal,
    runtime: Runtime,
    /// Set by Ctrl-C, and cleared by the caller.
    pub(crate) was_interrupted: bool,
}

impl BlockingClient {
    pub(crate) fn send_request<T>(
        &mut self,
        request: impl AsyncFnOnce(&Client) -> oncilla_client::Result<T>,
    ) -> Result<T> {
        self.send_request_with_progress(&progress::create_hidden_bar(), request)
    }

    /// `progress_bar` shows client-side progress until the server reports its own. Ctrl-C aborts the request and waits
    /// for the response, which reports whether it had committed. A second Ctrl-C stops waiting.
    pub(crate) fn send_request_with_progress<T>(
        &mut self,
        progress_bar: &ProgressBar,
        request: impl AsyncFnOnce(&Client) -> oncilla_client::Result<T>,
    ) -> Result<T> {
        let Self { client, url, tag, interrupts, runtime, was_interrupted } = self;
        let find_active_request = async || {
            let active_requests = timeout(CONTROL_REQUEST_TIMEOUT, client.running()).await.ok()?.ok()?;
            active_requests.into_iter().find(|active_request| active_request.tag.as_ref() == Some(tag))
        };
        let poll_progress = async {
            let mut poll_timer = interval_at(Instant::now() + POLL_INTERVAL, POLL_INTERVAL);
            loop {
                poll_timer.tick().await;
                let progress = find_active_request().await.and_then(|active_request| active_request.progress);
                progress::update_bar(
                    progress_bar,
                    progress.as_ref().map(|progress| (&*progress.phase, progress.fraction)),
                );
            }
        };
        let abort_on_interrupt = async {
            interrupts.recv().await;
            *was_interrupted = true;
            if let Some(active_request) = find_active_request().await
                && matches!(timeout(CONTROL_REQUEST_TIMEOUT, client.abort(&active_request.id)).await, Ok(Ok(())))
            {
                interrupts.recv().await;
            }
        };
        let result = runtime.block_on(async {
            tokio::select! {
                response = request(client) => Some(response),
                () = abort_on_interrupt => None,
                () = poll_progress => None,
            }
        });
        progress_bar.finish_and_clear();
        match result {
            Some(response) => response.map_err(|error| add_connection_context(error, url)),
            None => bail!("Interrupted. The server stops the request, unless it had committed."),
        }
    }
}

fn add_connection_context(error: oncilla_client::Error, url: &str) -> anyhow::Error {
    let is_connection_error = matches!(error, oncilla_client::Error::Connection(_));
    let error = anyhow::Error::from(error);
    match error.root_cause().downcast_ref().map(io::Error::kind) {
        Some(kind @ io::ErrorKind::ConnectionRefused) => {
            let message =
                format!("No server listens at {url}. Start one with `oncilla serve`, or specify another with --url.");
            io::Error::new(kind, message).into()
        }
        _ if is_connection_error => error.context(url.to_owned()),
        _ => error,
    }
}
