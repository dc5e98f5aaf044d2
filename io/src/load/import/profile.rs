//! Infers the narrowest type that represents every value of a column without loss.

use oncilla_functions::{DateOrder, LocaleFormat, may_be_date};
use oncilla_storage::{Type, parse_float, parse_int, parse_uint};
use serde_json::Value as Json;

/// A bit set of the types that a value can be parsed as.
type CandidateTypes = u16;

const INT: CandidateTypes = 1;
const UINT: CandidateTypes = 1 << 1;
const FLOAT: CandidateTypes = 1 << 2;
/// A number that can be parsed only if a decimal separator is specified.
const LOCALIZED_NUMBER: CandidateTypes = 1 << 3;
const BOOL: CandidateTypes = 1 << 4;
const DATE: CandidateTypes = 1 << 5;
const DAY_FIRST: CandidateTypes = 1 << 6;
const MONTH_FIRST: CandidateTypes = 1 << 7;
const LIST: CandidateTypes = 1 << 8;

/// Type detection stops once untyped values exceed the typed ones and this count, because failed date parsing is slow.
const STRING_COUNT_THRESHOLD: u64 = 32;

/// The type statistics of the values of one column.
#[derive(Clone, Default)]
pub(crate) struct ColumnProfile {
    /// The types that at least one value cannot be parsed as.
    excluded_types: CandidateTypes,
    nonempty_count: u64,
    typed_count: u64,
    /// Whether a value has leading or trailing whitespace.
    pub(super) is_padded: bool,
    /// The line number and text of the first value that is only valid as a string.
    first_string: Option<(u64, String)>,
    /// The line number and text of the first value that requires a locale option to be parsed.
    first_ambiguous: Option<(u64, String)>,
    item_profile: Option<Box<ColumnProfile>>,
}

pub(crate) enum InferredType<'a> {
    Exact(Type),
    /// Dates that parse in only one order of day and month.
    OrderedDate(DateOrder),
    /// An ambiguous value, its line number, and the type that it would have with a locale option.
    Ambiguous(&'a str, u64, Type),
    /// STRING because of this value and line number, although most values have another type.
    StringFallback(&'a str, u64),
}

/// Whether `text` has a leading zero or plus sign, as in `007` or `+49`, which conversion to a number would lose.
pub(crate) fn is_numeric_identifier(text: &str) -> bool {
    matches!(text.strip_prefix('-').unwrap_or(text).as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..])
}

fn detect_number_types(text: &str) -> CandidateTypes {
    let integer_types = parse_int(text).map_or(0, |_| INT) | parse_uint(text).map_or(0, |_| UINT);
    let is_all_digits = || text.bytes().all(|byte| byte.is_ascii_digit());
    if integer_types != 0 || !is_all_digits() && parse_float::<f64>(text).is_some() {
        integer_types | FLOAT | LOCALIZED_NUMBER
    } else {
        0
    }
}

fn detect_date_types(text: &str, locale_format: LocaleFormat) -> CandidateTypes {
    if !may_be_date(text) || !text.contains(['-', '/', '.', ' ']) || parse_int(text).is_some() {
        return 0;
    }
    let can_parse =
        |order| LocaleFormat { date_order: order, ..locale_format }.try_parse(text, &Type::DateTime).is_some();
    let detect_if_unspecified =
        |order, bit| if locale_format.date_order.is_none() && can_parse(Some(order)) { bit } else { 0 };
    match can_parse(locale_format.date_order) {
        true => DATE | DAY_FIRST | MONTH_FIRST,
        false => {
            detect_if_unspecified(DateOrder::DayFirst, DAY_FIRST)
                | detect_if_unspecified(DateOrder::MonthFirst, MONTH_FIRST)
        }
    }
}

fn detect_types(text: &str, locale_format: LocaleFormat) -> CandidateTypes {
    let detect_number = || {
        locale_format
            .normalize_text(text, &Type::Double)
            .map_or(0, |normalized_text| detect_number_types(&normalized_text))
    };
    match if is_numeric_identifier(text) { 0 } else { detect_number() } {
        0 if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => BOOL,
        0 if locale_format.describe_ambiguity(text, &Type::Double).is_some() => LOCALIZED_NUMBER,
        0 => detect_date_types(text, locale_format),
        candidates => candidates,
    }
}

impl ColumnProfile {
    fn is_string_column(&self) -> bool {
        self.nonempty_count - self.typed_count > STRING_COUNT_THRESHOLD.max(self.typed_count)
    }

    fn record_value(&mut self, candidates: CandidateTypes, text: &str, line: u64) {
        self.excluded_types |= !candidates;
        self.nonempty_count += 1;
        self.typed_count += u64::from(candidates != 0);
        if candidates & (FLOAT | BOOL | DATE | LIST) == 0 {
            let first_example = if candidates == 0 { &mut self.first_string } else { &mut self.first_ambiguous };
            first_example.get_or_insert_with(|| (line, format!("{text:.80}")));
        }
    }

