//! Betweenness of vertices and of edges, without weights (Brandes, 2001).
//!
//! For each source and each other vertex that it reaches, an intermediate vertex or an edge gains the fraction of
//! their shortest paths that pass through it. Parallel edges form distinct paths.
//!
//! Eight sources are processed at once, one per SIMD lane. A level's values are stored only once it is complete,
//! so a neighbor's lane holds either the value of the adjacent level or zero, and sums need no branch.

use std::array::from_fn;

use oncilla_storage::{Context, Result, bail_invalid};

use crate::kernels::paths::multi_source_bfs::MultiSourceBfs;
use crate::parallel::{
    CancellationPoller, ProgressReporter, ScratchPool, WORK_PER_TASK, fold_tasks, split_into_ranges,
};
use crate::run_vectorized;
use crate::view::Csr;

const LANES: usize = u8::BITS as usize;
/// Path counts start this low to use the whole range of the exponent: a grid has up to 2^(width + height) paths.
const PATH_COUNT_UNIT: f64 = f64::MIN_POSITIVE * (1_u64 << 34) as f64;
/// Partial sums are computed for at most this many groups of sources, and added in group order.
const MAX_SOURCE_GROUPS: usize = 64;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct LaneVector([f64; LANES]);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BetweennessTarget {
    Vertices,
    /// The entries of the outgoing lists.
    Edges,
}

/// Betweenness summed over `sources` for the pairs within `max_hops`, and whether no pair exceeded that limit.
pub(crate) fn compute_betweenness(
    context: &Context,
    [outgoing, incoming]: [&Csr; 2],
    sources: &[u32],
    max_hops: usize,
    target: BetweennessTarget,
) -> Result<(Vec<f64>, bool)> {
    let score_count = if target == BetweennessTarget::Edges { outgoing.targets.len() } else { outgoing.len() };
    let min_group_size = LANES * WORK_PER_TASK.div_ceil(outgoing.len() + outgoing.targets.len() + 1);
    let groups = split_into_ranges(
        sources.len(),
        sources.len().div_ceil(MAX_SOURCE_GROUPS).next_multiple_of(LANES).max(min_group_size),
    );
    context.reserve_for::<LaneVector>(2 * outgoing.len() * groups.len().min(rayon::current_num_threads()))?;
    let pool = ScratchPool::new(|| BrandesBatch::new(outgoing.len()));
    let (mut totals, mut is_complete) = (vec![0.0; score_count], true);
    let progress = ProgressReporter::new(context, "searching", sources.len());
    let process_group = |indices: std::ops::Range<usize>| {
        let (mut sums, mut is_complete) = (vec![0.0; score_count], true);
        for sources in sources[indices].chunks(LANES) {
            is_complete &= pool.with_scratch(|batch| {
                run_vectorized(
                    #[inline(always)]
                    || {
                        let is_complete = batch.count_paths(context, [outgoing, incoming], sources, max_hops)?;
                        batch.accumulate_dependencies(context, outgoing, target, &mut sums).map(|()| is_complete)
                    },
                )
            })?;
            progress.advance_steps(sources.len());
        }
        Ok((sums, is_complete))
    };
    fold_tasks(&groups, process_group, |(sums, is_group_complete)| {
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        is_complete &= is_group_complete;
    })?;
    if totals.iter().any(|total| !total.is_finite()) {
        bail_invalid!(
            "Some vertices are joined by more than 2^2000 shortest paths, which cannot be counted. Set max_hops."
        );
    }
    Ok((totals, is_complete))
}

struct BrandesBatch {
    searches: MultiSourceBfs<u8>,
    /// Each level's vertices with their lane masks; `level_ends` holds the end offset of each level.
    levels: Vec<(u32, u8)>,
    level_ends: Vec<usize>,
    path_counts: Vec<LaneVector>,
    /// (1 + dependency) / paths.
    coefficients: Vec<LaneVector>,
    /// The values of the current level.
    pending: Vec<LaneVector>,
}

#[inline(always)]
fn sum_lanes(values: &[LaneVector], vertices: &[u32]) -> [f64; LANES] {
    let mut sum = [0.0; LANES];
    for &vertex in vertices {
        let value = &values[vertex as usize].0;
        sum = from_fn(|lane| sum[lane] + value[lane]);
    }
    sum
}

#[inline(always)]
fn mask_lanes(lanes: u8, values: [f64; LANES]) -> [f64; LANES] {
    from_fn(|lane| f64::from_bits(values[lane].to_bits() & u64::from(lanes >> lane & 1).wrapping_neg()))
}

#[inline(always)]
fn commit_level(pending: &mut Vec<LaneVector>, level: &[(u32, u8)], values: &mut [LaneVector]) {
    for (&(vertex, _), increment) in level.iter().zip(pending.iter()) {
        let value = &mut values[vertex as usize].0;
        *value = from_fn(|lane| value[lane] + increment.0[lane]);
    }
    pending.clear();
}

impl BrandesBatch {
    fn new(vertex_count: usize) -> Self {
        let create_zero_vectors = || vec![LaneVector::default(); vertex_count];
        let (levels, level_ends, pending) = Default::default();
        Self {
            searches: MultiSourceBfs::new(vertex_count),
            levels,
            level_ends,
            path_counts: create_zero_vectors(),
            coefficients: create_zero_vectors(),
            pending,
        }
    }

