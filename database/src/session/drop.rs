//! DROP and CLEAR GRAPH STORE. A command that runs in one graph never deletes the data of another.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_accounts::{GLOBAL, Principal, Role};
use oncilla_gsql::{BindResult, WithSpan, schema_jobs};
use oncilla_storage::{Change, Result, Schema, Snapshot, VertexTypeId, bail_invalid};
use oncilla_syntax::Span;
use oncilla_syntax::ast::{ElementKind, Name, ObjectKind};

use super::definitions::match_names;
use super::schema::append_status_line;
use super::{Session, SourceCommand};
use crate::catalog::entries::{drop_all_entries, drop_graph_entries};
use crate::catalog::{Catalog, CatalogWriter, JobKind};

/// Removes the pairs that have `vertex_type` as an endpoint, and each edge type that is left without a pair.
fn drop_incident_pairs(schema: &mut Schema, vertex_type: VertexTypeId) -> Result<()> {
    let is_incident = |&(from, to): &(VertexTypeId, VertexTypeId)| from == vertex_type || to == vertex_type;
    for edge_type in schema.edge_types().filter(|ty| ty.pairs.iter().any(is_incident)).cloned().collect_vec() {
        if edge_type.pairs.iter().all(is_incident) {
            schema.drop_edge_type(edge_type.id);
        } else {
            schema.alter_edge_type(edge_type.id, |ty| ty.pairs.retain(|pair| !is_incident(pair)))?;
        }
    }
    Ok(())
}

