//! The parameters and the printed curves that all trained networks share.

use itertools::Itertools;
use oncilla_learning::{EpochMetrics, TrainingOptions};
use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::input::{get_seed, split_argument};
use crate::PrintedValue;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;

pub(super) const HIDDEN: P = P::new("hidden", Str, "The widths of the hidden layers, separated by commas");
pub(super) const DROPOUT: P = P::new("dropout", Float, "The fraction of a layer's inputs that is zeroed in training");
pub(super) const LEARNING_RATE: P = P::new("learning_rate", Float, "The size of a training step");
pub(super) const EPOCHS: P = P::new("epochs", Int, "The number of passes over the examples");

const MAX_LAYERS: usize = 8;
const MAX_LAYER_WIDTH: usize = 2048;
const MAX_CLASSES: usize = 1000;

pub(super) fn get_learning_rate(call: &AlgorithmContext<'_>) -> Result<f64> {
    call.get_float_in_range("learning_rate", 1e-9..=1e3)
}

pub(super) fn parse_training_options(call: &AlgorithmContext<'_>) -> Result<TrainingOptions> {
    let parse_width =
        |width_text: &String| width_text.parse().ok().filter(|width| (1..=MAX_LAYER_WIDTH).contains(width));
    let hidden_sizes: Option<Vec<usize>> = split_argument(call, "hidden").iter().map(parse_width).collect();
    let Some(hidden_sizes) = hidden_sizes.filter(|hidden_sizes| hidden_sizes.len() <= MAX_LAYERS) else {
        return Err(invalid_argument(
            "hidden",
            format_args!("must list up to {MAX_LAYERS} widths from 1 to {MAX_LAYER_WIDTH}, like 64,32"),
        ));
    };
    let (dropout, epoch_count) =
        (call.get_float_in_range("dropout", 0.0..=0.95)?, call.get_count_in_range("epochs", 1..=100_000)?);
    Ok(TrainingOptions {
        hidden_sizes,
        dropout,
        learning_rate: get_learning_rate(call)?,
        epoch_count,
        seed: get_seed(call),
    })
}

/// Fails unless `classes`, which are indices into `names`, has at least two distinct classes, and not too many.
pub(super) fn check_classes(classes: impl Iterator<Item = usize>, names: &[String]) -> Result<()> {
    match classes.unique().take(2).collect_vec()[..] {
        [] => bail_invalid!("No training example has a label."),
        [only_class] => bail_invalid!(
            "Every training example has the label '{}', but a model needs two classes.",
            names[only_class]
        ),
        _ if names.len() > MAX_CLASSES => {
            bail_invalid!("A model has at most {MAX_CLASSES} classes, not {}.", names.len())
        }
        _ => Ok(()),
    }
}

/// The loss and the accuracy of each epoch, and the same under `held_out_prefix` if examples were held out.
pub(super) fn format_learning_curves(epochs: &[EpochMetrics], held_out_prefix: &str) -> PrintedValue {
    let prefixes = ["train", held_out_prefix].into_iter().take(1 + usize::from(epochs[0].held_out.is_some()));
    let keys =
        prefixes.flat_map(|prefix| ["loss", "accuracy"].map(|metric| (format!("{prefix}_{metric}"), Type::Double)));
    let format_row = |(epoch, epoch_number): (&EpochMetrics, i64)| {
        let metric_values =
            [epoch.training].into_iter().chain(epoch.held_out).flat_map(|metrics| [metrics.loss, metrics.accuracy]);
        Value::new_tuple([epoch_number.into()].into_iter().chain(metric_values.map(Value::from)))
    };
    PrintedValue::from_list(
        Type::new_tuple([("epoch".to_owned(), Type::Int)].into_iter().chain(keys)),
        epochs.iter().zip(1..).map(format_row),
    )
}
