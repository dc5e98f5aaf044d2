//! Classifies feature rows with a neural network or a support vector machine, and cross-validates either.
//!
//! A model holds its own scaler, fitted on the rows that it was trained on, so a test fold cannot leak into it.

mod svm;

use itertools::Itertools;
use ndarray::{Array1, Axis};
use oncilla_storage::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
pub use svm::Kernel;
use svm::Svm;

use crate::evaluation::{ConfusionMatrix, assign_stratified_folds};
use crate::network::optimizer::{Optimizer, UpdateRule};
use crate::network::{Dropout, Metrics, Network, NetworkInput, compute_metrics, select_predictions};
use crate::random::{create_rng, derive_seed};
use crate::{EpochMetrics, Matrix, TrainingOptions};

const ROWS_PER_TASK: usize = 256;

/// Which model to train.
#[derive(Clone, Debug)]
pub enum ClassifierMethod {
    /// A feed-forward network, by RMSprop on shuffled batches.
    Network {
        /// Its architecture and training options.
        training: TrainingOptions,
        /// The number of examples per batch.
        batch_size: usize,
    },
    /// A support vector machine with C = 1.
    Svm(Kernel),
}

/// Rows with a class each.
#[derive(Clone, Debug)]
pub struct Examples {
    /// The features.
    pub rows: Matrix,
    /// The class of each row, from 0.
    pub classes: Vec<usize>,
    /// The number of classes.
    pub class_count: usize,
}

impl Examples {
    /// The examples at the indices `rows`.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let classes = rows.iter().map(|&row| self.classes[row]).collect();
        Self { rows: self.rows.select(Axis(0), rows), classes, class_count: self.class_count }
    }

    fn enumerate_classes(&self) -> Vec<(usize, usize)> {
        self.classes.iter().copied().enumerate().collect()
    }
}

/// Z-scores for each column. A constant column becomes 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Scaler {
    means: Array1<f64>,
    factors: Array1<f64>,
}

impl Scaler {
    fn from_rows(rows: &Matrix) -> Self {
        let (means, mut factors) =
            (rows.mean_axis(Axis(0)).expect("examples are non-empty"), rows.std_axis(Axis(0), 0.0));
        factors.zip_mut_with(&means, |factor, mean| {
            *factor = if *factor > 1e-9 * mean.abs() { factor.recip() } else { 0.0 }
        });
        Self { means, factors }
    }

    fn scale_rows(&self, mut rows: Matrix) -> Matrix {
        rows -= &self.means;
        rows * &self.factors
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum TrainedModel {
    Network(Network),
    Svm(Svm),
}

/// A trained model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    scaler: Scaler,
    #[serde(rename = "trained")]
    model: TrainedModel,
}

impl Classifier {
    /// Trains on `examples`. A network also returns its learning curve; `held_out` is only evaluated, never trained on.
    /// Fails if training diverges or a request limit is exceeded.
    pub fn train_model(
        context: &Context,
        mut examples: Examples,
        held_out: Option<&Examples>,
        method: &ClassifierMethod,
    ) -> Result<(Self, Vec<EpochMetrics>)> {
        let scaler = Scaler::from_rows(&examples.rows);
        examples.rows = scaler.scale_rows(examples.rows);
        let (training, batch_size) = match method {
            ClassifierMethod::Network { training, batch_size } => (training, *batch_size),
            ClassifierMethod::Svm(kernel) => {
                return Ok((
                    Self { scaler, model: TrainedModel::Svm(Svm::train_model(context, &examples, *kernel)?) },
                    Vec::new(),
                ));
            }
        };
        let held_out =
            held_out.map(|held_out| (scaler.scale_rows(held_out.rows.clone()), held_out.enumerate_classes()));
        let mut rng = create_rng(training.seed, 0);
        let mut network =
            Network::new(context, &mut rng, examples.rows.ncols(), &training.hidden_sizes, examples.class_count, true)?;
        let mut optimizer = Optimizer::new(UpdateRule::RmsProp, training.learning_rate, &mut network);
        let (mut order, mut learning_curve) = ((0..examples.classes.len()).collect_vec(), Vec::new());
        for epoch in 0..training.epoch_count {
            context.set_progress("training", epoch as f64 / training.epoch_count as f64);
            rng.shuffle(&mut order);
            let mut batch_metrics = Vec::new();
            for batch in order.chunks(batch_size).map(|rows| examples.select_rows(rows)) {
                let dropout = Dropout { rate: training.dropout, seed: rng.u64(..) };
                let (metrics, gradient) = network.compute_gradient(
                    context,
                    NetworkInput::Rows(&batch.rows),
                    &batch.enumerate_classes(),
                    dropout,
                )?;
                optimizer.apply_step(&mut network, gradient);
                batch_metrics.push((metrics, batch.classes.len()));
            }
            let held_out = match &held_out {
                Some((rows, classes)) => compute_metrics(
                    &score_in_chunks(rows, |rows| {
                        network.predict_log_probabilities(context, NetworkInput::Rows(&rows))
                    })?,
                    classes,
                ),
                None => None,
            };
            learning_curve.push(EpochMetrics {
                training: Metrics::compute_weighted_mean(batch_metrics).expect("examples are non-empty"),
                held_out,
            });
        }
        Ok((Self { scaler, model: TrainedModel::Network(network) }, learning_curve))
    }

    /// The log probability of each class, per row. An SVM returns the logarithm of the class's fraction of the votes.
    pub fn predict_log_probabilities(&self, context: &Context, rows: &Matrix) -> Result<Matrix> {
        score_in_chunks(rows, |rows| match &self.model {
            TrainedModel::Network(network) => {
                network.predict_log_probabilities(context, NetworkInput::Rows(&self.scaler.scale_rows(rows)))
            }
            TrainedModel::Svm(svm) => svm.predict_log_probabilities(context, &self.scaler.scale_rows(rows)),
        })
    }

