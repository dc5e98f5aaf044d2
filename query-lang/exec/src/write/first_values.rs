//! The first value that a reducer receives for an attribute.
//!
//! Storage has no null: a vertex that an edge or a blank field creates holds defaults. A reducer must not treat such
//! a default as a received value, so the first value that the same transaction writes there replaces it.

use std::collections::BTreeMap;
use std::sync::Arc;

use oncilla_storage::{AdjacencyKey, AttributeWrite, Change, EdgeRows, Snapshot, Transaction, Value, WriteOp};

use super::ElementType;

/// Splits reducer writes, for the changes of one load, upsert or query.
pub struct FirstValues {
    /// Every element of this snapshot has a value for each attribute.
    base: Arc<Snapshot>,
    first_change_index: usize,
    /// By canonical element type and attribute position.
    histories: BTreeMap<(ElementType, usize), AttributeHistory>,
}

/// What the transaction did to one attribute. Both indexes count the changes that were already processed.
#[derive(Default)]
struct AttributeHistory {
    /// Whether a change may have created an element without writing the attribute.
    has_gaps: bool,
    checked_change_count: usize,
    /// Filled only once `has_gaps` is set.
    has_value: BTreeMap<ElementKey, bool>,
    recorded_change_count: usize,
}

/// The slots of an edge's endpoints and its discriminators, or a vertex's slot twice.
type ElementKey = (u32, u32, Vec<Value>);

/// The rows of a change that upserts or deletes elements.
struct ChangeRows<'a> {
    element_type: ElementType,
    identity: Identity<'a>,
    /// None for a deletion.
    writes: Option<&'a [AttributeWrite]>,
}

