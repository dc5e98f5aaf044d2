//! Two hops that close a cycle, run as one: from `b` to those `c` that lead back to a bound `a`.

use std::cell::Cell;
use std::ops::Range;

use itertools::Itertools;
use oncilla_storage::{Result, Type, VertexId};

use super::matcher::Matcher;
use super::resolved::{Resolved, Way};
use crate::Batch;

/// Searching a list for one slot costs about as much as testing so many of its slots against marks.
const SEARCH_COST: usize = 16;

thread_local! {
    /// One bit a slot, all clear. A task would take longer to clear its own than to use it.
    static SPARE_MARKS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// The vertices that lead back to one `a`, each once for each of its edges.
struct Closers<'a> {
    sorted: &'a [u32],
    marks: &'a mut [u64],
}

impl<'a> Closers<'a> {
    fn new(sorted: &'a [u32], marks: &'a mut [u64]) -> Self {
        sorted.iter().for_each(|&slot| marks[slot as usize / 64] |= 1 << (slot % 64));
        Self { sorted, marks }
    }

    /// Replaces `common` with the slots of `list`, each once for each pair of edges.
    fn intersect(&self, list: &[u32], has_repeats: bool, common: &mut Vec<u32>) {
        common.clear();
        let (short, long) = if list.len() < self.sorted.len() { (list, self.sorted) } else { (self.sorted, list) };
        if has_repeats || self.sorted.len() * SEARCH_COST < list.len() {
            let matches = |slot: &u32| {
                long[long.partition_point(|other| other < slot)..].iter().take_while({
                    let slot = *slot;
                    move |&&other| other == slot
                })
            };
            return short.iter().for_each(|slot| common.extend(matches(slot)));
        }
        common.resize(list.len(), 0);
        let mut count = 0;
        for &slot in list {
            common[count] = slot;
            count += (self.marks[slot as usize / 64] >> (slot % 64) & 1) as usize;
        }
        common.truncate(count);
    }
}

impl Drop for Closers<'_> {
    fn drop(&mut self) {
        self.sorted.iter().for_each(|&slot| self.marks[slot as usize / 64] = 0);
    }
}

impl Matcher<'_> {
    /// Runs the step with this number and the next on some rows, and hands each batch of matches to `finish`.
    pub(super) fn intersect<R>(
        &self,
        number: usize,
        opening: &Resolved<'_>,
        closing: &Resolved<'_>,
        input: &Batch,
        rows: Range<usize>,
        finish: &impl Fn(Batch) -> Result<R>,
    ) -> Result<Vec<R>> {
        let (step, next, snapshot) = (&self.select.steps[number], &self.select.steps[number + 1], &self.frame.snapshot);
        let column = |slot: usize| input.variables[slot].clone().into_column(&Type::VERTEX, input.len);
        let (from, back) = (column(step.hop().expect("a cycle is made of hops").from), column(next.to));
        let (from, back): (&[VertexId], &[VertexId]) = (from.as_slice(), back.as_slice());
        let (mut results, mut parents, mut reached) = (Vec::new(), Vec::new(), Vec::new());
        let mut flush = |parents: &mut Vec<u32>, reached: &mut Vec<VertexId>| {
            let mut batch = input.take_rows(parents, next.carried.as_deref());
            batch.variables[step.to] = std::mem::take(reached).into();
            parents.clear();
            self.frame.execution.context.check_limits().and_then(|()| finish(batch)).map(|result| results.push(result))
        };
        let (mut marks, mut common, mut row) = (SPARE_MARKS.take(), Vec::new(), rows.start);
        let meet = |(out, home): &(&Way<'_>, &Way<'_>)| out.list.target == home.list.source;
        let pairs = opening.ways.iter().cartesian_product(&closing.ways).filter(meet).collect_vec();
        for same in back[rows].chunk_by(|a, b| a == b) {
            let (goal, of_goal) = (same[0], row..row + same.len());
            row = of_goal.end;
            for (out, home) in
                pairs.iter().filter(|(_, home)| home.list.target == goal.vertex_type() && closing.allows(goal))
            {
                marks.resize(marks.len().max(snapshot.get_table(home.list.source).slot_count() as usize / 64 + 1), 0);
                let closers =
                    Closers::new(snapshot.get_adjacency(home.list.mirror()).get_targets(goal.slot()), &mut marks);
                let has_repeats =
                    snapshot.schema().get_edge_type(home.list.edge_direction.edge_type).discriminator_count > 0;
                for row in of_goal.clone().filter(|&row| from[row].vertex_type() == out.list.source) {
                    closers.intersect(out.adjacency.get_targets(from[row].slot()), has_repeats, &mut common);
                    parents.resize(parents.len() + common.len(), row as u32);
                    reached.extend(common.iter().map(|&slot| VertexId::new(out.list.target, slot)));
                    if parents.len() >= self.frame.batch_size() {
                        flush(&mut parents, &mut reached)?;
                    }
                }
            }
        }
        SPARE_MARKS.set(marks);
        if !parents.is_empty() {
            flush(&mut parents, &mut reached)?;
        }
        Ok(results)
    }
}
