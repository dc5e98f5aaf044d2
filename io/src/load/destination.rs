//! `TO ... VALUES (...)`, bound to a schema.

use oncilla_exec::UpsertPrecondition;
use oncilla_functions::resolve_operation;
use oncilla_gsql::{BindResult, WithSpan};
use oncilla_plan::{ColumnMapping, MappingTarget};
use oncilla_storage::{EdgeTypeDirection, Type, VertexTypeId, WriteOp};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, ElementKind, ExprKind, LoadTarget, TypedValue};

use super::options::{check_keys, parse_precondition};
use super::values::{Token, TokenBinder, ValueSource, parse_separator_literal};

pub(crate) struct Destination {
    pub(super) filter: Option<Token>,
    pub(super) precondition: UpsertPrecondition,
    pub(super) sink: Sink,
}

pub(crate) enum Sink {
    Graph(GraphSink),
    TempTable { name: String, columns: Vec<String>, values: Vec<TempTableValue> },
}

/// Writes or deletes vertices or edges of one type.
pub(crate) struct GraphSink {
    pub(super) type_name: String,
    /// `None` for vertices.
    pub(super) edge_direction: Option<EdgeTypeDirection>,
    /// One vertex, or the endpoints of an edge. A deletion may omit the target.
    pub(super) endpoints: Vec<Endpoint>,
    pub(super) discriminators: Vec<ValueSource>,
    pub(super) attributes: Vec<(usize, WriteOp, ValueSource)>,
    pub(super) is_delete: bool,
}

pub(crate) struct Endpoint {
    pub(super) id: ValueSource,
    pub(super) ty: Result<VertexTypeId, Token>,
}

/// An expression that produces columns of a temp table.
pub(crate) enum TempTableValue {
    Single(Token),
    /// One row for each substring of the token. The optional inner separator splits it into the specified column count.
    Flatten(Token, String, Option<(String, usize)>),
    /// One row for each item of a JSON array, with one column for each key path, if any.
    FlattenJson(Token, Vec<Vec<String>>),
}

impl Destination {
    /// Returns one destination, except for `DELETE EDGE *`, which expands to each edge type between its endpoint types.
    pub(super) fn bind_all(
        ast_destination: &ast::Destination,
        precondition: UpsertPrecondition,
        binder: &mut TokenBinder<'_>,
    ) -> BindResult<Vec<Self>> {
        let (scope, LoadTarget::Delete(ElementKind::Edge, None)) = (binder.scope, &ast_destination.target) else {
            return Ok(vec![Self::new(ast_destination, precondition, binder)?]);
        };
        let resolve_endpoint_type =
            |endpoint: &TypedValue| match endpoint.vertex_type.as_ref().and_then(|ty| ty.as_name()) {
                Some(name) => Ok(scope.get_vertex_type(name).with_span(endpoint.expr.span)?.id),
                None => Err(Diagnostic::new(
                    endpoint.expr.span,
                    "DELETE EDGE * needs the name of a vertex type after each id.",
                )),
            };
        let endpoints =
            ast_destination.values.iter().take(2).map(resolve_endpoint_type).collect::<BindResult<Vec<_>>>()?;
        let has_matching_endpoints = |ty: &&oncilla_storage::EdgeType| {
            scope
                .adjacency_keys(ty.get_forward_direction())
                .any(|adjacency_key| [adjacency_key.source, adjacency_key.target].starts_with(&endpoints))
        };
        let bind_for_edge_type = |ty: &oncilla_storage::EdgeType| {
            let name = ast::Name { text: ty.name.clone(), span: ast_destination.span };
            Self::new(
                &ast::Destination {
                    target: LoadTarget::Delete(ElementKind::Edge, Some(name)),
                    ..ast_destination.clone()
                },
                precondition,
                binder,
            )
        };
        scope.edge_types().filter(has_matching_endpoints).map(bind_for_edge_type).collect()
    }

