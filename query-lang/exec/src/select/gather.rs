//! A hop whose ACCUM folds a value of the source into the target, run from the targets' side.
//!
//! Each value is computed once for its source, and each target reduces its own list. No rows are built and no
//! updates are sent, which pays when most edges take part.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_functions::Vector;
use oncilla_plan::{Expr, Reduction, Select};
use oncilla_storage::{Column, Result, VertexId};

use super::Collected;
use super::distinct::Distinct;
use super::frontier::reach_over;
use super::matcher::{Matcher, evaluate};
use super::pull::Pull;
use crate::Batch;
use crate::interpreter::QueryInterpreter;
use crate::selection_vector::SelectionVector;

/// Sources that have edges, with the value of each reduction for them.
struct Sources {
    vertices: Vec<VertexId>,
    edges: u64,
    values: Vec<Column>,
}

impl QueryInterpreter<'_> {
    /// Runs the pattern and ACCUM, unless the general way is the better one.
    pub(super) fn gather(&mut self, select: &Select) -> Result<Option<(Collected, u64)>> {
        if !select.gathers {
            return Ok(None);
        }
        let [from, to] = [0, 1].map(|step| select.steps[step].to);
        let reductions = select.accum.iter().filter_map(|statement| statement.as_reduction(to)).collect_vec();
        let matcher = Matcher::new(select, &self.frame, &self.batch.variables);
        let Some(sources) = matcher.dense_sources(&reductions)? else { return Ok(None) };
        let reached = select.collected().contains(&to).then(|| Distinct::new(&self.frame.snapshot));
        for list in matcher.resolved(1)?.ways.iter().map(|way| way.list).collect_vec() {
            let mut pending_reached = reached.as_ref();
            for (reduction, values) in reductions.iter().zip(&sources.values) {
                let mut accumulator = std::mem::take(&mut self.frame.accumulators[reduction.id]);
                let pull = Pull { frame: &self.frame, list, sources: &sources.vertices };
                let outcome = pull.reduce(
                    reduction.op,
                    values,
                    accumulator.get_dense_column_mut(&self.frame, list.target),
                    pending_reached,
                );
                self.frame.accumulators[reduction.id] = accumulator;
                if outcome? {
                    pending_reached = None;
                }
            }
            if let Some(reached) = pending_reached {
                reach_over(&self.frame, list, &sources.vertices, reached)?;
            }
        }
        let reached = reached.map(Distinct::finish).unwrap_or_default();
        Ok(Some((vec![(to, Arc::new(reached.into())), (from, Arc::new(sources.vertices.into()))], sources.edges)))
    }
}

impl Matcher<'_> {
    /// The sources, if enough edges leave them.
    fn dense_sources(&self, reductions: &[Reduction<'_>]) -> Result<Option<Sources>> {
        let candidates = self.resolved(0)?.candidates.members();
        let Some(hop) = self.resolved(1).ok().filter(|hop| hop.sets.is_empty()) else { return Ok(None) };
        if !self.is_dense(hop, candidates) {
            return Ok(None);
        }
        let from = self.select.steps[0].to;
        let of_batch = |mut batch: Batch| {
            let degrees = batch.variables[from].with_slice(|vertices| hop.degrees(vertices));
            let rows = SelectionVector::from_flags(&degrees.iter().map(|&degree| degree > 0).collect_vec(), true);
            let vertices = rows.gather_values(&batch.variables[from]).with_slice(<[VertexId]>::to_vec);
            let values = evaluate(self.frame, self.outer, &mut batch, |evaluator| {
                let column = |value: &Expr, vector: Vector, rows: &SelectionVector| {
                    Arc::unwrap_or_clone(vector.into_column(&value.ty, rows.len()))
                };
                reductions
                    .iter()
                    .filter(|_| !rows.is_empty())
                    .map(|Reduction { value, .. }| Ok(column(value, evaluator.evaluate(value, &rows)?, &rows)))
                    .collect()
            })?;
            Ok(Sources { vertices, edges: degrees.iter().sum(), values })
        };
        let values = reductions
            .iter()
            .map(|reduction| Column::empty(&reduction.value.ty).empty_with_capacity(candidates.len()))
            .collect();
        let mut all = Sources { vertices: Vec::with_capacity(candidates.len()), edges: 0, values };
        self.run(&self.select.steps[..1], &of_batch, &mut |parts| {
            for part in parts {
                all.vertices.extend(part.vertices);
                all.edges += part.edges;
                all.values.iter_mut().zip(part.values).for_each(|(all, part)| all.append(part));
            }
            Ok(())
        })?;
        Ok(Some(all))
    }
}
