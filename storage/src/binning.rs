//! Groups the rows of a change by the block that they modify.

use itertools::Itertools;
use rayon::prelude::*;

const ROWS_PER_CHUNK: usize = 1 << 19;

/// Work that copies fewer values stays on the caller's thread, where it cannot queue behind a long computation.
const VALUES_PER_TASK: usize = 1 << 17;

/// Inserting an item costs about as much as copying this many values.
const ITEM_COST: usize = 32;

/// Runs `process` on each of `blocks`, and returns the results in order. The counts estimate the total cost.
pub(crate) fn map_blocks<R: Send>(
    blocks: Vec<usize>,
    item_count: usize,
    copied_count: usize,
    process: impl Fn(usize) -> R + Sync,
) -> Vec<(usize, R)> {
    let blocks_per_task = blocks.len() * VALUES_PER_TASK / (item_count * ITEM_COST + copied_count).max(1);
    blocks
        .into_par_iter()
        .with_min_len(blocks_per_task.max(1))
        .map(|block_index| (block_index, process(block_index)))
        .collect()
}

/// Items grouped by block. Chunks of rows are sorted independently and in parallel; a block's items keep their row
/// order.
#[derive(Debug)]
pub(crate) struct Bins<T> {
    chunks: Vec<Chunk<T>>,
}

#[derive(Debug)]
struct Chunk<T> {
    items: Vec<T>,
    /// The index of each block that has items, and the end of its range in `items`.
    runs: Vec<(usize, usize)>,
}

impl<T: Copy + Default + Send + Sync> Bins<T> {
    pub(crate) fn new(
        row_count: usize,
        get_item: impl Fn(usize) -> T + Sync,
        get_block_index: impl Fn(&T) -> usize + Sync,
    ) -> Self {
        let chunks = (0..row_count.div_ceil(ROWS_PER_CHUNK)).into_par_iter().map(|chunk_index| {
            let start = chunk_index * ROWS_PER_CHUNK;
            Chunk::sort((start..row_count.min(start + ROWS_PER_CHUNK)).map(&get_item), &get_block_index)
        });
        Self { chunks: chunks.collect() }
    }

    /// Appends the items of `other`.
    pub(crate) fn chain(mut self, other: Self) -> Self {
        self.chunks.extend(other.chunks);
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.items.len()).sum()
    }

    /// The blocks that have items, in order.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = usize> {
        self.chunks.iter().map(|chunk| chunk.runs.iter().map(|&(block_index, _)| block_index)).kmerge().dedup()
    }

    pub(crate) fn get_block_items(&self, block_index: usize) -> impl Iterator<Item = &[T]> {
        self.chunks.iter().map(move |chunk| chunk.get_block_items(block_index))
    }

    /// Runs `process` on each block that has items, as [`map_blocks`] does.
    pub(crate) fn map_bins<R: Send>(
        &self,
        copied_count: usize,
        process: impl Fn(usize, Vec<T>) -> R + Sync,
    ) -> Vec<(usize, R)> {
        let process_block =
            |block_index| process(block_index, self.get_block_items(block_index).collect_vec().concat());
        map_blocks(self.blocks().collect(), self.len(), copied_count, process_block)
    }
}

impl<T: Copy + Default> Chunk<T> {
    fn sort(items: impl ExactSizeIterator<Item = T> + Clone, get_block_index: impl Fn(&T) -> usize) -> Self {
        let block_count = items.clone().map(|item| get_block_index(&item) + 1).max().unwrap_or(0);
        if items.len() < block_count {
            // Avoids a counter for every block of a large graph when there are few rows.
            let items = items.sorted_by_key(&get_block_index).collect_vec();
            let ends = items.iter().zip(1..).map(|(item, end)| (get_block_index(item), end));
            let runs = ends.coalesce(|a, b| if a.0 == b.0 { Ok(b) } else { Err((a, b)) }).collect();
            return Self { items, runs };
        }
        let (items, ends) = counting_sort(items, block_count, get_block_index);
        let runs = ends.into_iter().enumerate().dedup_by(|a, b| a.1 == b.1).filter(|&(_, end)| end > 0).collect();
        Self { items, runs }
    }

    fn get_block_items(&self, block_index: usize) -> &[T] {
        match self.runs.binary_search_by_key(&block_index, |&(block_index, _)| block_index) {
            Ok(run) => {
                &self.items[run.checked_sub(1).map_or(0, |previous_run| self.runs[previous_run].1)..self.runs[run].1]
            }
            Err(_) => &[],
        }
    }
}

/// A stable sort by a key below `key_count`. Also returns the end index of each key's items.
pub fn counting_sort<T: Copy + Default>(
    items: impl ExactSizeIterator<Item = T> + Clone,
    key_count: usize,
    get_key: impl Fn(&T) -> usize,
) -> (Vec<T>, Vec<usize>) {
    let mut next_indexes = vec![0; key_count];
    items.clone().for_each(|item| next_indexes[get_key(&item)] += 1);
    next_indexes.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut sorted_items = vec![T::default(); items.len()];
    for item in items {
        let index = &mut next_indexes[get_key(&item)];
        sorted_items[*index] = item;
        *index += 1;
    }
    (sorted_items, next_indexes)
}

/// The items with `key` in the result of [`counting_sort`].
#[inline]
pub fn get_items_by_key<T>((items, ends): &(Vec<T>, Vec<usize>), key: usize) -> &[T] {
    &items[key.checked_sub(1).map_or(0, |previous_key| ends[previous_key])..ends[key]]
}
