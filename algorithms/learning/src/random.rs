//! Random numbers that do not depend on thread scheduling.

pub use fastrand::Rng;

/// Derives the seed of task `index` from `seed`: one step of SplitMix64.
#[inline]
pub fn derive_seed(seed: u64, index: u64) -> u64 {
    mix_bits(seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// SplitMix64's hash of its state.
#[inline]
pub fn mix_bits(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The generator of task `index`, derived from `seed`.
pub fn create_rng(seed: u64, index: usize) -> Rng {
    Rng::with_seed(derive_seed(seed, index as u64))
}

/// Uniform between `-bound` and `bound`.
pub(crate) fn sample_symmetric_uniform(rng: &mut Rng, bound: f64) -> f64 {
    (2.0 * rng.f64() - 1.0) * bound
}

/// The cumulative sums of `weights`, for [`sample_weighted_index`].
pub(crate) fn iter_cumulative_sums(weights: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    weights.scan(0.0, |total, weight| {
        *total += weight;
        Some(*total)
    })
}

/// Samples an index in proportion to the weights whose cumulative sums are `cumulative_weights`.
pub(crate) fn sample_weighted_index(rng: &mut Rng, cumulative_weights: &[f64]) -> usize {
    let (total, boundaries) = cumulative_weights.split_last().expect("weights are non-empty");
    let draw = rng.f64() * total;
    boundaries.partition_point(|&boundary| boundary <= draw)
}
