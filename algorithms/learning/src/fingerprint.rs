//! The topological fingerprint of a simple undirected graph (Bonner et al., 2016).
//!
//! Index 8f + s holds statistic s of vertex feature f. The last six values describe the whole graph.

use itertools::{Itertools, izip};
use oncilla_storage::{Context, Result};

/// The number of values in a fingerprint.
pub const FINGERPRINT_LENGTH: usize = 54;

const VERTEX_FEATURES: [&str; 6] =
    ["degree", "clustering", "neighbour_degree", "neighbour_clustering", "pagerank", "eigenvector"];
const STATISTICS: [&str; 8] = ["median", "mean", "deviation", "skewness", "kurtosis", "variance", "maximum", "minimum"];
const GLOBAL_FEATURES: [&str; 6] =
    ["edges", "vertices", "maximum_degree", "global_clustering", "components", "triangles"];

const DAMPING: f64 = 0.85;
const MAX_ITERATIONS: usize = 1000;
/// Iteration stops once a centrality changes by less than this, summed over the vertices.
const CONVERGENCE_TOLERANCE: f64 = 1e-10;
const EDGES_PER_CHECK: usize = 1 << 20;

/// The name of each fingerprint value, in order.
pub fn iter_feature_names() -> impl Iterator<Item = String> {
    let vertex_feature_names = VERTEX_FEATURES
        .iter()
        .cartesian_product(STATISTICS)
        .map(|(feature, statistic)| format!("{feature}_{statistic}"));
    vertex_feature_names.chain(GLOBAL_FEATURES.map(String::from))
}

/// `edges` lists each edge once. `triangle_counts` has one entry per vertex, and is non-empty.
pub fn compute_fingerprint(
    context: &Context,
    edges: &[(u32, u32)],
    triangle_counts: &[u64],
    component_count: usize,
) -> Result<Vec<f64>> {
    let vertex_count = triangle_counts.len();
    context.reserve_for::<[f64; 10]>(vertex_count)?;
    let sum_neighbors = |values: &[f64]| {
        let mut sums = vec![0.0; vertex_count];
        add_neighbor_values(context, edges, values, &mut sums).map(|()| sums)
    };
    let degrees = sum_neighbors(&vec![1.0; vertex_count])?;
    let wedges = degrees.iter().map(|degree| degree * (degree - 1.0) / 2.0).collect_vec();
    let clustering = izip!(triangle_counts, &wedges)
        .map(|(&triangle_count, wedge_count)| triangle_count as f64 / wedge_count.max(1.0))
        .collect_vec();
    let average_neighbors = |values: &[f64]| -> Result<Vec<f64>> {
        Ok(izip!(sum_neighbors(values)?, &degrees).map(|(sum, degree)| sum / degree.max(1.0)).collect())
    };
    let (ranks, eigenvector) = rayon::join(
        || compute_pagerank(context, edges, &degrees),
        || compute_eigenvector_centrality(context, edges, vertex_count),
    );
    let corner_count = triangle_counts.iter().sum::<u64>() as f64;
    let global_features = [
        edges.len() as f64,
        vertex_count as f64,
        degrees.iter().copied().fold(0.0, f64::max),
        corner_count / wedges.iter().sum::<f64>().max(1.0),
        component_count as f64,
        corner_count / 3.0,
    ];
    let [neighbor_degrees, neighbor_clustering] = [average_neighbors(&degrees)?, average_neighbors(&clustering)?];
    let features = [degrees, clustering, neighbor_degrees, neighbor_clustering, ranks?, eigenvector?];
    Ok(features.into_iter().flat_map(compute_statistics).chain(global_features).collect())
}

/// The Canberra distance, in which 0 / 0 counts as 0.
pub fn compute_canberra_distance(a: &[f64], b: &[f64]) -> f64 {
    izip!(a, b).map(|(a, b)| if a == b { 0.0 } else { (a - b).abs() / (a.abs() + b.abs()) }).sum()
}

/// An edge list has no short inner loops, which makes it several times faster than adjacency lists here.
fn add_neighbor_values(context: &Context, edges: &[(u32, u32)], values: &[f64], sums: &mut [f64]) -> Result<()> {
    for edges in edges.chunks(EDGES_PER_CHECK) {
        context.check_limits()?;
        for &(u, v) in edges {
            sums[u as usize] += values[v as usize];
            sums[v as usize] += values[u as usize];
        }
    }
    Ok(())
}

