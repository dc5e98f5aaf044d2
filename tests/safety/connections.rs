//! Slow clients and process limits neither hang nor terminate the server.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use tempfile::tempdir;

use crate::server::*;

const PARTIAL_REQUEST: &str = "GET /api/ping HTTP/1.1\r\nHost: loc";

fn send_raw_request(server: &Server, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn start_with_ulimit(directory: &Path, ulimit_flags: &str) -> Server {
    let mut command = Command::new("/bin/sh");
    let script = format!(r#"ulimit {ulimit_flags} && exec "$0" serve --port 0"#);
    command.env_clear().current_dir(directory).args(["-c", &script, env!("CARGO_BIN_EXE_oncilla")]);
    Server::spawn(command)
}

fn count_running_requests(server: &Server) -> usize {
    server.get("/restpp/showprocesslist").expect_results().as_array().unwrap().len()
}

#[test]
fn idle_timeout_closes_silent_partial_and_finished_connections() {
    let directory = tempdir().unwrap();
    let server = Server::start(directory.path(), &["--idle-timeout", "1"]);
    let requests = ["", PARTIAL_REQUEST, "GET /api/ping HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let responses = requests.map(|request| send_raw_request(&server, request)).map(|mut stream| {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.contains("pong")
    });
    assert_eq!(responses, [false, false, true]);
}

#[test]
fn shutdown_timeout_ends_partial_requests_and_infinite_loops() {
    let directory = tempdir().unwrap();
    let mut server = Server::with_graph(directory.path(), &["--shutdown-timeout", "1"]);
    let _connections = (send_raw_request(&server, PARTIAL_REQUEST), server.start_query(INFINITE_LOOP));
    wait_until(|| count_running_requests(&server) == 1);
    let script = format!("kill -TERM {}", server.process.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    wait_until(|| server.process.try_wait().unwrap().is_some());
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn stalled_export_is_listed_and_ends_on_timeout_or_abort() {
    let directory = tempdir().unwrap();
    for (idle_timeout, header, is_aborted) in
        [("600", "GSQL-TIMEOUT: 2000\r\n", false), ("600", "", true), ("2", "", false)]
    {
        let server = Server::start(directory.path(), &["--in-memory", "--idle-timeout", idle_timeout]);
        // 32 MB, which exceeds the socket buffers.
        server.expect_output(
            r#"CREATE VERTEX V (id INT PRIMARY KEY, text STRING) CREATE GRAPH G (V)
            INTERPRET QUERY () {
                STRING text = "x";
                FOREACH i IN RANGE[1, 20] DO text = text + text; END;
                FOREACH i IN RANGE[1, 32] DO INSERT INTO V VALUES (i, text); END;
            }"#,
            r#""error":false"#,
        );
        let request = format!("GET /api/export/G?type=V HTTP/1.1\r\nHost: localhost\r\n{header}\r\n");
        let mut stream = send_raw_request(&server, &request);
        wait_until(|| count_running_requests(&server) == 1);
        if is_aborted {
            server.get("/restpp/abortquery?url=/api/export").expect_results();
        }
        wait_until(|| count_running_requests(&server) == 0);
        let mut response = Vec::new();
        drop(stream.read_to_end(&mut response));
        assert!(!response.ends_with(b"\r\n0\r\n\r\n"), "a truncated export must not end as a complete one");
    }
}

#[test]
fn token_request_times_out_behind_a_writer() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    let files_directory = directory.path().join("oncilla-data/files");
    let (pipe, writer) = server.start_blocked_query(&files_directory, "pipe", "INSERT INTO V VALUES (1, 1);");
    for path in ["/gsql/v1/tokens", "/gsql/v1/secrets"] {
        server.with_header("GSQL-TIMEOUT", "50").send("POST", path, "").assert_error(200, "REST-3000");
    }
    drop(pipe);
    writer.join().unwrap().unwrap().expect_results();
}

#[test]
fn soft_open_file_limit_is_raised() {
    let directory = tempdir().unwrap();
    let server = start_with_ulimit(directory.path(), "-S -n 40");
    let _idle_connections: Vec<_> = (0..60).map(|_| send_raw_request(&server, "")).collect();
    let mut status_line = [0; 12];
    send_raw_request(&server, "GET /api/ping HTTP/1.1\r\n\r\n").read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 200");
}

#[test]
fn file_size_limit_fails_the_write_and_keeps_existing_files() {
    let directory = tempdir().unwrap();
    let server = start_with_ulimit(directory.path(), "-f 4096");
    server.expect_output(GRAPH, "Successfully upserted");
    let path = directory.path().join("oncilla-data/files/a.csv");
    fs::write(&path, "old\n").unwrap();
    let query = r#"FILE a ("a.csv"); FILE b ("b.csv"); STRING text = "x";
        FOREACH i IN RANGE[1, 23] DO text = text + text; END;
        a.println("new"); b.println(text); INSERT INTO V VALUES (0, 9);"#;
    server.interpret(query).assert_error(200, "b.csv");
    assert_eq!(fs::read_to_string(&path).unwrap(), "old\n");
    assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    assert_eq!(server.get("/restpp/graph/G/vertices/V/0").expect_results()[0]["attributes"], json!({"n": 0}));
}
