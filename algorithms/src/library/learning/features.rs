//! Encodes a vertex attribute as a feature matrix, identically for training and for prediction.

use std::collections::BTreeSet;

use itertools::Itertools;
use oncilla_storage::{Column, Csr, Result, Type, Value, bail_invalid};
use serde::{Deserialize, Serialize};

use super::input::LearningInput;

#[derive(Serialize, Deserialize)]
enum FeatureKind {
    /// One column per element of a numeric list of this length.
    #[serde(rename = "Numbers")]
    Numeric(usize),
    /// The words that were seen in training, sorted. Others are ignored.
    #[serde(rename = "Words")]
    Vocabulary(Vec<String>),
}

/// The meaning of the columns of a feature matrix.
#[derive(Serialize, Deserialize)]
pub(super) struct FeatureEncoding {
    /// Empty for one-hot identity features, where a vertex's only word is its id.
    pub(super) attribute: String,
    /// Whether the magnitudes of each row are scaled to sum to 1.
    #[serde(rename = "normalised")]
    is_normalized: bool,
    #[serde(rename = "columns")]
    kind: FeatureKind,
}

fn read_features(input: &LearningInput<'_>, attribute: &str) -> Result<(Type, Column)> {
    if attribute.is_empty() {
        let get_type_name =
            |vertex: usize| &input.call.scope.schema.get_vertex_type(input.vertices[vertex].vertex_type()).name;
        let create_identity_token =
            |vertex| Value::new_list([format!("{}:{}", get_type_name(vertex), input.format_vertex_id(vertex)).into()]);
        return Ok((Type::Str.into_list(), (0..input.vertices.len()).map(create_identity_token).collect()));
    }
    match input.graph.read_attribute(attribute, &input.vertices)? {
        features @ (Type::Str | Type::List(_) | Type::Set(_), _) => Ok(features),
        (ty, _) => {
            bail_invalid!(
                "Features '{attribute}' are {ty}, but must be a LIST of numbers, or a SET or STRING of words."
            )
        }
    }
}

fn is_vector(ty: &Type) -> bool {
    matches!(ty, Type::List(element) if element.is_numeric())
}

fn split_words(ty: &Type, value: &Value) -> Vec<String> {
    match ty.get_element_type() {
        Some(element) => value.elements().map(|word| element.display_value(&word).to_string()).collect(),
        None => value.as_str().split_whitespace().map(String::from).collect(),
    }
}

impl FeatureEncoding {
    pub(super) fn from_training_input(
        input: &LearningInput<'_>,
        attribute: String,
        is_normalized: bool,
    ) -> Result<Self> {
        let (ty, values) = read_features(input, &attribute)?;
        let kind = if is_vector(&ty) {
            FeatureKind::Numeric(values.iter().map(|list| list.size()).find(|&size| size > 0).unwrap_or(0))
        } else {
            let mut vocabulary = BTreeSet::new();
            values.iter().try_for_each(|value| {
                input.call.context.check_limits().map(|()| vocabulary.extend(split_words(&ty, &value)))
            })?;
            FeatureKind::Vocabulary(vocabulary.into_iter().collect())
        };
        let encoding = Self { attribute, is_normalized, kind };
        if encoding.get_column_count() == 0 {
            bail_invalid!("Features '{}' are empty on every vertex.", encoding.attribute);
        }
        Ok(encoding)
    }

    pub(super) fn get_column_count(&self) -> usize {
        match &self.kind {
            FeatureKind::Numeric(column_count) => *column_count,
            FeatureKind::Vocabulary(words) => words.len(),
        }
    }

    pub(super) fn encode_features(&self, input: &LearningInput<'_>) -> Result<Csr> {
        let (attribute, (ty, values)) = (&self.attribute, read_features(input, &self.attribute)?);
        if is_vector(&ty) != matches!(self.kind, FeatureKind::Numeric(_)) {
            bail_invalid!("Features '{attribute}' are {ty}, which is not the kind that the model was trained on.");
        }
        let encode_row = |(vertex, value): (usize, Value)| -> Result<Vec<(u32, f64)>> {
            let mut row = match &self.kind {
                FeatureKind::Numeric(column_count) if value.size() != *column_count => {
                    let (id, size) = (input.format_vertex_id(vertex), value.size());
                    bail_invalid!(
                        "Features '{attribute}' differ in length: vertex '{id}' has {size} numbers, not {column_count}."
                    )
                }
                FeatureKind::Numeric(_) => (0..).zip(value.elements().map(|element| element.to::<f64>())).collect_vec(),
                FeatureKind::Vocabulary(vocabulary) => {
                    let indices =
                        split_words(&ty, &value).into_iter().filter_map(|word| vocabulary.binary_search(&word).ok());
                    indices.sorted().dedup().map(|index| (index as u32, 1.0)).collect()
                }
            };
            let l1_norm: f64 = row.iter().map(|(_, element)| element.abs()).sum();
            if !l1_norm.is_finite() {
                bail_invalid!(
                    "Features '{attribute}' of vertex '{}' are infinite or not a number.",
                    input.format_vertex_id(vertex)
                );
            }
            if self.is_normalized && l1_norm > 0.0 {
                row.iter_mut().for_each(|(_, element)| *element /= l1_norm);
            }
            Ok(row)
        };
        values
            .iter()
            .enumerate()
            .map(encode_row)
            .process_results(|rows| Csr::from_weighted_rows(input.call.context, rows))?
    }
}
