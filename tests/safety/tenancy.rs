//! No data leaks between graphs or users, and a failed query leaves files unchanged.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use itertools::Itertools;
use oncilla_query::accounts::Principal;
use oncilla_query::{Arguments, Context, Database, ErrorKind, FileAccess, UpsertPrecondition};
use serde_json::json;
use tempfile::tempdir;

use crate::server::*;

/// Returns the server, an admin of all graphs, and `ann`, who is an admin of G only.
fn start_server(directory: &Path) -> (Server, Client, Client) {
    let server = Server::with_graph(directory, &[]);
    server.expect_output(
        "CREATE USER -u root -p r CREATE USER -u ann -p a GRANT ROLE admin ON GRAPH G TO ann",
        "granted",
    );
    let (root, ann) = (server.with_credentials("root", "r"), server.with_credentials("ann", "a"));
    (server, root, ann)
}

fn read_lines(client: &Client, path: &str) -> Response {
    client.interpret(&format!(
        r#"ListAccum<INT> @@lines; @@lines = {{LOADACCUM("{path}", $0, ",", false)}}; PRINT @@lines;"#
    ))
}

#[test]
fn graph_user_reaches_only_the_graph_subdirectory() {
    let directory = tempdir().unwrap();
    let (_server, root, ann) = start_server(directory.path());
    let files_directory = directory.path().join("oncilla-data/files");
    root.interpret(r#"FILE f ("secret.csv"); f.println(7, 8);"#).expect_results();
    ann.expect_output(r#"USE GRAPH G RUN LOADING JOB edges USING f="*""#, "No file matches");
    std::os::unix::fs::symlink(files_directory.join("secret.csv"), files_directory.join("G/link.csv")).unwrap();
    for path in ["../secret.csv", "link.csv", ".*/s*", files_directory.join("secret.csv").to_str().unwrap()] {
        ann.expect_output(&format!(r#"USE GRAPH G RUN LOADING JOB edges USING f="{path}""#), "--files-dir");
        read_lines(&ann, path).assert_error(200, "--files-dir");
        ann.interpret(&format!(r#"FILE f ("{path}"); f.println(1);"#)).assert_error(200, "--files-dir");
        ann.interpret(&format!(r#"PRINT 1 TO_CSV "{path}";"#)).assert_error(200, "--files-dir");
        ann.get(&format!("/restpp/query/G/pagerank?file_path={path}")).assert_error(200, "--files-dir");
    }
    ann.expect_output(r#"USE GRAPH G RUN LOADING JOB edges USING f="*.csv""#, "--files-dir");
    ann.interpret(r#"FILE f ("secret.csv"); f.println(1, 2);"#).expect_results();
    assert_eq!(read_lines(&ann, "secret.csv").expect_results(), json!([{"@@lines": [1]}]));
    assert_eq!(read_lines(&root, "G/secret.csv").expect_results(), json!([{"@@lines": [1]}]));
    assert_eq!(fs::read_to_string(files_directory.join("secret.csv")).unwrap(), "7,8\n");
    for (path, expected) in [("..", 0o700), (".", 0o700), ("G", 0o700), ("secret.csv", 0o600), ("G/secret.csv", 0o600)]
    {
        assert_eq!(files_directory.join(path).metadata().unwrap().permissions().mode() & 0o777, expected, "{path}");
    }
    ann.get("/metrics?graph=G").assert_error(200, "Unknown option 'graph'");
}

#[test]
fn recreated_graph_inherits_no_files_or_results() {
    let directory = tempdir().unwrap();
    let (_server, root, ann) = start_server(directory.path());
    ann.interpret(r#"FILE f ("old.csv"); f.println(1);"#).expect_results();
    root.with_header("GSQL-ASYNC", "true").get("/restpp/query/G/pagerank").expect_results();
    assert_eq!(ann.get("/restpp/query_status").expect_results().as_array().unwrap().len(), 1);
    root.expect_output(&format!("DROP ALL {GRAPH} GRANT ROLE admin ON GRAPH G TO ann"), "granted");
    read_lines(&ann, "old.csv").assert_error(200, "G.2/old.csv");
    assert_eq!(ann.get("/restpp/query_status").expect_results(), json!([]));
    assert_eq!(read_lines(&root, "G/old.csv").expect_results(), json!([{"@@lines": [1]}]));
}

#[test]
fn recreated_user_inherits_no_results() {
    let directory = tempdir().unwrap();
    let (server, root, ann) = start_server(directory.path());
    let async_response = ann.with_header("GSQL-ASYNC", "true").interpret("PRINT 42 AS n;").to_json();
    let path = format!("/restpp/query_result?requestid={}", async_response["request_id"].as_str().unwrap());
    root.expect_output("ALTER PASSWORD -u ann -p b", "changed");
    let ann = server.with_credentials("ann", "b");
    wait_until(|| ann.get(&path).to_json()["results"] == json!([{"n": 42}]));
    root.expect_output("DROP USER ann CREATE USER -u ann -p b", "created");
    ann.get(&path).assert_error(200, "No asynchronous request");
    assert_eq!(ann.get("/restpp/query_status").expect_results(), json!([]));
}

#[test]
fn missing_principal_is_admin_only_when_embedded() {
    let database = Database::in_memory();
    database.session().execute(GRAPH).unwrap();
    database.call("G", "wcc", &Arguments::default(), &Context::default()).unwrap();

    let (database, context) = (database.with_principal_required(), Context::default());
    for error in [
        database.session().execute("DROP ALL").unwrap_err(),
        database.call("G", "wcc", &Arguments::default(), &context).unwrap_err(),
        database.upsert("G", b"{}", UpsertPrecondition::default(), &context).unwrap_err(),
        database.find_vertices(&database.snapshot(), "G", None, None, &Default::default(), &context).unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Forbidden, "{error}");
    }
    database.call("G", "wcc", &Arguments::default(), &Principal::unrestricted().create_context()).unwrap();
}

#[test]
fn failed_query_restores_replaced_and_appended_files() {
    let directory = tempdir().unwrap();
    let database = Database::in_memory().with_files(FileAccess::Directory(directory.path().into()));
    database.session().execute(GRAPH).unwrap();
    ["a.csv", "b.csv"].iter().for_each(|name| fs::write(directory.path().join(name), "old\n").unwrap());
    let run_query = |last_path: &str| {
        database.session().execute(&format!(
            r#"INTERPRET QUERY () FOR GRAPH G {{
                FILE a ("a.csv"); a.println(1); PRINT 2 TO_CSV "b.csv"; FILE c ("c.csv"); FILE d ("{last_path}");
            }}"#
        ))
    };
    let read_files = || {
        let paths = directory.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).sorted();
        paths.map(|path| fs::read_to_string(path).unwrap()).collect_vec()
    };
    assert_eq!(run_query("missing/d.csv").unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(read_files(), ["old\n", "old\n"]);
    run_query("d.csv").unwrap();
    assert_eq!(read_files(), ["1\n", "old\n2\n", "", ""]);
}
