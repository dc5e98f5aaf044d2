//! Top-level commands.

use super::{
    EdgeDef, Expr, LoadingJob, Name, Query, SchemaJob, Select, Setting, TupleDef, TypeExpr, TypedValue, VertexDef,
};
use crate::Span;

/// A command of a script.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    pub kind: CommandKind,
    pub span: Span,
}

/// The kinds of command. Names after DROP, SHOW and INSTALL may contain `*` and `?`.
#[derive(Clone, Debug, PartialEq)]
pub enum CommandKind {
    /// `USE GRAPH g`, or `USE GLOBAL`.
    Use(Option<Name>),
    List,
    Set(Setting),
    /// BEGIN, END and other commands that are accepted and ignored.
    NoEffect,
    /// `@path`
    Include(Name),
    Account(super::AccountCommand),
    /// A data source or cluster command, or a user command that needs an interactive prompt.
    Administration,
    CreateTuple(TupleDef),
    CreateVertex(VertexDef),
    CreateEdge(EdgeDef),
    /// A TYPEDEF of an accumulator type, such as `TYPEDEF HeapAccum<...> name`.
    CreateTypeAlias(Name, TypeExpr),
    CreateGraph {
        name: Name,
        /// `None` represents `*`.
        types: Option<Vec<Name>>,
        /// The user in `WITH ADMIN`.
        admin: Option<Name>,
    },
    CreateSchemaJob(SchemaJob),
    CreateLoadingJob(LoadingJob),
    CreateQuery {
        name: Name,
        is_replace: bool,
        query: Query,
    },
    DropAll,
    Drop {
        kind: ObjectKind,
        names: Vec<Name>,
        is_cascade: bool,
    },
    ClearStore,
    Show(ObjectKind, Vec<Name>),
    /// `SHOW kind -r "regex"`
    ShowRegex(ObjectKind, Name),
    Description(DescriptionCommand),
    Install(Vec<Name>),
    RunSchemaJob {
        name: Name,
        is_global: bool,
    },
    RunLoadingJob {
        name: Name,
        flags: Vec<Setting>,
        options: Vec<Setting>,
    },
    /// RUN QUERY, or INTERPRET QUERY with a name.
    RunQuery {
        name: Name,
        arguments: Vec<Expr>,
        is_interpreted: bool,
    },
    Interpret(Query),
    Explain(Name),
    Profile(Name, Vec<Expr>),
    Select(Box<Select>),
    /// `DELETE FROM ...`, represented as the `SELECT *` that returns the elements to delete.
    Delete(Box<Select>),
    /// `UPSERT T VALUES (...)`, or `UPSERT A-(E)->B VALUES (...)` with the types of the endpoints.
    Upsert {
        target: Name,
        endpoint_types: Option<(Name, Name)>,
        values: Vec<TypedValue>,
    },
}

/// The kind of catalog object that DROP or SHOW applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Vertex,
    Edge,
    Tuple,
    Graph,
    Job,
    Query,
}

/// `UPDATE | SHOW | DROP DESCRIPTION OF QUERY | QUERY_PARAM ...`
#[derive(Clone, Debug, PartialEq)]
pub struct DescriptionCommand {
    pub action: DescriptionAction,
    /// Whether the patterns match `query.parameter` instead of query names.
    pub targets_parameters: bool,
    pub patterns: Vec<Name>,
    pub graph: Option<Name>,
}

/// What a [`DescriptionCommand`] does.
#[derive(Clone, Debug, PartialEq)]
pub enum DescriptionAction {
    Update(String),
    Show,
    Drop,
}
