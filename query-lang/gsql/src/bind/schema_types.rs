//! Adds the definitions of vertex and edge types to the schema.

use itertools::Itertools;
use oncilla_storage::{
    Attribute, EdgeType, EdgeTypeId, Error, KeyStyle, Result, Schema, Scope, Type, VertexType, VertexTypeId,
    bail_invalid,
};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{AttributeDef, CommandKind, EdgeDef, Name, PairDef, Setting, TypeExpr, VertexDef};

use super::settings::{check_option_keys, find_setting, get_bool_setting};
use crate::bind::{BindContext, BindResult, Binder, WithSpan};
use crate::source::parse_stored_command;

pub(crate) fn bind_attributes(
    definitions: &[AttributeDef],
    scope: Scope<'_>,
    source: &str,
) -> BindResult<Vec<Attribute>> {
    let mut binder = Binder::new(BindContext::without_queries(source, scope));
    let bind_attribute = |AttributeDef { name, ty, default }: &AttributeDef| {
        let mut attribute = Attribute::new(
            &name.text,
            if ty.name.eq_ignore_case("fixed_binary") { Type::Str } else { binder.bind_type(ty)? },
        );
        if let Some(default) = default {
            attribute.default = binder.bind_attribute_default(default, &attribute.ty)?;
        }
        Ok(attribute)
    };
    definitions.iter().map(bind_attribute).collect()
}

/// Adds `TYPEDEF definition name` to `schema`. Fails unless it is an accumulator type that refers to no alias.
pub fn add_type_alias(schema: &mut Schema, name: &Name, definition: &TypeExpr, source: &str) -> BindResult<()> {
    // An alias is bound again at each use, so aliases that named each other could expand exponentially or in a cycle.
    let mut stack = vec![definition];
    while let Some(type_expr) = stack.pop() {
        if type_expr.name.text == name.text || schema.type_aliases().contains_key(&type_expr.name.text) {
            return Err(Diagnostic::new(
                type_expr.span,
                "A TYPEDEF outside a query can refer to tuples, but not to aliases.",
            ));
        }
        stack.extend(type_expr.arguments.iter().map(|(argument, _)| argument));
    }
    let ty = Binder::new(BindContext::without_queries(source, schema.get_scope(None).with_span(name.span)?))
        .bind_type(definition)?;
    if ty.as_accumulator().is_none() {
        return Err(Diagnostic::new(
            definition.span,
            "A TYPEDEF outside a query defines a tuple or an accumulator type.",
        ));
    }
    schema
        .add_type_alias(&name.text, &format!("TYPEDEF {} {}", &source[definition.span.to_range()], name.text))
        .with_span(name.span)
}

/// The type that a stored `TYPEDEF` defines.
pub(crate) fn bind_type_alias(definition: &str, scope: Scope<'_>) -> Result<Type> {
    let CommandKind::CreateTypeAlias(_, ty) = parse_stored_command(definition)? else {
        bail_invalid!("The stored type alias is not a TYPEDEF: {definition}")
    };
    let mut schema = scope.schema.clone();
    scope.schema.type_aliases().keys().try_for_each(|alias| schema.drop_tuple(alias))?;
    let result = Binder::new(BindContext::without_queries(definition, schema.get_scope(None)?)).bind_type(&ty);
    result.map_err(|diagnostic| Error::invalid(diagnostic.message).with_context(definition))
}

/// Options of a vertex type that are shown with it, and change no result.
pub(crate) const INFORMATIONAL_OPTIONS: [&str; 2] = ["STATS", "TAGGABLE"];

/// Adds a vertex type to `schema`, local to `graph` if that is set. Fails if `definition` is invalid.
pub fn add_vertex_type(
    schema: &mut Schema,
    graph: Option<&str>,
    definition: &VertexDef,
    source: &str,
) -> BindResult<VertexTypeId> {
    let (span, scope) = (definition.name.span, schema.get_scope(graph).with_span(definition.name.span)?);
    check_option_keys(&definition.options, &[&["PRIMARY_ID_AS_ATTRIBUTE"], &INFORMATIONAL_OPTIONS[..]].concat())?;
    let primary_id = bind_attributes(definition.primary_id.as_slice(), scope, source)?.pop();
    let mut ty = VertexType::new(
        &definition.name.text,
        Attribute::new("", Type::Str),
        bind_attributes(&definition.attributes, scope, source)?,
    );
    ty.key = definition.primary_key.iter().map(|key_part| key_part.text.clone()).collect();
    match (primary_id, &definition.primary_key[..]) {
        (Some(id), []) => {
            if get_bool_setting(&definition.options, "primary_id_as_attribute")? {
                ty.key.push(id.name.clone());
                ty.attributes.insert(0, id.clone());
            }
            ty.primary_id = id;
        }
        (None, [key_name]) => {
            (ty.key_style, ty.primary_id) = (
                KeyStyle::PrimaryKey,
                ty.attributes[ty.get_attribute_position(&key_name.text).with_span(key_name.span)?].clone(),
            )
        }
        (None, [_, _, ..]) => {
            (ty.key_style, ty.primary_id.name) = (KeyStyle::PrimaryKey, format!("({})", ty.key.join(",")))
        }
        _ => return Err(Diagnostic::new(span, "A vertex type needs one PRIMARY_ID or PRIMARY KEY.")),
    }
    ty.owner = graph.map(str::to_owned);
    ty.options =
        definition.options.iter().map(|Setting { key, value }| (key.text.to_uppercase(), value.text.clone())).collect();
    schema.add_vertex_type(ty).with_span(span)
}

pub(crate) fn bind_endpoint_pairs(
    definitions: &[PairDef],
    scope: Scope<'_>,
) -> BindResult<Vec<(VertexTypeId, VertexTypeId)>> {
    let resolve_types = |names: &[Name]| -> BindResult<Vec<_>> {
        match names {
            [] => Ok(scope.vertex_types().map(|ty| ty.id).collect()),
            _ => names.iter().map(|name| Ok(scope.get_vertex_type(&name.text).with_span(name.span)?.id)).collect(),
        }
    };
    definitions
        .iter()
        .map(|pair| Ok(resolve_types(&pair.from)?.into_iter().cartesian_product(resolve_types(&pair.to)?)))
        .flatten_ok()
        .collect()
}

/// Adds an edge type to `schema`, local to `graph` if that is set. Fails if `definition` is invalid.
pub fn add_edge_type(
    schema: &mut Schema,
    graph: Option<&str>,
    definition: &EdgeDef,
    source: &str,
) -> BindResult<EdgeTypeId> {
    let scope = schema.get_scope(graph).with_span(definition.name.span)?;
    let all_attributes = [
        bind_attributes(&definition.discriminators, scope, source)?,
        bind_attributes(&definition.attributes, scope, source)?,
    ]
    .concat();
    let mut ty = EdgeType::new(
        &definition.name.text,
        definition.is_directed,
        bind_endpoint_pairs(&definition.pairs, scope)?,
        all_attributes,
    );
    (ty.owner, ty.discriminator_count) = (graph.map(str::to_owned), definition.discriminators.len());
    check_option_keys(&definition.options, &["REVERSE_EDGE", "DERIVED"])?;
    ty.is_derived = get_bool_setting(&definition.options, "derived")?;
    ty.reverse_name = find_setting(&definition.options, "reverse_edge").map(|name| name.text.clone());
    schema.add_edge_type(ty).with_span(definition.name.span)
}
