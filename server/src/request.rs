//! The parsed request that a handler receives.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::RawPathParams;
use axum::http::request::Parts;
use itertools::Itertools;
use oncilla_query::accounts::Principal;
use oncilla_query::storage::Type;
use oncilla_query::{Context, Database, Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::Server;
use crate::body_schema::validate_keys;
use crate::response::{ApiError, ApiResponse, HandlerResult, Outcome};
use crate::settings::Settings;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) server: Arc<Server>,
    /// The names of the query parameters that the route applies, and of those that it ignores.
    pub(crate) declared_parameters: [&'static [&'static str]; 2],
    pub(crate) parts: Parts,
    pub(crate) settings: Settings,
    /// The decoded path parameters.
    path_parameters: Vec<(String, String)>,
    /// The pairs of the query string, decoded and in order. Keys may repeat.
    pub(crate) query_parameters: Vec<(String, String)>,
    pub(crate) body: Bytes,
    /// The context with the principal's permissions, and without a deadline.
    pub(crate) context: Context,
    /// Set while the request is executed inline, where it blocks a tokio thread.
    pub(crate) inline_timeout: Option<Duration>,
    principal: Result<Principal>,
}

impl Request {
    pub(crate) fn new(
        server: Arc<Server>,
        declared_parameters: [&'static [&'static str]; 2],
        parts: Parts,
        path_parameters: &RawPathParams,
        settings: Settings,
        principal: Result<Principal>,
    ) -> Self {
        let path_parameters = path_parameters.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let query_parameters =
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Self {
            server,
            declared_parameters,
            parts,
            settings,
            path_parameters,
            query_parameters,
            body: Bytes::new(),
            context: Principal::anonymous().create_context(),
            inline_timeout: None,
            principal,
        }
    }

    /// Fails only on a route that does not require authentication.
    pub(crate) fn get_principal(&self) -> Result<&Principal> {
        self.principal.as_ref().map_err(Clone::clone)
    }

    pub(crate) fn database(&self) -> &Database {
        &self.server.database
    }

    pub(crate) fn get_path_parameter(&self, name: &str) -> Option<&str> {
        self.path_parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the graph in the path, or else the query parameter `graph`.
    pub(crate) fn get_graph_name(&self) -> Result<&str> {
        self.get_path_parameter("graph")
            .or(self.get_query_parameter("graph"))
            .ok_or_else(|| Error::new(ErrorKind::UnknownGraph, "The request names no graph."))
    }

    /// Selects the database's only graph, as if the path named it.
    pub(crate) fn infer_graph(&mut self) -> Result<()> {
        let snapshot = self.database().snapshot();
        let graph = snapshot.schema().graphs().exactly_one().map_err(|_| {
            Error::new(ErrorKind::UnknownGraph, "The path must name a graph unless the database has exactly one.")
        })?;
        self.path_parameters.push(("graph".into(), graph.name.clone()));
        Ok(())
    }

    /// Returns the last value of the query parameter `name`, unless it is empty.
    pub(crate) fn get_query_parameter(&self, name: &str) -> Option<&str> {
        self.query_parameters
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
            .filter(|value| !value.is_empty())
    }

    /// Returns the value of the query parameter `name`, and fails if it is missing.
    pub(crate) fn get_required_parameter(&self, name: &str) -> Result<&str> {
        self.get_query_parameter(name).ok_or_else(|| Error::invalid(format!("The option '{name}' is missing.")))
    }

    /// Returns all values of the repeatable query parameter `name`.
    pub(crate) fn get_parameter_values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.query_parameters.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Returns the values of the query parameter `name`, which may be repeated or comma-separated.
    pub(crate) fn get_parameter_list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get_parameter_values(name)
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// Parses the query parameter `name` as `ty`.
    pub(crate) fn parse_query_parameter<T: oncilla_query::storage::Element>(
        &self,
        name: &str,
        ty: &Type,
    ) -> Result<Option<T>> {
        let to_argument_error =
            |error: Error| error.with_context(format_args!("Option '{name}'")).with_kind(ErrorKind::InvalidArgument);
        if self.get_parameter_values(name).any(str::is_empty) {
            return Err(to_argument_error(Error::invalid(format!("Expected a value of type {ty}."))));
        }
        self.get_query_parameter(name)
            .map(|text| ty.parse(text).map(|value| value.to()).map_err(to_argument_error))
            .transpose()
    }

    pub(crate) fn parse_bool_parameter(&self, name: &str) -> Result<bool> {
        Ok(self.parse_query_parameter(name, &Type::Bool)?.unwrap_or(false))
    }

    pub(crate) fn get_header(&self, name: &str) -> Option<&str> {
        self.parts.headers.get(name)?.to_str().ok()
    }

    /// Returns the timeout that the request specifies, if any.
    pub(crate) fn get_requested_timeout(&self) -> Option<Duration> {
        self.settings.timeout
    }

    /// Returns the request's timeout, or else the server's default query timeout.
    pub(crate) fn get_query_timeout(&self) -> Duration {
        self.get_requested_timeout().unwrap_or(self.server.options.query_timeout)
    }

    /// Creates the context for a query, with the query timeout.
    pub(crate) fn create_query_context(&self) -> Context {
        let timeout = self.get_query_timeout();
        self.context.with_timeout(self.inline_timeout.map_or(timeout, |inline_timeout| inline_timeout.min(timeout)))
    }

    /// Creates the context for a load or a script, which has a timeout only if the request specifies one.
    pub(crate) fn create_load_context(&self) -> Context {
        self.apply_timeout(self.context.clone())
    }

    /// `context` with the request's timeout, if it sets one.
    pub(crate) fn apply_timeout(&self, context: Context) -> Context {
        self.get_requested_timeout().map(|timeout| context.with_timeout(timeout)).unwrap_or(context)
    }

    /// Returns the response, or an error if it exceeds `RESPONSE-LIMIT`. An error must mean that nothing was written,
    /// so a query checks the limit before it commits, and the acknowledgment of any other write is exempt.
    pub(crate) fn apply_response_limit(&self, result: HandlerResult) -> ApiResponse {
        let response = result.unwrap_or_else(ApiResponse::from);
        if response.outcome != Outcome::Success || self.context.has_side_effects() {
            return response;
        }
        self.context
            .check_response_size(response.body.len())
            .map_or_else(|error| ApiError::from(error).into(), |()| response)
    }

    pub(crate) fn get_body_text(&self) -> Result<&str> {
        str::from_utf8(&self.body).map_err(|cause| Error::invalid(format!("The body is not UTF-8: {cause}.")))
    }

    /// Parses the body as JSON, regardless of its content type. Fails on a key that `T` lacks.
    pub(crate) fn parse_json_body<T: DeserializeOwned + JsonSchema>(&self) -> Result<T> {
        let body = Some(self.body.trim_ascii()).filter(|body| !body.is_empty()).unwrap_or(b"{}");
        let json = serde_json::from_slice(body).map_err(oncilla_query::json::malformed_json_error)?;
        validate_keys::<T>(&json)?;
        serde_json::from_value(json).map_err(oncilla_query::json::malformed_json_error)
    }
}
