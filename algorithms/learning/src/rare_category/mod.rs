//! Rare category detection: finds a member of every small, compact class with few label queries to an oracle.
//!
//! GRADE (He, Liu and Lawrence, 2008) measures closeness by A = (I - α D^-½ S D^-½)⁻¹, where S is the symmetric
//! adjacency and D its row sums (1 for an isolated vertex). A class of K vertices has the threshold a: the maximum
//! K-th entry of any row. A vertex's count is the number of its entries that reach a, and the vertex whose count most
//! exceeds that of a nearby vertex is queried. SIRD and BIRD (Zhou, Wang, Cao and He, 2015) handle a changing graph.
//!
//! A is dense, and never materialized. Each row keeps a few entries with error bounds, and is refined only while those
//! bounds leave a comparison undecided. The results therefore equal those of the dense method.

pub(crate) mod budget;
mod diffusion;
pub(crate) mod proximity;
pub(crate) mod search;
#[cfg(test)]
mod tests;
mod update;

pub use budget::BudgetStrategy;
pub use proximity::Proximity;
pub use search::{LabelQuery, OracleLabel, RareCategorySearch};
