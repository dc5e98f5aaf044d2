//! Scores for the missing edges of a vertex, computed by a traversal of two or three hops.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use super::LinkMethod;
use crate::kernels::similarity::vectors::select_top_scored;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, ScratchPool, partition_by_cost};
use crate::view::Csr;

pub(crate) struct LinkScorer<'a> {
    context: &'a Context,
    pub(super) graph: &'a Csr,
    method: LinkMethod,
    weights: Vec<f64>,
    /// For preferential attachment, the non-isolated vertices by descending degree and then by rank.
    vertices_by_degree: Vec<u32>,
    pub(super) ranks: &'a [u32],
}

/// The sums after two and after three hops, and which vertices are excluded as candidates.
pub(super) type ScorerScratch = ([SparseAccumulator<f64>; 2], Vec<bool>);

impl<'a> LinkScorer<'a> {
    pub(crate) fn new(context: &'a Context, graph: &'a Csr, method: LinkMethod, ranks: &'a [u32]) -> Self {
        let non_isolated_vertices = (0..graph.len() as u32)
            .filter(|&v| method == LinkMethod::PreferentialAttachment && graph.get_degree(v as usize) > 0);
        let vertices_by_degree = non_isolated_vertices
            .sorted_by_key(|&v| (Reverse(graph.get_degree(v as usize)), ranks[v as usize]))
            .collect();
        Self { context, graph, method, weights: method.compute_intermediate_weights(graph), vertices_by_degree, ranks }
    }

    /// An upper bound on the work to score the `top_k` links of `source`.
    pub(crate) fn estimate_work(&self, source: u32, top_k: usize) -> usize {
        let graph = self.graph;
        let two_hop_count = graph
            .get_neighbors(source as usize)
            .iter()
            .map(|&intermediate| graph.get_degree(intermediate as usize))
            .sum::<usize>();
        match self.method {
            LinkMethod::PreferentialAttachment => top_k.min(self.vertices_by_degree.len()),
            method if method.uses_three_hops() => {
                two_hop_count + graph.targets.len().min(two_hop_count * graph.targets.len().div_ceil(graph.len()))
            }
            _ => two_hop_count,
        }
    }

