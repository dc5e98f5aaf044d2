//! A bound query: names are slots, every expression has a type, and each SELECT is a list of steps.

mod accumulate_op;
mod column_mapping;
mod explain;
mod expr;
pub(crate) mod rewrite;
#[expect(missing_docs, reason = "each type describes its fields")]
mod select;
pub(crate) mod write_analysis;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use oncilla_storage::{EdgeTypeId, Schema, Type, Value, WriteOp};
use parking_lot::Mutex;

/// A variable's index in a batch. The body of a query is one batch, and each SELECT has its own slots.
pub type Slot = usize;

/// The index of a vertex accumulator.
pub type AccumulatorId = usize;

/// One parameter of a query.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// The name.
    pub name: String,
    /// The type.
    pub ty: Type,
    /// The value used if the argument is omitted; [`Value::Null`] if there is no default.
    pub default: Value,
}

/// The parameters and the return type of a query.
#[derive(Clone, Debug)]
pub struct QuerySignature {
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The type of the value that it returns; [`Type::Void`] if there is none.
    pub return_type: Type,
}

/// An executable query. Parameter `i` is in slot `2i`, and its null flag is in slot `2i + 1`.
#[derive(Debug)]
pub struct Plan {
    /// The parameters and the return type.
    pub signature: QuerySignature,
    /// The top-level statements.
    pub body: Block,
    /// The number of variables of the body.
    pub slot_count: usize,
    /// The type of each vertex accumulator, indexed by [`AccumulatorId`].
    pub accumulators: Vec<Type>,
    /// The virtual edge types, if the query declares any.
    pub virtual_edges: Option<VirtualEdges>,
    /// How each `element.name` was resolved. A schema change that alters this changes the meaning of the query.
    pub member_references: BTreeSet<MemberReference>,
    /// Whether it calls `rand(seed)`.
    pub has_seeded_rand: bool,
    /// The warnings that every execution reports.
    pub warnings: Vec<String>,
    /// The values that STATIC accumulators keep between executions.
    pub statics: StaticValues,
    /// Caches [`Plan::is_side_effect_free`], which every call checks.
    pub side_effect_free: OnceLock<bool>,
}

/// A member that a query reads or writes on the vertices or edges of one type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberReference {
    /// The name of the vertex or edge type.
    pub type_name: String,
    /// The name of the member.
    pub name: String,
    /// Whether it is an attribute, rather than a built-in member such as `type`.
    pub is_attribute: bool,
}

impl Plan {
    /// Whether execution changes no data, file, log or STATIC accumulator.
    pub fn is_side_effect_free(&self) -> bool {
        let has_side_effect = |statement: &Statement| {
            matches!(statement, Statement::Body(body)
            if matches!(**body, BodyStatement::RestoreStatic(_) | BodyStatement::Print(_, Some(_))))
        };
        *self.side_effect_free.get_or_init(|| {
            iter_expressions(&self.body).all(Expr::is_read_only) && !iter_statements(&self.body).any(has_side_effect)
        })
    }
}

/// Edge types that exist only while one query runs.
#[derive(Debug)]
pub struct VirtualEdges {
    /// The database's schema with these types added.
    pub schema: Arc<Schema>,
    /// The ids of the virtual types in `schema`.
    pub types: Vec<EdgeTypeId>,
    /// Whether the query can keep an edge from one statement to the next.
    pub can_outlive_statement: bool,
}

/// A sequence of statements.
pub type Block = Vec<Statement>;

/// A statement. It runs on a selection of the rows of a batch; the body of a query is a batch of one row.
#[derive(Clone, Debug)]
pub enum Statement {
    /// Initializes a variable. Unselected rows never read it, so a constant value need not be flattened.
    Declare(Slot, Expr),
    /// `=` or `+=`.
    Accumulate(AssignmentTarget, AccumulateOp, Expr),
    /// Evaluates an expression for its side effects.
    Evaluate(Expr),
    /// The conditions with their blocks, and the ELSE block.
    If(Vec<(Expr, Block)>, Block),
    /// The loop condition and the body.
    While(Expr, Block),
    /// The loop variable, the collection and the body.
    Foreach(Slot, Expr, Block),
    /// Exits the innermost loop.
    Break,
    /// Starts the next iteration of the innermost loop.
    Continue,
    /// Raises the exception with this code and message.
    Raise(i64, Expr),
    /// A statement that is allowed only in the body of a query.
    Body(Box<BodyStatement>),
}

/// A statement that is allowed only in the body of a query, and not in a clause.
#[derive(Clone, Debug)]
pub enum BodyStatement {
    /// Resets a vertex accumulator to this value on every vertex.
    ResetAccumulator(AccumulatorId, Expr),
    /// Sets the initial capacity of the heap type with this index.
    SetHeapCapacity(usize, Expr),
    /// Restores a STATIC accumulator, if an earlier execution saved a value.
    RestoreStatic(Slot),
    /// A SELECT block.
    Select(Box<Select>),
    /// The items to print, and the file of TO_CSV.
    Print(Vec<PrintItem>, Option<Expr>),
    /// The protected block and its handlers. A handler without a code catches every exception.
    Try(Block, Vec<(Option<i64>, Block)>),
    /// Ends the query, with its return value.
    Return(Option<Expr>),
}

/// A numeric sum, minimum or maximum into a vertex accumulator. Its inputs can be pre-aggregated.
pub struct Reduction<'a> {
    /// The accumulator.
    pub id: AccumulatorId,
    /// `Add`, `Min` or `Max`.
    pub op: WriteOp,
    /// The input of each row.
    pub value: &'a Expr,
}

