//! Vectorized expression evaluation.

use oncilla_functions::{FunctionImpl, Mutator, Vector, Write, check_vector_range, has_same_representation};
use oncilla_plan::{Expr, Op, Slot};
use oncilla_storage::{Column, CompareOp, Result, Type, Value, ensure_stack};

use super::arithmetic::{apply_arithmetic, compare_vectors, convert_vector, estimate_concatenation_bytes};
use super::{Batch, CallFrame};
use crate::accumulate::Accumulate;
use crate::accumulate::get_cell_mut;
use crate::inputs::Inputs;
use crate::selection_vector::SelectionVector;

/// Evaluates expressions for a non-empty selection of the rows of a batch.
pub struct Evaluator<'a> {
    /// The state of the current query call.
    pub frame: &'a CallFrame<'a>,
    /// The variables of the body, if the batch belongs to a clause.
    pub outer_variables: Option<&'a [Vector]>,
    /// The variables that the expressions read.
    pub batch: &'a mut Batch,
    /// The writes buffered until the query ends, each with the row that produced it.
    pub writes: &'a mut Vec<(u32, Write)>,
}

impl Evaluator<'_> {
    /// Evaluates `expr` for each of `rows`. Fails on a runtime error in any of them.
    pub fn evaluate(&mut self, expr: &Expr, rows: &SelectionVector) -> Result<Vector> {
        Ok(match &expr.op {
            Op::Const(value) => Vector::Const(value.clone()),
            Op::Variable(slot) => rows.gather_values(&self.batch.variables[*slot]),
            Op::OuterVariable(slot) => {
                self.outer_variables.expect("outer variables are read only in a clause")[*slot].clone()
            }
            _ => ensure_stack(|| self.evaluate_operator(expr, rows))?,
        })
    }

    /// Evaluates `expr`, which must have the same value in every row.
    pub fn evaluate_scalar(&mut self, expr: &Expr) -> Result<Value> {
        Ok(self.evaluate(expr, &self.batch.select_all())?.into_value())
    }

    /// Returns the subset of `rows` for which `condition` is true.
    pub fn filter_rows(&mut self, condition: &Expr, rows: SelectionVector) -> Result<SelectionVector> {
        Ok(match (&condition.op, &condition.args[..]) {
            _ if rows.is_empty() => rows,
            (Op::And, [left, right]) => {
                ensure_stack(|| self.filter_rows(left, rows).and_then(|rows| self.filter_rows(right, rows)))?
            }
            _ => rows.filter_by_condition(&self.evaluate(condition, &rows)?, true),
        })
    }

    pub(super) fn evaluate_all(&mut self, exprs: &[Expr], rows: &SelectionVector) -> Result<Vec<Vector>> {
        exprs.iter().map(|expr| self.evaluate(expr, rows)).collect()
    }

    fn evaluate_operator(&mut self, expr: &Expr, rows: &SelectionVector) -> Result<Vector> {
        let (args, frame) = (&expr.args[..], self.frame);
        let schema = frame.snapshot.schema();
        Ok(match &expr.op {
            Op::Const(_) | Op::Variable(_) | Op::OuterVariable(_) => self.evaluate(expr, rows)?,
            Op::InitialValue => Vector::Const(frame.get_initial_value(&expr.ty)),
            Op::Edge(hop) => {
                self.batch.edges[*hop].as_ref().expect("the hop has run").to_edge_values(&frame.snapshot, rows)
            }
            &Op::Accumulator { id, is_previous } => {
                let previous_states =
                    frame.previous_accumulators.iter().find(|(previous_id, _)| is_previous && *previous_id == id);
                previous_states
                    .map_or(&frame.accumulators[id], |(_, previous_states)| previous_states)
                    .gather_states(&self.evaluate(&args[0], rows)?)
            }
            Op::Attribute { is_required } => self.evaluate_attribute(expr, *is_required, rows)?,
            Op::HasAttribute(name) => self.evaluate_type_property(
                expr,
                rows,
                |table| {
                    (table.vertex_type().find_attribute(name).is_some() || table.vertex_type().primary_id.name == *name)
                        .into()
                },
                |edge_direction| schema.get_edge_type(edge_direction.edge_type).find_attribute(name).is_some().into(),
            )?,
            Op::TypeName => self.evaluate_type_property(
                expr,
                rows,
                |table| table.vertex_type().name.as_str().into(),
                |edge_direction| {
                    schema.get_edge_type(edge_direction.edge_type).get_directed_name(edge_direction.direction).into()
                },
            )?,
            Op::Retype => self.evaluate(&args[0], rows)?,
            Op::Convert { is_checked } => {
                let values = self.evaluate(&args[0], rows)?;
                if *is_checked {
                    check_vector_range(&values, &args[0].ty, &expr.ty)?;
                }
                convert_vector(values, &args[0].ty, &expr.ty)
            }
            Op::Arithmetic(op) => {
                let (a, b) = (self.evaluate(&args[0], rows)?, self.evaluate(&args[1], rows)?);
                if expr.ty == Type::Str {
                    self.frame.execution.context.reserve(estimate_concatenation_bytes(&a, &b, rows.len()))?;
                }
                apply_arithmetic(*op, &expr.ty, &a, &b)?
            }
            Op::Compare(op) => {
                compare_vectors(*op, &args[0].ty, &self.evaluate(&args[0], rows)?, &self.evaluate(&args[1], rows)?)
            }
            Op::Between => self.evaluate_between(args, rows)?,
            Op::Coalesce => self.evaluate_coalesce(expr, rows)?,
            Op::Not => self.evaluate(&args[0], rows)?.map(|flag: &bool| !flag),
            Op::And | Op::Or => {
                let left = self.evaluate(&args[0], rows)?;
                evaluate_short_circuit(left, matches!(expr.op, Op::And), rows, |undecided_rows| {
                    self.evaluate(&args[1], undecided_rows)
                })?
            }
            Op::Field(position) => match self.evaluate(&args[0], rows)? {
                Vector::Const(tuple) => Vector::Const(tuple.as_slice()[*position].clone()),
                Vector::Flat(tuples) => Column::from_values(
                    &expr.ty,
                    tuples.as_slice::<Value>().iter().map(|row_tuple| row_tuple.as_slice()[*position].clone()),
                )
                .into(),
            },
            Op::Tuple => {
                let fields = self.evaluate_all(args, rows)?;
                let create_tuple = |row| Value::new_tuple(fields.iter().map(|field| field.get(row)));
                if are_constant(&fields) {
                    Vector::Const(create_tuple(0))
                } else {
                    (0..rows.len()).map(create_tuple).collect::<Column>().into()
                }
            }
            Op::Accumulate(accumulate_op) => {
                let (mut states, inputs) = (self.evaluate(&args[0], rows)?, self.evaluate(&args[1], rows)?);
                accumulate_op.apply_to_rows(
                    &mut states,
                    &expr.ty,
                    rows.len(),
                    &SelectionVector::All(rows.len()),
                    inputs,
                    &frame.limits,
                )?;
                states
            }
            Op::Call(implementation) => self.call_function(expr, *implementation, rows)?,
            Op::Mutate { slot, index_count, state_type, mutator } => {
                self.call_mutator(expr, (*slot, state_type), *index_count, *mutator, rows)?
            }
            Op::Insert(columns) => self.evaluate_insert(expr, columns, rows)?,
            Op::Comprehension(slots) => self.evaluate_comprehension(expr, slots, rows)?,
            Op::Evaluate { binder, ty, mode } => self.evaluate_dynamic(expr, (&**binder, ty), *mode, rows)?,
            Op::Query(name) => self.call_query(expr, name, rows)?,
            Op::Algorithm(signature, is_result_used) => self.call_algorithm(expr, signature, *is_result_used, rows)?,
        })
    }

    fn evaluate_between(&mut self, args: &[Expr], rows: &SelectionVector) -> Result<Vector> {
        let [operand, low, high] = args else { unreachable!("BETWEEN has three operands") };
        let values = self.evaluate(operand, rows)?;
        let mut compare_with = |op, mut values: Vector, bound: &Expr, rows: &SelectionVector| {
            if !has_same_representation(&operand.ty, &bound.ty) {
                values = convert_vector(values, &operand.ty, &bound.ty);
            }
            Ok(compare_vectors(op, &bound.ty, &values, &self.evaluate(bound, rows)?))
        };
        let is_above = compare_with(CompareOp::GreaterOrEqual, values.clone(), low, rows)?;
        // A constant or a variable cannot fail, and testing every row costs less than selecting some.
        if matches!(high.op, Op::Const(_) | Op::Variable(_) | Op::OuterVariable(_)) {
            let is_below = compare_with(CompareOp::LessOrEqual, values, high, rows)?;
            return Ok(is_above.zip(&is_below, |a: &bool, b: &bool| a & b));
        }
        let values = SelectionVector::All(rows.len()).filter_by_condition(&is_above, true).gather_values(&values);
        evaluate_short_circuit(is_above, true, rows, |undecided_rows| {
            compare_with(CompareOp::LessOrEqual, values, high, undecided_rows)
        })
    }

    fn evaluate_coalesce(&mut self, expr: &Expr, rows: &SelectionVector) -> Result<Vector> {
        let (mut results, mut pending_rows) = (Batch::new(self.batch.len, 1), rows.clone());
        results.variables[0] = Vector::Const(expr.ty.get_default_value());
        for [is_null, value] in expr.args.as_chunks().0 {
            let null_flags = self.evaluate(is_null, &pending_rows)?;
            let non_null_rows = pending_rows.filter_by_condition(&null_flags, false);
            if non_null_rows.len() == rows.len() {
                return self.evaluate(value, rows);
            }
            if !non_null_rows.is_empty() {
                results.assign_variable(0, &expr.ty, &non_null_rows, self.evaluate(value, &non_null_rows)?);
            }
            pending_rows = pending_rows.filter_by_condition(&null_flags, true);
            if pending_rows.is_empty() {
                break;
            }
        }
        Ok(rows.gather_values(&results.variables[0]))
    }

    fn call_function(&mut self, expr: &Expr, implementation: FunctionImpl, rows: &SelectionVector) -> Result<Vector> {
        let (call_context, args) = (self.frame.create_call_context(expr), self.evaluate_all(&expr.args, rows)?);
        let is_single_call = are_constant(&args) && implementation.is_pure() || rows.len() == 1;
        let row_count = (!is_single_call).then(|| rows.len());
        match implementation {
            FunctionImpl::UnaryFloat(function) => Ok(args[0].map(|number: &f64| function(*number))),
            FunctionImpl::Vectorized(function) => Ok(function(&call_context, &args)),
            FunctionImpl::FallibleVectorized(function)
            | FunctionImpl::Checked(function)
            | FunctionImpl::Interruptible(function) => function(&call_context, &args),
            FunctionImpl::Infallible(function) => {
                map_rows(&args, row_count, &expr.ty, |values| Ok(function(&call_context, values)))
            }
            FunctionImpl::Fallible(function) | FunctionImpl::Volatile(function) => {
                map_rows(&args, row_count, &expr.ty, |values| function(&call_context, values))
            }
            FunctionImpl::Write(function) | FunctionImpl::Output(function) => {
                let mut rows = rows.iter();
                map_rows(&args, row_count, &expr.ty, |values| {
                    self.writes.extend(rows.next().zip(function(&call_context, values)?));
                    Ok(Value::Null)
                })
            }
            FunctionImpl::Mutate(_) => unreachable!("the binder compiles a mutator to Op::Mutate"),
        }
    }

    fn call_mutator(
        &mut self,
        expr: &Expr,
        (slot, ty): (Slot, &Type),
        index_count: usize,
        mutator: Mutator,
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let (call_context, args) = (self.frame.create_call_context(expr), self.evaluate_all(&expr.args, rows)?);
        let mutate_state = |state: &mut Value, values: &[Value]| {
            mutator(&call_context, values[..index_count].iter().try_fold(state, get_cell_mut)?, &values[index_count..])
        };
        if let (Vector::Const(state), SelectionVector::All(_), true) =
            (&mut self.batch.variables[slot], rows, are_constant(&args))
        {
            return map_rows(&args, None, &expr.ty, |values| mutate_state(state, values));
        }
        let (states, mut row_indexes) = (self.batch.variables[slot].to_column_mut(ty, self.batch.len), rows.iter());
        map_rows(&args, Some(rows.len()), &expr.ty, |values| {
            states.update(row_indexes.next().unwrap_or_default() as usize, |state| mutate_state(state, values))
        })
    }
}

