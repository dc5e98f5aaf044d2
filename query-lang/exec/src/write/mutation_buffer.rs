//! Buffers single-element mutations as columns.

use std::collections::BTreeMap;

use oncilla_functions::{Assignment, Mutation};
use oncilla_storage::{
    AdjacencyKey, AttributeWrite, Change, Column, EdgeId, EdgeRows, Result, Snapshot, Transaction, Value, VertexId,
    VertexTypeId,
};

use super::upserts::UpsertBatch;
use super::{ElementType, FirstValues};

/// Mutations in the order that they take effect.
#[derive(Default)]
pub struct MutationBuffer {
    completed_phases: Vec<Phase>,
    current_phase: Phase,
    follows_deletion: bool,
}

/// Upserts, and then deletions.
#[derive(Default)]
struct Phase {
    /// Each batch has a flag per row: whether the row may create its element. Vertices sort before edges.
    upserts: BTreeMap<ElementType, Vec<(UpsertBatch, Vec<bool>)>>,
    deleted_edges: BTreeMap<AdjacencyKey, EdgeRows>,
    deleted_vertices: BTreeMap<VertexTypeId, Vec<u32>>,
}

fn get_discriminators(snapshot: &Snapshot, edge: EdgeId) -> Vec<Value> {
    (0..snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type).discriminator_count)
        .map(|position| snapshot.get_edge_value(edge, position))
        .collect()
}

impl MutationBuffer {
    /// `snapshot` is the one that the mutation's vertices and edges belong to.
    pub fn add(&mut self, mutation: Mutation, snapshot: &Snapshot) {
        let phase = &mut self.current_phase;
        match mutation {
            Mutation::UpsertVertex { vertex, values } => {
                phase.add_upsert(snapshot, ElementType::Vertices(vertex.vertex_type), [vertex.id], values, true);
            }
            Mutation::UpsertEdge { edge_direction, endpoints, discriminators, values } => {
                let [from, to] = *endpoints;
                let adjacency_key = AdjacencyKey { source: from.vertex_type, edge_direction, target: to.vertex_type };
                let (element_type, endpoints) = phase.orient_edge(adjacency_key, [from.id, to.id]);
                phase.add_upsert(snapshot, element_type, endpoints.into_iter().chain(discriminators), values, true);
            }
            Mutation::Set(Value::Edge(edge), value) => {
                let endpoints = [edge.source(), edge.target()].map(|endpoint| snapshot.get_primary_id(endpoint));
                let (element_type, endpoints) = phase.orient_edge(edge.adjacency_key, endpoints);
                let identity = endpoints.into_iter().chain(get_discriminators(snapshot, edge));
                phase.add_upsert(snapshot, element_type, identity, [value], false);
            }
            Mutation::Set(vertex, value) => {
                let vertex: VertexId = vertex.to();
                phase.add_upsert(
                    snapshot,
                    ElementType::Vertices(vertex.vertex_type()),
                    [snapshot.get_primary_id(vertex)],
                    [value],
                    false,
                );
            }
            Mutation::Delete(Value::Edge(edge)) => {
                let rows = phase.deleted_edges.entry(edge.adjacency_key).or_insert_with(|| {
                    let discriminators =
                        UpsertBatch::new(ElementType::Edges(edge.adjacency_key), snapshot.schema()).discriminators;
                    EdgeRows { adjacency_key: edge.adjacency_key, from: Vec::new(), to: Vec::new(), discriminators }
                });
                rows.from.push(edge.from);
                rows.to.push(edge.to);
                rows.discriminators
                    .iter_mut()
                    .zip(get_discriminators(snapshot, edge))
                    .for_each(|(column, discriminator)| column.push(discriminator));
            }
            Mutation::Delete(vertex) => {
                let vertex: VertexId = vertex.to();
                phase.deleted_vertices.entry(vertex.vertex_type()).or_default().push(vertex.slot());
            }
        }
    }

    /// Orders all later mutations after those already buffered.
    pub fn start_next_phase(&mut self) {
        if self.current_phase.has_deletions() {
            self.completed_phases.push(std::mem::take(&mut self.current_phase));
        }
    }

