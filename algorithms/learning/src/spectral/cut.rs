//! Conductance: the weight of the arcs that cross a cut in one direction, over the smaller volume of its two sides.

use itertools::Itertools;
use oncilla_storage::Csr;

use super::{Vector, compute_degrees, sort_indices};

/// The conductance of a set of vertices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conductance {
    /// Computed from the arcs that leave the set.
    pub outgoing: f64,
    /// Computed from the arcs that enter the set.
    pub incoming: f64,
}

/// The conductance of the vertex set that `is_member` marks; `None` if either side has no arc.
pub fn compute_conductance(graph: &Csr, is_member: &[bool]) -> Option<Conductance> {
    let (mut side_weights, mut volumes) = ([[0.0; 2]; 2], [0.0_f64; 2]);
    for (u, v, weight) in graph.weighted_entries() {
        let [from, to] = [u, v].map(|endpoint| usize::from(is_member[endpoint as usize]));
        side_weights[from][to] += weight;
        volumes[from] += weight;
        volumes[to] += weight;
    }
    let min_volume = volumes[0].min(volumes[1]);
    (min_volume > 0.0)
        .then(|| Conductance { outgoing: side_weights[1][0] / min_volume, incoming: side_weights[0][1] / min_volume })
}

/// The minimum conductance of any prefix cut in the order of `values`, and the side whose outgoing conductance it is.
pub(super) fn find_sweep_cut(graph: &Csr, values: &Vector) -> (f64, Vec<u32>) {
    let (order, degrees) = (sort_indices(values), compute_degrees(graph));
    let mut ranks = vec![0; order.len()];
    order.iter().enumerate().for_each(|(index, &vertex)| ranks[vertex as usize] = index);
    // How the weight that crosses forward, and backward, changes as the cut passes each vertex.
    let mut crossing_deltas = vec![[0.0; 2]; order.len()];
    for (u, v, weight) in graph.weighted_entries() {
        let (from, to) = (ranks[u as usize], ranks[v as usize]);
        crossing_deltas[from.min(to)][usize::from(from > to)] += weight;
        crossing_deltas[from.max(to)][usize::from(from > to)] -= weight;
    }
    let (mut crossing_weights, mut volume, total_volume) = ([0.0_f64; 2], 0.0_f64, degrees.sum());
    let mut best_cut = (f64::MAX, &order[..1]);
    for index in 0..order.len() - 1 {
        volume += degrees[order[index] as usize];
        for (direction, side) in <[_; 2]>::from(order.split_at(index + 1)).into_iter().enumerate() {
            crossing_weights[direction] += crossing_deltas[index][direction];
            let conductance = crossing_weights[direction].max(0.0) / volume.min(total_volume - volume);
            if conductance < best_cut.0 {
                best_cut = (conductance, side);
            }
        }
    }
    (best_cut.0, best_cut.1.iter().copied().sorted_unstable().collect())
}
