//! Generates the GSQL of an import or an export: a schema, and a job that loads it.

use std::fmt;

use itertools::Itertools;

/// A GSQL script that defines the types of a graph and a loading job.
#[derive(Debug, Default)]
pub struct Script {
    /// The name of the graph.
    pub graph: String,
    /// Whether the script starts with CREATE GRAPH.
    pub creates_graph: bool,
    /// The name of the loading job.
    pub job_name: String,
    /// The statements of a schema change job.
    pub schema_changes: Vec<String>,
    /// The statements of the loading job.
    pub load_statements: Vec<String>,
}

/// Quotes and escapes `text` as a GSQL string literal.
pub fn format_string_literal(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r"))
}

/// Returns `preferred_name`, with a numeric suffix if `is_taken` is true for it.
pub fn find_unused_name(preferred_name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidates =
        [preferred_name.to_owned()].into_iter().chain((2..).map(|suffix| format!("{preferred_name}_{suffix}")));
    candidates.find(|name| !is_taken(name)).expect("the sequence of suffixes is infinite")
}

impl Script {
    fn format_job(&self, kind: &str, name: &str, statements: &[String]) -> String {
        let body = statements.iter().map(|statement| format!("  {statement};\n")).join("");
        format!("CREATE {kind} JOB {name} FOR GRAPH {} {{\n{body}}}", self.graph)
    }

    /// The CREATE SCHEMA_CHANGE JOB command; `None` if there are no schema changes.
    pub fn format_schema_job(&self) -> Option<String> {
        (!self.schema_changes.is_empty())
            .then(|| self.format_job("SCHEMA_CHANGE", &format!("{}_schema", self.job_name), &self.schema_changes))
    }

    /// The CREATE LOADING JOB command.
    pub fn format_loading_job(&self) -> String {
        self.format_job("LOADING", &self.job_name, &self.load_statements)
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { graph, job_name, .. } = self;
        if self.creates_graph {
            writeln!(f, "CREATE GRAPH {graph} ()")?;
        }
        writeln!(f, "USE GRAPH {graph}")?;
        if let Some(schema_job) = self.format_schema_job() {
            writeln!(f, "{schema_job}\nRUN SCHEMA_CHANGE JOB {job_name}_schema\nDROP JOB {job_name}_schema")?;
        }
        writeln!(f, "{}", self.format_loading_job())
    }
}
