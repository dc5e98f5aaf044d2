//! One run of an algorithm: its graph and its arguments.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{
    Attribute, Column, Context, EdgeType, EdgeTypeDirection, Error, ErrorKind, Result, Scope, Snapshot, Type, Value,
    VertexId, VertexSet, VertexTypeId, chunk_by_type,
};

use crate::Parameter;
use crate::parameter::ParameterKind;
use crate::view_cache::ViewCache;

/// The graph and the services that an algorithm runs on.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    /// The snapshot that the algorithm reads.
    pub snapshot: &'a Snapshot,
    /// The graph, which must belong to `snapshot`.
    pub scope: Scope<'a>,
    /// The request's deadline and memory limit.
    pub context: &'a Context,
    /// Views that earlier calls built.
    pub views: &'a ViewCache,
    /// Evaluates `vertex_filter` and `edge_filter`. Without it, those arguments are errors.
    pub filter_evaluator: Option<&'a dyn FilterEvaluator>,
}

/// One call of an algorithm: its arguments, and the fields of its [`Environment`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct AlgorithmContext<'a> {
    pub(crate) algorithm_name: &'static str,
    pub(crate) parameters: &'static [Parameter],
    /// One for each parameter, of its type; [`Value::Null`] where it was omitted.
    pub(crate) arguments: &'a [Value],
    /// Whether the caller uses the return value, which can be costly to build.
    pub(crate) needs_return_value: bool,
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) scope: Scope<'a>,
    pub(crate) context: &'a Context,
    pub(crate) views: &'a ViewCache,
    pub(crate) filter_evaluator: Option<&'a dyn FilterEvaluator>,
}

impl<'a> AlgorithmContext<'a> {
    /// The argument, or its default. [`Value::Null`] if it has neither, or the signature lacks the parameter.
    pub(crate) fn get_argument(&self, name: &str) -> Value {
        match self.parameters.iter().zip(self.arguments).find(|(parameter, _)| parameter.name == name) {
            Some((parameter, Value::Null)) => parameter.get_default_value(),
            Some((_, argument)) => argument.clone(),
            None => Value::Null,
        }
    }

    pub(crate) fn get_bool(&self, name: &str) -> bool {
        self.get_argument(name).to()
    }

    pub(crate) fn get_string(&self, name: &str) -> String {
        self.get_argument(name).as_str().to_owned()
    }

    /// A count argument; a negative value means no limit.
    pub(crate) fn get_limit(&self, name: &str) -> usize {
        usize::try_from(self.get_argument(name).to::<i64>()).unwrap_or(usize::MAX)
    }

    /// A float argument, which must be within `range`.
    pub(crate) fn get_float_in_range(&self, name: &str, range: std::ops::RangeInclusive<f64>) -> Result<f64> {
        let (value, min, max) = (self.get_argument(name).to(), range.start(), range.end());
        range
            .contains(&value)
            .then_some(value)
            .ok_or_else(|| invalid_argument(name, format_args!("must be between {min} and {max}")))
    }

    /// An integer argument, which must be within `range`.
    pub(crate) fn get_count_in_range(&self, name: &str, range: std::ops::RangeInclusive<usize>) -> Result<usize> {
        let count =
            usize::try_from(self.get_required_argument(name)?.to::<i64>()).ok().filter(|count| range.contains(count));
        count.ok_or_else(|| match (range.start(), range.end()) {
            (min, &usize::MAX) => invalid_argument(name, format_args!("must be at least {min}")),
            (min, max) => invalid_argument(name, format_args!("must be between {min} and {max}")),
        })
    }

    /// An argument that must be present and non-empty.
    pub(crate) fn get_required_argument(&self, name: &str) -> Result<Value> {
        match self.get_argument(name) {
            Value::Null | Value::Vertex(VertexId::NONE) => Err(invalid_argument(name, "is required")),
            Value::Str(text) if text.is_empty() => Err(invalid_argument(name, "is required")),
            value => Ok(value),
        }
    }

