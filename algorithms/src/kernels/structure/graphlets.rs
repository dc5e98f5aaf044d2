//! The connected induced subgraphs on three and four vertices of a simple undirected graph (Pržulj, 2004).
//!
//! Only triangles, cliques and cycles are enumerated. The other counts follow from degrees, minus the denser graphlets
//! that contain them.

use oncilla_storage::{Context, Result};

use crate::kernels::community::triangles::DegreeOrderedGraph;
use crate::kernels::links::existing::sum_common_neighbors;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, ScratchPool, partition_by_cost};
use crate::view::Csr;

pub(crate) const GRAPHLET_NAMES: [&str; 8] =
    ["wedge", "triangle", "star", "path", "tailed_triangle", "cycle", "diamond", "clique"];

/// The count of each of [`GRAPHLET_NAMES`].
pub(crate) fn count_graphlets(context: &Context, graph: &Csr, ordered_graph: &DegreeOrderedGraph) -> Result<[u128; 8]> {
    let edge_triangle_counts = sum_common_neighbors(context, graph, |_| 1.0)?;
    let count_pairs = |n: u128| n * n.saturating_sub(1) / 2;
    // Counts of subgraphs, induced or not. Sums over entries count each edge twice.
    let [mut wedge_count, mut star_count, mut corner_count, mut tail_count, mut diamond_count, mut walk_count] = [0; 6];
    for row in 0..graph.len() {
        let degree = graph.get_degree(row) as u128;
        wedge_count += count_pairs(degree);
        star_count += count_pairs(degree) * degree.saturating_sub(2) / 3;
        for (&neighbor, &triangle_count) in
            graph.get_neighbors(row).iter().zip(&edge_triangle_counts[graph.get_row_range(row)])
        {
            let triangle_count = u128::from(triangle_count as u32);
            corner_count += triangle_count;
            tail_count += triangle_count * degree.saturating_sub(2);
            diamond_count += count_pairs(triangle_count);
            walk_count += (degree - 1) * (graph.get_degree(neighbor as usize) as u128 - 1);
        }
    }
    let (induced_triangle_count, induced_clique_count) =
        (corner_count / 6, count_four_cliques(context, &ordered_graph.higher_neighbors)?);
    let induced_diamond_count = diamond_count / 2 - 6 * induced_clique_count;
    let induced_cycle_count =
        count_four_cycles(context, ordered_graph)? - induced_diamond_count - 3 * induced_clique_count;
    let induced_tailed_count = tail_count / 2 - 4 * induced_diamond_count - 12 * induced_clique_count;
    let induced_star_count = star_count - induced_tailed_count - 2 * induced_diamond_count - 4 * induced_clique_count;
    let induced_path_count = walk_count / 2
        - 3 * induced_triangle_count
        - 2 * induced_tailed_count
        - 4 * induced_cycle_count
        - 6 * induced_diamond_count
        - 12 * induced_clique_count;
    Ok([
        wedge_count - 3 * induced_triangle_count,
        induced_triangle_count,
        induced_star_count,
        induced_path_count,
        induced_tailed_count,
        induced_cycle_count,
        induced_diamond_count,
        induced_clique_count,
    ])
}

/// Counts 4-cliques as the triangles among each vertex's higher neighbors, using an adjacency bit matrix.
fn count_four_cliques(context: &Context, higher: &Csr) -> Result<u128> {
    let tasks = partition_by_cost(higher.len(), |row| higher.get_degree(row).pow(2));
    let pool = ScratchPool::new(|| (vec![0; higher.len()], Vec::new(), Vec::new()));
    let counts = pool.map_rows(context, &tasks, |(local_indices, bits, edges), row| {
        let (neighbors, word_count) = (higher.get_neighbors(row), higher.get_degree(row).div_ceil(64));
        neighbors.iter().zip(1..).for_each(|(&vertex, index)| local_indices[vertex as usize] = index);
        bits.clear();
        bits.resize(neighbors.len() * word_count, 0_u64);
        let (mut clique_count, mut poller) = (0, CancellationPoller::new(context));
        for (a, &vertex) in neighbors.iter().enumerate() {
            edges.clear();
            edges.extend(
                higher
                    .get_neighbors(vertex as usize)
                    .iter()
                    .filter_map(|&v| usize::checked_sub(local_indices[v as usize], 1)),
            );
            edges.iter().for_each(|b| bits[a * word_count + b / 64] |= 1 << (b % 64));
            let count_common_neighbors = |b: usize| {
                (0..=b / 64)
                    .map(|word| (bits[a * word_count + word] & bits[b * word_count + word]).count_ones())
                    .sum::<u32>()
            };
            clique_count += edges.iter().map(|&b| u64::from(count_common_neighbors(b))).sum::<u64>();
            poller.record_work(edges.len() * word_count)?;
        }
        neighbors.iter().for_each(|&vertex| local_indices[vertex as usize] = 0);
        Ok(u128::from(clique_count))
    })?;
    Ok(counts.into_iter().sum())
}

/// Counts 4-cycles, with or without chords, as pairs of two-hop paths from their highest-ranked vertex.
fn count_four_cycles(
    context: &Context,
    DegreeOrderedGraph { higher_neighbors: higher, lower_neighbors: lower, .. }: &DegreeOrderedGraph,
) -> Result<u128> {
    let tasks = partition_by_cost(lower.len(), |highest_vertex| 64 * lower.get_degree(highest_vertex));
    let counts = ScratchPool::new(|| SparseAccumulator::<u32>::new(lower.len())).map_rows(
        context,
        &tasks,
        |accumulator, highest_vertex| {
            let mut poller = CancellationPoller::new(context);
            for &middle in lower.get_neighbors(highest_vertex) {
                let higher_neighbors = higher.get_neighbors(middle as usize);
                for endpoints in [
                    &higher_neighbors
                        [higher_neighbors.partition_point(|&endpoint| endpoint as usize <= highest_vertex)..],
                    lower.get_neighbors(middle as usize),
                ] {
                    accumulator.add_all(endpoints.len(), endpoints.iter().map(|&endpoint| (endpoint, 1)));
                    poller.record_work(endpoints.len())?;
                }
            }
            let mut cycle_count = 0;
            accumulator.drain(|_, path_count| {
                cycle_count += u128::from(u64::from(path_count) * u64::from(path_count - 1) / 2)
            });
            Ok(cycle_count)
        },
    )?;
    Ok(counts.into_iter().sum())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs, has_edge};

    #[test]
    fn graphlet_counts_match_brute_force() {
        let degree_sequences: [&[usize]; 8] = [
            &[1, 1, 2],
            &[2, 2, 2],
            &[1, 1, 1, 3],
            &[1, 1, 2, 2],
            &[1, 2, 2, 3],
            &[2, 2, 2, 2],
            &[2, 2, 3, 3],
            &[3, 3, 3, 3],
        ];
        for graph in generate_test_graphs(13).map(|test_graph| test_graph.build_simple()) {
            let get_degree_sequence = |subset: Vec<usize>| {
                subset
                    .iter()
                    .map(|&u| subset.iter().filter(|&&v| has_edge(&graph, u, v)).count())
                    .sorted()
                    .collect_vec()
            };
            let counts = (3..=4).flat_map(|size| (0..graph.len()).combinations(size)).map(get_degree_sequence).counts();
            let actual = assert_thread_count_invariant(|context| {
                count_graphlets(context, &graph, &DegreeOrderedGraph::new(context, &graph)?)
            });
            assert_eq!(
                actual,
                degree_sequences.map(|degree_sequence| counts.get(degree_sequence).copied().unwrap_or(0) as u128)
            );
        }
    }
}
