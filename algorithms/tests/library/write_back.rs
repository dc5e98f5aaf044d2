//! Storing results.

use itertools::Itertools;
use oncilla_algorithms::find_signature;
use oncilla_storage::{BlockLayout, Change, EdgeRows, Value};

use crate::fixture::{A, Fixture};

/// A triangle with one parallel edge, and a path attached to it.
fn create_triangle_with_path() -> Fixture {
    let fixture = Fixture::new(BlockLayout::new(4, 16));
    fixture.add_vertices(A, 0..5);
    fixture.add_edges("tie", A, &[(0, 1, 5.0), (0, 1, 1.0), (1, 2, 2.0), (2, 0, 3.0), (2, 3, 1.0), (3, 4, 1.0)]);
    fixture
}

/// The endpoints of each edge of `edge_type`, the smaller first, and its last attribute.
fn read_last_attributes(fixture: &Fixture, edge_type: &str) -> Vec<(u32, u32, Value)> {
    let snapshot = fixture.store.snapshot();
    let scope = snapshot.schema().get_graph("g").unwrap();
    let adjacency_key = scope.get_adjacency_key(A, scope.get_edge(edge_type).unwrap(), A).unwrap();
    let last_position = scope.schema.get_edge_type(adjacency_key.edge_direction.edge_type).attributes.len() - 1;
    let edges = (0..5).flat_map(|slot| snapshot.get_edges(adjacency_key, slot)).filter(|edge| edge.from < edge.to);
    edges.map(|edge| (edge.from, edge.to, snapshot.get_edge_value(edge, last_position))).collect()
}

#[test]
fn write_back_stores_one_value_per_parallel_edge() {
    let fixture = create_triangle_with_path();
    fixture.run_and_store("msf", &[("weight_attribute", "weight"), ("result_attribute", "chosen")]);
    let expected = [(0, 1, false), (0, 1, true), (0, 2, false), (1, 2, true), (2, 3, true), (3, 4, true)];
    assert_eq!(
        read_last_attributes(&fixture, "tie"),
        expected.map(|(from, to, is_selected)| (from, to, is_selected.into()))
    );
}

#[test]
fn write_back_skips_concurrently_deleted_elements() {
    let fixture = create_triangle_with_path();
    let (input_snapshot, arguments) =
        (fixture.store.snapshot(), [("result_attribute", "result"), ("similarity_edge", "alike")]);
    let outputs = ["bridges", "pagerank", "rolesim"]
        .map(|name| fixture.call_algorithm(find_signature(name).unwrap(), &arguments).unwrap());
    let scope = input_snapshot.schema().get_graph("g").unwrap();
    let adjacency_key = scope.get_adjacency_key(A, scope.get_edge("tie").unwrap(), A).unwrap();
    fixture.commit_change(|transaction| {
        transaction.apply(Change::DeleteVertices { vertex_type: A, slots: vec![4] })?;
        transaction.apply(Change::DeleteEdges(EdgeRows {
            adjacency_key,
            from: vec![0],
            to: vec![1],
            discriminators: vec![vec![0_i64].into()],
        }))
    });
    outputs.iter().for_each(|output| fixture.apply_writes(output, &input_snapshot).unwrap());
    let expected = [(0, 1, false), (0, 2, false), (1, 2, false), (2, 3, true)];
    assert_eq!(
        read_last_attributes(&fixture, "tie"),
        expected.map(|(from, to, is_bridge)| (from, to, is_bridge.into()))
    );
    assert_eq!(fixture.store.snapshot().get_table(A).vertex_count(), 4);
    let similarity_edges = read_last_attributes(&fixture, "alike");
    assert_eq!(
        similarity_edges.iter().map(|edge| (edge.0, edge.1)).collect_vec(),
        (0..4).array_combinations().map(<(_, _)>::from).collect_vec()
    );
    assert_eq!(similarity_edges[0].2, Value::Float(1.0));
}

#[test]
fn similarity_edges_are_excluded_from_next_run() {
    let (fixture, arguments) = (create_triangle_with_path(), [("similarity_edge", "alike")]);
    let [first_result, second_result] =
        [(); 2].map(|()| fixture.run_and_store("jaccard_nbor_ap_batch", &arguments).return_value);
    assert_eq!(first_result, second_result);
}

#[test]
fn write_back_rejects_incompatible_attribute() {
    let (fixture, get_snapshot) = (create_triangle_with_path(), |fixture: &Fixture| fixture.store.snapshot());
    fixture.run_and_store("kcore", &[("result_attribute", "core")]);
    let get_error_message = |name, attribute| {
        let output = fixture.call_algorithm(find_signature(name).unwrap(), &[("result_attribute", attribute)]).unwrap();
        fixture.apply_writes(&output, &get_snapshot(&fixture)).unwrap_err().to_string()
    };
    assert!(get_error_message("pagerank", "core").starts_with("Attribute 'core' is INT, and cannot hold"));
    assert!(get_error_message("local_bridges", "time").contains("is a discriminator of edge type 'tie'"));
}
