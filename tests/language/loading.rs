//! Loading jobs store the right values, and reject what they cannot apply.

use std::collections::BTreeMap;

use itertools::Itertools;
use oncilla_query::{CommandResult, Database, FileAccess};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::setups::{Setup, get_repository_path};

/// A graph `g` with a vertex type `V`, edge types `E` and `U`, and a directory for files.
pub(crate) struct Fixture {
    pub(crate) database: Database,
    directory: TempDir,
}

impl Fixture {
    pub(crate) fn new(attributes: &str) -> Self {
        Self::with_database(Database::in_memory(), attributes)
    }

    fn with_database(database: Database, attributes: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let fixture = Self { database: database.with_files(FileAccess::Directory(directory.path().into())), directory };
        let schema = format!(
            "CREATE VERTEX V (PRIMARY_ID id STRING, {attributes}) CREATE DIRECTED EDGE E (FROM V, TO V)
            CREATE UNDIRECTED EDGE U (FROM V, TO V, {attributes}) CREATE GRAPH g (*)"
        );
        fixture.run_script(&schema).unwrap();
        fixture
    }

    /// Runs `script`, and returns the output of its last command, or the error message.
    pub(crate) fn run_script(&self, script: &str) -> Result<String, String> {
        match self.database.session().execute(script).map_err(|error| error.to_string())?.pop() {
            Some(CommandResult::Text(text)) => Ok(text),
            Some(CommandResult::QueryResult(result)) => Ok(result.to_json().to_string()),
            _ => panic!("{script} has no result"),
        }
    }

    /// Creates the job `j` with `statements`, and runs it with `flags` on `content` as its file `f`.
    fn run_job(&self, statements: &str, flags: &str, content: impl AsRef<[u8]>) -> Result<String, String> {
        std::fs::write(self.directory.path().join("f.csv"), content).unwrap();
        drop(self.run_script("DROP JOB j"));
        self.run_script(&format!(
            r#"CREATE LOADING JOB j {{ DEFINE FILENAME f = "f.csv"; {statements}; }} RUN LOADING JOB {flags} j"#
        ))
    }

    /// The attribute values of each element that `source` selects, by vertex id or by the ids of an edge's endpoints.
    pub(crate) fn get_rows(&self, source: &str) -> Json {
        let elements: Vec<Json> =
            serde_json::from_str(&self.run_script(&format!("SELECT * FROM {source}")).unwrap()).unwrap();
        let to_entry = |element: &Json| {
            let ids = ["v_id", "from_id", "to_id"].iter().filter_map(|key| element[key].as_str());
            (ids.sorted().join("-"), element["attributes"].as_object().unwrap().values().cloned().collect::<Json>())
        };
        elements.iter().map(to_entry).collect()
    }
}

#[track_caller]
pub(crate) fn assert_error<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(expected), "expected {expected:?} in {message:?}");
}

/// The attributes of the vertex `a` after `LOAD f TO VERTEX V {clauses}`.
fn load_vertex(attributes: &str, clauses: &str, content: &str) -> Result<Json, String> {
    let fixture = Fixture::new(attributes);
    fixture.run_job(&format!("LOAD f TO VERTEX V {clauses}"), "-max_num_error 0", content)?;
    Ok(fixture.get_rows("V")["a"].take())
}

