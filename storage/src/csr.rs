//! Compressed sparse rows: the flat adjacency lists and sparse matrices that algorithms compute on.

use std::ops::Range;

use itertools::Itertools;

use crate::binning::counting_sort;
use crate::{Context, Result};

const ROWS_PER_CHECK: usize = 1024;

/// A graph or a sparse matrix in compressed sparse row form.
///
/// Each row is sorted by target unless its builder says otherwise, and has one entry for each parallel edge.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Csr {
    /// Row `i` has the entries `offsets[i]..offsets[i + 1]`.
    pub offsets: Vec<usize>,
    /// The target vertex, or column, of each entry.
    pub targets: Vec<u32>,
    /// The finite weight of each entry. `None` means that every weight is 1.
    pub weights: Option<Vec<f64>>,
}

impl Csr {
    /// Collects rows of (target, weight). Entries with the same target are summed, and zeros are omitted.
    pub fn from_weighted_rows<Row: IntoIterator<Item = (u32, f64)>>(
        context: &Context,
        rows: impl IntoIterator<Item = Row>,
    ) -> Result<Self> {
        let (mut offsets, mut targets, mut weights, mut entries) = (vec![0], Vec::new(), Vec::new(), Vec::new());
        for row in rows {
            if offsets.len() % ROWS_PER_CHECK == 0 {
                context.check_limits()?;
            }
            entries.clear();
            entries.extend(row);
            entries.sort_by_key(|&(target, _)| target);
            for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
                let weight: f64 = duplicates.iter().map(|&(_, weight)| weight).sum();
                if weight != 0.0 {
                    targets.push(duplicates[0].0);
                    weights.push(weight);
                }
            }
            offsets.push(targets.len());
        }
        Ok(Self { offsets, targets, weights: weights.iter().any(|&weight| weight != 1.0).then_some(weights) })
    }

    /// As [`Csr::from_weighted_rows`], from (row, target, weight) in any order.
    pub fn from_weighted_entries(context: &Context, row_count: usize, entries: &[(u32, u32, f64)]) -> Result<Self> {
        let (sorted_entries, ends) = counting_sort(entries.iter().copied(), row_count, |entry| entry.0 as usize);
        let get_row = |(start, end)| sorted_entries[start..end].iter().map(|&(_, target, weight)| (target, weight));
        Self::from_weighted_rows(context, [0].into_iter().chain(ends).tuple_windows().map(get_row))
    }

    /// One row for each of `label_count` labels, with the indexes in `labels` that have it.
    pub fn from_labels(labels: &[u32], label_count: usize) -> Self {
        let get_label = |&index: &u32| labels[index as usize] as usize;
        let (targets, ends) = counting_sort(0..labels.len() as u32, label_count, get_label);
        Self { offsets: [0].into_iter().chain(ends).collect(), targets, weights: None }
    }

    /// The transpose, which has `column_count` rows. Fails if it would exceed the limits of `context`.
    pub fn transpose(&self, context: &Context, column_count: usize) -> Result<Self> {
        context.reserve(size_of_val(&self.targets[..]) + self.weights.as_deref().map_or(0, size_of_val))?;
        let mut offsets = vec![0; column_count + 2];
        self.targets.iter().for_each(|&target| offsets[target as usize + 2] += 1);
        (2..offsets.len()).for_each(|column| offsets[column] += offsets[column - 1]);
        let mut targets = vec![0; self.targets.len()];
        let mut weights = self.weights.as_ref().map(|values| vec![0.0; values.len()]);
        for row in 0..self.len() {
            if row % ROWS_PER_CHECK == 0 {
                context.check_limits()?;
            }
            for (column, weight) in self.get_weighted_neighbors(row) {
                let next_index = &mut offsets[column as usize + 1];
                targets[*next_index] = row as u32;
                weights.iter_mut().for_each(|values| values[*next_index] = weight);
                *next_index += 1;
            }
        }
        offsets.pop();
        Ok(Self { offsets, targets, weights })
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of stored entries.
    pub fn entry_count(&self) -> usize {
        self.targets.len()
    }

    /// Whether weights are stored.
    #[inline]
    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// Whether some weight is below zero.
    pub fn has_negative_weight(&self) -> bool {
        self.weights.iter().flatten().any(|&weight| weight < 0.0)
    }

    /// The indexes of the entries of `row`.
    #[inline]
    pub fn get_row_range(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    /// The number of entries of `row`.
    #[inline]
    pub fn get_degree(&self, row: usize) -> usize {
        self.offsets[row + 1] - self.offsets[row]
    }

    /// The targets of `row`.
    #[inline]
    pub fn get_neighbors(&self, row: usize) -> &[u32] {
        &self.targets[self.get_row_range(row)]
    }

    /// The (target, weight) pairs of `row`.
    #[inline(always)]
    pub fn get_weighted_neighbors(&self, row: usize) -> impl Iterator<Item = (u32, f64)> {
        let weights = self.weights.as_ref().map_or(&[][..], |values| &values[self.get_row_range(row)]);
        self.get_neighbors(row).iter().enumerate().map(|(entry, &target)| (target, *weights.get(entry).unwrap_or(&1.0)))
    }

    /// The total weight of `row`.
    #[inline]
    pub fn sum_row(&self, row: usize) -> f64 {
        self.get_weighted_neighbors(row).map(|(_, weight)| weight).sum()
    }

    /// The indexes of the entries from `row` to `target`. The row must be sorted.
    #[inline]
    pub fn find_entries(&self, row: u32, target: u32) -> Range<usize> {
        let (start, neighbors) = (self.offsets[row as usize], self.get_neighbors(row as usize));
        let first_index = neighbors.partition_point(|&neighbor| neighbor < target);
        start + first_index
            ..start + first_index + neighbors[first_index..].iter().take_while(|&&neighbor| neighbor == target).count()
    }

    /// The (row, target) of every entry.
    pub fn entries(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.len()).flat_map(|row| self.get_neighbors(row).iter().map(move |&target| (row as u32, target)))
    }

    /// The (row, target, weight) of every entry.
    pub fn weighted_entries(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        (0..self.len())
            .flat_map(|row| self.get_weighted_neighbors(row).map(move |(target, weight)| (row as u32, target, weight)))
    }

    /// Reads the first entry of each of `rows` ahead of its use, so that the cache misses overlap.
    #[inline]
    pub fn prefetch(&self, rows: impl IntoIterator<Item = u32>) {
        let weights = self.weights.as_deref().unwrap_or_default();
        let read_entry = |start: usize| {
            self.targets.get(start).map_or(0, |&target| target.into())
                ^ weights.get(start).map_or(0, |weight| weight.to_bits())
        };
        std::hint::black_box(
            rows.into_iter().fold(0, |checksum, row| checksum ^ read_entry(self.offsets[row as usize])),
        );
    }
}
