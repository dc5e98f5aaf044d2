//! The algorithm kernels: plain functions from views to vectors.

pub(crate) mod centrality;
pub(crate) mod community;
pub(crate) mod features;
pub(crate) mod links;
pub(crate) mod paths;
pub(crate) mod similarity;
pub(crate) mod sparse_accumulator;
pub(crate) mod structure;
mod union_find;

use oncilla_learning::random::{derive_seed, mix_bits};

/// Sentinel for no vertex, and for the depth of an unreached vertex.
pub(crate) const NONE: u32 = u32::MAX;

/// Mixes `value` into `hash`, as SplitMix64 does. Random choices derived from it are independent of execution order.
#[inline]
pub(crate) fn mix_hash(hash: u64, value: u64) -> u64 {
    mix_bits(derive_seed(hash, 0).wrapping_add(value))
}
