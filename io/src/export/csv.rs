//! Formats rows as CSV, escaping strings that a spreadsheet would evaluate as formulas.

use std::fmt::Write;

use oncilla_functions::{needs_formula_escape, quote_csv_field};
use oncilla_storage::{Column, Type};

use super::json_lines;
use super::table::Table;

pub(super) fn format_header(table: &Table) -> Vec<u8> {
    oncilla_functions::csv::format_record(table.columns.iter().map(|(name, _)| name)).into()
}

/// Strings are always quoted, which distinguishes `"007"` from a number.
pub(super) fn format_rows(table: &Table, columns: &[Column]) -> Vec<u8> {
    let mut output = String::new();
    for row in 0..columns[0].len() {
        for ((_, ty), column) in table.columns.iter().zip(columns) {
            match (ty, &column.get(row)) {
                (Type::Str, text) if needs_formula_escape(text.as_str()) => {
                    output.extend(quote_csv_field(&format!("'{}", text.as_str())))
                }
                (Type::Str, text) => output.extend(quote_csv_field(text.as_str())),
                (_, value) if ty.is_scalar() => drop(write!(output, "{}", ty.display_value(value))),
                (_, value) => output.extend(quote_csv_field(&json_lines::format_json(ty, value))),
            }
            output.push(',');
        }
        output.pop();
        output.push('\n');
    }
    output.into()
}
