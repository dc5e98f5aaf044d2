//! Maximum flow and a minimum cut between two vertices (Dinic, 1970).

use oncilla_storage::{Context, Result, bail_invalid};

use crate::kernels::NONE;
use crate::parallel::CancellationPoller;
use crate::view::Csr;
use crate::view::edge_list::WeightedEdge;
use crate::view::vertex_id_map::invert_permutation;

#[derive(Debug, PartialEq)]
pub(crate) struct Flow {
    pub(crate) value: f64,
    /// The flow on each edge; negative if it runs backward on a bidirectional edge.
    pub(crate) edge_flows: Vec<f64>,
    /// Whether each vertex can still be reached from the source: the source's side of a minimum cut.
    pub(crate) source_side: Vec<bool>,
}

/// Each edge as an arc and its reverse, grouped by tail.
struct ResidualNetwork {
    arcs: Csr,
    reverse_arcs: Vec<u32>,
    residual_capacities: Vec<f64>,
    /// The hops from each vertex to the sink, over arcs with residual capacity.
    levels: Vec<u32>,
}

/// Weights are capacities. `is_bidirectional(edge_index)` tells whether an edge has its capacity in both directions.
pub(crate) fn compute_max_flow(
    context: &Context,
    vertex_count: usize,
    (edges, is_bidirectional): (&[WeightedEdge], impl Fn(usize) -> bool),
    [source, sink]: [u32; 2],
) -> Result<Flow> {
    if source == sink {
        bail_invalid!("The two vertices must differ.");
    }
    if edges.iter().any(|edge| edge.weight < 0.0) {
        bail_invalid!("A capacity cannot be negative.");
    }
    if edges.len() >= NONE as usize / 2 {
        bail_invalid!("A flow runs on fewer than {} edges.", NONE / 2);
    }
    context.reserve_for::<[u64; 6]>(edges.len())?;
    let tails: Vec<u32> = edges.iter().flat_map(|edge| [edge.from, edge.to]).collect();
    let mut arcs = Csr::from_labels(&tails, vertex_count);
    let (arc_ids, arc_positions) =
        (arcs.targets.iter().map(|&arc_id| arc_id as usize), invert_permutation(&arcs.targets));
    let get_capacity = |arc_id: usize| {
        if arc_id.is_multiple_of(2) || is_bidirectional(arc_id / 2) { edges[arc_id / 2].weight } else { 0.0 }
    };
    let (residual_capacities, reverse_arcs) =
        arc_ids.clone().map(|arc_id| (get_capacity(arc_id), arc_positions[arc_id ^ 1])).unzip();
    arcs.targets = arc_ids.map(|arc_id| tails[arc_id ^ 1]).collect();
    let (mut network, mut total_flow, mut poller) = (
        ResidualNetwork { arcs, reverse_arcs, residual_capacities, levels: Vec::new() },
        0.0,
        CancellationPoller::new(context),
    );
    while network.assign_levels([sink, source], true, &mut poller)? {
        total_flow += network.push_blocking_flow([source, sink], &mut poller)?;
    }
    network.assign_levels([source, sink], false, &mut poller)?;
    let edge_flows = (0..edges.len())
        .map(|edge| network.residual_capacities[arc_positions[2 * edge + 1] as usize] - get_capacity(2 * edge + 1));
    Ok(Flow {
        value: total_flow,
        edge_flows: edge_flows.collect(),
        source_side: network.levels.iter().map(|&level| level != NONE).collect(),
    })
}

impl ResidualNetwork {
    /// Sets the levels by a forward or backward BFS over the residual arcs. Returns whether it reached `target`.
    fn assign_levels(
        &mut self,
        [start, target]: [u32; 2],
        is_backward: bool,
        poller: &mut CancellationPoller<'_>,
    ) -> Result<bool> {
        self.levels = vec![NONE; self.arcs.len()];
        self.levels[start as usize] = 0;
        let (mut queue, mut queue_head) = (vec![start], 0);
        while let Some(&vertex) = queue.get(queue_head).filter(|_| self.levels[target as usize] == NONE) {
            for arc in self.arcs.get_row_range(vertex as usize) {
                let neighbor = self.arcs.targets[arc];
                let get_traversed_arc = || if is_backward { self.reverse_arcs[arc] as usize } else { arc };
                if self.levels[neighbor as usize] == NONE && self.residual_capacities[get_traversed_arc()] > 0.0 {
                    self.levels[neighbor as usize] = self.levels[vertex as usize] + 1;
                    queue.push(neighbor);
                }
            }
            poller.record_work(self.arcs.get_degree(vertex as usize))?;
            queue_head += 1;
        }
        Ok(self.levels[target as usize] != NONE)
    }

