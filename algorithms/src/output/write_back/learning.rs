//! Storing trained models and generated graphs.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{Attribute, CatalogKey, Change, EdgeRows, EdgeType, Result, Type, VertexId, VertexType};

use super::Writer;

/// The kind of the catalog entries that hold models.
pub(crate) const MODEL_KIND: &str = "model";

/// What a learning query stores, other than attributes. Existing types are not changed.
#[derive(Clone, Debug)]
pub enum LearningResult {
    /// A model, which replaces an existing model of the same name.
    Model {
        /// Its name.
        name: String,
        /// The serialized model; `None` drops it.
        serialized: Option<Arc<str>>,
    },
    /// A new vertex type with the ids from 0, and a new edge type.
    Graph {
        /// The vertex type.
        vertex_type: String,
        /// The number of vertices.
        vertex_count: u32,
        /// The edge type.
        edge_type: String,
        /// Whether it is directed.
        is_directed: bool,
        /// The endpoint ids of each edge.
        edges: Vec<(u32, u32)>,
    },
    /// A new undirected edge type between existing vertices.
    Edges {
        /// The edge type.
        edge_type: String,
        /// The endpoints of each edge.
        edges: Vec<(VertexId, VertexId)>,
    },
}

impl Writer<'_, '_> {
    pub(super) fn write_learning_result(&mut self, result: &LearningResult) -> Result<()> {
        match result {
            LearningResult::Model { name, serialized } => {
                let key = CatalogKey { graph: self.graph.to_owned(), kind: MODEL_KIND.to_owned(), name: name.clone() };
                self.transaction.apply(Change::SetCatalogEntry { key, text: serialized.clone() })
            }
            LearningResult::Graph { vertex_type: name, vertex_count, edge_type, is_directed, edges } => {
                let mut ty = VertexType::new(name, Attribute::new("id", Type::Int), Vec::new());
                ty.owner = Some(self.graph.to_owned());
                self.alter_schema(name, format!("Added vertex type '{name}'."), |schema| {
                    schema.add_vertex_type(ty).map(drop)
                })?;
                let vertex_type = self.transaction.snapshot().schema().get_graph(self.graph)?.get_vertex_type(name)?.id;
                let slots = self.transaction.intern(vertex_type, &(0..i64::from(*vertex_count)).collect())?;
                let get_vertex = |id: u32| VertexId::new(vertex_type, slots[id as usize]);
                let edges = edges.iter().map(|&(from, to)| (get_vertex(from), get_vertex(to))).collect_vec();
                self.transaction.apply(Change::UpsertVertices { vertex_type, slots, writes: Vec::new() })?;
                // A generated graph has its own vertices, and is the input of later calls.
                self.create_edges(EdgeType::new(edge_type, *is_directed, Vec::new(), Vec::new()), &edges)
            }
            LearningResult::Edges { edge_type, edges } => {
                self.check_types(edges.iter().flat_map(|(from, to)| [from.vertex_type(), to.vertex_type()]).dedup())?;
                let mut ty = EdgeType::new(edge_type, false, Vec::new(), Vec::new());
                ty.is_derived = true;
                self.create_edges(ty, edges)
            }
        }
    }

    fn create_edges(&mut self, mut ty: EdgeType, edges: &[(VertexId, VertexId)]) -> Result<()> {
        let (name, is_directed) = (&ty.name.clone(), ty.is_directed);
        let oriented_edges =
            edges.iter().map(|&(from, to)| if is_directed || from < to { (from, to) } else { (to, from) });
        let edges_by_types = self.group_live_edges(oriented_edges.map(|(from, to)| (from, to, ())));
        (ty.pairs, ty.owner) = (edges_by_types.keys().copied().collect(), Some(self.graph.to_owned()));
        self.alter_schema(name, format!("Added edge type '{name}'."), |schema| schema.add_edge_type(ty).map(drop))?;
        for ((source, target), (from, to, _)) in edges_by_types {
            let scope = self.transaction.snapshot().schema().get_graph(self.graph)?;
            let adjacency_key = scope.get_adjacency_key(source, scope.get_edge(name)?, target)?;
            let edges = EdgeRows { adjacency_key, from, to, discriminators: Vec::new() };
            self.transaction.apply(Change::UpsertEdges { edges, writes: Vec::new() })?;
        }
        Ok(())
    }
}
