//! Queries and their statements.

use oncilla_types::ensure_stack;

use super::expr::{
    build_clause_expr, build_expr, build_exprs, build_items, build_operand, build_sort_keys, build_tuple_def,
    build_type, build_values,
};
use super::pattern::build_paths;
use super::schema::build_edge_def;
use super::{Node, Result};
use crate::ast::*;
use crate::grammar::Rule;

pub(crate) fn build_query(node: Node<'_>) -> Result<Query> {
    let build_parameter = |node: Node<'_>| {
        Ok(Parameter {
            ty: build_type(node.first_child())?,
            name: node.get_name(Rule::word),
            default: node.build_optional(Rule::expr, build_expr)?,
        })
    };
    let build_version =
        |clause: Node<'_>| clause.find_child(Rule::word).unwrap_or_else(|| clause.get_child(Rule::string)).to_name();
    for (rule, clause) in [(Rule::for_graph, "FOR GRAPH"), (Rule::returns, "RETURNS"), (Rule::syntax, "SYNTAX")] {
        node.check_single(rule, clause)?;
    }
    if let Some(api) = node.get_names(Rule::string).into_iter().find(|api| !api.eq_ignore_case("v2")) {
        return Err(crate::Diagnostic::new(
            api.span,
            format!("Unsupported output format '{}'. Use API(\"v2\").", api.text),
        ));
    }
    Ok(Query {
        parameters: node.get_child(Rule::parameters).build_all(Rule::parameter, build_parameter)?,
        graph: node.get_graph_name(),
        return_type: node.build_optional(Rule::returns, |clause| build_type(clause.get_child(Rule::ty)))?,
        syntax: node.find_child(Rule::syntax).map(build_version),
        body: build_block(&node)?,
    })
}

/// The statements in the child block; empty if there is no block.
fn build_block(parent: &Node<'_>) -> Result<Block> {
    let Some(block) = parent.find_child(Rule::block).or_else(|| parent.find_child(Rule::row_block)) else {
        return Ok(Vec::new());
    };
    let statements =
        block.iter_children().filter(|child| matches!(child.rule(), Rule::statement | Rule::row_statement));
    statements
        .map(|node| Ok(Statement { kind: ensure_stack(|| build_statement(node.first_child()))?, span: node.span() }))
        .collect()
}

fn build_statement(node: Node<'_>) -> Result<StatementKind> {
    use StatementKind::*;
    Ok(match node.rule() {
        Rule::tuple_type => Tuple(build_tuple_def(node)?),
        Rule::type_alias => TypeAlias(node.get_name(Rule::word), build_type(node.get_child(Rule::ty))?),
        Rule::declaration | Rule::row_declaration => Declare(build_declaration(node)?),
        Rule::file => File(node.get_name(Rule::name), build_exprs(&node)?.swap_remove(0)),
        Rule::exception => Exception(node.get_name(Rule::name), node.get_child(Rule::integer).parse_integer()?),
        Rule::virtual_edge => VirtualEdge(build_edge_def(node)?),
        Rule::assignment => build_assignment(node)?,
        Rule::select => Select(None, build_select(node)?),
        Rule::update | Rule::delete_matches => Select(None, build_update_or_delete(node)?),
        Rule::if_statement | Rule::row_if | Rule::case_statement | Rule::row_case => {
            let branches = node.iter_children().filter(|child| matches!(child.rule(), Rule::branch | Rule::row_branch));
            let branches = branches
                .map(|branch| Ok((build_expr(branch.first_child())?, build_block(&branch)?)))
                .collect::<Result<_>>()?;
            Branch { subject: node.build_optional(Rule::expr, build_expr)?, branches, else_block: build_block(&node)? }
        }
        Rule::while_statement | Rule::row_while => {
            let mut operands = node.build_all(Rule::expr, build_expr)?;
            While { condition: operands.remove(0), limit: operands.pop(), body: build_block(&node)? }
        }
        Rule::foreach_statement | Rule::row_foreach => {
            let iteration = node.get_child(Rule::iteration);
            let iteration_source = match iteration.find_child(Rule::range) {
                Some(range) => Iteration::Range(range.build_all(Rule::expr, build_expr)?),
                None => Iteration::Collection(build_expr(iteration.get_child(Rule::expr))?),
            };
            Foreach {
                variables: iteration.get_names(Rule::name),
                iteration: iteration_source,
                body: build_block(&node)?,
            }
        }
        Rule::kw_break => Break,
        Rule::kw_continue => Continue,
        Rule::return_statement => Return(node.build_optional(Rule::expr, build_expr)?),
        Rule::raise => Raise(node.get_name(Rule::name), node.build_optional(Rule::expr, build_expr)?),
        Rule::try_statement => Try {
            body: build_block(&node)?,
            handlers: node
                .build_all(Rule::handler, |handler| Ok((handler.get_name(Rule::name), build_block(&handler)?)))?,
            else_block: node.build_optional(Rule::else_clause, |else_clause| build_block(&else_clause))?,
        },
        Rule::print => Print {
            items: build_items(&node)?,
            filter: build_clause_expr(&node, Rule::where_clause)?,
            to_csv: build_clause_expr(&node, Rule::to_csv)?,
        },
        Rule::insert => Insert(crate::ast::Insert {
            target: node.get_name(Rule::word),
            columns: node.find_child(Rule::insert_columns).map(|columns| columns.get_names(Rule::word)),
            values: build_values(&node)?,
        }),
        Rule::delete => Delete(build_expr(node.get_child(Rule::expr))?),
        unexpected_rule => unreachable!("{unexpected_rule:?} is not a statement"),
    })
}

