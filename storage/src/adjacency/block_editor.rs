//! Rewrites one block of adjacency lists.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use crate::binning::counting_sort;
use crate::block_array::BlockLayout;
use crate::column_write::{Overflow, Placement};
use crate::{Attribute, AttributeWrite, Column, EdgeBlock, EdgeColumn, column_write};

/// A row of a change, as seen from one of its endpoints.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct EdgeEntry {
    pub(crate) source: u32,
    pub(crate) target: u32,
    pub(crate) row: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum EditAction<'a> {
    Upsert(&'a [AttributeWrite]),
    Delete,
}

/// Rewrites blocks of one edge type.
pub(crate) struct BlockEditor<'a> {
    pub(crate) layout: BlockLayout,
    pub(crate) attributes: &'a [Attribute],
    pub(crate) discriminators: &'a [Column],
    pub(crate) action: EditAction<'a>,
}

/// A rewritten block, and how its counts changed.
#[derive(Clone, Debug)]
pub(crate) struct EditedBlock {
    pub(crate) block: Option<Arc<EdgeBlock>>,
    pub(crate) entry_growth: i64,
    pub(crate) ascending_growth: i64,
    pub(crate) overflow: Overflow,
}

/// A range of a rewritten block.
enum Segment {
    Copied(Range<usize>),
    Added(usize),
}

/// The new targets and the origin of each, from which the attribute columns are then rebuilt.
struct TargetBuilder<'a> {
    old_targets: &'a [u32],
    /// The old block is copied or skipped up to this position.
    read_position: usize,
    targets: Vec<u32>,
    segments: Vec<Segment>,
}

impl TargetBuilder<'_> {
    #[inline]
    fn copy_until(&mut self, end: usize) {
        if self.read_position < end {
            self.targets.extend_from_slice(&self.old_targets[self.read_position..end]);
            self.segments.push(Segment::Copied(self.read_position..end));
            self.read_position = end;
        }
    }

    #[inline]
    fn push_target(&mut self, target: u32) {
        self.targets.push(target);
        match self.segments.last_mut() {
            Some(Segment::Added(added_count)) => *added_count += 1,
            _ => self.segments.push(Segment::Added(1)),
        }
    }

    /// The length of the new block if the old one is copied up to `end`.
    fn get_projected_length(&self, end: usize) -> u32 {
        (self.targets.len() + end - self.read_position) as u32
    }
}

