//! A clause's updates to accumulators and outer variables, recorded per batch and merged in batch order.

use std::ops::Range;

use itertools::Itertools;
use oncilla_algorithms::run_vectorized;
use oncilla_functions::{Vector, Write};
use oncilla_plan::AccumulateOp;
use oncilla_storage::{Column, Result, VertexId, VertexTypeId, chunk_by_type};

use super::CallFrame;
use super::accumulator::VertexAccumulator;
use super::inputs::Inputs;
use crate::accumulate::Accumulate;
use crate::accumulator::{Destination, Update, UpdateOps};
use crate::selection_vector::SelectionVector;

/// One statement's inputs for some rows of a batch.
pub(crate) struct AccumulatorInput<'p> {
    pub(super) destination: Destination,
    pub(super) accumulate_op: &'p AccumulateOp,
    pub(super) rows: SelectionVector,
    /// Unused for a variable.
    pub(super) vertices: Vector,
    pub(super) inputs: Inputs,
}

/// The accumulator updates and graph writes of one batch.
#[derive(Default)]
pub(crate) struct BatchUpdates<'p> {
    pub(super) updates: Vec<Update<'p>>,
    pub(super) writes: Vec<Write>,
}

impl<'p> BatchUpdates<'p> {
    /// Reorders `statement_inputs` and `writes` from statement order into row order, wherever order matters.
    pub(super) fn new(
        mut statement_inputs: Vec<AccumulatorInput<'p>>,
        mut writes: Vec<(u32, Write)>,
        frame: &CallFrame<'_>,
    ) -> Result<Self> {
        writes.sort_by_key(|&(row, _)| row);
        statement_inputs.sort_by_key(|input| input.destination);
        let mut batch_updates =
            Self { updates: Vec::new(), writes: writes.into_iter().map(|(_, write)| write).collect() };
        for destination_inputs in statement_inputs.chunk_by(|a, b| a.destination == b.destination) {
            if destination_inputs.len() > 1
                && !destination_inputs.iter().all(|input| input.accumulate_op.is_commutative())
            {
                batch_updates.interleave_by_row(destination_inputs);
                continue;
            }
            for AccumulatorInput { destination, accumulate_op, rows, vertices, inputs } in destination_inputs {
                if matches!((destination, accumulate_op), (Destination::Variable(_), AccumulateOp::Scalar(_)))
                    && rows.len() > 1
                {
                    // Reducing here keeps the work parallel.
                    let mut total = inputs.get_input(0).to_value().into_owned();
                    accumulate_op.apply_inputs(&mut total, inputs, 1..rows.len(), &frame.limits)?;
                    batch_updates.add_update(
                        *destination,
                        UpdateOps::Uniform(accumulate_op),
                        1,
                        vertices,
                        Inputs::Values(Vector::Const(total)),
                    );
                } else {
                    batch_updates.add_update(
                        *destination,
                        UpdateOps::Uniform(accumulate_op),
                        rows.len(),
                        vertices,
                        inputs.clone(),
                    );
                }
            }
        }
        Ok(batch_updates)
    }

    /// Applies `batches`, which must update only `accumulator`, without buffering.
    pub(super) fn apply_all(
        batches: &[Self],
        accumulator: &mut VertexAccumulator,
        frame: &CallFrame<'_>,
    ) -> Result<()> {
        let updates_by_type = batches
            .iter()
            .flat_map(|batch_updates| &batch_updates.updates)
            .into_group_map_by(|update| update.vertex_type);
        updates_by_type
            .into_iter()
            .try_for_each(|(vertex_type, updates)| accumulator.apply_updates(frame, vertex_type, &updates))
    }

    fn interleave_by_row(&mut self, statement_inputs: &[AccumulatorInput<'p>]) {
        let entries = statement_inputs
            .iter()
            .flat_map(|input| input.rows.iter().enumerate().map(move |(index, row)| (row, input, index)));
        let entries = entries.sorted_by_key(|&(row, ..)| row).collect_vec();
        let ops = UpdateOps::PerRow(entries.iter().map(|(_, input, _)| input.accumulate_op).collect());
        let vertices: Column =
            entries.iter().map(|&(_, input, index)| input.vertices.get(index).to::<VertexId>()).collect();
        let inputs: Column =
            entries.iter().map(|&(_, input, index)| input.inputs.get_input(index).to_value().into_owned()).collect();
        self.add_update(
            statement_inputs[0].destination,
            ops,
            entries.len(),
            &vertices.into(),
            Inputs::Values(inputs.into()),
        );
    }

    fn add_update(
        &mut self,
        destination: Destination,
        ops: UpdateOps<'p>,
        input_count: usize,
        vertices: &Vector,
        inputs: Inputs,
    ) {
        let update = Update {
            destination,
            vertex_type: VertexTypeId(0),
            input_count,
            slots: Vec::new(),
            slot_range: 0..0,
            ops,
            inputs,
        };
        if let Destination::Variable(_) = destination {
            return self.updates.push(update);
        }
        let vertices = vertices.clone().into_column(&oncilla_storage::Type::VERTEX, input_count);
        let vertices: &[VertexId] = vertices.as_slice();
        let vertex_types =
            chunk_by_type(vertices).map(|(vertex_type, _)| vertex_type).sorted_unstable().dedup().collect_vec();
        if let [vertex_type] = vertex_types[..] {
            let slots = vertices.iter().map(|vertex| vertex.slot()).collect_vec();
            return self.updates.push(Update { vertex_type, slot_range: compute_slot_range(&slots), slots, ..update });
        }
        for vertex_type in vertex_types {
            let rows = vertices
                .iter()
                .positions(|vertex| vertex.vertex_type() == vertex_type)
                .map(|row| row as u32)
                .collect_vec();
            let ops = match &update.ops {
                UpdateOps::Uniform(accumulate_op) => UpdateOps::Uniform(accumulate_op),
                UpdateOps::PerRow(ops) => UpdateOps::PerRow(rows.iter().map(|&row| ops[row as usize]).collect()),
            };
            let (slots, inputs) =
                (rows.iter().map(|&row| vertices[row as usize].slot()).collect_vec(), update.inputs.take_rows(&rows));
            self.updates.push(Update {
                destination,
                vertex_type,
                input_count: rows.len(),
                slot_range: compute_slot_range(&slots),
                slots,
                ops,
                inputs,
            });
        }
    }
}

fn compute_slot_range(slots: &[u32]) -> Range<usize> {
    run_vectorized(
        #[inline(always)]
        || {
            let (mut min_slot, mut max_slot) = (u32::MAX, 0);
            for &slot in slots {
                (min_slot, max_slot) = (min_slot.min(slot), max_slot.max(slot));
            }
            min_slot as usize..max_slot as usize + 1
        },
    )
}
