//! Degrees: the number of a vertex's edges, or their total weight.

use itertools::izip;
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::parallel::WORK_PER_TASK;
use crate::run_vectorized;
use crate::view::Csr;

/// This many sums fit in the L1 cache.
const BLOCK_SIZE: usize = WORK_PER_TASK / 8;

/// For each of `row_count` rows, the sum of its degrees in `graphs`, times `scale`.
pub(crate) fn compute_degrees(context: &Context, graphs: &[&Csr], row_count: usize, scale: f64) -> Result<Vec<f32>> {
    let (mut scores, is_weighted) = (vec![0.0; row_count], graphs.iter().any(|graph| graph.weights.is_some()));
    // Counting reads no edge, so it takes many rows to be worth another thread.
    let blocks = scores.par_chunks_mut(BLOCK_SIZE).enumerate().with_min_len(if is_weighted { 1 } else { 64 });
    blocks.try_for_each(|(block, scores)| {
        run_vectorized(
            #[inline(always)]
            || {
                let totals = &mut [0.0; BLOCK_SIZE][..scores.len()];
                for graph in graphs {
                    let offsets = &graph.offsets[block * BLOCK_SIZE..];
                    let rows = izip!(&mut *totals, offsets, &offsets[1..]);
                    if let Some(weights) = &graph.weights {
                        rows.for_each(|(total, &start, &end)| *total += weights[start..end].iter().sum::<f64>());
                    } else {
                        for (total, start, end) in rows {
                            *total += (end - start) as f64;
                        }
                    }
                }
                for (score, total) in scores.iter_mut().zip(totals) {
                    *score = ((*total * scale) as f32).clamp(f32::MIN, f32::MAX) + 0.0;
                }
            },
        );
        context.check_limits()
    })?;
    Ok(scores)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn degrees_match_edge_list() {
        for test_graph in generate_test_graphs(200) {
            let mut expected = vec![0.0; test_graph.vertex_count];
            for &(from, to, weight) in &test_graph.edges {
                expected[from as usize] += weight as f32 / 2.0;
                expected[to as usize] += 0.5;
            }
            let graphs = [&test_graph.build_outgoing(true), &test_graph.build_incoming(false)];
            assert_eq!(
                assert_thread_count_invariant(|context| compute_degrees(
                    context,
                    &graphs,
                    test_graph.vertex_count,
                    0.5
                )),
                expected
            );
        }
    }
}
