//! Detects the format of a file from its first lines.

use std::borrow::Cow;
use std::io::Read;

use itertools::Itertools;
use oncilla_gsql::script::format_string_literal;
use oncilla_storage::{Context, Result, bail_invalid, parse_bool, parse_datetime, parse_float};
use oncilla_syntax::ast::ElementKind;
use serde_json::{Map, Value as Json};

use super::names::KeyRole;
use super::{DataSource, ImportRequest};
use crate::load::csv_parser::{Format, Quoting, RecordStatus, find_column_index};
use crate::load::open::OpenedInput;
use crate::load::{Columns, create_read_error, graphml, job};

const SAMPLE_BYTES: u64 = 1 << 20;
const SAMPLE_LINES: usize = 200;

/// The maximum number of leading records that are searched for a header.
const MAX_PREAMBLE_RECORDS: usize = 20;

pub(crate) const MAX_COLUMNS: usize = 10_000;

#[derive(Default)]
pub(crate) struct Dialect {
    pub(super) format: Format,
    pub(super) has_header: bool,
    /// Whether the file is Parquet or GraphML, which declare their columns.
    pub(super) is_self_describing: bool,
    /// Without a header, the names are empty.
    pub(super) columns: Columns,
    /// The `edgedefault` of a GraphML file.
    pub(super) is_directed: Option<bool>,
    pub(super) notices: Vec<String>,
}

/// A line number and the fields of that line.
type Record = (u64, Vec<String>);

fn parse_records(format: &Format, text: &str, max_count: usize) -> Vec<Record> {
    let (mut records, mut fields) = (format.parse_records(text, 1), Vec::new());
    let parsed_records = std::iter::from_fn(|| {
        let (line, status) = records.read_record(&mut fields)?;
        Some(
            (status == RecordStatus::Valid)
                .then(|| (line, fields.iter().map(|field| field.trim().to_owned()).collect_vec())),
        )
    });
    parsed_records
        .flatten()
        .filter(|(_, fields)| fields.iter().any(|field| !field.is_empty()))
        .take(max_count)
        .collect()
}

/// Returns the frequency of the most common field count, and that field count.
fn find_modal_field_count(records: &[Record]) -> (usize, usize) {
    let counts = records.iter().map(|(_, fields)| fields.len()).counts();
    counts.into_iter().map(|(field_count, count)| (count, field_count)).max().unwrap_or_default()
}

/// Whether `separator` is usually followed by a space, as in `a, b, c`.
fn is_followed_by_space(separator: &str, text: &str) -> bool {
    let suffixes = text.lines().take(SAMPLE_LINES).filter_map(|line| Some(line.split_once(separator)?.1));
    let (spaced_count, line_count) = suffixes.fold((0, 0), |(spaced_count, line_count), suffix| {
        (spaced_count + usize::from(suffix.starts_with(' ')), line_count + 1)
    });
    !separator.trim().is_empty() && spaced_count * 4 > line_count * 3
}

fn is_typed_literal(text: &str) -> bool {
    parse_float::<f64>(&text.replace(',', "")).is_some() || parse_bool(text).is_some() || parse_datetime(text).is_some()
}

/// Whether `first_record` is a header, or `None` if the sample is inconclusive.
fn is_header(first_record: &[String], later_records: &[Record]) -> Option<bool> {
    let get_column_values = |index| {
        later_records.iter().filter_map(move |(_, fields)| fields.get(index)).filter(|text: &&String| !text.is_empty())
    };
    let is_typed_column_name = |(index, name): (usize, &String)| {
        !name.is_empty()
            && !is_typed_literal(name)
            && get_column_values(index).next().is_some()
            && get_column_values(index).all(|text| is_typed_literal(text))
    };
    let is_repeated_in_data =
        |name: &String| !name.is_empty() && later_records.iter().any(|(_, fields)| fields.contains(name));
    if first_record.iter().enumerate().any(is_typed_column_name) {
        Some(true)
    } else if first_record.iter().any(|name| is_typed_literal(name) || is_repeated_in_data(name)) {
        Some(false)
    } else {
        None
    }
}

