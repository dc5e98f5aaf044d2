//! The shortest paths from one vertex, given its distances.

use std::collections::VecDeque;

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// One shortest path to each reached vertex: that with the fewest edges, ties broken by predecessor rank.
pub(crate) struct ShortestPathTree {
    parents: Vec<u32>,
    pub(crate) hops: Vec<u32>,
}

impl ShortestPathTree {
    pub(crate) fn new(context: &Context, graph: &Csr, source: u32, distances: &[f64], ranks: &[u32]) -> Result<Self> {
        let (mut parents, mut hops) = (vec![NONE; graph.len()], vec![NONE; graph.len()]);
        let (mut queue, mut poller) = (VecDeque::from([source]), CancellationPoller::new(context));
        hops[source as usize] = 0;
        while let Some(vertex) = queue.pop_front() {
            let (from, next_hop_count) = (vertex as usize, hops[vertex as usize] + 1);
            for (neighbor, _) in graph
                .get_weighted_neighbors(from)
                .filter(|&(to, weight)| distances[from] + weight == distances[to as usize])
            {
                let to = neighbor as usize;
                if hops[to] == NONE {
                    (hops[to], parents[to]) = (next_hop_count, vertex);
                    queue.push_back(neighbor);
                } else if hops[to] == next_hop_count && ranks[from] < ranks[parents[to] as usize] {
                    parents[to] = vertex;
                }
            }
            poller.record_work(graph.get_degree(from))?;
        }
        Ok(Self { parents, hops })
    }

    /// The path from a reached vertex back to the source.
    pub(crate) fn trace_to_source(&self, vertex: u32) -> Vec<u32> {
        std::iter::successors(Some(vertex), |&v| Some(self.parents[v as usize]).filter(|&parent| parent != NONE))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{compute_all_distances, generate_test_graphs};

    #[test]
    fn tree_minimizes_hops_then_predecessor_rank() {
        for mut test_graph in generate_test_graphs(20) {
            let (graph, ranks) = (test_graph.build_outgoing(true), test_graph.generate_ranks());
            let tree = ShortestPathTree::new(&Context::default(), &graph, 0, &compute_all_distances(&graph)[0], &ranks)
                .unwrap();
            test_graph.edges.iter_mut().for_each(|edge| edge.2 = edge.2 * 100.0 + 1.0);
            let costs = &compute_all_distances(&test_graph.build_outgoing(true))[0];
            for v in (1..test_graph.vertex_count).filter(|&v| costs[v].is_finite()) {
                let last_edges = test_graph
                    .edges
                    .iter()
                    .filter(|edge| edge.1 as usize == v && costs[edge.0 as usize] + edge.2 == costs[v]);
                assert_eq!(
                    Some(tree.trace_to_source(v as u32)[1]),
                    last_edges.map(|edge| edge.0).min_by_key(|&u| ranks[u as usize])
                );
                assert_eq!(f64::from(tree.hops[v]), costs[v] % 100.0);
            }
        }
    }
}
