//! Neural network classifiers: ReLU layers, dropout, softmax and cross-entropy, shared by all neural models.
//!
//! A layer computes H W + b on independent examples, and Â H W on the vertices of a graph.

pub(crate) mod optimizer;
mod products;

use itertools::Itertools;
use ndarray::{ArrayView1, Axis};
use oncilla_storage::{Context, Csr, Result, bail_invalid};
use products::{multiply_matrices, multiply_transposed};
use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::random::{Rng, derive_seed, sample_symmetric_uniform};
use crate::sparse::multiply_sparse;

/// A mean loss above this is a probability of e^-1000 for the true class: the weights have diverged, even if finite.
const DIVERGED_LOSS: f64 = 1e3;
const ROWS_PER_CHECK: usize = 4096;

/// The architecture and training options of a network.
#[derive(Clone, Debug)]
pub struct TrainingOptions {
    /// The width of each hidden layer.
    pub hidden_sizes: Vec<usize>,
    /// The fraction of a layer's inputs that is zeroed in training.
    pub dropout: f64,
    /// The learning rate.
    pub learning_rate: f64,
    /// The number of passes over the training examples.
    pub epoch_count: usize,
    /// The random seed.
    pub seed: u64,
}

/// The metrics of one training epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EpochMetrics {
    /// On the training examples, with dropout.
    pub training: Metrics,
    /// On the examples that were held out, after the epoch, if there are any.
    pub held_out: Option<Metrics>,
}

/// The loss and accuracy of a network on a set of examples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Metrics {
    /// The mean cross-entropy.
    pub loss: f64,
    /// The fraction of examples whose most probable class is the true one.
    pub accuracy: f64,
}

impl Metrics {
    /// The weighted mean of `weighted_metrics`; `None` if the total weight is 0.
    pub(crate) fn compute_weighted_mean(weighted_metrics: impl IntoIterator<Item = (Self, usize)>) -> Option<Self> {
        let (mut sum, mut total_weight) = (Self::default(), 0.0);
        for (metrics, weight) in weighted_metrics {
            sum.loss += metrics.loss * weight as f64;
            sum.accuracy += metrics.accuracy * weight as f64;
            total_weight += weight as f64;
        }
        (total_weight > 0.0).then(|| Self { loss: sum.loss / total_weight, accuracy: sum.accuracy / total_weight })
    }
}

/// The input of a network.
#[derive(Clone, Copy)]
pub(crate) enum NetworkInput<'a> {
    /// Independent examples. Dropout is not applied to their features.
    Rows(&'a Matrix),
    /// The vertices of a graph. `normalized_adjacency` is Â, which is symmetric.
    Graph { features: &'a Csr, transposed_features: &'a Csr, normalized_adjacency: &'a Csr },
}

/// A dropout mask that is a hash of the position, so that it needs no storage and no order of evaluation.
#[derive(Clone, Copy, Default)]
pub(crate) struct Dropout {
    pub(crate) rate: f64,
    pub(crate) seed: u64,
}

impl Dropout {
    #[inline]
    fn get_factor(self, layer: usize, row: usize, column: usize) -> f64 {
        let random_bits = derive_seed(self.seed.wrapping_add(layer as u64), (row as u64) << 32 | column as u64) >> 32;
        f64::from(u8::from(random_bits >= (self.rate * 2_f64.powi(32)) as u64)) / (1.0 - self.rate)
    }
}

/// Weights, or their gradient.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Network {
    pub(crate) weights: Vec<Matrix>,
    /// One row for each layer; none in a graph network.
    biases: Vec<Matrix>,
}

impl Network {
    /// Glorot-uniform weights from `feature_count` inputs to `class_count` outputs.
    pub(crate) fn new(
        context: &Context,
        rng: &mut Rng,
        feature_count: usize,
        hidden_sizes: &[usize],
        class_count: usize,
        has_biases: bool,
    ) -> Result<Self> {
        let shapes =
            [&[feature_count], hidden_sizes, &[class_count]].concat().into_iter().tuple_windows().collect_vec();
        // Each weight comes with a gradient and two moments.
        context
            .reserve_for::<[f64; 4]>(shapes.iter().map(|(input_size, output_size)| input_size * output_size).sum())?;
        let sample_glorot = |&(input_size, output_size): &(usize, usize)| {
            Matrix::from_shape_simple_fn((input_size, output_size), || {
                sample_symmetric_uniform(rng, (6.0 / (input_size + output_size) as f64).sqrt())
            })
        };
        let biases =
            shapes.iter().filter(|_| has_biases).map(|&(_, output_size)| Matrix::zeros((1, output_size))).collect();
        Ok(Self { weights: shapes.iter().map(sample_glorot).collect(), biases })
    }

