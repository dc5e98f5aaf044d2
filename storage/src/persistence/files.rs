//! Lists the files of a data directory, and creates new ones atomically.

use std::collections::BTreeMap;
use std::fmt;

use super::disk::{Disk, DiskFile, create_file_error, map_io_error};
use super::format::{DatabaseId, FILE_HEADER_LEN, FileId, FileKind};
use crate::{Error, Result};

/// The name of a file until it is complete.
const TEMPORARY_FILE_NAME: &str = "unfinished";

/// The checkpoints and logs of a directory, with their lengths.
pub(crate) struct Listing<'a> {
    pub(super) disk: &'a dyn Disk,
    pub(super) lengths: BTreeMap<(FileKind, u64), u64>,
}

impl<'a> Listing<'a> {
    pub(super) fn read(disk: &'a dyn Disk) -> Result<Self> {
        let parse_entry = |(name, len): (String, u64)| {
            [FileKind::Checkpoint, FileKind::Log]
                .into_iter()
                .find_map(|kind| Some(((kind, kind.parse_number(&name)?), len)))
        };
        Ok(Self {
            disk,
            lengths: disk.list_files().map_err(map_io_error(disk, ""))?.into_iter().filter_map(parse_entry).collect(),
        })
    }

    pub(super) fn find_newest(&self, kind: FileKind) -> Option<u64> {
        self.lengths.range((kind, 0)..=(kind, u64::MAX)).next_back().map(|(&(_, number), _)| number)
    }

    /// Checks a file's header, and returns it with the file's length.
    pub(super) fn read_header(
        &self,
        kind: FileKind,
        number: u64,
        database: Option<DatabaseId>,
    ) -> Result<(FileId, u64)> {
        let name = kind.format_name(number);
        let &len = self.lengths.get(&(kind, number)).ok_or_else(|| self.create_open_error(&name, "it is missing."))?;
        let header =
            self.disk.read(&name, 0..len.min(FILE_HEADER_LEN as u64)).map_err(map_io_error(self.disk, &name))?;
        let id = FileId::parse(&header, kind, number).map_err(|cause| self.create_open_error(&name, cause))?;
        if database.is_some_and(|database| database != id.database) {
            return Err(self.create_open_error(&name, "it belongs to another database."));
        }
        Ok((id, len))
    }

    /// The error for a directory that cannot be opened because of the file `name`.
    pub(super) fn create_open_error(&self, name: &str, cause: impl fmt::Display) -> Error {
        create_file_error(&self.disk.path().join(name), format_args!("{cause} Nothing in the directory was changed."))
    }

    /// Removes the files for which `is_needed` is false. A failure is ignored: the next call retries.
    pub(super) fn remove_files_except(&self, is_needed: impl Fn(FileKind, u64) -> bool) {
        let obsolete_files = self.lengths.keys().filter(|&&(kind, number)| !is_needed(kind, number));
        for name in obsolete_files.map(|&(kind, number)| kind.format_name(number)).chain([TEMPORARY_FILE_NAME.into()]) {
            let _ = self.disk.remove(&name);
        }
    }
}

/// Receives the next bytes of a file.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Durably creates the file `id` with the output of `write_content`, and leaves it open.
pub(super) fn create_file<T>(
    disk: &dyn Disk,
    id: FileId,
    write_content: impl FnOnce(Sink<'_>) -> Result<T>,
) -> Result<(Box<dyn DiskFile>, T)> {
    /// A commit's sync may have to wait for all that the file system has buffered.
    const MAX_UNSYNCED_BYTES: u64 = 16 << 20;
    let name = id.format_name();
    let write_file = || {
        let mut file = disk.open(TEMPORARY_FILE_NAME).map_err(map_io_error(disk, &name))?;
        file.truncate(0).map_err(map_io_error(disk, &name))?;
        let (mut len, mut synced_len) = (0, 0);
        let result = write_content(&mut |bytes| {
            file.write_at(len, bytes).map_err(map_io_error(disk, &name))?;
            len += bytes.len() as u64;
            if len - synced_len > MAX_UNSYNCED_BYTES {
                synced_len = len;
                file.sync().map_err(map_io_error(disk, &name))?;
            }
            Ok(())
        })?;
        let publish_result =
            file.sync().and_then(|()| disk.rename(TEMPORARY_FILE_NAME, &name)).and_then(|()| disk.sync());
        publish_result.map(|()| (file, result)).map_err(map_io_error(disk, &name))
    };
    write_file().inspect_err(|_| drop(disk.remove(TEMPORARY_FILE_NAME)))
}
