//! Every route works, and its responses match the OpenAPI description.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::openapi_validator::OpenApiValidator;
use crate::support::{Server, create_oncilla_command, wait_until};

const ASYNC_HEADER: &[(&str, &str)] = &[("GSQL-ASYNC", "true")];

fn start_club_server() -> OpenApiValidator {
    OpenApiValidator::new(Server::start_with_club())
}

fn get_column(rows: &Json, key: &str) -> Json {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn every_described_route_works() {
    let api = start_club_server();
    for check_routes in [
        check_schema_routes,
        check_job_routes,
        check_query_routes,
        check_description_routes,
        check_element_routes,
        check_statistics_routes,
        check_path_routes,
        check_process_routes,
        check_credential_routes,
        check_server_routes,
    ] {
        check_routes(&api);
    }
    api.expect_success("POST /api/import/pairs?kind=edges a,b\nb,c\n,d");
    assert_eq!(api.expect_success("GET /api/export/pairs?type=edges"), "source,target\n\"a\",\"b\"\n\"b\",\"c\"\n");
    api.expect_error("POST /restpp/graph {}", "must name a graph");
    api.expect_success("DELETE /gsql/v1/schema/graphs/pairs?cascade=true");
    assert_eq!(api.get_results(r#"POST /restpp/graph {"vertices": {"Room": {"9": {}}}}"#)[0]["accepted_vertices"], 1);
    api.expect_success("GET /gsql/v1/clear-store");
    assert_eq!(api.get_results("GET /restpp/graph/club/vertices/Member"), json!([]));
    api.expect_success("GET /gsql/v1/drop-all");
    assert_eq!(api.expect_success("GET /gsql/v1/schema/graphs")["graphs"], json!([]));

    // The entries of individual queries and algorithms all describe one route. Backups are tested separately.
    let paths = api.description["paths"].as_object().unwrap().iter();
    let static_routes =
        paths.filter(|(path, path_item)| path_item.get("parameters").is_none() && !path.ends_with("backup"));
    let operations = static_routes.flat_map(|(path, path_item)| {
        path_item.as_object().unwrap().keys().map(move |method| format!("{method} {path}"))
    });
    assert_eq!(
        operations.filter(|operation| !api.covered_operations.borrow().contains(operation)).collect_vec(),
        [""; 0]
    );
}

#[test]
fn derived_schemas_reject_unknown_missing_and_null_keys() {
    let api = start_club_server();
    let is_valid = |name: &str, value: &Json| api.is_valid(&api.description["components"]["schemas"][name], value);
    let edge_type = api.get_results("GET /gsql/v1/schema/edges/Met?graph=club");
    assert!(is_valid("EdgeType", &edge_type));
    for (key, value) in [("Unknown", json!(1)), ("IsLocal", Json::Null), ("Config", json!({"Unknown": 1}))] {
        let mut modified_type = edge_type.clone();
        modified_type[key] = value;
        assert!(!is_valid("EdgeType", &modified_type), "{key}");
    }
    assert!(is_valid("Transcript", &json!({"error": false, "message": "", "graph": null, "results": []})));
    assert!(!is_valid("Transcript", &json!({"error": false, "message": "", "results": []})));
    assert!(is_valid("LoadedType", &json!({"typeName": "A", "validObject": 1, "noIdFound": 0})));
    assert!(!is_valid("LoadedType", &json!({"typeName": "A", "validObject": 1, "noIdFound": "0"})));

    let ping_schema = &api.description["paths"]["/api/ping"]["get"]["responses"]["200"]["content"]["application/json"];
    assert!(api.is_valid(&ping_schema["schema"], &json!({"error": false, "message": ""})));
    assert!(!api.is_valid(&ping_schema["schema"], &json!({"error": false, "message": "", "unknown": 1})));
}

#[test]
fn dropping_schema_change_job_keeps_same_named_loading_job() {
    let api = start_club_server();
    api.server.run_gsql(
        r#"USE GRAPH club
           CREATE LOADING JOB shared { DEFINE FILENAME f; DELETE VERTEX Member (PRIMARY_ID $0) FROM f; }
           CREATE SCHEMA_CHANGE JOB shared { ADD VERTEX Extra (id INT PRIMARY KEY); }"#,
    );
    api.expect_success("DELETE /gsql/v1/schema/jobs/shared?graph=club");
    api.expect_error("GET /gsql/v1/schema/jobs/shared?graph=club", "does not exist");
    assert_eq!(api.get_results("GET /gsql/v1/loading-jobs/shared?graph=club")["jobName"], "shared");
}

#[test]
fn vertex_type_created_from_json_keeps_its_default_values() {
    let api = start_club_server();
    let defaults = [
        ("INT", "-9223372036854775808"),
        ("DOUBLE", "-1.5"),
        ("BOOL", "true"),
        ("DATETIME", "2020-01-02 03:04:05"),
        ("STRING", "a\"b"),
    ];
    let attributes = defaults.map(|(ty, default)| json!({"AttributeName": format!("a_{ty}"), "AttributeType": {"Name": ty}, "DefaultValue": default}));
    let primary_id = json!({"AttributeName": "id", "AttributeType": {"Name": "INT"}});
    let body = json!({"createVertices": [{"Name": "Defaults", "PrimaryId": primary_id, "Attributes": attributes}]});
    api.expect_success(&format!("POST /gsql/v1/schema/vertices {body}"));
    assert_eq!(api.get_results("GET /gsql/v1/schema/vertices/Defaults")["Attributes"], json!(attributes));
}

#[test]
fn query_response_schema_rejects_wrong_types() {
    let api = start_club_server();
    let response = &api.description["paths"]["/restpp/query/club/friends"]["get"]["responses"]["200"];
    let is_valid = |result: &Json| api.is_valid(&response["content"]["application/json"]["schema"], result);
    let mut result = api.expect_success("GET /restpp/query/club/friends?who=ann");
    assert!(is_valid(&result));
    result["results"][0]["found"] = "two".into();
    assert!(!is_valid(&result));
}

fn check_schema_routes(api: &OpenApiValidator) {
    let schema = api.get_results("GET /gsql/v1/schema/graphs/club");
    assert_eq!(get_column(&schema["VertexTypes"], "Name"), json!(["Member", "Room"]));
    assert_eq!(
        schema["VertexTypes"][0]["Attributes"][2]["AttributeType"],
        json!({"Name": "SET", "ValueTypeName": "STRING"})
    );
    let met_type = api.get_results("GET /gsql/v1/schema?graph=club&type=Met");
    assert_eq!((&met_type["ToVertexTypeName"], &met_type["DiscriminatorCount"]), (&json!("*"), &json!(1)));
    assert_eq!(api.get_results("GET /gsql/v1/schema/vertices?graph=club"), schema["VertexTypes"]);
    assert_eq!(api.get_results("GET /gsql/v1/schema/vertices/Room"), schema["VertexTypes"][1]);
    assert_eq!(api.get_results("GET /gsql/v1/schema/edges?graph=club"), schema["EdgeTypes"]);
    assert_eq!(api.get_results("GET /gsql/v1/schema/edges/Met?graph=club"), met_type);
    assert_eq!(api.get_results("GET /gsql/v1/udt/tuples?graph=club")[0]["name"], "Point");

    // The JSON of a type creates an identical type.
    let mut copied_type = schema["VertexTypes"][0].clone();
    copied_type["Name"] = "Copy".into();
    api.expect_success(&format!("POST /gsql/v1/schema/vertices {}", json!({"createVertices": [copied_type]})));
    assert_eq!(api.get_results("GET /gsql/v1/schema?type=Copy"), copied_type);
    api.server.run_gsql("CREATE VERTEX Pair (a INT, b STRING, n INT, PRIMARY KEY (a, b))");
    let mut pair_type = api.get_results("GET /gsql/v1/schema/vertices/Pair");
    pair_type["Name"] = "PairCopy".into();
    api.expect_success(&format!("POST /gsql/v1/schema/vertices {}", json!({"createVertices": [pair_type]})));
    assert_eq!(api.get_results("GET /gsql/v1/schema/vertices/PairCopy"), pair_type);
    let two_type_body =
        r#"{"gsql": ["CREATE VERTEX A (id INT PRIMARY KEY)", "CREATE VERTEX Copy (id INT PRIMARY KEY)"]}"#;
    api.expect_error(&format!("POST /gsql/v1/schema/vertices {two_type_body}"), "Copy");
    api.expect_error("GET /gsql/v1/schema?type=A", "does not exist");

    api.expect_success("POST /gsql/v1/schema/graphs?graphName=other");
    api.expect_success(r#"POST /gsql/v1/schema/vertices?graph=other {"addVertices": ["Copy"]}"#);
    assert_eq!(
        api.expect_success("GET /gsql/v1/schema/graphs")["graphs"][1],
        json!({"graphName": "other", "vertices": ["Copy"], "edges": []})
    );
    api.expect_success("DELETE /gsql/v1/schema/vertices?graph=other&vertex=Copy");
    api.expect_success("DELETE /gsql/v1/schema/vertices?vertex=Copy");
    api.expect_error("DELETE /gsql/v1/schema/graphs/all", "does not exist");
    api.expect_error("POST /gsql/v1/schema/graphs?graphName=x()%20DROP%20ALL", "is not a valid name");
    api.expect_error(
        r#"POST /gsql/v1/schema/graphs {"gsql": "CREATE GRAPH x () DROP ALL"}"#,
        "exactly one CREATE GRAPH",
    );
    for options in ["", "?cascade=false"] {
        api.expect_error(&format!("DELETE /gsql/v1/schema/graphs/club{options}"), "friends");
    }
    api.expect_success("DELETE /gsql/v1/schema/graphs/other");
}

fn check_job_routes(api: &OpenApiValidator) {
    let format_job =
        |values| format!("CREATE LOADING JOB j {{ DEFINE FILENAME f; LOAD f TO VERTEX Room VALUES ({values}); }}");
    api.expect_success(&format!("POST /gsql/v1/loading-jobs?graph=club {}", format_job("$0, _")));
    api.expect_error(&format!("POST /gsql/v1/loading-jobs?graph=club {}", format_job("$1, _")), "already exists");
    api.expect_success(&format!("PUT /gsql/v1/loading-jobs?graph=club {}", format_job("$1, _")));
    api.expect_error(
        &format!("PUT /gsql/v1/loading-jobs?graph=club {}", format_job("$0, _, _, _")),
        "Failed to create",
    );
    assert_eq!(api.get_results("GET /gsql/v1/loading-jobs/j?graph=club")["jobContent"], format_job("$1, _"));
    assert_eq!(
        api.get_results("POST /restpp/ddl/club?tag=j&filename=f a,7\nb,x")[0]["statistics"]["vertex"][0]["validObject"],
        1
    );
    let header = r#"{"filename":"f"}"#;
    let bundle = [header, "c,8", "", ""].map(|frame| format!("{}\0\0\0{frame}", frame.len() as u8 as char)).concat();
    assert_eq!(
        api.get_results(&format!("POST /api/load/club?job=j&dry_run=true {bundle}"))[0]["statistics"]["validLine"],
        1
    );
    api.expect_error(&format!("POST /api/load/club?job=j {}", &bundle[..bundle.len() - 4]), "truncated");
    api.expect_success("DELETE /gsql/v1/loading-jobs/j?graph=club");
    assert_eq!(api.expect_success("GET /gsql/v1/loading-jobs?graph=club")["jobNames"], json!([]));

    for name in ["a", "b"] {
        let text = format!("CREATE SCHEMA_CHANGE JOB {name} {{ ADD VERTEX Local (id INT PRIMARY KEY); }}");
        api.expect_success(&format!("POST /gsql/v1/schema/jobs/{name}?graph=club {}", json!({"gsql": text})));
    }
    assert_eq!(get_column(&api.get_results("GET /gsql/v1/schema/jobs/b?graph=club"), "jobName"), json!(["b"]));
    api.expect_success("PUT /gsql/v1/schema/jobs/a?graph=club");
    assert_eq!(api.get_results("GET /gsql/v1/schema?graph=club&type=Local")["IsLocal"], true);
    api.expect_success("DELETE /gsql/v1/schema/jobs/a?graph=club");
    api.expect_success("DELETE /gsql/v1/schema/jobs?graph=club&jobName=b");
    assert_eq!(api.get_results("GET /gsql/v1/schema/jobs?graph=club"), json!([]));
}

fn check_query_routes(api: &OpenApiValidator) {
    api.expect_success("POST /gsql/v1/queries?graph=club CREATE QUERY next(INT n) { PRINT n + 1 AS total; }");
    api.expect_error("POST /gsql/v1/queries?graph=club CREATE QUERY broken() { PRINT x; }", "Saved as draft");
    api.expect_error("GET /restpp/query/club/next?n=1", "Endpoint is not found");
    assert_eq!(
        get_column(&api.get_results("GET /gsql/v1/queries/info?graph=club&status=DRAFT"), "name"),
        json!(["broken"])
    );
    api.expect_success("GET /gsql/v1/queries/install?graph=club&queries=next");
    api.expect_success("POST /gsql/v1/queries/install?graph=club&queries=*");
    api.expect_success("GET /gsql/v1/queries/install/1");
    assert_eq!(
        api.get_results("GET /restpp/query/club/next?n=1"),
        api.get_results(r#"POST /restpp/query/club/next {"n": 1}"#)
    );
    assert_eq!(api.expect_success("GET /gsql/v1/queries/next?graph=club")["status"], "VALID");
    assert_eq!(
        api.expect_success("GET /gsql/v1/queries/signature?graph=club&queryName=next")["output"],
        json!([{"total": "int"}])
    );
    let signature = api.expect_success("POST /gsql/v1/queries/signature?graph=club&queryName=friends");
    assert_eq!(signature["input"], json!([{"who": "VERTEX<Member>"}, {"least": "int"}]));
    assert_eq!(
        api.expect_success("GET /restpp/endpoints/club?dynamic=true")["GET /query/club/friends"]["parameters"]["least"]
            ["default"],
        0
    );
    assert_eq!(api.expect_success("GET /restpp/endpoints")["GET /query/club/next"]["enabled"], true);
    api.expect_error("DELETE /gsql/v1/queries?graph=club&query=next&query=none", "does not exist");
    api.expect_success("DELETE /gsql/v1/queries?graph=club&query=next");
    api.expect_success("DELETE /gsql/v1/queries/broken?graph=club");
    assert_eq!(api.get_results("GET /gsql/v1/queries?graph=club"), json!(["friends", "spin"]));

    let code = "CREATE QUERY own(INT n) RETURNS (INT) {\n  PRINT é;\n}";
    let check_query = |code: &str| {
        api.expect_success(&format!("POST /gsql/v1/internal/check/query?graph=club {}", json!({"code": code})))["errors"].take()
    };
    assert_eq!(get_column(&check_query(code), "line"), json!([2]));
    let diagnostics =
        check_query("CREATE QUERY own(INT n) RETURNS (INT) {\n  PRINT \"é\", a;\n  PRINT b;\n  RETURN own(n); }");
    assert_eq!((get_column(&diagnostics, "line"), get_column(&diagnostics, "column")), (json!([2, 3]), json!([14, 9])));

    api.expect_error(r#"POST /restpp/query/club/friends {"who": "ann"}"#, "'id' is not found in the VERTEX parameter");
    assert_eq!(api.send("GET /restpp/query/club/friends?who=ann", &[("RESPONSE-LIMIT", "100.0")])["code"], "REST-4000");
    assert_eq!(
        api.get_results("POST /gsql/v1/queries/interpret?n=2 INTERPRET QUERY (INT n) FOR GRAPH club { PRINT n; }")[0]["n"],
        2
    );
    assert_eq!(api.expect_success("POST /gsql/v1/statements USE GRAPH club"), "Using graph 'club'\n");
    let script =
        api.send("POST /api/script?set=exit_on_error=false USE GRAPH none USE GRAPH club RUN QUERY wcc()", &[]);
    let result_kinds =
        script["results"].as_array().unwrap().iter().flat_map(|result| result.as_object().unwrap().keys()).join(" ");
    assert_eq!((result_kinds.as_str(), &script["graph"]), ("failure text answer", &json!("club")));
    api.expect_success("POST /api/script?graph=club LS");
}

fn check_description_routes(api: &OpenApiValidator) {
    let create_description = |parameter| json!({"queries": [{"queryName": "friends", "description": "Who is known", "parameters": [{"paramName": parameter, "description": "The least age"}]}]});
    api.expect_error(
        &format!("PUT /gsql/v1/description?graph=club {}", create_description("leest")),
        "Did you mean 'least'?",
    );
    api.expect_success(&format!("PUT /gsql/v1/description?graph=club {}", create_description("least")));
    let operation = &api.expect_success("GET /openapi.json")["paths"]["/restpp/query/club/friends"]["get"];
    assert_eq!(operation["summary"], "Who is known");
    assert_eq!(
        operation["parameters"][1]["schema"],
        json!({"type": "integer", "description": "The least age", "default": 0})
    );
    api.expect_success(
        r#"DELETE /gsql/v1/description?graph=club {"queries": ["friends"], "queryParameters": ["friends.*"]}"#,
    );
    let expected_descriptions =
        json!([{"queryName": "friends", "parameters": [{"paramName": "who"}, {"paramName": "least"}]}]);
    assert_eq!(api.get_results("GET /gsql/v1/description?graph=club&query=friends")["queries"], expected_descriptions);
}

fn check_element_routes(api: &OpenApiValidator) {
    let upsert =
        r#"POST /restpp/graph/club {"edges": {"Member": {"x": {"Met": {"Member": {"y": {"day": {"value": 3}}}}}}}}"#;
    for suffix in ["", "/Met", "/Met/Member", "/Met/Member/y", "/Met/Member/y/3"] {
        api.expect_success(upsert);
        assert_eq!(
            get_column(&api.get_results(&format!("GET /restpp/graph/club/edges/Member/x{suffix}")), "to_id"),
            json!(["y"])
        );
        api.expect_success(&format!("DELETE /restpp/graph/club/edges/Member/x{suffix}"));
        assert_eq!(api.get_results("GET /restpp/graph/club/edges/Member/x/Met?count_only=true")[0]["count"], 0);
    }
    assert_eq!(api.get_results("GET /restpp/graph/club/vertices/Member/x")[0]["attributes"]["age"], 0);
    api.expect_success(r#"POST /restpp/graph/club {"vertices": {"Room": {"7": {}}}}"#);
    assert_eq!(
        get_column(&api.get_results("DELETE /restpp/graph/club/edges/Room/7"), "e_type"),
        json!(["Met", "Knows"])
    );
    assert_eq!(api.server.fetch_envelope("DELETE", "/restpp/graph/club/vertices/Member/", "")["code"], "REST-30000");
    for suffix in ["vertices/Member/x", "vertices/Member?filter=age=0", "delete_by_type/vertices/Room"] {
        assert_eq!(api.get_results(&format!("DELETE /restpp/graph/club/{suffix}"))["deleted_vertices"], 1);
    }
}

fn check_statistics_routes(api: &OpenApiValidator) {
    let format_builtin =
        |function: &str, ty: &str| format!("POST /restpp/builtins/club {}", json!({"function": function, "type": ty}));
    assert_eq!(api.get_results(&format_builtin("stat_edge_number", "Knows")), json!([{"e_type": "Knows", "count": 5}]));
    let member_statistics = json!({"age": {"MIN": 20, "MAX": 50, "AVG": 35}, "active": {"TRUE": 3, "FALSE": 1}});
    assert_eq!(api.get_results(&format_builtin("stat_vertex_attr", "Member"))[0]["attributes"], member_statistics);
    assert_eq!(api.get_results(&format_builtin("stat_edge_attr", "Knows"))[0]["attributes"]["weight"]["MIN"], 0.1);
    api.expect_error(&format_builtin("stat_vertex_attr", "Room"), "stat_vertex_attr is skip");
    api.expect_error(&format_builtin("stat_edge_attr", "Met"), "stat_edge_attr is skip");
}

fn check_path_routes(api: &OpenApiValidator) {
    let find_paths = |route: &str, extra_keys: &str| {
        let endpoints = r#""source": {"type": "Member", "id": "ann"}, "targets": [{"type": "Member", "id": "di"}]"#;
        let results = api.get_results(&format!("POST /restpp/{route}/club {{{endpoints}{extra_keys}}}"));
        let format_edge =
            |edge: &Json| format!("{}>{}", edge["from_id"].as_str().unwrap(), edge["to_id"].as_str().unwrap());
        results[0]["edges"].as_array().unwrap().iter().map(format_edge).sorted().join(" ")
    };
    assert_eq!(find_paths("shortestpath", ""), "ann>bob bob>di");
    assert_eq!(find_paths("shortestpath", r#", "maxLength": 1"#), "");
    assert_eq!(find_paths("shortestpath", r#", "allShortestPaths": true"#), "ann>bob ann>cy bob>di cy>di");
    assert_eq!(
        find_paths("shortestpath", r#", "edgeFilters": [{"type": "Knows", "condition": "weight > 0.2"}]"#),
        "ann>cy cy>di"
    );
    assert_eq!(find_paths("allpaths", r#", "maxLength": 3"#), "ann>bob ann>cy bob>cy bob>di cy>di");
    let active_filter = r#", "maxLength": 3, "vertexFilters": [{"type": "Member", "condition": "active"}]"#;
    assert_eq!(find_paths("allpaths", active_filter), "ann>bob bob>di");
}

fn check_process_routes(api: &OpenApiValidator) {
    let start_async_request = |url: &str, headers: &[_]| {
        api.send(&format!("GET {url}"), &[ASYNC_HEADER, headers].concat())["request_id"].as_str().unwrap().to_owned()
    };
    let wait_for_status = |id: &str, status: &str| {
        wait_until(|| {
            api.get_results(&format!("GET /restpp/query_status?graph_name=club&requestid={id}"))[0]["status"] == status
        })
    };
    let fast_request_id = start_async_request("/restpp/query/club/friends?who=ann", &[]);
    wait_for_status(&fast_request_id, "success");
    assert_eq!(api.get_results(&format!("GET /restpp/query_result?requestid={fast_request_id}"))[0]["found"], 2);
    wait_for_status(&start_async_request("/restpp/query/club/spin", &[("GSQL-TIMEOUT", "5")]), "timeout");
    let failed_request_id = start_async_request("/restpp/query/club/friends?who=zed", &[]);
    wait_for_status(&failed_request_id, "success");
    let status = &api.get_results(&format!("GET /restpp/query_status?requestid={failed_request_id}"))[0];
    assert!(status["error"] == true && status["message"].as_str().unwrap().contains("parameter who"), "{status}");

    let [first_id, second_id] = [(); 2].map(|()| start_async_request("/restpp/query/club/spin", &[]));
    assert_eq!(
        get_column(&api.get_results("GET /restpp/showprocesslist/club"), "requestid"),
        json!([first_id, second_id])
    );
    assert_eq!(
        get_column(&api.get_results("GET /restpp/showprocesslistall"), "requestid"),
        json!([first_id, second_id])
    );
    api.expect_error(&format!("GET /restpp/query_result?requestid={first_id}"), "still running");
    api.expect_success(&format!("GET /restpp/abortquery/club?requestid={first_id}"));
    wait_for_status(&first_id, "aborted");
    assert_eq!(get_column(&api.get_results("GET /restpp/showprocesslist"), "requestid"), json!([second_id]));
    api.expect_success("GET /restpp/abortquery?url=/query/club/sp");
    wait_for_status(&second_id, "aborted");
}

fn check_credential_routes(api: &OpenApiValidator) {
    for alias in ["a", "b"] {
        api.expect_success(&format!("POST /gsql/v1/secrets?alias={alias}"));
    }
    assert_eq!(api.get_results("GET /gsql/v1/secrets/a")["alias"], "a");
    api.expect_success("DELETE /gsql/v1/secrets/a");
    api.expect_success(r#"DELETE /gsql/v1/secrets {"secrets": ["b"]}"#);
    assert_eq!(api.get_results("GET /gsql/v1/secrets"), json!([]));
    let token = api.expect_success("POST /gsql/v1/tokens")["token"].take();
    api.expect_success(&format!("POST /gsql/v1/tokens/check {}", json!({"token": token})));
    api.expect_success(&format!("DELETE /gsql/v1/tokens {}", json!({"tokens": token})));
}

fn check_server_routes(api: &OpenApiValidator) {
    for path in ["/restpp/echo", "/restpp/rebuildnow/club"] {
        assert_eq!(api.expect_success(&format!("GET {path}")), api.expect_success(&format!("POST {path}")));
    }
    assert_eq!(api.expect_success("GET /restpp/version"), api.expect_success("GET /gsql/v1/version"));
    api.expect_success("GET /api/ping");
    let spin_statistics =
        &api.expect_success("GET /restpp/statistics/club?seconds=60&segments=4")["GET /query/club/spin"];
    assert_eq!(
        (&spin_statistics["CompletedRequests"], spin_statistics["LatencyPercentile"].as_array().unwrap().len()),
        (&json!(3), 4)
    );
    let metrics = api.expect_success("GET /metrics");
    for line in [
        r#"oncilla_requests_total{method="GET",route="/api/ping",outcome="success"} 1"#,
        r#"oncilla_edges{graph="club",type="Knows"} 5"#,
        "# EOF",
    ] {
        assert!(metrics.as_str().unwrap().lines().contains(&line), "{line} is not in {metrics}");
    }
    let algorithms = api.get_results("GET /api/algorithms");
    let find_algorithm =
        |name: &str| algorithms.as_array().unwrap().iter().find(|algorithm| algorithm["name"] == name).unwrap();
    assert_eq!([&find_algorithm("pagerank")["result"], &find_algorithm("wcc")["result"]], ["scores", "groups"]);
    assert_eq!(find_algorithm("pagerank")["parameters"][0]["kind"], "vertex_type");
    api.expect_success("GET /restpp/query/club/pagerank");
}

#[test]
fn select_and_phaseless_kernel_report_progress() {
    let server = Server::spawn(
        create_oncilla_command().args(["serve", "--port", "0", "--in-memory"]).env("RAYON_NUM_THREADS", "1"),
    );
    let star_edges: String = (1..20_000).map(|leaf| format!("0,{leaf}\n")).collect();
    server.fetch_results("POST", "/api/import/g?kind=edges&directed=false", &star_edges);
    for (phase, script) in [
        (
            "selecting",
            "INTERPRET QUERY () { SumAccum<INT> @@n; S = SELECT c FROM Node:a -(edges)- Node:b -(edges)- Node:c WHERE a.id * c.id % 7 == 1 ACCUM @@n += 1; PRINT @@n; }",
        ),
        (
            "computing",
            "INTERPRET QUERY () { MapAccum<VERTEX, INT> @@groups; WHILE true DO @@groups = louvain(); END; }",
        ),
    ] {
        server.send("POST", "/gsql/v1/statements", ASYNC_HEADER, script);
        wait_until(|| server.get("/restpp/showprocesslist")[0]["progress"]["phase"] == phase);
        server.get("/restpp/abortquery?requestid=all");
    }
}
