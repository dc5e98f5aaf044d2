//! All simple paths between two vertices, and all simple cycles, up to a length.
//!
//! Both are sequences of vertices, so parallel edges do not multiply them. A depth-first search enters only vertices
//! from which the target is within the remaining length.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use oncilla_storage::{Context, Result, bail_invalid};

use crate::kernels::NONE;
use crate::parallel::{CancellationPoller, ScratchPool, WORK_PER_TASK, split_into_ranges};
use crate::view::Csr;

/// The maximum total number of vertices in the listed paths or cycles.
pub(crate) const MAX_LISTED_VERTICES: usize = 20_000_000;

struct PathEnumerator<'a> {
    graphs: [&'a Csr; 2],
    /// The hop count from each vertex to the target, where it is known.
    hops: Vec<u32>,
    visited_vertices: Vec<u32>,
    is_on_path: Vec<bool>,
    poller: CancellationPoller<'a>,
}

impl<'a> PathEnumerator<'a> {
    fn new(context: &'a Context, graphs: [&'a Csr; 2]) -> Self {
        let (hops, is_on_path) = (vec![NONE; graphs[0].len()], vec![false; graphs[0].len()]);
        Self { graphs, hops, visited_vertices: Vec::new(), is_on_path, poller: CancellationPoller::new(context) }
    }

    /// Finds the vertices within `radius` hops of `target_vertex`. Returns a lower bound on the hops of the others.
    fn compute_target_distances(
        &mut self,
        target_vertex: u32,
        radius: usize,
        is_allowed: impl Fn(u32) -> bool,
    ) -> Result<usize> {
        self.visited_vertices.drain(..).for_each(|vertex| self.hops[vertex as usize] = NONE);
        self.hops[target_vertex as usize] = 0;
        self.visited_vertices.push(target_vertex);
        let mut queue_head = 0;
        while let Some(&vertex) = self.visited_vertices.get(queue_head) {
            let hops = self.hops[vertex as usize];
            if hops as usize >= radius {
                return Ok(radius + 1);
            }
            for &predecessor in self.graphs[1].get_neighbors(vertex as usize) {
                if self.hops[predecessor as usize] == NONE && is_allowed(predecessor) {
                    self.hops[predecessor as usize] = hops + 1;
                    self.visited_vertices.push(predecessor);
                }
            }
            self.poller.record_work(self.graphs[1].get_degree(vertex as usize))?;
            queue_head += 1;
        }
        Ok(usize::MAX)
    }

    /// Calls `visit_path` on each simple path of allowed vertices from `start` to an in-neighbor of `target_vertex`.
    fn enumerate_paths(
        &mut self,
        [start, target_vertex]: [u32; 2],
        max_length: usize,
        is_allowed: impl Fn(u32) -> bool,
        mut visit_path: impl FnMut(&[u32]) -> Result<()>,
    ) -> Result<()> {
        let (graph, min_unvisited_hops) =
            (self.graphs[0], self.compute_target_distances(target_vertex, max_length / 2, &is_allowed)?);
        let (mut path, mut neighbor_stack) = (vec![start], vec![graph.get_neighbors(start as usize)]);
        self.is_on_path[start as usize] = true;
        while let Some(remaining_neighbors) = neighbor_stack.last_mut().filter(|_| max_length > 0) {
            let Some(&neighbor) = remaining_neighbors.split_off_first() else {
                neighbor_stack.pop();
                path.pop().into_iter().for_each(|vertex| self.is_on_path[vertex as usize] = false);
                continue;
            };
            if remaining_neighbors.first() == Some(&neighbor) {
                continue;
            }
            let hops = Some(self.hops[neighbor as usize])
                .filter(|&hops| hops != NONE)
                .map_or(min_unvisited_hops, |hops| hops as usize);
            if neighbor == target_vertex {
                visit_path(&path)?;
            } else if hops <= max_length - path.len() && !self.is_on_path[neighbor as usize] && is_allowed(neighbor) {
                let is_last = path.len() + 1 == max_length;
                path.push(neighbor);
                self.is_on_path[neighbor as usize] = true;
                neighbor_stack.push(if is_last {
                    std::slice::from_ref(&target_vertex)
                } else {
                    graph.get_neighbors(neighbor as usize)
                });
            }
            self.poller.record_work(1)?;
        }
        self.is_on_path[start as usize] = false;
        Ok(())
    }
}

