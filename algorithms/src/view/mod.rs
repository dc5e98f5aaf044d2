//! Flat copies of a graph's adjacency, in the form that kernels read.

mod csr;
pub(crate) mod edge_list;
mod filter;
mod flatten;
mod selection;
mod subgraph;
pub(crate) mod vertex_id_map;

pub(crate) use csr::{PREFETCH_BATCH_SIZE, ParallelCsr};
pub(crate) use oncilla_storage::Csr;
pub(crate) use subgraph::Subgraph;
