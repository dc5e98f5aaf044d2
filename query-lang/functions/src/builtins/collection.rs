//! Methods of collections and accumulators.

use std::sync::Arc;

use oncilla_storage::{AccumulatorType, Result, Type, Value, bail_invalid};

use super::FunctionImpl::{Infallible, Mutate};
use super::operators::{allocate_array, get_map_value};
use super::{FunctionEntry, to_int_value};
use crate::call_context::CallContext;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    (".size(array ARRAY) INT", "The number of cells",
        Infallible(|call, args| to_int_value(count_cells(call.operands.get_argument_type(0), &args[0])))),
    (".size(items COLLECTION) INT", "The number of items", Infallible(|_, args| to_int_value(args[0].size()))),
    (".empty(items COLLECTION) BOOL", "Whether the collection is empty",
        Infallible(|_, args| (args[0].size() == 0).into())),
    (".contains(items COLLECTION, item ITEM) BOOL", "Whether the collection contains `item`",
        Infallible(|_, args| args[0].contains(&args[1]).into())),
    (".clear(items COLLECTION)", "Removes all items", Mutate(clear_collection)),
    (".get(list LIST, index INT) ITEM", "The item at `index`, from 0; the default value if out of range",
        Infallible(|call, args| clone_or_default(call, args[0].as_slice().get(args[1].to::<i64>() as usize)))),
    (".update(list LIST, index INT, item ITEM) BOOL", "Replaces the item at `index`; false if out of range",
        Mutate(|_, list, args| Ok(edit_list_item(list, &args[0], |items, index| items[index] = args[1].clone())))),
    (".remove(list LIST, index INT) BOOL", "Removes the item at `index`; false if out of range",
        Mutate(|_, list, args| Ok(edit_list_item(list, &args[0], |items, index| drop(items.remove(index)))))),
    (".removeOne(list LIST, item ITEM)", "Removes the first occurrence of `item`", Mutate(remove_first)),
    (".removeAll(items COLLECTION, item ITEM)", "Removes every occurrence of `item`", Mutate(remove_all)),
    (".remove(set SET, item ITEM)", "Removes the item", Mutate(remove_all)),
    (".remove(bag BAG, item ITEM)", "Removes one occurrence of `item`", Mutate(remove_first)),
    (".containsKey(map MAP, key KEY) BOOL", "Whether the map, or GroupByAccum, has the key",
        Infallible(|_, args| args[0].contains(&args[1]).into())),
    (".get(map MAP, key KEY) VALUE", "The key's value, or the default", Infallible(get_map_value)),
    (".remove(map MAP, key KEY)", "Removes the key", Mutate(remove_all)),
    (".top(heap HEAP) ITEM", "The first tuple in sort order, or the default value",
        Infallible(|call, args| clone_or_default(call, args[0].elements().next().as_ref()))),
    (".pop(heap HEAP) ITEM", "Removes and returns the first tuple", Mutate(pop_heap)),
    (".resize(heap HEAP, capacity INT)", "Sets the capacity, and drops the tuples beyond it", Mutate(resize_heap)),
    (".reallocate(array ARRAY, sizes INT...)", "Reallocates and resets the array, with one size per dimension",
        Mutate(reallocate_array)),
    (".getPercent(accumulator PERCENTILE) DOUBLE", "The fraction of a PercentileContAccum",
        Infallible(|_, args| args[0].as_slice()[0].clone())),
    (".setPercent(accumulator PERCENTILE, fraction DOUBLE)", "Sets the fraction, from 0 to 1",
        Mutate(|_, state, args| replace_field(state, 0, super::aggregate::check_fraction(args[0].to())?.into()))),
    (".clear(accumulator PERCENTILE)", "Removes the inputs, and keeps the fraction",
        Mutate(|_, state, _| replace_field(state, 1, Value::new_bag([])))),
];

