//! Frequent subsequences, with gaps allowed, by PrefixSpan (Pei et al., 2001).
//!
//! Only the top patterns are kept: by support, then by length, then in lexicographic order. Once the heap is full, a
//! branch that cannot improve on its worst pattern is pruned.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use crate::parallel::CancellationPoller;

#[derive(Clone, Copy)]
pub(crate) struct PatternLimits {
    /// At least 1.
    pub(crate) min_support: usize,
    pub(crate) min_length: usize,
    pub(crate) max_patterns: usize,
}

/// The suffix of each sequence that contains a pattern, after the pattern's first occurrence.
type ProjectedDatabase<'a> = Vec<&'a [u32]>;

/// The top patterns in descending order, each with the number of sequences that contain it.
pub(crate) fn find_frequent_patterns(
    context: &Context,
    sequences: &[Vec<u32>],
    limits: PatternLimits,
) -> Result<Vec<(usize, Vec<u32>)>> {
    // The top of the heap is the worst.
    let mut top_patterns = BinaryHeap::<(Reverse<(usize, usize)>, _)>::new();
    let (mut pattern, mut poller) = (Vec::new(), CancellationPoller::new(context));
    let mut branches = vec![find_extensions(sequences.iter().map(Vec::as_slice).collect(), limits, &mut poller)?];
    while let Some(siblings) = branches.last_mut().filter(|_| limits.max_patterns > 0) {
        let Some((item, suffixes)) = siblings.pop() else {
            branches.pop();
            pattern.pop();
            continue;
        };
        let (support, length) = (suffixes.len(), pattern.len() + 1);
        let worst_entry = top_patterns
            .peek()
            .filter(|_| top_patterns.len() == limits.max_patterns)
            .map_or((0, 0), |worst_entry| worst_entry.0.0);
        let max_length = length + suffixes.iter().map(|suffix| suffix.len()).min().unwrap_or(0);
        let long_suffix_count = suffixes.iter().filter(|suffix| length + suffix.len() >= limits.min_length).count();
        if (support, max_length) <= worst_entry || long_suffix_count < limits.min_support {
            continue;
        }
        pattern.push(item);
        if length >= limits.min_length && (support, length) > worst_entry {
            top_patterns.push((Reverse((support, length)), pattern.clone()));
            if top_patterns.len() > limits.max_patterns {
                top_patterns.pop();
            }
        }
        branches.push(find_extensions(
            suffixes,
            PatternLimits { min_support: limits.min_support.max(worst_entry.0), ..limits },
            &mut poller,
        )?);
    }
    Ok(top_patterns.into_sorted_vec().into_iter().map(|(Reverse((support, _)), pattern)| (support, pattern)).collect())
}

/// The items that reach the minimum support in `suffixes`, in descending order, each with its projected database.
fn find_extensions<'a>(
    suffixes: ProjectedDatabase<'a>,
    limits: PatternLimits,
    poller: &mut CancellationPoller<'_>,
) -> Result<Vec<(u32, ProjectedDatabase<'a>)>> {
    let mut projections = foldhash::HashMap::<u32, (usize, ProjectedDatabase<'a>)>::default();
    for (suffix, sequence) in suffixes.into_iter().zip(1..) {
        for (index, &item) in suffix.iter().enumerate() {
            let (last_sequence, item_suffixes) = projections.entry(item).or_default();
            if std::mem::replace(last_sequence, sequence) != sequence {
                item_suffixes.push(&suffix[index + 1..]);
            }
        }
        poller.record_work(8 * suffix.len())?;
    }
    let frequent_items =
        projections.into_iter().filter(|(_, (_, item_suffixes))| item_suffixes.len() >= limits.min_support);
    Ok(frequent_items
        .map(|(item, (_, item_suffixes))| (item, item_suffixes))
        .sorted_by_key(|&(item, _)| Reverse(item))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_thread_count_invariant;

    #[test]
    fn frequent_patterns_match_brute_force() {
        let mut rng = fastrand::Rng::with_seed(2);
        for case in 0..150 {
            let sequences = (0..6).map(|_| (0..rng.u8(..7)).map(|_| rng.u32(..3)).collect_vec()).collect_vec();
            let limits = PatternLimits { min_support: case % 3 + 1, min_length: case % 4 + 1, max_patterns: case % 11 };
            let counts = sequences.iter().flat_map(|items| items.iter().copied().powerset().unique()).counts();
            let frequent_patterns = counts
                .into_iter()
                .filter(|(pattern, support)| *support >= limits.min_support && pattern.len() >= limits.min_length);
            let sorted_patterns = frequent_patterns
                .map(|(pattern, support)| (support, pattern))
                .sorted_by_key(|(support, pattern)| (Reverse((*support, pattern.len())), pattern.clone()));
            let actual = assert_thread_count_invariant(|context| find_frequent_patterns(context, &sequences, limits));
            assert_eq!(actual, sorted_patterns.take(limits.max_patterns).collect_vec());
        }
    }
}
