//! Converts the tokens of a batch to typed columns of vertices or edges.

use std::collections::BTreeMap;

use itertools::{Either, Itertools};
use oncilla_exec::{ElementType, MutationBuffer, UpsertBatch};
use oncilla_functions::{Mutation, VertexKey};
use oncilla_storage::{
    AttributeWrite, Column, Element, Error, Result, Schema, Scope, Snapshot, Text, Type, Value, VertexType, parse_bool,
    parse_datetime, parse_float, parse_int, parse_uint,
};

use super::destination::GraphSink;
use super::report::{FileReport, RejectReason};
use super::values::{Cell, TokenBatch, ValueSource};

/// The first error of each invalid row, by its index among the selected rows, with the index of the invalid column.
type RowErrors = BTreeMap<usize, (RejectReason, Option<usize>, Error)>;

/// Whether the types of `element_type` are the same in `read_schema` and `current_schema`.
pub(super) fn is_unchanged(element_type: ElementType, read_schema: &Schema, current_schema: &Schema) -> bool {
    let has_vertex_type = |id| current_schema.vertex_types().any(|ty| ty == read_schema.get_vertex_type(id));
    let has_edge_type = |id| current_schema.edge_types().any(|ty| ty == read_schema.get_edge_type(id));
    element_type.get_id_types().into_iter().all(has_vertex_type)
        && !matches!(element_type, ElementType::Edges(adjacency_key)
            if !has_edge_type(adjacency_key.edge_direction.edge_type))
}

