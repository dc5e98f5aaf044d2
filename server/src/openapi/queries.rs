//! The OpenAPI path items of the built-in algorithms and the installed queries.

use itertools::Itertools;
use oncilla_query::catalog::{Catalog, Description, QueryMetadata};
use oncilla_query::json::to_json;
use oncilla_query::storage::{Schema, Snapshot, Type};
use oncilla_query::{Parameter, Result, algorithms};
use schemars::SchemaGenerator;
use serde_json::{Value as Json, json};

use super::{build_content, build_responses, list_path_parameters};
use crate::body_schema::components::{QueryResponse, Vertex, VertexArgument};
use crate::request::Request;

/// Formats `ty` in GSQL syntax.
pub(crate) fn format_type_name(ty: &Type, schema: &Schema) -> String {
    match (ty, ty.get_element_type()) {
        (Type::Vertex(Some(id)), _) => format!("VERTEX<{}>", schema.get_vertex_type(*id).name),
        (Type::VertexSet, _) => "SET<VERTEX>".into(),
        (Type::Void, _) => String::new(),
        (_, Some(element @ Type::Vertex(_))) => ty.to_string().replace("VERTEX", &format_type_name(element, schema)),
        _ => ty.to_string(),
    }
}

pub(super) fn add_query_paths(paths: &mut Json, request: &Request, generator: &mut SchemaGenerator) -> Result<()> {
    let (snapshot, principal) = (request.database().snapshot(), request.get_principal()?);
    for signature in algorithms::iter_signatures() {
        let parameters = signature
            .parameters
            .iter()
            .map(|parameter| (parameter.name.to_owned(), parameter.help.to_owned()))
            .collect();
        let description = Description { text: Some(signature.help.to_owned()), parameters };
        let (path, topic) =
            (format!("/restpp/query/{{graph}}/{}", signature.name), format!("{:?}", signature.category));
        paths[&path] = build_path_item(
            &path,
            &format!("Algorithms: {topic}"),
            &QueryMetadata::from_algorithm(signature),
            &description,
            &snapshot,
            generator,
        );
    }
    for graph in snapshot.schema().graphs().map(|graph| &graph.name).filter(|graph| principal.get_role(graph).is_some())
    {
        for query in Catalog::new(&snapshot, graph).list_queries().filter(|query| query.is_installed()) {
            if let Ok(metadata) = request.database().get_query_metadata(&snapshot, graph, query.name) {
                let (path, description) = (format!("/restpp/query/{graph}/{}", query.name), query.get_description());
                paths[&path] = build_path_item(
                    &path,
                    &format!("Queries of {graph}"),
                    &metadata,
                    &description,
                    &snapshot,
                    generator,
                );
            }
        }
    }
    Ok(())
}

fn build_path_item(
    path: &str,
    topic: &str,
    metadata: &QueryMetadata,
    description: &Description,
    snapshot: &Snapshot,
    generator: &mut SchemaGenerator,
) -> Json {
    let responses = build_responses(Some(build_result_schema(&metadata.prints, generator)), generator);
    let mut build_parameter_schema = |Parameter { name, ty, default }: &Parameter, is_in_url: bool| {
        let mut schema = build_argument_schema(ty, is_in_url, generator);
        schema["description"] =
            description.parameters.get(name).cloned().unwrap_or(format_type_name(ty, snapshot.schema())).into();
        if !default.is_null() {
            schema["default"] = to_json(snapshot, ty, default);
        }
        schema
    };
    let parameters = &metadata.signature.parameters;
    let url_parameters: Json = parameters
        .iter()
        .flat_map(|parameter| {
            let type_parameter = (parameter.ty.get_element_type().unwrap_or(&parameter.ty) == &Type::VERTEX).then(
                || json!({"name": format!("{}.type", parameter.name), "in": "query", "schema": {"type": "string"}}),
            );
            [json!({"name": parameter.name, "in": "query", "schema": build_parameter_schema(parameter, true)})]
                .into_iter()
                .chain(type_parameter)
        })
        .collect();
    let body_properties: Json =
        parameters.iter().map(|parameter| (&parameter.name, build_parameter_schema(parameter, false))).collect();
    let mut get_operation = json!({"tags": [topic], "summary": description.text.as_deref().unwrap_or_default()});
    get_operation["responses"] = responses;
    let mut post_operation = get_operation.clone();
    get_operation["parameters"] = url_parameters;
    post_operation["requestBody"] =
        json!({"content": build_content(Some(json!({"type": "object", "properties": body_properties})))});
    json!({"parameters": list_path_parameters(path).collect_vec(), "get": get_operation, "post": post_operation})
}

fn build_argument_schema(ty: &Type, is_in_url: bool, generator: &mut SchemaGenerator) -> Json {
    match (ty, ty.get_element_type()) {
        (Type::Vertex(_), _) if !is_in_url => generator.subschema_for::<VertexArgument>().into(),
        (_, Some(element)) => json!({"type": "array", "items": build_argument_schema(element, is_in_url, generator)}),
        (Type::Float | Type::Double, _) => json!({"type": "number"}),
        _ => build_value_schema(ty, generator),
    }
}

fn build_result_schema(prints: &[Vec<(String, Type)>], generator: &mut SchemaGenerator) -> Json {
    if prints.is_empty() {
        return generator.subschema_for::<QueryResponse>().into();
    }
    let alternatives = prints.iter().map(|entries| build_object_schema(entries, generator)).collect_vec();
    let results = json!({"type": "array", "items": {"anyOf": alternatives}});
    json!({"allOf": [generator.subschema_for::<QueryResponse>(),
        {"type": "object", "properties": {"results": results}}]})
}

fn build_object_schema(entries: &[(String, Type)], generator: &mut SchemaGenerator) -> Json {
    let properties: Json = entries.iter().map(|(key, ty)| (key, build_value_schema(ty, generator))).collect();
    json!({"type": "object", "properties": properties})
}

fn build_value_schema(ty: &Type, generator: &mut SchemaGenerator) -> Json {
    match ty {
        Type::Int | Type::UInt => json!({"type": "integer"}),
        // Infinities are serialized as strings, and DATETIME values in a collection as epoch seconds.
        Type::Float | Type::Double | Type::DateTime => json!({"type": ["number", "string"]}),
        Type::Bool => json!({"type": "boolean"}),
        Type::Str | Type::Vertex(_) => json!({"type": "string"}),
        Type::VertexSet => json!({"type": "array", "items": generator.subschema_for::<Vertex>()}),
        Type::List(element) | Type::Set(element) | Type::Bag(element) => {
            json!({"type": "array", "items": build_value_schema(element, generator)})
        }
        Type::Map(_, value) => json!({"type": "object", "additionalProperties": build_value_schema(value, generator)}),
        Type::Tuple(tuple) => build_object_schema(&tuple.fields, generator),
        _ => json!({}),
    }
}
