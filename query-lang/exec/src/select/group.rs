//! Merging the rows that agree on some aliases: for PER, and to carry path counts instead of rows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use oncilla_functions::Vector;
use oncilla_plan::{AccumulateOp, Group, Slot};
use oncilla_storage::{Column, EdgeId, Result, Type, Value, VertexId, WriteOp};

use super::distinct::Distinct;
use super::matcher::{Matcher, vertices_in};
use super::pull::Pull;
use crate::Batch;
use crate::accumulator::{Destination, VertexAccumulator};
use crate::batch::{EdgeRun, HopEdges, check_path_count};
use crate::batch_updates::{AccumulatorInput, BatchUpdates};
use crate::inputs::Inputs;

const ADD: AccumulateOp = AccumulateOp::Scalar(WriteOp::Add);

impl Matcher<'_> {
    /// Runs `steps` on `table`, and returns the merged rows, sorted.
    pub(super) fn group(&self, group: &Group, steps: Range<usize>, table: &[Batch]) -> Result<Vec<Batch>> {
        match group.by[..] {
            _ if !group.hops.is_empty() => self.group_by_several(group, steps, table),
            [alias] if let Some(merged) = self.advance_frontier(alias, group.counts, steps.clone(), table)? => {
                Ok(merged)
            }
            [alias] => self.group_by_one(alias, group.counts, steps, table),
            _ => self.group_by_several(group, steps, table),
        }
    }

    /// Where the rows are distinct sources, and one plain hop leads on to `alias`, no row is built for an edge.
    fn advance_frontier(
        &self,
        alias: Slot,
        counts: bool,
        steps: Range<usize>,
        table: &[Batch],
    ) -> Result<Option<Vec<Batch>>> {
        let last = steps.end - 1;
        let step = &self.select.steps[last];
        let are_distinct = steps == (0..2) || steps.len() == 1 && last > 0;
        let hop = self.without_rows(last).filter(|_| step.to == alias && are_distinct && !table.is_empty());
        let (Some(hop), Some(from)) = (hop, step.hop().map(|hop| hop.from)) else { return Ok(None) };
        if counts && steps.start == 0 && !self.is_dense(hop, self.resolved(0)?.candidates.members()) {
            return Ok(None);
        }
        let scanned;
        let (table, sources) = if steps.start == 0 {
            let sources;
            (scanned, sources) = self.scan()?;
            (&scanned[..], sources)
        } else {
            (table, vertices_in(table, from))
        };
        if counts && !self.is_dense(hop, &sources) {
            return self.group_by_one(alias, counts, last..steps.end, table).map(Some);
        }
        let mut paths = VertexAccumulator::new(&Type::UInt, Value::UInt(0));
        if counts {
            let arriving = table.iter().map(|batch| batch.path_counts.clone().unwrap_or_else(|| vec![1; batch.len]));
            let arriving = arriving.collect::<Vec<_>>().concat();
            // No target can have more paths than all have together.
            let onward = arriving.iter().zip(hop.degrees(&sources)).map(|(paths, edges)| paths.saturating_mul(edges));
            check_path_count(onward.fold(0, u64::saturating_add))?;
            let arriving = Column::from(arriving);
            for list in hop.ways.iter().map(|way| way.list) {
                Pull { frame: self.frame, list, sources: &sources }.reduce(
                    WriteOp::Add,
                    &arriving,
                    paths.get_dense_column_mut(self.frame, list.target),
                    None,
                )?;
            }
        }
        Ok(Some(self.merged(alias, &self.reach(hop, &sources)?, counts.then_some(&paths))))
    }

    /// A row for each of `vertices`, with the number of its paths.
    fn merged(&self, alias: Slot, vertices: &[VertexId], paths: Option<&VertexAccumulator>) -> Vec<Batch> {
        let batch = |vertices: &[VertexId]| {
            let mut batch = self.blank(vertices.len());
            batch.variables[alias] = vertices.to_vec().into();
            batch.path_counts = paths.map(|paths| {
                paths.gather_states(&batch.variables[alias]).into_column(&Type::UInt, batch.len).as_slice().to_vec()
            });
            batch
        };
        vertices.chunks(self.frame.batch_size()).map(batch).collect()
    }

    fn group_by_one(&self, alias: Slot, counts: bool, steps: Range<usize>, table: &[Batch]) -> Result<Vec<Batch>> {
        let (distinct, mut paths) =
            (Distinct::new(&self.frame.snapshot), VertexAccumulator::new(&Type::UInt, Value::UInt(0)));
        let note = |mut batch: Batch| {
            let (rows, vertices) = (batch.select_all(), std::mem::take(&mut batch.variables[alias]));
            vertices.with_slice(|vertices| distinct.add(vertices));
            let total = batch
                .path_counts
                .as_ref()
                .map_or(batch.len as u64, |all| all.iter().copied().fold(0, u64::saturating_add));
            let inputs = Inputs::Values(batch.path_counts.map_or(Vector::Const(Value::UInt(1)), Vector::from));
            let effect = counts.then_some(AccumulatorInput {
                destination: Destination::Accumulator(0),
                accumulate_op: &ADD,
                rows,
                vertices,
                inputs,
            });
            Ok((
                if counts { total } else { 0 },
                BatchUpdates::new(effect.into_iter().collect(), Vec::new(), self.frame)?,
            ))
        };
        let mut total = 0;
        self.drive(steps, table, &note, &mut |noted| {
            let (totals, logs): (Vec<u64>, Vec<_>) = noted.into_iter().unzip();
            total = check_path_count(totals.into_iter().fold(total, u64::saturating_add))?;
            BatchUpdates::apply_all(&logs, &mut paths, self.frame)
        })?;
        Ok(self.merged(alias, &distinct.finish(), counts.then_some(&paths)))
    }

    fn group_by_several(&self, group: &Group, steps: Range<usize>, table: &[Batch]) -> Result<Vec<Batch>> {
        // An edge is one key from either end, and keeps the orientation of its first row.
        type Key = (Vec<VertexId>, Vec<EdgeId>);
        let snapshot = &*self.frame.snapshot;
        let get_groups = |batch: Batch| -> Result<BTreeMap<Key, Vec<EdgeId>>> {
            let get_edges = |&hop: &usize| {
                batch.edges[hop].as_ref().expect("the hop has run").to_edge_values(snapshot, &batch.select_all())
            };
            let (edge_columns, mut groups) = (Vec::from_iter(group.hops.iter().map(get_edges)), BTreeMap::new());
            for row in 0..batch.len {
                let get_edge =
                    |column: &Vector| if let Value::Edge(edge) = column.get(row) { Some(edge) } else { None };
                let edges = Vec::from_iter(edge_columns.iter().filter_map(get_edge));
                let vertices = group.by.iter().map(|&alias| batch.variables[alias].get(row).to()).collect();
                let canonical_edges = edges.iter().map(|&edge| edge.min(snapshot.mirror_edge(edge))).collect();
                groups.entry((vertices, canonical_edges)).or_insert(edges);
            }
            Ok(groups)
        };
        let mut groups = BTreeMap::new();
        self.drive(steps, table, &get_groups, &mut |parts| {
            for (key, edges) in parts.into_iter().flatten() {
                groups.entry(key).or_insert(edges);
            }
            Ok(())
        })?;
        let batch = |groups: &[(Key, Vec<EdgeId>)]| {
            let mut batch = self.blank(groups.len());
            for (part, &alias) in group.by.iter().enumerate() {
                batch.variables[alias] =
                    groups.iter().map(|((vertices, _), _)| vertices[part]).collect::<Column>().into();
            }
            for (part, &hop) in group.hops.iter().enumerate() {
                let runs = groups.iter().map(|(_, edges)| EdgeRun::from_edge(snapshot, edges[part])).collect();
                batch.edges[hop] = Some(HopEdges { runs: Arc::new(runs), edge_indexes: None });
            }
            batch
        };
        Ok(Vec::from_iter(groups).chunks(self.frame.batch_size()).map(batch).collect())
    }
}
