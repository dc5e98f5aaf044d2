//! Expands the lines of a file into the rows of a TEMP_TABLE.

use itertools::Itertools;
use oncilla_storage::{Error, Result};
use serde_json::Value as Json;

use super::destination::TempTableValue;
use super::fields::extract_json_cell;
use super::values::{Cell, TokenBatch};
use super::{FileReport, RejectReason};

/// Expands `rows` of `batch` into temp table rows, each with its source line number.
pub(crate) fn expand_rows<'a>(
    values: &[TempTableValue],
    batch: &'a TokenBatch<'_>,
    rows: &[u32],
    report: &mut FileReport,
) -> Vec<(u64, Vec<Cell<'a>>)> {
    let mut table = Vec::new();
    for row in rows.iter().map(|&row| row as usize) {
        let get_text = |token| batch.get_column(token)[row].get_text().map(Option::unwrap_or_default);
        let expand_value = |value: &TempTableValue| -> Result<Vec<Vec<Cell<'a>>>> {
            Ok(match value {
                TempTableValue::Single(token) => vec![vec![batch.get_column(*token)[row].clone()]],
                TempTableValue::Flatten(token, separator, column_split) => {
                    let create_cells = |substring: &'a str| match column_split {
                        None => vec![Cell::Text(substring.into())],
                        Some((separator, column_count)) => substring
                            .splitn(*column_count, separator)
                            .map(|field| Cell::Text(field.into()))
                            .pad_using(*column_count, |_| Cell::Missing)
                            .collect(),
                    };
                    get_text(*token)?
                        .split(separator)
                        .filter(|substring| !substring.is_empty())
                        .map(create_cells)
                        .collect()
                }
                TempTableValue::FlattenJson(token, keys) => {
                    let json = Some(get_text(*token)?)
                        .filter(|text| !text.is_empty())
                        .map_or(Ok(Json::Array(Vec::new())), serde_json::from_str);
                    let json = json.map_err(|cause| Error::invalid(format!("Invalid JSON: {cause}.")))?;
                    let create_cells = |item| {
                        if keys.is_empty() {
                            vec![extract_json_cell(item, &[])]
                        } else {
                            keys.iter().map(|keys| extract_json_cell(item, keys)).collect()
                        }
                    };
                    json.as_array()
                        .map_or(std::slice::from_ref(&json), Vec::as_slice)
                        .iter()
                        .map(create_cells)
                        .collect()
                }
            })
        };
        match values.iter().map(expand_value).collect::<Result<Vec<_>>>() {
            Ok(expanded_values) => table.extend(
                expanded_values
                    .into_iter()
                    .multi_cartesian_product()
                    .map(|cells| (batch.line_numbers[row], cells.concat())),
            ),
            Err(error) => report.reject_line(RejectReason::InvalidJson, batch.line_numbers[row], || error.to_string()),
        }
    }
    table
}
