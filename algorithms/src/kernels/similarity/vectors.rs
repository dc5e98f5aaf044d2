//! Cosine and Jaccard similarity of sparse vectors.
//!
//! cos(u, v) = u·v / √(|u|² |v|²). Jaccard is the number of features that both have, over the number that either has.
//! Both are 0 for an empty vector, and are computed in 64 bits and rounded to 32.

use oncilla_storage::{Context, Result};

use super::cosine::normalize_dot_product;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::CancellationPoller;
use crate::view::{Csr, ParallelCsr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SimilarityMetric {
    Cosine,
    Jaccard,
}

impl SimilarityMetric {
    /// The similarity of two vectors, from their dot product and their squared norms.
    #[inline]
    pub(crate) fn compute_score(self, dot: f64, [squared_norm_a, squared_norm_b]: [f64; 2]) -> f32 {
        match self {
            Self::Cosine => normalize_dot_product(dot, [squared_norm_a, squared_norm_b]) as f32,
            Self::Jaccard if squared_norm_a + squared_norm_b > dot => {
                (dot / (squared_norm_a + squared_norm_b - dot)) as f32
            }
            Self::Jaccard => 0.0,
        }
    }
}

/// One sparse vector for each vertex.
pub(crate) struct SparseVectors {
    pub(super) metric: SimilarityMetric,
    /// The features of each vertex, each once.
    pub(crate) rows: Csr,
    /// The vertices that have each feature.
    pub(super) columns: Csr,
    /// The squared norm of each vector.
    pub(super) squared_norms: Vec<f64>,
}

impl SparseVectors {
    /// Sums per feature the entries whose weight `is_included` accepts. Jaccard uses only a feature's presence.
    pub(crate) fn new(
        context: &Context,
        metric: SimilarityMetric,
        (entries, feature_count): (&Csr, usize),
        is_included: impl Fn(f64) -> bool + Sync,
    ) -> Result<Self> {
        let rows = entries
            .merge_parallel_edges(context, metric == SimilarityMetric::Cosine, |_, _, weight| is_included(weight))?;
        let squared_norms = (0..rows.len())
            .map(|row| rows.get_weighted_neighbors(row).map(|(_, weight)| weight * weight).sum())
            .collect();
        Ok(Self { metric, columns: rows.transpose(context, feature_count)?, rows, squared_norms })
    }

    /// Every other vertex whose similarity to `source` is not zero, in no order.
    pub(crate) fn find_similar_vertices(&self, context: &Context, source: u32) -> Result<Vec<(u32, f32)>> {
        let (mut dots, mut poller) = (SparseAccumulator::new(self.rows.len()), CancellationPoller::new(context));
        for (feature, weight) in self.rows.get_weighted_neighbors(source as usize) {
            let posting_count = self.columns.get_degree(feature as usize);
            dots.add_all(
                posting_count,
                self.columns
                    .get_weighted_neighbors(feature as usize)
                    .map(|(candidate, candidate_weight)| (candidate, weight * candidate_weight)),
            );
            poller.record_work(posting_count)?;
        }
        let mut similar_vertices = Vec::new();
        dots.drain(|candidate, dot| {
            let score =
                self.metric.compute_score(dot, [source, candidate].map(|vertex| self.squared_norms[vertex as usize]));
            similar_vertices.extend((candidate != source && score != 0.0).then_some((candidate, score)));
        });
        Ok(similar_vertices)
    }
}

/// The `top_k` highest of `scored_vertices`, descending; `ranks` breaks ties.
pub(crate) fn select_top_scored(mut scored_vertices: Vec<(u32, f32)>, ranks: &[u32], top_k: usize) -> Vec<(u32, f32)> {
    let compare_scores = |a: &(u32, f32), b: &(u32, f32)| {
        b.1.total_cmp(&a.1).then_with(|| ranks[a.0 as usize].cmp(&ranks[b.0 as usize]))
    };
    if top_k < scored_vertices.len() {
        scored_vertices.select_nth_unstable_by(top_k, compare_scores);
        scored_vertices.truncate(top_k);
        scored_vertices.shrink_to_fit();
    }
    scored_vertices.sort_unstable_by(compare_scores);
    scored_vertices
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn cosine_and_jaccard_match_definitions() {
        for (mut test_graph, metric) in
            iproduct!(generate_test_graphs(20), [SimilarityMetric::Cosine, SimilarityMetric::Jaccard])
        {
            test_graph.edges.iter_mut().for_each(|edge| edge.2 -= 1.5);
            let (matrix, graph) = (test_graph.to_weight_matrix(), test_graph.build_outgoing(true));
            let compute_dot = |u: usize, v: usize| matrix[u].iter().zip(&matrix[v]).map(|(a, b)| a * b).sum::<f64>();
            let compute_score = |v: usize| match metric {
                SimilarityMetric::Cosine => compute_dot(0, v) / (compute_dot(0, 0) * compute_dot(v, v)).sqrt(),
                SimilarityMetric::Jaccard => {
                    let shared_count =
                        graph.get_neighbors(0).iter().dedup().filter(|w| graph.get_neighbors(v).contains(w)).count();
                    shared_count as f64
                        / graph.get_neighbors(0).iter().chain(graph.get_neighbors(v)).unique().count() as f64
                }
            };
            let expected = (1..test_graph.vertex_count)
                .map(|v| (v as u32, compute_score(v) as f32))
                .filter(|(_, score)| score.abs() > 0.0);
            let actual = assert_thread_count_invariant(|context| {
                SparseVectors::new(context, metric, (&graph, test_graph.vertex_count), |_| true)?
                    .find_similar_vertices(context, 0)
            });
            assert_eq!(actual.into_iter().sorted_by_key(|pair| pair.0).collect_vec(), expected.collect_vec());
        }
    }
}
