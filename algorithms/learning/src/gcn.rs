//! Graph convolutional networks (Kipf and Welling, 2017).
//!
//! Z = softmax(Â ReLU(Â X W₀) W₁), where Â = D^-½ (A + I) D^-½ and D holds the row sums of A + I. Training is Adam on
//! the whole graph, with dropout on every layer's input and weight decay on W₀. The weights after the last epoch are
//! the model: validation vertices are only evaluated.

use itertools::Itertools;
use oncilla_storage::{Context, Csr, Result};
use serde::{Deserialize, Serialize};

use crate::network::optimizer::{Optimizer, UpdateRule};
use crate::network::{Dropout, Network, NetworkInput, compute_metrics, select_predictions};
use crate::random::create_rng;
use crate::{EpochMetrics, TrainingOptions};

/// A graph with features, ready for a network.
pub struct GcnInput<'a> {
    normalized_adjacency: Csr,
    features: &'a Csr,
    transposed_features: Csr,
}

impl<'a> GcnInput<'a> {
    /// `graph` is symmetric, with no negative weight. `features` has one row per vertex, and `feature_count` columns.
    pub fn new(context: &Context, graph: &Csr, features: &'a Csr, feature_count: usize) -> Result<Self> {
        Ok(Self {
            normalized_adjacency: normalize_adjacency(context, graph)?,
            features,
            transposed_features: features.transpose(context, feature_count)?,
        })
    }

    fn as_input(&self) -> NetworkInput<'_> {
        NetworkInput::Graph {
            features: self.features,
            transposed_features: &self.transposed_features,
            normalized_adjacency: &self.normalized_adjacency,
        }
    }
}

pub(crate) fn normalize_adjacency(context: &Context, graph: &Csr) -> Result<Csr> {
    let scales = &(0..graph.len()).map(|vertex| (graph.sum_row(vertex) + 1.0).sqrt().recip()).collect_vec();
    let get_row = |u: usize| {
        graph
            .get_weighted_neighbors(u)
            .chain([(u as u32, 1.0)])
            .map(move |(v, weight)| (v, weight * scales[u] * scales[v as usize]))
    };
    Csr::from_weighted_rows(context, (0..graph.len()).map(get_row))
}

/// A trained network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gcn(Network);

impl Gcn {
    /// Trains on `examples` and evaluates `held_out` after each epoch; both are (vertex, class). Fails on divergence.
    pub fn train_model(
        context: &Context,
        input: &GcnInput<'_>,
        [examples, held_out]: [&[(usize, usize)]; 2],
        class_count: usize,
        training: &TrainingOptions,
        weight_decay: f64,
    ) -> Result<(Self, Vec<EpochMetrics>)> {
        let mut rng = create_rng(training.seed, 0);
        let mut network = Network::new(
            context,
            &mut rng,
            input.transposed_features.len(),
            &training.hidden_sizes,
            class_count,
            false,
        )?;
        let mut optimizer = Optimizer::new(UpdateRule::Adam, training.learning_rate, &mut network);
        let mut learning_curve = Vec::new();
        for epoch in 0..training.epoch_count {
            context.set_progress("training", epoch as f64 / training.epoch_count as f64);
            let dropout = Dropout { rate: training.dropout, seed: rng.u64(..) };
            let (training, mut gradient) = network.compute_gradient(context, input.as_input(), examples, dropout)?;
            gradient.weights[0].scaled_add(weight_decay, &network.weights[0]);
            optimizer.apply_step(&mut network, gradient);
            let scores = (!held_out.is_empty())
                .then(|| network.predict_log_probabilities(context, input.as_input()))
                .transpose()?;
            learning_curve.push(EpochMetrics {
                training,
                held_out: scores.and_then(|scores| compute_metrics(&scores, held_out)),
            });
        }
        Ok((Self(network), learning_curve))
    }

    /// Each vertex's most probable class and its probability. `input` has as many features as in training.
    pub fn predict_classes(&self, context: &Context, input: &GcnInput<'_>) -> Result<Vec<(usize, f64)>> {
        Ok(select_predictions(&self.0.predict_log_probabilities(context, input.as_input())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_two_communities};

    fn count_misclassified(learning_rate: f64) -> Result<(usize, Gcn)> {
        let (context, graph) =
            (Context::default(), generate_two_communities(&mut create_rng(8, 0), 1100, 0.02, 0.0005));
        let identity = Csr::from_weighted_rows(&context, (0..1100).map(|vertex| [(vertex, 1.0)]))?;
        let input = GcnInput::new(&context, &graph, &identity, 1100)?;
        let examples = (0..100).map(|vertex| (vertex, vertex % 2)).collect_vec();
        let training = TrainingOptions { hidden_sizes: vec![8], dropout: 0.5, learning_rate, epoch_count: 15, seed: 1 };
        let (gcn, _) = Gcn::train_model(&context, &input, [&examples, &[]], 2, &training, 5e-4)?;
        let predictions = gcn.predict_classes(&context, &input)?;
        Ok((predictions.iter().enumerate().filter(|(vertex, prediction)| prediction.0 != vertex % 2).count(), gcn))
    }

    #[test]
    fn gcn_classifies_communities_from_few_labels() {
        let (error_count, _) = assert_thread_count_invariant(|| count_misclassified(0.05).unwrap());
        assert!(error_count <= 11, "{error_count}");
    }

    #[test]
    fn gcn_fails_on_diverging_loss() {
        assert!(count_misclassified(1e6).unwrap_err().message().starts_with("Training diverged"));
    }
}
