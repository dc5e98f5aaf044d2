//! Schema changes, DROP, and the commands that run outside a query.

use oncilla_query::storage::Store;
use oncilla_query::{CommandResult, Database, FileAccess};
use serde_json::{Value as Json, json};

/// Runs `script` in a new session, and returns its text and JSON output, or the first error.
fn run_script(database: &Database, script: &str) -> Result<String, String> {
    let command_results = database.session().execute(script).map_err(|error| error.to_string())?;
    let lines = command_results.into_iter().map(|output| match output {
        CommandResult::Text(text) => text,
        CommandResult::QueryResult(result) => result.to_json().to_string(),
        CommandResult::Failure(error) => unreachable!("execute returns failures as errors: {error}"),
    });
    Ok(lines.collect::<Vec<_>>().join("\n"))
}

fn create_database(script: &str) -> Database {
    let database = Database::in_memory();
    run_script(&database, script).unwrap();
    database
}

/// The output of the last command of `script`.
fn get_json_output(database: &Database, script: &str) -> Json {
    serde_json::from_str(run_script(database, script).unwrap().lines().last().unwrap()).unwrap()
}

#[track_caller]
fn assert_fails_with(database: &Database, script: &str, expected: &str) {
    let message = run_script(database, script).unwrap_err();
    assert!(message.contains(expected), "expected {expected:?} in: {message}");
}

const PEOPLE: &str = r#"
    CREATE VERTEX P (id STRING PRIMARY KEY, name STRING, city STRING)
    CREATE DIRECTED EDGE K (FROM P, TO P, since INT, weight INT)
    CREATE GRAPH g (*)
    CREATE LOADING JOB daily { LOAD "people.csv" TO VERTEX P VALUES ($0, $1, $2); }
    CREATE QUERY positional() { IF TRUE THEN INSERT INTO P VALUES ("2", "Bob", "Rome"); END; }
    CREATE QUERY named() { INSERT INTO P (id, city) VALUES ("3", "Oslo"); }
    CREATE QUERY dynamic(STRING edge_type) { INSERT INTO EDGE edge_type VALUES ("1" P, "1" P, 2020); }
    INSTALL QUERY ALL"#;

fn format_global_change(changes: &str) -> String {
    format!("USE GLOBAL CREATE GLOBAL SCHEMA_CHANGE JOB c {{ {changes}; }} RUN GLOBAL SCHEMA_CHANGE JOB c DROP JOB c")
}

#[test]
fn dropped_attribute_invalidates_positional_writes_across_restarts() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("people.csv"), "1,Ann,Paris\n").unwrap();
    let open_database = || {
        let store = Store::open(directory.path().join("data"), Default::default()).unwrap();
        Database::new(store).with_files(FileAccess::Directory(directory.path().into()))
    };
    let database = open_database();
    run_script(&database, PEOPLE).unwrap();

    let output = run_script(&database, &format_global_change("ALTER VERTEX P ADD ATTRIBUTE (rank FLOAT)")).unwrap();
    assert!(!output.contains("invalid"), "{output}");
    run_script(&database, "RUN LOADING JOB daily RUN QUERY positional() RUN QUERY dynamic(\"K\")").unwrap();

    let changes = "ALTER VERTEX P DROP ATTRIBUTE (name, rank); ALTER VERTEX P ADD ATTRIBUTE (email STRING)";
    let output = run_script(&database, &format_global_change(changes)).unwrap();
    assert!(output.contains("loading job 'daily' of graph 'g' becomes invalid"), "{output}");
    assert!(output.contains("query 'positional' of graph 'g' becomes invalid"), "{output}");
    assert!(!output.contains("'named'"), "{output}");
    drop(database);

    let database = open_database();
    let expected = "written for P(id STRING, name STRING, city STRING), which is now P(id STRING, city STRING, email";
    assert_fails_with(&database, "RUN LOADING JOB daily", expected);
    assert_fails_with(&database, "RUN QUERY positional()", expected);
    assert!(run_script(&database, "SHOW QUERY positional").unwrap().starts_with("# invalid"));
    let rows = get_json_output(&database, "RUN QUERY named() SELECT city, email FROM P");
    let attributes: Vec<_> = rows.as_array().unwrap().iter().map(|row| row["attributes"].clone()).collect();
    assert_eq!(attributes, ["Paris", "Rome", "Oslo"].map(|city| json!({"city": city, "email": ""})));

    let recreate_script = r#"CREATE OR REPLACE QUERY positional() { INSERT INTO P VALUES ("2", "Bern", "b@x"); }
        INSTALL QUERY positional RUN QUERY positional() SELECT email FROM P WHERE city == "Bern""#;
    assert_eq!(get_json_output(&database, recreate_script)[0]["attributes"]["email"], "b@x");
}

