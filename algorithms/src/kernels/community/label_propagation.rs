//! Label propagation, as LDBC Graphalytics defines it.
//!
//! In each iteration, all vertices synchronously take the most frequent label among their neighbors; ties go to the
//! smallest label. Each edge is a vote. A vertex without neighbors keeps its label.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{ScratchPool, split_by_offsets};
use crate::view::{Csr, ParallelCsr};

/// The labels after at most `max_iterations` from the distinct `initial_labels`, and whether they converged.
pub(crate) fn propagate_labels(
    context: &Context,
    graph: &Csr,
    initial_labels: &[u32],
    max_iterations: usize,
) -> Result<(Vec<u32>, bool)> {
    // An iteration overwrites the labels from two iterations earlier. Where no neighbor has changed since then they
    // are already correct, which skips both converged and oscillating regions.
    let (mut labels, mut previous_labels) = (initial_labels.to_vec(), initial_labels.to_vec());
    let create_flags = |is_set| (0..graph.len()).map(|_| AtomicBool::new(is_set)).collect::<Vec<_>>();
    let (mut is_stale, mut is_stale_next) = (create_flags(true), create_flags(false));
    let (tasks, pool) = (graph.split_into_tasks(), ScratchPool::new(|| SparseAccumulator::new(graph.len())));
    for iteration in 0..max_iterations {
        context.set_progress("propagating", iteration as f64 / max_iterations as f64);
        let task_slices = split_by_offsets(&mut previous_labels, tasks.iter().map(|rows| rows.end));
        let changes = (&tasks, task_slices).into_par_iter().map(|(rows, previous_labels)| {
            let mut changed_rows = Vec::new();
            pool.with_scratch(|accumulator| {
                for (row, label) in rows.clone().zip(previous_labels).filter(|&(row, _)| is_stale[row].load(Relaxed)) {
                    is_stale[row].store(false, Relaxed);
                    let new_label =
                        find_most_frequent_label(accumulator, graph.get_neighbors(row), &labels).unwrap_or(*label);
                    changed_rows.extend((std::mem::replace(label, new_label) != new_label).then_some(row));
                }
            });
            context.check_limits().map(|()| changed_rows)
        });
        let changes: Vec<Vec<usize>> = changes.collect::<Result<_>>()?;
        std::mem::swap(&mut labels, &mut previous_labels);
        let affected_edge_count: usize = changes.iter().flatten().map(|&row| graph.get_degree(row)).sum();
        if labels == previous_labels || (iteration > 0 && affected_edge_count == 0) {
            let is_converged = labels == previous_labels;
            return Ok((if (max_iterations - iteration) % 2 == 1 { labels } else { previous_labels }, is_converged));
        }
        if iteration == 0 || affected_edge_count > graph.targets.len() / 4 {
            is_stale_next.iter_mut().for_each(|flag| *flag.get_mut() = true);
        } else {
            let affected_vertices =
                changes.par_iter().flat_map_iter(|rows| rows.iter().flat_map(|&row| graph.get_neighbors(row)));
            affected_vertices.for_each(|&neighbor| is_stale_next[neighbor as usize].store(true, Relaxed));
        }
        std::mem::swap(&mut is_stale, &mut is_stale_next);
    }
    Ok((labels, graph.targets.is_empty()))
}

#[inline]
pub(super) fn find_most_frequent_label(
    accumulator: &mut SparseAccumulator<u32>,
    neighbors: &[u32],
    labels: &[u32],
) -> Option<u32> {
    accumulator.add_all(neighbors.len(), neighbors.iter().map(|&neighbor| (labels[neighbor as usize], 1)));
    let mut best_key = 0;
    accumulator.drain(|label, count| best_key = best_key.max(u64::from(count) << 32 | u64::from(!label)));
    (best_key > 0).then_some(!(best_key as u32))
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn label_propagation_matches_full_recomputation() {
        for (test_graph, max_iterations) in generate_test_graphs(60).zip((1..15).cycle()) {
            let graph = test_graph.build_undirected(false);
            let run_iteration = |labels: &Vec<u32>| {
                let count_votes =
                    |v: usize| graph.get_neighbors(v).iter().map(|&u| labels[u as usize]).counts().into_iter();
                let select_label = |v| {
                    count_votes(v)
                        .max_by_key(|&(label, count)| (count, Reverse(label)))
                        .map_or(labels[v], |winner| winner.0)
                };
                Some((0..test_graph.vertex_count).map(select_label).collect_vec())
            };
            let history = std::iter::successors(Some(test_graph.generate_ranks()), run_iteration)
                .take(max_iterations + 1)
                .collect_vec();
            let actual = assert_thread_count_invariant(|context| {
                propagate_labels(context, &graph, &test_graph.generate_ranks(), max_iterations)
            });
            assert_eq!(
                actual,
                (history[max_iterations].clone(), history[max_iterations] == history[max_iterations - 1])
            );
        }
    }
}
