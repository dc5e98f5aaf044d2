//! The OpenAPI 3.1 document, generated from the route table, the algorithm signatures and the installed queries.

mod queries;

use std::collections::HashSet;

use itertools::Itertools;
use oncilla_query::Result;
pub(crate) use queries::format_type_name;
use schemars::SchemaGenerator;
use serde_json::{Value as Json, json};

use crate::body_schema::components::{AsyncStartedResponse, ErrorResponse};
use crate::body_schema::{BodySchema, create_generator};
use crate::middleware::Access;
use crate::request::Request;
use crate::route::Route;

/// Describes the routes of `topics`. Includes only the queries of graphs that the principal may read.
pub(crate) fn build_document(request: &Request, topics: &[(&str, &[Route])]) -> Result<Json> {
    let (mut paths, mut generator) = (json!({}), create_generator());
    for (topic, route) in topics.iter().flat_map(|&(topic, routes)| routes.iter().map(move |route| (topic, route))) {
        for method in route.methods {
            paths[route.path][method.to_lowercase()] = build_operation(topic, route, method, &mut generator);
        }
    }
    queries::add_query_paths(&mut paths, request, &mut generator)?;
    add_operation_ids(&mut paths);
    Ok(json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Oncilla",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Most errors have the status 200 and `\"error\": true`, as TigerGraph's clients expect.",
        },
        "security": [{"password": []}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {
                "password": {"type": "http", "scheme": "basic"},
                "token": {"type": "http", "scheme": "bearer"},
            },
        },
    }))
}

fn build_operation(topic: &str, route: &Route, method: &str, generator: &mut SchemaGenerator) -> Json {
    let query_parameters =
        route.query_parameters.iter().map(|name| json!({"name": name, "in": "query", "schema": {"type": "string"}}));
    let mut operation = json!({
        "tags": [topic],
        "summary": route.summary,
        "parameters": list_path_parameters(route.path).chain(query_parameters).collect::<Json>(),
        "responses": build_responses(route.response_schema.generate_schema(generator), generator),
    });
    if matches!(route.response_schema, BodySchema::File) {
        operation["responses"]["200"] = json!({"description": "The file", "content": {"*/*": {}}});
    }
    if let Some(body) = route.request_schema.filter(|_| method != "GET") {
        operation["requestBody"] = json!({"content": build_content(body.generate_schema(generator))});
    }
    if route.access == Access::Public {
        operation["security"] = json!([]);
    }
    operation
}

/// Names `GET /restpp/echo/{x}` as `get_restpp_echo_by_x`, with a numeric suffix on a collision.
fn add_operation_ids(paths: &mut Json) {
    let mut used_ids = HashSet::new();
    for (path, path_item) in paths.as_object_mut().into_iter().flatten() {
        let path = path.replace('{', "by_");
        let name = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).join("_");
        for (method, operation) in
            path_item.as_object_mut().into_iter().flatten().filter(|(key, _)| *key != "parameters")
        {
            let id = format!("{method}_{name}");
            let mut candidates = [id.clone()].into_iter().chain((2_u32..).map(|suffix| format!("{id}_{suffix}")));
            operation["operationId"] = candidates.find(|candidate| used_ids.insert(candidate.clone())).into();
        }
    }
}

fn list_path_parameters(path: &str) -> impl Iterator<Item = Json> {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}))
}

/// A `schema` of `None` denotes plain text.
fn build_content(schema: Option<Json>) -> Json {
    match schema {
        Some(schema) => json!({"application/json": {"schema": schema}}),
        None => json!({"text/plain": {"schema": {"type": "string"}}}),
    }
}

fn build_responses(success_schema: Option<Json>, generator: &mut SchemaGenerator) -> Json {
    let (error_schema, async_started_schema) =
        (generator.subschema_for::<ErrorResponse>(), generator.subschema_for::<AsyncStartedResponse>());
    let response_schema =
        success_schema.map(|success_schema| json!({"anyOf": [success_schema, error_schema, async_started_schema]}));
    json!({
        "200": {"description": "The result, an error, or with GSQL-ASYNC the request id",
            "content": build_content(response_schema)},
        "default": {"description": "An error", "content": build_content(Some(error_schema.into()))},
    })
}
