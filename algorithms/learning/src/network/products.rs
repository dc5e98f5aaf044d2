//! Dense matrix products, split into parallel tasks between which a request can be canceled.

use itertools::Itertools;
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, Axis};
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::Matrix;

const MULTIPLICATIONS_PER_TASK: usize = 1 << 24;
/// With fewer rows, packing the other matrix would dominate the time of a task.
const MIN_ROWS_PER_TASK: usize = 32;
const INNER_CHUNK_SIZE: usize = 8192;

/// Adds A B to `sum`.
fn add_product(context: &Context, sum: &mut Matrix, a: ArrayView2<'_, f64>, b: ArrayView2<'_, f64>) -> Result<()> {
    let rows_per_task = (MULTIPLICATIONS_PER_TASK / b.len().max(1)).max(MIN_ROWS_PER_TASK);
    let tasks =
        sum.axis_chunks_iter_mut(Axis(0), rows_per_task).zip(a.axis_chunks_iter(Axis(0), rows_per_task)).collect_vec();
    tasks
        .into_par_iter()
        .try_for_each(|(mut sum, a)| context.check_limits().map(|()| general_mat_mul(1.0, &a, &b, 1.0, &mut sum)))
}

/// A B.
pub(super) fn multiply_matrices(context: &Context, a: &Matrix, b: ArrayView2<'_, f64>) -> Result<Matrix> {
    context.reserve_for::<f64>(a.nrows() * b.ncols())?;
    let mut sum = Matrix::zeros((a.nrows(), b.ncols()));
    add_product(context, &mut sum, a.view(), b).map(|()| sum)
}

/// Aᵀ B.
pub(super) fn multiply_transposed(context: &Context, a: &Matrix, b: &Matrix) -> Result<Matrix> {
    let mut sum = Matrix::zeros((a.ncols(), b.ncols()));
    for (a, b) in a.axis_chunks_iter(Axis(0), INNER_CHUNK_SIZE).zip(b.axis_chunks_iter(Axis(0), INNER_CHUNK_SIZE)) {
        add_product(context, &mut sum, a.t(), b)?;
    }
    Ok(sum)
}
