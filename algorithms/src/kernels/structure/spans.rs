//! The span of an edge (Granovetter, 1973): the distance between its endpoints if it were removed.

use oncilla_storage::{Context, Result};

use super::bridges::BridgesAndArticulationPoints;
use crate::parallel::{CancellationPoller, ScratchPool, WORK_PER_TASK, split_into_ranges};
use crate::view::Csr;

/// For each of `edges` of the simple undirected `graph`, its span in hops; `None` if it is a bridge.
pub(crate) fn compute_spans(context: &Context, graph: &Csr, edges: &[(u32, u32)]) -> Result<Vec<Option<u32>>> {
    let bridges = BridgesAndArticulationPoints::new(context, graph)?;
    let pool = ScratchPool::new(|| (vec![None; graph.len()], CancellationPoller::new(context)));
    pool.map_rows(context, &split_into_ranges(edges.len(), WORK_PER_TASK.isqrt()), |(sides, poller), index| {
        let (a, b) = edges[index];
        if bridges.is_bridge(a, b) {
            Ok(None)
        } else {
            find_distance_without_edge(graph, [a, b], sides, poller).map(Some)
        }
    })
}

/// Bidirectional BFS that always expands the cheaper side. `sides` is all `None` on entry and on return.
fn find_distance_without_edge(
    graph: &Csr,
    endpoints: [u32; 2],
    sides: &mut [Option<bool>],
    poller: &mut CancellationPoller<'_>,
) -> Result<u32> {
    let (mut queues, mut queue_heads, mut hop_count) = (endpoints.map(|endpoint| vec![endpoint]), [0, 0], 1);
    let mut costs = endpoints.map(|endpoint| graph.get_degree(endpoint as usize));
    (sides[endpoints[0] as usize], sides[endpoints[1] as usize]) = (Some(false), Some(true));
    'search: loop {
        let side = costs[1] < costs[0];
        let (queue, cost) = (&mut queues[usize::from(side)], &mut costs[usize::from(side)]);
        poller.record_work(std::mem::take(cost))?;
        for index in std::mem::replace(&mut queue_heads[usize::from(side)], queue.len())..queue.len() {
            for &neighbor in graph.get_neighbors(queue[index] as usize) {
                match sides[neighbor as usize] {
                    None => {
                        sides[neighbor as usize] = Some(side);
                        *cost += graph.get_degree(neighbor as usize);
                        queue.push(neighbor);
                    }
                    Some(other_side) if other_side != side && !(index == 0 && endpoints.contains(&neighbor)) => {
                        break 'search;
                    }
                    Some(_) => {}
                }
            }
        }
        hop_count += 1;
    }
    queues.iter().flatten().for_each(|&vertex| sides[vertex as usize] = None);
    Ok(hop_count)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn span_equals_distance_without_edge() {
        for test_graph in generate_test_graphs(16) {
            let graph = test_graph.build_simple();
            let edges = graph.entries().filter(|(u, v)| u < v).collect_vec();
            let get_distance = |&(u, v): &(u32, u32)| {
                compute_all_distances(&test_graph.without_edges_between(u, v).build_simple())[u as usize][v as usize]
            };
            let expected = edges
                .iter()
                .map(get_distance)
                .map(|distance| distance.is_finite().then_some(distance as u32))
                .collect_vec();
            assert_eq!(assert_thread_count_invariant(|context| compute_spans(context, &graph, &edges)), expected);
        }
    }
}
