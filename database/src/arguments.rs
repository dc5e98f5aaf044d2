//! The arguments of a call, before conversion to the parameter types.

use oncilla_functions::{convert_value, parse_json_value};
use oncilla_plan::Parameter;
use oncilla_storage::{Error, ErrorKind, Result, Scope, Snapshot, Type, Value};
use serde_json::Value as Json;

/// The arguments of a query. A string is accepted for any scalar type, and an id for a vertex.
#[derive(Clone, Debug)]
pub enum Arguments {
    /// Arguments by parameter name.
    Named(serde_json::Map<String, Json>),
    /// Arguments in parameter order. `null` omits an argument.
    Positional(Vec<Json>),
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Positional(Vec::new())
    }
}

impl Arguments {
    /// Creates named arguments from name-value pairs.
    pub fn named<'a>(entries: impl IntoIterator<Item = (&'a str, impl Into<Json>)>) -> Self {
        Self::Named(entries.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
    }

    /// Fails if an argument name is not in `parameters`.
    pub(crate) fn check_names(&self, parameters: &[Parameter]) -> Result<()> {
        let Self::Named(arguments) = self else { return Ok(()) };
        let list_names = || parameters.iter().map(|parameter| parameter.name.as_str());
        arguments.keys().find(|name| !list_names().any(|candidate| candidate == *name)).map_or(Ok(()), |name| {
            Err(Error::new(ErrorKind::InvalidArgument, format!("There is no parameter '{name}'."))
                .with_suggestion(name, list_names()))
        })
    }

    /// Returns one value for each of `parameters`, with [`Value::Null`] for an omitted argument.
    pub(crate) fn convert_to_values(
        &self,
        parameters: &[Parameter],
        snapshot: &Snapshot,
        scope: Scope<'_>,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Value>> {
        if let Self::Positional(arguments) = self
            && arguments.len() > parameters.len()
        {
            let message = format!("The query takes {} arguments, but {} are given.", parameters.len(), arguments.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let convert_argument = |(index, Parameter { name, ty, .. }): (usize, &Parameter)| {
            let argument = match self {
                Self::Named(arguments) => arguments.get(name),
                Self::Positional(arguments) => arguments.get(index),
            };
            let value = match (argument.unwrap_or(&Json::Null), ty.get_element_type()) {
                (Json::Array(ids), Some(element_type @ Type::Vertex(_))) => {
                    let vertices = ids.iter().map(|id| parse_json_value(id, element_type, snapshot, scope));
                    let existing_vertices = vertices
                        .filter(|result| !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::UnknownVertex));
                    existing_vertices.collect::<Result<Vec<_>>>().map(|existing_vertices| {
                        let unknown_count = ids.len() - existing_vertices.len();
                        notices.extend((unknown_count > 0).then(|| {
                            format!("Runtime Warning: {unknown_count} ids of parameter '{name}' name no vertex.")
                        }));
                        convert_value(Value::new_list(existing_vertices), &element_type.clone().into_list(), ty)
                    })
                }
                (argument, _) => parse_json_value(argument, ty, snapshot, scope),
            };
            value.map_err(|error| match error.kind() {
                ErrorKind::UnknownVertex => {
                    Error::invalid(format!("Failed to convert user vertex id for parameter {name}: {error}"))
                }
                _ => error
                    .with_context(format_args!("Values of parameter '{name}'"))
                    .with_kind(ErrorKind::InvalidArgument),
            })
        };
        parameters.iter().enumerate().map(convert_argument).collect()
    }
}