    pub(super) fn has_precondition(&self) -> bool {
        self.precondition.vertex_must_exist.is_some() || self.precondition.endpoints_must_exist.contains(&true)
    }

    /// `precondition` is the statement's default, which `OPTION` overrides.
    fn new(
        ast_destination: &ast::Destination,
        precondition: UpsertPrecondition,
        binder: &mut TokenBinder<'_>,
    ) -> BindResult<Self> {
        let (scope, values) = (binder.scope, &ast_destination.values[..]);
        let (option_keys, endpoint_count): (&[_], _) = match ast_destination.target {
            LoadTarget::Upsert(ElementKind::Vertex, _) | LoadTarget::Vector { .. } => (&["NEW_VERTEX_ONLY"], 0),
            LoadTarget::Upsert(ElementKind::Edge, _) => (&["VERTEX_MUST_EXIST"], 2),
            LoadTarget::Delete(ElementKind::Edge, _) => (&[], 2),
            _ => (&[], 0),
        };
        check_keys(&ast_destination.options, option_keys, "OPTION key")?;
        // `$1 $2` parses as a value and its vertex type, so a missing comma would shift the later values.
        let mut extra_types = values.iter().skip(endpoint_count).filter_map(|value| value.vertex_type.as_ref());
        if let Some(extra_type) =
            extra_types.find(|ty| ty.as_name().and_then(|name| scope.find_vertex_type(name)).is_none())
        {
            return Err(Diagnostic::new(
                extra_type.span,
                "Expected a comma. Only the endpoints of an edge have a vertex type.",
            ));
        }
        let sink = match &ast_destination.target {
            LoadTarget::TempTable(name, columns) => {
                let values = values
                    .iter()
                    .map(|value| TempTableValue::new(&value.expr, binder))
                    .collect::<BindResult<Vec<_>>>()?;
                if values.iter().map(TempTableValue::get_column_count).sum::<usize>() != columns.len() {
                    return Err(Diagnostic::new(
                        ast_destination.span,
                        format!("The number of values does not match the {} columns of the table.", columns.len()),
                    ));
                }
                Sink::TempTable {
                    name: name.text.clone(),
                    columns: columns.iter().map(|column| column.text.clone()).collect(),
                    values,
                }
            }
            LoadTarget::Upsert(kind, name) => {
                match kind {
                    ElementKind::Vertex => scope.get_vertex_type(&name.text).map(drop).with_span(name.span)?,
                    ElementKind::Edge => scope.get_edge(&name.text).map(drop).with_span(name.span)?,
                }
                Sink::Graph(GraphSink::new(
                    &name.text,
                    ColumnMapping::new(scope, &name.text, None, values.len()).with_span(ast_destination.span)?,
                    values,
                    binder,
                )?)
            }
            LoadTarget::Vector { attribute, vertex_type } => {
                let columns = ["PRIMARY_ID".to_owned(), attribute.text.clone()];
                let column_mapping = ColumnMapping::new(scope, &vertex_type.text, Some(&columns), values.len())
                    .with_span(ast_destination.span)?;
                let mut graph_sink = GraphSink::new(&vertex_type.text, column_mapping, values, binder)?;
                graph_sink
                    .attributes
                    .iter_mut()
                    .filter(|(_, op, _)| *op == WriteOp::Append)
                    .for_each(|(_, op, _)| *op = WriteOp::Set);
                Sink::Graph(graph_sink)
            }
            LoadTarget::Delete(_, None) => {
                return Err(Diagnostic::new(ast_destination.span, "Specify the vertex type to delete."));
            }
            LoadTarget::Delete(kind, Some(name)) => Sink::Graph(GraphSink::bind_delete(*kind, name, values, binder)?),
        };
        let filter = ast_destination.filter.as_ref().map(|condition| binder.bind_condition(condition)).transpose()?;
        Ok(Self { filter, precondition: parse_precondition(&ast_destination.options, precondition)?, sink })
    }
}