    /// Saturates every path of the level graph. Returns the added flow.
    fn push_blocking_flow(&mut self, [source, sink]: [u32; 2], poller: &mut CancellationPoller<'_>) -> Result<f64> {
        let (mut next_arcs, mut path, mut total_flow) = (self.arcs.offsets.clone(), Vec::<usize>::new(), 0.0);
        loop {
            let vertex = path.last().map_or(source, |&arc| self.arcs.targets[arc]) as usize;
            if vertex == sink as usize {
                let bottleneck = path.iter().map(|&arc| self.residual_capacities[arc]).fold(f64::INFINITY, f64::min);
                for &arc in &path {
                    self.residual_capacities[arc] -= bottleneck;
                    self.residual_capacities[self.reverse_arcs[arc] as usize] += bottleneck;
                }
                total_flow += bottleneck;
                poller.record_work(path.len())?;
                path.truncate(path.iter().take_while(|&&arc| self.residual_capacities[arc] > 0.0).count());
                continue;
            }
            let is_admissible = |&arc: &usize| self.levels[self.arcs.targets[arc] as usize] == self.levels[vertex] - 1;
            match (next_arcs[vertex]..self.arcs.offsets[vertex + 1])
                .find(|arc| self.residual_capacities[*arc] > 0.0 && is_admissible(arc))
            {
                Some(arc) => {
                    next_arcs[vertex] = arc;
                    path.push(arc);
                }
                None if path.pop().is_some() => self.levels[vertex] = NONE,
                None => return Ok(total_flow),
            }
            poller.record_work(8)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn max_flow_is_feasible_and_equals_min_cut() {
        for test_graph in generate_test_graphs(9).filter(|test_graph| test_graph.vertex_count > 1) {
            let (edges, is_bidirectional) = (test_graph.to_weighted_edges(), |index: usize| index.is_multiple_of(3));
            let flow = assert_thread_count_invariant(|context| {
                compute_max_flow(context, test_graph.vertex_count, (&edges, is_bidirectional), [0, 1])
            });
            let compute_cut_capacity = |is_on_source_side: &dyn Fn(u32) -> bool| -> f64 {
                let crosses_cut = |index, edge: &WeightedEdge| {
                    is_on_source_side(edge.from) != is_on_source_side(edge.to)
                        && (is_on_source_side(edge.from) || is_bidirectional(index))
                };
                edges
                    .iter()
                    .enumerate()
                    .filter(|(index, edge)| crosses_cut(*index, edge))
                    .map(|(_, edge)| edge.weight)
                    .sum()
            };
            let cuts = (0..1 << test_graph.vertex_count)
                .filter(|mask| mask & 3 == 1)
                .map(|mask| compute_cut_capacity(&|v| mask >> v & 1 == 1));
            assert_eq!(flow.value, cuts.fold(f64::INFINITY, f64::min));
            assert_eq!(flow.value, compute_cut_capacity(&|vertex| flow.source_side[vertex as usize]));
            let mut excess = vec![0.0; test_graph.vertex_count];
            for (index, (edge, &edge_flow)) in edges.iter().zip(&flow.edge_flows).enumerate() {
                assert!(edge_flow.abs() <= edge.weight && (edge_flow >= 0.0 || is_bidirectional(index)));
                excess[edge.from as usize] -= edge_flow;
                excess[edge.to as usize] += edge_flow;
            }
            assert_eq!(excess[1], flow.value);
            assert!(excess[2..].iter().all(|&excess| excess == 0.0));
        }
    }
}
