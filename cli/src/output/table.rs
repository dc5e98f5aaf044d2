//! Converts query results to tables, and writes them as text or CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use itertools::Itertools;
use oncilla_query::csv::{format_record, needs_formula_escape};
use serde_json::{Map, Value as Json};

use super::escape_control_characters;

/// The row limit of a text table. CSV output is not truncated.
const MAX_DISPLAYED_ROWS: usize = 1000;

type Row<'a> = Vec<(&'a str, Cow<'a, Json>)>;

pub(super) struct Table<'a> {
    title: Option<&'a str>,
    rows: Vec<Row<'a>>,
}

/// Builds a one-row table for the scalars of `print`, and a table for each of its collections.
pub(super) fn build_tables(print: &Map<String, Json>) -> Vec<Table<'_>> {
    let (mut scalars, mut tables) = (Row::new(), Vec::new());
    for (key, value) in print {
        let rows = match value {
            Json::Array(items) => items.iter().map(build_row).collect(),
            Json::Object(entries) => {
                let build_keyed_row = |(key, value): (&String, _)| {
                    [vec![("key", Cow::Owned(key.as_str().into()))], build_row(value)].concat()
                };
                entries.iter().map(build_keyed_row).collect()
            }
            scalar => {
                scalars.push((key, Cow::Borrowed(scalar)));
                continue;
            }
        };
        tables.push(Table { title: Some(key), rows });
    }
    let scalar_table = (!scalars.is_empty()).then(|| Table { title: None, rows: vec![scalars] });
    scalar_table.into_iter().chain(tables).collect()
}

/// Flattens the attributes of a vertex or edge into separate columns.
fn build_row(item: &Json) -> Row<'_> {
    let Json::Object(fields) = item else { return vec![("value", Cow::Borrowed(item))] };
    let flattened_fields = fields.iter().flat_map(|(key, value)| match value {
        Json::Object(attributes) if key == "attributes" && !attributes.keys().any(|name| fields.contains_key(name)) => {
            attributes.iter().collect()
        }
        _ => vec![(key, value)],
    });
    flattened_fields.map(|(key, value)| (key.as_str(), Cow::Borrowed(value))).collect()
}

fn format_cell(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Prefixes an apostrophe if a spreadsheet would evaluate `text` as a formula.
fn escape_formula(text: String) -> String {
    let is_formula = needs_formula_escape(&text) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text }
}

/// Returns the column names of `rows`, and the cells of each row in that order.
fn build_grid<'a>(rows: &'a [Row<'a>]) -> (Vec<&'a str>, impl Iterator<Item = Vec<String>>) {
    let columns = rows.iter().flatten().map(|&(key, _)| key).unique().collect_vec();
    let column_indexes: std::collections::HashMap<_, _> = columns.iter().copied().zip(0..).collect();
    let cells = rows.iter().map(move |row| {
        let mut cells = vec![String::new(); column_indexes.len()];
        row.iter().for_each(|(key, value)| cells[column_indexes[key]] = format_cell(value));
        cells
    });
    (columns, cells)
}

pub(crate) fn render_table(columns: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> comfy_table::Table {
    let escape_cell = |text: &str| escape_control_characters(text).replace('\t', "\\t");
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::UTF8_FULL_CONDENSED)
        .set_header(columns.iter().map(|name| escape_cell(name)));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|text| escape_cell(&text))));
    table
}

impl Table<'_> {
    pub(super) fn write_text(&self, output: &mut Vec<u8>) -> io::Result<()> {
        let row_count = self.rows.len();
        if let Some(title) = self.title {
            writeln!(
                output,
                "{}: {row_count} {}",
                escape_control_characters(title),
                if row_count == 1 { "row" } else { "rows" }
            )?;
        }
        if row_count > 0 {
            let (columns, cells) = build_grid(&self.rows[..row_count.min(MAX_DISPLAYED_ROWS)]);
            writeln!(output, "{}", render_table(&columns, cells))?;
        }
        if row_count > MAX_DISPLAYED_ROWS {
            writeln!(
                output,
                "Only the first {MAX_DISPLAYED_ROWS} rows are shown. For all rows, use --format json or --format csv."
            )?;
        }
        Ok(())
    }

    pub(super) fn write_csv(&self, output: &mut Vec<u8>) {
        let (columns, cells) = build_grid(&self.rows);
        if !columns.is_empty() {
            output.extend(
                format_record(columns.iter().map(|name| escape_formula(name.trim_start_matches('@').to_owned())))
                    .bytes(),
            );
            cells.for_each(|row| output.extend(format_record(row.into_iter().map(escape_formula)).bytes()));
        }
    }
}
