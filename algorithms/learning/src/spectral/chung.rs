//! The Laplacian of a random walk on a directed graph (Chung, 2005).
//!
//! L = I - (Π^½ P Π^-½ + Π^-½ Pᵀ Π^½) / 2, where P is the walk and Π holds its stationary distribution π. L is never
//! materialized: conjugate gradients minimize its Rayleigh quotient. Coordinates are eigenvectors divided by √π.

use oncilla_storage::{Context, Csr, Result, bail_invalid};

use super::cut::find_sweep_cut;
use super::{Spectrum, Vector, compute_forward_fraction, normalize_vector, orthogonalize_vector};
use crate::random::{create_rng, sample_symmetric_uniform};

const MAX_ITERATIONS: usize = 20_000;

struct TransitionMatrix<'a> {
    graph: &'a Csr,
    /// The probability of following an arc, per unit of its weight.
    arc_probabilities: Vector,
    /// The probability of teleporting to any one vertex.
    teleport_probabilities: Vector,
}

impl<'a> TransitionMatrix<'a> {
    fn new(graph: &'a Csr, teleport: f64) -> Self {
        let out_weights: Vector = (0..graph.len()).map(|vertex| graph.sum_row(vertex)).collect();
        let arc_probabilities =
            out_weights.mapv(|out_weight| if out_weight > 0.0 { (1.0 - teleport) / out_weight } else { 0.0 });
        let teleport_probabilities =
            out_weights.mapv(|out_weight| if out_weight > 0.0 { teleport } else { 1.0 } / graph.len() as f64);
        Self { graph, arc_probabilities, teleport_probabilities }
    }

    /// Pᵀ x.
    fn multiply_transposed(&self, x: &Vector) -> Vector {
        let (contributions, mut next_vector) =
            (x * &self.arc_probabilities, Vector::from_elem(x.len(), self.teleport_probabilities.dot(x)));
        self.graph
            .weighted_entries()
            .for_each(|(u, v, weight)| next_vector[v as usize] += weight * contributions[u as usize]);
        next_vector
    }

    /// P x.
    fn multiply_vector(&self, x: &Vector) -> Vector {
        let sum_row = |u| self.graph.get_weighted_neighbors(u).map(|(v, weight)| weight * x[v as usize]).sum();
        (0..x.len()).map(sum_row).collect::<Vector>() * &self.arc_probabilities + &self.teleport_probabilities * x.sum()
    }

    /// Uses the lazy walk, which has the same stationary distribution and cannot oscillate.
    fn compute_stationary_distribution(&self, context: &Context) -> Result<(Vector, bool)> {
        let mut distribution = Vector::from_elem(self.graph.len(), 1.0 / self.graph.len() as f64);
        for _ in 0..MAX_ITERATIONS {
            context.check_limits()?;
            let next_vector = (self.multiply_transposed(&distribution) + &distribution) / 2.0;
            if next_vector.iter().zip(&distribution).all(|(new, old)| (new - old).abs() <= 1e-12 * old) {
                return Ok((next_vector, true));
            }
            distribution = next_vector;
        }
        Ok((distribution, false))
    }
}

/// The smallest eigenvalue of the symmetric `operator` orthogonal to `basis`, its vector, and whether it converged.
fn find_smallest_eigenpair(
    context: &Context,
    operator: impl Fn(&Vector) -> Vector,
    mut x: Vector,
    basis: &[Vector],
) -> Result<(f64, Vector, bool)> {
    let (mut direction, mut previous_gradient) = (Vector::zeros(x.len()), Vector::ones(x.len()));
    let mut iteration = 0;
    loop {
        context.check_limits()?;
        orthogonalize_vector(&mut x, basis);
        normalize_vector(&mut x);
        let product = operator(&x);
        let value = product.dot(&x);
        let mut gradient = product - &x * value;
        orthogonalize_vector(&mut gradient, basis);
        let is_converged = gradient.dot(&gradient).sqrt() < 1e-9;
        if is_converged || iteration == MAX_ITERATIONS {
            return Ok((value, x, is_converged));
        }
        // Polak and Ribière's direction, then the exact minimum on the circle through it and x.
        direction = direction
            * (gradient.dot(&(&gradient - &previous_gradient)) / previous_gradient.dot(&previous_gradient)).max(0.0)
            - &gradient;
        orthogonalize_vector(&mut direction, std::slice::from_ref(&x));
        let norm = normalize_vector(&mut direction);
        let angle = (-2.0 * gradient.dot(&direction)).atan2(operator(&direction).dot(&direction) - value) / 2.0;
        let (sine, cosine) = angle.sin_cos();
        (x, direction) = (&x * cosine + &direction * sine, (&direction * cosine - &x * sine) * norm);
        (previous_gradient, iteration) = (gradient, iteration + 1);
    }
}

/// The first `dimension` coordinates. Unless the graph is strongly connected, `teleport` must be positive.
pub fn compute_chung_spectrum(
    context: &Context,
    graph: &Csr,
    teleport: f64,
    dimension: usize,
    seed: u64,
) -> Result<Spectrum> {
    context.reserve_for::<f64>(graph.len() * 2 * (dimension + 8))?;
    let transitions = TransitionMatrix::new(graph, teleport);
    let (distribution, mut is_converged) = transitions.compute_stationary_distribution(context)?;
    if distribution.iter().any(|&probability| probability < 1e-200) {
        bail_invalid!("The stationary probability of some vertex is nearly 0. Raise teleport.");
    }
    let sqrt_distribution = distribution.mapv_into(f64::sqrt);
    let apply_laplacian = |x: &Vector| {
        let (forward, backward) = rayon::join(
            || transitions.multiply_vector(&(x / &sqrt_distribution)),
            || transitions.multiply_transposed(&(x * &sqrt_distribution)),
        );
        x - (forward * &sqrt_distribution + backward / &sqrt_distribution) / 2.0
    };
    let (mut basis, mut eigenpairs, mut rng) = (vec![sqrt_distribution.clone()], Vec::new(), create_rng(seed, 0));
    for coordinate in 0..dimension {
        context.set_progress("descending", coordinate as f64 / dimension as f64);
        let initial_vector = Vector::from_shape_simple_fn(graph.len(), || sample_symmetric_uniform(&mut rng, 1.0));
        let (value, vector, is_pair_converged) =
            find_smallest_eigenpair(context, apply_laplacian, initial_vector, &basis)?;
        let values = &vector / &sqrt_distribution;
        eigenpairs.push((value, if compute_forward_fraction(graph, &values) < 0.5 { -values } else { values }));
        is_converged &= is_pair_converged;
        basis.push(vector);
    }
    let cut = find_sweep_cut(graph, &eigenpairs[0].1);
    Ok(Spectrum::new(graph, eigenpairs, cut, is_converged))
}
