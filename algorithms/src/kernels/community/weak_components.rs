//! Components that ignore direction, by Afforest (Sutton, Ben-Nun and Barak, 2018).
//!
//! A few edges of each vertex reveal most of the largest component, whose other edges then need not be read. Trees are
//! always joined under the smaller root, so each component's root is its first vertex for any thread schedule.

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use crate::kernels::union_find::UnionFind;
use crate::parallel::{WORK_PER_TASK, map_tasks, split_into_ranges};
use crate::view::Csr;

const SAMPLED_EDGES: usize = 2;
const SAMPLED_VERTICES: usize = 64;

/// The first vertex of each vertex's component. `graph` lists each edge at both endpoints.
pub(crate) fn find_weak_components(context: &Context, graph: &Csr) -> Result<Vec<u32>> {
    let (union_find, tasks) =
        (UnionFind::new(graph.len()), split_into_ranges(graph.len(), WORK_PER_TASK / SAMPLED_EDGES));
    map_tasks(context, &tasks, |rows| {
        // Gathering the edges first lets their cache misses overlap.
        let mut edges = Vec::with_capacity(rows.len() * SAMPLED_EDGES);
        for row in rows {
            edges.extend(graph.get_neighbors(row).iter().take(SAMPLED_EDGES).map(|&neighbor| (row as u32, neighbor)));
        }
        edges.into_iter().for_each(|(vertex, neighbor)| _ = union_find.union_sets(vertex, neighbor));
    })?;
    let sampled_vertices = (0..graph.len() as u32).step_by(graph.len() / SAMPLED_VERTICES + 1);
    let largest_root =
        sampled_vertices.map(|vertex| union_find.find_root(vertex)).sorted_unstable().dedup_with_count().max();
    let largest_root = largest_root.map_or(0, |(_, root)| root);
    map_tasks(context, &tasks, |rows| {
        for row in rows.filter(|&row| union_find.find_root(row as u32) != union_find.find_root(largest_root)) {
            graph
                .get_neighbors(row)
                .iter()
                .skip(SAMPLED_EDGES)
                .for_each(|&neighbor| _ = union_find.union_sets(row as u32, neighbor));
        }
    })?;
    Ok(union_find.into_roots())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn weak_components_are_labeled_by_first_vertex() {
        for graph in generate_test_graphs(40).map(|test_graph| test_graph.build_undirected(false)) {
            let find_first_reachable =
                |row: &Vec<f64>| row.iter().position(|distance| distance.is_finite()).unwrap() as u32;
            let expected = compute_all_distances(&graph).iter().map(find_first_reachable).collect_vec();
            assert_eq!(assert_thread_count_invariant(|context| find_weak_components(context, &graph)), expected);
        }
    }
}
