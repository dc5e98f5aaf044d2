//! Support vector machines with C = 1 and γ = 1 / features. Each pair of classes has a machine, and the machines vote.
//!
//! The dual is solved by sequential minimal optimization, with second-order working set selection (Fan, Chen and Lin,
//! 2005).

use std::rc::Rc;

use itertools::{Itertools, izip};
use ndarray::{Array1, ArrayView1, Axis};
use oncilla_storage::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Examples;
use crate::Matrix;

const COST: f64 = 1.0;
/// Training ends when no pair of examples violates the optimality conditions by more than this.
const TOLERANCE: f64 = 1e-3;
const KERNEL_CACHE_SIZE: usize = 1 << 22;

/// The kernel function, which measures the similarity of two rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kernel {
    /// exp(-γ |x - y|²).
    Radial,
    /// (γ x · y)³.
    Polynomial,
    /// x · y.
    Linear,
}

impl Kernel {
    /// From x · y and |x|² + |y|².
    fn evaluate_pair(self, product: f64, squared_norms: f64, feature_count: usize) -> f64 {
        match self {
            Self::Radial => ((2.0 * product - squared_norms) / feature_count as f64).exp(),
            Self::Polynomial => (product / feature_count as f64).powi(3),
            Self::Linear => product,
        }
    }

    /// The kernel values between `row` and each of `rows`, whose squared norms are `squared_norms`.
    fn evaluate_rows(self, rows: &Matrix, squared_norms: &Array1<f64>, row: ArrayView1<'_, f64>) -> Array1<f64> {
        let (mut values, row_squared_norm) = (rows.dot(&row), row.dot(&row));
        values.zip_mut_with(squared_norms, |value, squared_norm| {
            *value = self.evaluate_pair(*value, squared_norm + row_squared_norm, row.len())
        });
        values
    }
}

fn compute_squared_norms(rows: &Matrix) -> Array1<f64> {
    rows.rows().into_iter().map(|row| row.dot(&row)).collect()
}

/// A binary classifier. A positive margin is a vote for the first class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct BinarySvm {
    classes: [usize; 2],
    #[serde(rename = "supports")]
    support_vectors: Matrix,
    weights: Array1<f64>,
    bias: f64,
}

