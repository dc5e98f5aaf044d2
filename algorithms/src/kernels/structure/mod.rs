//! Kernels for whole-graph structure and connectivity.

pub(crate) mod bridges;
pub(crate) mod changes;
pub(crate) mod diameter;
pub(crate) mod graphlets;
pub(crate) mod greedy;
pub(crate) mod patterns;
pub(crate) mod persistence;
pub(crate) mod spans;
