//! The data model that every other crate shares: values, types, columns, ids, errors and the request context.

mod column;
mod context;
mod error;
mod ids;
pub mod memory;
#[expect(missing_docs, reason = "the variants are named after their operators")]
mod operators;
pub mod packed;
mod stack;
mod text;
mod types;
mod value;
mod vertex_set;

pub use column::{Column, Element};
pub use compact_str::CompactString as Text;
pub use context::{Context, Progress};
pub use error::{Error, ErrorKind, Result, find_nearest_name};
pub use ids::{AdjacencyKey, Direction, EdgeId, EdgeTypeDirection, EdgeTypeId, VertexId, VertexTypeId, chunk_by_type};
pub use operators::{ArithmeticOp, CompareOp, Repeat, SetOp};
pub use stack::ensure_stack;
pub use text::{
    DATETIME_RANGE, format_datetime, parse_bool, parse_datetime, parse_float, parse_int, parse_uint, to_civil_time,
    to_epoch_seconds,
};
pub use types::{AccumulatorType, Capacity, SortField, TupleType, Type};
pub use value::{TopK, Value};
pub use vertex_set::{SlotBitmap, VertexSet};
