//! Operators on numbers and strings, comparisons, and numeric conversions.

use oncilla_functions::{Vector, convert_value, get_state_type, get_value_type, map_slice, overflow_error};
use oncilla_storage::{ArithmeticOp, Column, CompareOp, Element, Error, Result, Text, Type, Value, VertexId};

use super::order::TotalOrder;

/// The operators that cannot overflow.
macro_rules! apply_integer_op {
    ($rust:ty, $op:expr, $a:expr, $b:expr) => {
        match $op {
            ArithmeticOp::Remainder => $a.zip(check_divisor::<$rust>($b)?, |a: &$rust, b| a.wrapping_rem(*b)),
            ArithmeticOp::ShiftLeft => $a.zip($b, |a: &$rust, b: &$rust| a.wrapping_shl(*b as u32)),
            ArithmeticOp::ShiftRight => $a.zip($b, |a: &$rust, b: &$rust| a.wrapping_shr(*b as u32)),
            ArithmeticOp::BitAnd => $a.zip($b, |a: &$rust, b: &$rust| a & b),
            ArithmeticOp::BitOr => $a.zip($b, |a: &$rust, b: &$rust| a | b),
            _ => $a.zip($b, |a: &$rust, b: &$rust| a ^ b),
        }
    };
}

macro_rules! apply_float_op {
    ($rust:ty, $op:expr, $a:expr, $b:expr) => {
        match $op {
            ArithmeticOp::Add => $a.zip($b, |a: &$rust, b: &$rust| a + b),
            ArithmeticOp::Subtract => $a.zip($b, |a: &$rust, b: &$rust| a - b),
            ArithmeticOp::Multiply => $a.zip($b, |a: &$rust, b: &$rust| a * b),
            ArithmeticOp::Divide => $a.zip(check_divisor::<$rust>($b)?, |a: &$rust, b: &$rust| a / b),
            _ => $a.zip(check_divisor::<$rust>($b)?, |a: &$rust, b: &$rust| a % b),
        }
    };
}

/// Both operands and the result have the type `ty`, for which the binder has allowed the operator.
pub(crate) fn apply_arithmetic(op: ArithmeticOp, ty: &Type, a: &Vector, b: &Vector) -> Result<Vector> {
    Ok(match ty {
        Type::UInt => apply_to_uints(op, a, b)?,
        Type::Float => apply_float_op!(f32, op, a, b),
        Type::Double => apply_float_op!(f64, op, a, b),
        Type::Str => a.zip(b, |a: &Text, b: &Text| a.clone() + b.as_str()),
        _ => apply_to_ints(op, a, b)?,
    })
}

fn apply_to_uints(op: ArithmeticOp, a: &Vector, b: &Vector) -> Result<Vector> {
    Ok(match op {
        ArithmeticOp::Add => a.zip(b, |a: &u64, b| a.wrapping_add(*b)),
        ArithmeticOp::Subtract => a.zip(b, |a: &u64, b| a.wrapping_sub(*b)),
        ArithmeticOp::Multiply => a.zip(b, |a: &u64, b| a.wrapping_mul(*b)),
        ArithmeticOp::Divide => a.zip(check_divisor::<u64>(b)?, |a: &u64, b: &u64| a / b),
        _ => apply_integer_op!(u64, op, a, b),
    })
}

fn apply_to_ints(op: ArithmeticOp, a: &Vector, b: &Vector) -> Result<Vector> {
    // Sign tests vectorize, unlike `overflowing_add` and `overflowing_sub`.
    let add_with_overflow = |&a: &i64, &b: &i64| {
        let sum = a.wrapping_add(b);
        (sum, (a ^ sum) & (b ^ sum) < 0)
    };
    let subtract_with_overflow = |&a: &i64, &b: &i64| {
        let difference = a.wrapping_sub(b);
        (difference, (a ^ b) & (a ^ difference) < 0)
    };
    let ((results, has_overflow), operation) = match op {
        ArithmeticOp::Add => (a.zip_flagged(b, add_with_overflow), "addition"),
        ArithmeticOp::Subtract => (a.zip_flagged(b, subtract_with_overflow), "subtraction or negation"),
        ArithmeticOp::Multiply => (a.zip_flagged(b, |a: &i64, b| a.overflowing_mul(*b)), "multiplication"),
        ArithmeticOp::Divide => {
            (a.zip_flagged(check_divisor::<i64>(b)?, |a: &i64, b| a.overflowing_div(*b)), "division")
        }
        _ => return Ok(apply_integer_op!(i64, op, a, b)),
    };
    if has_overflow { Err(overflow_error(operation)) } else { Ok(results) }
}

