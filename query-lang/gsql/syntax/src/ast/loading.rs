//! Loading jobs.

use super::{ElementKind, Expr, Name, Setting, TypedValue};
use crate::Span;

/// `CREATE LOADING JOB`
#[derive(Clone, Debug, PartialEq)]
pub struct LoadingJob {
    pub name: Name,
    pub graph: Option<Name>,
    pub statements: Vec<LoadStatement>,
}

/// One statement of a loading job.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadStatement {
    DefineFile(Name, Option<String>),
    DefineHeader(Name, Vec<String>),
    DefineFilter(Name, Expr),
    /// LOAD, or DELETE with one destination.
    Load {
        source: LoadSource,
        destinations: Vec<Destination>,
        options: Vec<Setting>,
    },
}

/// The input of a LOAD statement.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadSource {
    Variable(Name),
    Path(Name),
    TempTable(Name),
}

/// `TO target VALUES (...) [WHERE ...]`
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub target: LoadTarget,
    pub values: Vec<TypedValue>,
    pub filter: Option<Expr>,
    pub options: Vec<Setting>,
    pub span: Span,
}

/// What a destination writes.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadTarget {
    Upsert(ElementKind, Name),
    /// `None` represents `*`.
    Delete(ElementKind, Option<Name>),
    TempTable(Name, Vec<Name>),
    Vector {
        attribute: Name,
        vertex_type: Name,
    },
}
