//! Labels that are equal where the neighborhoods are indistinguishable up to a depth (Weisfeiler and Leman, 1968).

use oncilla_storage::{Context, Result};

use crate::kernels::mix_hash;
use crate::parallel::map_rows;
use crate::view::{Csr, ParallelCsr};

/// Starts from labels of 1 and, `depth` times, hashes each label with the multiset of its out-neighbors' labels.
pub(crate) fn compute_weisfeiler_lehman_labels(context: &Context, graph: &Csr, depth: usize) -> Result<Vec<u64>> {
    let (mut labels, tasks) = (vec![1; graph.len()], graph.split_into_tasks());
    for _ in 0..depth {
        context.check_limits()?;
        // A sum of hashes is a hash of their multiset, and needs no sorting.
        let hash_neighbor_labels = |row| {
            graph
                .get_neighbors(row)
                .iter()
                .map(|&neighbor| mix_hash(0, labels[neighbor as usize]))
                .fold(0, u64::wrapping_add)
        };
        labels = map_rows(context, &tasks, |row| mix_hash(labels[row], hash_neighbor_labels(row)))?;
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    fn format_unfolding_tree(graph: &Csr, vertex: usize, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return String::new() };
        let subtrees = graph
            .get_neighbors(vertex)
            .iter()
            .map(|&neighbor| format_unfolding_tree(graph, neighbor as usize, depth))
            .sorted();
        format!("({}:{})", format_unfolding_tree(graph, vertex, depth), subtrees.map(|tree| tree + ",").join(""))
    }

    #[test]
    fn labels_are_equal_iff_unfolding_trees_are_equal() {
        for (graph, depth) in
            generate_test_graphs(15).map(|test_graph| test_graph.build_outgoing(false)).zip((0..4).cycle())
        {
            let labels =
                assert_thread_count_invariant(|context| compute_weisfeiler_lehman_labels(context, &graph, depth));
            let trees = (0..graph.len()).map(|vertex| format_unfolding_tree(&graph, vertex, depth));
            for [a, b] in labels.into_iter().zip(trees).collect_vec().iter().array_combinations() {
                assert_eq!(a.0 == b.0, a.1 == b.1);
            }
        }
    }
}
