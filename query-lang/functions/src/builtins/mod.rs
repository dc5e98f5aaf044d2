//! The built-in functions and methods. Each is declared once, with the signature that the binder reads and the
//! help sentence that the reference page shows.

mod aggregate;
pub(crate) mod bits;
mod collection;
mod datetime;
pub(crate) mod graph;
mod json;
pub(crate) mod like;
mod math;
pub mod operators;
mod phonetic;
mod principal;
mod signature;
mod similarity;
pub(crate) mod string;
mod token;

use std::sync::LazyLock;

use foldhash::HashMap;
pub use like::evaluate_like;
use oncilla_storage::{Result, Value};
pub use signature::FunctionSignature;

use crate::call_context::CallContext;
use crate::vector::Vector;
use crate::write::Write;

/// A method that modifies its receiver in place.
pub type Mutator = fn(&CallContext<'_>, &mut Value, &[Value]) -> Result<Value>;

/// The implementation of a function. The evaluator maps scalar implementations over the rows of a batch.
#[derive(Clone, Copy, Debug)]
pub enum FunctionImpl {
    /// A function from DOUBLE to DOUBLE that cannot fail.
    UnaryFloat(fn(f64) -> f64),
    /// Processes a whole batch at once, for speed, and cannot fail.
    Vectorized(fn(&CallContext<'_>, &[Vector]) -> Vector),
    /// Processes a whole batch at once, and can fail.
    FallibleVectorized(fn(&CallContext<'_>, &[Vector]) -> Result<Vector>),
    /// Fails only on a result out of range.
    Checked(fn(&CallContext<'_>, &[Vector]) -> Result<Vector>),
    /// Fails only on cancellation or timeout, so it may run wherever an infallible function may.
    Interruptible(fn(&CallContext<'_>, &[Vector]) -> Result<Vector>),
    /// Processes one row, and cannot fail.
    Infallible(fn(&CallContext<'_>, &[Value]) -> Value),
    /// Processes one row, and can fail.
    Fallible(fn(&CallContext<'_>, &[Value]) -> Result<Value>),
    /// Can return a different result at each call.
    Volatile(fn(&CallContext<'_>, &[Value]) -> Result<Value>),
    /// Changes the graph.
    Write(fn(&CallContext<'_>, &[Value]) -> Result<Option<Write>>),
    /// Writes to a file.
    Output(fn(&CallContext<'_>, &[Value]) -> Result<Option<Write>>),
    /// Modifies its receiver.
    Mutate(Mutator),
}

impl FunctionImpl {
    /// Whether the function cannot fail, apart from overflow, cancellation and timeout.
    pub fn is_infallible(self) -> bool {
        matches!(
            self,
            Self::UnaryFloat(_) | Self::Vectorized(_) | Self::Checked(_) | Self::Interruptible(_) | Self::Infallible(_)
        )
    }

    /// Whether the function is deterministic and has no side effects.
    pub fn is_pure(self) -> bool {
        self.is_infallible() || matches!(self, Self::FallibleVectorized(_) | Self::Fallible(_))
    }
}

/// A signature in the syntax of [`FunctionSignature`], a help sentence and an implementation.
pub(crate) type FunctionEntry = (&'static str, &'static str, FunctionImpl);

const FUNCTION_CATEGORIES: &[(&str, &[FunctionEntry])] = &[
    ("Numbers", math::FUNCTIONS),
    ("Strings", string::FUNCTIONS),
    ("Phonetic codes", phonetic::FUNCTIONS),
    ("Dates and times", datetime::FUNCTIONS),
    ("Aggregates", aggregate::FUNCTIONS),
    ("Collections and accumulators", collection::FUNCTIONS),
    ("Bitwise accumulators", bits::FUNCTIONS),
    ("Vertices, edges and files", graph::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("Vectors", similarity::FUNCTIONS),
    ("The caller", principal::FUNCTIONS),
    ("Token functions for loading jobs", token::FUNCTIONS),
];

static FUNCTIONS_BY_NAME: LazyLock<HashMap<String, Vec<(FunctionSignature, FunctionImpl)>>> = LazyLock::new(|| {
    let mut overloads_by_name: HashMap<_, Vec<_>> = HashMap::default();
    for &(signature_text, _, implementation) in FUNCTION_CATEGORIES.iter().flat_map(|(_, functions)| *functions) {
        let signature = FunctionSignature::parse(signature_text);
        overloads_by_name.entry(signature.name.to_lowercase()).or_default().push((signature, implementation));
    }
    overloads_by_name
});

/// The overloads of the function `name`, ignoring case. The name of a method starts with a dot.
pub fn find_overloads(name: &str) -> &'static [(FunctionSignature, FunctionImpl)] {
    FUNCTIONS_BY_NAME.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
}

/// The name of every built-in function, and of every method with a dot before it.
pub fn list_function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS_BY_NAME.values().map(|overloads| overloads[0].0.name)
}

/// The tables of the reference page, in Markdown.
pub fn format_function_reference() -> String {
    let format_row = |(signature_text, help, _): &FunctionEntry| {
        format!("| `{}` | {help} |\n", FunctionSignature::parse(signature_text))
    };
    let format_section = |(title, functions): &(&str, &[FunctionEntry])| {
        format!(
            "\n## {title}\n\n| Function | Result |\n|---|---|\n{}",
            functions.iter().map(format_row).collect::<String>()
        )
    };
    FUNCTION_CATEGORIES.iter().map(format_section).collect()
}

/// The non-empty names in `value`, which is a string or a collection of strings.
pub fn extract_type_names(value: &Value) -> Vec<String> {
    let names = if let Value::Str(_) = value { vec![value.clone()] } else { value.elements().collect() };
    names.iter().map(|name| name.as_str().to_owned()).filter(|name| !name.is_empty()).collect()
}

/// Converts an INT to a count, clamping a negative value to 0.
pub(crate) fn to_count(value: &Value) -> usize {
    usize::try_from(value.to::<i64>()).unwrap_or(0)
}

pub(crate) fn to_int_value(count: usize) -> Value {
    Value::Int(count as i64)
}

/// The results of [`Vector::map_flagged`] or [`Vector::zip_flagged`], unless the overflow flag is set.
pub(crate) fn check_overflow((results, has_overflow): (Vector, bool), function_name: &str) -> Result<Vector> {
    if has_overflow { Err(crate::types::overflow_error(function_name)) } else { Ok(results) }
}
