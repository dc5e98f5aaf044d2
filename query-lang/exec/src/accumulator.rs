//! The states of a vertex accumulator: one typed column per vertex type, which starts sparse and becomes dense.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Either;
use oncilla_functions::Vector;
use oncilla_plan::{AccumulateOp, AccumulatorId, Slot};
use oncilla_storage::{
    Column, Element, Result, Type, Value, VertexId, VertexTypeId, chunk_by_type, counting_sort, dispatch_column,
    get_items_by_key,
};
use rayon::prelude::*;

use super::inputs::Inputs;
use super::{AccumulatorLimits, CallFrame};
use crate::accumulate::AccumulatorState;

/// A column becomes dense when one slot in this many is written. At that density a hash table costs as much.
const DENSE_THRESHOLD_DIVISOR: usize = 32;

/// Numeric updates that need no partitioning are applied in parallel above this number of batches.
const MIN_PARALLEL_BATCH_COUNT: usize = 16;

/// Copy on write: a clone shares the columns until either copy is modified.
#[derive(Clone, Debug)]
pub(crate) struct VertexAccumulator {
    initial_value: Value,
    empty_column: Column,
    /// Indexed by vertex type.
    states_by_type: Vec<Option<Arc<StateColumn>>>,
}

#[derive(Clone, Debug)]
struct StateColumn {
    /// The index in `values` of each written slot. `None` for a dense column, which is indexed by slot.
    sparse_indexes: Option<HashMap<u32, u32>>,
    values: Column,
}

impl VertexAccumulator {
    pub(super) fn new(ty: &Type, initial_value: Value) -> Self {
        Self { initial_value, empty_column: Column::empty(ty), states_by_type: Vec::new() }
    }

    pub(super) fn gather_states(&self, vertices: &Vector) -> Vector {
        if self.states_by_type.is_empty() {
            return Vector::Const(self.initial_value.clone());
        }
        vertices.wrap_result(vertices.with_slice(|vertices: &[VertexId]| {
            let mut output = self.empty_column.empty_with_capacity(vertices.len());
            for (vertex_type, vertex_run) in chunk_by_type(vertices) {
                match self.states_by_type.get(vertex_type.index()) {
                    Some(Some(states)) => dispatch_column!(&mut output,
                        output => states.gather_states(vertex_run, &self.initial_value, output)),
                    _ => output.resize(output.len() + vertex_run.len(), &self.initial_value),
                }
            }
            output
        }))
    }

    /// Returns the states of `vertex_type`, converted to dense if `write_count` more writes reach the threshold.
    fn get_states_mut(
        &mut self,
        frame: &CallFrame<'_>,
        vertex_type: VertexTypeId,
        write_count: usize,
    ) -> &mut StateColumn {
        self.states_by_type.resize(self.states_by_type.len().max(vertex_type.index() + 1), None);
        let create_sparse_column =
            || Arc::new(StateColumn { sparse_indexes: Some(HashMap::default()), values: self.empty_column.clone() });
        let states = Arc::make_mut(self.states_by_type[vertex_type.index()].get_or_insert_with(create_sparse_column));
        let slot_count = frame.snapshot.get_table(vertex_type).slot_count() as usize;
        if let Some(sparse_indexes) = states
            .sparse_indexes
            .take_if(|sparse_indexes| (sparse_indexes.len() + write_count) * DENSE_THRESHOLD_DIVISOR >= slot_count)
        {
            let mut dense_column = self.empty_column.empty_with_capacity(slot_count);
            dense_column.resize(slot_count, &self.initial_value);
            sparse_indexes
                .into_iter()
                .for_each(|(slot, index)| dense_column.set(slot as usize, states.values.get(index as usize)));
            states.values = dense_column;
        }
        states
    }

    /// The state of every slot of one type.
    pub(super) fn get_dense_column_mut(&mut self, frame: &CallFrame<'_>, vertex_type: VertexTypeId) -> &mut Column {
        &mut self.get_states_mut(frame, vertex_type, u32::MAX as usize).values
    }

