//! The score that each edge would have if it were missing. The degrees of intermediate vertices are not adjusted.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::LinkMethod;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, ScratchPool, split_by_offsets};
use crate::view::{Csr, ParallelCsr};

/// Whether an edge is scored from its endpoint `from`, by reading the list of `to`, which is then the shorter.
fn is_scored_from(graph: &Csr, from: usize, to: usize) -> bool {
    (graph.get_degree(from), from) > (graph.get_degree(to), to)
}

/// Scores each entry: `gather_sums` accumulates sums for one endpoint, and `read_score` evaluates them for the edge.
fn map_edges(
    context: &Context,
    graph: &Csr,
    gather_sums: impl Fn(&mut SparseAccumulator<f64>, usize, &mut CancellationPoller<'_>) -> Result<()> + Sync,
    read_score: impl Fn(&SparseAccumulator<f64>, [usize; 2]) -> f64 + Sync,
) -> Result<Vec<f64>> {
    context.reserve_for::<f64>(graph.targets.len())?;
    let (mut scores, tasks, pool) = (
        vec![0.0; graph.targets.len()],
        graph.split_into_tasks(),
        ScratchPool::new(|| SparseAccumulator::new(graph.len())),
    );
    let task_slices = split_by_offsets(&mut scores, tasks.iter().map(|rows| graph.offsets[rows.end]));
    (&tasks, task_slices).into_par_iter().try_for_each(|(rows, scores)| {
        let (mut scores, mut poller) = (scores.iter_mut(), CancellationPoller::new(context));
        pool.with_scratch(|accumulator| {
            for row in rows.clone() {
                gather_sums(accumulator, row, &mut poller)?;
                for (&neighbor, score) in graph.get_neighbors(row).iter().zip(&mut scores) {
                    if is_scored_from(graph, row, neighbor as usize) {
                        *score = read_score(accumulator, [row, neighbor as usize]);
                        poller.record_work(graph.get_degree(neighbor as usize))?;
                    }
                }
                accumulator.drain(|_, _| {});
            }
            context.check_limits()
        })
    })?;
    // Lists are sorted, so the mirror entries of each list are visited in order.
    let (mut next_entries, mut poller) = (graph.offsets.clone(), CancellationPoller::new(context));
    for (entry, (row, neighbor)) in graph.entries().enumerate().filter(|(_, (row, neighbor))| row < neighbor) {
        let mirror = next_entries[neighbor as usize];
        next_entries[neighbor as usize] += 1;
        let score = scores[if is_scored_from(graph, row as usize, neighbor as usize) { entry } else { mirror }];
        (scores[entry], scores[mirror]) = (score, score);
        poller.record_work(8)?;
    }
    Ok(scores)
}

/// For each entry, the sum of `get_weight` over the common neighbors of its endpoints.
pub(crate) fn sum_common_neighbors(
    context: &Context,
    graph: &Csr,
    get_weight: impl Fn(u32) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let gather_sums = |accumulator: &mut SparseAccumulator<f64>, row, _: &mut CancellationPoller<'_>| {
        accumulator.add_all(
            graph.get_degree(row),
            graph.get_neighbors(row).iter().map(|&common_neighbor| (common_neighbor, get_weight(common_neighbor))),
        );
        Ok(())
    };
    map_edges(context, graph, gather_sums, |accumulator, [_, neighbor]| {
        graph.get_neighbors(neighbor).iter().map(|&w| accumulator.get(w)).sum()
    })
}

/// For each entry u - v, the sum over simple paths u - x - y - v of the product of the weights of x and y.
fn sum_three_hop_paths(context: &Context, graph: &Csr, weights: &[f64]) -> Result<Vec<f64>> {
    let gather_sums = |accumulator: &mut SparseAccumulator<f64>, u, poller: &mut CancellationPoller<'_>| {
        // Skip vertices that score no edge, which would otherwise scan a hub's whole list unnecessarily.
        let scores_any_edge = graph.get_neighbors(u).iter().any(|&v| is_scored_from(graph, u, v as usize));
        graph.get_neighbors(u).iter().take_while(|_| scores_any_edge).try_for_each(|&x| {
            let second_hops = graph.get_neighbors(x as usize);
            accumulator.add_all(second_hops.len(), second_hops.iter().map(|&y| (y, weights[x as usize])));
            poller.record_work(second_hops.len())
        })
    };
    map_edges(context, graph, gather_sums, |accumulator, [u, v]| {
        let intermediates = graph.get_neighbors(v).iter().filter(|&&y| y as usize != u);
        intermediates.map(|&y| weights[y as usize] * (accumulator.get(y) - weights[v])).sum()
    })
}

/// The score of each entry of the simple undirected `graph`.
pub(crate) fn compute_edge_scores(context: &Context, graph: &Csr, method: LinkMethod) -> Result<Vec<f64>> {
    let weights = method.compute_intermediate_weights(graph);
    let mut sums = match method {
        LinkMethod::PreferentialAttachment => vec![0.0; graph.targets.len()],
        _ if method.uses_three_hops() => sum_three_hop_paths(context, graph, &weights)?,
        _ => sum_common_neighbors(context, graph, |neighbor| weights[neighbor as usize])?,
    };
    for (sum, (u, v)) in sums.iter_mut().zip(graph.entries()) {
        *sum = method.finalize_score(*sum, [u, v].map(|endpoint| graph.get_degree(endpoint as usize) - 1));
    }
    Ok(sums)
}

#[cfg(test)]
mod tests {
    use super::super::LINK_METHODS;
    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn edge_scores_match_definitions() {
        for graph in generate_test_graphs(15).map(|test_graph| test_graph.build_simple()) {
            for (_, method) in LINK_METHODS {
                let scores = assert_thread_count_invariant(|context| compute_edge_scores(context, &graph, method));
                for (score, (u, v)) in scores.into_iter().zip(graph.entries()) {
                    assert_close(score, method.compute_reference_score(&graph, u as usize, v as usize));
                }
            }
        }
    }
}
