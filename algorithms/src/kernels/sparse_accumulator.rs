//! Sums by key, at a cost proportional to the number of touched keys.

use std::ops::AddAssign;

/// A sum for each key below a bound. A key may be listed more than once while its sum is zero.
pub(crate) struct SparseAccumulator<T> {
    sums: Vec<T>,
    /// The keys that were added to.
    touched_keys: Vec<u32>,
    pending: Vec<(u32, T)>,
}

impl<T: Copy + Default + PartialEq + AddAssign> SparseAccumulator<T> {
    pub(crate) fn new(key_count: usize) -> Self {
        Self { sums: vec![T::default(); key_count], touched_keys: Vec::new(), pending: Vec::new() }
    }

    /// Adds `entries`, of which there are at most `max_entry_count`.
    #[inline]
    pub(crate) fn add_all(&mut self, max_entry_count: usize, entries: impl Iterator<Item = (u32, T)>) {
        // A store whose address depends on a cache miss can stall later loads. Three separate loops avoid that.
        self.pending.clear();
        self.pending.reserve(max_entry_count);
        self.pending.extend(entries);
        let sums = &mut self.sums[..];
        for (key, increment) in &mut self.pending {
            let sum = &mut sums[*key as usize];
            *key = std::hint::select_unpredictable(*sum == T::default(), *key, u32::MAX);
            *sum += *increment;
        }
        let mut touched_count = self.touched_keys.len();
        self.touched_keys.resize(touched_count + self.pending.len(), 0);
        let keys = &mut self.touched_keys[..];
        for &(key, _) in &self.pending {
            keys[touched_count] = key;
            touched_count += usize::from(key != u32::MAX);
        }
        self.touched_keys.truncate(touched_count);
    }

    #[inline]
    pub(crate) fn get(&self, key: u32) -> T {
        self.sums[key as usize]
    }

    /// Calls `visit_sum` on each key with a nonzero sum, in insertion order, and clears the accumulator.
    #[inline]
    pub(crate) fn drain(&mut self, mut visit_sum: impl FnMut(u32, T)) {
        for key in self.touched_keys.drain(..) {
            let sum = std::mem::take(&mut self.sums[key as usize]);
            if sum != T::default() {
                visit_sum(key, sum);
            }
        }
    }
}
