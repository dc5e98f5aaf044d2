//! The CSV parser: decodes bytes, splits them into chunks, and splits records into fields.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use oncilla_functions::{LocaleFormat, unescape_formula};
use oncilla_storage::{Context, Error, Result, Value, bail_invalid};
use oncilla_syntax::ast::ElementKind;

use super::create_read_error;
use crate::create_file_error;

/// The approximate number of bytes that one task parses.
const CHUNK_BYTES: usize = 1 << 20;

/// The maximum size of one line, and of one quoted field.
const MAX_RECORD_BYTES: usize = 64 << 20;

/// Terminates Parquet and GraphML rows, so that line breaks in their cells do not shift the row numbers.
pub(crate) const ROW_END: char = '\x1e';

/// How quote characters are interpreted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quoting {
    /// Quotes are literal characters.
    None,
    /// A field is quoted if its double quotes open and close on one line. Any other quote is a literal character.
    Lenient,
    /// RFC 4180 quoting with this quote character.
    Strict(u8),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Format {
    /// Empty for any run of spaces and tabs.
    pub(super) separator: String,
    pub(super) line_end: String,
    pub(super) quoting: Quoting,
    /// Each line is one field.
    pub(super) is_json: bool,
    pub(super) graphml: Option<ElementKind>,
    /// The encoding of a file without a byte order mark, or `None` for UTF-8.
    pub(super) encoding: Option<&'static Encoding>,
    /// The number of preamble lines to skip.
    pub(super) skipped_line_count: u64,
    /// The prefix of a comment line.
    pub(super) comment_prefix: Option<String>,
    /// The maximum number of fields in a line, excluding trailing empty ones.
    pub(super) max_field_count: Option<usize>,
    /// Whether the leading spaces of a field are removed.
    pub(super) should_skip_spaces: bool,
    /// Whether fields are prefixed with an apostrophe, so that spreadsheets do not evaluate them as formulas.
    pub(super) has_formula_guards: bool,
    pub(super) locale_format: LocaleFormat,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            separator: ",".into(),
            line_end: "\n".into(),
            quoting: Quoting::Lenient,
            is_json: false,
            graphml: None,
            encoding: None,
            skipped_line_count: 0,
            comment_prefix: None,
            max_field_count: None,
            should_skip_spaces: false,
            has_formula_guards: false,
            locale_format: LocaleFormat::default(),
        }
    }
}

/// Complete records, and the number of their first line.
pub(crate) struct Chunk {
    pub(super) text: String,
    pub(super) first_line: u64,
}

/// The result of parsing one record.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordStatus {
    Valid,
    /// A comment line, which has no fields.
    Comment,
    /// An unclosed quote was read as a literal character.
    StrayQuote,
    /// An unclosed quote under strict quoting.
    UnclosedQuote,
    /// The input ends inside a quoted field.
    Incomplete,
}

/// Parses the records of a string, skipping blank lines.
pub(super) struct RecordParser<'a> {
    format: &'a Format,
    pub(super) remaining: &'a str,
    /// The number of the next line.
    pub(super) line_number: u64,
}

/// Reads the file at `path` as UTF-8, or in the encoding of its byte order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(Format::default().create_decoder(File::open(path)?))
}

#[inline]
fn find_separator(text: &str, pattern: &str) -> Option<usize> {
    // Fields are too short to amortize the setup of a substring search.
    if let &[byte] = pattern.as_bytes() {
        text.bytes().position(|text_byte| text_byte == byte)
    } else {
        text.find(pattern)
    }
}

impl Format {
    /// The format in which Parquet and GraphML rows are passed to the parser.
    pub(super) fn for_self_describing() -> Self {
        Self { line_end: ROW_END.into(), quoting: Quoting::Strict(b'"'), ..Self::default() }
    }

    /// Decodes `input` to UTF-8 without a byte order mark. UTF-16 is detected by its byte order mark.
    pub(super) fn create_decoder<R: Read>(&self, input: R) -> impl Read + use<R> {
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(input)
    }

    /// Returns a parser for `chunk` that skips the file's preamble and leading comments.
    pub(super) fn parse_chunk<'a>(&'a self, chunk: &'a Chunk) -> RecordParser<'a> {
        let mut records = self.parse_records(&chunk.text, chunk.first_line);
        let is_preamble = |line: &str| {
            let line = line.trim_ascii_start();
            chunk.first_line == 1
                && self.comment_prefix.as_ref().is_some_and(|prefix| line.is_empty() || line.starts_with(prefix))
        };
        while !records.remaining.is_empty() {
            let (line, remainder) = records.split_line(records.remaining);
            if records.line_number > self.skipped_line_count && !is_preamble(line) {
                break;
            }
            (records.remaining, records.line_number) = (remainder, records.line_number + 1);
        }
        records
    }

    pub(super) fn parse_records<'a>(&'a self, text: &'a str, line: u64) -> RecordParser<'a> {
        RecordParser { format: self, remaining: text, line_number: line }
    }

