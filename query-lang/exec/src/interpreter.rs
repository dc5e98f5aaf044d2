//! Interprets the top-level statements of a query.

use std::collections::BTreeSet;
use std::sync::Arc;

use oncilla_algorithms::PrintObject;
use oncilla_functions::{Mutation, Vector, Write};
use oncilla_plan::{Block, BodyStatement, Plan, Slot};
use oncilla_storage::{Change, EdgeTypeId, ErrorKind, Result, Snapshot, Store, Value, bail_invalid};

use super::accumulator::VertexAccumulator;
use super::control::{LoopExits, StatementExecutor};
use super::{Batch, CallFrame, Evaluator, ExecutionContext};
use crate::batch_updates::{AccumulatorInput, BatchUpdates};
use crate::selection_vector::SelectionVector;
use crate::update_buffer::UpdateBuffer;
use crate::write::mutation_buffer::MutationBuffer;

/// The output of a query execution.
pub struct ExecutionOutput {
    /// The snapshot that the printed vertices and edges belong to.
    pub snapshot: Arc<Snapshot>,
    /// The output of each PRINT statement, in order.
    pub prints: Vec<PrintObject>,
    /// The value of RETURN, or the default of the return type.
    pub return_value: Value,
    /// The buffered writes, which the caller commits.
    pub writes: Vec<Write>,
}

pub(crate) struct QueryInterpreter<'a> {
    plan: &'a Plan,
    pub(super) frame: CallFrame<'a>,
    /// The variables.
    pub(super) batch: Batch,
    pub(super) prints: Vec<PrintObject>,
    pub(super) writes: Vec<(u32, Write)>,
    /// The length of the prefix of `writes` that contains no virtual edge.
    scanned_write_count: usize,
    /// The virtual edge types that already have edges.
    populated_virtual_types: BTreeSet<EdgeTypeId>,
    static_slots: Vec<Slot>,
    return_value: Value,
}

/// Executes `plan`. `arguments` has one value per parameter, of its type or [`Value::Null`]. Fails on a runtime
/// error, an unhandled exception or an exceeded limit.
pub fn execute_plan(execution: ExecutionContext<'_>, plan: &Plan, arguments: &[Value]) -> Result<ExecutionOutput> {
    plan.warnings.iter().for_each(|warning| execution.add_warning(warning.clone()));
    let mut frame = CallFrame::new(execution);
    frame.plan = Some(plan);
    frame.accumulators.resize_with(plan.accumulators.len(), VertexAccumulator::default);
    let (batch, return_value) = (bind_arguments(plan, arguments), plan.signature.return_type.get_default_value());
    let mut interpreter = QueryInterpreter {
        plan,
        frame,
        batch,
        prints: Vec::new(),
        writes: Vec::new(),
        scanned_write_count: 0,
        populated_virtual_types: BTreeSet::new(),
        static_slots: Vec::new(),
        return_value,
    };
    if let Some(virtual_edges) = &plan.virtual_edges {
        interpreter.modify_private_snapshot(|transaction| {
            transaction.apply(Change::Schema(Arc::clone(&virtual_edges.schema)))
        })?;
    }
    interpreter.execute_block(&plan.body, SelectionVector::All(1), &mut LoopExits::NONE.clone())?;
    interpreter.apply_virtual_edges()?;

    if let Some(statics) = execution.statics {
        interpreter
            .static_slots
            .iter()
            .for_each(|&slot| statics.set(plan, slot, interpreter.batch.variables[slot].get(0)));
    }
    let writes = interpreter.writes.into_iter().map(|(_, write)| write).collect();
    Ok(ExecutionOutput {
        snapshot: interpreter.frame.snapshot,
        prints: interpreter.prints,
        return_value: interpreter.return_value,
        writes,
    })
}

/// Creates the initial variables. Each parameter has two slots: its value and its null flag.
pub(crate) fn bind_arguments(plan: &Plan, arguments: &[Value]) -> Batch {
    let mut batch = Batch::new(1, plan.slot_count);
    for ((parameter, argument), slots) in
        plan.signature.parameters.iter().zip(arguments).zip(batch.variables.chunks_mut(2))
    {
        let value = if argument.is_null() { &parameter.default } else { argument };
        slots[0] = Vector::Const(if value.is_null() { parameter.ty.get_default_value() } else { value.clone() });
        slots[1] = Vector::Const(value.is_null().into());
    }
    batch
}

