//! Triangle counts of a simple undirected graph, in total and per vertex.
//!
//! Vertices are ranked by descending degree, and each triangle is found once, from its middle vertex. That vertex marks
//! its higher neighbors; each lower neighbor then checks the marks of its own neighbors that rank above the middle one.

use oncilla_storage::{Context, Result, counting_sort};

use crate::parallel::{CancellationPoller, ScratchPool, partition_by_cost};
use crate::view::vertex_id_map::invert_permutation;
use crate::view::{Csr, ParallelCsr};

/// A simple undirected graph whose vertices are renumbered by descending degree.
pub(crate) struct DegreeOrderedGraph {
    /// The rank of each vertex of the original.
    ranks: Vec<u32>,
    /// The neighbors with smaller indices. These lists are short: at most √(2m).
    pub(crate) higher_neighbors: Csr,
    /// The neighbors with greater indices.
    pub(crate) lower_neighbors: Csr,
}

impl DegreeOrderedGraph {
    pub(crate) fn new(context: &Context, graph: &Csr) -> Result<Self> {
        let vertex_count = graph.len();
        let (order, _) = counting_sort(0..vertex_count as u32, vertex_count, |&vertex| {
            vertex_count - 1 - graph.get_degree(vertex as usize)
        });
        let ranks = invert_permutation(&order);
        let tasks = partition_by_cost(vertex_count, |rank| graph.get_degree(order[rank] as usize));
        let higher = Csr::collect_rows(context, &tasks, false, |rank, entries| {
            let neighbor_ranks =
                graph.get_neighbors(order[rank] as usize).iter().map(|&neighbor| ranks[neighbor as usize]);
            neighbor_ranks
                .filter(|&neighbor| (neighbor as usize) < rank)
                .for_each(|neighbor| entries.push(neighbor, 1.0));
        })?;
        Ok(Self { ranks, lower_neighbors: higher.transpose(context, vertex_count)?, higher_neighbors: higher })
    }

    /// For each entry of `higher_neighbors`, the number of directions, 1 or 2, in which `directed_graph` has that edge.
    pub(crate) fn count_edge_directions(&self, context: &Context, directed_graph: &Csr) -> Result<Vec<u8>> {
        let (mut directions, mut poller) =
            (vec![0; self.higher_neighbors.targets.len()], CancellationPoller::new(context));
        for row in 0..directed_graph.len() {
            for parallel_edges in directed_graph.get_neighbors(row).chunk_by(u32::eq) {
                let (a, b) = (self.ranks[row], self.ranks[parallel_edges[0] as usize]);
                self.higher_neighbors.find_entries(a.max(b), a.min(b)).for_each(|entry| directions[entry] += 1);
            }
            poller.record_work(8 * directed_graph.get_degree(row))?;
        }
        Ok(directions)
    }

    /// Calls `visit_wedge` for each middle vertex and each of its lower neighbors, with the marks set to
    /// `get_mark(entry)`.
    fn visit_wedges<S: Send>(
        &self,
        context: &Context,
        create_state: impl Fn() -> S + Sync,
        get_mark: impl Fn(usize) -> u8 + Sync,
        visit_wedge: impl Fn(&mut S, &[u8], [u32; 2], std::ops::Range<usize>) + Sync,
    ) -> Result<Vec<S>> {
        let (higher, vertex_count) = (&self.higher_neighbors, self.higher_neighbors.len());
        let tasks = partition_by_cost(vertex_count, |middle| {
            self.lower_neighbors.get_degree(middle) * higher.get_degree(middle) / 16
        });
        let pool = ScratchPool::new(|| (vec![0; vertex_count], create_state()));
        pool.map_rows(context, &tasks, |(marks, state), middle| {
            if higher.get_degree(middle) == 0 {
                return Ok(());
            }
            higher.get_row_range(middle).for_each(|entry| marks[higher.targets[entry] as usize] = get_mark(entry));
            for low_vertices in self.lower_neighbors.get_neighbors(middle).chunks(16) {
                higher.prefetch(low_vertices.iter().copied());
                low_vertices.iter().for_each(|&low| {
                    visit_wedge(state, marks, [middle as u32, low], higher.get_row_range(low as usize))
                });
            }
            higher.get_neighbors(middle).iter().for_each(|&high| marks[high as usize] = 0);
            Ok(())
        })?;
        Ok(pool.into_inner().into_iter().map(|(_, state)| state).collect())
    }

