//! The GSQL front end: binds a syntax tree to a schema, and formats a schema as GSQL.
//!
//! The binder resolves names, checks types and produces the plans of `oncilla-plan`. It never reads data.

mod bind;
pub mod describe;
pub mod script;
mod source;

pub use bind::schema_types::{add_edge_type, add_type_alias, add_vertex_type};
pub use bind::settings::{find_setting, get_bool_setting};
pub use bind::standalone::bind_condition;
pub use bind::symbol_table::SymbolTable;
pub use bind::{BindContext, BindResult, Binder, WithSpan, bind_query, schema_jobs};
pub use source::{diagnostics_to_error, parse_stored_command};
