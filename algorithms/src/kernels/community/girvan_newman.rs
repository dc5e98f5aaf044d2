//! A hierarchy of communities (Girvan and Newman, 2002).
//!
//! The edge of highest betweenness is removed, betweenness is recomputed in its component, and so on. Each removal
//! that disconnects a component is a split.

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use super::modularity::compute_modularity;
use super::weak_components::find_weak_components;
use crate::kernels::centrality::betweenness::{BetweennessTarget, compute_betweenness};
use crate::view::{Csr, ParallelCsr};

/// Betweenness values within this relative tolerance count as equal.
const TIE_TOLERANCE: f64 = 1e-9;

#[derive(Debug, PartialEq)]
pub(crate) struct HierarchyLevel {
    /// The first vertex of each vertex's community.
    pub(crate) communities: Vec<u32>,
    pub(crate) community_count: usize,
    /// The modularity of the partition on the original graph.
    pub(crate) modularity: f64,
    /// The edge whose removal created this level; `None` for the first level, which is the graph's components.
    pub(crate) removed_edge: Option<(u32, u32)>,
}

/// Calls `visit_level` on each level of the simple undirected `graph`, up to `max_community_count`.
/// `ranks` breaks ties.
pub(crate) fn run_girvan_newman(
    context: &Context,
    graph: &Csr,
    ranks: &[u32],
    max_community_count: usize,
    mut visit_level: impl FnMut(HierarchyLevel),
) -> Result<()> {
    let mut edges =
        graph.entries().filter(|&(u, v)| ranks[u as usize] < ranks[v as usize]).map(|edge| (edge, 0.0)).collect_vec();
    edges.sort_by_key(|&((u, v), _)| (ranks[u as usize], ranks[v as usize]));
    let (mut remaining_graph, mut removed_edge, mut community_count) =
        (graph.to_simple(context)?, None::<(u32, u32)>, 0);
    loop {
        let communities = find_weak_components(context, &remaining_graph)?;
        let new_count =
            communities.iter().zip(0..).filter(|&(&representative, vertex)| representative == vertex).count();
        let is_affected = |v: u32| {
            removed_edge.is_none_or(|(a, b)| {
                [a, b].iter().any(|&endpoint| communities[endpoint as usize] == communities[v as usize])
            })
        };
        if std::mem::replace(&mut community_count, new_count) < new_count {
            let modularity = compute_modularity(context, graph, &communities, 1.0)?;
            visit_level(HierarchyLevel { communities: communities.clone(), community_count, modularity, removed_edge });
        }
        if community_count >= max_community_count || edges.is_empty() {
            return Ok(());
        }
        let sources = (0..graph.len() as u32)
            .filter(|&v| remaining_graph.get_degree(v as usize) > 0 && is_affected(v))
            .collect_vec();
        let (scores, _) =
            compute_betweenness(context, [&remaining_graph; 2], &sources, usize::MAX, BetweennessTarget::Edges)?;
        for ((u, v), score) in edges.iter_mut().filter(|((u, _), _)| is_affected(*u)) {
            *score = scores[remaining_graph.find_entries(*u, *v).start];
        }
        let max_score = edges.iter().map(|&(_, score)| score).fold(0.0, f64::max);
        let ((a, b), _) =
            edges.remove(edges.iter().take_while(|&&(_, score)| score < max_score * (1.0 - TIE_TOLERANCE)).count());
        remaining_graph = remaining_graph.merge_parallel_edges(context, false, |row, neighbor, _| {
            ![(a, b), (b, a)].contains(&(row as u32, neighbor))
        })?;
        removed_edge = Some((a, b));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn girvan_newman_matches_full_recomputation() {
        for mut test_graph in generate_test_graphs(10).take(40) {
            let (graph, ranks, context) = (test_graph.build_simple(), test_graph.generate_ranks(), Context::default());
            let actual = assert_thread_count_invariant(|context| {
                let mut levels = Vec::new();
                run_girvan_newman(context, &graph, &ranks, usize::MAX, |level| levels.push(level.communities))?;
                Ok(levels)
            });
            let (sources, mut expected) = ((0..test_graph.vertex_count as u32).collect_vec(), Vec::new());
            loop {
                let remaining_graph = test_graph.build_simple();
                expected.push(find_weak_components(&context, &remaining_graph).unwrap());
                let (scores, _) = compute_betweenness(
                    &context,
                    [&remaining_graph; 2],
                    &sources,
                    usize::MAX,
                    BetweennessTarget::Edges,
                )
                .unwrap();
                let get_sort_key = |&((u, v), score): &((u32, u32), f64)| {
                    ((-1e6 * score).round() as i64, ranks[u as usize], ranks[v as usize])
                };
                let Some(((u, v), _)) = remaining_graph.entries().zip(scores).min_by_key(get_sort_key) else { break };
                test_graph = test_graph.without_edges_between(u, v);
            }
            assert_eq!(actual, expected.into_iter().dedup().collect_vec());
        }
    }
}
