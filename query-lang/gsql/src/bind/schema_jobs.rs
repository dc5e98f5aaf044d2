//! The statements of a schema change job.

use itertools::Itertools;
use oncilla_storage::{Attribute, Result, Schema, Type, bail_invalid};
use oncilla_syntax::ast::{Alteration, ElementKind, Name, SchemaChange, Setting};
use oncilla_syntax::{Diagnostic, Span};

use super::schema_types::{
    INFORMATIONAL_OPTIONS, add_edge_type, add_vertex_type, bind_attributes, bind_endpoint_pairs,
};
use super::settings::{check_option_keys, find_setting, get_bool_setting};
use crate::bind::{BindResult, WithSpan};

/// Applies `change` to the local types of `graph`, or else to the global ones. Fails if it is invalid for `schema`.
pub fn apply_schema_change(
    schema: &mut Schema,
    graph: Option<&str>,
    change: &SchemaChange,
    span: Span,
    source: &str,
) -> BindResult<()> {
    match change {
        SchemaChange::AddVertex(definition) => add_vertex_type(schema, graph, definition, source).map(drop),
        SchemaChange::AddEdge(definition) => add_edge_type(schema, graph, definition, source).map(drop),
        SchemaChange::Drop(kind, names) => names.iter().try_for_each(|name| drop_type(schema, graph, *kind, name)),
        SchemaChange::DropTuples(names) => {
            names.iter().try_for_each(|name| schema.drop_tuple(&name.text).with_span(name.span))
        }
        SchemaChange::AddToGraph { kind, types, graph } => {
            types.iter().try_for_each(|name| set_graph_membership(schema, &graph.text, *kind, name, true))
        }
        SchemaChange::DropFromGraph { kind, types, graph } => {
            types.iter().try_for_each(|name| set_graph_membership(schema, &graph.text, *kind, name, false))
        }
        SchemaChange::Alter(kind, name, alteration) => {
            alter_type(schema, graph, (*kind, name), alteration, span, source)
        }
    }
}

/// Drops the type `name`. A global type that is dropped through `graph` is only removed from that graph.
pub fn drop_type(schema: &mut Schema, graph: Option<&str>, kind: ElementKind, name: &Name) -> BindResult<()> {
    let scope = schema.get_scope(graph).with_span(name.span)?;
    match kind {
        ElementKind::Vertex => {
            let ty = scope.get_vertex_type(&name.text).with_span(name.span)?;
            let (id, containing_graph) = (ty.id, graph.filter(|_| ty.owner.is_none()));
            match containing_graph {
                Some(graph) => schema.exclude_vertex_type(graph, id),
                None => schema.drop_vertex_type(id),
            }
        }
        ElementKind::Edge => {
            let id = scope.get_edge(&name.text).with_span(name.span)?.edge_type;
            match graph.filter(|_| schema.get_edge_type(id).owner.is_none()) {
                Some(graph) => schema.exclude_edge_type(graph, id),
                None => {
                    schema.drop_edge_type(id);
                    Ok(())
                }
            }
        }
    }
    .with_span(name.span)
}

/// Adds the global type `name` to `graph` if `is_member`, or else removes it. Fails if it is unknown or local.
pub fn set_graph_membership(
    schema: &mut Schema,
    graph: &str,
    kind: ElementKind,
    name: &Name,
    is_member: bool,
) -> BindResult<()> {
    let global_scope = schema.get_scope(None).with_span(name.span)?;
    match kind {
        _ if !is_member && !is_global_type(schema, graph, &name.text).with_span(name.span)? => {
            let message =
                "Only a global type can be removed from a graph. DROP without FROM GRAPH deletes a local one.";
            return Err(Diagnostic::new(name.span, message));
        }
        _ if !is_member => return drop_type(schema, Some(graph), kind, name),
        ElementKind::Vertex => global_scope
            .get_vertex_type(&name.text)
            .map(|ty| ty.id)
            .and_then(|id| schema.include_vertex_type(graph, id)),
        ElementKind::Edge => global_scope
            .get_edge(&name.text)
            .and_then(|edge_direction| schema.include_edge_type(graph, edge_direction.edge_type)),
    }
    .with_span(name.span)
}

