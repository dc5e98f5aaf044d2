//! Functions on strings. Positions and lengths count characters, from 0.

use itertools::Itertools;
use oncilla_storage::{Result, Value, bail_invalid};

use super::FunctionImpl::{Fallible, Infallible, Volatile};
use super::{FunctionEntry, to_count, to_int_value};
use crate::call_context::CallContext;
use crate::format::format_value;

/// The maximum size of a string that one call may produce.
const MAX_STRING_BYTES: usize = 1 << 30;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("to_string(value ANY) STRING", "The value as a string; the primary id of a vertex, or `%g` with round-trip \
        precision for a float", Infallible(convert_to_string)),
    ("length(text STRING) INT", "The number of characters", Infallible(count_characters)),
    ("lower(text STRING) STRING", "The string in lowercase", Infallible(to_lowercase)),
    ("upper(text STRING) STRING", "The string in uppercase", Infallible(to_uppercase)),
    ("reverse(text STRING) STRING", "The string reversed", Infallible(reverse_string)),
    ("ascii(text STRING) INT", "The code of the first character, or 0",
        Infallible(|_, args| to_int_value(args[0].as_str().chars().next().map_or(0, |c| c as usize)))),
    ("chr(code INT) STRING", "The character with this code, modulo 256",
        Infallible(|_, args| collect_string([char::from(args[0].to::<i64>() as u8)]))),
    ("left(text STRING, count INT) STRING", "The first `count` characters",
        Infallible(|_, args| collect_string(args[0].as_str().chars().take(to_count(&args[1]))))),
    ("right(text STRING, count INT) STRING", "The last `count` characters",
        Infallible(|_, args| {
            collect_string(args[0].as_str().chars().tail(to_count(&args[1]).min(args[0].as_str().len())))
        })),
    ("substr(text STRING, start INT, count INT?) STRING", "A substring. A negative `start` counts from the end",
        Infallible(get_substring)),
    ("instr(text STRING, part STRING, start INT?, occurrence INT?) INT",
        "The position of `part`, or -1. A negative `start` searches backward", Infallible(find_substring)),
    ("find_in_set(item STRING, list STRING) INT", "The item's position in a comma-separated list, or -1",
        Infallible(|_, args| to_position_value(args[1].as_str().split(',').position(|item| item == args[0].as_str())))),
    ("insert(text STRING, start INT, part STRING) STRING", "The string with `part` inserted at `start`",
        Infallible(insert_substring)),
    ("insert(text STRING, start INT, count INT, part STRING) STRING",
        "The string with `count` characters replaced by `part`", Infallible(insert_substring)),
    ("replace(text STRING, old STRING, new STRING?) STRING", "The string with each `old` replaced, or removed",
        Fallible(replace_substring)),
    ("translate(text STRING, old STRING, new STRING) STRING",
        "The string with each character of `old` replaced by its counterpart in `new`", Fallible(translate_characters)),
    ("repeat(text STRING, count INT) STRING", "The string repeated",
        Fallible(|call, args| repeat_string(call, args[0].as_str(), to_count(&args[1])).map(Value::from))),
    ("space(count INT) STRING", "A string of `count` spaces",
        Fallible(|call, args| repeat_string(call, " ", to_count(&args[0])).map(Value::from))),
    ("lpad(text STRING, length INT, padding STRING?) STRING", "The string left-padded or truncated to `length`",
        Fallible(|call, args| pad_string(call, args, true))),
    ("rpad(text STRING, length INT, padding STRING?) STRING", "The string right-padded or truncated to `length`",
        Fallible(|call, args| pad_string(call, args, false))),
    ("trim(text STRING, characters STRING?) STRING",
        "Strips `characters`, or whitespace, from both ends. Also `trim([LEADING, TRAILING or BOTH] [characters FROM] \
         text)`",
        Infallible(trim_both_ends)),
    ("ltrim(text STRING, characters STRING?) STRING", "Strips `characters`, or spaces, from the start",
        Infallible(|call, args| trim_start(call, &add_default_space(args)))),
    ("rtrim(text STRING, characters STRING?) STRING", "Strips `characters`, or spaces, from the end",
        Infallible(|call, args| trim_end(call, &add_default_space(args)))),
    ("gsql_uuid_v4() STRING", "A random UUID", Volatile(|_, _| Ok(uuid::Uuid::new_v4().to_string().into()))),
    ("tg_hash_label(labels LIST<STRING>) STRING", "An order-independent hash of the labels", Infallible(hash_labels)),
];

/// Implements `to_string(value)`.
pub fn convert_to_string(call: &CallContext<'_>, args: &[Value]) -> Value {
    match args[0] {
        Value::Float(number) if number.is_finite() => format_general(number),
        Value::Double(number) if number.is_finite() => format_general(number),
        _ => format_value(call.snapshot, call.operands.get_argument_type(0), &args[0]),
    }
    .into()
}

/// C's `%g`, with the smallest precision of at least 6 that round-trips `number`.
fn format_general(number: impl std::fmt::Display + std::fmt::LowerExp) -> String {
    let scientific = format!("{number:e}");
    let (mantissa, exponent) = scientific.split_once('e').expect("a finite float has an exponent");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    let precision = mantissa.bytes().filter(u8::is_ascii_digit).count().max(6) as i32;
    if (-4..precision).contains(&exponent) { number.to_string() } else { format!("{mantissa}e{exponent:+03}") }
}

fn add_default_space(args: &[Value]) -> [Value; 2] {
    [args[0].clone(), args.get(1).cloned().unwrap_or_else(|| " ".into())]
}

