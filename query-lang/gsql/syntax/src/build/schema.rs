//! Definitions of types, and changes to them.

use super::expr::{build_clause_expr, build_type};
use super::{Node, Result};
use crate::ast::*;
use crate::grammar::Rule;

fn build_attribute(node: Node<'_>) -> Result<AttributeDef> {
    node.check_single(Rule::default_value, "DEFAULT")?;
    let default = build_clause_expr(&node, Rule::default_value)?;
    Ok(AttributeDef { name: node.get_name(Rule::word), ty: build_type(node.get_child(Rule::ty))?, default })
}

/// The attributes in the child `attributes`.
fn build_attributes(parent: &Node<'_>) -> Result<Vec<AttributeDef>> {
    parent.get_child(Rule::attributes).build_all(Rule::attribute, build_attribute)
}

pub(crate) fn build_vertex_def(node: Node<'_>) -> Result<VertexDef> {
    let key_attributes = node.find_all(Rule::attribute).filter(|attribute| attribute.has_child(Rule::kw_key));
    let mut keys: Vec<_> =
        key_attributes.chain(node.find_all(Rule::composite_key)).map(|key| key.get_names(Rule::word)).collect();
    if keys.len() + node.find_all(Rule::primary_id).count() != 1 {
        return Err(node
            .get_child(Rule::word)
            .create_diagnostic("A vertex type needs exactly one PRIMARY_ID or PRIMARY KEY."));
    }
    Ok(VertexDef {
        name: node.get_name(Rule::word),
        primary_id: node.build_optional(Rule::primary_id, build_attribute)?,
        primary_key: keys.pop().unwrap_or_default(),
        attributes: node.build_all(Rule::attribute, build_attribute)?,
        options: node.get_settings(Rule::with_options),
    })
}

/// `parent` contains the direction keyword and the child `edge_type`.
pub(crate) fn build_edge_def(parent: Node<'_>) -> Result<EdgeDef> {
    let node = parent.get_child(Rule::edge_type);
    Ok(EdgeDef {
        name: node.get_name(Rule::word),
        is_directed: parent.has_child(Rule::kw_directed),
        pairs: build_pairs(&node),
        discriminators: node.build_all(Rule::discriminator, |group| build_attributes(&group))?.concat(),
        attributes: node.build_all(Rule::attribute, build_attribute)?,
        options: node.get_settings(Rule::with_options),
    })
}

fn build_pairs(parent: &Node<'_>) -> Vec<PairDef> {
    let build_pair = |pair: Node<'_>| PairDef {
        from: pair.get_child(Rule::endpoint_types).get_names(Rule::word),
        to: pair.last_child().get_names(Rule::word),
    };
    parent.get_child(Rule::pairs).find_all(Rule::pair).map(build_pair).collect()
}

pub(crate) fn build_element_kind(node: &Node<'_>) -> ElementKind {
    if node.has_child(Rule::kw_edge) { ElementKind::Edge } else { ElementKind::Vertex }
}

pub(crate) fn build_schema_job(node: Node<'_>) -> Result<SchemaJob> {
    if let Some(clause) = node.find_child(Rule::for_graph).filter(|_| node.has_child(Rule::kw_global)) {
        return Err(clause
            .create_diagnostic("A GLOBAL schema change job applies to no single graph. Remove GLOBAL or FOR GRAPH."));
    }
    Ok(SchemaJob {
        name: node.get_name(Rule::word),
        is_global: node.has_child(Rule::kw_global),
        graph: node.get_graph_name(),
        changes: node.build_all(Rule::schema_change, |node| Ok((build_schema_change(&node)?, node.span())))?,
    })
}

fn build_schema_change(parent: &Node<'_>) -> Result<SchemaChange> {
    let node = parent.last_child();
    let (kind, types) = (build_element_kind(&node), node.get_words());
    Ok(match node.rule() {
        Rule::vertex_type => SchemaChange::AddVertex(Box::new(build_vertex_def(node)?)),
        Rule::create_edge => SchemaChange::AddEdge(build_edge_def(node)?),
        Rule::drop_types if node.has_child(Rule::kw_tuple) => SchemaChange::DropTuples(types),
        Rule::drop_types => SchemaChange::Drop(kind, types),
        Rule::alter => SchemaChange::Alter(kind, node.get_name(Rule::word), build_alteration(&node)?),
        _ if parent.has_child(Rule::kw_add) != node.has_child(Rule::kw_to) => {
            return Err(parent.create_diagnostic("Expected ADD ... TO GRAPH or DROP ... FROM GRAPH."));
        }
        _ if parent.has_child(Rule::kw_add) => {
            SchemaChange::AddToGraph { kind, types, graph: node.get_name(Rule::word) }
        }
        _ => SchemaChange::DropFromGraph { kind, types, graph: node.get_name(Rule::word) },
    })
}

fn build_alteration(node: &Node<'_>) -> Result<Alteration> {
    let last_child = node.last_child();
    Ok(match (node.has_child(Rule::kw_add), last_child.rule()) {
        (_, Rule::with_options) => Alteration::Options(node.get_settings(Rule::with_options)),
        _ if let Some(endpoints) = node.find_child(Rule::endpoints) => {
            let get_types = |side| endpoints.find_child(side).map_or_else(Vec::new, |side| side.get_words());
            Alteration::AddEndpoints {
                sources: get_types(Rule::added_sources),
                targets: get_types(Rule::added_targets),
                attributes: if node.has_child(Rule::attributes) { build_attributes(node)? } else { Vec::new() },
            }
        }
        (true, Rule::attributes) => Alteration::AddAttributes(build_attributes(node)?),
        (true, Rule::add_index) => Alteration::AddIndex(last_child.get_words()),
        (true, Rule::vector_attribute) => {
            let options = last_child.find_all(Rule::options).flat_map(|options| options.find_all(Rule::option));
            Alteration::AddVector(last_child.get_name(Rule::word), options.map(|option| option.to_setting()).collect())
        }
        (true, _) => Alteration::AddPairs(build_pairs(node)),
        (false, Rule::vector_attribute) => Alteration::DropAttributes(last_child.get_names(Rule::word)),
        (false, Rule::word) => Alteration::DropIndex,
        (false, _) if node.has_child(Rule::pairs) => Alteration::DropPairs(build_pairs(node)),
        (false, _) => Alteration::DropAttributes(node.get_words()),
    })
}
