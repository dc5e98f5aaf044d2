//! Embeddings by fast random projection (Chen et al., 2019).
//!
//! R(u) has entries ±√s with probability 1 / 2s each, times (outdeg(u) / m)^β. E₀(v) sums, over the edges u → v, the
//! edge's weighted slice of R(u). Eᵢ(v) is Eᵢ₋₁(v) + Σ Eᵢ₋₁(u), scaled to length 1. The result is the mean of wᵢ Eᵢ.

use std::ops::Range;

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::kernels::mix_hash;
use crate::parallel::{partition_by_cost, split_by_offsets};
use crate::view::Csr;

/// The edges that write to one slice of the embedding.
pub(crate) struct EmbeddingSlice<'a> {
    pub(crate) incoming: &'a Csr,
    pub(crate) dimensions: Range<usize>,
    pub(crate) weight: f32,
}

pub(crate) struct RandomProjection<'a> {
    /// All edges of all slices.
    pub(crate) incoming: &'a Csr,
    pub(crate) slices: &'a [EmbeddingSlice<'a>],
    /// The seed of each vertex's random vector.
    pub(crate) seeds: &'a [u64],
    /// At least 1.
    pub(crate) dimension: usize,
    pub(crate) sparsity: u64,
    pub(crate) beta: f64,
    pub(crate) weights: &'a [f32],
}

impl RandomProjection<'_> {
    /// Returns the embeddings in row-major order.
    pub(crate) fn compute_embeddings(&self, context: &Context) -> Result<Vec<f32>> {
        context.reserve_for::<[f32; 3]>(self.seeds.len() * self.dimension)?;
        let mut degrees = vec![0_u32; self.seeds.len()];
        self.incoming.targets.iter().for_each(|&source| degrees[source as usize] += 1);
        // Normalization in each iteration cancels any common factor, so only the ratios of degrees matter.
        let clamp_degree = |&degree: &u32| f64::from(degree.max(1));
        let max_magnitude = degrees.iter().map(|degree| clamp_degree(degree).powf(self.beta)).fold(0.0, f64::max);
        let random_vectors = self.build_vectors(context, |row, vector| {
            let magnitude = (clamp_degree(&degrees[row]).powf(self.beta) / max_magnitude) as f32;
            for (entry, axis) in vector.iter_mut().zip(0..) {
                *entry = [magnitude, -magnitude]
                    .get((mix_hash(self.seeds[row], axis) % (2 * self.sparsity)) as usize)
                    .copied()
                    .unwrap_or(0.0);
            }
        })?;
        let mut level = self.build_vectors(context, |row, vector| {
            for EmbeddingSlice { incoming, dimensions, weight } in self.slices {
                for &source in incoming.get_neighbors(row) {
                    add_scaled(
                        &mut vector[dimensions.clone()],
                        *weight,
                        &self.get_vector(&random_vectors, source)[dimensions.clone()],
                    );
                }
            }
        })?;
        let mut embeddings = random_vectors;
        embeddings.fill(0.0);
        for weight in self.weights {
            level = self.build_vectors(context, |row, vector| {
                let sources = self.incoming.get_neighbors(row).iter().copied().chain([row as u32]);
                sources.for_each(|source| add_scaled(vector, 1.0, self.get_vector(&level, source)));
                let norm = vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
                vector.iter_mut().take_while(|_| norm > 0.0).for_each(|x| *x = (f64::from(*x) / norm) as f32);
            })?;
            add_scaled(&mut embeddings, weight / self.weights.len() as f32, &level);
        }
        Ok(embeddings)
    }

    fn get_vector<'v>(&self, vectors: &'v [f32], row: u32) -> &'v [f32] {
        &vectors[row as usize * self.dimension..][..self.dimension]
    }

    /// Builds one vector per vertex by calling `fill_vector` on a zeroed vector.
    fn build_vectors(&self, context: &Context, fill_vector: impl Fn(usize, &mut [f32]) + Sync) -> Result<Vec<f32>> {
        let tasks =
            partition_by_cost(self.seeds.len(), |row| (self.incoming.get_degree(row) + 1) * self.dimension / 16);
        let mut vectors = vec![0.0; self.seeds.len() * self.dimension];
        let task_slices = split_by_offsets(&mut vectors, tasks.iter().map(|rows| rows.end * self.dimension));
        (tasks, task_slices).into_par_iter().try_for_each(|(rows, task_vectors)| {
            rows.zip(task_vectors.chunks_mut(self.dimension)).for_each(|(row, vector)| fill_vector(row, vector));
            context.check_limits()
        })?;
        Ok(vectors)
    }
}

#[inline]
fn add_scaled(sum: &mut [f32], weight: f32, vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += weight * x);
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn fast_rp_matches_definition() {
        for test_graph in generate_test_graphs(12) {
            let (incoming, seeds) =
                (&test_graph.build_incoming(false), &(0..test_graph.vertex_count as u64).collect_vec());
            let slices = &[EmbeddingSlice { incoming, dimensions: 4..32, weight: 2.0 }];
            let projection = RandomProjection {
                incoming,
                slices,
                seeds,
                dimension: 32,
                sparsity: 2,
                beta: -1.0,
                weights: &[1.0, 3.0],
            };
            let propagate_vectors = |from: &[Vec<f64>], mut to: Vec<Vec<f64>>| {
                for (&(u, v, _), axis) in test_graph.edges.iter().cartesian_product(0..32) {
                    to[v as usize][axis] += from[u as usize][axis];
                }
                to
            };
            let random_vectors = seeds.iter().map(|&u| {
                let degree_fraction = test_graph.edges.iter().filter(|edge| u64::from(edge.0) == u).count() as f64
                    / test_graph.edges.len() as f64;
                let get_sign =
                    |axis| if axis < 4 { 0.0 } else { [1.0, -1.0, 0.0, 0.0][mix_hash(u, axis) as usize % 4] };
                (0..32).map(|axis| 2.0 * 2_f64.sqrt() * get_sign(axis) / degree_fraction).collect_vec()
            });
            let run_iteration = |level: &Vec<Vec<f64>>| {
                let compute_norm = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt().max(1e-9);
                propagate_vectors(level, level.clone())
                    .iter()
                    .map(|v| v.iter().map(|x| x / compute_norm(v)).collect_vec())
                    .collect_vec()
            };
            let first_level = run_iteration(&propagate_vectors(
                &random_vectors.collect_vec(),
                vec![vec![0.0; 32]; test_graph.vertex_count],
            ));
            let expected = first_level
                .concat()
                .into_iter()
                .zip(run_iteration(&first_level).concat())
                .map(|(a, b)| (a + 3.0 * b) / 2.0);
            let actual = assert_thread_count_invariant(|context| projection.compute_embeddings(context));
            assert!(
                actual
                    .into_iter()
                    .zip_eq(expected)
                    .all(|(actual, expected)| (f64::from(actual) - expected).abs() < 1e-5)
            );
        }
    }
}
