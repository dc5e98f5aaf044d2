//! Errors that point into source text.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// A range of bytes in source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `last_span`.
    pub fn extend_to(self, last_span: Self) -> Self {
        Self { start: self.start, end: last_span.end }
    }

    /// The span as a range.
    pub fn to_range(self) -> Range<usize> {
        self.start..self.end
    }

    /// The line and column of its start in `source`, both from 1.
    pub fn get_line_and_column(self, source: &str) -> (usize, usize) {
        let prefix = &source[..self.start];
        let line = prefix.rsplit('\n').next().unwrap_or_default();
        (prefix.matches('\n').count() + 1, line.chars().count() + 1)
    }
}

/// An error in source text, with its location and a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The location of the error.
    pub span: Span,
    /// The description of the error.
    pub message: String,
}

impl Diagnostic {
    /// Creates a diagnostic at `span`.
    #[cold]
    pub fn new(span: Span, message: impl ToString) -> Self {
        Self { span, message: message.to_string() }
    }

    /// Formats the message, its line and column, and the line of `source` with the span underlined.
    pub fn render(&self, source: &str) -> String {
        let (line, column) = self.span.get_line_and_column(source);
        let title = format!("line {line}, column {column}: {}", self.message);
        let line_start = source[..self.span.start].rfind('\n').map_or(0, |newline_offset| newline_offset + 1);
        let text = source[line_start..].lines().next().unwrap_or_default();
        let [start, end] = [self.span.start, self.span.end].map(|offset| (offset - line_start).min(text.len()));
        let snippet = Snippet::source(text).line_start(line).annotation(AnnotationKind::Primary.span(start..end));
        Renderer::plain().render(&[Level::ERROR.primary_title(title).element(snippet)])
    }
}
