//! Gradient descent optimizers.

use ndarray::Zip;

use super::Network;
use crate::Matrix;

const EPSILON: f64 = 1e-8;

#[derive(Clone, Copy)]
pub(crate) enum UpdateRule {
    /// Kingma and Ba, 2015.
    Adam,
    /// Adam without momentum or bias correction.
    RmsProp,
}

pub(crate) struct Optimizer {
    rule: UpdateRule,
    learning_rate: f64,
    step_count: i32,
    /// For each parameter, the moving averages of its gradient and of its squared gradient.
    moments: Vec<[Matrix; 2]>,
}

impl Optimizer {
    pub(crate) fn new(rule: UpdateRule, learning_rate: f64, network: &mut Network) -> Self {
        let moments =
            network.iter_parameters_mut().map(|tensor| [(); 2].map(|()| Matrix::zeros(tensor.dim()))).collect();
        Self { rule, learning_rate, step_count: 0, moments }
    }

    pub(crate) fn apply_step(&mut self, network: &mut Network, mut gradient: Network) {
        self.step_count = self.step_count.saturating_add(1);
        let ([mean_decay, square_decay], [mean_scale, square_scale]) = match self.rule {
            UpdateRule::Adam => {
                ([0.9, 0.999], [0.9, 0.999].map(|decay: f64| 1.0 / (1.0 - decay.powi(self.step_count))))
            }
            UpdateRule::RmsProp => ([0.0, 0.9], [1.0; 2]),
        };
        for ((values, gradients), [means, squares]) in
            network.iter_parameters_mut().zip(gradient.iter_parameters_mut()).zip(&mut self.moments)
        {
            Zip::from(values).and(&*gradients).and(means).and(squares).for_each(|value, &derivative, mean, square| {
                *mean = mean_decay * *mean + (1.0 - mean_decay) * derivative;
                // The floor keeps a dead unit's mean from decaying into subnormal numbers, which are very slow.
                *square = (square_decay * *square + (1.0 - square_decay) * derivative * derivative).max(1e-100);
                *value -= self.learning_rate * *mean * mean_scale / ((*square * square_scale).sqrt() + EPSILON);
            });
        }
    }
}
