//! Oncilla's storage engine: the schema, immutable snapshots, transactions and persistence.
//!
//! Readers take a [`Snapshot`] from the [`Store`] and never wait. A writer takes the write lock with [`Store::begin`],
//! applies [`Change`]s to a copy-on-write clone, and publishes that clone. A persistent store first syncs the changes
//! to its write-ahead log. The data model of `oncilla-types` is re-exported.
//!
//! This crate knows no GSQL, JSON or HTTP.

mod adjacency;
mod apply;
mod binning;
mod block_array;
mod change;
mod column_write;
mod csr;
mod edge_column;
mod id_index;
mod maintenance;
mod persistence;
mod schema;
mod snapshot;
mod state;
mod store;
mod table;
mod transaction;

pub use adjacency::{Adjacency, EdgeBlock, Neighbors};
pub use binning::{counting_sort, get_items_by_key};
pub use block_array::BlockLayout;
pub use change::{AttributeWrite, CatalogKey, Change, EdgeRows, WriteOp};
pub use csr::Csr;
pub use edge_column::EdgeColumn;
pub use oncilla_types::*;
pub use persistence::{
    Disk, DiskFile, Options, create_private_directory, get_private_file_options, receive_backup, send_backup,
};
pub use schema::{Attribute, EdgeType, Graph, KeyStyle, Schema, Scope, VertexType, is_identifier};
pub use snapshot::Snapshot;
pub use store::Store;
pub use table::VertexTable;
pub use transaction::Transaction;
