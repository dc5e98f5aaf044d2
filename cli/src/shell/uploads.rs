//! `RUN LOADING JOB` on client-side files.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use oncilla_client::{LoadOptions, Upload};
use oncilla_query::load::{JobInput, RunFlags, expand_path, list_job_inputs};
use oncilla_query::syntax::ast::Setting;

use super::session::Session;
use crate::upload;

impl Session {
    /// Uploads the files of `job` in one transaction. Returns false if none is local, so the server must read them.
    pub(super) fn upload_job_files(&mut self, job: &str, flags: &[Setting], options: &[Setting]) -> Result<bool> {
        let graph = self.resolve_graph_name()?.context("No graph is in use. Start with USE GRAPH.")?;
        let job_source = self.remote.send_request(async |client| client.loading_job(&graph, job).await)?;
        let (inputs, is_trusted_job) =
            (list_job_inputs(&job_source, options)?, self.created_jobs.contains(&job_source));
        let local_paths = inputs.iter().map(|input| self.resolve_local_path(input, is_trusted_job)).collect_vec();
        if local_paths.iter().all(Option::is_none) {
            return Ok(false);
        }
        let RunFlags { is_dry_run, line_range, max_error_count, max_rejected_percent } =
            RunFlags::from_settings(flags)?;
        let load_options = LoadOptions { is_dry_run, lines: line_range, max_error_count, max_rejected_percent };
        let mut files = Vec::new();
        for (input, local_path) in inputs.iter().zip(local_paths) {
            let local_path = local_path.ok_or_else(|| {
                anyhow!("The file {} does not exist locally, but other files of the job do.", input.path)
            })?;
            let JobInput { variable, overrides, .. } = input;
            let (separator, line_end) = (overrides.separator.clone(), overrides.line_end.clone());
            let upload = Upload { separator, line_end, header: overrides.has_header, ..Upload::new(job, variable) };
            files.extend(expand_path(&local_path)?.into_iter().map(|path| (upload.clone(), path)));
        }
        for report in upload::upload_files(&mut self.remote, &graph, job, &load_options, files)? {
            self.print_message(&report)?;
        }
        self.print_message(&format!("LOAD SUCCESSFUL for loading jobid: {graph}.{job}"))?;
        Ok(true)
    }

    /// A job that another user created could name any private file, so it is restricted to non-hidden files under the
    /// script's directory or `sys.data_root`.
    fn resolve_local_path(&self, input: &JobInput, is_trusted_job: bool) -> Option<PathBuf> {
        let data_root = self.settings.get("sys.data_root").map_or("", String::as_str);
        let path =
            self.get_script_directory().join(input.path.replace("$sys.data_root", data_root)).canonicalize().ok()?;
        let is_visible_under = |directory: PathBuf| {
            let relative_path =
                directory.canonicalize().ok().and_then(|directory| Some(path.strip_prefix(directory).ok()?.to_owned()));
            relative_path
                .is_some_and(|relative_path| !relative_path.iter().any(|name| name.to_string_lossy().starts_with('.')))
        };
        (is_trusted_job
            || input.is_from_using_clause
            || is_visible_under(self.get_script_directory())
            || is_visible_under(self.get_script_directory().join(data_root)))
        .then_some(path)
    }
}
