//! Reads one file for the statements of a job.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use itertools::Itertools;
use oncilla_exec::{Batch, CallFrame, Evaluator, ExecutionContext, SelectionVector};
use oncilla_functions::{LocaleFormat, Vector};
use oncilla_plan::Expr;
use oncilla_storage::{Column, Result, Text, bail_invalid};

use super::chunk_pipeline::process_chunks;
use super::csv_parser::{Chunk, Format, Quoting};
use super::destination::{Destination, Sink};
use super::fields::{FieldSource, StatementReader, resolve_field_sources};
use super::flatten::expand_rows;
use super::job::{Input, Job, parse_separator};
use super::open::{self, OpenedInput};
use super::options::parse_delimiter;
use super::pending_rows::PendingRows;
use super::report::{FileReport, LineOutcome, RejectReason};
use super::values::{Cell, TokenBatch};
use super::{FormatOverrides, header};

pub(crate) struct FileLoader<'a> {
    pub(super) job: &'a Job,
    pub(super) execution_context: ExecutionContext<'a>,
    pub(super) overrides: &'a FormatOverrides,
    /// Only some clients strip the header from an upload, so its presence is detected from the content.
    pub(super) should_detect_header: bool,
    pub(super) line_range: RangeInclusive<u64>,
}

impl FileLoader<'_> {
    pub(super) fn read_file(&self, file_index: usize, name: &str, input: open::Input<'_>) -> Result<PendingRows> {
        let mut pending_rows = PendingRows { report: FileReport::with_name(name), ..PendingRows::default() };
        let statement_indexes =
            self.job.statements.iter().positions(|statement| statement.input == Input::File(file_index)).collect_vec();
        let mut formats = statement_indexes
            .iter()
            .map(|&statement_index| self.resolve_format(statement_index))
            .collect::<Result<Vec<_>>>()?;
        let Some(format) = formats.first() else { return Ok(pending_rows) };
        let OpenedInput { stream, columns } = input.open(format, "loading", self.execution_context.context)?;
        let columns = columns.map(|columns| columns.into_iter().map(|(name, _)| Cow::from(name)).collect_vec());
        if columns.is_some() {
            if formats.iter().any(|format| {
                format.locale_format.decimal_mark == Some(',')
                    || format.skipped_line_count > 0
                    || format.comment_prefix.is_some()
            }) {
                pending_rows
                    .report
                    .add_notice("DECIMAL, SKIP_LINES and COMMENT do not apply to Parquet or GraphML.".into());
            }
            for format in &mut formats {
                *format = Format {
                    locale_format: LocaleFormat { decimal_mark: None, ..format.locale_format },
                    ..Format::for_self_describing()
                };
            }
        }
        let is_in_range =
            |chunk: &Result<Chunk>| !chunk.as_ref().is_ok_and(|chunk| chunk.first_line > *self.line_range.end());
        // No chunk may end inside a quoted field of any statement.
        let strict_format = formats.iter().find(|format| matches!(format.quoting, Quoting::Strict(_)));
        let chunk_format = Format { encoding: formats[0].encoding, ..strict_format.unwrap_or(&formats[0]).clone() };
        let mut chunks = chunk_format.read_chunks(stream).take_while(is_in_range);
        let Some(first_chunk) = chunks.next().transpose()? else { return Ok(pending_rows) };
        let create_reader = |(&statement_index, format): (_, &Format)| {
            self.create_statement_reader(
                statement_index,
                format.clone(),
                &first_chunk,
                columns.as_deref(),
                name,
                &mut pending_rows.report,
            )
        };
        let statement_readers =
            statement_indexes.iter().zip(&formats).map(create_reader).collect::<Result<Vec<_>>>()?;
        let (chunks, read_chunk) = ([Ok(first_chunk)].into_iter().chain(chunks), |_: &_, chunk: &_| {
            self.read_chunk(&statement_readers, chunk)
        });
        process_chunks(chunks, &mut pending_rows, read_chunk, |pending_rows, chunk_rows| {
            chunk_rows.map(|chunk_rows| pending_rows.merge(chunk_rows))
        })?;
        Ok(pending_rows)
    }

    fn resolve_format(&self, statement_index: usize) -> Result<Format> {
        let (mut format, overrides) = (self.job.statements[statement_index].format.clone(), self.overrides);
        if let Some(text) = overrides.separator.as_ref().filter(|_| !format.is_json) {
            format.separator = parse_separator(text)?;
        }
        if let Some(text) = &overrides.line_end {
            format.line_end = parse_delimiter(text)?;
        }
        if matches!(format.quoting, Quoting::Strict(quote) if format.is_delimiter_suffix(quote)) {
            bail_invalid!("SEPARATOR and EOL cannot end with the QUOTE character.");
        }
        Ok(format)
    }

    fn create_statement_reader<'a>(
        &'a self,
        statement_index: usize,
        format: Format,
        first_chunk: &Chunk,
        columns: Option<&[Cow<'_, str>]>,
        name: &'a str,
        report: &mut FileReport,
    ) -> Result<StatementReader<'a>> {
        let (statement, mut fields) = (&self.job.statements[statement_index], Vec::new());
        format.parse_chunk(first_chunk).read_record(&mut fields);
        let should_skip_header = match self.overrides.has_header {
            _ if format.is_json || columns.is_some() => false,
            Some(has_header) => has_header,
            None if statement.has_header && self.should_detect_header => {
                let is_header = header::is_header(statement, &fields, self.execution_context.snapshot.schema());
                let (line, interpretation) =
                    (fields.join(&format.separator), if is_header { "a header" } else { "data" });
                report.add_notice(format!(
                    "The first line, \"{line:.120}\", was read as {interpretation}. To override this, add header={}.",
                    !is_header
                ));
                is_header
            }
            None => statement.has_header,
        };
        if should_skip_header
            && !first_chunk.text.contains(&format.line_end)
            && first_chunk.text.trim_end().contains('\r')
        {
            bail_invalid!(
                "The lines of {name} end in a carriage return, so all would be read as its header. Add EOL=\"\\r\"."
            );
        }
        let user_header = statement.header.as_ref().map(|names| names.iter().map(Cow::from).collect_vec());
        let header = user_header.as_deref().or(columns).or(should_skip_header.then_some(&fields));
        let field_sources = resolve_field_sources(statement, header, format.is_json, name)?;
        let format_field_name = |field_source: &FieldSource<'_>| match *field_source {
            FieldSource::ColumnIndex(index) => {
                match header.and_then(|names| names.get(index)).map(|name| name.trim()) {
                    None | Some("") => format!("${index}"),
                    Some(name) => name.to_owned(),
                }
            }
            FieldSource::JsonPath(keys) => keys.join(":"),
            FieldSource::Constant(_) => "$sys.file_name".into(),
            FieldSource::LineNumber => "$sys.line_number".into(),
        };
        let field_names = field_sources.iter().map(format_field_name).collect();
        drop(fields);
        Ok(StatementReader { statement_index, format, field_sources, field_names, should_skip_header })
    }

    fn read_chunk(&self, statement_readers: &[StatementReader<'_>], chunk: &Chunk) -> Result<PendingRows> {
        let (frame, mut pending_rows) = (
            CallFrame::new(self.execution_context),
            PendingRows { report: FileReport::for_chunk(chunk.first_line), ..PendingRows::default() },
        );
        for (index, statement_reader) in statement_readers.iter().enumerate() {
            let (mut records, mut fields) = (statement_reader.format.parse_chunk(chunk), Vec::new());
            if statement_reader.should_skip_header && chunk.first_line == 1 {
                records.read_record(&mut fields);
            }
            let (previous_valid_count, mut token_batch) = (
                pending_rows.report.valid_line_count,
                TokenBatch {
                    field_columns: vec![Vec::new(); statement_reader.field_sources.len()],
                    field_names: &statement_reader.field_names,
                    locale_format: statement_reader.format.locale_format,
                    ..TokenBatch::default()
                },
            );
            while !records.remaining.is_empty() {
                self.execution_context.context.check_limits()?;
                token_batch.line_numbers.clear();
                token_batch.field_columns.iter_mut().for_each(Vec::clear);
                while token_batch.line_numbers.len() < self.execution_context.batch_size
                    && let Some((line_number, status)) = records.read_record(&mut fields)
                {
                    if self.line_range.contains(&line_number) {
                        statement_reader.add_line(
                            line_number,
                            status,
                            &fields,
                            &mut token_batch,
                            &mut pending_rows.report,
                        );
                    }
                }
                pending_rows.report.valid_line_count +=
                    self.process_batch(statement_reader.statement_index, &mut token_batch, &frame, &mut pending_rows)?;
            }
            // A line that several statements read is counted once.
            if index > 0 {
                pending_rows.report.valid_line_count =
                    previous_valid_count.max(pending_rows.report.valid_line_count - previous_valid_count);
            }
        }
        pending_rows.report.count_outcomes();
        Ok(pending_rows)
    }

    /// Passes `token_batch` to the destinations of a statement, and returns the number of lines that were not rejected.
    pub(super) fn process_batch(
        &self,
        statement_index: usize,
        token_batch: &mut TokenBatch<'_>,
        frame: &CallFrame<'_>,
        pending_rows: &mut PendingRows,
    ) -> Result<u64> {
        let statement = &self.job.statements[statement_index];
        token_batch.computed_columns = compute_tokens(&statement.computed_exprs, token_batch, frame);
        let mut rows = (0..token_batch.line_numbers.len() as u32).collect_vec();
        if let Some(rule) = statement.reject_rule {
            rows.retain(|&row| {
                let (is_rejected, line) =
                    (token_batch.get_condition(rule, row as usize), token_batch.line_numbers[row as usize]);
                match &is_rejected {
                    Ok(false) => {}
                    Ok(true) => pending_rows.report.reject_line(RejectReason::RejectLine, line, String::new),
                    Err(error) => pending_rows
                        .report
                        .reject_line(RejectReason::InvalidCondition, line, || format!("REJECT_LINE_RULE: {error}")),
                }
                is_rejected == Ok(false)
            });
        }
        for (destination_index, destination) in statement.destinations.iter().enumerate() {
            let accepted_rows = filter_rows(destination, token_batch, &rows, &mut pending_rows.report);
            let accepted_rows = accepted_rows.as_ref().unwrap_or(&rows);
            for &row in accepted_rows {
                pending_rows.report.record_outcome(token_batch.line_numbers[row as usize], LineOutcome::Accepted);
            }
            match &destination.sink {
                Sink::TempTable { name, columns, values } => {
                    let table_rows = expand_rows(values, token_batch, accepted_rows, &mut pending_rows.report);
                    self.process_temp_table(name, columns, table_rows, token_batch.locale_format, frame, pending_rows)?
                }
                Sink::Graph(sink) => {
                    for upsert_batch in
                        sink.build_upserts(frame.get_scope(), token_batch, accepted_rows, &mut pending_rows.report)
                    {
                        pending_rows
                            .batches
                            .entry((statement_index, destination_index, upsert_batch.element_type))
                            .or_default()
                            .push(upsert_batch);
                    }
                }
            }
        }
        Ok(rows.len() as u64)
    }
}

