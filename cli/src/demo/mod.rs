//! `oncilla demo`: loads, queries and analyzes Zachary's karate club on an in-process server.

use std::io::{self, Write, stdout};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use oncilla_client::{Arguments, Client, Script, Upload};
use oncilla_query::{Database, FileAccess};
use serde_json::Value as Json;
use tokio::net::TcpListener;

use crate::runtime::{create_runtime, create_shutdown_signal};

/// W. W. Zachary, "An information flow model for conflict and fission in small groups" (1977).
const MEMBERS: &str = include_str!("members.csv");
const TIES: &str = include_str!("ties.csv");
const SCRIPT: &str = include_str!("karate.gsql");

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Keep the server running after the demo, to query the graph
    #[arg(long)]
    serve: bool,
    /// The port to listen on with --serve
    #[arg(long, default_value_t = 14240, requires = "serve")]
    port: u16,
}

pub(crate) fn run_demo_command(options: &Options) -> Result<ExitCode> {
    let (runtime, port) = (create_runtime()?, if options.serve { options.port } else { 0 });
    let listener = runtime
        .block_on(TcpListener::bind(("127.0.0.1", port)))
        .with_context(|| format!("cannot listen on port {port}"))?;
    let url = format!("http://{}", listener.local_addr()?);
    let (database, shutdown_signal) = (
        Arc::new(Database::in_memory().with_files(FileAccess::Disabled)),
        runtime.block_on(async { create_shutdown_signal() })?,
    );
    let server =
        runtime.spawn(oncilla_server::serve(listener, database, oncilla_server::Options::default(), shutdown_signal));
    runtime.block_on(run_demo_steps(&Client::new(&url)?))?;
    if options.serve {
        writeln!(
            stdout(),
            "\nThe server runs until Ctrl-C. Try:\n\n  curl '{url}/restpp/query/karate/closest?member=0'"
        )?;
        runtime.block_on(server)??;
    }
    Ok(ExitCode::SUCCESS)
}

async fn run_demo_steps(client: &Client) -> Result<()> {
    let run_script = async |text| client.script(&Script::new(text)).await?.into_result();
    let upload_csv = async |file, csv: &'static str| {
        client.upload("karate", &Upload::new("load_club", file), csv.as_bytes()).await.map(|report| report.valid_lines)
    };
    let call_query = async |name, arguments| client.call("karate", name, &arguments).await;
    let create_arguments = Arguments::default;
    let create_weighted_arguments = || create_arguments().set("weight_attribute", "weight");

    writeln!(stdout(), "Zachary's karate club (W. W. Zachary, 1977) split in two. Who went with whom?\n")?;
    run_script(SCRIPT).await?;
    let (member_count, tie_count) = (upload_csv("members", MEMBERS).await?, upload_csv("ties", TIES).await?);
    let hidden_count: u32 = call_query("hide_clubs", create_arguments().set("every", 4)).await?.get("hidden")?;
    writeln!(
        stdout(),
        "1. Loaded {member_count} members and {tie_count} ties, and hid the club of {hidden_count} members."
    )?;

    writeln!(stdout(), "\n2. A GSQL query over HTTP: who shares the most friends with member 0?")?;
    print_table(&call_query("closest", create_arguments().text("member", "0")).await?.get("closest")?)?;

    let create_labeled_arguments = || create_weighted_arguments().set("label", "known_club");
    let validation = call_query("knn_cosine_cv", create_labeled_arguments().set("min_k", 1).set("max_k", 7)).await?;
    let (accuracies, best_k): (Vec<Json>, u32) = (validation.get("@@correct_rate_list")?, validation.get("best_k")?);
    writeln!(stdout(), "\n3. Cross-validating kNN on the members whose club is known. The best k is {best_k}.")?;
    print_table(
        &accuracies.iter().zip(1..).map(|(accuracy, k)| serde_json::json!({"k": k, "accuracy": accuracy})).collect(),
    )?;

    call_query("knn_cosine_all", create_labeled_arguments().set("top_k", best_k).set("result_attribute", "predicted"))
        .await?;
    call_query("pagerank", create_arguments().set("result_attribute", "rank")).await?;
    call_query("louvain", create_weighted_arguments().set("result_attribute", "community")).await?;
    writeln!(stdout(), "\n4. kNN, PageRank and Louvain wrote their results back. A query reads them again.")?;
    run_script(include_str!("report.gsql")).await?;
    let report = call_query("report", create_arguments()).await?;
    for (title, key) in [
        ("The hidden clubs", "predictions"),
        ("The most central members", "leaders"),
        ("The communities", "communities"),
    ] {
        writeln!(stdout(), "\n{title}:")?;
        print_table(&report.get(key)?)?;
    }
    Ok(())
}

/// Prints `rows`, an array of objects, as a table.
fn print_table(rows: &Json) -> io::Result<()> {
    let format_cell = |value: &Json| match value {
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => format!("{:.3}", number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    };
    let rows: Vec<_> = rows.as_array().into_iter().flatten().filter_map(Json::as_object).collect();
    let columns: Vec<_> = rows.iter().take(1).flat_map(|row| row.keys().map(String::as_str)).collect();
    writeln!(
        stdout(),
        "{}",
        crate::output::render_table(&columns, rows.iter().map(|row| row.values().map(format_cell).collect()))
    )
}
