//! Prints query results as tables, JSON or CSV.

mod table;

use std::io::{self, IsTerminal, Write};

use oncilla_client::Answer;
use serde_json::{Map, Value as Json};
use table::build_tables;
pub(crate) use table::render_table;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
    Csv,
}

#[derive(clap::Args)]
#[group(id = "output")]
pub(crate) struct Options {
    /// The output format [default: table on a terminal, otherwise json]
    #[arg(long)]
    format: Option<Format>,
}

impl Options {
    pub(crate) fn resolve_format(&self) -> Format {
        self.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Json })
    }
}

/// Escapes the control characters in `text`, so that data cannot inject terminal escape sequences.
pub(crate) fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            escaped += &format!("\\u{:04x}", u32::from(c))
        } else {
            escaped.push(c)
        }
    }
    escaped
}

/// Writes `text` and a newline to standard error, with control characters escaped.
pub(crate) fn print_to_stderr(text: impl ToString) {
    eprintln!("{}", escape_control_characters(&text.to_string()));
}

impl Format {
    /// Writes the results to standard output, and the message to standard error.
    pub(crate) fn print_query_result(self, query_result: &Answer) -> io::Result<()> {
        if !query_result.message.is_empty() {
            print_to_stderr(&query_result.message);
        }
        self.print_results(&query_result.results)
    }

    /// `prints` has one object for each PRINT.
    pub(crate) fn print_results(self, prints: &[Map<String, Json>]) -> io::Result<()> {
        let mut output = Vec::new();
        match self {
            Self::Json => writeln!(output, "{}", serde_json::to_string(prints)?)?,
            Self::Table => prints.iter().flat_map(build_tables).try_for_each(|table| table.write_text(&mut output))?,
            Self::Csv => {
                for table in prints.iter().flat_map(build_tables) {
                    output.extend((!output.is_empty()).then_some(b'\n'));
                    table.write_csv(&mut output);
                }
            }
        }
        if io::stdout().is_terminal() {
            output = escape_control_characters(&String::from_utf8_lossy(&output)).into();
        }
        io::stdout().write_all(&output)
    }
}
