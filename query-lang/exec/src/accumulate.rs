//! Applies inputs to accumulator states.

use std::ops::Range;
use std::sync::Arc;

use oncilla_functions::{Vector, bitset, out_of_bounds_error, overflow_error};
use oncilla_plan::AccumulateOp;
use oncilla_storage::{
    Column, Element, Result, SortField, Text, TopK, Type, Value, VertexId, WriteOp, bail_invalid, dispatch_column,
};

use super::AccumulatorLimits;
use super::inputs::{Input, Inputs};
use super::reduce::{Number, select_extremum};
use crate::selection_vector::SelectionVector;

/// The element type of a column of accumulator states.
pub(crate) trait AccumulatorState: Element {
    /// For each `(index, row)` of `pairs`, in order, accumulates input `row` into `states[index]`.
    fn accumulate(
        states: &mut [Self],
        op: &AccumulateOp,
        inputs: &Inputs,
        pairs: impl Iterator<Item = (usize, usize)>,
        limits: &AccumulatorLimits,
    ) -> Result<()>;
}

/// Generates one tight loop per supported operation. `checked` names one whose step returns an overflow flag.
macro_rules! impl_scalar_state {
    ($rust:ty, |$state:ident,
        $input:ident| { $($op:ident => $step:expr),* } $(checked { $checked_op:ident => $checked_step:expr })?) => {
        impl AccumulatorState for $rust {
            fn accumulate(
                states: &mut [Self],
                op: &AccumulateOp,
                inputs: &Inputs,
                pairs: impl Iterator<Item = (usize, usize)>,
                _: &AccumulatorLimits,
            ) -> Result<()> {
                let inputs = inputs.as_scalars();
                let mask = if matches!(inputs, Vector::Const(_)) { 0 } else { usize::MAX };
                let has_overflow = inputs.with_slice(|inputs: &[Self]| {
                    match op {
                        $(AccumulateOp::Scalar(WriteOp::$checked_op) => return pairs.fold(false, |has_overflow,
                            (index, row)| {
                            let ($state, $input) = (&mut states[index], &inputs[row & mask]);
                            has_overflow | $checked_step
                        }),)?
                        $(AccumulateOp::Scalar(WriteOp::$op) => pairs.for_each(|(index, row)| {
                            let ($state, $input) = (&mut states[index], &inputs[row & mask]);
                            $step;
                        }),)*
                        _ => pairs.for_each(|(index, row)| states[index].clone_from(&inputs[row & mask])),
                    }
                    false
                });
                if has_overflow { Err(overflow_error("a sum")) } else { Ok(()) }
            }
        }
    };
}

macro_rules! impl_numeric_state {
    ($($rust:ty),* => |$state:ident,
        $input:ident| $bitwise:tt) => {$(impl_numeric_state!(@single $rust, $state, $input, $bitwise);)*};
    (@single $rust:ty, $state:ident, $input:ident, { $($op:ident => $step:expr),* }) => {
        impl_scalar_state!($rust, |$state, $input| {
            Min => *$state = select_extremum::<_, false>(*$state, *$input), Max => *$state = select_extremum::<_,
            true>(*$state, *$input)
            $(, $op => $step)*
        } checked { Add => {
            let has_overflow = $state.try_add(*$input).is_none();
            *$state = $state.add_wrapping(*$input);
            has_overflow
        }});
    };
}

impl_numeric_state!(i64, u64 => |state, input| { And => *state &= input, Or => *state |= input });
impl_numeric_state!(f32, f64 => |state, input| {});
impl_scalar_state!(bool, |state, input| { And => *state &= input, Or => *state |= input });
impl_scalar_state!(Text, |state, input| { Append => state.push_str(input) });
impl_scalar_state!(VertexId, |state, input| {});

impl AccumulatorState for Value {
    fn accumulate(
        states: &mut [Self],
        op: &AccumulateOp,
        inputs: &Inputs,
        mut pairs: impl Iterator<Item = (usize, usize)>,
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        pairs.try_for_each(|(index, row)| op.apply_input(&mut states[index], inputs.get_input(row), limits))
    }
}

/// Executes an [`AccumulateOp`].
pub(crate) trait Accumulate: Sized {
    /// Accumulates the inputs for `rows` into a variable of type `ty`, in a batch of `len` rows.
    fn apply_to_rows(
        &self,
        states: &mut Vector,
        ty: &Type,
        len: usize,
        rows: &SelectionVector,
        inputs: Vector,
        limits: &AccumulatorLimits,
    ) -> Result<()>;

