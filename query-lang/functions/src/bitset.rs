//! The value of a bitwise accumulator: one integer, or a list of 64-bit words.

use std::sync::Arc;

use oncilla_storage::Value;

/// The words, least significant first.
pub(crate) fn get_words(bits: &Value) -> impl Iterator<Item = u64> {
    let words = if let Value::List(words) = bits { words } else { std::slice::from_ref(bits) };
    words.iter().rev().map(Value::to)
}

pub(crate) fn get_bit(bits: &Value, index: usize) -> bool {
    get_words(bits).nth(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
}

/// Replaces each word, least significant first, by `update(word index, word)`.
pub(crate) fn update_words(bits: &mut Value, mut update: impl FnMut(usize, u64) -> u64) {
    match bits {
        Value::List(words) => {
            for (index, word) in Arc::make_mut(words).iter_mut().rev().enumerate() {
                *word = update(index, word.to()).into();
            }
        }
        word => *word = update(0, word.to()).cast_signed().into(),
    }
}

/// The mask of the bits in word `word_index` whose indexes in the accumulator are below `end`.
pub(crate) fn get_mask_below(end: usize, word_index: usize) -> u64 {
    !u64::MAX.unbounded_shl(end.saturating_sub(64 * word_index).min(64) as u32)
}

/// Combines two accumulators of the same length, word by word.
pub fn combine_words(bits: &mut Value, other: &Value, operator: impl Fn(u64, u64) -> u64) {
    let mut other_words = get_words(other);
    update_words(bits, |_, word| operator(word, other_words.next().unwrap_or(0)));
}

/// The result of `&`, `|` or `^` on two accumulators of the same length.
pub fn apply_operator(operands: &[Value], operator: impl Fn(u64, u64) -> u64) -> Value {
    let mut result = operands[0].clone();
    combine_words(&mut result, &operands[1], operator);
    result
}

/// The lowest `length` bits of an integer or of a list of them, as a list of words.
pub(crate) fn from_words(source: &Value, length: usize) -> Value {
    let (mut bits, mut words) = (Value::new_list(vec![Value::UInt(0); length.div_ceil(64)]), get_words(source));
    update_words(&mut bits, |index, _| words.next().unwrap_or(0) & get_mask_below(length, index));
    bits
}

/// Formats `length` binary digits, most significant first.
pub(crate) fn format_bits(bits: &Value, length: usize) -> String {
    let words = Vec::from_iter(get_words(bits));
    (0..length).rev().map(|index| if words[index / 64] >> (index % 64) & 1 == 1 { '1' } else { '0' }).collect()
}
