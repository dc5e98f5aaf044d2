//! INT overflow, NaN, and the accumulators that take a numeric parameter.

use serde_json::json;

use crate::cases::Expected::{Error, Values};
use crate::cases::{RING, assert_cases};

#[test]
fn int_overflow_in_expression_is_an_error() {
    let overflowing_expressions = [
        "GSQL_INT_MAX + 1",
        "GSQL_INT_MIN - 1",
        "GSQL_INT_MAX * 2",
        "GSQL_INT_MIN / -1",
        "-GSQL_INT_MIN",
        "abs(GSQL_INT_MIN)",
        "square(4000000000)",
        "round(GSQL_INT_MAX, -1)",
        "sum([GSQL_INT_MAX, 1])",
        "str_to_int(\"9223372036854775808\")",
        "now() + GSQL_INT_MAX",
    ];
    let out_of_range_bodies = [
        "PRINT ceil(1e19);",
        "PRINT floor(sqrt(-1));",
        "PRINT float_to_int(-1e19);",
        "INT n = pow(2, 63);",
        "INT n = GSQL_UINT_MAX;",
        "UINT u = -1.5;",
        "PRINT -GSQL_UINT_MAX;",
        "ListAccum<INT> @@l; @@l += [1e19];",
        "DATETIME d = now() + 1000000000000;",
        "PRINT epoch_to_datetime(1700000000000);",
        "SumAccum<INT> @n; S = SELECT v FROM V:v ACCUM v.@n += v.n * 1e18;",
    ];
    let mut cases =
        Vec::from_iter(overflowing_expressions.map(|value| (format!("PRINT {value};"), Error("INT overflow"))));
    cases.extend(out_of_range_bodies.map(|body| (body.to_owned(), Error("out of range"))));
    cases.push(("S = SELECT v FROM V:v WHERE v.n + (GSQL_INT_MAX - 38) > 0;".into(), Error("INT overflow")));
    assert_cases(RING, &cases);
}

#[test]
fn results_at_the_limits_and_modular_operations_succeed() {
    assert_cases(
        RING,
        &[
            ("PRINT -9223372036854775808, GSQL_INT_MIN % -1, 1 << 63;", Values(json!([i64::MIN, 0, i64::MIN]))),
            ("UINT a = 2, b = 5; INT d = a - b; PRINT d, GSQL_UINT_MAX + 2;", Values(json!([-3, 1]))),
            ("PRINT sum([GSQL_INT_MAX, 1, -1]);", Values(json!([i64::MAX]))),
            (
                "FOREACH i IN RANGE[GSQL_INT_MAX - 1, GSQL_INT_MAX] DO PRINT i; END;",
                Values(json!([i64::MAX - 1, i64::MAX])),
            ),
            (
                "FOREACH i IN RANGE[GSQL_INT_MAX, GSQL_INT_MIN].STEP(-GSQL_INT_MAX) DO PRINT i; END;",
                Values(json!([i64::MAX, 0, -i64::MAX])),
            ),
            ("FOREACH i IN RANGE[1, 0].STEP(2) DO PRINT i; END;", Values(json!([]))),
            // Only vertex 39 overflows, and it is not part of a match.
            (
                "Seven = SELECT v FROM V:v WHERE v.n == 7;
             T = SELECT s FROM V:s -(E>)- Seven:t WHERE s.n + (GSQL_INT_MAX - 38) > 0;
             PRINT T.size();",
                Values(json!([6])),
            ),
        ],
    );
}

