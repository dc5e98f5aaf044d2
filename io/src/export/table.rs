//! The vertices of one type, or the edges between two vertex types, as a table.

use std::io::{self, Write};
use std::ops::Range;

use itertools::Itertools;
use oncilla_exec::ElementType;
use oncilla_gsql::script::find_unused_name;
use oncilla_storage::{AdjacencyKey, Column, Context, EdgeType, KeyStyle, Result, Scope, Snapshot, Type, VertexType};
use rayon::prelude::*;

use super::create_write_error;

/// A batch ends at the first vertex at which it has at least this many rows.
const BATCH_ROWS: usize = 1 << 16;

pub(crate) struct Table {
    pub(super) name: String,
    pub(super) elements: ElementType,
    pub(super) columns: Vec<(String, Type)>,
    /// The attribute index of each column, or `None` for an id column.
    attribute_indexes: Vec<Option<usize>>,
    type_name: String,
    /// The vertex type, or the two endpoint types.
    pub(super) id_types: Vec<VertexType>,
    pub(super) is_undirected: bool,
}

impl Table {
    pub(super) fn list_tables(scope: Scope<'_>) -> Vec<Self> {
        let mut tables = scope.vertex_types().map(Self::from_vertex_type).collect_vec();
        for ty in scope.edge_types() {
            let pairs = ty
                .pairs
                .iter()
                .filter(|&&(from, to)| scope.contains_vertex_type(from) && scope.contains_vertex_type(to));
            let adjacency_keys = pairs.map(|&(source, target)| AdjacencyKey {
                source,
                edge_direction: ty.get_forward_direction(),
                target,
            });
            let adjacency_keys =
                adjacency_keys.unique_by(|adjacency_key| adjacency_key.mirror().min(*adjacency_key)).collect_vec();
            tables.extend(
                adjacency_keys
                    .iter()
                    .map(|&adjacency_key| Self::from_edge_type(ty, adjacency_key, adjacency_keys.len() > 1, scope)),
            );
        }
        // Some file systems ignore case.
        for index in 0..tables.len() {
            tables[index].name = find_unused_name(&tables[index].name, |name| {
                tables[..index].iter().any(|table| table.name.eq_ignore_ascii_case(name))
            });
        }
        tables
    }

    fn from_vertex_type(ty: &VertexType) -> Self {
        let has_separate_id = ty.key_style == KeyStyle::PrimaryId;
        let attribute_columns =
            (0..ty.attributes.len()).filter(|&index| !(has_separate_id && ty.is_key(index))).collect_vec();
        let id = find_unused_name(&ty.primary_id.name, |name| {
            attribute_columns.iter().any(|&index| ty.attributes[index].name == name)
        });
        let id = has_separate_id.then(|| ((id, ty.primary_id.ty.clone()), None));
        let attribute_entries = attribute_columns
            .iter()
            .map(|&index| ((ty.attributes[index].name.clone(), ty.attributes[index].ty.clone()), Some(index)));
        let ((columns, attribute_indexes), name) = (id.into_iter().chain(attribute_entries).unzip(), ty.name.clone());
        let (elements, id_types) = (ElementType::Vertices(ty.id), vec![ty.clone()]);
        Self { type_name: name.clone(), name, elements, columns, attribute_indexes, id_types, is_undirected: false }
    }

    fn from_edge_type(ty: &EdgeType, adjacency_key: AdjacencyKey, has_multiple_pairs: bool, scope: Scope<'_>) -> Self {
        let id_types = [adjacency_key.source, adjacency_key.target]
            .map(|type_id| VertexType::clone(scope.schema.get_vertex_type(type_id)));
        let create_endpoint_column = |(name, endpoint): (&str, &VertexType)| {
            ((find_unused_name(name, |name| ty.find_attribute(name).is_some()), endpoint.primary_id.ty.clone()), None)
        };
        let attribute_entries = ty
            .attributes
            .iter()
            .enumerate()
            .map(|(index, attribute)| ((attribute.name.clone(), attribute.ty.clone()), Some(index)));
        let (columns, attribute_indexes) = ["source", "target"]
            .into_iter()
            .zip(&id_types)
            .map(create_endpoint_column)
            .chain(attribute_entries)
            .unzip();
        let name = if has_multiple_pairs {
            format!("{}_{}_{}", ty.name, id_types[0].name, id_types[1].name)
        } else {
            ty.name.clone()
        };
        let (elements, type_name) = (ElementType::Edges(adjacency_key), ty.name.clone());
        Self {
            name,
            elements,
            columns,
            attribute_indexes,
            type_name,
            id_types: id_types.into(),
            is_undirected: !ty.is_directed,
        }
    }

    pub(super) fn is_edge_table(&self) -> bool {
        self.id_types.len() == 2
    }

