//! RoleSim (Jin, Lee and Hong, 2011): r(a, b) = β + (1 - β) × the weight under r of the best matching of their
//! neighbors, over the greater degree.

use oncilla_storage::{Context, Result};

use super::recursive::{SimilarityMatrix, StoppingCriteria, iterate_similarity_matrix};
use crate::parallel::CancellationPoller;
use crate::view::Csr;

/// `graph` is simple and undirected. Two vertices without neighbors have the same role.
pub(crate) fn compute_rolesim(
    context: &Context,
    graph: &Csr,
    beta: f64,
    stopping_criteria: StoppingCriteria,
) -> Result<SimilarityMatrix> {
    iterate_similarity_matrix(context, (graph.len(), 1.0), stopping_criteria, |matrix, a| {
        let (mut matcher, mut poller) = (HungarianMatcher::default(), CancellationPoller::new(context));
        let compute_similarity = |b| {
            let (neighbors_a, neighbors_b) = (graph.get_neighbors(a), graph.get_neighbors(b));
            let (shorter_list, longer_list) = if neighbors_a.len() < neighbors_b.len() {
                (neighbors_a, neighbors_b)
            } else {
                (neighbors_b, neighbors_a)
            };
            let get_weight = |i: usize, j: usize| matrix[shorter_list[i] as usize][longer_list[j] as usize].into();
            let matching_weight =
                matcher.compute_max_weight([shorter_list.len(), longer_list.len()], get_weight, &mut poller)?;
            Ok(if longer_list.is_empty() {
                1.0
            } else {
                (beta + (1.0 - beta) * matching_weight / longer_list.len() as f64) as f32
            })
        };
        (0..a).map(compute_similarity).collect()
    })
}

/// The Hungarian method (Kuhn, 1955), by shortest augmenting paths.
#[derive(Default)]
struct HungarianMatcher {
    row_potentials: Vec<f64>,
    /// The last is a dummy column for the row that is being inserted.
    columns: Vec<MatchedColumn>,
}

#[derive(Clone, Copy, Default)]
struct MatchedColumn {
    row: Option<usize>,
    potential: f64,
    slack: f64,
    reached_from: usize,
    is_in_tree: bool,
}

impl HungarianMatcher {
    /// The maximum weight of a matching of all rows to columns. Requires `row_count <= column_count`.
    fn compute_max_weight(
        &mut self,
        [row_count, column_count]: [usize; 2],
        get_weight: impl Fn(usize, usize) -> f64,
        poller: &mut CancellationPoller<'_>,
    ) -> Result<f64> {
        let Self { row_potentials, columns } = self;
        row_potentials.splice(.., std::iter::repeat_n(0.0, row_count));
        columns.splice(.., std::iter::repeat_n(MatchedColumn::default(), column_count + 1));
        for row in 0..row_count {
            columns.iter_mut().for_each(|column| (column.slack, column.is_in_tree) = (f64::INFINITY, false));
            let mut current_column = column_count;
            columns[current_column].row = Some(row);
            while let Some(row) = columns[current_column].row {
                columns[current_column].is_in_tree = true;
                // Of equal slacks a free column is best, since it ends the search.
                let (mut min_slack, mut next_column) = ((f64::INFINITY, true), 0);
                for (index, column) in
                    columns[..column_count].iter_mut().enumerate().filter(|(_, column)| !column.is_in_tree)
                {
                    let slack = -get_weight(row, index) - row_potentials[row] - column.potential;
                    if slack < column.slack {
                        (column.slack, column.reached_from) = (slack, current_column);
                    }
                    if (column.slack, column.row.is_some()) < min_slack {
                        (min_slack, next_column) = ((column.slack, column.row.is_some()), index);
                    }
                }
                for column in columns.iter_mut() {
                    match column.row.filter(|_| column.is_in_tree) {
                        Some(row) => {
                            (row_potentials[row], column.potential) =
                                (row_potentials[row] + min_slack.0, column.potential - min_slack.0)
                        }
                        None => column.slack -= min_slack.0,
                    }
                }
                current_column = next_column;
                poller.record_work(column_count)?;
            }
            while current_column != column_count {
                columns[current_column].row = columns[columns[current_column].reached_from].row;
                current_column = columns[current_column].reached_from;
            }
        }
        Ok((0..column_count).filter_map(|index| Some(get_weight(columns[index].row?, index))).sum())
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::super::recursive::testing::{THREE_ITERATIONS, assert_matches_rule};
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};

    #[test]
    fn rolesim_matches_brute_force_matching() {
        for graph in generate_test_graphs(7).map(|test_graph| test_graph.build_simple()) {
            assert_matches_rule(
                assert_thread_count_invariant(|context| compute_rolesim(context, &graph, 0.1, THREE_ITERATIONS)),
                1.0,
                |r, a, b| {
                    let (shorter_list, longer_list) = [a, b]
                        .map(|v| graph.get_neighbors(v))
                        .into_iter()
                        .sorted_by_key(|v| v.len())
                        .next_tuple()
                        .unwrap();
                    let get_weight = |order: Vec<&u32>| {
                        shorter_list.iter().zip(order).map(|(&i, &j)| r[i as usize][j as usize]).sum()
                    };
                    let max_weight =
                        longer_list.iter().permutations(shorter_list.len()).map(get_weight).fold(0.0, f64::max);
                    if longer_list.is_empty() { 1.0 } else { 0.1 + 0.9 * max_weight / longer_list.len() as f64 }
                },
            );
        }
    }
}