enum Identity<'a> {
    Slots(&'a [u32]),
    Edges(&'a EdgeRows),
}

/// An edge can be written from either endpoint; both must have the same key.
fn canonicalize_adjacency_key(adjacency_key: AdjacencyKey) -> AdjacencyKey {
    adjacency_key.min(adjacency_key.mirror())
}

fn is_present(write: &AttributeWrite, row: usize) -> bool {
    write.present.as_ref().is_none_or(|presence_flags| presence_flags[row])
}

impl<'a> ChangeRows<'a> {
    fn from_change(change: &'a Change) -> Option<Self> {
        let (identity, writes) = match change {
            Change::UpsertVertices { slots, writes, .. } => (Identity::Slots(slots), Some(&writes[..])),
            Change::DeleteVertices { slots, .. } => (Identity::Slots(slots), None),
            Change::UpsertEdges { edges, writes } => (Identity::Edges(edges), Some(&writes[..])),
            Change::DeleteEdges(edges) => (Identity::Edges(edges), None),
            _ => return None,
        };
        let element_type = match (change, &identity) {
            (Change::UpsertVertices { vertex_type, .. } | Change::DeleteVertices { vertex_type, .. }, _) => {
                ElementType::Vertices(*vertex_type)
            }
            (_, Identity::Edges(edges)) => ElementType::Edges(canonicalize_adjacency_key(edges.adjacency_key)),
            _ => return None,
        };
        Some(Self { element_type, identity, writes })
    }

    fn len(&self) -> usize {
        match self.identity {
            Identity::Slots(slots) => slots.len(),
            Identity::Edges(edges) => edges.from.len(),
        }
    }

    fn get_key(&self, row: usize) -> ElementKey {
        let EdgeRows { adjacency_key, from, to, discriminators } = match self.identity {
            Identity::Slots(slots) => return (slots[row], slots[row], Vec::new()),
            Identity::Edges(edges) => edges,
        };
        let (from, to) = (from[row], to[row]);
        let (_, from, to) = (*adjacency_key, from, to).min((adjacency_key.mirror(), to, from));
        (from, to, discriminators.iter().map(|column| column.get(row)).collect())
    }

    fn writes_attribute(&self, position: usize, row: usize) -> bool {
        self.writes.into_iter().flatten().any(|write| write.position == position && is_present(write, row))
    }

    /// Whether these rows may create an element of `element_type` without writing the attribute at `position`.
    fn may_leave_gap(&self, element_type: ElementType, position: usize) -> bool {
        match (self.writes, self.element_type, element_type) {
            (None, ..) => false,
            _ if self.element_type == element_type => !(0..self.len()).all(|row| self.writes_attribute(position, row)),
            (_, ElementType::Edges(adjacency_key), ElementType::Vertices(ty)) => {
                adjacency_key.source == ty || adjacency_key.target == ty
            }
            _ => false,
        }
    }
}

fn contains_element(snapshot: &Snapshot, element_type: ElementType, (from, to, discriminators): &ElementKey) -> bool {
    match element_type {
        ElementType::Vertices(ty) => snapshot.get_table(ty).is_live(*from),
        ElementType::Edges(adjacency_key) => snapshot.get_edges_between(adjacency_key, *from, *to).any(|edge| {
            discriminators.iter().enumerate().all(|(position, value)| snapshot.get_edge_value(edge, position) == *value)
        }),
    }
}

impl FirstValues {
    /// Tracks the changes that are applied to `transaction` from now on.
    pub fn new(transaction: &Transaction<'_>) -> Self {
        let (base, first_change_index) = (Arc::clone(transaction.snapshot()), transaction.changes().len());
        Self { base, first_change_index, histories: BTreeMap::new() }
    }

    /// Moves each first value of a reducer in `change` to a [`WriteOp::Set`] write that precedes the reducer's.
    pub(super) fn split_writes(&mut self, change: &mut Change, transaction: &Transaction<'_>) {
        let Some(rows @ ChangeRows { writes: Some(writes), .. }) = ChangeRows::from_change(change) else { return };
        let earlier_changes = &transaction.changes()[self.first_change_index..];
        let masks: Vec<_> = writes.iter().map(|write| self.find_first_rows(&rows, write, earlier_changes)).collect();
        let (Change::UpsertVertices { writes, .. } | Change::UpsertEdges { writes, .. }) = change else { return };
        for (index, is_first) in masks.into_iter().enumerate().rev() {
            let (Some(is_first), write) = (is_first, &mut writes[index]) else { continue };
            write.present = Some((0..is_first.len()).map(|row| is_present(write, row) && !is_first[row]).collect());
            let set_write =
                AttributeWrite { present: Some(is_first), ..AttributeWrite::set(write.position, write.values.clone()) };
            writes.insert(index, set_write);
        }
    }

    /// None if storage gives the right result by itself: it stores the value of a row that creates its element.
    fn find_first_rows(
        &mut self,
        rows: &ChangeRows<'_>,
        write: &AttributeWrite,
        earlier_changes: &[Change],
    ) -> Option<Vec<bool>> {
        let (element_type, position) = (rows.element_type, write.position);
        let attribute = &element_type.get_attributes(self.base.schema())[position];
        let is_default_neutral = match write.op {
            WriteOp::Set | WriteOp::Append => true,
            WriteOp::Add | WriteOp::Or => attribute.default == attribute.ty.get_default_value(),
            _ => false,
        };
        if is_default_neutral {
            return None;
        }
        let history = self.histories.entry((element_type, position)).or_default();
        let take_new_changes = |processed_count: &mut usize| {
            earlier_changes[std::mem::replace(processed_count, earlier_changes.len())..]
                .iter()
                .filter_map(ChangeRows::from_change)
        };
        history.has_gaps = history.has_gaps
            || rows.may_leave_gap(element_type, position)
            || take_new_changes(&mut history.checked_change_count)
                .any(|rows| rows.may_leave_gap(element_type, position));
        if !history.has_gaps {
            return None;
        }
        for earlier_rows in
            take_new_changes(&mut history.recorded_change_count).filter(|rows| rows.element_type == element_type)
        {
            let is_deletion = earlier_rows.writes.is_none();
            let affected_rows =
                (0..earlier_rows.len()).filter(|&row| is_deletion || earlier_rows.writes_attribute(position, row));
            history.has_value.extend(affected_rows.map(|row| (earlier_rows.get_key(row), !is_deletion)));
        }
        let mut record_value = |key: ElementKey| {
            let is_in_base = contains_element(&self.base, element_type, &key);
            !history.has_value.insert(key, true).unwrap_or(is_in_base)
        };
        let is_first: Vec<_> =
            (0..rows.len()).map(|row| is_present(write, row) && record_value(rows.get_key(row))).collect();
        is_first.contains(&true).then_some(is_first)
    }
}