impl Dialect {
    pub(super) fn detect(
        source: &DataSource<'_>,
        kind: ElementKind,
        request: &ImportRequest<'_>,
        context: &Context,
    ) -> Result<Self> {
        let encoding = request.encoding.as_deref().map(job::parse_encoding).transpose()?.flatten();
        let mut format = Format { encoding, quoting: Quoting::Strict(b'"'), ..Format::default() };
        let open_input = |format: &Format| source.open_input("reading", context)?.open(format, "reading", context);
        let OpenedInput { stream, columns } = open_input(&format)?;
        if let Some(columns) = columns {
            return Ok(Self { has_header: true, is_self_describing: true, columns, format, ..Self::default() });
        }
        let mut sample = Vec::new();
        format.create_decoder(stream).take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(create_read_error)?;
        let text = String::from_utf8_lossy(&sample);
        if text.matches('\0').count() > text.len() / 8 {
            bail_invalid!(
                "The file is not UTF-8 text. If it is text, specify its encoding, as in --encoding utf-16le."
            );
        }
        if !text.contains('\n') && text.contains('\r') {
            format.line_end = "\r".into();
        }
        let lines = text
            .split(&format.line_end)
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .take(SAMPLE_LINES)
            .collect_vec();
        let is_json = lines.iter().filter(|line| line.starts_with("{\"")).count() * 2 > lines.len();
        match text.trim_start() {
            "" => bail_invalid!("The file is empty."),
            content if content.starts_with('<') && content.contains("<graphml") => {
                let input = std::io::BufReader::new(format.create_decoder(open_input(&format)?.stream));
                let rows = graphml::RowReader::new(input, kind).map_err(create_read_error)?;
                format.graphml = Some(kind);
                Ok(Self {
                    is_self_describing: true,
                    is_directed: Some(rows.is_directed),
                    columns: rows.columns,
                    format,
                    ..Self::default()
                })
            }
            content
                if content
                    .strip_prefix('[')
                    .is_some_and(|array_content| array_content.trim_start().starts_with('{')) =>
            {
                bail_invalid!("The file is one JSON array. Save it as JSON lines, with an object on each line.")
            }
            content if is_json || content.starts_with('{') => {
                Self::detect_json(Format { is_json: true, quoting: Quoting::None, ..format }, &lines)
            }
            _ => {
                Self::detect_delimited(Format { locale_format: request.locale_format, ..format }, &text, kind, request)
            }
        }
    }

    fn detect_json(format: Format, lines: &[&str]) -> Result<Self> {
        let lines = lines.iter().filter_map(|line| oncilla_functions::parse_json_line(line).ok());
        let objects = lines.map(|json| if let Json::Object(object) = json { object } else { Map::new() });
        let columns = objects.flatten().map(|(key, _)| key).unique().map(|key| (key, None)).collect_vec();
        if columns.is_empty() {
            bail_invalid!(
                "No line is a complete JSON object. Save the file as JSON lines, with an object on each line."
            );
        }
        Ok(Self { format, columns, ..Self::default() })
    }

