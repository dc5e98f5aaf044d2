//! The vertices of one type.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::block_array::BlockLayout;
use crate::block_array::{CowBlockArray, next_version};
use crate::id_index::{IdIndex, IdKey, NO_SLOT};
use crate::{
    Adjacency, AdjacencyKey, Column, Element, Result, Value, VertexId, VertexType, bail_invalid, dispatch_column,
};

/// Leaves space below `u32::MAX` for the end of the last block's slot range.
const MAX_SLOT_COUNT: u32 = u32::MAX - (1 << 20);

/// The ids, attributes and adjacency indexes of one vertex type.
///
/// Slots are dense and are allocated in the order in which ids first arrive. An id keeps its slot when it is deleted.
#[derive(Clone, Debug)]
pub struct VertexTable {
    pub(crate) ty: Arc<VertexType>,
    pub(crate) slot_count: u32,
    pub(crate) vertex_count: u32,
    pub(crate) ids: CowBlockArray<Column>,
    index: Arc<IdIndex>,
    pub(crate) live: CowBlockArray<Vec<bool>>,
    /// The slots that may never hold a vertex again.
    pub(crate) tombstones: CowBlockArray<Vec<bool>>,
    /// One for each attribute. An absent block holds only the default, and so does every slot that is not live.
    pub(crate) columns: Vec<CowBlockArray<Column>>,
    pub(crate) adjacencies: BTreeMap<AdjacencyKey, Adjacency>,
    pub(crate) version: u64,
    /// Shared by all versions of the table in which each slot has the same id.
    generation: u64,
}

impl VertexTable {
    pub(crate) fn new(ty: Arc<VertexType>, layout: BlockLayout) -> Self {
        Self {
            columns: vec![CowBlockArray::new(layout); ty.attributes.len()],
            ty,
            slot_count: 0,
            vertex_count: 0,
            ids: CowBlockArray::new(layout),
            index: Arc::new(IdIndex::with_capacity(0)),
            live: CowBlockArray::new(layout),
            tombstones: CowBlockArray::new(layout),
            adjacencies: BTreeMap::new(),
            version: next_version(),
            generation: next_version(),
        }
    }

    /// The type of these vertices.
    pub fn vertex_type(&self) -> &VertexType {
        &self.ty
    }

    /// The number of slots ever allocated.
    #[inline]
    pub fn slot_count(&self) -> u32 {
        self.slot_count
    }

    /// The number of vertices.
    pub fn vertex_count(&self) -> u32 {
        self.vertex_count
    }

    /// Changes whenever a vertex is created or deleted.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Whether the slots of `earlier_table` still have the same ids: the type was neither dropped nor cleared since.
    pub fn has_same_generation(&self, earlier_table: &Self) -> bool {
        self.generation == earlier_table.generation
    }

    /// Whether `slot` holds a vertex.
    #[inline]
    pub fn is_live(&self, slot: u32) -> bool {
        self.live.locate_slot(slot).is_some_and(|(live_flags, offset)| live_flags[offset])
    }

    /// Whether any id is permanently deleted. See [`Change::TombstoneIds`](crate::Change::TombstoneIds).
    pub fn has_tombstones(&self) -> bool {
        self.tombstones.blocks().next().is_some()
    }

    /// Whether `id` is permanently deleted.
    pub fn is_tombstoned(&self, id: &Value) -> bool {
        self.find_slot(id.into())
            .and_then(|slot| self.tombstones.locate_slot(slot))
            .is_some_and(|(tombstones, offset)| tombstones[offset])
    }

    /// The vertices, in order.
    pub fn vertices(&self) -> Vec<VertexId> {
        let vertices = (0..self.slot_count).map(|slot| VertexId::new(self.ty.id, slot));
        if self.vertex_count == self.slot_count {
            vertices.collect()
        } else {
            vertices.filter(|vertex| self.is_live(vertex.slot())).collect()
        }
    }

    /// The primary id in `slot`.
    pub fn get_id(&self, slot: u32) -> Value {
        self.ids.locate_slot(slot).map_or(Value::Null, |(ids, offset)| ids.get(offset))
    }

    /// The vertex with this primary id.
    pub fn find(&self, id: &Value) -> Option<VertexId> {
        self.find_slot(id.into()).filter(|&slot| self.is_live(slot)).map(|slot| VertexId::new(self.ty.id, slot))
    }

