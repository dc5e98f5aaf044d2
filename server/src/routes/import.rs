//! The route that imports an uploaded file.

use oncilla_query::Error;
use oncilla_query::load::LocaleFormat;
use oncilla_query::load::import::{self, DataSource};
use oncilla_query::storage::Type;
use serde_json::json;

use super::loading::report_to_json;
use super::{POST, Route, create_route};
use crate::body_schema::BodySchema::Text;
use crate::body_schema::components::ImportResult;
use crate::body_schema::create_results_schema;
use crate::middleware::Access;
use crate::request::Request;
use crate::request_registry;
use crate::response::ApiResponse;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] =
    &[create_route(POST, "/api/import/{graph}", |request| request_registry::track_request(request, import_file))
        .with_access(Access::User)
        .with_summary("Infer a schema and a loading job for the body, a file of `kind` edges or vertices, and load it")
        .with_query_parameters(&[
            "kind",
            "name",
            "vertex_type",
            "edge_type",
            "directed",
            "dry_run",
            "id",
            "source",
            "target",
            "header",
            "separator",
            "encoding",
            "decimal",
            "date_order",
        ])
        .with_compressed_body()
        .with_request_schema(Text)
        .with_response_schema(create_results_schema::<ImportResult>())];

fn import_file(request: &Request) -> HandlerResult {
    let (get_parameter, kind) =
        (|name| request.get_query_parameter(name).map(str::to_owned), request.get_required_parameter("kind")?);
    let sources = vec![DataSource::Upload(request.get_query_parameter("name").unwrap_or(kind), &request.body)];
    let (vertices, edges) = match kind {
        "vertices" => (sources, Vec::new()),
        "edges" => (Vec::new(), sources),
        _ => return Err(Error::invalid("The option 'kind' must be edges or vertices.").into()),
    };
    let import_request = import::ImportRequest {
        graph: request.get_graph_name()?.to_owned(),
        vertices,
        edges,
        vertex_types: get_parameter("vertex_type").into_iter().collect(),
        edge_types: get_parameter("edge_type").into_iter().collect(),
        is_directed: request.parse_query_parameter("directed", &Type::Bool)?,
        id_column: get_parameter("id"),
        source_column: get_parameter("source"),
        target_column: get_parameter("target"),
        has_header: request.parse_query_parameter("header", &Type::Bool)?,
        separator: get_parameter("separator"),
        encoding: get_parameter("encoding"),
        locale_format: LocaleFormat::new(
            request.get_query_parameter("decimal"),
            request.get_query_parameter("date_order"),
        )?,
    };
    let (database, context, is_dry_run) =
        (request.database(), &request.create_load_context(), request.parse_bool_parameter("dry_run")?);
    let plan = database.plan_import(&import_request, context)?;
    let mut results = json!({"script": plan.format_script(), "notes": plan.notices});
    if !is_dry_run {
        // GraphML is read once for its nodes, and once for its edges.
        let reports = database.import(&plan, context)?.into_iter();
        results["statistics"] = report_to_json(
            &reports.reduce(|merged_report, report| merged_report.into_merged(report)).unwrap_or_default(),
        );
    }
    let version = database.snapshot().schema().get_graph(&import_request.graph).map_or(0, |scope| scope.version());
    Ok(ApiResponse::from_results(version, "", &results))
}