/// Calls `run_iteration`, starting from a constant vector, until it converges.
fn iterate_until_converged(
    vertex_count: usize,
    initial_value: f64,
    mut run_iteration: impl FnMut(&[f64], &mut [f64]) -> Result<()>,
) -> Result<Vec<f64>> {
    let (mut values, mut next_values) = (vec![initial_value; vertex_count], vec![0.0; vertex_count]);
    for _ in 0..MAX_ITERATIONS {
        run_iteration(&values, &mut next_values)?;
        std::mem::swap(&mut values, &mut next_values);
        // The sum stops early once it exceeds the tolerance, which saves most iterations a full pass.
        let add_change = |sum: f64, (new, old): (&f64, &f64)| {
            Some(sum + (new - old).abs()).filter(|&sum| sum < CONVERGENCE_TOLERANCE)
        };
        if izip!(&values, &next_values).try_fold(0.0, add_change).is_some() {
            break;
        }
    }
    Ok(values)
}

/// Sums to 1. The library's PageRank works in 32 bits, which is too coarse for a kurtosis.
fn compute_pagerank(context: &Context, edges: &[(u32, u32)], degrees: &[f64]) -> Result<Vec<f64>> {
    let (vertex_count, mut contributions) = (degrees.len() as f64, vec![0.0; degrees.len()]);
    let isolated_vertices = degrees.iter().positions(|&degree| degree == 0.0).collect_vec();
    iterate_until_converged(degrees.len(), 1.0 / vertex_count, |ranks, next_values| {
        izip!(&mut contributions, ranks, degrees)
            .for_each(|(contribution, rank, degree)| *contribution = DAMPING * rank / degree.max(1.0));
        next_values.fill(
            (1.0 - DAMPING + DAMPING * isolated_vertices.iter().map(|&vertex| ranks[vertex]).sum::<f64>())
                / vertex_count,
        );
        add_neighbor_values(context, edges, &contributions, next_values)
    })
}

/// The result has unit norm. Iterating with A + I stops a bipartite graph from oscillating.
fn compute_eigenvector_centrality(context: &Context, edges: &[(u32, u32)], vertex_count: usize) -> Result<Vec<f64>> {
    iterate_until_converged(vertex_count, (vertex_count as f64).sqrt().recip(), |values, next_values| {
        next_values.copy_from_slice(values);
        add_neighbor_values(context, edges, values, next_values)?;
        let mut next_values = ndarray::aview_mut1(next_values);
        next_values *= next_values.dot(&next_values).sqrt().recip();
        Ok(())
    })
}

fn compute_statistics(mut values: Vec<f64>) -> [f64; 8] {
    let value_count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / value_count;
    let [second_moment, third_moment, fourth_moment] =
        [2, 3, 4].map(|power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / value_count);
    let (skewness, kurtosis) = match second_moment.sqrt() > 1e-9 * mean.abs() {
        true => (third_moment / second_moment.powf(1.5), fourth_moment / second_moment.powi(2) - 3.0),
        false => (0.0, 0.0),
    };
    let [minimum, lower_median, upper_median, maximum] =
        [0, (values.len() - 1) / 2, values.len() / 2, values.len() - 1]
            .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    [
        lower_median.midpoint(upper_median),
        mean,
        second_moment.sqrt(),
        skewness,
        kurtosis,
        second_moment * value_count / (value_count - 1.0).max(1.0),
        maximum,
        minimum,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn star_fingerprint_matches_closed_forms() {
        let values = compute_fingerprint(&Context::default(), &[(0, 1), (0, 2), (0, 3), (0, 4)], &[0; 5], 1).unwrap();
        let expected = [
            ("degree_median", 1.0),
            ("degree_mean", 1.6),
            ("degree_deviation", 1.2),
            ("degree_skewness", 1.5),
            ("degree_kurtosis", 0.25),
            ("degree_variance", 1.8),
            ("clustering_kurtosis", 0.0),
            ("neighbour_degree_mean", 3.4),
            ("pagerank_maximum", 0.03 * (1.0 + 4.0 * DAMPING) / (1.0 - DAMPING * DAMPING)),
            ("eigenvector_maximum", 0.5_f64.sqrt()),
            ("eigenvector_minimum", 0.125_f64.sqrt()),
            ("maximum_degree", 4.0),
        ];
        for (name, value) in expected {
            assert!(
                (values[iter_feature_names().position(|candidate| candidate == name).unwrap()] - value).abs() < 1e-9,
                "{name}"
            );
        }
    }

    #[test]
    fn single_vertex_fingerprint_is_finite() {
        let values = compute_fingerprint(&Context::default(), &[], &[0], 1).unwrap();
        assert!(values.len() == FINGERPRINT_LENGTH && values.iter().all(|value| value.is_finite()));
        assert_eq!(
            (compute_canberra_distance(&values, &values), compute_canberra_distance(&[1.0, 0.0], &[3.0, -2.0])),
            (0.0, 1.5)
        );
    }
}
