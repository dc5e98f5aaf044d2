//! Routes for the descriptions of queries, which also appear in the OpenAPI document.

use itertools::Itertools;
use oncilla_query::catalog::{Catalog, Description};
use oncilla_query::{Parameter, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stored_queries::{list_stored_queries, strip_error_kind};
use super::{DELETE, GET, GRAPH, PUT, Route, create_route};
use crate::body_schema::{create_json_schema, create_results_schema};
use crate::request::Request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[
    create_route(GET, "/gsql/v1/description", show_descriptions)
        .with_summary("Show the descriptions of queries")
        .with_query_parameters(&["graph", "query"])
        .with_repeatable_parameters(&["query"])
        .with_response_schema(create_results_schema::<DescriptionsBody>()),
    create_route(PUT, "/gsql/v1/description", update_descriptions)
        .with_summary("Set the descriptions of queries and their parameters")
        .with_query_parameters(GRAPH)
        .with_request_schema(create_json_schema::<DescriptionsBody>())
        .with_response_schema(create_results_schema::<DescriptionsBody>()),
    create_route(DELETE, "/gsql/v1/description", drop_descriptions)
        .with_summary("Drop descriptions")
        .with_query_parameters(GRAPH)
        .with_request_schema(create_json_schema::<DropRequestBody>()),
];

#[derive(Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Descriptions")]
struct DescriptionsBody {
    queries: Vec<QueryDescription>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "camelCase")]
struct QueryDescription {
    query_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(default)]
    parameters: Vec<ParameterDescription>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(inline)]
#[serde(rename_all = "camelCase")]
struct ParameterDescription {
    param_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct DropRequestBody {
    #[serde(default)]
    queries: Vec<String>,
    /// Each is `query.parameter` or `query.*`.
    #[serde(default)]
    query_parameters: Vec<String>,
}

fn show_descriptions(request: &Request) -> HandlerResult {
    let snapshot = request.database().snapshot();
    let names = match request.get_query_parameter("query") {
        None | Some("all") => {
            list_stored_queries(request, &snapshot)?.into_iter().map(|query| query.name).collect_vec()
        }
        _ => request.get_parameter_list("query").collect(),
    };
    create_descriptions_response(request, &names)
}

fn create_descriptions_response(request: &Request, names: &[&str]) -> HandlerResult {
    let (snapshot, graph) = (request.database().snapshot(), request.get_graph_name()?);
    let describe_query = |&name: &&str| {
        let query = Catalog::new(&snapshot, graph).get_query(name).map_err(strip_error_kind)?;
        let Description { text, parameters: mut parameter_descriptions } = query.get_description();
        let parameters = request
            .database()
            .check_query(&snapshot, graph, name)
            .into_iter()
            .flat_map(|signature| signature.parameters);
        let describe_parameter = |Parameter { name, .. }| ParameterDescription {
            description: parameter_descriptions.remove(&name),
            param_name: name,
        };
        Ok(QueryDescription {
            query_name: name.to_owned(),
            description: text,
            parameters: parameters.map(describe_parameter).collect(),
        })
    };
    Ok(ApiResponse::from_results(
        0,
        "",
        &json!(DescriptionsBody { queries: names.iter().map(describe_query).collect::<Result<_>>()? }),
    ))
}

fn update_descriptions(request: &Request) -> HandlerResult {
    let DescriptionsBody { queries } = request.parse_json_body()?;
    let apply_change = |stored_description: &mut Description, update: &QueryDescription| {
        stored_description.text = update.description.clone().or(stored_description.text.take());
        let parameter_descriptions = update
            .parameters
            .iter()
            .cloned()
            .filter_map(|parameter| Some((parameter.param_name, parameter.description?)));
        stored_description.parameters.extend(parameter_descriptions);
    };
    let changes = queries.iter().map(|query| (query.query_name.clone(), query));
    request.database().update_descriptions(
        request.get_graph_name()?,
        changes,
        apply_change,
        &request.create_load_context(),
    )?;
    create_descriptions_response(request, &queries.iter().map(|query| query.query_name.as_str()).collect_vec())
}

fn drop_descriptions(request: &Request) -> HandlerResult {
    let body: DropRequestBody = request.parse_json_body()?;
    let mut changes = body.queries.iter().map(|query| (query.clone(), None)).collect_vec();
    for path in &body.query_parameters {
        let (query, parameter) = path
            .rsplit_once('.')
            .ok_or_else(|| ApiError::from_message("Write a parameter as query.name, or query.*"))?;
        changes.push((query.to_owned(), Some(parameter)));
    }
    let apply_change = |stored_description: &mut Description, parameter: Option<&str>| match parameter {
        Some(dropped_name) => {
            stored_description.parameters.retain(|name, _| dropped_name != "*" && name != dropped_name)
        }
        None => stored_description.text = None,
    };
    request.database().update_descriptions(
        request.get_graph_name()?,
        changes,
        apply_change,
        &request.create_load_context(),
    )?;
    Ok(ApiResponse::from_message("Successfully dropped the descriptions."))
}
