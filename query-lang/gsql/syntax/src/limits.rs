//! Limits on the depth of a syntax tree.

use crate::{Diagnostic, Span};

/// The maximum nesting depth of brackets, blocks and types.
pub const MAX_NESTING: usize = 100;

/// The maximum height of an expression tree, such as a sum of that many terms.
pub const MAX_OPERATORS: usize = 1000;

pub(crate) fn nesting_limit_diagnostic(offset: usize) -> Diagnostic {
    Diagnostic::new(
        Span { start: offset, end: offset },
        format!("Brackets and blocks may nest at most {MAX_NESTING} deep."),
    )
}
