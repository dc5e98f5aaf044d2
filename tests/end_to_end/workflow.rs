//! Loading a graph, querying it, running algorithms and reading their results back, all over HTTP.

use serde_json::json;

use crate::support::Server;

fn start_film_server() -> Server {
    let server = Server::start_in_memory();
    server.run_gsql(
        r#"CREATE VERTEX Person (PRIMARY_ID name STRING, taste STRING, age INT DEFAULT 30)
        CREATE VERTEX Film (title STRING PRIMARY KEY)
        CREATE DIRECTED EDGE Rated (FROM Person, TO Film, stars FLOAT) WITH REVERSE_EDGE="Rated_By"
        CREATE GRAPH films (*)
        CREATE LOADING JOB load_all {
          DEFINE FILENAME people;
          DEFINE FILENAME ratings;
          LOAD people TO VERTEX Person VALUES ($0, $1, $2) USING HEADER="true";
          LOAD ratings TO EDGE Rated VALUES ($0, $1, $2);
        }
        CREATE QUERY fans(VERTEX<Film> film, FLOAT least = 3) {
          Fans = SELECT p FROM film -(Rated_By>:r)- Person:p WHERE r.stars >= least ORDER BY p.age DESC;
          PRINT Fans[Fans.age];
        }
        INSTALL QUERY fans"#,
    );
    let upload_file =
        |file, lines| server.fetch_results("POST", &format!("/restpp/ddl/films?tag=load_all&filename={file}"), lines);
    upload_file("people", "name,taste,age\nann,space,41\nbob,space,\ncy,drama,25\ndi,drama,58\neve,,33\n");
    upload_file(
        "ratings",
        "ann,Alien,5\nann,Dune,4\nbob,Alien,4\nbob,Dune,2\ncy,Amour,5\ndi,Amour,4\ndi,Alien,1\neve,Dune,5\n",
    );
    server
}

