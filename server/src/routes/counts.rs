//! The route for vertex and edge counts and attribute statistics.

use itertools::Itertools;
use oncilla_query::element_api::{EdgeGroup, EdgeRange, compute_vertex_statistics};
use oncilla_query::storage::{Scope, VertexType};
use oncilla_query::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{POST, Route, create_route};
use crate::body_schema::components::TypeStatistics;
use crate::body_schema::{create_json_schema, create_results_schema};
use crate::request::Request;
use crate::response::HandlerResult;
use crate::response::{ApiError, ApiResponse};

pub(super) const ROUTES: &[Route] = &[create_route(POST, "/restpp/builtins/{graph}", run_builtin_function)
    .with_summary("Count vertices or edges, or summarize their attributes")
    .with_ignored_parameters(&["realtime"])
    .with_request_schema(create_json_schema::<BuiltinRequestBody>())
    .with_response_schema(create_results_schema::<Vec<TypeStatistics>>())];

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct BuiltinRequestBody {
    function: String,
    r#type: Option<String>,
    from_type: Option<String>,
    to_type: Option<String>,
}

fn filter_wildcard(name: &Option<String>) -> Option<String> {
    name.clone().filter(|name| name != "*" && !name.is_empty())
}

fn run_builtin_function(request: &Request) -> HandlerResult {
    let (snapshot, body) = (request.database().snapshot(), request.parse_json_body::<BuiltinRequestBody>()?);
    let scope = snapshot.schema().get_graph(request.get_graph_name()?)?;
    let context = &request.create_query_context();
    let results = match body.function.as_str() {
        "stat_vertex_number" => body.resolve_vertex_types(scope).map(|types| {
            types
                .iter()
                .map(|ty| json!({"v_type": ty.name, "count": snapshot.get_table(ty.id).vertex_count()}))
                .collect()
        }),
        "stat_edge_number" => body.resolve_edge_groups(scope).map(|groups| {
            groups.iter().map(|group| json!({"e_type": group.name, "count": group.count_edges(&snapshot)})).collect()
        }),
        "stat_vertex_attr" => body.resolve_vertex_types(scope).and_then(|types| {
            body.format_summaries(
                "v_type",
                types.iter().map(|ty| (&*ty.name, compute_vertex_statistics(&snapshot, ty, context))),
            )
        }),
        "stat_edge_attr" => body.resolve_edge_groups(scope).and_then(|groups| {
            if groups.iter().all(EdgeGroup::has_no_endpoint_pairs) {
                return Err(Error::invalid("No valid edge for the input edge type."));
            }
            body.format_summaries(
                "e_type",
                groups.iter().map(|group| (group.name, group.compute_statistics(&snapshot, context))),
            )
        }),
        unknown_name => {
            return Err(ApiError::from_message(format_args!("There is no built-in function '{unknown_name}'.")));
        }
    };
    results.map(|results| ApiResponse::from_results(scope.version(), "", &results)).map_err(|error| {
        match error.kind() {
            ErrorKind::UnknownType => ApiError::from(error).with_code("GSQL-7004"),
            _ => error.into(),
        }
    })
}

impl BuiltinRequestBody {
    fn resolve_vertex_types<'a>(&self, scope: Scope<'a>) -> Result<Vec<&'a VertexType>> {
        if filter_wildcard(&self.from_type).or(filter_wildcard(&self.to_type)).is_some() {
            return Err(Error::invalid(format!("{} takes neither from_type nor to_type.", self.function)));
        }
        filter_wildcard(&self.r#type)
            .map_or_else(|| Ok(scope.vertex_types().collect()), |name| Ok(vec![scope.get_vertex_type(&name)?]))
    }

    fn resolve_edge_groups<'a>(&self, scope: Scope<'a>) -> Result<Vec<EdgeGroup<'a>>> {
        let [edge_type, source_type, target_type] = [&self.r#type, &self.from_type, &self.to_type].map(filter_wildcard);
        EdgeRange { edge_type, source_type, target_type, ..EdgeRange::default() }.group_by_edge_name(scope)
    }

    /// Clients detect a type without summarizable attributes by the substring "is skip".
    fn format_summaries<'a>(
        &self,
        key: &str,
        types: impl Iterator<Item = (&'a str, Result<Map<String, Json>>)>,
    ) -> Result<Json> {
        let types = types.filter(|(_, attributes)| !attributes.as_ref().is_ok_and(Map::is_empty));
        let rows: Vec<_> = types
            .map(|(name, summary)| summary.map(|summary| json!({key: name, "attributes": summary})))
            .try_collect()?;
        if rows.is_empty() {
            return Err(Error::invalid(format!(
                "{} is skipped: the type is empty, or no attribute is a number, a time or a BOOL.",
                self.function
            )));
        }
        Ok(rows.into())
    }
}
