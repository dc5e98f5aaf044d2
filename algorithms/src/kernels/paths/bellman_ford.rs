//! Single-source shortest distances with possibly negative weights (Bellman, 1958; Ford, 1956).

use std::collections::VecDeque;

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// The distances from `source`, infinite for unreachable vertices; `None` if a negative cycle is reachable.
pub(crate) fn run_bellman_ford(context: &Context, graph: &Csr, source: u32) -> Result<Option<Vec<f64>>> {
    let (mut distances, mut parents) = (vec![f64::INFINITY; graph.len()], vec![NONE; graph.len()]);
    let (mut queue, mut is_queued) = (VecDeque::from([source]), vec![false; graph.len()]);
    let (mut relaxation_count, mut poller) = (0, CancellationPoller::new(context));
    distances[source as usize] = 0.0;
    while let Some(vertex) = queue.pop_front() {
        is_queued[vertex as usize] = false;
        for (neighbor, weight) in graph.get_weighted_neighbors(vertex as usize) {
            let new_distance = distances[vertex as usize] + weight;
            if new_distance < distances[neighbor as usize] {
                (distances[neighbor as usize], parents[neighbor as usize]) = (new_distance, vertex);
                queue.extend((!std::mem::replace(&mut is_queued[neighbor as usize], true)).then_some(neighbor));
                relaxation_count += 1;
            }
        }
        // A negative cycle appears in the parent pointers long before the usual n iterations are complete.
        if relaxation_count >= graph.len() || queue.is_empty() {
            relaxation_count = 0;
            if has_cycle(&parents) {
                return Ok(None);
            }
        }
        poller.record_work(graph.get_degree(vertex as usize))?;
    }
    Ok(Some(distances))
}

fn has_cycle(parents: &[u32]) -> bool {
    let mut visited_from = vec![NONE; parents.len()];
    (0..parents.len() as u32).any(|start| {
        let mut vertex = start;
        while vertex != NONE && visited_from[vertex as usize] == NONE {
            visited_from[vertex as usize] = start;
            vertex = parents[vertex as usize];
        }
        vertex != NONE && visited_from[vertex as usize] == start
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn bellman_ford_matches_floyd_warshall_and_detects_negative_cycles() {
        for mut test_graph in generate_test_graphs(20) {
            test_graph.edges.iter_mut().for_each(|edge| edge.2 -= 1.0);
            let graph = test_graph.build_outgoing(true);
            let distances = compute_all_distances(&graph);
            let has_negative_cycle =
                (0..test_graph.vertex_count).any(|v| distances[0][v].is_finite() && distances[v][v] < 0.0);
            let expected = (!has_negative_cycle).then(|| distances[0].clone());
            assert_eq!(assert_thread_count_invariant(|context| run_bellman_ford(context, &graph, 0)), expected);
        }
    }
}
