//! Parameters that many queries share.

use crate::parameter::ParameterKind::*;
use crate::parameter::{Parameter as P, ParameterKind};

pub(super) const V_TYPE: P = P::new("v_type", VertexType, "The vertex type; all if omitted");
pub(super) const E_TYPE: P = P::new("e_type", EdgeType, "The edge type; all if omitted");
pub(super) const WEIGHT: P =
    P::new("weight_attribute", EdgeAttribute, "A numeric edge attribute; weights are 1 if omitted");
pub(super) const MAXIMUM_ITERATION: P =
    P::new("maximum_iteration", Int, "The maximum number of iterations").with_default("100");
pub(super) const TOP_K: P =
    P::new("top_k", Int, "The number of top results to print; negative for all").with_default("100");
pub(super) const PRINT_RESULTS: P = P::new("print_results", Bool, "Whether to print the results").with_default("true");
pub(super) const RESULT_ATTRIBUTE: P =
    P::new("result_attribute", Destination, "The attribute to store every result in");
pub(super) const FILE_PATH: P = P::new("file_path", Str, "A CSV file to write every result to");
pub(super) const DISPLAY_EDGES: P =
    P::new("display_edges", Bool, "Whether to print the edges too").with_default("false");
pub(super) const V_TYPE_SET: P = P::new("v_type_set", VertexTypes, "The vertex types; all if omitted");
pub(super) const E_TYPE_SET: P = P::new("e_type_set", EdgeTypes, "The edge types; all if omitted");
pub(super) const SOURCE: P = P::new("source", Vertex, "The vertex to start from");
pub(super) const PRINT_LIMIT: P =
    P::new("print_limit", Int, "The number of vertices to print; negative for all").with_default("100");
pub(super) const SIMILARITY_EDGE: P =
    P::new("similarity_edge", Destination, "The edge type to store each pair and its score in");
pub(super) const RANDOM_STATE: P = P::new("random_state", Int, "The random seed").with_default("42");
pub(super) const REVERSE_E_TYPE: P = create_unused_parameter("reverse_e_type", EdgeType);
pub(super) const REVERSE_E_TYPE_SET: P = create_unused_parameter("reverse_e_type_set", EdgeTypes);
pub(super) const WEIGHT_TYPE: P =
    P::new("weight_type", Str, "INT, UINT, FLOAT or DOUBLE; checked, but the attribute's own type is used");
pub(super) const EDGE_RESULT: P =
    P::new("result_attribute", Destination, "The edge attribute to store every result in");

/// A parameter of TigerGraph's query that the native kernel ignores.
pub(super) const fn create_unused_parameter(name: &'static str, kind: ParameterKind) -> P {
    P::new(name, kind, "Accepted for compatibility; has no effect")
}
