//! Maps the fields of a line to the tokens that a statement reads.

use std::borrow::Cow;

use oncilla_storage::{Result, bail_invalid};
use oncilla_syntax::ast::ColumnRef;
use serde_json::Value as Json;

use super::csv_parser::{Format, RecordStatus, find_column_index};
use super::job::Statement;
use super::report::{FileReport, RejectReason};
use super::values::{Cell, TokenBatch};

/// The source of one field that a statement reads.
pub(crate) enum FieldSource<'a> {
    ColumnIndex(usize),
    JsonPath(&'a [String]),
    Constant(&'a str),
    LineNumber,
}

/// A statement, resolved against the format and header of one file.
pub(crate) struct StatementReader<'a> {
    pub(super) statement_index: usize,
    pub(super) format: Format,
    pub(super) field_sources: Vec<FieldSource<'a>>,
    /// The name of each of `field_sources` in error messages.
    pub(super) field_names: Vec<String>,
    pub(super) should_skip_header: bool,
}

pub(crate) fn resolve_field_sources<'a>(
    statement: &'a Statement,
    header: Option<&[impl AsRef<str>]>,
    is_json: bool,
    file_name: &'a str,
) -> Result<Vec<FieldSource<'a>>> {
    let resolve_source = |field: &'a ColumnRef| match (field, header) {
        (ColumnRef::Position(column_index), _) => Ok(FieldSource::ColumnIndex(*column_index)),
        (ColumnRef::Named(keys), _) if is_json => Ok(FieldSource::JsonPath(keys)),
        (ColumnRef::Named(keys), Some(header)) => find_column_index(header, &keys[0]).map(FieldSource::ColumnIndex),
        (ColumnRef::Named(keys), None) => {
            bail_invalid!("The job reads the column \"{}\", but the lines have no header.", keys[0])
        }
        (ColumnRef::System(name), _) if name == "sys.file_name" => Ok(FieldSource::Constant(file_name)),
        (ColumnRef::System(name), _) if name == "sys.line_number" => Ok(FieldSource::LineNumber),
        (ColumnRef::System(name), _) => {
            bail_invalid!("Unknown variable ${name}. Expected $sys.file_name or $sys.line_number.")
        }
    };
    statement.fields.iter().map(resolve_source).collect()
}

pub(crate) fn extract_json_cell(json: &Json, keys: &[String]) -> Cell<'static> {
    match keys.iter().try_fold(json, |inner, key| inner.get(key)) {
        None | Some(Json::Null) => Cell::Missing,
        Some(Json::String(text)) => Cell::Text(text.clone().into()),
        Some(other) => Cell::Text(other.to_string().into()),
    }
}

impl<'p> StatementReader<'p> {
    #[inline]
    pub(super) fn add_line<'a>(
        &self,
        line_number: u64,
        status: RecordStatus,
        fields: &[Cow<'a, str>],
        batch: &mut TokenBatch<'a>,
        report: &mut FileReport,
    ) where
        'p: 'a,
    {
        match status {
            RecordStatus::Valid => {}
            RecordStatus::Comment => return report.reject_line(RejectReason::Comment, line_number, String::new),
            RecordStatus::StrayQuote => report.add_notice(
                "Some fields have a quote that is not closed on the same \
                line, and were read literally. If quoted fields contain line breaks, add QUOTE=\"double\"."
                    .into(),
            ),
            _ => {
                return report.reject_line(RejectReason::UnclosedQuote, line_number, || {
                    "A quoted field is not closed \
                before a separator."
                        .into()
                });
            }
        }
        if let Some(max_field_count) = self.format.max_field_count {
            match fields.iter().rposition(|field| !field.trim_ascii().is_empty()) {
                // Spreadsheets export an empty row as only separators.
                None => return,
                Some(last_index) if last_index >= max_field_count => {
                    let format_reason = || {
                        format!(
                            "The line has {} fields, not {max_field_count}. Check for an unquoted separator in a \
                                field.",
                            last_index + 1
                        )
                    };
                    return report.reject_line(RejectReason::TooManyToken, line_number, format_reason);
                }
                Some(_) => {}
            }
        }
        let json = match self.format.is_json.then(|| oncilla_functions::parse_json_line(&fields[0])).transpose() {
            Ok(json) => json,
            Err(cause) => {
                return report
                    .reject_line(RejectReason::InvalidJson, line_number, || format!("Invalid JSON: {cause}."));
            }
        };
        if self
            .field_sources
            .iter()
            .any(|field_source| matches!(field_source, FieldSource::ColumnIndex(index) if *index >= fields.len()))
        {
            let format_reason = || {
                format!(
                    "With the separator {:?}, the line ends with ${}, but the job reads a later column.",
                    if self.format.separator.is_empty() { " " } else { &self.format.separator },
                    fields.len() - 1
                )
            };
            return report.reject_line(RejectReason::NotEnoughToken, line_number, format_reason);
        }
        batch.line_numbers.push(line_number);
        for (column, field_source) in batch.field_columns.iter_mut().zip(&self.field_sources) {
            // Fast path for nearly every cell: a separate push keeps the value in registers.
            if let FieldSource::ColumnIndex(index) = *field_source
                && let Cow::Borrowed(text) = fields[index]
            {
                column.push(Cell::Text(text.into()));
                continue;
            }
            column.push(match *field_source {
                FieldSource::ColumnIndex(index) => Cell::Text(fields[index].clone()),
                FieldSource::JsonPath(keys) => {
                    json.as_ref().map_or(Cell::Missing, |json| extract_json_cell(json, keys))
                }
                FieldSource::Constant(text) => Cell::Text(text.into()),
                FieldSource::LineNumber => Cell::Text(line_number.to_string().into()),
            });
        }
    }
}
