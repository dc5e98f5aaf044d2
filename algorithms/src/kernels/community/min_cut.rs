//! The minimum-weight edge set whose removal disconnects an undirected graph (Nagamochi, Ono and Ibaraki, 1994).
//!
//! Each phase computes a maximum adjacency ordering. The last vertex's edges are a candidate cut, and every edge
//! whose endpoints no smaller cut can separate is contracted.

use std::collections::BinaryHeap;

use oncilla_storage::{Context, Result, bail_invalid};

use super::renumber_labels;
use super::weak_components::find_weak_components;
use crate::kernels::union_find::UnionFind;
use crate::parallel::{CancellationPoller, partition_by_cost};
use crate::view::{Csr, ParallelCsr};

/// The weight of a minimum cut, and which vertices lie on one side. `graph` lists each edge at both endpoints.
pub(crate) fn find_min_cut(context: &Context, graph: &Csr) -> Result<(f64, Vec<bool>)> {
    if graph.len() < 2 {
        bail_invalid!("A cut needs at least two vertices.");
    }
    if graph.has_negative_weight() {
        bail_invalid!("A capacity cannot be negative.");
    }
    let components = find_weak_components(context, graph)?;
    if components.iter().any(|&representative| representative != 0) {
        return Ok((0.0, components.iter().map(|&representative| representative == 0).collect()));
    }
    let mut coarse_indices: Vec<u32> = (0..graph.len() as u32).collect();
    let (mut level, mut best_cut) =
        (contract_graph(context, graph, &coarse_indices, graph.len())?, (f64::INFINITY, Vec::new()));
    while level.len() > 1 {
        let weighted_degrees = (0..level.len())
            .map(|row| level.get_weighted_neighbors(row).map(|(_, weight)| weight).sum::<f64>())
            .zip(0..);
        if let Some((min_degree, min_vertex)) =
            weighted_degrees.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|candidate| candidate.0 < best_cut.0)
        {
            best_cut = (min_degree, coarse_indices.iter().map(|&index| index == min_vertex).collect());
        }
        let mut parts = find_contractible_groups(context, &level, best_cut.0)?;
        let part_count = renumber_labels(&mut parts);
        coarse_indices.iter_mut().for_each(|index| *index = parts[*index as usize]);
        level = contract_graph(context, &level, &parts, part_count)?;
    }
    Ok(best_cut)
}

/// Groups the vertices of the connected `graph` that no cut below `bound` separates. At least two are merged.
fn find_contractible_groups(context: &Context, graph: &Csr, bound: f64) -> Result<Vec<u32>> {
    let (union_find, mut connectivity, mut is_visited) =
        (UnionFind::new(graph.len()), vec![0.0; graph.len()], vec![false; graph.len()]);
    let (mut heap, mut last_two_vertices, mut poller) =
        (BinaryHeap::from([(0, 0)]), [0, 0], CancellationPoller::new(context));
    while let Some((_, vertex)) = heap.pop() {
        if std::mem::replace(&mut is_visited[vertex as usize], true) {
            continue;
        }
        last_two_vertices = [last_two_vertices[1], vertex];
        for (neighbor, weight) in
            graph.get_weighted_neighbors(vertex as usize).filter(|&(neighbor, _)| !is_visited[neighbor as usize])
        {
            let neighbor_connectivity: &mut f64 = &mut connectivity[neighbor as usize];
            *neighbor_connectivity += weight;
            if *neighbor_connectivity >= bound {
                union_find.union_sets(vertex, neighbor);
            }
            heap.push((neighbor_connectivity.to_bits(), neighbor));
        }
        poller.record_work(graph.get_degree(vertex as usize))?;
    }
    union_find.union_sets(last_two_vertices[0], last_two_vertices[1]);
    Ok(union_find.into_roots())
}

fn contract_graph(context: &Context, graph: &Csr, parts: &[u32], part_count: usize) -> Result<Csr> {
    let members = Csr::from_labels(parts, part_count);
    let iter_part_edges = |part: usize| {
        members.get_neighbors(part).iter().flat_map(|&vertex| graph.get_weighted_neighbors(vertex as usize))
    };
    let contracted_graph = Csr::collect_rows(
        context,
        &partition_by_cost(part_count, |part| members.get_degree(part)),
        true,
        |part, entries| {
            iter_part_edges(part).for_each(|(neighbor, weight)| entries.push(parts[neighbor as usize], weight));
        },
    )?;
    contracted_graph.merge_parallel_edges(context, true, |part, neighbor, _| neighbor as usize != part)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn min_cut_matches_brute_force() {
        for mut test_graph in generate_test_graphs(10).filter(|test_graph| test_graph.vertex_count > 1) {
            // High-weight pairs prevent the minimum cut from isolating a single vertex.
            test_graph
                .edges
                .extend((1..test_graph.vertex_count as u32).step_by(2).map(|vertex| (vertex - 1, vertex, 9.0)));
            let compute_cut_weight = |is_on_side: &dyn Fn(u32) -> bool| {
                test_graph.edges.iter().filter(|edge| is_on_side(edge.0) != is_on_side(edge.1)).map(|edge| edge.2).sum()
            };
            let min_weight = (1..(1 << test_graph.vertex_count) - 1)
                .map(|mask| compute_cut_weight(&|v| mask >> v & 1 == 1))
                .fold(f64::INFINITY, f64::min);
            let graph = test_graph.build_undirected(true);
            let (weight, side) = assert_thread_count_invariant(|context| find_min_cut(context, &graph));
            assert_eq!([weight, compute_cut_weight(&|vertex| side[vertex as usize])], [min_weight; 2]);
            assert!(side.contains(&true) && side.contains(&false));
        }
    }
}
