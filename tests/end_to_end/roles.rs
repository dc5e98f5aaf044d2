//! The routes for schemas, queries and running requests enforce roles.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::support::Server;

#[test]
fn graph_reader_cannot_write_or_see_other_graphs() {
    let server = Server::start_with_club();
    let send_request = |user: &str, method: &str, path: &str, body: &str| {
        let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{user}-password")));
        let async_header = if path.ends_with("spin") { "true" } else { "false" };
        let (status, text) =
            server.send(method, path, &[("Authorization", &credentials), ("GSQL-ASYNC", async_header)], body);
        (status, serde_json::from_str::<Json>(&text).unwrap_or_default())
    };
    for script in [
        "CREATE GRAPH hidden () CREATE QUERY private() { PRINT 1; } INSTALL QUERY private",
        "CREATE USER -u root -p root-password",
        "CREATE USER -u ann -p ann-password\nGRANT ROLE reader ON GRAPH club TO ann",
    ] {
        assert_eq!(send_request("root", "POST", "/api/script", script).1["error"], false, "{script}");
    }
    for (method, path, body) in [
        ("GET", "/gsql/v1/drop-all", ""),
        ("GET", "/gsql/v1/clear-store", ""),
        ("DELETE", "/gsql/v1/schema/graphs/club", ""),
        ("DELETE", "/gsql/v1/schema/vertices?graph=club&vertex=Room", ""),
        ("POST", "/gsql/v1/schema/vertices?graph=club", r#"{"addVertices": ["Room"]}"#),
        ("POST", "/gsql/v1/queries?graph=club", "CREATE QUERY q() { PRINT 1; }"),
        ("GET", "/gsql/v1/queries/install?graph=club&queries=all", ""),
        ("DELETE", "/gsql/v1/queries/spin?graph=club", ""),
        ("PUT", "/gsql/v1/description?graph=club", r#"{"queries": [{"queryName": "spin", "description": "x"}]}"#),
        ("GET", "/gsql/v1/schema", ""),
        ("GET", "/gsql/v1/queries/private?graph=hidden", ""),
        ("POST", "/api/script?graph=hidden", "LS"),
        ("GET", "/restpp/endpoints", ""),
        ("GET", "/restpp/statistics/hidden", ""),
        ("GET", "/metrics", ""),
        ("POST", "/api/import/club?kind=edges", "1,2"),
        ("POST", "/api/import/other?kind=edges&dry_run=true", "1,2"),
        ("GET", "/api/export/hidden?format=graphml", ""),
    ] {
        assert_eq!(send_request("ann", method, path, body).0, 403, "{method} {path}");
    }
    let get_as_user = |user, path: &str| send_request(user, "GET", path, "").1;
    for path in ["/gsql/v1/drop-all?graph=club", "/gsql/v1/clear-store?graph=club"] {
        assert_eq!(get_as_user("ann", path)["code"], "REST-30000", "{path}");
    }
    assert_eq!(get_as_user("ann", "/gsql/v1/schema/graphs")["graphs"].as_array().unwrap().len(), 1);
    let is_described = |user| get_as_user(user, "/openapi.json")["paths"].get("/restpp/query/hidden/private").is_some();
    assert!(is_described("root") && !is_described("ann"));
    let check_request_body = json!({"code": "CREATE QUERY q() FOR GRAPH hidden { PRINT 1; }"}).to_string();
    let diagnostics = send_request("ann", "POST", "/gsql/v1/internal/check/query?graph=club", &check_request_body).1;
    assert!(diagnostics["errors"][0]["message"].as_str().unwrap().contains("needs the role"), "{diagnostics}");

    let id = get_as_user("root", "/restpp/query/club/spin")["request_id"].take();
    assert_eq!(get_as_user("ann", "/restpp/showprocesslist/club")["results"], json!([]));
    assert_eq!(
        get_as_user("ann", "/restpp/abortquery/club?requestid=all")["results"],
        json!([{"aborted_queries": []}])
    );
    assert_eq!(get_as_user("ann", &format!("/restpp/query_status?requestid={}", id.as_str().unwrap()))["error"], true);
    assert_eq!(get_as_user("root", "/restpp/showprocesslist/club")["results"][0]["requestid"], id);
}

#[test]
fn graph_admin_cannot_access_global_objects() {
    let server = Server::start_with_club();
    let run_script = |user: &str, script: &str| {
        let credentials = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{user}-password")));
        server.send("POST", "/api/script", &[("Authorization", &credentials)], script).1
    };
    for (user, script) in [
        ("root", "CREATE USER -u root -p root-password"),
        ("root", "CREATE USER -u ann -p ann-password\nGRANT ROLE admin ON GRAPH club TO ann"),
        ("ann", "CREATE SCHEMA_CHANGE JOB early FOR GRAPH club { ALTER VERTEX Staff DROP ATTRIBUTE (pay); }"),
        ("root", "CREATE VERTEX Staff (id INT PRIMARY KEY, pay INT)"),
        (
            "root",
            "CREATE GLOBAL SCHEMA_CHANGE JOB share { ADD VERTEX Staff TO GRAPH club; }\nRUN GLOBAL SCHEMA_CHANGE JOB share",
        ),
        ("root", "CREATE GLOBAL SCHEMA_CHANGE JOB planned { ADD VERTEX Hidden (id INT PRIMARY KEY); }"),
    ] {
        let response = run_script(user, script);
        assert_eq!(serde_json::from_str::<Json>(&response).unwrap()["error"], false, "{script}: {response}");
    }
    let jobs = run_script("ann", "USE GRAPH club\nSHOW JOB *");
    assert!(jobs.contains("early") && !jobs.contains("Hidden"), "{jobs}");
    let error = run_script("ann", "USE GRAPH club\nRUN SCHEMA_CHANGE JOB early");
    assert!(error.contains("needs the role admin on all graphs"), "{error}");
}
