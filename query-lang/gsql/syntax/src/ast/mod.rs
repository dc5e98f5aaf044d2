//! The syntax tree. It mirrors the source: names are not resolved and nothing is typed.
//!
//! Fields and variants are named after the GSQL that they hold, and have a comment only where the name is ambiguous.

mod account;
mod command;
mod expr;
mod loading;
mod pattern;
mod query;
mod schema;

pub use account::*;
pub use command::*;
pub use expr::*;
pub use loading::*;
pub use pattern::*;
pub use query::*;
pub use schema::*;

use crate::Span;

/// An identifier, or a string that names something.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl Name {
    /// Whether this name equals `word`, ignoring ASCII case.
    pub fn eq_ignore_case(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }
}

/// `key="value"`, after WITH or USING.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub key: Name,
    pub value: Name,
}
