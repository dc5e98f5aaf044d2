//! Selection vectors over the rows of a batch.

use std::sync::LazyLock;

use itertools::Either;
use oncilla_functions::Vector;

/// An ordered subset of the rows of a batch. A vector evaluated for it has one value per selected row.
#[derive(Clone, Debug)]
pub enum SelectionVector {
    /// Every row of a batch of this length.
    All(usize),
    /// The rows at these ascending indexes.
    Indexes(Vec<u32>),
}

/// For each byte, the indexes of its set bits, and their count.
static SET_BITS: LazyLock<[([u32; 8], usize); 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let mut bit_indexes = (0..8).filter(|bit_index| byte >> bit_index & 1 == 1);
        (std::array::from_fn(|_| bit_indexes.next().unwrap_or(0)), byte.count_ones() as usize)
    })
});

impl SelectionVector {
    pub(crate) const EMPTY: Self = Self::Indexes(Vec::new());

    /// The number of selected rows.
    pub fn len(&self) -> usize {
        match self {
            Self::All(len) => *len,
            Self::Indexes(rows) => rows.len(),
        }
    }

    /// Whether no row is selected.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Iterates over the indexes of the selected rows.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        match self {
            Self::All(len) => Either::Left(0..*len as u32),
            Self::Indexes(rows) => Either::Right(rows.iter().copied()),
        }
    }

    /// The rows for which `condition`, evaluated for these rows, equals `expected`.
    pub fn filter_by_condition(&self, condition: &Vector, expected: bool) -> Self {
        match condition {
            Vector::Const(flag) if flag.to::<bool>() == expected => self.clone(),
            Vector::Const(_) => Self::EMPTY,
            Vector::Flat(flags) => self.select_subset(Self::from_flags(flags.as_slice(), expected)),
        }
    }

    /// Selects the rows of a whole batch whose flag equals `expected`. Branch-free, because a condition on data is
    /// seldom predictable.
    pub(super) fn from_flags(flags: &[bool], expected: bool) -> Self {
        let (mut selected_rows, mut selected_count) = (vec![0; flags.len() + 8], 0);
        let (chunks, remainder) = flags.as_chunks::<8>();
        let last_chunk = std::array::from_fn(|bit_index| remainder.get(bit_index).copied().unwrap_or(!expected));
        let (inversion_mask, set_bits) = (if expected { 0 } else { 0xFF }, &*SET_BITS);
        for (chunk, first_row) in chunks.iter().chain([&last_chunk]).zip((0..).step_by(8)) {
            // The multiplication packs the low bit of each byte into the top byte.
            let bits = u64::from_le_bytes(chunk.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            let (bit_indexes, set_bit_count) = &set_bits[bits as usize ^ inversion_mask];
            selected_rows[selected_count..selected_count + 8]
                .copy_from_slice(&bit_indexes.map(|bit_index| first_row + bit_index));
            selected_count += set_bit_count;
        }
        selected_rows.truncate(selected_count);
        if selected_count == flags.len() { Self::All(selected_count) } else { Self::Indexes(selected_rows) }
    }

    /// The rows at the positions `subset` within this selection.
    pub(super) fn select_subset(&self, subset: Self) -> Self {
        match (self, subset) {
            (_, Self::All(_)) => self.clone(),
            (Self::All(_), subset) => subset,
            (Self::Indexes(rows), Self::Indexes(mut subset)) => {
                subset.iter_mut().for_each(|index| *index = rows[*index as usize]);
                Self::Indexes(subset)
            }
        }
    }

    /// The union of two disjoint selections from a batch of `len` rows.
    pub(crate) fn union(self, other: Self, len: usize) -> Self {
        match (self.len(), other.len()) {
            (_, 0) => self,
            (0, _) => other,
            (self_len, other_len) if self_len + other_len == len => Self::All(len),
            _ => Self::Indexes(itertools::merge(self.iter(), other.iter()).collect()),
        }
    }

    /// Gathers the values of the selected rows from `batch_values`.
    pub(crate) fn gather_values(&self, batch_values: &Vector) -> Vector {
        match self {
            Self::All(_) => batch_values.clone(),
            Self::Indexes(rows) => batch_values.take_rows(rows),
        }
    }
}
