//! The pest grammar.

#[derive(pest_derive::Parser)]
#[grammar = "grammar/tokens.pest"]
#[grammar = "grammar/keywords.pest"]
#[grammar = "grammar/expressions.pest"]
#[grammar = "grammar/patterns.pest"]
#[grammar = "grammar/queries.pest"]
#[grammar = "grammar/commands.pest"]
#[grammar = "grammar/accounts.pest"]
pub(crate) struct Grammar;

/// The keywords of the grammar, in lowercase.
pub fn list_keywords() -> impl Iterator<Item = &'static str> {
    include_str!("keywords.pest").lines().filter_map(|rule| rule.strip_prefix("kw_")?.split('"').nth(1))
}
