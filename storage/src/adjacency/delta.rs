//! Deferred changes to adjacency lists.
//!
//! A few rows on a high-degree vertex, or a batch scattered over a large graph, would copy far more than they add.
//! Such batches are kept in a delta and merged together later. A reader still gets one slice: the first read of a
//! block merges only that block.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::block_editor::{BlockEditor, EdgeEntry, EditAction, EditedBlock};
use crate::binning::{Bins, map_blocks};
use crate::block_array::BlockLayout;
use crate::block_array::CowBlockArray;
use crate::{Adjacency, AttributeWrite, Column, EdgeBlock, EdgeType};

/// A batch is deferred if it would copy more than this many entries for each of its own.
const MAX_WRITE_AMPLIFICATION: usize = 8;

/// The rows of one change, for one adjacency index.
#[derive(Debug)]
pub(crate) struct DeltaBatch {
    entries: Bins<EdgeEntry>,
    discriminators: Vec<Column>,
    /// None if the rows are deleted.
    writes: Option<Vec<AttributeWrite>>,
    /// The length of the blocks that it touches.
    copied_count: usize,
}

impl DeltaBatch {
    pub(crate) fn new(editor: &BlockEditor<'_>, entries: Bins<EdgeEntry>, copied_count: usize) -> Self {
        let writes = if let EditAction::Upsert(writes) = editor.action { Some(writes.to_vec()) } else { None };
        Self { entries, discriminators: editor.discriminators.to_vec(), writes, copied_count }
    }
}

/// The lazily merged form of one block; `None` if no batch modifies it.
type MergedBlock = OnceLock<Option<EditedBlock>>;

/// Deferred batches with the same operations, oldest first.
#[derive(Debug)]
pub(crate) struct AdjacencyDelta {
    ty: Arc<EdgeType>,
    batches: Vec<Arc<DeltaBatch>>,
    len: usize,
    /// One more than the index of the last modified block.
    block_count: usize,
    /// Indexed by partition, and then by block.
    merged_blocks: Box<[OnceLock<Box<[MergedBlock]>>]>,
    /// The length of the blocks that readers have merged.
    merged_len: AtomicUsize,
    growth: OnceLock<(i64, i64)>,
}

impl AdjacencyDelta {
    pub(crate) fn is_worthwhile(layout: BlockLayout, entry_count: usize, copied_count: usize) -> bool {
        copied_count > MAX_WRITE_AMPLIFICATION * entry_count + layout.block_size().pow(2) / 2
    }

    /// Whether another batch can be deferred too. If not, the caller merges the delta first.
    pub(crate) fn can_append(
        &self,
        editor: &BlockEditor<'_>,
        entries: &Bins<EdgeEntry>,
        adjacency: &Adjacency,
    ) -> bool {
        let first_batch = &self.batches[0];
        let get_signature = |write: &AttributeWrite| (write.position, write.op);
        let is_compatible = match (editor.action, &first_batch.writes) {
            (EditAction::Upsert(writes), Some(previous_writes)) => {
                writes.iter().map(get_signature).eq(previous_writes.iter().map(get_signature))
            }
            (EditAction::Delete, None) => editor.discriminators.len() == first_batch.discriminators.len(),
            _ => false,
        };
        // The blocks that readers have merged are lost to the next snapshot unless the delta is merged now.
        let unmerged_count = self.batches.iter().map(|batch| batch.copied_count).max().unwrap_or(0);
        let is_mostly_merged = 4 * self.merged_len.load(Ordering::Relaxed) >= unmerged_count;
        let has_capacity = self.batches.len() < editor.layout.block_size()
            && MAX_WRITE_AMPLIFICATION * (self.len + entries.len()) <= adjacency.entry_count as usize;
        is_compatible && has_capacity && !is_mostly_merged
    }

    /// The delta of `adjacency`, if any, followed by `batch`.
    pub(crate) fn with_appended_batch(adjacency: &Adjacency, ty: &Arc<EdgeType>, batch: DeltaBatch) -> Self {
        let previous_delta = adjacency.delta.as_deref();
        let (batches, len, block_count) = previous_delta.map_or((&[][..], 0, 0), |previous_delta| {
            (&previous_delta.batches, previous_delta.len, previous_delta.block_count)
        });
        let block_count =
            block_count.max(batch.entries.blocks().last().map_or(0, |last_block_index| last_block_index + 1));
        let partition_count = block_count.div_ceil(adjacency.blocks.layout.blocks_per_partition());
        Self {
            ty: Arc::clone(ty),
            len: len + batch.entries.len(),
            batches: batches.iter().cloned().chain([Arc::new(batch)]).collect(),
            block_count,
            merged_blocks: (0..partition_count).map(|_| OnceLock::new()).collect(),
            merged_len: AtomicUsize::new(0),
            growth: OnceLock::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn block_count(&self) -> usize {
        self.block_count
    }

    /// The block at `block_index`, with the batches applied to `base`.
    pub(crate) fn get_block<'a>(
        &'a self,
        base: &'a CowBlockArray<EdgeBlock>,
        block_index: usize,
    ) -> Option<&'a EdgeBlock> {
        self.get_edited_block(base, block_index)
            .map_or_else(|| base.get_block(block_index), |edited_block| edited_block.block.as_deref())
    }

