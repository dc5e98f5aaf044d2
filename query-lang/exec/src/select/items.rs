//! Clauses that see one vertex, or one row of a table, at a time.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use oncilla_functions::Vector;
use oncilla_plan::{Expr, Output, Slot};
use oncilla_storage::{Column, Element, Result, bail_invalid, dispatch_column};

use super::matcher::{evaluate, in_waves};
use crate::selection_vector::SelectionVector;
use crate::{Batch, CallFrame};

/// Values that a clause sees in one slot.
pub struct Items<'a> {
    /// The running query.
    pub frame: &'a CallFrame<'a>,
    /// The variables of the query body.
    pub outer: &'a [Vector],
    /// The number of slots in a batch.
    pub slots: usize,
    /// The slot that holds the values.
    pub slot: Slot,
    /// One value per row.
    pub values: Arc<Column>,
}

impl Items<'_> {
    /// Runs `work` on batches of the items in parallel, and hands the results to `merge` in order.
    pub(super) fn in_waves<R: Send>(
        &self,
        work: impl Fn(Batch) -> Result<R> + Sync,
        merge: impl FnMut(Vec<R>) -> Result<()>,
    ) -> Result<()> {
        let (len, size) = (self.values.len(), self.frame.batch_size());
        let starts: Vec<usize> = (0..len).step_by(size).collect();
        let batch_at = |&start: &usize| {
            let (end, mut values) = (len.min(start + size), self.values.empty_with_capacity(0));
            values.extend_from(&self.values, start..end);
            let mut batch = Batch::new(end - start, self.slots);
            batch.variables[self.slot] = values.into();
            work(batch)
        };
        in_waves(self.frame, &starts, batch_at, merge)
    }

    /// The value of `expr` for each item.
    pub fn evaluate(&self, expr: &Expr) -> Result<Column> {
        let mut all = Column::empty(&expr.ty).empty_with_capacity(self.values.len());
        let of_batch = |mut batch: Batch| {
            let rows = batch.select_all();
            let values = evaluate(self.frame, self.outer, &mut batch, |evaluator| evaluator.evaluate(expr, &rows))?;
            Ok(Arc::unwrap_or_clone(values.into_column(&expr.ty, batch.len)))
        };
        self.in_waves(of_batch, |parts| {
            parts.into_iter().for_each(|part| all.append(part));
            Ok(())
        })?;
        Ok(all)
    }

    /// Keeps the values for which `condition` is true.
    pub fn retain(&mut self, condition: Option<&Expr>) -> Result<()> {
        if let Some(condition) = condition
            && let SelectionVector::Indexes(kept) =
                SelectionVector::All(self.values.len()).filter_by_condition(&self.evaluate(condition)?.into(), true)
        {
            self.keep(&kept);
        }
        Ok(())
    }

    pub(super) fn retain_first_of_each(&mut self, key: &Expr) -> Result<()> {
        let (keys, mut seen) = (self.evaluate(key)?, BTreeSet::new());
        self.keep(&(0..keys.len() as u32).filter(|&item| seen.insert(keys.get(item as usize))).collect::<Vec<_>>());
        Ok(())
    }

    /// Applies ORDER BY, OFFSET and LIMIT. Ties keep their order.
    pub fn arrange(&mut self, output: &Output) -> Result<()> {
        if output.order.is_empty() && output.limit.is_none() {
            return Ok(());
        }
        let start = self.bound(output.offset.as_ref(), "OFFSET")?.unwrap_or(0).min(self.values.len());
        let end = start
            .saturating_add(self.bound(output.limit.as_ref(), "LIMIT")?.unwrap_or(usize::MAX))
            .min(self.values.len());
        let keys = output.order.iter().map(|(key, descending)| Ok((self.evaluate(key)?, *descending)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let order = |&a: &u32, &b: &u32| {
            let by = |(keys, descending): &(Column, bool)| {
                let (a, b) = if *descending { (b, a) } else { (a, b) };
                dispatch_column!(keys, keys => compare(&keys[a as usize], &keys[b as usize]))
            };
            keys.iter().map(by).find(|ordering| ordering.is_ne()).unwrap_or(a.cmp(&b))
        };
        let all = 0..self.values.len() as u32;
        let best: Vec<u32> = if end < all.len() / 4 {
            itertools::Itertools::k_smallest_relaxed_by(all, end, order).collect()
        } else {
            let mut all: Vec<u32> = all.collect();
            rayon::slice::ParallelSliceMut::par_sort_unstable_by(&mut all[..], order);
            all
        };
        self.keep(&best[start..end]);
        Ok(())
    }

    fn bound(&self, expr: Option<&Expr>, clause: &str) -> Result<Option<usize>> {
        let Some(expr) = expr else { return Ok(None) };
        let bound: i64 =
            evaluate(self.frame, self.outer, &mut Batch::new(1, self.slots), |e| e.evaluate_scalar(expr))?.to();
        let Ok(bound) = usize::try_from(bound) else {
            bail_invalid!("Runtime Error: {clause} cannot be negative, but is {bound}.")
        };
        Ok(Some(bound))
    }

    fn keep(&mut self, items: &[u32]) {
        self.values = Arc::new(self.values.take(items));
    }
}

/// A total order, in which NaN is greatest.
#[inline]
fn compare<T: Element>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or_else(|| a.partial_cmp(a).is_none().cmp(&b.partial_cmp(b).is_none()))
}
