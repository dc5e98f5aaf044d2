//! The patterns of a FROM clause.

use oncilla_types::Repeat;

use super::{Expr, Name};
use crate::Span;

/// Vertices joined by hops.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub start: NodePattern,
    pub hops: Vec<(EdgePattern, NodePattern)>,
}

/// A vertex of a pattern.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePattern {
    /// Types, vertex sets, or variables that name types. Empty for a wildcard.
    pub types: Vec<Name>,
    pub alias: Option<Name>,
    pub inline: InlineConditions,
    pub span: Span,
}

/// The conditions that syntax V3 allows inside a vertex or an edge.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InlineConditions {
    /// `{attribute: value}`
    pub properties: Vec<(Name, Expr)>,
    pub filter: Option<Expr>,
}

/// A hop. `A.B` is two hops, with an anonymous vertex between them.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgePattern {
    pub alternatives: Vec<EdgeAlternative>,
    pub repeat: Option<Repeat>,
    pub alias: Option<Name>,
    pub inline: InlineConditions,
    pub span: Span,
}

/// One alternative of a hop.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeAlternative {
    /// A type, or a variable that holds type names. `None` for a wildcard.
    pub name: Option<Name>,
    pub arrow: Arrow,
}

/// The direction syntax of an alternative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrow {
    /// `-(E)-` or `-(_)-`, whose meaning depends on the syntax version.
    Bare,
    /// `-()-` or `-(:e)-`, whose meaning also depends on the syntax version.
    Blank,
    /// The directions that are allowed.
    Marked { allows_forward: bool, allows_backward: bool, allows_undirected: bool },
}