    /// Accumulates the inputs of `rows` into one state.
    fn apply_inputs(
        &self,
        state: &mut Value,
        inputs: &Inputs,
        rows: Range<usize>,
        limits: &AccumulatorLimits,
    ) -> Result<()>;

    /// Accumulates one input. The most common operations, which allocate nothing, are inlined.
    fn apply_input(&self, state: &mut Value, input: Input<'_>, limits: &AccumulatorLimits) -> Result<()>;
}

impl Accumulate for AccumulateOp {
    fn apply_to_rows(
        &self,
        states: &mut Vector,
        ty: &Type,
        len: usize,
        rows: &SelectionVector,
        inputs: Vector,
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        if let (Vector::Const(state), SelectionVector::All(_)) = (&mut *states, rows)
            && (len == 1 || matches!(inputs, Vector::Const(_)))
        {
            return self.apply_input(state, Input::Value(&inputs.into_value()), limits);
        }
        let (pairs, inputs) = (rows.iter().map(|row| row as usize).zip(0..), Inputs::Values(inputs));
        dispatch_column!(states.to_column_mut(ty, len),
            states => AccumulatorState::accumulate(states, self, &inputs, pairs, limits))
    }

    fn apply_inputs(
        &self,
        state: &mut Value,
        inputs: &Inputs,
        rows: Range<usize>,
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        let pairs = rows.map(|row| (0, row));
        if !matches!(state, Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Double(_) | Value::Bool(_)) {
            return AccumulatorState::accumulate(std::slice::from_mut(state), self, inputs, pairs, limits);
        }
        let mut states = Column::repeat(state, 1);
        dispatch_column!(&mut states, states => AccumulatorState::accumulate(states, self, inputs, pairs, limits))?;
        *state = states.get(0);
        Ok(())
    }

