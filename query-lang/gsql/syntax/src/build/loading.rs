//! Loading jobs.

use super::expr::{build_clause_expr, build_expr, build_values};
use super::schema::build_element_kind;
use super::{Node, Result};
use crate::ast::*;
use crate::grammar::Rule;

pub(crate) fn build_loading_job(node: Node<'_>) -> Result<LoadingJob> {
    let statements = node.build_all(Rule::load_statement, |node| build_load_statement(node.last_child()))?;
    Ok(LoadingJob { name: node.get_name(Rule::word), graph: node.get_graph_name(), statements })
}

fn build_load_statement(node: Node<'_>) -> Result<LoadStatement> {
    let mut strings = node.get_names(Rule::string).into_iter().map(|string| string.text);
    let create_load_statement = |destinations| LoadStatement::Load {
        source: build_load_source(node.get_child(Rule::load_source)),
        destinations,
        options: node.get_settings(Rule::using),
    };
    Ok(match node.rule() {
        Rule::define_file => {
            let long_string = node.find_child(Rule::long_string).map(|text| text.text().trim_matches('"').to_owned());
            LoadStatement::DefineFile(node.get_name(Rule::word), strings.next().or(long_string))
        }
        Rule::define_header => LoadStatement::DefineHeader(node.get_name(Rule::word), strings.collect()),
        Rule::define_filter => LoadStatement::DefineFilter(node.get_name(Rule::word), build_expr(node.last_child())?),
        Rule::load => create_load_statement(
            node.build_all(Rule::destination, |node| build_destination(build_load_target(&node), &node))?,
        ),
        _ => {
            check_delete_labels(&node)?;
            create_load_statement(vec![build_destination(
                LoadTarget::Delete(build_element_kind(&node), node.get_names(Rule::word).pop()),
                &node,
            )?])
        }
    })
}

/// The values of DELETE are positional, so a misplaced label would delete different elements than it names.
fn check_delete_labels(node: &Node<'_>) -> Result<()> {
    let (labels, expected_syntax): (&[Rule], _) = match build_element_kind(node) {
        ElementKind::Vertex => (&[Rule::kw_primary_id], "(PRIMARY_ID id)"),
        ElementKind::Edge => (&[Rule::kw_from, Rule::kw_to], "(FROM id) or (FROM id, TO id)"),
    };
    let mut parts = node.find_all(Rule::delete_part).map(|part| part.first_child()).enumerate();
    match parts.find(|(index, label)| label.rule() != Rule::value && labels.get(*index) != Some(&label.rule())) {
        Some((_, label)) => Err(label.create_diagnostic(&format!("Expected {expected_syntax} in this DELETE."))),
        None => Ok(()),
    }
}

fn build_load_source(node: Node<'_>) -> LoadSource {
    match (node.first_child().rule(), node.last_child().to_name()) {
        (Rule::kw_temp_table, name) => LoadSource::TempTable(name),
        (Rule::string, path) => LoadSource::Path(path),
        (_, name) => LoadSource::Variable(name),
    }
}

fn build_load_target(node: &Node<'_>) -> LoadTarget {
    let mut names = node.get_names(Rule::word);
    let name = names.remove(0);
    match names.pop() {
        Some(vertex_type) => LoadTarget::Vector { attribute: name, vertex_type },
        None if node.has_child(Rule::kw_temp_table) => LoadTarget::TempTable(name, node.get_words()),
        None => LoadTarget::Upsert(build_element_kind(node), name),
    }
}

fn build_destination(target: LoadTarget, node: &Node<'_>) -> Result<Destination> {
    node.check_single(Rule::where_clause, "WHERE")?;
    let (filter, options) = (build_clause_expr(node, Rule::where_clause)?, node.get_settings(Rule::load_option));
    Ok(Destination { target, values: build_values(node)?, filter, options, span: node.span() })
}
