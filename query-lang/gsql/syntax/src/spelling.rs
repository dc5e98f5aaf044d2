//! Suggestions for misspelled keywords.

use itertools::Itertools;

use crate::grammar::list_keywords;
use crate::{Diagnostic, Span};

/// A misspelled keyword often parses as a name, so the error can lie several words after it.
const MAX_LOOKBEHIND_WORDS: usize = 12;

/// Each correction that is tried costs one more parse of the command.
const MAX_CORRECTIONS: usize = 8;

/// The `candidates` within one edit for every three characters of `word`, closest first. Case is ignored.
pub(crate) fn find_similar_words<'a>(
    word: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    let (word, max_distance) = (word.to_lowercase(), word.len() / 3);
    let candidates = candidates.filter(|candidate| candidate.len().abs_diff(word.len()) <= max_distance);
    let scored_candidates =
        candidates.map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate));
    scored_candidates.filter(|&(distance, _)| distance <= max_distance).sorted().map(|(_, candidate)| candidate)
}

/// Finds a word at or before `error_span` whose replacement by a keyword lets the parser get past the error.
///
/// The command starts at `command_start` in `source`. `get_parsed_length` returns how many bytes of a command parse.
pub(crate) fn find_misspelled_keyword(
    source: &str,
    command_start: usize,
    error_span: Span,
    get_parsed_length: impl Fn(&str) -> usize,
) -> Option<Diagnostic> {
    let text = source.get(command_start..error_span.end)?;
    let words = text.rsplit(|c: char| !(c.is_ascii_alphanumeric() || c == '_')).filter(|word| !word.is_empty());
    let unknown_words = words
        .take(MAX_LOOKBEHIND_WORDS)
        .filter(|word| !list_keywords().any(|keyword| keyword.eq_ignore_ascii_case(word)));
    let corrections = unknown_words
        .flat_map(|word| find_similar_words(word, list_keywords()).take(2).map(move |candidate| (word, candidate)));
    corrections.take(MAX_CORRECTIONS).find_map(|(word, keyword)| {
        let start = word.as_ptr().addr() - source.as_ptr().addr();
        let span = Span { start, end: start + word.len() };
        let corrected_command = [&source[command_start..span.start], keyword, &source[span.end..]].concat();
        let error_end = text.len() - word.len() + keyword.len();
        // A command also ends where it cannot continue, so reaching the error's last byte proves nothing unless no
        // text follows it.
        let is_fixed = get_parsed_length(&corrected_command) >= corrected_command.trim_end().len().min(error_end + 1);
        let keyword = keyword.to_uppercase();
        is_fixed.then(|| Diagnostic::new(span, format!("Syntax Error: unexpected '{word}'. Did you mean {keyword}?")))
    })
}
