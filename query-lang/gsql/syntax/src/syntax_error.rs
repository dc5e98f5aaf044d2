//! Converts pest's errors to messages for the user.

use itertools::Itertools;
use pest::error::{Error, ErrorVariant, InputLocation};

use crate::grammar::Rule;
use crate::limits::nesting_limit_diagnostic;
use crate::{Diagnostic, Span};

/// The maximum number of expected tokens in one message. A longer list does not help the reader.
const MAX_ALTERNATIVES: usize = 8;

pub(crate) fn get_error_offset(error: &Error<Rule>) -> usize {
    let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
    offset
}

pub(crate) fn describe_syntax_error(error: &Error<Rule>, source: &str, offset: usize) -> Diagnostic {
    let error_offset = get_error_offset(error);
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        return nesting_limit_diagnostic(offset + error_offset);
    };
    let remaining_text = source[offset + error_offset..].trim_start();
    let start = if remaining_text.is_empty() { source.trim_end().len() } else { source.len() - remaining_text.len() };
    let found_token = get_first_token(remaining_text);
    let span = Span { start, end: start + found_token.len() };
    if found_token == "\"" && !remaining_text[1..].contains('"') {
        return Diagnostic::new(span, "Syntax Error: this string is never closed.");
    }
    if remaining_text.starts_with("/*") {
        return Diagnostic::new(span, "Syntax Error: this comment is never closed.");
    }
    let found_token =
        if found_token.is_empty() { "the end of the text".to_owned() } else { format!("'{found_token}'") };
    // Most expected tokens are optional, so an expected terminator is the most likely omission.
    let (terminators, other_rules): (Vec<Rule>, Vec<Rule>) = positives.iter().partition(|&&rule| is_terminator(rule));
    let mut expected = terminators.iter().filter_map(|&rule| describe_rule(rule)).collect_vec();
    if expected.is_empty() || other_rules.contains(&Rule::statement) {
        expected.splice(..0, other_rules.iter().filter_map(|&rule| describe_rule(rule)));
    }
    let expected = expected.into_iter().unique().take(MAX_ALTERNATIVES).collect_vec();
    let message = match expected.split_last() {
        None => format!("Syntax Error: did not expect {found_token} here."),
        Some((alternative, [])) => format!("Syntax Error: expected {alternative}, but found {found_token}."),
        Some((last_alternative, leading_alternatives)) => {
            format!(
                "Syntax Error: expected {} or {last_alternative}, but found {found_token}.",
                leading_alternatives.join(", ")
            )
        }
    };
    Diagnostic::new(span, message)
}

fn get_first_token(text: &str) -> &str {
    let word_length = text.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == '@')).unwrap_or(text.len());
    &text[..text.ceil_char_boundary(word_length.clamp(1, 60))]
}

fn is_terminator(rule: Rule) -> bool {
    use Rule::*;
    matches!(
        rule,
        semicolon
            | comma
            | close_paren
            | close_bracket
            | close_brace
            | close_angle
            | kw_end
            | kw_then
            | kw_do
            | kw_from
    )
}

fn describe_rule(rule: Rule) -> Option<String> {
    use Rule::*;
    let phrase = match rule {
        command | next_command => "a command",
        statement | row_statement | row_block | load_statement | schema_change => "a statement",
        expr | exprs | argument | predicate | sum | operand | item | items | value | delete_part | entry | sort_key
        | sort_keys => "an expression",
        word | words | name | dotted_name | glob | globs | type_name | declarator | iteration => "a name",
        ty | type_argument | parameter | tuple_field => "a type",
        attribute => "an attribute",
        option | options => "an option",
        path | paths => "a pattern",
        pair | pairs => "FROM",
        endpoint_types => "a vertex type",
        values => "VALUES",
        destination => "TO",
        load_source => "a file",
        string => "a string",
        integer | number => "a number",
        assign_op | equals => "'='",
        right_arrow => "'-' or '->'",
        semicolon => "';'",
        comma => "','",
        colon => "':'",
        open_paren | parameters | query | arguments | attributes => "'('",
        close_paren => "')'",
        close_bracket => "']'",
        open_brace => "'{'",
        close_brace => "'}'",
        open_angle => "'<'",
        close_angle => "'>'",
        vertex_type => "VERTEX",
        create_edge => "DIRECTED EDGE, UNDIRECTED EDGE",
        edge_type => "EDGE",
        create_graph => "GRAPH",
        schema_job | run_schema_job => "SCHEMA_CHANGE JOB",
        loading_job | run_loading_job => "LOADING JOB",
        create_query | run_query => "QUERY",
        for_graph => "FOR GRAPH",
        kw_not => return None,
        keyword => return format!("{keyword:?}").strip_prefix("kw_").map(str::to_uppercase),
    };
    Some(phrase.to_owned())
}
