//! Eigenvector centrality (Bonacich, 1972).
//!
//! From equal scores, each iteration adds to a vertex's score those of its in-neighbors, and normalizes to length 1.
//! Keeping the vertex's own score stops bipartite graphs from oscillating.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::layout::PullLayout;
use crate::parallel::{iterate_until_converged, split_by_offsets};
use crate::view::{Csr, ParallelCsr};

/// The scores, and whether they converged to within `max_change` in at most `max_iterations` iterations.
pub(crate) fn compute_eigenvector_centrality(
    context: &Context,
    layout: &PullLayout,
    max_change: f64,
    max_iterations: usize,
) -> Result<(Vec<f64>, bool)> {
    let (incoming, tasks) = (&layout.incoming, layout.incoming.split_into_tasks());
    let (mut scores, mut next_scores) =
        (vec![(incoming.len() as f64).sqrt().recip(); incoming.len()], vec![0.0; incoming.len()]);
    let is_converged = iterate_until_converged(max_iterations, tasks.len(), |_| {
        let task_slices = split_by_offsets(&mut next_scores, tasks.iter().map(|rows| rows.end));
        let task_square_sums = (&tasks, task_slices).into_par_iter();
        let task_square_sums = task_square_sums.map(|(rows, next_scores)| {
            context.check_limits().map(|()| pull_scores(incoming, rows.start, &scores, next_scores))
        });
        let scale = task_square_sums.collect::<Result<Vec<f64>>>()?.iter().sum::<f64>().sqrt().recip();
        let mut is_converged = true;
        for (score, &raw_score) in scores.iter_mut().zip(&next_scores) {
            // Vanishing scores would become subnormal, which is slow.
            let new_score = if raw_score > 1e-100 { raw_score * scale } else { 0.0 };
            is_converged &= (std::mem::replace(score, new_score) - new_score).abs() <= max_change;
        }
        Ok(is_converged)
    })?;
    Ok((layout.restore_order(scores), is_converged))
}

/// Computes the unnormalized `next_scores` of the rows from `first_row` on. Returns the sum of their squares.
fn pull_scores(incoming: &Csr, first_row: usize, scores: &[f64], next_scores: &mut [f64]) -> f64 {
    let (get_score, mut square_sum) = (|neighbor: u32| scores[neighbor as usize], 0.0);
    for (next_score, row) in next_scores.iter_mut().zip(first_row..) {
        let ((chunks, remainder), mut totals) = (incoming.get_neighbors(row).as_chunks::<4>(), [0.0, scores[row]]);
        for &[a, b, c, d] in chunks {
            totals[0] += (get_score(a) + get_score(b)) + (get_score(c) + get_score(d));
        }
        for &neighbor in remainder {
            totals[1] += get_score(neighbor);
        }
        *next_score = totals[0] + totals[1];
        square_sum += *next_score * *next_score;
    }
    square_sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn eigenvector_matches_power_iteration() {
        for test_graph in generate_test_graphs(20) {
            let mut expected = vec![1.0_f64; test_graph.vertex_count];
            for _ in 0..7 {
                let previous = expected.clone();
                test_graph.edges.iter().for_each(|&(u, v, _)| expected[v as usize] += previous[u as usize]);
            }
            let (norm, incoming) =
                (expected.iter().map(|x| x * x).sum::<f64>().sqrt(), test_graph.build_incoming(false));
            let (actual, _) = assert_thread_count_invariant(|context| {
                compute_eigenvector_centrality(context, &PullLayout::new(context, &incoming)?, -1.0, 7)
            });
            actual.into_iter().zip(expected).for_each(|(actual, expected)| assert_close(actual, expected / norm));
        }
    }
}