fn clone_or_default(call: &CallContext<'_>, item: Option<&Value>) -> Value {
    item.cloned().unwrap_or_else(|| call.runtime.get_initial_value(call.result_type))
}

pub(crate) fn count_cells(ty: &Type, array: &Value) -> usize {
    let Some(&AccumulatorType::Array { rank, .. }) = ty.as_accumulator() else { return 1 };
    let dimensions = std::iter::successors(Some(array), |dimension| dimension.as_slice().first());
    dimensions.take(rank).map(Value::size).product()
}

fn clear_collection(_: &CallContext<'_>, items: &mut Value, _: &[Value]) -> Result<Value> {
    match items {
        Value::List(items) => *items = Arc::default(),
        Value::Set(items) => *items = Arc::default(),
        Value::Bag(items) => *items = Arc::default(),
        Value::Map(items) => *items = Arc::default(),
        Value::Vertices(items) => *items = Arc::default(),
        Value::TopK(heap) if !heap.items.is_empty() => Arc::make_mut(heap).items.clear(),
        _ => {}
    }
    Ok(Value::Null)
}

fn edit_list_item(list: &mut Value, index: &Value, edit: impl FnOnce(&mut Vec<Value>, usize)) -> Value {
    let item_index = index.to::<i64>() as usize;
    match list {
        Value::List(items) if item_index < items.len() => edit(Arc::make_mut(items), item_index),
        _ => return false.into(),
    }
    true.into()
}

fn remove_first(call: &CallContext<'_>, items: &mut Value, args: &[Value]) -> Result<Value> {
    match items {
        Value::List(list) => {
            if let Some(index) = list.iter().position(|item| *item == args[0]) {
                Arc::make_mut(list).remove(index);
            }
        }
        Value::Bag(counts) if counts.get(&args[0]) > Some(&1) => {
            Arc::make_mut(counts).entry(args[0].clone()).and_modify(|count| *count -= 1);
        }
        _ => return remove_all(call, items, args),
    }
    Ok(Value::Null)
}

fn remove_all(_: &CallContext<'_>, items: &mut Value, args: &[Value]) -> Result<Value> {
    let item = &args[0];
    match items {
        _ if !items.contains(item) => {}
        Value::List(list) => Arc::make_mut(list).retain(|stored_item| stored_item != item),
        Value::Set(set) => drop(Arc::make_mut(set).remove(item)),
        Value::Bag(counts) => drop(Arc::make_mut(counts).remove(item)),
        Value::Map(entries) => drop(Arc::make_mut(entries).remove(item)),
        Value::TopK(heap) => Arc::make_mut(heap).items.retain(|stored_item| stored_item != item),
        _ => bail_invalid!("Runtime Error: use MINUS to remove vertices from a vertex set."),
    }
    Ok(Value::Null)
}

fn pop_heap(call: &CallContext<'_>, heap: &mut Value, _: &[Value]) -> Result<Value> {
    let top_item = if let Value::TopK(heap) = heap { Arc::make_mut(heap).items.pop_front() } else { None };
    Ok(clone_or_default(call, top_item.as_ref()))
}

fn resize_heap(_: &CallContext<'_>, heap: &mut Value, args: &[Value]) -> Result<Value> {
    if let Value::TopK(heap) = heap {
        let heap = Arc::make_mut(heap);
        heap.capacity = usize::try_from(args[0].to::<i64>()).unwrap_or(usize::MAX);
        heap.items.truncate(heap.capacity);
    }
    Ok(Value::Null)
}

fn reallocate_array(call: &CallContext<'_>, array: &mut Value, sizes: &[Value]) -> Result<Value> {
    *array = allocate_array(call, &call.operands.get_receiver_type(), sizes)?;
    Ok(Value::Null)
}

fn replace_field(tuple: &mut Value, index: usize, value: Value) -> Result<Value> {
    let Value::Tuple(fields) = tuple else { unreachable!("the state is a tuple") };
    Arc::make_mut(fields)[index] = value;
    Ok(Value::Null)
}
