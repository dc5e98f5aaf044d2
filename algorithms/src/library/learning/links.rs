//! The queries that learn to combine the link scores.
//!
//! The edges are split by time into three periods. The model learns to predict the second from the first, and is
//! tested on predicting the third from the first two. Nothing from the third period reaches training.

use itertools::Itertools;
use oncilla_learning::classifier::{Classifier, ClassifierMethod, Examples};
use oncilla_learning::evaluation::compute_auc;
use oncilla_storage::{Result, Type, Value, bail_invalid};

use super::input::{LearningInput, get_seed};
use super::link_pairs::{EdgeEvent, TemporalSnapshot};
use super::models::{self, MODEL, SAVE_AS};
use super::training::*;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::links::LINK_METHODS;
use crate::library::link_prediction::{SPLIT_TIME, TRAIN_SHARE, get_split_time};
use crate::library::parameters::*;
use crate::output::VertexScores;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The fraction of the past edges from which the training features are computed.
const FEATURE_EDGE_FRACTION: f64 = 0.8;
const NEGATIVES_PER_POSITIVE: usize = 10;
/// The AUC is exact up to this many candidates, and sampled beyond.
const MAX_TEST_PAIRS: usize = 2_000_000;
const BATCH_SIZE: usize = 256;

#[rustfmt::skip]
pub(super) const TRAIN: Signature = Signature {
    name: "link_model",
    category: Category::Learning,
    help: "Trains a model that combines the link scores on earlier edges, and evaluates it on the latest edges.",
    parameters: &[
        P::new("time_attribute", EdgeAttribute, "When each edge appeared: a number or a DATETIME"),
        SPLIT_TIME, TRAIN_SHARE, V_TYPE_SET, E_TYPE_SET,
        P::new("recency", Bool,
            "Whether the recent activity of a pair's vertices is a feature too").with_default("true"),
        HIDDEN, DROPOUT.with_default("0"), LEARNING_RATE.with_default("0.01"), EPOCHS.with_default("20"), RANDOM_STATE,
        SAVE_AS,
    ],
    return_type: || Type::Double,
    run: run_training,
};

pub(super) const PREDICT: Signature = Signature {
    name: "link_model_predict",
    category: Category::Learning,
    help: "Ranks the missing edges of one vertex, with a model that link_model stored.",
    parameters: &[
        MODEL,
        SOURCE,
        V_TYPE_SET,
        E_TYPE_SET,
        TOP_K.with_default("10"),
        PRINT_RESULTS,
        RESULT_ATTRIBUTE,
        FILE_PATH,
    ],
    return_type: VertexScores::get_return_type,
    run: run_prediction,
};

/// The vertices, and their edges in the order of `time_attribute`.
fn read_edge_events<'a>(
    call: &AlgorithmContext<'a>,
    time_attribute: &str,
) -> Result<(LearningInput<'a>, Vec<EdgeEvent>)> {
    let input = LearningInput::from_subgraph(call, call.select_subgraph(time_attribute)?)?;
    let (adjacency, ranks) = (input.graph.get_undirected()?, &input.graph.get_id_order()?.ranks);
    call.context.reserve_for::<EdgeEvent>(adjacency.targets.len())?;
    let iter_row_events =
        |u: usize| adjacency.get_weighted_neighbors(u).map(move |(v, time)| (time, ranks[u], ranks[v as usize]));
    let mut events = (0..adjacency.len()).flat_map(iter_row_events).filter(|(_, u, v)| u < v).collect_vec();
    rayon::slice::ParallelSliceMut::par_sort_unstable_by(&mut events[..], |a, b| {
        a.partial_cmp(b).expect("times are finite")
    });
    Ok((input, events))
}

/// The events before `time`, and the rest.
fn split_events(events: &[EdgeEvent], time: f64) -> (&[EdgeEvent], &[EdgeEvent]) {
    events.split_at(events.partition_point(|event| event.0 < time))
}

