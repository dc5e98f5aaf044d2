//! Reading and deleting vertices and edges by type and id, without a query.

pub(crate) mod paths;
pub(crate) mod statistics;

use std::sync::Arc;

use itertools::{Either, Itertools};
use oncilla_exec::{CallFrame, ExecutionContext, Items, MutationBuffer};
use oncilla_functions::{Mutation, find_common_attribute_type, write_json_with_memory_limit};
use oncilla_gsql::{SymbolTable, bind_condition};
use oncilla_plan::{Expr, Op, Output};
use oncilla_storage::{
    AdjacencyKey, Attribute, Change, Column, CompareOp, Context, Error, Result, Scope, Snapshot, Type, Value, VertexId,
};
pub use paths::{PathMode, PathSearch};
pub use statistics::{EdgeGroup, compute_vertex_statistics};

use crate::Database;

const EDGES_PER_CHECK: usize = 1 << 12;

/// A condition on a vertex or an edge.
#[derive(Clone, Debug)]
pub enum Filter {
    /// An attribute name, an operator, and a literal that is parsed as the attribute's type.
    Compare(String, CompareOp, String),
    /// A GSQL condition, in which attributes need no alias.
    Gsql(String),
}

/// The filtering, sorting, pagination and projection of a scan, applied in this order.
#[derive(Clone, Debug, Default)]
pub struct ScanOptions {
    /// The conditions that every element must satisfy.
    pub filters: Vec<Filter>,
    /// The attributes to sort by, each with whether the order is descending.
    pub sort_keys: Vec<(String, bool)>,
    /// The number of elements to skip before `limit` applies.
    pub offset: usize,
    /// The maximum number of elements.
    pub limit: Option<usize>,
    /// The attributes to output, or `None` for all.
    pub attributes: Option<Vec<String>>,
}

impl ScanOptions {
    /// The number of scanned elements after which the result cannot change.
    fn get_max_candidate_count(&self) -> usize {
        let limit = self.limit.filter(|_| self.filters.is_empty() && self.sort_keys.is_empty());
        limit.map_or(usize::MAX, |limit| limit.saturating_add(self.offset))
    }
}

/// Selects edges by type and endpoints. A field that is `None` matches any value.
#[derive(Clone, Debug, Default)]
pub struct EdgeRange {
    /// The type of the source vertex.
    pub source_type: Option<String>,
    /// The id of the source vertex.
    pub source_id: Option<String>,
    /// The edge type, or its reverse name.
    pub edge_type: Option<String>,
    /// The type of the target vertex.
    pub target_type: Option<String>,
    /// The id of the target vertex.
    pub target_id: Option<String>,
    /// The discriminator values, joined by commas.
    pub discriminator: Option<String>,
}

/// Whether the ids of deleted vertices can be reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionMode {
    /// The ids can be reused.
    Normal,
    /// The ids are tombstoned until their type is dropped or the store is cleared.
    Permanent,
}

/// Vertices or edges of one snapshot.
#[derive(Debug)]
pub struct ElementSet {
    snapshot: Arc<Snapshot>,
    elements: Column,
    attributes: Option<Vec<String>>,
    /// The name of each type in the range.
    type_names: Vec<String>,
}

impl ElementSet {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether the set has no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Iterates over the elements as [`Value::Vertex`] or [`Value::Edge`].
    pub fn elements(&self) -> impl Iterator<Item = Value> {
        self.elements.iter()
    }

    /// Counts the elements of each scanned type, including types without elements.
    pub fn count_by_type(&self) -> Vec<(&str, usize)> {
        let schema = self.snapshot.schema();
        let get_type_name = |element: Value| match element {
            Value::Edge(edge) => schema
                .get_edge_type(edge.adjacency_key.edge_direction.edge_type)
                .get_directed_name(edge.adjacency_key.edge_direction.direction),
            vertex => &schema.get_vertex_type(vertex.to::<VertexId>().vertex_type()).name,
        };
        let counts = self.elements().map(get_type_name).counts();
        self.type_names.iter().map(|name| (name.as_str(), counts.get(name.as_str()).copied().unwrap_or(0))).collect()
    }

    /// Appends the elements to `output` as a JSON array. Fails if that exceeds the memory limit.
    pub fn write_json(&self, output: &mut Vec<u8>) -> Result<()> {
        let is_selected = |name: &str| {
            self.attributes
                .as_ref()
                .is_none_or(|selected_names| selected_names.iter().any(|candidate| candidate == name))
        };
        write_json_with_memory_limit(&self.snapshot, output, |mut writer| match &self.elements {
            Column::Vertex(vertices) => writer.write_vertices(vertices, &is_selected, &[]),
            edges => {
                let edges =
                    edges.iter().filter_map(|edge| if let Value::Edge(edge) = edge { Some(edge) } else { None });
                writer.write_delimited(b"[]", edges, |writer, edge| writer.write_edge(edge, &is_selected));
            }
        })
    }

    pub(crate) fn to_json_string(&self) -> Result<String> {
        let mut json = Vec::new();
        self.write_json(&mut json)?;
        Ok(String::from_utf8(json).expect("JSON is UTF-8"))
    }
}

