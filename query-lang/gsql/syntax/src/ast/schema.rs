//! Definitions of types, and changes to them.

use super::{Expr, Name, Setting, TypeExpr};
use crate::Span;

/// `VERTEX name (...)`
#[derive(Clone, Debug, PartialEq)]
pub struct VertexDef {
    pub name: Name,
    /// `PRIMARY_ID name type`
    pub primary_id: Option<AttributeDef>,
    /// The attributes that PRIMARY KEY marks or lists.
    pub primary_key: Vec<Name>,
    pub attributes: Vec<AttributeDef>,
    pub options: Vec<Setting>,
}

/// `[UN]DIRECTED EDGE name (...)`
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeDef {
    pub name: Name,
    pub is_directed: bool,
    pub pairs: Vec<PairDef>,
    pub discriminators: Vec<AttributeDef>,
    pub attributes: Vec<AttributeDef>,
    pub options: Vec<Setting>,
}

/// `FROM A|B, TO C`. An empty side is `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct PairDef {
    pub from: Vec<Name>,
    pub to: Vec<Name>,
}

/// `name type [DEFAULT value]`
#[derive(Clone, Debug, PartialEq)]
pub struct AttributeDef {
    pub name: Name,
    pub ty: TypeExpr,
    pub default: Option<Expr>,
}

/// Whether a statement applies to vertices or to edges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementKind {
    Vertex,
    Edge,
}

/// `CREATE [GLOBAL] SCHEMA_CHANGE JOB`
#[derive(Clone, Debug, PartialEq)]
pub struct SchemaJob {
    pub name: Name,
    pub is_global: bool,
    pub graph: Option<Name>,
    pub changes: Vec<(SchemaChange, Span)>,
}

/// One statement of a schema change job.
#[derive(Clone, Debug, PartialEq)]
pub enum SchemaChange {
    AddVertex(Box<VertexDef>),
    AddEdge(EdgeDef),
    Drop(ElementKind, Vec<Name>),
    DropTuples(Vec<Name>),
    AddToGraph { kind: ElementKind, types: Vec<Name>, graph: Name },
    DropFromGraph { kind: ElementKind, types: Vec<Name>, graph: Name },
    Alter(ElementKind, Name, Alteration),
}

/// What ALTER does to a type.
#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    AddAttributes(Vec<AttributeDef>),
    DropAttributes(Vec<Name>),
    /// `ADD FROM (sources) TO (targets) ATTRIBUTE (attributes)`, where any part may be absent.
    AddEndpoints {
        sources: Vec<Name>,
        targets: Vec<Name>,
        attributes: Vec<AttributeDef>,
    },
    AddPairs(Vec<PairDef>),
    DropPairs(Vec<PairDef>),
    /// The attributes that the index covers.
    AddIndex(Vec<Name>),
    DropIndex,
    AddVector(Name, Vec<Setting>),
    Options(Vec<Setting>),
}
