//! A loading job, bound to a schema.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use oncilla_exec::UpsertPrecondition;
use oncilla_functions::LocaleFormat;
use oncilla_gsql::{BindResult, WithSpan, find_setting, get_bool_setting};
use oncilla_plan::Expr;
use oncilla_storage::{Error, Result, Scope};
use oncilla_syntax::ast::{self, ColumnRef, ElementKind, LoadSource, LoadStatement, LoadingJob, Name, Setting};
use oncilla_syntax::{Diagnostic, Span};

use super::csv_parser::{Format, Quoting};
use super::destination::{Destination, Sink};
use super::inputs::JobFiles;
use super::options::{STATEMENT_KEYS, check_keys, parse_delimiter, parse_precondition};
use super::values::{Token, TokenBinder};

/// A loading job whose statements are bound to a schema.
pub struct Job {
    pub(super) files: JobFiles,
    pub(super) statements: Vec<Statement>,
}

#[derive(PartialEq)]
pub(crate) enum Input {
    File(usize),
    TempTable(String),
}

/// One LOAD or DELETE.
pub(crate) struct Statement {
    pub(super) input: Input,
    pub(super) format: Format,
    pub(super) has_header: bool,
    /// The column names, if the job defines them.
    pub(super) header: Option<Vec<String>>,
    /// The fields that [`Token::Field`] indexes. [`Token::Computed`] indexes `computed_exprs`.
    pub(super) fields: Vec<ColumnRef>,
    pub(super) computed_exprs: Vec<Expr>,
    pub(super) reject_rule: Option<Token>,
    /// Whether an undirected edge that is listed in both directions is loaded once, regardless of its discriminators.
    pub(super) should_merge_mirrors: bool,
    pub(super) destinations: Vec<Destination>,
}

/// The headers, filters and temp tables that the statements before a LOAD define.
#[derive(Default)]
struct JobDefinitions<'w> {
    headers: BTreeMap<&'w str, Vec<String>>,
    filters: BTreeMap<&'w str, &'w ast::Expr>,
    tables: BTreeMap<String, Vec<String>>,
}

fn get_definition<'a, T>(
    definitions: &'a BTreeMap<impl std::borrow::Borrow<str> + Ord, T>,
    name: &Name,
    noun: &str,
) -> BindResult<&'a T> {
    definitions.get(&name.text).ok_or_else(|| {
        Diagnostic::new(name.span, format!("The job defines no {noun} '{}' before this statement.", name.text))
    })
}

/// Like [`parse_delimiter`], but maps `whitespace` to the empty string.
pub(crate) fn parse_separator(text: &str) -> Result<String> {
    if text.eq_ignore_ascii_case("whitespace") { Ok(String::new()) } else { parse_delimiter(text) }
}

pub(super) fn parse_encoding(label: &str) -> Result<Option<&'static Encoding>> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes());
    let encoding = encoding.ok_or_else(|| Error::invalid(format!("Unknown encoding \"{label}\".")))?;
    // A UTF-8 decoder would replace invalid bytes, whereas the reader reports their line.
    Ok(Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8))
}

fn parse_option<T>(options: &[Setting], key: &str, parse_value: impl Fn(&str) -> Result<T>) -> BindResult<Option<T>> {
    find_setting(options, key).map(|value| parse_value(&value.text).with_span(value.span)).transpose()
}

fn parse_format(options: &[Setting]) -> BindResult<Format> {
    let parse_count = |text: &str| oncilla_storage::Type::UInt.parse(text).map(|count| count.to::<u64>());
    let parse_element_kind = |text: &str| match text {
        "node" => Ok(ElementKind::Vertex),
        "edge" => Ok(ElementKind::Edge),
        _ => Err(Error::invalid("GRAPHML must be \"node\" or \"edge\".")),
    };
    let quoting = match find_setting(options, "quote") {
        None => Quoting::Lenient,
        Some(value) if value.eq_ignore_case("double") => Quoting::Strict(b'"'),
        Some(value) if value.eq_ignore_case("single") => Quoting::Strict(b'\''),
        Some(value) if value.eq_ignore_case("none") => Quoting::None,
        Some(invalid_value) => {
            return Err(Diagnostic::new(invalid_value.span, "QUOTE must be \"double\", \"single\" or \"none\"."));
        }
    };
    let is_json = get_bool_setting(options, "json_file")?;
    let separator = parse_option(options, "separator", parse_separator)?.filter(|_| !is_json).unwrap_or(",".into());
    if let Some(quote) = find_setting(options, "quote").filter(|_| separator.is_empty() && quoting != Quoting::None) {
        return Err(Diagnostic::new(quote.span, "QUOTE does not apply to SEPARATOR=\"whitespace\"."));
    }
    Ok(Format {
        separator,
        line_end: parse_option(options, "eol", parse_delimiter)?.unwrap_or("\n".into()),
        quoting: if is_json { Quoting::None } else { quoting },
        is_json,
        graphml: parse_option(options, "graphml", parse_element_kind)?,
        encoding: parse_option(options, "encoding", parse_encoding)?.flatten(),
        skipped_line_count: parse_option(options, "skip_lines", parse_count)?.unwrap_or(0),
        comment_prefix: parse_option(options, "comment", parse_delimiter)?,
        max_field_count: parse_option(options, "columns", parse_count)?.map(|field_count| field_count as usize),
        should_skip_spaces: get_bool_setting(options, "skip_spaces")?,
        has_formula_guards: get_bool_setting(options, "formula_guard")?,
        locale_format: LocaleFormat {
            decimal_mark: parse_option(options, "decimal", |separator_text| {
                LocaleFormat::new(Some(separator_text), None)
            })?
            .and_then(|locale_format| locale_format.decimal_mark),
            date_order: parse_option(options, "date_order", |order| LocaleFormat::new(None, Some(order)))?
                .and_then(|locale_format| locale_format.date_order),
        },
    })
}

