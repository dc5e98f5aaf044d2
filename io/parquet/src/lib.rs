//! Reads Parquet files as rows of strings, and writes typed columns. It is a separate crate to shorten rebuilds.

mod read;
mod write;

pub use read::RowReader;
pub use write::Writer;

/// The magic number at the start of a Parquet file.
pub const MAGIC: &[u8] = b"PAR1";
