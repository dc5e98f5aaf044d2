//! What INSERT, UPDATE and DELETE store, and what they match.

use serde_json::json;

use crate::cases::Expected::{Error, Values};
use crate::cases::{RING, assert_cases};

#[test]
fn value_out_of_range_for_attribute_is_rejected() {
    let script = r#"
        TYPEDEF TUPLE<UINT u, INT n> Pair
        CREATE VERTEX V (id INT PRIMARY KEY, u UINT, f FLOAT, d DATETIME, n INT, l LIST<UINT>, m MAP<STRING, FLOAT>, p Pair)
        CREATE GRAPH g (*)
        CREATE GLOBAL SCHEMA_CHANGE JOB j { ALTER VERTEX V ADD VECTOR ATTRIBUTE e(DIMENSION=3); }
        RUN GLOBAL SCHEMA_CHANGE JOB j
        INTERPRET QUERY () { INSERT INTO V (id, u) VALUES (1, 3); }"#;
    let mut cases = Vec::new();
    for (name, value, message) in [
        ("u", "-5", "cannot hold -5"),
        ("f", "1e300", "cannot hold 1e300"),
        ("d", "1700000000000", "cannot hold 1700000000000"),
        ("n", "1e19", "cannot hold 1e19"),
        ("l", "[1, -5]", "cannot hold -5"),
        ("m", "(\"k\" -> 1e300)", "cannot hold 1e300"),
        ("e", "[1.0, 2.0]", "dimension 3"),
    ] {
        cases.push((format!("INSERT INTO V (id, {name}) VALUES (1, {value});"), Error(message)));
        cases.push((format!("UPDATE v FROM V:v SET v.{name} = {value};"), Error(message)));
        cases.push((format!("S = SELECT v FROM V:v POST-ACCUM v.setAttr(\"{name}\", {value});"), Error(message)));
    }
    cases.extend([
        ("INSERT INTO V (id, p) VALUES (1, (-5, 1));".into(), Error("cannot hold -5")),
        ("UPDATE v FROM V:v SET v.l += -5;".into(), Error("cannot hold -5")),
        ("UPDATE v FROM V:v SET v.d += 1700000000000;".into(), Error("cannot hold 1700000000000")),
        ("UPDATE v FROM V:v SET v.u += -1, v.n = v.u - 5, v.l += 4;".into(), Values(json!([]))),
        ("SELECT v.u, v.n, v.l INTO T FROM V:v; PRINT T;".into(), Values(json!([[{"u": 2, "n": -2, "l": [4]}]]))),
    ]);
    assert_cases(script, &cases);
}

#[test]
fn underscore_in_insert_stores_the_default() {
    assert_cases(
        RING,
        &[
            ("INSERT INTO V VALUES (5, _, 2); INSERT INTO V (id, x) VALUES (6, 2);", Values(json!([]))),
            ("SELECT v.n INTO T FROM V:v WHERE v.x == 2; PRINT T;", Values(json!([[{"n": 0}, {"n": 6}]]))),
        ],
    );
}

#[test]
fn empty_type_set_never_widens_a_write() {
    let script = format!("{RING} CREATE QUERY erase(VERTEX v) {{ S = {{v}}; DELETE s FROM S:s; }} INSTALL QUERY erase");
    let format_empty_set_body = |statements: &str| format!("SET<STRING> kinds; STRING kind; {statements}");
    let no_match_bodies = [
        "DELETE v FROM kinds:v;",
        "DELETE v FROM kind:v;",
        "DELETE t FROM V:s -(E>)- kinds:t;",
        "DELETE e FROM V:s -(kinds>:e)- V:t;",
        "UPDATE v FROM kinds:v SET v.x = 0;",
        "S = SELECT v FROM kinds:v POST-ACCUM v.setAttr(\"x\", 0);",
        "S = SELECT v FROM kinds:v ACCUM erase(v);",
        "S = SELECT s FROM V:s -(kind>)- V:t ACCUM DELETE (t);",
    ];
    let rejected_bodies = [
        "S = SELECT v FROM kinds:v; DELETE v FROM S:v;",
        "Kept = SELECT v FROM kinds:v; All = {V.*}; S = All MINUS Kept; UPDATE v FROM S:v SET v.x = 0;",
        "S = SELECT v FROM V:v ACCUM FOREACH t IN v.neighbors(kinds) DO DELETE (t) END;",
        "S = SELECT v FROM kinds:v; FOREACH v IN S DO erase(v); END;",
        "S = SELECT v FROM kinds:v; S = SELECT v FROM S:v POST-ACCUM v.setAttr(\"x\", 0);",
        "S = SELECT v FROM kinds:v; S = SELECT v FROM S:v POST-ACCUM INSERT INTO V VALUES (v.id, 0, 0);",
        "DELETE v FROM V:v WHERE v.outdegree(kinds) > 0;",
    ];
    let mut cases = Vec::from_iter(no_match_bodies.map(|body| (format_empty_set_body(body), Values(json!([])))));
    cases.extend(rejected_bodies.map(|body| (format_empty_set_body(body), Error("empty set of type names"))));
    let count_body =
        "SumAccum<INT> @@n; S = SELECT s FROM kinds:s -(kinds>)- V WHERE s.x == 1 ACCUM @@n += 1; PRINT @@n;";
    cases.push((format_empty_set_body(count_body), Values(json!([240]))));
    assert_cases(&script, &cases);
}

#[test]
fn invalid_condition_deletes_nothing() {
    assert_cases(
        RING,
        &[
            (r#"DELETE v FROM V:v WHERE NOT evaluate("v.nn > 0");"#, Error("no attribute 'nn'")),
            ("DELETE v FROM V:v WHERE v.n == 1 OR 2;", Error("Expected a condition, found a number")),
            ("S = {V.*}; PRINT S.size();", Values(json!([40]))),
        ],
    );
}