/// Evaluates the right operand of AND or OR only for the rows where `left` equals `undecided_value`.
fn evaluate_short_circuit(
    mut left: Vector,
    undecided_value: bool,
    rows: &SelectionVector,
    evaluate_right: impl FnOnce(&SelectionVector) -> Result<Vector>,
) -> Result<Vector> {
    let undecided_rows = rows.filter_by_condition(&left, undecided_value);
    if undecided_rows.is_empty() {
        return Ok(left);
    }
    let right = evaluate_right(&undecided_rows)?;
    if undecided_rows.len() == rows.len() {
        return Ok(right);
    }
    let flags = left
        .to_column_mut(&Type::Bool, rows.len())
        .as_vec_mut::<bool>()
        .iter_mut()
        .filter(|flag| **flag == undecided_value);
    right.with_slice(|right: &[bool]| flags.zip(right.iter().cycle()).for_each(|(flag, &right)| *flag = right));
    Ok(left)
}

pub(super) fn are_constant(vectors: &[Vector]) -> bool {
    vectors.iter().all(|vector| matches!(vector, Vector::Const(_)))
}

/// Calls `function` on the arguments of each of `row_count` rows. If that is `None`, calls it once for a constant.
pub(crate) fn map_rows(
    args: &[Vector],
    row_count: Option<usize>,
    ty: &Type,
    mut function: impl FnMut(&[Value]) -> Result<Value>,
) -> Result<Vector> {
    let mut values: Vec<Value> = args.iter().map(|arg| arg.get(0)).collect();
    let Some(row_count) = row_count else { return function(&values).map(Vector::Const) };
    let mut results = Column::empty(ty).empty_with_capacity(row_count);
    for row in 0..row_count {
        for (value, arg) in values.iter_mut().zip(args) {
            if let Vector::Flat(column) = arg {
                *value = column.get(row);
            }
        }
        results.push(function(&values)?);
    }
    Ok(results.into())
}

impl Evaluator<'_> {
    pub(crate) fn evaluate_inputs(&mut self, expr: &Expr, rows: &SelectionVector) -> Result<Inputs> {
        match expr.op {
            Op::Retype => self.evaluate_inputs(&expr.args[0], rows),
            Op::Tuple if rows.len() > 1 => oncilla_storage::ensure_stack(|| {
                expr.args
                    .iter()
                    .map(|field| self.evaluate_inputs(field, rows))
                    .collect::<Result<_>>()
                    .map(Inputs::Tuples)
            }),
            _ => self.evaluate(expr, rows).map(Inputs::Values),
        }
    }
}
