//! Temp tables, which expand one line into several rows for later statements.

use oncilla_exec::CallFrame;
use oncilla_functions::LocaleFormat;
use oncilla_storage::{Result, bail_invalid};

use super::fields::{FieldSource, resolve_field_sources};
use super::job::Input;
use super::pending_rows::PendingRows;
use super::reader::FileLoader;
use super::values::{Cell, TokenBatch};

impl FileLoader<'_> {
    /// Passes `rows` to the statements that read the temp table `table`.
    pub(super) fn process_temp_table(
        &self,
        table: &str,
        columns: &[String],
        rows: Vec<(u64, Vec<Cell<'_>>)>,
        file_locale_format: LocaleFormat,
        frame: &CallFrame<'_>,
        pending_rows: &mut PendingRows,
    ) -> Result<()> {
        let statements = self
            .job
            .statements
            .iter()
            .enumerate()
            .filter(|(_, candidate)| matches!(&candidate.input, Input::TempTable(name) if name == table));
        for (statement_index, statement) in statements {
            let read_column = |field_source: &FieldSource<'_>| match *field_source {
                FieldSource::ColumnIndex(index) if index < columns.len() => {
                    Ok(rows.iter().map(|(_, cells)| cells[index].clone()).collect())
                }
                _ => bail_invalid!("The temp table '{table}' has only the columns {}.", columns.join(", ")),
            };
            let read_columns = resolve_field_sources(statement, Some(columns), false, "")?
                .iter()
                .map(read_column)
                .collect::<Result<_>>()?;
            let LocaleFormat { decimal_mark, date_order } = statement.format.locale_format;
            let locale_format = LocaleFormat {
                decimal_mark: decimal_mark.or(file_locale_format.decimal_mark),
                date_order: date_order.or(file_locale_format.date_order),
            };
            self.process_batch(
                statement_index,
                &mut TokenBatch {
                    line_numbers: rows.iter().map(|&(line, _)| line).collect(),
                    field_columns: read_columns,
                    locale_format,
                    ..TokenBatch::default()
                },
                frame,
                pending_rows,
            )?;
        }
        Ok(())
    }
}
