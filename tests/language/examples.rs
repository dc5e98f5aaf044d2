//! The algorithms in `examples/algorithms` agree with the built-ins, on a random graph and in every setup.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use fastrand::Rng;
use serde_json::Value as Json;

use crate::setups::{Setup, get_repository_path, get_results};

/// Ids follow the order of the slots, so that examples and built-ins break ties identically.
fn generate_graph() -> String {
    let (mut rng, mut inserts) = (Rng::with_seed(7), String::new());
    for id in 0..40 {
        write!(inserts, "INSERT INTO V VALUES ({id}, \"{}\");", ["", "a", "b", "c"][rng.usize(..4)]).unwrap();
    }
    for _ in 0..130 {
        let (component, weight) = (if rng.u8(..4) == 0 { 28..38 } else { 0..28 }, rng.u8(1..9));
        // A self-loop would be followed twice where an example names an edge type and its reverse.
        if let [from, to] = rng.choose_multiple(component, 2)[..] {
            let (from, to) = if rng.bool() { (from, to) } else { (to, from) };
            write!(inserts, "INSERT INTO E VALUES ({from}, {to}, {weight});").unwrap();
        }
    }
    format!(
        "CREATE VERTEX V (id INT PRIMARY KEY, label STRING)
        CREATE DIRECTED EDGE E (FROM V, TO V, weight INT) WITH REVERSE_EDGE=\"R\"
        CREATE GRAPH g (*) INTERPRET QUERY () {{ {inserts} }}"
    )
}

/// Compares the last PRINT of an example with that of `built_in_query`.
fn assert_example_matches(
    file: &str,
    call: &str,
    built_in_query: &str,
    assert_equivalent: impl Fn(&Json, &Json) + Sync,
) {
    let example = std::fs::read_to_string(get_repository_path("examples/algorithms").join(file)).unwrap();
    for setup in Setup::list_all() {
        setup.run(|database| {
            let actual = get_results(&database, &format!("{}\n{example}\nINTERPRET QUERY {call}", generate_graph()));
            let get_last_value = |results: &Json| {
                results.as_array().unwrap().last().unwrap().as_object().unwrap().values().next().unwrap().clone()
            };
            assert_equivalent(&get_last_value(&actual), &get_last_value(&get_results(&database, built_in_query)));
        });
    }
}

/// A query that prints the map from vertex to value which a built-in returns.
fn format_print_query(call: &str) -> String {
    format!("INTERPRET QUERY () {{ PRINT {call} AS result; }}")
}

fn index_by_id(printed_value: &Json) -> BTreeMap<String, f64> {
    let to_entry = |vertex: &Json| {
        (
            vertex["v_id"].as_str().unwrap().into(),
            vertex["attributes"].as_object().unwrap().values().next().unwrap().as_f64().unwrap(),
        )
    };
    printed_value.as_array().map_or_else(
        || serde_json::from_value(printed_value.clone()).unwrap(),
        |vertices| vertices.iter().map(to_entry).collect(),
    )
}

fn assert_same_scores(actual: &Json, expected: &Json) {
    let (actual, expected) = (index_by_id(actual), index_by_id(expected));
    assert!(actual.len() > 5 && actual.keys().eq(expected.keys()), "{actual:?}\n{expected:?}");
    assert!(actual.values().zip(expected.values()).all(|(a, b)| (a - b).abs() < 1e-4), "{actual:?}\n{expected:?}");
}

fn assert_same_partition(actual: &Json, expected: &Json) {
    let group_ids = |labels: BTreeMap<String, f64>| -> BTreeSet<Vec<String>> {
        labels.values().map(|label| labels.keys().filter(|id| labels[*id] == *label).cloned().collect()).collect()
    };
    assert!((3..40).contains(&group_ids(index_by_id(actual)).len()));
    assert_eq!(group_ids(index_by_id(actual)), group_ids(index_by_id(expected)));
}

#[test]
fn pagerank_example_matches_built_in() {
    assert_example_matches(
        "pagerank.gsql",
        r#"my_pagerank("V", "E")"#,
        &format_print_query(r#"pagerank("V", "E")"#),
        assert_same_scores,
    );
}

#[test]
fn wcc_example_matches_built_in() {
    assert_example_matches(
        "wcc.gsql",
        r#"my_wcc(["V"], ["E", "R"])"#,
        &format_print_query(r#"wcc("V", "E")"#),
        assert_same_partition,
    );
}

#[test]
fn label_propagation_example_matches_built_in() {
    let built_in_query = format_print_query(r#"label_prop("V", ("E", "R"), 3)"#);
    assert_example_matches(
        "label_propagation.gsql",
        r#"my_label_propagation(["V"], ["E", "R"], 3)"#,
        &built_in_query,
        assert_same_partition,
    );
}

#[test]
fn shortest_paths_example_matches_built_in() {
    let built_in_query = format_print_query(r#"shortest_ss_pos_wt(to_vertex(0, "V"), "V", "E", "weight", "INT")"#);
    assert_example_matches(
        "shortest_paths.gsql",
        r#"my_shortest_paths(0, ["E"], "weight")"#,
        &built_in_query,
        assert_same_scores,
    );
}

#[test]
fn jaccard_example_matches_built_in() {
    assert_example_matches(
        "jaccard.gsql",
        r#"my_jaccard(0, "E", 40)"#,
        &format_print_query(r#"jaccard_nbor_ss(to_vertex(0, "V"), "E", "R", 40)"#),
        assert_same_scores,
    );
}

#[test]
fn knn_cross_validation_example_matches_built_in() {
    let built_in_query = r#"RUN QUERY knn_cosine_cv(["V"], ["E"], ["R"], "weight", "label", 1, 6)"#;
    let example =
        std::fs::read_to_string(get_repository_path("examples/algorithms/knn_cross_validation.gsql")).unwrap();
    for setup in Setup::list_all() {
        setup.run(|database| {
            let actual = get_results(
                &database,
                &format!(
                    "{}\n{example}\nINTERPRET QUERY my_knn_cv(\"V\", \"E\", \"weight\", \"label\", 6)",
                    generate_graph()
                ),
            );
            let parse_rates = |printed_value: &Json| serde_json::from_value::<Vec<f32>>(printed_value.clone()).unwrap();
            assert_eq!(
                parse_rates(&actual[0]["@@accuracy"]),
                parse_rates(&get_results(&database, built_in_query)[0]["@@correct_rate_list"])
            );
        });
    }
}
