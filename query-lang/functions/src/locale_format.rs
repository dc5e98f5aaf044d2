//! Locale-dependent formats of numbers and dates.

use std::borrow::Cow;

use oncilla_storage::{Error, Result, Type, Value, bail_invalid};

/// The order of day and month in a date whose year comes last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    /// `31/12/2024`
    DayFirst,
    /// `12/31/2024`
    MonthFirst,
}

/// The formats that the user specified for a file. An unspecified format is never guessed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LocaleFormat {
    /// The decimal mark, `.` or `,`. If it is set, the other character is accepted as the thousands separator.
    pub decimal_mark: Option<char>,
    /// The order of day and month.
    pub date_order: Option<DateOrder>,
}

impl DateOrder {
    /// The value of the `DATE_ORDER` option.
    pub fn as_str(self) -> &'static str {
        if self == Self::DayFirst { "dmy" } else { "mdy" }
    }

    /// Rewrites the date in `text` in year-month-day order.
    fn reorder_date(self, text: &str) -> Option<String> {
        let (date, time) = text.trim().split_once([' ', 'T']).unwrap_or((text.trim(), "00:00"));
        let [first, second, year] = date.splitn(3, ['/', '.', '-']).collect::<Vec<_>>().try_into().ok()?;
        let (day, month) = if self == Self::DayFirst { (first, second) } else { (second, first) };
        let formats = ["%I:%M:%S %p", "%I:%M %p"];
        let time_of_day = formats.iter().find_map(|format| jiff::civil::Time::strptime(format, time).ok());
        (year.len() == 4).then(|| {
            format!("{year}-{month}-{day} {}", time_of_day.map_or(time.into(), |time_of_day| time_of_day.to_string()))
        })
    }
}

/// Rewrites a well-formed number with a decimal point and no thousands separators.
fn normalize_number(text: &str, decimal_mark: char) -> Option<String> {
    let (integer_part, fraction) = text.trim().split_once(decimal_mark).unwrap_or((text.trim(), "0"));
    // A lone sign or an empty field must not become 0 when the fraction is appended.
    if text.trim_matches([' ', '-', '+']).is_empty() {
        return None;
    }
    let groups: Vec<_> =
        integer_part.split([if decimal_mark == ',' { '.' } else { ',' }, '\u{a0}', '\u{202f}']).collect();
    let first_group = groups[0].trim_start_matches(['-', '+']);
    let has_valid_first_group = (1..=3).contains(&first_group.len()) && !first_group.starts_with('0');
    let is_grouped = has_valid_first_group && groups[1..].iter().all(|group| group.len() == 3);
    let has_only_digits = || integer_part.bytes().all(|byte| !byte.is_ascii_alphabetic());
    let is_well_formed = groups.len() == 1 || is_grouped && has_only_digits();
    is_well_formed.then(|| if has_only_digits() { format!("{}.{fraction}", groups.concat()) } else { text.into() })
}

/// Rewrites a date with an English month name, which is unambiguous, in ISO 8601 format.
fn normalize_month_name(text: &str) -> Option<String> {
    let try_format = |format: &&str| {
        let (parsed, length) = jiff::fmt::strtime::BrokenDownTime::parse_prefix(format, text.trim()).ok()?;
        let date = parsed.to_date().ok().filter(|date| date.year() >= 1000)?;
        Some(format!("{date}{}", &text.trim()[length..]))
    };
    ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"].iter().find_map(try_format)
}

/// A cheap test that is false if `text` cannot be a date.
pub fn may_be_date(text: &str) -> bool {
    (6..48).contains(&text.len()) && text.as_bytes().windows(4).any(|window| window.iter().all(u8::is_ascii_digit))
}

impl LocaleFormat {
    /// Parses the values of the options `DECIMAL` and `DATE_ORDER`. Fails on an unknown value.
    pub fn new(decimal_mark: Option<&str>, date_order: Option<&str>) -> Result<Self> {
        let decimal_mark = match decimal_mark {
            None => None,
            Some(mark @ ("." | ",")) => mark.chars().next(),
            Some(_) => bail_invalid!("The decimal mark must be \".\" or \",\"."),
        };
        let parse_order = |name: &str| {
            let matching_order =
                [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().find(|candidate| candidate.as_str() == name);
            matching_order.ok_or_else(|| Error::invalid("The date order must be \"dmy\" or \"mdy\"."))
        };
        Ok(Self { decimal_mark, date_order: date_order.map(parse_order).transpose()? })
    }

    /// Rewrites `text` in the format that [`Type::parse`] accepts for `ty`; `None` if it violates this locale format.
    pub fn normalize_text<'a>(self, text: &'a str, ty: &Type) -> Option<Cow<'a, str>> {
        match (self.decimal_mark, self.date_order) {
            (Some(decimal_mark), _) if ty.is_numeric() => normalize_number(text, decimal_mark).map(Into::into),
            (_, Some(order)) if *ty == Type::DateTime => Some(order.reorder_date(text).map_or(text.into(), Into::into)),
            _ => Some(text.into()),
        }
    }

    /// Parses `text` as type `ty`; `None` if it is invalid.
    pub fn try_parse(self, text: &str, ty: &Type) -> Option<Value> {
        let value = ty.parse(&self.normalize_text(text, ty)?).ok();
        value.or_else(|| ty.parse(&(*ty == Type::DateTime).then(|| normalize_month_name(text))??).ok())
    }

    /// Explains why the unparsable `text` is ambiguous, if setting an option would make it parse as `ty`.
    pub fn describe_ambiguity(self, text: &str, ty: &Type) -> Option<&'static str> {
        let parses_with_mark = |mark| Self { decimal_mark: Some(mark), ..self }.try_parse(text, ty).is_some();
        let parses_with_order = |order| Self { date_order: Some(order), ..self }.try_parse(text, ty).is_some();
        if !text.trim_start_matches([' ', '-']).starts_with(|first: char| first.is_ascii_digit()) {
            None
        } else if ty.is_numeric() {
            (self.decimal_mark.is_none() && text.contains(',') && (parses_with_mark(',') || parses_with_mark('.')))
                .then_some(
                    "Its comma may be a decimal mark or a thousands separator. Set DECIMAL=\",\" or \".\" in a job, or \
                 --decimal in an import.",
                )
        } else {
            let is_order_unspecified = *ty == Type::DateTime && self.date_order.is_none();
            (is_order_unspecified
                && (parses_with_order(DateOrder::DayFirst) || parses_with_order(DateOrder::MonthFirst)))
            .then_some(
                "The order of its day and month is ambiguous. Set DATE_ORDER=\"dmy\" or \"mdy\" in a job, or \
                 --date-order in an import.",
            )
        }
    }

    /// Parses `text` as type `ty`. The error names the option to set, if `text` is ambiguous.
    pub fn parse(self, text: &str, ty: &Type) -> Result<Value> {
        self.try_parse(text, ty).ok_or_else(|| {
            let hint = self.describe_ambiguity(text, ty).map(|hint| format!(" {hint}")).unwrap_or_default();
            Error::invalid(format!("{}{hint}", ty.describe_parse_error(text)))
        })
    }
}
