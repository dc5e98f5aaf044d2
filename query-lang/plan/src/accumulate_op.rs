//! Operations that combine an input with an accumulator's state. The binder selects one from the two types.

use oncilla_storage::{SortField, Type, WriteOp};

/// How an input is combined with an accumulator's state.
#[derive(Clone, Debug)]
pub enum AccumulateOp {
    /// The input has the same representation as the state.
    Scalar(WriteOp),
    /// Adds a number, or another average, to an average.
    Average,
    /// Adds an element to a list.
    ListPush,
    /// Adds an element to a set.
    SetInsert,
    /// Adds an element to a bag.
    BagInsert,
    /// Pushes a tuple onto a bounded heap with this sort order.
    HeapPush(Vec<SortField>),
    /// Accumulates each element of a collection.
    ForEach(Box<AccumulateOp>),
    /// Takes (key, input), and accumulates the input into the key's value, which starts as the type's initial value.
    MapEntry(Type, Box<AccumulateOp>),
    /// Takes (index, input), and accumulates the input into that cell of an array.
    ArrayCell(Box<AccumulateOp>),
    /// Accumulates the input into one field of a tuple.
    Field(usize, Box<AccumulateOp>),
    /// Accumulates a tuple into a tuple, field by field.
    Fields(Vec<AccumulateOp>),
    /// Accumulates an array into an array of the same shape, cell by cell.
    ArrayCells(Box<AccumulateOp>),
}

impl AccumulateOp {
    /// Replaces the state with the input.
    pub const ASSIGN: Self = Self::Scalar(WriteOp::Set);

    fn all_leaves_match(&self, predicate: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::ForEach(inner_op)
            | Self::MapEntry(_, inner_op)
            | Self::ArrayCell(inner_op)
            | Self::Field(_, inner_op)
            | Self::ArrayCells(inner_op) => inner_op.all_leaves_match(predicate),
            Self::Fields(field_ops) => field_ops.iter().all(|op| op.all_leaves_match(predicate)),
            leaf => predicate(leaf),
        }
    }

    /// Whether the result is independent of input order, apart from rounding. Strings use [`WriteOp::Append`].
    pub fn is_commutative(&self) -> bool {
        self.all_leaves_match(&|leaf| !matches!(leaf, Self::ListPush | Self::Scalar(WriteOp::Set | WriteOp::Append)))
    }

    /// Whether repeating an input leaves the state unchanged.
    pub fn is_idempotent(&self) -> bool {
        use WriteOp::{And, Max, Min, Or, Set};
        self.all_leaves_match(&|leaf| matches!(leaf, Self::SetInsert | Self::Scalar(Set | Min | Max | And | Or)))
    }

    /// Whether accumulating an input `n` times equals accumulating `n` times the input.
    pub fn is_sum(&self) -> bool {
        matches!(self, Self::Scalar(WriteOp::Add))
    }
}

impl AccumulateOp {
    /// Whether each input affects only one key of a map, set or bag.
    pub fn is_keyed(&self) -> bool {
        matches!(self, Self::MapEntry(..) | Self::SetInsert | Self::BagInsert)
    }
}
