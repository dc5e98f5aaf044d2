//! The map equation (Rosvall and Bergstrom, 2008): the code length per step of a random walk, given communities.
//!
//! With f(x) = x log₂ x, p a vertex's fraction of all out-weight, and P and q a community's total and exit fractions:
//! L = f(Σq) - 2 Σf(q) - Σf(p) + Σf(q + P).

use oncilla_storage::{Context, Result, bail_invalid};

use crate::parallel::map_rows;
use crate::view::{Csr, ParallelCsr};

/// Σq, Σf(q), Σf(p), Σf(q + P), and L. The labels in `communities` are below the vertex count.
pub(crate) fn compute_map_equation(context: &Context, graph: &Csr, communities: &[u32]) -> Result<[f64; 5]> {
    if graph.has_negative_weight() {
        bail_invalid!("The map equation cannot use a negative weight.");
    }
    let weights = map_rows(context, &graph.split_into_tasks(), |row| {
        let get_exit_indicator = |neighbor: u32| f64::from(communities[neighbor as usize] != communities[row]);
        graph.get_weighted_neighbors(row).fold([0.0; 2], |[total_weight, exit_weight], (neighbor, weight)| {
            [total_weight + weight, exit_weight + weight * get_exit_indicator(neighbor)]
        })
    })?;
    let (mut total_weights, mut exit_weights) = (vec![0.0; graph.len()], vec![0.0; graph.len()]);
    for (&community, [total_weight, exit_weight]) in communities.iter().zip(&weights) {
        total_weights[community as usize] += total_weight;
        exit_weights[community as usize] += exit_weight;
    }
    let weight_sum = total_weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    let compute_plogp =
        |weight: f64| if weight > 0.0 { weight / weight_sum * (weight / weight_sum).log2() } else { 0.0 };
    let exit_sum: f64 = exit_weights.iter().sum();
    let exit_term: f64 = exit_weights.iter().map(|&exit_weight| compute_plogp(exit_weight)).sum();
    let vertex_term: f64 = weights.iter().map(|&[total_weight, _]| compute_plogp(total_weight)).sum();
    let community_term: f64 = total_weights
        .iter()
        .zip(&exit_weights)
        .map(|(total_weight, exit_weight)| compute_plogp(total_weight + exit_weight))
        .sum();
    let code_length = compute_plogp(exit_sum) - 2.0 * exit_term - vertex_term + community_term;
    Ok([exit_sum / weight_sum, exit_term, vertex_term, community_term, code_length].map(|sum| sum + 0.0))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    /// The entropy of a codebook, times how often it is used.
    fn compute_weighted_entropy(frequencies: &[f64]) -> f64 {
        frequencies
            .iter()
            .filter(|&&frequency| frequency > 0.0)
            .map(|frequency| -frequency * (frequency / frequencies.iter().sum::<f64>()).log2())
            .sum()
    }

    #[test]
    fn map_equation_matches_codebook_entropy() {
        for test_graph in generate_test_graphs(20) {
            let (graph, labels) = (
                test_graph.build_outgoing(true),
                test_graph.generate_ranks().iter().map(|rank| rank % 3).collect_vec(),
            );
            let weight_sum = test_graph.edges.iter().map(|edge| edge.2).sum::<f64>().max(1.0);
            let sum_flow = |is_included: &dyn Fn(usize, usize) -> bool| {
                test_graph
                    .edges
                    .iter()
                    .filter(|edge| is_included(edge.0 as usize, edge.1 as usize))
                    .map(|edge| edge.2 / weight_sum)
                    .sum::<f64>()
            };
            let exit_flows =
                [0, 1, 2].map(|community| sum_flow(&|u, v| labels[u] == community && labels[v] != community));
            let compute_module_entropy = |community: usize| {
                let visit_flows =
                    labels.iter().positions(|&label| label as usize == community).map(|v| sum_flow(&|u, _| u == v));
                compute_weighted_entropy(&visit_flows.chain([exit_flows[community]]).collect_vec())
            };
            let actual = assert_thread_count_invariant(|context| compute_map_equation(context, &graph, &labels));
            assert_close(
                actual[4],
                compute_weighted_entropy(&exit_flows) + (0..3).map(compute_module_entropy).sum::<f64>(),
            );
        }
    }
}