    /// Removes and returns the buffered mutations, which must be applied before any later ones.
    pub fn take_buffered(&mut self) -> Self {
        let follows_deletion = self.follows_deletion
            || self.completed_phases.iter().chain([&self.current_phase]).any(Phase::has_deletions);
        std::mem::replace(self, Self { follows_deletion, ..Self::default() })
    }

    /// Applies the mutations to `transaction`. Fails if storage rejects one of them.
    pub fn apply(self, transaction: &mut Transaction<'_>) -> Result<()> {
        let (mut has_deleted, mut first_values) = (self.follows_deletion, FirstValues::new(transaction));
        for phase in self.completed_phases.into_iter().chain([self.current_phase]) {
            let has_deletions = phase.has_deletions();
            for (mut rows, can_create) in phase.upserts.into_values().flatten() {
                if has_deleted {
                    let existence_flags = rows.compute_existence_flags(transaction.snapshot());
                    rows.retain(|_, row| can_create[row] || existence_flags[row]);
                }
                UpsertBatch::apply_all(vec![rows], &mut first_values, transaction)?;
            }
            let vertex_deletions = phase
                .deleted_vertices
                .into_iter()
                .map(|(vertex_type, slots)| Change::DeleteVertices { vertex_type, slots });
            phase
                .deleted_edges
                .into_values()
                .map(Change::DeleteEdges)
                .chain(vertex_deletions)
                .try_for_each(|change| transaction.apply(change))?;
            has_deleted |= has_deletions;
        }
        Ok(())
    }
}

impl Phase {
    fn has_deletions(&self) -> bool {
        !self.deleted_edges.is_empty() || !self.deleted_vertices.is_empty()
    }

    /// An edge can be identified from either endpoint. Its rows keep their order only under one adjacency key.
    fn orient_edge(&self, adjacency_key: AdjacencyKey, [from, to]: [Value; 2]) -> (ElementType, [Value; 2]) {
        let mirror = ElementType::Edges(adjacency_key.mirror());
        match adjacency_key != adjacency_key.mirror() && self.upserts.contains_key(&mirror) {
            true => (mirror, [to, from]),
            false => (ElementType::Edges(adjacency_key), [from, to]),
        }
    }

    /// `identity` is the ids and then the discriminators.
    fn add_upsert(
        &mut self,
        snapshot: &Snapshot,
        element_type: ElementType,
        identity: impl IntoIterator<Item = Value>,
        values: impl IntoIterator<Item = Assignment> + AsRef<[Assignment]>,
        can_create: bool,
    ) {
        let batches = self.upserts.entry(element_type).or_default();
        // A column has one operation, so a row with a different operation starts a new batch.
        let has_conflicting_op = |write: &AttributeWrite| {
            values.as_ref().iter().any(|assignment| assignment.position == write.position && assignment.op != write.op)
        };
        if batches.last().is_none_or(|(rows, _)| rows.writes.iter().any(has_conflicting_op)) {
            batches.push((UpsertBatch::new(element_type, snapshot.schema()), Vec::new()));
        }
        let (rows, create_flags) = batches.last_mut().expect("a batch was just added");
        let row = rows.row_count();
        create_flags.push(can_create);
        rows.ids
            .iter_mut()
            .chain(&mut rows.discriminators)
            .zip(identity)
            .for_each(|(column, value)| column.push(value));
        for Assignment { position, op, value } in values {
            let write_index =
                rows.writes.iter().position(|write| write.position == position).unwrap_or(rows.writes.len());
            if write_index == rows.writes.len() {
                let values = Column::empty(&element_type.get_attributes(snapshot.schema())[position].ty);
                rows.writes.push(AttributeWrite { position, op, values, present: Some(Vec::new()) });
            }
            pad_write(&mut rows.writes[write_index], row, false);
            rows.writes[write_index].values.push(value);
            pad_write(&mut rows.writes[write_index], row + 1, true);
        }
        rows.writes.iter_mut().for_each(|write| pad_write(write, row + 1, false));
    }
}

fn pad_write(write: &mut AttributeWrite, len: usize, is_present: bool) {
    if write.values.len() != len {
        write.values.resize(len, &Value::Null);
    }
    write.present.iter_mut().for_each(|presence_flags| presence_flags.resize(len, is_present));
}
