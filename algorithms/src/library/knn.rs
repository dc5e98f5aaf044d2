//! The queries that label a vertex by the vote of its k nearest neighbors.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, VertexId, bail_invalid};

use super::parameters::*;
use super::similarity::get_edge_vectors;
use crate::context::AlgorithmContext;
use crate::context::invalid_argument;
use crate::kernels::similarity::nearest::{NeighborSearch, find_nearest_neighbors};
use crate::kernels::similarity::vectors::{SimilarityMetric, SparseVectors, select_top_scored};
use crate::kernels::similarity::vote::{count_correct_predictions, iter_running_winners};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::vertex_id_map::invert_permutation;
use crate::view::{Csr, Subgraph};
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

/// The upper limit on k. Cross-validation prints an accuracy for each k.
const K_LIMIT: usize = 100_000;

const TYPES: P = P::new("v_type_set", VertexTypes, "The vertex types; all that have the label if omitted");
const LABEL: P = P::new("label", VertexAttribute, "The STRING or integer attribute of the label; \"\" is unlabeled");
const K: P = P::new("top_k", Int, "The number of neighbors that vote; negative for all").with_default("10");
const MAX_K: P = P::new("max_k", Int, "The maximum k to try").with_default("20");
const METRIC: P = P::new("metric", Str, "The similarity: cosine or jaccard").with_default("cosine");
const MIN_SIMILARITY: P = P::new("min_similarity", Float, "Less similar vertices do not vote").with_default("0");
const FEATURES: P = P::new(
    "feature_attribute",
    VertexAttribute,
    "Compare by this attribute and not by edges: a LIST of numbers is a vector, any other LIST or SET holds items",
);

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "knn_cosine_ss",
        category: Category::Classification,
        help: "Predicts the label of one vertex from the labeled vertices that are most similar to it.",
        parameters: &[
            SOURCE, TYPES, E_TYPE_SET, REVERSE_E_TYPE_SET, WEIGHT, LABEL, K, PRINT_RESULTS, FILE_PATH, RESULT_ATTRIBUTE,
            METRIC, MIN_SIMILARITY, FEATURES,
        ],
        return_type: || Type::Str,
        run: run_single_prediction,
    },
    Signature {
        name: "knn_cosine_all",
        category: Category::Classification,
        help: "Predicts the label of every unlabeled vertex from the labeled vertices that are most similar to it.",
        parameters: &[
            TYPES, E_TYPE_SET, REVERSE_E_TYPE_SET, WEIGHT, LABEL, K, PRINT_RESULTS, FILE_PATH, RESULT_ATTRIBUTE, METRIC,
            MIN_SIMILARITY, FEATURES,
        ],
        return_type: || Type::new_map(Type::VERTEX, Type::Str),
        run: run_all_predictions,
    },
    Signature {
        name: "knn_cosine_cv",
        category: Category::Classification,
        help: "Finds the k that predicts the known labels best, by cross-validation.",
        parameters: &[
            TYPES, E_TYPE_SET, REVERSE_E_TYPE_SET, WEIGHT, LABEL,
            P::new("min_k", Int, "The minimum k to try").with_default("1"),
            MAX_K, METRIC, MIN_SIMILARITY, FEATURES,
            P::new("folds", Int, "The number of random folds; 0 for leave-one-out").with_default("0"),
            P::new("confusion_matrix", Bool,
                "Whether to print the best k's predictions by true label").with_default("false"),
            RANDOM_STATE,
        ],
        return_type: || Type::Int,
        run: run_cross_validation,
    },
    Signature {
        name: "knn_cosine_all_sub",
        category: Category::Classification,
        help: "Predicts the label of one vertex from all labeled vertices of the graph.",
        parameters: &[SOURCE, E_TYPE_SET, REVERSE_E_TYPE_SET, WEIGHT, LABEL, K],
        return_type: || Type::Str,
        run: run_single_prediction,
    },
    Signature {
        name: "knn_cosine_cv_sub",
        category: Category::Classification,
        help: "Predicts the label of one vertex for each k.",
        parameters: &[SOURCE, E_TYPE_SET, REVERSE_E_TYPE_SET, LABEL.with_name("v_label"), WEIGHT, MAX_K],
        return_type: || Type::Str.into_list(),
        run: run_prediction_per_k,
    },
];