#[test]
fn query_takes_arguments_from_url_or_body() {
    let server = start_film_server();
    let create_fan = |name, age| json!({"v_id": name, "v_type": "Person", "attributes": {"Fans.age": age}});
    assert_eq!(
        server.get("/restpp/query/films/fans?film=Alien"),
        json!([{"Fans": [create_fan("ann", 41), create_fan("bob", 30)]}])
    );
    let high_rating_results =
        server.fetch_results("POST", "/query/films/fans", r#"{"film": {"id": "Alien"}, "least": 4.5}"#);
    assert_eq!(high_rating_results, json!([{"Fans": [create_fan("ann", 41)]}]));
}

#[test]
fn predictions_are_written_back_and_readable_by_query() {
    let server = start_film_server();
    let validation_results =
        server.get("/restpp/query/films/knn_cosine_cv?label=taste&weight_attribute=stars&min_k=1&max_k=2");
    assert_eq!(validation_results, json!([{"@@correct_rate_list": [1, 1]}, {"best_k": 1}]));
    let write_response = server.fetch_envelope(
        "GET",
        "/restpp/query/films/knn_cosine_all?label=taste&top_k=1&result_attribute=guess",
        "",
    );
    assert_eq!(write_response["version"]["schema"], 1, "{write_response}");
    let query =
        r#"INTERPRET QUERY () FOR GRAPH films { S = SELECT p FROM Person:p WHERE p.guess != ""; PRINT S.guess; }"#;
    let query_results = server.fetch_results("POST", "/gsql/v1/queries/interpret", query);
    assert_eq!(
        query_results,
        json!([{"S": [{"v_id": "eve", "v_type": "Person", "attributes": {"S.guess": "space"}}]}])
    );
}

#[test]
fn valid_upsert_is_visible_and_invalid_upsert_changes_nothing() {
    let server = start_film_server();
    let valid_upsert = r#"{"vertices": {"Person": {"ann": {"age": {"value": 1, "op": "+"}}}}, "edges": {"Person": {"a/b": {"Rated": {"Film": {"Dune": {}}}}}}}"#;
    assert_eq!(
        server.fetch_results("POST", "/restpp/graph/films", valid_upsert),
        json!([{"accepted_vertices": 1, "accepted_edges": 1}])
    );
    let invalid_upsert =
        r#"{"vertices": {"Person": {"ann": {"age": {"value": 99}}, "bob": {"age": {"value": "old"}}}}}"#;
    assert_eq!(server.fetch_envelope("POST", "/restpp/graph/films", invalid_upsert)["code"], "REST-30200");
    assert_eq!(server.get("/restpp/graph/films/vertices/Person/ann?select=age")[0]["attributes"], json!({"age": 42}));
    assert_eq!(server.get("/restpp/graph/films/edges/Person/a%2Fb")[0]["to_id"], "Dune");
}

#[test]
fn delete_removes_only_filtered_vertices() {
    let server = start_film_server();
    let delete_results =
        server.fetch_results("DELETE", "/restpp/graph/films/vertices/Person?filter=age%3E30,taste=%22drama%22", "");
    assert_eq!(delete_results, json!({"v_type": "Person", "deleted_vertices": 1}));
    let counts =
        server.fetch_results("POST", "/restpp/builtins/films", r#"{"function": "stat_edge_number", "type": "Rated"}"#);
    assert_eq!(counts, json!([{"e_type": "Rated", "count": 6}]));
}

#[test]
fn edge_filter_compares_in_each_attribute_type() {
    let server = start_film_server();
    let script = r#"CREATE VERTEX Stop (id INT PRIMARY KEY)
        CREATE DIRECTED EDGE Bus (FROM Stop, TO Stop, fare INT)
        CREATE DIRECTED EDGE Tram (FROM Stop, TO Stop, fare DOUBLE)
        CREATE GRAPH city (Stop, Bus, Tram)
        USE GRAPH city
        UPSERT Bus VALUES (1, 2, 1)
        UPSERT Tram VALUES (1, 2, 1.5)"#;
    assert_eq!(server.fetch_envelope("POST", "/api/script", script)["error"], false);
    server.fetch_results("DELETE", "/restpp/graph/city/edges/Stop/1?filter=fare=1", "");
    let remaining_edges = server.get("/restpp/graph/city/edges/Stop/1");
    assert_eq!((remaining_edges.as_array().unwrap().len(), &remaining_edges[0]["e_type"]), (1, &json!("Tram")));
}

#[test]
fn errors_have_tigergraph_codes() {
    let server = start_film_server();
    let get_code = |path| server.fetch_envelope("GET", path, "")["code"].clone();
    assert_eq!(server.send("GET", "/restpp/query/films/fan", &[], "").0, 404);
    assert_eq!(get_code("/restpp/query/flims/fans"), "REST-1004");
    assert_eq!(get_code("/restpp/query/films/fans?film=Dune&least=many"), "REST-30000");
    assert_eq!(get_code("/restpp/query/films/pagerank?dampng=0.5"), "REST-30000");
    assert_eq!(get_code("/restpp/graph/films/vertices/Person/zed"), "601");
}

#[test]
fn inlined_query_can_become_slow_or_fail() {
    let server = start_film_server();
    server.run_gsql(
        "USE GRAPH films
        CREATE QUERY count_to(INT n, INT divisor) { ListAccum<INT> @@all;
          FOREACH i IN RANGE[1, n] DO @@all += i / divisor; END; PRINT @@all; }
        INSTALL QUERY count_to",
    );
    let call_query =
        |n, divisor| server.fetch_envelope("GET", &format!("/query/films/count_to?n={n}&divisor={divisor}"), "");
    for (n, divisor) in [(50_000, 1), (1, 0)] {
        (0..20).for_each(|_| assert_eq!(call_query(1, 1)["results"], json!([{"@@all": [1]}])));
        let response = call_query(n, divisor);
        match divisor {
            0 => assert_eq!(response["message"], "Runtime Error: divider is zero."),
            _ => assert_eq!(response["results"], json!([{"@@all": Vec::from_iter(1..=n)}])),
        }
    }
}
