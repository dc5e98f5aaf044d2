//! Upserts and deletes edges at both endpoints. A single row and a bulk load use the same code path.

use std::sync::Arc;

use super::{ReserveMemory, reserve_unlimited, vertices};
use crate::adjacency::block_editor::{BlockEditor, EdgeEntry, EditAction, EditedBlock};
use crate::adjacency::delta::{AdjacencyDelta, DeltaBatch};
use crate::binning::Bins;
use crate::block_array::next_version;
use crate::column_write::Overflow;
use crate::{
    Adjacency, AdjacencyKey, Attribute, AttributeWrite, Column, EdgeRows, Result, Snapshot, Type, Value, VertexTypeId,
    WriteOp, bail_invalid, column_write, dispatch_column,
};

pub(super) fn upsert_edges(
    snapshot: &mut Snapshot,
    edges: &EdgeRows,
    writes: &[AttributeWrite],
    reserve_memory: ReserveMemory<'_>,
) -> Result<Overflow> {
    let ty = snapshot.schema.get_edge_type(edges.adjacency_key.edge_direction.edge_type);
    column_write::check_writes(writes, edges.from.len(), &ty.attributes, |position| position < ty.discriminator_count)?;
    if edges.discriminators.len() != ty.discriminator_count {
        bail_invalid!("An edge of type '{}' needs a value for each discriminator.", ty.name);
    }
    vertices::create_missing_vertices(snapshot.get_table_mut(edges.adjacency_key.source), &edges.from)?;
    vertices::create_missing_vertices(snapshot.get_table_mut(edges.adjacency_key.target), &edges.to)?;
    edit_both_endpoints(snapshot, edges, EditAction::Upsert(writes), reserve_memory)
}

pub(super) fn delete_edges(snapshot: &mut Snapshot, edges: &EdgeRows) -> Result<()> {
    edit_both_endpoints(snapshot, edges, EditAction::Delete, &reserve_unlimited).map(drop)
}

/// Deletes every edge of these vertices.
pub(super) fn delete_incident_edges(snapshot: &mut Snapshot, vertex_type: VertexTypeId, slots: &[u32]) -> Result<()> {
    let keys: Vec<_> = snapshot.get_table(vertex_type).adjacencies.keys().copied().collect();
    for adjacency_key in keys {
        let adjacency = snapshot.get_adjacency(adjacency_key);
        let endpoint_pairs =
            slots.iter().flat_map(|&slot| adjacency.get_targets(slot).iter().map(move |&target| (slot, target)));
        let (from, to) = endpoint_pairs.unzip();
        delete_edges(snapshot, &EdgeRows { adjacency_key, from, to, discriminators: Vec::new() })?;
    }
    Ok(())
}

