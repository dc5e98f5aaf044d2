//! Core numbers (Seidman, 1983): the maximum k for which a vertex lies in a subgraph of minimum degree k.

use oncilla_storage::{Context, Result};

use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// Peels the simple undirected `graph` level by level.
pub(crate) fn compute_core_numbers(context: &Context, graph: &Csr) -> Result<Vec<u32>> {
    // A degree stops decreasing at the level that peels its vertex, so its final value is the core number.
    let mut degrees: Vec<u32> = (0..graph.len()).map(|row| graph.get_degree(row) as u32).collect();
    let mut remaining_vertices: Vec<u32> =
        (0..graph.len() as u32).filter(|&vertex| degrees[vertex as usize] > 0).collect();
    let (mut queue, mut poller) = (vec![0; graph.len() + 1], CancellationPoller::new(context));
    while let Some(level) = remaining_vertices.iter().map(|&vertex| degrees[vertex as usize]).min() {
        let (mut queue_head, mut queue_tail) = (0, 0);
        for &vertex in &remaining_vertices {
            queue[queue_tail] = vertex;
            queue_tail += usize::from(degrees[vertex as usize] == level);
        }
        while queue_head < queue_tail {
            let neighbors = graph.get_neighbors(queue[queue_head] as usize);
            for &neighbor in neighbors {
                let degree = &mut degrees[neighbor as usize];
                if *degree == level + 1 {
                    (queue[queue_tail], queue_tail) = (neighbor, queue_tail + 1);
                }
                *degree -= u32::from(*degree > level);
            }
            poller.record_work(neighbors.len())?;
            queue_head += 1;
        }
        remaining_vertices.retain(|&vertex| degrees[vertex as usize] > level);
    }
    Ok(degrees)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn core_numbers_match_iterative_pruning() {
        for graph in generate_test_graphs(25).map(|test_graph| test_graph.build_simple()) {
            let (mut core, mut expected): (Vec<u32>, _) = ((0..graph.len() as u32).collect(), vec![0; graph.len()]);
            for k in 1..graph.len() {
                let count_core_neighbors =
                    |v: u32, core: &[u32]| graph.get_neighbors(v as usize).iter().filter(|u| core.contains(u)).count();
                while let Some(index) = core.iter().position(|&vertex| count_core_neighbors(vertex, &core) < k) {
                    core.remove(index);
                }
                core.iter().for_each(|&vertex| expected[vertex as usize] = k as u32);
            }
            assert_eq!(assert_thread_count_invariant(|context| compute_core_numbers(context, &graph)), expected);
        }
    }
}
