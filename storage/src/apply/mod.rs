//! The one function that changes a snapshot.

mod edges;
mod migrate;
mod vertices;

use std::sync::Arc;

use crate::column_write::Overflow;
use crate::{Change, Result, Snapshot};

/// Called with a byte count before a change allocates. An error aborts the change.
pub(crate) type ReserveMemory<'a> = &'a dyn Fn(usize) -> Result<()>;

/// For changes that were accepted earlier and must not fail now, as in log replay.
pub(crate) fn reserve_unlimited(_: usize) -> Result<()> {
    Ok(())
}

/// Applies `change`. After an error, `snapshot` must not be published.
pub(crate) fn apply_change(
    snapshot: &mut Snapshot,
    change: &Change,
    reserve_memory: ReserveMemory<'_>,
) -> Result<Overflow> {
    match change {
        Change::Schema(schema) => migrate::migrate_snapshot(snapshot, Arc::clone(schema)),
        Change::SetCatalogEntry { key, text } => {
            let entries = Arc::make_mut(&mut snapshot.catalog_entries);
            match text {
                Some(text) => entries.insert(key.clone(), Arc::clone(text)),
                None => entries.remove(key),
            };
        }
        Change::NewIds { vertex_type, ids } => {
            let table = snapshot.get_table_mut(*vertex_type);
            for row in 0..ids.len() {
                table.intern(ids, row)?;
            }
        }
        Change::UpsertVertices { vertex_type, slots, writes } => {
            let overflow = vertices::upsert_vertices(snapshot.get_table_mut(*vertex_type), slots, writes)?;
            reserve_memory(0)?;
            return Ok(overflow);
        }
        Change::UpsertEdges { edges, writes } => return edges::upsert_edges(snapshot, edges, writes, reserve_memory),
        Change::DeleteVertices { vertex_type, slots } => {
            edges::delete_incident_edges(snapshot, *vertex_type, slots)?;
            vertices::delete_vertices(snapshot.get_table_mut(*vertex_type), slots);
        }
        Change::TombstoneIds { vertex_type, slots } => {
            vertices::tombstone_slots(snapshot.get_table_mut(*vertex_type), slots)?
        }
        Change::DeleteEdges(edges) => edges::delete_edges(snapshot, edges)?,
        Change::ClearData => {
            snapshot.tables.clear();
            migrate::migrate_snapshot(snapshot, Arc::clone(&snapshot.schema));
        }
    }
    Ok(None)
}
