//! Recursive similarities, by which two vertices are similar if their neighbors are. Iterates on an all-pairs matrix.

use oncilla_storage::{Context, Result};
use rayon::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct StoppingCriteria {
    pub(crate) max_iterations: usize,
    pub(crate) max_change: f64,
}

/// The all-pairs similarities, and whether they converged within the iteration limit.
pub(crate) type SimilarityMatrix = (Vec<Vec<f32>>, bool);

/// Starts from ones on the diagonal and `initial_value` elsewhere. `compute_row` returns a row's lower triangle.
pub(super) fn iterate_similarity_matrix(
    context: &Context,
    (vertex_count, initial_value): (usize, f32),
    stopping_criteria: StoppingCriteria,
    compute_row: impl Fn(&[Vec<f32>], usize) -> Result<Vec<f32>> + Sync,
) -> Result<SimilarityMatrix> {
    context.reserve_for::<f32>(vertex_count * vertex_count * 3 / 2)?;
    let mut matrix: Vec<Vec<f32>> = (0..vertex_count)
        .map(|a| (0..vertex_count).map(|b| if a == b { 1.0 } else { initial_value }).collect())
        .collect();
    for _ in 0..stopping_criteria.max_iterations {
        context.check_limits()?;
        let rows = (0..vertex_count)
            .into_par_iter()
            .with_max_len(1)
            .map(|a| context.check_limits().and_then(|()| compute_row(&matrix, a)));
        let lower_triangle: Vec<Vec<f32>> = rows.collect::<Result<_>>()?;
        // Rows are mirrored one cache line at a time.
        let changes = matrix.par_chunks_mut(16).enumerate().map(|(band, rows)| {
            let mut change = 0_f32;
            for (row, a) in rows.iter_mut().zip(16 * band..) {
                row.iter_mut().zip(&lower_triangle[a]).for_each(|(old_value, &new_value)| {
                    change = change.max((std::mem::replace(old_value, new_value) - new_value).abs())
                });
            }
            for (b, column) in lower_triangle.iter().enumerate().skip(16 * band) {
                rows.iter_mut().zip(&column[16 * band..]).for_each(|(row, &new_value)| row[b] = new_value);
            }
            context.check_limits().map(|()| change)
        });
        if f64::from(changes.try_reduce(|| 0.0, |a, b| Ok(a.max(b)))?) <= stopping_criteria.max_change {
            return Ok((matrix, true));
        }
    }
    Ok((matrix, false))
}

#[cfg(test)]
pub(super) mod testing {
    use itertools::Itertools;

    use super::*;
    use crate::testing::assert_close;

    /// Asserts that the result of [`THREE_ITERATIONS`] equals three iterations of `apply_rule`.
    pub(crate) fn assert_matches_rule(
        actual: SimilarityMatrix,
        initial_value: f64,
        apply_rule: impl Fn(&[Vec<f64>], usize, usize) -> f64,
    ) {
        let iter_vertices = || 0..actual.0.len();
        let build_matrix = |get_entry: &dyn Fn(usize, usize) -> f64| {
            iter_vertices()
                .map(|a| iter_vertices().map(|b| if a == b { 1.0 } else { get_entry(a, b) }).collect_vec())
                .collect_vec()
        };
        let expected = (0..3).fold(build_matrix(&|_, _| initial_value), |previous_matrix, _| {
            build_matrix(&|a, b| apply_rule(&previous_matrix, a, b))
        });
        actual
            .0
            .concat()
            .into_iter()
            .zip(expected.concat())
            .for_each(|(actual, expected)| assert_close(actual, expected));
    }

    pub(crate) const THREE_ITERATIONS: StoppingCriteria = StoppingCriteria { max_iterations: 3, max_change: -1.0 };
}
