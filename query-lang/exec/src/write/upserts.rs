//! Columnar upserts of vertices or edges, whose vertices are still identified by primary id.

use itertools::Itertools;
use oncilla_storage::{
    AttributeWrite, Change, Column, EdgeId, EdgeRows, Result, Schema, Snapshot, Transaction, VertexId,
};

use super::{ElementType, FirstValues};

/// The number of batches whose ids are interned together. Each chunk is freed before the next, to bound memory.
const BATCHES_PER_CHUNK: usize = 128;

/// Restricts which upserts are applied. The default allows all.
#[derive(Clone, Copy, Debug, Default)]
pub struct UpsertPrecondition {
    /// Whether a vertex must already exist (true) or must be new (false).
    pub vertex_must_exist: Option<bool>,
    /// Whether the source and the target of an edge must already exist. For an undirected edge, either covers both.
    pub endpoints_must_exist: [bool; 2],
}

/// A batch of upserts of one vertex or edge type.
#[derive(Clone, Debug)]
pub struct UpsertBatch {
    /// The type of the rows.
    pub element_type: ElementType,
    /// The primary ids: one column for vertices, two for the endpoints of edges.
    pub ids: Vec<Column>,
    /// One column per discriminator of the edge type.
    pub discriminators: Vec<Column>,
    /// The attribute values to write.
    pub writes: Vec<AttributeWrite>,
}

impl UpsertBatch {
    /// Creates a batch with no rows and no attribute writes.
    pub fn new(element_type: ElementType, schema: &Schema) -> Self {
        let ids = element_type
            .get_id_types()
            .into_iter()
            .map(|ty| Column::empty(&schema.get_vertex_type(ty).primary_id.ty))
            .collect();
        let discriminator_count = if let ElementType::Edges(adjacency_key) = element_type {
            schema.get_edge_type(adjacency_key.edge_direction.edge_type).discriminator_count
        } else {
            0
        };
        let discriminators = element_type.get_attributes(schema)[..discriminator_count]
            .iter()
            .map(|attribute| Column::empty(&attribute.ty))
            .collect();
        Self { element_type, ids, discriminators, writes: Vec::new() }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.ids[0].len()
    }

    /// Keeps the rows for which `predicate` is true, and returns the number of removed rows.
    pub fn retain(&mut self, mut predicate: impl FnMut(&Self, usize) -> bool) -> usize {
        let (previous_len, rows): (_, Vec<u32>) =
            (self.row_count(), (0..self.row_count() as u32).filter(|&row| predicate(self, row as usize)).collect());
        if rows.len() < previous_len {
            let values = self.writes.iter_mut().map(|write| &mut write.values);
            self.ids
                .iter_mut()
                .chain(&mut self.discriminators)
                .chain(values)
                .for_each(|column| *column = column.take(&rows));
            for presence_flags in self.writes.iter_mut().filter_map(|write| write.present.as_mut()) {
                *presence_flags = rows.iter().map(|&row| presence_flags[row as usize]).collect();
            }
        }
        previous_len - rows.len()
    }

    /// Keeps the rows that satisfy `precondition` and have no tombstoned id. Returns the number of removed rows.
    pub fn retain_allowed(&mut self, precondition: UpsertPrecondition, snapshot: &Snapshot) -> usize {
        let expected_existence = match self.element_type {
            ElementType::Vertices(_) => [precondition.vertex_must_exist, None],
            ElementType::Edges(_) => precondition.endpoints_must_exist.map(|is_required| is_required.then_some(true)),
        };
        let mut removed_count = 0;
        for (id_index, must_exist) in expected_existence
            .into_iter()
            .enumerate()
            .filter_map(|(id_index, must_exist)| Some((id_index, must_exist?)))
        {
            let vertices = snapshot.get_table(self.element_type.get_id_types()[id_index]).find_all(&self.ids[id_index]);
            removed_count += self.retain(|_, row| vertices[row].is_some() == must_exist);
        }
        for (id_index, table) in
            self.element_type.get_id_types().into_iter().map(|ty| snapshot.get_table(ty)).enumerate()
        {
            if table.has_tombstones() {
                removed_count += self.retain(|rows, row| !table.is_tombstoned(&rows.ids[id_index].get(row)));
            }
        }
        removed_count
    }