impl<'p> StatementExecutor<'p> for QueryInterpreter<'_> {
    fn create_evaluator(&mut self) -> Evaluator<'_> {
        Evaluator { frame: &self.frame, outer_variables: None, batch: &mut self.batch, writes: &mut self.writes }
    }

    fn submit_input(&mut self, input: AccumulatorInput<'p>) -> Result<()> {
        let mut update_buffer = UpdateBuffer::default();
        update_buffer.add_batches(
            vec![BatchUpdates::new(vec![input], Vec::new(), &self.frame)?],
            &self.frame,
            &self.batch.variables,
        )?;
        self.finish_clause(update_buffer)
    }

    fn execute_body_statement(
        &mut self,
        statement: &'p BodyStatement,
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector> {
        self.apply_virtual_edges()?;
        self.frame.is_serial = match statement {
            BodyStatement::Select(select) => select.has_seeded_rand,
            _ => self.plan.has_seeded_rand,
        };
        match statement {
            BodyStatement::ResetAccumulator(id, initial_value) => {
                let initial_value = self.create_evaluator().evaluate_scalar(initial_value)?;
                self.frame.accumulators[*id] = VertexAccumulator::new(&self.plan.accumulators[*id], initial_value);
            }
            BodyStatement::SetHeapCapacity(heap_index, capacity) => {
                let capacity = usize::try_from(self.create_evaluator().evaluate_scalar(capacity)?.to::<i64>())
                    .unwrap_or(usize::MAX);
                let capacities = &mut self.frame.limits.heap_capacities;
                capacities.resize(capacities.len().max(heap_index + 1), usize::MAX);
                capacities[*heap_index] = capacity;
            }
            BodyStatement::RestoreStatic(slot) => {
                if let Some(saved_value) =
                    self.frame.execution.statics.and_then(|statics| statics.get(self.plan, *slot))
                {
                    self.batch.variables[*slot] = Vector::Const(saved_value);
                }
                self.static_slots.push(*slot);
            }
            BodyStatement::Select(select) => self.select(select)?,
            BodyStatement::Print(items, file) => self.execute_print(items, file.as_ref())?,
            BodyStatement::Try(body, handlers) => return self.execute_try(body, handlers, loop_exits),
            BodyStatement::Return(value) => {
                if let Some(value) = value {
                    self.return_value = self.create_evaluator().evaluate_scalar(value)?;
                }
                return Ok(SelectionVector::EMPTY);
            }
        }
        Ok(SelectionVector::All(1))
    }
}

impl QueryInterpreter<'_> {
    pub(super) fn finish_clause(&mut self, update_buffer: UpdateBuffer<'_>) -> Result<()> {
        let writes = update_buffer.commit_updates(&mut self.frame, &mut self.batch.variables)?;
        if !writes.is_empty() {
            self.writes.reserve(writes.iter().map(Vec::len).sum::<usize>() + 2);
            let clause_writes =
                [Write::Boundary].into_iter().chain(writes.into_iter().flatten()).chain([Write::Boundary]);
            self.writes.extend(clause_writes.map(|write| (0, write)));
        }
        Ok(())
    }

    fn execute_try(
        &mut self,
        body: &Block,
        handlers: &[(Option<i64>, Block)],
        loop_exits: &mut LoopExits,
    ) -> Result<SelectionVector> {
        self.execute_block(body, SelectionVector::All(1), loop_exits).or_else(|error| {
            let ErrorKind::Raised(code) = error.kind() else { return Err(error) };
            let (_, handler) = handlers
                .iter()
                .find(|(handled_code, _)| handled_code.is_none_or(|handled_code| handled_code == code))
                .ok_or(error)?;
            self.execute_block(handler, SelectionVector::All(1), loop_exits)
        })
    }

    /// Moves the virtual edges from the buffered writes into the query's private snapshot.
    fn apply_virtual_edges(&mut self) -> Result<()> {
        let Some(virtual_edges) = &self.plan.virtual_edges else { return Ok(()) };
        let (snapshot, mut mutations) = (Arc::clone(&self.frame.snapshot), MutationBuffer::default());
        let mut populated_types = self.populated_virtual_types.clone();
        for (row, write) in self.writes.split_off(self.scanned_write_count) {
            match write {
                Write::Data(mutation)
                    if let Some(ty) = mutation.get_edge_type()
                        && virtual_edges.types.contains(&ty) =>
                {
                    // An edge is identified by its adjacency list position, which a later insertion or deletion shifts.
                    if virtual_edges.can_outlive_statement
                        && !matches!(mutation, Mutation::Set(..))
                        && self.populated_virtual_types.contains(&ty)
                    {
                        bail_invalid!(
                            "A query that keeps edges in accumulators must insert all the virtual edges of a type in \
                                one statement."
                        );
                    }
                    populated_types.insert(ty);
                    if let Mutation::UpsertEdge { endpoints, .. } = &mutation {
                        endpoints.iter().try_for_each(|endpoint| endpoint.find_vertex(&snapshot).map(drop))?;
                    }
                    mutations.add(mutation, &snapshot);
                }
                other_write => self.writes.push((row, other_write)),
            }
        }
        (self.scanned_write_count, self.populated_virtual_types) = (self.writes.len(), populated_types);
        self.modify_private_snapshot(|transaction| mutations.apply(transaction))
    }

    fn modify_private_snapshot(
        &mut self,
        apply_changes: impl FnOnce(&mut oncilla_storage::Transaction<'_>) -> Result<()>,
    ) -> Result<()> {
        let store = Store::from_snapshot(Arc::clone(&self.frame.snapshot));
        let mut transaction = store.begin();
        apply_changes(&mut transaction)?;
        self.frame.snapshot = transaction.commit()?;
        Ok(())
    }
}