    #[inline(always)]
    fn count_paths(
        &mut self,
        context: &Context,
        [outgoing, incoming]: [&Csr; 2],
        sources: &[u32],
        max_hops: usize,
    ) -> Result<bool> {
        let Self { searches, levels, level_ends, path_counts, coefficients, pending } = self;
        for (vertex, _) in levels.drain(..) {
            (path_counts[vertex as usize], coefficients[vertex as usize]) = Default::default();
        }
        *level_ends = vec![0];
        let is_complete = searches.run_search(context, outgoing, sources, max_hops, |_, level| {
            levels.extend_from_slice(level);
            level_ends.push(levels.len());
        })?;
        let mut poller = CancellationPoller::new(context);
        for (depth, bounds) in level_ends.windows(2).enumerate() {
            let level = &levels[bounds[0]..bounds[1]];
            for &(vertex, lanes) in level {
                let predecessors = incoming.get_neighbors(vertex as usize);
                pending.push(LaneVector(mask_lanes(
                    lanes,
                    if depth == 0 { [PATH_COUNT_UNIT; LANES] } else { sum_lanes(path_counts, predecessors) },
                )));
                poller.record_work(predecessors.len())?;
            }
            commit_level(pending, level, path_counts);
        }
        Ok(is_complete)
    }

    #[inline(always)]
    fn accumulate_dependencies(
        &mut self,
        context: &Context,
        outgoing: &Csr,
        target: BetweennessTarget,
        sums: &mut [f64],
    ) -> Result<()> {
        let Self { levels, level_ends, path_counts, coefficients, pending, .. } = self;
        let mut poller = CancellationPoller::new(context);
        for (depth, bounds) in level_ends.windows(2).enumerate().rev() {
            let level = &levels[bounds[0]..bounds[1]];
            for &(vertex, lanes) in level {
                let (successors, vertex_path_counts) =
                    (outgoing.get_neighbors(vertex as usize), path_counts[vertex as usize].0);
                let scale_by_path_counts = |coefficients: [f64; LANES]| {
                    mask_lanes(lanes, from_fn(|lane| vertex_path_counts[lane] * coefficients[lane]))
                };
                let dependency = scale_by_path_counts(sum_lanes(coefficients, successors));
                if target == BetweennessTarget::Edges {
                    for (total, &successor) in sums[outgoing.get_row_range(vertex as usize)].iter_mut().zip(successors)
                    {
                        *total += scale_by_path_counts(coefficients[successor as usize].0).iter().sum::<f64>();
                    }
                } else if depth > 0 {
                    sums[vertex as usize] += dependency.iter().sum::<f64>();
                }
                pending.push(LaneVector(mask_lanes(
                    lanes,
                    from_fn(|lane| (1.0 + dependency[lane]) / vertex_path_counts[lane]),
                )));
                poller.record_work(successors.len())?;
            }
            commit_level(pending, level, coefficients);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    fn count_shortest_paths(graph: &Csr, distances: &[Vec<f64>], from: usize, to: usize) -> f64 {
        let next_hops = graph
            .get_neighbors(from)
            .iter()
            .filter(|&&successor| distances[successor as usize][to] < distances[from][to]);
        next_hops.map(|&successor| count_shortest_paths(graph, distances, successor as usize, to)).sum::<f64>()
            + f64::from(from == to)
    }

    #[test]
    fn betweenness_matches_pairwise_path_counts() {
        for (test_graph, max_hops) in generate_test_graphs(20).zip([2, usize::MAX].into_iter().cycle()) {
            let (graph, incoming, vertices) =
                (test_graph.build_outgoing(false), test_graph.build_incoming(false), 0..test_graph.vertex_count);
            let (distances, sources) =
                (compute_all_distances(&graph), (0..test_graph.vertex_count as u32).collect_vec());
            let path_counts = vertices
                .clone()
                .map(|s| vertices.clone().map(|t| count_shortest_paths(&graph, &distances, s, t)).collect_vec())
                .collect_vec();
            let compute_expected_score = |u: usize, hops: f64, v: usize, includes_endpoints: bool| {
                let pairs = iproduct!(vertices.clone(), vertices.clone())
                    .filter(|&(s, t)| includes_endpoints || (s != u && t != v));
                let pairs = pairs.filter(|&(s, t)| {
                    distances[s][t] <= max_hops as f64 && distances[s][u] + hops + distances[v][t] == distances[s][t]
                });
                pairs.map(|(s, t)| path_counts[s][u] * path_counts[v][t] / path_counts[s][t]).sum::<f64>()
            };
            let run_kernel = |target| {
                assert_thread_count_invariant(|context| {
                    compute_betweenness(context, [&graph, &incoming], &sources, max_hops, target)
                })
                .0
            };
            run_kernel(BetweennessTarget::Vertices)
                .into_iter()
                .enumerate()
                .for_each(|(v, actual)| assert_close(actual, compute_expected_score(v, 0.0, v, false)));
            for (actual, (u, v)) in run_kernel(BetweennessTarget::Edges).into_iter().zip(graph.entries()) {
                assert_close(actual, compute_expected_score(u as usize, 1.0, v as usize, true));
            }
        }
    }

    #[test]
    fn betweenness_handles_path_counts_above_f64_max() {
        let edges = (0..1500).flat_map(|vertex| [(vertex, vertex + 1, 1.0); 2]).collect();
        let chain = crate::testing::TestGraph { vertex_count: 1501, edges };
        let graphs = [&chain.build_outgoing(false), &chain.build_incoming(false)];
        let (actual, _) =
            compute_betweenness(&Context::default(), graphs, &[0], usize::MAX, BetweennessTarget::Vertices).unwrap();
        assert_close(actual[1], 1499.0);
    }
}
