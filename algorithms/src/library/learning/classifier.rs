//! The queries that classify whole graphs by their fingerprints.

use itertools::Itertools;
use oncilla_learning::classifier::{Classifier, ClassifierMethod, Examples, Kernel, cross_validate};
use oncilla_learning::evaluation::ConfusionMatrix;
use oncilla_learning::generators::GraphClass;
use oncilla_learning::random::create_rng;
use oncilla_storage::{Column, Result, Type, Value, bail_invalid};

use super::fingerprint::{self, GRAPH_ATTRIBUTE, GRAPH_PRINT_LIMIT};
use super::input::{LearningInput, get_seed, split_argument};
use super::models::{self, MODEL, SAVE_AS};
use super::training::*;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const GRAPH_CLASSES: [(&str, GraphClass); 6] = [
    ("forest_fire", GraphClass::ForestFire),
    ("barabasi_albert", GraphClass::BarabasiAlbert),
    ("erdos_renyi", GraphClass::ErdosRenyi),
    ("rmat", GraphClass::Rmat),
    ("small_world", GraphClass::SmallWorld),
    ("rewired", GraphClass::Rewired),
];

const LABEL: P = P::new("label", VertexAttribute, "The class of the graph that a vertex is in; \"\" is unlabeled");
const GENERATORS: P = P::new(
    "generators",
    Str,
    "The graph classes to generate instead of using stored graphs, separated by commas: forest_fire, barabasi_albert, \
     erdos_renyi, rmat, small_world, rewired",
);
const GRAPHS_PER_CLASS: P =
    P::new("graphs_per_class", Int, "The number of graphs to generate per class").with_default("150");
const VERTEX_COUNT: P = P::new("vertices", Int, "The number of vertices in a generated graph").with_default("1000");
const BATCH_SIZE: P = P::new("batch_size", Int, "The number of graphs in a training step").with_default("64");
const KERNEL: P = P::new("svm_kernel", Str, "rbf, polynomial or linear").with_default("rbf");

#[rustfmt::skip]
pub(super) const CROSS_VALIDATE: Signature = Signature {
    name: "graph_classifier_cv",
    category: Category::Learning,
    help: "Cross-validates a neural network and an SVM that classify graphs by their fingerprints.",
    parameters: &[
        GRAPH_ATTRIBUTE, LABEL, V_TYPE_SET, E_TYPE_SET, GENERATORS, GRAPHS_PER_CLASS, VERTEX_COUNT,
        P::new("folds", Int, "The number of cross-validation folds").with_default("10"),
        HIDDEN.with_default("64,32"), DROPOUT.with_default("0.2"), LEARNING_RATE.with_default("0.001"),
        EPOCHS.with_default("40"), BATCH_SIZE, KERNEL, RANDOM_STATE,
    ],
    return_type: || Type::new_map(Type::Str, Type::Double),
    run: run_cross_validation,
};

#[rustfmt::skip]
pub(super) const TRAIN: Signature = Signature {
    name: "graph_classifier_train",
    category: Category::Learning,
    help: "Trains and stores a model that classifies graphs by their fingerprints.",
    parameters: &[
        SAVE_AS, GRAPH_ATTRIBUTE, LABEL, V_TYPE_SET, E_TYPE_SET, GENERATORS, GRAPHS_PER_CLASS, VERTEX_COUNT,
        P::new("method", Str, "network or svm").with_default("network"),
        HIDDEN.with_default("64,32"), DROPOUT.with_default("0.2"), LEARNING_RATE.with_default("0.001"),
        EPOCHS.with_default("40"), BATCH_SIZE, KERNEL, RANDOM_STATE,
    ],
    return_type: || Type::Double,
    run: run_training,
};

pub(super) const PREDICT: Signature = Signature {
    name: "graph_classifier_predict",
    category: Category::Learning,
    help: "Predicts the class of a graph, or of each group of vertices, with a stored model.",
    parameters: &[
        MODEL,
        GRAPH_ATTRIBUTE,
        V_TYPE_SET,
        E_TYPE_SET,
        GRAPH_PRINT_LIMIT,
        PRINT_RESULTS,
        RESULT_ATTRIBUTE,
        FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Str),
    run: run_prediction,
};

