//! The Kleene star: the number of shortest paths to each vertex, among the lengths within the bounds.

use itertools::Itertools;
use oncilla_plan::Step;
use oncilla_storage::{Repeat, Result, VertexId};

use super::matcher::Matcher;
use super::resolved::Resolved;
use crate::{Batch, BreadthFirstSearch};

impl Matcher<'_> {
    /// The batches that one row leads to.
    pub(super) fn star(
        &self,
        step: &Step,
        resolved: &Resolved<'_>,
        repeat: Repeat,
        input: &Batch,
        row: usize,
    ) -> Result<Vec<Batch>> {
        let source: VertexId = input.variables[step.hop().expect("a star is a hop").from].get(row).to();
        let goal = step.joins.then(|| input.variables[step.to].get(row).to::<VertexId>());
        let path_count = input.path_counts.as_ref().map_or(1, |counts| counts[row]);
        let (mut search, mut reached) = (BreadthFirstSearch::new([(source, path_count)], repeat.min_hops), Vec::new());
        loop {
            if search.depth() >= repeat.min_hops {
                reached.extend(search.frontier().iter().filter(|(vertex, _)| goal.is_none_or(|goal| goal == *vertex)));
            }
            let has_reached_goal = goal.is_some() && !reached.is_empty();
            if search.frontier().is_empty() || Some(search.depth()) == repeat.max_hops || has_reached_goal {
                break;
            }
            self.expand_frontier(resolved, &mut search)?;
        }
        reached.sort_unstable();
        let batch = |part: &[(VertexId, u64)]| {
            let mut batch = input.take_rows(&vec![row as u32; part.len()], step.carried.as_deref());
            let (vertices, counts): (Vec<_>, Vec<_>) = part.iter().copied().unzip();
            batch.path_counts = counts.iter().any(|&count| count != 1).then_some(counts);
            batch.variables[step.to] = vertices.into();
            batch
        };
        Ok(reached.chunks(self.frame.batch_size()).map(batch).collect())
    }

    fn expand_frontier(&self, resolved: &Resolved<'_>, search: &mut BreadthFirstSearch) -> Result<()> {
        for part in search.start_next_level().chunks(self.frame.batch_size()) {
            self.frame.execution.context.check_limits()?;
            for (&(vertex, path_count), way) in part.iter().cartesian_product(&resolved.ways) {
                if way.list.source == vertex.vertex_type() {
                    for &slot in way.adjacency.get_targets(vertex.slot()) {
                        search.visit(VertexId::new(way.list.target, slot), path_count);
                    }
                }
            }
        }
        Ok(())
    }
}
