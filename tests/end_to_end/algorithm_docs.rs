//! The examples in `docs/algorithms` run, and return the documented results.

use std::fs;
use std::path::Path;

use serde_json::Value as Json;

use crate::support::{Server, is_approximately_equal};

fn start_town_server() -> Server {
    let server = Server::start_in_memory();
    server.run_gsql(include_str!("../../examples/algorithms/town.gsql"));
    server
}

#[test]
fn examples_match_documented_results() {
    let mut comparison_count = 0;
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/algorithms")).unwrap() {
        let (server, path, mut output) = (start_town_server(), page.unwrap().path(), String::new());
        for block in fs::read_to_string(&path).unwrap().split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("gsql", script) if script.starts_with("CREATE") => output = server.run_gsql(script),
                ("gsql", script) => output = server.run_gsql(&format!("USE GRAPH town\n{script}")),
                ("json", expected) => {
                    let actual: Json = serde_json::from_str(output.lines().last().unwrap()).unwrap();
                    assert!(
                        is_approximately_equal(&actual["results"], &serde_json::from_str(expected).unwrap()),
                        "{path:?}: {actual}"
                    );
                    comparison_count += 1;
                }
                _ => {}
            }
        }
    }
    assert!(comparison_count > 0);
}

#[test]
fn filters_are_gsql_conditions() {
    let server = start_town_server();
    let get_counts = |filters: &str| {
        let summary = &server.get(&format!("/restpp/query/town/graph_summary?{filters}"))[0]["summary"];
        ["vertices", "edges"].map(|key| summary[key].as_i64().unwrap())
    };
    assert_eq!(get_counts(""), [10, 26]);
    assert_eq!(get_counts("edge_filter=e.since%3C2005"), [10, 5]);
    assert_eq!(get_counts("vertex_filter=v.club==%22chess%22&edge_filter=e.type==%22Follows%22"), [3, 3]);
    let error = server.fetch_envelope("GET", "/restpp/query/town/wcc?vertex_filter=v.clubs==1", "");
    assert!(error["message"].as_str().unwrap().starts_with("Parameter 'vertex_filter'"), "{error}");
}