/// The fingerprints to learn from, and the names of their classes.
fn load_examples(call: &AlgorithmContext<'_>) -> Result<(Examples, Vec<String>)> {
    match (split_argument(call, "generators"), call.get_string("label").is_empty()) {
        (names, true) if !names.is_empty() => Ok((generate_examples(call, &names)?, names)),
        (names, false) if names.is_empty() => read_stored_examples(call),
        _ => bail_invalid!("Pass either graph_attribute and label, for stored graphs, or generators."),
    }
}

fn generate_examples(call: &AlgorithmContext<'_>, names: &[String]) -> Result<Examples> {
    let find_graph_class = |name: &String| {
        GRAPH_CLASSES.iter().find(|(candidate, _)| candidate == name).map(|&(_, graph_class)| graph_class)
    };
    let Some(graph_classes) =
        names.iter().map(find_graph_class).collect::<Option<Vec<_>>>().filter(|_| names.iter().all_unique())
    else {
        let candidate_names = GRAPH_CLASSES.iter().map(|(name, _)| name).join(", ");
        return Err(invalid_argument("generators", format_args!("must list distinct names from {candidate_names}")));
    };
    check_classes(0..names.len(), names)?;
    let graph_count = names.len() * call.get_count_in_range("graphs_per_class", 1..=1_000_000)?;
    let (vertex_count, seed) = (call.get_count_in_range("vertices", 20..=1_000_000)? as u32, !get_seed(call));
    let rows = fingerprint::build_fingerprint_matrix(call.context, graph_count, |graph| {
        let (vertex_count, edges) = graph_classes[graph % names.len()].sample_graph(
            call.context,
            vertex_count,
            &mut create_rng(seed, graph),
        )?;
        fingerprint::fingerprint_edges(call.context, vertex_count, &edges)
    })?;
    Ok(Examples {
        rows,
        classes: (0..graph_count).map(|graph| graph % names.len()).collect(),
        class_count: names.len(),
    })
}

fn read_stored_examples(call: &AlgorithmContext<'_>) -> Result<(Examples, Vec<String>)> {
    let input = LearningInput::new(call, &call.get_required_string("graph_attribute")?)?;
    let labels = input.read_labels(&call.get_required_string("label")?)?;
    let (groups, rows) = fingerprint::fingerprint_groups(&input)?;
    let mut classes = vec![None; groups.names.len()];
    for (group, class) in groups.classes.iter().zip(&labels.classes).filter_map(|(group, class)| group.zip(*class)) {
        if let Some(other_class) = classes[group].replace(class).filter(|&other_class| other_class != class) {
            let [graph, first_label, second_label] =
                [&groups.names[group], &labels.names[other_class], &labels.names[class]];
            bail_invalid!("Graph '{graph}' has two labels, '{first_label}' and '{second_label}'.");
        }
    }
    check_classes(classes.iter().flatten().copied(), &labels.names)?;
    let labeled_graphs = classes.iter().positions(Option::is_some).collect_vec();
    let classes = classes.into_iter().map(Option::unwrap_or_default).collect();
    Ok((Examples { rows, classes, class_count: labels.names.len() }.select_rows(&labeled_graphs), labels.names))
}

fn parse_methods(call: &AlgorithmContext<'_>) -> Result<[(&'static str, ClassifierMethod); 2]> {
    let kernels = [("rbf", Kernel::Radial), ("polynomial", Kernel::Polynomial), ("linear", Kernel::Linear)];
    let network = ClassifierMethod::Network {
        training: parse_training_options(call)?,
        batch_size: call.get_count_in_range("batch_size", 1..=1024)?,
    };
    Ok([("network", network), ("svm", ClassifierMethod::Svm(call.get_choice("svm_kernel", &kernels)?))])
}

