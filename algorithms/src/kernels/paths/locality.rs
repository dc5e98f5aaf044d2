//! Renumbers a graph to improve the cache locality of searches.

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use crate::parallel::CancellationPoller;
use crate::view::vertex_id_map::invert_permutation;
use crate::view::{Csr, PREFETCH_BATCH_SIZE, ParallelCsr};

/// Breadth-first order, which keeps neighbors close, with the hubs of each level first and unreachable sinks last.
pub(crate) struct LocalityOrder {
    /// The old index of each new index.
    pub(crate) order: Vec<u32>,
    /// The new index of each old index.
    pub(crate) new_indices: Vec<u32>,
}

impl LocalityOrder {
    pub(crate) fn new(context: &Context, graph: &Csr) -> Result<Self> {
        let (mut order, mut is_visited) = (Vec::with_capacity(graph.len()), vec![false; graph.len()]);
        let hub = (0..graph.len()).max_by_key(|&row| graph.get_degree(row));
        let (mut queue_head, mut poller) = (0, CancellationPoller::new(context));
        for root in hub.into_iter().chain((0..graph.len()).filter(|&row| graph.get_degree(row) > 0)) {
            order.extend((!std::mem::replace(&mut is_visited[root], true)).then_some(root as u32));
            while queue_head < order.len() {
                let level = queue_head..order.len();
                queue_head = level.end;
                // Degrees below 8 count as one class, so that meshes keep their order.
                order[level.clone()].sort_by_key(|&vertex| (graph.get_degree(vertex as usize) | 7).leading_zeros());
                for index in level.clone() {
                    if (index - level.start) % PREFETCH_BATCH_SIZE == 0 {
                        graph.prefetch(order[index..level.end].iter().copied().take(PREFETCH_BATCH_SIZE));
                    }
                    let neighbors = graph.get_neighbors(order[index] as usize);
                    order.extend(
                        neighbors
                            .iter()
                            .filter(|&&neighbor| !std::mem::replace(&mut is_visited[neighbor as usize], true)),
                    );
                    poller.record_work(neighbors.len())?;
                }
            }
        }
        order.extend(is_visited.into_iter().positions(|is_visited| !is_visited).map(|row| row as u32));
        Ok(Self { new_indices: invert_permutation(&order), order })
    }

    /// `graph` with the new indices. Its lists are not sorted, but each starts with its smallest entry.
    pub(crate) fn renumber_graph(&self, context: &Context, graph: &Csr) -> Result<Csr> {
        let get_degree = |row: usize| graph.get_degree(self.order[row] as usize);
        Csr::from_unsorted_rows(context, graph.len(), graph.weights.is_some(), get_degree, |row, targets, weights| {
            if row % PREFETCH_BATCH_SIZE == 0 {
                graph.prefetch(self.order[row..].iter().copied().take(PREFETCH_BATCH_SIZE));
            }
            let old_range = graph.get_row_range(self.order[row] as usize);
            targets
                .iter_mut()
                .zip(&graph.targets[old_range.clone()])
                .for_each(|(new_target, &old_target)| *new_target = self.new_indices[old_target as usize]);
            let Some(min_position) = targets.iter().position_min() else { return };
            targets.swap(0, min_position);
            if let Some(all_weights) = &graph.weights {
                weights.copy_from_slice(&all_weights[old_range]);
                weights.swap(0, min_position);
            }
        })
    }

    /// Permutes `values` from the new order back to the old order.
    pub(crate) fn restore_order<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.new_indices.iter().map(|&index| values[index as usize]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{compute_all_distances, generate_test_graphs};

    #[test]
    fn renumbering_preserves_distances() {
        for graph in generate_test_graphs(20).map(|test_graph| test_graph.build_outgoing(true)) {
            let locality = LocalityOrder::new(&Context::default(), &graph).unwrap();
            let renumbered_distances =
                compute_all_distances(&locality.renumber_graph(&Context::default(), &graph).unwrap());
            let restored_distances =
                locality.new_indices.iter().map(|&index| locality.restore_order(&renumbered_distances[index as usize]));
            assert_eq!(restored_distances.collect_vec(), compute_all_distances(&graph));
        }
    }
}
