//! Results that are rows of named fields.

use oncilla_storage::{Column, Type, Value};

use super::{AlgorithmOutput, PrintedValue};
use crate::context::AlgorithmContext;

/// The field names and types of a tabular result.
pub(crate) struct TableSchema {
    /// The names of the fields, separated by commas.
    pub(crate) header: &'static str,
    pub(crate) types: &'static [Type],
}

impl TableSchema {
    pub(crate) fn get_row_type(&self) -> Type {
        Type::new_tuple(self.header.split(',').zip(self.types.iter().cloned()))
    }

    /// The type returned to a calling query.
    pub(crate) fn get_return_type(&self) -> Type {
        self.get_row_type().into_list()
    }

    /// Prints the first `print_count` tuples of `rows` under `key`. All go to `file_path` and to a calling query.
    pub(crate) fn build_output(
        &self,
        call: &AlgorithmContext<'_>,
        key: &str,
        print_count: usize,
        rows: impl Iterator<Item = Value> + Clone,
    ) -> AlgorithmOutput {
        let mut output = AlgorithmOutput::default();
        if call.should_print() {
            output.print_value(key, PrintedValue::from_list(self.get_row_type(), rows.clone().take(print_count)));
        }
        output.export_rows(call, self.header, || {
            let mut columns: Vec<_> = self.types.iter().map(|ty| (ty.clone(), Column::empty(ty))).collect();
            for row in rows.clone() {
                columns.iter_mut().zip(row.as_slice()).for_each(|((_, column), field)| column.push(field.clone()));
            }
            columns
        });
        if call.needs_return_value {
            output.return_value = Value::new_list(rows);
        }
        output
    }
}