    pub(super) fn create_scratch_pool(&self) -> ScratchPool<'_, ScorerScratch> {
        ScratchPool::new(|| ([(); 2].map(|()| SparseAccumulator::new(self.graph.len())), vec![false; self.graph.len()]))
    }

    /// The positive scores of the vertices that are not adjacent to `source`. They include the `top_k` highest.
    pub(super) fn score_candidates(
        &self,
        ([two_hop_sums, three_hop_sums], is_excluded): &mut ScorerScratch,
        source: u32,
        top_k: usize,
    ) -> Result<Vec<(u32, f64)>> {
        let (graph, mut poller, mut scores) = (self.graph, CancellationPoller::new(self.context), Vec::new());
        let neighbors = graph.get_neighbors(source as usize);
        let mut expand_vertex = |accumulator: &mut SparseAccumulator<f64>, intermediate: u32, path_weight: f64| {
            let (next_hops, path_weight) =
                (graph.get_neighbors(intermediate as usize), path_weight * self.weights[intermediate as usize]);
            accumulator.add_all(next_hops.len(), next_hops.iter().map(|&next_hop| (next_hop, path_weight)));
            poller.record_work(next_hops.len())
        };
        neighbors.iter().chain([&source]).for_each(|&vertex| is_excluded[vertex as usize] = true);
        let mut emit_score = |target: u32, sum| {
            let score = self.method.finalize_score(sum, [neighbors.len(), graph.get_degree(target as usize)]);
            scores.extend((score > 0.0 && !is_excluded[target as usize]).then_some((target, score)));
        };
        if self.method == LinkMethod::PreferentialAttachment {
            self.vertices_by_degree
                .iter()
                .take(top_k.saturating_add(neighbors.len() + 1))
                .for_each(|&target| emit_score(target, 0.0));
        } else {
            neighbors.iter().try_for_each(|&intermediate| expand_vertex(two_hop_sums, intermediate, 1.0))?;
            let mut two_hop_entries = Vec::new();
            two_hop_sums.drain(|target, sum| {
                if self.method.uses_three_hops() {
                    two_hop_entries.push((target, sum))
                } else {
                    emit_score(target, sum)
                }
            });
            two_hop_entries
                .into_iter()
                .filter(|&(intermediate, _)| intermediate != source)
                .try_for_each(|(intermediate, sum)| expand_vertex(three_hop_sums, intermediate, sum))?;
            three_hop_sums.drain(emit_score);
        }
        neighbors.iter().chain([&source]).for_each(|&vertex| is_excluded[vertex as usize] = false);
        Ok(scores)
    }

    /// The score of each source with each of its targets, which are sorted.
    pub(crate) fn score_pairs(&self, pairs: &[(u32, Vec<u32>)]) -> Result<Vec<Vec<f64>>> {
        let tasks = partition_by_cost(pairs.len(), |index| self.estimate_work(pairs[index].0, pairs[index].1.len()));
        self.create_scratch_pool().map_rows(self.context, &tasks, |scratch, index| {
            let (source, targets) = &pairs[index];
            let get_base_score = |&target: &u32| {
                self.method
                    .finalize_score(0.0, [*source, target].map(|endpoint| self.graph.get_degree(endpoint as usize)))
            };
            let mut scores = targets.iter().map(get_base_score).collect_vec();
            if self.method != LinkMethod::PreferentialAttachment && !targets.is_empty() {
                for (target, score) in self.score_candidates(scratch, *source, usize::MAX)? {
                    targets.binary_search(&target).into_iter().for_each(|index| scores[index] = score);
                }
            }
            Ok(scores)
        })
    }

    /// The `top_k` missing links of each of `sources`, by descending score.
    pub(crate) fn find_top_links(&self, sources: &[u32], top_k: usize) -> Result<Vec<Vec<(u32, f32)>>> {
        let tasks = partition_by_cost(sources.len(), |index| self.estimate_work(sources[index], top_k));
        self.create_scratch_pool().map_rows(self.context, &tasks, |scratch, index| {
            let scores = self.score_candidates(scratch, sources[index], top_k)?.into_iter();
            Ok(select_top_scored(scores.map(|(target, score)| (target, score as f32)).collect(), self.ranks, top_k))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::LINK_METHODS;
    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs, has_edge};

    #[test]
    fn top_links_match_brute_force() {
        for (test_graph, top_k) in generate_test_graphs(15).zip([2, usize::MAX].into_iter().cycle()) {
            let (graph, ranks, sources) = (
                test_graph.build_simple(),
                test_graph.generate_ranks(),
                (0..test_graph.vertex_count as u32).collect_vec(),
            );
            for (_, method) in LINK_METHODS {
                let actual = assert_thread_count_invariant(|context| {
                    LinkScorer::new(context, &graph, method, &ranks).find_top_links(&sources, top_k)
                });
                for (u, actual) in actual.into_iter().enumerate() {
                    let non_neighbors = (0..test_graph.vertex_count).filter(|&v| v != u && !has_edge(&graph, u, v));
                    let scored_vertices = non_neighbors
                        .map(|v| (v as u32, method.compute_reference_score(&graph, u, v)))
                        .filter(|pair| pair.1 > 0.0);
                    let expected =
                        scored_vertices.sorted_by_key(|&(v, score)| ((-1e6 * score).round() as i64, ranks[v as usize]));
                    for (actual, expected) in actual.into_iter().zip_eq(expected.take(top_k)) {
                        assert_eq!(actual.0, expected.0);
                        assert_close(actual.1, expected.1);
                    }
                }
            }
        }
    }
}
