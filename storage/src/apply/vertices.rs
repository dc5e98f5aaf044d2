//! Upserts and deletes vertices.

use std::collections::BTreeMap;

use crate::binning::Bins;
use crate::block_array::next_version;
use crate::column_write::{Overflow, Placement};
use crate::{AttributeWrite, Column, Result, VertexTable, bail_invalid, column_write};

/// The parts of one block that a change replaces.
#[derive(Default)]
struct RewrittenBlock {
    live_flags: Option<Vec<bool>>,
    created_count: u32,
    columns: BTreeMap<usize, Column>,
    overflow: Overflow,
}

pub(super) fn upsert_vertices(table: &mut VertexTable, slots: &[u32], writes: &[AttributeWrite]) -> Result<Overflow> {
    column_write::check_writes(writes, slots.len(), &table.ty.attributes, |position| table.ty.is_key(position))?;
    check_slots(table, slots)?;
    let layout = table.ids.layout;
    let rows = Bins::new(slots.len(), |row| (slots[row], row as u32), |&(slot, _)| layout.get_block_index(slot));
    let mut overflow = None;
    for (block_index, rewritten_block) in
        rows.map_bins(0, |block_index, rows| rewrite_block(table, block_index, &rows, writes))
    {
        let rewritten_block = rewritten_block?;
        overflow = overflow.or(rewritten_block.overflow);
        if let Some(live_flags) = rewritten_block.live_flags {
            table.live.set_block(block_index, Some(live_flags));
            table.vertex_count += rewritten_block.created_count;
            table.version = next_version();
        }
        for (position, column) in rewritten_block.columns {
            table.columns[position].set_block(block_index, Some(column));
        }
    }
    Ok(overflow)
}

/// Creates a vertex in each of `slots` that has none.
pub(super) fn create_missing_vertices(table: &mut VertexTable, slots: &[u32]) -> Result<()> {
    check_slots(table, slots)?;
    if table.vertex_count == table.slot_count {
        return Ok(());
    }
    // The endpoints of a bulk load repeat each vertex many times.
    let missing_slots: Vec<u32> = if slots.len() > table.slot_count as usize {
        let mut is_referenced = vec![false; table.slot_count as usize];
        slots.iter().for_each(|&slot| is_referenced[slot as usize] = true);
        (0..table.slot_count).filter(|&slot| is_referenced[slot as usize] && !table.is_live(slot)).collect()
    } else {
        slots.iter().copied().filter(|&slot| !table.is_live(slot)).collect()
    };
    upsert_vertices(table, &missing_slots, &[]).map(drop)
}

fn check_slots(table: &VertexTable, slots: &[u32]) -> Result<()> {
    if !slots.is_empty() && slots.iter().fold(0, |max_slot, &slot| slot.max(max_slot)) >= table.slot_count {
        bail_invalid!("A change refers to an unallocated slot of vertex type '{}'.", table.ty.name);
    }
    Ok(())
}

fn rewrite_block(
    table: &VertexTable,
    block_index: usize,
    rows: &[(u32, u32)],
    writes: &[AttributeWrite],
) -> Result<RewrittenBlock> {
    let layout = table.ids.layout;
    let copy_column = |position: usize| {
        let create_default = || Column::repeat(&table.ty.attributes[position].default, layout.block_size());
        table.columns[position].get_block(block_index).cloned().unwrap_or_else(create_default)
    };
    let mut live_flags = table.live.get_block(block_index).cloned().unwrap_or_else(|| vec![false; layout.block_size()]);
    let (mut rewritten_block, tombstones) = (RewrittenBlock::default(), table.tombstones.get_block(block_index));
    let mut placements = Vec::with_capacity(rows.len());
    for &(slot, row) in rows {
        let offset = layout.get_block_offset(slot);
        let is_insert = !std::mem::replace(&mut live_flags[offset], true);
        if is_insert && tombstones.is_some_and(|tombstones| tombstones[offset]) {
            let id = table.ty.primary_id.ty.display_value(&table.get_id(slot)).to_string();
            bail_invalid!(
                "The vertex '{id}' of type '{}' was deleted permanently, and cannot be created again.",
                table.ty.name
            );
        }
        placements.push(Placement { position: offset as u32, row, is_insert });
        rewritten_block.created_count += u32::from(is_insert);
        if is_insert && !table.ty.key.is_empty() {
            let id = table.get_id(slot);
            let parts = if table.ty.is_composite() { table.ty.split_id(id.as_str())? } else { vec![id] };
            for (position, part) in table.ty.key_positions().zip(parts) {
                rewritten_block.columns.entry(position).or_insert_with(|| copy_column(position)).set(offset, part);
            }
        }
    }
    for write in writes {
        let column = rewritten_block.columns.entry(write.position).or_insert_with(|| copy_column(write.position));
        let overflow = column_write::write_rows(column, &table.ty.attributes[write.position], write, &placements);
        rewritten_block.overflow = rewritten_block.overflow.or(overflow);
    }
    rewritten_block.live_flags = (rewritten_block.created_count > 0).then_some(live_flags);
    Ok(rewritten_block)
}

/// Deletes vertices that have no edges left. The columns of an emptied block are freed.
pub(super) fn delete_vertices(table: &mut VertexTable, slots: &[u32]) {
    let layout = table.ids.layout;
    for &slot in slots {
        if !table.is_live(slot) {
            continue;
        }
        let (block_index, offset) = (layout.get_block_index(slot), layout.get_block_offset(slot));
        let live_flags = table.live.get_block_mut(block_index, Vec::new);
        live_flags[offset] = false;
        let is_block_empty = !live_flags.contains(&true);
        for (column, attribute) in table.columns.iter_mut().zip(&table.ty.attributes) {
            if is_block_empty {
                column.set_block(block_index, None);
            } else if column.get_block(block_index).is_some() {
                column
                    .get_block_mut(block_index, || Column::empty(&attribute.ty))
                    .set(offset, attribute.default.clone());
            }
        }
        table.vertex_count -= 1;
        table.version = next_version();
    }
}

pub(super) fn tombstone_slots(table: &mut VertexTable, slots: &[u32]) -> Result<()> {
    check_slots(table, slots)?;
    let layout = table.ids.layout;
    for &slot in slots {
        let tombstones =
            table.tombstones.get_block_mut(layout.get_block_index(slot), || vec![false; layout.block_size()]);
        tombstones[layout.get_block_offset(slot)] = true;
    }
    Ok(())
}