fn record_listed_path(listed_count: &AtomicUsize, path: &[u32], alternative: &str) -> Result<()> {
    if listed_count.fetch_add(path.len(), Relaxed) > MAX_LISTED_VERTICES {
        bail_invalid!(
            "The result would list more than {MAX_LISTED_VERTICES} vertices. Lower depth, or use {alternative}."
        );
    }
    Ok(())
}

/// Sorts by length, then by the `ranks` of the vertices.
fn sort_paths(mut paths: Vec<Vec<u32>>, ranks: &[u32]) -> Vec<Vec<u32>> {
    let get_rank = |&vertex: &u32| ranks[vertex as usize];
    paths.sort_unstable_by(|a, b| {
        a.len().cmp(&b.len()).then_with(|| a.iter().map(get_rank).cmp(b.iter().map(get_rank)))
    });
    paths
}

/// The simple paths of at most `max_length` edges, sorted. `graphs` are the outgoing and the incoming lists.
pub(crate) fn find_simple_paths(
    context: &Context,
    graphs: [&Csr; 2],
    [source, target]: [u32; 2],
    max_length: usize,
    ranks: &[u32],
) -> Result<Vec<Vec<u32>>> {
    if source == target {
        return Ok(vec![vec![source]]);
    }
    let (mut paths, listed_count) = (Vec::new(), AtomicUsize::new(0));
    PathEnumerator::new(context, graphs).enumerate_paths(
        [source, target],
        max_length,
        |_| true,
        |path| {
            paths.push([path, &[target]].concat());
            record_listed_path(&listed_count, path, "shortest_ss_no_wt")
        },
    )?;
    Ok(sort_paths(paths, ranks))
}

/// The input of a cycle search.
pub(crate) struct CycleSearch<'a> {
    /// The outgoing and the incoming lists.
    pub(crate) graphs: [&'a Csr; 2],
    /// The edges that can be traversed in both directions. No cycle uses one twice, or is counted once per direction.
    pub(crate) bidirectional_edges: &'a Csr,
    /// A cycle begins at its vertex of minimum rank.
    pub(crate) ranks: &'a [u32],
    /// The maximum number of edges in a cycle.
    pub(crate) max_length: usize,
}

