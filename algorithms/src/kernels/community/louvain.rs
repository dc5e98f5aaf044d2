//! Communities of high modularity, by Louvain (Blondel et al., 2008) or Leiden (Traag, Waltman and van Eck, 2019).
//!
//! Vertices move to the neighboring community that raises modularity most; then each community becomes a vertex, and
//! so on until nothing moves. Leiden first splits each community into well-connected parts and contracts those, and its
//! communities are always connected.
//!
//! Moves are proposed in parallel for a batch of vertices, and applied in order. A proposal whose neighborhood has
//! changed meanwhile is recomputed, so every move raises modularity and the result is independent of thread count.

use itertools::Itertools;
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::modularity::compute_volumes;
use super::renumber_labels;
use super::weak_components::find_weak_components;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, ScratchPool, WORK_PER_TASK, partition_by_cost};
use crate::view::{Csr, ParallelCsr};

/// Gains below this fraction of a vertex's volume are rounding errors.
const MIN_GAIN: f64 = 1e-12;
/// A vertex is revisited once one in this many of its neighbors has moved. Hubs would otherwise always be revisited.
const REVISIT_RATIO: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct LouvainOptions {
    pub(crate) resolution: f64,
    /// The maximum number of passes over the vertices of one level.
    pub(crate) max_passes: usize,
    /// Whether to run Leiden.
    pub(crate) uses_refinement: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Communities {
    /// The community of each vertex, below the vertex count.
    pub(crate) labels: Vec<u32>,
    /// The number of vertices that moved in each pass, level by level.
    pub(crate) move_counts: Vec<usize>,
}

/// Detects communities in `graph`, which lists each edge at both endpoints and each self-loop once.
pub(crate) fn run_louvain(context: &Context, graph: &Csr, options: LouvainOptions) -> Result<Communities> {
    let volumes = &compute_volumes(context, graph)?;
    let total_volume = volumes.iter().sum::<f64>().max(1e-300);
    let pool = &ScratchPool::new(|| SparseAccumulator::new(graph.len()));
    let base_level = Level { context, graph, volumes, penalty: options.resolution / total_volume, pool };
    let mut result = Communities { labels: (0..graph.len() as u32).collect(), move_counts: Vec::new() };
    base_level.optimize_levels(&mut result, options)?;
    if options.uses_refinement {
        // Contraction leaves some vertices in suboptimal communities, which a second run corrects.
        base_level.optimize_levels(&mut result, options)?;
        result.labels = split_disconnected_communities(context, graph, &result.labels)?;
    }
    Ok(result)
}

/// Splits each community into its connected components, which never lowers modularity.
fn split_disconnected_communities(context: &Context, graph: &Csr, labels: &[u32]) -> Result<Vec<u32>> {
    find_weak_components(
        context,
        &graph.merge_parallel_edges(context, false, |row, neighbor, _| labels[row] == labels[neighbor as usize])?,
    )
}

#[derive(Clone, Copy)]
struct Level<'a> {
    context: &'a Context,
    graph: &'a Csr,
    volumes: &'a [f64],
    /// The cost of a merge per unit of the product of the two volumes.
    penalty: f64,
    pool: &'a ScratchPool<'a, SparseAccumulator<f64>>,
}

/// A vertex's best community, and its edge weight to that community minus the weight to its current one.
#[derive(Clone, Copy)]
struct Proposal {
    target: u32,
    weight_gain: f64,
}

