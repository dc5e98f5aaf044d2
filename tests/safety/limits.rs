//! No request can crash the server or exhaust its resources.

use std::io::Read;

use tempfile::tempdir;

use crate::server::*;

fn load_star_graph(server: &Server, leaf_count: u32) {
    let rows: String = (1..=leaf_count).map(|leaf| format!("0,{leaf}\n")).collect();
    server.send("POST", "/restpp/ddl/G?tag=edges&filename=f", &rows).expect_results();
}

const ALL_PAIRS: &str =
    "/restpp/query/G/tg_jaccard_nbor_ap_batch?v_type_set=V&feat_v_type=V&e_type_set=E&reverse_e_type_set=E";

#[cfg(target_os = "linux")]
fn get_peak_megabytes(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap().parse::<u64>().unwrap() >> 10
}

#[test]
fn query_past_memory_limit_fails_and_server_survives() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--memory-limit", "256MB"]);
    load_star_graph(&server, 100_000);
    let write_statement = "INSERT INTO V VALUES (0, 1);";
    let unbounded_queries = [
        "ListAccum<INT> @@l; @@l += 1; WHILE TRUE DO @@l += @@l; END;",
        "STRING s = \"x\"; WHILE TRUE DO s = s + s; END;",
        "ListAccum<INT> @@l; @@l += 1; WHILE TRUE DO @@l = @@l + @@l; END;",
        "ListAccum<VERTEX> @@l; S = SELECT c FROM V:a -(E)- V:b -(E)- V:c ACCUM @@l += a, @@l += c;",
        "ListAccum<VERTEX> @l; S = SELECT c FROM V:a -(E)- V:b -(E)- V:c ACCUM c.@l += a;",
        "S = SELECT c FROM V:a -(E)- V:b -(E)- V:c ACCUM INSERT INTO E VALUES (a, c);",
    ];
    for body in unbounded_queries {
        server.interpret(&format!("{body} {write_statement}")).assert_error(200, "limit of 256 MB (--memory-limit)");
        assert_eq!(server.read_counter(), 0, "{body}");
        #[cfg(target_os = "linux")]
        assert!(get_peak_megabytes(&server) < 512, "{body} took {} MB", get_peak_megabytes(&server));
    }
    let large_list_statements =
        "ListAccum<STRING> @@l; STRING s = \"x\"; FOREACH i IN RANGE[1, 20] DO s = s + s; END; @@l += s;";
    for write_statement in ["", write_statement] {
        server
            .interpret(&format!("{large_list_statements} {write_statement} S = {{V.*}}; PRINT S[@@l];"))
            .assert_error(200, "REST-4000");
        assert_eq!(server.read_counter(), 0);
    }
    server.get(&format!("{ALL_PAIRS}&top_k=1000000000&similarity_edge=Alike")).assert_error(200, "256 MB");
    #[cfg(target_os = "linux")]
    assert!(get_peak_megabytes(&server) < 512, "the response or all pairs took {} MB", get_peak_megabytes(&server));
    assert!(!server.expect_output("USE GRAPH G ls", "Edge Types").contains("Alike"));
    server.get("/restpp/query/G/tg_pagerank?v_type=V&e_type=E&result_attribute=rank").expect_results();
}

#[test]
fn listing_past_memory_limit_fails_and_server_survives() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--memory-limit", "64MB"]);
    // Each edge repeats the long name of its attribute.
    let name = "a".repeat(50_000);
    let script = format!(
        "CREATE DIRECTED EDGE F (FROM V, TO V, {name} INT) CREATE GRAPH H (V, F)
        INTERPRET QUERY () FOR GRAPH H {{ FOREACH i IN RANGE[1, 2000] DO INSERT INTO F VALUES (0, i); END; }}"
    );
    server.expect_output(&script, r#""error":false"#);
    let edges_path = "/restpp/graph/H/edges/V/0";
    server.get(edges_path).assert_error(200, "REST-4000");
    server.expect_output("USE GRAPH H SELECT * FROM V-(F)->V", "response is too large");
    assert_eq!(server.get(&format!("{edges_path}?limit=3")).expect_results().as_array().unwrap().len(), 3);
}

