//! The part of a graph that an algorithm runs on.

use std::any::Any;
use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use oncilla_storage::{
    AdjacencyKey, Column, EdgeId, EdgeTypeDirection, Result, Type, VertexId, VertexTypeId, bail_invalid, chunk_by_type,
};

use super::Csr;
use super::filter::EdgeFilter;
use super::vertex_id_map::{IdOrder, VertexIdMap};
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::view::ParallelCsr;
use crate::view_cache::{ViewCache, ViewKey};

/// The selected vertices, and the selected edges that have both endpoints among them.
#[derive(Clone)]
pub(crate) struct Subgraph<'a> {
    pub(super) call: AlgorithmContext<'a>,
    pub(crate) vertices: Arc<VertexIdMap>,
    /// The vertex types that results are reported for. Other types are included as endpoints of selected edges.
    result_types: Vec<VertexTypeId>,
    types: Vec<VertexTypeId>,
    pub(super) adjacency_keys: Vec<AdjacencyKey>,
    /// Empty if edges have no weights.
    pub(super) weight: String,
    /// The views of a subgraph that does not consist of whole types, which no other call can reuse.
    pub(super) private_views: Option<Arc<ViewCache>>,
    edge_filter: Option<Arc<EdgeFilter>>,
}

impl<'a> Subgraph<'a> {
    pub(crate) fn new(
        call: AlgorithmContext<'a>,
        types: Vec<VertexTypeId>,
        edge_directions: Vec<EdgeTypeDirection>,
        weight: &str,
    ) -> Result<Self> {
        let adjacency_keys =
            edge_directions.iter().flat_map(|&edge_direction| call.scope.adjacency_keys(edge_direction));
        let adjacency_keys = adjacency_keys
            .filter(|adjacency_key| types.contains(&adjacency_key.source) && types.contains(&adjacency_key.target))
            .collect();
        Self::from_adjacency_keys(call, types, adjacency_keys, weight)
    }

    /// The vertices of `result_types`, and the edges of `adjacency_keys` with their endpoints of any type.
    pub(crate) fn from_adjacency_keys(
        call: AlgorithmContext<'a>,
        result_types: Vec<VertexTypeId>,
        adjacency_keys: Vec<AdjacencyKey>,
        weight: &str,
    ) -> Result<Self> {
        let adjacency_keys = adjacency_keys.into_iter().sorted().dedup().collect_vec();
        let endpoint_types =
            adjacency_keys.iter().flat_map(|adjacency_key| [adjacency_key.source, adjacency_key.target]);
        let types = endpoint_types.chain(result_types.iter().copied()).sorted().dedup().collect_vec();
        let private_views = call.is_restricted().then(Arc::default);
        let vertices = if private_views.is_some() {
            let get_type_vertices = |&ty| {
                if result_types.contains(&ty) {
                    call.select_vertices(ty)
                } else {
                    Ok(call.snapshot.get_table(ty).vertices())
                }
            };
            Arc::new(VertexIdMap::new(types.iter().map(get_type_vertices).flatten_ok().collect::<Result<_>>()?)?)
        } else {
            let build_view = || VertexIdMap::from_types(call.snapshot, &types);
            call.views.get_or_build(ViewKey::from_vertex_types("vertices", &types), call.snapshot, build_view)?
        };
        let edge_filter = EdgeFilter::new(&call, &vertices, &adjacency_keys)?.map(Arc::new);
        Self { call, vertices, result_types, types, adjacency_keys, weight: String::new(), private_views, edge_filter }
            .with_weight(weight)
    }

    /// The same vertices and edges, with the attribute `weight` as their weights, or none if it is empty.
    pub(crate) fn with_weight(&self, weight: &str) -> Result<Self> {
        for adjacency_key in self.adjacency_keys.iter().filter(|_| !weight.is_empty()) {
            let ty = self.call.scope.schema.get_edge_type(adjacency_key.edge_direction.edge_type);
            let attribute = &ty.attributes[ty.get_attribute_position(weight)?];
            if !attribute.ty.is_numeric() && attribute.ty != Type::DateTime {
                bail_invalid!("Attribute '{weight}' of edge type '{}' is {}, not a number.", ty.name, attribute.ty);
            }
        }
        Ok(Self { weight: weight.to_owned(), ..self.clone() })
    }

    /// The same vertices, with only the edges whose adjacency key `predicate` accepts.
    pub(crate) fn filter_adjacency_keys(&self, predicate: impl Fn(AdjacencyKey) -> bool) -> Self {
        Self {
            adjacency_keys: self
                .adjacency_keys
                .iter()
                .copied()
                .filter(|&adjacency_key| predicate(adjacency_key))
                .collect(),
            ..self.clone()
        }
    }

