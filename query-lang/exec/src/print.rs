//! Executes PRINT statements.

use std::sync::Arc;

use oncilla_algorithms::{PrintedColumn, PrintedValue};
use oncilla_functions::{Write, csv};
use oncilla_plan::{Expr, PrintItem, Projection};
use oncilla_storage::{Column, Result, Type, VertexId};

use super::control::StatementExecutor;
use super::select::Items;
use crate::interpreter::QueryInterpreter;

impl QueryInterpreter<'_> {
    pub(super) fn execute_print(&mut self, items: &[PrintItem], file: Option<&Expr>) -> Result<()> {
        // The printed output of a subquery is discarded.
        if self.frame.execution.call_depth > 0 && file.is_none() {
            return Ok(());
        }
        let printed_items = items.iter().map(|item| self.evaluate_print_item(item)).collect::<Result<Vec<_>>>()?;
        match file {
            None => self.prints.push(printed_items),
            Some(file) => {
                let (path, text) = (
                    self.create_evaluator().evaluate_scalar(file)?.as_str().into(),
                    csv::format_print_output(&self.frame.snapshot, &printed_items),
                );
                self.writes.push((0, Write::AppendToFile { path, text }));
            }
        }
        Ok(())
    }

    fn evaluate_print_item(&mut self, item: &PrintItem) -> Result<(String, PrintedValue)> {
        let (key, vertex_set, filter, includes_attributes, columns) = match item {
            PrintItem::Value(key, value) => {
                return Ok((
                    key.clone(),
                    PrintedValue::Value(value.ty.clone(), self.create_evaluator().evaluate_scalar(value)?),
                ));
            }
            PrintItem::Vertices { key, vertex_set, filter, includes_attributes, columns } => {
                (key, vertex_set, filter, *includes_attributes, columns)
            }
        };
        let vertices: Column = self
            .create_evaluator()
            .evaluate_scalar(vertex_set)?
            .elements()
            .map(|vertex| vertex.to::<VertexId>())
            .collect();
        let mut input =
            Items { frame: &self.frame, outer: &self.batch.variables, slots: 1, slot: 0, values: Arc::new(vertices) };
        input.retain(filter.as_ref())?;
        let evaluate_column = |Projection { key, value, guard }: &Projection| {
            let presence_flags = guard
                .as_ref()
                .map(|guard| input.evaluate(guard).map(|mut flags| std::mem::take(flags.as_vec_mut::<bool>())));
            Ok(PrintedColumn {
                key: key.clone(),
                ty: Type::clone(&value.ty),
                values: input.evaluate(value)?,
                validity: presence_flags.transpose()?,
            })
        };
        let columns = columns.iter().map(evaluate_column).collect::<Result<_>>()?;
        Ok((
            key.clone(),
            PrintedValue::Vertices { vertices: input.values.as_slice().to_vec(), includes_attributes, columns },
        ))
    }
}
