//! Group commit. Writers queue their records, and the first to find the file idle writes and syncs the whole queue.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::disk::{Disk, create_file_error};
use super::format::{FRAME_HEADER_LEN, create_empty_frame, encode_payload};
use super::segment::Segment;
use crate::{Change, Error, ErrorKind, Result, Snapshot};

/// MessagePack's header of a long array: a marker, and the length in four bytes.
const ARRAY_HEADER: [u8; 5] = [0xdd, 0, 0, 0, 0];
const RECORDS_OFFSET: usize = FRAME_HEADER_LEN + ARRAY_HEADER.len();

/// The fixed cost of replaying a commit, in equivalent bytes.
const COMMIT_REPLAY_COST: u64 = 1 << 10;

/// One commit's changes, encoded after space for the frame headers, so that a large record is never copied.
pub(crate) struct Record(Vec<u8>);

impl Record {
    pub(crate) fn new(changes: &[Change]) -> Result<Self> {
        let mut frame = create_group_frame();
        encode_payload(&mut frame, changes)?;
        Ok(Self(frame))
    }
}

fn create_group_frame() -> Vec<u8> {
    let mut frame = create_empty_frame();
    frame.extend(ARRAY_HEADER);
    frame
}

/// The position of a commit in the queue, counted from the start of the process. Commits are flushed in this order.
pub(crate) type CommitSequence = u64;

#[derive(Debug)]
pub(crate) struct WriteAheadLog {
    disk: Arc<dyn Disk>,
    /// The newest state that is durable, which readers see.
    published: Arc<ArcSwap<Snapshot>>,
    state: Mutex<LogState>,
    group_written: Condvar,
}

#[derive(Debug)]
struct LogState {
    /// None while a thread is writing to it.
    segment: Option<Segment>,
    next_sequence: u64,
    pending_group: Option<CommitGroup>,
    last_enqueued: CommitSequence,
    last_flushed: CommitSequence,
    /// The cost of replaying the current segment.
    replay_cost: u64,
    /// Whether the last frame holds no commit.
    has_end_marker: bool,
    failure: Option<Error>,
}

/// The commits that will share a frame and a sync.
#[derive(Debug)]
struct CommitGroup {
    frame: Vec<u8>,
    commit_count: u32,
    snapshot: Option<Arc<Snapshot>>,
}

impl WriteAheadLog {
    /// Continues the log after `commit_count` replayed commits of `byte_count` bytes.
    pub(super) fn new(
        disk: Arc<dyn Disk>,
        published: Arc<ArcSwap<Snapshot>>,
        segment: Segment,
        next_sequence: u64,
        (commit_count, byte_count): (u64, u64),
    ) -> Self {
        let (segment, replay_cost, has_end_marker) =
            (Some(segment), byte_count + commit_count * COMMIT_REPLAY_COST, commit_count == 0);
        let state = LogState {
            segment,
            next_sequence,
            pending_group: None,
            last_enqueued: 0,
            last_flushed: 0,
            replay_cost,
            has_end_marker,
            failure: None,
        };
        Self { disk, published, state: Mutex::new(state), group_written: Condvar::new() }
    }

    /// Queues a commit that produces `snapshot`. The caller holds the write lock.
    pub(crate) fn enqueue(&self, Record(frame): Record, snapshot: Arc<Snapshot>) -> Result<CommitSequence> {
        let mut state = self.state.lock();
        state.failure.clone().map_or(Ok(()), Err)?;
        state.replay_cost += frame.len() as u64 + COMMIT_REPLAY_COST;
        match &mut state.pending_group {
            Some(group) => {
                group.frame.extend_from_slice(&frame[RECORDS_OFFSET..]);
                group.commit_count += 1;
                group.snapshot = Some(snapshot);
            }
            pending_group => *pending_group = Some(CommitGroup { frame, commit_count: 1, snapshot: Some(snapshot) }),
        }
        state.last_enqueued += 1;
        Ok(state.last_enqueued)
    }

    /// Blocks until the commit is durable and visible.
    pub(crate) fn wait_for_commit(&self, commit_sequence: CommitSequence) -> Result<()> {
        self.flush_until(&mut self.state.lock(), commit_sequence)
    }

    fn flush_until(&self, state: &mut MutexGuard<'_, LogState>, commit_sequence: CommitSequence) -> Result<()> {
        while state.last_flushed < commit_sequence {
            state.failure.clone().map_or(Ok(()), Err)?;
            match state.segment.take() {
                Some(segment) => self.write_group(state, segment),
                None => self.group_written.wait(state),
            }
        }
        Ok(())
    }

    fn write_group(&self, state: &mut MutexGuard<'_, LogState>, mut segment: Segment) {
        let CommitGroup { mut frame, commit_count, snapshot } =
            state.pending_group.take().expect("an unflushed commit is in the pending group");
        let (sequence, last_enqueued) = (state.next_sequence, state.last_enqueued);
        frame[FRAME_HEADER_LEN + 1..RECORDS_OFFSET].copy_from_slice(&commit_count.to_be_bytes());
        let result = MutexGuard::unlocked(state, || {
            segment.append(sequence, &mut frame).map(|()| snapshot.map(|snapshot| self.published.swap(snapshot)))
        });
        match &result {
            Ok(_) => {
                (state.last_flushed, state.next_sequence, state.has_end_marker) =
                    (last_enqueued, sequence + 1, commit_count == 0)
            }
            Err(cause) => {
                // After a failed sync the content of the file is unknown, so no later commit may depend on it.
                let cause = create_file_error(&self.disk.path().join(segment.id.format_name()), cause);
                let message =
                    format!("Writes are rejected until a restart, since the log could not be written. {cause}");
                tracing::error!("{message}");
                (state.failure, state.pending_group) = (Some(Error::new(ErrorKind::Io, message)), None);
            }
        }
        state.segment = Some(segment);
        self.group_written.notify_all();
        // Freeing the replaced snapshot can take long, and the next group need not wait for it.
        MutexGuard::unlocked(state, || drop((result, frame)));
    }

    /// The I/O error after which writes are rejected, if one occurred.
    pub(crate) fn get_failure(&self) -> Option<Error> {
        self.state.lock().failure.clone()
    }

    /// The cost of replaying the current segment, in equivalent bytes.
    pub(crate) fn get_replay_cost(&self) -> u64 {
        self.state.lock().replay_cost
    }

    /// Appends an empty frame after the last commit, so that corruption of that commit cannot be taken for a torn
    /// write.
    pub(super) fn append_end_marker(&self) -> Result<()> {
        let mut state = self.state.lock();
        if !state.has_end_marker && state.last_flushed == state.last_enqueued && state.failure.is_none() {
            state.pending_group = Some(CommitGroup { frame: create_group_frame(), commit_count: 0, snapshot: None });
            state.last_enqueued += 1;
        }
        let commit_sequence = state.last_enqueued;
        self.flush_until(&mut state, commit_sequence)
    }

    /// Flushes the queue and continues in `segment`. Returns its first sequence number. The caller holds the write
    /// lock.
    pub(super) fn switch_segment(&self, segment: Segment) -> Result<u64> {
        let mut state = self.state.lock();
        while state.last_flushed < state.last_enqueued {
            let commit_sequence = state.last_enqueued;
            self.flush_until(&mut state, commit_sequence)?;
        }
        (state.segment, state.replay_cost, state.has_end_marker) = (Some(segment), 0, true);
        Ok(state.next_sequence)
    }
}