    /// Each row's most probable class and its probability.
    pub fn predict_classes(&self, context: &Context, rows: &Matrix) -> Result<Vec<(usize, f64)>> {
        Ok(select_predictions(&self.predict_log_probabilities(context, rows)?))
    }
}

/// Scores `rows` in parallel chunks.
fn score_in_chunks(rows: &Matrix, score_chunk: impl Fn(Matrix) -> Result<Matrix> + Sync) -> Result<Matrix> {
    if rows.nrows() <= ROWS_PER_TASK {
        return score_chunk(rows.clone());
    }
    let chunks = rows.axis_chunks_iter(Axis(0), ROWS_PER_TASK).collect_vec();
    let chunks: Vec<Matrix> =
        chunks.into_par_iter().map(|chunk| score_chunk(chunk.to_owned())).collect::<Result<_>>()?;
    Ok(ndarray::concatenate(Axis(0), &chunks.iter().map(|chunk| chunk.view()).collect_vec())
        .expect("chunks have equal column counts"))
}

/// Stratified cross-validation with `fold_count` folds. Also returns a network's learning curve, averaged over folds.
pub fn cross_validate(
    context: &Context,
    examples: &Examples,
    method: &ClassifierMethod,
    fold_count: usize,
    seed: u64,
) -> Result<(ConfusionMatrix, Vec<EpochMetrics>)> {
    let fold_indices = assign_stratified_folds(&examples.classes, fold_count, seed);
    let evaluate_fold = |fold: usize| {
        let (test_rows, training_rows): (Vec<_>, Vec<_>) =
            (0..fold_indices.len()).partition(|&row| fold_indices[row] == fold);
        let (test_set, mut method) = (examples.select_rows(&test_rows), method.clone());
        if let ClassifierMethod::Network { training, .. } = &mut method {
            training.seed = derive_seed(training.seed, fold as u64);
        }
        let (model, learning_curve) =
            Classifier::train_model(context, examples.select_rows(&training_rows), Some(&test_set), &method)?;
        let predicted_classes = model.predict_classes(context, &test_set.rows)?.into_iter().map(|(class, _)| class);
        Ok((test_set.classes.into_iter().zip(predicted_classes).collect_vec(), learning_curve))
    };
    let results: Vec<_> = (0..fold_count).into_par_iter().map(evaluate_fold).collect::<Result<_>>()?;
    let average_epoch = |epoch: usize| {
        let iter_folds = || results.iter().map(|(pairs, learning_curve)| (learning_curve[epoch], pairs.len()));
        EpochMetrics {
            training: Metrics::compute_weighted_mean(
                iter_folds().map(|(epoch_metrics, _)| (epoch_metrics.training, 1)),
            )
            .expect("there is at least one fold"),
            held_out: Metrics::compute_weighted_mean(
                iter_folds().filter_map(|(epoch_metrics, test_count)| Some((epoch_metrics.held_out?, test_count))),
            ),
        }
    };
    let confusion = ConfusionMatrix::new(examples.class_count, results.iter().flat_map(|(pairs, _)| pairs).copied());
    Ok((confusion, (0..results[0].1.len()).map(average_epoch).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::sample_symmetric_uniform;
    use crate::testing::assert_thread_count_invariant;

    fn create_network_method() -> ClassifierMethod {
        ClassifierMethod::Network {
            training: TrainingOptions {
                hidden_sizes: vec![32],
                dropout: 0.1,
                learning_rate: 0.02,
                epoch_count: 30,
                seed: 2,
            },
            batch_size: 16,
        }
    }

    /// Three concentric rings, with columns on very different scales, and a constant column.
    fn generate_rings() -> Examples {
        let mut rng = create_rng(6, 0);
        let classes = (0..180).map(|row| row % 3).collect_vec();
        let rows = classes.iter().flat_map(|&class| {
            let (radius, angle) =
                (class as f64 + sample_symmetric_uniform(&mut rng, 0.1), sample_symmetric_uniform(&mut rng, 3.15));
            [1e4 * radius * angle.cos(), 1e-3 * radius * angle.sin(), 7.0]
        });
        Examples { rows: Matrix::from_shape_vec((180, 3), rows.collect()).unwrap(), classes, class_count: 3 }
    }

    fn compute_cv_accuracy(examples: &Examples, method: &ClassifierMethod) -> f64 {
        assert_thread_count_invariant(|| cross_validate(&Context::default(), examples, method, 3, 1).unwrap())
            .0
            .compute_accuracy()
    }

    #[test]
    fn only_nonlinear_models_separate_rings() {
        assert!(compute_cv_accuracy(&generate_rings(), &create_network_method()) > 0.95);
        assert!(compute_cv_accuracy(&generate_rings(), &ClassifierMethod::Svm(Kernel::Radial)) > 0.95);
        assert!(compute_cv_accuracy(&generate_rings(), &ClassifierMethod::Svm(Kernel::Linear)) < 0.75);
    }

    #[test]
    fn cross_validation_on_noise_stays_near_chance() {
        let mut rng = create_rng(9, 0);
        let rows = Matrix::from_shape_simple_fn((180, 40), || rng.f64());
        for method in [create_network_method(), ClassifierMethod::Svm(Kernel::Radial)] {
            assert!(compute_cv_accuracy(&Examples { rows: rows.clone(), ..generate_rings() }, &method) < 0.45);
        }
    }
}
