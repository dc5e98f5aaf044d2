//! SimRank (Jeh and Widom, 2002): s(a, a) = 1, and s(a, b) is the decay times the mean of s over pairs of their
//! in-neighbors.

use oncilla_storage::{Context, Result};

use super::recursive::{SimilarityMatrix, StoppingCriteria, iterate_similarity_matrix};
use crate::kernels::mix_hash;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, fold_tasks, split_into_ranges};
use crate::view::Csr;

/// Walks are truncated once a meeting would contribute no more than this.
const MIN_CONTRIBUTION: f64 = 1e-3;
const MAX_WALK_LENGTH: usize = 100;

pub(crate) fn compute_simrank(
    context: &Context,
    incoming: &Csr,
    decay: f64,
    stopping_criteria: StoppingCriteria,
) -> Result<SimilarityMatrix> {
    iterate_similarity_matrix(context, (incoming.len(), 0.0), stopping_criteria, |matrix, a| {
        let mut sums = vec![0.0; matrix.len()];
        for &i in incoming.get_neighbors(a) {
            sums.iter_mut().zip(&matrix[i as usize]).for_each(|(sum, &similarity)| *sum += f64::from(similarity));
        }
        let sum_in_neighbors = |b| incoming.get_neighbors(b).iter().map(|&j| sums[j as usize]).sum::<f64>();
        Ok((0..a)
            .map(|b| {
                (decay * sum_in_neighbors(b) / (incoming.get_degree(a) * incoming.get_degree(b)).max(1) as f64 + 0.0)
                    as f32
            })
            .collect())
    })
}

/// Estimates SimRank to `source` as the mean of decay^t, where t is the step at which two backward walks meet.
///
/// In each of `walk_count` trials, every vertex has one random step per t. The vertices whose walks join the source's
/// are then found by following those steps forward, so the rest of the graph is never read.
pub(crate) fn estimate_simrank(
    context: &Context,
    [outgoing, incoming]: [&Csr; 2],
    source: u32,
    decay: f64,
    walk_count: usize,
) -> Result<Vec<(u32, f32)>> {
    let walk_length =
        (1..=MAX_WALK_LENGTH).take_while(|&step| step == 1 || decay.powi(step as i32) > MIN_CONTRIBUTION).count();
    let run_trials = |trial_batch: std::ops::Range<usize>| {
        let (mut meetings, mut poller) = (Vec::new(), CancellationPoller::new(context));
        for trial in trial_batch {
            let step_backward = |vertex: u32, step: usize| {
                let in_neighbors = incoming.get_neighbors(vertex as usize);
                in_neighbors
                    .get(
                        mix_hash(mix_hash(trial as u64, step as u64), vertex.into()) as usize
                            % in_neighbors.len().max(1),
                    )
                    .copied()
            };
            let mut current_vertex = source;
            for step in 1..=walk_length {
                let Some(next_vertex) = step_backward(current_vertex, step) else { break };
                let mut merging_vertices = vec![next_vertex];
                for earlier_step in (1..=step).rev() {
                    poller.record_work(
                        merging_vertices.iter().map(|&vertex| outgoing.get_degree(vertex as usize)).sum(),
                    )?;
                    let previous_vertices = merging_vertices.iter().flat_map(|&vertex| {
                        let distinct_neighbors = outgoing
                            .get_neighbors(vertex as usize)
                            .chunk_by(u32::eq)
                            .map(|parallel_edges| parallel_edges[0]);
                        distinct_neighbors.filter(move |&other_vertex| {
                            step_backward(other_vertex, earlier_step) == Some(vertex)
                                && (earlier_step, other_vertex) != (step, current_vertex)
                        })
                    });
                    merging_vertices = previous_vertices.collect();
                }
                meetings
                    .extend(merging_vertices.into_iter().map(|other_vertex| (other_vertex, decay.powi(step as i32))));
                current_vertex = next_vertex;
            }
        }
        Ok(meetings)
    };
    let (mut sums, mut estimates) = (SparseAccumulator::new(outgoing.len()), Vec::new());
    fold_tasks(&split_into_ranges(walk_count, 16), run_trials, |meetings| {
        sums.add_all(meetings.len(), meetings.into_iter())
    })?;
    sums.drain(|other_vertex, sum| estimates.push((other_vertex, (sum / walk_count as f64) as f32)));
    Ok(estimates)
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::super::recursive::testing::{THREE_ITERATIONS, assert_matches_rule};
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn simrank_matches_definition() {
        for graph in generate_test_graphs(20).map(|test_graph| test_graph.build_incoming(false)) {
            assert_matches_rule(
                assert_thread_count_invariant(|context| compute_simrank(context, &graph, 0.8, THREE_ITERATIONS)),
                0.0,
                |s, a, b| {
                    let pairs = iproduct!(graph.get_neighbors(a), graph.get_neighbors(b)).collect_vec();
                    pairs.iter().map(|&(&i, &j)| 0.8 * s[i as usize][j as usize] / pairs.len() as f64).sum()
                },
            );
        }
    }

    #[test]
    fn random_walks_approximate_simrank() {
        for test_graph in generate_test_graphs(10).take(12) {
            let graphs = [&test_graph.build_outgoing(false), &test_graph.build_incoming(false)];
            let (exact_scores, _) = compute_simrank(
                &Context::default(),
                graphs[1],
                0.5,
                StoppingCriteria { max_iterations: 20, max_change: 0.0 },
            )
            .unwrap();
            let mut actual = vec![0.0; test_graph.vertex_count];
            let estimates = assert_thread_count_invariant(|context| estimate_simrank(context, graphs, 0, 0.5, 1500));
            estimates
                .into_iter()
                .chain([(0, 1.0)])
                .for_each(|(other_vertex, estimate)| actual[other_vertex as usize] += estimate);
            assert!(
                actual.iter().zip(&exact_scores[0]).all(|(actual, exact_scores)| (actual - exact_scores).abs() < 0.025),
                "{actual:?} {exact_scores:?}"
            );
        }
    }
}
