//! An asynchronous client for an Oncilla server. It needs a tokio runtime, and depends only on the HTTP API.
//!
//! ```
//! use oncilla_client::{Arguments, Client, Script, Upload};
//! use serde_json::json;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let url = format!("http://{}", listener.local_addr()?);
//! # let database = oncilla_query::Database::in_memory().into();
//! # tokio::spawn(oncilla_server::serve(listener, database, Default::default(), std::future::pending()));
//! let client = Client::new(&url)?.with_password("tigergraph", "tigergraph");
//! let schema = "CREATE VERTEX Person (name STRING PRIMARY KEY)
//!     CREATE DIRECTED EDGE Follows (FROM Person, TO Person)
//!     CREATE GRAPH social (*)
//!     CREATE LOADING JOB follows { DEFINE FILENAME f; LOAD f TO EDGE Follows VALUES ($0, $1); }
//!     CREATE QUERY idols(VERTEX<Person> fan) { PRINT fan.outdegree() AS idols; }
//!     INSTALL QUERY idols";
//! client.script(&Script::new(schema)).await?.into_result()?;
//!
//! // Anything that is AsyncRead is streamed, such as a tokio::fs::File.
//! let report = client.upload("social", &Upload::new("follows", "f"), &b"ann,bob\nann,cy\ncy,bob\n"[..]).await?;
//! assert_eq!(report.valid_lines, 3);
//!
//! let answer = client.call("social", "idols", &Arguments::default().set("fan", json!({"id": "ann"}))).await?;
//! assert_eq!(answer.get::<u32>("idols")?, 2);
//!
//! #[derive(serde::Deserialize)]
//! struct Score {
//!     #[serde(rename = "Vertex_ID")]
//!     name: String,
//! }
//! let answer = client.call("social", "pagerank", &Arguments::default().set("top_k", 1)).await?;
//! assert_eq!(answer.get::<Vec<Score>>("@@top_scores_heap")?[0].name, "bob");
//! # Ok(())
//! # }
//! ```

mod catalog;
mod data;
mod downloads;
mod error;
mod import;
mod loading;
mod queries;
mod scripts;
mod transport;

pub use catalog::{Attribute, ElementType, Schema};
pub use data::{Accepted, Edge, Selection, Upsert, Vertex};
pub use error::{Error, Result};
pub use import::{Import, Imported};
pub use loading::{LoadOptions, LoadReport, LoadedType, RejectedLine, Upload};
pub use queries::{Answer, Arguments, Progress, Run, Status};
pub use scripts::{Said, Script, Transcript};
pub use transport::Client;
