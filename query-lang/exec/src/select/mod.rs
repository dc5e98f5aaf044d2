//! SELECT, as one superstep: expand, filter, accumulate, merge, and then POST-ACCUM.
//!
//! Work is cut at places that depend on the data alone, and results are merged in that order.

mod cycle;
mod distinct;
mod expand;
mod frontier;
mod gather;
mod group;
pub(crate) mod items;
mod matcher;
mod pull;
mod resolve;
mod resolved;
mod star;
mod sweep;

use std::sync::Arc;
use std::time::Instant;

use distinct::Distinct;
pub use items::Items;
use matcher::Matcher;
use oncilla_functions::Vector;
use oncilla_plan::{Block, Output, Select, Slot};
use oncilla_storage::{Column, Result, Type, Value, VertexId, VertexSet};

use super::batch::check_path_count;
use super::control::execute_clause;
use super::{Batch, SelectProfile};
use crate::batch_updates::BatchUpdates;
use crate::interpreter::QueryInterpreter;
use crate::update_buffer::UpdateBuffer;

/// The distinct vertices of some aliases, each sorted.
pub(crate) type Collected = Vec<(Slot, Arc<Column>)>;

impl QueryInterpreter<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<()> {
        *self.frame.has_filter_error.get_mut() = false;
        let result = self.run_select(select);
        // Filters run before any effect is applied, so the SELECT can start again.
        match &select.fallback {
            Some(fallback) if *self.frame.has_filter_error.get_mut() => self.run_select(fallback),
            _ => result,
        }
    }

    fn run_select(&mut self, select: &Select) -> Result<()> {
        let profile = self.frame.execution.profile.map(|profile| (profile, Instant::now()));
        let is_cheaper =
            |turned: &&Select| Matcher::new(turned, &self.frame, &self.batch.variables).is_cheaper_than(select);
        let select = select.turned.as_deref().filter(is_cheaper).unwrap_or(select);
        self.frame.previous_accumulators =
            select.primed.iter().map(|&id| (id, self.frame.accumulators[id].clone())).collect();
        let (collected, rows) = match self.gather(select)? {
            Some(gathered) => gathered,
            None => self.accumulate(select)?,
        };
        let vertices_of =
            |alias| Arc::clone(&collected.iter().find(|(slot, _)| *slot == alias).expect("it was collected").1);
        for (alias, block) in &select.post_accum {
            self.post_accumulate(select, *alias, block, vertices_of(*alias))?;
        }
        if let Some(output) = &select.output {
            let result = match &output.table {
                None => self.items(select, output.item, vertices_of(output.item)).into_vertex_set(output)?,
                Some(_) => self.table(select, output)?,
            };
            self.batch.variables[output.target] = Vector::Const(result);
        }
        self.frame.previous_accumulators.clear();
        self.frame.select_count += 1;
        if let Some((profile, start)) = profile {
            profile.lock().push(SelectProfile { line: select.line, row_count: rows, duration: start.elapsed() });
        }
        Ok(())
    }

    fn items(&self, select: &Select, slot: Slot, values: Arc<Column>) -> Items<'_> {
        Items { frame: &self.frame, outer: &self.batch.variables, slots: select.slots, slot, values }
    }

    /// Matches the pattern and runs ACCUM. Also returns the number of rows.
    fn accumulate(&mut self, select: &Select) -> Result<(Collected, u64)> {
        let (frame, outer) = (&self.frame, &self.batch.variables[..]);
        let (matcher, last) = (Matcher::new(select, frame, outer), select.steps.len() - 1);
        if let ([scan], []) = (&select.steps[..], &select.accum[..])
            && scan.filters.is_empty()
        {
            let all = matcher.resolved(0)?.candidates.members();
            return Ok((vec![(scan.to, Arc::new(all.to_vec().into()))], all.len() as u64));
        }
        // Where the last hop needs no rows, those before it stand for its edges, and its sources give its targets.
        let counted =
            matcher.without_rows(last).filter(|_| select.steps[last].group.is_none()).zip(select.steps[last].hop());
        let noted = |alias| counted.filter(|_| alias == select.steps[last].to).map_or(alias, |(_, hop)| hop.from);
        let distinct: Vec<_> =
            select.collected().into_iter().map(|alias| (alias, Distinct::new(&frame.snapshot))).collect();
        let (mut pending, mut rows) = (UpdateBuffer::default(), 0);
        let accumulate = |mut batch: Batch| -> Result<(u64, Vec<BatchUpdates<'_>>)> {
            let mut rows = batch.len as u64;
            if let Some((edges, hop)) = counted {
                let degrees =
                    edges.degrees(batch.variables[hop.from].clone().into_column(&Type::VERTEX, batch.len).as_slice());
                (rows, batch) = (degrees.iter().sum(), batch.multiply_path_counts(degrees));
            }
            distinct.iter().for_each(|(alias, seen)| {
                batch.get_alias_vertices(noted(*alias)).with_slice(|vertices| seen.add(vertices))
            });
            let run = |batch| {
                frame.execution.context.check_limits().and_then(|()| execute_clause(&select.accum, frame, outer, batch))
            };
            Ok(match &batch.path_counts {
                _ if select.accum.is_empty() || rows == 0 => (rows, Vec::new()),
                Some(counts) if !select.counts_paths => {
                    check_path_count(counts.iter().copied().max().unwrap_or(0))?;
                    (rows, one_row_a_path(batch, frame.batch_size()).map(run).collect::<Result<_>>()?)
                }
                _ => (rows, vec![execute_clause(&select.accum, frame, outer, batch)?]),
            })
        };
        matcher.run(&select.steps[..=last - usize::from(counted.is_some())], &accumulate, &mut |results| {
            rows += results.iter().map(|(rows, _)| rows).sum::<u64>();
            pending.add_batches(results.into_iter().flat_map(|(_, logs)| logs).collect(), frame, outer)
        })?;
        let vertices = |(alias, seen): (Slot, Distinct)| match counted.filter(|_| noted(alias) != alias) {
            Some((edges, _)) => Ok((alias, Arc::new(matcher.reach(edges, &seen.finish())?.into()))),
            None => Ok((alias, Arc::new(seen.finish().into()))),
        };
        let collected = distinct.into_iter().map(vertices).collect::<Result<_>>()?;
        self.finish_clause(pending)?;
        Ok((collected, rows))
    }

    fn post_accumulate(&mut self, select: &Select, alias: Slot, block: &Block, vertices: Arc<Column>) -> Result<()> {
        let (frame, outer, mut pending) = (&self.frame, &self.batch.variables[..], UpdateBuffer::default());
        let run = |batch| execute_clause(block, frame, outer, batch);
        self.items(select, alias, vertices).in_waves(run, |logs| pending.add_batches(logs, frame, outer))?;
        self.finish_clause(pending)
    }

    fn table(&mut self, select: &Select, output: &Output) -> Result<Value> {
        let table = output.table.as_ref().expect("the output is a table");
        let filled = Matcher::new(select, &self.frame, &self.batch.variables).value(&table.items)?;
        let mut items = self.items(select, output.item, Arc::new(filled.elements().collect()));
        if let Some(extended_item) = &table.extended_item {
            items.values = Arc::new(items.evaluate(extended_item)?);
        }
        items.retain(output.having.as_ref())?;
        if table.distinct {
            items.retain_first_of_each(&table.row)?;
        }
        items.arrange(output)?;
        Ok(Value::new_list(items.evaluate(&table.row)?.iter()))
    }
}

impl Items<'_> {
    fn into_vertex_set(mut self, output: &Output) -> Result<Value> {
        self.retain(output.having.as_ref())?;
        self.arrange(output)?;
        let vertices = std::mem::take(Arc::make_mut(&mut self.values).as_vec_mut::<VertexId>());
        Ok(if output.order.is_empty() { VertexSet::from_sorted(vertices) } else { VertexSet::from_ranking(vertices) }
            .into())
    }
}

/// Repeats each row once for each path that it stands for.
fn one_row_a_path(mut batch: Batch, size: usize) -> impl Iterator<Item = Batch> {
    let counts = batch.path_counts.take().unwrap_or_default().into_iter().zip(0..);
    let mut rows = counts.flat_map(|(count, row)| std::iter::repeat_n(row, count as usize));
    std::iter::from_fn(move || {
        let rows: Vec<u32> = rows.by_ref().take(size).collect();
        (!rows.is_empty()).then(|| batch.take_rows(&rows, None))
    })
}
