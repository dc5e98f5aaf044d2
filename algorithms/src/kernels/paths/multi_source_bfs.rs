//! Breadth-first search from many sources at once, one bit for each (Then et al., 2014).

use std::ops::{BitAnd, BitOrAssign, Not, Shl};

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::parallel::{CancellationPoller, ScratchPool};
use crate::view::Csr;

/// An unsigned integer with one bit for each source.
pub(crate) trait LaneMask:
    Copy + Default + Eq + From<bool> + BitAnd<Output = Self> + BitOrAssign + Not<Output = Self> + Shl<usize, Output = Self>
{
}

impl LaneMask for u8 {}
impl LaneMask for u128 {}

/// The scratch memory of a search. Once it is allocated, a search costs time only for the vertices it reaches.
pub(crate) struct MultiSourceBfs<L> {
    visited_masks: Vec<L>,
    next_masks: Vec<L>,
    touched_vertices: Vec<u32>,
    reached_vertices: Vec<u32>,
}

impl<L: LaneMask> MultiSourceBfs<L> {
    pub(crate) fn new(vertex_count: usize) -> Self {
        let create_empty_masks = || vec![L::default(); vertex_count];
        Self {
            visited_masks: create_empty_masks(),
            next_masks: create_empty_masks(),
            touched_vertices: Vec::new(),
            reached_vertices: Vec::new(),
        }
    }

    /// Calls `visit_level` for each depth up to `max_hops`, with its vertices and the sources that first reach each
    /// there. The sources are distinct. Returns whether no reachable vertex lies beyond `max_hops`.
    #[inline(always)]
    pub(crate) fn run_search(
        &mut self,
        context: &Context,
        graph: &Csr,
        sources: &[u32],
        max_hops: usize,
        mut visit_level: impl FnMut(usize, &[(u32, L)]),
    ) -> Result<bool> {
        let Self { visited_masks, next_masks, touched_vertices, reached_vertices } = self;
        reached_vertices.drain(..).for_each(|vertex| visited_masks[vertex as usize] = L::default());
        let mut level: Vec<(u32, L)> = sources.iter().zip(0..).map(|(&v, lane)| (v, L::from(true) << lane)).collect();
        let (mut depth, mut poller) = (0, CancellationPoller::new(context));
        while !level.is_empty() && depth <= max_hops {
            for &(vertex, lanes) in &level {
                reached_vertices.extend((visited_masks[vertex as usize] == L::default()).then_some(vertex));
                visited_masks[vertex as usize] |= lanes;
            }
            visit_level(depth, &level);
            // If most vertices will be touched, scanning all of them is cheaper than recording which were.
            let is_dense =
                level.iter().map(|&(vertex, _)| graph.get_degree(vertex as usize)).sum::<usize>() > graph.len() / 2;
            let next_masks = &mut next_masks[..];
            for (vertex, lanes) in level.drain(..) {
                let neighbors = graph.get_neighbors(vertex as usize);
                neighbors.iter().for_each(|&neighbor| next_masks[neighbor as usize] |= lanes);
                if !is_dense {
                    touched_vertices.extend_from_slice(neighbors);
                }
                poller.record_work(neighbors.len())?;
            }
            touched_vertices.extend(0..if is_dense { graph.len() as u32 } else { 0 });
            let take_new_lanes = |vertex: u32| {
                (vertex, std::mem::take(&mut next_masks[vertex as usize]) & !visited_masks[vertex as usize])
            };
            level.extend(touched_vertices.drain(..).map(take_new_lanes).filter(|&(_, lanes)| lanes != L::default()));
            depth += 1;
        }
        Ok(level.is_empty())
    }
}

/// The maximum hop count from one of `sources` to a vertex that it reaches.
pub(crate) fn compute_max_eccentricity(context: &Context, graph: &Csr, sources: &[u32]) -> Result<usize> {
    compute_max_eccentricity_with_pool(context, &ScratchPool::new(|| MultiSourceBfs::new(graph.len())), graph, sources)
}

/// As [`compute_max_eccentricity`], with the caller's scratch memory.
pub(crate) fn compute_max_eccentricity_with_pool(
    context: &Context,
    pool: &ScratchPool<'_, MultiSourceBfs<u128>>,
    graph: &Csr,
    sources: &[u32],
) -> Result<usize> {
    let depths = sources.par_chunks(u128::BITS as usize).map(|sources| {
        let mut max_depth = 0;
        pool.with_scratch(|bfs| bfs.run_search(context, graph, sources, usize::MAX, |depth, _| max_depth = depth))?;
        Ok(max_depth)
    });
    depths.try_reduce(|| 0, |a, b| Ok(a.max(b)))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn max_eccentricity_matches_floyd_warshall() {
        for graph in generate_test_graphs(30).map(|test_graph| test_graph.build_outgoing(false)) {
            let sources = (0..graph.len() as u32).step_by(3).collect_vec();
            let distances =
                compute_all_distances(&graph).into_iter().step_by(3).flatten().filter(|hops| hops.is_finite());
            let actual = assert_thread_count_invariant(|context| compute_max_eccentricity(context, &graph, &sources));
            assert_eq!(actual as f64, distances.fold(0.0, f64::max));
        }
    }
}
