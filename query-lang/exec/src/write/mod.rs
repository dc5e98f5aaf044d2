//! Batches the mutations of a query, a request or a file into changes for storage.

pub(crate) mod first_values;
pub(crate) mod mutation_buffer;
pub(crate) mod upserts;

pub(crate) use first_values::FirstValues;
use oncilla_storage::{AdjacencyKey, Attribute, Schema, VertexTypeId};

/// The type of the vertices or edges in a batch of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ElementType {
    /// Vertices of one type.
    Vertices(VertexTypeId),
    /// Edges of one type between one pair of vertex types.
    Edges(AdjacencyKey),
}

impl ElementType {
    /// The vertex type of each id column: one for vertices, source and target for edges.
    pub fn get_id_types(self) -> Vec<VertexTypeId> {
        match self {
            Self::Vertices(ty) => vec![ty],
            Self::Edges(adjacency_key) => vec![adjacency_key.source, adjacency_key.target],
        }
    }

    /// The attributes that `schema` defines for this type.
    pub fn get_attributes(self, schema: &Schema) -> &[Attribute] {
        match self {
            Self::Vertices(ty) => &schema.get_vertex_type(ty).attributes,
            Self::Edges(adjacency_key) => &schema.get_edge_type(adjacency_key.edge_direction.edge_type).attributes,
        }
    }
}
