//! Functions that reduce a collection to one value.

use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::FunctionImpl::{Fallible, Infallible};
use super::{FunctionEntry, to_int_value};
use crate::call_context::CallContext;
use crate::types::{convert_value, interpolate_percentile, overflow_error};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("count(items COLLECTION) INT", "The number of items. Every aggregate accepts `DISTINCT` before its argument",
        Infallible(|_, args| to_int_value(args[0].size()))),
    ("sum(items NUMBERS) ITEM", "The sum", Fallible(|call, args| divide_sum(call, &args[0], 1))),
    ("avg(items NUMBERS) ITEM", "The mean; truncated for integers",
        Fallible(|call, args| divide_sum(call, &args[0], args[0].size().max(1)))),
    ("min(items COLLECTION) ITEM", "The minimum",
        Infallible(|call, args| args[0].elements().min().unwrap_or_else(|| call.result_type.get_default_value()))),
    ("max(items COLLECTION) ITEM", "The maximum",
        Infallible(|call, args| args[0].elements().max().unwrap_or_else(|| call.result_type.get_default_value()))),
    ("percentileCont(items NUMBERS, fraction DOUBLE) DOUBLE",
        "The percentile at the fraction `fraction`, from 0 to 1, by linear interpolation",
        Fallible(compute_percentile)),
    ("stdev(items NUMBERS) DOUBLE", "The sample standard deviation",
        Infallible(|_, args| compute_standard_deviation(&args[0], 1))),
    ("stdevp(items NUMBERS) DOUBLE", "The population standard deviation",
        Infallible(|_, args| compute_standard_deviation(&args[0], 0))),
    ("isempty(items COLLECTION) BOOL", "Whether the collection is empty",
        Infallible(|_, args| (args[0].size() == 0).into())),
];

fn collect_floats(items: &Value) -> Vec<f64> {
    items.elements().map(|item| item.to()).collect()
}

fn divide_sum(call: &CallContext<'_>, items: &Value, divisor: usize) -> Result<Value> {
    let divide_integer_sum = |to_i128: fn(Value) -> i128| items.elements().map(to_i128).sum::<i128>() / divisor as i128;
    Ok(match call.result_type {
        Type::Int => Value::Int(
            divide_integer_sum(|item| item.to::<i64>().into()).try_into().map_err(|_| overflow_error("a sum"))?,
        ),
        Type::UInt => Value::UInt(divide_integer_sum(|item| item.to::<u64>().into()) as u64),
        float_type => convert_value(
            (collect_floats(items).iter().fold(0.0, |sum, x| sum + x) / divisor as f64).into(),
            &Type::Double,
            float_type,
        ),
    })
}

fn compute_percentile(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    Ok(interpolate_percentile(&args[0], check_fraction(args[1].to())?).into())
}

pub(crate) fn check_fraction(fraction: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&fraction) {
        bail_invalid!("Runtime Error: the fraction of a percentile must be from 0 to 1, but is {fraction}.");
    }
    Ok(fraction)
}

fn compute_standard_deviation(items: &Value, correction: usize) -> Value {
    let items = collect_floats(items);
    let mean = items.iter().sum::<f64>() / items.len() as f64;
    let sum_of_squares = items.iter().fold(0.0, |sum, x| sum + (x - mean).powi(2));
    (sum_of_squares / items.len().saturating_sub(correction).max(1) as f64).sqrt().into()
}
