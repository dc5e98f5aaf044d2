//! Migrates stored data to an edited schema.

use std::sync::Arc;

use crate::block_array::{CowBlockArray, next_version};
use crate::{Adjacency, Attribute, Column, EdgeBlock, EdgeType, Schema, Snapshot, VertexTable, VertexType};

pub(super) fn migrate_snapshot(snapshot: &mut Snapshot, schema: Arc<Schema>) {
    let mut tables = Vec::new();
    for ty in schema.vertex_types() {
        tables.resize(ty.id.index(), None);
        tables.push(Some(Arc::new(migrate_vertices(snapshot, ty))));
    }
    let old_snapshot =
        std::mem::replace(snapshot, Snapshot { schema: Arc::clone(&schema), tables, ..snapshot.clone() });
    for ty in schema.edge_types() {
        let old_type = old_snapshot.schema.edge_types().find(|old_edge_type| old_edge_type.serial == ty.serial);
        for key in ty.adjacency_keys() {
            let old_adjacency = find_surviving_table(&old_snapshot, schema.get_vertex_type(key.source))
                .filter(|_| find_surviving_table(&old_snapshot, schema.get_vertex_type(key.target)).is_some())
                .and_then(|table| table.adjacencies.get(&key));
            let adjacency = match old_type.zip(old_adjacency) {
                Some((old_type, old_adjacency)) => migrate_edges(old_adjacency, old_type, ty),
                None => Adjacency::new(snapshot.layout),
            };
            snapshot.get_table_mut(key.source).adjacencies.insert(key, adjacency);
        }
    }
}

fn find_surviving_table<'a>(snapshot: &'a Snapshot, ty: &VertexType) -> Option<&'a VertexTable> {
    snapshot.find_table(ty.id).filter(|table| table.ty.serial == ty.serial)
}

fn find_old_position(attribute: &Attribute, old_attributes: &[Attribute]) -> Option<usize> {
    old_attributes.iter().position(|old_attribute| old_attribute.serial == attribute.serial)
}

/// The table for `ty`, without its adjacency indexes.
fn migrate_vertices(snapshot: &Snapshot, ty: &Arc<VertexType>) -> VertexTable {
    let Some(old_table) = find_surviving_table(snapshot, ty) else {
        return VertexTable::new(Arc::clone(ty), snapshot.layout);
    };
    let migrate_column = |attribute| match find_old_position(attribute, &old_table.ty.attributes) {
        Some(position) => old_table.columns[position].clone(),
        None => CowBlockArray::new(snapshot.layout),
    };
    let mut table = old_table.clone();
    table.ty = Arc::clone(ty);
    table.columns = ty.attributes.iter().map(migrate_column).collect();
    table.adjacencies.clear();
    table
}

fn migrate_edges(old_adjacency: &Adjacency, old_type: &EdgeType, ty: &EdgeType) -> Adjacency {
    let mut adjacency = old_adjacency.clone();
    if old_type.attributes != ty.attributes {
        adjacency.merge_delta();
        adjacency.version = next_version();
        for (block_index, block) in old_adjacency.blocks() {
            let migrate_column = |attribute| match find_old_position(attribute, &old_type.attributes) {
                Some(position) => block.columns[position].clone(),
                None => Column::repeat(&attribute.default, block.targets.len()).into(),
            };
            let (offsets, targets) = (block.offsets.clone(), block.targets.clone());
            let columns = ty.attributes.iter().map(migrate_column).collect();
            adjacency.blocks.set_block(block_index, Some(EdgeBlock { offsets, targets, columns }));
        }
    }
    adjacency
}
