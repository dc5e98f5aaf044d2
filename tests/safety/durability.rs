//! Acknowledged writes survive a crash.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use serde_json::json;
use tempfile::tempdir;

use crate::server::*;

const ROWS_PER_LOAD: u64 = 200;

/// Repeats a numbered request until the server is killed, and counts the acknowledged ones.
fn send_until_crash(
    client: &Client,
    acknowledged_count: &AtomicU64,
    path: &str,
    format_body: impl Fn(u64) -> String,
    expected_text: &str,
) {
    while let Some(response) = client.try_send("POST", path, &format_body(acknowledged_count.load(SeqCst) + 1)) {
        assert!(response.text.contains(expected_text), "{response:?}");
        acknowledged_count.fetch_add(1, SeqCst);
    }
}

/// The request in flight may have been committed, but only completely.
#[track_caller]
fn assert_recovered_count(acknowledged_count: &AtomicU64, recovered_count: u64) {
    let expected_count = acknowledged_count.swap(recovered_count, SeqCst);
    assert!(
        recovered_count == expected_count || recovered_count == expected_count + 1,
        "{expected_count} were acknowledged, and {recovered_count} were recovered"
    );
}

#[test]
fn killed_server_keeps_acknowledged_writes() {
    const FLAGS: &[&str] = &["--checkpoint-after", "1KB"];
    let (directory, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let mut server = Server::with_graph(directory.path(), FLAGS);
    let [upsert_count, load_count, schema_change_count] = [(); 3].map(|()| AtomicU64::new(0));
    let format_upsert =
        |n| json!({"vertices": {"V": {"0": {"n": {"value": n}}, "-1": {"n": {"value": n}}}}}).to_string();
    let format_rows = |n| (0..ROWS_PER_LOAD).map(|row| format!("{n},{}\n", 1_000_000 + row)).collect();
    let format_schema_change = |n| {
        format!(
            "DROP JOB change* CREATE GLOBAL SCHEMA_CHANGE JOB change {{ ALTER VERTEX W ADD ATTRIBUTE (a{n} INT);
             ALTER VERTEX W DROP ATTRIBUTE (a{}); }} RUN GLOBAL SCHEMA_CHANGE JOB change",
            n - 1
        )
    };
    server.expect_output("UPSERT V VALUES (-1, 0) CREATE VERTEX W (PRIMARY_ID id INT, a0 INT)", "created vertex types");
    for _ in 0..50 {
        let client = server.client.clone();
        thread::scope(|scope| {
            scope.spawn(|| {
                send_until_crash(&client, &upsert_count, "/restpp/graph/G", format_upsert, "accepted_vertices\":2")
            });
            scope.spawn(|| {
                send_until_crash(
                    &client,
                    &schema_change_count,
                    "/gsql/v1/statements",
                    format_schema_change,
                    "schema change succeeded",
                )
            });
            scope.spawn(|| {
                send_until_crash(
                    &client,
                    &load_count,
                    "/restpp/ddl/G?tag=edges&filename=f",
                    format_rows,
                    "validLine\":200",
                )
            });
            thread::sleep(Duration::from_micros(rng.u64(..300_000)));
            drop(server);
        });
        server = Server::start(directory.path(), FLAGS);
        let [first_attributes, second_attributes] = [0, -1]
            .map(|id| server.get(&format!("/restpp/graph/G/vertices/V/{id}")).expect_results()[0]["attributes"].take());
        assert_eq!(first_attributes, second_attributes);
        assert_recovered_count(&upsert_count, first_attributes["n"].as_u64().unwrap());
        let description = server.expect_output("SHOW VERTEX W", "id INT, a");
        assert_recovered_count(
            &schema_change_count,
            description.trim_end().trim_end_matches(" INT)").split_once(", a").unwrap().1.parse().unwrap(),
        );
        let edge_count = server
            .send("POST", "/restpp/builtins/G", r#"{"function": "stat_edge_number"}"#)
            .expect_results()[0]["count"]
            .as_u64()
            .unwrap();
        assert_eq!(edge_count % ROWS_PER_LOAD, 0);
        assert_recovered_count(&load_count, edge_count / ROWS_PER_LOAD);
    }
    let names = fs::read_dir(directory.path().join("oncilla-data"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let last_checkpoint = names.filter_map(|name| name.strip_prefix("checkpoint-")?.parse().ok()).max().unwrap_or(0);
    let counts =
        [upsert_count.into_inner(), load_count.into_inner(), schema_change_count.into_inner(), last_checkpoint];
    assert!(counts.iter().all(|&count| count >= 5), "too few operations ran: {counts:?}");
}

#[test]
fn catalog_and_results_survive_restart_and_backup() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    server.send("POST", "/restpp/ddl/G?tag=edges&filename=f", "0,1\n0,2\n").expect_results();
    server.get("/restpp/query/G/tg_pagerank?v_type=V&e_type=E&result_attribute=rank").expect_results();
    let script =
        "CREATE QUERY ranks() FOR GRAPH G { S = {V.*}; PRINT S; } INSTALL QUERY ranks CREATE USER -u tigergraph -p pw";
    server.expect_output(script, "created users");
    let ranks = server.with_credentials("tigergraph", "pw").get("/restpp/query/G/ranks").expect_results();
    assert!(ranks[0]["S"][0]["attributes"]["rank"].as_f64() > Some(1.0), "{ranks}");

    let create_backup_command = || create_oncilla_command(directory.path(), &["backup", "copy", "--url", &server.url]);
    assert!(expect_failure(create_backup_command()).contains("Authentication failed"));
    assert!(create_backup_command().env("ONCILLA_PASSWORD", "pw").output().unwrap().status.success());
    drop(server);
    for data_directory in ["oncilla-data", "copy"] {
        let server = Server::start(directory.path(), &["--data-dir", data_directory]);
        server.get("/restpp/query/G/ranks").assert_error(401, "REST-10016");
        let admin = server.with_credentials("tigergraph", "pw");
        assert_eq!(admin.get("/restpp/query/G/ranks").expect_results(), ranks);
        admin.send("POST", "/restpp/ddl/G?tag=edges&filename=f", "1,2\n").expect_results();
    }
}

#[test]
fn permanently_deleted_id_is_rejected_until_store_is_cleared() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    server.send("POST", "/restpp/ddl/G?tag=edges&filename=f", "0,1\n0,2\n").expect_results();
    server.send("DELETE", "/restpp/graph/G/vertices/V/1?permanent=true", "").expect_results();
    server.send("DELETE", "/restpp/graph/G/vertices/V/2", "").expect_results();
    assert!(
        create_oncilla_command(directory.path(), &["backup", "copy", "--url", &server.url])
            .output()
            .unwrap()
            .status
            .success()
    );
    drop(server);
    // The first is read from a log, and the second from a checkpoint.
    for data_directory in ["oncilla-data", "copy"] {
        let server = Server::start(directory.path(), &["--data-dir", data_directory]);
        server.send("POST", "/restpp/graph/G", r#"{"vertices": {"V": {"1": {}}}}"#).assert_error(200, "permanently");
        server.interpret("INSERT INTO E (FROM, TO) VALUES (0, 1);").assert_error(200, "permanently");
        let load_results =
            server.send("POST", "/restpp/ddl/G?tag=edges&filename=f", "0,1\n1,0\n0,2\n").expect_results();
        let mut counters = load_results[0]["statistics"]["edge"][0].as_object().unwrap().clone();
        counters.retain(|_, count| *count != 0);
        assert_eq!(json!(counters), json!({"typeName": "E", "validObject": 1, "skippedObject": 2}));
        server.get("/restpp/graph/G/vertices/V/1").assert_error(200, "601");
        server.expect_output("CLEAR GRAPH STORE UPSERT V VALUES (1, 0)", "Successfully upserted");
    }
}

#[test]
fn locked_or_corrupt_directory_fails_startup() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    assert!(expect_failure(create_serve_command(directory.path(), &[])).contains("oncilla-data/lock: another process"));
    drop(server);
    let log_path = directory.path().join("oncilla-data/log-00000000");
    let mut bytes = fs::read(&log_path).unwrap();
    bytes[100] ^= 1;
    fs::write(&log_path, bytes).unwrap();
    assert!(
        expect_failure(create_serve_command(directory.path(), &[]))
            .contains("log-00000000: the record at byte 40 is damaged")
    );
}

#[test]
fn full_disk_rejects_writes_and_serves_reads() {
    let directory = tempdir().unwrap();
    // Files cannot grow past 1,000 blocks, and SIGXFSZ is ignored.
    let mut command = std::process::Command::new("sh");
    command.current_dir(&directory).args([
        "-c",
        "trap '' XFSZ; ulimit -f 1000; exec \"$0\" serve --port 0",
        env!("CARGO_BIN_EXE_oncilla"),
    ]);
    let server = Server::spawn(command);
    server.expect_output(GRAPH, "Successfully upserted");
    let rows: String = (0..200_000).map(|row| format!("0,{row}\n")).collect();
    server.send("POST", "/restpp/ddl/G?tag=edges&filename=f", &rows).assert_error(200, "Writes are rejected");
    server.expect_output("UPSERT V VALUES (0, 1)", "Writes are rejected");
    assert_eq!(server.read_counter(), 0);
    drop(server);
    let server = Server::start(directory.path(), &[]);
    server.expect_output("UPSERT V VALUES (0, 2)", "Successfully");
    assert_eq!(server.get("/restpp/graph/G/vertices/V").expect_results().as_array().unwrap().len(), 1);
}
