//! Running queries and algorithms, and monitoring them.

use hyper::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value as Json};

use crate::transport::Request;
use crate::{Client, Error, Result};

/// The named arguments of a query.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    values: Map<String, Json>,
    url_parameters: Vec<(String, String)>,
}

impl Arguments {
    /// Passes a value. A vertex is `{"id": ..., "type": ...}`, and a `VERTEX<T>` needs no type.
    pub fn set(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.values.insert(name.to_owned(), value.into());
        self
    }

    /// Passes a URL parameter: the server parses it by the parameter's type, and a repeated key fills a set.
    pub fn text(mut self, key: &str, value: &str) -> Self {
        self.url_parameters.push((key.to_owned(), value.to_owned()));
        self
    }
}

/// The result of a query.
#[derive(Clone, Debug, Deserialize)]
pub struct Answer {
    /// One object for each PRINT.
    #[serde(default)]
    pub results: Vec<Map<String, Json>>,
    /// Notices for the caller, such as that an attribute was created.
    pub message: String,
    #[serde(rename = "error")]
    pub(crate) is_failure: bool,
}

impl Answer {
    /// Deserializes the first value that was printed under `key`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        let printed_value = self.results.iter().find_map(|print| print.get(key));
        T::deserialize(
            printed_value.ok_or_else(|| Error::from_decode_cause(format!("nothing was printed as '{key}'")))?,
        )
        .map_err(Error::from_decode_cause)
    }
}

/// A request on the server.
#[derive(Clone, Debug, Deserialize)]
pub struct Run {
    /// The id, for [`Client::abort`].
    #[serde(rename = "requestid")]
    pub id: String,
    /// Its path and query string.
    pub url: String,
    /// The tag from [`Client::with_tag`].
    pub tag: Option<String>,
    /// Whether it has ended, and how.
    pub status: Status,
    /// Whether it has ended with an error.
    #[serde(rename = "error")]
    pub has_failed: bool,
    /// The progress, if the request reports any.
    pub progress: Option<Progress>,
}

/// The state of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has not ended.
    Running,
    /// It ran to completion, which may be an error: see [`Run::has_failed`].
    #[serde(rename = "success")]
    Finished,
    /// It timed out.
    Timeout,
    /// It was aborted.
    Aborted,
}

/// The progress of a request.
#[derive(Clone, Debug, Deserialize)]
pub struct Progress {
    /// The name of the current phase.
    pub phase: String,
    /// The completed fraction of that phase, from 0 to 1.
    pub fraction: f64,
}

impl Client {
    fn create_query_request(&self, graph: &str, name: &str, arguments: &Arguments) -> Request {
        let request = self.create_request(Method::POST, "/restpp/query", &[graph, name]);
        let request =
            arguments.url_parameters.iter().fold(request, |request, (key, value)| request.with_parameter(key, value));
        request.with_body(Json::from(arguments.values.clone()).to_string())
    }

    /// Runs an installed query or a built-in algorithm.
    pub async fn call(&self, graph: &str, name: &str, arguments: &Arguments) -> Result<Answer> {
        self.create_query_request(graph, name, arguments).fetch_json().await
    }

    /// Runs `INTERPRET QUERY (...) FOR GRAPH g {...}`, with arguments as [`Arguments::text`] takes them.
    pub async fn interpret(&self, text: &str, arguments: &[(&str, &str)]) -> Result<Answer> {
        let request = self.create_request(Method::POST, "/gsql/v1/queries/interpret", &[]).with_body(text.to_owned());
        arguments.iter().fold(request, |request, (key, value)| request.with_parameter(key, value)).fetch_json().await
    }

    /// As [`Client::call`], but asynchronously on the server. Returns the id of the request.
    pub async fn start(&self, graph: &str, name: &str, arguments: &Arguments) -> Result<String> {
        #[derive(Deserialize)]
        struct Started {
            request_id: String,
        }
        let request = self.with_header("gsql-async", "true".into()).create_query_request(graph, name, arguments);
        request.fetch_json().await.map(|Started { request_id }| request_id)
    }

    /// The state of a request that [`Client::start`] started.
    pub async fn status(&self, id: &str) -> Result<Run> {
        let request = self.create_request(Method::GET, "/restpp/query_status", &[]).with_parameter("requestid", id);
        request.fetch_results().await.map(|[run]: [Run; 1]| run)
    }

    /// The result of a request that [`Client::start`] started. Fails while it is running.
    pub async fn result(&self, id: &str) -> Result<Answer> {
        self.create_request(Method::GET, "/restpp/query_result", &[]).with_parameter("requestid", id).fetch_json().await
    }

    /// The user's queries, scripts and loads in progress; for an admin, everyone's.
    pub async fn running(&self) -> Result<Vec<Run>> {
        self.create_request(Method::GET, "/restpp/showprocesslist", &[]).fetch_results().await
    }

    /// Asks a request to stop. It changes nothing unless it has already committed.
    pub async fn abort(&self, id: &str) -> Result<()> {
        self.create_request(Method::GET, "/restpp/abortquery", &[])
            .with_parameter("requestid", id)
            .fetch_json()
            .await
            .map(|IgnoredAny| ())
    }
}
