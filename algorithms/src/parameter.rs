//! The parameters of a built-in algorithm.

use oncilla_storage::{Type, Value};

/// One parameter of a built-in query.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The name.
    pub name: &'static str,
    /// The kind of value that it accepts.
    pub kind: ParameterKind,
    /// The default value as a string. Without one, the parameter defaults to empty or is required.
    pub default: Option<&'static str>,
    /// A short description.
    pub help: &'static str,
}

/// The kind of value that a parameter accepts. Beyond the type, it tells a form which names to suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// An integer.
    Int,
    /// A floating-point number.
    Float,
    /// A Boolean.
    Bool,
    /// A string.
    Str,
    /// A set of strings.
    StrSet,
    /// One vertex.
    Vertex,
    /// A set of vertices.
    Vertices,
    /// The name of a vertex type.
    VertexType,
    /// A set of names of vertex types.
    VertexTypes,
    /// The name of an edge type.
    EdgeType,
    /// A set of names of edge types.
    EdgeTypes,
    /// The name of a vertex attribute that is read.
    VertexAttribute,
    /// The name of an edge attribute that is read.
    EdgeAttribute,
    /// The name of an attribute or a type that results are stored in. Empty stores nothing.
    Destination,
}

impl Parameter {
    pub(crate) const fn new(name: &'static str, kind: ParameterKind, help: &'static str) -> Self {
        Self { name, kind, default: None, help }
    }

    pub(crate) const fn with_default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub(crate) const fn with_name(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// The type of its values.
    pub fn get_type(&self) -> Type {
        use ParameterKind::*;
        match self.kind {
            Int => Type::Int,
            Float => Type::Double,
            Bool => Type::Bool,
            Str | VertexType | EdgeType | VertexAttribute | EdgeAttribute | Destination => Type::Str,
            Vertex => Type::VERTEX,
            Vertices => Type::VERTEX.into_set(),
            StrSet | VertexTypes | EdgeTypes => Type::Str.into_set(),
        }
    }

    /// The default value; [`Value::Null`] if there is none.
    pub fn get_default_value(&self) -> Value {
        self.default
            .map_or(Value::Null, |text| self.get_type().parse(text).expect("a default has its parameter's type"))
    }
}
