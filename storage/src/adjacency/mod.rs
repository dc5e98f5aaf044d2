//! Adjacency lists.

pub(crate) mod block_editor;
pub(crate) mod delta;

use std::ops::Range;
use std::sync::Arc;

use delta::AdjacencyDelta;
use serde::{Deserialize, Serialize};

use crate::block_array::BlockLayout;
use crate::block_array::{CowBlockArray, next_version};
use crate::{EdgeColumn, VertexId};

/// The adjacency lists of one block of vertices: a small CSR with the edge attributes beside the targets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EdgeBlock {
    /// One more than the block has slots: list `i` is `offsets[i]..offsets[i + 1]`.
    #[serde(with = "crate::packed")]
    pub(crate) offsets: Vec<u32>,
    /// Each list is sorted by target, and parallel edges by their discriminators.
    #[serde(with = "crate::packed")]
    pub(crate) targets: Vec<u32>,
    /// One column for each attribute of the edge type, as long as `targets`.
    pub(crate) columns: Vec<EdgeColumn>,
}

impl EdgeBlock {
    /// The start of each slot's list, followed by the end of the last list.
    #[inline]
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The targets of all lists.
    #[inline]
    pub fn targets(&self) -> &[u32] {
        &self.targets
    }

    /// The values of the edge attribute at `position`, beside the targets.
    #[inline]
    pub fn get_column(&self, position: usize) -> &EdgeColumn {
        &self.columns[position]
    }

    /// The positions of the list of the slot at `offset` within the block.
    #[inline]
    pub fn get_list_range(&self, offset: usize) -> Range<usize> {
        self.offsets[offset] as usize..self.offsets[offset + 1] as usize
    }

    /// The part of `range`, which lies within one list, whose target is `target`.
    pub fn find_target_range(&self, range: Range<usize>, target: u32) -> Range<usize> {
        let list = &self.targets[range.clone()];
        range.start + list.partition_point(|&neighbor| neighbor < target)
            ..range.start + list.partition_point(|&neighbor| neighbor <= target)
    }
}

/// The adjacency list of one vertex.
#[derive(Clone, Debug)]
pub struct Neighbors<'a> {
    /// The block that holds it.
    pub block: &'a EdgeBlock,
    /// Its positions in the block.
    pub range: Range<usize>,
}

impl<'a> Neighbors<'a> {
    /// The slots of the neighbors, sorted.
    #[inline]
    pub fn targets(&self) -> &'a [u32] {
        &self.block.targets[self.range.clone()]
    }

    /// The positions of the edges to `target`.
    pub fn find_target_positions(&self, target: u32) -> Range<usize> {
        self.block.find_target_range(self.range.clone(), target)
    }
}

/// An adjacency index: the lists of all vertices for one [`AdjacencyKey`](crate::AdjacencyKey).
#[derive(Clone, Debug)]
pub struct Adjacency {
    pub(crate) blocks: CowBlockArray<EdgeBlock>,
    pub(crate) entry_count: u64,
    /// The entries whose target slot is not below their source slot: one per edge if the index is its own mirror.
    pub(crate) ascending_entry_count: u64,
    /// Changes that are not yet merged into the blocks and counts above.
    pub(crate) delta: Option<Arc<AdjacencyDelta>>,
    pub(crate) version: u64,
}

impl Adjacency {
    pub(crate) fn new(layout: BlockLayout) -> Self {
        Self {
            blocks: CowBlockArray::new(layout),
            entry_count: 0,
            ascending_entry_count: 0,
            delta: None,
            version: next_version(),
        }
    }

    /// The list of `slot`, or `None` if its block has no edges.
    #[inline]
    pub fn get_neighbors(&self, slot: u32) -> Option<Neighbors<'_>> {
        let layout = self.blocks.layout;
        let block = self.get_block(layout.get_block_index(slot))?;
        Some(Neighbors { block, range: block.get_list_range(layout.get_block_offset(slot)) })
    }

    /// The slots of the neighbors of `slot`, sorted.
    #[inline]
    pub fn get_targets(&self, slot: u32) -> &[u32] {
        self.get_neighbors(slot).map_or(&[], |neighbors| neighbors.targets())
    }

    /// The length of the list of `slot`.
    #[inline]
    pub fn get_degree(&self, slot: u32) -> usize {
        self.get_neighbors(slot).map_or(0, |Neighbors { range, .. }| range.end - range.start)
    }

    /// The length of each vertex's list. Consecutive vertices of one block share the block lookup.
    #[inline]
    pub fn get_degrees(&self, vertices: &[VertexId]) -> impl Iterator<Item = u32> {
        let (layout, mut block_index, mut offsets) = (self.blocks.layout, usize::MAX, &[][..]);
        vertices.iter().map(move |vertex| {
            if layout.get_block_index(vertex.slot()) != block_index {
                block_index = layout.get_block_index(vertex.slot());
                offsets = self.get_block(block_index).map_or(&[], EdgeBlock::offsets);
            }
            let offset = layout.get_block_offset(vertex.slot());
            offsets.get(offset + 1).map_or(0, |end| end - offsets[offset])
        })
    }

    /// The block at `block_index`, or `None` if it has no edges.
    #[inline]
    pub fn get_block(&self, block_index: usize) -> Option<&EdgeBlock> {
        match &self.delta {
            None => self.blocks.get_block(block_index),
            Some(delta) => delta.get_block(&self.blocks, block_index),
        }
    }

    /// The blocks that have edges, in order, with their indexes.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, &EdgeBlock)> {
        let end = self.delta.as_ref().map_or(0, |delta| delta.block_count()).max(self.blocks.get_block_count());
        (0..end).filter_map(|block_index| Some((block_index, self.get_block(block_index)?)))
    }

    /// The total length of the lists.
    pub fn count_entries(&self) -> u64 {
        self.get_entry_counts().0
    }

    /// A close upper bound of [`Adjacency::count_entries`] in constant time, for planning.
    pub fn entry_count_upper_bound(&self) -> u64 {
        self.entry_count + self.delta.as_ref().map_or(0, |delta| delta.len() as u64)
    }

    /// The number of entries, and the number of ascending entries.
    pub(crate) fn get_entry_counts(&self) -> (u64, u64) {
        let (entry_growth, ascending_growth) =
            self.delta.as_ref().map_or((0, 0), |delta| delta.get_growth(&self.blocks));
        (
            self.entry_count.wrapping_add_signed(entry_growth),
            self.ascending_entry_count.wrapping_add_signed(ascending_growth),
        )
    }

    /// Changes whenever an edge or an edge attribute does.
    pub fn version(&self) -> u64 {
        self.version
    }
}
