//! A backup is one self-contained checkpoint with a new database id.

use std::io::{self, Read, Write};
use std::path::Path;

use super::checkpoint::{self, CheckpointIndex, TRAILER_SEQUENCE};
use super::disk::{DataDirectory, create_file_error};
use super::files::{self, Listing};
use super::format::{FILE_HEADER_LEN, FRAME_HEADER_LEN, FileId, FileKind, generate_database_id};
use super::segment::Segment;
use crate::{Error, ErrorKind, Result, Snapshot};

/// Differs from the file number of a new directory, so that a partial backup never opens as an empty database.
const BACKUP_FILE_NUMBER: u64 = 1;

/// Writes all of `snapshot` to `output`, for [`receive_backup`].
pub fn send_backup(snapshot: &Snapshot, output: &mut dyn Write) -> Result<()> {
    let id = FileId { kind: FileKind::Checkpoint, database: generate_database_id()?, number: BACKUP_FILE_NUMBER };
    let mut snapshot = snapshot.clone();
    snapshot.merge_deltas();
    checkpoint::write_checkpoint(id, &snapshot, 0, &CheckpointIndex::default(), &mut |bytes| {
        output.write_all(bytes).map_err(create_backup_error)
    })?;
    output.flush().map_err(create_backup_error)
}

/// Creates a data directory at `path` from the output of [`send_backup`], verifying its checksums. Returns its size in
/// bytes. Fails if `path` already holds a database.
pub fn receive_backup(input: &mut dyn Read, path: &Path) -> Result<u64> {
    let directory = DataDirectory::lock(path)?;
    if !Listing::read(&directory)?.lengths.is_empty() {
        return Err(create_file_error(path, "it already holds a database. Choose a new directory."));
    }
    let mut read_bytes = |len: u64| {
        let mut bytes = Vec::new();
        input.take(len).read_to_end(&mut bytes).map(|_| bytes).map_err(create_backup_error)
    };
    let header = read_bytes(FILE_HEADER_LEN as u64)?;
    let id = FileId::parse(&header, FileKind::Checkpoint, BACKUP_FILE_NUMBER)
        .map_err(|cause| create_backup_error(io::Error::other(cause)))?;
    Segment::create(&directory, id.database, BACKUP_FILE_NUMBER)?;
    let create_corruption_error = || create_backup_error(io::Error::other("it was truncated or damaged in transit."));
    let copy_result = files::create_file(&directory, id, |sink| {
        sink(&header)?;
        let mut offset = FILE_HEADER_LEN as u64;
        loop {
            let header = read_bytes(FRAME_HEADER_LEN as u64)?;
            let frame = id.parse_frame_header(offset, &header).ok_or_else(create_corruption_error)?;
            let payload = Some(read_bytes(frame.len)?)
                .filter(|payload| frame.matches_payload(payload))
                .ok_or_else(create_corruption_error)?;
            sink(&header).and_then(|()| sink(&payload))?;
            offset += FRAME_HEADER_LEN as u64 + frame.len;
            if frame.sequence == TRAILER_SEQUENCE {
                return Ok(offset);
            }
        }
    });
    Ok(copy_result?.1)
}

fn create_backup_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("The backup failed: {cause}"))
}
