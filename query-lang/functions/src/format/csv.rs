//! Formats values as CSV.

use itertools::Itertools;
use oncilla_algorithms::{FileOutput, PrintObject, PrintedValue};
use oncilla_storage::{Snapshot, Type, Value};

use super::format_value;

/// The segments of `text` as a quoted field of RFC 4180.
pub fn quote_csv_field(text: &str) -> impl Iterator<Item = &str> {
    let escaped =
        text.split_inclusive('"').flat_map(|segment| [segment, if segment.ends_with('"') { "\"" } else { "" }]);
    ["\""].into_iter().chain(escaped).chain(["\""])
}

/// Formats one line of CSV, quoting only where needed. A lone empty field is quoted, because readers skip blank lines.
pub fn format_record(fields: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut line = String::new();
    for field in fields {
        match field.as_ref() {
            text if text.contains([',', '"', '\n', '\r']) => line.extend(quote_csv_field(text)),
            text => line.push_str(text),
        }
        line.push(',');
    }
    line.pop();
    line.push_str(if line.is_empty() { "\"\"\n" } else { "\n" });
    line
}

fn format_value_record<'a>(snapshot: &Snapshot, fields: impl Iterator<Item = (&'a Type, Value)>) -> String {
    format_record(fields.map(|(ty, value)| format_value(snapshot, ty, &value)))
}

/// The output of `println`. Nothing is quoted, because queries write their own separators, as in `"id,score"`.
pub(crate) fn format_unquoted_line<'a>(
    snapshot: &Snapshot,
    values: impl Iterator<Item = (&'a Type, &'a Value)>,
) -> String {
    values.map(|(ty, value)| format_value(snapshot, ty, value)).join(",") + "\n"
}

pub(crate) fn format_file_output(snapshot: &Snapshot, file: &FileOutput) -> String {
    let header = (!file.header.is_empty()).then(|| format!("{}\n", file.header));
    let format_row = |row| format_value_record(snapshot, file.columns.iter().map(|(ty, values)| (ty, values.get(row))));
    header.into_iter().chain((0..file.columns.first().map_or(0, |(_, values)| values.len())).map(format_row)).collect()
}

/// The output of `PRINT ... TO_CSV`: one line with the values, and one line for each vertex of the sets.
pub fn format_print_output(snapshot: &Snapshot, print: &PrintObject) -> String {
    let values = print.iter().filter_map(|(_, printed_value)| {
        if let PrintedValue::Value(ty, value) = printed_value { Some((ty, value)) } else { None }
    });
    let mut text = if values.clone().next().is_some() { format_unquoted_line(snapshot, values) } else { String::new() };
    for (_, printed_value) in print {
        let PrintedValue::Vertices { vertices, includes_attributes, columns } = printed_value else {
            continue;
        };
        for (row, vertex) in vertices.iter().enumerate() {
            let table = snapshot.get_table(vertex.vertex_type());
            let attributes = table
                .vertex_type()
                .attributes
                .iter()
                .enumerate()
                .map(|(position, attribute)| (&attribute.ty, table.get_value(position, vertex.slot())));
            let stored_fields = [(&Type::VERTEX, Value::Vertex(*vertex))]
                .into_iter()
                .chain(attributes)
                .filter(|_| *includes_attributes);
            text += &format_value_record(
                snapshot,
                stored_fields.chain(columns.iter().map(|column| (&column.ty, column.values.get(row)))),
            );
        }
    }
    text
}

/// Whether a spreadsheet would evaluate `text` as a formula. Leading apostrophes are skipped, so that escaping is
/// reversible.
pub fn needs_formula_escape(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Removes the apostrophe that an export added to escape a formula.
pub fn unescape_formula(text: &str) -> &str {
    text.strip_prefix('\'').filter(|unescaped_text| needs_formula_escape(unescaped_text)).unwrap_or(text)
}
