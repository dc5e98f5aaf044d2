//! Finds the subgraph that the paths between two vertex sets cover.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oncilla_exec::{BreadthFirstSearch, CallFrame, ExecutionContext, Items};
use oncilla_gsql::{SymbolTable, bind_condition};
use oncilla_plan::Expr;
use oncilla_storage::{AdjacencyKey, Column, Context, EdgeId, Result, Snapshot, Type, Value, VertexId, VertexTypeId};

use super::{EdgeRange, ElementSet};
use crate::Database;

/// Which paths a search returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathMode {
    /// One shortest path.
    OneShortest,
    /// All shortest paths.
    AllShortest,
    /// All paths up to the maximum length, including those that repeat a vertex.
    All,
}

/// A path search request. Paths follow outgoing edges, undirected edges and named reverse edges.
#[derive(Clone, Debug)]
pub struct PathSearch {
    /// Which paths to return.
    pub mode: PathMode,
    /// The type and id of each source vertex.
    pub sources: Vec<(String, String)>,
    /// The type and id of each target vertex.
    pub targets: Vec<(String, String)>,
    /// The maximum number of edges in a path.
    pub max_length: usize,
    /// Pairs of vertex type and GSQL condition. If its type has conditions, a vertex must satisfy at least one.
    pub vertex_filters: Vec<(String, String)>,
    /// Pairs of edge type and GSQL condition, applied like `vertex_filters`.
    pub edge_filters: Vec<(String, String)>,
}

struct PathFinder<'a> {
    frame: CallFrame<'a>,
    /// The traversable adjacency indexes, each with the predicates for its edges.
    adjacency_filters: Vec<(AdjacencyKey, Vec<Expr>)>,
    vertex_predicates: HashMap<VertexTypeId, Vec<Expr>>,
}

impl Database {
    /// Returns the vertices and edges of the requested paths, in time linear in the edges reachable from the sources.
    pub fn find_paths(
        &self,
        snapshot: &Arc<Snapshot>,
        graph: &str,
        request: &PathSearch,
        context: &Context,
    ) -> Result<(ElementSet, ElementSet)> {
        let context = &self.authorize(context, graph)?;
        let scope = snapshot.schema().get_graph(graph)?;
        let resolve_vertices = |endpoints: &[(String, String)]| -> Result<Vec<VertexId>> {
            endpoints.iter().map(|(ty, id)| snapshot.find_vertex(scope.get_vertex_type(ty)?, id)).collect()
        };
        let finder = PathFinder::new(ExecutionContext::new(self, snapshot, graph, context), request)?;
        let (sources, targets) =
            (finder.filter_vertices(resolve_vertices(&request.sources)?)?, resolve_vertices(&request.targets)?);
        let (source_distances, mut edges, path_length_limit) =
            finder.search_from_sources(&sources, &targets.iter().copied().collect(), request)?;
        let reached_targets =
            targets.into_iter().filter(|&target| source_distances.get_distance(target).is_some()).collect_vec();
        edges.sort_unstable_by_key(|edge| (edge.target(), *edge));
        let target_distances = compute_distances_to_targets(&reached_targets, &edges, context)?;
        let (mut vertices, edges) = match reached_targets.first() {
            Some(&target) if request.mode == PathMode::OneShortest => (vec![target], backtrack_path(target, &edges)),
            _ => {
                let get_path_length = |edge: &EdgeId| {
                    Some(
                        source_distances.get_distance(edge.source())?
                            + 1
                            + target_distances.get_distance(edge.target())?,
                    )
                };
                edges.retain(|edge| get_path_length(edge).is_some_and(|path_length| path_length <= path_length_limit));
                (reached_targets, edges)
            }
        };
        vertices.extend(edges.iter().flat_map(|edge| [edge.source(), edge.target()]));
        let edges = edges.into_iter().unique_by(|&edge| edge.min(snapshot.mirror_edge(edge)));
        let create_element_set = |elements| ElementSet {
            snapshot: Arc::clone(snapshot),
            elements,
            attributes: None,
            type_names: Vec::new(),
        };
        Ok((
            create_element_set(vertices.into_iter().sorted().dedup().collect_vec().into()),
            create_element_set(edges.map(Value::Edge).collect_vec().into()),
        ))
    }
}

impl<'a> PathFinder<'a> {
    fn new(execution_context: ExecutionContext<'a>, request: &PathSearch) -> Result<Self> {
        let frame = CallFrame::new(execution_context);
        let (scope, mut vertex_predicates, mut edge_predicates) = (frame.get_scope(), Vec::new(), Vec::new());
        for (name, condition) in &request.vertex_filters {
            let ty = scope.get_vertex_type(name)?.id;
            vertex_predicates
                .push((ty, bind_condition(condition, &SymbolTable::for_element(Type::Vertex(Some(ty))), scope)?));
        }
        for (name, condition) in &request.edge_filters {
            let ty = scope.get_edge(name)?.edge_type;
            edge_predicates.push((ty, bind_condition(condition, &SymbolTable::for_element(Type::Edge), scope)?));
        }
        let edge_predicates = edge_predicates.into_iter().into_group_map();
        let attach_predicates = |adjacency_key: AdjacencyKey| {
            (adjacency_key, edge_predicates.get(&adjacency_key.edge_direction.edge_type).cloned().unwrap_or_default())
        };
        let is_traversed = |adjacency_key: &AdjacencyKey| {
            let edge_type = adjacency_key.edge_direction.edge_type;
            !scope.schema.get_edge_type(edge_type).is_derived || edge_predicates.contains_key(&edge_type)
        };
        let adjacency_keys = EdgeRange::default().list_adjacency_keys(scope)?;
        let adjacency_filters = adjacency_keys.into_iter().filter(is_traversed).map(attach_predicates).collect();
        Ok(Self {
            frame,
            adjacency_filters,
            vertex_predicates: vertex_predicates.into_iter().into_group_map().into_iter().collect(),
        })
    }

