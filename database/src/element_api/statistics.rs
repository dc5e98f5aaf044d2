//! Graph statistics: vertex and edge counts, and attribute summaries.

use itertools::Itertools;
use oncilla_functions::to_json;
use oncilla_storage::{
    AdjacencyKey, Attribute, Context, EdgeTypeDirection, Result, Scope, Snapshot, Type, Value, VertexType,
};
use serde_json::{Map, Value as Json, json};

use super::EdgeRange;

/// The number of values between two cancellation checks.
const VALUES_PER_CHECK: u64 = 1 << 16;

/// The edges of one name within a range.
#[derive(Debug)]
pub struct EdgeGroup<'a> {
    /// The name of the edge type, or its reverse name.
    pub name: &'a str,
    edge_direction: EdgeTypeDirection,
    adjacency_keys: Vec<AdjacencyKey>,
}

impl EdgeRange {
    /// Returns a group for each edge name in the range. Ids and discriminators are ignored.
    pub fn group_by_edge_name<'a>(&self, scope: Scope<'a>) -> Result<Vec<EdgeGroup<'a>>> {
        let adjacency_keys = self.list_adjacency_keys(scope)?;
        let create_group = |(name, edge_direction)| {
            // An undirected edge between two vertex types is stored in the adjacency indexes of both.
            let matching_keys =
                adjacency_keys.iter().copied().filter(|adjacency_key| adjacency_key.edge_direction == edge_direction);
            EdgeGroup {
                name,
                edge_direction,
                adjacency_keys: matching_keys
                    .unique_by(|adjacency_key| adjacency_key.mirror().min(*adjacency_key))
                    .collect(),
            }
        };
        let is_requested =
            |(name, _): &(&str, _)| self.edge_type.as_ref().is_none_or(|requested_name| requested_name == name);
        Ok(scope.edge_names().filter(is_requested).map(create_group).collect())
    }
}

impl EdgeGroup<'_> {
    /// Whether the edge type connects no pair of vertex types in the range.
    pub fn has_no_endpoint_pairs(&self) -> bool {
        self.adjacency_keys.is_empty()
    }

    /// The number of edges.
    pub fn count_edges(&self, snapshot: &Snapshot) -> u64 {
        self.adjacency_keys.iter().map(|&adjacency_key| snapshot.count_edges(adjacency_key)).sum()
    }

    /// Like [`compute_vertex_statistics`], for the edges of the group.
    pub fn compute_statistics(&self, snapshot: &Snapshot, context: &Context) -> Result<Map<String, Json>> {
        let iterate_edges = || {
            self.adjacency_keys.iter().flat_map(|&adjacency_key| {
                let stored_edges = (0..snapshot.get_table(adjacency_key.source).slot_count())
                    .flat_map(move |slot| snapshot.get_edges(adjacency_key, slot));
                stored_edges.filter(move |edge| adjacency_key != adjacency_key.mirror() || edge.from <= edge.to)
            })
        };
        let attributes = &snapshot.schema().get_edge_type(self.edge_direction.edge_type).attributes;
        summarize_attributes(attributes, snapshot, context, |index| {
            iterate_edges().map(move |edge| snapshot.get_edge_value(edge, index))
        })
    }
}

/// Computes `MIN`, `MAX` and `AVG` for each numeric or DATETIME attribute of `ty`, and the counts of `TRUE` and `FALSE`
/// for each BOOL. The result is empty if `ty` has no vertices.
pub fn compute_vertex_statistics(snapshot: &Snapshot, ty: &VertexType, context: &Context) -> Result<Map<String, Json>> {
    let table = snapshot.get_table(ty.id);
    let iterate_values = |index| {
        (0..table.slot_count()).filter(|&slot| table.is_live(slot)).map(move |slot| table.get_value(index, slot))
    };
    summarize_attributes(&ty.attributes, snapshot, context, iterate_values)
}

fn summarize_attributes<I: Iterator<Item = Value>>(
    attributes: &[Attribute],
    snapshot: &Snapshot,
    context: &Context,
    iterate_values: impl Fn(usize) -> I,
) -> Result<Map<String, Json>> {
    let has_summary = |ty: &Type| ty.is_numeric() || matches!(ty, Type::Bool | Type::DateTime);
    let summarized_attributes = attributes
        .iter()
        .enumerate()
        .filter(|&(index, attribute)| has_summary(&attribute.ty) && iterate_values(index).next().is_some());
    summarized_attributes
        .map(|(index, attribute)| {
            Ok((attribute.name.clone(), summarize_values(&attribute.ty, iterate_values(index), snapshot, context)?))
        })
        .collect()
}

fn summarize_values(
    ty: &Type,
    values: impl Iterator<Item = Value>,
    snapshot: &Snapshot,
    context: &Context,
) -> Result<Json> {
    let (mut value_count, mut sum, mut min, mut max) = (0u64, 0.0, ty.get_default_value(), ty.get_default_value());
    for value in values {
        if value_count % VALUES_PER_CHECK == 0 {
            context.check_limits()?;
        }
        sum += match value {
            Value::Bool(boolean) => f64::from(boolean),
            Value::Int(number) => number as f64,
            Value::UInt(number) => number as f64,
            Value::Float(number) => number.into(),
            _ => value.to(),
        };
        if value_count == 0 || value < min {
            min = value.clone();
        }
        if value_count == 0 || value > max {
            max = value;
        }
        value_count += 1;
    }
    let mean = sum / value_count as f64;
    let mean = match ty {
        Type::Bool => return Ok(json!({"TRUE": sum as u64, "FALSE": value_count - sum as u64})),
        Type::DateTime => to_json(snapshot, ty, &Value::Int(mean as i64)),
        _ => to_json(snapshot, &Type::Double, &mean.into()),
    };
    Ok(json!({"MIN": to_json(snapshot, ty, &min), "MAX": to_json(snapshot, ty, &max), "AVG": mean}))
}