    /// How the counts of all entries, and of the ascending ones, differ from those of `base`.
    pub(crate) fn get_growth(&self, base: &CowBlockArray<EdgeBlock>) -> (i64, i64) {
        // Merged outside the cell: a pool thread that blocks inside it could steal a job that needs the same cell.
        let growth = self.growth.get().copied().unwrap_or_else(|| {
            let edited_blocks = self.merge_all(base).into_iter();
            edited_blocks.fold((0, 0), |(entry_growth, ascending_growth), (_, edited_block)| {
                (entry_growth + edited_block.entry_growth, ascending_growth + edited_block.ascending_growth)
            })
        });
        *self.growth.get_or_init(|| growth)
    }

    pub(crate) fn merge_all(&self, base: &CowBlockArray<EdgeBlock>) -> Vec<(usize, EditedBlock)> {
        let mut modified_flags = vec![false; self.block_count];
        self.batches
            .iter()
            .flat_map(|batch| batch.entries.blocks())
            .for_each(|block_index| modified_flags[block_index] = true);
        let blocks = modified_flags.into_iter().positions(|is_modified| is_modified).collect();
        let get_merged_block =
            |block_index| self.get_edited_block(base, block_index).expect("a batch touches the block").clone();
        map_blocks(blocks, self.len, self.batches[0].copied_count, get_merged_block)
    }

    fn get_edited_block(&self, base: &CowBlockArray<EdgeBlock>, block_index: usize) -> Option<&EditedBlock> {
        let (partition, index) = base.layout.locate_block(block_index);
        let create_cells = || (0..base.layout.blocks_per_partition()).map(|_| MergedBlock::new()).collect();
        self.merged_blocks.get(partition)?.get_or_init(create_cells)[index]
            .get_or_init(|| self.merge_block(base, block_index))
            .as_ref()
    }

    /// Gathers the block's rows of all batches into one change, and applies that.
    fn merge_block(&self, base: &CowBlockArray<EdgeBlock>, block_index: usize) -> Option<EditedBlock> {
        let first_batch = &self.batches[0];
        let create_empty_write = |write: &AttributeWrite| AttributeWrite {
            values: write.values.empty_with_capacity(0),
            present: Some(Vec::new()),
            ..*write
        };
        let mut writes = first_batch.writes.iter().flatten().map(create_empty_write).collect_vec();
        let mut discriminators =
            first_batch.discriminators.iter().map(|column| column.empty_with_capacity(0)).collect_vec();
        let (mut entries, mut row_count) = (Vec::new(), 0);
        for batch in &self.batches {
            let start = entries.len();
            batch.entries.get_block_items(block_index).for_each(|items| entries.extend_from_slice(items));
            // An undirected edge may appear from both endpoints, and its two entries must keep sharing a row.
            entries[start..].sort_unstable_by_key(|entry| entry.row);
            for row_entries in entries[start..].chunk_by_mut(|a, b| a.row == b.row) {
                let row = row_entries[0].row as usize;
                for (merged_column, column) in discriminators.iter_mut().zip(&batch.discriminators) {
                    merged_column.extend_from(column, row..row + 1);
                }
                for (merged_write, write) in writes.iter_mut().zip(batch.writes.iter().flatten()) {
                    merged_write.values.extend_from(&write.values, row..row + 1);
                    merged_write
                        .present
                        .get_or_insert_default()
                        .push(write.present.as_ref().is_none_or(|presence_flags| presence_flags[row]));
                }
                row_entries.iter_mut().for_each(|entry| entry.row = row_count);
                row_count += 1;
            }
        }
        if entries.is_empty() {
            return None;
        }
        let old_block = base.get_block(block_index);
        self.merged_len.fetch_add(old_block.map_or(0, |old_block| old_block.targets.len()), Ordering::Relaxed);
        let action = if first_batch.writes.is_some() { EditAction::Upsert(&writes) } else { EditAction::Delete };
        let editor = BlockEditor {
            layout: base.layout,
            attributes: &self.ty.attributes,
            discriminators: &discriminators,
            action,
        };
        Some(editor.edit_block(old_block, entries))
    }
}