/// The scanned elements, before the [`ScanOptions`] are applied.
struct Candidates<'a> {
    elements: Column,
    /// The element type.
    ty: Type,
    types: Vec<(&'a str, Vec<&'a Attribute>)>,
}

impl Database {
    /// Finds the vertices of the type `ty`, or of all types, or only the vertex `id`. Fails if `ty` or `id` is unknown.
    pub fn find_vertices(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: &str,
        ty: Option<&str>,
        id: Option<&str>,
        options: &ScanOptions,
        context: &Context,
    ) -> Result<ElementSet> {
        let context = &self.authorize(context, graph)?;
        let scope = snapshot.schema().get_graph(graph)?;
        let types = ty.map_or_else(
            || Ok(scope.vertex_types().collect()),
            |name| scope.get_vertex_type(name).map(|ty| vec![ty]),
        )?;
        let elements = match id {
            Some(id) => types.iter().map(|ty| snapshot.find_vertex(ty, id)).collect::<Result<Vec<_>>>()?,
            None => {
                context.reserve_for::<VertexId>(
                    types.iter().map(|ty| snapshot.get_table(ty.id).vertex_count() as usize).sum(),
                )?;
                types.iter().map(|ty| snapshot.get_table(ty.id).vertices()).concat()
            }
        };
        let ty = Type::Vertex(types.iter().exactly_one().ok().map(|vertex_type| vertex_type.id));
        let types =
            types.into_iter().map(|ty| (&*ty.name, ty.attributes.iter().chain([&ty.primary_id]).collect())).collect();
        self.apply_scan_options(
            ExecutionContext::new(self, snapshot, graph, context),
            Candidates { elements: elements.into(), ty, types },
            options,
        )
    }

    /// Finds the outgoing and undirected edges in `range`. Fails if it names an unknown type or vertex.
    pub fn find_edges(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: &str,
        range: &EdgeRange,
        options: &ScanOptions,
        context: &Context,
    ) -> Result<ElementSet> {
        let context = &self.authorize(context, graph)?;
        let scope = snapshot.schema().get_graph(graph)?;
        let adjacency_keys = range.list_adjacency_keys(scope)?;
        let find_endpoint = |ty: &Option<String>, id: &Option<String>| {
            ty.as_ref()
                .zip(id.as_ref())
                .map(|(ty, id)| snapshot.find_vertex(scope.get_vertex_type(ty)?, id))
                .transpose()
        };
        let (source, target) = (
            find_endpoint(&range.source_type, &range.source_id)?,
            find_endpoint(&range.target_type, &range.target_id)?,
        );
        let (mut edges, max_count) = (Vec::new(), options.get_max_candidate_count());
        for &adjacency_key in &adjacency_keys {
            let ty = scope.schema.get_edge_type(adjacency_key.edge_direction.edge_type);
            let format_discriminators = |edge| {
                (0..ty.discriminator_count)
                    .map(|index| {
                        ty.attributes[index].ty.display_value(&snapshot.get_edge_value(edge, index)).to_string()
                    })
                    .join(",")
            };
            let has_requested_discriminators = |&edge: &_| {
                range
                    .discriminator
                    .as_ref()
                    .is_none_or(|requested_discriminators| *requested_discriminators == format_discriminators(edge))
            };
            let slots = source.map_or(0..snapshot.get_table(adjacency_key.source).slot_count(), |vertex| {
                vertex.slot()..vertex.slot() + 1
            });
            let incident_edges = slots.flat_map(|slot| match target {
                Some(target) => Either::Left(snapshot.get_edges_between(adjacency_key, slot, target.slot())),
                None => Either::Right(snapshot.get_edges(adjacency_key, slot)),
            });
            for (edge_index, edge) in incident_edges.enumerate() {
                if edges.len() == max_count {
                    break;
                }
                if edge_index % EDGES_PER_CHECK == 0 {
                    context.check_limits()?;
                }
                if edges.len() == edges.capacity() {
                    context.reserve_for::<Value>(2 * edges.len())?;
                }
                edges.extend(Some(edge).filter(has_requested_discriminators).map(Value::Edge));
            }
        }
        let requested_type = range.edge_type.as_deref().and_then(|name| scope.find_edge(name));
        let types = requested_type
            .into_iter()
            .chain(adjacency_keys.iter().map(|adjacency_key| adjacency_key.edge_direction))
            .unique()
            .map(|edge_direction| {
                let ty = scope.schema.get_edge_type(edge_direction.edge_type);
                (ty.get_directed_name(edge_direction.direction), ty.attributes.iter().collect())
            });
        // Clients expect a count for every edge type of the graph, even one that cannot have this source type.
        let other_types = scope.edge_names().filter(|_| requested_type.is_none()).map(|(name, _)| (name, Vec::new()));
        let types = types.chain(other_types).unique_by(|&(name, _)| name);
        self.apply_scan_options(
            ExecutionContext::new(self, snapshot, graph, context),
            Candidates { elements: edges.into(), ty: Type::Edge, types: types.collect() },
            options,
        )
    }

