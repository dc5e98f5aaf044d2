//! Vertex similarity kernels.

pub(crate) mod cosine;
pub(crate) mod nearest;
pub(crate) mod recursive;
pub(crate) mod rolesim;
pub(crate) mod simrank;
pub(crate) mod vectors;
pub(crate) mod vote;
