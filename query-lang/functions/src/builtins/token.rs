//! The token functions that loading jobs apply to the fields of a line. A failure rejects the vertex or edge.

use std::borrow::Cow;
use std::cell::RefCell;

use oncilla_storage::{DATETIME_RANGE, Error, Result, Type, Value, bail_invalid, parse_float, parse_int, parse_uint};
use regex_lite::Regex;

use super::FunctionImpl::{Fallible, Infallible, Volatile};
use super::datetime::get_civil_time;
use super::{FunctionEntry, string, to_int_value};
use crate::call_context::CallContext;
use crate::locale_format::LocaleFormat;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("gsql_concat(parts STRING...) STRING", "The concatenation of `parts`", Infallible(concatenate_tokens)),
    ("concat(parts STRING...) STRING", "The concatenation of `parts`", Infallible(concatenate_tokens)),
    ("gsql_length(token STRING) INT", "The number of characters", Infallible(string::count_characters)),
    ("token_len(token STRING) INT", "The number of characters", Infallible(string::count_characters)),
    ("gsql_lower(token STRING) STRING", "The token with `A` to `Z` in lowercase",
        Infallible(|_, args| args[0].as_str().to_ascii_lowercase().into())),
    ("gsql_upper(token STRING) STRING", "The token with `a` to `z` in uppercase",
        Infallible(|_, args| args[0].as_str().to_ascii_uppercase().into())),
    ("gsql_reverse(token STRING) STRING", "As `reverse`", Infallible(string::reverse_string)),
    ("gsql_trim(token STRING) STRING", "Strips whitespace from both ends",
        Infallible(|_, args| args[0].as_str().trim().into())),
    ("gsql_ltrim(token STRING) STRING", "Strips leading whitespace",
        Infallible(|_, args| args[0].as_str().trim_start().into())),
    ("gsql_rtrim(token STRING) STRING", "Strips trailing whitespace",
        Infallible(|_, args| args[0].as_str().trim_end().into())),
    ("gsql_split_by_space(token STRING) STRING", "The token with each space replaced by ASCII 30",
        Infallible(|_, args| args[0].as_str().replace(' ', "\x1e").into())),
    ("gsql_substring(token STRING, start INT, count INT?) STRING", "As `substr`", Infallible(string::get_substring)),
    ("gsql_find(token STRING, part STRING) INT", "As `instr`", Infallible(string::find_substring)),
    ("gsql_replace(token STRING, old STRING, new STRING) STRING", "As `replace`", Fallible(string::replace_substring)),
    ("gsql_replace(token STRING, old STRING, new STRING, max INT) STRING",
        "As `replace`, with at most `max` replacements",
        Fallible(string::replace_substring)),
    ("gsql_regex_match(token STRING, pattern STRING) BOOL", "Whether the regular expression matches the whole token",
        Fallible(|_, args| with_regex(&format!("^(?:{})$", args[1].as_str()),
            |regex| Ok(regex.is_match(args[0].as_str()).into())))),
    ("gsql_regex_replace(token STRING, pattern STRING, new STRING) STRING",
        "The token with each match replaced. In `new`, `$1`, `${1}` and `${name}` are groups, and `$$` is `$`",
        Fallible(replace_matches)),
    ("gsql_to_bool(token STRING) BOOL", "Whether the token is `t` or `true`, in any case",
        Infallible(|_, args| is_one_of(&args[0], ["t", "true"]))),
    ("gsql_is_true(token STRING) BOOL", "As `gsql_to_bool`", Infallible(|_, args| is_one_of(&args[0], ["t", "true"]))),
    ("gsql_is_false(token STRING) BOOL", "Whether the token is `f` or `false`, in any case",
        Infallible(|_, args| is_one_of(&args[0], ["f", "false"]))),
    ("gsql_is_not_empty(token STRING) BOOL", "Whether the token has a non-whitespace character",
        Infallible(|_, args| (!args[0].as_str().trim().is_empty()).into())),
    ("gsql_token_equal(a STRING, b STRING) BOOL", "Whether `a` equals `b`",
        Infallible(|_, args| (args[0] == args[1]).into())),
    ("gsql_token_ignore_case_equal(a STRING, b STRING) BOOL", "Whether `a` equals `b`, ignoring ASCII case",
        Infallible(|_, args| args[0].as_str().eq_ignore_ascii_case(args[1].as_str()).into())),
    ("gsql_to_int(token STRING, decimal_mark STRING?) INT",
        "The number, truncated toward 0. In a loading job, `decimal_mark` defaults to `DECIMAL`", Fallible(to_int)),
    ("to_int(token STRING, decimal_mark STRING?) INT", "As `gsql_to_int`", Fallible(to_int)),
    ("gsql_to_uint(token STRING, decimal_mark STRING?) UINT", "As `gsql_to_int`, for a non-negative number",
        Fallible(to_uint)),
    ("to_float(token STRING, decimal_mark STRING?) DOUBLE", "The number parsed from the token",
        Fallible(|_, args| Type::Double.parse(&normalize_number(args)?))),
    ("gsql_ts_to_epoch_seconds(time STRING) INT", "The Unix timestamp, in seconds",
        Fallible(|_, args| Type::DateTime.parse(args[0].as_str()))),
    ("gsql_ts_to_epoch_seconds_signed(time STRING) INT", "As `gsql_ts_to_epoch_seconds`",
        Fallible(|_, args| Type::DateTime.parse(args[0].as_str()))),
    ("gsql_current_time_epoch(ignored INT?) INT", "The current Unix timestamp, in seconds",
        Volatile(super::datetime::get_current_time)),
    ("gsql_year(time SCALAR) INT", "The year of a time, or of epoch seconds", Fallible(get_year::<false>)),
    ("gsql_year_epoch(time SCALAR) INT", "As `gsql_year`; any integer is epoch seconds", Fallible(get_year::<true>)),
    ("gsql_month(time SCALAR) INT", "The month of a time, or of epoch seconds", Fallible(get_month::<false>)),
    ("gsql_month_epoch(time SCALAR) INT", "As `gsql_month`; any integer is epoch seconds", Fallible(get_month::<true>)),
    ("gsql_day(time SCALAR) INT", "The day of the month of a time, or of epoch seconds", Fallible(get_day::<false>)),
    ("gsql_day_epoch(time SCALAR) INT", "As `gsql_day`; any integer is epoch seconds", Fallible(get_day::<true>)),
];

