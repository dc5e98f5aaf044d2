//! Patterns of all three syntax versions.

use oncilla_types::Repeat;

use super::expr::{build_clause_expr, build_primary};
use super::{Node, Result};
use crate::ast::*;
use crate::grammar::Rule;

/// The paths in the child `paths`.
pub(crate) fn build_paths(parent: &Node<'_>) -> Result<Vec<Path>> {
    parent.get_child(Rule::paths).build_all(Rule::path, build_path)
}

fn build_path(node: Node<'_>) -> Result<Path> {
    let mut children = node.iter_children();
    let start = build_node_pattern(children.next().expect("a path has a start"))?;
    let mut hops = Vec::new();
    while let Some((hop, target)) = children.next().zip(children.next()) {
        let edges = if hop.rule() == Rule::parenthesized_hop {
            build_parenthesized_hop(&hop)?
        } else {
            vec![build_bracketed_hop(&hop)?]
        };
        hops.extend(edges.into_iter().map(|edge| (edge, NodePattern { span: hop.span(), ..NodePattern::default() })));
        hops.last_mut().expect("a hop has a segment").1 = build_node_pattern(target)?;
    }
    Ok(Path { start, hops })
}

fn is_wildcard(name: &Name) -> bool {
    name.text == "_" || name.eq_ignore_case("any")
}

fn build_type_name(node: Node<'_>) -> Name {
    node.first_child().to_name()
}

fn build_node_pattern(node: Node<'_>) -> Result<NodePattern> {
    let names = node.find_all(Rule::type_names).flat_map(|names| names.find_all(Rule::type_name));
    let mut types: Vec<Name> = names.map(build_type_name).collect();
    if types.iter().any(is_wildcard) {
        types.clear();
    }
    Ok(NodePattern {
        types,
        alias: node.get_names(Rule::name).pop(),
        inline: build_inline_conditions(&node)?,
        span: node.span(),
    })
}

fn build_inline_conditions(node: &Node<'_>) -> Result<InlineConditions> {
    let entries = match node.build_optional(Rule::braces, build_primary)?.map(|braces| braces.kind) {
        Some(ExprKind::Object(entries)) => entries,
        Some(ExprKind::Seeds(seeds)) if !seeds.is_empty() => {
            return Err(node.create_diagnostic("Expected {attribute: value}."));
        }
        _ => Vec::new(),
    };
    let build_property = |(key, value): (Expr, Expr)| match key.kind {
        ExprKind::Name(text) | ExprKind::Str(text) => Ok((Name { text, span: key.span }, value)),
        _ => Err(crate::Diagnostic::new(key.span, "Expected an attribute name before the colon.")),
    };
    let properties = entries.into_iter().map(build_property).collect::<Result<_>>()?;
    Ok(InlineConditions { properties, filter: build_clause_expr(node, Rule::where_clause)? })
}

fn get_arrow_tokens<'a>(hop: &Node<'a>) -> (&'a str, &'a str) {
    (hop.get_child(Rule::left_arrow).text(), hop.get_child(Rule::right_arrow).text())
}

fn build_parenthesized_hop(hop: &Node<'_>) -> Result<Vec<EdgePattern>> {
    let outer_arrow = match get_arrow_tokens(hop) {
        ("-", "-") => Arrow::Bare,
        ("-", "->") => Arrow::Marked { allows_forward: true, allows_backward: false, allows_undirected: true },
        ("<-", "-") => Arrow::Marked { allows_forward: false, allows_backward: true, allows_undirected: true },
        _ => return Err(hop.create_diagnostic("Expected a hop of the form -( )- or -( )->.")),
    };
    let mut edges = build_edge_path(&hop.get_child(Rule::edge_path), outer_arrow)?;
    if let Some(alias) = hop.get_names(Rule::name).pop() {
        match &mut edges[..] {
            [edge] if edge.repeat.is_none() => edge.alias = Some(alias),
            _ => return Err(hop.create_diagnostic("A hop over several edges cannot have an alias.")),
        }
    }
    Ok(edges)
}

