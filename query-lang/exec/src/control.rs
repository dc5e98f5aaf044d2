//! Statement execution. Branches and loops narrow the selection vector.

use oncilla_functions::{Vector, Write};
use oncilla_plan::{AccumulateOp, AssignmentTarget, Block, BodyStatement, Expr, Reduction, Slot, Statement};
use oncilla_storage::{Column, Error, ErrorKind, Result, Type, Value, ensure_stack};

use super::arithmetic::scale_by_path_counts;
use super::batch::{VertexGroups, check_path_count};
use super::inputs::Inputs;
use super::reduce::reduce_lists;
use super::{Batch, CallFrame, Evaluator};
use crate::accumulate::Accumulate;
use crate::accumulator::Destination;
use crate::batch_updates::{AccumulatorInput, BatchUpdates};
use crate::selection_vector::SelectionVector;

/// The rows that left a loop's body through BREAK or CONTINUE.
#[derive(Clone)]
pub(crate) struct LoopExits {
    break_rows: SelectionVector,
    continue_rows: SelectionVector,
}

impl LoopExits {
    pub(super) const NONE: Self = Self { break_rows: SelectionVector::EMPTY, continue_rows: SelectionVector::EMPTY };
}

/// Executes statements, either in the body of a query or in a clause.
pub(crate) trait StatementExecutor<'p>: Sized {
    fn create_evaluator(&mut self) -> Evaluator<'_>;

    /// Accepts an input for a variable or accumulator outside the batch.
    fn submit_input(&mut self, input: AccumulatorInput<'p>) -> Result<()>;

    /// Returns the rows that continue, as [`StatementExecutor::execute_block`] does.
    fn execute_body_statement(
        &mut self,
        statement: &'p BodyStatement,
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector>;

    /// Returns the rows that reach the end of the block.
    fn execute_block(
        &mut self,
        block: &'p Block,
        mut rows: SelectionVector,
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector> {
        for statement in block {
            if rows.is_empty() {
                break;
            }
            rows = self.execute_statement(statement, rows, loop_exits)?;
        }
        Ok(rows)
    }

    fn execute_statement(
        &mut self,
        statement: &'p Statement,
        rows: SelectionVector,
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector> {
        let mut evaluator = self.create_evaluator();
        let batch_len = evaluator.batch.len;
        match statement {
            Statement::Declare(slot, value) => {
                let values = evaluator.evaluate(value, &rows)?;
                evaluator.batch.declare_variable(*slot, &value.ty, &rows, values);
            }
            Statement::Accumulate(_, accumulate_op, _)
                if let (Some(groups), SelectionVector::All(_)) = (&evaluator.batch.groups, &rows)
                    && let Some(reduction) = statement.as_reduction(groups.alias) =>
            {
                self.execute_reduction(&reduction, accumulate_op, &rows)?
            }
            Statement::Accumulate(target, accumulate_op, value) => {
                self.execute_accumulate(target, accumulate_op, value, &rows)?
            }
            Statement::Evaluate(expr) => drop(evaluator.evaluate(expr, &rows)?),
            Statement::If(branches, else_block) => {
                return ensure_stack(|| self.execute_if(branches, else_block, rows, loop_exits));
            }
            Statement::While(condition, body) => {
                return self
                    .execute_loop(body, rows, |executor, rows| executor.create_evaluator().evaluate(condition, rows));
            }
            Statement::Foreach(slot, collection, body) => return self.execute_foreach(*slot, collection, body, rows),
            Statement::Break | Statement::Continue => {
                let exited_rows = if matches!(statement, Statement::Break) {
                    &mut loop_exits.break_rows
                } else {
                    &mut loop_exits.continue_rows
                };
                *exited_rows = std::mem::replace(exited_rows, SelectionVector::EMPTY).union(rows, batch_len);
                return Ok(SelectionVector::EMPTY);
            }
            Statement::Raise(code, message) => {
                return Err(Error::new(ErrorKind::Raised(*code), evaluator.evaluate(message, &rows)?.get(0).as_str()));
            }
            Statement::Body(statement) => return ensure_stack(|| self.execute_body_statement(statement, loop_exits)),
        }
        Ok(rows)
    }

    fn execute_accumulate(
        &mut self,
        target: &'p AssignmentTarget,
        accumulate_op: &'p AccumulateOp,
        value: &'p Expr,
        rows: &SelectionVector,
    ) -> Result<()> {
        let mut evaluator = self.create_evaluator();
        let (destination, mut inputs, vertices) = match target {
            AssignmentTarget::Local(slot, ty) => {
                let inputs = evaluator.evaluate(value, rows)?;
                let (batch, limits) = (evaluator.batch, &evaluator.frame.limits);
                if matches!(accumulate_op, AccumulateOp::Scalar(oncilla_storage::WriteOp::Set)) {
                    batch.assign_variable(*slot, ty, rows, inputs);
                    return Ok(());
                }
                return accumulate_op.apply_to_rows(&mut batch.variables[*slot], ty, batch.len, rows, inputs, limits);
            }
            AssignmentTarget::Outer(slot) => {
                (Destination::Variable(*slot), evaluator.evaluate_inputs(value, rows)?, Vector::default())
            }
            AssignmentTarget::Vertex(id, vertex) => (
                Destination::Accumulator(*id),
                evaluator.evaluate_inputs(value, rows)?,
                evaluator.evaluate(vertex, rows)?,
            ),
        };
        if let Some(path_counts) = evaluator.batch.path_counts.as_ref().filter(|_| accumulate_op.is_sum()) {
            let path_counts: Vec<u64> = rows.iter().map(|row| path_counts[row as usize]).collect();
            check_path_count(path_counts.iter().copied().max().unwrap_or(0))?;
            let ty = oncilla_functions::get_state_type(&value.ty);
            inputs = Inputs::Values(scale_by_path_counts(&ty, inputs.as_scalars(), path_counts)?);
        }
        self.submit_input(AccumulatorInput { destination, accumulate_op, rows: rows.clone(), vertices, inputs })
    }

    /// Reduces each vertex group of the batch to one accumulator input.
    fn execute_reduction(
        &mut self,
        &Reduction { id, op, value }: &Reduction<'_>,
        accumulate_op: &'p AccumulateOp,
        rows: &SelectionVector,
    ) -> Result<()> {
        let mut evaluator = self.create_evaluator();
        let inputs = evaluator.evaluate(value, rows)?.into_column(&value.ty, rows.len());
        let VertexGroups { vertices, offsets, .. } =
            evaluator.batch.groups.as_ref().expect("the batch has vertex groups");
        let (rows, vertices) = (SelectionVector::All(offsets.len() - 1), vertices.clone());
        let inputs = Inputs::Values(reduce_lists(op, &inputs, offsets)?.into());
        self.submit_input(AccumulatorInput {
            destination: Destination::Accumulator(id),
            accumulate_op,
            rows,
            vertices,
            inputs,
        })
    }

    fn execute_if(
        &mut self,
        branches: &'p [(Expr, Block)],
        else_block: &'p Block,
        mut remaining_rows: SelectionVector,
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector> {
        let (batch_len, mut completed_rows) = (self.create_evaluator().batch.len, SelectionVector::EMPTY);
        for (condition, block) in branches {
            let condition_values = self.create_evaluator().evaluate(condition, &remaining_rows)?;
            completed_rows = completed_rows.union(
                self.execute_block(block, remaining_rows.filter_by_condition(&condition_values, true), loop_exits)?,
                batch_len,
            );
            remaining_rows = remaining_rows.filter_by_condition(&condition_values, false);
            if remaining_rows.is_empty() {
                return Ok(completed_rows);
            }
        }
        Ok(completed_rows.union(self.execute_block(else_block, remaining_rows, loop_exits)?, batch_len))
    }

    /// Repeats `body` on the rows for which `evaluate_condition` is true.
    fn execute_loop(
        &mut self,
        body: &'p Block,
        mut rows: SelectionVector,
        mut evaluate_condition: impl FnMut(&mut Self, &SelectionVector) -> Result<Vector>,
    ) -> Result<SelectionVector> {
        let (batch_len, mut finished_rows) = (self.create_evaluator().batch.len, SelectionVector::EMPTY);
        for iteration in 0_usize.. {
            if rows.is_empty() {
                break;
            }
            // Reading the clock costs as much as a short iteration.
            let context = self.create_evaluator().frame.execution.context;
            if iteration % 8 == 0 || batch_len > 1 { context.check_limits() } else { context.reserve(0) }?;
            let (condition_values, mut loop_exits) = (evaluate_condition(self, &rows)?, LoopExits::NONE);
            let completed_rows = ensure_stack(|| {
                self.execute_block(body, rows.filter_by_condition(&condition_values, true), &mut loop_exits)
            })?;
            finished_rows = finished_rows
                .union(rows.filter_by_condition(&condition_values, false), batch_len)
                .union(loop_exits.break_rows, batch_len);
            rows = completed_rows.union(loop_exits.continue_rows, batch_len);
        }
        Ok(finished_rows)
    }

    fn execute_foreach(
        &mut self,
        slot: Slot,
        collection: &'p Expr,
        body: &'p Block,
        rows: SelectionVector,
    ) -> Result<SelectionVector> {
        let collections = match self.create_evaluator().evaluate(collection, &rows)? {
            Vector::Flat(collections) => collections,
            Vector::Const(collection) => {
                let mut elements = collection.elements();
                return self.execute_loop(body, rows, |executor, _| {
                    let next_element = elements.next().map(|next_element| {
                        executor.create_evaluator().batch.variables[slot] = Vector::Const(next_element)
                    });
                    Ok(Vector::Const(next_element.is_some().into()))
                });
            }
        };
        let ty = oncilla_functions::get_item_type(&collection.ty).expect("the binder allows only collections");
        let mut elements: Vec<_> = (0..self.create_evaluator().batch.len).map(|_| None).collect();
        rows.iter()
            .zip(collections.as_slice::<Value>())
            .for_each(|(row, row_collection)| elements[row as usize] = Some(row_collection.elements()));
        self.execute_loop(body, rows, |executor, rows| {
            let mut items = Column::empty(&ty).empty_with_capacity(rows.len());
            let push_next_element =
                |row: u32| elements[row as usize].as_mut().and_then(Iterator::next).map(|item| items.push(item));
            let has_element: Vector =
                rows.iter().map(push_next_element).map(|item| item.is_some()).collect::<Column>().into();
            executor.create_evaluator().batch.declare_variable(
                slot,
                &ty,
                &rows.filter_by_condition(&has_element, true),
                items.into(),
            );
            Ok(has_element)
        })
    }
}

impl Batch {
    /// Sets a variable in `rows`. Its value in the other rows is unspecified.
    fn declare_variable(&mut self, slot: Slot, ty: &Type, rows: &SelectionVector, values: Vector) {
        match values {
            Vector::Const(_) => self.variables[slot] = values,
            Vector::Flat(_) if self.len == 1 && !rows.is_empty() => {
                self.variables[slot] = Vector::Const(values.into_value())
            }
            Vector::Flat(_) => self.assign_variable(slot, ty, rows, values),
        }
    }
}

/// Executes a clause on one batch.
struct ClauseExecutor<'a, 'p> {
    frame: &'a CallFrame<'a>,
    outer_variables: &'a [Vector],
    batch: Batch,
    inputs: Vec<AccumulatorInput<'p>>,
    writes: Vec<(u32, Write)>,
}

impl<'p> StatementExecutor<'p> for ClauseExecutor<'_, 'p> {
    fn create_evaluator(&mut self) -> Evaluator<'_> {
        Evaluator {
            frame: self.frame,
            outer_variables: Some(self.outer_variables),
            batch: &mut self.batch,
            writes: &mut self.writes,
        }
    }

    fn submit_input(&mut self, input: AccumulatorInput<'p>) -> Result<()> {
        self.inputs.push(input);
        Ok(())
    }

    fn execute_body_statement(&mut self, _: &'p BodyStatement, _: &mut LoopExits) -> Result<SelectionVector> {
        unreachable!("the grammar does not allow body statements in clauses")
    }
}

/// Runs ACCUM or POST-ACCUM on one batch.
pub(crate) fn execute_clause<'p>(
    block: &'p Block,
    frame: &CallFrame<'_>,
    outer_variables: &[Vector],
    batch: Batch,
) -> Result<BatchUpdates<'p>> {
    let rows = batch.select_all();
    let mut clause = ClauseExecutor { frame, outer_variables, batch, inputs: Vec::new(), writes: Vec::new() };
    clause.execute_block(block, rows, &mut LoopExits::NONE.clone())?;
    BatchUpdates::new(clause.inputs, clause.writes, frame)
}
