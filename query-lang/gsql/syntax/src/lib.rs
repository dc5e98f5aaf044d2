//! Parses GSQL into syntax trees, with errors that point into the source.
//!
//! One grammar covers syntax V1, V2 and V3. This crate does not depend on the catalog: the binder decides whether a
//! name is a type, a variable or an alias.

#[allow(missing_docs, reason = "most fields and variants are named after their GSQL keyword")]
pub mod ast;
mod build;
mod diagnostic;
mod grammar;
mod limits;
mod parser;
mod spelling;
mod syntax_error;

pub use diagnostic::{Diagnostic, Span};
pub use grammar::list_keywords;
pub use limits::{MAX_NESTING, MAX_OPERATORS};
pub use parser::{parse_expression, parse_script};
