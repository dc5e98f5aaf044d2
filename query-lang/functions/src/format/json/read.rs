//! Converts JSON to values.

use std::borrow::Cow;

use oncilla_storage::{
    DATETIME_RANGE, Error, ErrorKind, Result, Scope, Snapshot, Type, Value, VertexType, VertexTypeId, bail_invalid,
};
use serde_json::Value as Json;

use crate::mutation::VertexKey;
use crate::types::{convert_value, get_value_type};

/// Replaces each bare `NaN` in `json` with `null`. Python writes `NaN` for a missing number.
pub fn replace_json_nan(json: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memmem::find(json, b"NaN").is_none() {
        return json.into();
    }
    let (mut output, mut is_in_string, mut is_escaped) = (Vec::with_capacity(json.len()), false, false);
    for &byte in json {
        (is_in_string, is_escaped) = (is_in_string != (byte == b'"' && !is_escaped), byte == b'\\' && !is_escaped);
        output.push(byte);
        if !is_in_string && output.ends_with(b"NaN") {
            output.splice(output.len() - 3.., *b"null");
        }
    }
    output.into()
}

/// Converts `json` to the representation of JSONOBJECT and JSONARRAY.
pub(crate) fn to_dynamic_value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => {
            let integer = number.as_i64().map(Value::Int).or(number.as_u64().map(Value::UInt));
            integer.unwrap_or_else(|| Value::Double(number.as_f64().unwrap_or(f64::NAN)))
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::new_list(items.iter().map(to_dynamic_value)),
        Json::Object(entries) => {
            Value::new_map(entries.iter().map(|(key, value)| (key.as_str().into(), to_dynamic_value(value))))
        }
    }
}

fn to_scalar_string(json: &Json) -> Option<Cow<'_, str>> {
    match json {
        Json::String(text) => Some(text.into()),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string().into()),
        _ => None,
    }
}

/// Converts `json` to type `ty`, and `null` to [`Value::Null`]. A string is accepted for any scalar, as in a URL.
/// Fails if `json` does not match `ty` or names an unknown vertex.
pub fn parse_json_value(json: &Json, ty: &Type, snapshot: &Snapshot, scope: Scope<'_>) -> Result<Value> {
    parse_with_vertex_resolver(json, ty, &|json, declared_type| resolve_vertex(json, declared_type, snapshot, scope))
}

/// Parses the JSON `text` as a value of the attribute type `ty`. Fails if it is malformed or does not match `ty`.
pub fn parse_json_attribute(text: &str, ty: &Type) -> Result<Value> {
    let json = parse_json_line(text).map_err(|cause| Error::invalid(format!("Invalid JSON: {cause}.")))?;
    parse_with_vertex_resolver(&json, ty, &|_, _| bail_invalid!("An attribute cannot hold a vertex."))
}

/// Parses one line of a JSON Lines file, accepting Python's bare `NaN`. Fails if it is otherwise malformed.
pub fn parse_json_line(text: &str) -> serde_json::Result<Json> {
    serde_json::from_str(text).or_else(|_| serde_json::from_slice(&replace_json_nan(text.as_bytes())))
}

fn parse_with_vertex_resolver(
    json: &Json,
    ty: &Type,
    vertex_resolver: &dyn Fn(&Json, Option<VertexTypeId>) -> Result<Value>,
) -> Result<Value> {
    let parse_nested = |json: &Json, ty: &Type| {
        parse_with_vertex_resolver(json, ty, vertex_resolver)
            .map(|value| if value.is_null() { ty.get_default_value() } else { value })
    };
    Ok(match (ty, json) {
        (_, Json::Null) => Value::Null,
        (Type::DateTime, Json::Number(number)) if number.as_i64().is_some_and(|n| !DATETIME_RANGE.contains(&n)) => {
            bail_invalid!("{number} is not a time in seconds since 1970. If it counts milliseconds, divide it by 1000.")
        }
        (Type::Accumulator(_), _) if get_value_type(ty) != *ty => {
            convert_value(parse_nested(json, &get_value_type(ty))?, &get_value_type(ty), ty)
        }
        (Type::File, Json::String(path)) => path.as_str().into(),
        (_, _)
            if ty.is_scalar()
                && let Some(text) = to_scalar_string(json) =>
        {
            ty.parse(&text)?
        }
        (Type::Vertex(declared_type), _) => vertex_resolver(json, *declared_type)?,
        (Type::JsonObject | Type::JsonArray, Json::String(text)) => {
            parse_nested(&serde_json::from_str(text).map_err(super::malformed_json_error)?, ty)?
        }
        (Type::JsonObject, Json::Object(_)) | (Type::JsonArray, Json::Array(_)) => to_dynamic_value(json),
        (Type::List(item_type) | Type::Set(item_type) | Type::Bag(item_type), _) => {
            let items = json
                .as_array()
                .map_or(std::slice::from_ref(json), Vec::as_slice)
                .iter()
                .map(|json_item| parse_nested(json_item, item_type));
            convert_value(Value::new_list(items.collect::<Result<Vec<_>>>()?), &Type::clone(item_type).into_list(), ty)
        }
        (Type::Map(key_type, value_type), Json::Object(object)) => {
            let entries = get_map_entries(object)?.into_iter().map(|(json_key, json_value)| {
                Ok((parse_nested(&json_key, key_type)?, parse_nested(json_value, value_type)?))
            });
            Value::new_map(entries.collect::<Result<Vec<_>>>()?)
        }
        (Type::Tuple(tuple), Json::Object(object)) => {
            let mut fields = ty.get_default_value().as_slice().to_vec();
            for (name, value) in get_map_entries(object)? {
                let Some(position) = name.as_str().and_then(|name| tuple.find_field(name)) else {
                    bail_invalid!("Tuple '{ty}' has no field {name}.")
                };
                fields[position] = parse_nested(value, &tuple.fields[position].1)?;
            }
            Value::new_tuple(fields)
        }
        (Type::Tuple(tuple), Json::Array(parts)) if parts.len() == tuple.fields.len() => Value::new_tuple(
            parts
                .iter()
                .zip(&tuple.fields)
                .map(|(part, (_, ty))| parse_nested(part, ty))
                .collect::<Result<Vec<_>>>()?,
        ),
        _ => bail_invalid!("{:.80} cannot be read as {ty}.", json.to_string()),
    })
}