fn collect_string(characters: impl IntoIterator<Item = char>) -> Value {
    Value::Str(characters.into_iter().collect())
}

fn to_position_value(position: Option<usize>) -> Value {
    position.map_or(Value::Int(-1), to_int_value)
}

pub(super) fn count_characters(_: &CallContext<'_>, args: &[Value]) -> Value {
    to_int_value(args[0].as_str().chars().count())
}

pub(super) fn to_lowercase(_: &CallContext<'_>, args: &[Value]) -> Value {
    args[0].as_str().to_lowercase().into()
}

pub(super) fn to_uppercase(_: &CallContext<'_>, args: &[Value]) -> Value {
    args[0].as_str().to_uppercase().into()
}

pub(super) fn reverse_string(_: &CallContext<'_>, args: &[Value]) -> Value {
    collect_string(args[0].as_str().chars().rev())
}

/// Resolves `start` to a character position. A negative one counts from the end.
fn resolve_position(text: &str, start: i64) -> usize {
    usize::try_from(start).unwrap_or_else(|_| text.chars().count().saturating_sub(start.unsigned_abs() as usize))
}

pub(super) fn get_substring(_: &CallContext<'_>, args: &[Value]) -> Value {
    let text = args[0].as_str();
    collect_string(
        text.chars().skip(resolve_position(text, args[1].to())).take(args.get(2).map_or(usize::MAX, to_count)),
    )
}

pub(super) fn find_substring(_: &CallContext<'_>, args: &[Value]) -> Value {
    let (text, start) = (args[0].as_str(), args.get(2).map_or(0, Value::to::<i64>));
    let (start_position, skip_count) =
        (resolve_position(text, start), args.get(3).map_or(0, to_count).saturating_sub(1));
    let positions = text
        .char_indices()
        .positions(|(byte_offset, _)| text[byte_offset..].starts_with(args[1].as_str()))
        .collect_vec();
    to_position_value(match start {
        0.. => positions.into_iter().filter(|&position| position >= start_position).nth(skip_count),
        _ => positions.into_iter().rev().filter(|&position| position <= start_position).nth(skip_count),
    })
}

fn insert_substring(_: &CallContext<'_>, args: &[Value]) -> Value {
    let (text, start) = (args[0].as_str().chars(), to_count(&args[1]));
    let replaced_count = if args.len() == 4 { to_count(&args[2]) } else { 0 };
    let inserted = args[args.len() - 1].as_str().chars();
    collect_string(text.clone().take(start).chain(inserted).chain(text.skip(start.saturating_add(replaced_count))))
}

/// Arguments: (text, old, new, maximum replacement count).
pub(super) fn replace_substring(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let (text, old, new) = (args[0].as_str(), args[1].as_str(), args.get(2).map_or("", Value::as_str));
    let max_count = if old.is_empty() { 0 } else { args.get(3).map_or(usize::MAX, to_count) };
    let replacement_count = text.matches(old).take(max_count).count();
    reserve_string_memory(call, replacement_count.saturating_mul(new.len()).saturating_add(text.len()))?;
    Ok(text.replacen(old, new, replacement_count).into())
}

fn translate_characters(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let [text, old, new] = [0, 1, 2].map(|index| args[index].as_str().chars());
    if old.clone().count() != new.clone().count() {
        bail_invalid!("Runtime Error: the arguments 'old' and 'new' of translate must have the same length.");
    }
    Ok(collect_string(text.map(|c| old.clone().zip(new.clone()).find(|pair| pair.0 == c).map_or(c, |pair| pair.1))))
}

fn reserve_string_memory(call: &CallContext<'_>, byte_count: usize) -> Result<()> {
    if byte_count > MAX_STRING_BYTES {
        bail_invalid!("Runtime Error: a string may hold at most {MAX_STRING_BYTES} bytes.");
    }
    call.context.reserve(byte_count)
}

fn repeat_string(call: &CallContext<'_>, text: &str, repeat_count: usize) -> Result<String> {
    reserve_string_memory(call, text.len().saturating_mul(repeat_count))?;
    Ok(text.repeat(repeat_count))
}

fn pad_string(call: &CallContext<'_>, args: &[Value], is_left: bool) -> Result<Value> {
    let (length, pad_pattern) = (to_count(&args[1]), args.get(2).map_or(" ", Value::as_str));
    let text = args[0].as_str().chars().take(length);
    let padding_length = length - text.clone().count();
    let padding = repeat_string(call, pad_pattern, padding_length.div_ceil(pad_pattern.chars().count().max(1)))?;
    let padding = padding.chars().take(padding_length);
    Ok(if is_left { collect_string(padding.chain(text)) } else { collect_string(text.chain(padding)) })
}

fn create_trim_predicate(args: &[Value]) -> impl Fn(char) -> bool {
    move |c| args.get(1).map_or(c.is_whitespace(), |set| set.as_str().contains(c))
}

pub(super) fn trim_both_ends(_: &CallContext<'_>, args: &[Value]) -> Value {
    args[0].as_str().trim_matches(create_trim_predicate(args)).into()
}

pub(super) fn trim_start(_: &CallContext<'_>, args: &[Value]) -> Value {
    args[0].as_str().trim_start_matches(create_trim_predicate(args)).into()
}

pub(super) fn trim_end(_: &CallContext<'_>, args: &[Value]) -> Value {
    args[0].as_str().trim_end_matches(create_trim_predicate(args)).into()
}

fn hash_labels(_: &CallContext<'_>, args: &[Value]) -> Value {
    let labels = args[0].as_slice().iter().map(Value::as_str).sorted().collect_vec();
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), labels).to_string().into()
}
