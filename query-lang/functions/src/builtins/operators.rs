//! The implementations of collection literals and of operators other than arithmetic and comparison.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use oncilla_storage::{
    AccumulatorType, Column, Result, SetOp, Type, Value, VertexId, VertexSet, bail_invalid, parse_float,
};

use super::to_count;
use crate::call_context::CallContext;
use crate::types::range::out_of_bounds_error;
use crate::vector::Vector;

/// Constructs a value from its arguments.
pub type Constructor = fn(&CallContext<'_>, &[Value]) -> Value;

/// Creates a LIST of `items`.
pub fn create_list(_: &CallContext<'_>, items: &[Value]) -> Value {
    Value::new_list(items.iter().cloned())
}

/// Creates a BAG of `items`.
pub fn create_bag(_: &CallContext<'_>, items: &[Value]) -> Value {
    Value::new_bag(items.iter().cloned())
}

/// Creates an array with one of `sizes` per dimension. Fails if a size is negative or the array is too large.
pub fn create_array(call: &CallContext<'_>, sizes: &[Value]) -> Result<Value> {
    allocate_array(call, call.result_type, sizes)
}

/// Arguments: (array or list, index). Fails if the index is out of bounds.
pub fn get_cell(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let cells = args[0].as_slice();
    cells.get(args[1].to::<i64>() as usize).cloned().ok_or_else(|| out_of_bounds_error(&args[1], cells.len()))
}

/// Arguments: (collection, item). Implements IN.
pub fn evaluate_contains(_: &CallContext<'_>, args: &[Vector]) -> Vector {
    match (&args[0], &args[1]) {
        (Vector::Const(Value::Vertices(set)), vertices) => vertices.map(|vertex: &VertexId| set.contains(*vertex)),
        (Vector::Const(collection), Vector::Const(item)) => Vector::Const(collection.contains(item).into()),
        (Vector::Const(collection), Vector::Flat(items)) => {
            items.iter().map(|item| collection.contains(&item)).collect::<Column>().into()
        }
        (Vector::Flat(collections), items) => {
            let collections = collections.as_slice::<Value>().iter().enumerate();
            collections.map(|(row, collection)| collection.contains(&items.get(row))).collect::<Column>().into()
        }
    }
}

/// Arguments: (first, last, step). Returns the index of the last number of a RANGE, or -1 if it is empty.
pub fn get_last_range_index(_: &CallContext<'_>, args: &[Value]) -> Value {
    let [first, last, step] = [0, 1, 2].map(|index| i128::from(args[index].to::<i64>()));
    let last_index = ((last - first) * step.signum()).checked_div_euclid(step.abs()).unwrap_or(-1);
    Value::Int(last_index.clamp(-1, i64::MAX.into()) as i64)
}

/// Arguments: (first, index, step). Returns a number of a RANGE. It is within the bounds, so intermediate wrapping
/// does not affect it.
pub fn get_range_item(_: &CallContext<'_>, args: &[Vector]) -> Vector {
    let offsets = args[1].zip(&args[2], |index: &i64, step| index.wrapping_mul(*step));
    args[0].zip(&offsets, |first: &i64, offset| first.wrapping_add(*offset))
}

/// The groups of a GroupByAccum, each as one tuple of its keys and values.
pub fn flatten_groups(_: &CallContext<'_>, args: &[Value]) -> Value {
    Value::new_list(
        args[0].elements().map(|pair| Value::new_tuple(pair.as_slice().iter().flat_map(Value::as_slice).cloned())),
    )
}

/// Concatenates each string of the first list with each string of the second. Fails above the memory limit.
pub fn concatenate_pairs(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    call.context.reserve(args[0].size().saturating_mul(args[1].size()).saturating_mul(size_of::<Value>()))?;
    let pairs = args[1].as_slice().iter().cartesian_product(args[0].as_slice());
    Ok(Value::new_list(pairs.map(|(suffix, prefix)| [prefix.as_str(), suffix.as_str()].concat().into())))
}

/// Implements IS NUMERIC: whether the argument parses as a finite number.
pub fn is_numeric(_: &CallContext<'_>, args: &[Value]) -> Value {
    parse_float::<f64>(args[0].as_str()).is_some_and(f64::is_finite).into()
}

/// Implements IS EMPTY: whether the argument is an empty collection or a string of only whitespace.
pub fn is_blank(_: &CallContext<'_>, args: &[Value]) -> Value {
    (args[0].as_str().trim().is_empty() && args[0].size() == 0).into()
}

/// The function for UNION, INTERSECT or MINUS. Both operands have the result's type.
pub fn get_set_operator(op: SetOp) -> fn(&CallContext<'_>, &[Value]) -> Value {
    match op {
        SetOp::Union => |call, args| merge_collections(call, args, u64::saturating_add),
        SetOp::Intersect => |call, args| merge_collections(call, args, u64::min),
        SetOp::Minus => |call, args| merge_collections(call, args, u64::saturating_sub),
    }
}

/// Keeps each item with the multiplicity that `combine_counts` computes from its multiplicities in the operands.
fn merge_collections(call: &CallContext<'_>, args: &[Value], combine_counts: impl Fn(u64, u64) -> u64) -> Value {
    fn merge_sets<'a, T: Ord + Clone + 'a, I: Iterator<Item = &'a T>>(
        a: I,
        b: I,
        combine_counts: impl Fn(u64, u64) -> u64,
    ) -> impl Iterator<Item = T> {
        let is_in_result =
            move |item: &EitherOrBoth<_>| combine_counts(item.has_left().into(), item.has_right().into()) > 0;
        a.merge_join_by(b, Ord::cmp).filter(is_in_result).map(|item| item.into_left().clone())
    }
    match (&args[0], &args[1], call.result_type) {
        (Value::Vertices(a), Value::Vertices(b), Type::VertexSet) => {
            VertexSet::from_sorted(merge_sets(a.members().iter(), b.members().iter(), combine_counts).collect()).into()
        }
        (Value::Set(a), Value::Set(b), _) => Value::new_set(merge_sets(a.iter(), b.iter(), combine_counts)),
        (Value::Bag(a), Value::Bag(b), _) => {
            let get_count = |bag: &BTreeMap<Value, u64>, item| bag.get(item).copied().unwrap_or(0);
            let item_counts = a
                .keys()
                .merge(b.keys())
                .dedup()
                .map(|item| (item.clone(), combine_counts(get_count(a, item), get_count(b, item))));
            Value::Bag(Arc::new(item_counts.filter(|&(_, count)| count > 0).collect()))
        }
        _ => unreachable!("the binder converts both operands to one type"),
    }
}

