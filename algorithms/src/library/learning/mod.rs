//! The queries that train and apply models. Their kernels are in the crate `oncilla-learning`.

mod classifier;
mod features;
mod fingerprint;
mod gcn;
mod generators;
mod input;
mod link_pairs;
mod links;
mod models;
mod node2vec;
mod rare_categories;
mod spectral;
#[cfg(test)]
mod tests;
mod training;

use crate::Signature;

pub(super) const SIGNATURES: &[Signature] = &[
    node2vec::NODE2VEC,
    gcn::TRAIN,
    gcn::PREDICT,
    links::TRAIN,
    links::PREDICT,
    fingerprint::FINGERPRINT,
    classifier::CROSS_VALIDATE,
    classifier::TRAIN,
    classifier::PREDICT,
    generators::GENERATE,
    generators::REWIRE,
    spectral::NONLINEAR,
    spectral::CHUNG,
    spectral::CONDUCTANCE,
    rare_categories::RARE_CATEGORIES,
    models::LIST,
    models::DROP,
];
