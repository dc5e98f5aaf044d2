//! How types, vertices and edges are identified.

use serde::{Deserialize, Serialize};

/// The index of a vertex type in the schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VertexTypeId(pub u16);

/// The index of an edge type in the schema. A reverse edge name shares the id of the type it reverses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EdgeTypeId(pub u16);

impl VertexTypeId {
    /// The id as an index into per-type tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl EdgeTypeId {
    /// The id as an index into per-type tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A vertex: its type and its slot within that type. Stable across deletion and re-insertion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VertexId(i64);

impl VertexId {
    /// The value of a vertex variable that was never set.
    pub const NONE: Self = Self(-1);

    /// The vertex in `slot` of `vertex_type`.
    #[inline]
    pub fn new(vertex_type: VertexTypeId, slot: u32) -> Self {
        Self(i64::from(vertex_type.0) << 32 | i64::from(slot))
    }

    /// The vertex's type.
    #[inline]
    pub fn vertex_type(self) -> VertexTypeId {
        VertexTypeId((self.0 >> 32) as u16)
    }

    /// The vertex's slot within its type.
    #[inline]
    pub fn slot(self) -> u32 {
        self.0 as u32
    }

    /// The number that users see as the internal id.
    #[inline]
    pub fn to_i64(self) -> i64 {
        self.0
    }
}

impl Default for VertexId {
    fn default() -> Self {
        Self::NONE
    }
}

/// Splits `vertices` into runs of one type, so that a loop can look up its tables once per run.
pub fn chunk_by_type(vertices: &[VertexId]) -> impl Iterator<Item = (VertexTypeId, &[VertexId])> {
    // Nearly all inputs have one type, which a branch-free pass finds far faster than `chunk_by` does.
    let first_id = vertices.first().map_or(0, |vertex| vertex.0);
    let is_uniform =
        vertices.iter().fold(0, |differing_bits, vertex| differing_bits | (vertex.0 ^ first_id)) >> 32 == 0;
    let (single_run, mixed_vertices) = if is_uniform { (vertices, &[][..]) } else { (&[][..], vertices) };
    let single_run = (!single_run.is_empty()).then_some(single_run);
    single_run
        .into_iter()
        .chain(mixed_vertices.chunk_by(|a, b| a.0 >> 32 == b.0 >> 32))
        .map(|run| (run[0].vertex_type(), run))
}

/// The direction in which an edge is traversed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// Along a directed edge.
    Out,
    /// Against a directed edge.
    In,
    /// Over an undirected edge.
    Undirected,
}

/// An edge type and a traversal direction. A reverse edge name is its type with [`Direction::In`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EdgeTypeDirection {
    /// The type.
    pub edge_type: EdgeTypeId,
    /// The traversal direction.
    pub direction: Direction,
}

impl EdgeTypeDirection {
    /// The same edges, traversed from their other endpoint.
    pub fn reversed(self) -> Self {
        let direction = match self.direction {
            Direction::Out => Direction::In,
            Direction::In => Direction::Out,
            Direction::Undirected => Direction::Undirected,
        };
        Self { direction, ..self }
    }
}

/// Identifies an adjacency index: the lists from one vertex type to another, over one edge type in one direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AdjacencyKey {
    /// The type whose vertices own the lists.
    pub source: VertexTypeId,
    /// The edge type and direction.
    #[serde(rename = "way")]
    pub edge_direction: EdgeTypeDirection,
    /// The type of the neighbors.
    pub target: VertexTypeId,
}

impl AdjacencyKey {
    /// The index that holds the same edges at their other endpoint.
    pub fn mirror(self) -> Self {
        Self { source: self.target, edge_direction: self.edge_direction.reversed(), target: self.source }
    }
}

/// An edge of one snapshot, as seen from one of its endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeId {
    /// The adjacency index that holds it.
    pub adjacency_key: AdjacencyKey,
    /// The slot of the endpoint that it was reached from.
    pub from: u32,
    /// The slot of the other endpoint.
    pub to: u32,
    /// Its position in the block of `from`.
    pub position: u32,
}

impl EdgeId {
    /// The endpoint that it was reached from.
    pub fn source(self) -> VertexId {
        VertexId::new(self.adjacency_key.source, self.from)
    }

    /// The other endpoint.
    pub fn target(self) -> VertexId {
        VertexId::new(self.adjacency_key.target, self.to)
    }
}