    /// As [`VertexTable::find`] for each of `ids`, and faster.
    pub fn find_all(&self, ids: &Column) -> Vec<Option<VertexId>> {
        let mut slots = vec![NO_SLOT; ids.len()];
        self.find_slots(ids, 0, &mut slots);
        slots.into_iter().map(|slot| self.is_live(slot).then(|| VertexId::new(self.ty.id, slot))).collect()
    }

    /// The value of the attribute at `position`.
    pub fn get_value(&self, position: usize, slot: u32) -> Value {
        let get_default = || self.ty.attributes[position].default.clone();
        self.columns[position].locate_slot(slot).map_or_else(get_default, |(column, offset)| column.get(offset))
    }

    /// Adds the attribute at `position` of each of `vertices` to `output`, which has the attribute's type.
    pub fn gather_attribute(&self, position: usize, vertices: &[VertexId], output: &mut Column) {
        fn gather_values<T: Element>(
            column: &CowBlockArray<Column>,
            default: T,
            vertices: &[VertexId],
            output: &mut Vec<T>,
        ) {
            output.extend(vertices.iter().map(|vertex| {
                column.locate_slot(vertex.slot()).map_or(&default, |(block, offset)| &block.as_slice()[offset]).clone()
            }));
        }
        let (column, default) = (&self.columns[position], &self.ty.attributes[position].default);
        dispatch_column!(output, output => gather_values(column, default.to(), vertices, output));
    }

    /// Every adjacency index whose source is this type.
    pub fn adjacencies(&self) -> impl Iterator<Item = (AdjacencyKey, &Adjacency)> {
        self.adjacencies.iter().map(|(&key, adjacency)| (key, adjacency))
    }

    /// The slot of each of `ids` from `start` on, live or not; [`NO_SLOT`] where the id is new.
    pub(crate) fn find_slots(&self, ids: &Column, start: usize, slots: &mut [u32]) {
        self.index.find_all(|row| get_id_key(ids, start + row), self.slot_count, |slot| self.get_slot_key(slot), slots);
    }

    /// The slot of the id in `row` of `ids`. A new id gets the next slot, which is not yet live.
    pub(crate) fn intern(&mut self, ids: &Column, row: usize) -> Result<u32> {
        let key = get_id_key(ids, row);
        if let Some(slot) = self.find_slot(key) {
            return Ok(slot);
        }
        if key == IdKey::String("") {
            bail_invalid!("An id of vertex type '{}' cannot be empty.", self.ty.name);
        }
        if self.slot_count == MAX_SLOT_COUNT {
            bail_invalid!("Vertex type '{}' has reached its limit of {MAX_SLOT_COUNT} ids.", self.ty.name);
        }
        if !self.index.can_push(self.slot_count) {
            self.rebuild_index();
        }
        let (slot, layout) = (self.slot_count, self.ids.layout);
        self.index.push(key);
        self.ids
            .get_block_mut(layout.get_block_index(slot), || ids.empty_with_capacity(layout.block_size()))
            .extend_from(ids, row..row + 1);
        self.slot_count += 1;
        Ok(slot)
    }

    #[inline]
    fn find_slot(&self, key: IdKey<'_>) -> Option<u32> {
        self.index.find(key, self.slot_count, |slot| self.get_slot_key(slot))
    }

    #[inline]
    fn get_slot_key(&self, slot: u32) -> IdKey<'_> {
        let (ids, offset) = self.ids.locate_slot(slot).expect("every slot has an id");
        get_id_key(ids, offset)
    }

    pub(crate) fn rebuild_index(&mut self) {
        let index = IdIndex::with_capacity(self.slot_count as usize + 1);
        for (_, ids) in self.ids.blocks() {
            (0..ids.len()).for_each(|row| index.push(get_id_key(ids, row)));
        }
        self.index = Arc::new(index);
    }
}

#[inline]
fn get_id_key(ids: &Column, row: usize) -> IdKey<'_> {
    match ids {
        Column::Int(ids) => IdKey::Number(ids[row] as u64),
        Column::UInt(ids) => IdKey::Number(ids[row]),
        strings => IdKey::String(&strings.as_slice::<crate::Text>()[row]),
    }
}