#[test]
fn dropped_attribute_invalidates_insert_into_type_named_at_run_time() {
    let database = create_database(PEOPLE);
    let output = run_script(&database, &format_global_change("ALTER EDGE K DROP ATTRIBUTE (since)")).unwrap();
    assert!(output.contains("query 'dynamic'"), "{output}");
    assert_fails_with(&database, "RUN QUERY dynamic(\"K\")", "written for K(FROM, TO, since INT)");
}

#[test]
fn recreated_type_revalidates_definitions_only_with_the_same_columns() {
    let database = create_database(PEOPLE);
    let recreate_vertex_type = |attributes: &str| {
        let create_script =
            format!("USE GLOBAL DROP VERTEX P CASCADE CREATE VERTEX P (id STRING PRIMARY KEY, {attributes})");
        run_script(&database, &format!("{create_script} {}", format_global_change("ADD VERTEX P TO GRAPH g"))).unwrap();
    };
    recreate_vertex_type("city STRING, name STRING");
    assert_fails_with(&database, "RUN QUERY positional()", "invalid after a schema change");
    recreate_vertex_type("name STRING, city STRING");
    assert_eq!(get_json_output(&database, "RUN QUERY positional() SELECT * FROM P")[0]["attributes"]["city"], "Rome");
}

#[test]
fn command_in_one_graph_keeps_data_of_another() {
    let database = create_database(
        r#"CREATE VERTEX Z (id INT PRIMARY KEY, n INT) CREATE UNDIRECTED EDGE E (FROM Z, TO Z)
           CREATE GRAPH a (*) CREATE GRAPH b (*) UPSERT E VALUES (1, 2)
           CREATE SCHEMA_CHANGE JOB shrink FOR GRAPH a { ALTER VERTEX Z DROP ATTRIBUTE (n); }"#,
    );
    for command in ["DROP ALL", "CLEAR GRAPH STORE"] {
        assert_fails_with(&database, &format!("USE GRAPH a {command}"), "also delete the data of: b");
    }
    for command in ["DROP VERTEX Z CASCADE", "DROP EDGE E", "RUN SCHEMA_CHANGE JOB shrink"] {
        assert_fails_with(&database, &format!("USE GRAPH a {command}"), "would lose its data too: b");
    }
    assert_eq!(get_json_output(&database, "USE GRAPH b SELECT count(n) FROM Z"), json!([{"count": 2}]));
    run_script(&database, "USE GLOBAL DROP ALL").unwrap();
    assert_eq!(database.snapshot().schema().graphs().count(), 0);
}

#[test]
fn drop_vertex_cascade_keeps_edges_between_other_types() {
    let database = create_database(
        "CREATE VERTEX A (id INT PRIMARY KEY) CREATE VERTEX B (id INT PRIMARY KEY)
         CREATE DIRECTED EDGE E (FROM A, TO A | FROM A, TO B) CREATE GRAPH g (*)
         UPSERT A-(E)->A VALUES (1, 2) UPSERT A-(E)->B VALUES (1, 2) DROP VERTEX B CASCADE",
    );
    assert_eq!(get_json_output(&database, "SELECT count(*) FROM A-(E)->ANY"), json!([{"count": 1}]));
}

#[test]
fn drop_graph_without_cascade_fails_while_it_has_definitions() {
    let database = create_database(PEOPLE);
    let error = database.session().drop_graph("g", false).unwrap_err();
    assert!(error.message().contains("dynamic, named, positional, daily"), "{error}");
    database.session().drop_graph("g", true).unwrap();
    assert_eq!(database.snapshot().schema().graphs().count(), 0);
}

#[test]
fn drop_job_removes_only_the_job_in_scope() {
    let database = create_database(PEOPLE);
    let global_job = "CREATE GLOBAL SCHEMA_CHANGE JOB daily { ALTER VERTEX P ADD ATTRIBUTE (x INT); }";
    run_script(&database, &format!("{global_job} USE GRAPH g DROP JOB daily DROP JOB ALL")).unwrap();
    assert_eq!(run_script(&database, "SHOW JOB *").unwrap(), global_job);
}

