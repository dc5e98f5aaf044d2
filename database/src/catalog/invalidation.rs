//! Finds the stored queries and loading jobs that a schema change invalidates.

use std::sync::Arc;

use oncilla_gsql::describe::list_typedefs;
use oncilla_gsql::parse_stored_command;
use oncilla_plan::Plan;
use oncilla_storage::{Result, Snapshot, Transaction};

use super::dependencies::find_dependencies;
use super::jobs::bind_stored_job;
use super::{Catalog, CatalogWriter, DependentEntry};
use crate::Database;

impl Database {
    /// Records the dependencies that definitions had in `previous_snapshot`, if `transaction` has changed their schema.
    ///
    /// Returns one line for each definition that became invalid.
    pub(crate) fn invalidate_dependents(
        &self,
        transaction: &mut Transaction<'_>,
        previous_snapshot: &Snapshot,
    ) -> Result<Vec<String>> {
        let (old_schema, new_schema) = (previous_snapshot.schema(), Arc::clone(transaction.snapshot().schema()));
        let mut lines = Vec::new();
        if Arc::ptr_eq(old_schema, &new_schema) {
            return Ok(lines);
        }
        let has_dropped_typedef = list_typedefs(old_schema).count() > list_typedefs(&new_schema).count();
        for graph in old_schema.graphs().map(|graph| &graph.name) {
            let (Ok(old_scope), Ok(new_scope)) = (old_schema.get_graph(graph), new_schema.get_graph(graph)) else {
                continue;
            };
            if has_dropped_typedef || !old_scope.has_same_types(new_scope) {
                lines.extend(self.invalidate_in_graph(transaction, previous_snapshot, graph)?);
            }
        }
        Ok(lines)
    }

    fn invalidate_in_graph(
        &self,
        transaction: &mut Transaction<'_>,
        previous_snapshot: &Snapshot,
        graph: &str,
    ) -> Result<Vec<String>> {
        let (scope, mut lines) = (previous_snapshot.schema().get_graph(graph)?, Vec::new());
        for entry in Catalog::new(previous_snapshot, graph).list_dependent_entries() {
            // An invalid definition keeps the dependencies that it had when it was last valid.
            let Ok(plan) = self.bind_entry(previous_snapshot, graph, entry) else { continue };
            let mut dependencies = entry.get_dependencies()?;
            dependencies.extend(find_dependencies(
                &parse_stored_command(entry.source())?,
                entry.source(),
                plan.as_ref(),
                scope,
            ));
            if !dependencies.is_empty() {
                CatalogWriter::new(transaction, graph).record_dependencies(entry, &dependencies)?;
            }
            if self.bind_entry(transaction.snapshot(), graph, entry).is_err() {
                let (kind, name) = (entry.kind_name(), entry.name());
                lines.push(format!(
                    "The {kind} '{name}' of graph '{graph}' becomes invalid after schema update. Update it."
                ));
            }
        }
        Ok(lines)
    }

    /// Binds `entry` in `snapshot`, and returns its plan if it is a query.
    fn bind_entry(&self, snapshot: &Snapshot, graph: &str, entry: DependentEntry<'_>) -> Result<Option<Plan>> {
        match entry {
            DependentEntry::Query(query) => self.bind_stored_query(snapshot, graph, query.name).map(Some),
            DependentEntry::LoadingJob(job) => bind_stored_job(snapshot, graph, job.name).map(|_| None),
        }
    }
}
