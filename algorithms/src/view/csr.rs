//! Parallel construction of a [`Csr`], and its division into tasks.

use std::ops::Range;

use itertools::Itertools;
use oncilla_storage::{Context, Csr, Result};
use rayon::prelude::*;

use crate::parallel::{ScratchPool, WORK_PER_TASK, split_by_offsets};

/// The number of lists passed to [`Csr::prefetch`] per call.
pub(crate) const PREFETCH_BATCH_SIZE: usize = 32;

/// The operations on a [`Csr`] that run in parallel tasks.
pub(crate) trait ParallelCsr: Sized {
    /// Builds lists in parallel. `fill_row` writes a row's `get_degree(row)` targets, and its weights if any.
    fn from_rows(
        context: &Context,
        row_count: usize,
        is_weighted: bool,
        get_degree: impl Fn(usize) -> usize + Sync + Send,
        fill_row: impl Fn(usize, &mut [u32], &mut [f64]) + Sync,
    ) -> Result<Self>;

    /// As [`Csr::from_rows`], for a kernel that never searches the lists: they stay in the order they were filled.
    fn from_unsorted_rows(
        context: &Context,
        row_count: usize,
        is_weighted: bool,
        get_degree: impl Fn(usize) -> usize + Sync + Send,
        fill_row: impl Fn(usize, &mut [u32], &mut [f64]) + Sync,
    ) -> Result<Self>;

    /// Builds lists whose lengths are not known in advance. `fill_row` adds a row's entries, in any order.
    fn collect_rows(
        context: &Context,
        tasks: &[Range<usize>],
        is_weighted: bool,
        fill_row: impl Fn(usize, &mut AdjacencyBuffer) + Sync,
    ) -> Result<Self>;

    /// As [`Csr::collect_rows`], for a kernel that never searches the lists: they stay in the order they were filled.
    fn collect_unsorted_rows<S: Send>(
        context: &Context,
        tasks: &[Range<usize>],
        is_weighted: bool,
        pool: &ScratchPool<'_, S>,
        fill_row: impl Fn(&mut S, usize, &mut AdjacencyBuffer) + Sync,
    ) -> Result<Self>;

    /// The adjacency lists of an undirected graph whose `edges` are listed once each.
    fn from_undirected_edges(context: &Context, vertex_count: usize, edges: &[(u32, u32)]) -> Result<Self>;

    /// Without weights, self-loops and parallel edges.
    fn to_simple(&self, context: &Context) -> Result<Self>;

    /// Keeps the entries for which `predicate(row, target, weight)` holds, and sums the weights of parallel ones.
    fn merge_parallel_edges(
        &self,
        context: &Context,
        is_weighted: bool,
        predicate: impl Fn(usize, u32, f64) -> bool + Sync,
    ) -> Result<Self>;

    /// Splits the rows into ranges of about equal work.
    fn split_into_tasks(&self) -> Vec<Range<usize>>;
}

impl ParallelCsr for Csr {
    fn from_rows(
        context: &Context,
        row_count: usize,
        is_weighted: bool,
        get_degree: impl Fn(usize) -> usize + Sync + Send,
        fill_row: impl Fn(usize, &mut [u32], &mut [f64]) + Sync,
    ) -> Result<Self> {
        Self::from_unsorted_rows(context, row_count, is_weighted, get_degree, |row, targets, weights| {
            fill_row(row, targets, weights);
            sort_list(targets, weights);
        })
    }

    fn from_unsorted_rows(
        context: &Context,
        row_count: usize,
        is_weighted: bool,
        get_degree: impl Fn(usize) -> usize + Sync + Send,
        fill_row: impl Fn(usize, &mut [u32], &mut [f64]) + Sync,
    ) -> Result<Self> {
        let mut offsets = vec![0; row_count + 1];
        let ends = offsets[1..].par_iter_mut().enumerate().with_min_len(WORK_PER_TASK);
        ends.for_each(|(row, end)| *end = get_degree(row));
        (0..row_count).for_each(|row| offsets[row + 1] += offsets[row]);
        let tasks = split_offsets_into_tasks(&offsets);
        context.reserve(offsets[row_count] * get_entry_size(is_weighted))?;
        let mut targets = vec![0; offsets[row_count]];
        let mut weights = vec![0.0; if is_weighted { offsets[row_count] } else { 0 }];
        let target_slices = split_by_offsets(&mut targets, tasks.iter().map(|rows| offsets[rows.end]));
        let weight_ends = tasks.iter().map(|rows| offsets[rows.end] * usize::from(is_weighted));
        let weight_slices = split_by_offsets(&mut weights, weight_ends);
        (tasks, target_slices, weight_slices).into_par_iter().try_for_each(|(rows, targets, weights)| {
            let base_offset = offsets[rows.start];
            for row in rows {
                let entry_range = offsets[row] - base_offset..offsets[row + 1] - base_offset;
                let (targets, weights) =
                    (&mut targets[entry_range.clone()], weights.get_mut(entry_range).unwrap_or_default());
                fill_row(row, targets, weights);
            }
            context.check_limits()
        })?;
        Ok(Self { offsets, targets, weights: is_weighted.then_some(weights) })
    }

