//! The edges and vertices whose removal adds a component (Hopcroft and Tarjan, 1973).

use oncilla_storage::{Context, Result};

use crate::kernels::NONE;
use crate::parallel::CancellationPoller;
use crate::view::Csr;

#[derive(Debug, PartialEq)]
pub(crate) struct BridgesAndArticulationPoints {
    /// For each vertex, its DFS parent if the edge to it is a bridge, and `NONE` otherwise.
    bridge_parents: Vec<u32>,
    pub(crate) is_articulation: Vec<bool>,
}

impl BridgesAndArticulationPoints {
    /// `graph` lists each edge at both endpoints. An edge with a parallel edge is not a bridge.
    pub(crate) fn new(context: &Context, graph: &Csr) -> Result<Self> {
        let (mut bridge_parents, mut is_articulation) = (vec![NONE; graph.len()], vec![false; graph.len()]);
        let (mut discovery_times, mut time, mut poller) =
            (vec![NONE; graph.len()], 0, CancellationPoller::new(context));
        // The vertex, the earliest discovery time that its subtree reaches, and its remaining neighbors.
        let mut call_stack: Vec<(u32, u32, &[u32])> = Vec::new();
        for root in 0..graph.len() as u32 {
            let (mut next_vertex, mut subtree_count) = ((discovery_times[root as usize] == NONE).then_some(root), 0);
            loop {
                if let Some(vertex) = next_vertex.take() {
                    (discovery_times[vertex as usize], time) = (time, time + 1);
                    call_stack.push((vertex, NONE, graph.get_neighbors(vertex as usize)));
                    poller.record_work(graph.get_degree(vertex as usize))?;
                }
                let parent = call_stack.len().checked_sub(2).map(|parent_index| call_stack[parent_index].0);
                let Some((vertex, low_link, remaining_neighbors)) = call_stack.last_mut() else { break };
                while let Some(&neighbor) = remaining_neighbors.split_off_first() {
                    if discovery_times[neighbor as usize] == NONE {
                        next_vertex = Some(neighbor);
                        break;
                    } else if Some(neighbor) != parent || remaining_neighbors.first() == Some(&neighbor) {
                        *low_link = discovery_times[neighbor as usize].min(*low_link);
                    }
                }
                if next_vertex.is_some() {
                    continue;
                }
                let (vertex, low_link) = (*vertex, *low_link);
                call_stack.pop();
                let Some((parent, parent_low_link, _)) = call_stack.last_mut() else { break };
                *parent_low_link = low_link.min(*parent_low_link);
                subtree_count += usize::from(*parent == root);
                is_articulation[*parent as usize] |=
                    low_link >= discovery_times[*parent as usize] && (*parent != root || subtree_count > 1);
                if low_link > discovery_times[*parent as usize] {
                    bridge_parents[vertex as usize] = *parent;
                }
            }
        }
        Ok(Self { bridge_parents, is_articulation })
    }

    pub(crate) fn is_bridge(&self, a: u32, b: u32) -> bool {
        self.bridge_parents[a as usize] == b || self.bridge_parents[b as usize] == a
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{TestGraph, assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    fn count_components(test_graph: &TestGraph) -> usize {
        let distances = compute_all_distances(&test_graph.build_undirected(false));
        distances.iter().map(|row| row.iter().position(|hops| hops.is_finite())).unique().count()
    }

    #[test]
    fn bridges_and_articulation_points_match_brute_force() {
        for test_graph in generate_test_graphs(12) {
            let (graph, component_count) = (test_graph.build_undirected(false), count_components(&test_graph));
            let result = assert_thread_count_invariant(|context| BridgesAndArticulationPoints::new(context, &graph));
            for (index, &(u, v, _)) in test_graph.edges.iter().enumerate() {
                let mut reduced_graph = test_graph.clone();
                reduced_graph.edges.remove(index);
                assert_eq!(result.is_bridge(u, v), count_components(&reduced_graph) > component_count);
            }
            for vertex in 0..test_graph.vertex_count as u32 {
                let mut reduced_graph = test_graph.clone();
                reduced_graph.edges.retain(|edge| edge.0 != vertex && edge.1 != vertex);
                assert_eq!(
                    result.is_articulation[vertex as usize],
                    count_components(&reduced_graph) > component_count + 1
                );
            }
        }
    }
}
