//! The store: publishes snapshots, one writer at a time.

use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;

use crate::block_array::BlockLayout;
use crate::maintenance::MaintenanceThread;
use crate::persistence;
use crate::persistence::Persistence;
use crate::persistence::{Disk, Options};
use crate::state::{LOCK_POLL_INTERVAL, StoreState};
use crate::{Context, Error, Result, Snapshot, Transaction};

/// The current snapshot, and the lock that serializes writers.
#[derive(Debug)]
pub struct Store {
    /// Declared first, so that it stops before the directory is closed.
    _maintenance_thread: Option<MaintenanceThread>,
    state: Arc<StoreState>,
}

impl Store {
    /// An empty store in memory.
    pub fn new(layout: BlockLayout) -> Self {
        Self::from_snapshot(Arc::new(Snapshot::new(layout)))
    }

    /// An in-memory fork of `snapshot`. It shares the id indexes, so it must not intern ids while the original may.
    pub fn from_snapshot(snapshot: Arc<Snapshot>) -> Self {
        Self { _maintenance_thread: None, state: StoreState::new(Arc::new(ArcSwap::new(snapshot)), None) }
    }

    /// Opens the store in the directory `path`, which is created if it is missing.
    ///
    /// Fails, and changes nothing, if the directory is in use, damaged, or of a newer format.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::open_disk(persistence::lock_directory(path.as_ref())?, options)
    }

    /// As [`Store::open`], on a disk that nothing else uses.
    pub fn open_disk(disk: Arc<dyn Disk>, options: Options) -> Result<Self> {
        let (persistence, published) = Persistence::open(disk, options.geometry)?;
        let state = StoreState::new(published, Some(persistence));
        let maintenance_thread = options
            .checkpoint_after
            .map(|byte_count| MaintenanceThread::start(Arc::clone(&state), byte_count))
            .transpose()?;
        Ok(Self { _maintenance_thread: maintenance_thread, state })
    }

    /// The latest committed state. Never waits.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.state.published.load_full()
    }

    /// Waits for the write lock. No other transaction commits until this one ends.
    pub fn begin(&self) -> Transaction<'_> {
        Transaction::new(&self.state, self.state.lock_writer(), Context::default())
    }

    /// As [`Store::begin`], but waiting, changing and committing fail once `context` is cancelled or over a limit.
    /// Fails at once if `context` is read-only.
    pub fn begin_transaction(&self, context: &Context) -> Result<Transaction<'_>> {
        context.check_writable()?;
        loop {
            match self.state.head.try_lock_for(LOCK_POLL_INTERVAL) {
                Some(write_lock) => {
                    return Ok(Transaction::new(
                        &self.state,
                        self.state.discard_lost_commits(write_lock),
                        context.clone(),
                    ));
                }
                None => context.check_limits()?,
            }
        }
    }

    /// Writes a checkpoint now, so that the next start has no log to replay. Does nothing in memory.
    pub fn checkpoint(&self) -> Result<()> {
        self.state.write_checkpoint()
    }

    /// The error after which writes are rejected, if the log could not be written.
    pub fn get_write_failure(&self) -> Option<Error> {
        self.state.log()?.get_failure()
    }
}
