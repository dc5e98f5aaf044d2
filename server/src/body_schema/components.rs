//! Schemas of the bodies that are streamed from columns or assembled key by key, and so have no serializable type.
//!
//! Every other body type is declared beside its handler. The end-to-end tests validate real responses against both.

#![expect(dead_code, reason = "these types only define schemas, and are never constructed")]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value as Json;

/// A JSON object with arbitrary keys.
pub(crate) type Object<T = Json> = BTreeMap<String, T>;

// Unlike a plain `Option`, its key is required.
#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct Nullable<T>(Option<T>);

#[derive(JsonSchema)]
#[schemars(inline, untagged)]
pub(crate) enum Either<A, B> {
    First(A),
    Second(B),
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct Envelope<T> {
    #[schemars(extend("const" = false))]
    error: bool,
    message: String,
    #[serde(flatten)]
    fields: T,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct NoFields {}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct ResultsEnvelope<T> {
    version: Version,
    results: T,
}

/// The API version, and the schema version of the graph.
#[derive(JsonSchema)]
pub(crate) struct Version {
    edition: String,
    api: String,
    schema: u64,
}

/// An error response.
#[derive(JsonSchema)]
#[schemars(rename = "Failure")]
pub(crate) struct ErrorResponse {
    version: Option<Version>,
    #[schemars(extend("const" = true))]
    error: bool,
    message: String,
    code: Option<String>,
}

/// The response to a request with `GSQL-ASYNC: true`.
#[derive(JsonSchema)]
#[schemars(rename = "Started")]
pub(crate) struct AsyncStartedResponse {
    #[schemars(extend("const" = false))]
    error: bool,
    message: String,
    request_id: String,
}

/// The result of a query, with one object for each PRINT.
#[derive(JsonSchema)]
#[schemars(rename = "Answer")]
pub(crate) struct QueryResponse {
    version: Version,
    #[schemars(extend("const" = false))]
    error: bool,
    message: String,
    results: Vec<Object>,
}

/// The result of a script.
#[derive(JsonSchema)]
#[schemars(rename = "Transcript")]
pub(crate) struct ScriptResponse {
    error: bool,
    message: String,
    graph: Nullable<String>,
    results: Vec<CommandResult>,
}

/// The result of one command.
#[derive(JsonSchema)]
#[schemars(inline, untagged)]
pub(crate) enum CommandResult {
    Text { text: String },
    Answer { answer: Either<QueryResponse, ErrorResponse> },
    Failure { failure: String },
}

#[derive(JsonSchema)]
pub(crate) struct Vertex {
    v_id: String,
    v_type: String,
    attributes: Object,
}

#[derive(JsonSchema)]
pub(crate) struct Edge {
    e_type: String,
    directed: bool,
    from_type: String,
    from_id: String,
    to_type: String,
    to_id: String,
    discriminator: Option<String>,
    attributes: Object,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct Subgraph {
    vertices: Vec<Vertex>,
    edges: Vec<Edge>,
}

#[derive(JsonSchema)]
pub(crate) struct VertexCount {
    v_type: String,
    count: u64,
}

#[derive(JsonSchema)]
pub(crate) struct EdgeCount {
    e_type: String,
    count: u64,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct DeletedVertexCount {
    v_type: String,
    deleted_vertices: u64,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct DeletedEdgeCount {
    e_type: String,
    deleted_edges: u64,
}

/// The element count or the attribute statistics of one type.
#[derive(JsonSchema)]
#[schemars(inline, untagged)]
pub(crate) enum TypeStatistics {
    Vertices(VertexCount),
    Edges(EdgeCount),
    Attributes { v_type: Option<String>, e_type: Option<String>, attributes: Object },
}

#[derive(JsonSchema)]
pub(crate) struct VertexName {
    v_type: String,
    v_id: String,
}

#[derive(JsonSchema)]
pub(crate) struct VertexArgument {
    id: Either<String, i64>,
    r#type: Option<String>,
}

/// Updates by attribute name.
#[derive(JsonSchema)]
#[schemars(rename = "Values")]
pub(crate) struct AttributeUpdates(Object<AttributeUpdate>);

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct AttributeUpdate {
    value: Json,
    op: Option<String>,
}

/// Updates by vertex type and id.
type ByVertex<T> = Object<Object<T>>;

#[derive(JsonSchema)]
#[schemars(rename = "Upsert")]
pub(crate) struct UpsertRequestBody {
    vertices: Option<ByVertex<AttributeUpdates>>,
    /// By source type, source id, edge type, target type and target id.
    edges: Option<ByVertex<Object<ByVertex<AttributeUpdates>>>>,
}

/// The result of an upsert.
#[derive(JsonSchema)]
#[schemars(rename = "Accepted")]
pub(crate) struct UpsertResult {
    accepted_vertices: u64,
    accepted_edges: u64,
    skipped_vertices: Option<u64>,
    vertices_already_exist: Option<Vec<VertexName>>,
    vertices_not_exist: Option<Vec<VertexName>>,
    skipped_edges: Option<u64>,
    edge_vertices_not_exist: Option<Vec<VertexName>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LoadedType {
    type_name: String,
    valid_object: u64,
    #[serde(flatten)]
    counters: Object<u64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LoadStatistics {
    valid_line: u64,
    vertex: Vec<LoadedType>,
    edge: Vec<LoadedType>,
    rejected_lines: Vec<RejectedLine>,
    parsing_statistics: ParsingStatistics,
    #[serde(flatten)]
    counters: Object<u64>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct RejectedLine {
    line: u64,
    column: Nullable<String>,
    reason: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub(crate) struct ParsingStatistics {
    file_level: Object<u64>,
    object_level: LoadedTypes,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct LoadedTypes {
    vertex: Vec<LoadedType>,
    edge: Vec<LoadedType>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub(crate) struct LoadedFile {
    source_file_name: String,
    statistics: LoadStatistics,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct LoadedFileWithNotes {
    #[serde(flatten)]
    file: LoadedFile,
    notes: Vec<String>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub(crate) struct ImportResult {
    script: String,
    notes: Vec<String>,
    statistics: Option<LoadStatistics>,
}
