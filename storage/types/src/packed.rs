//! Frame-of-reference encoding for arrays of numbers: runs of fixed-width offsets from a base value.

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serializer, de};
use serde_bytes::Bytes;

/// Small enough to stay in the cache between the passes over it.
const RUN_LENGTH: usize = 1 << 14;

/// A number as 64 bits, such that close integers have close bits.
pub trait Word: Copy {
    /// Encodes the number.
    fn to_word(self) -> u64;
    /// The inverse of [`Word::to_word`].
    fn from_word(word: u64) -> Self;
}

macro_rules! impl_word {
    ($($ty:ty: |$x:ident| $to:expr, $from:expr;)*) => {$(
        impl Word for $ty {
            #[inline]
            fn to_word(self) -> u64 {
                let $x = self;
                $to
            }
            #[inline]
            fn from_word($x: u64) -> Self {
                $from
            }
        }
    )*};
}

impl_word! {
    u32: |x| x.into(), x as u32;
    u64: |x| x, x;
    i64: |x| x as u64 ^ 1 << 63, (x ^ 1 << 63) as i64;
    f32: |x| x.to_bits().into(), f32::from_bits(x as u32);
    f64: |x| x.to_bits(), f64::from_bits(x);
}

/// Encodes `values`, for `#[serde(with = "packed")]`.
pub fn serialize<T: Word, S: Serializer>(values: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    fn pack_run<const WIDTH: usize>(run: &[impl Word], base: u64, bytes: &mut Vec<u8>) -> u8 {
        bytes.resize(run.len() * WIDTH, 0);
        for (packed_bytes, value) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(run) {
            packed_bytes.copy_from_slice(&(value.to_word() - base).to_le_bytes()[..WIDTH]);
        }
        WIDTH as u8
    }
    let mut runs = serializer.serialize_seq(Some(values.len().div_ceil(RUN_LENGTH)))?;
    let mut bytes = Vec::new();
    for run in values.chunks(RUN_LENGTH) {
        let words = run.iter().map(|value| value.to_word());
        let (base, max_word) = words.fold((u64::MAX, 0), |(min, max), word| (min.min(word), max.max(word)));
        let width = match max_word - base {
            ..=0xff => pack_run::<1>(run, base, &mut bytes),
            0x100..=0xffff => pack_run::<2>(run, base, &mut bytes),
            0x1_0000..=0xffff_ffff => pack_run::<4>(run, base, &mut bytes),
            _ => pack_run::<8>(run, base, &mut bytes),
        };
        runs.serialize_element(&(base, width, Bytes::new(&bytes)))?;
    }
    runs.end()
}

/// Decodes the output of [`serialize`].
pub fn deserialize<'de, T: Word, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    fn unpack_run<const WIDTH: usize, T: Word>(bytes: &[u8], base: u64, values: &mut Vec<T>) {
        values.extend(bytes.as_chunks::<WIDTH>().0.iter().map(|packed_bytes| {
            let mut offset = [0; 8];
            offset[..WIDTH].copy_from_slice(packed_bytes);
            T::from_word(base.wrapping_add(u64::from_le_bytes(offset)))
        }));
    }
    let runs = Vec::<(u64, u8, &Bytes)>::deserialize(deserializer)?;
    let value_count = runs.iter().map(|&(_, width, bytes)| bytes.len() / usize::from(width.max(1))).sum();
    let mut values = Vec::with_capacity(value_count);
    for (base, width, bytes) in runs {
        match width {
            1 => unpack_run::<1, T>(bytes, base, &mut values),
            2 => unpack_run::<2, T>(bytes, base, &mut values),
            4 => unpack_run::<4, T>(bytes, base, &mut values),
            8 => unpack_run::<8, T>(bytes, base, &mut values),
            _ => return Err(de::Error::custom(format_args!("numbers cannot be {width} bytes wide"))),
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use crate::Column;

    #[test]
    fn numbers_of_every_bit_width_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        for shift in 0..64 {
            let (base, value_count) = (rng.i64(..), rng.choice([0, 1, 100, super::RUN_LENGTH + 1]).unwrap());
            let numbers: Vec<i64> = (0..value_count).map(|_| base.wrapping_add(rng.i64(..) >> shift)).collect();
            let numbers = numbers.iter().copied();
            let columns: [Column; 4] = [
                numbers.clone().collect(),
                numbers.clone().map(|x| x as u64).collect(),
                numbers.clone().map(|x| x as f32).collect(),
                numbers.map(|x| x as f64).collect(),
            ];
            let bytes = rmp_serde::to_vec_named(&columns).unwrap();
            assert_eq!(rmp_serde::from_slice::<[Column; 4]>(&bytes).unwrap(), columns);
        }
    }
}
