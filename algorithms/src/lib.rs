//! Oncilla's graph algorithms.
//!
//! A *kernel* is a plain function from a *view* (the flat adjacency of the selected types) to plain vectors. A
//! [`Signature`] gives it a name and parameters, and converts its result to an [`AlgorithmOutput`]: the values to
//! print and to store.
//!
//! This crate does not depend on GSQL, HTTP or tokio.

mod context;
mod kernels;
mod library;
mod output;
mod parallel;
mod parameter;
mod signature;
#[cfg(test)]
mod testing;
mod view;
mod view_cache;

pub use context::{Environment, FilterEvaluator};
pub use kernels::similarity::cosine::compute_cosine_similarity;
pub use library::{find_signature, iter_signatures};
pub use oncilla_learning::run_vectorized;
pub use output::write_back::learning::LearningResult;
pub use output::{AlgorithmOutput, FileOutput, PrintObject, PrintedColumn, PrintedValue, WriteBack};
pub use parameter::{Parameter, ParameterKind};
pub use signature::{Category, ResultKind, Signature};
pub use view_cache::ViewCache;
