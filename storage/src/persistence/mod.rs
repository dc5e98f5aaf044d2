//! Persistence: a checkpoint, and a write-ahead log of the later commits. See `docs/storage-format.md`.

pub(crate) mod backup;
mod checkpoint;
pub(crate) mod disk;
mod files;
mod format;
mod log;
mod segment;

use std::path::Path;
use std::sync::Arc;

use arc_swap::ArcSwap;
pub use backup::{receive_backup, send_backup};
use checkpoint::{CheckpointIndex, LoadedCheckpoint};
pub use disk::{Disk, DiskFile, create_private_directory, get_private_file_options};
use files::Listing;
use format::{FILE_HEADER_LEN, FileId, FileKind};
pub(crate) use log::{CommitSequence, Record, WriteAheadLog};
use parking_lot::Mutex;
use segment::Segment;

use crate::block_array::BlockLayout;
use crate::{Result, Snapshot};

/// The options of a persistent store.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The block layout of a new directory. An existing directory keeps its own.
    pub geometry: BlockLayout,
    /// A checkpoint starts once the log has this many bytes and a quarter of the size of the stored data.
    /// `None` disables the maintenance thread.
    pub checkpoint_after: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { geometry: BlockLayout::default(), checkpoint_after: Some(32 << 20) }
    }
}

pub(crate) fn lock_directory(path: &Path) -> Result<Arc<dyn Disk>> {
    Ok(Arc::new(disk::DataDirectory::lock(path)?))
}

/// An open data directory.
#[derive(Debug)]
pub(crate) struct Persistence {
    disk: Arc<dyn Disk>,
    pub(crate) log: WriteAheadLog,
    checkpoints: Mutex<CheckpointState>,
}

#[derive(Debug)]
struct CheckpointState {
    /// The newest segment of the log.
    newest_log: FileId,
    index: CheckpointIndex,
    /// Whether the last checkpoint failed, so that the log is longer than its replay cost indicates.
    is_overdue: bool,
}

impl Persistence {
    /// Recovers or initializes the directory, and returns it with the published snapshot.
    pub(crate) fn open(disk: Arc<dyn Disk>, layout: BlockLayout) -> Result<(Self, Arc<ArcSwap<Snapshot>>)> {
        let mut listing = Listing::read(&*disk)?;
        if listing.lengths.iter().all(|(&file, &len)| file == (FileKind::Log, 0) && len == FILE_HEADER_LEN as u64) {
            initialize_directory(&*disk, layout)?;
            listing = Listing::read(&*disk)?;
        }
        let last_log = listing.find_newest(FileKind::Log).unwrap_or(0);
        let newest_checkpoint = listing.find_newest(FileKind::Checkpoint).unwrap_or(last_log);
        let LoadedCheckpoint { id, mut snapshot, mut next_sequence, index } =
            checkpoint::read_checkpoint(&listing, newest_checkpoint)?;
        let replay_log = |number| {
            let file = listing.read_header(FileKind::Log, number, Some(id.database))?;
            segment::replay_segment(&listing, file, &mut next_sequence, &mut snapshot)
        };
        let replayed_segments =
            (newest_checkpoint..=last_log.max(newest_checkpoint)).map(replay_log).collect::<Result<Vec<_>>>()?;
        snapshot.merge_deltas();

        // Everything is verified, so the directory may now be modified.
        let replay_totals = replayed_segments
            .iter()
            .fold((0, 0), |(commit_count, byte_count), file| (commit_count + file.commit_count, byte_count + file.end));
        let segments =
            replayed_segments.into_iter().map(|file| Segment::resume(&*disk, file)).collect::<Result<Vec<_>>>()?;
        let segment = segments.into_iter().next_back().expect("a checkpoint has a log");
        disk.sync().map_err(disk::map_io_error(&*disk, ""))?;
        remove_obsolete_files(&listing, newest_checkpoint, &index);

        let checkpoints = Mutex::new(CheckpointState { newest_log: segment.id, index, is_overdue: false });
        let published = Arc::new(ArcSwap::from_pointee(snapshot));
        let log = WriteAheadLog::new(Arc::clone(&disk), Arc::clone(&published), segment, next_sequence, replay_totals);
        Ok((Self { disk, log, checkpoints }, published))
    }

    /// Writes a checkpoint. `pause_writers` returns a guard that blocks writers, and their snapshot with merged deltas.
    pub(crate) fn write_checkpoint<Guard>(
        &self,
        pause_writers: impl FnOnce() -> Result<(Guard, Arc<Snapshot>)>,
    ) -> Result<()> {
        let mut checkpoints = self.checkpoints.lock();
        self.log.get_failure().map_or(Ok(()), Err)?;
        checkpoints.is_overdue = true;
        let FileId { database, number, .. } = checkpoints.newest_log;
        let segment = Segment::create(&*self.disk, database, number + 1)?;
        let (log_id, id) = (segment.id, FileId { kind: FileKind::Checkpoint, ..segment.id });
        let (pause_guard, snapshot) = pause_writers()?;
        let next_sequence = self.log.switch_segment(segment)?;
        drop(pause_guard);
        checkpoints.newest_log = log_id;
        let write_content = |sink: files::Sink<'_>| {
            checkpoint::write_checkpoint(id, &snapshot, next_sequence, &checkpoints.index, sink)
        };
        checkpoints.index = files::create_file(&*self.disk, id, write_content)?.1;
        checkpoints.is_overdue = false;
        remove_obsolete_files(&Listing::read(&*self.disk)?, id.number, &checkpoints.index);
        Ok(())
    }

    /// Whether the log exceeds both `min_bytes` and a quarter of the stored data.
    pub(crate) fn needs_checkpoint(&self, min_bytes: u64) -> bool {
        let checkpoints = self.checkpoints.lock();
        let is_long = self.log.get_replay_cost() >= min_bytes.max(checkpoints.index.get_total_bytes() / 4);
        (is_long || checkpoints.is_overdue) && self.log.get_failure().is_none()
    }

    /// Marks the end of the log. The log itself reports a failure, and rejects later writes.
    pub(crate) fn append_end_marker(&self) {
        let _ = self.log.append_end_marker();
    }
}

fn initialize_directory(disk: &dyn Disk, layout: BlockLayout) -> Result<()> {
    let log = Segment::create(disk, format::generate_database_id()?, 0)?;
    let id = FileId { kind: FileKind::Checkpoint, ..log.id };
    files::create_file(disk, id, |sink| {
        checkpoint::write_checkpoint(id, &Snapshot::new(layout), 0, &CheckpointIndex::default(), sink)
    })?;
    Ok(())
}

fn remove_obsolete_files(listing: &Listing<'_>, checkpoint: u64, index: &CheckpointIndex) {
    listing.remove_files_except(|kind, number| {
        if kind == FileKind::Log { number >= checkpoint } else { index.references_file(number) }
    });
}
