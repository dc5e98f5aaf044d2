//! Parallel loops whose results do not depend on the number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use oncilla_storage::{Context, Result};
use parking_lot::Mutex;
use rayon::prelude::*;

/// The number of rows and entries per task. Tiny in tests, so that small graphs are split into many tasks too.
pub(crate) const WORK_PER_TASK: usize = if cfg!(test) { 8 } else { 1 << 15 };
/// An iterative kernel yields the thread pool to other requests after about this many tasks.
const TASKS_PER_DISPATCH: usize = 256;

/// Each pass over the tasks reports its progress under this name, unless the kernel reports phases of its own.
const DEFAULT_PHASE: &str = "computing";

/// Splits `0..count` into ranges of `range_size`.
pub(crate) fn split_into_ranges(count: usize, range_size: usize) -> Vec<Range<usize>> {
    (0..count).step_by(range_size).map(|start| start..count.min(start + range_size)).collect()
}

/// Splits `0..count` into ranges of about equal total cost.
pub(crate) fn partition_by_cost(count: usize, get_cost: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
    let (mut tasks, mut start, mut total_cost) = (Vec::new(), 0, 0);
    for end in 1..=count {
        total_cost += get_cost(end - 1) + 1;
        if total_cost >= WORK_PER_TASK || end == count {
            tasks.push(std::mem::replace(&mut start, end)..end);
            total_cost = 0;
        }
    }
    tasks
}

/// Splits `items` at the offsets `ends`, so that tasks can fill the parts in parallel.
pub(crate) fn split_by_offsets<T>(mut items: &mut [T], ends: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    let mut start = 0;
    ends.map(|end| {
        items.split_off_mut(..end - std::mem::replace(&mut start, end)).expect("offsets are within the slice")
    })
    .collect()
}

/// The result of each task, in order.
pub(crate) fn map_tasks<T: Send>(
    context: &Context,
    tasks: &[Range<usize>],
    operation: impl Fn(Range<usize>) -> T + Sync,
) -> Result<Vec<T>> {
    try_map_tasks(context, tasks, |rows| Ok(operation(rows)))
}

fn try_map_tasks<T: Send>(
    context: &Context,
    tasks: &[Range<usize>],
    operation: impl Fn(Range<usize>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let reports_progress =
        tasks.len() > 1 && context.get_progress().is_none_or(|progress| progress.phase == DEFAULT_PHASE);
    let reporter = reports_progress.then(|| ProgressReporter::new(context, DEFAULT_PHASE, tasks.len()));
    let run_task = |rows: &Range<usize>| {
        context.check_limits()?;
        operation(rows.clone()).inspect(|_| reporter.iter().for_each(|reporter| reporter.advance_steps(1)))
    };
    tasks.par_iter().map(run_task).collect()
}

/// The result of each row of `tasks`, in order.
pub(crate) fn map_rows<T: Send>(
    context: &Context,
    tasks: &[Range<usize>],
    operation: impl Fn(usize) -> T + Sync,
) -> Result<Vec<T>> {
    ScratchPool::new(|| ()).map_rows(context, tasks, |(), row| Ok(operation(row)))
}

/// Folds the result of each task in order, holding no more of them at a time than there are threads.
pub(crate) fn fold_tasks<T: Send>(
    tasks: &[Range<usize>],
    operation: impl Fn(Range<usize>) -> Result<T> + Sync,
    mut fold_result: impl FnMut(T),
) -> Result<()> {
    for task_window in tasks.chunks(rayon::current_num_threads()) {
        let results: Vec<T> = task_window.par_iter().map(|rows| operation(rows.clone())).collect::<Result<_>>()?;
        results.into_iter().for_each(&mut fold_result);
    }
    Ok(())
}

/// Calls `run_iteration`, which has `task_count` tasks, until it returns true, at most `max_iterations` times.
/// Returns whether it converged.
///
/// Waking the threads costs as much as a short iteration, so iterations are dispatched in batches.
pub(crate) fn iterate_until_converged(
    max_iterations: usize,
    task_count: usize,
    mut run_iteration: impl FnMut(usize) -> Result<bool> + Send,
) -> Result<bool> {
    let batch_size = TASKS_PER_DISPATCH.div_ceil(task_count.max(1));
    for first_iteration in (0..max_iterations).step_by(batch_size) {
        let mut run_batch = || {
            (first_iteration..max_iterations)
                .take(batch_size)
                .map(&mut run_iteration)
                .find(|result| !matches!(result, Ok(false)))
        };
        if let Some(result) = if task_count > 1 { rayon::scope(|_| run_batch()) } else { run_batch() } {
            return result;
        }
    }
    Ok(false)
}

/// Scratch memory that is allocated once per thread and reused across tasks.
pub(crate) struct ScratchPool<'a, S> {
    idle_scratch: Mutex<Vec<S>>,
    factory: Box<dyn Fn() -> S + Sync + 'a>,
}

