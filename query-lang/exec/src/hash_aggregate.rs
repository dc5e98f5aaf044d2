//! Parallel aggregation into a global map, set or bag during a large clause.
//!
//! These collections are sorted trees, which only one thread can update. The aggregate keeps the updated keys in hash
//! tables, one per thread. Each key still receives its inputs in order, so the result is the same.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use oncilla_plan::AccumulateOp;
use oncilla_storage::{Column, Result, Value, counting_sort, get_items_by_key};
use rayon::prelude::*;

use super::AccumulatorLimits;
use super::inputs::{Input, Inputs};
use crate::accumulate::Accumulate;

/// A keyed operation, its inputs, and their count.
pub(super) type KeyedInputs<'a> = (&'a AccumulateOp, &'a Inputs, usize);

pub(crate) struct PartitionedHashAggregate {
    hasher: RandomState,
    shards: Vec<HashTable<Entry>>,
}

struct Entry {
    hash: u64,
    key: Value,
    /// A map's value, or the number of times that the key was added.
    state: Value,
}

#[inline]
fn get_key<'a>(op: &AccumulateOp, input: Input<'a>) -> Input<'a> {
    if matches!(op, AccumulateOp::MapEntry(..)) { input.get_field(0) } else { input }
}

impl PartitionedHashAggregate {
    pub(super) fn new() -> Self {
        let shards = (0..rayon::current_num_threads().next_power_of_two()).map(|_| HashTable::new()).collect();
        Self { hasher: RandomState::default(), shards }
    }

    /// `collection` is the accumulator's value before the aggregation began.
    pub(super) fn add_inputs(
        &mut self,
        collection: &Value,
        updates: &[KeyedInputs<'_>],
        limits: &AccumulatorLimits,
    ) -> Result<()> {
        let shard_count = self.shards.len();
        let partition_inputs = |&(op, inputs, input_count): &KeyedInputs<'_>| {
            let hash_row = |row| {
                let mut hasher = self.hasher.build_hasher();
                hash_input(get_key(op, inputs.get_input(row)), &mut hasher);
                hasher.finish()
            };
            let hashes: Vec<u64> = (0..input_count).map(hash_row).collect();
            // The tables use the lowest and the highest bits.
            counting_sort(hashes.iter().copied().enumerate(), shard_count, |(_, hash)| {
                (hash >> 32) as usize & (shard_count - 1)
            })
        };
        let partitioned_inputs: Vec<_> = updates.par_iter().map(partition_inputs).collect();
        let results = self.shards.par_iter_mut().enumerate().map(|(shard, table)| {
            for (&(op, inputs, _), sorted_rows) in updates.iter().zip(&partitioned_inputs) {
                limits.context.check_limits()?;
                for &(row, hash) in get_items_by_key(sorted_rows, shard) {
                    let input = inputs.get_input(row);
                    let key = get_key(op, input);
                    let matches_key = |entry: &Entry| entry.hash == hash && key.compare_to(&entry.key).is_eq();
                    let entry = table.entry(hash, matches_key, |entry| entry.hash).or_insert_with(|| {
                        let key = key.to_value().into_owned();
                        Entry { hash, state: get_initial_state(op, collection, &key, limits), key }
                    });
                    match (op, &mut entry.into_mut().state) {
                        (AccumulateOp::MapEntry(_, op), state) => op.apply_input(state, input.get_field(1), limits)?,
                        (_, Value::UInt(count)) => *count += 1,
                        _ => unreachable!("the keys of a set or a bag start with a count"),
                    }
                }
            }
            Ok(())
        });
        results.collect::<Vec<_>>().into_iter().collect()
    }

    /// Merges the aggregated entries into `collection`.
    pub(super) fn merge_into(self, collection: &mut Value) {
        let mut entries: Vec<Entry> = self.shards.into_iter().flatten().collect();
        entries.par_sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let entries = entries.into_iter().map(|Entry { key, state, .. }| (key, state));
        let is_empty = collection.elements().next().is_none();
        match collection {
            Value::Map(map) => extend_tree(map, is_empty, entries),
            Value::Bag(bag) => extend_tree(bag, is_empty, entries.map(|(key, count)| (key, count.to()))),
            Value::Set(set) => extend_tree(set, is_empty, entries.map(|(key, _)| key)),
            _ => unreachable!("only maps, bags and sets have keyed operations"),
        }
    }
}

/// Bulk-building a tree from sorted items is faster than inserting them one by one.
fn extend_tree<T, C: Clone + FromIterator<T> + Extend<T>>(
    tree: &mut Arc<C>,
    is_empty: bool,
    items: impl Iterator<Item = T>,
) {
    if is_empty { *tree = Arc::new(items.collect()) } else { Arc::make_mut(tree).extend(items) }
}

fn get_initial_state(op: &AccumulateOp, collection: &Value, key: &Value, limits: &AccumulatorLimits) -> Value {
    match (op, collection) {
        (AccumulateOp::MapEntry(ty, _), Value::Map(map)) => {
            map.get(key).cloned().unwrap_or_else(|| limits.get_initial_value(ty))
        }
        (_, Value::Bag(bag)) => Value::UInt(bag.get(key).copied().unwrap_or(0)),
        _ => Value::UInt(0),
    }
}

/// Equal keys have equal hashes, regardless of their representation.
#[inline]
fn hash_input(key: Input<'_>, hasher: &mut impl Hasher) {
    match key {
        Input::InColumn(Column::Str(strings), row) => strings[row].as_str().hash(hasher),
        Input::InColumn(Column::Int(numbers), row) => numbers[row].cast_unsigned().hash(hasher),
        Input::InColumn(Column::Vertex(vertices), row) => vertices[row].hash(hasher),
        Input::InFields(fields, row) => fields.iter().for_each(|field| hash_input(field.get_input(row), hasher)),
        _ => hash_value(&key.to_value(), hasher),
    }
}

fn hash_value<H: Hasher>(key: &Value, hasher: &mut H) {
    match key {
        Value::Null => {}
        Value::Int(_) | Value::UInt(_) | Value::Bool(_) => key.to::<u64>().hash(hasher),
        // Both zeros are one key, and so are all NaNs.
        Value::Float(_) | Value::Double(_) | Value::Average { .. } => {
            let number: f64 = key.to();
            if number.is_nan() { f64::NAN } else { number + 0.0 }.to_bits().hash(hasher);
        }
        Value::Str(string) => string.as_str().hash(hasher),
        Value::Vertex(vertex) => vertex.hash(hasher),
        Value::Edge(edge) => edge.hash(hasher),
        Value::Tuple(fields) => fields.iter().for_each(|field| hash_value(field, hasher)),
        Value::Vertices(set) => set.members().hash(hasher),
        _ => key.elements().for_each(|element| hash_value(&element, hasher)),
    }
}
