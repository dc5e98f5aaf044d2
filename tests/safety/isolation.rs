//! Isolation between concurrent requests.

use std::thread;

use tempfile::tempdir;

use crate::server::*;

#[test]
fn concurrent_updates_are_not_lost() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    let increment_script =
        "CREATE QUERY add_one() FOR GRAPH G { S = SELECT v FROM V:v POST-ACCUM v.n = v.n + 1; } INSTALL QUERY add_one";
    server.expect_output(increment_script, "installation finished");
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..500).for_each(|_| drop(server.get("/restpp/query/G/add_one").expect_results())));
        }
    });
    assert_eq!(server.read_counter(), 4000);
}

#[test]
fn running_query_keeps_snapshot_during_schema_change() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--files-dir", "."]);
    server.expect_output("UPSERT V VALUES (0, 7)", "Successfully");
    let statements = "SumAccum<INT> @@n; S = SELECT v FROM V:v ACCUM @@n += v.n; PRINT @@n;";
    let (pipe, query_thread) = server.start_blocked_query(directory.path(), "pipe", statements);
    server.expect_output("DROP ALL CREATE VERTEX V (PRIMARY_ID id STRING, n STRING) CREATE GRAPH G (V)", "is created");
    drop(pipe);
    assert_eq!(query_thread.join().unwrap().unwrap().expect_results()[0]["@@n"], 7);
}
