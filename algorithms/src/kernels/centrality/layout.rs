//! A cache-friendly vertex order for kernels that propagate scores along every edge.

use oncilla_storage::{Context, Result, bail_invalid, counting_sort};

use crate::view::vertex_id_map::invert_permutation;
use crate::view::{Csr, ParallelCsr};

/// Rows are bucketed by length up to this limit.
const LENGTH_BUCKET_COUNT: usize = 128;

/// In-edges, renumbered so that the vertices which are read most often share cache lines.
pub(crate) struct PullLayout {
    /// The original index of each renumbered vertex.
    pub(super) order: Vec<u32>,
    /// Weights are fractions of their source's total out-weight.
    pub(super) incoming: Csr,
    pub(super) out_degrees: Vec<u32>,
}

impl PullLayout {
    pub(crate) fn new(context: &Context, incoming: &Csr) -> Result<Self> {
        if incoming.has_negative_weight() {
            bail_invalid!("PageRank cannot use a negative weight.");
        }
        let (mut degrees, mut out_weights) = (vec![0_u32; incoming.len()], vec![0.0; incoming.len()]);
        incoming.targets.iter().for_each(|&source| degrees[source as usize] += 1);
        for (&source, weight) in incoming.targets.iter().zip(incoming.weights.iter().flatten()) {
            out_weights[source as usize] += weight;
        }
        // Among vertices that are read about equally often, rows of equal length are adjacent, so that the branch
        // at the end of a row is predicted.
        let get_bucket = |&v: &u32| {
            degrees[v as usize].leading_zeros() as usize * LENGTH_BUCKET_COUNT
                + incoming.get_neighbors(v as usize).len().min(LENGTH_BUCKET_COUNT - 1)
        };
        let (order, _) = counting_sort(0..incoming.len() as u32, 33 * LENGTH_BUCKET_COUNT, get_bucket);
        let new_indices = invert_permutation(&order);
        let is_weighted = incoming.weights.is_some();
        let get_degree = |row: usize| incoming.get_neighbors(order[row] as usize).len();
        let incoming =
            Csr::from_rows(context, order.len(), is_weighted, get_degree, |row, sources, weight_fractions| {
                for (entry, (source, weight)) in incoming.get_weighted_neighbors(order[row] as usize).enumerate() {
                    sources[entry] = new_indices[source as usize];
                    if is_weighted && weight > 0.0 {
                        weight_fractions[entry] = weight / out_weights[source as usize];
                    }
                }
            })?;
        Ok(Self { out_degrees: order.iter().map(|&vertex| degrees[vertex as usize]).collect(), order, incoming })
    }

    /// Permutes `values` from the renumbered order back to the original order.
    pub(super) fn restore_order<T: Copy + Default>(&self, values: Vec<T>) -> Vec<T> {
        let mut restored_values = vec![T::default(); values.len()];
        self.order.iter().zip(values).for_each(|(&vertex, value)| restored_values[vertex as usize] = value);
        restored_values
    }
}
