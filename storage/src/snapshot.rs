//! One immutable state of the whole database.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::block_array::BlockLayout;
use crate::change::CatalogKey;
use crate::{
    Adjacency, AdjacencyKey, EdgeId, Error, ErrorKind, Result, Schema, Value, VertexId, VertexTable, VertexType,
    VertexTypeId,
};

/// The schema, the data and the catalog entries as of one commit. A clone shares all of them.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(crate) layout: BlockLayout,
    pub(crate) schema: Arc<Schema>,
    /// Indexed by vertex type id.
    pub(crate) tables: Vec<Option<Arc<VertexTable>>>,
    pub(crate) catalog_entries: Arc<BTreeMap<CatalogKey, Arc<str>>>,
}

impl Snapshot {
    pub(crate) fn new(layout: BlockLayout) -> Self {
        Self { layout, schema: Arc::default(), tables: Vec::new(), catalog_entries: Arc::default() }
    }

    /// The sizes of blocks and partitions.
    pub fn layout(&self) -> BlockLayout {
        self.layout
    }

    /// The schema. The pointer changes whenever the schema does.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The catalog entries. The pointer changes whenever an entry does.
    pub fn catalog_entries(&self) -> &Arc<BTreeMap<CatalogKey, Arc<str>>> {
        &self.catalog_entries
    }

    /// The vertices of one type.
    #[inline]
    pub fn get_table(&self, vertex_type: VertexTypeId) -> &VertexTable {
        self.find_table(vertex_type).expect("the type belongs to this snapshot")
    }

    /// As [`Snapshot::get_table`]; `None` for the type of an unset vertex.
    #[inline]
    pub fn find_table(&self, vertex_type: VertexTypeId) -> Option<&VertexTable> {
        self.tables.get(vertex_type.index())?.as_deref()
    }

    pub(crate) fn get_table_mut(&mut self, vertex_type: VertexTypeId) -> &mut VertexTable {
        Arc::make_mut(self.tables[vertex_type.index()].as_mut().expect("the type belongs to this snapshot"))
    }

    /// The adjacency index for `adjacency_key`, which the schema must declare.
    pub fn get_adjacency(&self, adjacency_key: AdjacencyKey) -> &Adjacency {
        &self.get_table(adjacency_key.source).adjacencies[&adjacency_key]
    }

    /// The number of edges in one adjacency index. An undirected edge within one vertex type counts once.
    pub fn count_edges(&self, adjacency_key: AdjacencyKey) -> u64 {
        let (entry_count, ascending_entry_count) = self.get_adjacency(adjacency_key).get_entry_counts();
        if adjacency_key == adjacency_key.mirror() { ascending_entry_count } else { entry_count }
    }

    /// Whether no adjacency index has an unmerged delta.
    pub(crate) fn has_no_delta(&self) -> bool {
        self.tables
            .iter()
            .flatten()
            .flat_map(|table| table.adjacencies.values())
            .all(|adjacency| adjacency.delta.is_none())
    }

    pub(crate) fn merge_deltas(&mut self) {
        let tables = self.tables.iter_mut().flatten();
        tables.for_each(|table| Arc::make_mut(table).adjacencies.values_mut().for_each(Adjacency::merge_delta));
    }

    /// The vertex of type `ty` whose primary id parses from `id`. Fails if there is none.
    pub fn find_vertex(&self, ty: &VertexType, id: &str) -> Result<VertexId> {
        ty.parse_id(id).ok().and_then(|id| self.get_table(ty.id).find(&id)).ok_or_else(|| {
            let message = format!("'{id}' is not a valid vertex id for vertex type = {}", ty.name);
            Error::new(ErrorKind::UnknownVertex, message)
        })
    }

    /// The primary id of `vertex`; [`Value::Null`] if it is unset.
    pub fn get_primary_id(&self, vertex: VertexId) -> Value {
        self.find_table(vertex.vertex_type()).map_or(Value::Null, |table| table.get_id(vertex.slot()))
    }

    /// Displays the primary id of `vertex`; `UNKNOWN` if it is unset.
    pub fn display_id(&self, vertex: VertexId) -> impl std::fmt::Display + '_ {
        std::fmt::from_fn(move |f| match self.find_table(vertex.vertex_type()) {
            Some(table) => write!(f, "{}", table.ty.primary_id.ty.display_value(&table.get_id(vertex.slot()))),
            None => f.write_str("UNKNOWN"),
        })
    }

    /// Orders vertices by type name, then by primary id: an order that does not depend on how they were loaded.
    pub fn compare_by_id(&self, a: VertexId, b: VertexId) -> Ordering {
        let [table_a, table_b] = [a, b].map(|vertex| self.get_table(vertex.vertex_type()));
        table_a.ty.name.cmp(&table_b.ty.name).then_with(|| table_a.get_id(a.slot()).cmp(&table_b.get_id(b.slot())))
    }

    /// The value of the attribute at `position` of `edge`.
    pub fn get_edge_value(&self, edge: EdgeId, position: usize) -> Value {
        let neighbors =
            self.get_adjacency(edge.adjacency_key).get_neighbors(edge.from).expect("the edge belongs to this snapshot");
        neighbors.block.get_column(position).get(edge.position as usize)
    }

    /// The edges in the list of the vertex in `slot`.
    pub fn get_edges(&self, adjacency_key: AdjacencyKey, slot: u32) -> impl Iterator<Item = EdgeId> {
        self.get_adjacency(adjacency_key).get_neighbors(slot).into_iter().flat_map(move |neighbors| {
            let targets = neighbors.targets().iter().zip(neighbors.range);
            targets.map(move |(&to, position)| EdgeId { adjacency_key, from: slot, to, position: position as u32 })
        })
    }

    /// The edges from the vertex in slot `from` to the vertex in slot `to`.
    pub fn get_edges_between(
        &self,
        adjacency_key: AdjacencyKey,
        from: u32,
        to: u32,
    ) -> impl Iterator<Item = EdgeId> + use<> {
        let positions = self
            .get_adjacency(adjacency_key)
            .get_neighbors(from)
            .map_or(0..0, |neighbors| neighbors.find_target_positions(to));
        positions.map(move |position| EdgeId { adjacency_key, from, to, position: position as u32 })
    }

    /// The same edge, as seen from its other endpoint.
    pub fn mirror_edge(&self, edge: EdgeId) -> EdgeId {
        let find_first_parallel = |adjacency_key, from, to| {
            let neighbors =
                self.get_adjacency(adjacency_key).get_neighbors(from).expect("both endpoints store an edge");
            neighbors.find_target_positions(to).start as u32
        };
        // Parallel edges have the same order at both endpoints.
        let rank = edge.position - find_first_parallel(edge.adjacency_key, edge.from, edge.to);
        let adjacency_key = edge.adjacency_key.mirror();
        EdgeId {
            adjacency_key,
            from: edge.to,
            to: edge.from,
            position: find_first_parallel(adjacency_key, edge.to, edge.from) + rank,
        }
    }
}