#[test]
fn unknown_options_are_rejected_with_a_suggestion() {
    let database = create_database(PEOPLE);
    let format_schema_change =
        |changes| format!("CREATE SCHEMA_CHANGE JOB s FOR GRAPH g {{ {changes}; }} RUN SCHEMA_CHANGE JOB s");
    for (script, expected) in [
        (r#"CREATE DIRECTED EDGE F (FROM P, TO P) WITH REVERSE_EGDE="R""#, "Did you mean 'REVERSE_EDGE'?"),
        (r#"CREATE VERTEX W (PRIMARY_ID id INT) WITH primary_id_as_atribute="true""#, "'PRIMARY_ID_AS_ATTRIBUTE'?"),
        (r#"SET syntax_version="v9""#, "takes v1, v2 or v3"),
        ("SET query_timout=5", "Did you mean 'query_timeout'?"),
        ("INSTALL QUERY -forse named", "Did you mean '-force'?"),
        ("DROP QUERY -dryrun named", "takes no flags"),
        ("CREATE GRAPH h () WITH ADMIN bob", "User 'bob' does not exist"),
        ("USE GRAPH h", "Graph 'h' does not exist"),
        (r#"CREATE QUERY q() API("v1") { PRINT 1; }"#, "Unsupported output format 'v1'"),
        (r#"CREATE LOADING JOB j { DELETE EDGE K (TO $0) FROM "f"; }"#, "Expected (FROM id)"),
        (r#"CREATE LOADING JOB j { LOAD "f" TO VERTEX P VALUES ($0) WHERE $0 == "a" WHERE $1 == "b"; }"#, "only once"),
        (&format_schema_change("ADD VERTEX P FROM GRAPH g"), "Expected ADD ... TO GRAPH"),
        (&format_schema_change("ALTER VERTEX P ADD VECTOR ATTRIBUTE v (DIMENSON=3)"), "Did you mean 'DIMENSION'?"),
    ] {
        assert_fails_with(&database, script, expected);
    }
}

#[test]
fn create_graph_with_admin_grants_the_role() {
    let database = create_database(r#"CREATE USER -u root -p "secret 1" CREATE USER -u bob -p "secret 2""#);
    let users = run_script(&database, "CREATE GRAPH h () WITH ADMIN bob SHOW USER").unwrap();
    assert!(users.contains("Name: bob\n    - Role on graph 'h': admin"), "{users}");
}

const FOLLOWERS: &str = r#"
    CREATE VERTEX P (id STRING PRIMARY KEY, age INT) CREATE DIRECTED EDGE K (FROM P, TO P, day INT) CREATE GRAPH g (*)
    UPSERT K VALUES ("a", "c", 1) UPSERT K VALUES ("b", "c", 2) UPSERT K VALUES ("d", "c", 2)"#;

#[test]
fn count_outside_a_query_honors_its_argument() {
    let database = create_database(FOLLOWERS);
    for (select, expected) in [
        ("count(DISTINCT t) FROM (s:P)-[e:K]->(t:P)", 1),
        ("count(DISTINCT s.id) FROM (s:P)-[e:K]->(t:P)", 3),
        ("count(t) FROM (s:P)-[e:K]->(t:P)", 3),
        ("count(DISTINCT day) FROM P-(K)->P", 2),
        ("count(DISTINCT age) FROM P", 1),
        ("count(age) FROM P", 4),
    ] {
        assert_eq!(get_json_output(&database, &format!("SELECT {select}")), json!([{"count": expected}]), "{select}");
    }
    assert_fails_with(&database, "SELECT count(nonsense) FROM P", "no alias or attribute 'nonsense'");
    assert_fails_with(&database, "SELECT age AS years FROM P", "use INTERPRET QUERY");
}

#[test]
fn delete_command_applies_filter_order_and_limit() {
    let database = create_database(FOLLOWERS);
    let delete_command = r#"DELETE FROM P-(K)->P WHERE to_id == "c" ORDER BY day LIMIT 1"#;
    assert_eq!(run_script(&database, delete_command).unwrap(), "Successfully deleted 1 edges.");
    run_script(&database, r#"DELETE FROM P-(K)->P WHERE from_id == "b""#).unwrap();
    let edges = get_json_output(&database, "SELECT * FROM P-(K)->P");
    assert_eq!((edges.as_array().unwrap().len(), &edges[0]["from_id"]), (1, &json!("d")));
    assert_fails_with(&database, "DELETE FROM P WHERE agee > 1", "agee");
    assert_eq!(get_json_output(&database, "SELECT count(*) FROM P"), json!([{"count": 4}]));
}

#[test]
fn negative_number_in_json_argument_stays_a_number() {
    let database = create_database(FOLLOWERS);
    let script = r#"CREATE QUERY q(JSONOBJECT a) { PRINT a; } INTERPRET QUERY q({"a": {"n": -5, "x": -0.5}})"#;
    assert_eq!(get_json_output(&database, script), json!([{"a": {"n": -5, "x": -0.5}}]));
}

#[test]
fn global_accumulator_typedef_is_a_subquery_return_type() {
    let database = create_database(FOLLOWERS);
    let script = "TYPEDEF TUPLE<INT a> T
        TYPEDEF HeapAccum<T>(2, a DESC) Top
        TYPEDEF GroupByAccum<INT k, SumAccum<INT> total> Totals
        CREATE QUERY inner() RETURNS (Top) { Top @@top; @@top += T(1); @@top += T(3); @@top += T(2); RETURN @@top; }
        INTERPRET QUERY () { Totals @@totals; @@totals += (1 -> 5); PRINT inner() AS top, @@totals AS totals; }";
    assert_eq!(
        get_json_output(&database, script),
        json!([{"top": [{"a": 3}, {"a": 2}], "totals": [{"k": 1, "total": 5}]}])
    );
    assert!(run_script(&database, "DROP TUPLE Top").unwrap().contains("query 'inner' of graph 'g' becomes invalid"));
}

#[test]
fn show_by_regex_descriptions_and_added_endpoints_are_supported() {
    let database = create_database(PEOPLE);
    run_script(&database, "CREATE VERTEX Pet (id INT PRIMARY KEY)").unwrap();
    run_script(&database, &format_global_change("ALTER EDGE K ADD TO (Pet) ATTRIBUTE (note STRING)")).unwrap();
    let expected = "  - DIRECTED EDGE K(FROM P, TO P|FROM P, TO Pet, since INT, weight INT, note STRING)";
    assert_eq!(run_script(&database, "SHOW EDGE K").unwrap(), expected);
    assert_eq!(run_script(&database, r#"SHOW VERTEX -r "P.+""#).unwrap(), "  - VERTEX Pet(id INT, PRIMARY KEY(id))");

    let describe_script = r#"UPDATE DESCRIPTION OF QUERY dynamic ON GRAPH g "Adds an edge"
        UPDATE DESCRIPTION OF QUERY_PARAM dynamic.edge_type "Its type" DROP DESCRIPTION OF QUERY named, positional"#;
    run_script(&database, describe_script).unwrap();
    let show_script = "SHOW DESCRIPTION OF QUERY dy* SHOW DESCRIPTION OF QUERY_PARAM dynamic.*";
    assert_eq!(
        run_script(&database, show_script).unwrap(),
        "  - dynamic: Adds an edge\n  - dynamic.edge_type: Its type"
    );
    run_script(&database, "DROP DESCRIPTION OF QUERY *").unwrap();
    assert_eq!(run_script(&database, show_script).unwrap(), "  - dynamic: \n  - dynamic.edge_type: Its type");
}

const PAYMENTS: &str = r#"
    CREATE VERTEX A (id INT PRIMARY KEY) CREATE UNDIRECTED EDGE Paid (FROM A, TO A, amount FLOAT) CREATE GRAPH g (*)
    UPSERT Paid VALUES (1, 2, 10) UPSERT Paid VALUES (2, 3, 20) UPSERT Paid VALUES (3, 4, 30)"#;

#[test]
fn similarity_edge_cannot_overwrite_the_input() {
    let database = create_database(PAYMENTS);
    for edge_argument in ["", r#""e_type": "Paid","#] {
        let call =
            format!(r#"RUN QUERY jaccard_nbor_ss({{{edge_argument} "source": 1, "similarity_edge_type": "Paid"}})"#);
        assert_fails_with(&database, &call, "reads edge type 'Paid'");
    }
    assert_eq!(get_json_output(&database, "SELECT count(DISTINCT amount) FROM A-(Paid)->A"), json!([{"count": 3}]));
}

#[test]
fn derived_edge_type_is_read_only_when_named() {
    let database = create_database(PAYMENTS);
    let run_pagerank = |arguments: &str| get_json_output(&database, &format!("RUN QUERY pagerank({{{arguments}}})"));
    let baseline_results = run_pagerank("");
    run_script(&database, r#"RUN QUERY predict_links({"similarity_edge": "Predicted"})"#).unwrap();
    assert!(run_script(&database, "USE GRAPH g SHOW EDGE Predicted").unwrap().ends_with(r#"WITH DERIVED="true""#));
    assert_eq!(run_pagerank(""), baseline_results);
    assert_ne!(run_pagerank(r#""e_type": "Predicted""#), baseline_results);
    let unset_derived_job = r#"CREATE SCHEMA_CHANGE JOB s FOR GRAPH g { ALTER EDGE Predicted WITH DERIVED="false"; }"#;
    run_script(&database, &format!("{unset_derived_job} RUN SCHEMA_CHANGE JOB s")).unwrap();
    assert_ne!(run_pagerank(""), baseline_results);
}

#[test]
fn schema_change_that_alters_the_meaning_of_a_query_invalidates_it() {
    let schema = r#"TYPEDEF TUPLE<x INT, y INT> Point
        CREATE VERTEX V (id INT PRIMARY KEY, keep BOOL) CREATE VERTEX W (id INT PRIMARY KEY, keep BOOL)
        CREATE DIRECTED EDGE K (FROM V, TO W) CREATE GRAPH g (*) UPSERT V VALUES (1, true)
        CREATE QUERY unaffected() { S = SELECT w FROM W:w WHERE w.keep; }"#;
    let swap_pair_script =
        format_global_change("ALTER EDGE K ADD PAIR (FROM W, TO V); ALTER EDGE K DROP PAIR (FROM V, TO W)");
    for (body, change, expected) in [
        (
            "S = {V.*, W.*}; DELETE v FROM S:v WHERE NOT v.keep;",
            format_global_change("ALTER VERTEX V DROP ATTRIBUTE (keep)"),
            "V.keep, which was dropped",
        ),
        (
            r#"DELETE v FROM V:v WHERE v.type != "V";"#,
            format_global_change("ALTER VERTEX V ADD ATTRIBUTE (type STRING)"),
            "which V.type now hides",
        ),
        (
            r#"DELETE v FROM V:v WHERE v.type != "V";"#,
            r#"RUN QUERY wcc({"v_type_set": ["V", "W"], "result_attribute": "type"})"#.into(),
            "which V.type now hides",
        ),
        ("INSERT INTO K VALUES (2, 3);", swap_pair_script.clone(), "K edges FROM V"),
        ("INSERT INTO K (FROM, TO) VALUES (2, 3);", swap_pair_script, "K edges FROM V"),
        (
            "PRINT Point(1, 2);",
            "DROP TUPLE Point TYPEDEF TUPLE<y INT, x INT> Point".into(),
            "written for TYPEDEF TUPLE<x INT",
        ),
    ] {
        let database = create_database(&format!("{schema} CREATE QUERY q() {{ {body} }} INSTALL QUERY ALL"));
        let output = format!("{:?}", database.session().execute(&change).unwrap());
        assert!(output.contains("query 'q' of graph 'g' becomes invalid"), "{change}");
        assert_fails_with(&database, "RUN QUERY q()", expected);
        assert_eq!(get_json_output(&database, "RUN QUERY unaffected() SELECT count(*) FROM V"), json!([{"count": 1}]));
    }
}

#[test]
fn ambiguous_drop_job_needs_a_scope() {
    let database = create_database(PEOPLE);
    run_script(&database, "CREATE GLOBAL SCHEMA_CHANGE JOB daily { ALTER VERTEX P ADD ATTRIBUTE (x INT); }").unwrap();
    assert_fails_with(&database, "DROP JOB daily", "both a global job and a job of graph 'g'");
    let jobs = run_script(&database, "USE GLOBAL DROP JOB daily USE GRAPH g SHOW JOB *").unwrap();
    assert!(jobs.contains("LOADING JOB daily") && !jobs.contains("SCHEMA_CHANGE"), "{jobs}");
}