/// Multiplies each input of a sum of type `ty` by the path count of its row.
pub(crate) fn scale_by_path_counts(ty: &Type, inputs: &Vector, path_counts: Vec<u64>) -> Result<Vector> {
    if *ty != Type::Int {
        return apply_arithmetic(
            ArithmeticOp::Multiply,
            ty,
            inputs,
            &convert_vector(path_counts.into(), &Type::UInt, ty),
        );
    }
    let (products, has_overflow) = inputs.zip_flagged(&path_counts.into(), |&input: &i64, &path_count: &u64| {
        let product = i128::from(input) * i128::from(path_count);
        (product as i64, i64::try_from(product).is_err())
    });
    if has_overflow { Err(overflow_error("a sum")) } else { Ok(products) }
}

/// The memory needed to concatenate `a` and `b` in each of `row_count` rows.
pub(crate) fn estimate_concatenation_bytes(a: &Vector, b: &Vector, row_count: usize) -> usize {
    let repeat_count = if matches!((a, b), (Vector::Const(_), Vector::Const(_))) { 1 } else { row_count };
    let count_bytes = |strings: &Vector| match strings {
        Vector::Const(string) => string.as_str().len().saturating_mul(repeat_count),
        Vector::Flat(strings) => strings.as_slice::<Text>().iter().map(Text::len).sum(),
    };
    // `a` is copied, and then reallocated to append `b`.
    2 * count_bytes(a) + count_bytes(b)
}

fn check_divisor<T: Element>(divisor: &Vector) -> Result<&Vector> {
    let has_zero = divisor.with_slice(|values: &[T]| {
        values.iter().fold(false, |has_zero_so_far, x| has_zero_so_far | (*x == T::default()))
    });
    if has_zero { Err(Error::invalid("Runtime Error: divider is zero.")) } else { Ok(divisor) }
}

/// Both operands have the type `ty`.
pub(crate) fn compare_vectors(op: CompareOp, ty: &Type, a: &Vector, b: &Vector) -> Vector {
    fn compare_typed<T: Element + TotalOrder>(op: CompareOp, a: &Vector, b: &Vector) -> Vector {
        match op {
            CompareOp::Equal | CompareOp::NotEqual => {
                a.zip(b, |a: &T, b: &T| a.is_equal(b) == (op == CompareOp::Equal))
            }
            CompareOp::Less => a.zip(b, T::is_less),
            CompareOp::LessOrEqual => a.zip(b, |a: &T, b: &T| !b.is_less(a)),
            CompareOp::Greater => compare_typed::<T>(CompareOp::Less, b, a),
            CompareOp::GreaterOrEqual => compare_typed::<T>(CompareOp::LessOrEqual, b, a),
        }
    }
    match Column::empty(ty) {
        Column::Int(_) => compare_typed::<i64>(op, a, b),
        Column::UInt(_) => compare_typed::<u64>(op, a, b),
        Column::Float(_) => compare_typed::<f32>(op, a, b),
        Column::Double(_) => compare_typed::<f64>(op, a, b),
        Column::Bool(_) => compare_typed::<bool>(op, a, b),
        Column::Str(_) => compare_typed::<Text>(op, a, b),
        Column::Vertex(_) => compare_typed::<VertexId>(op, a, b),
        Column::Any(_) => compare_typed::<Value>(op, a, b),
    }
}

pub(crate) fn convert_vector(values: Vector, from: &Type, to: &Type) -> Vector {
    match values {
        Vector::Const(value) => Vector::Const(convert_value(value, from, to)),
        Vector::Flat(column) => convert_column(&column, from, to).into(),
    }
}

pub(crate) fn convert_column(column: &Column, from: &Type, to: &Type) -> Column {
    let target_value_type = get_value_type(to);
    macro_rules! convert_numbers {
        ($values:expr) => {
            match (&target_value_type, get_state_type(to)) {
                (Type::Float, Type::Double) => return map_slice($values, |&x| f64::from(x as f32)),
                (_, Type::Int) => return map_slice($values, |&x| x as i64),
                (_, Type::UInt) => return map_slice($values, |&x| x as u64),
                (_, Type::Float) => return map_slice($values, |&x| x as f32),
                (_, Type::Double) => return map_slice($values, |&x| x as f64),
                _ => {}
            }
        };
    }
    match column {
        Column::Int(values) => convert_numbers!(values),
        Column::UInt(values) => convert_numbers!(values),
        Column::Float(values) => convert_numbers!(values),
        Column::Double(values) => convert_numbers!(values),
        _ => {}
    }
    Column::from_values(to, column.iter().map(|value| convert_value(value, from, to)))
}
