//! The shortest path between two vertices, at a cost proportional to the subgraph between them.
//!
//! Dijkstra's search runs from both endpoints (Pohl, 1971) until no shorter path can exist. The forward search then
//! continues alone, through the vertices that the backward search has shown to lie on a shortest path. Every distance
//! is thus summed from the source, and is rounded as in a single-source search. No weight may be negative.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use oncilla_storage::{Context, Result};

use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// Covers the difference between two orders of summing the weights of a path.
const ROUNDING_MARGIN: f64 = 1.0 + 1e-6;
const FORWARD: usize = 0;
const BACKWARD: usize = 1;

/// The distances from the source and to the target of the vertices that either search has visited.
pub(crate) struct BidirectionalDistances(HashMap<u32, [f64; 2]>);

impl BidirectionalDistances {
    /// Searches the outgoing and the incoming lists. Returns `None` after reading more than `budget` entries.
    pub(crate) fn search_between(
        context: &Context,
        graphs: [&Csr; 2],
        endpoints: [u32; 2],
        budget: usize,
    ) -> Result<Option<Self>> {
        let (mut distances_by_vertex, mut read_counts, mut poller) =
            (HashMap::default(), [0, 0], CancellationPoller::new(context));
        for side in [FORWARD, BACKWARD] {
            distances_by_vertex.entry(endpoints[side]).or_insert([f64::INFINITY; 2])[side] = 0.0;
        }
        // Non-negative floats order like their bit patterns.
        let mut heaps = endpoints.map(|endpoint| BinaryHeap::from([Reverse((0, endpoint))]));
        // An upper bound on the weight of a shortest path.
        let mut bound = if endpoints[0] == endpoints[1] { 0.0 } else { f64::MAX };
        loop {
            let get_radius =
                |side: usize| heaps[side].peek().map_or(f64::INFINITY, |heap_entry| f64::from_bits(heap_entry.0.0));
            let radii = [FORWARD, BACKWARD].map(get_radius);
            let side = usize::from(radii[0] + radii[1] <= bound && read_counts[BACKWARD] < read_counts[FORWARD]);
            let Some(Reverse((_, vertex))) = heaps[side].pop().filter(|_| radii[side] <= bound) else {
                return Ok(Some(Self(distances_by_vertex)));
            };
            // A vertex that the other search has not settled is at least that search's radius from its endpoint.
            let (distance, opposite_radius, distances) = (radii[side], radii[1 - side], distances_by_vertex[&vertex]);
            if distances[side] < distance || distance + distances[1 - side].min(opposite_radius) > bound {
                continue;
            }
            read_counts[side] += graphs[side].get_degree(vertex as usize) + 1;
            if read_counts[FORWARD] + read_counts[BACKWARD] > budget {
                return Ok(None);
            }
            for (neighbor, weight) in graphs[side].get_weighted_neighbors(vertex as usize) {
                let new_distance = distance + weight;
                let distances = match distances_by_vertex.entry(neighbor) {
                    Entry::Vacant(_) if new_distance + opposite_radius > bound => continue,
                    entry => entry.or_insert([f64::INFINITY; 2]),
                };
                if new_distance < distances[side] {
                    distances[side] = new_distance;
                    bound = bound.min((new_distance + distances[1 - side]) * ROUNDING_MARGIN);
                    heaps[side].push(Reverse((new_distance.to_bits(), neighbor)));
                }
            }
            poller.record_work(graphs[side].get_degree(vertex as usize))?;
        }
    }

    /// The distance from the source: exact on shortest paths, and an upper bound elsewhere.
    pub(crate) fn get_distance(&self, vertex: u32) -> f64 {
        self.0.get(&vertex).map_or(f64::INFINITY, |distances| distances[FORWARD])
    }
}

