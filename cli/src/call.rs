//! `oncilla call`

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use itertools::Itertools;
use oncilla_client::{Answer, Arguments};
use oncilla_query::Database;
use serde_json::Value as Json;

use crate::import_files::ImportFiles;
use crate::output::{self, print_to_stderr};
use crate::progress::run_with_progress_bar;
use crate::remote;

/// The name of the graph that `--edges` and `--vertices` are imported into.
const IMPORTED_GRAPH_NAME: &str = "files";

const EXAMPLES: &str = "Examples:
  oncilla call social idols fan=ann
  oncilla call social louvain result_attribute=community
  oncilla call --edges friends.csv pagerank top_k=5 --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(override_usage = "oncilla call [OPTIONS] <GRAPH> <QUERY> [NAME=VALUE]...
       oncilla call [OPTIONS] --edges <FILE> <ALGORITHM> [NAME=VALUE]...")]
pub(crate) struct Options {
    /// The graph (omitted with --edges or --vertices), an installed query or built-in algorithm, and the arguments.
    /// Repeat a name to pass a set, and specify a vertex type as NAME.type=TYPE
    #[arg(required = true, value_name = "WORD")]
    positionals: Vec<String>,
    /// The query timeout [default: the server's timeout]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    #[command(flatten)]
    output: output::Options,
    #[command(flatten)]
    remote: remote::Options,
    #[command(flatten)]
    files: ImportFiles,
}

struct CallRequest<'a> {
    graph: &'a str,
    query: &'a str,
    arguments: Vec<(&'a str, &'a str)>,
    timeout: Option<Duration>,
}

impl<'a> CallRequest<'a> {
    fn new(options: &'a Options) -> Option<Self> {
        let mut positionals = options.positionals.iter().map(String::as_str);
        let graph = if options.files.is_empty() { positionals.next()? } else { IMPORTED_GRAPH_NAME };
        let timeout = options.timeout.filter(|&seconds| seconds > 0).map(Duration::from_secs);
        Some(Self {
            graph,
            query: positionals.next()?,
            arguments: positionals.map(|positional| positional.split_once('=')).collect::<Option<_>>()?,
            timeout,
        })
    }

    fn execute_on_server(&self, remote: &remote::Options) -> Result<Answer> {
        let arguments = self
            .arguments
            .iter()
            .fold(Arguments::default(), |client_arguments, (name, value)| client_arguments.text(name, value));
        remote.connect()?.send_request(async |client| {
            let client = self.timeout.map_or_else(|| client.clone(), |timeout| client.with_timeout(timeout));
            client.call(self.graph, self.query, &arguments).await
        })
    }

    fn execute_on_files(&self, files: &ImportFiles) -> Result<Answer> {
        let (database, request, mut envelope) = (Database::in_memory(), files.to_request(self.graph)?, Vec::new());
        let values_by_name = self.arguments.iter().copied().into_group_map();
        for (name, types) in values_by_name.iter().filter_map(|(key, types)| Some((key.strip_suffix(".type")?, types)))
        {
            let (value_count, type_count) = (values_by_name.get(name).map_or(0, Vec::len), types.len());
            ensure!(
                value_count > 0 && [1, value_count].contains(&type_count),
                "{name}.type has {type_count} values, but {name} has {value_count}."
            );
        }
        let build_value = |name: &str| {
            let mut types = values_by_name.get(&*format!("{name}.type")).into_iter().flatten().cycle();
            let to_json_item =
                |&text: &&str| types.next().map_or(text.into(), |ty| serde_json::json!({"id": text, "type": ty}));
            values_by_name[name].iter().map(to_json_item).exactly_one().unwrap_or_else(Iterator::collect::<Json>)
        };
        let names = values_by_name.keys().filter(|name| !name.ends_with(".type"));
        let arguments = oncilla_query::Arguments::named(names.map(|&name| (name, build_value(name))));
        let plan = run_with_progress_bar(|context| database.plan_import(&request, context))?;
        plan.notices.iter().for_each(print_to_stderr);
        let reports = run_with_progress_bar(|context| database.import(&plan, context))?;
        reports.iter().filter(|report| report.count_errors() > 0).for_each(print_to_stderr);
        let query_result = run_with_progress_bar(|context| {
            let context = self.timeout.map_or_else(|| context.clone(), |timeout| context.with_timeout(timeout));
            database.call(self.graph, self.query, &arguments, &context)
        })?;
        query_result.write_envelope(&mut envelope);
        Ok(serde_json::from_slice(&envelope)?)
    }
}

pub(crate) fn run_call_command(options: &Options) -> Result<ExitCode> {
    let Some(call_request) = CallRequest::new(options) else {
        clap::Error::raw(
            ErrorKind::InvalidValue,
            "expected a graph or --edges FILE, then a query, then NAME=VALUE arguments\n",
        )
        .exit()
    };
    options.files.check_flags_apply()?;
    let query_result = if options.files.is_empty() {
        call_request.execute_on_server(&options.remote)
    } else {
        call_request.execute_on_files(&options.files)
    };
    options.output.resolve_format().print_query_result(&query_result?)?;
    Ok(ExitCode::SUCCESS)
}