/// Whether `name` is a global type in `graph`. An unknown name counts as global, and fails where it is resolved.
pub fn is_global_type(schema: &Schema, graph: &str, name: &str) -> Result<bool> {
    let scope = schema.get_graph(graph)?;
    let find_edge_owner =
        || scope.find_edge(name).map(|edge_direction| &schema.get_edge_type(edge_direction.edge_type).owner);
    Ok(scope.find_vertex_type(name).map(|ty| &ty.owner).or_else(find_edge_owner).is_none_or(Option::is_none))
}

/// Fails if a command that runs in `graph` would delete data of the type `name` that another graph shares.
pub fn check_not_shared(schema: &Schema, graph: Option<&str>, name: &str) -> Result<()> {
    let Some(graph) = graph else { return Ok(()) };
    let (scope, other_graphs) =
        (schema.get_graph(graph)?, schema.graphs().filter(|other_graph| other_graph.name != graph));
    let global_scope = schema.get_scope(None)?;
    let vertex_type = scope.find_vertex_type(name).or_else(|| global_scope.find_vertex_type(name)).map(|ty| ty.id);
    let edge_type =
        scope.find_edge(name).or_else(|| global_scope.find_edge(name)).map(|edge_direction| edge_direction.edge_type);
    let mut sharing_graphs = other_graphs.filter(|other_graph| {
        vertex_type.is_some_and(|id| other_graph.vertex_types.contains(&id))
            || edge_type.is_some_and(|id| other_graph.edge_types.contains(&id))
    });
    match sharing_graphs.by_ref().map(|other_graph| &other_graph.name).join(", ") {
        sharing_graphs if sharing_graphs.is_empty() => Ok(()),
        sharing_graphs => bail_invalid!(
            "Type '{name}' is global, and these graphs would lose its data too: {sharing_graphs}. \
             To change it for all graphs, run USE GLOBAL first and use a global command or job."
        ),
    }
}

fn create_vector_attribute(name: &Name, options: &[Setting]) -> BindResult<Attribute> {
    // The metric and the index type configure a search, and change no stored value.
    check_option_keys(options, &["DIMENSION", "METRIC", "INDEXTYPE", "DATATYPE"])?;
    if let Some(datatype) = find_setting(options, "datatype").filter(|datatype| !datatype.eq_ignore_case("float")) {
        return Err(Diagnostic::new(datatype.span, "The only DATATYPE of a vector attribute is FLOAT."));
    }
    let parse_dimension = |dimension: &Name| {
        let parsed_dimension = dimension.text.parse().ok().filter(|&dimension| dimension > 0);
        parsed_dimension.ok_or_else(|| Diagnostic::new(dimension.span, "DIMENSION must be a positive integer."))
    };
    let mut attribute = Attribute::new(&name.text, Type::Float.into_list());
    attribute.vector_dimension = find_setting(options, "dimension").map(parse_dimension).transpose()?;
    Ok(attribute)
}

