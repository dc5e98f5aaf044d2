//! Queries and their statements.

use super::{EdgeDef, Expr, Item, Name, Path, SortKey, TupleDef, TypeExpr};
use crate::Span;

/// A query's header and body.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub parameters: Vec<Parameter>,
    pub graph: Option<Name>,
    pub return_type: Option<TypeExpr>,
    pub syntax: Option<Name>,
    pub body: Block,
}

/// One parameter of a query.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub ty: TypeExpr,
    pub name: Name,
    pub default: Option<Expr>,
}

/// Statements in order.
pub type Block = Vec<Statement>;

/// A statement of a query's body or of a clause.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

/// The kinds of statement.
#[derive(Clone, Debug, PartialEq)]
pub enum StatementKind {
    Tuple(TupleDef),
    TypeAlias(Name, TypeExpr),
    Declare(Declaration),
    File(Name, Expr),
    Exception(Name, u64),
    VirtualEdge(EdgeDef),
    /// `target = value`
    Assign(Expr, Expr),
    /// `target += value`
    Accumulate(Expr, Expr),
    /// A call whose result is not used.
    Evaluate(Expr),
    /// `[target =] SELECT ...`. UPDATE and `DELETE ... FROM` are represented as the equivalent SELECT.
    Select(Option<Expr>, Box<Select>),
    /// IF, or CASE with or without a subject.
    Branch {
        subject: Option<Expr>,
        branches: Vec<(Expr, Block)>,
        else_block: Block,
    },
    While {
        condition: Expr,
        limit: Option<Expr>,
        body: Block,
    },
    Foreach {
        variables: Vec<Name>,
        iteration: Iteration,
        body: Block,
    },
    Break,
    Continue,
    Return(Option<Expr>),
    Raise(Name, Option<Expr>),
    Try {
        body: Block,
        handlers: Vec<(Name, Block)>,
        else_block: Option<Block>,
    },
    Print {
        items: Vec<Item>,
        filter: Option<Expr>,
        to_csv: Option<Expr>,
    },
    Insert(Insert),
    Delete(Expr),
}

/// Variables or accumulators of one type.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    pub ty: TypeExpr,
    pub is_static: bool,
    pub is_edge_accumulator: bool,
    pub declarators: Vec<Declarator>,
}

/// One name of a declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Declarator {
    pub name: Name,
    /// An array's sizes; `None` for `[]`.
    pub dimensions: Vec<Option<Expr>>,
    pub initial_value: Option<Expr>,
}

/// What FOREACH iterates over.
#[derive(Clone, Debug, PartialEq)]
pub enum Iteration {
    Collection(Expr),
    /// The first number, the last number, and an optional step.
    Range(Vec<Expr>),
}

/// `INSERT INTO target [(columns)] VALUES (values)`
#[derive(Clone, Debug, PartialEq)]
pub struct Insert {
    pub target: Name,
    pub columns: Option<Vec<Name>>,
    pub values: Vec<TypedValue>,
}

/// One item of VALUES, with the vertex type that follows an endpoint's id. `DISCRIMINATOR(a, b)` yields two items.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedValue {
    pub expr: Expr,
    pub vertex_type: Option<Expr>,
}

/// A SELECT block.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Select {
    pub is_distinct: bool,
    /// Empty for `*`.
    pub items: Vec<Item>,
    pub into: Option<Name>,
    pub from: Vec<Path>,
    pub sample: Option<Sample>,
    pub filter: Option<Expr>,
    pub per: Vec<Name>,
    pub accum: Block,
    /// Each clause with its explicit alias.
    pub post_accum: Vec<(Option<Name>, Block)>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub order_by: Vec<SortKey>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
    pub span: Span,
}

/// `SAMPLE size [%] EDGE | TARGET [PINNED] WHEN condition`
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub size: Expr,
    pub is_percent: bool,
    pub samples_targets: bool,
    pub is_pinned: bool,
    pub condition: Expr,
}

impl Statement {
    /// This statement and all that are nested in it, those in the clauses of a SELECT included.
    pub fn iter_descendants(&self) -> impl Iterator<Item = &Self> {
        use StatementKind::*;
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let statement = stack.pop()?;
            match &statement.kind {
                Select(_, select) => {
                    stack.extend(select.accum.iter().chain(select.post_accum.iter().flat_map(|(_, block)| block)));
                }
                Branch { branches, else_block, .. } => {
                    stack.extend(branches.iter().flat_map(|(_, block)| block).chain(else_block));
                }
                While { body, .. } | Foreach { body, .. } => stack.extend(body),
                Try { body, handlers, else_block } => {
                    let handlers = handlers.iter().flat_map(|(_, block)| block);
                    stack.extend(body.iter().chain(handlers).chain(else_block.iter().flatten()));
                }
                _ => {}
            }
            Some(statement)
        })
    }

    /// The expressions of a statement that is allowed in a clause, including those of nested statements.
    pub fn get_expressions(&self) -> Vec<&Expr> {
        use StatementKind::*;
        fn iter_block_expressions(block: &Block) -> impl Iterator<Item = &Expr> {
            block.iter().flat_map(Statement::get_expressions)
        }
        match &self.kind {
            Declare(declaration) => {
                declaration.declarators.iter().flat_map(|declarator| &declarator.initial_value).collect()
            }
            Assign(target, value) | Accumulate(target, value) => vec![target, value],
            Evaluate(expr) | Delete(expr) | Raise(_, Some(expr)) => vec![expr],
            Branch { subject, branches, else_block } => {
                let branches = branches.iter().flat_map(|(branch_condition, block)| {
                    [branch_condition].into_iter().chain(iter_block_expressions(block))
                });
                subject.iter().chain(branches).chain(iter_block_expressions(else_block)).collect()
            }
            While { condition, limit, body } => {
                [condition].into_iter().chain(limit).chain(iter_block_expressions(body)).collect()
            }
            Foreach { iteration: Iteration::Collection(collection), body, .. } => {
                [collection].into_iter().chain(iter_block_expressions(body)).collect()
            }
            Foreach { iteration: Iteration::Range(bounds), body, .. } => {
                bounds.iter().chain(iter_block_expressions(body)).collect()
            }
            Insert(insert) => insert.values.iter().map(|value| &value.expr).collect(),
            _ => Vec::new(),
        }
    }
}
