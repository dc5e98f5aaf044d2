//! The entry points of loading, import, upsert and export: each authorizes the request, and then calls `oncilla-io`.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use oncilla_accounts::{GLOBAL, Principal, Role};
use oncilla_exec::{ExecutionContext, UpsertPrecondition};
use oncilla_gsql::parse_stored_command;
use oncilla_io::export::{Export, Format};
use oncilla_io::load::import::{ImportPlan, ImportRequest};
use oncilla_io::load::{FileReport, FormatOverrides, RunFlags, UploadedFile, expand_path};
use oncilla_io::{UpsertReport, upsert_json};
use oncilla_storage::{Change, Context, Result, Schema, bail_invalid};
use oncilla_syntax::ast::{CommandKind, Setting};

use crate::Database;
use crate::catalog::jobs::bind_stored_job;
use crate::catalog::{Catalog, CatalogWriter, JobKind};

impl Database {
    /// Runs the statements of the loading job `job` that read the file variable `file` on `input`.
    pub fn load(
        &self,
        graph: &str,
        job: &str,
        file: &str,
        input: impl Read + Send,
        overrides: &FormatOverrides,
        context: &Context,
    ) -> Result<FileReport> {
        let (variable, overrides) = (file.to_owned(), overrides.clone());
        let file = UploadedFile { variable, overrides, should_detect_header: true, content: Box::new(input) };
        Ok(self.load_files(graph, job, vec![file], &RunFlags::default(), context)?.remove(0))
    }

    /// Loads `files` in order and in one transaction, and returns a report for each.
    pub fn load_files(
        &self,
        graph: &str,
        job: &str,
        files: Vec<UploadedFile<'_>>,
        flags: &RunFlags,
        context: &Context,
    ) -> Result<Vec<FileReport>> {
        let context = &self.authorize(context, graph)?;
        flags.check_ranges()?;
        let snapshot = self.snapshot();
        let execution_context = ExecutionContext::new(self, &snapshot, graph, context);
        bind_stored_job(&snapshot, graph, job)?.load_uploads(files, flags, execution_context, self.store())
    }

    /// Runs `RUN LOADING JOB`. `resolve_path` resolves a path relative to the script.
    pub(crate) fn run_loading_job(
        &self,
        graph: &str,
        name: &str,
        flags: &RunFlags,
        options: &[Setting],
        resolve_path: &dyn Fn(&str) -> Result<PathBuf>,
        context: &Context,
    ) -> Result<Vec<FileReport>> {
        let snapshot = self.snapshot();
        // A directory or a pattern may match a symbolic link that points outside the permitted directory.
        let list_files = |path: &str| {
            let resolve_match =
                |path: &PathBuf| self.get_file_scope(&snapshot, graph, context)?.resolve_path(&path.to_string_lossy());
            expand_path(&resolve_path(path)?)?.iter().map(resolve_match).collect()
        };
        let execution_context = ExecutionContext::new(self, &snapshot, graph, context);
        bind_stored_job(&snapshot, graph, name)?.load_paths(options, list_files, flags, execution_context, self.store())
    }

    /// Reads the files of `request`, and infers a schema and a loading job for them. Changes nothing.
    pub fn plan_import<'a>(&self, request: &ImportRequest<'a>, context: &Context) -> Result<ImportPlan<'a>> {
        let snapshot = self.snapshot();
        check_permission(snapshot.schema(), &request.graph, &self.attach_principal(context))?;
        let has_job = |name: &str| Catalog::new(&snapshot, &request.graph).find_job(JobKind::Loading, name).is_some();
        ImportPlan::infer(request, &snapshot, &has_job, context)
    }

    /// Creates the schema and the job of `plan`, and loads its files, in one transaction. Other writers wait meanwhile.
    /// Fails if the schema has changed since [`Database::plan_import`].
    pub fn import(&self, plan: &ImportPlan<'_>, context: &Context) -> Result<Vec<FileReport>> {
        let (script, graph) = (&plan.script, &*plan.script.graph);
        let changed_graph = if plan.has_global_type_change { GLOBAL } else { graph };
        check_permission(&plan.schema, changed_graph, &self.attach_principal(context))?;
        let mut transaction = self.store().begin_transaction(context)?;
        if !Arc::ptr_eq(transaction.snapshot().schema(), &plan.schema) {
            bail_invalid!("The schema changed while the files were read. Nothing was loaded; import them again.");
        }
        if script.creates_graph {
            let mut schema = Schema::clone(&plan.schema);
            schema.create_graph(graph)?;
            transaction.apply(Change::Schema(schema.into()))?;
        }
        if let Some(text) = script.format_schema_job()
            && let CommandKind::CreateSchemaJob(job) = parse_stored_command(&text)?
        {
            self.apply_schema_job(&mut transaction, Some(graph), &job, &text)?;
        }
        CatalogWriter::new(&mut transaction, graph).put_job(
            JobKind::Loading,
            &script.job_name,
            &script.format_loading_job(),
        )?;
        let snapshot = Arc::clone(transaction.snapshot());
        let job = bind_stored_job(&snapshot, graph, &script.job_name)?;
        let reports =
            plan.load_files(&job, ExecutionContext::new(self, &snapshot, graph, context), &mut transaction)?;
        transaction.commit().map(|_| reports)
    }

    /// Writes the vertices and edges of `{"vertices": ..., "edges": ...}` in one transaction.
    pub fn upsert(
        &self,
        graph: &str,
        json: &[u8],
        precondition: UpsertPrecondition,
        context: &Context,
    ) -> Result<UpsertReport> {
        upsert_json(self.store(), graph, json, precondition, &self.authorize(context, graph)?)
    }

    /// Prepares the export of the latest snapshot of `graph`.
    pub fn export(&self, graph: &str, format: Format, context: &Context) -> Result<Export> {
        self.authorize(context, graph)?;
        Export::new(self.snapshot(), graph, format, context)
    }
}

/// Changing a graph's schema requires its admin role, and creating a graph requires the global admin role.
fn check_permission(schema: &Schema, graph: &str, context: &Context) -> Result<()> {
    Principal::from_context(context)
        .require_role(Role::Admin, if schema.get_graph(graph).is_ok() { graph } else { GLOBAL })
}