    pub(crate) fn count_triangles(&self, context: &Context) -> Result<u64> {
        let counts = self.visit_wedges(
            context,
            || 0,
            |_| 1,
            |triangle_count, marks, [middle, _], entries| {
                let high_vertices = self.higher_neighbors.targets[entries].iter().take_while(|&&high| high != middle);
                *triangle_count += high_vertices.map(|&high| u64::from(marks[high as usize])).sum::<u64>();
            },
        )?;
        Ok(counts.into_iter().sum())
    }

    /// For each vertex of the original, the number of arcs between its neighbors. An edge is two arcs, unless
    /// `directions` holds its direction count.
    pub(crate) fn count_arcs_among_neighbors(&self, context: &Context, directions: Option<&[u8]>) -> Result<Vec<u64>> {
        let (create_zeros, targets) = (|| vec![0_u64; self.higher_neighbors.len()], &self.higher_neighbors.targets);
        let partial_sums = match directions {
            None => self.visit_wedges(
                context,
                create_zeros,
                |_| 2,
                |sums, marks, [middle, low], entries| {
                    let (sums, mut arc_count) = (&mut sums[..marks.len()], 0);
                    for &high in targets[entries].iter().take_while(|&&high| high != middle) {
                        let mark = u64::from(marks[high as usize]);
                        sums[high as usize] += mark;
                        arc_count += mark;
                    }
                    sums[middle as usize] += arc_count;
                    sums[low as usize] += arc_count;
                },
            ),
            Some(direction_counts) => self.visit_wedges(
                context,
                create_zeros,
                |entry| direction_counts[entry],
                |sums, marks, [middle, low], entries| {
                    let (high_vertices, direction_counts) = (&targets[entries.clone()], &direction_counts[entries]);
                    let index = high_vertices.partition_point(|&high| high < middle);
                    let (sums, mut low_arc_count, mut middle_arc_count) = (&mut sums[..marks.len()], 0, 0);
                    for (&high, &arcs_to_high) in high_vertices[..index].iter().zip(direction_counts) {
                        let closing_flag = marks[high as usize].min(1);
                        low_arc_count += u64::from(marks[high as usize]);
                        middle_arc_count += u64::from(closing_flag * arcs_to_high);
                        sums[high as usize] += u64::from(closing_flag * direction_counts[index]);
                    }
                    sums[middle as usize] += middle_arc_count;
                    sums[low as usize] += low_arc_count;
                },
            ),
        }?;
        Ok(self.ranks.iter().map(|&rank| partial_sums.iter().map(|sums| sums[rank as usize]).sum()).collect())
    }
}

/// The fraction of the possible arcs between a vertex's neighbors that exist.
pub(crate) fn compute_clustering_coefficient(arc_count: u64, degree: usize) -> f64 {
    if degree < 2 { 0.0 } else { arc_count as f64 / (degree as f64 * (degree - 1) as f64) }
}

#[cfg(test)]
mod tests {
    use itertools::{Itertools, iproduct};

    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs, has_edge};

    #[test]
    fn triangle_counts_match_brute_force() {
        for test_graph in generate_test_graphs(25) {
            let (simple_graph, directed_graph) = (test_graph.build_simple(), test_graph.build_outgoing(false));
            let count_expected_arcs = |graph: &Csr| {
                let iter_pairs =
                    |v| iproduct!(simple_graph.get_neighbors(v), simple_graph.get_neighbors(v)).filter(|(a, b)| a != b);
                let count_arcs =
                    |v| iter_pairs(v).filter(|&(&a, &b)| has_edge(graph, a as usize, b as usize)).count() as u64;
                (0..test_graph.vertex_count).map(count_arcs).collect_vec()
            };
            let actual = assert_thread_count_invariant(|context| {
                let ordered_graph = DegreeOrderedGraph::new(context, &simple_graph)?;
                let directed_counts = ordered_graph.count_arcs_among_neighbors(
                    context,
                    Some(&ordered_graph.count_edge_directions(context, &directed_graph)?),
                )?;
                Ok((
                    ordered_graph.count_triangles(context)?,
                    ordered_graph.count_arcs_among_neighbors(context, None)?,
                    directed_counts,
                ))
            });
            assert_eq!(
                actual,
                (
                    count_expected_arcs(&simple_graph).iter().sum::<u64>() / 6,
                    count_expected_arcs(&simple_graph),
                    count_expected_arcs(&directed_graph)
                )
            );
        }
    }
}
