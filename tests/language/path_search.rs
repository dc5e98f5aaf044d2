//! Compares path searches with the enumeration of every walk, on random graphs.

use std::collections::BTreeSet;

use itertools::Itertools;
use oncilla_query::element_api::{PathMode, PathSearch};
use oncilla_query::storage::Value;
use oncilla_query::{Context, Database};

const VERTEX_COUNT: u32 = 7;

/// The walks of at most `max_length` edges from a source to a target, as their vertices.
fn enumerate_walks(edges: &[(u32, u32)], sources: &[u32], targets: &[u32], max_length: usize) -> Vec<Vec<u32>> {
    let extend_walks = |walks: &Vec<Vec<u32>>| {
        let steps = walks.iter().cartesian_product(edges).filter(|(walk, edge)| walk.last() == Some(&edge.0));
        Some(steps.map(|(walk, edge)| [&walk[..], &[edge.1]].concat()).collect())
    };
    let walks_by_length =
        std::iter::successors(Some(sources.iter().map(|&source| vec![source]).collect()), extend_walks);
    walks_by_length.take(max_length + 1).flatten().filter(|walk| targets.contains(&walk[walk.len() - 1])).collect()
}

fn collect_edges(walks: &[Vec<u32>]) -> BTreeSet<(u32, u32)> {
    walks.iter().flat_map(|walk| walk.iter().copied().tuple_windows()).collect()
}

#[test]
fn path_search_matches_walk_enumeration() {
    let mut rng = fastrand::Rng::with_seed(5);
    for case in 0..60 {
        let mut choose_vertex = || rng.u32(..VERTEX_COUNT);
        let edges = (0..12).map(|_| (choose_vertex(), choose_vertex())).unique().collect_vec();
        let (sources, targets, max_length) =
            ([choose_vertex(), choose_vertex()], [choose_vertex(), choose_vertex()], case % 5);
        let database = Database::in_memory();
        let upserts = (0..VERTEX_COUNT).map(|id| format!("UPSERT V VALUES ({id})"));
        let upserts =
            upserts.chain(edges.iter().map(|(from, to)| format!("UPSERT E VALUES ({from}, {to})"))).join("\n");
        let schema = "CREATE VERTEX V (id INT PRIMARY KEY) CREATE DIRECTED EDGE E (FROM V, TO V) CREATE GRAPH g (*)";
        database.session().execute(&format!("{schema}\n{upserts}")).unwrap();
        let search_edges = |mode| -> BTreeSet<(u32, u32)> {
            let [sources, targets] = [sources, targets].map(|ids| ids.map(|id| ("V".into(), id.to_string())).to_vec());
            let search =
                PathSearch { mode, sources, targets, max_length, vertex_filters: vec![], edge_filters: vec![] };
            let (_, edges) = database.find_paths(&database.snapshot(), "g", &search, &Context::default()).unwrap();
            // The vertices were created in order, so each one's slot is its id.
            edges
                .elements()
                .filter_map(|edge| if let Value::Edge(edge) = edge { Some((edge.from, edge.to)) } else { None })
                .collect()
        };
        let all_walks = enumerate_walks(&edges, &sources, &targets, max_length);
        let shortest_walks = all_walks.iter().cloned().min_set_by_key(Vec::len);
        assert_eq!(search_edges(PathMode::All), collect_edges(&all_walks), "case {case}");
        assert_eq!(search_edges(PathMode::AllShortest), collect_edges(&shortest_walks), "case {case}");
        let single_path = search_edges(PathMode::OneShortest);
        assert!(
            shortest_walks.chunks(1).any(|walk| collect_edges(walk) == single_path)
                || (shortest_walks.is_empty() && single_path.is_empty()),
            "case {case}"
        );
    }
}

#[test]
fn derived_edge_type_is_traversed_only_when_a_filter_names_it() {
    let database = Database::in_memory();
    let script = r#"CREATE VERTEX V (id INT PRIMARY KEY) CREATE DIRECTED EDGE E (FROM V, TO V)
        CREATE DIRECTED EDGE Similar (FROM V, TO V) WITH DERIVED="true" CREATE GRAPH g (*)
        UPSERT E VALUES (1, 2) UPSERT E VALUES (2, 3) UPSERT Similar VALUES (1, 3)"#;
    database.session().execute(script).unwrap();
    for (edge_filters, expected_length) in [(vec![], 2), (vec![("Similar".into(), "TRUE".into())], 1)] {
        let [sources, targets] = ["1", "3"].map(|id| vec![("V".into(), id.into())]);
        let search = PathSearch {
            mode: PathMode::OneShortest,
            sources,
            targets,
            max_length: 5,
            vertex_filters: vec![],
            edge_filters,
        };
        let (_, edges) = database.find_paths(&database.snapshot(), "g", &search, &Context::default()).unwrap();
        assert_eq!(edges.elements().count(), expected_length);
    }
}
