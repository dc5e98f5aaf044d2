//! Independently derived results that depend on how the arguments select the subgraph.

use itertools::Itertools;
use oncilla_algorithms::{AlgorithmOutput, PrintedValue, find_signature};
use oncilla_storage::{BlockLayout, Change, Value};

use crate::fixture::{A, Arguments, B, Fixture};

/// Directed edges 0 → 1 → 2 → 0 and 2 → 3, the undirected edge 3 - 4, and edges from 0 and 3 to two `B` vertices.
fn create_example_graph() -> Fixture {
    let fixture = Fixture::new(BlockLayout::new(4, 16));
    fixture.add_vertices(A, (0..5).rev());
    fixture.add_vertices(B, 10..12);
    fixture.add_edges("arc", A, &[(0, 1, 1.0), (1, 2, 2.0), (2, 0, 4.0), (2, 3, 8.0)]);
    fixture.add_edges("tie", A, &[(3, 4, 16.0)]);
    fixture.add_edges("arc", B, &[(0, 10, 1.0), (0, 11, 1.0), (3, 10, 1.0)]);
    fixture
}

/// Formats a value, with vertices as their ids and map entries in string order.
fn format_value(fixture: &Fixture, value: &Value) -> String {
    match value {
        &Value::Vertex(vertex) => fixture.store.snapshot().display_id(vertex).to_string(),
        Value::Edge(edge) => {
            [edge.source(), edge.target()].map(|endpoint| format_value(fixture, &endpoint.into())).join(">")
        }
        Value::Map(entries) => entries
            .iter()
            .map(|(key, entry_value)| format!("{}:{}", format_value(fixture, key), format_value(fixture, entry_value)))
            .sorted()
            .join(" "),
        Value::Tuple(_) | Value::List(_) => {
            format!("[{}]", value.as_slice().iter().map(|element| format_value(fixture, element)).join(" "))
        }
        Value::Vertices(_) => value.elements().map(|element| format_value(fixture, &element)).sorted().join(" "),
        Value::Str(text) => text.to_string(),
        numeric_value => ((numeric_value.to::<f64>() * 1e3).round() / 1e3).to_string(),
    }
}

fn get_printed_value(output: &AlgorithmOutput, key: &str) -> Value {
    match output.prints.iter().flatten().find(|(candidate_key, _)| candidate_key == key) {
        Some((_, PrintedValue::Value(_, value))) => value.clone(),
        unexpected_value => panic!("{key} is {unexpected_value:?}"),
    }
}

