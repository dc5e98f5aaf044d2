//! Clusters of points, by Lloyd's algorithm (1982). An empty cluster keeps its centroid, and ties go to the first.

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use crate::parallel::{map_rows, partition_by_cost};

/// Rounding could otherwise keep two assignments alternating forever.
const MAX_ITERATIONS: usize = 1000;

#[derive(Debug, PartialEq)]
pub(crate) struct Clusters {
    pub(crate) centroids: Vec<Vec<f64>>,
    /// Each point's cluster, and its distance from that cluster's centroid.
    pub(crate) assignments: Vec<(usize, f64)>,
    /// How far each centroid moved in the last iteration.
    pub(crate) shifts: Vec<f64>,
}

fn compute_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

fn assign_points(context: &Context, points: &[Vec<f64>], centroids: &[Vec<f64>]) -> Result<Vec<(usize, f64)>> {
    map_rows(context, &partition_by_cost(points.len(), |point| points[point].len() * centroids.len()), |point| {
        let distances = centroids.iter().map(|centroid| compute_distance(&points[point], centroid)).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    })
}

/// Initializes farthest-first from the first point, or by k-means++ if there is a `seed`. `points` is non-empty.
fn initialize_centroids(context: &Context, points: &[Vec<f64>], k: usize, seed: Option<u64>) -> Result<Vec<Vec<f64>>> {
    let mut rng = seed.map(fastrand::Rng::with_seed);
    let mut centroids = vec![points[rng.as_mut().map_or(0, |rng| rng.usize(..points.len()))].clone()];
    let mut min_squared_distances = vec![f64::INFINITY; points.len()];
    while centroids.len() < k {
        let last_centroid_distances = assign_points(context, points, &centroids[centroids.len() - 1..])?;
        min_squared_distances.iter_mut().zip(last_centroid_distances).for_each(|(squared_distance, (_, distance))| {
            *squared_distance = squared_distance.min(distance * distance)
        });
        let next_index = match &mut rng {
            None => min_squared_distances.iter().position_min_by(|a, b| b.total_cmp(a)),
            Some(rng) => {
                let mut remaining_weight = rng.f64() * min_squared_distances.iter().sum::<f64>();
                min_squared_distances.iter().position(|squared_distance| {
                    remaining_weight -= squared_distance;
                    remaining_weight < 0.0
                })
            }
        };
        centroids.push(points[next_index.unwrap_or(0)].clone());
    }
    Ok(centroids)
}

/// Stops once the total centroid shift of an iteration is at most `max_change`. Points have equal dimensions.
pub(crate) fn run_k_means(
    context: &Context,
    points: &[Vec<f64>],
    k: usize,
    max_change: f64,
    seed: Option<u64>,
) -> Result<Clusters> {
    let (mut centroids, mut shifts) = (initialize_centroids(context, points, k, seed)?, vec![0.0; k]);
    let mut assignments = assign_points(context, points, &centroids)?;
    for _ in 0..MAX_ITERATIONS {
        let (mut sums, mut sizes) = (vec![vec![0.0; points[0].len()]; k], vec![0.0; k]);
        for (point, &(cluster, _)) in points.iter().zip(&assignments) {
            sums[cluster].iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
            sizes[cluster] += 1.0;
        }
        shifts.fill(0.0);
        for cluster in (0..k).filter(|&cluster| sizes[cluster] > 0.0) {
            let mean = sums[cluster].iter().map(|sum| sum / sizes[cluster]).collect_vec();
            shifts[cluster] = compute_distance(&mean, &centroids[cluster]);
            centroids[cluster] = mean;
        }
        assignments = assign_points(context, points, &centroids)?;
        if compute_distance(&shifts, &vec![0.0; k]) <= max_change {
            break;
        }
    }
    Ok(Clusters { centroids, assignments, shifts })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn k_means_converges_to_means_of_nearest_points() {
        for (case, points) in generate_test_graphs(12).map(|test_graph| test_graph.to_weight_matrix()).enumerate() {
            let (k, seed) = (case % 4 + 1, (case % 3 == 0).then_some(5));
            let Clusters { centroids, assignments, .. } =
                assert_thread_count_invariant(|context| run_k_means(context, &points, k, 0.0, seed));
            for (point, &(cluster, _)) in points.iter().zip(&assignments) {
                assert!(centroids.iter().all(|other_centroid| compute_distance(point, &centroids[cluster])
                    <= compute_distance(point, other_centroid)));
                let cluster_points = assignments.iter().positions(|assignment| assignment.0 == cluster).collect_vec();
                for (axis, &x) in centroids[cluster].iter().enumerate() {
                    assert_close(
                        x,
                        cluster_points.iter().map(|&point_index| points[point_index][axis]).sum::<f64>()
                            / cluster_points.len() as f64,
                    );
                }
            }
        }
    }
}