    fn iter_parameters_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.weights.iter_mut().chain(&mut self.biases)
    }

    /// The output of each hidden layer, and the logarithm of each class's probability.
    fn run_forward(
        &self,
        context: &Context,
        input: NetworkInput<'_>,
        dropout: Dropout,
    ) -> Result<(Vec<Matrix>, Matrix)> {
        let mut outputs: Vec<Matrix> = Vec::new();
        for (layer, weights) in self.weights.iter().enumerate() {
            let mut output = match (outputs.last_mut(), input) {
                (Some(hidden_output), _) => {
                    for (row, values) in hidden_output.rows_mut().into_iter().enumerate() {
                        if row % ROWS_PER_CHECK == 0 {
                            context.check_limits()?;
                        }
                        for (column, value) in values.into_iter().enumerate() {
                            *value = value.max(0.0) * dropout.get_factor(layer, row, column);
                        }
                    }
                    multiply_matrices(context, hidden_output, weights.view())?
                }
                (None, NetworkInput::Rows(rows)) => multiply_matrices(context, rows, weights.view())?,
                (None, NetworkInput::Graph { features, .. }) => {
                    multiply_sparse(features, context, weights, |row, column| dropout.get_factor(0, row, column))?
                }
            };
            if let NetworkInput::Graph { normalized_adjacency, .. } = input {
                output = multiply_sparse(normalized_adjacency, context, &output, |_, _| 1.0)?;
            }
            if let Some(bias) = self.biases.get(layer) {
                output += bias;
            }
            outputs.push(output);
        }
        let mut scores = outputs.pop().expect("a network has a layer");
        for mut row in scores.rows_mut() {
            row -= row[find_argmax(row.view())];
            row -= row.fold(0.0, |sum, score| sum + score.exp()).ln();
        }
        Ok((outputs, scores))
    }

    /// The logarithm of each class's probability, for each row.
    pub(crate) fn predict_log_probabilities(&self, context: &Context, input: NetworkInput<'_>) -> Result<Matrix> {
        Ok(self.run_forward(context, input, Dropout::default())?.1)
    }

    /// The metrics on `examples`, which are (row, class), and the gradient of the loss.
    pub(crate) fn compute_gradient(
        &self,
        context: &Context,
        input: NetworkInput<'_>,
        examples: &[(usize, usize)],
        dropout: Dropout,
    ) -> Result<(Metrics, Self)> {
        let (hidden, scores) = self.run_forward(context, input, dropout)?;
        let metrics = compute_metrics(&scores, examples).expect("training examples are non-empty");
        if metrics.loss.is_nan() || metrics.loss > DIVERGED_LOSS {
            bail_invalid!(
                "Training diverged: the loss reached {:.1e}. Lower learning_rate, or scale the features.",
                metrics.loss
            );
        }
        let mut delta = Matrix::zeros(scores.dim());
        for &(row, class) in examples {
            delta.row_mut(row).zip_mut_with(&scores.row(row), |delta, score| *delta = score.exp());
            delta[(row, class)] -= 1.0;
        }
        delta /= examples.len() as f64;
        let mut gradient = Self { weights: Vec::new(), biases: Vec::new() };
        for (layer, weights) in self.weights.iter().enumerate().rev() {
            if !self.biases.is_empty() {
                gradient.biases.insert(0, delta.sum_axis(Axis(0)).insert_axis(Axis(0)));
            }
            if let NetworkInput::Graph { normalized_adjacency, .. } = input {
                delta = multiply_sparse(normalized_adjacency, context, &delta, |_, _| 1.0)?;
            }
            let weight_gradient = match (hidden[..layer].last(), input) {
                (Some(hidden), _) => {
                    let weight_gradient = multiply_transposed(context, hidden, &delta)?;
                    delta = multiply_matrices(context, &delta, weights.t())?;
                    let dropout_scale = 1.0 / (1.0 - dropout.rate);
                    delta.zip_mut_with(hidden, |delta, &value| *delta *= if value > 0.0 { dropout_scale } else { 0.0 });
                    weight_gradient
                }
                (None, NetworkInput::Rows(rows)) => multiply_transposed(context, rows, &delta)?,
                (None, NetworkInput::Graph { transposed_features, .. }) => {
                    multiply_sparse(transposed_features, context, &delta, |column, row| {
                        dropout.get_factor(0, row, column)
                    })?
                }
            };
            gradient.weights.insert(0, weight_gradient);
        }
        Ok((metrics, gradient))
    }
}