fn format_confusion_matrix(confusion: &ConfusionMatrix, names: &[String]) -> PrintedValue {
    let iter_keys = || names.iter().map(|name| Value::from(name.as_str()));
    let format_row =
        |counts: &Vec<u64>| Value::new_map(iter_keys().zip(counts.iter().map(|&count| Value::Int(count as i64))));
    PrintedValue::Value(
        Type::new_map(Type::Str, Type::new_map(Type::Str, Type::Int)),
        Value::new_map(iter_keys().zip(confusion.0.iter().map(format_row))),
    )
}

fn run_cross_validation(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (methods, fold_count) = (parse_methods(call)?, call.get_count_in_range("folds", 2..=100)?);
    let (examples, names) = load_examples(call)?;
    if examples.classes.len() < fold_count {
        return Err(invalid_argument(
            "folds",
            format_args!("cannot exceed the {} labeled graphs", examples.classes.len()),
        ));
    }
    let (mut output, mut accuracies) = (AlgorithmOutput::default(), Vec::new());
    for (name, method) in methods {
        call.context.set_progress("training", 0.0);
        let (confusion, epochs) = cross_validate(call.context, &examples, &method, fold_count, get_seed(call))?;
        let metrics = [
            ("method", PrintedValue::Value(Type::Str, name.into())),
            ("accuracy", PrintedValue::from_float(confusion.compute_accuracy())),
            ("precision", PrintedValue::from_float(confusion.compute_precision())),
            ("recall", PrintedValue::from_float(confusion.compute_recall())),
            ("confusion_matrix", format_confusion_matrix(&confusion, &names)),
        ];
        output.print_object(
            metrics
                .into_iter()
                .chain((!epochs.is_empty()).then(|| ("curves", format_learning_curves(&epochs, "test")))),
        );
        accuracies.push((name.into(), confusion.compute_accuracy().into()));
    }
    output.return_value = Value::new_map(accuracies);
    Ok(output)
}

fn run_training(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    call.get_required_argument("model")?;
    let method = &parse_methods(call)?[call.get_choice("method", &[("network", 0), ("svm", 1)])?].1;
    let (examples, names) = load_examples(call)?;
    let (classifier, epochs) = Classifier::train_model(call.context, examples.clone(), None, method)?;
    let predicted_classes =
        classifier.predict_classes(call.context, &examples.rows)?.into_iter().map(|(class, _)| class);
    let accuracy =
        ConfusionMatrix::new(names.len(), examples.classes.into_iter().zip(predicted_classes)).compute_accuracy();
    let mut output = AlgorithmOutput { return_value: accuracy.into(), ..AlgorithmOutput::default() };
    output.print_value("train_accuracy", PrintedValue::from_float(accuracy));
    if !epochs.is_empty() {
        output.print_value("curves", format_learning_curves(&epochs, ""));
    }
    models::save_model(call, &mut output, &names, &classifier);
    Ok(output)
}

fn run_prediction(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (classifier, names): (Classifier, _) = models::load_model(call, "graph_classifier_train")?;
    let input = LearningInput::new(call, &call.get_string("graph_attribute"))?;
    let (groups, rows) = fingerprint::fingerprint_groups(&input)?;
    let predictions = classifier.predict_classes(call.context, &rows)?;
    let get_class_name = |group: usize| Value::from(names[predictions[group].0].as_str());
    let mut output = AlgorithmOutput::default();
    if call.should_print() {
        let ty = Type::new_tuple([("graph", Type::Str), ("class", Type::Str), ("confidence", Type::Double)]);
        let format_row = |group: usize| {
            Value::new_tuple([groups.names[group].as_str().into(), get_class_name(group), predictions[group].1.into()])
        };
        output.print_value(
            "predictions",
            PrintedValue::from_list(ty, (0..predictions.len()).take(call.get_limit("print_limit")).map(format_row)),
        );
    }
    let members = input.vertices.iter().zip(&groups.classes).filter(|(_, group)| group.is_some());
    let classes = Column::from_values(&Type::Str, groups.classes.iter().flatten().map(|&group| get_class_name(group)));
    output.write_vertex_values(
        call,
        "Vertex_ID,Class",
        members.map(|(&vertex, _)| vertex).collect(),
        Type::Str,
        classes,
    );
    Ok(output)
}
