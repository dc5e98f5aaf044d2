//! Dense indices for the vertices of a view.

use std::ops::Range;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Snapshot, Text, VertexId, VertexTypeId, bail_invalid, chunk_by_type};
use rayon::prelude::*;

/// Maps a set of vertices to dense indices from 0, in the order of their internal ids.
#[derive(Debug)]
pub(crate) struct VertexIdMap {
    ids: Vec<VertexId>,
    segments: Vec<TypeSegment>,
}

/// The vertices of one type.
#[derive(Debug)]
pub(crate) struct TypeSegment {
    pub(crate) vertex_type: VertexTypeId,
    pub(crate) indices: Range<u32>,
    /// The index of each slot; `None` if the slots are contiguous from 0.
    index_by_slot: Option<Vec<u32>>,
}

impl VertexIdMap {
    pub(crate) fn from_types(snapshot: &Snapshot, types: &[VertexTypeId]) -> Result<Self> {
        Self::new(types.iter().flat_map(|&ty| snapshot.get_table(ty).vertices()).collect())
    }

    /// Assigns indices to `ids`, which are sorted and distinct.
    pub(crate) fn new(ids: Vec<VertexId>) -> Result<Self> {
        if ids.len() >= u32::MAX as usize {
            bail_invalid!("An algorithm runs on fewer than {} vertices.", u32::MAX);
        }
        let mut segments: Vec<TypeSegment> = Vec::new();
        for (vertex_type, typed_vertices) in chunk_by_type(&ids) {
            let first_index = segments.last().map_or(0, |segment| segment.indices.end);
            let slot_count = typed_vertices[typed_vertices.len() - 1].slot() as usize + 1;
            let index_by_slot = (slot_count != typed_vertices.len()).then(|| {
                let mut index_by_slot = vec![u32::MAX; slot_count];
                typed_vertices
                    .iter()
                    .zip(first_index..)
                    .for_each(|(vertex, vertex_index)| index_by_slot[vertex.slot() as usize] = vertex_index);
                index_by_slot
            });
            segments.push(TypeSegment {
                vertex_type,
                indices: first_index..first_index + typed_vertices.len() as u32,
                index_by_slot,
            });
        }
        Ok(Self { ids, segments })
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    /// The vertex id of each index.
    pub(crate) fn ids(&self) -> &[VertexId] {
        &self.ids
    }

    /// The vertex ids of `vertex_indices`.
    pub(crate) fn get_ids(&self, vertex_indices: &[u32]) -> Vec<VertexId> {
        vertex_indices.iter().map(|&vertex_index| self.ids[vertex_index as usize]).collect()
    }

    pub(crate) fn find_segment(&self, vertex_type: VertexTypeId) -> Option<&TypeSegment> {
        self.segments.iter().find(|segment| segment.vertex_type == vertex_type)
    }

    pub(crate) fn find_index(&self, vertex: VertexId) -> Option<u32> {
        self.find_segment(vertex.vertex_type())?.find_index(vertex.slot())
    }
}

/// Vertices ordered by type name, then by primary id. This order breaks every tie.
#[derive(Debug)]
pub(crate) struct IdOrder {
    /// The vertex indices, in that order.
    pub(crate) sorted_indices: Vec<u32>,
    /// The position of each vertex index in `sorted_indices`.
    pub(crate) ranks: Vec<u32>,
}

impl IdOrder {
    pub(super) fn new(snapshot: &Snapshot, vertex_map: &VertexIdMap) -> Self {
        let mut sorted_indices = Vec::with_capacity(vertex_map.len());
        for segment in vertex_map
            .segments
            .iter()
            .sorted_by_key(|segment| &snapshot.get_table(segment.vertex_type).vertex_type().name)
        {
            let table = snapshot.get_table(segment.vertex_type);
            let ids =
                segment.indices.clone().map(|vertex_index| table.get_id(vertex_map.ids[vertex_index as usize].slot()));
            match Column::from_values(&table.vertex_type().primary_id.ty, ids) {
                Column::Int(ids) => sorted_indices.extend(sort_by_key(ids, segment)),
                Column::UInt(ids) => sorted_indices.extend(sort_by_key(ids, segment)),
                strings => sorted_indices.extend(sort_by_key(strings.as_slice::<Text>().iter().collect(), segment)),
            }
        }
        Self { ranks: invert_permutation(&sorted_indices), sorted_indices }
    }
}

fn sort_by_key<K: Ord + Send>(keys: Vec<K>, segment: &TypeSegment) -> impl Iterator<Item = u32> {
    let mut keyed_indices = keys.into_iter().zip(segment.indices.clone()).collect_vec();
    keyed_indices.par_sort_unstable();
    keyed_indices.into_iter().map(|(_, vertex_index)| vertex_index)
}

/// The position of each index in the permutation `order`.
pub(crate) fn invert_permutation(order: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&vertex_index, position)| positions[vertex_index as usize] = position);
    positions
}

impl TypeSegment {
    #[inline]
    pub(crate) fn find_index(&self, slot: u32) -> Option<u32> {
        match &self.index_by_slot {
            None => (slot < self.indices.len() as u32).then(|| self.indices.start + slot),
            Some(index_by_slot) => {
                index_by_slot.get(slot as usize).copied().filter(|&vertex_index| vertex_index != u32::MAX)
            }
        }
    }
}
