//! Persistence (Exoo, 1982): the fewest edges whose removal raises the diameter or disconnects the graph.
//!
//! For k = 1, 2, … and each pair of vertices, the search takes a path no longer than the diameter and tries removing
//! each of its edges. The edge connectivity bounds k.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::diameter::compute_diameter;
use crate::kernels::NONE;
use crate::kernels::community::min_cut::find_min_cut;
use crate::view::Csr;

/// Returns 0 if the simple undirected `graph` is disconnected or has no edge.
pub(crate) fn compute_persistence(context: &Context, graph: &Csr) -> Result<usize> {
    let (diameter @ 1.., true) = compute_diameter(context, graph)? else { return Ok(0) };
    let connectivity = find_min_cut(context, graph)?.0 as usize;
    let pairs: Vec<[u32; 2]> = (0..graph.len() as u32).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
    for removal_count in 1..connectivity {
        let attempts = pairs.par_iter().map(|&endpoints| {
            RemovalSearch { context, graph, diameter, endpoints }.can_separate(&mut Vec::new(), removal_count)
        });
        if attempts.find_any(|attempt| attempt != &Ok(false)).transpose()?.is_some() {
            return Ok(removal_count);
        }
    }
    Ok(connectivity)
}

struct RemovalSearch<'a> {
    context: &'a Context,
    graph: &'a Csr,
    diameter: usize,
    endpoints: [u32; 2],
}

impl RemovalSearch<'_> {
    /// The edges of a shortest path between the endpoints that avoids `removed_edges`, unless it exceeds the diameter.
    fn find_short_path(&self, removed_edges: &[[u32; 2]]) -> Option<Vec<[u32; 2]>> {
        let normalize_edge = |a: u32, b: u32| [a.min(b), a.max(b)];
        let ([start, target], mut parents) = (self.endpoints, vec![NONE; self.graph.len()]);
        let (mut queue, mut queue_head) = (vec![(start, 0)], 0);
        parents[start as usize] = start;
        while parents[target as usize] == NONE {
            let &(vertex, hops) = queue.get(queue_head).filter(|&&(_, hops)| hops < self.diameter)?;
            for &neighbor in self.graph.get_neighbors(vertex as usize) {
                if parents[neighbor as usize] == NONE && !removed_edges.contains(&normalize_edge(vertex, neighbor)) {
                    parents[neighbor as usize] = vertex;
                    queue.push((neighbor, hops + 1));
                }
            }
            queue_head += 1;
        }
        let reverse_path = std::iter::successors(Some(target), |&vertex| Some(parents[vertex as usize]));
        Some(
            reverse_path
                .take_while(|&vertex| vertex != start)
                .map(|vertex| normalize_edge(vertex, parents[vertex as usize]))
                .collect(),
        )
    }

    /// Whether removing `removal_budget` edges besides `removed_edges` can put the endpoints beyond the diameter.
    fn can_separate(&self, removed_edges: &mut Vec<[u32; 2]>, removal_budget: usize) -> Result<bool> {
        self.context.check_limits()?;
        let Some(path) = self.find_short_path(removed_edges) else { return Ok(true) };
        // Edge-disjoint short paths each need a separate removal.
        let mut used_edges = [&removed_edges[..], &path].concat();
        if (0..removal_budget)
            .all(|_| self.find_short_path(&used_edges).map(|other_path| used_edges.extend(other_path)).is_some())
        {
            return Ok(false);
        }
        for edge in path {
            removed_edges.push(edge);
            if self.can_separate(removed_edges, removal_budget - 1)? {
                return Ok(true);
            }
            removed_edges.pop();
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{TestGraph, assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn persistence_matches_brute_force() {
        for test_graph in generate_test_graphs(7).filter(|test_graph| test_graph.vertex_count > 1) {
            let graph = test_graph.build_simple();
            let get_diameter = |test_graph: &TestGraph| {
                compute_all_distances(&test_graph.build_simple()).concat().into_iter().fold(0.0, f64::max)
            };
            let mut edge_sets = graph.entries().filter(|(u, v)| u < v).powerset();
            let increases_diameter = |edge_set: &Vec<(u32, u32)>| {
                let new_diameter = get_diameter(
                    &edge_set
                        .iter()
                        .fold(test_graph.clone(), |reduced_graph, &(u, v)| reduced_graph.without_edges_between(u, v)),
                );
                new_diameter.is_infinite() || new_diameter > get_diameter(&test_graph)
            };
            assert_eq!(
                assert_thread_count_invariant(|context| compute_persistence(context, &graph)),
                edge_sets.find(increases_diameter).unwrap().len()
            );
        }
    }

    #[test]
    fn hypercube_persistence_is_dimension_minus_one() {
        for dimension_count in [3, 4] {
            let edges = itertools::iproduct!(0..1 << dimension_count, 0..dimension_count)
                .map(|(v, bit)| (v, v ^ 1 << bit, 1.0));
            let cube = TestGraph { vertex_count: 1 << dimension_count, edges: edges.collect() }.build_simple();
            assert_eq!(compute_persistence(&Context::default(), &cube).unwrap(), dimension_count - 1);
        }
    }
}
