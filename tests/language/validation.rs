//! The binder rejects syntax that it cannot apply, and queries that exceed its limits.

use oncilla_query::Database;
use serde_json::json;

use crate::cases::{RING, run_body};

fn create_database() -> Database {
    let database = Database::in_memory();
    database
        .session()
        .execute(&format!(
            "CREATE VERTEX W (id INT PRIMARY KEY, flag BOOL) {RING} CREATE QUERY takes_w(VERTEX<W> w) {{ PRINT w; }}"
        ))
        .unwrap();
    database
}

#[track_caller]
fn assert_rejected(database: &Database, body: &str, expected: &str) {
    let result = run_body(database, body);
    assert!(
        result.as_ref().is_err_and(|message| message.contains(expected)),
        "{body:.200}\nexpected {expected:?}, got {result:.300?}"
    );
}

#[test]
fn syntax_without_effect_is_rejected() {
    let database = create_database();
    for (body, expected) in [
        ("PRINT abs(DISTINCT 1);", "takes no DISTINCT"),
        ("PRINT [1].contains(DISTINCT 1);", "takes no DISTINCT"),
        ("SELECT sum(v.n, v.x) AS s INTO T FROM V:v;", "takes 1 argument"),
        ("SELECT sum() AS s INTO T FROM V:v;", "takes 1 argument"),
        ("SELECT s.n, t.n INTO T FROM V:s -(E>)- V:t;", "already has a column 'n'"),
        ("ListAccum<INT> @@a, @@b; reset_collection_accum(@@a, @@b);", "expects the name of an accumulator"),
        ("STATIC SumAccum<INT> @a;", "cannot be STATIC"),
        ("SumAccum<INT> EDGE @@a;", "a single @"),
        ("SumAccum<INT> EDGE @a; S = SELECT t FROM V -(E>:e)- V:t WHERE e.@a' > 0;", "previous value"),
        ("SumAccum<INT> @a; S = {V.*}; PRINT S[S.@a'];", "only inside SELECT"),
        ("OrAccum<STRING> @@a;", "does not accept these type arguments"),
        ("ListAccum<INT>(3, a DESC) @@a;", "Only a HeapAccum"),
        ("SumAccum<3> @@a;", "does not accept a numeric type argument"),
        ("S = {V.*}; PRINT 1 WHERE S.n > 0;", "does not print"),
        ("SELECT * FROM V:v LIMIT 1;", "need a selected alias"),
        ("S = SELECT v AS w FROM V:v;", "AS names a column"),
        ("S = SELECT t FROM V:s -(E>*)- V:t SAMPLE 1 EDGE WHEN TRUE;", "repeated hop"),
        ("INSERT INTO V VALUES (1 W, 2);", "allowed only after an endpoint of an edge"),
        ("PRINT \"a\" LIKE \"a\" ESCAPE \"ab\";", "ESCAPE expects a string literal of one character"),
        ("PRINT 1 AS a, 2 AS a;", "another value under the key 'a'"),
        ("VERTEX<W> w = to_vertex(1, \"V\");", "expected VERTEX<W>, found a vertex of type 'V'"),
        ("S = SELECT v FROM V:v ACCUM takes_w(v);", "expected VERTEX<W>, found a vertex of type 'V'"),
        ("S (Unknown) = {V.*};", "Unknown"),
        ("S (W) = {V.*};", "not declared to hold type 'V'"),
        ("S (W) = {W.*}; S = SELECT v FROM V:v;", "not declared to hold type 'V'"),
        ("PRINT evaluate(\"rand(1)\", \"DOUBLE\");", "seed only in the body"),
    ] {
        assert_rejected(&database, body, expected);
    }
    let error = database.session().execute("INTERPRET QUERY () SYNTAX v9 { PRINT 1; }").unwrap_err();
    assert!(error.message().contains("v9"), "{error}");
}

#[test]
fn types_and_patterns_past_the_limits_are_rejected() {
    let database = create_database();
    let format_typedef_chain = |typedef_count: usize, format_typedef: fn(usize) -> String| {
        format!("TYPEDEF TUPLE<INT a> T0; {}", String::from_iter((0..typedef_count).map(format_typedef)))
    };
    let depth_message = "nest at most 32 deep";
    assert_rejected(
        &database,
        &format!("ArrayAccum<SumAccum<INT>> @@a{}; PRINT @@a;", "[1]".repeat(16_000)),
        depth_message,
    );
    assert_rejected(
        &database,
        &format_typedef_chain(2000, |n| format!("TYPEDEF TUPLE<T{n} a> T{};", n + 1)),
        depth_message,
    );
    assert_rejected(
        &database,
        &format_typedef_chain(2000, |n| format!("TYPEDEF MapAccum<INT, T{n}> T{};", n + 1)),
        depth_message,
    );
    assert_rejected(
        &database,
        &format_typedef_chain(30, |n| format!("TYPEDEF TUPLE<T{n} a, T{n} b> T{};", n + 1)),
        "4096 components",
    );
    let nested_loops = String::from_iter((0..30).map(|n| format!("FOREACH x{} IN [(x{n} -> x{n})] DO ", n + 1)));
    assert_rejected(&database, &format!("INT x0; {nested_loops}{}", "END;".repeat(30)), "4096 components");
    assert_rejected(&database, &format!("S = SELECT a FROM V:a{};", "-(E>)-V".repeat(2000)), "at most 256 vertices");
    let guards = format!("{}TRUE{}", "NOT @@m.get(".repeat(40), ").flag".repeat(40));
    assert_rejected(&database, &format!("MapAccum<BOOL, VERTEX> @@m; PRINT {guards};"), "too complex");
}

#[test]
fn nested_operands_bind_once() {
    let database = create_database();
    let format_nested = |open: &str, operand: &str, close: &str| {
        format!("INT x = 2; PRINT {}{operand}{};", open.repeat(40), close.repeat(40))
    };
    assert_eq!(run_body(&database, &format_nested("coalesce(", "x", ", 1)")), Ok(json!([2])));
    assert_eq!(run_body(&database, &format_nested("(", "x > 0", " BETWEEN FALSE AND TRUE)")), Ok(json!([true])));
}

#[test]
fn deep_plans_and_recursion_do_not_overflow_the_stack() {
    let database = create_database();
    let sum = vec!["s.n"; 900].join(" + ");
    assert_eq!(
        run_body(&database, &format!("S = SELECT s FROM V:s -(E>)- V WHERE {sum} > 0; PRINT S.size();")),
        Ok(json!([39]))
    );
    let (ty, value) = ("ListAccum<".repeat(30) + "INT" + &">".repeat(30), "[".repeat(30) + "1.5" + &"]".repeat(30));
    let recursive_script = format!(
        "CREATE QUERY descend(INT n) RETURNS (INT) {{ {ty} @@l; SumAccum<INT> @@n; @@l = {value};
           S = SELECT v FROM V:v WHERE v.id == 0 ACCUM @@n += descend(n + @@l.size()); RETURN @@n; }}
         INSTALL QUERY descend RUN QUERY descend(0)"
    );
    let error = database.session().execute(&recursive_script).unwrap_err();
    assert!(error.message().contains("maximum depth of 1000"), "{error}");
}
