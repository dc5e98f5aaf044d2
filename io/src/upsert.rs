//! Upserts vertices and edges from a JSON request.

use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;

use oncilla_exec::{MutationBuffer, UpsertPrecondition};
use oncilla_functions::{Assignment, Mutation, VertexKey, parse_json_value, replace_json_nan, resolve_operation};
use oncilla_storage::{
    Attribute, Context, EdgeTypeDirection, Error, Result, Scope, Snapshot, Store, Value, VertexType, VertexTypeId,
    WriteOp, bail_invalid,
};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value as Json;

/// The result of an upsert.
#[derive(Debug, Default)]
pub struct UpsertReport {
    /// The number of vertices that were written.
    pub accepted_vertex_count: usize,
    /// The number of edges that were written.
    pub accepted_edge_count: usize,
    /// The type and id of each vertex that failed the precondition [`UpsertPrecondition::vertex_must_exist`].
    pub skipped_vertices: Vec<(String, String)>,
    /// The number of edges that failed the precondition [`UpsertPrecondition::endpoints_must_exist`].
    pub skipped_edge_count: usize,
    /// The type and id of each missing endpoint of the skipped edges.
    pub missing_endpoints: Vec<(String, String)>,
}

/// The entries of an object, in order. A key repeats for parallel edges.
struct OrderedEntries<T>(Vec<(String, T)>);

type Attributes = OrderedEntries<AttributeUpdate>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an attribute written as {\"value\": ...}")]
struct AttributeUpdate {
    value: Json,
    op: Option<String>,
}

/// Edge attributes by source type, source id, edge type, target type and target id.
type Edges = OrderedEntries<OrderedEntries<OrderedEntries<OrderedEntries<OrderedEntries<Attributes>>>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"vertices\" or \"edges\"")]
struct UpsertRequestBody {
    vertices: Option<OrderedEntries<OrderedEntries<Attributes>>>,
    edges: Option<Edges>,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrderedEntries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EntriesVisitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for EntriesVisitor<T> {
            type Value = OrderedEntries<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(OrderedEntries)
            }
        }
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

/// Converts a request to mutations.
struct UpsertBuilder<'a> {
    snapshot: &'a Snapshot,
    scope: Scope<'a>,
    precondition: UpsertPrecondition,
    /// The vertices of the request, if an edge may depend on them.
    added_vertices: BTreeSet<(VertexTypeId, Value)>,
    mutations: MutationBuffer,
    report: UpsertReport,
}

/// Writes the vertices and edges of `{"vertices": ..., "edges": ...}` in one transaction of `store`.
pub fn upsert_json(
    store: &Store,
    graph: &str,
    json: &[u8],
    precondition: UpsertPrecondition,
    context: &Context,
) -> Result<UpsertReport> {
    let request: UpsertRequestBody =
        serde_json::from_slice(&replace_json_nan(json)).map_err(oncilla_functions::malformed_json_error)?;
    let mut transaction = store.begin_transaction(context)?;
    let snapshot = std::sync::Arc::clone(transaction.snapshot());
    let (scope, added_vertices) = (snapshot.schema().get_graph(graph)?, BTreeSet::new());
    let mut builder = UpsertBuilder {
        snapshot: &snapshot,
        scope,
        precondition,
        added_vertices,
        mutations: MutationBuffer::default(),
        report: UpsertReport::default(),
    };
    for (name, vertices) in request.vertices.into_iter().flat_map(|entries| entries.0) {
        let ty = scope.get_vertex_type(&name)?;
        vertices.0.into_iter().try_for_each(|(id, attributes)| builder.add_vertex(ty, &id, attributes))?;
        context.check_limits()?;
    }
    for (name, sources) in request.edges.into_iter().flat_map(|entries| entries.0) {
        let ty = scope.get_vertex_type(&name)?;
        sources
            .0
            .into_iter()
            .try_for_each(|(id, edges)| builder.add_outgoing_edges(&VertexKey::parse(ty, &[id])?, edges))?;
        context.check_limits()?;
    }
    builder.mutations.apply(&mut transaction)?;
    transaction.commit().map(|_| builder.report)
}