/// Returns the `rows` that satisfy the destination's WHERE, or `None` if it has no WHERE.
fn filter_rows(
    destination: &Destination,
    token_batch: &TokenBatch<'_>,
    rows: &[u32],
    report: &mut FileReport,
) -> Option<Vec<u32>> {
    let (condition, mut accepted_rows, mut error_count) = (destination.filter?, Vec::new(), 0);
    for &row in rows {
        let line = token_batch.line_numbers[row as usize];
        match token_batch.get_condition(condition, row as usize) {
            Ok(true) => accepted_rows.push(row),
            Ok(false) => report.record_outcome(line, LineOutcome::FailedCondition),
            Err(error) => {
                report.record_error(line, None, || format!("WHERE: {error}"));
                error_count += 1;
            }
        }
    }
    let counts = [
        (RejectReason::FailedCondition, rows.len() - accepted_rows.len() - error_count),
        (RejectReason::InvalidCondition, error_count),
    ];
    for (reason, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        let reason_counts = match &destination.sink {
            Sink::Graph(sink) => {
                &mut report.get_type_counts_mut(&sink.type_name, sink.edge_direction.is_some()).rejected_counts
            }
            Sink::TempTable { .. } if reason == RejectReason::InvalidCondition => &mut report.rejected_line_counts,
            Sink::TempTable { .. } => continue,
        };
        *reason_counts.entry(reason).or_default() += count as u64;
    }
    Some(accepted_rows)
}

