//! Overlapping communities, by speaker-listener label propagation (Xie, Szymanski and Liu, 2011).
//!
//! In each iteration, every vertex sends a random label from its memory along its edges, and stores the most frequent
//! label that it receives. A vertex belongs to the labels whose frequency in its memory exceeds a threshold, or else
//! to the most frequent one.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use super::label_propagation::find_most_frequent_label;
use crate::kernels::mix_hash;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, ScratchPool, WORK_PER_TASK, split_into_ranges};
use crate::view::{Csr, ParallelCsr};

/// The communities of each vertex, each identified by the initial label of the vertex that it spread from. No
/// community is a subset of another.
pub(crate) fn run_speaker_listener(
    context: &Context,
    incoming: &Csr,
    initial_labels: &[u32],
    max_iterations: usize,
    threshold: f64,
) -> Result<Csr> {
    context.reserve_for::<u32>(initial_labels.len().saturating_mul(max_iterations))?;
    let (mut memory, tasks, pool) = (
        vec![initial_labels.to_vec()],
        incoming.split_into_tasks(),
        ScratchPool::new(|| SparseAccumulator::new(initial_labels.len())),
    );
    for iteration in 1..=max_iterations as u64 {
        let sample_label =
            |row: usize| memory[(mix_hash(iteration, initial_labels[row].into()) % iteration) as usize][row];
        let sent_labels = pool.map_rows(context, &tasks, |_, row| Ok(sample_label(row)))?;
        let receive_label = |accumulator: &mut _, row| {
            Ok(find_most_frequent_label(accumulator, incoming.get_neighbors(row), &sent_labels)
                .unwrap_or(initial_labels[row]))
        };
        memory.push(pool.map_rows(context, &tasks, receive_label)?);
        context.check_limits()?;
    }
    let memberships = Csr::collect_rows(
        context,
        &split_into_ranges(initial_labels.len(), WORK_PER_TASK / 8),
        false,
        |row, entries| {
            let counts = memory.iter().map(|labels| labels[row]).sorted_unstable().dedup_with_count();
            for (index, (count, label)) in counts.sorted_by_key(|&(count, _)| Reverse(count)).enumerate() {
                if index == 0 || count as f64 > threshold * memory.len() as f64 {
                    entries.push(label, 1.0);
                }
            }
        },
    )?;
    remove_nested_communities(context, &memberships)
}

fn remove_nested_communities(context: &Context, labels: &Csr) -> Result<Csr> {
    let (members, mut poller) = (labels.transpose(context, labels.len())?, CancellationPoller::new(context));
    let mut is_nested = vec![false; labels.len()];
    for label in 0..labels.len() as u32 {
        let label_members = members.get_neighbors(label as usize);
        let get_size_key = |label: u32| (members.get_degree(label as usize), Reverse(label));
        let contains_all_members =
            |other_label: u32| label_members.iter().all(|&member| !labels.find_entries(member, other_label).is_empty());
        let other_labels =
            label_members.first().map_or(&[][..], |&first_member| labels.get_neighbors(first_member as usize));
        is_nested[label as usize] = other_labels
            .iter()
            .any(|&other_label| get_size_key(other_label) > get_size_key(label) && contains_all_members(other_label));
        poller.record_work(label_members.len() * other_labels.len())?;
    }
    labels.merge_parallel_edges(context, false, |_, label, _| !is_nested[label as usize])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn slpa_labels_are_reachable_and_not_nested() {
        for test_graph in generate_test_graphs(25) {
            let (graph, initial_labels) =
                (test_graph.build_undirected(false), (0..test_graph.vertex_count as u32).collect_vec());
            let pairs = assert_thread_count_invariant(|context| {
                Ok(run_speaker_listener(context, &graph, &initial_labels, 12, 0.2)?.entries().collect_vec())
            });
            let distances = compute_all_distances(&graph);
            assert!(pairs.iter().all(|&(vertex, label)| distances[label as usize][vertex as usize].is_finite()));
            assert_eq!(pairs.iter().map(|pair| pair.0).dedup().collect_vec(), initial_labels);
            let members = pairs.iter().map(|&(vertex, label)| (label, vertex)).into_group_map();
            for pair in members.values().permutations(2) {
                assert!(!pair[0].iter().all(|member| pair[1].contains(member)));
            }
        }
    }

    #[test]
    fn slpa_separates_two_cliques() {
        let pairs =
            (0..16).array_combinations().map(<(_, _)>::from).filter(|(u, v)| u / 8 == v / 8 || (*u, *v) == (7, 15));
        let graph = crate::testing::TestGraph { vertex_count: 16, edges: pairs.map(|(u, v)| (u, v, 1.0)).collect() }
            .build_undirected(false);
        let actual =
            run_speaker_listener(&Context::default(), &graph, &(0..16).collect_vec(), 60, 0.45).unwrap().targets;
        assert_eq!(actual.into_iter().dedup_with_count().map(|(count, _)| count).collect_vec(), [8, 8]);
    }
}