impl Level<'_> {
    /// Improves `result` on this level and on all coarser levels.
    fn optimize_levels(&self, result: &mut Communities, options: LouvainOptions) -> Result<()> {
        // For each vertex of this level, the vertex of the current coarse level that contains it.
        let mut coarse_indices = (0..self.graph.len() as u32).collect_vec();
        let (mut communities, mut coarse_graph) = (std::mem::take(&mut result.labels), None::<(Csr, Vec<f64>)>);
        loop {
            let level = coarse_graph.as_ref().map_or(*self, |(graph, volumes)| Level { graph, volumes, ..*self });
            level.move_vertices(&mut communities, options.max_passes, &mut result.move_counts)?;
            let community_count = renumber_labels(&mut communities);
            if community_count == communities.len() {
                result.labels = coarse_indices.into_iter().map(|index| communities[index as usize]).collect();
                return Ok(());
            }
            let mut parts = if options.uses_refinement {
                level.refine_partition(&communities, community_count)?
            } else {
                communities.clone()
            };
            let mut part_count = renumber_labels(&mut parts);
            if part_count == parts.len() {
                parts.clone_from(&communities);
                part_count = renumber_labels(&mut parts);
            }
            let mut part_communities = vec![0; part_count];
            parts.iter().zip(&communities).for_each(|(&part, &community)| part_communities[part as usize] = community);
            coarse_indices.iter_mut().for_each(|index| *index = parts[*index as usize]);
            (coarse_graph, communities) = (Some(level.contract_graph(&parts, part_count)?), part_communities);
        }
    }

    fn compute_community_volumes(&self, communities: &[u32]) -> Vec<f64> {
        let mut community_volumes = vec![0.0; communities.len()];
        communities
            .iter()
            .zip(self.volumes)
            .for_each(|(&community, volume)| community_volumes[community as usize] += volume);
        community_volumes
    }

    fn move_vertices(&self, communities: &mut [u32], max_passes: usize, move_counts: &mut Vec<usize>) -> Result<()> {
        let mut community_volumes = self.compute_community_volumes(communities);
        // The number of neighbors of each vertex that have moved since it was last visited.
        let mut moved_neighbor_counts = vec![u8::MAX; communities.len()];
        // A batch is a small fraction of the graph, so that few of its proposals become stale.
        let batch_work = (self.graph.targets.len() / 128).min(4 * WORK_PER_TASK);
        let (mut batch, mut proposals) = (Vec::new(), Vec::new());
        for _ in 0..max_passes {
            let (mut moved_count, mut work) = (0, 0);
            for row in 0..communities.len() {
                let degree = self.graph.get_degree(row);
                if degree > 0
                    && (moved_neighbor_counts[row] == u8::MAX
                        || usize::from(moved_neighbor_counts[row]) * REVISIT_RATIO >= degree)
                {
                    batch.push(row);
                    (moved_neighbor_counts[row], work) = (0, work + degree);
                }
                if work <= batch_work && row + 1 < communities.len() {
                    continue;
                }
                self.propose_moves(&batch, work, (communities, &community_volumes), &mut proposals);
                self.pool.with_scratch(|accumulator| {
                    for (row, proposal) in batch.drain(..).zip(&proposals) {
                        let Some(mut proposal) = *proposal else { continue };
                        if std::mem::take(&mut moved_neighbor_counts[row]) > 0 {
                            let Some(new_proposal) =
                                self.propose_move(accumulator, row, communities, &community_volumes)
                            else {
                                continue;
                            };
                            proposal = new_proposal;
                        }
                        moved_count += usize::from(self.try_apply_move(
                            row,
                            proposal,
                            communities,
                            &mut community_volumes,
                            &mut moved_neighbor_counts,
                        ));
                    }
                });
                work = 0;
                self.context.check_limits()?;
            }
            move_counts.push(moved_count);
            if moved_count == 0 {
                break;
            }
        }
        Ok(())
    }

    fn propose_moves(
        &self,
        batch: &[usize],
        work: usize,
        (communities, community_volumes): (&[u32], &[f64]),
        proposals: &mut Vec<Option<Proposal>>,
    ) {
        proposals.resize(batch.len(), None);
        let chunk_size = batch.len().div_ceil(work * 8 / WORK_PER_TASK + 1).max(1);
        batch.par_chunks(chunk_size).zip(proposals.par_chunks_mut(chunk_size)).for_each(|(rows, proposals)| {
            self.pool.with_scratch(|accumulator| {
                for (&row, proposal) in rows.iter().zip(proposals) {
                    *proposal = self.propose_move(accumulator, row, communities, community_volumes);
                }
            });
        });
    }

    #[inline]
    fn propose_move(
        &self,
        accumulator: &mut SparseAccumulator<f64>,
        row: usize,
        communities: &[u32],
        community_volumes: &[f64],
    ) -> Option<Proposal> {
        let edges = self.graph.get_weighted_neighbors(row).filter(|&(neighbor, _)| neighbor as usize != row);
        accumulator.add_all(
            self.graph.get_degree(row),
            edges.map(|(neighbor, weight)| (communities[neighbor as usize], weight)),
        );
        let (current_community, volume) = (communities[row], self.volumes[row]);
        let (inner_weight, cost) = (accumulator.get(current_community), self.penalty * volume);
        let (mut best_gain, mut proposal) =
            (inner_weight - cost * (community_volumes[current_community as usize] - volume), None);
        accumulator.drain(|target, weight| {
            // Most communities are ruled out by weight alone, which avoids reading their volumes.
            if weight > best_gain && weight - cost * community_volumes[target as usize] > best_gain {
                best_gain = weight - cost * community_volumes[target as usize];
                proposal = Some(Proposal { target, weight_gain: weight - inner_weight });
            }
        });
        proposal
    }

    /// Applies the move if its gain is still positive after earlier moves changed the volumes. Returns whether it did.
    fn try_apply_move(
        &self,
        row: usize,
        Proposal { target, weight_gain }: Proposal,
        communities: &mut [u32],
        community_volumes: &mut [f64],
        moved_neighbor_counts: &mut [u8],
    ) -> bool {
        let (current_community, volume) = (communities[row] as usize, self.volumes[row]);
        let gain = weight_gain
            - self.penalty
                * volume
                * (community_volumes[target as usize] - community_volumes[current_community] + volume);
        if gain <= MIN_GAIN * volume {
            moved_neighbor_counts[row] = u8::MAX;
            return false;
        }
        community_volumes[current_community] -= volume;
        community_volumes[target as usize] += volume;
        communities[row] = target;
        for &neighbor in self.graph.get_neighbors(row) {
            moved_neighbor_counts[neighbor as usize] = moved_neighbor_counts[neighbor as usize].saturating_add(1);
        }
        true
    }

    /// Merges the vertices of each community, from singletons, into parts that are well connected to the rest of it.
    fn refine_partition(&self, communities: &[u32], community_count: usize) -> Result<Vec<u32>> {
        let members = Csr::from_labels(communities, community_count);
        let mut locations = vec![(0, 0); communities.len()];
        for community in 0..community_count {
            for (&vertex, index) in members.get_neighbors(community).iter().zip(0..) {
                locations[vertex as usize] = (community as u32, index);
            }
        }
        let tasks = partition_by_cost(community_count, |community| self.sum_degrees(members.get_neighbors(community)));
        let parts_by_community = self.pool.map_rows(self.context, &tasks, |accumulator, community| {
            self.refine_community(accumulator, members.get_neighbors(community), &locations)
        })?;
        let get_part = |&(community, index): &(u32, u32)| {
            members.get_neighbors(community as usize)[parts_by_community[community as usize][index as usize] as usize]
        };
        Ok(locations.iter().map(get_part).collect())
    }

    /// The part of each of one community's `members`, as an index into `members`. `locations` holds each vertex's
    /// community and its index within it.
    fn refine_community(
        &self,
        accumulator: &mut SparseAccumulator<f64>,
        members: &[u32],
        locations: &[(u32, u32)],
    ) -> Result<Vec<u32>> {
        let iter_inner_edges = |vertex: u32| {
            let is_inside = move |neighbor: u32| {
                neighbor != vertex && locations[neighbor as usize].0 == locations[vertex as usize].0
            };
            let edges =
                self.graph.get_weighted_neighbors(vertex as usize).filter(move |&(neighbor, _)| is_inside(neighbor));
            edges.map(|(neighbor, weight)| (locations[neighbor as usize].1, weight))
        };
        let mut part_volumes = members.iter().map(|&vertex| self.volumes[vertex as usize]).collect_vec();
        let community_volume: f64 = part_volumes.iter().sum();
        // The weight from each part to the rest of the community.
        let mut cuts =
            members.iter().map(|&vertex| iter_inner_edges(vertex).map(|edge| edge.1).sum::<f64>()).collect_vec();
        let is_well_connected =
            |cut: f64, part_volume: f64| cut >= self.penalty * part_volume * (community_volume - part_volume);
        let (mut parts, mut is_singleton) = ((0..members.len() as u32).collect_vec(), vec![true; members.len()]);
        let mut poller = CancellationPoller::new(self.context);
        for (index, &vertex) in members.iter().enumerate() {
            if !is_singleton[index] || !is_well_connected(cuts[index], part_volumes[index]) {
                continue;
            }
            let degree = self.graph.get_degree(vertex as usize);
            accumulator
                .add_all(degree, iter_inner_edges(vertex).map(|(neighbor, weight)| (parts[neighbor as usize], weight)));
            let (mut best_gain, mut best_part) = (0.0, None);
            accumulator.drain(|part, weight| {
                let gain = weight - self.penalty * part_volumes[index] * part_volumes[part as usize];
                if gain > best_gain && is_well_connected(cuts[part as usize], part_volumes[part as usize]) {
                    (best_gain, best_part) = (gain, Some((part as usize, weight)));
                }
            });
            if let Some((part, weight)) = best_part {
                (parts[index], is_singleton[part]) = (part as u32, false);
                part_volumes[part] += part_volumes[index];
                cuts[part] += cuts[index] - 2.0 * weight;
            }
            poller.record_work(degree)?;
        }
        Ok(parts)
    }

    fn sum_degrees(&self, vertices: &[u32]) -> usize {
        vertices.iter().map(|&vertex| self.graph.get_degree(vertex as usize)).sum()
    }

    /// The graph between `part_count` parts, without the edges inside them, and their volumes.
    fn contract_graph(&self, parts: &[u32], part_count: usize) -> Result<(Csr, Vec<f64>)> {
        let members = Csr::from_labels(parts, part_count);
        let tasks = partition_by_cost(part_count, |part| self.sum_degrees(members.get_neighbors(part)));
        let graph = Csr::collect_unsorted_rows(self.context, &tasks, true, self.pool, |accumulator, part, entries| {
            for &vertex in members.get_neighbors(part) {
                let edges = self
                    .graph
                    .get_weighted_neighbors(vertex as usize)
                    .map(|(neighbor, weight)| (parts[neighbor as usize], weight));
                accumulator.add_all(self.graph.get_degree(vertex as usize), edges);
            }
            accumulator.drain(|neighbor, weight| {
                if neighbor as usize != part {
                    entries.push(neighbor, weight);
                }
            });
        })?;
        let mut volumes = self.compute_community_volumes(parts);
        volumes.truncate(part_count);
        Ok((graph, volumes))
    }
}

