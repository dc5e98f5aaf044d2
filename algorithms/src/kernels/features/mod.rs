//! Vectors and features that describe each vertex.

pub(crate) mod call_features;
pub(crate) mod fast_rp;
pub(crate) mod weisfeiler_lehman;