impl CycleSearch<'_> {
    pub(crate) fn count_cycles(&self, context: &Context) -> Result<usize> {
        let counts = self.fold_cycles(context, |cycle_count: &mut usize, _| {
            *cycle_count += 1;
            Ok(())
        })?;
        Ok(counts.into_iter().sum())
    }

    pub(crate) fn list_cycles(&self, context: &Context) -> Result<Vec<Vec<u32>>> {
        let listed_count = AtomicUsize::new(0);
        let lists = self.fold_cycles(context, |cycles: &mut Vec<Vec<u32>>, cycle| {
            cycles.push(cycle.to_vec());
            record_listed_path(&listed_count, cycle, "cycle_detection_count")
        })?;
        Ok(sort_paths(lists.into_iter().flatten().collect(), self.ranks))
    }

    fn fold_cycles<T: Default + Send>(
        &self,
        context: &Context,
        add_cycle: impl Fn(&mut T, &[u32]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let tasks = split_into_ranges(self.ranks.len(), WORK_PER_TASK.isqrt());
        ScratchPool::new(|| PathEnumerator::new(context, self.graphs)).map_rows(context, &tasks, |enumerator, start| {
            let (mut result, has_higher_rank) =
                (T::default(), |vertex: u32| self.ranks[vertex as usize] > self.ranks[start]);
            let visit_cycle =
                |cycle: &[u32]| if self.is_canonical_cycle(cycle) { add_cycle(&mut result, cycle) } else { Ok(()) };
            enumerator.enumerate_paths([start as u32; 2], self.max_length, has_higher_rank, visit_cycle)?;
            Ok(result)
        })
    }

    fn is_canonical_cycle(&self, cycle: &[u32]) -> bool {
        let is_bidirectional = |from, to| !self.bidirectional_edges.find_entries(from, to).is_empty();
        match *cycle {
            [a, b] => {
                !is_bidirectional(a, b)
                    || self.graphs[0].find_entries(a, b).len() + self.graphs[0].find_entries(b, a).len() > 2
            }
            [first, second, .., last] if self.ranks[second as usize] > self.ranks[last as usize] => {
                !(is_bidirectional(last, first) && cycle.windows(2).all(|edge| is_bidirectional(edge[0], edge[1])))
            }
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs, has_edge};

    /// Every simple path of at most `max_vertex_count` vertices, sorted.
    fn enumerate_all_paths(graph: &Csr, max_vertex_count: usize, ranks: &[u32]) -> Vec<Vec<u32>> {
        let sequences = (1..=max_vertex_count).flat_map(|length| (0..graph.len() as u32).permutations(length));
        let paths =
            sequences.filter(|path| path.windows(2).all(|edge| has_edge(graph, edge[0] as usize, edge[1] as usize)));
        paths.sorted_by_key(|path| (path.len(), path.iter().map(|&v| ranks[v as usize]).collect_vec())).collect()
    }

    #[test]
    fn simple_paths_match_brute_force() {
        for (test_graph, max_length) in generate_test_graphs(7).zip((0..5).cycle()) {
            let (graphs, ranks) =
                ([&test_graph.build_outgoing(false), &test_graph.build_incoming(false)], test_graph.generate_ranks());
            let (mut expected, last_vertex) =
                (enumerate_all_paths(graphs[0], max_length + 1, &ranks), test_graph.vertex_count as u32 - 1);
            expected.retain(|path| path[0] == 0 && path[path.len() - 1] == last_vertex);
            assert_eq!(
                assert_thread_count_invariant(|context| find_simple_paths(
                    context,
                    graphs,
                    [0, last_vertex],
                    max_length,
                    &ranks
                )),
                expected
            );
        }
    }

    #[test]
    fn cycles_match_brute_force() {
        for (case, test_graph) in generate_test_graphs(7).enumerate() {
            let (max_length, is_directed, ranks) = (case % 5 + 1, case % 2 == 0, &test_graph.generate_ranks());
            let (empty_graph, undirected_graph) =
                (crate::testing::build_csr(test_graph.vertex_count, &[], false), test_graph.build_undirected(false));
            let arcs = [&test_graph.build_outgoing(false), &test_graph.build_incoming(false)];
            let (graphs, bidirectional_edges) =
                if is_directed { (arcs, &empty_graph) } else { ([&undirected_graph; 2], &undirected_graph) };
            let mut expected = enumerate_all_paths(graphs[0], max_length, ranks);
            expected.retain(|path| {
                let (get_rank, last_index) = (|index: usize| ranks[path[index] as usize], path.len() - 1);
                let closing_edge_count =
                    graphs[0].get_neighbors(path[last_index] as usize).iter().filter(|&&v| v == path[0]).count();
                let is_first = (0..=last_index).all(|index| get_rank(0) <= get_rank(index));
                is_first
                    && closing_edge_count > usize::from(!is_directed && last_index == 1)
                    && (is_directed || last_index < 2 || get_rank(1) < get_rank(last_index))
            });
            let cycle_search = CycleSearch { graphs, bidirectional_edges, ranks, max_length };
            assert_eq!(assert_thread_count_invariant(|context| cycle_search.count_cycles(context)), expected.len());
            assert_eq!(assert_thread_count_invariant(|context| cycle_search.list_cycles(context)), expected);
        }
    }
}