    fn detect_delimited(
        mut format: Format,
        text: &str,
        kind: ElementKind,
        request: &ImportRequest<'_>,
    ) -> Result<Self> {
        // A hashtag such as `#rust` is data, not a comment.
        let is_comment_prefix = |prefix: char| {
            let mut comments = text.lines().take(SAMPLE_LINES).filter_map(|line| line.strip_prefix(prefix)).peekable();
            comments.peek().is_some()
                && comments.all(|comment_text| {
                    !comment_text
                        .starts_with(|character: char| character.is_alphanumeric() || ",;\t".contains(character))
                })
        };
        format.comment_prefix = ['#', '%'].into_iter().find(|&prefix| is_comment_prefix(prefix)).map(Into::into);
        let score_separator = |separator: &str| {
            find_modal_field_count(&parse_records(
                &Format { separator: separator.into(), ..format.clone() },
                text,
                SAMPLE_LINES,
            ))
        };
        let candidates = ["|", ",", ";", "\t"].map(|separator| (score_separator(separator), separator));
        format.separator = match candidates
            .into_iter()
            .filter(|((_, field_count), _)| *field_count > 1)
            .max_by_key(|&(score, _)| score)
        {
            _ if let Some(requested_separator) = &request.separator => job::parse_separator(requested_separator)?,
            Some((_, separator)) => separator.into(),
            None if kind == ElementKind::Edge || format.comment_prefix.is_some() => String::new(),
            None => ",".into(),
        };
        format.should_skip_spaces = is_followed_by_space(&format.separator, text);
        let records = parse_records(&format, text, usize::MAX);
        // Some programs end each row, but not the header, with a separator.
        let (modal_field_count, find_last_nonempty_index) =
            (find_modal_field_count(&records).1, |fields: &[String]| {
                fields.iter().rposition(|field| !field.is_empty())
            });
        let modal_records = records.iter().filter(|(_, fields)| fields.len() == modal_field_count);
        let field_count = modal_records
            .filter_map(|(_, fields)| find_last_nonempty_index(fields))
            .max()
            .map_or(modal_field_count, |last_index| last_index + 1);
        let has_key_column_name = |fields: &[String]| {
            let mut requested_columns =
                [&request.id_column, &request.source_column, &request.target_column].into_iter().flatten();
            fields.iter().any(|name| KeyRole::is_key_column_name(name))
                && !fields.iter().take(2).all(|name| is_typed_literal(name))
                || requested_columns.any(|name| !is_typed_literal(name) && find_column_index(fields, name).is_ok())
        };
        let is_complete_record = |fields: &[String]| {
            let is_preamble = field_count > 1 && fields[1..].iter().all(String::is_empty);
            fields.len() >= field_count && !is_preamble
        };
        let Some(mut start_index) = records.iter().position(|(_, fields)| is_complete_record(fields)) else {
            bail_invalid!("No line contains a complete record. Check for an unclosed quote.")
        };
        // A preamble line may have as many fields as the header, but data never precedes a header.
        let leading_records = records.iter().take(MAX_PREAMBLE_RECORDS);
        let has_all_key_columns = |fields: &[String]| {
            let roles =
                if kind == ElementKind::Edge { &[KeyRole::Source, KeyRole::Target][..] } else { &[KeyRole::Id][..] };
            (roles.len() > 1 || is_complete_record(fields))
                && roles.iter().all(|role| fields.iter().any(|name| role.rank_column_name(name) == Some(0)))
        };
        let header_index = leading_records
            .take_while(|(_, fields)| !is_typed_literal(&fields[0]))
            .position(|(_, fields)| has_all_key_columns(fields));
        start_index = header_index.filter(|_| request.has_header != Some(false)).unwrap_or(start_index);
        let ((line, first_record), mut notices) = (&records[start_index], Vec::new());
        if start_index > 0 {
            notices.push(format!("The lines before line {line} were skipped as a preamble."));
            format.skipped_line_count = line - 1;
        }
        let header_guess = is_header(first_record, &records[start_index + 1..]);
        if request.has_header.is_none()
            && header_guess.is_none()
            && !has_key_column_name(first_record)
            && !format.separator.is_empty()
        {
            let preview = first_record.join(", ");
            bail_invalid!(
                "Line {line}, \"{preview:.120}\", may be a header or data. Pass --header true or --header false."
            );
        }
        let has_header = request.has_header.unwrap_or_else(|| {
            let is_header = header_guess == Some(true) || has_key_column_name(first_record);
            if !(is_header && has_key_column_name(first_record)
                || first_record.iter().all(|text| is_typed_literal(text)))
            {
                let (interpretation, opposite_value) = if is_header { ("a header", "false") } else { ("data", "true") };
                let preview = first_record.join(", ");
                notices.push(format!(
                    "Line {line}, \"{preview:.120}\", was read as {interpretation}. If not, pass \
                    --header {opposite_value}."
                ));
            }
            is_header
        });
        if first_record.len() > MAX_COLUMNS {
            bail_invalid!("Line {line} has more than {MAX_COLUMNS} fields.");
        }
        let columns =
            first_record.iter().map(|name| (if has_header { name.clone() } else { String::new() }, None)).collect_vec();
        format.max_field_count = Some(columns.len());
        Ok(Self { format, has_header, columns, notices, ..Self::default() })
    }

    pub(super) fn list_column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Formats the reference to the column at `index` in a loading job.
    pub(super) fn format_column_token(&self, index: usize) -> String {
        let name = &self.columns[index].0;
        let is_unique = !name.is_empty()
            && find_column_index(&self.list_column_names(), name).is_ok_and(|resolved_index| resolved_index == index);
        if is_unique || self.format.is_json { format!("${}", format_string_literal(name)) } else { format!("${index}") }
    }

    /// Formats the options of the USING clause.
    pub(super) fn format_using_options(&self) -> String {
        let (format, is_delimited) = (&self.format, !self.is_self_describing && !self.format.is_json);
        let separator = if format.separator.is_empty() { "whitespace" } else { &format.separator };
        let options: [(_, Option<Cow<'_, str>>); 13] = [
            ("JSON_FILE", format.is_json.then_some("true".into())),
            ("GRAPHML", format.graphml.map(|kind| if kind == ElementKind::Vertex { "node" } else { "edge" }.into())),
            ("HEADER", self.has_header.then_some("true".into())),
            ("SEPARATOR", is_delimited.then_some(separator.into())),
            ("QUOTE", (is_delimited && !format.separator.is_empty()).then_some("double".into())),
            ("COLUMNS", format.max_field_count.map(|field_count| field_count.to_string().into())),
            ("EOL", (format.line_end != "\n").then_some(format.line_end.as_str().into())),
            ("SKIP_LINES", (format.skipped_line_count > 0).then(|| format.skipped_line_count.to_string().into())),
            ("SKIP_SPACES", format.should_skip_spaces.then_some("true".into())),
            ("COMMENT", format.comment_prefix.as_deref().map(Into::into)),
            ("ENCODING", format.encoding.map(|encoding| encoding.name().into())),
            (
                "DECIMAL",
                format.locale_format.decimal_mark.map(|separator_character| separator_character.to_string().into()),
            ),
            ("DATE_ORDER", format.locale_format.date_order.map(|order| order.as_str().into())),
        ];
        options
            .into_iter()
            .filter_map(|(key, value)| Some(format!("{key}={}", format_string_literal(&value?))))
            .join(", ")
    }
}
