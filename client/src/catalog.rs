//! Graphs, types, queries and jobs.

use hyper::Method;
use serde::{Deserialize, Deserializer};

use crate::{Client, Result};

/// The types of a graph.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Schema {
    /// The vertex types.
    pub vertex_types: Vec<ElementType>,
    /// The edge types, without reverse ones.
    pub edge_types: Vec<ElementType>,
}

/// A vertex type or an edge type.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ElementType {
    /// The name.
    pub name: String,
    /// The primary id, which only a vertex type has.
    pub primary_id: Option<Attribute>,
    /// The other attributes, in order.
    pub attributes: Vec<Attribute>,
}

/// A field of a vertex or an edge.
#[derive(Clone, Debug, Deserialize)]
pub struct Attribute {
    /// The name.
    #[serde(rename = "AttributeName")]
    pub name: String,
    /// The outermost type, such as `INT` or `LIST`.
    #[serde(rename = "AttributeType", deserialize_with = "type_name")]
    pub ty: String,
}

fn type_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Type {
        name: String,
    }
    Type::deserialize(deserializer).map(|ty| ty.name)
}

impl Client {
    /// The names of the graphs that the user may read.
    pub async fn graphs(&self) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Graph {
            #[serde(rename = "graphName")]
            name: String,
        }
        #[derive(Deserialize)]
        struct Graphs {
            graphs: Vec<Graph>,
        }
        let Graphs { graphs } = self.create_request(Method::GET, "/gsql/v1/schema/graphs", &[]).fetch_json().await?;
        Ok(graphs.into_iter().map(|graph| graph.name).collect())
    }

    /// The types of a graph.
    pub async fn schema(&self, graph: &str) -> Result<Schema> {
        self.create_request(Method::GET, "/gsql/v1/schema/graphs", &[graph]).fetch_results().await
    }

    /// The names of a graph's stored queries.
    pub async fn queries(&self, graph: &str) -> Result<Vec<String>> {
        self.create_request(Method::GET, "/gsql/v1/queries", &[]).with_parameter("graph", graph).fetch_results().await
    }

    /// The GSQL source of the loading job `name`.
    pub async fn loading_job(&self, graph: &str, name: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Job {
            #[serde(rename = "jobContent")]
            text: String,
        }
        let request = self.create_request(Method::GET, "/gsql/v1/loading-jobs", &[name]).with_parameter("graph", graph);
        request.fetch_results().await.map(|Job { text }| text)
    }
}
