//! Bitwise accumulators. A 64-bit one is stored as an INT, and any other as a list of words, most significant first.

use oncilla_storage::{Result, Value, bail_invalid};

use super::FunctionImpl::{Infallible, Mutate};
use super::{FunctionEntry, to_int_value};
use crate::bitset::{combine_words, get_bit, get_mask_below, get_words, update_words};
use crate::call_context::CallContext;
use crate::types::get_bit_length;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    (".cardinality(bits BITS) INT", "The number of bits that are set",
        Infallible(|_, args| to_int_value(get_words(&args[0]).map(|word| word.count_ones() as usize).sum()))),
    (".get(bits BITS, index INT) INT", "The bit at `index`, counted from the least significant; 0 if out of range",
        Infallible(|_, args| to_int_value(get_bit(&args[0], args[1].to::<u64>() as usize).into()))),
    (".reset(bits BITS)", "Clears every bit", Mutate(|call, bits, _| update_bits(call, bits, &[], |_, _| 0))),
    (".set(bits BITS)", "Sets every bit", Mutate(|call, bits, _| update_bits(call, bits, &[], |_, mask| mask))),
    (".set(bits BITS, index INT, value BOOL?)", "Sets or clears one bit", Mutate(set_bit)),
    (".flip(bits BITS, first INT, last INT?)", "Flips one bit, or a range of them",
        Mutate(|call, bits, args| update_bits(call, bits, args, |word, mask| word ^ mask))),
    (".xor(bits BITS, other SAME)", "Flips the bits that are set in `other`",
        Mutate(|_, bits, args| { combine_words(bits, &args[0], |a, b| a ^ b); Ok(Value::Null) })),
    (".and(bits BITS, other SAME)", "Keeps the bits that are set in `other`",
        Mutate(|_, bits, args| { combine_words(bits, &args[0], |a, b| a & b); Ok(Value::Null) })),
    (".or(bits BITS, other SAME)", "Sets the bits that are set in `other`",
        Mutate(|_, bits, args| { combine_words(bits, &args[0], |a, b| a | b); Ok(Value::Null) })),
];

/// Applies `update(word, mask)`, where `mask` selects the bits from the first of `indexes` to the last; all if empty.
fn update_bits(
    call: &CallContext<'_>,
    bits: &mut Value,
    indexes: &[Value],
    update: fn(u64, u64) -> u64,
) -> Result<Value> {
    let length = get_bit_length(&call.operands.get_receiver_type()).expect("the receiver is a bitwise accumulator");
    if let Some(index) = indexes.iter().find(|index| index.to::<u64>() >= length as u64) {
        bail_invalid!("Runtime Error: bit index {} is outside an accumulator of {length} bits.", index.to::<i64>());
    }
    let start = indexes.first().map_or(0, |first| first.to::<u64>() as usize);
    let end = indexes.last().map_or(length, |last| last.to::<u64>() as usize + 1);
    update_words(bits, |index, word| update(word, get_mask_below(end, index) & !get_mask_below(start, index)));
    Ok(Value::Null)
}

fn set_bit(call: &CallContext<'_>, bits: &mut Value, args: &[Value]) -> Result<Value> {
    match args.get(1).is_none_or(Value::to) {
        true => update_bits(call, bits, &args[..1], |word, mask| word | mask),
        false => update_bits(call, bits, &args[..1], |word, mask| word & !mask),
    }
}