    /// Deletes the elements that `find_elements` returns for the latest snapshot, and returns them.
    pub fn delete_elements(
        &self,
        context: &Context,
        mode: DeletionMode,
        find_elements: impl FnOnce(&Arc<Snapshot>) -> Result<ElementSet>,
    ) -> Result<ElementSet> {
        let context = &self.attach_principal(context);
        let (mut transaction, mut mutations) = (self.store().begin_transaction(context)?, MutationBuffer::default());
        let element_set = find_elements(transaction.snapshot())?;
        context.check_limits()?;
        element_set.elements().for_each(|element| mutations.add(Mutation::Delete(element), &element_set.snapshot));
        mutations.apply(&mut transaction)?;
        if let (DeletionMode::Permanent, Column::Vertex(vertices)) = (mode, &element_set.elements) {
            for same_type_vertices in vertices.chunk_by(|a, b| a.vertex_type() == b.vertex_type()) {
                let slots = same_type_vertices.iter().map(|vertex| vertex.slot()).collect();
                transaction.apply(Change::TombstoneIds { vertex_type: same_type_vertices[0].vertex_type(), slots })?;
            }
        }
        transaction.commit().map(|_| element_set)
    }

    fn apply_scan_options(
        &self,
        execution_context: ExecutionContext<'_>,
        candidates: Candidates<'_>,
        options: &ScanOptions,
    ) -> Result<ElementSet> {
        let (Candidates { elements, ty, types }, frame) = (candidates, CallFrame::new(execution_context));
        let list_attributes = || types.iter().flat_map(|(_, attributes)| attributes);
        let bind_attribute = |name: &String| {
            let attribute_types =
                list_attributes().filter(|candidate| candidate.name == *name).map(|candidate| &candidate.ty);
            let Some(common_type) = find_common_attribute_type(name, attribute_types, "Name one of them.")? else {
                let error = Error::invalid(format!("There is no attribute '{name}'."));
                return Err(error.with_suggestion(name, list_attributes().map(|candidate| &*candidate.name)));
            };
            Ok(Expr::new(
                Op::Attribute { is_required: false },
                [Expr::variable(0, ty.clone()), Expr::from_string(name)],
                common_type,
            ))
        };
        let mut input = Items { frame: &frame, outer: &[], slots: 1, slot: 0, values: Arc::new(elements) };
        for filter in &options.filters {
            input.retain(Some(&match filter {
                Filter::Gsql(text) => bind_condition(text, &SymbolTable::for_element(ty.clone()), frame.get_scope())?,
                Filter::Compare(name, op, text) => {
                    let (attribute, has_attribute) = (
                        bind_attribute(name)?,
                        Expr::new(Op::HasAttribute(name.clone()), [Expr::variable(0, ty.clone())], Type::Bool),
                    );
                    let value = Expr::constant(attribute.ty.parse(text)?, attribute.ty.clone());
                    has_attribute.and(attribute.into_comparison(*op, value))
                }
            }))?;
        }
        let order = options
            .sort_keys
            .iter()
            .map(|(name, is_descending)| Ok((bind_attribute(name)?, *is_descending)))
            .collect::<Result<_>>()?;
        let to_expr = |count: usize| Expr::from_int(count.try_into().unwrap_or(i64::MAX));
        let offset = (options.offset > 0).then(|| to_expr(options.offset));
        // As in GSQL, OFFSET applies only together with a LIMIT.
        let limit = options.limit.or(offset.as_ref().map(|_| usize::MAX)).map(to_expr);
        input.arrange(&Output { target: 0, item: 0, table: None, having: None, order, limit, offset })?;
        options.attributes.iter().flatten().try_for_each(|name| bind_attribute(name).map(drop))?;
        let (elements, type_names) =
            (Arc::unwrap_or_clone(input.values), types.iter().map(|(name, _)| (*name).to_owned()).collect());
        Ok(ElementSet {
            snapshot: Arc::clone(execution_context.snapshot),
            elements,
            attributes: options.attributes.clone(),
            type_names,
        })
    }
}

impl EdgeRange {
    /// Lists the adjacency indexes that store the range. Fails if it names a type that is not in `scope`.
    pub fn list_adjacency_keys(&self, scope: Scope<'_>) -> Result<Vec<AdjacencyKey>> {
        let resolve_type_id =
            |name: &Option<String>| name.as_ref().map(|name| scope.get_vertex_type(name).map(|ty| ty.id)).transpose();
        let (source, target) = (resolve_type_id(&self.source_type)?, resolve_type_id(&self.target_type)?);
        let edge_directions = match &self.edge_type {
            Some(name) => vec![scope.get_edge(name)?],
            None => scope.edge_names().map(|(_, edge_direction)| edge_direction).collect(),
        };
        let adjacency_keys =
            edge_directions.into_iter().flat_map(|edge_direction| scope.adjacency_keys(edge_direction));
        Ok(adjacency_keys
            .filter(|adjacency_key| {
                source.is_none_or(|ty| ty == adjacency_key.source) && target.is_none_or(|ty| ty == adjacency_key.target)
            })
            .collect())
    }
}
