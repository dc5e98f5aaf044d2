//! A columnar batch of variable bindings.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_functions::Vector;
use oncilla_plan::Slot;
use oncilla_storage::{AdjacencyKey, EdgeId, Result, Snapshot, Type, bail_invalid, dispatch_column};

use crate::selection_vector::SelectionVector;

/// Returns `path_count`. Fails if it has saturated at `u64::MAX`.
pub(crate) fn check_path_count(path_count: u64) -> Result<u64> {
    if path_count == u64::MAX {
        bail_invalid!(
            "Runtime Error: the pattern matches too many paths to count, 2^64 or more. Use PER, or fewer hops."
        );
    }
    Ok(path_count)
}

/// A batch of rows, stored as one vector per variable.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The number of rows.
    pub len: usize,
    /// The values of each variable, indexed by slot.
    pub variables: Vec<Vector>,
    /// The edges of each hop.
    pub(super) edges: Vec<Option<HopEdges>>,
    /// The number of paths that each row represents; `None` if all are 1. Saturates at `u64::MAX`.
    pub(super) path_counts: Option<Vec<u64>>,
    pub(super) groups: Option<VertexGroups>,
}

/// The rows, grouped into runs with the same vertex in `alias`.
#[derive(Clone, Debug)]
pub(crate) struct VertexGroups {
    pub(super) alias: Slot,
    /// One vertex per group.
    pub(super) vertices: Vector,
    /// The first row of each group, followed by the end of the last group. No group is empty.
    pub(super) offsets: Vec<u32>,
}

/// The edges of a hop, as ranges of adjacency lists. Their attributes are read lazily.
#[derive(Clone, Debug)]
pub(crate) struct HopEdges {
    pub(super) runs: Arc<Vec<EdgeRun>>,
    /// The index of each row's edge in the concatenated runs; `None` if it equals the row index.
    pub(super) edge_indexes: Option<Vec<u32>>,
}

#[derive(Clone, Debug)]
pub(crate) struct EdgeRun {
    pub(super) adjacency_key: AdjacencyKey,
    /// Whether the query traverses these edges opposite to their stored direction.
    pub(super) is_mirrored: bool,
    /// A run may cover several adjacency lists of this block.
    pub(super) block_index: usize,
    pub(super) positions: Range<u32>,
}

impl EdgeRun {
    pub(super) fn from_edge(snapshot: &Snapshot, EdgeId { adjacency_key, from, position, .. }: EdgeId) -> Self {
        Self {
            adjacency_key,
            is_mirrored: false,
            block_index: snapshot.layout().get_block_index(from),
            positions: position..position + 1,
        }
    }
}

impl Batch {
    /// Creates a batch of `len` rows with `slot_count` unset variables.
    pub fn new(len: usize, slot_count: usize) -> Self {
        Self { len, variables: vec![Vector::default(); slot_count], ..Self::default() }
    }

    /// Selects every row of the batch.
    pub fn select_all(&self) -> SelectionVector {
        SelectionVector::All(self.len)
    }

    /// The vertices of `alias`. Consecutive duplicates may be omitted.
    pub(super) fn get_alias_vertices(&self, alias: Slot) -> &Vector {
        self.groups
            .as_ref()
            .filter(|groups| groups.alias == alias)
            .map_or(&self.variables[alias], |groups| &groups.vertices)
    }

    /// Copies `rows`, which may repeat, into a new batch. If `projected_slots` is set, copies only those variables.
    pub(super) fn take_rows(&self, rows: &[u32], projected_slots: Option<&[Slot]>) -> Self {
        fn gather_values<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| values[row as usize]).collect()
        }
        let take_variable = |(slot, variable): (Slot, &Vector)| {
            if projected_slots.is_none_or(|projected_slots| projected_slots.contains(&slot)) {
                variable.take_rows(rows)
            } else {
                Vector::default()
            }
        };
        let take_edges = |hop_edges: &HopEdges| HopEdges {
            runs: Arc::clone(&hop_edges.runs),
            edge_indexes: Some(
                hop_edges
                    .edge_indexes
                    .as_ref()
                    .map_or_else(|| rows.to_vec(), |edge_indexes| gather_values(edge_indexes, rows)),
            ),
        };
        Self {
            len: rows.len(),
            variables: self.variables.iter().enumerate().map(take_variable).collect(),
            edges: self.edges.iter().map(|hop_edges| hop_edges.as_ref().map(take_edges)).collect(),
            path_counts: self.path_counts.as_ref().map(|path_counts| gather_values(path_counts, rows)),
            groups: None,
        }
    }

    /// Drops all rows but `rows`.
    pub(super) fn retain_rows(self, rows: &SelectionVector) -> Self {
        if let SelectionVector::Indexes(rows) = rows { self.take_rows(rows, None) } else { self }
    }

    /// Multiplies the path count of each row by its entry in `multipliers`, and drops the rows that become 0.
    pub(super) fn multiply_path_counts(mut self, mut multipliers: Vec<u64>) -> Self {
        let nonzero_rows =
            SelectionVector::from_flags(&multipliers.iter().map(|&multiplier| multiplier > 0).collect_vec(), true);
        multipliers
            .iter_mut()
            .zip(self.path_counts.iter().flatten())
            .for_each(|(multiplier, path_count)| *multiplier = multiplier.saturating_mul(*path_count));
        self.path_counts = Some(multipliers);
        self.retain_rows(&nonzero_rows)
    }

    /// Sets a variable of type `ty` in `rows`.
    pub(super) fn assign_variable(&mut self, slot: Slot, ty: &Type, rows: &SelectionVector, values: Vector) {
        fn scatter_values<T: oncilla_storage::Element>(column: &mut [T], rows: &[u32], values: &Vector) {
            values.with_slice(|values: &[T]| {
                rows.iter().zip(values.iter().cycle()).for_each(|(&row, value)| column[row as usize] = value.clone());
            });
        }
        match rows {
            SelectionVector::All(_) => self.variables[slot] = values,
            SelectionVector::Indexes(rows) => {
                dispatch_column!(self.variables[slot].to_column_mut(ty, self.len),
                    variable_column => scatter_values(variable_column, rows, &values))
            }
        }
    }
}