#[test]
fn like_timeout_is_error_not_mismatch() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    // Matching takes text length times pattern length, or 2^38, steps.
    let query = r#"STRING text = "a"; FOREACH i IN RANGE[1, 19] DO text = text + text; END;
        PRINT text + text LIKE "%" + text + "b";"#;
    server.with_header("GSQL-TIMEOUT", "500").interpret(query).assert_error(200, "REST-3000");
}

#[test]
fn timeout_stops_gsql_and_kernels() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--query-timeout", "1"]);
    load_star_graph(&server, 50_000);
    let short_timeout_client = server.with_header("GSQL-TIMEOUT", "50");
    short_timeout_client
        .interpret(&format!("INSERT INTO V VALUES (0, 1); {INFINITE_LOOP}"))
        .assert_error(200, "REST-3000");
    short_timeout_client.get(&format!("{ALL_PAIRS}&top_k=1")).assert_error(200, "REST-3000");
    server.interpret(INFINITE_LOOP).assert_error(200, "REST-3002");
    server.expect_output(&format!("INTERPRET QUERY () FOR GRAPH G {{ {INFINITE_LOOP} }}"), "time limit");
    assert_eq!(server.read_counter(), 0);
}

#[test]
fn disconnected_writer_releases_lock_and_never_blocks_readers() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    let (connection, short_timeout_client) = (
        server.start_query(&format!("INSERT INTO V VALUES (0, 1); {INFINITE_LOOP}")),
        server.with_header("GSQL-TIMEOUT", "200"),
    );
    wait_until(|| short_timeout_client.interpret("INSERT INTO V VALUES (1, 1);").text.contains("REST-3000"));
    assert_eq!(server.read_counter(), 0);
    drop(connection);
    server.interpret("INSERT INTO V VALUES (1, 1);").expect_results();
    assert_eq!(server.read_counter(), 0);
}

#[test]
fn short_requests_bypass_long_ones_and_overload_queues_then_returns_503() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--max-running", "1", "--max-queued", "1", "--files-dir", "."]);
    let start_blocked_query = |index| server.start_blocked_query(directory.path(), &format!("pipe{index}"), "").0;
    let mut blocked_pipes: Vec<_> = (0..4).map(start_blocked_query).collect();
    assert_eq!(server.read_counter(), 0);
    blocked_pipes.push(start_blocked_query(4));
    server.with_header("GSQL-TIMEOUT", "100").get("/restpp/echo").assert_error(503, "--max-running");
    std::thread::scope(|scope| {
        let requests = [(); 2].map(|()| scope.spawn(|| server.get("/restpp/echo").status));
        wait_until(|| requests.iter().any(|request| request.is_finished()));
        drop(blocked_pipes);
        let mut statuses = requests.map(|request| request.join().unwrap());
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 503]);
    });
}

#[test]
fn bodies_and_nesting_past_limits_are_rejected() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--memory-limit", "32MB"]);
    let mut status_line = [0; 12];
    server.send_raw_post("/restpp/graph/G", 513 << 20, "").read_exact(&mut status_line).unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
    server.send("POST", "/gsql/v1/tokens", &" ".repeat(2 << 20)).assert_error(413, "1 MB");
    server.send("POST", "/restpp/graph/G", &" ".repeat(40 << 20)).assert_error(200, "--memory-limit");
    server.interpret(&format!("PRINT {}1{};", "(".repeat(200), ")".repeat(200))).assert_error(200, "at most 100 deep");
    server.interpret(&format!("PRINT {}1;", "(".repeat(100_000))).assert_error(200, "deep");
    server.interpret(&format!("PRINT {}1;", "1 + ".repeat(2000))).assert_error(200, "1000");
    let nested_json = format!(r#"{{"vertices": {{"V": {{"0": {{"n": {{"value": {}"#, "[".repeat(100_000));
    server.send("POST", "/restpp/graph/G", &nested_json).assert_error(200, "REST-2001");
    assert_eq!(server.read_counter(), 0);
}
