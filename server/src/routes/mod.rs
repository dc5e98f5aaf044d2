//! The route table.

mod accounts;
mod arguments;
mod backup;
mod commands;
mod console;
mod counts;
mod descriptions;
mod discovery;
mod elements;
mod export;
mod filter;
mod health;
mod import;
mod jobs;
mod loading;
mod paths;
mod processes;
mod queries;
mod scan_options;
mod schema;
mod schema_json;
mod statements;
mod stored_queries;
mod streaming;
mod upsert;

use crate::response::{ApiResponse, HandlerResult};
use crate::route::{Route, create_route};

fn create_message_response(message: &str) -> HandlerResult {
    Ok(ApiResponse::from_message(message))
}

const GET: &[&str] = &["GET"];
const POST: &[&str] = &["POST"];
const PUT: &[&str] = &["PUT"];
const DELETE: &[&str] = &["DELETE"];
const GET_OR_POST: &[&str] = &["GET", "POST"];

/// The query parameters of a route that accepts only the graph.
const GRAPH: &[&str] = &["graph"];

/// The routes of the API, by topic.
pub(crate) const TOPICS: &[(&str, &[Route])] = &[
    ("Server", health::ROUTES),
    ("Server", backup::ROUTES),
    ("Descriptions of the API", discovery::ROUTES),
    ("Scripts", statements::ROUTES),
    ("Schema", schema::ROUTES),
    ("Jobs", jobs::ROUTES),
    ("Loading", loading::ROUTES),
    ("Importing", import::ROUTES),
    ("Importing", export::ROUTES),
    ("Writing", upsert::ROUTES),
    ("Writing", &[Route { path: "/restpp/graph", should_infer_graph: true, ..upsert::ROUTES[0] }]),
    ("Vertices and edges", elements::ROUTES),
    ("Counts", counts::ROUTES),
    ("Paths", paths::ROUTES),
    ("Running queries", queries::ROUTES),
    ("Managing queries", stored_queries::ROUTES),
    ("Describing queries", descriptions::ROUTES),
    ("Requests in progress", processes::ROUTES),
    ("Secrets and tokens", accounts::ROUTES),
];

pub(crate) fn list_routes() -> impl Iterator<Item = &'static Route> {
    TOPICS.iter().flat_map(|&(_, routes)| routes).chain(console::ROUTES)
}