impl Job {
    /// Binds `ast_job`, which was parsed from `source`, to the types of `scope`. Fails on the first invalid statement.
    pub fn new(ast_job: &LoadingJob, scope: Scope<'_>, source: &str) -> BindResult<Self> {
        let (mut job, mut definitions) =
            (Self { files: JobFiles::new(ast_job)?, statements: Vec::new() }, JobDefinitions::default());
        for statement in &ast_job.statements {
            match statement {
                LoadStatement::DefineFile(..) => {}
                LoadStatement::DefineHeader(name, columns) => {
                    drop(definitions.headers.insert(&name.text, columns.clone()))
                }
                LoadStatement::DefineFilter(name, condition) => drop(definitions.filters.insert(&name.text, condition)),
                LoadStatement::Load { source: input, destinations, options } => {
                    check_keys(options, STATEMENT_KEYS, "USING option")?;
                    let binder = TokenBinder::new(scope, source, parse_format(options)?.locale_format);
                    let statement = job.bind_statement(input, destinations, options, &definitions, binder)?;
                    job.check_same_decoding(&statement, destinations[0].span)?;
                    for destination in &statement.destinations {
                        if let Sink::TempTable { name, columns, .. } = &destination.sink {
                            if job
                                .statements
                                .iter()
                                .chain([&statement])
                                .any(|candidate| candidate.input == Input::TempTable(name.clone()))
                            {
                                return Err(Diagnostic::new(
                                    destinations[0].span,
                                    "A temp table must be filled before it is read.",
                                ));
                            }
                            definitions.tables.insert(name.clone(), columns.clone());
                        }
                    }
                    job.statements.push(statement);
                }
            }
        }
        Ok(job)
    }

    /// A file is decoded and split into lines once, as its first statement specifies.
    fn check_same_decoding(&self, statement: &Statement, span: Span) -> BindResult<()> {
        let first_statement = self.statements.iter().find(|candidate| candidate.input == statement.input);
        let (Some(Statement { input: Input::File(_), format: first_format, .. }), format) =
            (first_statement, &statement.format)
        else {
            return Ok(());
        };
        let has_other_encoding = format.encoding.is_some() && format.encoding != first_format.encoding;
        if has_other_encoding || format.line_end != first_format.line_end || format.graphml != first_format.graphml {
            let message = "Statements that read the same file variable must have the same EOL, ENCODING and GRAPHML.";
            return Err(Diagnostic::new(span, message));
        }
        Ok(())
    }

    fn bind_statement(
        &self,
        input: &LoadSource,
        destinations: &[ast::Destination],
        options: &[Setting],
        definitions: &JobDefinitions<'_>,
        mut binder: TokenBinder<'_>,
    ) -> BindResult<Statement> {
        let user_header = find_setting(options, "user_defined_header")
            .map(|name| get_definition(&definitions.headers, name, "header"))
            .transpose()?;
        let (input, header) = match input {
            LoadSource::TempTable(name) => {
                (Input::TempTable(name.text.clone()), Some(get_definition(&definitions.tables, name, "temp table")?))
            }
            LoadSource::Variable(name) | LoadSource::Path(name) => {
                (Input::File(self.files.get_index(&name.text).with_span(name.span)?), user_header)
            }
        };
        let rule = find_setting(options, "reject_line_rule")
            .map(|name| get_definition(&definitions.filters, name, "line filter"))
            .transpose()?;
        let reject_rule = rule.map(|condition| binder.bind_condition(condition)).transpose()?;
        let (format, has_header) = (parse_format(options)?, get_bool_setting(options, "header")?);
        let precondition = parse_precondition(options, UpsertPrecondition::default())?;
        let bound_destinations = destinations
            .iter()
            .map(|ast_destination| Destination::bind_all(ast_destination, precondition, &mut binder));
        let mut bound_destinations =
            itertools::Itertools::flatten_ok(bound_destinations).collect::<BindResult<Vec<_>>>()?;
        if bound_destinations.iter().any(Destination::has_precondition) {
            // Otherwise an edge would miss, or create, a vertex that its own line defines.
            bound_destinations.sort_by_key(
                |destination| matches!(&destination.sink, Sink::Graph(sink) if sink.edge_direction.is_some()),
            );
        }
        let (fields, computed_exprs) = binder.finish();
        if header.is_none()
            && !has_header
            && !format.is_json
            && format.graphml.is_none()
            && fields.iter().any(|field| matches!(field, ColumnRef::Named(_)))
        {
            return Err(Diagnostic::new(
                destinations[0].span,
                "A column's name needs USING HEADER=\"true\" or USER_DEFINED_HEADER.",
            ));
        }
        if !format.is_json && fields.iter().any(|field| matches!(field, ColumnRef::Named(keys) if keys.len() > 1)) {
            return Err(Diagnostic::new(destinations[0].span, "Nested keys need USING JSON_FILE=\"true\"."));
        }
        Ok(Statement {
            input,
            format,
            has_header,
            header: header.cloned(),
            fields,
            computed_exprs,
            reject_rule,
            should_merge_mirrors: get_bool_setting(options, "merge_mirrors")?,
            destinations: bound_destinations,
        })
    }
}