#[test]
fn algorithms_return_expected_values() {
    const ONLY_TYPE_A: (&str, &str) = ("v_type_set", "A");
    const WEIGHT: (&str, &str) = ("weight_attribute", "weight");
    #[rustfmt::skip]
    let cases: &[(&str, Arguments<'_>, &str)] = &[
        ("degree_cent", &[ONLY_TYPE_A, ("normalize", "false")], "0:4 1:2 2:3 3:3 4:1"),
        ("degree_cent", &[ONLY_TYPE_A, ("e_type_set", "tie"), ("reverse_e_type_set", "tie")], "0:0 1:0 2:0 3:0.5 4:0.5"),
        ("weighted_degree_cent", &[("v_type", "A"), WEIGHT, ("out_degree", "false")], "0:4 1:1 2:2 3:24 4:16"),
        ("betweenness_cent", &[ONLY_TYPE_A], "0:1 1:3 2:5 3:3 4:0"),
        ("betweenness_cent", &[ONLY_TYPE_A, ("e_type_set", "arc back tie")], "0:0 1:0 2:4 3:3 4:0"),
        ("edge_betweenness", &[ONLY_TYPE_A, ("e_type_set", "arc back tie")], "[[2 3 6] [3 4 4] [1 2 3] [2 0 3] [0 1 1]]"),
        ("bfs", &[("v_type_set", "B"), ("v_start", "1")], "10:3 11:3"),
        ("shortest_ss_pos_wt", &[ONLY_TYPE_A, ("source", "3"), ("e_type_set", "back"), WEIGHT], "0:11 1:10 2:8 3:0"),
        ("astar", &[("source_vertex", "0"), ("target_vertex", "4"), WEIGHT], "[0 1 2 3 4]"),
        ("all_path", &[("v_source", "1"), ("target_v", "4")], "[[1 2 3 4]]"),
        ("cycle_detection", &[("depth", "5")], "[[0 1 2]]"),
        ("cycle_detection", &[("depth", "5"), ("e_type_set", "arc back")], "[[0 1 2] [0 2 3 10] [0 1 2 3 10]]"),
        ("cycle_component", &[("v_type", "A")], "0 1 2"),
        ("maxflow", &[("source", "2"), ("sink", "4"), ("cap_attr", "weight")], "8"),
        ("min_cut", &[ONLY_TYPE_A, WEIGHT], "3"),
        ("maximal_indep_set", &[("v_type", "A")], "0 3"),
        ("greedy_graph_coloring", &[ONLY_TYPE_A], "0:2 1:3 2:1 3:2 4:1"),
        ("jaccard_nbor_ss", &[("source", "0"), ("e_type", "arc")], "3:0.333"),
        ("jaccard_nbor_ap_batch", &[ONLY_TYPE_A, ("feat_v_type", "B")], "0:3:0.5 3:0:0.5"),
        ("local_bridges", &[], "[[0 11 -1] [3 4 -1] [0 10 3] [2 3 3] [3 10 3]]"),
        ("graph_summary", &[ONLY_TYPE_A], "[5 5 0 3 1 5 1 0.3 2 0.5 0.467]"),
        ("graph_changes", &[ONLY_TYPE_A, ("time_attribute", "time"), ("window", "2")], "[[0 5 5 0 3 3 0] [2 3 0 2 2 2 3]]"),
        ("embedding_cosine_similarity", &[("v1", "1"), ("vert_types", "A"), ("k", "2"), ("embedding_attribute", "embeddings")], "2:0.949 4:0.857"),
        ("knn_cosine_ss", &[("source", "1"), ONLY_TYPE_A, ("label", "label"), ("top_k", "2"), ("feature_attribute", "embeddings")], "y"),
        ("knn_cosine_ss", &[("source", "1"), ONLY_TYPE_A, ("label", "label"), ("min_similarity", "0.99"), ("feature_attribute", "embeddings")], ""),
        ("kcore", &[("v_type", "0 1 3 4")], "0:1 1:1 3:1 4:1"),
        ("bfs", &[("v_type_set", "0 1 3"), ("v_start", "0")], "0:0 1:1"),
    ];
    let fixture = create_example_graph();
    for &(name, arguments, expected) in cases {
        assert_eq!(
            format_value(&fixture, &fixture.run_and_store(name, arguments).return_value),
            expected,
            "{name} {arguments:?}"
        );
    }
}

#[test]
fn bfs_adds_notice_when_max_hops_is_reached() {
    let get_notices =
        |hops| create_example_graph().run_and_store("bfs", &[("v_start", "0"), ("max_hops", hops)]).notices;
    assert_eq!(get_notices("3"), ["The limit max_hops = 3 ended the computation before it was complete."]);
    assert!(get_notices("4").is_empty());
}

#[test]
fn scores_print_descending_with_ties_in_id_order() {
    let fixture = Fixture::new(BlockLayout::default());
    fixture.add_edges("arc", A, &[(5, 0, 2.0), (4, 0, -1.0), (3, 0, 2.0), (2, 0, -7.5), (1, 0, 0.5)]);
    let get_top_scores = |top_k| {
        let arguments = [("weight_attribute", "weight"), ("in_degree", "false"), ("top_k", top_k)];
        match &fixture.run_and_store("weighted_degree_cent", &arguments).prints[0][0].1 {
            PrintedValue::Rows { columns, .. } => {
                columns.iter().map(|column| format_value(&fixture, &Value::new_list(column.iter()))).join(" ")
            }
            unexpected_value => panic!("{unexpected_value:?}"),
        }
    };
    assert_eq!(get_top_scores("-1"), "[3 5 1 0 4 2] [2 2 0.5 0 -1 -7.5]");
    assert_eq!([get_top_scores("1"), get_top_scores("0")], ["[3] [2]", "[] []"]);
}

#[test]
fn astar_finds_long_path_and_rejects_negative_weight() {
    let fixture = Fixture::new(BlockLayout::default());
    fixture.add_edges("tie", A, &(0..20_000).map(|id| (id, id + 1, 1.0)).collect_vec());
    let get_path_length = |target| {
        let arguments = [("source_vertex", "0"), ("target_vertex", target), ("weight_attribute", "weight")];
        fixture.call_algorithm(find_signature("astar").unwrap(), &arguments).map(|output| output.return_value.size())
    };
    assert_eq!([get_path_length("0"), get_path_length("9"), get_path_length("20000")], [Ok(1), Ok(10), Ok(20_001)]);
    fixture.add_edges("arc", A, &[(500, 502, -1.0)]);
    assert!(get_path_length("9").unwrap_err().message().contains("negative"));
}

#[test]
fn cached_views_are_invalidated_by_writes() {
    let fixture = create_example_graph();
    let count_triangles = || fixture.run_and_store("tri_count", &[]).return_value;
    assert_eq!(count_triangles(), Value::Int(1));
    fixture.add_edges("tie", A, &[(4, 2, 1.0)]);
    assert_eq!(count_triangles(), Value::Int(2));
    let slots = vec![fixture.find_vertex("1").slot()];
    fixture.commit_change(|transaction| transaction.apply(Change::DeleteVertices { vertex_type: A, slots }));
    assert_eq!(count_triangles(), Value::Int(1));
}

#[test]
fn negative_cycle_raises_exception_40999() {
    let fixture = create_example_graph();
    fixture.add_edges("tie", A, &[(1, 4, -1.0)]);
    let result = fixture.call_algorithm(
        find_signature("shortest_ss_any_wt").unwrap(),
        &[("source", "0"), ("weight_attribute", "weight")],
    );
    assert_eq!(result.unwrap_err().kind(), oncilla_storage::ErrorKind::Raised(40999));
}

#[test]
fn fpm_mines_sequences_stored_by_fpm_pre() {
    let fixture = create_example_graph();
    fixture.add_edges("tie", B, &[(1, 11, 1.0), (1, 10, 1.0), (2, 10, 1.0), (2, 11, 1.0)]);
    fixture
        .run_and_store("fpm_pre", &[("unify_vertex_type", "A"), ("item_vertex_type", "B"), ("ts_attr_name", "time")]);
    let patterns = fixture.run_and_store("fpm", &[("unify_vertex_type", "A"), ("support", "0.4")]).return_value;
    assert_eq!(format_value(&fixture, &patterns), "[[4 [10]] [3 [11]] [2 [10 11]]]");
}

#[test]
fn knn_cross_validation_excludes_same_fold_and_counts_predictions() {
    let fixture = create_example_graph();
    let run_with_folds = |folds| {
        let base_arguments =
            [("v_type_set", "A"), ("label", "label"), ("feature_attribute", "embeddings"), ("max_k", "1")];
        fixture.run_and_store(
            "knn_cosine_cv",
            &[&base_arguments[..], &[("confusion_matrix", "true"), ("folds", folds)]].concat(),
        )
    };
    assert_eq!(format_value(&fixture, &get_printed_value(&run_with_folds("0"), "confusion_matrix")), "x:y:2 y:x:1");
    // Two vertices are each other's only neighbor, unless they share a fold.
    let paired_fixture = Fixture::new(BlockLayout::default());
    paired_fixture.add_vertices(A, (0..200).map(|id| 3 * id + 1));
    paired_fixture.add_edges("arc", B, &(0..200).map(|id| (3 * id + 1, id / 2, 1.0)).collect_vec());
    let get_accuracy = |folds| {
        let output = paired_fixture.run_and_store("knn_cosine_cv", &[("label", "label"), ("folds", folds)]);
        get_printed_value(&output, "@@correct_rate_list").as_slice()[0].to::<f64>()
    };
    assert_eq!(get_accuracy("0"), 1.0);
    assert!((0.3..0.7).contains(&get_accuracy("2")));
}
