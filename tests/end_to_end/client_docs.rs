//! Runs the examples of the HTTP and command-line pages. `UPDATE_DOCS=1` rewrites the route table.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use itertools::Itertools;
use serde_json::Value as Json;

use crate::openapi_validator::OpenApiValidator;
use crate::support::{Server, create_oncilla_command, run_command};

const GENERATED_MARKER: &str =
    "<!-- From here on, this page is generated: UPDATE_DOCS=1 cargo test --test end_to_end -->";

fn read_page(name: &str) -> (PathBuf, String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    (path.clone(), fs::read_to_string(path).unwrap())
}

/// The kind and the text of each block of code.
fn parse_code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

/// An `http` block is a request, and a `json` block holds keys of the preceding response.
#[test]
fn http_examples_match_documented_responses() {
    let (api, mut response, mut comparison_count) = (OpenApiValidator::new(Server::start_in_memory()), Json::Null, 0);
    for (kind, block) in parse_code_blocks(&read_page("http.md").1) {
        if kind == "http" {
            response = api.send(&block.trim_end().replacen("\n\n", " ", 1), &[]);
        } else if kind == "json" {
            for (key, expected) in serde_json::from_str::<serde_json::Map<_, _>>(block).unwrap() {
                assert_eq!(response[&key], expected, "{response}");
                comparison_count += 1;
            }
        }
    }
    assert!(comparison_count > 0);
}

#[test]
fn route_table_is_current() {
    let ((path, text), description) =
        (read_page("http.md"), Server::start_in_memory().fetch_envelope("GET", "/openapi.json", ""));
    let static_routes =
        description["paths"].as_object().unwrap().iter().filter(|(_, path_item)| path_item.get("parameters").is_none());
    let operations = static_routes.flat_map(|(path, path_item)| {
        path_item.as_object().unwrap().iter().map(move |method_entry| (path, method_entry))
    });
    let mut generated_page = format!(
        "{}{GENERATED_MARKER}\n\n| Route | Options | What it does |\n|---|---|---|\n",
        text.split_once(GENERATED_MARKER).unwrap().0
    );
    for ((path, summary), group) in
        &operations.chunk_by(|(path, (_, operation))| (*path, operation["summary"].as_str().unwrap()))
    {
        let group = group.map(|(_, method_entry)| method_entry).collect_vec();
        let options =
            group[0].1["parameters"].as_array().into_iter().flatten().filter(|parameter| parameter["in"] == "query");
        let options = options.map(|parameter| format!("`{}`", parameter["name"].as_str().unwrap())).join(" ");
        let methods = group.iter().map(|(method, _)| method.to_uppercase()).join(", ");
        generated_page += &format!("| {methods} `{path}` | {options} | {summary} |\n");
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, generated_page).unwrap();
    } else {
        assert!(text == generated_page, "http.md is out of date. Run the tests with UPDATE_DOCS=1.");
    }
}

/// A block whose kind has a second word is a file of that name, and a `console` block has commands with their output.
#[test]
fn command_line_examples_match_documented_output() {
    let (server, directory, mut comparison_count) = (Server::start_in_memory(), tempfile::tempdir().unwrap(), 0);
    let binary_directory = Path::new(create_oncilla_command().get_program()).parent().unwrap().display().to_string();
    for (kind, block) in parse_code_blocks(&read_page("command-line.md").1) {
        if let Some((_, name)) = kind.split_once(' ') {
            fs::write(directory.path().join(name), block).unwrap();
        }
        for example in format!("\n{block}").split("\n$ ").skip(1).filter(|_| kind == "console") {
            let (line, expected) = example.split_once('\n').unwrap();
            let mut shell = Command::new("sh");
            shell.args(["-c", line]).current_dir(&directory).env("ONCILLA_URL", &server.url);
            let (has_succeeded, stdout, stderr) =
                run_command(shell.env("PATH", format!("{binary_directory}:{}", env::var("PATH").unwrap())));
            assert!(has_succeeded && stdout.trim_end() == expected.trim_end(), "{line}\n{stdout}{stderr}");
            comparison_count += 1;
        }
    }
    assert!(comparison_count > 0);
}
