//! Typed expressions.

pub(crate) mod dynamic;

use std::sync::Arc;

use dynamic::{DynamicBinder, EvaluateMode};
use oncilla_algorithms::Signature;
use oncilla_functions::{CallContext, FunctionImpl, Mutator, OperandTypes, get_item_type};
use oncilla_storage::{ArithmeticOp, CompareOp, Result, Type, Value};

use super::{AccumulatorId, Slot};
use crate::accumulate_op::AccumulateOp;

/// An operation, its operands and the type of its result.
#[derive(Debug)]
pub struct Expr {
    /// The operation.
    pub op: Op,
    /// The operands, in the order that [`Op`] documents.
    pub args: Vec<Expr>,
    /// The type of the result.
    pub ty: Type,
}

impl Clone for Expr {
    fn clone(&self) -> Self {
        oncilla_storage::ensure_stack(|| Self { op: self.op.clone(), args: self.args.clone(), ty: self.ty.clone() })
    }
}

/// An operation. Each variant's comment lists its operands in parentheses.
#[derive(Clone, Debug)]
pub enum Op {
    /// A constant.
    Const(Value),
    /// The initial state of an accumulator of the result's type.
    InitialValue,
    /// A variable of this batch.
    Variable(Slot),
    /// A variable of the body, read from a clause.
    OuterVariable(Slot),
    /// The edge of the hop with this index.
    Edge(usize),
    /// (vertex): the state of a vertex accumulator.
    Accumulator {
        /// The accumulator to read.
        id: AccumulatorId,
        /// Whether to read its state from before this SELECT.
        is_previous: bool,
    },
    /// (vertex or edge, name): the value of an attribute.
    Attribute {
        /// Whether a missing attribute is an error. Otherwise it has the default value.
        is_required: bool,
    },
    /// (vertex or edge): whether its type has this attribute.
    HasAttribute(String),
    /// (vertex or edge): the name of its type.
    TypeName,
    /// (value): changes the static type without changing the representation.
    Retype,
    /// (value): converts to the result's type.
    Convert {
        /// Whether a number outside the range of that type is an error.
        is_checked: bool,
    },
    /// (left, right), both of the result's type.
    Arithmetic(ArithmeticOp),
    /// (left, right), both of one type.
    Compare(CompareOp),
    /// (value, low, high). The value is compared with each bound in the type of that bound.
    Between,
    /// (is null, value)...: the first value that is not null. The others are not evaluated.
    Coalesce,
    /// (condition): logical negation.
    Not,
    /// (left, right). The right operand is evaluated only where the left is true.
    And,
    /// (left, right). The right operand is evaluated only where the left is false.
    Or,
    /// (tuple): the field at this position.
    Field(usize),
    /// (fields...): constructs a tuple.
    Tuple,
    /// (state, input): the state after accumulating the input.
    Accumulate(AccumulateOp),
    /// (arguments...): calls a built-in function.
    Call(FunctionImpl),
    /// (array indexes..., arguments...): modifies a variable of this batch in place.
    Mutate {
        /// The variable.
        slot: Slot,
        /// The number of operands that are array indexes.
        index_count: usize,
        /// The type of the variable.
        state_type: Type,
        /// The method to apply.
        mutator: Mutator,
    },
    /// (type name, values..., the type names of an edge's endpoints): inserts a vertex or an edge.
    Insert(InsertColumns),
    /// (collection, values..., condition, result): a list or bag with the result for each item that satisfies the
    /// condition. The first slot holds the item, and each other slot holds one of the values.
    Comprehension(Vec<Slot>),
    /// (source string, everything that it may read): binds and evaluates an expression at run time.
    Evaluate {
        /// Binds the source string.
        binder: Arc<dyn DynamicBinder>,
        /// The expected type of the expression.
        ty: Type,
        /// Whether to compute its value or its guard.
        mode: EvaluateMode,
    },
    /// (arguments...): calls the query with this name.
    Query(String),
    /// (arguments...): calls a built-in algorithm. The flag is whether the result is used.
    Algorithm(&'static Signature, bool),
}

/// The column list of an INSERT. A variable may name the target type, so the list is resolved at run time.
#[derive(Clone, Debug)]
pub struct InsertColumns {
    /// The column names; `None` for the order of the schema.
    pub names: Option<Vec<String>>,
}

impl Expr {
    /// Creates an expression that applies `op` to `args` and has type `ty`.
    pub fn new(op: Op, args: impl Into<Vec<Self>>, ty: Type) -> Self {
        Self { op, args: args.into(), ty }
    }

    /// Creates a constant of type `ty`.
    pub fn constant(value: impl Into<Value>, ty: Type) -> Self {
        Self::new(Op::Const(value.into()), [], ty)
    }

    /// Creates an INT constant.
    pub fn from_int(value: i64) -> Self {
        Self::constant(value, Type::Int)
    }

    /// Creates a STRING constant.
    pub fn from_string(value: &str) -> Self {
        Self::constant(value, Type::Str)
    }

    /// Creates a placeholder for an omitted argument or value.
    pub fn absent() -> Self {
        Self::constant(Value::Null, Type::Void)
    }

    /// Creates a reference to the variable in `slot`.
    pub fn variable(slot: Slot, ty: Type) -> Self {
        Self::new(Op::Variable(slot), [], ty)
    }