    /// The indexes of the columns that hold the id, the parts of a composite id, or the endpoints.
    pub(super) fn get_key_columns(&self) -> Vec<usize> {
        match &self.id_types[..] {
            [ty] if ty.key_style == KeyStyle::PrimaryKey => ty.key_positions().collect(),
            types => (0..types.len()).collect(),
        }
    }

    /// Formats `TO ... VALUES (...)`, calling `format_token` with each column index.
    pub(super) fn format_destination(&self, format_token: impl Fn(usize) -> String) -> String {
        let format_value = |(index, (_, ty)): (usize, &(String, Type))| match self.id_types.get(index) {
            Some(endpoint) if self.is_edge_table() => format!("{} {}", format_token(index), endpoint.name),
            _ if ty.is_scalar() => format_token(index),
            _ => format!("FROM_JSON({})", format_token(index)),
        };
        let kind = if self.is_edge_table() { "EDGE" } else { "VERTEX" };
        format!(
            "TO {kind} {} VALUES ({})",
            self.type_name,
            self.columns.iter().enumerate().map(format_value).join(", ")
        )
    }

    fn read_batch(&self, snapshot: &Snapshot, slots: Range<u32>) -> Vec<Column> {
        let mut columns = self.columns.iter().map(|(_, ty)| Column::empty(ty)).collect_vec();
        let source_table = snapshot.get_table(self.id_types[0].id);
        for slot in slots.filter(|&slot| source_table.is_live(slot)) {
            let ElementType::Edges(adjacency_key) = self.elements else {
                let get_value = |attribute_index: Option<usize>| {
                    attribute_index
                        .map_or_else(|| source_table.get_id(slot), |index| source_table.get_value(index, slot))
                };
                columns
                    .iter_mut()
                    .zip(&self.attribute_indexes)
                    .for_each(|(column, &attribute_index)| column.push(get_value(attribute_index)));
                continue;
            };
            let Some(edges) = snapshot.get_adjacency(adjacency_key).get_neighbors(slot) else { continue };
            // An undirected edge within one vertex type is stored at both endpoints.
            let start_index = if adjacency_key == adjacency_key.mirror() {
                edges.targets().partition_point(|&target| target < slot)
            } else {
                0
            };
            let (targets, target_table) = (&edges.targets()[start_index..], snapshot.get_table(adjacency_key.target));
            let row_count = columns[0].len() + targets.len();
            columns[0].resize(row_count, &source_table.get_id(slot));
            targets.iter().for_each(|&target| columns[1].push(target_table.get_id(target)));
            for (attribute_index, column) in columns[2..].iter_mut().enumerate() {
                edges
                    .block
                    .get_column(attribute_index)
                    .copy_to(edges.range.start + start_index..edges.range.end, column);
            }
        }
        columns
    }

    /// Runs `prepare_batch` on batches of rows in parallel, and passes the results to `consume_batch` in order.
    pub(super) fn process_batches<T: Send>(
        &self,
        snapshot: &Snapshot,
        context: &Context,
        prepare_batch: impl Fn(Vec<Column>) -> Result<T> + Sync,
        mut consume_batch: impl FnMut(T) -> io::Result<()>,
    ) -> Result<()> {
        let adjacency = if let ElementType::Edges(adjacency_key) = self.elements {
            Some(snapshot.get_adjacency(adjacency_key))
        } else {
            None
        };
        let (slot_count, mut next_slot) = (snapshot.get_table(self.id_types[0].id).slot_count(), 0);
        let ranges = std::iter::from_fn(|| {
            let (start_slot, mut row_count) = (next_slot, 0);
            while next_slot < slot_count && row_count < BATCH_ROWS {
                row_count += adjacency.map_or(1, |adjacency| adjacency.get_degree(next_slot));
                next_slot += 1;
            }
            (row_count > 0).then_some(start_slot..next_slot)
        });
        for window in &ranges.chunks(2 * rayon::current_num_threads()) {
            context.check_limits()?;
            let window = window.collect_vec();
            context.set_progress("exporting", f64::from(window[0].start) / f64::from(slot_count));
            let prepared_batches: Result<Vec<T>> =
                window.into_par_iter().map(|slots| prepare_batch(self.read_batch(snapshot, slots))).collect();
            prepared_batches?.into_iter().try_for_each(&mut consume_batch).map_err(create_write_error)?;
        }
        Ok(())
    }

    pub(super) fn write_batches(
        &self,
        snapshot: &Snapshot,
        context: &Context,
        output: &mut impl Write,
        render_batch: impl Fn(&[Column]) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        self.process_batches(snapshot, context, |columns| render_batch(&columns), |text| output.write_all(&text))
    }
}
