//! The changes that a transaction consists of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AdjacencyKey, Column, Schema, VertexTypeId};

/// One operation of a transaction. Every writer builds these, and one function applies them.
///
/// Changes are columnar and refer to slots, so replaying them on the same snapshot gives the same result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    /// Replaces the schema with an edited copy. Types and attributes that stay keep their data.
    Schema(Arc<Schema>),
    /// Stores or removes a catalog entry.
    #[serde(rename = "Define")]
    SetCatalogEntry {
        /// The key of the entry.
        key: CatalogKey,
        /// The new content, or `None` to remove the entry.
        text: Option<Arc<str>>,
    },
    /// Allocates the next slots to new ids, in order. [`Transaction::intern`](crate::Transaction::intern) creates
    /// these.
    NewIds {
        /// Their type.
        vertex_type: VertexTypeId,
        /// The ids.
        ids: Column,
    },
    /// Creates the vertices that are missing, then writes attributes, row by row.
    UpsertVertices {
        /// Their type.
        vertex_type: VertexTypeId,
        /// The slot of each row.
        #[serde(with = "crate::packed")]
        slots: Vec<u32>,
        /// The attribute values to write.
        writes: Vec<AttributeWrite>,
    },
    /// Creates the missing edges and endpoints, then writes attributes, row by row.
    UpsertEdges {
        /// The edge of each row.
        edges: EdgeRows,
        /// The attribute values to write.
        writes: Vec<AttributeWrite>,
    },
    /// Deletes vertices and their edges.
    DeleteVertices {
        /// Their type.
        vertex_type: VertexTypeId,
        /// Their slots.
        #[serde(with = "crate::packed")]
        slots: Vec<u32>,
    },
    /// Makes every later change fail that would create a vertex with one of these ids.
    #[serde(rename = "BarIds")]
    TombstoneIds {
        /// Their type.
        vertex_type: VertexTypeId,
        /// Their slots.
        #[serde(with = "crate::packed")]
        slots: Vec<u32>,
    },
    /// Deletes edges. Without discriminators, all parallel edges between the two endpoints are deleted.
    DeleteEdges(EdgeRows),
    /// Deletes every vertex and edge, and releases every id.
    ClearData,
}

/// Identifies edges of one adjacency index, one per row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EdgeRows {
    /// The adjacency index, as seen from `from`.
    #[serde(rename = "list")]
    pub adjacency_key: AdjacencyKey,
    /// The slot of each source.
    #[serde(with = "crate::packed")]
    pub from: Vec<u32>,
    /// The slot of each target.
    #[serde(with = "crate::packed")]
    pub to: Vec<u32>,
    /// One column for each discriminator of the edge type.
    pub discriminators: Vec<Column>,
}

/// Values for one attribute, one per row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttributeWrite {
    /// The attribute's position in its type.
    pub position: usize,
    /// How a value is combined with the stored value.
    pub op: WriteOp,
    /// The values, of the attribute's type.
    pub values: Column,
    /// The rows that have a value, if not all do.
    pub present: Option<Vec<bool>>,
}

impl AttributeWrite {
    /// Overwrites the attribute in every row.
    pub fn set(position: usize, values: Column) -> Self {
        Self { position, op: WriteOp::Set, values, present: None }
    }
}

/// How a written value is combined with the stored value. A row that creates its vertex or edge stores it unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WriteOp {
    /// Replaces it.
    Set,
    /// Adds numbers, concatenates strings, extends lists and sets, and adds a map's values by key. Integer overflow
    /// fails the transaction.
    Add,
    /// Extends lists and sets, and replaces a map's values by key. Replaces anything else.
    Append,
    /// Logical or bitwise and.
    And,
    /// Logical or bitwise or.
    Or,
    /// Keeps the maximum. NaN is greater than every other number.
    Max,
    /// Keeps the minimum.
    Min,
    /// Keeps the stored value.
    IgnoreIfExists,
}

/// The key of a catalog entry: a string that higher layers store with the data, such as the source of a query.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CatalogKey {
    /// The graph that it belongs to; empty if it is global.
    pub graph: String,
    /// The kind of entry, which only higher layers interpret.
    pub kind: String,
    /// Its name.
    pub name: String,
}