    /// Applies updates of vertices of one type, in order.
    pub(super) fn apply_updates(
        &mut self,
        frame: &CallFrame<'_>,
        vertex_type: VertexTypeId,
        updates: &[&Update<'_>],
    ) -> Result<()> {
        let (write_count, initial_value) =
            (updates.iter().map(|update| update.input_count).sum(), self.initial_value.clone());
        let StateColumn { sparse_indexes, values } = self.get_states_mut(frame, vertex_type, write_count);
        let Some(sparse_indexes) = sparse_indexes else {
            let partitioner = SlotPartitioner::from_updates(updates, frame);
            // Accumulating a number is cheaper than partitioning it, unless many threads share the partitioning.
            let is_worth_partitioning =
                matches!(values, Column::Any(_) | Column::Str(_)) || rayon::current_num_threads() > 3;
            let multi_partition_count =
                updates.iter().filter(|update| partitioner.find_single_partition(update).is_none()).count();
            if is_worth_partitioning && write_count > frame.batch_size()
                || 4 * multi_partition_count < updates.len()
                    && write_count > MIN_PARALLEL_BATCH_COUNT * frame.batch_size()
            {
                return dispatch_column!(values,
                    values => partitioner.apply_in_parallel(values, updates, &frame.limits));
            }
            for update in updates {
                let pairs = update.slots.iter().map(|&slot| slot as usize).zip(0..);
                dispatch_column!(values, values => update.apply_to_states(values, pairs, &frame.limits))?;
            }
            return Ok(());
        };
        for update in updates {
            let get_index = |&slot: &u32| {
                let next_index = sparse_indexes.len() as u32;
                *sparse_indexes.entry(slot).or_insert(next_index) as usize
            };
            let indexes: Vec<usize> = update.slots.iter().map(get_index).collect();
            values.resize(sparse_indexes.len(), &initial_value);
            dispatch_column!(values,
                values => update.apply_to_states(values, indexes.into_iter().zip(0..), &frame.limits))?;
        }
        Ok(())
    }
}

/// Splits the written slots into partitions of equal length. One task applies the updates of each partition.
struct SlotPartitioner {
    slot_range: Range<usize>,
    /// The base-2 logarithm of a partition's length.
    length_log2: u32,
}

impl SlotPartitioner {
    fn from_updates(updates: &[&Update<'_>], frame: &CallFrame<'_>) -> Self {
        let slot_ranges = updates.iter().map(|update| update.slot_range.clone());
        let slot_range = slot_ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let partition_length = slot_range.len().div_ceil(4 * rayon::current_num_threads()).next_power_of_two();
        Self { slot_range, length_log2: partition_length.min(frame.snapshot.layout().partition_size()).ilog2() }
    }

    fn get_partition(&self, slot: usize) -> usize {
        (slot - self.slot_range.start) >> self.length_log2
    }

    /// The partition that contains every slot of `update`, if there is one.
    fn find_single_partition(&self, update: &Update<'_>) -> Option<usize> {
        Some(self.get_partition(update.slot_range.start))
            .filter(|&first_partition| first_partition == self.get_partition(update.slot_range.end - 1))
    }

    /// Sorts an update's rows by partition only if it spans several partitions.
    fn apply_in_parallel<T: AccumulatorState>(
        &self,
        states: &mut [T],
        updates: &[&Update<'_>],
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        let partition_update = |update: &&Update<'_>| match self.find_single_partition(update) {
            Some(partition) => Either::Left(partition),
            None => Either::Right(counting_sort(
                0..update.input_count as u32,
                self.get_partition(self.slot_range.end - 1) + 1,
                |&row| self.get_partition(update.slots[row as usize] as usize),
            )),
        };
        let partitioned_updates: Vec<_> = updates.par_iter().map(partition_update).collect();
        let results = states[self.slot_range.clone()].par_chunks_mut(1 << self.length_log2).enumerate().map(
            |(partition, states)| {
                let first_slot = self.slot_range.start + (partition << self.length_log2);
                updates.iter().zip(&partitioned_updates).try_for_each(|(update, partitioning)| match partitioning {
                    Either::Left(single_partition) if *single_partition != partition => Ok(()),
                    Either::Left(_) => update.apply_to_states(
                        states,
                        update.slots.iter().map(|&slot| slot as usize - first_slot).zip(0..),
                        limits,
                    ),
                    Either::Right(sorted_rows) => {
                        let rows = get_items_by_key(sorted_rows, partition);
                        let pairs =
                            rows.iter().map(|&row| (update.slots[row as usize] as usize - first_slot, row as usize));
                        update.apply_to_states(states, pairs, limits)
                    }
                })
            },
        );
        results.collect::<Vec<_>>().into_iter().collect()
    }
}

impl StateColumn {
    fn gather_states<T: Element>(&self, vertices: &[VertexId], initial_value: &Value, output: &mut Vec<T>) {
        let values: &[T] = self.values.as_slice();
        match &self.sparse_indexes {
            None => output.extend(vertices.iter().map(|vertex| values[vertex.slot() as usize].clone())),
            Some(sparse_indexes) => output.extend(vertices.iter().map(|vertex| {
                sparse_indexes
                    .get(&vertex.slot())
                    .map_or_else(|| initial_value.to(), |&index| values[index as usize].clone())
            })),
        }
    }
}

impl Update<'_> {
    pub(super) fn apply_to_states<T: AccumulatorState>(
        &self,
        states: &mut [T],
        mut pairs: impl Iterator<Item = (usize, usize)>,
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        match &self.ops {
            UpdateOps::Uniform(op) => T::accumulate(states, op, &self.inputs, pairs, limits),
            UpdateOps::PerRow(ops) => pairs.try_for_each(|(index, row)| {
                let input = Inputs::Values(Vector::Const(self.inputs.get_input(row).to_value().into_owned()));
                T::accumulate(states, ops[row], &input, [(index, 0)].into_iter(), limits)
            }),
        }
    }
}

impl Default for VertexAccumulator {
    fn default() -> Self {
        Self::new(&Type::Void, Value::Null)
    }
}

pub(crate) enum UpdateOps<'p> {
    Uniform(&'p AccumulateOp),
    PerRow(Vec<&'p AccumulateOp>),
}

/// Inputs for a variable, or for vertices of one type, in the order that they must be applied.
pub(crate) struct Update<'p> {
    pub(super) destination: Destination,
    pub(super) vertex_type: VertexTypeId,
    pub(super) input_count: usize,
    pub(super) slots: Vec<u32>,
    /// A range that contains all of `slots`.
    pub(super) slot_range: Range<usize>,
    pub(super) ops: UpdateOps<'p>,
    pub(super) inputs: Inputs,
}

/// The variable or accumulator that an update modifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Destination {
    Variable(Slot),
    Accumulator(AccumulatorId),
}