    /// For each column of ids, the vertices that are in the snapshot.
    pub fn find_vertices(&self, snapshot: &Snapshot) -> Vec<Vec<Option<VertexId>>> {
        self.ids
            .iter()
            .zip(self.element_type.get_id_types())
            .map(|(ids, ty)| snapshot.get_table(ty).find_all(ids))
            .collect()
    }

    /// Whether `edge` has the discriminators of `row`.
    pub fn matches_discriminators(&self, row: usize, edge: EdgeId, snapshot: &Snapshot) -> bool {
        self.discriminators
            .iter()
            .enumerate()
            .all(|(position, values)| snapshot.get_edge_value(edge, position) == values.get(row))
    }

    /// Whether the vertex or edge of each row is in the snapshot.
    pub fn compute_existence_flags(&self, snapshot: &Snapshot) -> Vec<bool> {
        let vertices = self.find_vertices(snapshot);
        let row_exists = |row: usize| match self.element_type {
            ElementType::Vertices(_) => vertices[0][row].is_some(),
            ElementType::Edges(adjacency_key) => vertices[0][row].zip(vertices[1][row]).is_some_and(|(from, to)| {
                snapshot
                    .get_edges_between(adjacency_key, from.slot(), to.slot())
                    .any(|edge| self.matches_discriminators(row, edge, snapshot))
            }),
        };
        (0..self.row_count()).map(row_exists).collect()
    }

    /// Applies `batches`, which differ only in their rows, as one change. Fails if storage rejects it.
    pub fn apply_all(
        batches: Vec<Self>,
        first_values: &mut FirstValues,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let row_count: usize = batches.iter().map(Self::row_count).sum();
        let Some(first_batch) = batches.first().filter(|_| row_count > 0) else { return Ok(()) };
        let (element_type, mut slots) = (first_batch.element_type, [Vec::new(), Vec::new()]);
        let mut discriminators: Vec<_> =
            first_batch.discriminators.iter().map(|column| column.empty_with_capacity(row_count)).collect();
        let create_empty_write = |write: &AttributeWrite| AttributeWrite {
            values: write.values.empty_with_capacity(row_count),
            present: None,
            ..*write
        };
        let mut writes: Vec<_> = first_batch.writes.iter().map(create_empty_write).collect();
        let id_types = element_type.get_id_types();
        slots[..id_types.len()].iter_mut().for_each(|slots| slots.reserve_exact(row_count));
        for chunk in &batches.into_iter().chunks(BATCHES_PER_CHUNK) {
            let chunk = chunk.collect_vec();
            let ids = chunk.iter().flat_map(|batch| id_types.iter().copied().zip(&batch.ids)).collect_vec();
            for (interned_slots, id_index) in transaction.intern_all(&ids)?.into_iter().zip((0..id_types.len()).cycle())
            {
                slots[id_index].extend(interned_slots);
            }
            for batch in chunk {
                discriminators
                    .iter_mut()
                    .zip(batch.discriminators)
                    .for_each(|(destination, source)| destination.append(source));
                writes.iter_mut().zip(batch.writes).for_each(|(destination, source)| append_write(destination, source));
            }
        }
        let [from, to] = slots;
        let mut change = match element_type {
            ElementType::Vertices(vertex_type) => Change::UpsertVertices { vertex_type, slots: from, writes },
            ElementType::Edges(adjacency_key) => {
                Change::UpsertEdges { edges: EdgeRows { adjacency_key, from, to, discriminators }, writes }
            }
        };
        first_values.split_writes(&mut change, transaction);
        transaction.apply(change)
    }
}

fn append_write(destination: &mut AttributeWrite, source: AttributeWrite) {
    let previous_len = destination.values.len();
    destination.values.append(source.values);
    if let Some(presence_flags) = source.present {
        destination.present.get_or_insert_with(|| vec![true; previous_len]).extend(presence_flags);
    }
    destination.present.iter_mut().for_each(|presence_flags| presence_flags.resize(destination.values.len(), true));
}