/// The entries of `{"keylist": [], "valuelist": []}`, or else those of `object` itself.
fn get_map_entries(object: &serde_json::Map<String, Json>) -> Result<Vec<(Json, &Json)>> {
    let get_array = |name: &str| {
        object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).and_then(|(_, list)| list.as_array())
    };
    match get_array("keylist").zip(get_array("valuelist")) {
        Some(_) if object.len() > 2 => bail_invalid!("An object with keylist and valuelist cannot have other keys."),
        Some((keys, values)) if keys.len() != values.len() => bail_invalid!("keylist and valuelist differ in length."),
        Some((keys, values)) => Ok(keys.iter().cloned().zip(values).collect()),
        None => Ok(object.iter().map(|(key, value)| (key.as_str().into(), value)).collect()),
    }
}

/// Formats a primary id. A composite id may be an array of its parts in key order, or an object with them by name.
fn format_id(json: &Json, ty: &VertexType) -> Result<String> {
    let parts: Option<Vec<_>> = match json {
        Json::Array(parts) if parts.len() == ty.key.len() => parts.iter().map(to_scalar_string).collect(),
        Json::Object(parts) if parts.len() == ty.key.len() => {
            ty.key.iter().map(|name| to_scalar_string(parts.get(name)?)).collect()
        }
        _ => to_scalar_string(json).map(|id| vec![id]),
    };
    match parts.as_deref() {
        Some([id]) => Ok(id.to_string()),
        Some(parts) if ty.is_composite() => Ok(VertexKey::parse(ty, parts)?.id.as_str().to_owned()),
        _ if ty.is_composite() => {
            let key = ty.key.join(", ");
            bail_invalid!("{:.80} is not an id of vertex type '{}', whose key is ({key}).", json.to_string(), ty.name)
        }
        _ => bail_invalid!("{:.80} is not an id of vertex type '{}'.", json.to_string(), ty.name),
    }
}

/// Resolves a vertex given as an id, `{"id": ..., "type": ...}`, or `[id, type]`.
fn resolve_vertex(
    json: &Json,
    declared_type: Option<VertexTypeId>,
    snapshot: &Snapshot,
    scope: Scope<'_>,
) -> Result<Value> {
    let (id, type_name) = match json {
        Json::Object(parts) => (parts.get("id").unwrap_or(&Json::Null), parts.get("type").and_then(Json::as_str)),
        Json::Array(parts) if let [id, Json::String(ty)] = &parts[..] => (id, Some(ty.as_str())),
        id => (id, None),
    };
    if id.is_null() {
        bail_invalid!("'id' is not found in the VERTEX parameter {:.80}.", json.to_string());
    }
    if let Some(key) =
        json.as_object().into_iter().flat_map(|parts| parts.keys()).find(|key| *key != "id" && *key != "type")
    {
        return Err(
            Error::invalid(format!("Unknown key '{key}' in a VERTEX parameter.")).with_suggestion(key, ["id", "type"])
        );
    }
    let ty = match (declared_type.map(|ty| &**scope.schema.get_vertex_type(ty)), type_name) {
        (Some(declared_type), Some(type_name)) if declared_type.name != type_name => {
            bail_invalid!("The vertex must be of type '{}', not '{type_name}'.", declared_type.name)
        }
        (Some(declared_type), _) => declared_type,
        (None, Some(type_name)) => scope.get_vertex_type(type_name)?,
        (None, None) => {
            let Some(id) = to_scalar_string(id) else {
                bail_invalid!("The composite id {:.80} needs a \"type\".", id.to_string())
            };
            // Without a type, an id is enough if only one vertex has it.
            let mut candidates = scope.vertex_types().filter_map(|ty| snapshot.find_vertex(ty, &id).ok());
            return match (candidates.next(), candidates.next()) {
                (Some(vertex), None) => Ok(vertex.into()),
                (None, _) => Err(Error::new(ErrorKind::UnknownVertex, format!("No vertex has the id '{id}'."))),
                _ => bail_invalid!("Several vertices have the id '{id}'. Specify the vertex type."),
            };
        }
    };
    snapshot.find_vertex(ty, &format_id(id, ty)?).map(Value::from)
}