#[test]
fn int_overflow_in_sum_is_an_error_on_every_path() {
    let format_select_body = |clause: &str, term: &str| {
        format!(
            "SumAccum<INT> @n, @@n; MapAccum<INT, INT> @@m; MaxAccum<INT> @@most; INT big = {term};
             S = SELECT t FROM V:s -(E>:e)- V:t {clause} POST-ACCUM @@most += t.@n; PRINT @@most;"
        )
    };
    let vertex_clauses = ["ACCUM t.@n += big", "ACCUM t.@n += big + e.w - e.w", "ACCUM s.@n += big"];
    let global_clauses = ["ACCUM @@n += big", "ACCUM @@m += (1 -> big)", "ACCUM INT own = GSQL_INT_MAX, own += big"];
    let mut cases = Vec::new();
    for clause in vertex_clauses {
        cases.push((format_select_body(clause, "GSQL_INT_MAX / 6 - 6"), Values(json!([(i64::MAX / 6 - 6) * 6]))));
    }
    for clause in vertex_clauses.into_iter().chain(global_clauses) {
        cases.push((format_select_body(clause, "GSQL_INT_MAX / 5"), Error("INT overflow in a sum")));
    }
    let other_bodies = [
        "SumAccum<INT> @n = GSQL_INT_MAX; S = SELECT t FROM V:s -(E>)- V:t ACCUM t.@n += 1;",
        "SumAccum<INT> @@n = GSQL_INT_MIN; @@n += -1;",
        "SumAccum<INT> @@n; S = SELECT t FROM V:s -(E>*2)- V:t WHERE s.id == 0 AND t.id == 7 ACCUM @@n += GSQL_INT_MAX / 5;",
        "SELECT sum(v.n + GSQL_INT_MAX / 2) AS total INTO T FROM V:v;",
    ];
    cases.extend(other_bodies.map(|body| (body.to_owned(), Error("INT overflow in a sum"))));
    assert_cases(RING, &cases);
}

#[test]
fn nan_is_greatest_and_equals_itself() {
    let script = format!("{RING} INTERPRET QUERY () {{ UPDATE v FROM V:v SET v.x = sqrt(-1) WHERE v.n % 20 == 0; }}");
    let format_extremes_body = |term: &str| {
        format!(
            "MaxAccum<DOUBLE> @high; MinAccum<DOUBLE> @low = sqrt(-1); MinAccum<DOUBLE> @none = sqrt(-1);
             S = SELECT t FROM V:s -(E>:e)- V:t ACCUM t.@high += {term}, t.@low += {term}, t.@none += {term} * sqrt(-1);
             High = SELECT t FROM S:t WHERE t.@high == sqrt(-1);
             Low = SELECT t FROM S:t WHERE t.@low == 1 AND t.@none == sqrt(-1);
             PRINT High.size(), Low.size();"
        )
    };
    assert_cases(
        &script,
        &[
            (
                "DOUBLE nan = sqrt(-1); PRINT nan == nan, nan != nan, nan > exp(1000), 1 < nan, nan <= 1, nan >= nan, sign(nan);",
                Values(json!([true, false, true, true, false, true, 1])),
            ),
            (
                "S = SELECT v FROM V:v WHERE v.x > 5; T = SELECT v FROM V:v WHERE v.x == v.x; PRINT S.size(), T.size();",
                Values(json!([2, 40])),
            ),
            (
                "MaxAccum<DOUBLE> @@high; MinAccum<FLOAT> @@low; SetAccum<DOUBLE> @@set; MapAccum<DOUBLE, INT> @@map;
             S = SELECT v FROM V:v ACCUM @@high += v.x, @@low += v.x, @@set += v.x, @@map += (v.x -> 1);
             PRINT @@high, @@low, @@set, @@map;",
                Values(json!(["NaN", 1, [1, "NaN"], {"1": 38, "NaN": 2}])),
            ),
            (&format_extremes_body("s.x"), Values(json!([12, 40]))),
            (&format_extremes_body("(s.x + e.w * 0)"), Values(json!([12, 40]))),
            (
                "TYPEDEF TUPLE<DOUBLE x, INT n> T; HeapAccum<T>(1, x DESC) @@h; S = SELECT v FROM V:v ACCUM @@h += T(v.x, v.n); PRINT @@h;",
                Values(json!([[{"x": "NaN", "n": 0}]])),
            ),
            (
                "SELECT v.x, count(*) AS n, min(v.x) AS low INTO T FROM V:v ORDER BY x DESC; PRINT T;",
                Values(json!([[{"x": "NaN", "n": 2, "low": "NaN"}, {"x": 1, "n": 38, "low": 1}]])),
            ),
            ("SELECT DISTINCT v.x INTO T FROM V:v ORDER BY x; PRINT T;", Values(json!([[{"x": 1}, {"x": "NaN"}]]))),
            (
                "PRINT percentileCont([sqrt(-1), 1, 2], 0), min([sqrt(-1), 1]), max([sqrt(-1), 1]);",
                Values(json!([1, 1, "NaN"])),
            ),
        ],
    );
}

