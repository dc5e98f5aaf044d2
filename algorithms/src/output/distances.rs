//! Results that are the distances from one source, optionally with the paths.

use itertools::Itertools;
use oncilla_storage::{Column, Result, Type, Value, bail_invalid};

use super::{AlgorithmOutput, Paths, PrintedValue};
use crate::context::AlgorithmContext;
use crate::kernels::paths::enumeration::MAX_LISTED_VERTICES;
use crate::kernels::paths::tree::ShortestPathTree;
use crate::view::Subgraph;

/// The vertices that a search reached, with their distances.
pub(crate) struct SourceDistances<'a> {
    graph: &'a Subgraph<'a>,
    source: u32,
    /// In id order.
    pub(crate) vertices: Vec<u32>,
    /// One per vertex of the graph.
    pub(crate) distances: Vec<f64>,
    /// The output type of the distances.
    ty: Type,
}

impl<'a> SourceDistances<'a> {
    pub(crate) fn new(graph: &'a Subgraph<'a>, source: u32, distances: Vec<f64>, ty: Type) -> Result<Self> {
        let mut vertices = graph.sort_result_vertices()?;
        vertices.retain(|&vertex| distances[vertex as usize].is_finite());
        Ok(Self { graph, source, vertices, distances, ty })
    }

    fn build_distance_column(&self, vertices: &[u32]) -> Column {
        Column::from_values(&self.ty, vertices.iter().map(|&vertex| self.distances[vertex as usize].into()))
    }

    fn build_path_column(
        &self,
        call: &AlgorithmContext<'_>,
        vertices: &[u32],
        starts_at_source: bool,
    ) -> Result<Column> {
        let (outgoing, order) = (self.graph.get_outgoing()?, self.graph.get_id_order()?);
        let tree = ShortestPathTree::new(call.context, &outgoing, self.source, &self.distances, &order.ranks)?;
        let path_vertex_count: usize = vertices.iter().map(|&vertex| tree.hops[vertex as usize] as usize).sum();
        if path_vertex_count > MAX_LISTED_VERTICES {
            bail_invalid!(
                "The paths would list {path_vertex_count} vertices, and the limit is {MAX_LISTED_VERTICES}. \
                 Set print_limit, or use shortest_ss_pos_wt for the distances alone."
            );
        }
        call.context.reserve_for::<Value>(path_vertex_count)?;
        let mut paths = vertices.iter().map(|&vertex| tree.trace_to_source(vertex)).collect_vec();
        paths.iter_mut().filter(|_| starts_at_source).for_each(|path| path.reverse());
        Ok(Paths { vertex_map: &self.graph.vertices, paths }.to_column())
    }

    /// Prints the vertex set `set_name` with distances under `key`, and writes the distances as requested.
    /// If paths are requested, `path_option` holds their output key and whether they start at the source.
    pub(crate) fn build_output(
        &self,
        call: &AlgorithmContext<'_>,
        [set_name, key]: [&str; 2],
        path_option: Option<(&str, bool)>,
    ) -> Result<AlgorithmOutput> {
        let (mut output, printed_vertices, vertex_map) =
            (AlgorithmOutput::default(), call.apply_print_limit(&self.vertices), &self.graph.vertices);
        if call.should_print() {
            let mut printed_value = PrintedValue::from_vertex_ids(vertex_map.get_ids(printed_vertices)).with_column(
                key,
                self.ty.clone(),
                self.build_distance_column(printed_vertices),
            );
            if let Some((key, starts_at_source)) = path_option {
                printed_value = printed_value.with_column(
                    key,
                    Paths::get_path_type(),
                    self.build_path_column(call, printed_vertices, starts_at_source)?,
                );
            }
            output.print_value(set_name, printed_value);
        }
        let header = if path_option.is_some() { "Vertex_ID,Distance,Shortest_Path" } else { "" };
        output.write_vertex_values(
            call,
            header,
            vertex_map.get_ids(&self.vertices),
            self.ty.clone(),
            self.build_distance_column(&self.vertices),
        );
        if let (Some(file), Some((_, starts_at_source))) = (&mut output.file, path_option) {
            file.columns
                .push((Paths::get_path_type(), self.build_path_column(call, &self.vertices, starts_at_source)?));
        }
        Ok(output)
    }

    pub(crate) fn build_output_with_edges(
        &self,
        call: &AlgorithmContext<'_>,
        keys: [&str; 2],
        path_option: Option<(&str, bool)>,
    ) -> Result<AlgorithmOutput> {
        let mut output = self.build_output(call, keys, path_option)?;
        if call.should_print_edges() {
            output.print_outgoing_edges(self.graph, call.apply_print_limit(&self.vertices));
        }
        Ok(output)
    }
}
