//! Single evaluation of operands, seeded random numbers, PER, and text functions.

use serde_json::json;

use crate::cases::Expected::{Error, Values};
use crate::cases::{RING, assert_cases, run_body};
use crate::setups::Setup;

#[test]
fn operand_with_side_effects_is_evaluated_once() {
    let format_heap_body = |statements: &str| {
        format!(
            "TYPEDEF TUPLE<INT a, STRING s, VERTEX v> T; HeapAccum<T>(9, a ASC) @@h;
             FOREACH a IN [1, 7, 8] DO @@h += T(a, to_string(a), to_vertex(a, \"V\")); END;
             {statements} PRINT @@h.size();"
        )
    };
    assert_cases(
        RING,
        &[
            (format_heap_body("PRINT @@h.pop().a BETWEEN 0 AND 2;"), Values(json!([true, 2]))),
            (
                format_heap_body("CASE @@h.pop().a WHEN 7 THEN PRINT 7; WHEN 1 THEN PRINT 1; ELSE PRINT 0; END;"),
                Values(json!([1, 2])),
            ),
            (format_heap_body("PRINT coalesce(NULL, @@h.pop().a, @@h.pop().a);"), Values(json!([1, 2]))),
            (format_heap_body("INT n; n = evaluate(@@h.pop().s, \"INT\"); PRINT n;"), Values(json!([1, 2]))),
            (format_heap_body("@@h.pop().v.n += 100;"), Values(json!([2]))),
            ("PRINT to_vertex(1, \"V\").n, to_vertex(7, \"V\").n;".into(), Values(json!([101, 7]))),
        ],
    );
}

#[test]
fn volatile_operand_is_evaluated_once_per_row() {
    assert_cases(RING, &[
        (
            "SumAccum<INT> @@other; S = SELECT t FROM V:s -(E>)- V:t ACCUM
               CASE tg_rand_int(1, 2) WHEN 1 THEN @@other += 0 WHEN 2 THEN @@other += 0 ELSE @@other += 1 END;
             PRINT @@other;",
            Values(json!([0])),
        ),
        ("S = SELECT v FROM V:v WHERE rand() BETWEEN 0.6 AND 0.4; PRINT S.size();", Values(json!([0]))),
        (
            "SELECT v.n, rand() AS r INTO T FROM V:v HAVING r > 0.5 ORDER BY r;
             DOUBLE previous = 0.5; AndAccum @@sorted;
             FOREACH row IN T DO @@sorted += row.r >= previous; previous = row.r; END; PRINT @@sorted;",
            Values(json!([true])),
        ),
        (
            "S = SELECT v FROM V:v WHERE v.n BETWEEN 1 AND 100 / v.n; T = SELECT v FROM V:v WHERE v.n BETWEEN 0.5 AND 3;
             PRINT S.size(), T.size();",
            Values(json!([10, 3])),
        ),
    ]);
}

#[test]
fn evaluate_reads_previous_and_updated_accumulators() {
    let format_post_accum_body = |statements: &str| {
        format!(
            "SumAccum<INT> @a; MaxAccum<INT> @@most; STRING text = \"v.@a'\";
             S = SELECT v FROM V:v ACCUM v.@a += 7 POST-ACCUM {statements};
             S = SELECT v FROM S:v ACCUM @@most += v.@a; PRINT @@most;"
        )
    };
    assert_cases(
        RING,
        &[
            (format_post_accum_body("v.@a = evaluate(\"v.@a'\", \"INT\") + 100 * v.@a"), Values(json!([700]))),
            (format_post_accum_body("v.@a = evaluate(text, \"INT\") + 100 * v.@a"), Values(json!([700]))),
            (format_post_accum_body("v.@a += 1, v.@a = 10 * evaluate(\"v.@a\", \"INT\")"), Values(json!([80]))),
        ],
    );
}

#[test]
fn seeded_rand_repeats_its_sequence_at_any_thread_count() {
    let body =
        "ListAccum<DOUBLE> @@drawn; S = SELECT t FROM V:s -(E>)- V:t ACCUM @@drawn += rand(5); PRINT @@drawn, rand(6);";
    let mut rng = fastrand::Rng::with_seed(5);
    let random_values = Vec::from_iter((0..240).map(|_| rng.f64()));
    let expected = json!([random_values, fastrand::Rng::with_seed(6).f64()]);
    for setup in Setup::list_all() {
        setup.run(|database| {
            database.session().execute(RING).unwrap();
            for _ in 0..2 {
                assert_eq!(run_body(&database, body).unwrap(), expected, "{setup:?}");
            }
        });
    }
}

#[test]
fn per_groups_by_edge_alias() {
    let format_weight_sum_body = |pattern: &str| {
        format!("SumAccum<INT> @@n, @@w; S = SELECT s FROM {pattern} ACCUM @@n += 1, @@w += e.w; PRINT @@n, @@w;")
    };
    assert_cases(
        RING,
        &[
            (format_weight_sum_body("V:s -(E>:e)- V:t -(E>)- V -(E>)- V PER (s, e, t)"), Values(json!([240, 840]))),
            (format_weight_sum_body("V:s -(E>)- V -(<E:e)- V PER (s, e)"), Values(json!([1440, 5040]))),
            (
                "SELECT count(*) AS n INTO T FROM V -(E>|<E:e)- V PER (e); PRINT T;".into(),
                Values(json!([[{"n": 240}]])),
            ),
            (format_weight_sum_body("V:s -(E>:e)- V -(E>:f)- V PER (s, f)"), Error("'e' cannot be used here")),
        ],
    );
}

#[test]
fn string_functions_follow_manual() {
    assert_cases(
        RING,
        &[
            (
                r#"PRINT "a]" LIKE "%[\\]!]", "a!" LIKE "%[\\]!]", "ab" LIKE "%[\\]!]", "b" LIKE "[a\\-c]", "[" LIKE "[";"#,
                Values(json!([true, true, false, false, true])),
            ),
            (
                r#"PRINT ltrim(" \t a"), rtrim("a\t "), trim(LEADING "\t a"), trim("\ta\t");"#,
                Values(json!(["\t a", "a\t", "a", "a"])),
            ),
            (
                "PRINT to_string(1e300), to_string(0.00001), to_string(1000.1), to_string(1234567.0), to_string(1000000.0);",
                Values(json!(["1e+300", "1e-05", "1000.1", "1234567", "1e+06"])),
            ),
            (
                r#"PRINT datetime_format(to_datetime("2020-01-02 03:04:05"), "%s %z %Z %c %%s"),
                     datetime_format(to_datetime("9999-12-31 23:59:59"), "%s");"#,
                Values(json!(["1577934245 +0000 UTC Thu Jan  2 03:04:05 2020 %s", "253402300799"])),
            ),
            ("S = SELECT v FROM V:v WHERE vertex_to_int(v) == getvid(v); PRINT S.size();", Values(json!([40]))),
        ],
    );
}

#[test]
fn declared_attribute_shadows_built_in_member() {
    let script = r#"
        CREATE VERTEX Account (id STRING PRIMARY KEY, type STRING)
        CREATE VERTEX Bank (id STRING PRIMARY KEY)
        CREATE DIRECTED EDGE At (FROM Account, TO Bank, type INT, to_id INT)
        CREATE GRAPH g (*)
        UPSERT Account VALUES ("a", "savings")
        UPSERT At VALUES ("a", "b", 3, 4)"#;
    assert_cases(
        script,
        &[
            (
                "SELECT a.type AS a, e.type + 1 AS e, b.type AS b, a.typeName() AS name INTO T FROM Account:a -(At>:e)- Bank:b; PRINT T;",
                Values(json!([[{"a": "savings", "e": 4, "b": "Bank", "name": "Account"}]])),
            ),
            (
                "ListAccum<STRING> @@types; All = {ANY}; S = SELECT v FROM All:v ACCUM @@types += v.type; PRINT @@types;",
                Values(json!([["savings", "Bank"]])),
            ),
        ],
    );
    let database = oncilla_query::Database::in_memory();
    let count_results = crate::setups::get_results(
        &database,
        &format!("{script} SELECT count(*) FROM Account-(At)->Bank WHERE to_id == 4"),
    );
    assert_eq!(count_results, json!([{"count": 1}]));
}