    #[inline(always)]
    fn apply_input(&self, state: &mut Value, input: Input<'_>, limits: &AccumulatorLimits) -> Result<()> {
        match (self, state) {
            (Self::Scalar(WriteOp::Add), Value::Int(sum)) => {
                *sum = sum.checked_add(input.to_number()).ok_or_else(|| overflow_error("a sum"))?;
            }
            (Self::Scalar(WriteOp::Add), Value::Double(sum)) => *sum += input.to_number::<f64>(),
            (Self::Average, Value::Average { sum, count }) if matches!(input, Input::InColumn(..)) => {
                (*sum, *count) = (*sum + input.to_number::<f64>(), *count + 1);
            }
            (Self::HeapPush(order), Value::TopK(heap)) if heap_rejects(heap, order, input) => {}
            (_, state) => return apply_generic(self, state, input, limits),
        }
        Ok(())
    }
}

/// The bytes that accumulating `input` allocates at once: a full or shared list or string doubles in size.
fn estimate_growth_bytes(op: &AccumulateOp, state: &Value, input: &Value) -> usize {
    match (op, state) {
        (AccumulateOp::ListPush, Value::List(list)) if list.len() == list.capacity() || Arc::strong_count(list) > 1 => {
            2 * size_of_val(&list[..])
        }
        (AccumulateOp::Scalar(_), Value::Str(string)) if string.len() + input.as_str().len() > string.capacity() => {
            2 * string.len() + input.as_str().len()
        }
        _ => 0,
    }
}

fn apply_generic(op: &AccumulateOp, state: &mut Value, input: Input<'_>, limits: &AccumulatorLimits) -> Result<()> {
    match (op, state) {
        (AccumulateOp::HeapPush(order), Value::TopK(heap)) => {
            limits.context.reserve(0)?;
            heap_insert(heap, order, input);
        }
        (AccumulateOp::ForEach(op), state) => {
            input.to_value().elements().try_for_each(|element| op.apply_input(state, Input::Value(&element), limits))?
        }
        (AccumulateOp::MapEntry(ty, op), Value::Map(entries)) => {
            limits.context.reserve(0)?;
            let entry = Arc::make_mut(entries).entry(input.get_field(0).to_value().into_owned());
            op.apply_input(entry.or_insert_with(|| limits.get_initial_value(ty)), input.get_field(1), limits)?;
        }
        (AccumulateOp::ArrayCell(op), array) => {
            op.apply_input(get_cell_mut(array, &input.get_field(0).to_value())?, input.get_field(1), limits)?
        }
        (AccumulateOp::Field(position, op), Value::Tuple(fields)) => {
            op.apply_input(&mut Arc::make_mut(fields)[*position], input, limits)?;
        }
        (AccumulateOp::Fields(field_ops), Value::Tuple(fields)) => {
            for (position, (op, field)) in field_ops.iter().zip(Arc::make_mut(fields)).enumerate() {
                op.apply_input(field, input.get_field(position), limits)?;
            }
        }
        (AccumulateOp::ArrayCells(op), Value::List(cells)) => {
            let input_cells = input.to_value();
            if cells.len() != input_cells.size() {
                bail_invalid!("Arrays of {} and of {} cells cannot be added.", cells.len(), input_cells.size());
            }
            for (cell, input_cell) in Arc::make_mut(cells).iter_mut().zip(input_cells.as_slice()) {
                op.apply_input(cell, Input::Value(input_cell), limits)?;
            }
        }
        (_, state) => {
            let input = input.to_value().into_owned();
            limits.context.reserve(estimate_growth_bytes(op, state, &input))?;
            apply_value(op, state, input);
        }
    }
    Ok(())
}

/// Applies the operations that take their input as one value.
#[inline]
fn apply_value(op: &AccumulateOp, state: &mut Value, input: Value) {
    match (op, state) {
        (AccumulateOp::Scalar(_), state @ Value::Null) => *state = input,
        (AccumulateOp::Scalar(WriteOp::Min | WriteOp::Max), _) if input.is_null() => {}
        (AccumulateOp::Scalar(WriteOp::Append), Value::Str(string)) => string.push_str(input.as_str()),
        (AccumulateOp::Scalar(WriteOp::And), state @ Value::List(_)) => {
            bitset::combine_words(state, &input, |a, b| a & b)
        }
        (AccumulateOp::Scalar(WriteOp::Or), state @ Value::List(_)) => {
            bitset::combine_words(state, &input, |a, b| a | b)
        }
        (AccumulateOp::Scalar(write_op), state) => write_op.combine(state, input),
        (AccumulateOp::Average, Value::Average { sum, count }) => {
            let addend = if let Value::Average { sum, count } = input { (sum, count) } else { (input.to(), 1) };
            (*sum, *count) = (*sum + addend.0, *count + addend.1);
        }
        (AccumulateOp::ListPush, Value::List(list)) => Arc::make_mut(list).push(input),
        // Avoids copying a shared set that already contains the element.
        (AccumulateOp::SetInsert, Value::Set(set)) if Arc::strong_count(set) > 1 && set.contains(&input) => {}
        (AccumulateOp::SetInsert, Value::Set(set)) => drop(Arc::make_mut(set).insert(input)),
        (AccumulateOp::BagInsert, Value::Bag(counts)) => *Arc::make_mut(counts).entry(input).or_default() += 1,
        (op, state) => unreachable!("the binder chose {op:?} for {state:?}"),
    }
}

/// Whether `input` sorts before `item`. Ties are broken by the whole tuple, to be independent of input order.
#[inline]
fn sorts_before(order: &[SortField], input: Input<'_>, item: &Value) -> bool {
    let Value::Tuple(fields) = item else { unreachable!("a heap holds tuples") };
    for key in order {
        let ordering = input.get_field(key.field).compare_to(&fields[key.field]);
        if ordering.is_ne() {
            return ordering.is_gt() == key.is_descending;
        }
    }
    input.compare_to(item).is_lt()
}

#[inline]
fn heap_rejects(heap: &TopK, order: &[SortField], input: Input<'_>) -> bool {
    heap.items.len() >= heap.capacity
        && heap.items.back().is_none_or(|last_item| !sorts_before(order, input, last_item))
}

fn heap_insert(heap: &mut Arc<TopK>, order: &[SortField], input: Input<'_>) {
    let TopK { items, capacity } = Arc::make_mut(heap);
    if items.len() >= *capacity {
        items.pop_back();
    }
    items.insert(items.partition_point(|item| !sorts_before(order, input, item)), input.to_value().into_owned());
}

pub(crate) fn get_cell_mut<'a>(array: &'a mut Value, index: &Value) -> Result<&'a mut Value> {
    let len = array.size();
    let Value::List(cells) = array else { return Err(out_of_bounds_error(index, 0)) };
    Arc::make_mut(cells).get_mut(index.to::<u64>() as usize).ok_or_else(|| out_of_bounds_error(index, len))
}
