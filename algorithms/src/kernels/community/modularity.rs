//! Modularity (Newman and Girvan, 2004).
//!
//! Q = Σ over communities of inner / m - γ (volume / 2m)², where m is the total weight. A self-loop adds its weight to
//! its vertex's volume twice. Q is 0 when m is.

use oncilla_storage::{Context, Result, bail_invalid};

use crate::parallel::{map_rows, map_tasks};
use crate::view::{Csr, ParallelCsr};

fn check_weights(graph: &Csr) -> Result<()> {
    if graph.has_negative_weight() {
        bail_invalid!("Modularity cannot use a negative weight.");
    }
    Ok(())
}

/// The total weight at each vertex. `graph` lists each edge at both endpoints and each self-loop once.
pub(super) fn compute_volumes(context: &Context, graph: &Csr) -> Result<Vec<f64>> {
    check_weights(graph)?;
    map_rows(context, &graph.split_into_tasks(), |row| sum_vertex_weights(graph, row, |_| false)[0])
}

/// The volume of vertex `row`, and the weight of its edges to neighbors up to `row` that satisfy `is_inside`.
#[inline]
fn sum_vertex_weights(graph: &Csr, row: usize, is_inside: impl Fn(u32) -> bool) -> [f64; 2] {
    let lower_neighbors = graph.get_neighbors(row).iter().copied().take_while(|&neighbor| neighbor as usize <= row);
    let get_indicators = |neighbor: u32| [neighbor as usize == row, is_inside(neighbor)].map(u32::from);
    let Some(weights) = graph.weights.as_ref().map(|all_weights| &all_weights[graph.get_row_range(row)]) else {
        let [loop_count, inner_count] = lower_neighbors
            .map(get_indicators)
            .fold([0; 2], |sums, increments| [sums[0] + increments[0], sums[1] + increments[1]]);
        return [(graph.get_degree(row) + loop_count as usize) as f64, inner_count.into()];
    };
    let mut sums = [weights.iter().sum(), 0.0];
    for (indicators, weight) in lower_neighbors.map(get_indicators).zip(weights) {
        sums = [0, 1].map(|i| sums[i] + weight * f64::from(indicators[i]));
    }
    sums
}

/// The modularity of the partition `communities`, whose labels are below the vertex count.
pub(crate) fn compute_modularity(context: &Context, graph: &Csr, communities: &[u32], resolution: f64) -> Result<f64> {
    check_weights(graph)?;
    let task_sums = map_tasks(context, &graph.split_into_tasks(), |rows| {
        let sum_row =
            |row| sum_vertex_weights(graph, row, |neighbor| communities[neighbor as usize] == communities[row]);
        rows.map(sum_row).collect::<Vec<_>>()
    })?;
    let (mut community_volumes, mut inner_weight) = (vec![0.0; graph.len()], 0.0);
    for ([volume, vertex_inner_weight], &community) in task_sums.iter().flatten().zip(communities) {
        community_volumes[community as usize] += volume;
        inner_weight += vertex_inner_weight;
    }
    let total_volume: f64 = community_volumes.iter().sum();
    let expected_fraction: f64 = community_volumes
        .iter()
        .filter(|&&community_volume| community_volume > 0.0)
        .map(|community_volume| (community_volume / total_volume).powi(2))
        .sum();
    Ok(if total_volume > 0.0 { 2.0 * inner_weight / total_volume - resolution * expected_fraction } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn modularity_matches_pairwise_sum() {
        for (mut test_graph, is_weighted) in generate_test_graphs(20).zip([true, false].into_iter().cycle()) {
            test_graph.edges.iter_mut().filter(|_| !is_weighted).for_each(|edge| edge.2 = 1.0);
            let (matrix, vertices) = (test_graph.to_weight_matrix(), 0..test_graph.vertex_count);
            let get_weight = |u: usize, v: usize| matrix[u][v] + matrix[v][u];
            let get_volume = |u| vertices.clone().map(|v| get_weight(u, v)).sum::<f64>();
            let total_volume: f64 = vertices.clone().map(get_volume).sum::<f64>().max(f64::MIN_POSITIVE);
            let communities = test_graph.generate_ranks().iter().map(|rank| rank % 3).collect_vec();
            let pairs =
                iproduct!(vertices.clone(), vertices.clone()).filter(|&(u, v)| communities[u] == communities[v]);
            let expected =
                pairs.map(|(u, v)| get_weight(u, v) - 0.7 * get_volume(u) * get_volume(v) / total_volume).sum::<f64>()
                    / total_volume;
            let graph = test_graph.build_undirected(is_weighted);
            assert_close(
                assert_thread_count_invariant(|context| compute_modularity(context, &graph, &communities, 0.7)),
                expected,
            );
        }
    }
}
