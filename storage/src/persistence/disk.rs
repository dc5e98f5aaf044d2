//! File access in the data directory, behind a trait so that tests can inject I/O errors.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, path};

use crate::{Error, ErrorKind, Result};

/// A flat directory of files. After a crash, unsynced writes may be lost, entirely or in part.
pub trait Disk: fmt::Debug + Send + Sync {
    /// The path of the directory, for error messages.
    fn path(&self) -> &Path;
    /// The name and length of each file.
    fn list_files(&self) -> io::Result<Vec<(String, u64)>>;
    /// Reads a range that lies within the file.
    fn read(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>>;
    /// Opens a file for writing, and creates it if it is missing.
    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>>;
    /// Renames a file atomically.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the names of the files durable.
    fn sync(&self) -> io::Result<()>;
}

/// A file that is open for writing.
pub trait DiskFile: fmt::Debug + Send {
    /// Writes all of `bytes`.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Truncates the file to `len` bytes.
    fn truncate(&mut self, len: u64) -> io::Result<()>;
    /// Makes the content and the length durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// Returns a function that adds the path of the file `name` to an I/O error.
pub(crate) fn map_io_error(disk: &dyn Disk, name: &str) -> impl FnOnce(io::Error) -> Error {
    move |error| create_file_error(&disk.path().join(name), error)
}

pub(crate) fn create_file_error(path: &Path, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
}

/// A directory of the file system, locked against other processes.
#[derive(Debug)]
pub(crate) struct DataDirectory {
    path: PathBuf,
    _lock: File,
}

impl DataDirectory {
    /// Locks the directory, and creates it if it is missing.
    pub(super) fn lock(path: &Path) -> Result<Self> {
        let path = path::absolute(path).and_then(create_directory).map_err(|error| create_file_error(path, error))?;
        let lock_path = path.join("lock");
        let lock = open_for_writing(&lock_path).map_err(|error| create_file_error(&lock_path, error))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(create_file_error(&lock_path, "another process is using this data directory."))
            }
            Err(TryLockError::Error(error)) => Err(create_file_error(&lock_path, error)),
        }
    }
}

fn create_directory(path: PathBuf) -> io::Result<PathBuf> {
    let missing_count = path.ancestors().take_while(|directory| !directory.exists()).count();
    create_private_directory(&path)?;
    path.ancestors().skip(1).take(missing_count).try_for_each(sync_directory)?;
    Ok(path)
}

/// Creates `path` and its missing parents with access for the owner only. Existing directories keep their mode.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Options under which a created file is accessible to the owner only.
pub fn get_private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

fn sync_directory(path: &Path) -> io::Result<()> {
    // Windows cannot open a directory as a file.
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

fn open_for_writing(path: &Path) -> io::Result<File> {
    get_private_file_options().write(true).create(true).truncate(false).open(path)
}

impl Disk for DataDirectory {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list_files(&self) -> io::Result<Vec<(String, u64)>> {
        let describe_entry =
            |entry: fs::DirEntry| Ok((entry.file_name().to_string_lossy().into(), entry.metadata()?.len()));
        fs::read_dir(&self.path)?.map(|entry| describe_entry(entry?)).collect()
    }

    fn read(&self, name: &str, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut file = File::open(self.path.join(name))?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(open_for_writing(&self.path.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn sync(&self) -> io::Result<()> {
        sync_directory(&self.path)
    }
}

impl DiskFile for File {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(offset))?;
        self.write_all(bytes)
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.sync_data()
    }
}
