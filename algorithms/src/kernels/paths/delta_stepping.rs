//! Single-source shortest distances by Δ-stepping (Meyer and Sanders, 2003). Unreachable vertices are at infinity.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use crate::parallel::{CancellationPoller, WORK_PER_TASK, map_tasks, split_into_ranges};
use crate::view::{Csr, PREFETCH_BATCH_SIZE};

/// The number of buckets, from the current one on, that are stored as lists. More distant vertices go to a heap.
const NEAR_BUCKET_COUNT: usize = if cfg!(test) { 4 } else { 1024 };
/// A search that has read the graph this many times restarts with narrower buckets.
const MAX_WORK_FACTOR: usize = if cfg!(test) { 1 } else { 8 };
/// The work of a frontier is estimated from this many of its vertices.
const FRONTIER_SAMPLE_SIZE: usize = 16;

/// A graph without negative weights, ready to be searched.
pub(crate) struct DeltaStepping {
    graph: Csr,
    /// The range of distances that one bucket holds.
    bucket_width: f64,
    /// The minimum positive weight. Buckets no wider than this never repeat work.
    min_weight: f64,
}

impl DeltaStepping {
    pub(crate) fn new(graph: Csr) -> Self {
        let weights = graph.weights.as_deref().unwrap_or_default();
        let min_weight = weights.iter().copied().filter(|&weight| weight > 0.0).reduce(f64::min).unwrap_or(1.0);
        let sampled_weights =
            weights.iter().copied().step_by(weights.len() / 1024 + 1).sorted_by(f64::total_cmp).collect_vec();
        let squared_degree_sum: f64 = (0..graph.len()).map(|row| (graph.get_degree(row) as f64).powi(2)).sum();
        // About one edge of a typical vertex then stays within its bucket.
        let width = sampled_weights
            .get(sampled_weights.len() / 2)
            .map_or(0.0, |median| 2.0 * median * weights.len() as f64 / squared_degree_sum);
        Self { graph, bucket_width: width.max(min_weight), min_weight }
    }

    /// With a `target`, only the distances that do not exceed its own are final.
    pub(crate) fn compute_distances(&self, context: &Context, source: u32, target: Option<u32>) -> Result<Vec<f64>> {
        let mut width = self.bucket_width;
        loop {
            let graph_size = self.graph.len() + self.graph.targets.len();
            let budget = if width > self.min_weight { MAX_WORK_FACTOR * graph_size } else { usize::MAX };
            if let Some(distances) = self.search_with_width(context, (source, target), width, budget)? {
                return Ok(distances);
            }
            width = self.min_weight.max(width / 64.0);
        }
    }

    fn search_with_width(
        &self,
        context: &Context,
        (source, target): (u32, Option<u32>),
        width: f64,
        budget: usize,
    ) -> Result<Option<Vec<f64>>> {
        let graph = &self.graph;
        // Non-negative floats order like their bit patterns.
        let distances: Vec<AtomicU64> = (0..graph.len()).map(|_| AtomicU64::new(f64::INFINITY.to_bits())).collect();
        let get_distance = |vertex: u32| f64::from_bits(distances[vertex as usize].load(Relaxed));
        distances[source as usize].store(0, Relaxed);
        let mut buckets = Buckets::new(width);
        buckets.push(source, 0.0);
        let (mut frontier, mut improved_entries, mut total_work, mut poller) =
            (Vec::new(), Vec::new(), 0, CancellationPoller::new(context));
        while buckets.take_next_bucket(&mut frontier) {
            if target.is_some_and(|target| buckets.get_bucket_index(get_distance(target)) < buckets.current_index) {
                break;
            }
            let stride = frontier.len().div_ceil(FRONTIER_SAMPLE_SIZE);
            let sampled_degrees =
                frontier.iter().step_by(stride).map(|&(vertex, _)| graph.get_degree(vertex as usize) + 1);
            let (task_count, mut work) = (stride * sampled_degrees.sum::<usize>() / (WORK_PER_TASK / 4), 0);
            if task_count > 1 {
                let task_results = map_tasks(
                    context,
                    &split_into_ranges(frontier.len(), frontier.len().div_ceil(task_count)),
                    |indices| {
                        let mut improved_entries = Vec::new();
                        (
                            self.relax_edges::<true>(&distances, &frontier[indices], &mut improved_entries),
                            improved_entries,
                        )
                    },
                )?;
                for (read_count, improved_entries) in task_results {
                    work += read_count;
                    improved_entries.into_iter().for_each(|(vertex, distance)| buckets.push(vertex, distance));
                }
            } else {
                work = self.relax_edges::<false>(&distances, &frontier, &mut improved_entries);
                improved_entries.drain(..).for_each(|(vertex, distance)| buckets.push(vertex, distance));
            }
            poller.record_work(work)?;
            total_work += work;
            if total_work > budget {
                return Ok(None);
            }
        }
        Ok(Some(distances.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect()))
    }