impl BinarySvm {
    fn train_pair(context: &Context, examples: &Examples, classes: [usize; 2], kernel: Kernel) -> Result<Self> {
        let (rows, example_count) = (&examples.rows, examples.classes.len());
        let squared_norms = compute_squared_norms(rows);
        let diagonal =
            squared_norms.mapv(|squared_norm| kernel.evaluate_pair(squared_norm, 2.0 * squared_norm, rows.ncols()));
        let mut cache: Vec<Option<(usize, Rc<Vec<f64>>)>> =
            vec![None; (KERNEL_CACHE_SIZE / example_count).clamp(2, example_count)];
        let mut get_kernel_row = |row: usize| {
            let index = row % cache.len();
            cache[index].take_if(|(cached_row, _)| *cached_row != row);
            let compute_row = || (row, Rc::new(kernel.evaluate_rows(rows, &squared_norms, rows.row(row)).to_vec()));
            Rc::clone(&cache[index].get_or_insert_with(compute_row).1)
        };
        // A weight is α times the sign of its example. An error is that sign minus the margin without the bias.
        let mut errors =
            examples.classes.iter().map(|&class| if class == classes[0] { 1.0 } else { -1.0 }).collect_vec();
        let bounds = errors.iter().map(|&sign| if sign > 0.0 { (0.0, COST) } else { (-COST, 0.0) }).collect_vec();
        let mut weights = vec![0.0_f64; example_count];
        let bias = loop {
            context.check_limits()?;
            let compare_errors = |&a: &usize, &b: &usize| f64::total_cmp(&errors[a], &errors[b]);
            let iter_decreasable = || (0..example_count).filter(|&row| weights[row] > bounds[row].0);
            let up_row = (0..example_count)
                .filter(|&row| weights[row] < bounds[row].1)
                .max_by(compare_errors)
                .expect("weights sum to 0");
            let min_error = errors[iter_decreasable().min_by(compare_errors).expect("weights sum to 0")];
            if errors[up_row] - min_error < TOLERANCE {
                break errors[up_row].midpoint(min_error);
            }
            let up_kernel_row = get_kernel_row(up_row);
            let compute_step = |row: usize| {
                (errors[up_row] - errors[row])
                    / (diagonal[up_row] + diagonal[row] - 2.0 * up_kernel_row[row]).max(1e-12)
            };
            let gains = iter_decreasable().map(|row| (row, compute_step(row) * (errors[up_row] - errors[row]).abs()));
            let (down_row, _) = gains.max_by(|a, b| a.1.total_cmp(&b.1)).expect("weights sum to 0");
            let step = compute_step(down_row)
                .min(bounds[up_row].1 - weights[up_row])
                .min(weights[down_row] - bounds[down_row].0);
            weights[up_row] += step;
            weights[down_row] -= step;
            let down_kernel_row = get_kernel_row(down_row);
            izip!(&mut errors, &*up_kernel_row, &*down_kernel_row)
                .for_each(|(error, up_value, down_value)| *error -= step * (up_value - down_value));
        };
        let support_indices = weights.iter().positions(|&weight| weight != 0.0).collect_vec();
        let weights = support_indices.iter().map(|&row| weights[row]).collect();
        Ok(Self { classes, support_vectors: rows.select(Axis(0), &support_indices), weights, bias })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Svm {
    kernel: Kernel,
    class_count: usize,
    machines: Vec<BinarySvm>,
}

impl Svm {
    pub(super) fn train_model(context: &Context, examples: &Examples, kernel: Kernel) -> Result<Self> {
        let pairs = examples.classes.iter().copied().sorted().dedup().collect_vec().into_iter().array_combinations();
        let machines = pairs.map(|pair: [usize; 2]| {
            let rows = examples.classes.iter().positions(|class| pair.contains(class)).collect_vec();
            BinarySvm::train_pair(context, &examples.select_rows(&rows), pair, kernel)
        });
        Ok(Self { kernel, class_count: examples.class_count, machines: machines.try_collect()? })
    }

    /// The logarithm of the fraction of its pairwise votes that each class wins.
    pub(super) fn predict_log_probabilities(&self, context: &Context, rows: &Matrix) -> Result<Matrix> {
        let mut votes = Matrix::zeros((rows.nrows(), self.class_count));
        for machine in &self.machines {
            let squared_norms = compute_squared_norms(&machine.support_vectors);
            for (row, mut votes) in rows.rows().into_iter().zip(votes.rows_mut()) {
                context.check_limits()?;
                let margin =
                    self.kernel.evaluate_rows(&machine.support_vectors, &squared_norms, row).dot(&machine.weights)
                        + machine.bias;
                votes[machine.classes[usize::from(margin < 0.0)]] += 1.0;
            }
        }
        Ok(votes.mapv_into(|vote_count| (vote_count / (self.class_count - 1) as f64).ln()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{create_rng, sample_symmetric_uniform};

    #[test]
    fn binary_svm_satisfies_kkt_conditions() {
        let mut rng = create_rng(3, 0);
        for kernel in [Kernel::Radial, Kernel::Polynomial, Kernel::Linear] {
            let rows =
                Matrix::from_shape_fn((60, 3), |(row, _)| (row % 2) as f64 + sample_symmetric_uniform(&mut rng, 1.2));
            let examples = Examples { rows, classes: (0..60).map(|row| row % 2).collect(), class_count: 2 };
            let machine = BinarySvm::train_pair(&Context::default(), &examples, [0, 1], kernel).unwrap();
            assert!(machine.weights.sum().abs() < 1e-9);
            for (row, sign) in examples.rows.rows().into_iter().zip([1.0, -1.0].into_iter().cycle()) {
                let values = kernel.evaluate_rows(
                    &machine.support_vectors,
                    &compute_squared_norms(&machine.support_vectors),
                    row,
                );
                let margin = sign * (values.dot(&machine.weights) + machine.bias);
                let support_index =
                    machine.support_vectors.rows().into_iter().position(|support_vector| support_vector == row);
                let alpha = support_index.map_or(0.0, |support_index| sign * machine.weights[support_index]);
                assert!((0.0..=COST).contains(&alpha));
                assert!(alpha > COST - 1e-9 || margin > 1.0 - TOLERANCE, "{kernel:?}: {alpha}, {margin}");
                assert!(alpha < 1e-9 || margin < 1.0 + TOLERANCE, "{kernel:?}: {alpha}, {margin}");
            }
        }
    }
}
