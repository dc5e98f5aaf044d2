//! Greedy cover, evaluated lazily as in CELF (Leskovec et al., 2007).
//!
//! Each step selects the vertex with the highest edge weight to uncovered vertices, and covers its out-neighbors.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use oncilla_storage::{Context, Result, bail_invalid};

use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// At most `max_seed_count` seeds with their gains, in order; fewer if no gain is left. `ranks` breaks ties.
pub(crate) fn find_greedy_cover(
    context: &Context,
    graph: &Csr,
    ranks: &[u32],
    max_seed_count: usize,
) -> Result<Vec<(u32, f32)>> {
    if graph.has_negative_weight() {
        bail_invalid!("Influence cannot use a negative weight.");
    }
    let mut is_covered = vec![false; graph.len()];
    // Gains only decrease, so a stale entry is an upper bound. Positive floats order like their bit patterns.
    let create_heap_entry = |vertex: u32, is_covered: &[bool]| {
        let uncovered_edges =
            graph.get_weighted_neighbors(vertex as usize).filter(|&(neighbor, _)| !is_covered[neighbor as usize]);
        let gain = uncovered_edges.map(|(_, weight)| weight).sum::<f64>() as f32;
        (gain > 0.0).then(|| (gain.to_bits(), Reverse(ranks[vertex as usize]), vertex))
    };
    let mut heap: BinaryHeap<_> =
        (0..graph.len() as u32).filter_map(|vertex| create_heap_entry(vertex, &is_covered)).collect();
    let (mut seeds, mut poller) = (Vec::new(), CancellationPoller::new(context));
    while let Some(stale_entry @ (gain, _, vertex)) = heap.pop().filter(|_| seeds.len() < max_seed_count) {
        let updated_entry = create_heap_entry(vertex, &is_covered);
        if updated_entry == Some(stale_entry) {
            seeds.push((vertex, f32::from_bits(gain)));
            graph.get_neighbors(vertex as usize).iter().for_each(|&neighbor| is_covered[neighbor as usize] = true);
        } else {
            heap.extend(updated_entry);
        }
        poller.record_work(graph.get_degree(vertex as usize))?;
    }
    Ok(seeds)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn lazy_greedy_cover_matches_full_recomputation() {
        for test_graph in generate_test_graphs(20) {
            let (graph, ranks, mut uncovered_edges, mut expected) =
                (test_graph.build_outgoing(true), test_graph.generate_ranks(), test_graph.edges.clone(), Vec::new());
            while uncovered_edges.iter().any(|edge| edge.2 > 0.0) && expected.len() < 4 {
                let compute_gain =
                    |v: u32| uncovered_edges.iter().filter(|edge| edge.0 == v).map(|edge| edge.2 as u32).sum::<u32>();
                let best_vertex = (0..test_graph.vertex_count as u32)
                    .max_by_key(|&v| (compute_gain(v), Reverse(ranks[v as usize])))
                    .unwrap();
                expected.push((best_vertex, compute_gain(best_vertex) as f32));
                uncovered_edges.retain(|edge| !graph.get_neighbors(best_vertex as usize).contains(&edge.1));
            }
            assert_eq!(
                assert_thread_count_invariant(|context| find_greedy_cover(context, &graph, &ranks, 4)),
                expected
            );
        }
    }
}