#[test]
fn percentile_accumulator_interpolates_and_merges() {
    assert_cases(RING, &[
        (
            "PercentileContAccum<0.5> @@p; PRINT @@p; S = SELECT v FROM V:v ACCUM @@p += v.n; PRINT @@p, @@p.getPercent();
             @@p.setPercent(1); PRINT @@p + 1; @@p.clear(); PRINT @@p, @@p.getPercent(); @@p = 7; PRINT @@p;",
            Values(json!([0, 19.5, 0.5, 40, 0, 1, 7])),
        ),
        (
            "PercentileContAccum<0.5> @p; PercentileContAccum @@all; MinAccum<DOUBLE> @@median;
             S = SELECT t FROM V:s -(E>:e)- V:t ACCUM t.@p += e.w POST-ACCUM @@all += t.@p, @@median += t.@p;
             S = SELECT t FROM S:t POST-ACCUM t.@p.setPercent(1) HAVING t.@p == 6;
             PRINT @@all, @@median, S.size();",
            Values(json!([1, 3.5, 40])),
        ),
        (
            "TYPEDEF PercentileContAccum<0.25> P; GroupByAccum<INT k, P p> @@g;
             S = SELECT v FROM V:v WHERE v.n < 5 ACCUM @@g += (1 -> v.n); PRINT @@g;",
            Values(json!([[{"k": 1, "p": 1}]])),
        ),
        ("PercentileContAccum<1.5> @@p;", Error("from 0 to 1")),
        ("PercentileContAccum @@p; @@p.setPercent(2);", Error("from 0 to 1")),
    ]);
}

#[test]
fn bitwise_accumulator_keeps_its_length() {
    assert_cases(
        RING,
        &[
            ("BitwiseOrAccum<80> @@b = [65659, 456]; PRINT @@b;", Values(json!([format!("{:016b}{:064b}", 123, 456)]))),
            (
                "BitwiseAndAccum<4> @@b; PRINT @@b; @@b += 29; INT n = @@b; PRINT @@b, n, ~@@b, @@b & 6, to_string(@@b);",
                Values(json!(["1111", "1101", 13, "0010", "0100", "1101"])),
            ),
            (
                "BitwiseOrAccum<130> @@a, @@b; @@a.flip(60, 129); @@a.set(64, FALSE); @@b.set();
             PRINT @@a.cardinality(), @@a.get(129), @@a.get(64), @@b.cardinality();
             @@b.xor(@@a); PRINT @@b.cardinality(); @@b.or(@@a); @@b.and(@@a); PRINT @@b == @@a;
             @@b.reset(); PRINT @@b.cardinality();",
                Values(json!([69, 1, 0, 130, 61, true, 0])),
            ),
            (
                "BitwiseOrAccum<80> @own, @@all;
             S = SELECT v FROM V:v POST-ACCUM v.@own.set(2 * v.n), @@all += v.@own; PRINT @@all;",
                Values(json!(["01".repeat(40)])),
            ),
            ("BitwiseOrAccum<64> @@b; @@b.flip(1, 2); PRINT @@b.cardinality(), @@b == 6;", Values(json!([2, true]))),
            ("BitwiseOrAccum @@b; @@b.set(64);", Error("outside an accumulator of 64 bits")),
            ("BitwiseOrAccum<0> @@b;", Error("from 1 to 65536")),
            ("BitwiseOrAccum<80> @@a; BitwiseOrAccum<81> @@b; @@a += @@b;", Error("cannot be added")),
        ],
    );
}
