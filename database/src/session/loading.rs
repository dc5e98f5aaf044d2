//! Commands that create and run loading jobs.

use itertools::Itertools;
use oncilla_io::load::{self, Job, RunFlags};
use oncilla_storage::{Result, bail_invalid};
use oncilla_syntax::ast::{LoadingJob, Setting};

use super::schema::append_status_line;
use super::{Session, SourceCommand};
use crate::catalog::{Catalog, CatalogWriter, JobKind};

impl Session<'_> {
    pub(super) fn create_loading_job(&self, job: &LoadingJob, source_command: SourceCommand<'_>) -> Result<String> {
        let name = &job.name.text;
        let result = self.resolve_graph(job.graph.as_ref()).and_then(|graph| {
            self.run_transaction(|transaction| {
                if !self.should_replace_jobs
                    && Catalog::new(transaction.snapshot(), &graph).find_job(JobKind::Loading, name).is_some()
                {
                    bail_invalid!("The job '{name}' already exists.");
                }
                Job::new(job, transaction.snapshot().schema().get_graph(&graph)?, source_command.source)
                    .map_err(|diagnostic| source_command.create_error(diagnostic))?;
                CatalogWriter::new(transaction, &graph).put_job(JobKind::Loading, name, source_command.get_text())
            })
        });
        result.map_err(append_status_line(format!("Failed to create loading jobs: [{name}].")))?;
        Ok(format!("Successfully created loading jobs: [{name}]."))
    }

    pub(super) fn run_loading_job(&self, name: &str, flags: &[Setting], options: &[Setting]) -> Result<String> {
        let (graph, flags) = (self.resolve_graph(None)?, RunFlags::from_settings(flags)?);
        if self.is_check_only {
            let snapshot = self.database.snapshot();
            let job = Catalog::new(&snapshot, &graph).get_job(JobKind::Loading, name)?;
            return load::list_job_inputs(job.source, options).map(|_| String::new());
        }
        let file_scope = self.database.get_file_scope(&self.database.snapshot(), &graph, &self.context)?;
        let resolve_path = |path: &str| {
            file_scope.resolve_path(
                &self.script_stack.resolve_path(path.replace("$sys.data_root", &self.data_root)).to_string_lossy(),
            )
        };
        let reports = self.database.run_loading_job(&graph, name, &flags, options, &resolve_path, &self.context)?;
        Ok(format!("{}\nLOAD SUCCESSFUL for loading jobid: {graph}.{name}", reports.iter().join("\n")))
    }
}