    /// Whether the separator or the line end ends with `quote`. Such a quote is indistinguishable from half of an
    /// escaped one, and each field would be scanned to the end of the text, so it does not open a field.
    pub(super) fn is_delimiter_suffix(&self, quote: u8) -> bool {
        [&self.separator, &self.line_end].iter().any(|delimiter| delimiter.as_bytes().last() == Some(&quote))
    }

    fn count_lines(&self, text: &str) -> u64 {
        match *self.line_end.as_bytes() {
            [byte] => memchr::memchr_iter(byte, text.as_bytes()).count() as u64,
            _ => text.matches(&self.line_end).count() as u64,
        }
    }

    /// Returns the length of the longest prefix of complete records. `text` must end at a line boundary.
    fn get_complete_records_length(&self, text: &str) -> usize {
        let Quoting::Strict(quote) = self.quoting else { return text.len() };
        let (mut records, mut fields) = (self.parse_records(text, 0), Vec::new());
        let unquoted_suffix_length = text.len() - memchr::memrchr(quote, text.as_bytes()).map_or(0, |index| index + 1);
        while records.remaining.len() > unquoted_suffix_length {
            let remaining_length = records.remaining.len();
            if records.read_record(&mut fields).is_some_and(|(_, status)| status == RecordStatus::Incomplete)
                && remaining_length < MAX_RECORD_BYTES / 2
            {
                return text.len() - remaining_length;
            }
        }
        text.len()
    }

    pub(super) fn read_chunks(&self, input: impl Read) -> impl Iterator<Item = Result<Chunk>> {
        let (mut input, mut buffer, mut line) = (self.create_decoder(input), Vec::new(), 1);
        let mut read_chunk = move || loop {
            let read_size = CHUNK_BYTES.max(buffer.len());
            buffer.reserve_exact(read_size);
            let read_result = input.by_ref().take(read_size as u64).read_to_end(&mut buffer);
            let is_last = read_result.map_err(create_read_error)? < read_size;
            let end =
                memchr::memmem::rfind(&buffer, self.line_end.as_bytes()).map_or(0, |index| index + self.line_end.len());
            let remainder = buffer.split_off(if is_last { buffer.len() } else { end });
            let mut text = String::from_utf8(std::mem::take(&mut buffer)).map_err(|utf8_error| {
                let valid_prefix =
                    String::from_utf8_lossy(&utf8_error.as_bytes()[..utf8_error.utf8_error().valid_up_to()]);
                Error::invalid(format!(
                    "Line {} is not UTF-8. Save the file as UTF-8, or specify its encoding: ENCODING=\"windows-1252\" \
                     in a job, --encoding in an import.",
                    line + self.count_lines(&valid_prefix)
                ))
            })?;
            buffer = [
                text.split_off(if is_last { text.len() } else { self.get_complete_records_length(&text) }).into_bytes(),
                remainder,
            ]
            .concat();
            if buffer.len() > MAX_RECORD_BYTES {
                bail_invalid!("Line {line} is longer than {} MB. Check the EOL option.", MAX_RECORD_BYTES >> 20);
            }
            if is_last || !text.is_empty() {
                let first_line = line;
                line += self.count_lines(&text);
                return Ok((!text.is_empty()).then_some(Chunk { text, first_line }));
            }
        };
        std::iter::from_fn(move || read_chunk().transpose())
    }
}

impl<'a> RecordParser<'a> {
    /// Splits `text` at the first line end, which belongs to neither part.
    #[inline]
    fn split_line(&self, text: &'a str) -> (&'a str, &'a str) {
        let line_end = &self.format.line_end;
        let index =
            if let &[byte] = line_end.as_bytes() { memchr::memchr(byte, text.as_bytes()) } else { text.find(line_end) };
        let (line, remainder) = index.map_or((text, ""), |index| (&text[..index], &text[index + line_end.len()..]));
        (line.strip_suffix('\r').unwrap_or(line), remainder)
    }