impl Session<'_> {
    pub(super) fn drop_objects(
        &mut self,
        kind: ObjectKind,
        patterns: &[Name],
        should_cascade: bool,
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let failure_message = format!("Failed to drop [{}].", patterns.iter().map(|name| &name.text).join(", "));
        self.drop_matching_objects(kind, patterns, should_cascade, source_command)
            .map_err(append_status_line(failure_message))
    }

    fn drop_matching_objects(
        &mut self,
        kind: ObjectKind,
        patterns: &[Name],
        should_cascade: bool,
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let names = self.find_definitions(kind, patterns)?.into_iter().map(|(name, _)| name).collect_vec();
        let (name_list, span) = (names.join(", "), source_command.command.span);
        let drop_types = |element_kind| {
            self.change_schema(source_command, |schema| {
                names.iter().try_for_each(|name| self.drop_type(schema, element_kind, name, should_cascade, span))
            })
        };
        Ok(match kind {
            ObjectKind::Vertex => {
                drop_types(ElementKind::Vertex)? + &format!("Successfully dropped vertex types: [{name_list}].")
            }
            ObjectKind::Edge => {
                drop_types(ElementKind::Edge)? + &format!("Successfully dropped edge types: [{name_list}].")
            }
            ObjectKind::Tuple => {
                let drop_tuples =
                    |schema: &mut Schema| names.iter().try_for_each(|name| schema.drop_tuple(name).with_span(span));
                self.change_schema(source_command, drop_tuples)?
                    + &format!("Successfully dropped user defined tuples: [{name_list}].")
            }
            ObjectKind::Job => self.drop_matching_jobs(patterns)?,
            ObjectKind::Query => {
                let graph = self.resolve_graph(None)?;
                self.run_transaction(|transaction| {
                    names.iter().try_for_each(|name| CatalogWriter::new(transaction, &graph).drop_query(name))
                })?;
                format!("Successfully dropped queries on the graph '{graph}': [{name_list}].")
            }
            // TigerGraph 4.1's command has no CASCADE, and always drops the graph's queries and jobs.
            ObjectKind::Graph => self.drop_graphs(&names, true)?,
        })
    }

    fn drop_type(
        &self,
        schema: &mut Schema,
        kind: ElementKind,
        name: &str,
        should_cascade: bool,
        span: Span,
    ) -> BindResult<()> {
        let graph = self.graph.as_deref();
        schema_jobs::check_not_shared(schema, graph, name).with_span(span)?;
        let owner_graph = graph.filter(|graph| schema_jobs::is_global_type(schema, graph, name) == Ok(false));
        if should_cascade
            && let Some(vertex_type) =
                schema.get_scope(owner_graph).with_span(span)?.find_vertex_type(name).map(|ty| ty.id)
        {
            drop_incident_pairs(schema, vertex_type).with_span(span)?;
        }
        schema_jobs::drop_type(schema, owner_graph, kind, &Name { text: name.to_owned(), span })
    }

    /// A name resolves to one job: a loading job, or else a schema change job of the graph, or else a global one. A
    /// wildcard matches global jobs only in global scope.
    fn drop_matching_jobs(&self, patterns: &[Name]) -> Result<String> {
        let (snapshot, graph) = (self.database.snapshot(), self.resolve_graph(None).unwrap_or_default());
        let mut namespaces =
            [(JobKind::Loading, &*graph), (JobKind::SchemaChange, &graph), (JobKind::SchemaChange, GLOBAL)];
        if self.graph.is_none() {
            namespaces.rotate_right(1);
        }
        let mut jobs = Vec::new();
        for pattern in patterns {
            let has_job = |&&(kind, owner_graph): &&(JobKind, &str)| {
                Catalog::new(&snapshot, owner_graph).find_job(kind, &pattern.text).is_some()
            };
            let owner_count = namespaces.iter().filter(has_job).unique_by(|(_, owner_graph)| owner_graph).count();
            if owner_count > 1 && self.graph.is_none() && !self.is_explicitly_global {
                bail_invalid!(
                    "'{}' names both a global job and a job of graph '{graph}'. Run USE GLOBAL or USE GRAPH {graph} \
                     first.",
                    pattern.text
                );
            }
            if let Some(&(kind, owner_graph)) = namespaces.iter().find(has_job) {
                jobs.push((kind, owner_graph, pattern.text.as_str()));
                continue;
            }
            for &(kind, owner_graph) in
                namespaces.iter().filter(|(_, owner_graph)| *owner_graph != GLOBAL || self.graph.is_none())
            {
                let names = Catalog::new(&snapshot, owner_graph).list_jobs(kind).map(|job| job.name).collect_vec();
                let matches = match_names(std::slice::from_ref(pattern), &names, "job")?;
                jobs.extend(matches.into_iter().map(|name| (kind, owner_graph, name)));
            }
        }
        self.remove_jobs(&jobs)
    }

    /// Drops the loading jobs or the schema change jobs with these `names`, of the graph in use or else global ones.
    ///
    /// Fails, and drops nothing, if one of them does not exist.
    pub fn drop_jobs(&self, kind: JobKind, names: &[&str]) -> Result<String> {
        let (snapshot, graph) = (self.database.snapshot(), self.graph.as_deref().unwrap_or(GLOBAL));
        let jobs =
            names.iter().map(|&name| Catalog::new(&snapshot, graph).get_job(kind, name).map(|_| (kind, graph, name)));
        self.remove_jobs(&jobs.collect::<Result<Vec<_>>>()?)
    }

    fn remove_jobs(&self, jobs: &[(JobKind, &str, &str)]) -> Result<String> {
        self.run_transaction(|transaction| {
            jobs.iter().try_for_each(|&(kind, graph, name)| {
                let role = if kind == JobKind::Loading { Role::Writer } else { Role::Admin };
                Principal::from_context(&self.context).require_role(role, graph)?;
                CatalogWriter::new(transaction, graph).drop_job(kind, name)
            })
        })?;
        let (graph, names) =
            (self.resolve_graph(None).unwrap_or_default(), jobs.iter().map(|job| job.2).unique().join(", "));
        Ok(format!("Successfully dropped jobs on the graph '{graph}': [{names}]."))
    }

    /// Drops the graph `name` and its local types. Without `should_cascade`, fails if it has queries or loading jobs.
    pub fn drop_graph(&mut self, name: &str, should_cascade: bool) -> Result<String> {
        Principal::from_context(&self.context).require_role(Role::Admin, GLOBAL)?;
        self.drop_graphs(&[name.to_owned()], should_cascade)
    }

    fn drop_graphs(&mut self, names: &[String], should_cascade: bool) -> Result<String> {
        self.run_transaction(|transaction| {
            for name in names.iter().filter(|_| !should_cascade) {
                let catalog = Catalog::new(transaction.snapshot(), name);
                let job_names = catalog.list_jobs(JobKind::Loading).map(|job| job.name);
                let dependents = catalog.list_queries().map(|query| query.name).chain(job_names).join(", ");
                if !dependents.is_empty() {
                    bail_invalid!(
                        "Graph '{name}' has queries or loading jobs: {dependents}. Drop them, or pass cascade=true."
                    );
                }
            }
            drop_graph_entries(transaction, names)?;
            self.database.edit_schema(transaction, |schema| names.iter().try_for_each(|name| schema.drop_graph(name)))
        })?;
        self.graph.take_if(|graph| names.contains(graph));
        Ok(format!("The graph {} is dropped.", names.join(", ")))
    }

    /// Keeps global catalog entries other than jobs, such as users.
    pub(super) fn drop_all(&mut self) -> Result<String> {
        self.run_transaction(|transaction| {
            self.check_no_other_graph(transaction.snapshot(), "DROP ALL")?;
            drop_all_entries(transaction)?;
            transaction.apply(Change::Schema(Arc::new(transaction.snapshot().schema().to_empty())))
        })?;
        self.database.plan_cache.clear();
        self.graph = None;
        Ok("Everything is dropped.".into())
    }

    pub(super) fn clear_store(&self) -> Result<String> {
        self.run_transaction(|transaction| {
            self.check_no_other_graph(transaction.snapshot(), "CLEAR GRAPH STORE")?;
            transaction.apply(Change::ClearData)
        })?;
        Ok("Successfully cleared graph store.".into())
    }

    /// Fails if a graph is in use and `command`, which applies to the whole database, would affect another graph.
    fn check_no_other_graph(&self, snapshot: &Snapshot, command: &str) -> Result<()> {
        let Some(graph) = &self.graph else { return Ok(()) };
        let other_graphs =
            snapshot.schema().graphs().map(|definition| &definition.name).filter(|&name| name != graph).join(", ");
        if !other_graphs.is_empty() {
            bail_invalid!(
                "{command} applies to all graphs, so it would also delete the data of: {other_graphs}. \
                 Graph '{graph}' is in use; run USE GLOBAL first if that is intended."
            );
        }
        Ok(())
    }
}
