//! Minimum spanning trees. Direction is ignored, and ties in weight are broken by the ranks of the endpoints.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::kernels::union_find::UnionFind;
use crate::parallel::CancellationPoller;
use crate::view::Csr;
use crate::view::edge_list::WeightedEdge;

/// Orders edges; the last field is the edge's index.
type EdgeSortKey = (i64, u32, u32, usize);

fn get_sort_key(edges: &[WeightedEdge], index: usize, ranks: &[u32]) -> EdgeSortKey {
    let WeightedEdge { from, to, weight } = edges[index];
    let (a, b, bits) = (ranks[from as usize], ranks[to as usize], (weight + 0.0).to_bits() as i64);
    (if bits < 0 { bits ^ i64::MAX } else { bits }, a.min(b), a.max(b), index)
}

/// The edge indices of the forest by ascending weight, by Filter-Kruskal (Osipov, Sanders and Singler, 2009).
pub(crate) fn find_spanning_forest(context: &Context, edges: &[WeightedEdge], ranks: &[u32]) -> Result<Vec<usize>> {
    let (union_find, mut forest_edges, mut poller) =
        (UnionFind::new(ranks.len()), Vec::new(), CancellationPoller::new(context));
    let mut remaining_edges: Vec<usize> = (0..edges.len()).collect();
    let mut batch_size = ranks.len();
    while !remaining_edges.is_empty() {
        // Most heavy edges would close a cycle by the time they are processed, so they are filtered before sorting.
        let mut sampled_weights: Vec<f64> = remaining_edges
            .iter()
            .step_by(remaining_edges.len() / 1024 + 1)
            .map(|&index| edges[index].weight)
            .collect();
        sampled_weights.sort_by(f64::total_cmp);
        let pivot = sampled_weights
            .get(sampled_weights.len() * batch_size / remaining_edges.len())
            .copied()
            .unwrap_or(f64::INFINITY);
        let light_edges = remaining_edges.par_iter().filter(|&&index| edges[index].weight <= pivot);
        let mut light_edges: Vec<EdgeSortKey> = light_edges.map(|&index| get_sort_key(edges, index, ranks)).collect();
        light_edges.par_sort_unstable();
        for (.., index) in light_edges {
            forest_edges.extend(union_find.union_sets(edges[index].from, edges[index].to).then_some(index));
            poller.record_work(1)?;
        }
        let is_candidate = |edge: WeightedEdge| {
            edge.weight > pivot && union_find.find_root(edge.from) != union_find.find_root(edge.to)
        };
        remaining_edges = remaining_edges.into_par_iter().filter(|&index| is_candidate(edges[index])).collect();
        batch_size *= 2;
    }
    Ok(forest_edges)
}

/// The edge indices of the tree that contains `root`, in the order that Prim's algorithm adds them.
pub(crate) fn find_spanning_tree(
    context: &Context,
    edges: &[WeightedEdge],
    ranks: &[u32],
    root: u32,
) -> Result<Vec<usize>> {
    let forest = find_spanning_forest(context, edges, ranks)?;
    let endpoints: Vec<u32> = forest.iter().flat_map(|&index| [edges[index].from, edges[index].to]).collect();
    let (incident_endpoints, mut tree_edges) = (Csr::from_labels(&endpoints, ranks.len()), Vec::new());
    // The forest is sorted by weight, so the smallest endpoint index belongs to the lightest edge.
    let mut heap: BinaryHeap<_> = incident_endpoints.get_neighbors(root as usize).iter().map(Reverse).collect();
    let mut poller = CancellationPoller::new(context);
    while let Some(Reverse(&endpoint)) = heap.pop() {
        tree_edges.push(forest[endpoint as usize / 2]);
        let next_endpoints = incident_endpoints.get_neighbors(endpoints[endpoint as usize ^ 1] as usize);
        heap.extend(next_endpoints.iter().filter(|&&next_endpoint| next_endpoint != endpoint ^ 1).map(Reverse));
        poller.record_work(next_endpoints.len())?;
    }
    Ok(tree_edges)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn spanning_tree_matches_naive_prim() {
        for mut test_graph in generate_test_graphs(30) {
            test_graph.edges.iter_mut().for_each(|edge| edge.2 -= 2.0);
            let (edges, ranks) = (test_graph.to_weighted_edges(), test_graph.generate_ranks());
            let run_prim = |root: u32| {
                let (mut tree_vertices, mut tree_edges) = (vec![root], Vec::new());
                let get_order_key = |&index: &usize| {
                    let endpoints = [edges[index].from, edges[index].to].map(|endpoint| ranks[endpoint as usize]);
                    (edges[index].weight as i64, endpoints[0].min(endpoints[1]), endpoints[0].max(endpoints[1]))
                };
                while let Some(index) = edges
                    .iter()
                    .positions(|candidate| {
                        tree_vertices.contains(&candidate.from) != tree_vertices.contains(&candidate.to)
                    })
                    .min_by_key(get_order_key)
                {
                    tree_vertices.extend([edges[index].from, edges[index].to]);
                    tree_edges.push(index);
                }
                tree_edges
            };
            assert_eq!(
                assert_thread_count_invariant(|context| find_spanning_tree(context, &edges, &ranks, 0)),
                run_prim(0)
            );
            let forest = assert_thread_count_invariant(|context| find_spanning_forest(context, &edges, &ranks));
            let expected = (0..test_graph.vertex_count as u32).flat_map(run_prim).sorted().dedup().collect_vec();
            assert_eq!(forest.into_iter().sorted().collect_vec(), expected);
        }
    }
}
