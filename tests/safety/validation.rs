//! Every option of a request is applied, or the request fails without writing.

use serde_json::{Value as Json, json};
use tempfile::{TempDir, tempdir};

use crate::server::*;

const VERTICES: &str = "/restpp/graph/g/vertices/V";

const SCRIPT: &str = r#"
    CREATE VERTEX V (id STRING PRIMARY KEY, name STRING, n INT) CREATE DIRECTED EDGE E (FROM V, TO V)
    CREATE GRAPH g (*)
    UPSERT V VALUES ("a", "a", 1) UPSERT V VALUES ("b", "b", 2) UPSERT V VALUES ("c", "c", 3)
    INTERPRET QUERY () { S = SELECT v FROM V:v ACCUM INSERT INTO E VALUES ("a", v); }
    CREATE QUERY show_text(STRING text = "default") { PRINT text; }
    CREATE QUERY show_vertex(VERTEX<V> member) { PRINT member; }
    CREATE QUERY add_vertex(STRING text) { INSERT INTO V VALUES ("d", "d", 4); PRINT text; }
    CREATE QUERY count_calls() { STATIC SumAccum<INT> @@calls; @@calls += 1; PRINT @@calls; }
    INSTALL QUERY ALL
    USE GLOBAL"#;

fn start_server() -> (Server, TempDir) {
    let directory = tempdir().unwrap();
    let server = Server::start(directory.path(), &["--in-memory"]);
    server.expect_output(SCRIPT, "Using global scope");
    (server, directory)
}

