//! Commands that change the schema.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_gsql::{
    BindContext, BindResult, Binder, WithSpan, add_edge_type, add_type_alias, add_vertex_type, diagnostics_to_error,
    parse_stored_command, schema_jobs,
};
use oncilla_storage::{Change, Error, Result, Schema, Transaction, bail_invalid};
use oncilla_syntax::Span;
use oncilla_syntax::ast::{
    CommandKind, EdgeDef, ElementKind, Name, SchemaChange, SchemaJob, TupleDef, TypeExpr, VertexDef,
};

use super::{Session, SourceCommand};
use crate::Database;
use crate::catalog::{Catalog, CatalogWriter, JobKind};

/// Appends `status_line`, which clients match on, as the last line of an error message.
pub(crate) fn append_status_line(status_line: String) -> impl FnOnce(Error) -> Error {
    move |error| Error::new(error.kind(), format!("{error}\n{status_line}"))
}

impl Database {
    /// Edits a copy of the schema, and increments the version of each graph whose types changed.
    ///
    /// Returns one line for each stored query or loading job that became invalid.
    pub(super) fn edit_schema(
        &self,
        transaction: &mut Transaction<'_>,
        edit: impl FnOnce(&mut Schema) -> Result<()>,
    ) -> Result<String> {
        let previous_snapshot = Arc::clone(transaction.snapshot());
        let (old_schema, mut schema) = (previous_snapshot.schema(), Schema::clone(previous_snapshot.schema()));
        edit(&mut schema)?;
        for name in old_schema.graphs().map(|graph| &graph.name) {
            let (Ok(old_scope), Ok(new_scope)) = (old_schema.get_graph(name), schema.get_graph(name)) else { continue };
            if !old_scope.has_same_types(new_scope) && new_scope.version() == old_scope.version() {
                schema.increment_version(name)?;
            }
        }
        transaction.apply(Change::Schema(Arc::new(schema)))?;
        Ok(self.invalidate_dependents(transaction, &previous_snapshot)?.into_iter().map(|line| line + "\n").collect())
    }

    pub(crate) fn apply_schema_job(
        &self,
        transaction: &mut Transaction<'_>,
        graph: Option<&str>,
        job: &SchemaJob,
        text: &str,
    ) -> Result<String> {
        self.apply_schema_changes(transaction, graph, job.changes.iter().map(|(change, span)| (change, *span, text)))
    }

    /// Each change comes with its span, and the text that its spans refer to.
    fn apply_schema_changes<'a>(
        &self,
        transaction: &mut Transaction<'_>,
        graph: Option<&str>,
        changes: impl Iterator<Item = (&'a SchemaChange, Span, &'a str)>,
    ) -> Result<String> {
        let previous_schema = Arc::clone(transaction.snapshot().schema());
        let invalidation_lines = self.edit_schema(transaction, |schema| {
            for (change, span, source) in changes {
                schema_jobs::apply_schema_change(schema, graph, change, span, source)
                    .map_err(|diagnostic| diagnostics_to_error(&[diagnostic], source))?;
            }
            graph.iter().try_for_each(|graph| schema.increment_version(graph).map(drop))
        })?;
        let graphs = transaction.snapshot().schema().graphs();
        let changed_graphs = graphs.filter(|definition| {
            previous_schema.get_graph(&definition.name).is_ok_and(|old_scope| old_scope.version() != definition.version)
        });
        let lines = changed_graphs
            .map(|definition| format!("Graph {} updated to new version {}\n", definition.name, definition.version))
            .join("");
        Ok(format!(
            "{lines}{invalidation_lines}{} schema change succeeded.",
            if graph.is_some() { "Local" } else { "Global" }
        ))
    }
}

