//! The queries that train and apply a graph convolutional network.

use itertools::Itertools;
use oncilla_learning::evaluation::{ConfusionMatrix, assign_stratified_folds};
use oncilla_learning::gcn::{Gcn, GcnInput};
use oncilla_storage::{Column, Result, Type, Value, bail_invalid};

use super::features::FeatureEncoding;
use super::input::{Labels, LearningInput, get_seed};
use super::models::{self, MODEL, SAVE_AS};
use super::training::*;
use crate::context::AlgorithmContext;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

const MAX_VERTICES: usize = 1_000_000;
const SPLIT_NAMES: [&str; 3] = ["train", "val", "test"];
/// The split that each of five seeded folds is assigned to.
const SPLIT_BY_FOLD: [usize; 5] = [0, 0, 0, 1, 2];

const CONFIDENCE: P = P::new("confidence_attribute", Destination, "The attribute to store each class's probability in");

#[rustfmt::skip]
pub(super) const TRAIN: Signature = Signature {
    name: "gcn",
    category: Category::Learning,
    help: "Predicts a label for every vertex from a few known labels, using its features and those of its neighbors.",
    parameters: &[
        P::new("features", VertexAttribute,
            "A LIST of numbers, or a SET or STRING of words; only the edges if omitted"),
        P::new("label", VertexAttribute, "The attribute of the known classes; \"\" is unlabeled"),
        P::new("split", VertexAttribute, "Holds train, val or test; if omitted, labels are split 60:20:20 at random"),
        V_TYPE_SET, E_TYPE_SET, WEIGHT, HIDDEN.with_default("16"), DROPOUT.with_default("0.5"),
        LEARNING_RATE.with_default("0.01"), EPOCHS.with_default("200"),
        P::new("weight_decay", Float, "The L2 penalty on the first layer").with_default("0.0005"),
        P::new("normalize", Bool, "Whether each vertex's features are scaled to sum to 1").with_default("true"),
        RANDOM_STATE, SAVE_AS, PRINT_LIMIT.with_default("10"), PRINT_RESULTS, RESULT_ATTRIBUTE, CONFIDENCE, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Str),
    run: run_training,
};

#[rustfmt::skip]
pub(super) const PREDICT: Signature = Signature {
    name: "gcn_predict",
    category: Category::Learning,
    help: "Predicts a label for every vertex with a model that gcn stored.",
    parameters: &[
        MODEL, V_TYPE_SET, E_TYPE_SET, WEIGHT, PRINT_LIMIT, PRINT_RESULTS, RESULT_ATTRIBUTE, CONFIDENCE, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Str),
    run: run_prediction,
};

/// The (vertex, class) pairs of the train, validation and test splits.
fn split_examples(input: &LearningInput<'_>, labels: &Labels) -> Result<[Vec<(usize, usize)>; 3]> {
    let (attribute, mut splits) = (input.call.get_string("split"), [const { Vec::new() }; 3]);
    if attribute.is_empty() {
        let labeled_examples =
            labels.classes.iter().enumerate().filter_map(|(vertex, class)| Some((vertex, (*class)?)));
        let folds =
            assign_stratified_folds(&labels.classes.iter().flatten().copied().collect_vec(), 5, get_seed(&input.call));
        labeled_examples.zip(folds).for_each(|(example, fold)| splits[SPLIT_BY_FOLD[fold]].push(example));
        return Ok(splits);
    }
    let split_labels = input.read_labels(&attribute)?;
    for (vertex, split_class) in split_labels.classes.iter().enumerate() {
        if let Some(split_index) = split_class
            .and_then(|class| SPLIT_NAMES.iter().position(|&split_name| split_name == split_labels.names[class]))
        {
            let Some(class) = labels.classes[vertex] else {
                bail_invalid!(
                    "Vertex '{}' is in the {} split, but has no label.",
                    input.format_vertex_id(vertex),
                    SPLIT_NAMES[split_index]
                );
            };
            splits[split_index].push((vertex, class));
        }
    }
    if splits[0].is_empty() {
        bail_invalid!("No vertex has 'train' in attribute '{attribute}'.");
    }
    Ok(splits)
}

fn run_training(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (label, training, weight_decay) = (
        call.get_required_string("label")?,
        parse_training_options(call)?,
        call.get_float_in_range("weight_decay", 0.0..=1.0)?,
    );
    let input = LearningInput::new(call, &label)?.check_vertex_limit(MAX_VERTICES)?;
    let labels = input.read_labels(&label)?;
    let splits = split_examples(&input, &labels)?;
    check_classes(splits[0].iter().map(|&(_, class)| class), &labels.names)?;
    let encoding =
        FeatureEncoding::from_training_input(&input, call.get_string("features"), call.get_bool("normalize"))?;
    let features = encoding.encode_features(&input)?;
    let gcn_input =
        GcnInput::new(call.context, &input.build_undirected_matrix()?, &features, encoding.get_column_count())?;
    let (gcn, epochs) = Gcn::train_model(
        call.context,
        &gcn_input,
        [&splits[0], &splits[1]],
        labels.names.len(),
        &training,
        weight_decay,
    )?;
    let predictions = gcn.predict_classes(call.context, &gcn_input)?;

    let mut output = AlgorithmOutput::default();
    if call.should_print() {
        let get_accuracy = |split: &[(usize, usize)]| {
            ConfusionMatrix::new(
                labels.names.len(),
                split.iter().map(|&(vertex, class)| (class, predictions[vertex].0)),
            )
            .compute_accuracy()
        };
        let splits = ["train_accuracy", "val_accuracy", "test_accuracy"].into_iter().zip(&splits);
        let accuracies = splits
            .filter(|(_, split)| !split.is_empty())
            .map(|(key, split)| (key, PrintedValue::from_float(get_accuracy(split))));
        output.print_object(accuracies);
        output.print_value("curves", format_learning_curves(&epochs, "val"));
    }
    models::save_model(call, &mut output, &labels.names, &(encoding, gcn));
    write_predictions(input, &predictions, &labels.names, &mut output);
    Ok(output)
}

fn run_prediction(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let ((encoding, gcn), classes): ((FeatureEncoding, Gcn), _) = models::load_model(call, "gcn")?;
    let input = LearningInput::new(call, &encoding.attribute)?.check_vertex_limit(MAX_VERTICES)?;
    let features = encoding.encode_features(&input)?;
    let predictions = gcn.predict_classes(
        call.context,
        &GcnInput::new(call.context, &input.build_undirected_matrix()?, &features, encoding.get_column_count())?,
    )?;
    let mut output = AlgorithmOutput::default();
    write_predictions(input, &predictions, &classes, &mut output);
    Ok(output)
}

fn write_predictions(
    input: LearningInput<'_>,
    predictions: &[(usize, f64)],
    names: &[String],
    output: &mut AlgorithmOutput,
) {
    let classes =
        Column::from_values(&Type::Str, predictions.iter().map(|&(class, _)| Value::from(names[class].as_str())));
    let values: Column = predictions.iter().map(|&(_, confidence)| confidence as f32).collect();
    input.print_vertices(
        output,
        "predictions",
        &[("class", Type::Str, &classes), ("confidence", Type::Float, &values)],
    );
    output.write_vertex_values(&input.call, "Vertex_ID,Class", input.vertices.clone(), Type::Str, classes);
    let attribute = input.call.get_string("confidence_attribute");
    if !attribute.is_empty() {
        output.writes.push(WriteBack::VertexAttribute { attribute, vertices: input.vertices, ty: Type::Float, values });
    }
}
