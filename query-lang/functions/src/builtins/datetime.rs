//! Functions on dates and times, all in UTC.

use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use oncilla_storage::{Error, Result, Type, Value, to_civil_time, to_epoch_seconds};

use super::FunctionImpl::{Checked, Fallible, Infallible, Volatile};
use super::{FunctionEntry, check_overflow};
use crate::call_context::CallContext;
use crate::vector::check_vector_range;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("now() DATETIME", "The current time", Volatile(get_current_time)),
    ("to_datetime(text STRING) DATETIME", "The time parsed from `text`",
        Fallible(|_, args| {
            Type::DateTime.parse(args[0].as_str()).map_err(|error| error.with_context("Runtime Error"))
        })),
    ("epoch_to_datetime(seconds INT) DATETIME", "The time for a Unix timestamp, up to the year 9999",
        Checked(|_, args| check_vector_range(&args[0], &Type::Int, &Type::DateTime).map(|()| args[0].clone()))),
    ("datetime_to_epoch(time DATETIME) INT", "The Unix timestamp, in seconds", Infallible(|_, args| args[0].clone())),
    ("datetime_add(time DATETIME, amount INT, unit STRING) DATETIME",
        "`time` plus an interval: `datetime_add(time, INTERVAL 3 DAY)`, with YEAR, MONTH, DAY, HOUR, MINUTE or SECOND",
        Fallible(|_, args| add_interval(args, 1))),
    ("datetime_sub(time DATETIME, amount INT, unit STRING) DATETIME", "`time` minus an interval, with the same syntax",
        Fallible(|_, args| add_interval(args, -1))),
    ("datetime_diff(a DATETIME, b DATETIME) INT", "The seconds from `b` to `a`",
        Checked(|_, args| check_overflow(args[0].zip_flagged(&args[1], |a: &i64, b| a.overflowing_sub(*b)),
            "datetime_diff"))),
    ("datetime_format(time DATETIME, format STRING?) STRING",
        "The time formatted with `%Y`, `%m`, `%d`, `%H`, `%M`, `%S` and the other codes of `strftime`",
        Fallible(format_time)),
    ("year(time DATETIME) INT", "The year", Infallible(|_, args| Value::Int(get_civil_time(&args[0]).year().into()))),
    ("month(time DATETIME) INT", "The month, from 1",
        Infallible(|_, args| Value::Int(get_civil_time(&args[0]).month().into()))),
    ("day(time DATETIME) INT", "The day of the month",
        Infallible(|_, args| Value::Int(get_civil_time(&args[0]).day().into()))),
    ("hour(time DATETIME) INT", "The hour, from 0",
        Infallible(|_, args| Value::Int(get_civil_time(&args[0]).hour().into()))),
    ("minute(time DATETIME) INT", "The minute",
        Infallible(|_, args| Value::Int(get_civil_time(&args[0]).minute().into()))),
    ("second(time DATETIME) INT", "The second",
        Infallible(|_, args| Value::Int(get_civil_time(&args[0]).second().into()))),
];

pub(crate) fn get_current_time(_: &CallContext<'_>, _: &[Value]) -> Result<Value> {
    Ok(Timestamp::now().as_second().into())
}

pub(crate) fn get_civil_time(time: &Value) -> DateTime {
    to_civil_time(time.to())
}

fn add_interval(args: &[Value], sign: i64) -> Result<Value> {
    let (empty_span, amount) = (Span::new(), args[1].to::<i64>().saturating_mul(sign));
    let span = match args[2].as_str() {
        "year" => empty_span.try_years(amount),
        "month" => empty_span.try_months(amount),
        "day" => empty_span.try_days(amount),
        "hour" => empty_span.try_hours(amount),
        "minute" => empty_span.try_minutes(amount),
        "second" => empty_span.try_seconds(amount),
        unit => return Err(Error::invalid(format!("Runtime Error: '{unit}' is not a unit of time."))),
    };
    let seconds = span.and_then(|span| get_civil_time(&args[0]).checked_add(span)).ok().and_then(to_epoch_seconds);
    seconds
        .map(Value::Int)
        .ok_or_else(|| Error::invalid("Runtime Error: the resulting DATETIME is outside the years 0 to 9999."))
}

fn format_time(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    // jiff derives %s and %Z from a `Timestamp`, whose range ends a day before that of DATETIME.
    let (mut pattern, mut characters) = (String::new(), args.get(1).map_or("%Y-%m-%d %H:%M:%S", Value::as_str).chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()).flatten() {
            Some('s') => pattern += &args[0].to::<i64>().to_string(),
            Some('Z') => pattern += "UTC",
            code => pattern.extend([character].into_iter().chain(code)),
        }
    }
    let mut time = BrokenDownTime::from(get_civil_time(&args[0]));
    time.set_offset(Some(Offset::UTC));
    let formatted = time.to_string_with_config(&Config::new().custom(PosixCustom::new()), pattern);
    formatted.map(Value::from).map_err(|error| Error::invalid(format!("Runtime Error: datetime_format: {error}.")))
}