    /// The subgraph induced by `vertices`, an ordered subset of this subgraph's vertices.
    pub(crate) fn induce_subgraph(&self, vertices: Vec<VertexId>) -> Result<Self> {
        Ok(Self {
            vertices: Arc::new(VertexIdMap::new(vertices)?),
            private_views: Some(Arc::default()),
            ..self.clone()
        })
    }

    /// Whether the edges of `adjacency_key` are undirected, or selected together with their reverse.
    pub(crate) fn is_bidirectional(&self, adjacency_key: AdjacencyKey) -> bool {
        self.adjacency_keys.contains(&adjacency_key.mirror())
    }

    /// Whether every edge can be traversed in both directions.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.adjacency_keys.iter().all(|&adjacency_key| self.is_bidirectional(adjacency_key))
    }

    fn get_view_cache(&self) -> &ViewCache {
        self.private_views.as_deref().unwrap_or(self.call.views)
    }

    /// A view that depends only on this subgraph, cached under the name `layout` until the subgraph changes.
    pub(crate) fn get_or_build_view<T: Any + Send + Sync>(
        &self,
        layout: &'static str,
        build_view: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.get_or_build_view_for(layout, self.adjacency_keys.clone(), build_view)
    }

    fn get_or_build_view_for<T: Any + Send + Sync>(
        &self,
        layout: &'static str,
        adjacency_keys: Vec<AdjacencyKey>,
        build_view: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = ViewKey { layout, types: self.types.clone(), adjacency_keys, weight: self.weight.clone() };
        self.get_view_cache().get_or_build(key, self.call.snapshot, build_view)
    }

    fn get_flat_csr(&self, adjacency_keys: impl Iterator<Item = AdjacencyKey>) -> Result<Arc<Csr>> {
        let adjacency_keys = adjacency_keys.sorted().collect_vec();
        self.get_or_build_view_for("flat", adjacency_keys.clone(), || self.build_csr(&adjacency_keys, |_| true))
    }

    /// The out-neighbors of each vertex.
    pub(crate) fn get_outgoing(&self) -> Result<Arc<Csr>> {
        self.get_flat_csr(self.adjacency_keys.iter().copied())
    }

    /// The in-neighbors of each vertex.
    pub(crate) fn get_incoming(&self) -> Result<Arc<Csr>> {
        self.get_flat_csr(self.adjacency_keys.iter().map(|adjacency_key| adjacency_key.mirror()))
    }

    /// Each edge at both endpoints, and each self-loop once. A type selected together with its reverse counts once.
    pub(crate) fn get_undirected(&self) -> Result<Arc<Csr>> {
        let adjacency_keys = self.get_symmetric_keys();
        if adjacency_keys
            .iter()
            .all(|adjacency_key| adjacency_key.edge_direction == adjacency_key.edge_direction.reversed())
        {
            return self.get_outgoing();
        }
        self.get_or_build_view_for("undirected", adjacency_keys.clone(), || {
            self.build_csr(&adjacency_keys, |adjacency_key| adjacency_key <= adjacency_key.mirror())
        })
    }

    /// Undirected, without weights, self-loops and parallel edges.
    pub(crate) fn get_simple(&self) -> Result<Arc<Csr>> {
        let simple_graph = self.get_or_build_view_for("simple", self.get_symmetric_keys(), || {
            let undirected_graph = self.get_undirected()?;
            let simple_graph = undirected_graph.to_simple(self.call.context)?;
            let is_already_simple =
                undirected_graph.weights.is_none() && simple_graph.targets.len() == undirected_graph.targets.len();
            Ok(if is_already_simple { undirected_graph } else { Arc::new(simple_graph) })
        })?;
        Ok(Arc::clone(&simple_graph))
    }

    fn get_symmetric_keys(&self) -> Vec<AdjacencyKey> {
        self.adjacency_keys
            .iter()
            .flat_map(|&adjacency_key| [adjacency_key, adjacency_key.mirror()])
            .sorted()
            .dedup()
            .collect()
    }

    pub(crate) fn get_id_order(&self) -> Result<Arc<IdOrder>> {
        let build_view = || Ok(IdOrder::new(self.call.snapshot, &self.vertices));
        self.get_view_cache().get_or_build(
            ViewKey::from_vertex_types("id order", &self.types),
            self.call.snapshot,
            build_view,
        )
    }

    /// Whether results are reported for `vertex_index`, that is, whether its type was selected.
    pub(crate) fn is_result_vertex(&self, vertex_index: u32) -> bool {
        self.result_types.contains(&self.vertices.ids()[vertex_index as usize].vertex_type())
    }

    /// The number of vertices that results are reported for.
    pub(crate) fn count_result_vertices(&self) -> usize {
        self.result_types
            .iter()
            .unique()
            .filter_map(|&ty| self.vertices.find_segment(ty))
            .map(|segment| segment.indices.len())
            .sum()
    }

    /// The indices of the vertices that results are reported for, in id order.
    pub(crate) fn sort_result_vertices(&self) -> Result<Vec<u32>> {
        Ok(self
            .get_id_order()?
            .sorted_indices
            .iter()
            .copied()
            .filter(|&vertex_index| self.is_result_vertex(vertex_index))
            .collect())
    }

    /// The index of the vertex that is the argument for `parameter`.
    pub(crate) fn get_argument_index(&self, parameter: &str) -> Result<u32> {
        let vertex_index = self.vertices.find_index(self.call.get_vertex(parameter)?);
        vertex_index.ok_or_else(|| invalid_argument(parameter, "is not among the selected vertices"))
    }

    /// The edges that leave `vertex`.
    pub(crate) fn iter_outgoing_edges(&self, vertex: VertexId) -> impl Iterator<Item = EdgeId> {
        self.iter_edges_by_keys(&self.adjacency_keys, vertex)
    }

    pub(super) fn iter_edges_by_keys(
        &self,
        adjacency_keys: &[AdjacencyKey],
        vertex: VertexId,
    ) -> impl Iterator<Item = EdgeId> {
        let adjacency_keys =
            adjacency_keys.iter().filter(move |adjacency_key| adjacency_key.source == vertex.vertex_type());
        let edges = adjacency_keys.flat_map(move |&adjacency_key| {
            let mut mask = self.edge_filter.as_ref().map(|filter| filter.get_mask(adjacency_key, vertex).iter());
            let edges = self.call.snapshot.get_edges(adjacency_key, vertex.slot());
            edges.filter(move |_| mask.as_mut().is_none_or(|mask| mask.next() == Some(&true)))
        });
        edges.filter(|edge| self.private_views.is_none() || self.vertices.find_index(edge.target()).is_some())
    }

    /// Dictionary-encodes `attribute`: vertices with equal values get the same code.
    pub(crate) fn encode_attribute(&self, attribute: &str) -> Result<Vec<u32>> {
        fn find_first_occurrences<T: Hash + Eq>(values: &[T]) -> Vec<u32> {
            let mut first_indices = HashMap::default();
            values.iter().zip(0..).map(|(value, index)| *first_indices.entry(value).or_insert(index)).collect()
        }
        Ok(match self.read_attribute(attribute, self.vertices.ids())?.1 {
            Column::Int(values) => find_first_occurrences(&values),
            Column::UInt(values) => find_first_occurrences(&values),
            Column::Str(values) => find_first_occurrences(&values),
            values => {
                let mut first_indices = BTreeMap::new();
                values.iter().zip(0..).map(|(value, index)| *first_indices.entry(value).or_insert(index)).collect()
            }
        })
    }

    /// The type and the values of an attribute of `vertices`, which must have one type in all their vertex types.
    pub(crate) fn read_attribute(&self, name: &str, vertices: &[VertexId]) -> Result<(Type, Column)> {
        let mut declared_type: Option<&Type> = None;
        let present_types = chunk_by_type(vertices).map(|(ty, _)| ty);
        for id in present_types.chain(self.result_types.iter().copied().filter(|_| vertices.is_empty())) {
            let type_definition = self.call.scope.schema.get_vertex_type(id);
            let ty = &type_definition.attributes[type_definition.get_attribute_position(name)?].ty;
            if let Some(other_type) = declared_type.replace(ty).filter(|&other_type| other_type != ty) {
                bail_invalid!(
                    "Attribute '{name}' is {ty} in vertex type '{}', but {other_type} in another.",
                    type_definition.name
                );
            }
        }
        let ty = declared_type.cloned().unwrap_or(Type::Str);
        let mut values = Column::empty(&ty);
        for (id, typed_vertices) in chunk_by_type(vertices) {
            let table = self.call.snapshot.get_table(id);
            table.gather_attribute(table.vertex_type().get_attribute_position(name)?, typed_vertices, &mut values);
        }
        Ok((ty, values))
    }
}
