//! Writes values into the column of a block.

use std::sync::Arc;

use crate::{
    Attribute, AttributeWrite, Column, DATETIME_RANGE, Element, Error, Result, Type, Value, WriteOp, bail_invalid,
    dispatch_column,
};

/// Set if an addition wrapped around. A transaction fails with it. Log replay ignores it, because the log of
/// version 0.1.0 may hold such an addition.
pub(crate) type Overflow = Option<Error>;

/// The position in a block that one row of a change writes to.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub(crate) position: u32,
    pub(crate) row: u32,
    /// Whether this row creates the vertex or edge.
    pub(crate) is_insert: bool,
}

/// Rejects writes that do not match their attributes, or that change a key.
pub(crate) fn check_writes(
    writes: &[AttributeWrite],
    row_count: usize,
    attributes: &[Attribute],
    is_key: impl Fn(usize) -> bool,
) -> Result<()> {
    if u32::try_from(row_count).is_err() {
        bail_invalid!("One change can hold at most {} rows.", u32::MAX);
    }
    for write in writes {
        let Attribute { name, ty, .. } = &attributes[write.position];
        if is_key(write.position) {
            bail_invalid!("Attribute '{name}' is part of the key, and cannot be changed.");
        }
        let lengths = [write.values.len(), write.present.as_ref().map_or(row_count, Vec::len)];
        if lengths != [row_count; 2] || !write.values.has_same_type(&Column::empty(ty)) {
            bail_invalid!("Attribute '{name}' needs one {ty} value per row.");
        }
        if !write.op.is_applicable_to(ty) {
            bail_invalid!("The operation {:?} does not apply to attribute '{name}', which is {ty}.", write.op);
        }
    }
    Ok(())
}

/// Copies the `rows` of `values` to their positions, in order.
pub(crate) fn overwrite_rows<'a>(column: &mut Column, values: &Column, rows: impl Iterator<Item = &'a Placement>) {
    fn copy_rows<'a, T: Element>(stored: &mut [T], values: &[T], rows: impl Iterator<Item = &'a Placement>) {
        rows.for_each(|placement| stored[placement.position as usize] = values[placement.row as usize].clone());
    }
    dispatch_column!(column, stored => copy_rows(stored, values.as_slice(), rows));
}

/// Applies `write` at `placements`, in order.
pub(crate) fn write_rows(
    column: &mut Column,
    attribute: &Attribute,
    write: &AttributeWrite,
    placements: &[Placement],
) -> Overflow {
    let presence_flags = write.present.as_deref();
    let rows = placements
        .iter()
        .filter(|placement| presence_flags.is_none_or(|presence_flags| presence_flags[placement.row as usize]));
    if write.op == WriteOp::Set {
        overwrite_rows(column, &write.values, rows);
        return None;
    }
    let (Attribute { name, ty, .. }, mut has_overflow) = (attribute, false);
    for placement in rows {
        let (op, value) =
            (if placement.is_insert { WriteOp::Set } else { write.op }, write.values.get(placement.row as usize));
        column.update(placement.position as usize, |stored| {
            has_overflow |= op == WriteOp::Add && is_sum_out_of_range(ty, stored, &value);
            op.combine(stored, value);
        });
    }
    has_overflow.then(|| Error::invalid(format!("Attribute '{name}': the result of add overflows {ty}.")))
}

fn is_sum_out_of_range(ty: &Type, stored: &Value, addend: &Value) -> bool {
    match (ty, stored, addend) {
        (_, Value::Int(a), Value::Int(b)) => {
            a.checked_add(*b).is_none_or(|sum| *ty == Type::DateTime && !DATETIME_RANGE.contains(&sum))
        }
        (_, Value::UInt(a), Value::UInt(b)) => a.checked_add(*b).is_none(),
        (Type::Map(_, value_type), Value::Map(stored), Value::Map(addends)) => addends
            .iter()
            .any(|(key, addend)| stored.get(key).is_some_and(|stored| is_sum_out_of_range(value_type, stored, addend))),
        _ => false,
    }
}

impl WriteOp {
    /// Whether the operation is defined for an attribute of type `ty`.
    pub fn is_applicable_to(self, ty: &Type) -> bool {
        match self {
            Self::Set | Self::Append | Self::IgnoreIfExists => true,
            Self::Add => !matches!(ty, Type::Bool | Type::Tuple(_)),
            Self::And | Self::Or => ty.is_integer() || *ty == Type::Bool,
            Self::Max | Self::Min => ty.is_scalar(),
        }
    }

    /// Combines `value` into `stored`.
    pub fn combine(self, stored: &mut Value, value: Value) {
        use Value::{Bool, Double, Float, Int, List, Map, Set, Str, UInt};
        match (self, stored, value) {
            (Self::IgnoreIfExists, ..) => {}
            (Self::Max, stored, value) if *stored >= value => {}
            (Self::Min, stored, value) if *stored <= value => {}
            (Self::Add, Int(a), Int(b)) => *a = a.wrapping_add(b),
            (Self::Add, UInt(a), UInt(b)) => *a = a.wrapping_add(b),
            (Self::Add, Float(a), Float(b)) => *a += b,
            (Self::Add, Double(a), Double(b)) => *a += b,
            (Self::Add, Str(a), Str(b)) => a.push_str(&b),
            (Self::Add | Self::Append, List(a), List(b)) => Arc::make_mut(a).extend_from_slice(&b),
            (Self::Add | Self::Append, Set(a), Set(b)) => Arc::make_mut(a).extend(b.iter().cloned()),
            (Self::Add | Self::Append, Map(a), Map(b)) => {
                let entries = Arc::make_mut(a);
                for (key, value) in Arc::unwrap_or_clone(b) {
                    self.combine(entries.entry(key).or_default(), value);
                }
            }
            (Self::And, Bool(a), Bool(b)) => *a &= b,
            (Self::And, Int(a), Int(b)) => *a &= b,
            (Self::And, UInt(a), UInt(b)) => *a &= b,
            (Self::Or, Bool(a), Bool(b)) => *a |= b,
            (Self::Or, Int(a), Int(b)) => *a |= b,
            (Self::Or, UInt(a), UInt(b)) => *a |= b,
            (_, stored, value) => *stored = value,
        }
    }
}
