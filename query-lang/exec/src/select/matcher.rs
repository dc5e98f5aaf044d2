//! Driving the steps of a pattern, a wave of batches at a time, so that memory does not grow with the matches.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use oncilla_functions::Vector;
use oncilla_plan::{Expr, Select, Slot, Step};
use oncilla_storage::{Result, Value, VertexId, bail_invalid, ensure_stack};
use rayon::prelude::*;

use super::resolved::Resolved;
use crate::selection_vector::SelectionVector;
use crate::{Batch, CallFrame, Evaluator};

/// Enough that threads seldom wait for each other, and few enough that a wave's results stay in the cache.
const BATCHES_PER_THREAD: usize = 128;

/// Fewer batches than twice this run on the calling thread, and so never queue behind a long request.
const LEAST_BATCHES_PER_TASK: usize = 2;

/// A batch is cut into so many tasks where each row intersects two lists.
const TASKS_PER_BATCH: usize = 8;

pub(crate) struct Matcher<'a> {
    pub(super) select: &'a Select,
    pub(super) frame: &'a CallFrame<'a>,
    pub(super) outer: &'a [Vector],
    /// By step. A name in a string is looked up only if a row reaches its step.
    resolved: Vec<OnceLock<Result<Resolved<'a>>>>,
}

/// What is done with each batch of matches, in parallel.
pub(crate) type Sink<'a, R> = dyn Fn(Batch) -> Result<R> + Sync + 'a;

/// What is done with the sink's results, in order.
pub(crate) type Merge<'a, R> = dyn FnMut(Vec<R>) -> Result<()> + 'a;

impl<'a> Matcher<'a> {
    pub(super) fn new(select: &'a Select, frame: &'a CallFrame<'a>, outer: &'a [Vector]) -> Self {
        Self { select, frame, outer, resolved: select.steps.iter().map(|_| OnceLock::new()).collect() }
    }

    /// Rows in which nothing is bound yet.
    pub(super) fn blank(&self, len: usize) -> Batch {
        Batch { edges: vec![None; self.select.hops], ..Batch::new(len, self.select.slots) }
    }

    /// The value of an expression that reads no alias.
    pub(super) fn value(&self, expr: &Expr) -> Result<Value> {
        evaluate(self.frame, self.outer, &mut Batch::new(1, 0), |evaluator| evaluator.evaluate_scalar(expr))
    }