impl BlockEditor<'_> {
    pub(crate) fn edit_block(&self, old_block: Option<&EdgeBlock>, entries: Vec<EdgeEntry>) -> EditedBlock {
        let (block_size, entries) = (self.layout.block_size(), presort_by_target(entries));
        let (mut entries, ends) =
            counting_sort(entries.iter().copied(), block_size, |entry| self.layout.get_block_offset(entry.source));
        let old_targets = old_block.map_or(&[][..], EdgeBlock::targets);
        let targets = Vec::with_capacity(old_targets.len() + entries.len());
        let mut builder = TargetBuilder { old_targets, read_position: 0, targets, segments: Vec::new() };
        let mut placements = Vec::with_capacity(entries.len());
        let mut offsets = Vec::with_capacity(block_size + 1);
        offsets.push(0);
        let (mut start, mut ascending_growth) = (0, 0);
        for (offset, end) in ends.into_iter().enumerate() {
            let list_range = old_block.map_or(0..0, |old_block| old_block.get_list_range(offset));
            let entries = &mut entries[std::mem::replace(&mut start, end)..end];
            self.sort_entries(entries);
            for edge_entries in entries.chunk_by(|a, b| a.target == b.target && self.compare_rows(a, b).is_eq()) {
                let first_entry = edge_entries[0];
                let matching_positions = old_block
                    .map_or(0..0, |old_block| self.find_edge_positions(old_block, list_range.clone(), first_entry));
                builder.copy_until(matching_positions.start);
                let added_count = match self.action {
                    EditAction::Upsert(_) => {
                        push_placements(
                            &mut placements,
                            edge_entries,
                            builder.targets.len(),
                            matching_positions.is_empty(),
                        );
                        if matching_positions.is_empty() {
                            builder.push_target(first_entry.target);
                        }
                        i64::from(matching_positions.is_empty())
                    }
                    EditAction::Delete => {
                        builder.read_position = matching_positions.end;
                        -(matching_positions.len() as i64)
                    }
                };
                ascending_growth += if first_entry.source <= first_entry.target { added_count } else { 0 };
            }
            offsets.push(builder.get_projected_length(list_range.end));
        }
        builder.copy_until(old_targets.len());
        builder.targets.shrink_to_fit();
        let (columns, overflow) = self.rebuild_columns(old_block, &builder, &placements);
        let entry_growth = builder.targets.len() as i64 - old_targets.len() as i64;
        let block =
            (!builder.targets.is_empty()).then(|| Arc::new(EdgeBlock { offsets, targets: builder.targets, columns }));
        EditedBlock { block, entry_growth, ascending_growth, overflow }
    }

    /// Sorts one vertex's entries into list order; those of one edge stay in row order.
    fn sort_entries(&self, entries: &mut [EdgeEntry]) {
        entries.sort_unstable_by_key(|entry| u64::from(entry.target) << 32 | u64::from(entry.row));
        if !self.discriminators.is_empty() {
            for parallel_entries in entries.chunk_by_mut(|a, b| a.target == b.target) {
                parallel_entries.sort_by(|a, b| self.compare_rows(a, b));
            }
        }
    }

    #[inline]
    fn compare_rows(&self, a: &EdgeEntry, b: &EdgeEntry) -> Ordering {
        let get_discriminators = |entry: &EdgeEntry| {
            let row = entry.row as usize;
            self.discriminators.iter().map(move |column| column.get(row))
        };
        get_discriminators(a).cmp(get_discriminators(b))
    }

    /// The positions in `list_range` that match `entry`; if there are none, an empty range at the insertion point.
    fn find_edge_positions(&self, old_block: &EdgeBlock, list_range: Range<usize>, entry: EdgeEntry) -> Range<usize> {
        let mut matching_positions = old_block.find_target_range(list_range, entry.target);
        for (stored_column, expected) in old_block.columns.iter().zip(self.discriminators) {
            let expected = expected.get(entry.row as usize);
            let start = partition_point(matching_positions.clone(), |position| stored_column.get(position) < expected);
            matching_positions = start..partition_point(start..matching_positions.end, |position| {
                stored_column.get(position) <= expected
            });
        }
        matching_positions
    }

    fn rebuild_columns(
        &self,
        old_block: Option<&EdgeBlock>,
        builder: &TargetBuilder<'_>,
        placements: &[Placement],
    ) -> (Vec<EdgeColumn>, Overflow) {
        let rebuild_column = |(position, attribute): (usize, &Attribute)| {
            let mut column = Column::empty(&attribute.ty).empty_with_capacity(builder.targets.len());
            for segment in &builder.segments {
                match segment {
                    Segment::Copied(range) => {
                        old_block
                            .expect("copied edges have a block")
                            .get_column(position)
                            .copy_to(range.clone(), &mut column);
                    }
                    Segment::Added(added_count) => column.resize(column.len() + added_count, &attribute.default),
                }
            }
            column
        };
        let mut columns: Vec<Column> = self.attributes.iter().enumerate().map(rebuild_column).collect();
        for (column, values) in columns.iter_mut().zip(self.discriminators) {
            column_write::overwrite_rows(column, values, placements.iter());
        }
        let mut overflow = None;
        if let EditAction::Upsert(writes) = self.action {
            for write in writes {
                let (column, attribute) = (&mut columns[write.position], &self.attributes[write.position]);
                overflow = overflow.or(column_write::write_rows(column, attribute, write, placements));
            }
        }
        (columns.into_iter().map(EdgeColumn::from).collect(), overflow)
    }
}

/// Radix-sorts a large input by target, so that each list is nearly sorted afterward.
fn presort_by_target(mut entries: Vec<EdgeEntry>) -> Vec<EdgeEntry> {
    const DIGIT_BITS: u32 = 10;
    if entries.len() >= 1 << DIGIT_BITS {
        let bit_count = u32::BITS
            - entries.iter().fold(0, |combined_targets, entry| combined_targets | entry.target).leading_zeros();
        for shift in (0..bit_count).step_by(DIGIT_BITS as usize) {
            let get_digit = |entry: &EdgeEntry| (entry.target >> shift) as usize % (1 << DIGIT_BITS);
            entries = counting_sort(entries.iter().copied(), 1 << DIGIT_BITS, get_digit).0;
        }
    }
    entries
}

/// Directs the rows of one edge to `position`.
#[inline]
fn push_placements(placements: &mut Vec<Placement>, edge_entries: &[EdgeEntry], position: usize, mut is_insert: bool) {
    // An undirected self-loop arrives once from each endpoint, and must be written once.
    for row_entries in edge_entries.chunk_by(|a, b| a.row == b.row) {
        let is_insert = std::mem::take(&mut is_insert);
        placements.push(Placement { position: position as u32, row: row_entries[0].row, is_insert });
    }
}

fn partition_point(Range { mut start, mut end }: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start.midpoint(end);
        if is_before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