fn build_edge_path(node: &Node<'_>, outer_arrow: Arrow) -> Result<Vec<EdgePattern>> {
    let mut edges = Vec::new();
    for segment in node.find_all(Rule::edge_segment) {
        let repeat = segment.build_optional(Rule::repeat, |repeat| build_repeat_bounds(&repeat, Rule::range_dots))?;
        let mut alternatives =
            segment.build_all(Rule::edge_choice, |choice| build_edge_choice(&choice, outer_arrow))?;
        if alternatives.len() == 1 && repeat.is_none() {
            edges.append(&mut alternatives[0]);
            continue;
        }
        if alternatives.iter().any(|hops| hops.len() > 1 || hops[0].repeat.is_some()) {
            return Err(segment.create_diagnostic("Only single edges can be alternatives, or be repeated."));
        }
        let mut edge_alternatives: Vec<_> =
            alternatives.into_iter().flatten().flat_map(|hop| hop.alternatives).collect();
        if edge_alternatives.is_empty() {
            edge_alternatives.push(EdgeAlternative {
                name: None,
                arrow: if outer_arrow == Arrow::Bare { Arrow::Blank } else { outer_arrow },
            });
        }
        edges.push(EdgePattern {
            alternatives: edge_alternatives,
            repeat,
            alias: None,
            inline: InlineConditions::default(),
            span: segment.span(),
        });
    }
    Ok(edges)
}

fn build_edge_choice(node: &Node<'_>, outer_arrow: Arrow) -> Result<Vec<EdgePattern>> {
    let (is_forward, is_backward) = (node.has_child(Rule::forward), node.has_child(Rule::backward));
    let arrow = if is_forward || is_backward {
        Arrow::Marked { allows_forward: is_forward, allows_backward: is_backward, allows_undirected: false }
    } else {
        outer_arrow
    };
    if let Some(nested_path) = node.find_child(Rule::edge_path) {
        return build_edge_path(&nested_path, arrow);
    }
    let edge_alternatives = vec![build_edge_alternative(node.get_child(Rule::type_name), arrow)];
    Ok(vec![EdgePattern {
        alternatives: edge_alternatives,
        repeat: None,
        alias: None,
        inline: InlineConditions::default(),
        span: node.span(),
    }])
}

fn build_edge_alternative(name: Node<'_>, arrow: Arrow) -> EdgeAlternative {
    EdgeAlternative { name: Some(build_type_name(name)).filter(|name| !is_wildcard(name)), arrow }
}

fn build_bracketed_hop(hop: &Node<'_>) -> Result<EdgePattern> {
    let (left, right) = get_arrow_tokens(hop);
    let (is_forward, is_backward, is_undirected) = (right.ends_with('>'), left.starts_with('<'), left.ends_with('~'));
    let is_any_direction = !(is_forward || is_backward || is_undirected);
    let arrow = Arrow::Marked {
        allows_forward: is_forward || is_any_direction,
        allows_backward: is_backward || is_any_direction,
        allows_undirected: is_undirected || is_any_direction,
    };
    let edge_alternatives = match hop.find_child(Rule::edge_names) {
        Some(names) => names.find_all(Rule::type_name).map(|name| build_edge_alternative(name, arrow)).collect(),
        None => vec![EdgeAlternative { name: None, arrow }],
    };
    let repeat = match hop.find_child(Rule::quantifier) {
        Some(duplicate) if hop.has_child(Rule::repeat) => {
            return Err(duplicate.create_diagnostic("This hop already has repetition bounds."));
        }
        Some(plus) if plus.has_child(Rule::at_least_once) => Some(Repeat { min_hops: 1, max_hops: None }),
        Some(quantifier) => Some(build_repeat_bounds(&quantifier, Rule::comma)?),
        None => hop.build_optional(Rule::repeat, |repeat| build_repeat_bounds(&repeat, Rule::range_dots))?,
    };
    let (alias, inline) = (hop.get_names(Rule::name).pop(), build_inline_conditions(hop)?);
    if repeat.is_some() && (alias.is_some() || inline != InlineConditions::default()) {
        return Err(hop.create_diagnostic("A repeated hop cannot have an alias or a condition."));
    }
    Ok(EdgePattern { alternatives: edge_alternatives, repeat, alias, inline, span: hop.span() })
}

fn build_repeat_bounds(node: &Node<'_>, separator: Rule) -> Result<Repeat> {
    let min_hops = node.build_optional(Rule::min_hops, |min_hops| min_hops.first_child().parse_integer())?;
    let max_hops = if node.has_child(separator) {
        node.build_optional(Rule::max_hops, |max_hops| max_hops.first_child().parse_integer())?
    } else {
        min_hops
    };
    if max_hops.is_some() && max_hops < min_hops {
        return Err(node.create_diagnostic("The upper bound is below the lower one."));
    }
    Ok(Repeat { min_hops: min_hops.unwrap_or(0), max_hops })
}
