//! A server whose every response is validated against its OpenAPI description.

use std::cell::RefCell;
use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value as Json;

use crate::support::Server;

pub(crate) struct OpenApiValidator {
    pub(crate) server: Server,
    pub(crate) description: Json,
    /// The operations that have succeeded, as `get /path/{name}`.
    pub(crate) covered_operations: RefCell<BTreeSet<String>>,
}

impl OpenApiValidator {
    pub(crate) fn new(server: Server) -> Self {
        Self {
            description: server.fetch_envelope("GET", "/openapi.json", ""),
            server,
            covered_operations: RefCell::default(),
        }
    }

    /// `request` is a method, a URL and an optional body, separated by spaces. A plain-text response becomes a string.
    pub(crate) fn send(&self, request: &str, headers: &[(&str, &str)]) -> Json {
        let (method, url, body) = format!("{request} ").splitn(3, ' ').map(str::to_owned).collect_tuple().unwrap();
        let (status, text) = self.server.send(&method, &url, headers, body.trim_end_matches(' '));
        let (method, segments) = (method.to_lowercase(), url.split('?').next().unwrap().split('/').collect_vec());
        let matches_url = |path: &&String| {
            path.split('/').count() == segments.len()
                && path.split('/').zip(&segments).all(|(template_segment, segment)| {
                    template_segment == *segment || template_segment.starts_with('{')
                })
        };
        let paths = self.description["paths"].as_object().unwrap();
        let path = paths.keys().filter(matches_url).min_by_key(|path| path.matches('{').count()).expect(request);
        let content = &paths[path][&method]["responses"][if status == 200 { "200" } else { "default" }]["content"];
        let response = match content.get("application/json") {
            Some(json) => {
                let response = serde_json::from_str(&text).unwrap();
                assert!(self.is_valid(&json["schema"], &response), "{request} is not as described: {response}");
                response
            }
            None if content.is_object() => Json::String(text),
            None => panic!("{request} is not described"),
        };
        if response["error"] != true {
            self.covered_operations.borrow_mut().insert(format!("{method} {path}"));
        }
        response
    }

    pub(crate) fn expect_success(&self, request: &str) -> Json {
        let response = self.send(request, &[]);
        assert!(response["error"] != true, "{request}: {response}");
        response
    }

    pub(crate) fn get_results(&self, request: &str) -> Json {
        self.expect_success(request)["results"].take()
    }

    pub(crate) fn expect_error(&self, request: &str, expected: &str) {
        let response = self.send(request, &[]);
        assert!(
            response["error"] == true && response["message"].as_str().unwrap().contains(expected),
            "{request}: {response}"
        );
    }

    /// Validates `value` with the subset of JSON Schema that the description uses. Any other keyword fails the test.
    pub(crate) fn is_valid(&self, schema: &Json, value: &Json) -> bool {
        let Json::Object(rules) = schema else { return schema == true };
        let to_array = |rule: &Json| rule.as_array().cloned().unwrap_or_else(|| vec![rule.clone()]);
        let get_entries = || value.as_object().into_iter().flatten();
        rules.iter().all(|(keyword, rule)| match keyword.as_str() {
            "$ref" => self.is_valid(self.description.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
            "anyOf" => to_array(rule).iter().any(|subschema| self.is_valid(subschema, value)),
            "allOf" => to_array(rule).iter().all(|subschema| self.is_valid(subschema, value)),
            "const" => rule == value,
            "minimum" => value.as_f64().is_none_or(|number| number >= rule.as_f64().unwrap()),
            // Annotations, which do not constrain a value.
            "description" | "default" | "format" => true,
            "type" => to_array(rule).iter().any(|ty| has_type(value, ty.as_str().unwrap())),
            "items" => value.as_array().into_iter().flatten().all(|item| self.is_valid(rule, item)),
            "required" => to_array(rule).iter().all(|key| value.get(key.as_str().unwrap()).is_some()),
            "properties" => get_entries()
                .all(|(key, value)| rule.get(key).is_none_or(|property_schema| self.is_valid(property_schema, value))),
            "additionalProperties" => {
                get_entries().all(|(key, value)| schema["properties"].get(key).is_some() || self.is_valid(rule, value))
            }
            unknown_keyword => panic!("unknown keyword {unknown_keyword}"),
        })
    }
}

fn has_type(value: &Json, ty: &str) -> bool {
    match value {
        Json::Null => ty == "null",
        Json::Bool(_) => ty == "boolean",
        Json::Number(number) => ty == "number" || (ty == "integer" && !number.is_f64()),
        Json::String(_) => ty == "string",
        Json::Array(_) => ty == "array",
        Json::Object(_) => ty == "object",
    }
}
