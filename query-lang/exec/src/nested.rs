//! Expressions that evaluate other expressions: comprehensions, and `evaluate()` on a source string.

use itertools::Itertools;
use oncilla_functions::{Vector, get_item_type};
use oncilla_plan::{DynamicBinder, DynamicExpr, EvaluateMode, Expr, Slot};
use oncilla_storage::{Column, Result, Type, Value};

use super::Evaluator;
use crate::selection_vector::SelectionVector;

impl Evaluator<'_> {
    pub(super) fn evaluate_comprehension(
        &mut self,
        expr: &Expr,
        slots: &[Slot],
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let [collection, values @ .., condition, result] = &expr.args[..] else {
            unreachable!("the binder supplies these operands")
        };
        let (collections, element_type) =
            (self.evaluate(collection, rows)?, get_item_type(&collection.ty).unwrap_or(Type::Void));
        let mut row_results = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            let (items, mut results) = (collections.get(index), Vec::new());
            for chunk in &items.elements().chunks(self.frame.batch_size()) {
                let items = Column::from_values(&element_type, chunk);
                let mut batch = self.batch.take_rows(&vec![row; items.len()], None);
                batch.variables.resize(batch.variables.len().max(slots[slots.len() - 1] + 1), Vector::default());
                batch.variables[slots[0]] = items.into();
                let all_rows = batch.select_all();
                let mut evaluator = Evaluator {
                    frame: self.frame,
                    outer_variables: self.outer_variables,
                    batch: &mut batch,
                    writes: self.writes,
                };
                for (&slot, value) in slots[1..].iter().zip(values) {
                    evaluator.batch.variables[slot] = evaluator.evaluate(value, &all_rows)?;
                }
                let matching_rows = evaluator.filter_rows(condition, all_rows)?;
                if !matching_rows.is_empty() {
                    results.extend(
                        evaluator.evaluate(result, &matching_rows)?.into_column(&result.ty, matching_rows.len()).iter(),
                    );
                }
                self.frame.execution.context.check_limits()?;
            }
            row_results.push(if matches!(expr.ty, Type::Bag(_)) {
                Value::new_bag(results)
            } else {
                Value::new_list(results)
            });
        }
        Ok(row_results.into())
    }

    pub(super) fn evaluate_dynamic(
        &mut self,
        expr: &Expr,
        (binder, ty): (&dyn DynamicBinder, &Type),
        mode: EvaluateMode,
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let frame = self.frame;
        let bind_source = |source: &Value| -> Result<Expr> {
            Ok(
                match binder
                    .bind_expression(source.as_str(), ty, frame.get_scope(), mode != EvaluateMode::Unguarded)
                    .map_err(|error| error.with_context("Runtime Error"))?
                {
                    DynamicExpr::Bound(guard, _) if mode == EvaluateMode::Guard => {
                        guard.unwrap_or(Expr::constant(true, Type::Bool))
                    }
                    DynamicExpr::Bound(_, value) => value,
                    // Under NOT or ELSE, a skipped condition would select every row.
                    DynamicExpr::UnknownAttribute(cause) if frame.execution.may_write => {
                        return Err(cause.with_context("Runtime Error"));
                    }
                    DynamicExpr::UnknownAttribute(cause) => {
                        frame.execution.add_warning(format!("Runtime Warning: {cause}"));
                        Expr::constant(expr.ty.get_default_value(), expr.ty.clone())
                    }
                },
            )
        };
        match self.evaluate(&expr.args[0], rows)? {
            Vector::Const(source) => self.evaluate(&bind_source(&source)?, rows),
            Vector::Flat(sources) => {
                let evaluate_row = |(source, row)| {
                    Ok(self.evaluate(&bind_source(&source)?, &SelectionVector::Indexes(vec![row]))?.into_value())
                };
                Ok(Column::from_values(
                    &expr.ty,
                    sources.iter().zip(rows.iter()).map(evaluate_row).collect::<Result<Vec<_>>>()?,
                )
                .into())
            }
        }
    }
}