fn concatenate_tokens(_: &CallContext<'_>, parts: &[Value]) -> Value {
    Value::Str(parts.iter().map(Value::as_str).collect())
}

fn is_one_of(token: &Value, words: [&str; 2]) -> Value {
    words.iter().any(|word| token.as_str().trim().eq_ignore_ascii_case(word)).into()
}

fn with_regex(pattern: &str, apply: impl FnOnce(&Regex) -> Result<Value>) -> Result<Value> {
    // A batch applies one pattern to all its rows.
    thread_local!(static CACHED_REGEX: RefCell<Option<Regex>> = const { RefCell::new(None) });
    CACHED_REGEX.with_borrow_mut(|cached_regex| {
        let regex = match cached_regex.take().filter(|regex| regex.as_str() == pattern) {
            Some(regex) => regex,
            None => {
                Regex::new(pattern).map_err(|error| Error::invalid(format!("Invalid regular expression: {error}.")))?
            }
        };
        apply(cached_regex.insert(regex))
    })
}

fn replace_matches(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    with_regex(args[1].as_str(), |regex| {
        let replacement = delimit_group_references(args[2].as_str(), regex)?;
        Ok(regex.replace_all(args[0].as_str(), replacement).as_ref().into())
    })
}

/// The regex library reads `$2_` and `$USD` as names of groups, and replaces an unknown group with nothing.
fn delimit_group_references(mut replacement: &str, regex: &Regex) -> Result<String> {
    let is_group = |name: &str| match name.parse::<usize>() {
        Ok(index) => index < regex.captures_len(),
        Err(_) => regex.capture_names().any(|group| group == Some(name)),
    };
    let mut delimited = String::new();
    while let Some((literal, remaining)) = replacement.split_once('$') {
        let split_prefix = |predicate: fn(char) -> bool| {
            remaining.split_at(remaining.len() - remaining.trim_start_matches(predicate).len())
        };
        let number = Some(split_prefix(|c| c.is_ascii_digit())).filter(|(digits, _)| !digits.is_empty());
        let parse_name =
            || Some(split_prefix(|c| c.is_ascii_alphanumeric() || c == '_')).filter(|(name, _)| is_group(name));
        delimited += literal;
        replacement = match remaining
            .strip_prefix('{')
            .and_then(|remaining| remaining.split_once('}'))
            .or(number)
            .or_else(parse_name)
        {
            Some((group, _)) if !is_group(group) => {
                bail_invalid!("The pattern \"{regex}\" has no group {group}. Write $$ for a dollar sign.")
            }
            Some((group, remaining)) => {
                delimited.extend(["${", group, "}"]);
                remaining
            }
            None => {
                delimited += "$$";
                remaining.strip_prefix('$').unwrap_or(remaining)
            }
        };
    }
    Ok(delimited + replacement)
}

/// Arguments: (token, decimal mark?). Returns the number with a decimal point and no thousands separator.
fn normalize_number(args: &[Value]) -> Result<Cow<'_, str>> {
    let (token, locale_format) = (args[0].as_str(), LocaleFormat::new(args.get(1).map(Value::as_str), None)?);
    locale_format.normalize_text(token, &Type::Double).ok_or_else(|| Type::Double.describe_parse_error(token))
}

fn to_int(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let text = &normalize_number(args)?;
    let truncate_float =
        || parse_float::<f64>(text).filter(|number| number.abs() < i64::MAX as f64).map(|number| number as i64);
    parse_int(text).or_else(truncate_float).map_or_else(|| Type::Int.parse(text), |truncated| Ok(truncated.into()))
}

fn to_uint(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let text = &normalize_number(args)?;
    let truncate_float = || {
        parse_float::<f64>(text).filter(|number| (0.0..u64::MAX as f64).contains(number)).map(|number| number as u64)
    };
    parse_uint(text).or_else(truncate_float).map_or_else(|| Type::UInt.parse(text), |truncated| Ok(truncated.into()))
}

fn parse_date_argument<const IS_EPOCH: bool>(time: &Value) -> Result<jiff::civil::DateTime> {
    Ok(get_civil_time(&match time {
        Value::Str(text) if IS_EPOCH && let Some(seconds) = parse_int(text).filter(|n| DATETIME_RANGE.contains(n)) => {
            seconds.into()
        }
        Value::Str(text) => Type::DateTime.parse(text)?,
        _ => time.clone(),
    }))
}

fn get_year<const IS_EPOCH: bool>(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    Ok(to_int_value(parse_date_argument::<IS_EPOCH>(&args[0])?.year() as usize))
}

fn get_month<const IS_EPOCH: bool>(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    Ok(to_int_value(parse_date_argument::<IS_EPOCH>(&args[0])?.month() as usize))
}

fn get_day<const IS_EPOCH: bool>(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    Ok(to_int_value(parse_date_argument::<IS_EPOCH>(&args[0])?.day() as usize))
}