#[track_caller]
fn get_column(client: &Client, path: &str, key: &str) -> Json {
    client.get(path).expect_results().as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
fn assert_vertices(client: &Client, expected: &[&str]) {
    assert_eq!(get_column(client, VERTICES, "v_id"), json!(expected));
}

#[test]
fn ambiguous_delete_fails_and_deletes_nothing() {
    let (server, _directory) = start_server();
    for (options, body, expected) in [
        ("filter=name!=%22a%22%20AND%20n%3E100", "", "at column 11"),
        ("filter=name!='a'", "", "at column 7"),
        ("filter=", "", "must not be empty"),
        ("filter=,", "", "at column 1"),
        ("sort=n&limit=", "", "must not be empty"),
        ("limit=1&limit=3", "", "takes one value"),
        ("where=n%3E2", "", "Unknown option 'where'"),
        ("filtr=n%3E2", "", "Did you mean 'filter'?"),
        ("count_only=true", "", "Unknown option 'count_only'"),
        ("", r#"{"filter": "n>2"}"#, "takes no body"),
    ] {
        server.send("DELETE", &format!("{VERTICES}?{options}"), body).assert_error(200, expected);
    }
    server.get(&format!("{VERTICES}?filter=name!='a'")).assert_error(200, "Invalid filter");
    server.get("/gsql/v1/clear-store?graph=g").assert_error(200, "Unknown option 'graph'");
    assert_vertices(&server, &["a", "b", "c"]);
    server.send("DELETE", &format!("{VERTICES}?ack=none&filter=name!=%22a%22&filter=n%3C3"), "").expect_results();
    assert_vertices(&server, &["a", "c"]);
}

#[test]
fn head_request_changes_nothing() {
    let (server, _directory) = start_server();
    for path in [
        "/gsql/v1/drop-all",
        "/gsql/v1/clear-store",
        "/gsql/v1/queries/install?graph=g&queries=pagerank",
        "/restpp/abortquery?requestid=all",
        "/restpp/query/g/add_vertex",
        "/restpp/query/g/count_calls",
        "/restpp/query/g/pagerank?result_attribute=rank",
    ] {
        assert_eq!(server.send("HEAD", path, "").status, 405, "{path}");
    }
    for path in ["/api/ping", VERTICES, "/restpp/query/g/show_text"] {
        assert_eq!(server.send("HEAD", path, "").status, 200, "{path}");
    }
    assert_vertices(&server, &["a", "b", "c"]);
    assert_eq!(server.get("/restpp/query/g/count_calls").expect_results(), json!([{"@@calls": 1}]));
}

#[test]
fn every_route_rejects_an_unknown_option() {
    let (server, _directory) = start_server();
    let description = server.get("/openapi.json").to_json();
    let paths = description["paths"].as_object().unwrap();
    let routes = paths.iter().filter(|(path, _)| !path.starts_with("/restpp/query/") && !path.ends_with("interpret"));
    let mut operation_count = 0;
    for (path, operations) in routes {
        for (method, operation) in operations.as_object().unwrap() {
            assert!(operation["operationId"].as_str().unwrap().starts_with(method));
            let url = format!("{}?bogus=1", path.replace("{graph}", "g").replace(['{', '}'], ""));
            let response = server.send(&method.to_uppercase(), &url, "");
            assert!(response.text.contains("Unknown option 'bogus'"), "{method} {url}: {response:?}");
            operation_count += 1;
        }
    }
    assert!(operation_count > 80, "{operation_count}");
}

#[test]
fn unknown_argument_key_or_header_fails_with_a_suggestion() {
    let (server, _directory) = start_server();
    let interpret_query = "INTERPRET QUERY (INT depth) FOR GRAPH g { PRINT depth; }";
    for (path, body, expected) in [
        ("/restpp/query/g/show_text?txet=a", "", "Did you mean 'text'?"),
        ("/restpp/query/g/show_text", r#"{"txet": "a"}"#, "Did you mean 'text'?"),
        ("/restpp/query/g/show_text?text=a", r#"{"text": "b"}"#, "both in the URL and in the body"),
        ("/restpp/query/g/show_text?text.value=a", "", "no parameter 'text.value'"),
        ("/restpp/query/g/show_text?text=a&text.type=V", "", "is not a vertex"),
        ("/restpp/query/g/show_vertex?member=a&member.type=W", "", "must be of type 'V'"),
        ("/gsql/v1/queries/interpret?dept=1", interpret_query, "Did you mean 'depth'?"),
        ("/gsql/v1/queries/interpret?graph=none", interpret_query, "does not exist"),
        ("/gsql/v1/tokens", r#"{"grahp": "g"}"#, "Did you mean 'graph'?"),
        ("/restpp/shortestpath/g", r#"{"edgeFilters": [{"type": "E", "conditon": ""}]}"#, "Did you mean 'condition'?"),
        ("/restpp/graph/g?new_vertex_only", "{}", "Option 'new_vertex_only'"),
        ("/gsql/v1/schema/graphs?graphName=x", r#"{"gsql": "CREATE GRAPH y ()"}"#, "CREATE GRAPH x"),
    ] {
        server.send("POST", path, body).assert_error(200, expected);
    }
    server.with_header("GSQL-TIMOUT", "5").get(VERTICES).assert_error(200, "Did you mean 'gsql-timeout'?");
    server.with_header("GSQL-TIMEOUT", "5s").get(VERTICES).assert_error(200, "must be a number");
    let client = server.with_header("GSQL-THREAD-LIMIT", "4");
    assert_eq!(
        client.get("/restpp/query/g/show_text?read_committed=true").expect_results(),
        json!([{"text": "default"}])
    );
}

#[test]
fn offset_skips_elements_after_filter_and_sort() {
    let (server, _directory) = start_server();
    for (options, expected) in [
        ("offset=1", json!(["b", "c"])),
        ("offset=1&limit=1", json!(["b"])),
        ("offset=1&sort=-n&filter=n%3E1", json!(["b"])),
        ("offset=18446744073709551615&limit=2", json!([])),
    ] {
        assert_eq!(get_column(&server, &format!("{VERTICES}?{options}"), "v_id"), expected, "{options}");
    }
    assert_eq!(get_column(&server, "/restpp/graph/g/edges/V/a?offset=2&limit=1", "to_id"), json!(["c"]));
}

#[test]
fn response_limit_error_means_that_nothing_was_written() {
    let (server, _directory) = start_server();
    let response_size = server.get("/restpp/query/g/show_text?text=abc").text.len();
    let create_limited_client = |byte_count: usize| server.with_header("RESPONSE-LIMIT", &byte_count.to_string());
    create_limited_client(response_size - 1).get("/restpp/query/g/add_vertex?text=abc").assert_error(200, "REST-4000");
    create_limited_client(1).get("/restpp/query/g/count_calls").assert_error(200, "REST-4000");
    create_limited_client(1).get(VERTICES).assert_error(200, "REST-4000");
    assert_vertices(&server, &["a", "b", "c"]);
    assert_eq!(server.get("/restpp/query/g/count_calls").expect_results(), json!([{"@@calls": 1}]));

    create_limited_client(response_size).get("/restpp/query/g/add_vertex?text=abc").expect_results();
    create_limited_client(1).send("POST", "/restpp/graph", r#"{"vertices": {"V": {"e": {}}}}"#).expect_results();
    create_limited_client(1).send("DELETE", &format!("{VERTICES}/a"), "").expect_results();
    assert_vertices(&server, &["b", "c", "d", "e"]);
}

#[test]
fn json_strings_are_unescaped_only_for_pytigergraph() {
    let (server, _directory) = start_server();
    let echo_text = |client: &Client, text: &str| {
        client.send("POST", "/restpp/query/g/show_text", &json!({"text": text}).to_string()).expect_results()[0]["text"]
            .take()
    };
    assert_eq!(echo_text(&server, "a%20b"), "a%20b");
    assert_eq!(echo_text(&server, "a%2520b"), "a%2520b");
    assert_eq!(echo_text(&server.with_header("X-User-Agent", "pyTigerGraph"), "a%2520b"), "a%20b");
}

#[test]
fn wrong_method_and_encoding_get_their_own_status() {
    let (server, _directory) = start_server();
    server.send("PUT", VERTICES, "").assert_error(405, "Method PUT is not allowed");
    server.with_header("Content-Encoding", "gzip").send("POST", "/restpp/graph/g", "{}").assert_error(415, "gzip");
    server.get("/api/export/g?typ=V").assert_error(400, "Did you mean 'type'?");
}