fn alter_type(
    schema: &mut Schema,
    graph: Option<&str>,
    (kind, name): (ElementKind, &Name),
    alteration: &Alteration,
    span: Span,
    source: &str,
) -> BindResult<()> {
    let old_schema = schema.clone();
    let scope = old_schema.get_scope(graph).with_span(span)?;
    let (vertex, edge) = match kind {
        ElementKind::Vertex => (Some(scope.get_vertex_type(&name.text).with_span(name.span)?), None),
        ElementKind::Edge => {
            (None, Some(old_schema.get_edge_type(scope.get_edge(&name.text).with_span(name.span)?.edge_type)))
        }
    };
    let check_attributes_exist = |names: &[Name]| {
        let find_position = |name: &Name| {
            vertex
                .map(|ty| ty.get_attribute_position(&name.text))
                .or(edge.map(|ty| ty.get_attribute_position(&name.text)))
        };
        names.iter().try_for_each(|name| find_position(name).transpose().map(drop).with_span(name.span))
    };
    if matches!(alteration, Alteration::DropAttributes(_) | Alteration::DropPairs(_)) {
        check_not_shared(&old_schema, graph, &name.text).with_span(name.span)?;
    }
    let (added_attributes, dropped_names): (Vec<Attribute>, &[Name]) = match (alteration, edge) {
        (Alteration::AddAttributes(definition), _) => (bind_attributes(definition, scope, source)?, &[]),
        (Alteration::AddVector(name, options), _) => (vec![create_vector_attribute(name, options)?], &[]),
        (Alteration::DropAttributes(names), _) => check_attributes_exist(names).map(|()| (Vec::new(), &names[..]))?,
        // A scan gives the same result as an index.
        (Alteration::AddIndex(names), _) => return check_attributes_exist(names),
        (Alteration::DropIndex, _) => return Ok(()),
        (Alteration::Options(options), None) => return check_option_keys(options, &INFORMATIONAL_OPTIONS),
        (Alteration::Options(options), Some(edge)) => {
            check_option_keys(options, &["DERIVED"])?;
            let is_derived = get_bool_setting(options, "derived")?;
            return schema.alter_edge_type(edge.id, |ty| ty.is_derived = is_derived).with_span(span);
        }
        (Alteration::AddEndpoints { sources, targets, attributes }, Some(edge)) => {
            let (mut all_sources, mut all_targets): (Vec<_>, Vec<_>) = edge.pairs.iter().copied().unzip();
            let resolve_vertex_types = |names: &[Name]| -> BindResult<Vec<_>> {
                names.iter().map(|name| Ok(scope.get_vertex_type(&name.text).with_span(name.span)?.id)).collect()
            };
            let (sources, targets) = (resolve_vertex_types(sources)?, resolve_vertex_types(targets)?);
            all_sources.extend(&sources);
            all_targets.extend(&targets);
            let added_pairs = sources
                .into_iter()
                .cartesian_product(all_targets)
                .chain(all_sources.into_iter().cartesian_product(targets));
            schema.alter_edge_type(edge.id, |ty| ty.pairs.extend(added_pairs)).with_span(span)?;
            (bind_attributes(attributes, scope, source)?, &[])
        }
        (Alteration::AddPairs(definition), Some(edge)) => {
            let new_pairs = bind_endpoint_pairs(definition, scope)?;
            return schema.alter_edge_type(edge.id, |ty| ty.pairs.extend(new_pairs)).with_span(span);
        }
        (Alteration::DropPairs(definition), Some(edge)) => {
            let dropped_pairs = bind_endpoint_pairs(definition, scope)?;
            if let Some(&(from, to)) = dropped_pairs.iter().find(|pair| !edge.pairs.contains(pair)) {
                let [from, to] = [from, to].map(|endpoint| &old_schema.get_vertex_type(endpoint).name);
                return Err(Diagnostic::new(
                    span,
                    format!("Edge type '{}' has no pair FROM {from}, TO {to}.", edge.name),
                ));
            }
            return schema
                .alter_edge_type(edge.id, |ty| ty.pairs.retain(|pair| !dropped_pairs.contains(pair)))
                .with_span(span);
        }
        (_, None) => return Err(Diagnostic::new(span, "Only an edge type has pairs.")),
    };
    let edit_attributes = |attributes: &mut Vec<Attribute>| {
        attributes.retain(|attribute| !dropped_names.iter().any(|name| name.text == attribute.name));
        attributes.extend(added_attributes);
    };
    match (vertex, edge) {
        (Some(vertex), _) => schema.alter_vertex_type(vertex.id, edit_attributes).with_span(span),
        (_, edge) => edge.map_or(Ok(()), |edge| {
            schema.alter_edge_type(edge.id, |ty| edit_attributes(&mut ty.attributes)).with_span(span)
        }),
    }
}
