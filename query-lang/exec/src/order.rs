//! Branch-free comparisons under the order of [`Value`]: NaN equals itself and is greater than every other number.

use oncilla_storage::{Text, Value, VertexId};

pub(crate) trait TotalOrder: PartialOrd {
    #[inline]
    fn is_equal(&self, other: &Self) -> bool {
        self == other
    }

    #[inline]
    fn is_less(&self, other: &Self) -> bool {
        self < other
    }
}

macro_rules! impl_float_order {
    ($($float:ty),*) => {$(
        impl TotalOrder for $float {
            #[inline]
            fn is_equal(&self, other: &Self) -> bool {
                (self == other) | (self.is_nan() & other.is_nan())
            }

            #[inline]
            fn is_less(&self, other: &Self) -> bool {
                !((self >= other) | self.is_nan())
            }
        }
    )*};
}

impl_float_order!(f32, f64);
impl TotalOrder for i32 {}
impl TotalOrder for u32 {}
impl TotalOrder for i64 {}
impl TotalOrder for u64 {}
impl TotalOrder for bool {}
impl TotalOrder for Text {}
impl TotalOrder for VertexId {}
impl TotalOrder for Value {}
