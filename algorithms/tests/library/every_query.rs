//! Invariants of every entry of the signature table.

use itertools::Itertools;
use oncilla_algorithms::{AlgorithmOutput, Category, PrintedValue, Signature, find_signature, iter_signatures};
use oncilla_storage::{BlockLayout, Change, Column, ErrorKind, Result, Type, Value};

use crate::fixture::{A, Arguments, B, Fixture};

#[rustfmt::skip]
const ARGUMENTS: Arguments<'_> = &[
    ("source", "0"), ("v_start", "0"), ("v_source", "0"), ("source_vertex", "0"), ("v1", "1"), ("v2", "2"),
    ("sink", "2"), ("target", "2"), ("target_v", "2"), ("v_target", "2"), ("target_vertex", "2"),
    ("weight_attribute", "weight"), ("edge_attribute", "weight"), ("cap_attr", "weight"), ("label", "label"),
    ("v_label", "label"), ("depth", "3"), ("community_attribute", "label"), ("embedding_attribute", "embeddings"),
    ("time_attribute", "time"), ("window", "9"), ("ts_attr_name", "time"), ("unify_vertex_type", "A"),
    ("support", "0.1"), ("duration_attribute", "weight"), ("calls_attribute", ""), ("rejections_attribute", ""),
    ("result_prefix", "call_"), ("similarity_edge", "similar"), ("embedding_dimension", "2"), ("print_results", "true"),
    ("print_stats", "true"), ("display_edges", "true"), ("file_path", "out.csv"),
];

/// Models are trained in their own tests.
fn iter_queries() -> impl Iterator<Item = &'static Signature> {
    let packaged_queries =
        ["community.louvain", "community.label_prop", "path.cycle_detection_count", "centrality.closeness_cent"];
    let packaged_queries = packaged_queries.map(|name| find_signature(&format!("GDBMS_ALGO.{name}")).unwrap());
    iter_signatures().filter(|signature| signature.category != Category::Learning).chain(packaged_queries)
}

fn call_query(
    fixture: &Fixture,
    signature: &'static Signature,
    extra_arguments: Arguments<'_>,
) -> Result<AlgorithmOutput> {
    let attribute = if signature.name == "map_equation" { "label" } else { "result" };
    fixture.call_algorithm(signature, &[extra_arguments, ARGUMENTS, &[("result_attribute", attribute)]].concat())
}

/// Whether `value` is of type `ty`, and every number in it is finite.
fn is_valid_value(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::Float(float), Type::Float) => float.is_finite(),
        (Value::Double(float), Type::Double) => float.is_finite(),
        (Value::Tuple(fields), _) => {
            fields.iter().zip_eq(ty.fields()).all(|(field, (_, ty))| is_valid_value(field, ty))
        }
        (Value::List(_), Type::List(ty)) | (Value::Set(_), Type::Set(ty)) => {
            value.elements().all(|element| is_valid_value(&element, ty))
        }
        (Value::Map(entries), Type::Map(key_type, value_type)) => entries
            .iter()
            .all(|(key, entry_value)| is_valid_value(key, key_type) && is_valid_value(entry_value, value_type)),
        (Value::Edge(_), _) => *ty == Type::Edge,
        _ => std::mem::discriminant(value) == std::mem::discriminant(&ty.get_default_value()),
    }
}

fn is_valid_output(output: &AlgorithmOutput, signature: &Signature) -> bool {
    let is_valid_column = |values: &Column, ty, row_count| {
        values.len() == row_count && values.iter().all(|value| is_valid_value(&value, ty))
    };
    let has_valid_prints = output.prints.iter().flatten().all(|(_, printed)| match printed {
        PrintedValue::Value(ty, value) => is_valid_value(value, ty),
        PrintedValue::Rows { ty, columns } => {
            ty.fields().iter().zip_eq(columns).all(|((_, ty), values)| is_valid_column(values, ty, columns[0].len()))
        }
        PrintedValue::Vertices { vertices, columns, .. } => {
            columns.iter().all(|column| is_valid_column(&column.values, &column.ty, vertices.len()))
        }
    });
    let has_valid_file = output
        .file
        .iter()
        .all(|file| file.columns.iter().all(|(ty, column)| is_valid_column(column, ty, file.columns[0].1.len())));
    has_valid_prints
        && has_valid_file
        && (output.return_value.is_null() || is_valid_value(&output.return_value, &(signature.return_type)()))
}

