//! Trained models. Each is a JSON catalog entry of its graph, and so is as durable as the data.

use oncilla_storage::{Error, Result, Type, Value, bail_invalid};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::context::AlgorithmContext;
use crate::output::write_back::learning::{LearningResult, MODEL_KIND};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature, WriteBack};

pub(super) const SAVE_AS: P =
    P::new("model", Destination, "The name to store the model under, replacing any of that name");
pub(super) const MODEL: P = P::new("model", Str, "The name of a stored model");

/// Incremented whenever the fields of a stored model change their meaning.
const FORMAT_VERSION: u32 = 1;

pub(super) const LIST: Signature = Signature {
    name: "list_models",
    category: Category::Learning,
    help: "Lists the graph's stored models.",
    parameters: &[],
    return_type: || Type::Str.into_list(),
    run: run_list_models,
};

pub(super) const DROP: Signature = Signature {
    name: "drop_model",
    category: Category::Learning,
    help: "Removes a stored model.",
    parameters: &[P::new("model", Destination, "The name of the model")],
    return_type: || Type::Str,
    run: run_drop_model,
};

#[derive(Serialize, Deserialize)]
struct StoredModel<T> {
    format: u32,
    trained_by: String,
    classes: Vec<String>,
    model: T,
}

fn iter_models<'a>(call: &AlgorithmContext<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let (graph, catalog_entries) = (call.scope.graph_name(), call.snapshot.catalog_entries().iter());
    let models = catalog_entries.filter(move |(key, _)| key.kind == MODEL_KIND && Some(key.graph.as_str()) == graph);
    models.map(|(key, json)| (key.name.as_str(), &**json))
}

fn find_model<'a>(call: &AlgorithmContext<'a>, name: &str) -> Result<&'a str> {
    let create_missing_error = || {
        Error::invalid(format!("Model '{name}' does not exist."))
            .with_suggestion(name, iter_models(call).map(|model| model.0))
    };
    iter_models(call).find(|&(candidate, _)| candidate == name).map(|(_, json)| json).ok_or_else(create_missing_error)
}

fn parse_model<T: DeserializeOwned>(name: &str, json: &str) -> Result<StoredModel<T>> {
    serde_json::from_str(json).map_err(|error| Error::invalid(format!("Model '{name}' cannot be read: {error}.")))
}

/// Stores `model` under the name in the argument `model`, if that is set.
pub(super) fn save_model(
    call: &AlgorithmContext<'_>,
    output: &mut AlgorithmOutput,
    classes: &[String],
    model: &impl Serialize,
) {
    let name = call.get_string("model");
    if !name.is_empty() {
        let stored_model = StoredModel {
            format: FORMAT_VERSION,
            trained_by: call.algorithm_name.to_owned(),
            classes: classes.to_vec(),
            model,
        };
        let json = serde_json::to_string(&stored_model).expect("a model always serializes to JSON");
        output.writes.push(WriteBack::Learned(LearningResult::Model { name, serialized: Some(json.into()) }));
    }
}

/// Loads the model that the argument `model` names, and its class names. Fails unless `trainer` created it.
pub(super) fn load_model<T: DeserializeOwned>(call: &AlgorithmContext<'_>, trainer: &str) -> Result<(T, Vec<String>)> {
    let name = call.get_required_string("model")?;
    let json = find_model(call, &name)?;
    let StoredModel { format, trained_by, model: IgnoredAny, .. } = parse_model(&name, json)?;
    if trained_by != trainer {
        bail_invalid!("Model '{name}' comes from {trained_by}, but {} needs one from {trainer}.", call.algorithm_name);
    }
    if format != FORMAT_VERSION {
        bail_invalid!(
            "Model '{name}' has format {format}, and this version reads format {FORMAT_VERSION}. Train it again."
        );
    }
    parse_model(&name, json).map(|stored_model| (stored_model.model, stored_model.classes))
}

fn run_list_models(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let format_row = |(name, json): (&str, &str)| {
        let StoredModel { trained_by, classes, model: IgnoredAny, .. } = parse_model(name, json)?;
        let classes = Value::new_list(classes.into_iter().map(Value::from));
        Ok(Value::new_tuple([name.into(), trained_by.into(), classes, Value::Int(json.len() as i64)]))
    };
    let ty = Type::new_tuple([
        ("name", Type::Str),
        ("trained_by", Type::Str),
        ("classes", Type::Str.into_list()),
        ("bytes", Type::Int),
    ]);
    let mut output = AlgorithmOutput {
        return_value: Value::new_list(iter_models(call).map(|(name, _)| name.into())),
        ..AlgorithmOutput::default()
    };
    output.print_value(
        "models",
        PrintedValue::from_list(ty, iter_models(call).map(format_row).collect::<Result<Vec<_>>>()?),
    );
    Ok(output)
}

fn run_drop_model(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let name = call.get_required_string("model")?;
    find_model(call, &name)?;
    let mut output = AlgorithmOutput { return_value: name.as_str().into(), ..AlgorithmOutput::default() };
    output.print_value("dropped", PrintedValue::Value(Type::Str, name.as_str().into()));
    output.writes.push(WriteBack::Learned(LearningResult::Model { name, serialized: None }));
    Ok(output)
}
