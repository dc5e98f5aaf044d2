//! Folds and metrics.

use itertools::Itertools;
use ndarray::ArrayView1;

use crate::random::create_rng;

/// Assigns each example a fold below `fold_count`. Each class is shuffled and distributed round-robin.
pub fn assign_stratified_folds(classes: &[usize], fold_count: usize, seed: u64) -> Vec<usize> {
    let mut order = (0..classes.len()).collect_vec();
    create_rng(seed, 0).shuffle(&mut order);
    order.sort_by_key(|&example| classes[example]);
    let mut fold_indices = vec![0; classes.len()];
    order.into_iter().enumerate().for_each(|(position, example)| fold_indices[example] = position % fold_count);
    fold_indices
}

/// The number of examples of each true class (row) that were predicted as each class (column).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfusionMatrix(pub Vec<Vec<u64>>);

impl ConfusionMatrix {
    /// Counts pairs of (true, predicted).
    pub fn new(class_count: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut counts = vec![vec![0; class_count]; class_count];
        pairs.into_iter().for_each(|(true_class, predicted_class)| counts[true_class][predicted_class] += 1);
        Self(counts)
    }

    /// The fraction of correct predictions.
    pub fn compute_accuracy(&self) -> f64 {
        compute_ratio((0..self.0.len()).map(|class| self.0[class][class]).sum(), self.0.iter().flatten().sum())
    }

    /// The macro-averaged precision: the mean over classes of the fraction of their predictions that are correct.
    pub fn compute_precision(&self) -> f64 {
        self.compute_macro_average(|class| self.0.iter().map(|row| row[class]).sum())
    }

    /// The macro-averaged recall: the mean over classes of the fraction of their examples that are predicted correctly.
    pub fn compute_recall(&self) -> f64 {
        self.compute_macro_average(|class| self.0[class].iter().sum())
    }

    fn compute_macro_average(&self, get_denominator: impl Fn(usize) -> u64) -> f64 {
        (0..self.0.len()).map(|class| compute_ratio(self.0[class][class], get_denominator(class))).sum::<f64>()
            / self.0.len() as f64
    }
}

/// The probability that class 1 scores above class 0, with ties counting a half. Both classes must occur.
pub fn compute_auc(scores: ArrayView1<'_, f64>, classes: &[usize]) -> f64 {
    let iter_class_scores = |class| {
        scores.iter().zip(classes).filter(move |&(_, &example_class)| example_class == class).map(|(&score, _)| score)
    };
    let positives = iter_class_scores(1).sorted_by(f64::total_cmp).collect_vec();
    let count_discordance = |score| {
        positives.partition_point(|&positive| positive < score)
            + positives.partition_point(|&positive| positive <= score)
    };
    let discordance: usize = iter_class_scores(0).map(count_discordance).sum();
    1.0 - discordance as f64 / (2 * positives.len() * (classes.len() - positives.len())) as f64
}

fn compute_ratio(numerator: u64, denominator: u64) -> f64 {
    numerator as f64 / denominator.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stratified_folds_split_each_class_evenly() {
        let classes = (0..70).map(|example| usize::from(example % 7 < 2)).collect_vec();
        let folds = assign_stratified_folds(&classes, 5, 1);
        let counts = classes.iter().zip(&folds).counts();
        assert!((0..5).all(|fold| counts[&(&0, &fold)] == 10 && counts[&(&1, &fold)] == 4));
        assert_ne!(folds, assign_stratified_folds(&classes, 5, 2));
    }

    #[test]
    fn auc_counts_tie_as_half() {
        assert_eq!(compute_auc(ndarray::aview1(&[0.1, 0.4, 0.4, 0.8, 0.9, 0.2]), &[0, 0, 1, 1, 0, 0]), 5.5 / 8.0);
    }

    #[test]
    fn precision_and_recall_are_macro_averaged() {
        let confusion = ConfusionMatrix::new(2, [(0, 0), (0, 0), (0, 0), (0, 1), (1, 1)]);
        assert_eq!(
            (confusion.compute_accuracy(), confusion.compute_precision(), confusion.compute_recall()),
            (0.8, 0.75, 0.875)
        );
    }
}
