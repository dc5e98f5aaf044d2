//! Evaluates how well a link score predicts later edges.
//!
//! The candidates are all non-adjacent pairs of non-isolated vertices. The AUC is the probability that a pair which
//! was connected later scores higher than one that was not, with ties counting a half. It is exact: pairs that score 0
//! are counted, not enumerated.

use oncilla_storage::{Context, Result};

use super::missing::LinkScorer;
use crate::parallel::{fold_tasks, split_into_ranges};
use crate::view::Csr;

/// The best pairs are merged from at most this many groups of sources.
const MAX_SOURCE_GROUPS: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) struct PredictionQuality {
    pub(crate) auc: f64,
    /// The fraction of the top k candidates that were connected later. Pairs that score 0 count as misses.
    pub(crate) precision: f64,
}

/// The number of candidate pairs in `training_graph`.
pub(crate) fn count_candidates(training_graph: &Csr) -> usize {
    let non_isolated_count = (0..training_graph.len()).filter(|&row| training_graph.get_degree(row) > 0).count();
    (non_isolated_count * non_isolated_count.saturating_sub(1) - training_graph.targets.len()) / 2
}

/// `test_edges` lists the positive candidates at both endpoints. There is at least one positive and one negative.
pub(crate) fn evaluate_scorer(
    context: &Context,
    scorer: &LinkScorer<'_>,
    test_edges: &Csr,
    k: usize,
) -> Result<PredictionQuality> {
    let (pool, ranks, vertex_count) = (scorer.create_scratch_pool(), scorer.ranks, test_edges.len());
    let groups = split_into_ranges(vertex_count, vertex_count.div_ceil(MAX_SOURCE_GROUPS).max(1));
    let score_candidates = |source: usize| {
        let scores =
            pool.with_scratch(|scratch| scorer.score_candidates(scratch, source as u32, usize::MAX))?.into_iter();
        let unique_pairs = scores.filter(move |&(target, _)| ranks[source] < ranks[target as usize]);
        context.check_limits().map(|()| {
            unique_pairs
                .map(move |(target, score)| (target, score, !test_edges.find_entries(source as u32, target).is_empty()))
        })
    };
    let mut positive_scores = Vec::new();
    let score_positives = |sources: std::ops::Range<usize>| {
        sources.filter(|&source| test_edges.get_degree(source) > 0).try_fold(Vec::new(), |mut scores, source| {
            scores
                .extend(score_candidates(source)?.filter(|&(.., is_positive)| is_positive).map(|(_, score, _)| score));
            Ok(scores)
        })
    };
    fold_tasks(&groups, score_positives, |scores| positive_scores.extend(scores))?;
    let unscored_positive_count = test_edges.targets.len() / 2 - positive_scores.len();
    positive_scores.sort_by(f64::total_cmp);

    // A positive that scores above a negative counts 2, and a tie counts 1.
    let (mut concordance, mut scored_negative_count, mut top_pairs) = (0, 0, Vec::new());
    let score_group = |sources: std::ops::Range<usize>| {
        let (mut concordance, mut negative_count, mut top_pairs) = (0_u128, 0, Vec::new());
        for source in sources {
            for (target, score, is_positive) in score_candidates(source)? {
                top_pairs.push((!score.to_bits(), ranks[source], ranks[target as usize], is_positive));
                if !is_positive {
                    let discordance = positive_scores.partition_point(|&p| p < score)
                        + positive_scores.partition_point(|&p| p <= score);
                    (concordance, negative_count) =
                        (concordance + (2 * positive_scores.len() - discordance) as u128, negative_count + 1);
                }
            }
            truncate_to_smallest(&mut top_pairs, k);
        }
        Ok((concordance, negative_count, top_pairs))
    };
    fold_tasks(&groups, score_group, |(group_concordance, group_negative_count, group_top_pairs)| {
        (concordance, scored_negative_count) =
            (concordance + group_concordance, scored_negative_count + group_negative_count);
        top_pairs.extend(group_top_pairs);
        truncate_to_smallest(&mut top_pairs, k);
    })?;
    let (candidate_count, positive_count) = (count_candidates(scorer.graph), test_edges.targets.len() / 2);
    let unscored_negative_count = candidate_count - positive_count - scored_negative_count;
    concordance += unscored_negative_count as u128 * (2 * positive_scores.len() + unscored_positive_count) as u128;
    top_pairs.sort_unstable();
    let hit_count = top_pairs.iter().take(k).filter(|&&(.., is_positive)| is_positive).count();
    let auc = concordance as f64 / (2.0 * positive_count as f64 * (candidate_count - positive_count) as f64);
    Ok(PredictionQuality { auc, precision: hit_count as f64 / k.min(candidate_count) as f64 })
}

/// Truncates `items` to the `k` smallest, once it holds more than twice as many.
fn truncate_to_smallest<T: Ord>(items: &mut Vec<T>, k: usize) {
    if items.len() / 2 > k {
        items.select_nth_unstable(k);
        items.truncate(k);
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::super::LINK_METHODS;
    use super::*;
    use crate::testing::{TestGraph, assert_close, assert_thread_count_invariant, generate_test_graphs, has_edge};

    #[test]
    fn auc_and_precision_match_brute_force() {
        for (test_graph, (_, method)) in generate_test_graphs(16).zip(LINK_METHODS.into_iter().cycle()) {
            let (graph, ranks) = (test_graph.build_simple(), test_graph.generate_ranks());
            let non_isolated_vertices =
                (0..test_graph.vertex_count).filter(|&v| graph.get_degree(v) > 0).sorted_by_key(|&v| ranks[v]);
            let pairs = non_isolated_vertices
                .array_combinations()
                .map(<(_, _)>::from)
                .filter(|&(u, v)| !has_edge(&graph, u, v))
                .collect_vec();
            if pairs.len() < 4 {
                continue;
            }
            let edges = pairs.iter().step_by(3).map(|&(u, v)| (u as u32, v as u32, 1.0)).collect();
            let test_edges = TestGraph { vertex_count: test_graph.vertex_count, edges }.build_simple();
            let score_pair = |&(u, v): &(usize, usize)| {
                ((method.compute_reference_score(&graph, u, v) * 1e6).round(), has_edge(&test_edges, u, v))
            };
            let scored_pairs = pairs.iter().map(score_pair).sorted_by_key(|pair| -pair.0 as i64).collect_vec();
            let comparisons = iproduct!(&scored_pairs, &scored_pairs).filter(|(a, b)| a.1 && !b.1);
            let results = comparisons.map(|(a, b)| if a.0 == b.0 { 0.5 } else { f64::from(a.0 > b.0) }).collect_vec();
            let actual = assert_thread_count_invariant(|context| {
                evaluate_scorer(context, &LinkScorer::new(context, &graph, method, &ranks), &test_edges, 4)
            });
            assert_close(actual.auc, results.iter().sum::<f64>() / results.len() as f64);
            assert_close(
                actual.precision,
                scored_pairs[..4].iter().filter(|pair| pair.1 && pair.0 > 0.0).count() as f64 / 4.0,
            );
        }
    }
}
