//! Hop counts from one vertex, by direction-optimizing search (Beamer, Asanović and Patterson, 2012).
//!
//! A small frontier is expanded top-down. A large one is expanded bottom-up: each unvisited vertex scans its
//! in-neighbors, and stops at the first that is in the frontier.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::parallel::{CancellationPoller, WORK_PER_TASK, map_tasks, partition_by_cost, split_into_ranges};
use crate::view::Csr;

/// A frontier is expanded bottom-up when its edge count exceeds the graph's size divided by this.
const BOTTOM_UP_DIVISOR: usize = 20;

/// The hop count of each vertex, or [`NONE`], and whether no reachable vertex lies beyond `max_hops`.
pub(crate) fn run_bfs(
    context: &Context,
    [outgoing, incoming]: [&Csr; 2],
    source: u32,
    max_hops: usize,
) -> Result<(Vec<u32>, bool)> {
    let depths: Vec<AtomicU32> = (0..outgoing.len()).map(|_| AtomicU32::new(NONE)).collect();
    let get_depth = |vertex: u32| depths[vertex as usize].load(Relaxed);
    depths[source as usize].store(0, Relaxed);
    let (mut frontier, mut next_frontier, mut depth, mut poller) =
        (vec![source], Vec::new(), 0, CancellationPoller::new(context));
    while !frontier.is_empty() && (depth as usize) < max_hops {
        // Two threads may both claim a vertex. It is then expanded twice, which changes nothing.
        let expand_top_down = |vertices: &[u32], mut discovered_vertices: Vec<u32>| {
            for &vertex in vertices {
                for &neighbor in
                    outgoing.get_neighbors(vertex as usize).iter().filter(|&&neighbor| get_depth(neighbor) == NONE)
                {
                    depths[neighbor as usize].store(depth + 1, Relaxed);
                    discovered_vertices.push(neighbor);
                }
            }
            discovered_vertices
        };
        let expand_bottom_up = |rows: std::ops::Range<usize>| {
            let unvisited_rows = rows.filter(|&row| get_depth(row as u32) == NONE);
            let discovered_vertices = unvisited_rows
                .filter(|&row| incoming.get_neighbors(row).iter().any(|&neighbor| get_depth(neighbor) == depth));
            discovered_vertices
                .inspect(|&row| depths[row].store(depth + 1, Relaxed))
                .map(|row| row as u32)
                .collect::<Vec<_>>()
        };
        let work: usize = frontier.iter().map(|&vertex| outgoing.get_degree(vertex as usize) + 1).sum();
        next_frontier.clear();
        next_frontier = if work > (outgoing.len() + outgoing.targets.len()) / BOTTOM_UP_DIVISOR {
            map_tasks(context, &split_into_ranges(outgoing.len(), WORK_PER_TASK / 4), expand_bottom_up)?.concat()
        } else if work > WORK_PER_TASK {
            let tasks = partition_by_cost(frontier.len(), |index| 2 * outgoing.get_degree(frontier[index] as usize));
            map_tasks(context, &tasks, |indices| expand_top_down(&frontier[indices], Vec::new()))?.concat()
        } else {
            expand_top_down(&frontier, next_frontier)
        };
        std::mem::swap(&mut frontier, &mut next_frontier);
        depth += 1;
        poller.record_work(work)?;
    }
    let is_complete =
        frontier.iter().flat_map(|&vertex| outgoing.get_neighbors(vertex as usize)).all(|&v| get_depth(v) != NONE);
    Ok((depths.into_iter().map(AtomicU32::into_inner).collect(), is_complete))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn bfs_matches_floyd_warshall() {
        for (test_graph, max_hops) in generate_test_graphs(100).zip([0, 2, usize::MAX, usize::MAX].into_iter().cycle())
        {
            let (outgoing, incoming) = (test_graph.build_outgoing(false), test_graph.build_incoming(false));
            let hops = &compute_all_distances(&outgoing)[0];
            let expected = hops.iter().map(|&hops| if hops <= max_hops as f64 { hops as u32 } else { NONE }).collect();
            let is_complete = hops.iter().all(|&hops| hops.is_infinite() || hops <= max_hops as f64);
            let actual = assert_thread_count_invariant(|context| run_bfs(context, [&outgoing, &incoming], 0, max_hops));
            assert_eq!(actual, (expected, is_complete));
        }
    }
}
