//! The table of built-in queries. Each module parses the arguments of its queries, runs their kernels and builds the
//! output.

mod call_features;
mod centrality;
mod cohesion;
mod coloring;
mod communities;
mod components;
mod cuts;
mod distances;
mod embeddings;
mod knn;
mod learning;
mod link_prediction;
mod packaged;
mod pagerank;
mod pair_scores;
mod parameters;
mod path_enumeration;
mod patterns;
mod shortest_paths;
mod similarity;
mod spanning;
mod stored_vectors;
mod structure;
mod ties;

use std::sync::LazyLock;

use oncilla_storage::{Result, bail_invalid};

use crate::parameter::{Parameter, ParameterKind};
use crate::{Category, Signature};

const SIGNATURE_GROUPS: &[&[Signature]] = &[
    pagerank::SIGNATURES,
    centrality::SIGNATURES,
    distances::SIGNATURES,
    knn::SIGNATURES,
    coloring::SIGNATURES,
    similarity::SIGNATURES,
    components::SIGNATURES,
    communities::SIGNATURES,
    shortest_paths::SIGNATURES,
    path_enumeration::SIGNATURES,
    spanning::SIGNATURES,
    cohesion::SIGNATURES,
    cuts::SIGNATURES,
    stored_vectors::SIGNATURES,
    pair_scores::SIGNATURES,
    link_prediction::SIGNATURES,
    ties::SIGNATURES,
    structure::SIGNATURES,
    embeddings::SIGNATURES,
    patterns::SIGNATURES,
    call_features::SIGNATURES,
    learning::SIGNATURES,
];

const FILTERS: [Parameter; 2] = [
    Parameter::new("vertex_filter", ParameterKind::Str, "A GSQL condition on `v` that the vertices must meet"),
    Parameter::new("edge_filter", ParameterKind::Str, "A GSQL condition on `e` that the edges must meet"),
];

static UNQUALIFIED_SIGNATURES: LazyLock<Vec<Signature>> =
    LazyLock::new(|| SIGNATURE_GROUPS.iter().copied().flatten().map(add_filter_parameters).collect());
static PACKAGED_SIGNATURES: LazyLock<Vec<Signature>> =
    LazyLock::new(|| packaged::SIGNATURES.iter().map(add_filter_parameters).collect());

/// Adds the filter parameters to a query that runs on a subgraph.
fn add_filter_parameters(signature: &Signature) -> Signature {
    use ParameterKind::{EdgeType, EdgeTypes, VertexType, VertexTypes};
    let is_type_parameter =
        |parameter: &Parameter| matches!(parameter.kind, VertexType | VertexTypes | EdgeType | EdgeTypes);
    if signature.category != Category::Paths && !signature.parameters.iter().any(is_type_parameter) {
        return *signature;
    }
    Signature { parameters: [signature.parameters, &FILTERS].concat().leak(), ..*signature }
}

/// Every built-in query, under its unqualified name.
pub fn iter_signatures() -> impl Iterator<Item = &'static Signature> {
    UNQUALIFIED_SIGNATURES.iter()
}

/// The built-in query called `name`: with or without the prefix `tg_`, or as `GDBMS_ALGO.<family>.<name>`.
pub fn find_signature(name: &str) -> Option<&'static Signature> {
    let name = packaged::resolve_alias(name).or(name.strip_prefix("tg_")).unwrap_or(name);
    iter_signatures().chain(&*PACKAGED_SIGNATURES).find(|signature| signature.name == name)
}

/// Fails if `size` exceeds `max_size`. The message names the `unit` and suggests the `alternative`.
fn check_size_limit(size: usize, max_size: usize, unit: &str, alternative: &str) -> Result<()> {
    if size > max_size {
        bail_invalid!("This algorithm is limited to {max_size} {unit}, but the input has {size}. {alternative}");
    }
    Ok(())
}

/// Fails if `step_count` exceeds `max_steps`. The message suggests the `alternative`.
fn check_work_limit(step_count: f64, max_steps: f64, alternative: &str) -> Result<()> {
    if step_count > max_steps {
        bail_invalid!("This would take about {step_count:.0e} steps, and the limit is {max_steps:e}. {alternative}");
    }
    Ok(())
}
