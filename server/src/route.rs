//! One entry of the route table: its handler, and what it accepts and returns.

use axum::http::Method;

use crate::body_schema::components::NoFields;
use crate::body_schema::{BodySchema, create_envelope_schema};
use crate::middleware::Access;
use crate::request::Request;
use crate::response::HandlerResult;

#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) methods: &'static [&'static str],
    /// The path template. A name in braces matches one segment.
    pub(crate) path: &'static str,
    pub(crate) handler: fn(&Request) -> HandlerResult,
    /// Whether the handler has no side effects, and respects the request's `inline_timeout`.
    pub(crate) is_retryable: fn(&Request) -> bool,
    pub(crate) access: Access,
    pub(crate) summary: &'static str,
    /// The query parameters that take effect. One that is neither here nor in `ignored_parameters` is an error.
    pub(crate) query_parameters: &'static [&'static str],
    /// The `query_parameters` that may occur several times.
    pub(crate) repeatable_parameters: &'static [&'static str],
    /// Parameters of TigerGraph's API that cannot change a result here. `name=value` accepts only that value.
    pub(crate) ignored_parameters: &'static [&'static str],
    /// Whether the handler validates the query parameters instead, because they are a query's arguments.
    pub(crate) has_dynamic_parameters: bool,
    /// Whether GET can change state, which rules out HEAD.
    pub(crate) has_side_effects: bool,
    /// Whether the handler detects and decompresses gzip and zstd.
    pub(crate) can_decompress_body: bool,
    /// Whether the route applies to the database's only graph.
    pub(crate) should_infer_graph: bool,
    pub(crate) request_schema: Option<BodySchema>,
    pub(crate) response_schema: BodySchema,
}

impl Route {
    /// Returns the static name of `method`. HEAD is routed to GET handlers, and so is not in `methods`.
    pub(crate) fn get_method_name(&self, method: &Method) -> &'static str {
        self.methods.iter().find(|&&name| name == method).unwrap_or(&"HEAD")
    }

    pub(crate) const fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    pub(crate) const fn with_retry_predicate(self, is_retryable: fn(&Request) -> bool) -> Self {
        Self { is_retryable, ..self }
    }

    pub(crate) const fn with_summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(crate) const fn with_query_parameters(self, query_parameters: &'static [&'static str]) -> Self {
        Self { query_parameters, ..self }
    }

    pub(crate) const fn with_repeatable_parameters(self, repeatable_parameters: &'static [&'static str]) -> Self {
        Self { repeatable_parameters, ..self }
    }

    pub(crate) const fn with_ignored_parameters(self, ignored_parameters: &'static [&'static str]) -> Self {
        Self { ignored_parameters, ..self }
    }

    pub(crate) const fn with_dynamic_parameters(self) -> Self {
        Self { has_dynamic_parameters: true, ..self }
    }

    pub(crate) const fn with_side_effects(self) -> Self {
        Self { has_side_effects: true, ..self }
    }

    pub(crate) const fn with_compressed_body(self) -> Self {
        Self { can_decompress_body: true, ..self }
    }

    pub(crate) const fn with_request_schema(self, request_schema: BodySchema) -> Self {
        Self { request_schema: Some(request_schema), ..self }
    }

    pub(crate) const fn with_response_schema(self, response_schema: BodySchema) -> Self {
        Self { response_schema, ..self }
    }
}

pub(crate) const fn create_route(
    methods: &'static [&'static str],
    path: &'static str,
    handler: fn(&Request) -> HandlerResult,
) -> Route {
    let response_schema = create_envelope_schema::<NoFields>();
    Route {
        methods,
        path,
        handler,
        is_retryable: |_| false,
        access: Access::Graph,
        summary: "",
        query_parameters: &[],
        repeatable_parameters: &[],
        ignored_parameters: &[],
        has_dynamic_parameters: false,
        has_side_effects: false,
        can_decompress_body: false,
        should_infer_graph: false,
        request_schema: None,
        response_schema,
    }
}
