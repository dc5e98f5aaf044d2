//! Coloring a simple undirected graph, and choosing an independent set in it, one vertex at a time.

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// In `order`, each vertex takes the lowest color from 1 that no neighbor has.
pub(crate) fn color_greedily(context: &Context, graph: &Csr, order: &[u32]) -> Result<Vec<u32>> {
    // A color is forbidden for the vertex that it was last marked with.
    let (mut colors, mut forbidden_for) = (vec![0; graph.len()], vec![NONE; graph.len() + 1]);
    let mut poller = CancellationPoller::new(context);
    for &vertex in order {
        let neighbors = graph.get_neighbors(vertex as usize);
        neighbors.iter().for_each(|&neighbor| forbidden_for[colors[neighbor as usize] as usize] = vertex);
        colors[vertex as usize] = 1 + forbidden_for[1..].iter().take_while(|&&marker| marker == vertex).count() as u32;
        poller.record_work(neighbors.len())?;
    }
    Ok(colors)
}

/// In `order`, each vertex joins the set unless a neighbor has.
pub(crate) fn find_independent_set(context: &Context, graph: &Csr, order: &[u32]) -> Result<Vec<bool>> {
    let (mut is_member, mut poller) = (vec![true; graph.len()], CancellationPoller::new(context));
    for &vertex in order {
        let excluded_neighbors = if is_member[vertex as usize] { graph.get_neighbors(vertex as usize) } else { &[] };
        excluded_neighbors.iter().for_each(|&neighbor| is_member[neighbor as usize] = false);
        poller.record_work(excluded_neighbors.len())?;
    }
    Ok(is_member)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};
    use crate::view::vertex_id_map::invert_permutation;

    #[test]
    fn greedy_choices_depend_only_on_earlier_neighbors() {
        for test_graph in generate_test_graphs(25) {
            let (graph, ranks) = (test_graph.build_simple(), test_graph.generate_ranks());
            let colors =
                assert_thread_count_invariant(|context| color_greedily(context, &graph, &invert_permutation(&ranks)));
            let is_member = assert_thread_count_invariant(|context| {
                find_independent_set(context, &graph, &invert_permutation(&ranks))
            });
            for vertex in 0..test_graph.vertex_count {
                let iter_earlier_neighbors =
                    || graph.get_neighbors(vertex).iter().map(|&u| u as usize).filter(|&u| ranks[u] < ranks[vertex]);
                assert_eq!(
                    Some(colors[vertex]),
                    (1..99).find(|&color| iter_earlier_neighbors().all(|u| colors[u] != color))
                );
                assert_eq!(is_member[vertex], iter_earlier_neighbors().all(|u| !is_member[u]));
            }
        }
    }
}