#[cfg(test)]
mod tests {
    use super::super::modularity::compute_modularity;
    use super::*;
    use crate::testing::{TestGraph, assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    fn detect_communities(graph: &Csr, uses_refinement: bool) -> Vec<u32> {
        assert_thread_count_invariant(|context| {
            run_louvain(context, graph, LouvainOptions { resolution: 1.0, max_passes: 100, uses_refinement })
        })
        .labels
    }

    #[test]
    fn louvain_result_cannot_be_improved_by_merging() {
        for graph in generate_test_graphs(30).map(|test_graph| test_graph.build_undirected(true)) {
            let get_modularity = |labels: &[u32]| compute_modularity(&Context::default(), &graph, labels, 1.0).unwrap();
            let labels = detect_communities(&graph, false);
            for [&a, &b] in labels.iter().unique().array_combinations() {
                let merged_labels = labels.iter().map(|&label| if label == a { b } else { label }).collect_vec();
                assert!(get_modularity(&merged_labels) <= get_modularity(&labels) + 1e-9);
            }
        }
    }

    #[test]
    fn leiden_communities_are_connected() {
        for mut test_graph in generate_test_graphs(40) {
            let labels = detect_communities(&test_graph.build_undirected(true), true);
            test_graph.edges.retain(|&(u, v, _)| labels[u as usize] == labels[v as usize]);
            let distances = compute_all_distances(&test_graph.build_undirected(false));
            for [u, v] in (0..test_graph.vertex_count).array_combinations() {
                assert_eq!(labels[u] == labels[v], distances[u][v].is_finite());
            }
        }
    }

    #[test]
    fn louvain_and_leiden_find_planted_communities() {
        let mut rng = fastrand::Rng::with_seed(3);
        let pairs = (0..300)
            .array_combinations()
            .map(<(_, _)>::from)
            .filter(|(u, v)| rng.f64() < if u % 10 == v % 10 { 0.5 } else { 0.01 });
        let graph =
            TestGraph { vertex_count: 300, edges: pairs.map(|(u, v)| (u, v, 1.0)).collect() }.build_undirected(false);
        for uses_refinement in [false, true] {
            let mut labels = detect_communities(&graph, uses_refinement);
            renumber_labels(&mut labels);
            assert_eq!(labels, (0..300).map(|vertex| vertex % 10).collect_vec());
        }
    }
}