/// What an assignment changes.
#[derive(Clone, Debug)]
pub enum AssignmentTarget {
    /// A variable of this batch, updated immediately.
    Local(Slot, Type),
    /// A variable of the body, updated when the clause ends.
    Outer(Slot),
    /// An accumulator of a vertex, updated when the clause ends.
    Vertex(AccumulatorId, Expr),
}

/// One item of a PRINT statement.
#[derive(Clone, Debug)]
pub enum PrintItem {
    /// An output key and its value.
    Value(String, Expr),
    /// A vertex set. The filter and the columns read each vertex from slot 0.
    Vertices {
        /// The output key.
        key: String,
        /// The vertices to print.
        vertex_set: Expr,
        /// The WHERE condition.
        filter: Option<Expr>,
        /// Whether the stored attributes are printed before `columns`.
        includes_attributes: bool,
        /// The computed values of each vertex.
        columns: Vec<Projection>,
    },
}

/// A computed column of a printed vertex set.
#[derive(Clone, Debug)]
pub struct Projection {
    /// The output key.
    pub key: String,
    /// The value for each vertex.
    pub value: Expr,
    /// Whether the vertex has the attributes that the value reads.
    pub guard: Option<Expr>,
}

impl Statement {
    /// Creates a statement that assigns `value` to the local variable in `slot`.
    pub fn create_assignment(slot: Slot, value: Expr) -> Self {
        Self::Accumulate(AssignmentTarget::Local(slot, value.ty.clone()), AccumulateOp::ASSIGN, value)
    }

    /// The expressions that the statement itself evaluates; of a SELECT, those outside its ACCUM and POST-ACCUM.
    pub fn get_expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Accumulate(AssignmentTarget::Vertex(_, vertex), _, value) => vec![vertex, value],
            Self::Declare(_, expr) | Self::Accumulate(_, _, expr) | Self::Evaluate(expr) | Self::Raise(_, expr) => {
                vec![expr]
            }
            Self::While(expr, _) | Self::Foreach(_, expr, _) => vec![expr],
            Self::If(branches, _) => branches.iter().map(|(condition, _)| condition).collect(),
            Self::Break | Self::Continue => Vec::new(),
            Self::Body(statement) => match &**statement {
                BodyStatement::ResetAccumulator(_, expr) | BodyStatement::SetHeapCapacity(_, expr) => vec![expr],
                BodyStatement::Return(value) => value.iter().collect(),
                BodyStatement::Select(select) => select.expressions(),
                BodyStatement::Print(items, file) => {
                    items.iter().flat_map(PrintItem::get_expressions).chain(file).collect()
                }
                BodyStatement::RestoreStatic(_) | BodyStatement::Try(..) => Vec::new(),
            },
        }
    }

    /// The statement, if it is a reduction into the vertex in slot `alias`.
    pub fn as_reduction(&self, alias: Slot) -> Option<Reduction<'_>> {
        match *self {
            Self::Accumulate(
                AssignmentTarget::Vertex(id, Expr { op: Op::Variable(slot), .. }),
                AccumulateOp::Scalar(op),
                ref value,
            ) if slot == alias && matches!(op, WriteOp::Add | WriteOp::Min | WriteOp::Max) && value.ty.is_numeric() => {
                Some(Reduction { id, op, value })
            }
            _ => None,
        }
    }

    /// The blocks directly inside the statement.
    pub fn get_blocks(&self) -> Vec<&Block> {
        match self {
            Self::If(branches, else_block) => branches.iter().map(|(_, block)| block).chain([else_block]).collect(),
            Self::While(_, body) | Self::Foreach(_, _, body) => vec![body],
            Self::Body(statement) => match &**statement {
                BodyStatement::Select(select) => select.clause_blocks().collect(),
                BodyStatement::Try(body, handlers) => {
                    [body].into_iter().chain(handlers.iter().map(|handler| &handler.1)).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }
}

impl From<BodyStatement> for Statement {
    fn from(statement: BodyStatement) -> Self {
        Self::Body(Box::new(statement))
    }
}

impl PrintItem {
    fn get_expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Value(_, value) => vec![value],
            Self::Vertices { vertex_set, filter, columns, .. } => {
                [vertex_set].into_iter().chain(filter).chain(columns.iter().map(|column| &column.value)).collect()
            }
        }
    }
}

/// Iterates over the statements of `block` at any depth, in source order.
pub fn iter_statements(block: &[Statement]) -> impl Iterator<Item = &Statement> {
    let mut stack: Vec<&Statement> = block.iter().rev().collect();
    std::iter::from_fn(move || {
        let statement = stack.pop()?;
        stack.extend(statement.get_blocks().into_iter().flatten().rev());
        Some(statement)
    })
}

/// The outermost expressions of the statements in `block`, at any depth.
pub fn iter_root_expressions(block: &[Statement]) -> impl Iterator<Item = &Expr> {
    iter_statements(block).flat_map(Statement::get_expressions)
}

/// Every expression in `block`, at any depth.
pub fn iter_expressions(block: &[Statement]) -> impl Iterator<Item = &Expr> {
    iter_root_expressions(block).flat_map(Expr::iter_descendants)
}

/// The committed values of a query's STATIC accumulators, by slot.
pub type StaticValues = Arc<Mutex<BTreeMap<Slot, Value>>>;

pub use accumulate_op::AccumulateOp;
pub use column_mapping::{ColumnMapping, MappingTarget};
pub use expr::dynamic::{DynamicBinder, DynamicExpr, EvaluateMode};
pub use expr::{Expr, InsertColumns, Op};
pub use rewrite::{START_AT_ANCHOR_REWRITE, list_rewrite_names, optimize_select};
pub use select::{Choice, Edges, End, Group, Hop, Lookup, Node, Output, Reach, Sample, Select, Step, Sweep, Table};
pub use write_analysis::ConstantResolver;
