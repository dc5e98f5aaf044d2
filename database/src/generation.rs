//! Distinguishes graphs that had the same name at different times, so that a new graph inherits neither the files
//! nor the stored responses of a dropped one.

use oncilla_accounts::GLOBAL;
use oncilla_storage::{CatalogKey, Change, Result, Schema, Snapshot, Transaction};

use crate::Database;

/// Global, so that the entry outlives its graph and `DROP ALL`.
fn create_catalog_key(graph: &str) -> CatalogKey {
    CatalogKey { graph: GLOBAL.into(), kind: "graph generation".into(), name: graph.into() }
}

/// 1, plus the number of times that a graph named `graph` was dropped while the database had users.
pub fn get_graph_generation(snapshot: &Snapshot, graph: &str) -> u64 {
    snapshot.catalog_entries().get(&create_catalog_key(graph)).and_then(|text| text.parse().ok()).unwrap_or(1)
}

impl Database {
    /// Increments the generation of each graph of `previous_schema` that `transaction` has dropped.
    pub(crate) fn record_dropped_graphs(
        &self,
        previous_schema: &Schema,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        for graph in previous_schema.graphs() {
            let snapshot = transaction.snapshot();
            let is_dropped = snapshot.schema().get_graph(&graph.name).is_err();
            if is_dropped && self.accounts().has_users(snapshot)? {
                let generation = (get_graph_generation(snapshot, &graph.name) + 1).to_string();
                transaction.apply(Change::SetCatalogEntry {
                    key: create_catalog_key(&graph.name),
                    text: Some(generation.into()),
                })?;
            }
        }
        Ok(())
    }
}
