//! Expressions and types.

use oncilla_types::{ArithmeticOp, CompareOp, SetOp};

use super::Name;
use crate::Span;

/// An expression.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The longest chain of operators below this one.
    pub(crate) height: usize,
}

/// The kinds of expression.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Integer(u64),
    Float(f64),
    Str(String),
    Bool(bool),
    /// A variable, an alias, a type, `_`, `ANY`, or an accumulator with its `@` or `@@`.
    Name(String),
    /// `$0` or `$"name"`.
    Column(ColumnRef),
    /// `x.name` or `x.@name`.
    Member(Box<Expr>, Name),
    /// `T.*`
    AllVertices(Box<Expr>),
    /// `v.@a'`
    Previous(Box<Expr>),
    Call(Call),
    /// `x.name(arguments)`
    Method(Box<Expr>, Call),
    /// `x[i]`, or the projection `S[S.a, S.b AS c]`.
    Subscript(Box<Expr>, Vec<Item>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `x BETWEEN low AND high`
    Between(Box<[Expr; 3]>),
    /// `x LIKE pattern [ESCAPE character]`
    Like(Vec<Expr>),
    /// `INTERVAL amount unit`, with the unit in lower case and singular.
    Interval(Box<Expr>, String),
    /// `(a, b)`
    Bag(Vec<Expr>),
    /// `(keys -> values)`
    Pair(Vec<Expr>, Vec<Expr>),
    /// `[a, b]`
    List(Vec<Expr>),
    /// `{a, b}`
    Seeds(Vec<Expr>),
    /// `{key: value}`
    Object(Vec<(Expr, Expr)>),
}

/// A function's name and arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub name: Name,
    /// Empty for `count(*)`.
    pub arguments: Vec<Expr>,
    pub is_distinct: bool,
}

/// A field of a line that is being loaded.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnRef {
    Position(usize),
    /// A header name, or the keys of nested JSON objects.
    Named(Vec<String>),
    /// A system variable, such as `$sys.file_name`.
    System(String),
}

/// An expression and its AS alias.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub expr: Expr,
    pub alias: Option<Name>,
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Negate,
    Complement,
    IsNull,
    IsNumeric,
    IsEmpty,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Arithmetic(ArithmeticOp),
    Compare(CompareOp),
    Set(SetOp),
    And,
    Or,
    In,
}

/// An unresolved type, such as `MapAccum<STRING, HeapAccum<T>(3, score DESC)>`.
#[derive(Clone, Debug, PartialEq)]
pub struct TypeExpr {
    pub name: Name,
    /// The type arguments, each with its field name in a GroupByAccum.
    pub arguments: Vec<(TypeExpr, Option<Name>)>,
    /// The number in `PercentileContAccum<0.5>` or `BitwiseOrAccum<80>`.
    pub parameter: Option<Expr>,
    /// A heap's capacity, if it has one, and its order.
    pub heap_spec: Vec<SortKey>,
    pub span: Span,
}

/// `x [ASC | DESC]`
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub is_descending: bool,
}

/// `TYPEDEF TUPLE <fields> name`
#[derive(Clone, Debug, PartialEq)]
pub struct TupleDef {
    pub name: Name,
    pub fields: Vec<(Name, TypeExpr)>,
}

impl Expr {
    /// Creates an expression and computes its height.
    pub fn new(kind: ExprKind, span: Span) -> Self {
        let mut expr = Self { kind, span, height: 0 };
        expr.height = expr.get_children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        expr
    }

    /// `left op right`
    pub fn binary(op: BinaryOp, left: Self, right: Self) -> Self {
        let span = Span { start: left.span.start.min(right.span.start), end: left.span.end.max(right.span.end) };
        Self::new(ExprKind::Binary(op, Box::new(left), Box::new(right)), span)
    }

    /// The name, if the expression is a bare name.
    pub fn as_name(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The call, if the expression calls `function_name`, ignoring case.
    pub fn as_call_of(&self, function_name: &str) -> Option<&Call> {
        match &self.kind {
            ExprKind::Call(call) if call.name.eq_ignore_case(function_name) => Some(call),
            _ => None,
        }
    }

    /// The direct subexpressions.
    pub fn get_children(&self) -> Vec<&Self> {
        use ExprKind::*;
        match &self.kind {
            Integer(_) | Float(_) | Str(_) | Bool(_) | Name(_) | Column(_) => Vec::new(),
            Member(operand, _)
            | AllVertices(operand)
            | Previous(operand)
            | Unary(_, operand)
            | Interval(operand, _) => {
                vec![operand]
            }
            Call(call) => call.arguments.iter().collect(),
            Method(receiver, call) => [&**receiver].into_iter().chain(&call.arguments).collect(),
            Subscript(base, items) => [&**base].into_iter().chain(items.iter().map(|item| &item.expr)).collect(),
            Binary(_, left, right) => vec![left, right],
            Between(operands) => operands.iter().collect(),
            Like(elements) | Bag(elements) | List(elements) | Seeds(elements) => elements.iter().collect(),
            Pair(keys, values) => keys.iter().chain(values).collect(),
            Object(entries) => entries.iter().flat_map(|(key, value)| [key, value]).collect(),
        }
    }

    /// Iterates over this expression and all its subexpressions, in source order.
    pub fn iter_descendants(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let expr = stack.pop()?;
            stack.extend(expr.get_children().into_iter().rev());
            Some(expr)
        })
    }
}

impl From<&Name> for Expr {
    fn from(name: &Name) -> Self {
        Self::new(ExprKind::Name(name.text.clone()), name.span)
    }
}
