//! A cache of contiguous copies of the attribute columns that a query reads repeatedly.
//!
//! A stored column is a tree of blocks, so a random read follows several pointers. A contiguous copy needs none. It is
//! created only after the query has read more values than the column holds.

use std::sync::Arc;

use foldhash::HashMap;
use oncilla_storage::{Column, Element, VertexId, VertexTable, VertexTypeId, dispatch_column};
use parking_lot::Mutex;

use super::CallFrame;

/// The number of reads per slot above which a copy is cheaper.
const MIN_READS_PER_SLOT: usize = 2;

/// Keyed by vertex type and attribute position.
#[derive(Default)]
pub(super) struct ColumnCache(Mutex<HashMap<(VertexTypeId, usize), CacheEntry>>);

#[derive(Default)]
struct CacheEntry {
    read_count: usize,
    column: Option<Arc<Column>>,
}

impl CallFrame<'_> {
    /// As [`VertexTable::gather_attribute`].
    pub(super) fn gather_attribute(
        &self,
        table: &VertexTable,
        position: usize,
        vertices: &[VertexId],
        output: &mut Column,
    ) {
        fn gather_values<T: Element>(values: &[T], vertices: &[VertexId], output: &mut Vec<T>) {
            output.extend(vertices.iter().map(|vertex| values[vertex.slot() as usize].clone()));
        }
        // Strings and collections take longer to copy than to look up, and their size is unbounded.
        let is_worth_counting =
            8 * vertices.len() >= self.batch_size() && !matches!(output, Column::Str(_) | Column::Any(_));
        match is_worth_counting.then(|| self.get_cached_column(table, position, vertices.len(), output)).flatten() {
            Some(column) => dispatch_column!(output, output => gather_values(column.as_slice(), vertices, output)),
            None => table.gather_attribute(position, vertices, output),
        }
    }

    fn get_cached_column(
        &self,
        table: &VertexTable,
        position: usize,
        new_read_count: usize,
        template: &Column,
    ) -> Option<Arc<Column>> {
        let (mut entries, ty, slot_count) = (self.column_cache.0.lock(), table.vertex_type().id, table.slot_count());
        let CacheEntry { read_count, column } = entries.entry((ty, position)).or_default();
        *read_count += new_read_count;
        if column.is_none() && *read_count > MIN_READS_PER_SLOT * slot_count as usize {
            self.execution.context.reserve_for::<[u64; 2]>(slot_count as usize).ok()?;
            let mut values = template.empty_with_capacity(slot_count as usize);
            table.gather_attribute(
                position,
                &Vec::from_iter((0..slot_count).map(|slot| VertexId::new(ty, slot))),
                &mut values,
            );
            *column = Some(Arc::new(values));
        }
        column.clone()
    }
}
