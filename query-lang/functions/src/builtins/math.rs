//! Functions on numbers.

use oncilla_storage::{Error, Result, Type, Value, parse_float, parse_int};

use super::FunctionImpl::{Checked, Fallible, Infallible, UnaryFloat, Vectorized, Volatile};
use super::{FunctionEntry, check_overflow};
use crate::call_context::CallContext;
use crate::types::{check_conversion, convert_value, fits_int, overflow_error};
use crate::vector::Vector;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("abs(x NUMBER) SAME", "The absolute value", Checked(compute_abs)),
    ("ceil(x DOUBLE) INT", "The smallest integer not less than `x`",
        Checked(|_, args| round_to_int(&args[0], f64::ceil))),
    ("floor(x DOUBLE) INT", "The largest integer not greater than `x`",
        Checked(|_, args| round_to_int(&args[0], f64::floor))),
    ("float_to_int(x DOUBLE) INT", "`x` truncated toward 0", Checked(|_, args| round_to_int(&args[0], |x| x))),
    ("round(x INTEGER, digits INT?) SAME", "With negative `digits`, the nearest multiple of that power of 10",
        Fallible(round_integer)),
    ("round(x NUMBER, digits INT?) SAME", "`x` rounded to `digits` decimal places; ties round away from 0",
        Infallible(|call, args| round_to_decimals(call, args, true))),
    ("trunc(x NUMBER, digits INT?) SAME", "`x` truncated to `digits` decimal places",
        Infallible(|call, args| round_to_decimals(call, args, false))),
    ("sign(x DOUBLE) INT", "-1, 0 or 1",
        Vectorized(|_, args| args[0].map(|x: &f64| i64::from((*x > 0.0) | x.is_nan()) - i64::from(*x < 0.0)))),
    ("square(x INTEGER) SAME", "`x` times `x`", Checked(square_integer)),
    ("square(x DOUBLE) DOUBLE", "`x` times `x`", UnaryFloat(|x| x * x)),
    ("sqrt(x DOUBLE) DOUBLE", "The square root", UnaryFloat(f64::sqrt)),
    ("pow(x DOUBLE, power DOUBLE) DOUBLE", "`x` raised to `power`",
        Vectorized(|_, args| args[0].zip(&args[1], |x: &f64, power| x.powf(*power)))),
    ("exp(x DOUBLE) DOUBLE", "e to the power `x`", UnaryFloat(f64::exp)),
    ("ldexp(x DOUBLE, power DOUBLE) DOUBLE", "`x` times 2 raised to `power`",
        Vectorized(|_, args| args[0].zip(&args[1], |x: &f64, power: &f64| x * power.exp2()))),
    ("fmod(x DOUBLE, divisor DOUBLE) DOUBLE", "The remainder, with the sign of `x`",
        Vectorized(|_, args| args[0].zip(&args[1], |x: &f64, divisor: &f64| x % divisor))),
    ("log(x DOUBLE) DOUBLE", "The natural logarithm", UnaryFloat(f64::ln)),
    ("log2(x DOUBLE) DOUBLE", "The logarithm to base 2", UnaryFloat(f64::log2)),
    ("tg_log_2(x DOUBLE) DOUBLE", "The logarithm to base 2", UnaryFloat(f64::log2)),
    ("log10(x DOUBLE) DOUBLE", "The logarithm to base 10", UnaryFloat(f64::log10)),
    ("PI() DOUBLE", "π", Infallible(|_, _| std::f64::consts::PI.into())),
    ("sin(radians DOUBLE) DOUBLE", "The sine", UnaryFloat(f64::sin)),
    ("cos(radians DOUBLE) DOUBLE", "The cosine", UnaryFloat(f64::cos)),
    ("tan(radians DOUBLE) DOUBLE", "The tangent", UnaryFloat(f64::tan)),
    ("cot(radians DOUBLE) DOUBLE", "The cotangent", UnaryFloat(|x| x.tan().recip())),
    ("asin(x DOUBLE) DOUBLE", "The angle whose sine is `x`", UnaryFloat(f64::asin)),
    ("acos(x DOUBLE) DOUBLE", "The angle whose cosine is `x`", UnaryFloat(f64::acos)),
    ("atan(x DOUBLE) DOUBLE", "The angle whose tangent is `x`", UnaryFloat(f64::atan)),
    ("atan2(y DOUBLE, x DOUBLE) DOUBLE", "The angle of the point (`x`, `y`)",
        Vectorized(|_, args| args[0].zip(&args[1], |y: &f64, x| y.atan2(*x)))),
    ("sinh(x DOUBLE) DOUBLE", "The hyperbolic sine", UnaryFloat(f64::sinh)),
    ("cosh(x DOUBLE) DOUBLE", "The hyperbolic cosine", UnaryFloat(f64::cosh)),
    ("tanh(x DOUBLE) DOUBLE", "The hyperbolic tangent", UnaryFloat(f64::tanh)),
    ("degrees(radians DOUBLE) DOUBLE", "The angle in degrees", UnaryFloat(f64::to_degrees)),
    ("radians(degrees DOUBLE) DOUBLE", "The angle in radians", UnaryFloat(f64::to_radians)),
    ("rand() DOUBLE", "A random number from 0 up to, but not including, 1",
        Volatile(|_, _| Ok(fastrand::f64().into()))),
    ("rand(seed UINT) DOUBLE", "The next number of the seed's sequence, which restarts at each call of the query",
        Volatile(generate_seeded_random)),
    ("tg_rand_int(min INT, max INT) INT", "A random integer between the bounds, inclusive",
        Volatile(|_, args| Ok(fastrand::i64(args[0].to()..=args[1].to::<i64>().max(args[0].to())).into()))),
    ("tg_GetDistance(latitude DOUBLE, longitude DOUBLE, other_latitude DOUBLE, other_longitude DOUBLE) FLOAT",
        "The great-circle distance on Earth, in thousands of kilometers", Infallible(compute_great_circle_distance)),
    ("str_to_int(text STRING) INT", "The integer that the text starts with, or 0",
        Fallible(|_, args| parse_integer_prefix(args[0].as_str()).map(Value::Int))),
    ("tg_str_to_float(text STRING) FLOAT", "The number parsed from `text`", Fallible(parse_float_argument)),
];