    pub(super) fn resolved(&self, number: usize) -> Result<&Resolved<'a>> {
        self.resolved[number].get_or_init(|| self.resolve(&self.select.steps[number])).as_ref().map_err(Clone::clone)
    }

    /// The hop of a step, if the planner lets it run without rows, and it allows whole types.
    pub(super) fn without_rows(&self, number: usize) -> Option<&Resolved<'a>> {
        self.select.steps[number].needs_no_rows.then(|| self.resolved(number).ok())?.filter(|hop| hop.sets.is_empty())
    }

    /// Runs the first steps of the pattern, or all of them.
    pub(super) fn run<R: Send>(&self, steps: &[Step], sink: &Sink<'_, R>, merge: &mut Merge<'_, R>) -> Result<()> {
        if let (Some(sweep), [_, _]) = (self.select.sweep, steps) {
            return self.sweep(sweep, sink, merge);
        }
        let mut table = vec![self.blank(1)];
        let mut first = 0;
        for stage in steps.split_inclusive(|step| step.group.is_some()) {
            let numbers = first..first + stage.len();
            first = numbers.end;
            match &stage[stage.len() - 1].group {
                Some(group) => table = self.group(group, numbers, &table)?,
                None => return self.drive(numbers, &table, sink, merge),
            }
        }
        in_waves(self.frame, &table, |batch| sink(batch.clone()), merge)
    }

    /// The rows of the first step, and their vertices.
    pub(super) fn scan(&self) -> Result<(Vec<Batch>, Vec<VertexId>)> {
        let mut table = Vec::new();
        self.drive(0..1, &[self.blank(1)], &Ok, &mut |mut batches| {
            table.append(&mut batches);
            Ok(())
        })?;
        let vertices = vertices_in(&table, self.select.steps[0].to);
        Ok((table, vertices))
    }

    pub(super) fn drive<R: Send>(
        &self,
        steps: Range<usize>,
        table: &[Batch],
        sink: &Sink<'_, R>,
        merge: &mut Merge<'_, R>,
    ) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        let takes_two = self.select.steps[steps.start].closes_cycle && self.resolved(steps.start + 1).is_ok();
        let rest = steps.start + 1 + usize::from(takes_two)..steps.end;
        if rest.is_empty() {
            return self.step(steps.start, table, sink, merge);
        }
        self.step(steps.start, table, &Ok, &mut |table| ensure_stack(|| self.drive(rest.clone(), &table, sink, merge)))
    }

    /// Those of the fresh rows of a step that pass its filters.
    pub(super) fn passing(&self, step: &Step, resolved: &Resolved<'_>, batch: &mut Batch) -> Result<SelectionVector> {
        let rows = resolved.allowed(batch, step);
        evaluate(self.frame, self.outer, batch, |evaluator| {
            step.filters.iter().try_fold(rows, |rows, filter| evaluator.filter_rows(filter, rows))
        })
        .inspect_err(|_| self.frame.has_filter_error.store(true, Ordering::Relaxed))
    }

    /// Runs one step on `table`, and hands each batch that has rows left to `sink`.
    fn step<R: Send>(
        &self,
        number: usize,
        table: &[Batch],
        sink: &Sink<'_, R>,
        merge: &mut Merge<'_, R>,
    ) -> Result<()> {
        let (step, resolved) = (&self.select.steps[number], self.resolved(number)?);
        let finish = |mut batch: Batch| {
            let rows = self.passing(step, resolved, &mut batch)?;
            (!rows.is_empty()).then(|| sink(batch.retain_rows(&rows))).transpose()
        };
        if let Some(repeat) = step.hop().and_then(|hop| hop.repeat) {
            let rows: Vec<_> = table.iter().flat_map(|batch| (0..batch.len).map(move |row| (batch, row))).collect();
            let search = |&(batch, row): &(&Batch, usize)| {
                let reached = self.star(step, resolved, repeat, batch, row)?;
                reached
                    .into_par_iter()
                    .with_min_len(if self.frame.is_serial { usize::MAX } else { LEAST_BATCHES_PER_TASK })
                    .map(finish)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .collect::<Result<Vec<_>>>()
            };
            // One search can reach every vertex, so few run at once.
            return rows.chunks(8 * rayon::current_num_threads()).try_for_each(|rows| {
                in_waves(self.frame, rows, search, |results| merge(results.into_iter().flatten().flatten().collect()))
            });
        }
        if step.closes_cycle {
            let (closing, size) = (self.resolved(number + 1), self.frame.batch_size().div_ceil(TASKS_PER_BATCH));
            let tasks = table
                .iter()
                .flat_map(|batch| (0..batch.len).step_by(size).map(move |row| (batch, row..batch.len.min(row + size))));
            if let Ok(closing) = closing {
                let intersect = |(batch, rows): &(&Batch, Range<usize>)| {
                    self.intersect(number, resolved, closing, batch, rows.clone(), &finish)
                };
                return in_waves(self.frame, &tasks.collect::<Vec<_>>(), intersect, |results| {
                    merge(results.into_iter().flatten().flatten().collect())
                });
            }
        }
        let cut = |batch| Ok((batch, self.cut(step, resolved, batch)?));
        in_waves(
            self.frame,
            &table.iter().collect::<Vec<_>>(),
            |&batch| cut(batch),
            |cut| {
                let morsels: Vec<_> =
                    cut.iter().flat_map(|(batch, cut)| cut.morsels().map(move |pieces| (*batch, pieces))).collect();
                let expand = |&(batch, pieces): &(_, _)| {
                    finish(resolved.expand(self.frame.snapshot.layout(), step, batch, pieces))
                };
                in_waves(self.frame, &morsels, expand, |results| merge(results.into_iter().flatten().collect()))
            },
        )
    }
}

pub(crate) fn vertices_in(table: &[Batch], alias: Slot) -> Vec<VertexId> {
    let mut all = Vec::with_capacity(table.iter().map(|batch| batch.len).sum());
    table.iter().for_each(|batch| batch.variables[alias].with_slice(|vertices| all.extend_from_slice(vertices)));
    all
}

/// Runs `work` on the tasks in parallel, a wave at a time. `merge` gets the results in order; so does the first error.
pub(crate) fn in_waves<T: Sync, R: Send>(
    frame: &CallFrame<'_>,
    tasks: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
    mut merge: impl FnMut(Vec<R>) -> Result<()>,
) -> Result<()> {
    let work = |task| frame.execution.context.check_limits().and_then(|()| work(task));
    if tasks.len() < 2 * LEAST_BATCHES_PER_TASK {
        return merge(tasks.iter().map(work).collect::<Result<_>>()?);
    }
    let waves = tasks.chunks(BATCHES_PER_THREAD * rayon::current_num_threads());
    let count = waves.len();
    let reporter = (count > 1).then(|| frame.progress_lock.try_lock()).flatten();
    waves.enumerate().try_for_each(|(done, wave)| {
        if reporter.is_some() {
            frame.execution.context.set_progress("selecting", done as f64 / count as f64);
        }
        if frame.is_serial {
            return merge(wave.iter().map(work).collect::<Result<_>>()?);
        }
        let results: Vec<Result<R>> = wave.par_iter().with_max_len(8).map(work).collect();
        merge(results.into_iter().collect::<Result<_>>()?)
    })
}

/// Evaluates outside ACCUM and POST-ACCUM, where nothing may be written.
pub(crate) fn evaluate<R>(
    frame: &CallFrame<'_>,
    outer: &[Vector],
    batch: &mut Batch,
    work: impl FnOnce(&mut Evaluator<'_>) -> Result<R>,
) -> Result<R> {
    let mut writes = Vec::new();
    let result = work(&mut Evaluator { frame, outer_variables: Some(outer), batch, writes: &mut writes })?;
    if writes.iter().any(|(_, write)| write.changes_state()) {
        bail_invalid!(
            "Runtime Error: a query that writes can be called only as a statement, or in ACCUM or POST-ACCUM."
        );
    }
    Ok(result)
}