    /// Returns whether each element satisfies at least one of `predicates`, which must not be empty.
    fn evaluate_any(&self, elements: Column, predicates: &[Expr]) -> Result<Vec<bool>> {
        let mut mask = vec![false; elements.len()];
        let input = Items { frame: &self.frame, outer: &[], slots: 1, slot: 0, values: Arc::new(elements) };
        for predicate in predicates {
            mask.iter_mut()
                .zip(input.evaluate(predicate)?.as_slice::<bool>())
                .for_each(|(has_match, is_match)| *has_match |= is_match);
        }
        Ok(mask)
    }

    fn retain_matching<T>(
        &self,
        elements: &mut Vec<T>,
        predicates: &[Expr],
        to_column: impl Fn(&[T]) -> Column,
    ) -> Result<()> {
        if !predicates.is_empty() {
            let mut mask = self.evaluate_any(to_column(elements), predicates)?.into_iter();
            elements.retain(|_| mask.next() == Some(true));
        }
        Ok(())
    }

    fn get_vertex_predicates(&self, ty: VertexTypeId) -> &[Expr] {
        self.vertex_predicates.get(&ty).map_or(&[], Vec::as_slice)
    }

    fn filter_vertices(&self, mut vertices: Vec<VertexId>) -> Result<Vec<VertexId>> {
        vertices.sort_unstable();
        vertices.dedup();
        let filter_type_group = |(ty, group): (_, &[VertexId])| {
            let mut group = group.to_vec();
            self.retain_matching(&mut group, self.get_vertex_predicates(ty), |group| group.to_vec().into())
                .map(|()| group)
        };
        oncilla_storage::chunk_by_type(&vertices).map(filter_type_group).flatten_ok().collect()
    }

    /// Returns the edges from `frontier` that satisfy the edge predicates, and whose targets satisfy the vertex ones.
    fn expand_frontier(&self, frontier: &[VertexId]) -> Result<Vec<EdgeId>> {
        let (snapshot, context, mut all_edges) = (&self.frame.snapshot, self.frame.execution.context, Vec::new());
        for (adjacency_key, predicates) in &self.adjacency_filters {
            let mut edges = Vec::new();
            for vertex in frontier.iter().filter(|vertex| vertex.vertex_type() == adjacency_key.source) {
                context.check_limits()?;
                edges.extend(snapshot.get_edges(*adjacency_key, vertex.slot()));
            }
            let to_target_column = |edges: &[EdgeId]| edges.iter().map(|edge| edge.target()).collect_vec().into();
            self.retain_matching(&mut edges, self.get_vertex_predicates(adjacency_key.target), to_target_column)?;
            self.retain_matching(&mut edges, predicates, |edges| {
                edges.iter().copied().map(Value::Edge).collect_vec().into()
            })?;
            all_edges.append(&mut edges);
        }
        Ok(all_edges)
    }

    /// Runs a breadth-first search. Returns the distances, the candidate edges, and the maximum path length.
    fn search_from_sources(
        &self,
        sources: &[VertexId],
        targets: &HashSet<VertexId>,
        request: &PathSearch,
    ) -> Result<(BreadthFirstSearch, Vec<EdgeId>, u64)> {
        let mut search = BreadthFirstSearch::new(sources.iter().map(|&source| (source, 1)), 0);
        let (mut candidate_edges, is_all_paths, max_length) =
            (Vec::new(), request.mode == PathMode::All, request.max_length as u64);
        while search.depth() < max_length && !search.frontier().is_empty() {
            if !is_all_paths && search.frontier().iter().any(|(vertex, _)| targets.contains(vertex)) {
                let path_length_limit = search.depth();
                return Ok((search, candidate_edges, path_length_limit));
            }
            let frontier = search.start_next_level().into_iter().map(|(vertex, _)| vertex).collect_vec();
            for edge in self.expand_frontier(&frontier)? {
                if search.visit(edge.target(), 1) || is_all_paths {
                    candidate_edges.push(edge);
                }
            }
        }
        Ok((search, candidate_edges, max_length))
    }
}

/// `edges` must be sorted by target.
fn find_incoming_edges(vertex: VertexId, edges: &[EdgeId]) -> impl Iterator<Item = EdgeId> {
    let start_index = edges.partition_point(|edge| edge.target() < vertex);
    edges[start_index..].iter().copied().take_while(move |edge| edge.target() == vertex)
}

fn compute_distances_to_targets(
    targets: &[VertexId],
    edges: &[EdgeId],
    context: &Context,
) -> Result<BreadthFirstSearch> {
    let mut search = BreadthFirstSearch::new(targets.iter().map(|&target| (target, 1)), 0);
    while !search.frontier().is_empty() {
        for (vertex, _) in search.start_next_level() {
            context.check_limits()?;
            for edge in find_incoming_edges(vertex, edges) {
                search.visit(edge.source(), 1);
            }
        }
    }
    Ok(search)
}

/// Each of `edges` leads to the next BFS level, so following them backward ends at a source.
fn backtrack_path(target: VertexId, edges: &[EdgeId]) -> Vec<EdgeId> {
    let find_parent_edge = |vertex| find_incoming_edges(vertex, edges).next();
    let mut path =
        std::iter::successors(find_parent_edge(target), |edge| find_parent_edge(edge.source())).collect_vec();
    path.reverse();
    path
}