impl UpsertBuilder<'_> {
    fn is_stored(&self, vertex: &VertexKey) -> bool {
        self.snapshot.get_table(vertex.vertex_type).find(&vertex.id).is_some()
    }

    fn format_vertex_key(&self, vertex: &VertexKey) -> (String, String) {
        let ty = self.scope.schema.get_vertex_type(vertex.vertex_type);
        (ty.name.clone(), ty.primary_id.ty.display_value(&vertex.id).to_string())
    }

    fn add_vertex(&mut self, ty: &VertexType, id: &str, attributes: Attributes) -> Result<()> {
        let vertex = VertexKey::parse(ty, &[id])?;
        // Clients repeat the id among the attributes.
        let is_id = |name: &str| ty.find_attribute(name).map_or(name == ty.primary_id.name, |index| ty.is_key(index));
        let (id_attributes, other_attributes): (Vec<_>, Vec<_>) =
            attributes.0.into_iter().partition(|(name, _)| is_id(name));
        id_attributes
            .iter()
            .try_for_each(|(name, update)| self.check_id_attribute(ty, &vertex, name, &update.value))?;
        let values = self
            .build_assignments(other_attributes.into_iter(), &ty.attributes, |name| ty.get_attribute_position(name))?;
        if self.precondition.vertex_must_exist.is_some_and(|must_exist| must_exist != self.is_stored(&vertex)) {
            self.report.skipped_vertices.push(self.format_vertex_key(&vertex));
            return Ok(());
        }
        if self.precondition.endpoints_must_exist != [false; 2] {
            self.added_vertices.insert((ty.id, vertex.id.clone()));
        }
        self.report.accepted_vertex_count += 1;
        self.mutations.add(Mutation::UpsertVertex { vertex, values }, self.snapshot);
        Ok(())
    }

    /// A key attribute cannot be written, so a value that differs from the id would be lost.
    fn check_id_attribute(&self, ty: &VertexType, vertex: &VertexKey, name: &str, json: &Json) -> Result<()> {
        let (expected, key_type) =
            match ty.key.iter().position(|key_name| key_name == name).filter(|_| ty.is_composite()) {
                Some(index) => (
                    ty.split_id(vertex.id.as_str())?.swap_remove(index),
                    &ty.attributes[ty.get_attribute_position(name)?].ty,
                ),
                None => (vertex.id.clone(), &ty.primary_id.ty),
            };
        if !parse_json_value(json, key_type, self.snapshot, self.scope)
            .is_ok_and(|value| value.is_null() || value == expected)
        {
            let (_, id) = self.format_vertex_key(vertex);
            bail_invalid!(
                "Attribute '{name}' is part of the key, and its value {:.80} differs from the id '{id}'.",
                json.to_string()
            );
        }
        Ok(())
    }

    fn add_outgoing_edges(
        &mut self,
        source: &VertexKey,
        edges: OrderedEntries<OrderedEntries<OrderedEntries<Attributes>>>,
    ) -> Result<()> {
        for (name, targets_by_type) in edges.0 {
            let edge_direction = self.scope.get_edge(&name)?;
            for (name, targets) in targets_by_type.0 {
                let ty = self.scope.get_vertex_type(&name)?;
                self.scope.get_adjacency_key(source.vertex_type, edge_direction, ty.id)?;
                for (id, attributes) in targets.0 {
                    self.add_edge(edge_direction, [source.clone(), VertexKey::parse(ty, &[id])?], attributes)?;
                }
            }
        }
        Ok(())
    }

    fn add_edge(
        &mut self,
        edge_direction: EdgeTypeDirection,
        endpoints: [VertexKey; 2],
        attributes: Attributes,
    ) -> Result<()> {
        let ty = self.scope.schema.get_edge_type(edge_direction.edge_type);
        let mut values =
            self.build_assignments(attributes.0.into_iter(), &ty.attributes, |name| ty.get_attribute_position(name))?;
        let get_discriminator = |(attribute_index, attribute): (usize, &Attribute)| match values
            .iter()
            .find(|assignment| assignment.position == attribute_index)
        {
            Some(provided_assignment) => Ok(provided_assignment.value.clone()),
            None => bail_invalid!("An edge of type '{}' needs its discriminator '{}'.", ty.name, attribute.name),
        };
        let discriminators =
            ty.attributes[..ty.discriminator_count].iter().enumerate().map(get_discriminator).collect::<Result<_>>()?;
        values.retain(|assignment| assignment.position >= ty.discriminator_count);
        let is_missing = |endpoint: &VertexKey| {
            !self.is_stored(endpoint) && !self.added_vertices.contains(&(endpoint.vertex_type, endpoint.id.clone()))
        };
        let required_endpoints = if ty.is_directed {
            self.precondition.endpoints_must_exist
        } else {
            [self.precondition.endpoints_must_exist.contains(&true); 2]
        };
        let missing_endpoints = endpoints
            .iter()
            .zip(required_endpoints)
            .filter(|&(endpoint, is_required)| is_required && is_missing(endpoint));
        match missing_endpoints.map(|(endpoint, _)| self.format_vertex_key(endpoint)).collect::<Vec<_>>() {
            missing_keys if missing_keys.is_empty() => {
                self.report.accepted_edge_count += 1;
                self.mutations.add(
                    Mutation::UpsertEdge { edge_direction, endpoints: Box::new(endpoints), discriminators, values },
                    self.snapshot,
                );
            }
            missing_keys => {
                self.report.skipped_edge_count += 1;
                self.report.missing_endpoints.extend(missing_keys);
            }
        }
        Ok(())
    }

    fn build_assignments(
        &self,
        updates: impl Iterator<Item = (String, AttributeUpdate)>,
        attributes: &[Attribute],
        find_index: impl Fn(&str) -> Result<usize>,
    ) -> Result<Vec<Assignment>> {
        let build_assignment = |(name, update): (String, AttributeUpdate)| {
            let attribute_index = find_index(&name)?;
            let value = parse_json_value(&update.value, &attributes[attribute_index].ty, self.snapshot, self.scope);
            let value = value.map_err(|error| error.with_context(format_args!("Attribute '{name}'")))?;
            let op = update.op.as_deref().map_or(Ok(WriteOp::Set), parse_operation)?;
            if value.is_null() {
                return Ok(None);
            }
            attributes[attribute_index].check_value(&value)?;
            Ok(Some(Assignment {
                position: attribute_index,
                op: resolve_operation(op, &attributes[attribute_index])?,
                value,
            }))
        };
        updates.filter_map(|entry| build_assignment(entry).transpose()).collect()
    }
}

fn parse_operation(name: &str) -> Result<WriteOp> {
    Ok(match name.to_lowercase().as_str() {
        "overwrite" | "=" | "" => WriteOp::Set,
        "add" | "+" => WriteOp::Add,
        "and" | "&" => WriteOp::And,
        "or" | "|" => WriteOp::Or,
        "max" | ">" => WriteOp::Max,
        "min" | "<" => WriteOp::Min,
        "ignore_if_exists" | "~" => WriteOp::IgnoreIfExists,
        _ => {
            return Err(Error::invalid(format!(
                "'{name}' is not an operation. Use add, and, or, max, min or ignore_if_exists."
            )));
        }
    })
}