    /// A call of a function that cannot fail.
    pub fn call_infallible(
        function: fn(&CallContext<'_>, &[Value]) -> Value,
        args: impl Into<Vec<Self>>,
        ty: Type,
    ) -> Self {
        Self::new(Op::Call(FunctionImpl::Infallible(function)), args, ty)
    }

    /// A call of a function that can fail.
    pub fn call_fallible(
        function: fn(&CallContext<'_>, &[Value]) -> Result<Value>,
        args: impl Into<Vec<Self>>,
        ty: Type,
    ) -> Self {
        Self::new(Op::Call(FunctionImpl::Fallible(function)), args, ty)
    }

    /// Creates a tuple from named `fields`.
    pub fn from_fields(fields: impl IntoIterator<Item = (String, Self)>) -> Self {
        let (names, args): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let ty = Type::new_tuple(names.into_iter().zip(args.iter().map(|arg| arg.ty.clone())));
        Self::new(Op::Tuple, args, ty)
    }

    /// Reads the field at `position` of this tuple expression.
    pub fn into_field(self, position: usize) -> Self {
        let ty = self.ty.fields()[position].1.clone();
        Self::new(Op::Field(position), [self], ty)
    }

    /// The short-circuit conjunction of `self` and `other`.
    pub fn and(self, other: Self) -> Self {
        Self::new(Op::And, [self, other], Type::Bool)
    }

    /// The logical negation of this expression.
    pub fn into_negation(self) -> Self {
        Self::new(Op::Not, [self], Type::Bool)
    }

    /// Compares `self` with `other`, which must have the same type.
    pub fn into_comparison(self, op: CompareOp, other: Self) -> Self {
        Self::new(Op::Compare(op), [self, other], Type::Bool)
    }

    /// The value, if this expression is a constant.
    pub fn as_constant(&self) -> Option<&Value> {
        if let Op::Const(value) = &self.op { Some(value) } else { None }
    }

    /// Iterates over this expression and all its subexpressions.
    pub fn iter_descendants(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|expr| stack.extend(&expr.args)))
    }

    /// The variables of its own batch that it reads.
    pub fn iter_slots(&self) -> impl Iterator<Item = Slot> {
        self.iter_descendants().filter_map(|expr| match expr.op {
            Op::Variable(slot) | Op::Mutate { slot, .. } => Some(slot),
            _ => None,
        })
    }

    /// The hops whose edges it reads.
    pub fn iter_hops(&self) -> impl Iterator<Item = usize> {
        self.iter_descendants().filter_map(|expr| if let Op::Edge(hop) = expr.op { Some(hop) } else { None })
    }

    /// Whether evaluating it once is the same as evaluating it many times.
    pub fn is_pure(&self) -> bool {
        self.iter_descendants().all(|expr| match &expr.op {
            Op::Call(implementation) => implementation.is_pure(),
            op => !matches!(
                op,
                Op::Mutate { .. } | Op::Insert(_) | Op::Query(_) | Op::Algorithm(..) | Op::Evaluate { .. }
            ),
        })
    }

    /// Whether the operation itself leaves variables, files and the graph as they are.
    pub fn is_read_only(&self) -> bool {
        let has_side_effect = matches!(
            self.op,
            Op::Call(FunctionImpl::Write(_) | FunctionImpl::Output(_)) | Op::Mutate { .. } | Op::Insert(_)
        );
        !has_side_effect && !matches!(self.op, Op::Query(_) | Op::Algorithm(..) | Op::Evaluate { .. })
    }

    /// Whether it may be evaluated speculatively, for rows that a filter would have removed: it is pure, and can fail
    /// only as [`Expr::can_overflow`] reports.
    pub fn is_infallible(&self) -> bool {
        self.is_pure()
            && self.iter_descendants().all(|expr| match &expr.op {
                Op::Call(implementation) => implementation.is_infallible(),
                Op::Attribute { is_required } => !is_required,
                Op::Arithmetic(ArithmeticOp::Divide | ArithmeticOp::Remainder) => {
                    expr.args[1].as_constant().is_some_and(|divisor| divisor.to())
                }
                _ => true,
            })
    }

    /// Whether it has an operation that fails on a result out of range.
    pub fn can_overflow(&self) -> bool {
        use ArithmeticOp::{Add, Divide, Multiply, Subtract};
        self.iter_descendants().any(|expr| match expr.op {
            Op::Arithmetic(Add | Subtract | Multiply | Divide) => {
                oncilla_functions::get_value_type(&expr.ty) == Type::Int
            }
            Op::Convert { is_checked } => is_checked,
            Op::Call(FunctionImpl::Checked(_)) | Op::Accumulate(_) => true,
            _ => false,
        })
    }

    /// Whether it has one value for all rows of a clause.
    pub fn is_invariant(&self) -> bool {
        self.is_pure() && self.iter_slots().chain(self.iter_hops()).next().is_none()
    }
}

impl OperandTypes for Expr {
    fn get_argument_type(&self, index: usize) -> &Type {
        &self.args[index].ty
    }

    fn get_receiver_type(&self) -> Type {
        let Op::Mutate { state_type, index_count, .. } = &self.op else { unreachable!("a mutator has a variable") };
        (0..*index_count)
            .fold(state_type.clone(), |array_type, _| get_item_type(&array_type).expect("only an array takes an index"))
    }
}