/// Evaluates each of `exprs` to a string for each line. If the batch fails, its rows are evaluated individually.
fn compute_tokens(exprs: &[Expr], token_batch: &TokenBatch<'_>, frame: &CallFrame<'_>) -> Vec<Vec<Cell<'static>>> {
    let mut batch = Batch::new(token_batch.line_numbers.len(), token_batch.field_columns.len());
    for slot in exprs.iter().flat_map(Expr::iter_slots).unique() {
        batch.variables[slot] = token_batch.field_columns[slot]
            .iter()
            .map(|cell| Text::from(cell.get_text().ok().flatten().unwrap_or_default()))
            .collect::<Column>()
            .into();
    }
    let (row_count, mut evaluator) =
        (batch.len, Evaluator { frame, outer_variables: None, batch: &mut batch, writes: &mut Vec::new() });
    let compute_column = |expr: &Expr| {
        let create_cell = |values: &Vector, row| match expr.ty.display_value(&values.get(row)).to_string() {
            text if expr.ty.is_numeric() => Cell::Number(text),
            text => Cell::Text(text.into()),
        };
        let mut cells: Vec<_> =
            match (row_count > 0).then(|| evaluator.evaluate(expr, &SelectionVector::All(row_count)).ok()).flatten() {
                Some(values) => (0..row_count).map(|row| create_cell(&values, row)).collect(),
                None => (0..row_count as u32)
                    .map(|row| {
                        evaluator
                            .evaluate(expr, &SelectionVector::Indexes(vec![row]))
                            .map_or_else(Cell::Failed, |row_value| create_cell(&row_value, 0))
                    })
                    .collect(),
            };
        // A temp table column may hold an error, which the evaluator read as an empty string.
        for slot in expr.iter_slots() {
            for (cell, input) in cells.iter_mut().zip(&token_batch.field_columns[slot]) {
                if let Cell::Failed(error) = input {
                    *cell = Cell::Failed(error.clone());
                }
            }
        }
        cells
    };
    exprs.iter().map(compute_column).collect()
}
