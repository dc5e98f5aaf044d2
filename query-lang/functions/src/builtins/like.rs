//! The LIKE operator.

use oncilla_storage::{Result, Text};

use crate::call_context::CallContext;
use crate::vector::Vector;

/// One token of a LIKE pattern.
enum PatternToken {
    AnyString,
    /// One character that is in one of the ranges, or, if the flag is set, in none.
    CharacterClass(Vec<(char, char)>, bool),
}

fn parse_pattern(pattern: &str, escape: char) -> Vec<PatternToken> {
    // After an unclosed bracket, no later one is parsed as a class, which keeps parsing linear.
    let (mut tokens, mut remaining_characters, mut may_have_class) = (Vec::new(), pattern.chars(), true);
    while let Some(next_character) = remaining_characters.next() {
        let create_literal = |c| PatternToken::CharacterClass(vec![(c, c)], false);
        tokens.push(match next_character {
            _ if next_character == escape => create_literal(remaining_characters.next().unwrap_or(escape)),
            '%' => PatternToken::AnyString,
            '_' => PatternToken::CharacterClass(Vec::new(), true),
            '[' if may_have_class && let Some((class, suffix)) = parse_class(remaining_characters.as_str(), escape) => {
                remaining_characters = suffix.chars();
                class
            }
            _ => {
                may_have_class &= next_character != '[';
                create_literal(next_character)
            }
        });
    }
    tokens
}

/// Parses the text after `[`, and returns the text after `]`. A backslash or `escape` makes the next character literal.
fn parse_class(text: &str, escape: char) -> Option<(PatternToken, &str)> {
    let negated_class = text.strip_prefix(['^', '!']);
    let (mut ranges, mut remaining_characters) = (Vec::new(), negated_class.unwrap_or(text).chars());
    let read_literal = |remaining_characters: &mut std::str::Chars<'_>| match remaining_characters.next()? {
        character if character == escape || character == '\\' => remaining_characters.next(),
        character => Some(character),
    };
    while !remaining_characters.as_str().starts_with(']') {
        let low = read_literal(&mut remaining_characters)?;
        let high = match remaining_characters.as_str().strip_prefix('-').filter(|suffix| !suffix.starts_with(']')) {
            Some(suffix) => {
                remaining_characters = suffix.chars();
                read_literal(&mut remaining_characters)?
            }
            None => low,
        };
        ranges.push((low, high));
    }
    Some((PatternToken::CharacterClass(ranges, negated_class.is_some()), &remaining_characters.as_str()[1..]))
}

/// Backtracks only to the last `%`, which bounds the work by text length times pattern length.
fn matches_pattern(call: &CallContext<'_>, text: &str, pattern: &[PatternToken]) -> bool {
    const STEPS_PER_CHECK: usize = 1 << 20;
    let mut step_count = 0;
    let (mut remaining_characters, mut token_index, mut backtrack_point) = (text.chars(), 0, None);
    loop {
        match (pattern.get(token_index), remaining_characters.clone().next()) {
            (None, None) => return true,
            (Some(PatternToken::AnyString), _) => backtrack_point = Some((remaining_characters.clone(), token_index)),
            (Some(PatternToken::CharacterClass(ranges, is_negated)), Some(c))
                if ranges.iter().any(|&(low, high)| (low..=high).contains(&c)) != *is_negated =>
            {
                remaining_characters.next();
            }
            _ => match &mut backtrack_point {
                Some((start, backtrack_index)) if !start.as_str().is_empty() => {
                    step_count += 1 + token_index - *backtrack_index;
                    if step_count > STEPS_PER_CHECK {
                        step_count = 0;
                        if call.context.check_cancelled().is_err() {
                            return false;
                        }
                    }
                    start.next();
                    (remaining_characters, token_index) = (start.clone(), *backtrack_index);
                }
                _ => return false,
            },
        }
        token_index += 1;
    }
}

/// Arguments: (text, pattern, escape character). Fails only if the request is cancelled or times out.
pub fn evaluate_like(call: &CallContext<'_>, args: &[Vector]) -> Result<Vector> {
    let escape = args[2].get(0).as_str().chars().next().unwrap_or('\\');
    let match_flags = match &args[1] {
        Vector::Const(pattern) => {
            let pattern = parse_pattern(pattern.as_str(), escape);
            args[0].map(|text: &Text| matches_pattern(call, text, &pattern))
        }
        patterns => args[0]
            .zip(patterns, |text: &Text, pattern: &Text| matches_pattern(call, text, &parse_pattern(pattern, escape))),
    };
    // `matches_pattern` returns false on cancellation, so its results are invalid in that case.
    call.context.check_cancelled().map(|()| match_flags)
}
