//! Path finding, flow and spanning tree kernels.

pub(crate) mod bellman_ford;
pub(crate) mod breadth_first;
pub(crate) mod delta_stepping;
pub(crate) mod enumeration;
pub(crate) mod flow;
pub(crate) mod locality;
pub(crate) mod multi_source_bfs;
pub(crate) mod single_pair_shortest_path;
pub(crate) mod spanning;
pub(crate) mod tree;
