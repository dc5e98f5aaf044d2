//! Skip-gram with negative sampling (Mikolov et al., 2013), one walk at a time.
//!
//! All pairs of one window share their negatives (Ji et al., 2016), and a walk reuses each negative a few times. The
//! vectors of a walk then fit the processor's cache, and a window's update is three small matrix products.

use itertools::{Itertools, izip};
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::Node2VecOptions;
use crate::random::{Rng, sample_weighted_index};
use crate::run_vectorized;

/// Sums run in this many lanes whatever the processor, so its vector width does not change them.
pub(super) const LANES: usize = 32;
const WINDOWS_PER_NEGATIVE: usize = 4;
/// A vertex that many walks of a batch touch moves by this many times their mean update; their sum would overshoot.
const MAX_SUMMED_UPDATES: f32 = 2.0;
/// A window's pairs are updated at once, and overshoot together if their vectors are long and similar, as in a tiny
/// component. A step is clipped so that it changes a score by at most about this much.
const MAX_SCORE_CHANGE: f32 = 8.0;
const WINDOWS_PER_CHECK: usize = 128;
const UPDATES_PER_TASK: usize = 2048;

/// One block of a vector. Aligned, because a load that straddles two cache lines costs double.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f32; LANES]);

impl Lanes {
    #[inline(always)]
    fn add_scaled(&mut self, factor: f32, term: &Self) {
        for lane in 0..LANES {
            self.0[lane] += factor * term.0[lane];
        }
    }
}

/// Vectors in row-major order, each padded with zeros to whole blocks.
pub(super) struct EmbeddingMatrix {
    width: usize,
    values: Vec<Lanes>,
}

impl EmbeddingMatrix {
    pub(super) fn zeros(row_count: usize, dimension: usize) -> Self {
        let width = dimension.div_ceil(LANES);
        Self { width, values: vec![Lanes([0.0; LANES]); row_count * width] }
    }

    pub(super) fn iter_values_mut(&mut self, row: usize) -> impl Iterator<Item = &mut f32> {
        self.get_row_mut(row).iter_mut().flat_map(|lanes| &mut lanes.0)
    }

    #[inline(always)]
    fn get_row(&self, row: usize) -> &[Lanes] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline(always)]
    fn get_row_mut(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.values[row * self.width..][..self.width]
    }

    /// Adds the updates of one batch. Each task owns a range of rows.
    pub(super) fn merge_updates(&mut self, local_updates: &[&LocalEmbeddings]) {
        let task_count =
            local_updates.iter().map(|local_update| local_update.vertices.len()).sum::<usize>() / UPDATES_PER_TASK + 1;
        let (width, rows_per_task) = (self.width, (self.values.len() / self.width).div_ceil(task_count));
        self.values.par_chunks_mut(rows_per_task * width).enumerate().for_each(|(task, values)| {
            let first_row = task * rows_per_task;
            let updates = local_updates.iter().flat_map(|local_update| {
                let [from, to] = [first_row, first_row + rows_per_task]
                    .map(|end| local_update.vertices.partition_point(|&v| (v as usize) < end));
                (from..to)
                    .map(|row| (local_update.vertices[row] as usize - first_row, local_update.vectors.get_row(row)))
            });
            for updates in updates.sorted_by_key(|&(row, _)| row).as_slice().chunk_by(|a, b| a.0 == b.0) {
                let scale = (MAX_SUMMED_UPDATES / updates.len() as f32).min(1.0);
                for &(row, update) in updates {
                    izip!(&mut values[row * width..], update).for_each(|(sum, term)| sum.add_scaled(scale, term));
                }
            }
        });
    }
}

/// One walk's private copy of the vectors that it touches, and afterward its deltas to them.
pub(super) struct LocalEmbeddings {
    /// Sorted.
    vertices: Vec<u32>,
    vectors: EmbeddingMatrix,
}

impl LocalEmbeddings {
    /// Copies the vectors of `requested_vertices`, and returns the local row of each.
    fn copy_rows(&mut self, shared_matrix: &EmbeddingMatrix, requested_vertices: &[u32]) -> Vec<usize> {
        self.vertices.clear();
        self.vectors.values.clear();
        let mut rows = vec![0; requested_vertices.len()];
        for key in
            requested_vertices.iter().zip(0..).map(|(&vertex, index)| u64::from(vertex) << 32 | index).sorted_unstable()
        {
            let vertex = (key >> 32) as u32;
            if self.vertices.last() != Some(&vertex) {
                self.vertices.push(vertex);
                self.vectors.values.extend_from_slice(shared_matrix.get_row(vertex as usize));
            }
            rows[key as u32 as usize] = self.vertices.len() - 1;
        }
        rows
    }

