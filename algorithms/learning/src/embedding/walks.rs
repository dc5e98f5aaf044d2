//! Second-order random walks.
//!
//! After a step from t to v, a walk samples x with weight w(v, x) times 1/p if x = t, 1 if t has an arc to x, and 1/q
//! otherwise. It ends at a sink. Steps use rejection sampling, so no table grows with the square of a degree.

use oncilla_storage::Csr;

use crate::random::{Rng, iter_cumulative_sums, sample_weighted_index};

/// After this many rejections, computing the weight of every neighbor is faster.
const MAX_REJECTIONS: usize = 64;

pub(super) struct RandomWalker<'a> {
    graph: &'a Csr,
    /// The cumulative weights of each adjacency list, if the graph is weighted.
    cumulative_weights: Option<Vec<f64>>,
    return_bias: f64,
    outward_bias: f64,
}

impl<'a> RandomWalker<'a> {
    pub(super) fn new(graph: &'a Csr, p: f64, q: f64) -> Self {
        let iter_row_sums = |row| iter_cumulative_sums(graph.get_weighted_neighbors(row).map(|(_, weight)| weight));
        let cumulative_weights = graph.is_weighted().then(|| (0..graph.len()).flat_map(iter_row_sums).collect());
        Self { graph, cumulative_weights, return_bias: 1.0 / p, outward_bias: 1.0 / q }
    }

    pub(super) fn sample_walk(&self, rng: &mut Rng, start: u32, length: usize) -> Vec<u32> {
        let mut walk = Vec::with_capacity(length);
        let mut next_vertex = Some(start);
        while let Some(vertex) = next_vertex.filter(|_| walk.len() < length) {
            next_vertex = match walk.last() {
                Some(&previous_vertex) if (self.return_bias, self.outward_bias) != (1.0, 1.0) => {
                    self.sample_biased_step(rng, previous_vertex, vertex)
                }
                _ => self.sample_step(rng, vertex),
            };
            walk.push(vertex);
        }
        walk
    }

    fn sample_step(&self, rng: &mut Rng, vertex: u32) -> Option<u32> {
        let neighbors = self.graph.get_neighbors(vertex as usize);
        match self
            .cumulative_weights
            .as_ref()
            .map(|cumulative_weights| &cumulative_weights[self.graph.get_row_range(vertex as usize)])
        {
            None => rng.choice(neighbors).copied(),
            Some(cumulative_weights) => {
                (*cumulative_weights.last()? > 0.0).then(|| neighbors[sample_weighted_index(rng, cumulative_weights)])
            }
        }
    }

    fn sample_biased_step(&self, rng: &mut Rng, previous_vertex: u32, vertex: u32) -> Option<u32> {
        let previous_neighbors = self.graph.get_neighbors(previous_vertex as usize);
        let get_bias = |next_vertex: u32| match next_vertex {
            _ if next_vertex == previous_vertex => self.return_bias,
            _ if self.outward_bias == 1.0 || previous_neighbors.binary_search(&next_vertex).is_ok() => 1.0,
            _ => self.outward_bias,
        };
        let max_bias = self.return_bias.max(self.outward_bias).max(1.0);
        for _ in 0..MAX_REJECTIONS {
            let next_vertex = self.sample_step(rng, vertex)?;
            if rng.f64() * max_bias < get_bias(next_vertex) {
                return Some(next_vertex);
            }
        }
        let weights = self
            .graph
            .get_weighted_neighbors(vertex as usize)
            .map(|(next_vertex, weight)| weight * get_bias(next_vertex));
        Some(
            self.graph.get_neighbors(vertex as usize)
                [sample_weighted_index(rng, &iter_cumulative_sums(weights).collect::<Vec<_>>())],
        )
    }
}

#[cfg(test)]
mod tests {
    use oncilla_storage::Context;

    use super::*;
    use crate::random::create_rng;
    use crate::testing::build_directed_graph;

    #[test]
    fn step_frequencies_match_transition_probabilities() {
        // From 0 to 1, then back to 0, to 2 which 0 also reaches, or away to 3 or 4.
        let arcs = [(0, 1, 1.0), (0, 2, 1.0), (1, 0, 0.02), (1, 2, 3.0), (1, 3, 1.0), (1, 4, 2.0)];
        let graph = Csr::from_weighted_entries(&Context::default(), 5, &arcs).unwrap();
        for (p, q) in [(1.0, 1.0), (0.25, 4.0), (2.0, 0.5), (0.005, 1.0)] {
            let (walker, mut rng, mut observed_counts) = (RandomWalker::new(&graph, p, q), create_rng(3, 0), [0.0; 5]);
            let walks = (0..40_000).map(|_| walker.sample_walk(&mut rng, 0, 3));
            walks.filter(|walk| walk[1] == 1).for_each(|walk| observed_counts[walk[2] as usize] += 1.0);
            let weights = [(0, 0.02 / p), (2, 3.0), (3, 1.0 / q), (4, 2.0 / q)];
            let scale = observed_counts.iter().sum::<f64>() / weights.iter().map(|(_, weight)| weight).sum::<f64>();
            let chi_square: f64 =
                weights.iter().map(|&(x, w)| (observed_counts[x] - w * scale).powi(2) / (w * scale)).sum();
            assert!(chi_square < 16.3, "p = {p}, q = {q}: {chi_square}");
        }
    }

    #[test]
    fn walk_stops_at_sink() {
        let graph = build_directed_graph(3, &[(0, 1), (1, 2)]);
        assert_eq!(RandomWalker::new(&graph, 2.0, 0.5).sample_walk(&mut create_rng(0, 0), 0, 9), [0, 1, 2]);
    }
}
