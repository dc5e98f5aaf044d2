//! Allocates the label query budget over the time steps of a changing graph.

use itertools::Itertools;

/// A class is considered formed once its threshold has risen by this factor.
const FORMATION_FACTOR: f64 = 1.2;

/// The time steps at which the budget is allocated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BudgetStrategy {
    /// All at the step with this index, or at the last if there are fewer.
    AtStep(usize),
    /// All at the first step at which a class has formed, or else at the last.
    OnFormation,
    /// In proportion to exp(-rate × step). A rate of 0 allocates evenly.
    Exponential(f64),
}

impl BudgetStrategy {
    /// The number of label queries at each of `step_count` steps; `None` if that depends on [`Self::has_formed`].
    pub fn allocate_budget(self, budget: usize, step_count: usize) -> Option<Vec<usize>> {
        let rate = match self {
            Self::AtStep(target_step) => {
                return Some(
                    (0..step_count).map(|step| budget * usize::from(step == target_step.min(step_count - 1))).collect(),
                );
            }
            Self::OnFormation => return None,
            Self::Exponential(rate) => rate,
        };
        let max_weight_step = if rate < 0.0 { step_count as f64 - 1.0 } else { 0.0 };
        let weights = (0..step_count).map(|step| (-rate * (step as f64 - max_weight_step)).exp()).collect_vec();
        let scale = budget as f64 / weights.iter().sum::<f64>();
        let mut allocation = weights.iter().map(|weight| (weight * scale) as usize).collect_vec();
        let get_remainder = |step: usize| (weights[step] * scale).fract();
        let unallocated_count = budget.saturating_sub(allocation.iter().sum());
        (0..step_count)
            .sorted_by(|&a, &b| get_remainder(b).total_cmp(&get_remainder(a)))
            .take(unallocated_count)
            .for_each(|step| allocation[step] += 1);
        Some(allocation)
    }

    /// Whether any of the `current` thresholds has risen by the formation factor over its `initial` value.
    pub fn has_formed(initial: &[f64], current: &[f64]) -> bool {
        initial.iter().zip(current).any(|(initial, current)| *current >= FORMATION_FACTOR * initial)
    }
}
