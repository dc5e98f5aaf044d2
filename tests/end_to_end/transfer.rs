//! `import`, `export` and `call --edges`, on a server and without one.

use std::fs;
use std::path::Path;

use serde_json::{Value as Json, json};

use crate::support::{Server, create_oncilla_command, run_command};

/// The standard output of a command that must succeed.
fn run_successfully(directory: &Path, line: &str) -> String {
    let (has_succeeded, stdout, stderr) =
        run_command(create_oncilla_command().current_dir(directory).args(line.split(' ')));
    assert!(has_succeeded, "{line}: {stderr}");
    stdout
}

fn create_input_files() -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("calls")).unwrap();
    for (name, text) in [
        ("calls/1.csv", "from,to\n007,bob\n"),
        ("calls/2.csv", "from,to\n007,bob\ncy,bob\n"),
        ("people.csv", "Name;Age\nbob;41\n"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

#[test]
fn server_and_data_directory_export_identically() {
    let (server, directory) = (Server::start_in_memory(), create_input_files());
    let (run_cli, url) = (|line: &str| run_successfully(directory.path(), line), &server.url);
    let script = run_cli(&format!("import g --edges calls --dry-run --url {url}"));
    assert!(script.contains("DISCRIMINATOR(file STRING, line INT)"), "{script}");
    assert_eq!(server.fetch_envelope("GET", "/gsql/v1/schema/graphs", "")["graphs"], json!([]));
    for (target_flags, output_directory) in [(format!("--url {url}"), "remote"), ("--data-dir data".into(), "local")] {
        assert_eq!(run_cli(&format!("import g --edges calls {target_flags}")), script);
        run_cli(&format!("import g --vertices people.csv {target_flags}"));
        run_cli(&format!("export g -o {output_directory} {target_flags}"));
    }
    let read_file = |name: &str| fs::read_to_string(directory.path().join(name)).unwrap();
    assert_eq!(read_file("remote/Node.csv"), "id,age\n\"007\",0\n\"bob\",41\n\"cy\",0\n");
    assert_eq!(read_file("remote/calls.csv").lines().count(), 4);
    for name in ["Node.csv", "calls.csv", "load.gsql"] {
        assert_eq!(read_file(&format!("remote/{name}")), read_file(&format!("local/{name}")));
    }
    assert!(run_cli("run remote/load.gsql").contains("calls: valid 3"));
    let second_export = create_oncilla_command()
        .current_dir(directory.path())
        .args(["export", "g", "-o", "remote", "--url", url])
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&second_export.stderr).contains("not empty"));

    run_cli(&format!("call g pagerank result_attribute=rank --url {url}"));
    let (status, lines) = server.send("GET", "/api/export/g?type=Node&format=jsonl", &[], "");
    let first_row: Json = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert!(status == 200 && first_row["id"] == "007" && first_row["rank"].as_f64() > Some(0.0), "{lines}");
    assert_eq!(server.send("GET", "/api/export/g?type=Nod", &[], "").0, 400);
}

#[test]
fn algorithm_runs_on_files_without_server() {
    let table =
        run_successfully(create_input_files().path(), "call --edges calls/*.csv pagerank top_k=1 --format table");
    assert!(table.contains("bob") && !table.contains("007"), "{table}");
}

#[test]
fn import_uses_requested_type_names() {
    let (server, directory) = (Server::start_in_memory(), create_input_files());
    for target_flags in [format!("--url {}", server.url), "--data-dir data".into()] {
        let script = run_successfully(
            directory.path(),
            &format!("import g --edges calls --vertex-type Person --edge-type Rang {target_flags}"),
        );
        assert!(script.contains("EDGE Rang (FROM Person, TO Person"), "{script}");
        let script = run_successfully(
            directory.path(),
            &format!("import g --vertices people.csv --vertex-type Person {target_flags}"),
        );
        assert!(script.contains("ALTER VERTEX Person ADD ATTRIBUTE (age INT)"), "{script}");
        for (flags, expected) in [
            ("--edge-type Person", "Invalid type name 'Person'"),
            ("--edge-type a)b", "Invalid type name 'a)b'"),
            ("--vertex-type Phone", "more type names than files"),
        ] {
            let line = format!("import g --edges calls/1.csv {flags} {target_flags}");
            let (has_succeeded, _, stderr) =
                run_command(create_oncilla_command().current_dir(&directory).args(line.split(' ')));
            assert!(!has_succeeded && stderr.contains(expected), "{line}: {stderr}");
        }
    }
}

#[test]
fn upload_names_a_literal_path_by_its_index_and_reports_zero_counters() {
    let server = Server::start_with_club();
    server.run_gsql(r#"CREATE LOADING JOB j { LOAD "rooms.csv" TO VERTEX Room VALUES ($0, _) WHERE $0 != "2"; }"#);
    let url = "/restpp/ddl/club?tag=j&filename=__GSQL_FILENAME_0__";
    assert_eq!(server.fetch_envelope("POST", &format!("{url}&max_num_error=0"), "1\nx")["error"], true);
    let statistics = server.fetch_results("POST", url, "1\n2")[0]["statistics"].take();
    assert_eq!(["validLine", "notEnoughToken", "failedConditionLine"].map(|key| &statistics[key]), [2, 0, 1]);
    assert_eq!(["validObject", "invalidAttribute"].map(|key| &statistics["vertex"][0][key]), [1, 0]);
    let conflicting_options_url = "/restpp/graph/club?new_vertex_only=true&update_vertex_only=true";
    assert!(
        server.fetch_envelope("POST", conflicting_options_url, "{}")["message"]
            .as_str()
            .unwrap()
            .contains("exclude each other")
    );
}
