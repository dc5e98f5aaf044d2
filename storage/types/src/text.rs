//! Parsing and formatting of scalars.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::SignedDuration;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;

use super::{Type, Value};
use crate::{Error, Result};

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// The range of DATETIME in epoch seconds: the years 0 to 9999.
pub const DATETIME_RANGE: RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;

/// Parses a signed integer. Surrounding spaces, and a fraction of zeros as in `1.0`, are allowed.
#[inline]
pub fn parse_int(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| get_integer_part(text)?.parse().ok())
}

/// Parses an unsigned integer, as [`parse_int`] does.
#[inline]
pub fn parse_uint(text: &str) -> Option<u64> {
    text.parse().ok().or_else(|| get_integer_part(text)?.parse().ok())
}

fn get_integer_part(text: &str) -> Option<&str> {
    let (integer_part, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    fraction.bytes().all(|digit| digit == b'0').then_some(integer_part)
}

/// Parses a float. A number too large for the type is rejected, not converted to infinity.
#[inline]
pub fn parse_float<T: std::str::FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    let float: T = text.trim_ascii().parse().ok()?;
    (!float.into().is_infinite() || !text.bytes().any(|byte| byte.is_ascii_digit())).then_some(float)
}

/// Parses `true` or `false` in any case, or `1` or `0`.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("true") => Some(true),
        word if word.eq_ignore_ascii_case("false") => Some(false),
        number => parse_uint(number).filter(|&n| n <= 1).map(|n| n == 1),
    }
}

/// Parses `Y-m-d` or `Y/m/d` with an optional time, ISO 8601 with or without an offset, or epoch seconds.
///
/// An integer that is also a plausible date in another notation, such as 20240229 or 45355, is rejected.
pub fn parse_datetime(text: &str) -> Option<i64> {
    let text = text.trim();
    let seconds = match parse_int(text) {
        Some(number) => find_date_notation(number).is_none().then_some(number)?,
        None => {
            let (time, offset_seconds) = parse_iso_8601(text).or_else(|| Some((parse_lenient_datetime(text)?, 0)))?;
            time.with().subsec_nanosecond(0).build().ok()?.duration_since(EPOCH).as_secs() - i64::from(offset_seconds)
        }
    };
    DATETIME_RANGE.contains(&seconds).then_some(seconds)
}

/// The civil time and its UTC offset in seconds. `jiff::Timestamp` cannot represent the last day of the year 9999.
fn parse_iso_8601(text: &str) -> Option<(DateTime, i32)> {
    let pieces = Pieces::parse(text).ok()?;
    let offset_seconds = match pieces.to_numeric_offset() {
        Some(offset) => offset.seconds(),
        // There is no time zone database to resolve a name such as `[Europe/Paris]`.
        None if pieces.time_zone_annotation().is_some() => return None,
        None => 0,
    };
    Some((pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset_seconds))
}

/// The name of a notation other than epoch seconds in which `number` is a plausible date.
///
/// As epoch seconds, all such numbers fall before March 1973 or after the year 7990.
fn find_date_notation(number: i64) -> Option<&'static str> {
    let is_date = |digits: i64| {
        civil::Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8).is_ok()
    };
    match number {
        1900..=2100 => Some("a year"),
        // The years 1927 to 2099.
        10_000..=73_050 => Some("a spreadsheet date"),
        190_001..=210_012 if is_date(number * 100 + 1) => Some("YYYYMM"),
        100_000..=999_999 if is_date(number) => Some("YYMMDD"),
        10_000_101..=99_991_231 if is_date(number) => Some("YYYYMMDD"),
        190_001_010_000..=210_012_312_359 if is_date(number / 10_000) => Some("YYYYMMDDhhmm"),
        _ => None,
    }
}

/// The epoch seconds of a time in UTC; `None` outside [`DATETIME_RANGE`].
pub fn to_epoch_seconds(time: DateTime) -> Option<i64> {
    Some(time.duration_since(EPOCH).as_secs()).filter(|seconds| DATETIME_RANGE.contains(seconds))
}

/// The time in UTC for epoch `seconds`, which are clamped to [`DATETIME_RANGE`].
pub fn to_civil_time(seconds: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_secs(seconds.clamp(*DATETIME_RANGE.start(), *DATETIME_RANGE.end())))
}

/// Dates with slashes or without leading zeros. The year must have four digits, since `01/02/03` is ambiguous.
fn parse_lenient_datetime(text: &str) -> Option<DateTime> {
    if text.find(['-', '/']) != Some(4) {
        return None;
    }
    let text = text.replace('/', "-").replace('T', " ");
    ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d"]
        .iter()
        .find_map(|format| DateTime::strptime(format, &text).ok())
}

