//! Text formats of values: plain, CSV and JSON.

pub mod csv;
pub mod json;

use itertools::Itertools;
use oncilla_storage::{Snapshot, Type, Value};

use crate::types::{convert_value, get_item_type, get_value_type};

/// Formats `value` as plain text. The items of a collection, and the fields of a tuple, are joined by spaces.
pub(crate) fn format_value(snapshot: &Snapshot, ty: &Type, value: &Value) -> String {
    match (ty, value) {
        _ if get_value_type(ty) != *ty => {
            format_value(snapshot, &get_value_type(ty), &convert_value(value.clone(), ty, &get_value_type(ty)))
        }
        _ if let Some(length) = crate::types::get_bit_length(ty) => crate::bitset::format_bits(value, length),
        (Type::JsonObject | Type::JsonArray, _) => json::write::to_json_string(snapshot, ty, value),
        (_, &Value::Vertex(vertex)) => snapshot.display_id(vertex).to_string(),
        (_, Value::Edge(edge)) => {
            format!("{} {}", snapshot.display_id(edge.source()), snapshot.display_id(edge.target()))
        }
        (Type::Tuple(tuple), _) => tuple
            .fields
            .iter()
            .zip(value.as_slice())
            .map(|(field, field_value)| format_value(snapshot, &field.1, field_value))
            .join(" "),
        _ if let Some(element_type) = get_item_type(ty) => {
            value.elements().map(|element| format_value(snapshot, &element_type, &element)).join(" ")
        }
        _ => ty.display_value(value).to_string(),
    }
}