impl Session<'_> {
    pub(super) fn run_transaction<T>(&self, operation: impl FnOnce(&mut Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut transaction = self.database.store().begin_transaction(&self.context)?;
        let previous_schema = std::sync::Arc::clone(transaction.snapshot().schema());
        let result = operation(&mut transaction)?;
        self.database.record_dropped_graphs(&previous_schema, &mut transaction)?;
        transaction.commit().map(|_| result)
    }

    /// Commits `edit`, and returns one line for each definition that became invalid.
    pub(super) fn change_schema<T>(
        &self,
        source_command: SourceCommand<'_>,
        edit: impl FnOnce(&mut Schema) -> BindResult<T>,
    ) -> Result<String> {
        self.run_transaction(|transaction| {
            self.database.edit_schema(transaction, |schema| {
                edit(schema).map(drop).map_err(|diagnostic| source_command.create_error(diagnostic))
            })
        })
    }

    pub(super) fn create_type_alias(
        &self,
        name: &Name,
        ty: &TypeExpr,
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        self.change_schema(source_command, |schema| add_type_alias(schema, name, ty, source_command.source))?;
        Ok(format!("Successfully created user defined accumulators: [{}].", name.text))
    }

    pub(super) fn create_tuple(&self, tuple: &TupleDef, source_command: SourceCommand<'_>) -> Result<String> {
        self.change_schema(source_command, |schema| {
            let scope = schema.get_scope(self.graph.as_deref()).with_span(tuple.name.span)?;
            let ty = Binder::new(BindContext::without_queries(source_command.source, scope)).bind_tuple_type(tuple)?;
            schema.add_tuple(ty).with_span(tuple.name.span)
        })?;
        Ok(format!("Successfully created user defined tuples: [{}].", tuple.name.text))
    }

    pub(super) fn create_vertex_type(&self, ty: &VertexDef, source_command: SourceCommand<'_>) -> Result<String> {
        let result =
            self.change_schema(source_command, |schema| add_vertex_type(schema, None, ty, source_command.source));
        result.map_err(append_status_line(format!("Failed to create vertex types: [{}].", ty.name.text)))?;
        Ok(format!("Successfully created vertex types: [{}].", ty.name.text))
    }

    pub(super) fn create_edge_type(&self, ty: &EdgeDef, source_command: SourceCommand<'_>) -> Result<String> {
        let result =
            self.change_schema(source_command, |schema| add_edge_type(schema, None, ty, source_command.source));
        result.map_err(append_status_line(format!("Failed to create edge types: [{}].", ty.name.text)))?;
        Ok(format!("Successfully created edge types: [{}].", ty.name.text))
    }

    /// Without `type_names`, the graph includes every global type. It becomes the current graph.
    pub(super) fn create_graph(
        &mut self,
        name: &Name,
        type_names: Option<&[Name]>,
        admin: Option<&Name>,
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let add_graph = |schema: &mut Schema| {
            let global_scope = schema.get_scope(None).with_span(name.span)?;
            let global_names =
                global_scope.vertex_types().map(|ty| &ty.name).chain(global_scope.edge_types().map(|ty| &ty.name));
            let members = type_names.map_or_else(
                || global_names.map(|text| Name { text: text.clone(), span: name.span }).collect(),
                <[Name]>::to_vec,
            );
            let (edges, vertices): (Vec<_>, Vec<_>) =
                members.iter().partition(|member| global_scope.find_edge(&member.text).is_some());
            schema.create_graph(&name.text).with_span(name.span)?;
            let mut members = vertices
                .into_iter()
                .map(|type_name| (ElementKind::Vertex, type_name))
                .chain(edges.into_iter().map(|type_name| (ElementKind::Edge, type_name)));
            members.try_for_each(|(kind, member)| {
                schema_jobs::set_graph_membership(schema, &name.text, kind, member, true)
            })
        };
        let result = self.run_transaction(|transaction| {
            self.database.edit_schema(transaction, |schema| {
                add_graph(schema).map_err(|diagnostic| source_command.create_error(diagnostic))
            })?;
            admin.map_or(Ok(()), |user| oncilla_accounts::grant_graph_admin(transaction, &name.text, &user.text))
        });
        result.map_err(append_status_line(format!("The graph {} could not be created!", name.text)))?;
        self.graph = Some(name.text.clone());
        Ok(format!("The graph {} is created.", name.text))
    }

    /// The job's statements are validated when it runs, against the schema at that time.
    pub(super) fn create_schema_job(&self, job: &SchemaJob, source_command: SourceCommand<'_>) -> Result<String> {
        let name = &job.name.text;
        let result = self.run_transaction(|transaction| {
            let graph = if job.is_global { String::new() } else { self.resolve_graph(job.graph.as_ref())? };
            if Catalog::new(transaction.snapshot(), &graph).find_job(JobKind::SchemaChange, name).is_some() {
                bail_invalid!("The job '{name}' already exists.");
            }
            CatalogWriter::new(transaction, &graph).put_job(JobKind::SchemaChange, name, source_command.get_text())
        });
        result.map_err(append_status_line(format!("Failed to create schema change jobs: [{name}].")))?;
        Ok(format!("Successfully created {}schema change jobs: [{name}].", if job.is_global { "global " } else { "" }))
    }

    pub(super) fn run_schema_job(&self, name: &str, is_global: bool) -> Result<String> {
        let result = self.run_transaction(|transaction| {
            let previous_snapshot = Arc::clone(transaction.snapshot());
            let has_job =
                |graph: &str| Catalog::new(&previous_snapshot, graph).find_job(JobKind::SchemaChange, name).is_some();
            // The GLOBAL keyword disambiguates two jobs with the same name.
            let is_shadowed = is_global && has_job("");
            let graph = self.resolve_graph(None).ok().filter(|graph| !is_shadowed && has_job(graph));
            let catalog = Catalog::new(&previous_snapshot, graph.as_deref().unwrap_or_default());
            let text = catalog.get_job(JobKind::SchemaChange, name)?.source;
            let command = parse_stored_command(text)?;
            let CommandKind::CreateSchemaJob(job) = &command else {
                bail_invalid!("The stored job '{name}' is not a schema change job.")
            };
            // A type that the job names may have become global since the job was created.
            self.check_permission(&command)?;
            self.database.apply_schema_job(transaction, graph.as_deref(), job, text)
        });
        result.map_err(append_status_line(format!("SEMANTIC ERROR: Failed to run schema change job '{name}'.")))
    }

    /// Applies `changes` in one transaction, to the graph in use or else globally, without storing a job.
    ///
    /// Each change is paired with the text that it was parsed from, which is empty if it was built in code. Requires
    /// the same role as a schema change job with these changes.
    pub fn alter_schema(&self, changes: &[(SchemaChange, &str)]) -> Result<String> {
        let (role, graph) =
            self.get_schema_change_role(self.graph.is_none(), None, changes.iter().map(|(change, _)| change));
        oncilla_accounts::Principal::from_context(&self.context).require_role(role, &graph)?;
        let changes = changes.iter().map(|(change, source)| (change, Span { start: 0, end: source.len() }, *source));
        self.run_transaction(|transaction| {
            self.database.apply_schema_changes(transaction, self.graph.as_deref(), changes)
        })
    }
}
