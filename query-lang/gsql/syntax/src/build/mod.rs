//! Builds the syntax tree from pest's parse tree.

mod account;
mod command;
mod expr;
mod loading;
mod pattern;
mod query;
mod schema;

pub(crate) use command::build_command;
pub(crate) use expr::build_expr;
use pest::iterators::Pair;

use crate::ast::{Name, Setting};
use crate::grammar::Rule;
use crate::spelling::find_similar_words;
use crate::{Diagnostic, Span};

pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

/// A matched rule. Children are looked up by rule, so punctuation and keywords need no skipping.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pair: Pair<'a, Rule>,
    /// The byte offset of the parsed text in the script.
    offset: usize,
}

impl<'a> Node<'a> {
    pub(crate) fn new(pair: Pair<'a, Rule>, offset: usize) -> Self {
        Self { pair, offset }
    }

    fn rule(&self) -> Rule {
        self.pair.as_rule()
    }

    fn text(&self) -> &'a str {
        self.pair.as_str()
    }

    /// Excludes the trailing whitespace and comments that a rule matches when it ends in an optional part.
    pub(crate) fn span(&self) -> Span {
        let mut last_pair = self.pair.clone();
        while let Some(child_pair) = last_pair.clone().into_inner().rfind(|child_pair| !child_pair.as_str().is_empty())
        {
            last_pair = child_pair;
        }
        let start = self.offset + self.pair.as_span().start();
        Span { start, end: self.offset + last_pair.as_span().end() }
    }

    fn iter_children(&self) -> impl Iterator<Item = Self> + use<'a> {
        let offset = self.offset;
        self.pair.clone().into_inner().map(move |pair| Self { pair, offset })
    }

    fn find_all(&self, rule: Rule) -> impl Iterator<Item = Self> + use<'a> {
        self.iter_children().filter(move |child| child.rule() == rule)
    }

    pub(crate) fn find_child(&self, rule: Rule) -> Option<Self> {
        self.find_all(rule).next()
    }

    fn has_child(&self, rule: Rule) -> bool {
        self.find_child(rule).is_some()
    }

    /// A child that the grammar requires.
    pub(crate) fn get_child(&self, rule: Rule) -> Self {
        self.find_child(rule).unwrap_or_else(|| unreachable!("{:?} has a {rule:?}", self.rule()))
    }

    fn first_child(&self) -> Self {
        self.iter_children().next().expect("the rule has a child")
    }

    fn last_child(&self) -> Self {
        self.iter_children().last().expect("the rule has a child")
    }

    fn build_all<T>(&self, rule: Rule, build: impl Fn(Self) -> Result<T>) -> Result<Vec<T>> {
        self.find_all(rule).map(build).collect()
    }

    fn build_optional<T>(&self, rule: Rule, build: impl Fn(Self) -> Result<T>) -> Result<Option<T>> {
        self.find_child(rule).map(build).transpose()
    }

    /// The node's text, or a string's content.
    fn to_name(&self) -> Name {
        let text = if self.rule() == Rule::string { unescape_string(self.text()) } else { self.text().to_owned() };
        Name { text, span: self.span() }
    }

    fn get_name(&self, rule: Rule) -> Name {
        self.get_child(rule).to_name()
    }

    fn get_names(&self, rule: Rule) -> Vec<Name> {
        self.find_all(rule).map(|child| child.to_name()).collect()
    }

    /// The names in the child `words`.
    fn get_words(&self) -> Vec<Name> {
        self.find_child(Rule::words).map_or_else(Vec::new, |words| words.get_names(Rule::word))
    }

    fn get_graph_name(&self) -> Option<Name> {
        self.find_child(Rule::for_graph).map(|clause| clause.get_name(Rule::word))
    }

    /// The options in every child that is a `clause`.
    fn get_settings(&self, clause: Rule) -> Vec<Setting> {
        let options = self.find_all(clause).flat_map(|clause| clause.get_child(Rule::options).find_all(Rule::option));
        options.map(|option| option.to_setting()).collect()
    }

    /// The setting of an `option`. A bare `word` has an empty value.
    fn to_setting(&self) -> Setting {
        match self.rule() {
            Rule::word => Setting { key: self.to_name(), value: Name { text: String::new(), span: self.span() } },
            _ => Setting { key: self.first_child().to_name(), value: self.last_child().to_name() },
        }
    }

    /// Fails if the child `rule` is repeated, since only the first would take effect.
    fn check_single(&self, rule: Rule, clause: &str) -> Result<()> {
        let duplicate = self.find_all(rule).nth(1);
        duplicate.map_or(Ok(()), |duplicate| {
            Err(duplicate.create_diagnostic(&format!("{clause} may appear only once here.")))
        })
    }

    /// Fails unless every child `flag` is one of `accepted`, ignoring case.
    fn check_flags(&self, accepted: &[&str]) -> Result<()> {
        let is_unknown = |flag: &Name| !accepted.iter().any(|accepted_flag| flag.eq_ignore_case(accepted_flag));
        let Some(flag) = self.get_names(Rule::flag).into_iter().find(is_unknown) else { return Ok(()) };
        let hint = match find_similar_words(&flag.text, accepted.iter().copied()).next() {
            Some(similar_flag) => format!("Did you mean '{similar_flag}'?"),
            None if accepted.is_empty() => "This command takes no flags.".to_owned(),
            None => format!("This command takes {}.", accepted.join(", ")),
        };
        Err(Diagnostic::new(flag.span, format!("Unknown flag '{}'. {hint}", flag.text)))
    }

    fn parse_integer(&self) -> Result<u64> {
        self.text().parse().map_err(|_| self.create_diagnostic("This number does not fit in 64 bits."))
    }

    fn create_diagnostic(&self, message: &str) -> Diagnostic {
        Diagnostic::new(self.span(), message)
    }
}

/// A backslash that starts no known escape is kept, as patterns and Windows paths need.
fn unescape_string(literal: &str) -> String {
    let mut text = String::with_capacity(literal.len());
    let mut characters = literal[1..literal.len() - 1].chars().peekable();
    while let Some(character) = characters.next() {
        let escape = (character == '\\')
            .then(|| characters.next_if(|next_character| "ntr\\\"'".contains(*next_character)))
            .flatten();
        text.push(match escape {
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            escape => escape.unwrap_or(character),
        });
    }
    text
}