/// Parses one column of `rows`. `parse_fallback` parses or rejects each field that the fast path cannot parse.
fn parse_column(
    source: &ValueSource,
    ty: &Type,
    batch: &TokenBatch<'_>,
    rows: &[u32],
    is_id: bool,
    mut parse_fallback: impl FnMut(usize, usize) -> Value,
) -> Column {
    fn parse_cells<T: Element>(
        cells: &[Cell<'_>],
        rows: &[u32],
        parse_text: impl Fn(&str) -> Option<T>,
        mut parse_fallback: impl FnMut(usize, usize) -> Value,
    ) -> Column {
        let parse_fast = |row: u32| match &cells[row as usize] {
            Cell::Text(text) => parse_text(text),
            Cell::Number(text) => parse_text(text),
            _ => None,
        };
        rows.iter()
            .enumerate()
            .map(|(index, &row)| parse_fast(row).unwrap_or_else(|| parse_fallback(index, row as usize).to()))
            .collect()
    }
    // With a decimal comma, a period is the thousands separator.
    let has_fast_path = is_id || batch.locale_format.decimal_mark != Some(',') || !ty.is_numeric();
    match (if has_fast_path { source } else { &ValueSource::Skip }, ty) {
        (ValueSource::Token(token), Type::Int) => {
            parse_cells(batch.get_column(*token), rows, parse_int, parse_fallback)
        }
        (ValueSource::Token(token), Type::UInt) => {
            parse_cells(batch.get_column(*token), rows, parse_uint, parse_fallback)
        }
        (ValueSource::Token(token), Type::Float) => {
            parse_cells(batch.get_column(*token), rows, parse_float::<f32>, parse_fallback)
        }
        (ValueSource::Token(token), Type::Double) => {
            parse_cells(batch.get_column(*token), rows, parse_float::<f64>, parse_fallback)
        }
        (ValueSource::Token(token), Type::Bool) => {
            parse_cells(batch.get_column(*token), rows, parse_bool, parse_fallback)
        }
        (ValueSource::Token(token), Type::DateTime) if batch.locale_format.date_order.is_none() => {
            parse_cells(batch.get_column(*token), rows, parse_datetime, parse_fallback)
        }
        (ValueSource::Token(token), Type::Str) => parse_cells(
            batch.get_column(*token),
            rows,
            |text| (!text.is_empty()).then(|| Text::from(text)),
            parse_fallback,
        ),
        _ => Column::from_values(ty, rows.iter().enumerate().map(|(index, &row)| parse_fallback(index, row as usize))),
    }
}

fn parse_ids(
    source: &ValueSource,
    ty: &VertexType,
    batch: &TokenBatch<'_>,
    rows: &[u32],
    errors: &mut RowErrors,
) -> Column {
    let composite_source = ValueSource::Parts(vec![source.clone()]);
    parse_column(
        if ty.is_composite() { &composite_source } else { source },
        &ty.primary_id.ty,
        batch,
        rows,
        true,
        |index, row| {
            let mut id_strings = Vec::new();
            source
                .collect_id_strings(batch, row, &mut id_strings)
                .and_then(|()| VertexKey::parse(ty, &id_strings))
                .map(|key| key.id)
                .unwrap_or_else(|error| {
                    errors.entry(index).or_insert((
                        if id_strings == [""] { RejectReason::NoIdFound } else { RejectReason::InvalidPrimaryId },
                        source.find_field_index(),
                        error,
                    ));
                    Value::Null
                })
        },
    )
}

impl GraphSink {
    /// Builds the vertices or edges of `rows`, with one batch for each combination of endpoint types.
    pub(super) fn build_upserts(
        &self,
        scope: Scope<'_>,
        batch: &TokenBatch<'_>,
        rows: &[u32],
        report: &mut FileReport,
    ) -> Vec<UpsertBatch> {
        let mut upsert_batches = Vec::new();
        let has_static_types = self.endpoints.iter().all(|endpoint| endpoint.ty.is_ok());
        let rows_by_type = match rows {
            [] => Vec::new(),
            [first_row, ..] if has_static_types => {
                vec![(self.resolve_element_types(scope, batch, *first_row as usize), rows.to_vec())]
            }
            _ => {
                let groups = rows.iter().copied().into_group_map_by(|&row| {
                    self.resolve_element_types(scope, batch, row as usize).map_err(|error| error.to_string())
                });
                groups.into_iter().sorted().map(|(types, rows)| (types.map_err(Error::invalid), rows)).collect()
            }
        };
        for (element_types, rows) in rows_by_type {
            let mut errors = RowErrors::new();
            match element_types {
                Ok(element_types) => upsert_batches.extend(element_types.into_iter().map(|element_type| {
                    self.build_upsert_batch(element_type, scope.schema, batch, &rows, &mut errors)
                })),
                Err(error) => errors.extend(
                    (0..rows.len()).map(|index| (index, (RejectReason::InvalidPrimaryId, None, error.clone()))),
                ),
            }
            report.get_type_counts_mut(&self.type_name, self.edge_direction.is_some()).valid_count +=
                (rows.len() - errors.len()) as u64;
            for (index, (reason, slot, error)) in errors {
                *report
                    .get_type_counts_mut(&self.type_name, self.edge_direction.is_some())
                    .rejected_counts
                    .entry(reason)
                    .or_default() += 1;
                let column = slot.and_then(|slot| batch.field_names.get(slot)).map(String::as_str);
                report.record_error(batch.line_numbers[rows[index] as usize], column, || error.to_string());
            }
        }
        upsert_batches
    }

    /// Returns one element type, unless a deletion omits the target type.
    fn resolve_element_types(&self, scope: Scope<'_>, batch: &TokenBatch<'_>, row: usize) -> Result<Vec<ElementType>> {
        let resolve_type = |endpoint: &super::destination::Endpoint| {
            endpoint.ty.or_else(|name| {
                Ok(scope.get_vertex_type(batch.get_column(name)[row].get_text()?.unwrap_or_default().trim())?.id)
            })
        };
        Ok(match (self.edge_direction, &self.endpoints.iter().map(resolve_type).collect::<Result<Vec<_>>>()?[..]) {
            (Some(edge_direction), &[source, target]) => {
                vec![ElementType::Edges(scope.get_adjacency_key(source, edge_direction, target)?)]
            }
            (Some(edge_direction), types) => scope
                .adjacency_keys(edge_direction)
                .filter(|adjacency_key| adjacency_key.source == types[0])
                .map(ElementType::Edges)
                .collect(),
            (None, types) => vec![ElementType::Vertices(types[0])],
        })
    }

    fn build_upsert_batch(
        &self,
        element_type: ElementType,
        schema: &Schema,
        batch: &TokenBatch<'_>,
        rows: &[u32],
        errors: &mut RowErrors,
    ) -> UpsertBatch {
        let endpoints = self.endpoints.iter().zip(element_type.get_id_types());
        let ids = endpoints
            .map(|(endpoint, ty)| parse_ids(&endpoint.id, schema.get_vertex_type(ty), batch, rows, errors))
            .collect();
        let mut parse_attribute = |attribute_index: usize, source: &ValueSource| {
            let (attribute, mut presence_mask) = (&element_type.get_attributes(schema)[attribute_index], None);
            let values = parse_column(source, &attribute.ty, batch, rows, false, |index, row| {
                let value = source.evaluate(&attribute.ty, batch, row);
                let value = value.map_err(|error| error.with_context(format_args!("Attribute '{}'", attribute.name)));
                let checked_value = value
                    .and_then(|value| value.iter().try_for_each(|item| attribute.check_value(item)).map(|()| value));
                let value = checked_value.unwrap_or_else(|error| {
                    errors.entry(index).or_insert((RejectReason::InvalidAttribute, source.find_field_index(), error));
                    None
                });
                value.unwrap_or_else(|| {
                    presence_mask.get_or_insert_with(|| vec![true; rows.len()])[index] = false;
                    attribute.default.clone()
                })
            });
            (values, presence_mask)
        };
        let discriminators = self
            .discriminators
            .iter()
            .enumerate()
            .map(|(attribute_index, source)| parse_attribute(attribute_index, source).0)
            .collect();
        let writes = self.attributes.iter().map(|(attribute_index, op, source)| {
            let (values, presence_mask) = parse_attribute(*attribute_index, source);
            AttributeWrite { position: *attribute_index, op: *op, values, present: presence_mask }
        });
        let mut upsert_batch = UpsertBatch { element_type, ids, discriminators, writes: writes.collect() };
        if !errors.is_empty() {
            upsert_batch.retain(|_, index| !errors.contains_key(&index));
        }
        upsert_batch
    }
}

/// Deletes the vertices of `rows`, or the edges that match the endpoints and discriminators in `rows`.
pub(super) fn delete_elements(rows: &UpsertBatch, snapshot: &Snapshot, mutations: &mut MutationBuffer) {
    let vertices = rows.find_vertices(snapshot);
    let mut delete_element = |element| mutations.add(Mutation::Delete(element), snapshot);
    for row in 0..rows.row_count() {
        let Some(vertex) = vertices[0][row] else { continue };
        let edges = match (rows.element_type, vertices.get(1).map(|targets| targets[row])) {
            (ElementType::Vertices(_), _) => {
                delete_element(vertex.into());
                continue;
            }
            (ElementType::Edges(adjacency_key), None) => Either::Left(snapshot.get_edges(adjacency_key, vertex.slot())),
            (ElementType::Edges(adjacency_key), Some(Some(to))) => {
                Either::Right(snapshot.get_edges_between(adjacency_key, vertex.slot(), to.slot()))
            }
            (ElementType::Edges(_), Some(None)) => continue,
        };
        edges
            .filter(|&edge| rows.matches_discriminators(row, edge, snapshot))
            .map(Value::Edge)
            .for_each(&mut delete_element);
    }
}
