//! The route that streams an export.

use oncilla_query::export::Format;

use super::streaming::{BINARY_MEDIA_TYPE, BodyWriter, start_download};
use super::{GET, Route, create_route};
use crate::body_schema::BodySchema;
use crate::request::Request;
use crate::response::HandlerResult;

pub(super) const ROUTES: &[Route] = &[create_route(GET, "/api/export/{graph}", stream_export)
    .with_summary("Stream one `type` in the `format` csv, parquet or jsonl, or the whole graph as graphml")
    .with_query_parameters(&["type", "format", "bundle"])
    .with_response_schema(BodySchema::File)];

fn stream_export(request: &Request) -> HandlerResult {
    let (format, is_bundle) = (
        request.get_query_parameter("format").unwrap_or("csv").parse::<Format>()?,
        request.parse_bool_parameter("bundle")?,
    );
    start_download(request, |context| {
        let mut export = request.database().export(request.get_graph_name()?, format, context)?;
        if request.get_query_parameter("type").is_some() || (!is_bundle && format != Format::GraphMl) {
            export = export.select_table(request.get_required_parameter("type")?)?;
        }
        let (media_type, file_name) = if is_bundle {
            (BINARY_MEDIA_TYPE, "export".into())
        } else {
            (format.media_type(), export.list_file_names().remove(0))
        };
        Ok((
            media_type,
            file_name,
            move |writer: &mut BodyWriter| {
                if is_bundle { export.write_bundle(writer) } else { export.write_file(0, writer) }
            },
        ))
    })
}
