//! GSQL's built-in functions and operators, its type rules, and the text formats of its values.
//!
//! A function depends on neither the plan nor the executor. It accesses the running query through [`CallContext`].
pub mod bitset;
mod builtins;
mod call_context;
mod format;
mod locale_format;
mod mutation;
mod types;
mod vector;
mod write;

pub use builtins::graph::{
    canonicalize_edge, check_declared_types, check_stored_value, check_vertex_type, compute_degrees, delete_element,
    get_edge_source, get_edge_target, get_vertex_edges, get_vertices_of_types, set_attribute,
};
pub use builtins::string::convert_to_string;
pub use builtins::{
    FunctionImpl, FunctionSignature, Mutator, evaluate_like, extract_type_names, find_overloads,
    format_function_reference, list_function_names, operators,
};
pub use call_context::{CallContext, OperandTypes, Runtime};
pub use format::csv::{needs_formula_escape, quote_csv_field, unescape_formula};
pub use format::json::read::{parse_json_attribute, parse_json_line, parse_json_value, replace_json_nan};
pub use format::json::write::{JsonWriter, response_too_large_error, to_json, write_json_with_memory_limit};
pub use format::json::{format_version_json, malformed_json_error};
pub use format::{csv, json};
pub use locale_format::{DateOrder, LocaleFormat, may_be_date};
pub use mutation::{Assignment, Mutation, VertexKey, convert_to_attribute, resolve_operation};
pub use types::range::{
    can_overflow, check_attribute_range, check_conversion, fits_int, out_of_bounds_error, overflow_error,
};
pub use types::{
    BASE_TYPES, as_pair_type, can_convert, can_hold_type_names, contains_type, convert_value, create_pair_type,
    find_common_attribute_type, find_common_type, get_entry_types, get_item_type, get_state_type, get_value_type,
    has_same_representation, is_anonymous_tuple, is_bit_vector, is_bitwise_accumulator, is_percentile_accumulator,
    needs_tuple_wrapping, parse_base_type,
};
pub use vector::{Vector, check_column_range, check_vector_range, map_slice};
pub use write::Write;