fn edit_both_endpoints(
    snapshot: &mut Snapshot,
    edges: &EdgeRows,
    action: EditAction<'_>,
    reserve_memory: ReserveMemory<'_>,
) -> Result<Overflow> {
    let (layout, ty) =
        (snapshot.layout, Arc::clone(snapshot.schema.get_edge_type(edges.adjacency_key.edge_direction.edge_type)));
    let is_valid_column = |(values, attribute): (&Column, &Attribute)| {
        values.len() == edges.from.len() && values.has_same_type(&Column::empty(&attribute.ty))
    };
    if edges.to.len() != edges.from.len() || !edges.discriminators.iter().zip(&ty.attributes).all(is_valid_column) {
        bail_invalid!("Each edge of type '{}' needs a source, a target and its discriminators.", ty.name);
    }
    let editor = BlockEditor { layout, attributes: &ty.attributes, discriminators: &edges.discriminators, action };
    let bin_entries = |sources: &[u32], targets: &[u32]| {
        let create_entry = |row: usize| EdgeEntry { source: sources[row], target: targets[row], row: row as u32 };
        Bins::new(sources.len(), create_entry, |entry| layout.get_block_index(entry.source))
    };
    let mut edit_adjacency = |adjacency_key: AdjacencyKey, entries: Bins<EdgeEntry>| -> Result<Overflow> {
        let adjacencies = &mut snapshot.get_table_mut(adjacency_key.source).adjacencies;
        let adjacency = adjacencies.get_mut(&adjacency_key).expect("the schema declares the adjacency index");
        // An overflow must fail its own transaction, so such a change cannot be deferred to the delta.
        let is_deferrable = !may_overflow(&editor, &entries, adjacency);
        let accepts_batch = |delta: &AdjacencyDelta| is_deferrable && delta.can_append(&editor, &entries, adjacency);
        if adjacency.delta.as_deref().is_some_and(|delta| !accepts_batch(delta)) {
            adjacency.merge_delta();
        }
        let copied_count = adjacency.count_block_entries(entries.blocks());
        // Readers keep the old blocks, so the new ones need additional memory, now or when the delta is merged.
        reserve_memory((copied_count + entries.len()) * estimate_entry_bytes(&ty.attributes))?;
        let mut overflow = None;
        if adjacency.delta.is_some()
            || is_deferrable && AdjacencyDelta::is_worthwhile(layout, entries.len(), copied_count)
        {
            let batch = DeltaBatch::new(&editor, entries, copied_count);
            adjacency.delta = Some(Arc::new(AdjacencyDelta::with_appended_batch(adjacency, &ty, batch)));
        } else {
            let edited_blocks = entries.map_bins(copied_count, |block_index, entries| {
                editor.edit_block(adjacency.blocks.get_block(block_index), entries)
            });
            overflow = edited_blocks.iter().find_map(|(_, edited_block)| edited_block.overflow.clone());
            adjacency.replace_blocks(edited_blocks);
        }
        adjacency.version = next_version();
        Ok(overflow)
    };
    if edges.from.is_empty() {
        return Ok(None);
    }
    reserve_memory(edges.from.len() * size_of::<EdgeEntry>())?;
    if edges.adjacency_key == edges.adjacency_key.mirror() {
        edit_adjacency(
            edges.adjacency_key,
            bin_entries(&edges.from, &edges.to).chain(bin_entries(&edges.to, &edges.from)),
        )
    } else {
        edit_adjacency(edges.adjacency_key, bin_entries(&edges.from, &edges.to))?;
        edit_adjacency(edges.adjacency_key.mirror(), bin_entries(&edges.to, &edges.from))
    }
}

/// False if every operand of an integer addition fits in 32 bits, since no delta holds enough rows to overflow then.
fn may_overflow(editor: &BlockEditor<'_>, entries: &Bins<EdgeEntry>, adjacency: &Adjacency) -> bool {
    let EditAction::Upsert(writes) = editor.action else { return false };
    let is_narrow = |value: &Value| match *value {
        Value::Int(integer) => i32::try_from(integer).is_ok(),
        Value::UInt(integer) => u32::try_from(integer).is_ok(),
        _ => false,
    };
    writes.iter().filter(|write| write.op == WriteOp::Add).any(|&AttributeWrite { position, .. }| {
        let attribute = &editor.attributes[position];
        if !attribute.ty.is_integer() {
            return matches!(attribute.ty, Type::DateTime | Type::Map(..));
        }
        let mut columns = writes.iter().filter(|write| write.position == position).map(|write| &write.values);
        let mut blocks = entries.blocks().filter_map(|block_index| adjacency.blocks.get_block(block_index));
        !(is_narrow(&attribute.default)
            && blocks.all(|block| block.get_column(position).is_narrow())
            && columns.all(|values| (0..values.len()).all(|row| is_narrow(&values.get(row)))))
    })
}

fn estimate_entry_bytes(attributes: &[Attribute]) -> usize {
    fn get_element_size<T>(_: &[T]) -> usize {
        size_of::<T>()
    }
    let value_sizes = attributes
        .iter()
        .map(|attribute| dispatch_column!(Column::empty(&attribute.ty), values => get_element_size(&values)));
    size_of::<u32>() + value_sizes.sum::<usize>()
}

impl Adjacency {
    /// Merges the delta into the blocks. The content of the lists is unchanged.
    pub(crate) fn merge_delta(&mut self) {
        if let Some(delta) = self.delta.take() {
            self.replace_blocks(delta.merge_all(&self.blocks));
        }
    }

    fn replace_blocks(&mut self, edited_blocks: Vec<(usize, EditedBlock)>) {
        for (block_index, EditedBlock { block, entry_growth, ascending_growth, .. }) in edited_blocks {
            self.entry_count = self.entry_count.wrapping_add_signed(entry_growth);
            self.ascending_entry_count = self.ascending_entry_count.wrapping_add_signed(ascending_growth);
            *self.blocks.get_entry_mut(block_index) = block;
        }
    }

    fn count_block_entries(&self, blocks: impl Iterator<Item = usize>) -> usize {
        blocks.filter_map(|block_index| self.blocks.get_block(block_index)).map(|block| block.targets.len()).sum()
    }
}