    /// Relaxes the edges of the `entries` that are not stale, and returns the number of edges read.
    /// If `SHARED`, other threads update `distances` concurrently.
    fn relax_edges<const SHARED: bool>(
        &self,
        distances: &[AtomicU64],
        entries: &[(u32, f64)],
        improved_entries: &mut Vec<(u32, f64)>,
    ) -> usize {
        let (mut current_entries, mut read_count) = ([(0, 0.0); PREFETCH_BATCH_SIZE], 0);
        for entries in entries.chunks(PREFETCH_BATCH_SIZE) {
            let mut current_count = 0;
            for &(vertex, distance) in entries {
                current_entries[current_count] = (vertex, distance);
                current_count += usize::from(distances[vertex as usize].load(Relaxed) == distance.to_bits());
            }
            self.graph.prefetch(current_entries[..current_count].iter().map(|&(vertex, _)| vertex));
            for &(vertex, distance) in &current_entries[..current_count] {
                read_count += self.graph.get_degree(vertex as usize);
                let mut relax_edge = |neighbor: u32, weight: f64| {
                    let (cell, new_bits) = (&distances[neighbor as usize], (distance + weight).to_bits());
                    if new_bits < cell.load(Relaxed) {
                        if !SHARED {
                            cell.store(new_bits, Relaxed);
                        } else if cell.fetch_min(new_bits, Relaxed) <= new_bits {
                            return;
                        }
                        improved_entries.push((neighbor, distance + weight));
                    }
                };
                let (targets, range) =
                    (self.graph.get_neighbors(vertex as usize), self.graph.get_row_range(vertex as usize));
                match &self.graph.weights {
                    Some(weights) => targets
                        .iter()
                        .zip(&weights[range])
                        .for_each(|(&neighbor, &weight)| relax_edge(neighbor, weight)),
                    None => targets.iter().for_each(|&neighbor| relax_edge(neighbor, 1.0)),
                }
            }
        }
        read_count
    }
}

/// Vertices with their tentative distances, by range of distance.
struct Buckets {
    inverse_width: f64,
    current_index: u64,
    /// A ring buffer that starts at the current bucket.
    near_buckets: Vec<Vec<(u32, f64)>>,
    near_count: usize,
    far_heap: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Buckets {
    fn new(width: f64) -> Self {
        let near_buckets = vec![Vec::new(); NEAR_BUCKET_COUNT];
        Self {
            inverse_width: width.recip().min(f64::MAX),
            current_index: 0,
            near_buckets,
            near_count: 0,
            far_heap: BinaryHeap::new(),
        }
    }

    #[inline]
    fn get_bucket_index(&self, distance: f64) -> u64 {
        (distance * self.inverse_width) as i64 as u64
    }

    #[inline]
    fn push(&mut self, vertex: u32, distance: f64) {
        let index = self.get_bucket_index(distance);
        if index - self.current_index < NEAR_BUCKET_COUNT as u64 {
            self.near_buckets[index as usize % NEAR_BUCKET_COUNT].push((vertex, distance));
            self.near_count += 1;
        } else {
            self.far_heap.push(Reverse((distance.to_bits(), vertex)));
        }
    }

    /// Moves the first non-empty bucket into `frontier`. Returns whether there was one.
    fn take_next_bucket(&mut self, frontier: &mut Vec<(u32, f64)>) -> bool {
        frontier.clear();
        loop {
            while let Some(&Reverse((bits, vertex))) = self.far_heap.peek() {
                let index = self.get_bucket_index(f64::from_bits(bits));
                if self.near_count == 0 {
                    self.current_index = index;
                } else if index > self.current_index {
                    break;
                }
                self.far_heap.pop();
                self.push(vertex, f64::from_bits(bits));
            }
            std::mem::swap(frontier, &mut self.near_buckets[self.current_index as usize % NEAR_BUCKET_COUNT]);
            if !frontier.is_empty() || self.near_count == 0 {
                self.near_count -= frontier.len();
                return !frontier.is_empty();
            }
            self.current_index += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn delta_stepping_matches_floyd_warshall() {
        for (mut test_graph, power) in generate_test_graphs(60).zip([1, 1, 5, 30].into_iter().cycle()) {
            test_graph
                .edges
                .iter_mut()
                .for_each(|edge| edge.2 = if power == 30 { (edge.2 * 4.0).exp2() } else { edge.2.powi(power) });
            let (delta_stepping, last_vertex) =
                (DeltaStepping::new(test_graph.build_outgoing(true)), test_graph.vertex_count - 1);
            let expected = &compute_all_distances(&delta_stepping.graph)[0];
            assert_eq!(
                &assert_thread_count_invariant(|context| delta_stepping.compute_distances(context, 0, None)),
                expected
            );
            let last_distance = assert_thread_count_invariant(|context| {
                Ok(delta_stepping.compute_distances(context, 0, Some(last_vertex as u32))?[last_vertex])
            });
            assert_eq!(last_distance, expected[last_vertex]);
        }
    }
}
