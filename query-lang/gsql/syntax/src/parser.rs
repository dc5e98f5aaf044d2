//! The entry points of the parser, which enforce the nesting limit.

use pest::iterators::Pair;
use pest::{Parser, Token};

use crate::ast::{Command, Expr};
use crate::build::{self, Node};
use crate::grammar::{Grammar, Rule};
use crate::limits::{MAX_NESTING, nesting_limit_diagnostic};
use crate::{Diagnostic, spelling, syntax_error};

/// Parses all commands in `source`. Fails at the first syntax error.
pub fn parse_script(source: &str) -> Result<Vec<Command>, Diagnostic> {
    let mut commands = Vec::new();
    let (mut previous_offset, mut offset) = (None, 0);
    loop {
        let root_node = parse_rule(Rule::next_command, source, offset, previous_offset)?;
        let Some(command) = root_node.find_child(Rule::command) else { return Ok(commands) };
        (previous_offset, offset) = (Some(offset), command.span().end);
        commands.push(build::build_command(command)?);
    }
}

/// Parses `source` as one expression, such as a filter. Fails on a syntax error.
pub fn parse_expression(source: &str) -> Result<Expr, Diagnostic> {
    build::build_expr(parse_rule(Rule::standalone_expr, source, 0, None)?.get_child(Rule::expr))
}

/// A misspelled keyword can end a command early, so a correction is also tried from `previous_offset`.
fn parse_rule(rule: Rule, source: &str, offset: usize, previous_offset: Option<usize>) -> Result<Node<'_>, Diagnostic> {
    let mut pairs = Grammar::parse(rule, &source[offset..]).map_err(|error| {
        let diagnostic = syntax_error::describe_syntax_error(&error, source, offset);
        let get_parsed_length = |text: &str| match Grammar::parse(rule, text) {
            Ok(mut pairs) => pairs.next().map_or(0, |root| root.as_str().len()),
            Err(error) => syntax_error::get_error_offset(&error),
        };
        let mut start_offsets = [offset].into_iter().chain(previous_offset);
        start_offsets
            .find_map(|start| spelling::find_misspelled_keyword(source, start, diagnostic.span, get_parsed_length))
            .unwrap_or(diagnostic)
    })?;
    let root = pairs.next().expect("a matching rule produces a pair");
    check_nesting(&root, offset)?;
    Ok(Node::new(root, offset))
}

fn check_nesting(root: &Pair<'_, Rule>, offset: usize) -> Result<(), Diagnostic> {
    let is_nesting_rule =
        |rule| matches!(rule, Rule::expr | Rule::block | Rule::row_block | Rule::ty | Rule::edge_path);
    let mut depth = 0;
    for token in root.clone().tokens() {
        match token {
            Token::Start { rule, pos } if is_nesting_rule(rule) && depth == MAX_NESTING => {
                return Err(nesting_limit_diagnostic(offset + pos.pos()));
            }
            Token::Start { rule, .. } => depth += usize::from(is_nesting_rule(rule)),
            Token::End { rule, .. } => depth -= usize::from(is_nesting_rule(rule)),
        }
    }
    Ok(())
}