    fn collect_rows(
        context: &Context,
        tasks: &[Range<usize>],
        is_weighted: bool,
        fill_row: impl Fn(usize, &mut AdjacencyBuffer) + Sync,
    ) -> Result<Self> {
        Self::collect_unsorted_rows(context, tasks, is_weighted, &ScratchPool::new(|| ()), |(), row, entries| {
            let start = entries.targets.len();
            fill_row(row, entries);
            let weights = entries.weights.as_mut().map(|all_weights| &mut all_weights[start..]);
            sort_list(&mut entries.targets[start..], weights.unwrap_or_default());
        })
    }

    fn collect_unsorted_rows<S: Send>(
        context: &Context,
        tasks: &[Range<usize>],
        is_weighted: bool,
        pool: &ScratchPool<'_, S>,
        fill_row: impl Fn(&mut S, usize, &mut AdjacencyBuffer) + Sync,
    ) -> Result<Self> {
        let task_buffers = tasks.par_iter().map(|rows| {
            let mut entries = AdjacencyBuffer { targets: Vec::new(), weights: is_weighted.then(Vec::new) };
            let mut ends = Vec::with_capacity(rows.len());
            pool.with_scratch(|scratch| {
                for row in rows.clone() {
                    fill_row(scratch, row, &mut entries);
                    ends.push(entries.targets.len());
                }
            });
            context.check_limits().map(|()| (ends, entries))
        });
        let task_buffers: Vec<(Vec<usize>, AdjacencyBuffer)> = task_buffers.collect::<Result<_>>()?;
        let entry_count = task_buffers.iter().map(|(_, entries)| entries.targets.len()).sum();
        context.reserve(entry_count * get_entry_size(is_weighted))?;
        let (mut offsets, mut targets) = (vec![0], Vec::with_capacity(entry_count));
        let mut weights = Vec::with_capacity(if is_weighted { entry_count } else { 0 });
        for (ends, entries) in task_buffers {
            offsets.extend(ends.into_iter().map(|end| targets.len() + end));
            targets.extend(entries.targets);
            weights.extend(entries.weights.unwrap_or_default());
        }
        Ok(Self { offsets, targets, weights: is_weighted.then_some(weights) })
    }

    fn from_undirected_edges(context: &Context, vertex_count: usize, edges: &[(u32, u32)]) -> Result<Self> {
        context.reserve_for::<[u32; 6]>(edges.len())?;
        let endpoints = edges.iter().flat_map(|&(u, v)| [u, v]).collect_vec();
        let entries_by_vertex = Self::from_labels(&endpoints, vertex_count);
        let fill_row = |vertex, targets: &mut [u32], _: &mut [f64]| {
            targets
                .iter_mut()
                .zip(entries_by_vertex.get_neighbors(vertex))
                .for_each(|(target, &index)| *target = endpoints[index as usize ^ 1]);
        };
        Self::from_rows(context, vertex_count, false, |vertex| entries_by_vertex.get_degree(vertex), fill_row)
    }

    fn to_simple(&self, context: &Context) -> Result<Self> {
        self.merge_parallel_edges(context, false, |row, target, _| target as usize != row)
    }

    fn merge_parallel_edges(
        &self,
        context: &Context,
        is_weighted: bool,
        predicate: impl Fn(usize, u32, f64) -> bool + Sync,
    ) -> Result<Self> {
        Self::collect_rows(context, &self.split_into_tasks(), is_weighted, |row, entries| {
            let retained_entries =
                self.get_weighted_neighbors(row).filter(|&(target, weight)| predicate(row, target, weight));
            let merged_entries =
                retained_entries.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
            merged_entries.for_each(|(target, weight)| entries.push(target, weight));
        })
    }

    fn split_into_tasks(&self) -> Vec<Range<usize>> {
        split_offsets_into_tasks(&self.offsets)
    }
}

/// Splits the rows that `offsets` delimit into ranges of about equal work.
fn split_offsets_into_tasks(offsets: &[usize]) -> Vec<Range<usize>> {
    let (mut tasks, mut start, row_count) = (Vec::new(), 0, offsets.len() - 1);
    while start < row_count {
        let is_below_task_size = |end: usize| offsets[end] - offsets[start] + end - start < WORK_PER_TASK;
        let steps = (0..=WORK_PER_TASK.ilog2()).rev().map(|bit| 1 << bit);
        let last_row =
            steps.fold(
                start,
                |row, step| if row + step < row_count && is_below_task_size(row + step) { row + step } else { row },
            );
        tasks.push(start..last_row + 1);
        start = last_row + 1;
    }
    tasks
}

/// The adjacency entries that one task of [`Csr::collect_rows`] has produced.
pub(crate) struct AdjacencyBuffer {
    targets: Vec<u32>,
    weights: Option<Vec<f64>>,
}

impl AdjacencyBuffer {
    #[inline]
    pub(crate) fn push(&mut self, target: u32, weight: f64) {
        self.targets.push(target);
        if let Some(weights) = &mut self.weights {
            weights.push(weight);
        }
    }
}

fn get_entry_size(is_weighted: bool) -> usize {
    size_of::<u32>() + if is_weighted { size_of::<f64>() } else { 0 }
}

fn sort_list(targets: &mut [u32], weights: &mut [f64]) {
    if weights.is_empty() {
        targets.sort_unstable();
    } else if !targets.is_sorted() {
        let pairs = targets.iter().copied().zip(weights.iter().copied()).sorted_by_key(|&(target, _)| target);
        pairs.enumerate().for_each(|(index, pair)| (targets[index], weights[index]) = pair);
    }
}