impl GraphSink {
    fn new(
        name: &str,
        column_mapping: ColumnMapping,
        values: &[TypedValue],
        binder: &mut TokenBinder<'_>,
    ) -> BindResult<Self> {
        let (edge_direction, endpoints, discriminators) = match &column_mapping.target {
            MappingTarget::Vertex { ty, id } => {
                let mut id_parts = id
                    .iter()
                    .map(|&index| binder.bind_value_source(&values[index].expr))
                    .collect::<BindResult<Vec<_>>>()?;
                (
                    None,
                    vec![Endpoint {
                        id: if id_parts.len() == 1 { id_parts.remove(0) } else { ValueSource::Parts(id_parts) },
                        ty: Ok(*ty),
                    }],
                    Vec::new(),
                )
            }
            MappingTarget::Edge { edge_direction, endpoints, discriminators } => {
                let endpoints = [0, 1]
                    .into_iter()
                    .map(|endpoint_index| {
                        Endpoint::new(&values[endpoints[endpoint_index]], *edge_direction, endpoint_index, binder)
                    })
                    .collect::<BindResult<_>>()?;
                (
                    Some(*edge_direction),
                    endpoints,
                    discriminators
                        .iter()
                        .map(|&index| binder.bind_value_source(&values[index].expr))
                        .collect::<BindResult<_>>()?,
                )
            }
        };
        let mut attributes = Vec::new();
        for &(attribute_index, index) in &column_mapping.attributes {
            let attribute = &column_mapping.get_attributes(binder.scope.schema)[attribute_index];
            let (op, value) = parse_reducer(&values[index].expr, &attribute.ty)?;
            let op = resolve_operation(op, attribute).with_span(values[index].expr.span)?;
            match binder.bind_value_source(value)? {
                ValueSource::Skip => {}
                source => attributes.push((attribute_index, op, source)),
            }
        }
        Ok(Self { type_name: name.to_owned(), edge_direction, endpoints, discriminators, attributes, is_delete: false })
    }

    fn bind_delete(
        kind: ElementKind,
        name: &ast::Name,
        values: &[TypedValue],
        binder: &mut TokenBinder<'_>,
    ) -> BindResult<Self> {
        let (scope, (endpoints, discriminator_values)) = (binder.scope, values.split_at(values.len().min(2)));
        let (edge_direction, endpoints) = match kind {
            ElementKind::Vertex => {
                let id = ValueSource::Parts(
                    values
                        .iter()
                        .map(|typed_value| binder.bind_value_source(&typed_value.expr))
                        .collect::<BindResult<_>>()?,
                );
                (None, vec![Endpoint { id, ty: Ok(scope.get_vertex_type(&name.text).with_span(name.span)?.id) }])
            }
            ElementKind::Edge => {
                let edge_direction = scope.get_edge(&name.text).with_span(name.span)?;
                if discriminator_values.len() > scope.schema.get_edge_type(edge_direction.edge_type).discriminator_count
                {
                    return Err(Diagnostic::new(
                        discriminator_values[0].expr.span,
                        "Too many values. An edge is identified by its endpoints and its discriminators.",
                    ));
                }
                (
                    Some(edge_direction),
                    endpoints
                        .iter()
                        .enumerate()
                        .map(|(endpoint_index, endpoint)| {
                            Endpoint::new(endpoint, edge_direction, endpoint_index, binder)
                        })
                        .collect::<BindResult<_>>()?,
                )
            }
        };
        let discriminators = discriminator_values
            .iter()
            .filter(|_| edge_direction.is_some())
            .map(|typed_value| binder.bind_value_source(&typed_value.expr))
            .collect::<BindResult<_>>()?;
        Ok(Self {
            type_name: name.text.clone(),
            edge_direction,
            endpoints,
            discriminators,
            attributes: Vec::new(),
            is_delete: true,
        })
    }
}