/// Calls every query, and checks that each result is valid and can be stored. Returns the names of those that fail.
fn list_failing_queries(fixture: &Fixture, extra_arguments: Arguments<'_>) -> String {
    let mut failed_names = Vec::new();
    for signature in iter_queries() {
        match call_query(fixture, signature, extra_arguments) {
            Ok(output) => {
                assert!(is_valid_output(&output, signature), "{}: {output:?}", signature.name);
                let (snapshot, mut transaction) = (fixture.store.snapshot(), fixture.store.begin());
                for write in &output.writes {
                    write.apply(&mut transaction, "g", &snapshot).expect(signature.name);
                }
            }
            Err(error) => {
                assert!(error.message().ends_with('.'), "{}: {error}", signature.name);
                failed_names.push(signature.name);
            }
        }
    }
    failed_names.into_iter().sorted().join(" ")
}

fn create_graph(
    vertex_count: i64,
    directed_edges: &[(i64, i64, f64)],
    undirected_edges: &[(i64, i64, f64)],
) -> Fixture {
    let fixture = Fixture::new(BlockLayout::new(4, 16));
    fixture.add_vertices(A, 0..vertex_count);
    fixture.add_edges("arc", A, directed_edges);
    fixture.add_edges("tie", A, undirected_edges);
    fixture
}

/// Both vertex types and both edge types, with self-loops and parallel edges. Ids do not follow the slots.
fn create_mixed_graph(seed: u64, vertex_count: i64) -> Fixture {
    create_mixed_graph_until(seed, vertex_count, usize::MAX)
}

/// The mixed graph with only the edges whose time is below `end_time`.
fn create_mixed_graph_until(seed: u64, vertex_count: i64, end_time: usize) -> Fixture {
    let (fixture, mut rng) = (Fixture::new(BlockLayout::new(4, 16)), fastrand::Rng::with_seed(seed));
    for ty in [A, B] {
        fixture.add_vertices(ty, (0..vertex_count).rev());
    }
    for (name, target) in [("arc", A), ("tie", A), ("arc", B), ("tie", B)] {
        let edges =
            (0..vertex_count).map(|_| (rng.i64(0..vertex_count), rng.i64(0..vertex_count), rng.f64())).collect_vec();
        fixture.add_edges(name, target, &edges[..end_time.min(edges.len())]);
    }
    fixture
}

#[test]
fn filter_result_equals_result_after_deletion() {
    let (full_graph, reduced_graph) = (create_mixed_graph(4, 24), create_mixed_graph_until(4, 24, 19));
    for vertex_type in [A, B] {
        reduced_graph.commit_change(|transaction| {
            transaction.apply(Change::DeleteVertices { vertex_type, slots: (0..3).collect() })
        });
    }
    // The same edge has a different position in each graph.
    let format_result = |fixture, signature, extra_arguments| {
        let text = format!(
            "{:?}",
            call_query(fixture, signature, extra_arguments).map(|output| (output.prints, output.return_value))
        );
        text.split("position: ").map(|segment| segment.trim_start_matches(char::is_numeric)).join("")
    };
    let requires_single_type = |signature: &&Signature| signature.name.starts_with("fpm");
    for signature in iter_queries().filter(|signature| !requires_single_type(signature)) {
        let filtered_result = format_result(&full_graph, signature, &[("vertex_filter", "21"), ("edge_filter", "19")]);
        assert_eq!(filtered_result, format_result(&reduced_graph, signature, &[]), "{}", signature.name);
    }
}

#[test]
fn all_queries_succeed_on_multiple_types() {
    assert_eq!(list_failing_queries(&create_mixed_graph(1, 20), &[]), "");
}

#[test]
fn empty_graph_fails_only_queries_that_require_vertices() {
    let requires_vertex = |signature: &&Signature| {
        let is_vertex = |ty: Type| ty == Type::VERTEX || ty == Type::VERTEX.into_set();
        signature.parameters.iter().any(|parameter| is_vertex(parameter.get_type()))
    };
    let optional_vertex_queries = ["mst", "predict_links", "rolesim", "simrank"];
    let expected = iter_queries()
        .filter(requires_vertex)
        .map(|signature| signature.name)
        .filter(|name| !optional_vertex_queries.contains(name));
    let expected = expected.chain(["evaluate_links", "kmeans", "kmeans_sub", "knn_cosine_cv"]).sorted().join(" ");
    assert_eq!(list_failing_queries(&create_graph(0, &[], &[]), &[]), expected);
}

#[test]
fn isolated_vertices_fail_only_expected_queries() {
    assert_eq!(list_failing_queries(&create_graph(5, &[], &[]), &[]), "evaluate_links kmeans kmeans_sub");
}

#[test]
fn self_loops_parallel_edges_and_zero_weights_are_accepted() {
    for weight in [1.0, 0.0] {
        let edges = [(0, 0), (0, 0), (0, 1), (0, 1), (1, 0), (1, 2), (3, 3)].map(|(from, to)| (from, to, weight));
        assert_eq!(list_failing_queries(&create_graph(5, &edges, &edges), &[]), "evaluate_links");
    }
}

