//! Parses the arguments of a query from the URL and the body.

use std::collections::BTreeMap;

use oncilla_query::storage::Type;
use oncilla_query::{Error, ErrorKind, Parameter, QuerySignature, Result};
use serde_json::{Map, Value as Json, json};

use crate::request::Request;

pub(super) fn parse_body_arguments(request: &Request) -> Result<Map<String, Json>> {
    let mut body: Map<String, Json> = request.parse_json_body()?;
    if request.get_header("x-user-agent") == Some("pyTigerGraph") {
        body.values_mut().for_each(unescape_percent_signs);
    }
    Ok(body)
}

/// pyTigerGraph matches this error message, and then retries with the id in the URL.
pub(super) fn reject_bare_vertex_ids(body: &Map<String, Json>, signature: &QuerySignature) -> Result<()> {
    let is_bare_vertex_id = |parameter: &&Parameter| {
        matches!(parameter.ty, Type::Vertex(_))
            && body.get(&parameter.name).is_some_and(|value| value.is_string() || value.is_number())
    };
    signature.parameters.iter().find(is_bare_vertex_id).map_or(Ok(()), |Parameter { name, .. }| {
        let message = format!(r#"'id' is not found in the VERTEX parameter '{name}'. Write {{"id": ...}}."#);
        Err(Error::new(ErrorKind::InvalidArgument, message))
    })
}

/// pyTigerGraph writes `%` as `%25` in a string argument, a list item and a vertex id, but not in a map.
fn unescape_percent_signs(argument: &mut Json) {
    match argument {
        // A string with any other `%` did not pass through that encoder.
        Json::String(text) if text.split('%').skip(1).all(|suffix| suffix.starts_with("25")) => {
            *text = text.replace("%25", "%");
        }
        Json::Array(items) => items.iter_mut().filter(|item| !item.is_array()).for_each(unescape_percent_signs),
        Json::Object(vertex) => vertex.get_mut("id").into_iter().for_each(unescape_percent_signs),
        _ => {}
    }
}

/// The URL entries of one parameter: `p=a&p=b`, `p.type=T`, `p[0]=a` and `p[0].type=T`.
#[derive(Default)]
struct UrlArgument<'a> {
    /// The key-value pairs, in order.
    values: Vec<(&'a str, &'a str)>,
    /// The vertex types, by the key of the value.
    types: BTreeMap<&'a str, &'a str>,
}

/// Skips the route's own query parameters, unless the query declares a parameter of the same name.
pub(super) fn parse_url_arguments(request: &Request, signature: &QuerySignature) -> Result<Map<String, Json>> {
    let mut arguments_by_name: BTreeMap<&str, UrlArgument<'_>> = BTreeMap::new();
    let find_type = |name: &str| {
        signature.parameters.iter().find(|parameter| parameter.name == name).map(|declaration| &declaration.ty)
    };
    for (key, value) in &request.query_parameters {
        let value_key = key.strip_suffix(".type").unwrap_or(key);
        let name = strip_index(value_key);
        let is_route_parameter =
            request.declared_parameters.into_iter().flatten().any(|declared_name| declared_name == key);
        if is_route_parameter && find_type(name).is_none() {
            continue;
        }
        let url_argument = arguments_by_name.entry(name).or_default();
        if value_key == key {
            url_argument.values.push((key, value));
        } else if find_type(name).is_some_and(|ty| !matches!(ty.get_element_type().unwrap_or(ty), Type::Vertex(_))) {
            let message = format!("'{key}' is invalid, because parameter '{name}' is not a vertex.");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        } else if url_argument.types.insert(value_key, value).is_some_and(|previous_type| previous_type != value) {
            let message = format!("'{key}' has conflicting values. Write {name}[0]=...&{name}[0].type=... instead.");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
    }
    let convert_argument = |(name, UrlArgument { values, types }): (&str, UrlArgument<'_>)| {
        let ty = find_type(name);
        let convert_item = |&(key, value): &(&str, &str)| match types.get(key).or(types.get(name)) {
            Some(vertex_type) => json!({"id": value, "type": vertex_type}),
            None => value.into(),
        };
        let value = match &values[..] {
            _ if ty.is_none_or(|ty| ty.get_element_type().is_some()) => values.iter().map(convert_item).collect(),
            [] => Json::Null,
            [entry] => convert_item(entry),
            _ => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    format!("Parameter '{name}' takes one value, but is given {}.", values.len()),
                ));
            }
        };
        Ok((name.to_owned(), value))
    };
    arguments_by_name.into_iter().map(convert_argument).collect()
}

/// Converts `p[0]` to `p`. Any other key is returned unchanged.
fn strip_index(key: &str) -> &str {
    let name_and_index = key.strip_suffix(']').and_then(|key| key.split_once('['));
    name_and_index.filter(|(_, index)| index.parse::<usize>().is_ok()).map_or(key, |(name, _)| name)
}
