//! Imports a file, for which the server infers the schema and the loading job.

use hyper::Method;
use serde::Deserialize;
use tokio::io::AsyncRead;

use crate::loading::Statistics;
use crate::{Client, LoadReport, Result};

/// The description of a file to import.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// Whether the file holds edges rather than vertices.
    pub is_edges: bool,
    /// The name of the file, from which the name of the type is derived.
    pub name: String,
    /// Whether to return the inferred script without changing anything.
    pub is_dry_run: bool,
    /// Additional query parameters of the route, such as `directed` or `source`.
    pub options: Vec<(String, String)>,
}

/// The result of an import.
#[derive(Clone, Debug)]
pub struct Imported {
    /// The schema and the loading job, in GSQL.
    pub script: String,
    /// The decisions of the inference that the user should review.
    pub notes: Vec<String>,
    /// `None` for a dry run.
    pub report: Option<LoadReport>,
}

#[derive(Deserialize)]
struct ImportResults {
    script: String,
    notes: Vec<String>,
    statistics: Option<Statistics>,
}

impl Client {
    /// Loads `file` in one transaction, and creates the graph if it does not exist.
    pub async fn import(
        &self,
        graph: &str,
        import: &Import,
        file: impl AsyncRead + Send + 'static,
    ) -> Result<Imported> {
        let request = self
            .create_request(Method::POST, "/api/import", &[graph])
            .with_parameter("kind", if import.is_edges { "edges" } else { "vertices" })
            .with_parameter("name", &import.name)
            .with_parameters("dry_run", [import.is_dry_run]);
        let request = import.options.iter().fold(request, |request, (key, value)| request.with_parameter(key, value));
        let ImportResults { script, notes, statistics } = request.with_body_stream(file).fetch_results().await?;
        Ok(Imported { script, notes, report: statistics.map(Into::into) })
    }
}
