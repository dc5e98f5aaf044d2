//! The sums of hop counts from which closeness and harmonic centrality are computed.
//!
//! Searches run backward from the targets, so each vertex sums its own distances, for 128 targets at a time.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::kernels::paths::multi_source_bfs::MultiSourceBfs;
use crate::parallel::{ProgressReporter, ScratchPool};
use crate::run_vectorized;
use crate::view::Csr;

/// Reciprocals are summed as integer multiples of this, so that the order of the sum does not matter.
const FIXED_POINT_UNIT: f64 = 1.0 / (1_u64 << 32) as f64;

/// Sums over the distances from one vertex to the targets other than itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct DistanceSums {
    pub(crate) reached_count: u64,
    pub(crate) hop_sum: u64,
    reciprocal_sum: u64,
}

impl DistanceSums {
    /// The sum of 1 / hops.
    pub(crate) fn get_harmonic_sum(&self) -> f64 {
        self.reciprocal_sum as f64 * FIXED_POINT_UNIT
    }

    #[inline]
    fn add_scaled(&mut self, term: Self, multiplicity: u64) {
        self.reached_count += term.reached_count * multiplicity;
        self.hop_sum += term.hop_sum * multiplicity;
        self.reciprocal_sum += term.reciprocal_sum * multiplicity;
    }
}

/// Each vertex's distance sums to `targets` within `max_hops`, and whether no target was cut off by that limit.
pub(crate) fn compute_distance_sums(
    context: &Context,
    incoming: &Csr,
    targets: &[u32],
    max_hops: usize,
) -> Result<(Vec<DistanceSums>, bool)> {
    let pool = ScratchPool::new(|| {
        (MultiSourceBfs::<u128>::new(incoming.len()), vec![DistanceSums::default(); incoming.len()])
    });
    let progress = ProgressReporter::new(context, "searching", targets.len());
    let batches = targets.par_chunks(u128::BITS as usize).map(|targets| {
        progress.advance_steps(targets.len());
        pool.with_scratch(|(searches, sums)| {
            run_vectorized(
                #[inline(always)]
                || {
                    searches.run_search(context, incoming, targets, max_hops, |depth, level| {
                        let contribution = DistanceSums {
                            reached_count: 1,
                            hop_sum: depth as u64,
                            reciprocal_sum: (1.0 / (depth as f64 * FIXED_POINT_UNIT)).round() as u64,
                        };
                        for &(vertex, lanes) in level.iter().take_while(|_| depth > 0) {
                            sums[vertex as usize].add_scaled(contribution, lanes.count_ones().into());
                        }
                    })
                },
            )
        })
    });
    let is_complete = batches.try_reduce(|| true, |a, b| Ok(a && b))?;
    let mut totals = vec![DistanceSums::default(); incoming.len()];
    for (_, sums) in pool.into_inner() {
        totals.iter_mut().zip(sums).for_each(|(total, sum)| total.add_scaled(sum, 1));
    }
    Ok((totals, is_complete))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn distance_sums_match_floyd_warshall() {
        for (test_graph, max_hops) in generate_test_graphs(150).take(30).zip([2, usize::MAX].into_iter().cycle()) {
            let (incoming, targets) =
                (test_graph.build_incoming(false), (0..test_graph.vertex_count as u32).collect_vec());
            let (actual, is_complete) =
                assert_thread_count_invariant(|context| compute_distance_sums(context, &incoming, &targets, max_hops));
            let distances = compute_all_distances(&test_graph.build_outgoing(false));
            assert_eq!(
                is_complete,
                distances.iter().flatten().all(|&distance| distance.is_infinite() || distance <= max_hops as f64)
            );
            for (actual, row) in actual.into_iter().zip(distances) {
                let reachable_distances =
                    row.into_iter().filter(|&hops| hops > 0.0 && hops <= max_hops as f64).collect_vec();
                assert_eq!(
                    (actual.reached_count as usize, actual.hop_sum as f64),
                    (reachable_distances.len(), reachable_distances.iter().sum())
                );
                assert_close(actual.get_harmonic_sum(), reachable_distances.iter().map(|hops| 1.0 / hops).sum());
            }
        }
    }
}