fn build_declaration(node: Node<'_>) -> Result<Declaration> {
    let build_declarator = |node: Node<'_>| {
        Ok(Declarator {
            name: node.first_child().to_name(),
            dimensions: node
                .build_all(Rule::dimension, |dimension| dimension.build_optional(Rule::expr, build_expr))?,
            initial_value: node.build_optional(Rule::expr, build_expr)?,
        })
    };
    Ok(Declaration {
        ty: build_type(node.get_child(Rule::ty))?,
        is_static: node.has_child(Rule::kw_static),
        is_edge_accumulator: node.has_child(Rule::kw_edge),
        declarators: node.build_all(Rule::declarator, build_declarator)?,
    })
}

fn build_assignment(node: Node<'_>) -> Result<StatementKind> {
    let target = build_operand(node.first_child())?;
    Ok(match (node.find_child(Rule::assign_op).map(|op| op.text()), node.find_child(Rule::select)) {
        (None, _) => StatementKind::Evaluate(target),
        (Some("="), Some(block)) => StatementKind::Select(Some(target), build_select(block)?),
        (Some(_), Some(_)) => {
            return Err(node.create_diagnostic("The result of SELECT is assigned with =, not with +=."));
        }
        (Some("="), None) => StatementKind::Assign(target, build_expr(node.last_child())?),
        (Some(_), None) => StatementKind::Accumulate(target, build_expr(node.last_child())?),
    })
}

pub(crate) fn build_select(node: Node<'_>) -> Result<Box<Select>> {
    let build_sample = |clause: Node<'_>| {
        Ok(Sample {
            size: build_operand(clause.get_child(Rule::operand))?,
            is_percent: clause.has_child(Rule::percent),
            samples_targets: clause.has_child(Rule::kw_target),
            is_pinned: clause.has_child(Rule::kw_pinned),
            condition: build_expr(clause.get_child(Rule::expr))?,
        })
    };
    let limit_clause = node.find_child(Rule::limit_clause);
    let mut bounds = limit_clause.as_ref().map_or(Ok(Vec::new()), |clause| clause.build_all(Rule::expr, build_expr))?;
    if limit_clause.is_some_and(|clause| clause.has_child(Rule::kw_offset)) {
        bounds.reverse();
    }
    Ok(Box::new(Select {
        is_distinct: node.has_child(Rule::kw_distinct),
        items: build_items(&node)?,
        into: node.find_child(Rule::into_clause).map(|clause| clause.get_name(Rule::name)),
        from: build_paths(&node)?,
        sample: node.build_optional(Rule::sample_clause, build_sample)?,
        filter: build_clause_expr(&node, Rule::where_clause)?,
        per: node.find_child(Rule::per_clause).map_or_else(Vec::new, |clause| clause.get_names(Rule::name)),
        accum: node.build_optional(Rule::accum_clause, |clause| build_block(&clause))?.unwrap_or_default(),
        post_accum: node.build_all(Rule::post_accum_clause, |clause| {
            Ok((clause.get_names(Rule::name).pop(), build_block(&clause)?))
        })?,
        group_by: node.build_optional(Rule::group_clause, |clause| build_exprs(&clause))?.unwrap_or_default(),
        having: build_clause_expr(&node, Rule::having_clause)?,
        order_by: build_sort_keys(&node, Rule::order_clause)?,
        limit: bounds.pop(),
        offset: bounds.pop(),
        span: node.span(),
    }))
}

/// Builds the SELECT for UPDATE or `DELETE ... FROM`, which runs once per distinct vertex or per edge of its alias.
fn build_update_or_delete(node: Node<'_>) -> Result<Box<Select>> {
    let (alias, from) = (node.get_name(Rule::name), build_paths(&node)?);
    let statements = match node.rule() {
        Rule::update => build_block(&node)?,
        _ => vec![Statement { kind: StatementKind::Delete((&alias).into()), span: node.span() }],
    };
    let mut edge_aliases = from.iter().flat_map(|path| &path.hops).flat_map(|(edge, _)| &edge.alias);
    let (accum, post_accum) = match edge_aliases.any(|edge_alias| edge_alias.text == alias.text) {
        true => (statements, Vec::new()),
        false => (Vec::new(), vec![(Some(alias), statements)]),
    };
    let filter = build_clause_expr(&node, Rule::where_clause)?;
    Ok(Box::new(Select { from, filter, accum, post_accum, span: node.span(), ..Select::default() }))
}
