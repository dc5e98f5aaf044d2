//! Rows of G = (D - αS)⁻¹, with error bounds. A(i, j) = √d(i) √d(j) G(i, j).
//!
//! If x solves (D - αS) x = e(i) with residual r, no entry of x has an error above max |r / d| / (1 - α).

use std::collections::VecDeque;

use itertools::{Itertools, izip};
use ndarray::Array1;
use oncilla_storage::{Context, Csr, Result};

/// The initial and the final bound on r / d, for weights of 1.
const MAX_TOLERANCE: f64 = 1e-4;
const MIN_TOLERANCE: f64 = 1e-15;
/// A push that has read the graph this many times is no longer local, and conjugate gradients are faster.
const MAX_PUSH_PASSES: usize = 8;
const VISITS_PER_CHECK: usize = 1 << 18;

/// A graph with the precomputed values needed to solve its rows.
#[derive(Debug)]
pub(crate) struct Diffusion {
    pub(super) graph: Csr,
    pub(super) alpha: f64,
    pub(super) degrees: Array1<f64>,
    pub(super) sqrt_degrees: Vec<f64>,
    max_sqrt_degree: f64,
    mean_weight: f64,
}

/// An approximation of one row of G.
#[derive(Clone, Debug, Default)]
pub(crate) struct ApproximateRow {
    /// The largest entries, each within `error` of its exact value.
    pub(super) entries: Vec<(u32, f64)>,
    pub(super) error: f64,
    /// A bound on √d(j) G(i, j) for every other j.
    pub(super) unlisted_bound: f64,
    /// The number of times it was solved, each time with a ten times smaller tolerance.
    pub(super) refinement_count: u8,
    /// Whether solving it again would not improve it.
    pub(super) is_final: bool,
}

/// Scratch memory for solving rows, which is all zeros between rows.
pub(crate) struct PushScratch {
    values: Vec<f64>,
    residuals: Vec<f64>,
}

impl Diffusion {
    pub(super) fn new(graph: Csr, alpha: f64) -> Self {
        let sums: Array1<f64> = (0..graph.len()).map(|vertex| graph.sum_row(vertex)).collect();
        let mean_weight = if graph.entry_count() == 0 { 1.0 } else { sums.sum() / graph.entry_count() as f64 };
        let degrees = sums.mapv_into(|sum| if sum > 0.0 { sum } else { 1.0 });
        let sqrt_degrees = degrees.iter().map(|degree| degree.sqrt()).collect_vec();
        Self {
            graph,
            alpha,
            degrees,
            max_sqrt_degree: sqrt_degrees.iter().copied().fold(0.0, f64::max),
            sqrt_degrees,
            mean_weight,
        }
    }

    pub(super) fn create_scratch(&self) -> PushScratch {
        PushScratch { values: vec![0.0; self.sqrt_degrees.len()], residuals: vec![0.0; self.sqrt_degrees.len()] }
    }

    /// Solves `row` with a smaller tolerance. Keeps its `min_entry_count` largest entries, and all for which A may
    /// reach `threshold`.
    pub(super) fn refine_row(
        &self,
        context: &Context,
        scratch: &mut PushScratch,
        (vertex, row): (usize, &mut ApproximateRow),
        min_entry_count: usize,
        threshold: f64,
    ) -> Result<()> {
        let tolerance = (MAX_TOLERANCE * 0.1_f64.powi(row.refinement_count.into())).max(MIN_TOLERANCE);
        let (mut entries, error, is_final) =
            match self.run_local_push(context, scratch, vertex, tolerance / self.mean_weight)? {
                Some((entries, error)) => (entries, error, tolerance == MIN_TOLERANCE),
                None => {
                    let (column, error) = self.solve_row(context, vertex)?;
                    ((0..).zip(column).collect(), error, true)
                }
            };
        let get_upper_bound =
            |&(column_index, value): &(u32, f64)| (value + error) * self.sqrt_degrees[column_index as usize];
        let entry_count = min_entry_count.max(
            entries.iter().filter(|entry| get_upper_bound(entry) * self.sqrt_degrees[vertex] >= threshold).count(),
        );
        let mut unlisted_bound = 2.0 * error * self.max_sqrt_degree;
        if entry_count < entries.len() {
            unlisted_bound = unlisted_bound.max(get_upper_bound(
                entries.select_nth_unstable_by(entry_count, |a, b| get_upper_bound(b).total_cmp(&get_upper_bound(a))).1,
            ));
            entries = entries[..entry_count].to_vec();
        }
        *row = ApproximateRow {
            entries,
            error,
            unlisted_bound,
            refinement_count: row.refinement_count.saturating_add(1),
            is_final,
        };
        Ok(())
    }