/// The index of the first maximum score.
pub(crate) fn find_argmax(scores: ArrayView1<'_, f64>) -> usize {
    (1..scores.len()).fold(0, |best_class, class| if scores[class] > scores[best_class] { class } else { best_class })
}

/// Each row's most probable class and its probability, from the log probabilities `scores`.
pub(crate) fn select_predictions(scores: &Matrix) -> Vec<(usize, f64)> {
    scores.rows().into_iter().map(|row| (find_argmax(row), row[find_argmax(row)].exp())).collect()
}

/// The metrics of the log probabilities `scores` on `examples`, which are (row, class).
pub(crate) fn compute_metrics(scores: &Matrix, examples: &[(usize, usize)]) -> Option<Metrics> {
    let get_correctness = |row, class| f64::from(u8::from(find_argmax(scores.row(row)) == class));
    Metrics::compute_weighted_mean(
        examples
            .iter()
            .map(|&(row, class)| (Metrics { loss: -scores[(row, class)], accuracy: get_correctness(row, class) }, 1)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::create_rng;
    use crate::testing::generate_two_communities;

    fn check_gradient(input: NetworkInput<'_>, has_biases: bool) {
        let (context, mut rng) = (Context::default(), create_rng(4, 0));
        let mut network = Network::new(&context, &mut rng, 9, &[6, 5], 3, has_biases).unwrap();
        network.biases.iter_mut().flatten().for_each(|bias| *bias = sample_symmetric_uniform(&mut rng, 0.3));
        let (examples, dropout) = ([(0, 2), (3, 0), (4, 1), (8, 1)], Dropout { rate: 0.25, seed: 11 });
        let (_, mut gradient) = network.compute_gradient(&context, input, &examples, dropout).unwrap();
        for (tensor, derivatives) in gradient.iter_parameters_mut().enumerate() {
            assert!(derivatives.iter().any(|derivative| derivative.abs() > 1e-4), "tensor {tensor} has no gradient");
            for (index, derivative) in derivatives.indexed_iter() {
                let [upper_loss, lower_loss] = [1e-6, -1e-6].map(|shift| {
                    let mut shifted_network = network.clone();
                    shifted_network.iter_parameters_mut().nth(tensor).unwrap()[index] += shift;
                    shifted_network.compute_gradient(&context, input, &examples, dropout).unwrap().0.loss
                });
                assert!(((upper_loss - lower_loss) / 2e-6 - derivative).abs() < 1e-7, "tensor {tensor} at {index:?}");
            }
        }
    }

    #[test]
    fn dense_gradients_match_finite_differences() {
        let mut rng = create_rng(1, 0);
        check_gradient(
            NetworkInput::Rows(&Matrix::from_shape_simple_fn((9, 9), || sample_symmetric_uniform(&mut rng, 1.0))),
            true,
        );
    }

    #[test]
    fn graph_gradients_match_finite_differences() {
        let (context, mut rng) = (Context::default(), create_rng(1, 0));
        let normalized_adjacency =
            crate::gcn::normalize_adjacency(&context, &generate_two_communities(&mut rng, 9, 0.6, 0.2)).unwrap();
        let entries = (0..40).map(|_| (rng.u32(..9), rng.u32(..9), rng.f64())).collect_vec();
        let features = Csr::from_weighted_entries(&context, 9, &entries).unwrap();
        let transposed_features = features.transpose(&context, 9).unwrap();
        check_gradient(
            NetworkInput::Graph {
                features: &features,
                transposed_features: &transposed_features,
                normalized_adjacency: &normalized_adjacency,
            },
            false,
        );
    }
}
