//! Products of sparse and dense matrices.

use oncilla_storage::{Context, Csr, Result};
use rayon::prelude::*;

use crate::Matrix;

const ROWS_PER_TASK: usize = 1024;

/// The product of `sparse` and `dense`, after each entry of `sparse` is multiplied by `get_factor(row, column)`.
pub(crate) fn multiply_sparse(
    sparse: &Csr,
    context: &Context,
    dense: &Matrix,
    get_factor: impl Fn(usize, usize) -> f64 + Sync,
) -> Result<Matrix> {
    let (column_count, dense) = (dense.ncols(), dense.as_standard_layout());
    let dense = dense.as_slice().expect("the layout is standard");
    context.reserve_for::<f64>(sparse.len() * column_count)?;
    let mut product = vec![0.0; sparse.len() * column_count];
    product.par_chunks_mut(ROWS_PER_TASK * column_count).enumerate().try_for_each(|(task, rows)| {
        for (sums, row) in rows.chunks_mut(column_count).zip(task * ROWS_PER_TASK..) {
            for (column, value) in sparse.get_weighted_neighbors(row) {
                let value = value * get_factor(row, column as usize);
                let terms = &dense[column as usize * column_count..][..column_count];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += value * term);
            }
        }
        context.check_limits()
    })?;
    Ok(Matrix::from_shape_vec((sparse.len(), column_count), product).expect("the length matches the shape"))
}
