//! Incremental row updates for a changed graph: SIRD for one edge, BIRD for several.
//!
//! M = D - αS changes only among the touched vertices U, and G' - G = -G'[:, U] ΔM G[U, :] exactly. An edge also
//! changes two degrees, which ΔM includes. So a few solved rows update every stored entry without widening its bounds.

use itertools::{Itertools, izip};
use ndarray::Array1;
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use super::diffusion::{ApproximateRow, Diffusion};

/// Each touched vertex costs two whole rows. Beyond this many, recomputing from scratch is faster.
const MAX_TOUCHED_VERTICES: usize = 32;

/// The contribution of one touched vertex u to the change.
struct UpdateTerm {
    vertex: usize,
    /// G'[:, u] and its error.
    new_column: (Array1<f64>, f64),
    /// ΔM[u, :] G and its error.
    delta_row: (Array1<f64>, f64),
    /// The maximum magnitude in `delta_row`, and the same times √d among the untouched vertices.
    max_magnitudes: [f64; 2],
}

/// Updates `rows` from `old_diffusion` to `new_diffusion`. Returns false, and changes nothing, if too many vertices are
/// touched.
pub(crate) fn update_rows(
    context: &Context,
    [old_diffusion, new_diffusion]: [&Diffusion; 2],
    rows: &mut [ApproximateRow],
) -> Result<bool> {
    let touched_vertices = (0..rows.len())
        .filter(|&vertex| {
            old_diffusion.graph.get_weighted_neighbors(vertex).ne(new_diffusion.graph.get_weighted_neighbors(vertex))
        })
        .collect_vec();
    if touched_vertices.len() > MAX_TOUCHED_VERTICES {
        return Ok(false);
    }
    context.reserve_for::<f64>(3 * touched_vertices.len() * rows.len())?;
    let solve_touched_rows = |diffusion: &Diffusion| {
        touched_vertices.par_iter().map(|&vertex| diffusion.solve_row(context, vertex)).collect::<Result<Vec<_>>>()
    };
    let (old_rows, new_rows) = rayon::join(|| solve_touched_rows(old_diffusion), || solve_touched_rows(new_diffusion));
    let old_rows = old_rows?;
    let build_term = |(&vertex, new_column): (&usize, (Array1<f64>, f64))| {
        let mut delta_row = (Array1::zeros(rows.len()), 0.0);
        for (&other_vertex, (row, error)) in touched_vertices.iter().zip(&old_rows) {
            let change = get_system_entry(new_diffusion, vertex, other_vertex)
                - get_system_entry(old_diffusion, vertex, other_vertex);
            delta_row.0.scaled_add(change, row);
            delta_row.1 += change.abs() * error;
        }
        let mut max_magnitudes = [0.0_f64; 2];
        for (other_vertex, value, sqrt_degree) in izip!(0.., &delta_row.0, &new_diffusion.sqrt_degrees) {
            max_magnitudes[0] = max_magnitudes[0].max(value.abs());
            if touched_vertices.binary_search(&other_vertex).is_err() {
                max_magnitudes[1] = max_magnitudes[1].max((value.abs() + delta_row.1) * sqrt_degree);
            }
        }
        UpdateTerm { vertex, new_column, delta_row, max_magnitudes }
    };
    let terms = touched_vertices.iter().zip(new_rows?).map(build_term).collect_vec();
    rows.par_iter_mut().enumerate().try_for_each(|(vertex, row)| {
        update_row(vertex, row, &terms, &new_diffusion.sqrt_degrees);
        if vertex % 256 == 0 { context.check_limits() } else { Ok(()) }
    })?;
    Ok(true)
}

/// M(u, v).
fn get_system_entry(diffusion: &Diffusion, u: usize, v: usize) -> f64 {
    let weight = diffusion
        .graph
        .get_weighted_neighbors(u)
        .find(|&(other_vertex, _)| other_vertex as usize == v)
        .map_or(0.0, |(_, weight)| weight);
    (if u == v { diffusion.degrees[u] } else { 0.0 }) - diffusion.alpha * weight
}

fn update_row(vertex: usize, row: &mut ApproximateRow, terms: &[UpdateTerm], sqrt_degrees: &[f64]) {
    for UpdateTerm {
        new_column: (new_column, column_error),
        delta_row: (delta_row, delta_error),
        max_magnitudes,
        ..
    } in terms
    {
        let factor = new_column[vertex];
        row.entries.iter_mut().for_each(|(other_vertex, value)| *value -= factor * delta_row[*other_vertex as usize]);
        row.error += column_error * max_magnitudes[0] + (factor.abs() + column_error) * delta_error;
        row.unlisted_bound += (factor.abs() + column_error) * max_magnitudes[1];
    }
    // The entries of the touched vertices are known directly, and are listed if `unlisted_bound` no longer covers them.
    for &UpdateTerm { vertex: other_vertex, new_column: (ref new_column, error), .. } in terms {
        if (new_column[vertex] + error) * sqrt_degrees[other_vertex] > row.unlisted_bound
            && row.entries.iter().all(|entry| entry.0 != other_vertex as u32)
        {
            row.entries.push((other_vertex as u32, new_column[vertex]));
            row.error = row.error.max(error);
        }
    }
    row.is_final = false;
}
