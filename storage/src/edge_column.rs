//! The values of one edge attribute in one block.

use std::ops::Range;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Column, Value};

/// A stored [`Column`]. Every edge is stored at both endpoints, so integers use 32 bits if all in the block fit.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Column")]
pub struct EdgeColumn(Encoding);

#[derive(Clone, Debug)]
enum Encoding {
    Plain(Column),
    Int(Vec<i32>),
    UInt(Vec<u32>),
}

impl EdgeColumn {
    /// The value at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        match &self.0 {
            Encoding::Plain(column) => column.get(index),
            Encoding::Int(values) => Value::Int(values[index].into()),
            Encoding::UInt(values) => Value::UInt(values[index].into()),
        }
    }

    /// Whether the values are integers that all fit in 32 bits.
    pub(crate) fn is_narrow(&self) -> bool {
        !matches!(self.0, Encoding::Plain(_))
    }

    /// Adds the values in `range` to `output`, which has the attribute's type.
    #[inline]
    pub fn copy_to(&self, range: Range<usize>, output: &mut Column) {
        match &self.0 {
            Encoding::Plain(column) => output.extend_from(column, range),
            Encoding::Int(values) => output.as_vec_mut().extend(values[range].iter().copied().map(i64::from)),
            Encoding::UInt(values) => output.as_vec_mut().extend(values[range].iter().copied().map(u64::from)),
        }
    }
}

impl From<Column> for EdgeColumn {
    fn from(column: Column) -> Self {
        // Folds, unlike `all`, are vectorized.
        Self(match &column {
            Column::Int(values)
                if values.iter().fold(0, |lost_bits, &x| lost_bits | (x ^ i64::from(x as i32))) == 0 =>
            {
                Encoding::Int(values.iter().map(|&x| x as i32).collect())
            }
            Column::UInt(values) if values.iter().fold(0, |bits, &x| bits | x) <= u32::MAX.into() => {
                Encoding::UInt(values.iter().map(|&x| x as u32).collect())
            }
            _ => Encoding::Plain(column),
        })
    }
}

/// Serialized as the equivalent [`Column`].
impl Serialize for EdgeColumn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Encoding::Plain(column) => column.serialize(serializer),
            Encoding::Int(values) => Column::from_iter(values.iter().copied().map(i64::from)).serialize(serializer),
            Encoding::UInt(values) => Column::from_iter(values.iter().copied().map(u64::from)).serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_around_32_bit_boundary_round_trip() {
        let signed_values = [i64::MIN, -(1 << 31) - 1, -(1 << 31), -1, (1 << 31) - 1, 1 << 31, 1 << 32, i64::MAX];
        let unsigned_values = [(1 << 32) - 1, 1 << 32, u64::MAX];
        for column in
            signed_values.map(|x| Column::Int(vec![7, x])).into_iter().chain(unsigned_values.map(|x| vec![7, x].into()))
        {
            let (stored, mut copy) = (EdgeColumn::from(column.clone()), column.empty_with_capacity(0));
            stored.copy_to(0..2, &mut copy);
            assert_eq!((&copy, stored.get(1)), (&column, column.get(1)));
            assert_eq!(rmp_serde::to_vec_named(&stored).unwrap(), rmp_serde::to_vec_named(&column).unwrap());
        }
    }
}
