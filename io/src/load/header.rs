//! Detects whether the first line of an upload is a header.

use std::borrow::Cow;

use oncilla_storage::{Schema, Type};
use oncilla_syntax::ast::ColumnRef;

use super::csv_parser::find_column_index;
use super::destination::Sink;
use super::job::Statement;
use super::values::{Token, ValueSource};

const ID_COLUMN_NAMES: [&str; 13] = [
    "id",
    "primary_id",
    "from",
    "to",
    "source",
    "target",
    "src",
    "dst",
    "tgt",
    "from_id",
    "to_id",
    "source_id",
    "target_id",
];

/// `line` is a header if every field that `statement` reads is a known name, or every typed field fails to parse.
pub(super) fn is_header(statement: &Statement, line: &[Cow<'_, str>], schema: &Schema) -> bool {
    let (mut candidate_names, mut typed_sources) = (Vec::from(ID_COLUMN_NAMES), Vec::<(&ValueSource, &Type)>::new());
    candidate_names.extend(statement.header.iter().flatten().map(String::as_str));
    for destination in &statement.destinations {
        let Sink::Graph(sink) = &destination.sink else { continue };
        let endpoints = sink
            .endpoints
            .iter()
            .filter_map(|endpoint| Some((&endpoint.id, schema.get_vertex_type(endpoint.ty.ok()?))));
        candidate_names.extend(endpoints.clone().flat_map(|(_, ty)| [&*ty.name, &ty.primary_id.name]));
        typed_sources.extend(endpoints.clone().map(|(id, ty)| (id, &ty.primary_id.ty)));
        let get_vertex_attributes = || endpoints.clone().next().map_or(&[][..], |(_, ty)| &ty.attributes);
        let attributes = sink.edge_direction.map_or_else(get_vertex_attributes, |edge_direction| {
            &schema.get_edge_type(edge_direction.edge_type).attributes
        });
        candidate_names.extend(attributes.iter().map(|attribute| &*attribute.name));
        typed_sources.extend(
            sink.attributes.iter().map(|(attribute_index, _, source)| (source, &attributes[*attribute_index].ty)),
        );
    }
    let get_field = |column: &ColumnRef| match (column, &statement.header) {
        (ColumnRef::Position(index), _) => line.get(*index),
        (ColumnRef::Named(keys), Some(header)) => line.get(find_column_index(header, &keys[0]).ok()?),
        _ => None,
    };
    let read_columns = statement.fields.iter().filter(|column| !matches!(column, ColumnRef::System(_)));
    // A named column can be resolved only through a header.
    let is_header_required =
        statement.header.is_none() && read_columns.clone().any(|column| matches!(column, ColumnRef::Named(_)));
    let has_only_names = read_columns
        .clone()
        .all(|column| get_field(column).is_some_and(|text| find_column_index(&candidate_names, text).is_ok()));
    let mut parse_failures = typed_sources
        .into_iter()
        .filter(|(_, ty)| ty.is_scalar() && **ty != Type::Str)
        .filter_map(|(source, ty)| match source {
            ValueSource::Token(Token::Field(slot)) => get_field(&statement.fields[*slot])
                .filter(|text| !text.trim().is_empty())
                .map(|text| ty.parse(text).is_err()),
            _ => None,
        });
    is_header_required
        || has_only_names
        || parse_failures.next() == Some(true) && parse_failures.all(|has_failed| has_failed)
}
