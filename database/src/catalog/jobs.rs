//! Binds stored loading jobs.

use oncilla_gsql::{diagnostics_to_error, parse_stored_command};
use oncilla_io::load::Job;
use oncilla_storage::{Result, Snapshot, bail_invalid};
use oncilla_syntax::ast::CommandKind;

use super::{Catalog, DependentEntry, JobKind};

pub(crate) fn bind_stored_job(snapshot: &Snapshot, graph: &str, name: &str) -> Result<Job> {
    let scope = snapshot.schema().get_graph(graph)?;
    let entry = DependentEntry::LoadingJob(Catalog::new(snapshot, graph).get_job(JobKind::Loading, name)?);
    entry.check_dependencies(scope)?;
    let source = entry.source();
    let CommandKind::CreateLoadingJob(job) = parse_stored_command(source)? else {
        bail_invalid!("The stored job '{name}' is not a loading job.")
    };
    Job::new(&job, scope, source).map_err(|diagnostic| {
        diagnostics_to_error(&[diagnostic], source)
            .with_context(format_args!("The stored loading job '{name}' is invalid; drop it and create it again"))
    })
}
