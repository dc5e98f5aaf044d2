//! Parsed rows that wait for the write lock.

use std::collections::BTreeMap;

use oncilla_exec::{ElementType, FirstValues, MutationBuffer, UpsertBatch};
use oncilla_storage::{Context, Result, Transaction, Value};
use rayon::prelude::*;

use super::destination::Sink;
use super::job::Job;
use super::report::{FileReport, RejectReason};
use super::rows;

/// Fewer batches are processed on the calling thread, where they cannot queue behind a long request.
const BATCHES_PER_TASK: usize = 32;

#[derive(Default)]
pub(crate) struct PendingRows {
    /// Keyed by statement index, destination index and element type.
    pub(super) batches: BTreeMap<(usize, usize, ElementType), Vec<UpsertBatch>>,
    pub(super) report: FileReport,
}

/// Removes each edge that repeats an earlier one in the opposite direction, with the same attributes.
fn merge_mirrors(batches: &mut [UpsertBatch], context: &Context) -> Result<()> {
    let mut balances = BTreeMap::<Vec<Value>, i64>::new();
    for batch in batches {
        context.check_limits()?;
        batch.retain(|batch, row| {
            let (from, to) = (batch.ids[0].get(row), batch.ids[1].get(row));
            let (direction, endpoint_ids) = if from <= to { (1, [from, to]) } else { (-1, [to, from]) };
            let key = endpoint_ids.into_iter().chain(batch.writes.iter().map(|write| write.values.get(row)));
            let balance = balances.entry(key.collect()).or_default();
            *balance += direction;
            *balance * direction > 0
        });
    }
    Ok(())
}

impl PendingRows {
    /// Appends the rows and the report of a later chunk.
    pub(super) fn merge(&mut self, other: Self) {
        other.batches.into_iter().for_each(|(key, batches)| self.batches.entry(key).or_default().extend(batches));
        self.report.merge(other.report);
    }

    pub(super) fn list_element_types(&self) -> impl Iterator<Item = ElementType> {
        self.batches.keys().map(|&(.., element_type)| element_type)
    }

    /// Writes the rows of several files, in order.
    pub(super) fn apply_all(
        files: Vec<Self>,
        job: &Job,
        transaction: &mut Transaction<'_>,
        context: &Context,
    ) -> Result<Vec<FileReport>> {
        let mut first_values = FirstValues::new(transaction);
        files.into_iter().map(|file| file.apply_file(job, &mut first_values, transaction, context)).collect()
    }

    fn apply_file(
        mut self,
        job: &Job,
        first_values: &mut FirstValues,
        transaction: &mut Transaction<'_>,
        context: &Context,
    ) -> Result<FileReport> {
        for ((statement_index, destination_index, element_type), mut batches) in self.batches {
            let statement = &job.statements[statement_index];
            let destination = &statement.destinations[destination_index];
            let Sink::Graph(sink) = &destination.sink else {
                unreachable!("only graph destinations have pending rows")
            };
            if sink.is_delete {
                let mut mutations = MutationBuffer::default();
                batches.iter().for_each(|batch| rows::delete_elements(batch, transaction.snapshot(), &mut mutations));
                mutations.apply(transaction)?;
                continue;
            }
            let snapshot = transaction.snapshot();
            let apply_precondition =
                |batch: &mut UpsertBatch| batch.retain_allowed(destination.precondition, snapshot) as u64;
            let skipped_count: u64 =
                batches.par_iter_mut().with_min_len(BATCHES_PER_TASK).map(apply_precondition).sum();
            let counts = self.report.get_type_counts_mut(&sink.type_name, sink.edge_direction.is_some());
            if skipped_count > 0 {
                counts.valid_count -= skipped_count;
                *counts.rejected_counts.entry(RejectReason::Skipped).or_default() += skipped_count;
            }
            let row_count: usize = batches.iter().map(UpsertBatch::row_count).sum();
            let adjacency_key =
                if let ElementType::Edges(adjacency_key) = element_type { Some(adjacency_key) } else { None };
            if statement.should_merge_mirrors
                && adjacency_key.is_some_and(|adjacency_key| adjacency_key == adjacency_key.mirror())
            {
                merge_mirrors(&mut batches, context)?;
            }
            // The batches are concatenated into slots and columns, which use at least one word per row.
            context.reserve_for::<u64>(row_count * (1 + sink.discriminators.len() + sink.attributes.len()))?;
            let get_edge_count = |transaction: &Transaction<'_>| {
                adjacency_key.map(|adjacency_key| transaction.snapshot().count_edges(adjacency_key))
            };
            let old_edge_count = get_edge_count(transaction);
            UpsertBatch::apply_all(batches, first_values, transaction)?;
            if let Some((old_edge_count, new_edge_count)) = old_edge_count.zip(get_edge_count(transaction)) {
                counts.overwritten_count += row_count as u64 - (new_edge_count - old_edge_count);
            }
            context.check_limits()?;
        }
        Ok(self.report)
    }
}