    fn convert_to_deltas(&mut self, shared_matrix: &EmbeddingMatrix) {
        for (row, &vertex) in self.vertices.iter().enumerate() {
            izip!(self.vectors.get_row_mut(row), shared_matrix.get_row(vertex as usize))
                .for_each(|(new_value, old_value)| new_value.add_scaled(-1.0, old_value));
        }
    }
}

/// The partial dot product and the step of each pair of a window.
type WindowScratch = (Vec<[f32; 8]>, Vec<f32>);

/// Embedding updates from one random walk.
pub(super) struct WalkGradient {
    pub(super) inputs: LocalEmbeddings,
    pub(super) outputs: LocalEmbeddings,
}

impl WalkGradient {
    pub(super) fn new(dimension: usize) -> Self {
        let create_local_embeddings =
            || LocalEmbeddings { vertices: Vec::new(), vectors: EmbeddingMatrix::zeros(0, dimension) };
        Self { inputs: create_local_embeddings(), outputs: create_local_embeddings() }
    }

    pub(super) fn train_walk(
        &mut self,
        context: &Context,
        [inputs, outputs]: [&EmbeddingMatrix; 2],
        walk: &[u32],
        noise_distribution: &[f64],
        (options, learning_rate): (&Node2VecOptions, f32),
        rng: &mut Rng,
    ) -> Result<()> {
        let negative_count = options.negative_sample_count * walk.len().div_ceil(WINDOWS_PER_NEGATIVE);
        let output_vertices = walk
            .iter()
            .copied()
            .chain((0..negative_count).map(|_| sample_weighted_index(rng, noise_distribution) as u32))
            .collect_vec();
        let (input_rows, output_rows) =
            (self.inputs.copy_rows(inputs, walk), self.outputs.copy_rows(outputs, &output_vertices));
        let (centers, negatives) = output_rows.split_at(walk.len());
        let (mut sources, mut targets, mut scratch) = (Vec::new(), Vec::new(), Default::default());
        for ((index, &center), negatives) in
            centers.iter().enumerate().zip(negatives.chunks(options.negative_sample_count).cycle())
        {
            if index % WINDOWS_PER_CHECK == 0 {
                context.check_limits()?;
            }
            let window_radius = rng.usize(1..=options.window_size);
            sources.clear();
            sources.extend(&input_rows[index.saturating_sub(window_radius)..index]);
            sources.extend(&input_rows[index + 1..walk.len().min(index + 1 + window_radius)]);
            targets.clear();
            targets.push(center);
            targets.extend(negatives.iter().filter(|&&negative| negative != center));
            if !sources.is_empty() {
                run_vectorized(
                    #[inline(always)]
                    || self.apply_gradient_step(&sources, &targets, learning_rate, &mut scratch),
                );
            }
        }
        self.inputs.convert_to_deltas(inputs);
        self.outputs.convert_to_deltas(outputs);
        Ok(())
    }

    /// One gradient step on Σ ln σ(±source · target), where only the first target is a positive sample.
    #[inline(always)]
    fn apply_gradient_step(
        &mut self,
        sources: &[usize],
        targets: &[usize],
        learning_rate: f32,
        (products, steps): &mut WindowScratch,
    ) {
        let (inputs, outputs) = (&mut self.inputs.vectors, &mut self.outputs.vectors);
        // Each stage is a separate loop, so that no pair waits on the dependency chain of another.
        products.resize(sources.len() * targets.len(), [0.0; 8]);
        steps.resize(products.len().next_multiple_of(8), 0.0);
        for (&source, products) in sources.iter().zip(products.chunks_mut(targets.len())) {
            for (&target, product) in targets.iter().zip(products) {
                *product = compute_partial_dot(inputs.get_row(source), outputs.get_row(target));
            }
        }
        for (step, [a, b, c, d, e, f, g, h]) in steps.iter_mut().zip(&*products) {
            *step = ((a + e) + (c + g)) + ((b + f) + (d + h));
        }
        for step in steps.iter_mut() {
            *step = -learning_rate * approximate_sigmoid(*step);
        }
        for step in steps.iter_mut().step_by(targets.len()) {
            *step += learning_rate;
        }
        let get_squared_norm = |row| compute_partial_dot(row, row).iter().sum::<f32>();
        let squared_norm_sum =
            get_squared_norm(inputs.get_row(sources[0])) + get_squared_norm(outputs.get_row(targets[0]));
        let score_change = squared_norm_sum * steps[..products.len()].iter().map(|step| step.abs()).sum::<f32>();
        if score_change > MAX_SCORE_CHANGE {
            steps.iter_mut().for_each(|step| *step *= MAX_SCORE_CHANGE / score_change);
        }
        for (row, &source) in sources.iter().enumerate() {
            add_rows(inputs.get_row_mut(source), outputs, targets, &steps[row * targets.len()..], 1);
        }
        for (column, &target) in targets.iter().enumerate() {
            add_rows(outputs.get_row_mut(target), inputs, sources, &steps[column..], targets.len());
        }
    }
}

