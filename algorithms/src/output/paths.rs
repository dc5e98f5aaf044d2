//! Results that are sequences of vertices.

use oncilla_storage::{Column, Type, Value};

use super::{AlgorithmOutput, PrintedValue};
use crate::context::AlgorithmContext;
use crate::view::vertex_id_map::VertexIdMap;

pub(crate) struct Paths<'a> {
    /// Maps the vertex indices below to vertex ids.
    pub(crate) vertex_map: &'a VertexIdMap,
    pub(crate) paths: Vec<Vec<u32>>,
}

impl Paths<'_> {
    /// The type of one path.
    pub(crate) fn get_path_type() -> Type {
        Type::VERTEX.into_list()
    }

    /// The type returned to a calling query.
    pub(crate) fn get_return_type() -> Type {
        Self::get_path_type().into_list()
    }

    pub(crate) fn to_column(&self) -> Column {
        self.paths
            .iter()
            .map(|path| Value::new_list(self.vertex_map.get_ids(path).into_iter().map(Value::from)))
            .collect()
    }

    /// Prints the paths under `key`, and sends them to `file_path` and to a calling query.
    pub(crate) fn build_output(&self, call: &AlgorithmContext<'_>, key: &str) -> AlgorithmOutput {
        let (paths, mut output) = (self.to_column(), AlgorithmOutput::default());
        if call.should_print() {
            output.print_value(key, PrintedValue::from_list(Self::get_path_type(), paths.iter()));
        }
        output.return_value = Value::new_list(paths.iter());
        output.export_rows(call, "", || vec![(Self::get_path_type(), paths)]);
        output
    }
}
