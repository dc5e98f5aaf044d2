//! Range checks for numeric conversions.

use oncilla_storage::{DATETIME_RANGE, Error, Result, Type, Value, bail_invalid};

use super::{contains_type, get_item_type, get_value_type, is_bitwise_accumulator};

/// 2^63, the smallest float above the range of INT.
const INT_LIMIT: f64 = -(i64::MIN as f64);

/// The error for INT overflow in `operation`. It names no operand, because the first one to overflow can depend on the
/// thread count.
#[cold]
pub fn overflow_error(operation: &str) -> Error {
    Error::invalid(format!("Runtime Error: INT overflow in {operation}."))
}

/// Whether `float`, truncated, is in the range of INT. NaN is not.
#[inline]
pub fn fits_int(float: f64) -> bool {
    (-INT_LIMIT..INT_LIMIT).contains(&float)
}

/// Whether [`check_conversion`] may reject a value of type `from`.
pub fn can_overflow(from: &Type, to: &Type) -> bool {
    let is_wide = |ty: &Type| matches!(get_value_type(ty), Type::UInt | Type::Float | Type::Double);
    contains_type(to, |ty| *ty == Type::DateTime)
        || contains_type(to, |ty| get_value_type(ty).is_integer()) && contains_type(from, is_wide)
}

/// Rejects a number that the integer or DATETIME at its position in `to` cannot represent. INT to UINT is modular.
pub fn check_conversion(value: &Value, to: &Type) -> Result<()> {
    let is_convertible = |number: &Value, ty: &Type| match (number, ty) {
        (Value::Int(_), Type::UInt) | (_, Type::Float) => true,
        _ => is_in_range(number, ty),
    };
    match find_out_of_range(value, to, is_convertible) {
        Some((number, ty)) => bail_invalid!("Runtime Error: {number} is out of range for {ty}."),
        None => Ok(()),
    }
}

/// Rejects a number that the attribute `name` of type `ty` cannot hold. `value` is not yet converted to `ty`.
pub fn check_attribute_range(value: &Value, name: &str, ty: &Type) -> Result<()> {
    match find_out_of_range(value, ty, is_in_range) {
        Some((number, _)) => bail_invalid!("Attribute '{name}' is {ty}, and cannot hold {number}."),
        None => Ok(()),
    }
}

fn is_in_range(number: &Value, ty: &Type) -> bool {
    let float: f64 = number.to();
    match (number, ty) {
        (_, Type::DateTime) => !float.is_nan() && DATETIME_RANGE.contains(&(float as i64)),
        (_, Type::Float) => !float.is_finite() || (float as f32).is_finite(),
        (Value::Int(_), Type::Int) | (Value::UInt(_), Type::UInt) => true,
        (&Value::UInt(number), Type::Int) => i64::try_from(number).is_ok(),
        (_, Type::Int) => fits_int(float),
        (_, Type::UInt) => float > -1.0 && float < 2.0 * INT_LIMIT,
        _ => true,
    }
}

/// The first number in `value` that fails `is_valid`, formatted, and its target type. `value` may be one item of `to`.
fn find_out_of_range(value: &Value, to: &Type, is_valid: fn(&Value, &Type) -> bool) -> Option<(String, Type)> {
    let target = get_value_type(to);
    match (value, target.fields(), get_item_type(&target)) {
        (Value::Int(_) | Value::UInt(_), ..) if is_bitwise_accumulator(to) => None,
        (Value::List(_) | Value::Set(_) | Value::Bag(_) | Value::Map(_) | Value::TopK(_), _, Some(item_type)) => {
            value.elements().find_map(|element| find_out_of_range(&element, &item_type, is_valid))
        }
        (.., Some(item_type)) => find_out_of_range(value, &item_type, is_valid),
        (Value::Tuple(values), fields, _) if values.len() == fields.len() => {
            values.iter().zip(fields).find_map(|(value, (_, ty))| find_out_of_range(value, ty, is_valid))
        }
        (_, [(_, ty)], _) => find_out_of_range(value, ty, is_valid),
        _ if is_valid(value, &target) => None,
        (Value::Int(_) | Value::UInt(_), ..) => Some((Type::Int.display_value(value).to_string(), target)),
        _ => Some((format!("{:?}", value.to::<f64>()), target)),
    }
}

/// The error for an `index` outside an array of `len` cells.
pub fn out_of_bounds_error(index: &Value, len: usize) -> Error {
    Error::invalid(format!("Runtime Error: index {} is outside an array of {len} cells.", index.to::<i64>()))
}
