//! Results that score pairs of vertices.

use oncilla_storage::{Column, Type, Value, VertexId};

use super::{AlgorithmOutput, PrintedValue, WriteBack};
use crate::context::AlgorithmContext;
use crate::view::vertex_id_map::VertexIdMap;

/// The best matches of each source vertex, by descending score.
pub(crate) struct PairScores<'a> {
    /// Maps the vertex indices below to vertex ids.
    pub(crate) vertex_map: &'a VertexIdMap,
    pub(crate) sources: Vec<u32>,
    pub(crate) matches: Vec<Vec<(u32, f32)>>,
}

impl PairScores<'_> {
    /// The type returned to a calling query for many sources. A single source returns vertex scores.
    pub(crate) fn get_return_type() -> Type {
        Type::new_map(Type::VERTEX, Type::new_map(Type::VERTEX, Type::Float))
    }

    fn iter_matches(&self, row: usize) -> impl Iterator<Item = (VertexId, f32)> {
        self.matches[row].iter().map(|&(target, score)| (self.vertex_map.ids()[target as usize], score))
    }

    fn build_score_map(&self, row: usize) -> Value {
        Value::new_map(self.iter_matches(row).map(|(target, score)| (target.into(), score.into())))
    }

    /// Prints the matches of the only source as the vertex set `set_name`, and writes them as requested.
    pub(crate) fn build_single_source_output(
        &self,
        call: &AlgorithmContext<'_>,
        set_name: &str,
        header: &'static str,
    ) -> AlgorithmOutput {
        let mut output = self.write_results(call, header);
        if call.should_print() {
            let (targets, scores): (_, Vec<f32>) =
                self.iter_matches(0).take(call.apply_print_limit(&self.matches[0]).len()).unzip();
            output.print_value(
                set_name,
                PrintedValue::from_vertex_ids(targets).with_column(
                    &format!("{set_name}.@sum_similarity"),
                    Type::Float,
                    scores.into(),
                ),
            );
        }
        output.return_value = if call.needs_return_value { self.build_score_map(0) } else { Value::Null };
        output
    }

    /// Prints the sources as `set_name`, each with a list `heap_name` of (`ver`, `score_key`), and writes the pairs.
    pub(crate) fn build_all_sources_output(
        &self,
        call: &AlgorithmContext<'_>,
        [set_name, heap_name, score_key]: [&str; 3],
    ) -> AlgorithmOutput {
        let mut output = self.write_results(call, "");
        if call.should_print() {
            let printed_sources = call.apply_print_limit(&self.sources);
            let build_match_list = |row| {
                Value::new_list(
                    self.iter_matches(row).map(|(target, score)| Value::new_tuple([target.into(), score.into()])),
                )
            };
            let ty = Type::new_tuple([("ver", Type::VERTEX), (score_key, Type::Float)]).into_list();
            let lists = (0..printed_sources.len()).map(build_match_list).collect();
            output.print_value(
                set_name,
                PrintedValue::from_vertex_ids(self.vertex_map.get_ids(printed_sources)).with_column(
                    &format!("{set_name}.{heap_name}"),
                    ty,
                    lists,
                ),
            );
        }
        if call.needs_return_value {
            let sources = self.vertex_map.get_ids(&self.sources).into_iter().enumerate();
            output.return_value =
                Value::new_map(sources.map(|(row, source)| (source.into(), self.build_score_map(row))));
        }
        output
    }

    /// Sends every pair to `file_path` and to the similarity edges.
    fn write_results(&self, call: &AlgorithmContext<'_>, header: &'static str) -> AlgorithmOutput {
        let iter_pairs = || {
            let sources = self.sources.iter().map(|&source| self.vertex_map.ids()[source as usize]).enumerate();
            sources.flat_map(|(row, source)| self.iter_matches(row).map(move |(target, score)| (source, target, score)))
        };
        let mut output = AlgorithmOutput::default();
        output.export_rows(call, header, || {
            let (sources, targets): (Column, Column) =
                (iter_pairs().map(|pair| pair.0).collect(), iter_pairs().map(|pair| pair.1).collect());
            vec![
                (Type::VERTEX, sources),
                (Type::VERTEX, targets),
                (Type::Float, iter_pairs().map(|pair| pair.2).collect()),
            ]
        });
        let edge_type = call.get_similarity_edge_type();
        if !edge_type.is_empty() {
            output.writes.push(WriteBack::SimilarityEdges { edge_type, pairs: iter_pairs().collect() });
        }
        output
    }
}