    /// The entries near `vertex` and their error; an omitted entry is below twice that. `None` if it is not local.
    fn run_local_push(
        &self,
        context: &Context,
        scratch: &mut PushScratch,
        vertex: usize,
        tolerance: f64,
    ) -> Result<Option<(RowEntries, f64)>> {
        let (PushScratch { values, residuals }, degrees) =
            (scratch, self.degrees.as_slice().expect("the array is contiguous"));
        let (mut queue, mut pushed_vertices) = (VecDeque::from([vertex as u32]), Vec::new());
        let (mut visit_count, max_visit_count) =
            (0, (MAX_PUSH_PASSES * self.graph.entry_count()).max(VISITS_PER_CHECK / 4));
        residuals[vertex] = 1.0;
        context.check_limits()?;
        while visit_count <= max_visit_count
            && let Some(current_vertex) = queue.pop_front()
        {
            let (increment, degree) = (
                std::mem::take(&mut residuals[current_vertex as usize]) / degrees[current_vertex as usize],
                self.graph.get_row_range(current_vertex as usize).len(),
            );
            if values[current_vertex as usize] == 0.0 {
                pushed_vertices.push(current_vertex);
            }
            values[current_vertex as usize] += increment;
            for (neighbor, weight) in self.graph.get_weighted_neighbors(current_vertex as usize) {
                let (old_residual, limit) = (residuals[neighbor as usize], tolerance * degrees[neighbor as usize]);
                let new_residual = old_residual + self.alpha * increment * weight;
                residuals[neighbor as usize] = new_residual;
                if old_residual <= limit && new_residual > limit {
                    queue.push_back(neighbor);
                }
            }
            if (visit_count + degree) / VISITS_PER_CHECK > visit_count / VISITS_PER_CHECK {
                context.check_limits()?;
            }
            visit_count += degree;
        }
        let reached_vertices = pushed_vertices.iter().flat_map(|&vertex| self.graph.get_neighbors(vertex as usize));
        reached_vertices.for_each(|&vertex| residuals[vertex as usize] = 0.0);
        // Residuals are never negative here, so the values are lower bounds.
        let error = tolerance / (1.0 - self.alpha) / 2.0;
        // Collected even if the push is abandoned, because taking the values also clears the scratch memory.
        let entries: RowEntries = pushed_vertices
            .into_iter()
            .map(|column_index| (column_index, std::mem::take(&mut values[column_index as usize]) + error))
            .collect();
        Ok(queue.is_empty().then_some((entries, error)))
    }

    /// A whole row and its error, by conjugate gradients with D as the preconditioner.
    pub(super) fn solve_row(&self, context: &Context, vertex: usize) -> Result<(Array1<f64>, f64)> {
        let [mut solution, mut residual, mut direction] =
            [(); 3].map(|()| Array1::<f64>::zeros(self.sqrt_degrees.len()));
        residual[vertex] = 1.0;
        let mut previous_norm = 1.0;
        loop {
            context.check_limits()?;
            let scaled_residual = &residual / &self.degrees;
            if scaled_residual.iter().all(|value| value.abs() <= MIN_TOLERANCE / self.mean_weight) {
                return Ok((solution, MIN_TOLERANCE / self.mean_weight / (1.0 - self.alpha)));
            }
            let residual_norm = scaled_residual.dot(&residual);
            direction =
                direction * (residual_norm / std::mem::replace(&mut previous_norm, residual_norm)) + scaled_residual;
            let direction_values = direction.as_slice().expect("the array is contiguous");
            let sum_neighbors = |row| {
                self.graph
                    .get_weighted_neighbors(row)
                    .map(|(neighbor, weight)| weight * direction_values[neighbor as usize])
                    .sum::<f64>()
            };
            let product: Array1<f64> = izip!(0..direction_values.len(), direction_values, &self.degrees)
                .map(|(row, component, degree)| degree * component - self.alpha * sum_neighbors(row))
                .collect();
            let step = residual_norm / product.dot(&direction);
            solution.scaled_add(step, &direction);
            residual.scaled_add(-step, &product);
        }
    }
}

type RowEntries = Vec<(u32, f64)>;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn abandoned_push_leaves_scratch_zeroed() {
        let (context, vertex_count) = (Context::default(), 40);
        let get_row = |source| (0..vertex_count).filter(move |&target| target != source).map(|target| (target, 1.0));
        let diffusion =
            Diffusion::new(Csr::from_weighted_rows(&context, (0..vertex_count).map(get_row)).unwrap(), 0.999);
        let mut scratch = diffusion.create_scratch();
        assert!(diffusion.run_local_push(&context, &mut scratch, 0, 1e-12).unwrap().is_none());
        assert!(scratch.values.iter().chain(&scratch.residuals).all(|&value| value == 0.0));
    }
}
