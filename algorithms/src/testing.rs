//! Random graphs and checks that the kernels' tests share.

use std::fmt::Debug;
use std::sync::LazyLock;

use fastrand::Rng;
use oncilla_storage::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::view::edge_list::WeightedEdge;
use crate::view::{Csr, ParallelCsr};

/// A small directed multigraph with self-loops, isolated vertices and weights from 0 to 4.
#[derive(Clone, Debug)]
pub(crate) struct TestGraph {
    pub(crate) vertex_count: usize,
    pub(crate) edges: Vec<(u32, u32, f64)>,
}

/// Seeded graphs of up to `max_vertex_count` vertices, from empty to dense.
pub(crate) fn generate_test_graphs(max_vertex_count: u32) -> impl Iterator<Item = TestGraph> {
    (0..120).map(move |seed| {
        let mut rng = Rng::with_seed(seed);
        let vertex_count = rng.u32(1..=max_vertex_count);
        let edge_count = rng.u32(..=vertex_count * [1, 2, 5][seed as usize % 3]);
        let generate_edge = |_| (rng.u32(..vertex_count), rng.u32(..vertex_count), rng.u8(..5).into());
        TestGraph { vertex_count: vertex_count as usize, edges: (0..edge_count).map(generate_edge).collect() }
    })
}

impl TestGraph {
    pub(crate) fn build_outgoing(&self, is_weighted: bool) -> Csr {
        build_csr(self.vertex_count, &self.edges, is_weighted)
    }

    pub(crate) fn build_incoming(&self, is_weighted: bool) -> Csr {
        self.build_outgoing(is_weighted).transpose(&Context::default(), self.vertex_count).unwrap()
    }

    /// Lists each edge at both endpoints, and each self-loop once.
    pub(crate) fn build_undirected(&self, is_weighted: bool) -> Csr {
        let reverse_edges = self.edges.iter().filter(|edge| edge.0 != edge.1).map(|&(u, v, weight)| (v, u, weight));
        build_csr(self.vertex_count, &self.edges.iter().copied().chain(reverse_edges).collect::<Vec<_>>(), is_weighted)
    }

    /// Undirected, without weights, self-loops and parallel edges.
    pub(crate) fn build_simple(&self) -> Csr {
        self.build_undirected(false).to_simple(&Context::default()).unwrap()
    }

    pub(crate) fn to_weighted_edges(&self) -> Vec<WeightedEdge> {
        self.edges.iter().map(|&(from, to, weight)| WeightedEdge { from, to, weight }).collect()
    }

    /// A copy without the edges between `a` and `b`, in either direction.
    pub(crate) fn without_edges_between(&self, a: u32, b: u32) -> Self {
        let edges = self.edges.iter().copied().filter(|&(u, v, _)| (u, v) != (a, b) && (v, u) != (a, b));
        Self { vertex_count: self.vertex_count, edges: edges.collect() }
    }

    /// The total weight of the edges from each vertex to each other.
    pub(crate) fn to_weight_matrix(&self) -> Vec<Vec<f64>> {
        let mut matrix = vec![vec![0.0; self.vertex_count]; self.vertex_count];
        self.edges.iter().for_each(|&(u, v, weight)| matrix[u as usize][v as usize] += weight);
        matrix
    }

    /// A random permutation of the vertices: the rank of each.
    pub(crate) fn generate_ranks(&self) -> Vec<u32> {
        let mut ranks: Vec<u32> = (0..self.vertex_count as u32).collect();
        Rng::with_seed(self.edges.len() as u64).shuffle(&mut ranks);
        ranks
    }
}

pub(crate) fn has_edge(graph: &Csr, from: usize, to: usize) -> bool {
    graph.get_neighbors(from).contains(&(to as u32))
}

/// All-pairs shortest distances, by the Floyd-Warshall algorithm.
pub(crate) fn compute_all_distances(graph: &Csr) -> Vec<Vec<f64>> {
    let vertex_count = graph.len();
    let mut distances = vec![vec![f64::INFINITY; vertex_count]; vertex_count];
    for (u, row) in distances.iter_mut().enumerate() {
        row[u] = 0.0;
        graph.get_weighted_neighbors(u).for_each(|(v, weight)| row[v as usize] = row[v as usize].min(weight));
    }
    for (intermediate, u, v) in itertools::iproduct!(0..vertex_count, 0..vertex_count, 0..vertex_count) {
        distances[u][v] = distances[u][v].min(distances[u][intermediate] + distances[intermediate][v]);
    }
    distances
}

/// Runs `kernel` on 1, 2 and 8 threads, asserts that the results are equal, and returns the result.
pub(crate) fn assert_thread_count_invariant<T: PartialEq + Debug + Send>(
    kernel: impl Fn(&Context) -> Result<T> + Sync,
) -> T {
    static POOLS: LazyLock<[ThreadPool; 3]> = LazyLock::new(|| {
        [1, 2, 8].map(|thread_count| ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap())
    });
    let [result_on_1, result_on_2, result_on_8] =
        POOLS.each_ref().map(|pool| pool.install(|| kernel(&Context::default()).unwrap()));
    assert_eq!(result_on_1, result_on_2, "on two threads");
    assert_eq!(result_on_1, result_on_8, "on eight threads");
    result_on_1
}

#[track_caller]
pub(crate) fn assert_close(actual: impl Into<f64>, expected: f64) {
    let actual = actual.into();
    assert!((actual - expected).abs() <= 1e-5 * expected.abs() + 1e-12, "{actual} is not {expected}");
}

/// The adjacency lists of `row_count` vertices with these (source, target, weight) edges.
pub(crate) fn build_csr(row_count: usize, edges: &[(u32, u32, f64)], is_weighted: bool) -> Csr {
    let list_edges = |row: usize| edges.iter().filter(move |edge| edge.0 as usize == row);
    let fill_row = |row, targets: &mut [u32], weights: &mut [f64]| {
        targets.iter_mut().zip(list_edges(row)).for_each(|(target, edge)| *target = edge.1);
        weights.iter_mut().zip(list_edges(row)).for_each(|(weight, edge)| *weight = edge.2);
    };
    Csr::from_rows(
        &oncilla_storage::Context::default(),
        row_count,
        is_weighted,
        |row| list_edges(row).count(),
        fill_row,
    )
    .unwrap()
}