#[test]
fn learning_queries_handle_degenerate_graphs() {
    let edges = [(0, 0), (0, 0), (0, 1), (0, 1), (1, 0), (1, 2), (3, 3)];
    let create_weighted_graph = |weight: f64| create_graph(5, &edges.map(|(from, to)| (from, to, weight)), &[]);
    let fixtures = [0.0, 1.0, -1.0, 3e38]
        .map(create_weighted_graph)
        .into_iter()
        .chain([create_graph(0, &[], &[]), create_graph(5, &[], &[])]);
    let fast_arguments =
        [("epochs", "2"), ("walks", "1"), ("max_share", "0.4"), ("members", "0"), ("edge_type", "moved")];
    let mut succeeded_names = Vec::new();
    for fixture in fixtures.chain([create_mixed_graph(1, 20)]) {
        for signature in iter_signatures().filter(|signature| signature.category == Category::Learning) {
            let time_argument = [("time_attribute", if signature.name == "link_model" { "time" } else { "" })];
            match call_query(&fixture, signature, &[&fast_arguments[..], &time_argument].concat()) {
                Ok(output) => {
                    assert!(is_valid_output(&output, signature), "{}: {output:?}", signature.name);
                    succeeded_names.push(signature.name);
                }
                Err(error) => assert!(error.message().ends_with('.'), "{}: {error}", signature.name),
            }
        }
    }
    for name in
        "node2vec gcn fingerprint rewire nonlinear_laplacian chung_laplacian conductance rare_categories".split(' ')
    {
        assert!(succeeded_names.contains(&name), "{name}");
    }
}

#[test]
fn negative_weights_fail_only_expected_queries() {
    let failed_names = "GDBMS_ALGO.community.louvain astar call_features evaluate_links influence_maximization_CELF \
        influence_maximization_greedy leiden louvain map_equation maxflow min_cut modularity pagerank_wt \
        shortest_ss_pos_wt shortest_ss_pos_wt_tb";
    assert_eq!(
        list_failing_queries(&create_graph(4, &[(0, 1, -1.0), (1, 2, 2.0), (0, 2, -3.0), (3, 2, 1.0)], &[]), &[]),
        failed_names
    );
}

#[test]
fn maximum_weights_yield_finite_results() {
    let edges = [(0, 1, 3e38), (0, 1, 3e38), (1, 2, 3e38), (0, 2, 1e-300), (3, 2, 3e38)];
    assert_eq!(list_failing_queries(&create_graph(4, &edges, &edges), &[]), "evaluate_links");
}

#[test]
fn long_path_does_not_overflow_stack() {
    let fixture = Fixture::new(BlockLayout::default());
    fixture.add_vertices(A, 0..30_000);
    fixture.add_edges("arc", A, &(1..30_000).map(|vertex| (vertex - 1, vertex, 1.0)).collect_vec());
    let fast_arguments =
        [("sample_size", "2"), ("k", "2"), ("walks", "2"), ("maximum_iteration", "2"), ("file_path", "")];
    let failed_names =
        "evaluate_links girvan_newman persistence rolesim shortest_ss_any_wt shortest_ss_no_wt shortest_ss_pos_wt_tb";
    assert_eq!(list_failing_queries(&fixture, &fast_arguments), failed_names);
}

#[test]
fn results_are_independent_of_thread_count() {
    let results = [1, 2, 8].map(|thread_count| {
        let (pool, fixture) =
            (rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap(), create_mixed_graph(2, 25));
        pool.install(|| {
            iter_queries().map(|signature| format!("{:?}", call_query(&fixture, signature, &[]))).collect_vec()
        })
    });
    for (signature, (result_on_1, result_on_2, result_on_8)) in
        iter_queries().zip(itertools::izip!(&results[0], &results[1], &results[2]))
    {
        assert!(result_on_1 == result_on_2 && result_on_1 == result_on_8, "{}", signature.name);
    }
}

#[test]
fn canceled_request_aborts_every_query() {
    let fixture = create_mixed_graph(3, 20);
    fixture.context.cancel();
    for signature in iter_queries() {
        assert_eq!(call_query(&fixture, signature, &[]).unwrap_err().kind(), ErrorKind::Aborted, "{}", signature.name);
    }
}

#[test]
fn signature_names_are_unique_and_defaults_parse() {
    assert!(iter_signatures().map(|signature| signature.name).all_unique());
    for signature in iter_signatures().chain(iter_queries()) {
        assert!(signature.parameters.iter().map(|parameter| parameter.name).all_unique(), "{}", signature.name);
        assert!(
            signature
                .parameters
                .iter()
                .all(|parameter| parameter.get_default_value().is_null() == parameter.default.is_none())
        );
    }
    assert_eq!(
        find_signature("GDBMS_ALGO.path.bfs").map(|signature| signature.name),
        find_signature("tg_bfs").map(|signature| signature.name)
    );
    assert!(find_signature("GDBMS_ALGO.community.bfs").is_none());
}
