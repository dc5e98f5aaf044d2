//! `oncilla algorithms`

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use itertools::Itertools;
use oncilla_query::Error;
use oncilla_query::algorithms::{Parameter, Signature, find_signature, iter_signatures};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The algorithm to describe. If omitted, all algorithms are listed
    name: Option<String>,
}

pub(crate) fn run_algorithms_command(options: &Options) -> Result<ExitCode> {
    let create_unknown_algorithm_error = |name| {
        Error::invalid(format!("Unknown algorithm '{name}'."))
            .with_suggestion(name, iter_signatures().map(|signature| signature.name))
    };
    let text = match &options.name {
        Some(name) => format_algorithm_help(find_signature(name).ok_or_else(|| create_unknown_algorithm_error(name))?),
        None => format_algorithm_list(),
    };
    writeln!(std::io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}

fn format_algorithm_list() -> String {
    let width = iter_signatures().map(|signature| signature.name.len()).max().unwrap_or_default();
    let format_section = |category| {
        let signatures = iter_signatures().filter(|signature| signature.category == category);
        format!(
            "{category:?}\n{}",
            signatures.map(|signature| format!("  {:width$}  {}", signature.name, signature.help)).join("\n")
        )
    };
    iter_signatures()
        .map(|signature| signature.category)
        .sorted_by_key(|&category| category as u8)
        .dedup()
        .map(format_section)
        .join("\n\n")
}

fn format_algorithm_help(signature: &Signature) -> String {
    let Signature { name, help, parameters, .. } = signature;
    let format_row = |parameter: &Parameter| {
        [parameter.name, &parameter.get_type().to_string(), parameter.default.unwrap_or_default(), parameter.help]
            .map(str::to_owned)
            .to_vec()
    };
    let table =
        crate::output::render_table(&["Parameter", "Type", "Default", "Meaning"], parameters.iter().map(format_row));
    format!("{name}: {help}\n\n{table}\n\nRun it with: oncilla call GRAPH {name} NAME=VALUE...")
}
