//! The state that transactions and the maintenance thread share with a store.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::{FairMutex, FairMutexGuard};

use crate::persistence::{CommitSequence, Persistence, WriteAheadLog};
use crate::{Result, Snapshot};

/// How often a writer that waits for the write lock checks for cancellation.
pub(crate) const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Writers build on the newest snapshot; readers see the newest durable one.
#[derive(Debug)]
pub(crate) struct StoreState {
    pub(crate) published: Arc<ArcSwap<Snapshot>>,
    pub(crate) head: FairMutex<WriterHead>,
    pub(crate) persistence: Option<Persistence>,
}

#[derive(Debug)]
pub(crate) struct WriterHead {
    pub(crate) snapshot: Arc<Snapshot>,
    /// The commit that produced the snapshot.
    pub(crate) commit_sequence: CommitSequence,
}

pub(crate) type WriteLockGuard<'a> = FairMutexGuard<'a, WriterHead>;

impl StoreState {
    pub(crate) fn new(published: Arc<ArcSwap<Snapshot>>, persistence: Option<Persistence>) -> Arc<Self> {
        let head = FairMutex::new(WriterHead { snapshot: published.load_full(), commit_sequence: 0 });
        Arc::new(Self { published, head, persistence })
    }

    pub(crate) fn log(&self) -> Option<&WriteAheadLog> {
        self.persistence.as_ref().map(|persistence| &persistence.log)
    }

    pub(crate) fn lock_writer(&self) -> WriteLockGuard<'_> {
        self.discard_lost_commits(self.head.lock())
    }

    pub(crate) fn discard_lost_commits<'a>(&self, mut write_lock: WriteLockGuard<'a>) -> WriteLockGuard<'a> {
        if self.log().is_some_and(|log| log.get_failure().is_some()) {
            *write_lock = WriterHead { snapshot: self.published.load_full(), commit_sequence: 0 };
        }
        write_lock
    }

    pub(crate) fn write_checkpoint(&self) -> Result<()> {
        let Some(persistence) = &self.persistence else { return Ok(()) };
        persistence.write_checkpoint(|| {
            let mut write_lock = self.lock_writer();
            let snapshot = self.merge_deltas(&mut write_lock)?;
            Ok((write_lock, snapshot))
        })
    }

    /// Merges the adjacency deltas, unless a writer holds the lock.
    pub(crate) fn merge_deltas_if_idle(&self) {
        if let Some(mut write_lock) = self.head.try_lock() {
            // The log reports its own failure.
            let _ = self.merge_deltas(&mut write_lock);
        }
    }

    /// Waits until the head is durable, merges its deltas, and publishes it.
    fn merge_deltas(&self, write_lock: &mut WriteLockGuard<'_>) -> Result<Arc<Snapshot>> {
        self.log().map_or(Ok(()), |log| log.wait_for_commit(write_lock.commit_sequence))?;
        if !write_lock.snapshot.has_no_delta() {
            Arc::make_mut(&mut write_lock.snapshot).merge_deltas();
            self.published.store(Arc::clone(&write_lock.snapshot));
        }
        Ok(Arc::clone(&write_lock.snapshot))
    }
}

impl Drop for StoreState {
    fn drop(&mut self) {
        self.persistence.iter().for_each(Persistence::append_end_marker);
    }
}
