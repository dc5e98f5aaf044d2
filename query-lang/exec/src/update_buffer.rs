//! Buffers the updates of a running clause, which must not observe them.

use std::collections::BTreeMap;

use itertools::Itertools;
use oncilla_functions::{Vector, Write};
use oncilla_plan::{AccumulatorId, Slot};
use oncilla_storage::{Result, Value, VertexId};

use super::CallFrame;
use super::accumulator::VertexAccumulator;
use crate::accumulate::Accumulate;
use crate::accumulator::{Destination, Update, UpdateOps};
use crate::batch_updates::BatchUpdates;
use crate::hash_aggregate::PartitionedHashAggregate;

/// A small clause buffers its updates until it ends, so its cost depends only on what it touches. A large clause
/// flushes them to copies of the accumulators, so it needs no more memory than the accumulators do.
#[derive(Default)]
pub(crate) struct UpdateBuffer<'p> {
    buffered_updates: Vec<Update<'p>>,
    buffered_input_count: usize,
    variables: BTreeMap<Slot, Value>,
    /// Aggregated entries that are not yet merged into `variables`.
    hash_aggregates: BTreeMap<Slot, PartitionedHashAggregate>,
    accumulators: BTreeMap<AccumulatorId, VertexAccumulator>,
    /// One list per batch, to avoid reallocating a single large list.
    writes: Vec<Vec<Write>>,
}

/// The number of batches of inputs above which the buffer is flushed.
const MAX_BUFFERED_BATCHES: usize = 64;

/// The number of batches in one flush above which a partitioned hash aggregate is faster.
const MIN_HASH_AGGREGATE_BATCHES: usize = 2;

impl<'p> UpdateBuffer<'p> {
    pub(super) fn add_batches(
        &mut self,
        batches: Vec<BatchUpdates<'p>>,
        frame: &CallFrame<'_>,
        variables: &[Vector],
    ) -> Result<()> {
        if self.buffered_input_count > MAX_BUFFERED_BATCHES * frame.batch_size() {
            for update in &self.buffered_updates {
                match update.destination {
                    Destination::Variable(slot) => {
                        self.variables.entry(slot).or_insert_with(|| variables[slot].get(0));
                    }
                    Destination::Accumulator(id) => {
                        self.accumulators.entry(id).or_insert_with(|| frame.accumulators[id].clone());
                    }
                }
            }
            self.flush_updates(frame)?;
        }
        for batch in batches {
            self.buffered_input_count += batch.updates.iter().map(|update| update.input_count).sum::<usize>();
            self.buffered_updates.extend(batch.updates);
            self.writes.extend(Some(batch.writes).filter(|writes| !writes.is_empty()));
        }
        Ok(())
    }

    /// Makes the effects visible, and returns the writes.
    pub(super) fn commit_updates(
        mut self,
        frame: &mut CallFrame<'_>,
        variables: &mut [Vector],
    ) -> Result<Vec<Vec<Write>>> {
        // Moving the old states out lets them be updated in place, without a copy on write.
        for destination in self.buffered_updates.iter().map(|update| update.destination).dedup() {
            match destination {
                Destination::Variable(slot) => {
                    self.variables.entry(slot).or_insert(std::mem::take(&mut variables[slot]).into_value());
                }
                Destination::Accumulator(id) => {
                    self.accumulators.entry(id).or_insert(std::mem::take(&mut frame.accumulators[id]));
                }
            }
        }
        self.flush_updates(frame)?;
        for (slot, mut value) in self.variables {
            self.hash_aggregates.remove(&slot).into_iter().for_each(|aggregate| aggregate.merge_into(&mut value));
            variables[slot] = Vector::Const(value);
        }
        self.accumulators.into_iter().for_each(|(id, accumulator)| frame.accumulators[id] = accumulator);
        Ok(self.writes)
    }

    fn flush_updates(&mut self, frame: &CallFrame<'_>) -> Result<()> {
        let (buffered_updates, get_key) = (std::mem::take(&mut self.buffered_updates), |update: &&Update<'_>| {
            (update.destination, update.vertex_type)
        });
        for updates in
            buffered_updates.iter().sorted_by_key(get_key).collect_vec().chunk_by(|a, b| get_key(a) == get_key(b))
        {
            match get_key(&updates[0]) {
                (Destination::Variable(slot), _) => self.apply_to_variable(slot, updates, frame)?,
                // An unset vertex has no accumulators.
                (_, vertex_type) if vertex_type == VertexId::NONE.vertex_type() => {}
                (Destination::Accumulator(id), vertex_type) => {
                    self.accumulators.get_mut(&id).expect("the accumulator was moved into the buffer").apply_updates(
                        frame,
                        vertex_type,
                        updates,
                    )?;
                }
            }
        }
        self.buffered_input_count = 0;
        Ok(())
    }

    fn apply_to_variable(&mut self, slot: Slot, updates: &[&Update<'_>], frame: &CallFrame<'_>) -> Result<()> {
        let state = self.variables.get_mut(&slot).expect("the variable was moved into the buffer");
        let is_large = updates.iter().map(|update| update.input_count).sum::<usize>()
            > MIN_HASH_AGGREGATE_BATCHES * frame.batch_size();
        let keyed_inputs = updates.iter().map(|update| match update.ops {
            UpdateOps::Uniform(op) if op.is_keyed() => Some((op, &update.inputs, update.input_count)),
            _ => None,
        });
        if (is_large || self.hash_aggregates.contains_key(&slot))
            && let Some(keyed_inputs) = keyed_inputs.collect::<Option<Vec<_>>>()
        {
            return self.hash_aggregates.entry(slot).or_insert_with(PartitionedHashAggregate::new).add_inputs(
                state,
                &keyed_inputs,
                &frame.limits,
            );
        }
        self.hash_aggregates.remove(&slot).into_iter().for_each(|aggregate| aggregate.merge_into(state));
        for update in updates {
            match update.ops {
                UpdateOps::Uniform(op) => {
                    op.apply_inputs(state, &update.inputs, 0..update.input_count, &frame.limits)?
                }
                UpdateOps::PerRow(_) => {
                    let pairs = (0..update.input_count).map(|row| (0, row));
                    update.apply_to_states(std::slice::from_mut(state), pairs, &frame.limits)?;
                }
            }
            frame.execution.context.check_limits()?;
        }
        Ok(())
    }
}
