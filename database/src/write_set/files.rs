//! The files that a query writes. A failure at any step restores every regular file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use oncilla_io::create_file_error;
use oncilla_storage::{Result, get_private_file_options};
use uuid::Uuid;

/// The output that a query has buffered for one file.
#[derive(Default)]
pub(crate) struct PendingFileContent {
    pub(super) is_truncated: bool,
    pub(super) text: String,
}

/// File changes that are rolled back on drop, unless they are committed.
#[must_use]
#[derive(Default)]
pub(crate) struct FileTransaction {
    undo_log: Vec<UndoAction>,
}

enum UndoAction {
    Remove(PathBuf),
    Truncate { file: File, length: u64 },
    Restore { backup_path: PathBuf, path: PathBuf },
}

/// A complete temporary file that is to replace `path`.
struct StagedFile {
    temporary_path: PathBuf,
    path: PathBuf,
}

pub(super) fn write_files(files: &BTreeMap<PathBuf, PendingFileContent>) -> Result<FileTransaction> {
    let (mut transaction, mut staged_files) = (FileTransaction::default(), Vec::new());
    for (path, content) in files {
        staged_files.extend(transaction.stage_file(path, content).map_err(|cause| create_file_error(path, &cause))?);
    }
    for staged_file in &staged_files {
        transaction.install_file(staged_file).map_err(|cause| create_file_error(&staged_file.path, &cause))?;
    }
    Ok(transaction)
}

/// Hidden, so that a load of the directory skips it.
fn create_temporary_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".oncilla-{}.tmp", Uuid::new_v4()))
}

impl FileTransaction {
    pub(crate) fn commit(mut self) {
        for action in self.undo_log.drain(..) {
            if let UndoAction::Restore { backup_path, .. } = action
                && let Err(cause) = fs::remove_file(&backup_path)
            {
                tracing::warn!("Cannot remove {}: {cause}", backup_path.display());
            }
        }
    }

    /// Returns `None` if the file is written in place: an append, a device or a pipe.
    fn stage_file(&mut self, path: &Path, content: &PendingFileContent) -> io::Result<Option<StagedFile>> {
        // Opening also checks the write permission, which a rename would bypass.
        let (path, permissions) = match File::options().append(true).open(path) {
            Ok(mut file) => {
                let metadata = file.metadata()?;
                if !metadata.is_file() || !content.is_truncated {
                    if metadata.is_file() {
                        self.undo_log.push(UndoAction::Truncate { file: file.try_clone()?, length: metadata.len() });
                    }
                    return file.write_all(content.text.as_bytes()).map(|()| None);
                }
                (path.canonicalize()?, Some(metadata.permissions()))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => (path.to_owned(), None),
            Err(cause) => return Err(cause),
        };
        let temporary_path = create_temporary_path(&path);
        let mut file = get_private_file_options().write(true).create_new(true).open(&temporary_path)?;
        self.undo_log.push(UndoAction::Remove(temporary_path.clone()));
        permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
        file.write_all(content.text.as_bytes())?;
        file.sync_data()?;
        Ok(Some(StagedFile { temporary_path, path }))
    }

    fn install_file(&mut self, StagedFile { temporary_path, path }: &StagedFile) -> io::Result<()> {
        if path.exists() {
            let backup_path = create_temporary_path(path);
            // A hard link keeps `path` present throughout, but not every file system has them.
            fs::hard_link(path, &backup_path).or_else(|_| fs::rename(path, &backup_path))?;
            self.undo_log.push(UndoAction::Restore { backup_path, path: path.clone() });
        } else {
            self.undo_log.push(UndoAction::Remove(path.clone()));
        }
        fs::rename(temporary_path, path)
    }
}

impl Drop for FileTransaction {
    fn drop(&mut self) {
        for action in self.undo_log.drain(..).rev() {
            let result = match action {
                UndoAction::Remove(path) => fs::remove_file(path),
                UndoAction::Truncate { file, length } => file.set_len(length),
                // A rename between two links to one file leaves both.
                UndoAction::Restore { backup_path, path } => {
                    fs::rename(&backup_path, path).and_then(|()| fs::remove_file(backup_path))
                }
            };
            if let Err(cause) = result
                && cause.kind() != io::ErrorKind::NotFound
            {
                tracing::warn!("Cannot roll back an output file: {cause}");
            }
        }
    }
}