impl<'a, S: Send> ScratchPool<'a, S> {
    pub(crate) fn new(factory: impl Fn() -> S + Sync + 'a) -> Self {
        Self { idle_scratch: Mutex::default(), factory: Box::new(factory) }
    }

    pub(crate) fn with_scratch<T>(&self, operation: impl FnOnce(&mut S) -> T) -> T {
        let idle_scratch = self.idle_scratch.lock().pop();
        let mut scratch = idle_scratch.unwrap_or_else(&self.factory);
        let result = operation(&mut scratch);
        self.idle_scratch.lock().push(scratch);
        result
    }

    /// All scratch values. Their assignment to tasks depends on thread scheduling.
    pub(crate) fn into_inner(self) -> Vec<S> {
        self.idle_scratch.into_inner()
    }

    /// The result of each row of `tasks`, in order.
    pub(crate) fn map_rows<T: Send>(
        &self,
        context: &Context,
        tasks: &[Range<usize>],
        operation: impl Fn(&mut S, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let task_results = try_map_tasks(context, tasks, |rows| {
            let mut row_results = Vec::with_capacity(rows.len());
            self.with_scratch(|scratch| {
                rows.clone().try_for_each(|row| operation(scratch, row).map(|result| row_results.push(result)))
            })?;
            Ok(row_results)
        })?;
        let mut results = Vec::with_capacity(task_results.iter().map(Vec::len).sum());
        task_results.into_iter().for_each(|row_results| results.extend(row_results));
        Ok(results)
    }
}

/// Reports the progress of steps that complete in any order.
pub(crate) struct ProgressReporter<'a> {
    context: &'a Context,
    phase: &'static str,
    total_steps: usize,
    completed_steps: AtomicUsize,
}

impl<'a> ProgressReporter<'a> {
    pub(crate) fn new(context: &'a Context, phase: &'static str, total_steps: usize) -> Self {
        context.set_progress(phase, 0.0);
        Self { context, phase, total_steps, completed_steps: AtomicUsize::new(0) }
    }

    pub(crate) fn advance_steps(&self, step_count: usize) {
        let completed_steps = self.completed_steps.fetch_add(step_count, Ordering::Relaxed) + step_count;
        self.context.set_progress(self.phase, completed_steps as f64 / self.total_steps as f64);
    }
}

/// Checks the request limits once per `WORK_PER_TASK` units of work in a single-threaded loop.
pub(crate) struct CancellationPoller<'a> {
    context: &'a Context,
    pending_work: usize,
}

impl<'a> CancellationPoller<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        Self { context, pending_work: 0 }
    }

    #[inline]
    pub(crate) fn record_work(&mut self, work: usize) -> Result<()> {
        self.pending_work += work + 1;
        if self.pending_work < WORK_PER_TASK {
            return Ok(());
        }
        self.pending_work = 0;
        self.context.check_limits()
    }
}
