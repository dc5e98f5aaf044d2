//! Reading, writing and deleting vertices and edges without a query.

use hyper::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

use crate::transport::Request;
use crate::{Client, Result};

/// A vertex, whose attributes are read as `A`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Vertex<A = Map<String, Json>> {
    /// The primary id, as a string.
    #[serde(rename = "v_id")]
    pub id: String,
    /// The type.
    #[serde(rename = "v_type")]
    pub ty: String,
    /// The attributes.
    pub attributes: A,
}

/// An edge, whose attributes are read as `A`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Edge<A = Map<String, Json>> {
    /// The type.
    #[serde(rename = "e_type")]
    pub ty: String,
    /// The type of the source.
    pub from_type: String,
    /// The id of the source.
    pub from_id: String,
    /// The type of the target.
    pub to_type: String,
    /// The id of the target.
    pub to_id: String,
    /// The attributes.
    pub attributes: A,
}

/// The filters, order and limit of a listing.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Comparisons such as `age>30`, which must all hold.
    pub filters: Vec<String>,
    /// The attributes to sort by, such as `club,-age`. A minus sorts in descending order.
    pub sort: Option<String>,
    /// The maximum number of results.
    pub limit: Option<usize>,
}

impl Selection {
    fn apply_to(&self, request: Request) -> Request {
        request
            .with_parameters("filter", &self.filters)
            .with_parameters("sort", &self.sort)
            .with_parameters("limit", self.limit)
    }
}

/// Vertices and edges that are written in one commit. An omitted attribute keeps its value.
#[derive(Clone, Debug, Default)]
pub struct Upsert {
    /// Entries of a JSON object whose keys may repeat, which is how parallel edges are sent.
    vertices: Vec<String>,
    edges: Vec<String>,
}

fn format_entry<'a>(keys: &[&str], attributes: impl IntoIterator<Item = (&'a str, Json)>) -> String {
    let values: Json = attributes.into_iter().map(|(name, value)| (name, json!({"value": value}))).collect();
    format!("{}:{}", json!(keys[0]), keys[1..].iter().rfold(values, |inner, &key| json!({key: inner})))
}

impl Upsert {
    /// Adds the vertex with a type and an id.
    pub fn vertex<'a>(&mut self, (ty, id): (&str, &str), attributes: impl IntoIterator<Item = (&'a str, Json)>) {
        self.vertices.push(format_entry(&[ty, id], attributes));
    }

    /// Adds an edge between two vertices, which are created if they are missing.
    pub fn edge<'a>(
        &mut self,
        from: (&str, &str),
        ty: &str,
        to: (&str, &str),
        attributes: impl IntoIterator<Item = (&'a str, Json)>,
    ) {
        self.edges.push(format_entry(&[from.0, from.1, ty, to.0, to.1], attributes));
    }
}

/// The number of vertices and edges that an upsert wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Accepted {
    /// The number of vertices.
    #[serde(rename = "accepted_vertices")]
    pub vertices: u64,
    /// The number of edges.
    #[serde(rename = "accepted_edges")]
    pub edges: u64,
}

impl Client {
    /// Writes `upsert` atomically.
    pub async fn upsert(&self, graph: &str, upsert: &Upsert) -> Result<Accepted> {
        let body =
            format!(r#"{{"vertices":{{{}}},"edges":{{{}}}}}"#, upsert.vertices.join(","), upsert.edges.join(","));
        self.create_request(Method::POST, "/restpp/graph", &[graph])
            .with_body(body)
            .fetch_results()
            .await
            .map(|[accepted]: [Accepted; 1]| accepted)
    }

    /// The vertex with a type and an id.
    pub async fn vertex<A: DeserializeOwned>(&self, graph: &str, (ty, id): (&str, &str)) -> Result<Vertex<A>> {
        self.create_vertex_request(Method::GET, graph, "vertices", (ty, id))?
            .fetch_results()
            .await
            .map(|[vertex]: [Vertex<A>; 1]| vertex)
    }

    /// Vertices of one type.
    pub async fn vertices<A: DeserializeOwned>(
        &self,
        graph: &str,
        ty: &str,
        selection: &Selection,
    ) -> Result<Vec<Vertex<A>>> {
        selection
            .apply_to(self.create_request(Method::GET, "/restpp/graph", &[graph, "vertices", ty]))
            .fetch_results()
            .await
    }

    /// The outgoing and undirected edges of a vertex.
    pub async fn edges<A: DeserializeOwned>(
        &self,
        graph: &str,
        from: (&str, &str),
        selection: &Selection,
    ) -> Result<Vec<Edge<A>>> {
        selection.apply_to(self.create_vertex_request(Method::GET, graph, "edges", from)?).fetch_results().await
    }

    /// Deletes a vertex and its edges.
    pub async fn delete_vertex(&self, graph: &str, vertex: (&str, &str)) -> Result<()> {
        self.create_vertex_request(Method::DELETE, graph, "vertices", vertex)?
            .fetch_json()
            .await
            .map(|serde::de::IgnoredAny| ())
    }

    fn create_vertex_request(
        &self,
        method: Method,
        graph: &str,
        collection: &str,
        (ty, id): (&str, &str),
    ) -> Result<Request> {
        // Without an id, the path would mean every vertex of the type.
        if id.is_empty() {
            return Err(crate::Error::from_setup_cause("an id cannot be empty"));
        }
        Ok(self.create_request(method, "/restpp/graph", &[graph, collection, ty, id]))
    }
}
