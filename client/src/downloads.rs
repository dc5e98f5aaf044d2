//! Backups and exports, as streams.

use hyper::Method;
use tokio::io::AsyncRead;

use crate::{Client, Result};

impl Client {
    /// Streams a copy of the whole database, in the format that `oncilla backup` stores.
    pub async fn backup(&self) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.create_request(Method::GET, "/oncilla/v1/backup", &[]).download().await
    }

    /// Streams all files of `graph` from one snapshot, in the bundle format that `oncilla export` extracts.
    pub async fn export(&self, graph: &str, format: &str) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.create_request(Method::GET, "/api/export", &[graph])
            .with_parameter("format", format)
            .with_parameter("bundle", "true")
            .download()
            .await
    }
}
