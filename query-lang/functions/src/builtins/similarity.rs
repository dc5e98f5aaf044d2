//! Similarity measures on lists.

use std::collections::BTreeSet;

use oncilla_algorithms::compute_cosine_similarity;
use oncilla_storage::{Result, Value, bail_invalid};

use super::FunctionImpl::{Fallible, Infallible};
use super::{FunctionEntry, to_count};
use crate::call_context::CallContext;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("tg_similarity_accum(a LIST, b SAME, measure STRING) DOUBLE",
        "`\"COSINE\"`, `\"EUCLIDEAN\"` or `\"PEARSON\"` of numbers, or `\"JACCARD\"` or `\"OVERLAP\"` of any items",
        Fallible(compute_similarity)),
    ("tg_pairwise_cosine_similarity(a LIST<DOUBLE>, b LIST<DOUBLE>, length INT) DOUBLE",
        "The cosine similarity of the first `length` numbers",
        Infallible(|_, args| compute_prefix_cosine(&args[0], &args[1], &args[2]))),
    ("tg_cosine_similarity(a LIST<DOUBLE>, others MAP<INT,LIST<DOUBLE>>, length INT) MAP<INT,DOUBLE>",
        "The cosine similarity of `a` to each list in `others`", Infallible(compute_cosines)),
];

fn collect_floats(list: &Value, count: usize) -> Vec<f64> {
    list.as_slice().iter().take(count).map(Value::to).collect()
}

fn divide_or_zero(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0.0 { 0.0 } else { numerator / denominator }
}

fn compute_prefix_cosine(a: &Value, b: &Value, length: &Value) -> Value {
    compute_cosine_similarity(&collect_floats(a, to_count(length)), &collect_floats(b, to_count(length))).into()
}

fn compute_cosines(_: &CallContext<'_>, args: &[Value]) -> Value {
    let compute_entry = |entry: &[Value]| (entry[0].clone(), compute_prefix_cosine(&args[0], &entry[1], &args[2]));
    Value::new_map(args[1].elements().map(|entry| compute_entry(entry.as_slice())))
}

fn subtract_mean(numbers: &[f64]) -> Vec<f64> {
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    numbers.iter().map(|x| x - mean).collect()
}

fn compute_similarity(_: &CallContext<'_>, args: &[Value]) -> Result<Value> {
    let [a, b] = [0, 1].map(|index| collect_floats(&args[index], usize::MAX));
    let create_sets = || [0, 1].map(|index| BTreeSet::from_iter(args[index].as_slice()));
    let count_common_items = || create_sets()[0].intersection(&create_sets()[1]).count() as f64;
    Ok(Value::Double(match args[2].as_str().to_uppercase().as_str() {
        "JACCARD" => divide_or_zero(count_common_items(), create_sets()[0].union(&create_sets()[1]).count() as f64),
        "OVERLAP" => divide_or_zero(count_common_items(), a.len().min(b.len()) as f64),
        "COSINE" | "EUCLIDEAN" | "PEARSON" if a.len() != b.len() => {
            bail_invalid!(
                "Runtime Error: the vectors have {} and {} numbers, and cannot be compared.",
                a.len(),
                b.len()
            )
        }
        "COSINE" => compute_cosine_similarity(&a, &b),
        "EUCLIDEAN" => a.iter().zip(&b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt(),
        "PEARSON" => compute_cosine_similarity(&subtract_mean(&a), &subtract_mean(&b)),
        measure => bail_invalid!("Runtime Error: '{measure}' is not COSINE, EUCLIDEAN, JACCARD, OVERLAP or PEARSON."),
    }))
}