/// An array of type `ty` whose cells are in their initial state.
pub(crate) fn allocate_array(call: &CallContext<'_>, ty: &Type, sizes: &[Value]) -> Result<Value> {
    let Some(AccumulatorType::Array { element, rank }) = ty.as_accumulator() else {
        unreachable!("the type is an array")
    };
    if sizes.len() != *rank {
        bail_invalid!("Runtime Error: the array has {rank} dimensions, but {} sizes are given.", sizes.len());
    }
    if let Some(negative_size) = sizes.iter().find(|size| size.to::<i64>() < 0) {
        return Err(out_of_bounds_error(negative_size, 0));
    }
    let cell_count = sizes.iter().map(|size| to_count(size).max(1)).fold(1, usize::saturating_mul);
    if cell_count > MAX_ARRAY_CELLS {
        bail_invalid!("Runtime Error: an array may have at most {MAX_ARRAY_CELLS} cells.");
    }
    call.context.reserve(cell_count * size_of::<Value>())?;
    Ok(sizes
        .iter()
        .rev()
        .fold(call.runtime.get_initial_value(element), |cell, size| Value::new_list(vec![cell; to_count(size)])))
}

/// Arguments: (map, key). Returns the key's value, or the initial value of the result type.
pub fn get_map_value(call: &CallContext<'_>, args: &[Value]) -> Value {
    let value = if let Value::Map(entries) = &args[0] { entries.get(&args[1]) } else { None };
    value.cloned().unwrap_or_else(|| call.runtime.get_initial_value(call.result_type))
}

/// The maximum number of cells in an array.
pub(crate) const MAX_ARRAY_CELLS: usize = 1 << 28;