/// Eight sums that add up to the dot product.
#[inline(always)]
fn compute_partial_dot(a: &[Lanes], b: &[Lanes]) -> [f32; 8] {
    let (mut sums, mut partial_sums) = ([0.0; LANES], [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum += a.0[lane] * b.0[lane];
        }
    }
    for lane in 0..8 {
        partial_sums[lane] = (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24]);
    }
    partial_sums
}

/// Within 0.0004 of σ(x), by arithmetic alone: e^-x is the 64th power of a short series.
#[inline(always)]
fn approximate_sigmoid(x: f32) -> f32 {
    let reduced_argument = x.clamp(-10.0, 10.0) / -64.0;
    1.0 / (1.0
        + (0..6).fold(1.0 + reduced_argument + 0.5 * reduced_argument * reduced_argument, |power, _| power * power))
}

/// Adds to `sum` each of `rows`, times every `stride`-th of `factors`.
#[inline(always)]
fn add_rows(sum: &mut [Lanes], vectors: &EmbeddingMatrix, rows: &[usize], factors: &[f32], stride: usize) {
    for (block, stored_lanes) in sum.iter_mut().enumerate() {
        let mut sum = *stored_lanes;
        for (index, &row) in rows.iter().enumerate() {
            sum.add_scaled(factors[index * stride], &vectors.values[row * vectors.width + block]);
        }
        *stored_lanes = sum;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{create_rng, sample_symmetric_uniform};

    #[test]
    fn gradient_step_matches_finite_differences() {
        let (mut rng, mut gradient) = (create_rng(2, 0), WalkGradient::new(LANES));
        let initial_values = (0..5 * LANES).map(|_| sample_symmetric_uniform(&mut rng, 0.5)).collect_vec();
        let f32_values = initial_values.iter().map(|&value| value as f32).collect_vec();
        let rows = f32_values.as_chunks().0.iter().map(|&row| Lanes(row)).collect_vec();
        (gradient.inputs.vectors.values, gradient.outputs.vectors.values) = (rows[..2].to_vec(), rows[2..].to_vec());
        let compute_likelihood = |index: usize, shift: f64| -> f64 {
            let get_value = |row: usize, lane| {
                initial_values[row * LANES + lane] + if row * LANES + lane == index { shift } else { 0.0 }
            };
            let compute_score =
                |source, target| (0..LANES).map(|lane| get_value(source, lane) * get_value(target, lane)).sum::<f64>();
            let pairs = (0..2).cartesian_product([(2, 1.0), (3, -1.0), (4, -1.0)]);
            pairs.map(|(source, (target, sign))| -(-sign * compute_score(source, target)).exp().ln_1p()).sum()
        };
        gradient.apply_gradient_step(&[0, 1], &[0, 1, 2], 1e-3, &mut WindowScratch::default());
        for (index, &new_value) in gradient
            .inputs
            .vectors
            .values
            .iter()
            .chain(&gradient.outputs.vectors.values)
            .flat_map(|row| &row.0)
            .enumerate()
        {
            let derivative = (compute_likelihood(index, 1e-6) - compute_likelihood(index, -1e-6)) / 2e-6;
            assert!((f64::from(new_value - f32_values[index]) / 1e-3 - derivative).abs() < 5e-3, "{index}");
        }
    }
}
