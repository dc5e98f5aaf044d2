//! The vote of k nearest neighbors, for every k at once.
//!
//! Neighbors vote by descending similarity. A class becomes the winner only by exceeding the current winner's count,
//! so a tie goes to the class that reached the maximum count first.

use foldhash::HashMap;

/// The winning class after each vote.
pub(crate) fn iter_running_winners(votes: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
    let (mut counts, mut winner, mut max_count) = (HashMap::<u32, u32>::default(), 0, 0);
    votes.map(move |class| {
        let count = counts.entry(class).or_default();
        *count += 1;
        if *count > max_count {
            (winner, max_count) = (class, *count);
        }
        winner
    })
}

/// For each k up to `max_k`, the number of correctly predicted `classes`. A vertex's last winner holds for larger k.
pub(crate) fn count_correct_predictions(classes: &[u32], winners: &[Vec<u32>], max_k: usize) -> Vec<usize> {
    let (mut correct_counts, mut final_correct_counts) = (vec![0; max_k], vec![0; max_k + 1]);
    for (class, winners) in classes.iter().zip(winners) {
        correct_counts.iter_mut().zip(winners).for_each(|(count, winner)| *count += usize::from(winner == class));
        final_correct_counts[winners.len().min(max_k)] += usize::from(winners.last() == Some(class));
    }
    let mut cumulative_count = 0;
    for (count, final_correct_count) in correct_counts.iter_mut().zip(final_correct_counts) {
        cumulative_count += final_correct_count;
        *count += cumulative_count;
    }
    correct_counts
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn find_winner(votes: &[u32]) -> Option<u32> {
        let max_count = votes.iter().counts().into_values().max()?;
        (0..votes.len())
            .find(|&end| votes[..=end].iter().filter(|&&v| v == votes[end]).count() == max_count)
            .map(|i| votes[i])
    }

    #[test]
    fn correct_counts_match_separate_vote_per_k() {
        let mut rng = fastrand::Rng::with_seed(1);
        let classes = (0..200).map(|_| rng.u32(..3)).collect_vec();
        let votes = (0..200).map(|voter| (0..voter % 9).map(|_| rng.u32(..3)).collect_vec()).collect_vec();
        let winners = votes.iter().map(|votes| iter_running_winners(votes.iter().copied()).collect_vec()).collect_vec();
        let count_correct_at_k = |k: usize| {
            classes
                .iter()
                .zip(&votes)
                .filter(|&(&class, votes)| find_winner(&votes[..k.min(votes.len())]) == Some(class))
                .count()
        };
        assert_eq!(count_correct_predictions(&classes, &winners, 12), (1..=12).map(count_correct_at_k).collect_vec());
    }
}
