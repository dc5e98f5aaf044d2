//! The copy-on-write tree of partitions and blocks.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

/// How slots are grouped into blocks (the unit of copying) and partitions (the unit of ownership).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockLayout {
    block_bits: u32,
    partition_bits: u32,
}

impl Default for BlockLayout {
    fn default() -> Self {
        Self::new(256, 65_536)
    }
}

impl BlockLayout {
    /// A layout with the given sizes in slots. Tests use small sizes, so that small graphs cross every boundary.
    ///
    /// # Panics
    /// Unless both are powers of two, and a block fits in a partition.
    pub const fn new(block_size: usize, partition_size: usize) -> Self {
        assert!(block_size.is_power_of_two() && partition_size.is_power_of_two() && block_size <= partition_size);
        Self { block_bits: block_size.ilog2(), partition_bits: partition_size.ilog2() }
    }

    /// The number of slots in a block.
    #[inline]
    pub fn block_size(self) -> usize {
        1 << self.block_bits
    }

    /// The number of slots in a partition.
    #[inline]
    pub fn partition_size(self) -> usize {
        1 << self.partition_bits
    }

    /// The block that holds `slot`.
    #[inline]
    pub fn get_block_index(self, slot: u32) -> usize {
        (slot >> self.block_bits) as usize
    }

    /// The offset of `slot` within its block.
    #[inline]
    pub fn get_block_offset(self, slot: u32) -> usize {
        slot as usize & (self.block_size() - 1)
    }

    /// The slots of the block at `block_index`.
    pub fn get_block_slots(self, block_index: usize) -> Range<u32> {
        let first_slot = (block_index << self.block_bits) as u32;
        first_slot..first_slot + self.block_size() as u32
    }

    pub(crate) fn blocks_per_partition(self) -> usize {
        self.partition_size() / self.block_size()
    }

    /// The index of the partition that contains `block_index`, and the block's index within it.
    #[inline]
    pub(crate) fn locate_block(self, block_index: usize) -> (usize, usize) {
        let index_bits = self.partition_bits - self.block_bits;
        (block_index >> index_bits, block_index & ((1 << index_bits) - 1))
    }
}

pub(crate) type Partition<T> = Vec<Option<Arc<T>>>;

/// One `T` for each block that has any data. A clone shares everything; a write copies the path to its block.
#[derive(Debug)]
pub(crate) struct CowBlockArray<T> {
    pub(crate) layout: BlockLayout,
    partitions: Arc<Vec<Arc<Partition<T>>>>,
}

impl<T> Clone for CowBlockArray<T> {
    fn clone(&self) -> Self {
        Self { layout: self.layout, partitions: Arc::clone(&self.partitions) }
    }
}

impl<T: Clone> CowBlockArray<T> {
    pub(crate) fn new(layout: BlockLayout) -> Self {
        Self { layout, partitions: Arc::default() }
    }

    pub(crate) fn from_partitions(layout: BlockLayout, partitions: Vec<Arc<Partition<T>>>) -> Self {
        Self { layout, partitions: Arc::new(partitions) }
    }

    /// A write moves a partition to a new address if anything else points to it, even weakly.
    pub(crate) fn partitions(&self) -> &[Arc<Partition<T>>] {
        &self.partitions
    }

    #[inline]
    pub(crate) fn get_block(&self, block_index: usize) -> Option<&T> {
        let (partition, index) = self.layout.locate_block(block_index);
        self.partitions.get(partition)?.get(index)?.as_deref()
    }

    /// The block that holds `slot`, and the slot's offset in it.
    #[inline]
    pub(crate) fn locate_slot(&self, slot: u32) -> Option<(&T, usize)> {
        Some((self.get_block(self.layout.get_block_index(slot))?, self.layout.get_block_offset(slot)))
    }

    /// One more than the highest index at which a block may exist.
    pub(crate) fn get_block_count(&self) -> usize {
        let full_block_count = self.partitions.len().saturating_sub(1) * self.layout.blocks_per_partition();
        full_block_count + self.partitions.last().map_or(0, |blocks| blocks.len())
    }

    /// The blocks that exist, in order, with their indexes.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (usize, &T)> {
        let blocks_per_partition = self.layout.blocks_per_partition();
        self.partitions.iter().enumerate().flat_map(move |(partition, blocks)| {
            let indexed_blocks = blocks.iter().zip(partition * blocks_per_partition..);
            indexed_blocks.filter_map(|(block, block_index)| Some((block_index, block.as_deref()?)))
        })
    }

    pub(crate) fn set_block(&mut self, block_index: usize, content: Option<T>) {
        *self.get_entry_mut(block_index) = content.map(Arc::new);
    }

    /// The block for writing: created if it is absent, and copied if it is shared.
    pub(crate) fn get_block_mut(&mut self, block_index: usize, create_block: impl FnOnce() -> T) -> &mut T {
        Arc::make_mut(self.get_entry_mut(block_index).get_or_insert_with(|| Arc::new(create_block())))
    }

    pub(crate) fn get_entry_mut(&mut self, block_index: usize) -> &mut Option<Arc<T>> {
        let (partition, index) = self.layout.locate_block(block_index);
        let partitions = Arc::make_mut(&mut self.partitions);
        partitions.resize_with(partitions.len().max(partition + 1), Arc::default);
        let blocks = Arc::make_mut(&mut partitions[partition]);
        blocks.resize(blocks.len().max(index + 1), None);
        &mut blocks[index]
    }
}

/// A version number that is unique in this process. Data with equal versions is equal.
pub(crate) fn next_version() -> u64 {
    static LAST_VERSION: AtomicU64 = AtomicU64::new(0);
    LAST_VERSION.fetch_add(1, Ordering::Relaxed)
}
