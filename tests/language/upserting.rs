//! JSON upserts and JSON arguments apply every key, or fail.

use oncilla_query::{Arguments, Context, UpsertPrecondition, UpsertReport};
use serde_json::{Value as Json, json};

use crate::loading::{Fixture, assert_error};

impl Fixture {
    pub(crate) fn upsert(&self, body: &Json, precondition: UpsertPrecondition) -> Result<UpsertReport, String> {
        self.database
            .upsert("g", body.to_string().as_bytes(), precondition, &Context::default())
            .map_err(|error| error.to_string())
    }
}

#[test]
fn key_that_would_be_dropped_fails_the_request() {
    let fixture = Fixture::new("n INT, m MAP<INT, INT>");
    let upsert_vertex = |attributes| {
        fixture.upsert(&json!({"vertices": {"V": {"b": {}, "a": attributes}}}), UpsertPrecondition::default())
    };
    for (attributes, expected) in [
        (json!({"n": {"Value": 99}}), "unknown field `Value`, expected `value` or `op`"),
        (json!({"n": {"value": 10, "operator": "+"}}), "unknown field `operator`"),
        (json!({"n": {"op": "+"}}), "missing field `value`"),
        (json!({"id": {"value": "other"}}), "differs from the id 'a'"),
        (json!({"m": {"value": {"keylist": [1], "valuelist": [1], "2": 2}}}), "cannot have other keys"),
    ] {
        assert_error(upsert_vertex(attributes), expected);
    }
    assert_eq!(fixture.get_rows("V"), json!({}));
    upsert_vertex(json!({"id": {"value": "a"}, "n": {"value": i64::MAX}})).unwrap();
    assert_error(upsert_vertex(json!({"n": {"value": 1, "op": "+"}})), "overflows INT");
    assert_eq!(fixture.get_rows("V")["a"][0], i64::MAX);
}

#[test]
fn endpoint_requirement_covers_both_endpoints_of_undirected_edge() {
    let fixture = Fixture::new("n INT");
    fixture.run_script(r#"UPSERT V VALUES ("a", 1)"#).unwrap();
    let count_accepted_edges = |from: &str, edge_type: &str, to: &str, endpoints_must_exist| {
        let body = json!({"edges": {"V": {from: {edge_type: {"V": {to: {}}}}}}});
        fixture
            .upsert(&body, UpsertPrecondition { vertex_must_exist: None, endpoints_must_exist })
            .unwrap()
            .accepted_edge_count
    };
    assert_eq!(count_accepted_edges("a", "U", "missing", [true, false]), 0);
    assert_eq!(count_accepted_edges("missing", "U", "a", [false, true]), 0);
    assert_eq!(count_accepted_edges("a", "E", "missing", [true, false]), 1);
}

#[test]
fn composite_key_argument_is_an_array_or_an_object() {
    let database = oncilla_query::Database::in_memory();
    let script = r#"CREATE VERTEX K (name STRING, id INT, PRIMARY KEY (name, id)) CREATE GRAPH g (*)
        INTERPRET QUERY () { INSERT INTO K VALUES ("Tom, Jr", 456); }
        CREATE QUERY q(VERTEX<K> v) { PRINT v.name AS name; } INSTALL QUERY q"#;
    database.session().execute(script).unwrap();
    let call_query = |argument: Json| {
        let result = database.call("g", "q", &Arguments::named([("v", argument)]), &Context::default());
        result.map(|result| result.to_json()).map_err(|error| error.to_string())
    };
    for id in [json!(["Tom, Jr", 456]), json!({"id": 456, "name": "Tom, Jr"})] {
        assert_eq!(call_query(json!({"id": id, "type": "K"})), Ok(json!([{"name": "Tom, Jr"}])));
    }
    assert_error(call_query(json!({"id": {"id": 456, "nom": "Tom"}, "type": "K"})), "whose key is (name, id)");
    assert_error(call_query(json!({"id": ["Tom, Jr", 456], "Type": "K"})), "Did you mean 'type'?");
}