#[test]
fn unknown_or_invalid_options_are_errors_and_write_nothing() {
    let (fixture, load_statement) = (Fixture::new("n INT"), "LOAD f TO VERTEX V VALUES ($0, $1)");
    for (clauses, flags, expected) in [
        ("", "-dry-run", "Did you mean '-dryrun'?"),
        ("", "-dryrun 0", "-dryrun takes no value"),
        ("", "-max_percent_error 101", "between 0 and 100"),
        ("", "-n 1 -n 2", "two different values"),
        (r#"USING SEPERATOR=";""#, "", "Did you mean 'SEPARATOR'?"),
        (r#"USING VERTEX_MUST_EXISTS="true""#, "", "Did you mean 'VERTEX_MUST_EXIST'?"),
        (r#"USING HEADER="yes""#, "", r#""true" or "false""#),
        (r#"USING SEPARATOR="whitespace", QUOTE="double""#, "", "does not apply"),
        (r#"USING SEPARATOR="'", QUOTE="single""#, "", "cannot end with the QUOTE character"),
        (r#"OPTION(NEW_VERTEX_ONY="true")"#, "", "Did you mean 'NEW_VERTEX_ONLY'?"),
        (r#"OPTION(VERTEX_MUST_EXIST="true")"#, "", "Unknown OPTION key"),
        (r#"OPTION(NEW_VERTEX_ONLY="maybe")"#, "", r#""true" or "false""#),
        (r#", TO VERTEX V VALUES ($0 $1)"#, "", "Expected a comma"),
        (r#", TO VERTEX V VALUES ($0, REDUCE(add($1, $1)))"#, "", "of one value"),
        (r#", TO VERTEX V VALUES ($0, $"a":"b") USING HEADER="true""#, "", "Nested keys"),
        (r#"; LOAD f TO VERTEX V VALUES ($0, $1) USING ENCODING="latin1""#, "", "same EOL, ENCODING"),
        (r#"; DEFINE FILENAME f = "other.csv""#, "", "already defined"),
    ] {
        assert_error(fixture.run_job(&format!("{load_statement} {clauses}"), flags, "a,1"), expected);
    }
    fixture.run_job(&format!("{load_statement}; DEFINE FILENAME unused"), "-dryrun", "a,1").unwrap();
    for (options, expected) in [
        (r#"HEADR="true""#, "Did you mean 'HEADER'?"),
        (r#"BATCH_SIZE="many""#, "BATCH_SIZE"),
        (r#"unused="f.csv""#, "No statement of the job reads"),
        (r#"f="""#, "is empty"),
    ] {
        assert_error(fixture.run_script(&format!("RUN LOADING JOB j USING {options}")), expected);
    }
    assert_eq!(fixture.get_rows("V"), json!({}));
    fixture.run_script(r#"RUN LOADING JOB -noprint j USING f, CONCURRENCY=4, BATCH_SIZE=10, EOF="true""#).unwrap();
    assert_eq!(fixture.get_rows("V"), json!({"a": [1]}));
}

#[test]
fn stored_job_with_unknown_option_fails_when_run() {
    let fixture = Fixture::new("n INT");
    fixture.run_job("LOAD f TO VERTEX V VALUES ($0, $1)", "-dryrun", "a,1").unwrap();
    let snapshot = fixture.database.snapshot();
    let (key, text) = snapshot.catalog_entries().iter().find(|(_, text)| text.contains("LOADING JOB j")).unwrap();
    let text = Some(text.replace("$1)", r#"$1) USING HEADR="true""#).into());
    let mut transaction = fixture.database.store().begin_transaction(&Default::default()).unwrap();
    transaction.apply(oncilla_query::storage::Change::SetCatalogEntry { key: key.clone(), text }).unwrap();
    transaction.commit().unwrap();
    assert_error(fixture.run_script("RUN LOADING JOB j"), "The stored loading job 'j' is invalid");
    assert_error(fixture.run_script("RUN LOADING JOB j"), "Did you mean 'HEADER'?");
    fixture.run_script("DROP JOB j").unwrap();
}

#[test]
fn existence_options_apply_per_destination_in_any_order() {
    let fixture = Fixture::new("n INT");
    fixture.run_script(r#"UPSERT V VALUES ("a", 1)"#).unwrap();
    let load_statement = r#"LOAD f TO EDGE E VALUES ($0, $2) OPTION(VERTEX_MUST_EXIST="true"),
        TO VERTEX V VALUES ($0, $1) OPTION(NEW_VERTEX_ONLY="true")"#;
    fixture.run_job(load_statement, "", "a,5,missing\nb,6,a").unwrap();
    assert_eq!(fixture.get_rows("V"), json!({"a": [1], "b": [6]}));
    assert_eq!(fixture.get_rows("V-(E)->V"), json!({"a-b": []}));
    let load_statement =
        r#"LOAD f TO EDGE E VALUES ($0, "a"), TO VERTEX V VALUES ($0, $1) USING NEW_VERTEX_ONLY="true""#;
    fixture.run_job(load_statement, "", "c,7").unwrap();
    fixture.run_job(r#"LOAD f TO EDGE E VALUES ($0, $1) USING vertexmustexist="true""#, "", "a,missing").unwrap();
    assert_eq!(fixture.get_rows("V"), json!({"a": [1], "b": [6], "c": [7]}));
}

#[test]
fn condition_that_cannot_be_evaluated_rejects_its_line() {
    let (fixture, content) = (Fixture::new("n INT"), "a,\"1,200\",1\nb,3,2");
    for load_statement in [
        "LOAD f TO VERTEX V VALUES ($0, $2) WHERE to_int($1) > 0",
        "DEFINE INPUT_LINE_FILTER r = to_int($1) < 0; LOAD f TO VERTEX V VALUES ($0, $2) USING REJECT_LINE_RULE=r",
        "LOAD f TO TEMP_TABLE t (id, n) VALUES ($0, $2) WHERE to_int($1) > 0; LOAD TEMP_TABLE t TO VERTEX V VALUES ($0, $1)",
        r#"LOAD f TO TEMP_TABLE t (id, m, n) VALUES ($0, to_int($1), $2);
            LOAD TEMP_TABLE t TO VERTEX V VALUES ($0, $2) WHERE $1 != "0""#,
    ] {
        assert_error(fixture.run_job(load_statement, "-max_num_error 0", content), r#""1,200" cannot be read as INT"#);
        assert!(
            fixture.run_job(load_statement, "", content).unwrap().contains("invalidCondition 1"),
            "{load_statement}"
        );
        assert_eq!(fixture.get_rows("V"), json!({"b": [2]}));
    }
    let guarded_clauses = "VALUES ($0, $2) WHERE $1 IS EMPTY OR to_int($1) > 0";
    assert_eq!(load_vertex("n INT", guarded_clauses, "a,,4\nb,1,1"), Ok(json!([4])));
}

#[test]
fn max_percent_error_counts_each_failed_or_filtered_line_once() {
    let (fixture, load_statement) = (Fixture::new("n INT"), "LOAD f TO VERTEX V VALUES ($0, $1) WHERE to_int($1) > 1");
    assert_error(fixture.run_job(load_statement, "-max_percent_error 49", "a,1\nb,2"), "1 of 2 lines were rejected");
    assert_eq!(fixture.get_rows("V"), json!({}));
    let two_destination_statement = format!("{load_statement}, TO EDGE U VALUES ($0, $0, $1) WHERE to_int($1) <= 1");
    fixture.run_job(&two_destination_statement, "-max_percent_error 0", "a,1\nb,2").unwrap();
    fixture.run_job(&two_destination_statement, "-max_percent_error 50", "a,x\nb,2").unwrap();
}

#[test]
fn reducers_match_a_model_in_any_destination_order() {
    let (mut rng, mut content, mut values_by_key) = (fastrand::Rng::with_seed(3), String::new(), BTreeMap::new());
    for _ in 0..150 {
        let (from, to, value) =
            (rng.u8(..9), rng.u8(..9), rng.bool().then(|| rng.i64(1..99) * rng.choice([1, -1]).unwrap()));
        content += &format!("{from},{to},{}\n", value.map_or(String::new(), |value| value.to_string()));
        for key in [from.to_string(), format!("{}-{}", from.min(to), from.max(to))] {
            values_by_key.entry(key).or_insert_with(Vec::new).extend(value);
        }
    }
    let reducers = ["min", "max", "add", "and", "or", "ignore_if_exists"];
    let compute_reductions = |values: &[i64]| -> Json {
        let folds: [fn(i64, i64) -> i64; 6] = [i64::min, i64::max, |a, b| a + b, |a, b| a & b, |a, b| a | b, |a, _| a];
        folds.iter().map(|fold| values.iter().copied().reduce(fold).unwrap_or(5)).collect()
    };
    let expected: Json = values_by_key.iter().map(|(key, values)| (key, compute_reductions(values))).collect();
    let attributes = reducers.iter().map(|name| format!("{name}_value INT DEFAULT 5")).join(", ");
    let values = reducers.iter().map(|name| format!("REDUCE({name}($2))")).join(", ");
    let destinations = [
        format!("TO VERTEX V VALUES ($0, {values})"),
        format!("TO EDGE U VALUES ($0, $1, {values})"),
        "TO EDGE U VALUES ($1, $0)".into(),
    ];
    for (order, setup) in destinations.iter().permutations(3).zip(Setup::list_all()) {
        setup.run(|database| {
            let fixture = Fixture::with_database(database, &attributes);
            fixture.run_job(&format!("LOAD f {}", order.iter().join(", ")), "", &content).unwrap();
            let mut actual = fixture.get_rows("V");
            actual.as_object_mut().unwrap().append(fixture.get_rows("V-(U)-V").as_object_mut().unwrap());
            assert_eq!(actual, expected, "{order:?}");
        });
    }
}

#[test]
fn reducers_combine_with_stored_values_and_order_nan_last() {
    let fixture = Fixture::new("low DOUBLE, high DOUBLE");
    let load_statement = "LOAD f TO VERTEX V VALUES ($0, REDUCE(min($1)), REDUCE(max($1)))";
    fixture.run_job(load_statement, "", "a,NaN\na,3\nb,3\nb,NaN").unwrap();
    fixture.run_job(load_statement, "", "a,\na,4\nb,2").unwrap();
    let query =
        r#"INTERPRET QUERY () { S = SELECT v FROM V:v WHERE lower(to_string(v.high)) == "nan"; PRINT S.size() AS n; }"#;
    assert_eq!(fixture.run_script(query).unwrap(), r#"[{"n":2}]"#);
    assert_eq!([&fixture.get_rows("V")["a"][0], &fixture.get_rows("V")["b"][0]], [3, 2]);
    let boolean_clauses = "VALUES ($0, REDUCE(and($1)), REDUCE(or($1)))";
    assert_eq!(load_vertex("p BOOL, q BOOL", boolean_clauses, "a,\na,true\na,true"), Ok(json!([true, true])));
    assert_eq!(load_vertex("p BOOL, q BOOL", boolean_clauses, "a,true\na,false"), Ok(json!([false, true])));
}

#[test]
fn overflow_of_add_fails_the_run() {
    let content = format!("a,{}\na,1", i64::MAX);
    assert_error(load_vertex("n INT", "VALUES ($0, REDUCE(add($1)))", &content), "overflows INT");
    assert_error(
        load_vertex("n UINT", "VALUES ($0, REDUCE(add($1)))", &format!("a,{}\na,1", u64::MAX)),
        "overflows UINT",
    );
    assert_error(load_vertex("m MAP<STRING, INT>", "VALUES ($0, REDUCE(add(($0 -> $1))))", &content), "overflows MAP");
    // With small blocks, a change to the high-degree vertex would be deferred to its delta.
    Setup::list_all()[1].run(|database| {
        let (fixture, load_statement) =
            (Fixture::with_database(database, "n INT"), r#"LOAD f TO EDGE U VALUES ("a", $0, REDUCE(add($1)))"#);
        fixture.run_job(load_statement, "", (0..200).map(|id| format!("{id},1\n")).join("") + "a,1").unwrap();
        fixture.run_job(load_statement, "", "a,1").unwrap();
        assert_error(fixture.run_job(load_statement, "", format!("a,{}", i64::MAX - 1)), "overflows INT");
        fixture.run_job(load_statement, "", format!("a,{}", i64::MAX - 2)).unwrap();
        assert_error(fixture.run_job(load_statement, "", "a,1"), "overflows INT");
        assert_eq!(fixture.get_rows("V-(U)-V")["a-a"], json!([i64::MAX]));
    });
}

#[test]
fn decimal_mark_applies_to_every_token_but_not_to_computed_numbers() {
    let using_clause = r#"USING SEPARATOR=";", DECIMAL=",""#;
    let clauses = format!(r#"VALUES ($0, SPLIT($1, "|"), to_float($2), 1.125) WHERE to_int($3) > 1000 {using_clause}"#);
    let attributes = load_vertex("l LIST<DOUBLE>, x DOUBLE, y DOUBLE", &clauses, "a;1.234|2,5;1,125;1.001");
    assert_eq!(attributes, Ok(json!([[1234, 2.5], 1.125, 1.125])));
    for token in ["-0.123", "+0.123", "-", "1.2e3"] {
        assert_error(
            load_vertex("x DOUBLE", &format!("VALUES ($0, $1) {using_clause}"), &format!("a;{token}")),
            "cannot be read",
        );
    }
    let fixture = Fixture::new("x DOUBLE");
    let load_statement = format!(
        "LOAD f TO TEMP_TABLE t (id, x) VALUES ($0, $1) {using_clause}; LOAD TEMP_TABLE t TO VERTEX V VALUES ($0, $1)"
    );
    fixture.run_job(&load_statement, "", "a;-1.234").unwrap();
    assert_eq!(fixture.get_rows("V"), json!({"a": [-1234]}));
}

#[test]
fn split_with_one_separator_loads_one_map_entry() {
    let attributes = load_vertex("m MAP<INT, STRING>", r#"VALUES ($0, SPLIT($1, ":"))"#, "a,1:mike\na,\na,3:x:y");
    assert_eq!(attributes, Ok(json!([{"1": "mike", "3": "x:y"}])));
    assert_error(load_vertex("l LIST<STRING>", r#"VALUES ($0, SPLIT($1, ":", "|"))"#, "a,1:x"), "two separators");
}

#[test]
fn token_functions_follow_tigergraph() {
    for (call, token, expected) in [
        ("gsql_upper($1)", "straße é", "STRAßE é"),
        ("gsql_lower($1)", "ÉA", "Éa"),
        ("gsql_ltrim($1)", "\t a", "a"),
        ("gsql_token_ignore_case_equal($1, \"é\")", "É", "false"),
        ("gsql_split_by_space($1)", "a b", "a\x1eb"),
        (r#"gsql_regex_replace($1, "(a)(b)", "$2_$1")"#, "ab", "b_a"),
        (r#"gsql_regex_replace($1, "(?P<x>a)", "$USD $$1 ${1}0 $x$")"#, "a", "$USD $1 a0 a$"),
        ("gsql_year_epoch($1)", "20240229", "1970"),
    ] {
        assert_eq!(
            load_vertex("s STRING", &format!("VALUES ($0, {call})"), &format!("a,{token}")),
            Ok(json!([expected]))
        );
    }
    assert_error(load_vertex("s STRING", r#"VALUES ($0, gsql_regex_replace($1, "a", "$5"))"#, "a,a"), "no group 5");
}

#[test]
fn caret_is_a_power() {
    for condition in ["to_int($1)^2 > 8", "(to_float($1) + 1)^2 == 16", "((-to_int($1))^2) + 1 == 10"] {
        assert_eq!(load_vertex("n INT", &format!("VALUES ($0, $1) WHERE {condition}"), "a,3\na,2"), Ok(json!([3])));
    }
    for condition in ["1 + to_int($1)^2 > 8", "to_int($1)^2 * 2 > 8", "-to_int($1)^2 > 8"] {
        assert_error(load_vertex("n INT", &format!("VALUES ($0, $1) WHERE {condition}"), "a,3"), "Use parentheses");
    }
}

#[test]
fn ambiguous_integer_is_a_datetime_only_after_explicit_conversion() {
    let load_time =
        |value: &str, token: &str| load_vertex("t DATETIME", &format!("VALUES ($0, {value})"), &format!("a,{token}"));
    assert_error(load_time("$1", "45355"), "a spreadsheet date or epoch seconds");
    assert_error(load_time("to_datetime($1)", "20240229"), "YYYYMMDD or epoch seconds");
    assert_eq!(load_time("$1", "1709208000"), Ok(json!(["2024-02-29 12:00:00"])));
    assert_eq!(load_time("to_int($1)", "45355"), Ok(json!(["1970-01-01 12:35:55"])));
    assert_eq!(load_time("epoch_to_datetime(to_int($1))", "45355"), Ok(json!(["1970-01-01 12:35:55"])));
    assert_eq!(load_time("$1", "9999-12-31T23:59:59Z"), Ok(json!(["9999-12-31 23:59:59"])));
}

#[test]
fn vector_of_another_dimension_is_rejected() {
    let fixture = Fixture::new("n INT");
    let change = "CREATE GLOBAL SCHEMA_CHANGE JOB c { ALTER VERTEX V ADD VECTOR ATTRIBUTE e(DIMENSION=2); }";
    fixture.run_script(&format!("{change} RUN GLOBAL SCHEMA_CHANGE JOB c")).unwrap();
    for destination in
        [r#"VECTOR ATTRIBUTE e ON VERTEX V VALUES ($0, SPLIT($1, "|"))"#, r#"VERTEX V VALUES ($0, _, SPLIT($1, "|"))"#]
    {
        let report = fixture.run_job(&format!("LOAD f TO {destination}"), "", "a,1|2\nb,1|2|3").unwrap();
        assert!(report.contains("line 2, column $1: Vector attribute 'e' has dimension 2"), "{report}");
        assert_eq!(fixture.get_rows("V"), json!({"a": [0, [1, 2]]}));
    }
    for (attribute, expected) in
        [(json!({"value": [1]}), "has dimension 2"), (json!({"value": [1, 2], "op": "+"}), "change the dimension")]
    {
        assert_error(
            fixture.upsert(&json!({"vertices": {"V": {"a": {"e": attribute}}}}), Default::default()),
            expected,
        );
    }
}

#[test]
fn unsupported_parquet_column_is_named() {
    let content = std::fs::read(get_repository_path("tests/forms/other/interval.parquet")).unwrap();
    let result = Fixture::new("n INT").run_job("LOAD f TO VERTEX V VALUES ($0, $0)", "", content);
    assert_error(result, r#"column "durations" has the type INTERVAL"#);
}
