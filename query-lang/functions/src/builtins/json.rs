//! JSON values. An object is stored as a map and an array as a list, of dynamically typed values.

use oncilla_storage::{Error, Result, Type, Value, bail_invalid};
use serde_json::Value as Json;

use super::FunctionImpl::{Fallible, Infallible};
use super::{FunctionEntry, to_int_value};
use crate::call_context::CallContext;
use crate::format::json::read::to_dynamic_value;
use crate::types::{check_conversion, convert_value};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("parse_json_object(text STRING) JSONOBJECT", "The object parsed from `text`", Fallible(parse_json)),
    ("parse_json_array(text STRING) JSONARRAY", "The array parsed from `text`", Fallible(parse_json)),
    (".containsKey(object JSONOBJECT, key STRING) BOOL", "Whether the object has the key",
        Infallible(|_, args| args[0].contains(&args[1]).into())),
    (".getInt(object JSONOBJECT, key STRING) INT", "The key's value; an error if it is missing or of another type",
        Fallible(get_json_member)),
    (".getDouble(object JSONOBJECT, key STRING) DOUBLE", "As `getInt`, for a DOUBLE", Fallible(get_json_member)),
    (".getBool(object JSONOBJECT, key STRING) BOOL", "As `getInt`, for a BOOL", Fallible(get_json_member)),
    (".getString(object JSONOBJECT, key STRING) STRING", "As `getInt`, for a STRING", Fallible(get_json_member)),
    (".getJsonObject(object JSONOBJECT, key STRING) JSONOBJECT", "As `getInt`, for an object",
        Fallible(get_json_member)),
    (".getJsonArray(object JSONOBJECT, key STRING) JSONARRAY", "As `getInt`, for an array", Fallible(get_json_member)),
    (".size(array JSONARRAY) INT", "The number of items", Infallible(|_, args| to_int_value(args[0].size()))),
    (".getInt(array JSONARRAY, index INT) INT", "The item at the index; an error if it is missing or of another type",
        Fallible(get_json_member)),
    (".getDouble(array JSONARRAY, index INT) DOUBLE", "As `getInt`, for a DOUBLE", Fallible(get_json_member)),
    (".getBool(array JSONARRAY, index INT) BOOL", "As `getInt`, for a BOOL", Fallible(get_json_member)),
    (".getString(array JSONARRAY, index INT) STRING", "As `getInt`, for a STRING", Fallible(get_json_member)),
    (".getJsonObject(array JSONARRAY, index INT) JSONOBJECT", "As `getInt`, for an object", Fallible(get_json_member)),
    (".getJsonArray(array JSONARRAY, index INT) JSONARRAY", "As `getInt`, for an array", Fallible(get_json_member)),
];

fn parse_json(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let (text, ty) = (args[0].as_str(), call.result_type);
    let create_parse_error =
        |cause: String| Error::invalid(format!("Runtime Error: {text:.80} cannot be parsed as {ty}{cause}."));
    let json: Json = serde_json::from_str(text).map_err(|error| create_parse_error(format!(": {error}")))?;
    cast_json_value(&to_dynamic_value(&json), ty).ok_or_else(|| create_parse_error(String::new()))
}

fn cast_json_value(value: &Value, ty: &Type) -> Option<Value> {
    match (value, ty) {
        (Value::Int(_) | Value::UInt(_), Type::Int | Type::Double) => {
            check_conversion(value, ty).ok().map(|()| convert_value(value.clone(), &Type::Int, ty))
        }
        (Value::Double(_), Type::Double) | (Value::Bool(_), Type::Bool) | (Value::Str(_), Type::Str) => {
            Some(value.clone())
        }
        (Value::Map(_), Type::JsonObject) | (Value::List(_), Type::JsonArray) => Some(value.clone()),
        _ => None,
    }
}

fn get_json_member(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let member = match &args[0] {
        Value::Map(entries) => entries.get(&args[1]),
        array => array.as_slice().get(args[1].to::<i64>() as usize),
    };
    let (key, ty) = (call.operands.get_argument_type(1).display_value(&args[1]), call.result_type);
    let Some(member) = member else {
        bail_invalid!("Runtime Error: the {} has no value at '{key}'.", call.operands.get_argument_type(0))
    };
    cast_json_value(member, ty)
        .ok_or_else(|| Error::invalid(format!("Runtime Error: the JSON value at '{key}' is not {ty}.")))
}