/// The shortest path with the fewest edges, ties broken by the `ranks` of predecessors; empty if there is none.
/// `get_distance` returns distances from the source: exact on shortest paths, and upper bounds elsewhere.
pub(crate) fn trace_path(
    context: &Context,
    incoming: &Csr,
    [source, target]: [u32; 2],
    get_distance: impl Fn(u32) -> f64,
    ranks: &[u32],
) -> Result<Vec<u32>> {
    if get_distance(target).is_infinite() {
        return Ok(Vec::new());
    }
    // The edges of shortest paths that lead one hop closer to the target, by increasing hops from it.
    let (mut hops, mut queue, mut tight_edges) = (HashMap::from_iter([(target, 0_u32)]), vec![target], Vec::new());
    let (mut queue_head, mut poller) = (0, CancellationPoller::new(context));
    while let Some(&vertex) = queue.get(queue_head).filter(|&&vertex| vertex != source) {
        let (vertex_distance, next_hop_count) = (get_distance(vertex), hops[&vertex] + 1);
        let is_tight = |&(predecessor, weight): &(u32, f64)| {
            weight <= vertex_distance && get_distance(predecessor) + weight == vertex_distance
        };
        for (predecessor, _) in incoming.get_weighted_neighbors(vertex as usize).filter(is_tight) {
            let predecessor_hops = hops.entry(predecessor).or_insert_with(|| {
                queue.push(predecessor);
                next_hop_count
            });
            tight_edges.extend((*predecessor_hops == next_hop_count).then_some((predecessor, vertex)));
        }
        poller.record_work(incoming.get_degree(vertex as usize))?;
        queue_head += 1;
    }
    let mut parents = HashMap::from_iter([(source, source)]);
    for (predecessor, vertex) in tight_edges.into_iter().rev() {
        if parents.contains_key(&predecessor) {
            let parent = parents.entry(vertex).or_insert(predecessor);
            *parent = std::cmp::min_by_key(*parent, predecessor, |&candidate| ranks[candidate as usize]);
        }
    }
    let mut path: Vec<u32> = std::iter::successors(Some(target), |v| (*v != source).then(|| parents[v])).collect();
    path.reverse();
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::super::delta_stepping::DeltaStepping;
    use super::*;
    use crate::kernels::paths::tree::ShortestPathTree;
    use crate::testing::generate_test_graphs;

    #[test]
    fn bidirectional_search_matches_full_search() {
        let context = &Context::default();
        for (mut test_graph, scale) in generate_test_graphs(60).zip([1.0, 0.1, 0.0, 1.0 / 3.0].into_iter().cycle()) {
            test_graph.edges.iter_mut().for_each(|edge| edge.2 *= scale);
            let (graphs, ranks) =
                ([&test_graph.build_outgoing(true), &test_graph.build_incoming(true)], test_graph.generate_ranks());
            let delta_stepping = DeltaStepping::new(test_graph.build_outgoing(true));
            let full_distances = delta_stepping.compute_distances(context, 0, None).unwrap();
            let tree = ShortestPathTree::new(context, graphs[0], 0, &full_distances, &ranks).unwrap();
            for target in 0..test_graph.vertex_count as u32 {
                let tree_path = tree
                    .trace_to_source(target)
                    .into_iter()
                    .rev()
                    .filter(|_| full_distances[target as usize].is_finite());
                let expected: Vec<u32> = tree_path.collect();
                let bidirectional_distances =
                    BidirectionalDistances::search_between(context, graphs, [0, target], usize::MAX).unwrap().unwrap();
                assert_eq!(bidirectional_distances.get_distance(target), full_distances[target as usize]);
                assert_eq!(
                    trace_path(context, graphs[1], [0, target], |v| bidirectional_distances.get_distance(v), &ranks)
                        .unwrap(),
                    expected
                );
                let partial_distances = delta_stepping.compute_distances(context, 0, Some(target)).unwrap();
                assert_eq!(
                    trace_path(context, graphs[1], [0, target], |v| partial_distances[v as usize], &ranks).unwrap(),
                    expected
                );
            }
        }
    }

    #[test]
    fn bidirectional_search_stays_local_and_respects_budget() {
        let chain = crate::testing::TestGraph { vertex_count: 100, edges: (0..99).map(|v| (v, v + 1, 1.0)).collect() };
        let graph = chain.build_undirected(true);
        let search_to_target = |target| {
            BidirectionalDistances::search_between(&Context::default(), [&graph; 2], [50, target], 40).unwrap()
        };
        assert_eq!(
            search_to_target(53).map(|bidirectional_distances| bidirectional_distances.get_distance(53)),
            Some(3.0)
        );
        assert!(search_to_target(90).is_none());
    }
}
