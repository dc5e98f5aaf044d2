//! The JSON Schemas of request and response bodies, derived from Rust types.

pub(crate) mod components;

use components::{Envelope, ResultsEnvelope};
use itertools::Itertools;
use oncilla_query::{Error, ErrorKind, Result};
use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value as Json;

/// The format of a request or response body.
#[derive(Clone, Copy)]
pub(crate) enum BodySchema {
    Text,
    /// A streamed download.
    File,
    Json(fn(&mut SchemaGenerator) -> Schema),
}

/// The schema of `T` without an envelope.
pub(crate) const fn create_json_schema<T: JsonSchema>() -> BodySchema {
    BodySchema::Json(SchemaGenerator::subschema_for::<T>)
}

/// An envelope with the fields of `T` beside `error` and `message`.
pub(crate) const fn create_envelope_schema<T: JsonSchema>() -> BodySchema {
    create_json_schema::<Envelope<T>>()
}

/// An envelope whose `results` is `T`.
pub(crate) const fn create_results_schema<T: JsonSchema>() -> BodySchema {
    create_envelope_schema::<ResultsEnvelope<T>>()
}

impl BodySchema {
    /// The JSON Schema, or `None` unless the body is JSON. Adds the components that it refers to to `generator`.
    pub(crate) fn generate_schema(self, generator: &mut SchemaGenerator) -> Option<Json> {
        let Self::Json(generate_schema) = self else { return None };
        let mut schema = generate_schema(generator);
        apply_object_conventions(&mut schema);
        Some(schema.into())
    }
}

/// A generator whose references point to the components of an OpenAPI document.
pub(crate) fn create_generator() -> SchemaGenerator {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    settings.with_transform(apply_object_conventions).into_generator()
}

/// Applies the API's two conventions: a struct has no unlisted keys, and an optional key is omitted instead of null.
fn apply_object_conventions(schema: &mut Schema) {
    let required_keys = schema.get("required").and_then(Json::as_array).cloned().unwrap_or_default();
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        for (_, property) in properties.iter_mut().filter(|(key, _)| !required_keys.iter().any(|name| name == *key)) {
            remove_null(property);
        }
        schema.ensure_object().entry("additionalProperties").or_insert(false.into());
    }
    transform_subschemas(&mut apply_object_conventions, schema);
}

fn remove_null(schema: &mut Json) {
    let Json::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| keyword != "default" || !value.is_null());
    if let Some(Json::Array(types)) = keywords.get_mut("type") {
        types.retain(|ty| ty != "null");
        if let [ty] = &types[..] {
            keywords["type"] = ty.clone();
        }
    }
    if let Some(Json::Array(alternatives)) = keywords.get_mut("anyOf") {
        alternatives.retain(|alternative| alternative["type"] != "null");
    }
}

/// Fails if `body` has a key, at any depth, that `T` lacks. Unlike `deny_unknown_fields`, it suggests a similar key.
pub(crate) fn validate_keys<T: JsonSchema>(body: &Json) -> Result<()> {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    validate_keys_against(settings.into_generator().subschema_for::<T>().as_value(), body)
}

fn validate_keys_against(schema: &Json, value: &Json) -> Result<()> {
    match value {
        Json::Array(items) if let Some(schema) = schema.get("items") => {
            items.iter().try_for_each(|item| validate_keys_against(schema, item))
        }
        Json::Object(entries) if let Json::Object(properties) = &schema["properties"] => {
            entries.iter().try_for_each(|(key, value)| {
                let Some(schema) = properties.get(key) else {
                    let message =
                        format!("Unknown JSON key '{key}'. Expected one of: {}.", properties.keys().join(", "));
                    return Err(Error::new(ErrorKind::InvalidArgument, message)
                        .with_suggestion(key, properties.keys().map(String::as_str)));
                };
                validate_keys_against(schema, value)
            })
        }
        _ => Ok(()),
    }
}
