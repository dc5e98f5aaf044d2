//! The index from primary id to slot.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use foldhash::fast::RandomState;

use crate::Value;

/// A primary id, borrowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum IdKey<'a> {
    Number(u64),
    String(&'a str),
}

impl<'a> From<&'a Value> for IdKey<'a> {
    fn from(id: &'a Value) -> Self {
        match id {
            Value::Str(string) => Self::String(string),
            number => Self::Number(number.to()),
        }
    }
}

/// The slot of an id that is not in the index.
pub(crate) const NO_SLOT: u32 = u32::MAX;

/// Set in a tag that is only a hash. Any other tag is the id itself, which saves a read of the id column.
const HASHED_TAG_BIT: u32 = 1 << 31;

/// An open-addressing table that only grows. Snapshots share it: the one writer adds entries while readers probe,
/// and a reader ignores the slots that its snapshot does not hold. A full table is replaced, never resized.
#[derive(Debug)]
pub(crate) struct IdIndex {
    /// Each entry has a tag in its high half and the slot plus one in its low half. Zero is empty.
    entries: Box<[AtomicU64]>,
    len: AtomicU32,
    hasher: RandomState,
}

impl IdIndex {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        let entries = (0..(2 * capacity).next_power_of_two().max(8)).map(|_| AtomicU64::new(0)).collect();
        Self { entries, len: AtomicU32::new(0), hasher: RandomState::default() }
    }

    /// Whether `slot` can be added. It cannot if the table is full, or holds the ids of an aborted transaction.
    pub(crate) fn can_push(&self, slot: u32) -> bool {
        self.len.load(Ordering::Relaxed) == slot && (slot as usize) < self.entries.len() / 2
    }

    /// Finds `key` among the first `slot_count` slots. `get_id` reads the id in a slot.
    #[inline]
    pub(crate) fn find<'a>(&self, key: IdKey<'_>, slot_count: u32, get_id: impl Fn(u32) -> IdKey<'a>) -> Option<u32> {
        let (bucket_index, tag) = self.hash_key(key);
        self.probe(bucket_index, self.load_entry(bucket_index), tag, |slot| {
            slot < slot_count && (tag < HASHED_TAG_BIT || get_id(slot) == key)
        })
    }

    /// As [`IdIndex::find`] for `get_key(0)`, `get_key(1)` and so on. Writes [`NO_SLOT`] for a missing key.
    ///
    /// A lookup has two cache misses: the entry and the id. Each step therefore runs for a group of keys before the
    /// next step, so that the misses overlap.
    #[inline]
    pub(crate) fn find_all<'a>(
        &self,
        get_key: impl Fn(usize) -> IdKey<'a>,
        slot_count: u32,
        get_id: impl Fn(u32) -> IdKey<'a>,
        slots: &mut [u32],
    ) {
        const GROUP_SIZE: usize = 64;
        let (mut hashes, mut entries, mut ids) = ([(0, 0); GROUP_SIZE], [0; GROUP_SIZE], [None; GROUP_SIZE]);
        for (slots, first_row) in slots.chunks_mut(GROUP_SIZE).zip((0..).step_by(GROUP_SIZE)) {
            let rows = 0..slots.len();
            rows.clone().for_each(|row| hashes[row] = self.hash_key(get_key(first_row + row)));
            rows.clone().for_each(|row| entries[row] = self.load_entry(hashes[row].0));
            for row in rows.clone() {
                let (bucket_index, tag) = hashes[row];
                slots[row] = self.probe(bucket_index, entries[row], tag, |slot| slot < slot_count).unwrap_or(NO_SLOT);
            }
            for row in rows.clone() {
                ids[row] = (hashes[row].1 >= HASHED_TAG_BIT && slots[row] != NO_SLOT).then(|| get_id(slots[row]));
            }
            for row in rows.filter(|&row| ids[row].is_some_and(|id| id != get_key(first_row + row))) {
                slots[row] = self.find(get_key(first_row + row), slot_count, &get_id).unwrap_or(NO_SLOT);
            }
        }
    }

    /// Probes linearly from `bucket_index`, whose `entry` is already loaded, for a slot with `tag` that satisfies
    /// `is_match`.
    #[inline]
    fn probe(&self, mut bucket_index: usize, mut entry: u64, tag: u32, is_match: impl Fn(u32) -> bool) -> Option<u32> {
        loop {
            let slot = (entry as u32).checked_sub(1)?;
            if (entry >> 32) as u32 == tag && is_match(slot) {
                return Some(slot);
            }
            bucket_index = (bucket_index + 1) & (self.entries.len() - 1);
            entry = self.load_entry(bucket_index);
        }
    }

    #[inline]
    fn load_entry(&self, bucket_index: usize) -> u64 {
        self.entries[bucket_index].load(Ordering::Relaxed)
    }

    /// Assigns the next slot to `key`, which is new. Publishing the snapshot orders these writes before its readers.
    pub(crate) fn push(&self, key: IdKey<'_>) {
        let (mut bucket_index, tag) = self.hash_key(key);
        while self.load_entry(bucket_index) != 0 {
            bucket_index = (bucket_index + 1) & (self.entries.len() - 1);
        }
        let len = self.len.load(Ordering::Relaxed) + 1;
        self.entries[bucket_index].store(u64::from(tag) << 32 | u64::from(len), Ordering::Relaxed);
        self.len.store(len, Ordering::Relaxed);
    }

    #[inline]
    fn hash_key(&self, key: IdKey<'_>) -> (usize, u32) {
        let hash = match key {
            IdKey::Number(number) => self.hasher.hash_one(number),
            IdKey::String(string) => self.hasher.hash_one(string),
        };
        let tag = match key {
            IdKey::Number(number) if number < u64::from(HASHED_TAG_BIT) => number as u32,
            _ => (hash >> 32) as u32 | HASHED_TAG_BIT,
        };
        (hash as usize & (self.entries.len() - 1), tag)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_all_resolves_tag_collisions() {
        let ids: Vec<String> = (0..300).map(|id| format!("id{id}")).collect();
        let (index, get_key) = (IdIndex::with_capacity(400), |row: usize| IdKey::String(&ids[row]));
        // Slots 0 to 99 have the tags of the first 100 ids, but hold a different id.
        (0..100).chain(0..250).for_each(|row| index.push(get_key(row)));
        let get_id = |slot: u32| slot.checked_sub(100).map_or(IdKey::String("other"), |row| get_key(row as usize));
        let mut slots = vec![0; ids.len()];
        index.find_all(get_key, 300, get_id, &mut slots);
        assert_eq!(slots, Vec::from_iter((100..300).chain([NO_SLOT; 100])));
    }
}
