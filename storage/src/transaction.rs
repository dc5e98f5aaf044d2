//! Write transactions.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use crate::id_index::NO_SLOT;
use crate::persistence::{CommitSequence, Record};
use crate::state::{StoreState, WriteLockGuard};
use crate::{Change, Column, Context, Error, Result, Snapshot, VertexTypeId, apply, bail_invalid, memory};

/// Ids are looked up in ranges of at most this length.
const IDS_PER_RANGE: usize = 1 << 11;

/// This many ranges are looked up in parallel; only the new ids among them are then inserted serially.
const RANGES_PER_ROUND: usize = 128;

/// Below this many ids, a lookup is not worth another thread.
const IDS_PER_TASK: usize = 1 << 14;

/// A write transaction, which holds the write lock. Dropping it without a commit rolls it back, as any error requires.
///
/// It may read commits that are not yet synced, so both commit and rollback wait until they are.
#[derive(Debug)]
pub struct Transaction<'a> {
    state: &'a StoreState,
    context: Context,
    /// `None` once it is released.
    write_lock: Option<WriteLockGuard<'a>>,
    working_snapshot: Arc<Snapshot>,
    changes: Vec<Change>,
    /// A failed change may be partly applied, and is missing from the log, so it must prevent the commit.
    failure: Option<Error>,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(state: &'a StoreState, write_lock: WriteLockGuard<'a>, context: Context) -> Self {
        Self {
            state,
            context,
            working_snapshot: Arc::clone(&write_lock.snapshot),
            write_lock: Some(write_lock),
            changes: Vec::new(),
            failure: None,
        }
    }

    /// The state with this transaction's changes so far.
    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.working_snapshot
    }

    /// The change set so far. Applied to the state that the transaction began with, it gives [`Self::snapshot`].
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// Applies one change. A change that adds data fails at the memory limit; deletions and catalog changes do not.
    pub fn apply(&mut self, change: Change) -> Result<()> {
        let reserve_memory =
            |byte_count| self.context.check_cancelled().and_then(|()| memory::reserve_memory(byte_count, 0));
        apply::apply_change(Arc::make_mut(&mut self.working_snapshot), &change, &reserve_memory)
            .and_then(|overflow| overflow.map_or(Ok(()), Err))
            .inspect_err(|error| self.failure = Some(error.clone()))?;
        self.changes.push(change);
        Ok(())
    }

    /// The slot of each primary id. New ids get new slots, in order, which hold no vertex until one is upserted.
    pub fn intern(&mut self, vertex_type: VertexTypeId, ids: &Column) -> Result<Vec<u32>> {
        self.intern_all(&[(vertex_type, ids)]).map(|mut slots| slots.remove(0))
    }

    /// As [`Self::intern`] for each column in order, with the lookups in parallel.
    pub fn intern_all(&mut self, columns: &[(VertexTypeId, &Column)]) -> Result<Vec<Vec<u32>>> {
        self.allocate_slots(columns).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn allocate_slots(&mut self, columns: &[(VertexTypeId, &Column)]) -> Result<Vec<Vec<u32>>> {
        let mut slots_by_column: Vec<_> = columns.iter().map(|(_, ids)| vec![NO_SLOT; ids.len()]).collect();
        let (mut ranges, mut new_ids) = (Vec::new(), BTreeMap::new());
        for (&(vertex_type, ids), slots) in columns.iter().zip(&mut slots_by_column) {
            let ty = self.working_snapshot.get_table(vertex_type).vertex_type();
            if !ids.has_same_type(&Column::empty(&ty.primary_id.ty)) {
                bail_invalid!("The ids of vertex type '{}' must be {}.", ty.name, ty.primary_id.ty);
            }
            let chunks = slots.chunks_mut(IDS_PER_RANGE).zip((0..).step_by(IDS_PER_RANGE));
            ranges.extend(chunks.map(|(slots, start)| (vertex_type, ids, start, slots)));
        }
        for round in ranges.chunks_mut(RANGES_PER_ROUND) {
            self.context.check_limits()?;
            let (snapshot, id_count) =
                (&self.working_snapshot, round.iter().map(|(.., slots)| slots.len()).sum::<usize>());
            let ranges_per_task = (round.len() * IDS_PER_TASK).div_ceil(id_count);
            round.par_iter_mut().with_min_len(ranges_per_task).for_each(|(vertex_type, ids, start, slots)| {
                snapshot.get_table(*vertex_type).find_slots(ids, *start, slots);
            });
            for (vertex_type, ids, start, slots) in round.iter_mut().filter(|(.., slots)| slots.contains(&NO_SLOT)) {
                let table = Arc::make_mut(&mut self.working_snapshot).get_table_mut(*vertex_type);
                let new_ids = new_ids.entry(*vertex_type).or_insert_with(|| ids.empty_with_capacity(0));
                for (slot, row) in slots.iter_mut().zip(*start..).filter(|(slot, _)| **slot == NO_SLOT) {
                    let next_slot = table.slot_count();
                    *slot = table.intern(ids, row)?;
                    if *slot == next_slot {
                        new_ids.extend_from(ids, row..row + 1);
                    }
                }
            }
        }
        self.changes.extend(new_ids.into_iter().map(|(vertex_type, ids)| Change::NewIds { vertex_type, ids }));
        Ok(slots_by_column)
    }

    /// Makes all changes durable and visible atomically, and returns the resulting snapshot.
    pub fn commit(self) -> Result<Arc<Snapshot>> {
        self.commit_with(|| ())
    }

    /// As [`Self::commit`]. Runs `on_accepted` under the write lock, once only an I/O error can still fail the commit.
    pub fn commit_with(mut self, on_accepted: impl FnOnce()) -> Result<Arc<Snapshot>> {
        self.failure.take().map_or(Ok(()), Err)?;
        if !self.changes.is_empty() {
            self.context.check_cancelled()?;
            let write_lock = self.write_lock.as_mut().expect("only the end of a transaction releases the write lock");
            match self.state.log() {
                Some(log) => {
                    write_lock.commit_sequence =
                        log.enqueue(Record::new(&self.changes)?, Arc::clone(&self.working_snapshot))?
                }
                None => self.state.published.store(Arc::clone(&self.working_snapshot)),
            }
            write_lock.snapshot = Arc::clone(&self.working_snapshot);
            self.context.record_side_effect();
        }
        on_accepted();
        self.release_and_wait()?;
        Ok(Arc::clone(&self.working_snapshot))
    }

    /// Releases the write lock before waiting for the log, so that the next writers can share the sync.
    fn release_and_wait(&mut self) -> Result<()> {
        let commit_sequence: Option<CommitSequence> =
            self.write_lock.take().map(|write_lock| write_lock.commit_sequence);
        self.state
            .log()
            .zip(commit_sequence)
            .map_or(Ok(()), |(log, commit_sequence)| log.wait_for_commit(commit_sequence))
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // The caller is returning another error, and the next commit will report the log's.
        let _ = self.release_and_wait();
    }
}
