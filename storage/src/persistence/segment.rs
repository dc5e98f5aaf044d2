//! One file of the log.
//!
//! A frame is written only after the previous one is synced. A crash can therefore tear only the last frame, and an
//! invalid frame that is followed by a valid one means corruption.

use std::io;

use serde::Deserialize;

use super::disk::{Disk, DiskFile, map_io_error};
use super::files::{self, Listing};
use super::format::{DatabaseId, FILE_HEADER_LEN, FRAME_HEADER_LEN, FileId, FileKind};
use crate::{Change, Result, Snapshot, apply};

/// Zeros are written this far ahead, since a sync that does not extend the file is much faster.
const PREALLOCATED_BYTES: usize = 256 << 10;

/// The file that frames are added to.
#[derive(Debug)]
pub(crate) struct Segment {
    pub(super) id: FileId,
    file: Box<dyn DiskFile>,
    /// The offset of the next frame.
    end: u64,
    len: u64,
}

impl Segment {
    pub(super) fn create(disk: &dyn Disk, database: DatabaseId, number: u64) -> Result<Self> {
        let id = FileId { kind: FileKind::Log, database, number };
        let (file, ()) = files::create_file(disk, id, |sink| sink(&id.encode_header()))?;
        Ok(Self { id, file, end: FILE_HEADER_LEN as u64, len: FILE_HEADER_LEN as u64 })
    }

    /// Truncates the file after the last complete frame, and syncs what a killed process may have left in the page
    /// cache.
    pub(super) fn resume(disk: &dyn Disk, ReplayedSegment { id, end, .. }: ReplayedSegment) -> Result<Self> {
        let name = id.format_name();
        let mut file = disk.open(&name).map_err(map_io_error(disk, &name))?;
        file.truncate(end).and_then(|()| file.sync()).map_err(map_io_error(disk, &name))?;
        Ok(Self { id, file, end, len: end })
    }

    /// Makes `frame` durable.
    pub(super) fn append(&mut self, sequence: u64, frame: &mut [u8]) -> io::Result<()> {
        self.id.write_frame_header(self.end, sequence, frame);
        let end = self.end + frame.len() as u64;
        let mut write_frame = || {
            self.file.write_at(self.end, frame)?;
            if end > self.len {
                self.file.write_at(end, &vec![0; PREALLOCATED_BYTES])?;
                self.len = end + PREALLOCATED_BYTES as u64;
            }
            self.file.sync()
        };
        if let Err(error) = write_frame() {
            // The writers receive an error, so their frame must not be replayed at the next start.
            let _ = self.file.truncate(self.end).and_then(|()| self.file.sync());
            return Err(error);
        }
        self.end = end;
        Ok(())
    }
}

/// The result of replaying one segment.
pub(super) struct ReplayedSegment {
    id: FileId,
    /// The end of its last complete frame.
    pub(super) end: u64,
    pub(super) commit_count: u64,
}

/// Applies the commits of one file, whose first frame must be `sequence`, and moves `sequence` past its last.
pub(super) fn replay_segment(
    listing: &Listing<'_>,
    (id, len): (FileId, u64),
    sequence: &mut u64,
    snapshot: &mut Snapshot,
) -> Result<ReplayedSegment> {
    let name = id.format_name();
    let bytes = listing.disk.read(&name, 0..len).map_err(map_io_error(listing.disk, &name))?;
    let (mut end, mut commit_count) = (FILE_HEADER_LEN, 0);
    while let Some((frame, payload)) = id.parse_frame(end as u64, &bytes[end..]) {
        if frame.sequence != *sequence {
            let previous_name = FileKind::Log.format_name(id.number.saturating_sub(1));
            return Err(listing.create_open_error(
                &name,
                format_args!("the records before it, at the end of {previous_name}, are lost."),
            ));
        }
        let create_error =
            |cause: String| listing.create_open_error(&name, format_args!("the record at byte {end} fails: {cause}"));
        let mut decoder = rmp_serde::Deserializer::from_read_ref(payload);
        let frame_commits =
            Vec::<Vec<Change>>::deserialize(&mut decoder).map_err(|error| create_error(error.to_string()))?;
        commit_count += frame_commits.len() as u64;
        for change in frame_commits.into_iter().flatten() {
            apply::apply_change(snapshot, &change, &apply::reserve_unlimited)
                .map_err(|error| create_error(error.to_string()))?;
        }
        end += FRAME_HEADER_LEN + payload.len();
        *sequence += 1;
    }
    let later_sequences = *sequence + 1..=*sequence + len;
    let is_later_frame = |(header, offset): (&[u8], u64)| {
        later_sequences
            .contains(&u64::from_le_bytes(*header[8..].first_chunk().expect("a window has the length of a header")))
            && id.parse_frame_header(offset, header).is_some()
    };
    if bytes[end..].windows(FRAME_HEADER_LEN).zip(end as u64..).any(is_later_frame) {
        return Err(listing
            .create_open_error(&name, format_args!("the record at byte {end} is damaged, and others follow it.")));
    }
    Ok(ReplayedSegment { id, end: end as u64, commit_count })
}
