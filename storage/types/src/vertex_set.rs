//! Sets of vertices.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{VertexId, VertexTypeId, chunk_by_type};

/// Distinct vertices, sorted by internal id, with an optional order from a query.
#[derive(Debug, Default)]
pub struct VertexSet {
    members: Vec<VertexId>,
    ranking: Option<Vec<VertexId>>,
    /// Built at the first membership test, for the types where a bitmap costs no more than the members do.
    bitmaps: OnceLock<Vec<Option<SlotBitmap>>>,
}

impl VertexSet {
    /// The set of `members`, which are sorted and distinct.
    pub fn from_sorted(members: Vec<VertexId>) -> Self {
        debug_assert!(members.is_sorted_by(|a, b| a < b));
        Self { members, ..Self::default() }
    }

    /// The set of these distinct vertices, which remembers their order.
    pub fn from_ranking(ranking: Vec<VertexId>) -> Self {
        let set: Self = ranking.iter().copied().collect();
        Self { ranking: Some(ranking), ..set }
    }

    /// The members, sorted by internal id.
    pub fn members(&self) -> &[VertexId] {
        &self.members
    }

    /// The members, in the order they were given if there is one.
    pub fn ordered_members(&self) -> &[VertexId] {
        self.ranking.as_deref().unwrap_or(&self.members)
    }

    /// The members of one type.
    pub fn get_members_of_type(&self, vertex_type: VertexTypeId) -> &[VertexId] {
        let start = self.members.partition_point(|vertex| vertex.vertex_type() < vertex_type);
        let end = self.members.partition_point(|vertex| vertex.vertex_type() <= vertex_type);
        &self.members[start..end]
    }

    /// The number of members.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether the set has no members.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether `vertex` is a member.
    #[inline]
    pub fn contains(&self, vertex: VertexId) -> bool {
        match self.bitmaps.get_or_init(|| self.build_bitmaps()).get(vertex.vertex_type().index()) {
            Some(Some(bitmap)) => bitmap.contains(vertex.slot()),
            Some(None) => self.members.binary_search(&vertex).is_ok(),
            None => false,
        }
    }

    fn build_bitmaps(&self) -> Vec<Option<SlotBitmap>> {
        let mut bitmaps_by_type = Vec::new();
        for (vertex_type, run) in chunk_by_type(&self.members) {
            bitmaps_by_type.resize_with(vertex_type.index(), || None);
            let slot_count = run[run.len() - 1].slot() as usize + 1;
            bitmaps_by_type.push(SlotBitmap::is_worthwhile(run.len(), slot_count).then(|| {
                let mut bitmap = SlotBitmap::new(slot_count);
                run.iter().for_each(|vertex| bitmap.insert_mut(vertex.slot()));
                bitmap
            }));
        }
        bitmaps_by_type
    }
}

impl FromIterator<VertexId> for VertexSet {
    /// Drops duplicates and unset vertices.
    fn from_iter<I: IntoIterator<Item = VertexId>>(vertices: I) -> Self {
        let mut members: Vec<_> = vertices.into_iter().filter(|&vertex| vertex != VertexId::NONE).collect();
        members.sort_unstable();
        members.dedup();
        Self::from_sorted(members)
    }
}

/// One bit per slot, which several threads may set concurrently.
#[derive(Debug)]
pub struct SlotBitmap(Vec<AtomicU64>);

impl SlotBitmap {
    /// Whether a bitmap of `slot_count` bits is cheaper than sorting or searching `vertex_count` vertices.
    pub fn is_worthwhile(vertex_count: usize, slot_count: usize) -> bool {
        vertex_count >= slot_count / 512
    }

    /// An empty bitmap of `slot_count` bits.
    pub fn new(slot_count: usize) -> Self {
        Self((0..slot_count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    /// Skips the atomic write if all `bits` are already set.
    #[inline]
    fn merge_word(&self, word_index: usize, bits: u64) {
        if bits != 0 && self.0[word_index].load(Ordering::Relaxed) & bits != bits {
            self.0[word_index].fetch_or(bits, Ordering::Relaxed);
        }
    }

    /// Sets a bit.
    #[inline]
    pub fn insert(&self, slot: u32) {
        self.merge_word(slot as usize / 64, 1 << (slot % 64));
    }

    /// Sets several bits. Consecutive slots in one word share a write.
    #[inline]
    pub fn insert_sorted(&self, slots: impl Iterator<Item = u32>) {
        let (word_index, bits) = slots.fold((0, 0), |(word_index, bits), slot| {
            let (next_index, bit) = (slot as usize / 64, 1 << (slot % 64));
            if next_index == word_index {
                return (word_index, bits | bit);
            }
            self.merge_word(word_index, bits);
            (next_index, bit)
        });
        self.merge_word(word_index, bits);
    }

    /// Sets the bits of `other`, which must not be longer.
    pub fn insert_all(&self, other: &Self) {
        other
            .0
            .iter()
            .enumerate()
            .for_each(|(word_index, bits)| self.merge_word(word_index, bits.load(Ordering::Relaxed)));
    }

    /// Sets a bit while no other thread can.
    #[inline]
    pub fn insert_mut(&mut self, slot: u32) {
        *self.0[slot as usize / 64].get_mut() |= 1 << (slot % 64);
    }

    /// Whether a bit is set.
    #[inline]
    pub fn contains(&self, slot: u32) -> bool {
        self.0.get(slot as usize / 64).is_some_and(|word| word.load(Ordering::Relaxed) >> (slot % 64) & 1 == 1)
    }

    /// Adds the vertices of `vertex_type` whose bits are set to `vertices`, in order.
    pub fn collect_into(&self, vertex_type: VertexTypeId, vertices: &mut Vec<VertexId>) {
        let words = self.0.iter().map(|word| word.load(Ordering::Relaxed));
        vertices.reserve(words.clone().map(|word| word.count_ones() as usize).sum());
        for (index, mut word) in words.enumerate() {
            vertices.extend((0..word.count_ones()).map(|_| {
                let slot = index as u32 * 64 + word.trailing_zeros();
                word &= word - 1;
                VertexId::new(vertex_type, slot)
            }));
        }
    }
}
