//! The distinct vertices that several threads come across.

use std::sync::OnceLock;

use oncilla_storage::{SlotBitmap, Snapshot, VertexId, VertexTypeId, chunk_by_type};
use parking_lot::Mutex;

/// A list for each type while there are few, and then one bit a slot.
pub(crate) struct Distinct {
    types: Vec<OfType>,
}

#[derive(Default)]
struct OfType {
    slots: usize,
    few: Mutex<Vec<VertexId>>,
    many: OnceLock<SlotBitmap>,
}

impl Distinct {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        let mut types = Vec::new();
        for ty in snapshot.schema().vertex_types() {
            types.resize_with(ty.id.index(), OfType::default);
            types.push(OfType { slots: snapshot.get_table(ty.id).slot_count() as usize, ..OfType::default() });
        }
        Self { types }
    }

    pub(super) fn add(&self, vertices: &[VertexId]) {
        chunk_by_type(vertices)
            .for_each(|(vertex_type, run)| self.insert(vertex_type, run.iter().map(|vertex| vertex.slot())));
    }

    #[inline]
    pub(super) fn add_slots(&self, vertex_type: VertexTypeId, slots: &[u32]) {
        self.insert(vertex_type, slots.iter().copied());
    }

    pub(super) fn add_bits(&self, vertex_type: VertexTypeId, bits: SlotBitmap) {
        let many = &self.types[vertex_type.index()].many;
        if let Err(bits) = many.set(bits) {
            many.wait().insert_all(&bits);
        }
    }

    #[inline]
    fn insert(&self, vertex_type: VertexTypeId, new: impl ExactSizeIterator<Item = u32> + DoubleEndedIterator + Clone) {
        let OfType { slots, few, many } = &self.types[vertex_type.index()];
        if many.get().is_none() {
            let mut few = few.lock();
            if !SlotBitmap::is_worthwhile(few.len() + new.len(), *slots) {
                return few.extend(new.map(|slot| VertexId::new(vertex_type, slot)));
            }
        }
        let many = many.get_or_init(|| SlotBitmap::new(*slots));
        // Slots that lie close together are most likely in order.
        match new.clone().next().zip(new.clone().next_back()) {
            Some((first, last)) if (first..first.saturating_add(8 * new.len() as u32)).contains(&last) => {
                many.insert_sorted(new)
            }
            _ => new.for_each(|slot| many.insert(slot)),
        }
    }

    /// The vertices, sorted.
    pub(super) fn finish(self) -> Vec<VertexId> {
        let mut all = Vec::new();
        for (OfType { few, many, .. }, vertex_type) in self.types.into_iter().zip(0..) {
            let mut few = few.into_inner();
            if let Some(mut many) = many.into_inner() {
                few.iter().for_each(|vertex| many.insert_mut(vertex.slot()));
                many.collect_into(VertexTypeId(vertex_type), &mut all);
            } else {
                few.sort_unstable();
                few.dedup();
                all.append(&mut few);
            }
        }
        all
    }
}