fn run_training(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (time_attribute, uses_recency, training) =
        (call.get_required_string("time_attribute")?, call.get_bool("recency"), parse_training_options(call)?);
    let (input, events) = read_edge_events(call, &time_attribute)?;
    let (past_events, future_events) = split_events(&events, get_split_time(call, &input.graph)?);
    let feature_split_time = past_events
        .get((past_events.len() as f64 * FEATURE_EDGE_FRACTION) as usize)
        .map_or(f64::INFINITY, |event| event.0);
    let build_examples = |(earlier_events, later_events): (&[EdgeEvent], &[EdgeEvent]),
                          get_negative_count: fn(usize) -> usize,
                          purpose: &str|
     -> Result<Examples> {
        let examples = TemporalSnapshot::new(call.context, input.vertices.len(), earlier_events, uses_recency)?
            .sample_examples(later_events, get_negative_count, get_seed(call))?;
        if examples.classes.iter().all_equal() {
            bail_invalid!(
                "There is nothing to {purpose} on: the {} later edges must join some, but not all, of the \
                 non-adjacent pairs \
                 of vertices that the {} earlier edges touch.",
                later_events.len(),
                earlier_events.len()
            );
        }
        Ok(examples)
    };
    let training_set = build_examples(
        split_events(past_events, feature_split_time),
        |positive_count| NEGATIVES_PER_POSITIVE * positive_count.max(1),
        "train",
    )?;
    let (classifier, epochs) = Classifier::train_model(
        call.context,
        training_set,
        None,
        &ClassifierMethod::Network { training, batch_size: BATCH_SIZE },
    )?;
    let test_set = build_examples((past_events, future_events), |_| MAX_TEST_PAIRS, "test")?;
    let scores = classifier.predict_log_probabilities(call.context, &test_set.rows)?;
    let model_auc = compute_auc((&scores.column(1) - &scores.column(0)).view(), &test_set.classes);
    let evaluate_method = |((name, _), scores): ((&str, _), _)| {
        call.context.check_limits().map(|()| (Value::from(name), Value::from(compute_auc(scores, &test_set.classes))))
    };
    let method_aucs: Vec<_> =
        LINK_METHODS.into_iter().zip(test_set.rows.columns()).map(evaluate_method).try_collect()?;

    let mut output = AlgorithmOutput { return_value: model_auc.into(), ..AlgorithmOutput::default() };
    output.print_object([
        ("auc", PrintedValue::from_float(model_auc)),
        ("single_score_auc", PrintedValue::Value(Type::new_map(Type::Str, Type::Double), Value::new_map(method_aucs))),
        ("tested_pairs", PrintedValue::from_count(test_set.classes.len())),
        ("positives", PrintedValue::from_count(test_set.classes.iter().sum())),
    ]);
    output.print_value("curves", format_learning_curves(&epochs, ""));
    models::save_model(call, &mut output, &[], &(time_attribute, uses_recency, classifier));
    Ok(output)
}

fn run_prediction(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let ((time_attribute, uses_recency, classifier), _): ((String, bool, Classifier), _) =
        models::load_model(call, "link_model")?;
    let ((input, events), source) = (read_edge_events(call, &time_attribute)?, call.get_vertex("source")?);
    let Some(source) = input.vertices.iter().position(|&vertex| vertex == source) else {
        return Err(invalid_argument("source", "is not among the selected vertices"));
    };
    let snapshot = TemporalSnapshot::new(call.context, input.vertices.len(), &events, uses_recency)?;
    let pairs = [(source as u32, snapshot.iter_candidates(source as u32).collect_vec())];
    let scores = classifier.predict_log_probabilities(call.context, &snapshot.compute_features(&pairs)?)?;
    let values = scores.column(1).iter().map(|score| score.exp() as f32).collect();
    let vertex_subset = Some(input.get_subgraph_indices(&pairs[0].1));
    VertexScores { graph: &input.graph, vertex_subset, values }.build_output(
        call,
        ["links", "Vertex_ID"],
        "Vertex_ID,Score",
    )
}