fn compute_abs(call: &CallContext<'_>, args: &[Vector]) -> Result<Vector> {
    Ok(match *call.result_type {
        Type::Int => check_overflow(args[0].map_flagged(|x: &i64| x.overflowing_abs()), "abs")?,
        Type::Float => args[0].map(|x: &f32| x.abs()),
        Type::Double => args[0].map(|x: &f64| x.abs()),
        _ => args[0].clone(),
    })
}

fn square_integer(call: &CallContext<'_>, args: &[Vector]) -> Result<Vector> {
    match *call.result_type {
        Type::Int => check_overflow(args[0].map_flagged(|x: &i64| x.overflowing_mul(*x)), "square"),
        _ => Ok(args[0].map(|x: &u64| x.wrapping_mul(*x))),
    }
}

fn round_to_int(floats: &Vector, round_float: impl Fn(f64) -> f64) -> Result<Vector> {
    // Floats near the limits of INT have no fraction, so the operand fits if and only if the result does.
    let (integers, has_overflow) = floats.map_flagged(|&x: &f64| (round_float(x) as i64, !fits_int(x)));
    if has_overflow {
        floats.with_slice(|floats: &[f64]| floats.iter().try_for_each(|&x| check_conversion(&x.into(), &Type::Int)))?;
    }
    Ok(integers)
}

fn round_integer(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let Value::Int(number) = args[0] else { return Ok(round_to_decimals(call, args, true)) };
    let rounded = round_integer_to_decimals(number.into(), args.get(1).map_or(0, Value::to), true);
    rounded.try_into().map(Value::Int).map_err(|_| overflow_error("round"))
}

fn generate_seeded_random(call: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    Ok(call.runtime.generate_random(args[0].to()).into())
}

fn round_to_decimals(call: &CallContext<'_>, args: &[Value], is_rounding: bool) -> Value {
    let decimal_places = args.get(1).map_or(0, Value::to::<i64>).clamp(-400, 400);
    match args[0] {
        Value::Int(x) => return Value::Int(round_integer_to_decimals(x.into(), decimal_places, is_rounding) as i64),
        Value::UInt(x) => return Value::UInt(round_integer_to_decimals(x.into(), decimal_places, is_rounding) as u64),
        _ => {}
    }
    let round_or_truncate = if is_rounding { f64::round } else { f64::trunc };
    // Shifting the decimal string avoids binary rounding error: 2.15 and 0.29 are stored slightly below their values.
    let shift_decimal_point = |number: String, decimal_places: i64| format!("{number}e{decimal_places}").parse::<f64>();
    let shifted = shift_decimal_point(call.result_type.display_value(&args[0]).to_string(), decimal_places)
        .ok()
        .filter(|x| x.is_finite());
    let result = shifted.and_then(|x| shift_decimal_point(round_or_truncate(x).to_string(), -decimal_places).ok());
    result.map_or_else(|| args[0].clone(), |x| convert_value(x.into(), &Type::Double, call.result_type))
}

/// Uses integer arithmetic, because a float would lose the last digits of a large integer.
fn round_integer_to_decimals(number: i128, decimal_places: i64, is_rounding: bool) -> i128 {
    let unit = 10_i128.pow(decimal_places.clamp(-20, 0).unsigned_abs() as u32);
    (number + if is_rounding { number.signum() * unit / 2 } else { 0 }) / unit * unit
}

fn compute_great_circle_distance(_: &CallContext<'_>, args: &[Value]) -> Value {
    const EQUATOR_RADIUS: f64 = 6.378_137;
    let [latitude, longitude, other_latitude, other_longitude] =
        [0, 1, 2, 3].map(|index| args[index].to::<f64>().to_radians());
    let compute_haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let arc_haversine = compute_haversine(latitude - other_latitude)
        + latitude.cos() * other_latitude.cos() * compute_haversine(longitude - other_longitude);
    Value::Float((2.0 * arc_haversine.sqrt().asin() * EQUATOR_RADIUS) as f32)
}

fn parse_integer_prefix(text: &str) -> Result<i64> {
    let text = text.trim_start();
    let is_integer_character = |&(index, c): &(usize, char)| c.is_ascii_digit() || index == 0 && matches!(c, '-' | '+');
    match &text[..text.char_indices().take_while(is_integer_character).count()] {
        "" | "-" | "+" => Ok(0),
        digits => parse_int(digits).ok_or_else(|| overflow_error("str_to_int")),
    }
}

fn parse_float_argument(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let text = args[0].as_str();
    parse_float(text)
        .map(Value::Float)
        .ok_or_else(|| Error::invalid(format!("Runtime Error: \"{text:.80}\" is not a number.")))
}
