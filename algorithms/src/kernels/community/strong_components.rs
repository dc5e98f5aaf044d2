//! Components in which every vertex reaches every other.
//!
//! Forward and backward searches from a hub find one component, usually the largest. An iterative version of Tarjan's
//! algorithm (1972) finds the rest.

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::kernels::paths::breadth_first::run_bfs;
use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// For each vertex, a member of its component.
pub(crate) fn find_strong_components(context: &Context, [outgoing, incoming]: [&Csr; 2]) -> Result<Vec<u32>> {
    let get_degree_product = |row: usize| outgoing.get_degree(row) * incoming.get_degree(row);
    let Some(hub) = (0..outgoing.len()).max_by_key(|&row| get_degree_product(row)) else { return Ok(Vec::new()) };
    let search_from_hub = |graphs| run_bfs(context, graphs, hub as u32, usize::MAX);
    let (forward_depths, backward_depths) =
        rayon::join(|| search_from_hub([outgoing, incoming]), || search_from_hub([incoming, outgoing]));
    let (mut labels, backward_depths) = (forward_depths?.0, backward_depths?.0);
    for (row, label) in labels.iter_mut().enumerate() {
        let fallback_label = if get_degree_product(row) == 0 { row as u32 } else { NONE };
        *label = if *label != NONE && backward_depths[row] != NONE { hub as u32 } else { fallback_label };
    }
    run_tarjan(context, outgoing, &mut labels)?;
    Ok(labels)
}

/// Labels the vertices that have no label yet.
fn run_tarjan(context: &Context, graph: &Csr, labels: &mut [u32]) -> Result<()> {
    // A vertex's stack position, counted from 1, serves as its discovery time.
    let (mut stack_positions, mut stack, mut poller) =
        (vec![0_u32; graph.len()], Vec::new(), CancellationPoller::new(context));
    let mut call_stack: Vec<(u32, u32, &[u32])> = Vec::new();
    for root in 0..graph.len() as u32 {
        let mut next_vertex = (labels[root as usize] == NONE).then_some(root);
        loop {
            if let Some(vertex) = next_vertex.take() {
                stack.push(vertex);
                stack_positions[vertex as usize] = stack.len() as u32;
                call_stack.push((vertex, stack.len() as u32, graph.get_neighbors(vertex as usize)));
                poller.record_work(graph.get_degree(vertex as usize))?;
            }
            let Some((vertex, low_link, remaining_neighbors)) = call_stack.last_mut() else { break };
            match remaining_neighbors.split_off_first() {
                Some(&neighbor) if labels[neighbor as usize] != NONE => {}
                Some(&neighbor) if stack_positions[neighbor as usize] == 0 => next_vertex = Some(neighbor),
                Some(&neighbor) => *low_link = stack_positions[neighbor as usize].min(*low_link),
                None => {
                    let (vertex, low_link) = (*vertex, *low_link);
                    call_stack.pop();
                    if low_link == stack_positions[vertex as usize] {
                        stack.drain(low_link as usize - 1..).for_each(|member| labels[member as usize] = vertex);
                    } else if let Some((_, parent_low_link, _)) = call_stack.last_mut() {
                        *parent_low_link = low_link.min(*parent_low_link);
                    }
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn strong_components_match_mutual_reachability() {
        for mut test_graph in generate_test_graphs(40) {
            // Edges stay within blocks or lead to later ones, which makes many components.
            test_graph.edges.iter_mut().filter(|edge| edge.1 / 8 < edge.0 / 8).for_each(|edge| edge.1 = edge.0 / 8 * 8);
            let graphs = [&test_graph.build_outgoing(false), &test_graph.build_incoming(false)];
            let (labels, distances) = (
                assert_thread_count_invariant(|context| find_strong_components(context, graphs)),
                compute_all_distances(graphs[0]),
            );
            for (u, v) in iproduct!(0..test_graph.vertex_count, 0..test_graph.vertex_count) {
                assert_eq!(labels[u] == labels[v], (distances[u][v] + distances[v][u]).is_finite());
            }
        }
    }
}