/// The vertices, their vectors and their labels.
struct KnnDataset<'a> {
    graph: Subgraph<'a>,
    vectors: Arc<SparseVectors>,
    /// In id order, as is `unlabeled_vertices`.
    labeled_vertices: Vec<u32>,
    unlabeled_vertices: Vec<u32>,
    /// For each labeled vertex, its index into `class_names`.
    classes: Vec<u32>,
    class_names: Vec<Value>,
    min_similarity: f32,
}

impl<'a> KnnDataset<'a> {
    fn from_arguments(call: &AlgorithmContext<'a>, label: &str, source: Option<VertexId>) -> Result<Self> {
        let (label, feature_attribute) = (call.get_required_string(label)?, call.get_string("feature_attribute"));
        let (types, weight) = (call.get_vertex_types_with_attribute(&label)?, call.get_string("weight_attribute"));
        let edge_directions =
            if feature_attribute.is_empty() { call.get_edge_directions(&weight)? } else { Vec::new() };
        let is_compared = |ty| types.contains(&ty) || source.is_some_and(|source| source.vertex_type() == ty);
        let adjacency_keys = edge_directions
            .into_iter()
            .flat_map(|edge_direction| call.scope.adjacency_keys(edge_direction))
            .filter(|adjacency_key| is_compared(adjacency_key.source));
        let graph = Subgraph::from_adjacency_keys(*call, types.clone(), adjacency_keys.collect(), &weight)?;
        let metric = match call.get_argument("metric") {
            Value::Null => SimilarityMetric::Cosine,
            _ => call.get_choice(
                "metric",
                &[("cosine", SimilarityMetric::Cosine), ("jaccard", SimilarityMetric::Jaccard)],
            )?,
        };
        let vectors = match &feature_attribute[..] {
            "" => get_edge_vectors(call, &graph, metric)?,
            name => Arc::new(build_attribute_vectors(call, &graph, metric, name)?),
        };
        let result_vertices = graph.sort_result_vertices()?;
        let (ty, labels) = graph.read_attribute(&label, &graph.vertices.get_ids(&result_vertices))?;
        if ty != Type::Str && !ty.is_integer() {
            bail_invalid!("Label '{label}' is {ty}, but must be STRING, INT or UINT.");
        }
        let (mut labeled_vertices, mut unlabeled_vertices, mut classes, mut class_indices) =
            (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
        for (vertex, label) in result_vertices.into_iter().zip(labels.iter()) {
            if label == Value::from("") {
                unlabeled_vertices.push(vertex);
            } else {
                let next_index = class_indices.len() as u32;
                labeled_vertices.push(vertex);
                classes.push(*class_indices.entry(label).or_insert(next_index));
            }
        }
        let class_names = class_indices
            .iter()
            .sorted_by_key(|&(_, class)| class)
            .map(|(name, _)| ty.display_value(name).to_string().into());
        let min_similarity = call.get_float_in_range("min_similarity", 0.0..=1.0)? as f32;
        Ok(Self {
            graph,
            vectors,
            labeled_vertices,
            unlabeled_vertices,
            classes,
            class_names: class_names.collect(),
            min_similarity,
        })
    }

    fn get_class_name(&self, class: Option<u32>) -> Value {
        class.map_or_else(|| "".into(), |class| self.class_names[class as usize].clone())
    }

    /// The winning class after each of the `k` nearest neighbors of the argument `source` has voted.
    fn compute_source_winners(&self, call: &AlgorithmContext<'_>, k: usize) -> Result<Vec<u32>> {
        let ranks = &self.graph.get_id_order()?.ranks;
        let find_labeled_index =
            |vertex: u32| self.labeled_vertices.binary_search_by_key(&ranks[vertex as usize], |&v| ranks[v as usize]);
        let mut similar_vertices =
            self.vectors.find_similar_vertices(call.context, self.graph.get_argument_index("source")?)?;
        similar_vertices.retain(|&(candidate, score)| {
            score > 0.0 && score >= self.min_similarity && find_labeled_index(candidate).is_ok()
        });
        let voters = select_top_scored(similar_vertices, ranks, k)
            .into_iter()
            .flat_map(|(candidate, _)| find_labeled_index(candidate));
        Ok(iter_running_winners(voters.map(|index| self.classes[index])).collect())
    }

    fn iter_winners(&self, neighbors: &[(u32, f32)]) -> impl Iterator<Item = u32> {
        iter_running_winners(neighbors.iter().map(|&(index, _)| self.classes[index as usize]))
    }
}

/// Each vertex as the vector that its list or set attribute `name` holds.
fn build_attribute_vectors(
    call: &AlgorithmContext<'_>,
    graph: &Subgraph<'_>,
    metric: SimilarityMetric,
    name: &str,
) -> Result<SparseVectors> {
    let (ty, values) = graph.read_attribute(name, graph.vertices.ids())?;
    let is_vector = match &ty {
        Type::List(element) => element.is_numeric(),
        Type::Set(_) => false,
        _ if values.is_empty() => false,
        _ => bail_invalid!("Attribute '{name}' is {ty}, but features must be a LIST or a SET."),
    };
    let (mut entries, mut item_indices, mut max_length) = (Vec::new(), BTreeMap::new(), 0);
    let mut offsets = vec![0];
    for value in values.iter() {
        let start = entries.len();
        for (element, index) in value.elements().zip(0..) {
            let next_index = item_indices.len() as u32;
            entries.push(if is_vector {
                (index, element.to())
            } else {
                (*item_indices.entry(element).or_insert(next_index), 1.0)
            });
        }
        entries[start..].sort_by_key(|&(feature, _)| feature);
        offsets.push(entries.len());
        max_length = max_length.max(value.size());
        call.context.check_limits()?;
    }
    if entries.iter().any(|&(_, weight): &(u32, f64)| !(weight as f32).is_finite()) {
        bail_invalid!("Attribute '{name}' holds an entry that is not a number, or is too large.");
    }
    let (targets, weights) = entries.into_iter().unzip();
    let entries = Csr { offsets, targets, weights: Some(weights) };
    SparseVectors::new(call.context, metric, (&entries, max_length.max(item_indices.len())), |weight| weight != 0.0)
}

fn run_single_prediction(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let source = call.get_vertex("source")?;
    let dataset = KnnDataset::from_arguments(call, "label", Some(source))?;
    let label = dataset.get_class_name(dataset.compute_source_winners(call, call.get_limit("top_k"))?.pop());
    let mut output = AlgorithmOutput::default();
    if call.should_print() {
        output.print_value("predicted_label", PrintedValue::Value(Type::Str, label.clone()));
    }
    output.write_vertex_values(call, "", vec![source], Type::Str, Column::repeat(&label, 1));
    Ok(AlgorithmOutput { return_value: label, ..output })
}

fn run_prediction_per_k(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let dataset = KnnDataset::from_arguments(call, "v_label", Some(call.get_vertex("source")?))?;
    let winners = dataset.compute_source_winners(call, call.get_limit("max_k"))?;
    let labels = Value::new_list(winners.into_iter().map(|class| dataset.get_class_name(Some(class))));
    let mut output = AlgorithmOutput { return_value: labels.clone(), ..AlgorithmOutput::default() };
    output.print_value("@@predicted_label_list", PrintedValue::Value(Type::Str.into_list(), labels));
    Ok(output)
}

fn run_all_predictions(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let dataset = KnnDataset::from_arguments(call, "label", None)?;
    let (sources, candidates, k) = (&dataset.unlabeled_vertices, &dataset.labeled_vertices, call.get_limit("top_k"));
    let search =
        NeighborSearch { sources, candidates, k, min_similarity: dataset.min_similarity, is_excluded: &|_, _| false };
    let classes = find_nearest_neighbors(call.context, &dataset.vectors, &search, |_, neighbors| {
        dataset.iter_winners(neighbors).last()
    })?;
    let labels = Column::from_values(&Type::Str, classes.into_iter().map(|class| dataset.get_class_name(class)));
    let (mut output, vertices) = (AlgorithmOutput::default(), dataset.graph.vertices.get_ids(sources));
    if sources.is_empty() && !candidates.is_empty() {
        output.notices.push("Nothing was predicted: only a vertex whose label is the STRING \"\" is unlabeled.".into());
    }
    if call.should_print() {
        output.print_value(
            "source",
            PrintedValue::from_vertices_with_attributes(vertices.clone()).with_column(
                "@sum_predicted_label",
                Type::Str,
                labels.clone(),
            ),
        );
    }
    output.write_vertex_values(call, "", vertices, Type::Str, labels);
    Ok(output)
}

/// The fold of each of `example_count` examples. Folds differ in size by at most one.
fn assign_folds(call: &AlgorithmContext<'_>, example_count: usize) -> Result<Vec<u32>> {
    let fold_count = match call.get_count_in_range("folds", 0..=usize::MAX)? {
        0 => example_count,
        1 => return Err(invalid_argument("folds", "must be 0, or at least 2")),
        fold_count => fold_count,
    };
    let mut order = (0..example_count as u32).collect_vec();
    fastrand::Rng::with_seed(call.get_argument("random_state").to()).shuffle(&mut order);
    Ok(invert_permutation(&order).into_iter().map(|index| (index as usize % fold_count) as u32).collect())
}

fn run_cross_validation(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let min_k = call.get_count_in_range("min_k", 1..=K_LIMIT)?;
    let max_k = call.get_count_in_range("max_k", min_k..=K_LIMIT)?;
    let dataset = KnnDataset::from_arguments(call, "label", None)?;
    let KnnDataset { labeled_vertices, classes, .. } = &dataset;
    if labeled_vertices.is_empty() {
        bail_invalid!("No vertex has a label in attribute '{}'.", call.get_string("label"));
    }
    let folds = assign_folds(call, labeled_vertices.len())?;
    let is_excluded = |source: usize, candidate: usize| folds[source] == folds[candidate];
    let search = NeighborSearch {
        sources: labeled_vertices,
        candidates: labeled_vertices,
        k: max_k,
        min_similarity: dataset.min_similarity,
        is_excluded: &is_excluded,
    };
    let winners = find_nearest_neighbors(call.context, &dataset.vectors, &search, |_, neighbors| {
        dataset.iter_winners(neighbors).collect_vec()
    })?;
    let correct_counts = &count_correct_predictions(classes, &winners, max_k)[min_k - 1..];
    let best_k = min_k + correct_counts.iter().position_min_by_key(|&count| std::cmp::Reverse(count)).unwrap_or(0);

    let mut output = AlgorithmOutput { return_value: Value::Int(best_k as i64), ..AlgorithmOutput::default() };
    let accuracies = correct_counts.iter().map(|&count| (count as f64 / labeled_vertices.len() as f64) as f32);
    output.print_value("@@correct_rate_list", PrintedValue::from_list(Type::Float, accuracies));
    output.print_value("best_k", PrintedValue::from_count(best_k));
    if call.get_bool("confusion_matrix") {
        let predicted = winners.iter().map(|winners| winners.get(best_k - 1).or(winners.last()).copied());
        let rows = classes.iter().zip(predicted).into_group_map().into_iter().map(|(&class, predicted)| {
            let counts = predicted.into_iter().counts().into_iter();
            let row = counts.map(|(predicted, count)| (dataset.get_class_name(predicted), Value::Int(count as i64)));
            (dataset.get_class_name(Some(class)), Value::new_map(row))
        });
        let ty = Type::new_map(Type::Str, Type::new_map(Type::Str, Type::Int));
        output.print_value("confusion_matrix", PrintedValue::Value(ty, Value::new_map(rows)));
    }
    Ok(output)
}
