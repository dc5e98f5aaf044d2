//! Plans and locking, which the output of a script does not show.

use oncilla_query::{Arguments, CommandResult, Context, Database};

use crate::setups::get_results;

fn create_counter_database() -> Database {
    let database = Database::in_memory();
    get_results(
        &database,
        "CREATE VERTEX V (id INT PRIMARY KEY, n INT) CREATE DIRECTED EDGE E (FROM V, TO V) CREATE GRAPH g (*)
        UPSERT V VALUES (1, 0)
        CREATE QUERY touch(BOOL writes) { S = SELECT v FROM V:v POST-ACCUM IF writes THEN v.n = v.n + 1 END; PRINT S.n; }
        CREATE QUERY two_hops(INT goal) {
          SumAccum<INT> @@n;
          S = SELECT a FROM V:a -(E>)- V:b -(E>)- V:c WHERE c.id == goal ACCUM @@n += 1;
        }
        INSTALL QUERY ALL",
    );
    database
}

#[test]
fn query_with_unreachable_writes_skips_write_lock() {
    let database = create_counter_database();
    let context = Context::default().with_timeout(std::time::Duration::from_millis(300));
    let _writer = database.store().begin();
    assert!(database.call("g", "touch", &Arguments::named([("writes", false)]), &context).is_ok());
    let blocked_result = std::thread::scope(|scope| {
        scope.spawn(|| database.call("g", "touch", &Arguments::named([("writes", true)]), &context)).join()
    });
    assert_eq!(blocked_result.unwrap().unwrap_err().kind(), oncilla_query::ErrorKind::Timeout);
}

#[test]
fn explain_shows_rewrites_and_profile_shows_rows() {
    let database = create_counter_database();
    let get_output = |command| match database.session().execute(command).unwrap().pop() {
        Some(CommandResult::Text(text)) => text,
        other => panic!("{other:?}"),
    };
    let plan = get_output("EXPLAIN QUERY two_hops");
    assert!(
        plan.contains("find c in V") && plan.contains("backwards") && plan.contains("merge rows by b, counting paths"),
        "{plan}"
    );
    assert!(get_output("PROFILE QUERY touch(false)").contains("SELECT at line 1: runs 1, rows 1"));
}

#[test]
fn path_count_overflow_is_an_error() {
    let database = Database::in_memory();
    // Sixteen parallel edges per hop give 2^64 paths over sixteen hops.
    get_results(
        &database,
        "CREATE VERTEX V (id INT PRIMARY KEY) CREATE DIRECTED EDGE E (FROM V, TO V, DISCRIMINATOR(k INT)) CREATE GRAPH g (*)
        INTERPRET QUERY () { FOREACH i IN RANGE[0, 17] DO FOREACH k IN RANGE[0, 15] DO INSERT INTO E VALUES (i, i + 1, k); END; END; }",
    );
    let format_query = |filter: &str, edges: &str, accum: &str| {
        format!(
            "INTERPRET QUERY () SYNTAX v2 {{ SumAccum<DOUBLE> @@sum; MaxAccum<INT> @@last;
              S = SELECT t FROM V:s -({edges})- V:t WHERE {filter} ACCUM {accum}; PRINT @@sum, @@last; }}"
        )
    };
    let format_hops = |count: usize| vec!["E>"; count].join(".");
    for edges in [format_hops(15), "E>*15..15".into()] {
        assert_eq!(
            get_results(&database, &format_query("s.id == 0", &edges, "@@sum += 1"))[0]["@@sum"],
            2_f64.powi(60)
        );
    }
    for (filter, edges) in [("s.id == 0", format_hops(17)), ("TRUE", format_hops(17)), ("s.id == 0", "E>*".into())] {
        let error = database.session().execute(&format_query(filter, &edges, "@@sum += 1")).unwrap_err();
        assert!(error.to_string().contains("too many paths"), "{error}");
        assert!(
            get_results(&database, &format_query(filter, &edges, "@@last += t.id"))[0]["@@last"].as_i64() >= Some(17)
        );
    }
}

#[test]
fn only_pure_query_is_side_effect_free() {
    let database = create_counter_database();
    get_results(
        &database,
        r#"USE GRAPH g
        CREATE QUERY keeps() { STATIC SumAccum<INT> @@calls; @@calls += 1; }
        CREATE QUERY logs() { LOG(TRUE, "called"); }
        CREATE QUERY saves(FILE f) { PRINT 1 TO_CSV f; }
        CREATE QUERY calls() { touch(TRUE); }
        INSTALL QUERY ALL"#,
    );
    assert!(database.is_side_effect_free("g", "two_hops"));
    for name in ["touch", "keeps", "logs", "saves", "calls", "pagerank", "missing"] {
        assert!(!database.is_side_effect_free("g", name), "{name}");
    }
}

#[test]
fn virtual_edge_insert_skips_write_lock() {
    let database = create_counter_database();
    let context = Context::default().with_timeout(std::time::Duration::from_secs(10));
    let _writer = database.store().begin();
    let query = "INTERPRET QUERY () FOR GRAPH g {
        CREATE DIRECTED VIRTUAL EDGE Loop (FROM V, TO V);
        S = SELECT v FROM V:v ACCUM INSERT INTO Loop VALUES (v, v);
        S = SELECT t FROM V:v -(Loop>)- V:t;
        PRINT S.size() AS ends;
    }";
    assert_eq!(database.interpret(query, |_| Ok(Arguments::default()), &context).unwrap().to_json()[0]["ends"], 1);
}