/// Formats epoch `seconds`, clamped to [`DATETIME_RANGE`], as `2024-02-29 23:59:58`.
pub fn format_datetime(seconds: i64) -> impl fmt::Display {
    to_civil_time(seconds).strftime("%Y-%m-%d %H:%M:%S")
}

impl Type {
    /// Parses a scalar of this type. The error quotes `text`.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let value = match self {
            Self::Int => parse_int(text).map(Value::Int),
            Self::UInt => parse_uint(text).map(Value::UInt),
            Self::Float => parse_float(text).map(Value::Float),
            Self::Double => parse_float(text).map(Value::Double),
            Self::Bool => parse_bool(text).map(Value::Bool),
            Self::DateTime => parse_datetime(text).map(Value::Int),
            Self::Str => Some(text.into()),
            _ => None,
        };
        value.ok_or_else(|| self.describe_parse_error(text))
    }

    /// The error for a `text` that is not a value of this type.
    pub fn describe_parse_error(&self, text: &str) -> Error {
        let notation = parse_int(text).filter(|_| *self == Self::DateTime).and_then(find_date_notation);
        let hint = notation.map_or_else(String::new, |notation| {
            format!(
                " It may be {notation} or epoch seconds. Write it as YYYY-MM-DD, or convert epoch seconds with \
                 epoch_to_datetime(to_int(...))."
            )
        });
        Error::invalid(format!("\"{text:.80}\" cannot be read as {self}.{hint}"))
    }

    /// Displays a scalar of this type, in a form that [`Type::parse`] accepts.
    pub fn display_value<'a>(&'a self, value: &'a Value) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match value {
            Value::Int(seconds) if *self == Self::DateTime => write!(f, "{}", format_datetime(*seconds)),
            Value::Int(x) => write!(f, "{x}"),
            Value::UInt(x) => write!(f, "{x}"),
            Value::Float(x) => write!(f, "{x}"),
            Value::Double(x) => write!(f, "{x}"),
            Value::Bool(x) => write!(f, "{x}"),
            other_value => f.write_str(other_value.as_str()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn datetimes_parse_in_every_accepted_format() {
        let noon = 1_709_208_000;
        for text in ["2024-02-29 12:00:00", "2024/2/29 12:00", "2024-02-29T12:00:00.250", "2024-02-29T14:00:00+02:00"] {
            assert_eq!(parse_datetime(text), Some(noon), "{text}");
        }
        assert_eq!(parse_datetime(" 1709208000 "), Some(noon));
        assert_eq!(format_datetime(parse_datetime("1969-12-31").unwrap()).to_string(), "1969-12-31 00:00:00");
        assert_eq!(parse_datetime("9999-12-31 23:59:59"), Some(*DATETIME_RANGE.end()));
    }

    #[test]
    fn offsets_apply_up_to_end_of_range() {
        let max_seconds = *DATETIME_RANGE.end();
        assert_eq!(parse_datetime("9999-12-31T23:59:59Z"), Some(max_seconds));
        assert_eq!(parse_datetime("9999-12-31T00:00:00.000Z"), Some(max_seconds - 86_399));
        assert_eq!(parse_datetime("9999-12-31T23:59:59+05:00"), Some(max_seconds - 5 * 3600));
        assert_eq!(parse_datetime("9999-12-31T23:59:59-05:00"), None);
        assert_eq!(parse_datetime("1969-12-31T23:59:59.5Z"), Some(-1));
        assert_eq!(parse_datetime("2024-02-29T12:00:00[Europe/Paris]"), None);
    }

    #[test]
    fn date_like_integers_are_rejected_and_other_epoch_seconds_parse() {
        for text in ["2024", "45355", "45355.0", "202402", "240229", "20240229", "99991231", "202402291200"] {
            assert!(Type::DateTime.parse(text).unwrap_err().message().contains("or epoch seconds"), "{text}");
        }
        for seconds in [0, 1, 86_400, -45_355, 31_536_000, 100_000_000, 1_709_208_000, 253_402_300_799] {
            assert_eq!(parse_datetime(&seconds.to_string()), Some(seconds));
        }
    }

    #[test]
    fn ambiguous_or_invalid_dates_are_rejected() {
        for text in ["01/02/03", "02/03/2024", "2023-02-29", "1709208000000", ""] {
            assert_eq!(parse_datetime(text), None, "{text}");
        }
    }

    #[test]
    fn lossy_number_conversions_are_rejected() {
        assert_eq!(parse_int(" 12.00 "), Some(12));
        assert_eq!(parse_int("12.5"), None);
        assert_eq!(parse_uint("-1"), None);
        assert_eq!(parse_float::<f32>("1e39"), None);
        assert_eq!(parse_float::<f64>("1e39"), Some(1e39));
    }
}
