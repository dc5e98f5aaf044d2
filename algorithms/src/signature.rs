//! Algorithm signatures. The binder, the routes and the reference pages all read these.

use oncilla_storage::{Result, Type, Value};

use crate::AlgorithmOutput;
use crate::context::{AlgorithmContext, Environment};
use crate::output::Paths;
use crate::parameter::Parameter;

/// One built-in query.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// The name, without the prefix `tg_`.
    pub name: &'static str,
    /// The category that it is listed under.
    pub category: Category,
    /// A one-sentence description.
    pub help: &'static str,
    /// The parameters, in the order that positional arguments follow.
    pub parameters: &'static [Parameter],
    /// The type of [`AlgorithmOutput::return_value`].
    pub return_type: fn() -> Type,
    pub(crate) run: fn(&AlgorithmContext<'_>) -> Result<AlgorithmOutput>,
}

/// The shape of an algorithm's result, which tells a web page how to display it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    /// A number for each vertex.
    Scores,
    /// A group or a label for each vertex.
    Groups,
    /// Scored pairs of vertices.
    Pairs,
    /// Paths.
    Paths,
    /// A vector for each vertex.
    Vectors,
    /// A subset of the vertices.
    Vertices,
    /// A subset of the edges.
    Edges,
    /// Rows.
    Table,
    /// One value, or none.
    Value,
}

impl Signature {
    /// Runs the algorithm. Nothing is stored until the caller applies [`AlgorithmOutput::writes`].
    ///
    /// `arguments` has one value for each parameter, of that parameter's type, or [`Value::Null`] for its default.
    /// [`AlgorithmOutput::return_value`] is built only if `needs_return_value` is set.
    /// Fails on an invalid argument or an exceeded limit.
    pub fn execute(
        &self,
        arguments: &[Value],
        needs_return_value: bool,
        environment: Environment<'_>,
    ) -> Result<AlgorithmOutput> {
        let Environment { snapshot, scope, context, views, filter_evaluator } = environment;
        let (algorithm_name, parameters) = (self.name, self.parameters);
        context.check_limits()?;
        (self.run)(&AlgorithmContext {
            algorithm_name,
            parameters,
            arguments,
            needs_return_value,
            snapshot,
            scope,
            context,
            views,
            filter_evaluator,
        })
    }

    /// Derives the result kind from the return type.
    pub fn get_result_kind(&self) -> ResultKind {
        match &(self.return_type)() {
            ty if [Paths::get_return_type(), Paths::get_path_type()].contains(ty) => ResultKind::Paths,
            Type::Map(key, value) if **key == Type::VERTEX => match **value {
                Type::Map(..) => ResultKind::Pairs,
                Type::List(_) => ResultKind::Vectors,
                Type::Float | Type::Double => ResultKind::Scores,
                Type::Int if self.category == Category::Paths => ResultKind::Scores,
                _ => ResultKind::Groups,
            },
            ty if *ty == Type::VertexSet || ty.get_element_type() == Some(&Type::VERTEX) => ResultKind::Vertices,
            Type::List(element) if **element == Type::Edge => ResultKind::Edges,
            Type::List(_) | Type::Map(..) => ResultKind::Table,
            _ => ResultKind::Value,
        }
    }
}

/// A category of algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// Vertex importance.
    Centrality,
    /// Vertex labeling and coloring.
    Classification,
    /// Vertex similarity.
    Similarity,
    /// Community detection and connected components.
    Community,
    /// Path finding.
    Paths,
    /// Prediction of missing and anomalous edges.
    Links,
    /// Edge strength, bridges and articulation points.
    Ties,
    /// Whole-graph statistics and structure.
    Structure,
    /// Vectors and features that describe each vertex.
    Features,
    /// Models that are trained on the graph.
    Learning,
}