    /// Replaces `fields` with those of the next record, and returns the number of its first line.
    #[inline]
    pub(super) fn read_record(&mut self, fields: &mut Vec<Cow<'a, str>>) -> Option<(u64, RecordStatus)> {
        let (mut start, mut line) = (self.remaining, "");
        while line.trim_ascii_start().is_empty() {
            start = Some(self.remaining).filter(|remainder| !remainder.is_empty())?;
            (line, self.remaining) = self.split_line(start);
            self.line_number += 1;
        }
        fields.clear();
        let (line_number, Format { separator, quoting, is_json, .. }) = (self.line_number - 1, self.format);
        if self.format.comment_prefix.as_ref().is_some_and(|prefix| line.trim_ascii_start().starts_with(prefix)) {
            return Some((line_number, RecordStatus::Comment));
        }
        if separator.is_empty() {
            fields.extend(line.split_ascii_whitespace().map(Cow::from));
            return Some((line_number, RecordStatus::Valid));
        }
        if *is_json {
            fields.push(line.into());
            return Some((line_number, RecordStatus::Valid));
        }
        let (quote, mut status) =
            (if let Quoting::Strict(quote) = quoting { *quote } else { b'"' }, RecordStatus::Valid);
        loop {
            if self.format.should_skip_spaces {
                (line, start) = (line.trim_start_matches(' '), start.trim_start_matches(' '));
            }
            if *quoting != Quoting::None
                && line.as_bytes().first() == Some(&quote)
                && !self.format.is_delimiter_suffix(quote)
            {
                let search_text = if *quoting == Quoting::Lenient { line } else { start };
                match self.parse_quoted_field(search_text, quote) {
                    Ok((field, length)) => {
                        fields.push(field);
                        // Searching for the line end after every quoted field would be quadratic.
                        if length <= line.len() {
                            line = &line[length..];
                        } else {
                            self.line_number += self.format.count_lines(&start[..length]);
                            (line, self.remaining) = self.split_line(&start[length..]);
                        }
                        let Some(remaining_line) = line.strip_prefix(separator) else {
                            return Some((line_number, status));
                        };
                        (line, start) = (remaining_line, &start[length + separator.len()..]);
                        continue;
                    }
                    Err(_) if *quoting == Quoting::Lenient => status = RecordStatus::StrayQuote,
                    Err(failure_status) => return Some((line_number, failure_status)),
                }
            }
            let Some(index) = find_separator(line, separator) else {
                fields.push(line.into());
                return Some((line_number, status));
            };
            fields.push(line[..index].into());
            (line, start) = (&line[index + separator.len()..], &start[index + separator.len()..]);
        }
    }

    /// Parses the quoted field at the start of `text`, and returns it with its length including the quotes.
    fn parse_quoted_field(&self, text: &'a str, quote: u8) -> Result<(Cow<'a, str>, usize), RecordStatus> {
        let (mut end, mut has_escaped_quotes) = (1, false);
        loop {
            end += memchr::memchr(quote, &text.as_bytes()[end..]).ok_or(RecordStatus::Incomplete)? + 1;
            if text.as_bytes().get(end) != Some(&quote) {
                break;
            }
            (end, has_escaped_quotes) = (end + 1, true);
        }
        let (content, suffix, quote_text) = (&text[1..end - 1], &text[end..], &text[..1]);
        let suffix_without_cr = suffix.strip_prefix('\r').unwrap_or(suffix);
        if !(suffix.starts_with(&self.format.separator)
            || suffix.starts_with(&self.format.line_end)
            || suffix_without_cr.is_empty()
            || suffix_without_cr.starts_with(&self.format.line_end))
        {
            return Err(RecordStatus::UnclosedQuote);
        }
        let content = if self.format.has_formula_guards { unescape_formula(content) } else { content };
        Ok((
            if has_escaped_quotes { content.replace(&quote_text.repeat(2), quote_text).into() } else { content.into() },
            end,
        ))
    }
}

/// Finds the column `name` in `header`, ignoring case and surrounding whitespace.
pub(crate) fn find_column_index(header: &[impl AsRef<str>], name: &str) -> Result<usize> {
    let list_names = || header.iter().map(|candidate| candidate.as_ref().trim());
    let column_index = list_names()
        .position(|candidate| candidate == name)
        .or_else(|| list_names().position(|candidate| candidate.eq_ignore_ascii_case(name.trim())));
    column_index.ok_or_else(|| {
        Error::invalid(format!("The header has no column \"{name}\".")).with_suggestion(name, list_names())
    })
}

/// Reads the file at `path`, and returns a tuple of `columns` for each line. A column is an index or a header name.
/// Fails if the file cannot be read or a line lacks a column.
pub fn read_fields(
    path: &Path,
    separator: &str,
    has_header: bool,
    columns: &[Value],
    context: &Context,
) -> Result<Vec<Value>> {
    if separator.is_empty() {
        bail_invalid!("The separator cannot be empty.");
    }
    let text = read_text(path).map_err(|cause| create_file_error(path, &cause))?;
    let format = Format { separator: separator.into(), ..Format::default() };
    let (mut records, mut fields, mut tuples) = (format.parse_records(&text, 1), Vec::new(), Vec::new());
    if has_header {
        records.read_record(&mut fields);
    }
    let resolve_column = |column: &Value| {
        if let Value::Str(name) = column { find_column_index(&fields, name) } else { Ok(column.to::<u64>() as usize) }
    };
    let column_indexes = columns.iter().map(resolve_column).collect::<Result<Vec<_>>>()?;
    while let Some((line, _)) = records.read_record(&mut fields) {
        let Some(values) =
            column_indexes.iter().map(|&index| Some(Value::from(&**fields.get(index)?))).collect::<Option<Vec<_>>>()
        else {
            bail_invalid!("Line {line} of {} has only {} fields.", path.display(), fields.len())
        };
        tuples.push(Value::new_tuple(values));
        context.check_limits()?;
    }
    Ok(tuples)
}
