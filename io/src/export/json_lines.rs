//! Formats rows as JSON Lines. The other formats also use this JSON for collections and tuples.

use oncilla_storage::{Column, Type, Value};
use serde::{Serialize, Serializer};

use super::table::Table;

/// Unlike a query response, it keeps full precision, and writes a non-finite float as a string.
struct LosslessJson<'a>(&'a Type, &'a Value);

impl Serialize for LosslessJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(Type::Int, &Value::Int(number)) => serializer.serialize_i64(number),
            Self(_, &Value::UInt(number)) => serializer.serialize_u64(number),
            Self(_, &Value::Float(float)) if float.is_finite() => serializer.serialize_f32(float),
            Self(_, &Value::Double(float)) if float.is_finite() => serializer.serialize_f64(float),
            Self(_, &Value::Bool(boolean)) => serializer.serialize_bool(boolean),
            Self(_, Value::Str(text)) => serializer.serialize_str(text),
            Self(Type::List(item_type), Value::List(items)) => {
                serializer.collect_seq(items.iter().map(|element| LosslessJson(item_type, element)))
            }
            Self(Type::Set(item_type), Value::Set(items)) => {
                serializer.collect_seq(items.iter().map(|element| LosslessJson(item_type, element)))
            }
            Self(Type::Map(key_type, item_type), Value::Map(entries)) => {
                serializer.collect_map(entries.iter().map(|(entry_key, entry_value)| {
                    (key_type.display_value(entry_key).to_string(), LosslessJson(item_type, entry_value))
                }))
            }
            Self(Type::Tuple(tuple), Value::Tuple(field_values)) => serializer.collect_map(
                tuple
                    .fields
                    .iter()
                    .zip(field_values.iter())
                    .map(|((name, ty), field_value)| (name, LosslessJson(ty, field_value))),
            ),
            Self(ty, value) => serializer.collect_str(&ty.display_value(value)),
        }
    }
}

pub(super) fn format_json(ty: &Type, value: &Value) -> String {
    serde_json::to_string(&LosslessJson(ty, value)).expect("map keys are serialized as strings")
}

pub(super) fn format_rows(table: &Table, columns: &[Column]) -> Vec<u8> {
    let (mut output, mut values) = (Vec::new(), Vec::new());
    for row in 0..columns[0].len() {
        values.clear();
        values.extend(columns.iter().map(|column| column.get(row)));
        let entries = table.columns.iter().zip(&values).map(|((name, ty), value)| (name, LosslessJson(ty, value)));
        serde_json::Serializer::new(&mut output).collect_map(entries).expect("map keys are serialized as strings");
        output.push(b'\n');
    }
    output
}
