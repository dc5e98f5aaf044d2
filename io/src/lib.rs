//! Bulk input and output: loading jobs, import with schema inference, JSON upserts and export.
//!
//! The caller authorizes each request and resolves its paths.

pub mod export;
pub mod load;
mod upsert;

use std::io;
use std::path::Path;

use oncilla_storage::{Error, ErrorKind};

/// Creates the error for an I/O failure `cause` on the file at `path`.
pub fn create_file_error(path: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("Cannot access the file {}: {cause}.", path.display()))
}

pub use upsert::{UpsertReport, upsert_json};
