//! Oncilla's machine learning kernels: plain functions from slices and matrices to vectors.
//!
//! Work is split at boundaries that depend only on the input, and each task has its own random stream, so the same
//! seed gives the same output at any thread count. This crate does not depend on schemas, views or signatures.

pub mod classifier;
pub mod embedding;
pub mod evaluation;
pub mod fingerprint;
pub mod gcn;
pub mod generators;
mod network;
pub mod random;
pub mod rare_category;
mod simd;
mod sparse;
pub mod spectral;
#[cfg(test)]
mod testing;

pub use network::{EpochMetrics, Metrics, TrainingOptions};
pub use simd::run_vectorized;

/// A dense matrix with one row for each example.
pub type Matrix = ndarray::Array2<f64>;
