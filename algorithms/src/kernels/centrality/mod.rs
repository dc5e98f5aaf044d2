//! Centrality kernels.

pub(crate) mod betweenness;
pub(crate) mod closeness;
pub(crate) mod degree;
pub(crate) mod eigenvector;
pub(crate) mod influence;
pub(crate) mod layout;
pub(crate) mod pagerank;
pub(crate) mod pivots;