    /// A string argument that must be present and non-empty.
    pub(crate) fn get_required_string(&self, name: &str) -> Result<String> {
        Ok(self.get_required_argument(name)?.as_str().to_owned())
    }

    /// The entry of `choices` that the argument names, ignoring case.
    pub(crate) fn get_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.get_string(name);
        let matched_choice =
            choices.iter().find(|(candidate, _)| candidate.eq_ignore_ascii_case(&text)).map(|&(_, choice)| choice);
        let format_candidates = || choices.iter().map(|(candidate, _)| candidate).join(", ");
        matched_choice
            .ok_or_else(|| invalid_argument(name, format_args!("must be one of {}, not '{text}'", format_candidates())))
    }

    /// Validates an optional argument that names a numeric type. The attribute's declared type is used regardless.
    pub(crate) fn check_numeric_type(&self, name: &str) -> Result<()> {
        if self.get_string(name).is_empty() {
            return Ok(());
        }
        self.get_choice(name, &["INT", "UINT", "FLOAT", "DOUBLE"].map(|ty| (ty, ())))
    }

    pub(crate) fn get_vertex(&self, name: &str) -> Result<VertexId> {
        Ok(self.get_required_argument(name)?.to())
    }

    /// The type and the value of an attribute of the vertex that is the argument for `name`.
    pub(crate) fn get_vertex_attribute(&self, name: &str, attribute: &str) -> Result<(&'a Type, Value)> {
        let vertex = self.get_vertex(name)?;
        let table = self.snapshot.get_table(vertex.vertex_type());
        let position = table.vertex_type().get_attribute_position(attribute)?;
        Ok((&table.vertex_type().attributes[position].ty, table.get_value(position, vertex.slot())))
    }

    /// A non-empty set of vertices.
    pub(crate) fn get_vertices(&self, name: &str) -> Result<Vec<VertexId>> {
        let vertices = self.get_argument(name).elements().map(|vertex| vertex.to()).collect_vec();
        if vertices.is_empty() { Err(invalid_argument(name, "needs at least one vertex")) } else { Ok(vertices) }
    }

    /// The names in a string or string set argument.
    pub(crate) fn get_names(&self, parameter: &str) -> Vec<String> {
        let names = match self.get_argument(parameter) {
            single_name @ Value::Str(_) => vec![single_name],
            collection => collection.elements().collect(),
        };
        names.iter().map(|name| name.as_str().to_owned()).filter(|name| !name.is_empty()).collect()
    }

    /// The name of the first parameter of one of these kinds; empty if there is none.
    fn find_parameter_name(&self, kinds: [ParameterKind; 2]) -> &'static str {
        let parameter = self.parameters.iter().find(|parameter| kinds.contains(&parameter.kind));
        parameter.map_or("", |parameter| parameter.name)
    }

    /// The vertex set that was passed instead of vertex types, if any.
    pub(crate) fn get_vertex_set(&self) -> Option<Arc<VertexSet>> {
        match self.get_argument(self.find_parameter_name([ParameterKind::VertexType, ParameterKind::VertexTypes])) {
            Value::Vertices(vertex_set) => Some(vertex_set),
            _ => None,
        }
    }

    /// The named vertex types; all if none is named.
    pub(crate) fn get_vertex_types(&self) -> Result<Vec<VertexTypeId>> {
        self.get_vertex_types_with_attribute("")
    }

    /// The named vertex types. If none is named, all that have `attribute`.
    pub(crate) fn get_vertex_types_with_attribute(&self, attribute: &str) -> Result<Vec<VertexTypeId>> {
        if let Some(vertex_set) = self.get_vertex_set() {
            return Ok(chunk_by_type(vertex_set.members()).map(|(ty, _)| ty).collect());
        }
        self.resolve_vertex_types(
            self.find_parameter_name([ParameterKind::VertexType, ParameterKind::VertexTypes]),
            attribute,
        )
    }

    /// The vertex types that `parameter` names. If it names none, all that have `attribute`.
    pub(crate) fn resolve_vertex_types(&self, parameter: &str, attribute: &str) -> Result<Vec<VertexTypeId>> {
        let names = self.get_names(parameter);
        if !names.is_empty() {
            return names.iter().map(|name| Ok(self.scope.get_vertex_type(name)?.id)).collect();
        }
        let types =
            self.scope.vertex_types().filter(|ty| attribute.is_empty() || ty.find_attribute(attribute).is_some());
        let types = types.map(|ty| ty.id).collect_vec();
        if types.is_empty() && !attribute.is_empty() {
            return Err(unknown_attribute(
                "vertex",
                attribute,
                self.scope.vertex_types().flat_map(|ty| &ty.attributes),
            ));
        }
        Ok(types)
    }

    /// The edge type that similarities are stored in; empty if they are not.
    pub(crate) fn get_similarity_edge_type(&self) -> String {
        self.get_string("similarity_edge") + &self.get_string("similarity_edge_type")
    }

    /// The named edge types. If none is named, all that have the attribute `weight` and hold no algorithm's results.
    ///
    /// Fails if the call would store its similarities in a type that it reads.
    pub(crate) fn get_edge_directions(&self, weight: &str) -> Result<Vec<EdgeTypeDirection>> {
        let names = self.get_names(self.find_parameter_name([ParameterKind::EdgeType, ParameterKind::EdgeTypes]));
        let selects_all_types = |name: &String| name == "ALL" && self.scope.find_edge(name).is_none();
        let output_name = self.get_similarity_edge_type();
        let output_type = self.scope.find_edge(&output_name).map(|edge_direction| edge_direction.edge_type);
        let edge_directions = if names.is_empty() || names.iter().any(selects_all_types) {
            let has_no_edges =
                |ty: &EdgeType| ty.adjacency_keys().all(|adjacency_key| self.snapshot.count_edges(adjacency_key) == 0);
            let has_only_scores =
                |ty: &EdgeType| matches!(&ty.attributes[..], [attribute] if attribute.name == "score");
            let is_output = |ty: &EdgeType| {
                ty.is_derived || Some(ty.id) == output_type && (has_no_edges(ty) || has_only_scores(ty))
            };
            let input_types = self.scope.edge_types().filter(|ty| !is_output(ty));
            let weighted_types =
                input_types.clone().filter(|ty| weight.is_empty() || ty.find_attribute(weight).is_some());
            let edge_directions = weighted_types.map(|ty| ty.get_forward_direction()).collect_vec();
            if edge_directions.is_empty() && !weight.is_empty() {
                return Err(match self.scope.edge_types().find(|ty| ty.find_attribute(weight).is_some()) {
                    Some(derived_type) => Error::invalid(format!(
                        "Only edge type '{}' has attribute '{weight}', and it holds an algorithm's results. \
                         Name it as the edge type to read it.",
                        derived_type.name
                    )),
                    None => unknown_attribute("edge", weight, input_types.flat_map(|ty| &ty.attributes)),
                });
            }
            edge_directions
        } else {
            names.iter().map(|name| self.scope.get_edge(name)).collect::<Result<_>>()?
        };
        if edge_directions.iter().any(|edge_direction| Some(edge_direction.edge_type) == output_type) {
            let message = format!(
                "This call reads edge type '{output_name}', so storing scores in it would overwrite its input. \
                 Store them in another type, or name the edge types to read."
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(edge_directions)
    }
}

fn unknown_attribute<'a>(kind: &str, name: &str, candidates: impl Iterator<Item = &'a Attribute>) -> Error {
    let error = Error::invalid(format!("No {kind} type has an attribute '{name}'."));
    error.with_suggestion(name, candidates.map(|attribute| attribute.name.as_str()))
}

/// An error about the argument for `parameter`.
pub(crate) fn invalid_argument(parameter: &str, requirement: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("Parameter '{parameter}' {requirement}."))
}

/// Evaluates filter conditions, whose language this crate does not depend on.
pub trait FilterEvaluator: Sync + std::fmt::Debug {
    /// Whether `condition` holds for each of `elements`, which have type `ty` and are bound to the name `alias`.
    fn evaluate(&self, condition: &str, alias: &str, ty: Type, elements: Column) -> Result<Vec<bool>>;
}
