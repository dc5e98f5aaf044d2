//! Writes a graph as GraphML. With multiple types, `@type` holds each element's type, which also prefixes vertex ids.

use std::fmt::Write as _;
use std::io::Write;

use itertools::Itertools;
use oncilla_gsql::script::format_string_literal;
use oncilla_storage::{Column, Context, Result, Snapshot, Type, bail_invalid};

use super::table::Table;
use super::{create_write_error, json_lines};

fn get_tag_name(is_edge: bool) -> &'static str {
    if is_edge { "edge" } else { "node" }
}

fn has_multiple_types(tables: &[Table], is_edge: bool) -> bool {
    tables.iter().filter(|table| table.is_edge_table() == is_edge).count() > 1
}

/// The columns that are encoded in node ids. The parts of a composite id are also written as data.
fn get_id_columns(table: &Table) -> Vec<usize> {
    Some(table.get_key_columns()).filter(|keys| keys.len() == table.id_types.len()).unwrap_or_default()
}

fn push_escaped(output: &mut String, text: &str) -> Result<()> {
    for character in text.chars() {
        match character {
            '&' => output.push_str("&amp;"),
            '<' => output.push_str("&lt;"),
            '>' | '"' | '\t' | '\n' | '\r' => drop(write!(output, "&#{};", u32::from(character))),
            ..' ' | '\u{fffe}' | '\u{ffff}' => {
                bail_invalid!(
                    "XML cannot represent the character {character:?} in {:?}. Export in another format.",
                    format!("{text:.80}")
                )
            }
            _ => output.push(character),
        }
    }
    Ok(())
}

fn format_key_declarations(tables: &[Table]) -> String {
    let format_key = |id: String, is_edge, name: &str, ty: &Type| {
        let ty = match ty {
            Type::Int | Type::UInt => "long",
            Type::Float => "float",
            Type::Double => "double",
            Type::Bool => "boolean",
            _ => "string",
        };
        format!("<key id=\"{id}\" for=\"{}\" attr.name=\"{name}\" attr.type=\"{ty}\"/>\n", get_tag_name(is_edge))
    };
    let multi_type_kinds = [false, true].into_iter().filter(|&is_edge| has_multiple_types(tables, is_edge));
    let mut text =
        multi_type_kinds.map(|is_edge| format_key(get_tag_name(is_edge).into(), is_edge, "@type", &Type::Str)).join("");
    for (table_index, table) in tables.iter().enumerate() {
        let data_columns = table.columns.iter().enumerate().filter(|(index, _)| !get_id_columns(table).contains(index));
        text.extend(
            data_columns.map(|(index, (name, ty))| {
                format_key(format!("d{table_index}_{index}"), table.is_edge_table(), name, ty)
            }),
        );
    }
    text
}

fn format_rows(tables: &[Table], table_index: usize, columns: &[Column]) -> Result<Vec<u8>> {
    let (table, mut output) = (&tables[table_index], String::new());
    let (tag, key_columns, id_columns) =
        (get_tag_name(table.is_edge_table()), table.get_key_columns(), get_id_columns(table));
    let (has_id_prefix, has_type) =
        (has_multiple_types(tables, false), has_multiple_types(tables, table.is_edge_table()));
    let id_attribute_names = if table.is_edge_table() { &["source", "target"][..] } else { &["id"][..] };
    for row in 0..columns[0].len() {
        _ = write!(output, "<{tag}");
        for (endpoint_index, (name, ty)) in id_attribute_names.iter().zip(&table.id_types).enumerate() {
            let get_key_parts = || key_columns.iter().map(|&index| columns[index].get(row)).collect_vec();
            let id = id_columns
                .get(endpoint_index)
                .map_or_else(|| ty.join_id(&get_key_parts()), |&index| columns[index].get(row));
            _ = if has_id_prefix { write!(output, " {name}=\"{}:", ty.name) } else { write!(output, " {name}=\"") };
            push_escaped(&mut output, &ty.primary_id.ty.display_value(&id).to_string())?;
            output.push('"');
        }
        output.push('>');
        if has_type {
            _ = write!(output, "<data key=\"{tag}\">{}</data>", table.name);
        }
        for (index, (_, ty)) in table.columns.iter().enumerate().filter(|(index, _)| !id_columns.contains(index)) {
            let value = columns[index].get(row);
            _ = write!(output, "<data key=\"d{table_index}_{index}\">");
            push_escaped(
                &mut output,
                &if ty.is_scalar() {
                    ty.display_value(&value).to_string()
                } else {
                    json_lines::format_json(ty, &value)
                },
            )?;
            output.push_str("</data>");
        }
        _ = writeln!(output, "</{tag}>");
    }
    Ok(output.into())
}

/// The graph is directed unless every edge type is undirected, since few programs read mixed graphs.
pub(super) fn write_graph(
    tables: &[Table],
    snapshot: &Snapshot,
    context: &Context,
    output: &mut impl Write,
) -> Result<()> {
    let prefix = if tables.iter().all(|table| table.is_undirected || !table.is_edge_table()) { "un" } else { "" };
    let xml_header =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">";
    writeln!(output, "{xml_header}\n{}<graph edgedefault=\"{prefix}directed\">", format_key_declarations(tables))
        .map_err(create_write_error)?;
    for (table_index, table) in tables.iter().enumerate() {
        table.write_batches(snapshot, context, output, |columns| format_rows(tables, table_index, columns))?;
    }
    writeln!(output, "</graph>\n</graphml>").map_err(create_write_error)
}

/// Generates the statements of the job that loads `file`.
pub(super) fn generate_load_statements(tables: &[Table], file: &str) -> Vec<String> {
    let format_destination = |table: &Table| {
        let format_token = |index: usize| match get_id_columns(table).iter().position(|&id| id == index) {
            None => format!("${}", format_string_literal(&table.columns[index].0)),
            Some(endpoint_index) => {
                let token = format!(
                    "$\"@{}\"",
                    if table.is_edge_table() { ["source", "target"][endpoint_index] } else { "id" }
                );
                let start_offset = table.id_types[endpoint_index].name.len() + 1;
                if has_multiple_types(tables, false) {
                    format!("gsql_substring({token}, {start_offset})")
                } else {
                    token
                }
            }
        };
        let filter = has_multiple_types(tables, table.is_edge_table())
            .then(|| format!(" WHERE $\"@type\" == \"{}\"", table.name));
        table.format_destination(format_token) + &filter.unwrap_or_default()
    };
    let format_statements = |same_kind_tables: &[Table]| {
        let (kind, destinations) = (
            get_tag_name(same_kind_tables[0].is_edge_table()),
            same_kind_tables.iter().map(format_destination).join(",\n    "),
        );
        [
            format!("DEFINE FILENAME {kind}s = {}", format_string_literal(file)),
            format!("LOAD {kind}s\n    {destinations}\n    USING GRAPHML=\"{kind}\""),
        ]
    };
    tables.chunk_by(|a, b| a.is_edge_table() == b.is_edge_table()).flat_map(format_statements).collect()
}
