//! Random mutations of GSQL text, for the fuzzer in `no_panic`.

use fastrand::Rng;
use itertools::Itertools;

const BOUNDARY_VALUES: [&str; 8] =
    ["0", "-1", "GSQL_INT_MAX", "GSQL_INT_MIN", "GSQL_UINT_MAX", "1e300", "NULL", "\"\""];

/// Splits `text` into words and single non-word characters.
pub(crate) fn split_tokens(text: &str) -> Vec<&str> {
    let is_word_character = |c: char| c.is_alphanumeric() || matches!(c, '_' | '@');
    let boundaries =
        text.char_indices().tuple_windows().filter(|&((_, a), (_, b))| !(is_word_character(a) && is_word_character(b)));
    let boundaries = [0].into_iter().chain(boundaries.map(|(_, (offset, _))| offset)).chain([text.len()]);
    boundaries.tuple_windows().map(|(start, end)| &text[start..end]).collect()
}

fn is_word(token: &str) -> bool {
    token.contains(char::is_alphanumeric)
}

/// Replaces one or two tokens. Replacing a word with a word usually still parses, and so reaches the binder.
pub(crate) fn replace_tokens(rng: &mut Rng, tokens: &[&str], other_tokens: &[&str]) -> String {
    let mut mutated_tokens = tokens.to_vec();
    for _ in 0..rng.usize(1..3) {
        let index =
            rng.choice(mutated_tokens.iter().positions(|token| !token.trim().is_empty()).collect_vec()).unwrap();
        let source_tokens = [tokens, tokens, other_tokens, &BOUNDARY_VALUES][rng.usize(..4)];
        let candidates =
            source_tokens.iter().filter(|candidate| is_word(candidate) == is_word(mutated_tokens[index])).collect_vec();
        mutated_tokens[index] = rng.choice(candidates).unwrap();
    }
    mutated_tokens.concat()
}

/// A text of any size: `head`, n times `opening`, `middle`, n times `closing`, and `tail`.
pub(crate) struct ScalableText {
    head: String,
    opening: String,
    middle: String,
    closing: String,
    tail: String,
}

/// Replaced by the index of the copy, so that repeated declarations have distinct names.
const COPY_INDEX_PLACEHOLDER: &str = "\0";

impl ScalableText {
    /// Repeats the text between two equal tokens, which usually keeps the syntax valid.
    pub(crate) fn from_repetition(rng: &mut Rng, tokens: &[&str]) -> Option<Self> {
        let start = rng.usize(..tokens.len());
        let length = 1 + tokens[start + 1..].iter().take(120).position(|token| *token == tokens[start])?;
        let fragment = &tokens[start..start + length];
        let renamed_token = rng.choice(fragment).filter(|token| is_word(token) && rng.bool());
        let rename_token = |token| {
            if Some(token) == renamed_token { format!("{token}{COPY_INDEX_PLACEHOLDER}") } else { String::from(*token) }
        };
        let (head, tail) = (tokens[..start].concat(), tokens[start..].concat());
        Some(Self {
            head,
            opening: fragment.iter().map(rename_token).collect(),
            middle: String::new(),
            closing: String::new(),
            tail,
        })
    }

    /// Nests a bracket or a block inside itself, at one of its own tokens.
    pub(crate) fn from_nesting(rng: &mut Rng, tokens: &[&str]) -> Option<Self> {
        let get_depth_change = |token: &str| match token {
            "(" | "[" | "{" | "IF" | "CASE" | "WHILE" | "FOREACH" | "TRY" => 1,
            ")" | "]" | "}" | "END" => -1,
            _ => 0,
        };
        let open_index = rng.choice(tokens.iter().positions(|token| get_depth_change(token) == 1).collect_vec())?;
        let mut depth = 0;
        let close_index = open_index
            + tokens[open_index..].iter().position(|token| {
                depth += get_depth_change(token);
                depth == 0
            })?;
        let is_block = is_word(tokens[open_index]);
        let start = open_index - usize::from(!is_block && open_index > 0 && is_word(tokens[open_index - 1]));
        let is_insertion_point = |index: &usize| {
            if is_block { matches!(tokens[*index], "THEN" | "DO" | "ELSE") } else { is_word(tokens[*index]) }
        };
        let insertion_index = rng.choice((open_index + 1..close_index).filter(is_insertion_point).collect_vec())?;
        let join_tokens = |range: std::ops::Range<usize>| tokens[range].concat();
        let (opening, closing) = match is_block {
            true => (
                join_tokens(start..insertion_index + 1) + " ",
                [";", ","][rng.usize(..2)].to_owned() + &join_tokens(insertion_index + 1..close_index + 1),
            ),
            false => (join_tokens(start..insertion_index), join_tokens(insertion_index + 1..close_index + 1)),
        };
        Some(Self {
            head: join_tokens(0..start),
            opening,
            middle: join_tokens(start..close_index + 1),
            closing,
            tail: join_tokens(close_index + 1..tokens.len()),
        })
    }

    pub(crate) fn expand_text(&self, copy_count: usize) -> String {
        let openings =
            (0..copy_count).map(|index| self.opening.replace(COPY_INDEX_PLACEHOLDER, &index.to_string())).join("");
        format!("{}{openings}{}{}{}", self.head, self.middle, self.closing.repeat(copy_count), self.tail)
    }
}
