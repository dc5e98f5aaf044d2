//! Inputs and checks that the tests share.

use std::fmt::Debug;

use itertools::Itertools;
use oncilla_storage::{Context, Csr};

use crate::random::Rng;

pub(crate) fn build_directed_graph(vertex_count: usize, arcs: &[(u32, u32)]) -> Csr {
    Csr::from_weighted_entries(&Context::default(), vertex_count, &arcs.iter().map(|&(u, v)| (u, v, 1.0)).collect_vec())
        .unwrap()
}

pub(crate) fn build_undirected_graph(vertex_count: usize, edges: &[(u32, u32)]) -> Csr {
    build_directed_graph(vertex_count, &edges.iter().flat_map(|&(u, v)| [(u, v), (v, u)]).unique().collect_vec())
}

/// Vertex `v` is in community `v % 2`. Pairs are adjacent with `intra_probability` or `inter_probability`.
pub(crate) fn generate_two_communities(
    rng: &mut Rng,
    vertex_count: u32,
    intra_probability: f64,
    inter_probability: f64,
) -> Csr {
    let sample_edge =
        |&(u, v): &(u32, u32)| rng.f64() < if u % 2 == v % 2 { intra_probability } else { inter_probability };
    build_undirected_graph(
        vertex_count as usize,
        &(0..vertex_count).array_combinations().map(<(_, _)>::from).filter(sample_edge).collect_vec(),
    )
}

/// Runs `operation` on 1, 2 and 8 threads, asserts that the results are equal, and returns the result.
pub(crate) fn assert_thread_count_invariant<T: PartialEq + Debug + Send>(operation: impl Fn() -> T + Sync) -> T {
    let [result_on_1, result_on_2, result_on_8] = [1, 2, 8].map(|thread_count| {
        rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(&operation)
    });
    assert!(result_on_1 == result_on_2 && result_on_2 == result_on_8, "the result depends on the thread count");
    result_on_1
}