impl Endpoint {
    fn new(
        ast_value: &TypedValue,
        edge_direction: EdgeTypeDirection,
        endpoint_index: usize,
        binder: &mut TokenBinder<'_>,
    ) -> BindResult<Self> {
        let scope = binder.scope;
        let ty = match &ast_value.vertex_type {
            None => Ok(ColumnMapping::infer_endpoint_type(
                scope,
                if endpoint_index == 0 { edge_direction } else { edge_direction.reversed() },
                endpoint_index,
            )
            .with_span(ast_value.expr.span)?
            .id),
            Some(ty) if let Some(name) = ty.as_name() => Ok(scope.get_vertex_type(name).with_span(ty.span)?.id),
            Some(field) => Err(binder.bind_token(field)?),
        };
        Ok(Self { id: binder.bind_value_source(&ast_value.expr)?, ty })
    }
}

/// Returns the operation that combines a loaded value with the stored one, and the expression inside REDUCE.
fn parse_reducer<'w>(ast_expr: &'w ast::Expr, ty: &Type) -> BindResult<(WriteOp, &'w ast::Expr)> {
    use WriteOp::*;
    let Some(reduce) = ast_expr.as_call_of("reduce") else {
        return Ok((if ty.is_scalar() { Set } else { Append }, ast_expr));
    };
    let reducers = [
        ("add", Add),
        ("min", Min),
        ("max", Max),
        ("and", And),
        ("or", Or),
        ("overwrite", Set),
        ("ignore_if_exists", IgnoreIfExists),
    ];
    let reducer = reducers.into_iter().find_map(|(name, op)| {
        let [call] = &reduce.arguments[..] else { return None };
        let [value] = &call.as_call_of(name)?.arguments[..] else { return None };
        Some((op, value))
    });
    match reducer {
        Some((op, value)) if op.is_applicable_to(ty) => Ok((op, value)),
        Some(_) => Err(Diagnostic::new(ast_expr.span, format!("This reducer does not apply to {ty}."))),
        None => Err(Diagnostic::new(
            ast_expr.span,
            "REDUCE takes add, min, max, and, or, overwrite or ignore_if_exists of one value.",
        )),
    }
}

impl TempTableValue {
    fn new(ast_expr: &ast::Expr, binder: &mut TokenBinder<'_>) -> BindResult<Self> {
        let parse_key_path = |key: &ast::Expr| match &key.kind {
            ExprKind::Column(ast::ColumnRef::Named(keys)) => Ok(keys.clone()),
            _ => Err(Diagnostic::new(key.span, "Expected a key such as $\"name\".")),
        };
        if let Some([array, keys @ ..]) = ast_expr.as_call_of("flatten_json_array").map(|call| &call.arguments[..]) {
            return Ok(Self::FlattenJson(
                binder.bind_token(array)?,
                keys.iter().map(parse_key_path).collect::<BindResult<_>>()?,
            ));
        }
        match ast_expr.as_call_of("flatten").map(|call| &call.arguments[..]) {
            None => binder.bind_token(ast_expr).map(Self::Single),
            Some([token, row_separator, ast::Expr { kind: ExprKind::Integer(1), .. }]) => {
                Ok(Self::Flatten(binder.bind_token(token)?, parse_separator_literal(row_separator)?, None))
            }
            Some([token, row_separator, column_separator, ast::Expr { kind: ExprKind::Integer(column_count), .. }]) => {
                Ok(Self::Flatten(
                    binder.bind_token(token)?,
                    parse_separator_literal(row_separator)?,
                    Some((parse_separator_literal(column_separator)?, (*column_count).min(u16::MAX.into()) as usize)),
                ))
            }
            Some(_) => Err(Diagnostic::new(
                ast_expr.span,
                "Write flatten(token, separator, 1), or flatten(token, separator, inner separator, column count).",
            )),
        }
    }

    fn get_column_count(&self) -> usize {
        match self {
            Self::Single(_) | Self::Flatten(_, _, None) => 1,
            Self::Flatten(_, _, Some((_, column_count))) => *column_count,
            Self::FlattenJson(_, keys) => keys.len().max(1),
        }
    }
}