    #[inline]
    pub(super) fn observe_field(&mut self, cell: &str, line: u64, locale_format: LocaleFormat) {
        let text = cell.trim();
        self.is_padded |= text.len() < cell.len();
        if !text.is_empty() {
            self.record_value(if self.is_string_column() { 0 } else { detect_types(text, locale_format) }, text, line);
        }
    }

    /// A JSON string is inferred as STRING unless it is a date, for which JSON has no type.
    pub(super) fn observe_json(&mut self, json: &Json, line: u64) {
        match json {
            Json::Null => {}
            Json::String(text) if text.is_empty() => {}
            Json::String(text) if self.is_string_column() => self.record_value(0, text, line),
            Json::String(text) => {
                self.record_value(detect_date_types(text, LocaleFormat::default()) & DATE, text, line)
            }
            Json::Array(items) => {
                self.record_value(LIST, "", line);
                let profile = self.item_profile.get_or_insert_default();
                items.iter().for_each(|item| profile.observe_json(item, line));
            }
            Json::Object(_) => self.record_value(0, "{...}", line),
            scalar => self.observe_field(&scalar.to_string(), line, LocaleFormat::default()),
        }
    }

    /// Observes a nested or decimal Parquet value.
    pub(super) fn observe_nested(&mut self, cell: &str, line: u64) {
        match serde_json::from_str(cell) {
            Ok(json @ Json::Array(_)) => self.observe_json(&json, line),
            _ => self.observe_field(cell, line, LocaleFormat::default()),
        }
    }

    /// The profile of a column whose file declares the type `ty`.
    pub(super) fn from_declared_type(ty: &Type) -> Self {
        let allowed_types = match ty {
            Type::Int => INT | FLOAT,
            Type::UInt => UINT | FLOAT,
            _ => 0,
        };
        Self { excluded_types: !allowed_types, nonempty_count: 1, ..Self::default() }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.excluded_types |= other.excluded_types;
        (self.nonempty_count, self.typed_count) =
            (self.nonempty_count + other.nonempty_count, self.typed_count + other.typed_count);
        self.is_padded |= other.is_padded;
        self.first_string = self.first_string.take().or_else(|| other.first_string.clone());
        self.first_ambiguous = self.first_ambiguous.take().or_else(|| other.first_ambiguous.clone());
        if let Some(other_item_profile) = &other.item_profile {
            self.item_profile.get_or_insert_default().merge(other_item_profile);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.nonempty_count == 0
    }

    fn is_compatible(&self, candidates: CandidateTypes) -> bool {
        !self.is_empty() && self.excluded_types & candidates == 0
    }

    pub(super) fn infer_id_type(&self) -> Type {
        [(INT, Type::Int), (UINT, Type::UInt)]
            .into_iter()
            .find(|entry| self.is_compatible(entry.0))
            .map_or(Type::Str, |entry| entry.1)
    }

    pub(super) fn infer_type(&self) -> InferredType<'_> {
        let scalar_types =
            [(INT, Type::Int), (UINT, Type::UInt), (FLOAT, Type::Double), (BOOL, Type::Bool), (DATE, Type::DateTime)];
        match (
            scalar_types.into_iter().find(|entry| self.is_compatible(entry.0)),
            &self.first_ambiguous,
            &self.first_string,
        ) {
            (Some((_, ty)), ..) => InferredType::Exact(ty),
            _ if self.is_compatible(LIST) => InferredType::Exact(match self.item_profile.as_deref() {
                Some(item_profile)
                    if item_profile.item_profile.is_none()
                        && item_profile.first_string.as_ref().is_none_or(|(_, text)| text != "{...}") =>
                {
                    if let InferredType::Exact(item_type) = item_profile.infer_type() { item_type } else { Type::Str }
                        .into_list()
                }
                _ => Type::Str,
            }),
            (_, Some((line, text)), _) if self.is_compatible(LOCALIZED_NUMBER) => {
                InferredType::Ambiguous(text, *line, Type::Double)
            }
            (_, Some((line, text)), _) if self.is_compatible(DAY_FIRST | MONTH_FIRST) => {
                InferredType::Ambiguous(text, *line, Type::DateTime)
            }
            _ if self.is_compatible(DAY_FIRST) => InferredType::OrderedDate(DateOrder::DayFirst),
            _ if self.is_compatible(MONTH_FIRST) => InferredType::OrderedDate(DateOrder::MonthFirst),
            (.., Some((line, text))) if self.typed_count * 2 > self.nonempty_count => {
                InferredType::StringFallback(text, *line)
            }
            _ => InferredType::Exact(Type::Str),
        }
    }
}
