//! The nonlinear Laplacian of a directed graph (Yoshida, 2016).
//!
//! With y = x / √d, only arcs with y(u) > y(v) count: the Rayleigh quotient is Σ w max(y(u) - y(v), 0)² over the arcs
//! u → v, for x of unit length. Euler steps of the heat equation descend to a local minimum that is orthogonal to √d,
//! so several starts are tried, and the result bounds the second eigenvalue from above.

use oncilla_storage::{Context, Csr, Result, bail_invalid};
use rayon::prelude::*;

use super::cut::find_sweep_cut;
use super::{Spectrum, Vector, compute_degrees, normalize_vector, orthogonalize_vector};
use crate::random::{create_rng, derive_seed, sample_symmetric_uniform};

/// The options of [`compute_nonlinear_spectrum`].
#[derive(Clone, Copy, Debug)]
pub struct NonlinearOptions<'a> {
    /// If set, the only initial vector of the first coordinate, as y.
    pub initial_vector: Option<&'a [f64]>,
    /// The number of coordinates to find; less than the vertex count.
    pub dimension: usize,
    /// The number of random initial vectors. Every second one is the negation of the previous one.
    pub start_count: usize,
    /// The maximum number of steps of a descent.
    pub max_steps: usize,
    /// The size of an Euler step.
    pub step_size: f64,
    /// The random seed of the initial vectors.
    pub seed: u64,
}

struct NonlinearLaplacian<'a> {
    graph: &'a Csr,
    /// 1 / √d.
    scales: Vector,
}

struct DescentResult {
    quotient: f64,
    vector: Vector,
    is_converged: bool,
}

impl NonlinearLaplacian<'_> {
    /// The Laplacian of `x`. Its product with `x` is the Rayleigh quotient.
    fn apply_to_vector(&self, x: &Vector) -> Vector {
        let (potentials, mut flows) = ((x * &self.scales).to_vec(), vec![0.0; x.len()]);
        for (u, potential) in potentials.iter().enumerate() {
            let mut outflow = 0.0;
            for (v, weight) in self.graph.get_weighted_neighbors(u) {
                let flow = weight * (potential - potentials[v as usize]).max(0.0);
                outflow += flow;
                flows[v as usize] -= flow;
            }
            flows[u] += outflow;
        }
        Vector::from(flows) * &self.scales
    }

    fn minimize_quotient(
        &self,
        context: &Context,
        mut x: Vector,
        basis: &[Vector],
        options: &NonlinearOptions<'_>,
    ) -> Result<DescentResult> {
        normalize_vector(&mut x);
        orthogonalize_vector(&mut x, basis);
        if normalize_vector(&mut x) < 1e-12 {
            bail_invalid!(
                "The initial vector is constant, so its gradient is zero. Use an attribute whose values \
                 differ."
            );
        }
        let mut is_converged = false;
        for _ in 0..options.max_steps {
            context.check_limits()?;
            let mut next_vector = self.apply_to_vector(&x) * -options.step_size + &x;
            orthogonalize_vector(&mut next_vector, basis);
            normalize_vector(&mut next_vector);
            let change = std::mem::replace(&mut x, next_vector) - &x;
            is_converged = change.dot(&change).sqrt() < 1e-9 * options.step_size;
            if is_converged {
                break;
            }
        }
        Ok(DescentResult { quotient: self.apply_to_vector(&x).dot(&x).max(0.0), vector: x, is_converged })
    }
}

/// Finds the minimum quotient over all starts for each coordinate, and the best sweep cut for the first.
/// Fails if the initial vector is constant.
pub fn compute_nonlinear_spectrum(context: &Context, graph: &Csr, options: &NonlinearOptions<'_>) -> Result<Spectrum> {
    context.reserve_for::<f64>(graph.len() * 2 * (options.start_count + options.dimension))?;
    let mut trivial_eigenvector = compute_degrees(graph).mapv_into(f64::sqrt);
    let operator = NonlinearLaplacian { graph, scales: trivial_eigenvector.mapv(f64::recip) };
    normalize_vector(&mut trivial_eigenvector);
    let (mut basis, mut eigenpairs, mut cuts, mut is_converged) =
        (vec![trivial_eigenvector], Vec::new(), Vec::new(), true);
    for coordinate in 0..options.dimension {
        context.set_progress("descending", coordinate as f64 / options.dimension as f64);
        let initial_vector = options.initial_vector.filter(|_| coordinate == 0);
        let run_descent = |start_index: usize| {
            let mut rng = create_rng(derive_seed(options.seed, coordinate as u64), start_index / 2);
            let x = match initial_vector {
                Some(y) => Vector::from(y.to_vec()) / &operator.scales,
                None => Vector::from_shape_simple_fn(graph.len(), || {
                    sample_symmetric_uniform(&mut rng, [1.0, -1.0][start_index % 2])
                }),
            };
            let descent = operator.minimize_quotient(context, x, &basis, options)?;
            let cut = (coordinate == 0).then(|| find_sweep_cut(graph, &(&descent.vector * &operator.scales)));
            Ok((descent, cut))
        };
        let (descents, sweep_cuts): (Vec<_>, Vec<_>) = (0..initial_vector.map_or(options.start_count, |_| 1))
            .into_par_iter()
            .map(run_descent)
            .collect::<Result<_>>()?;
        cuts.extend(sweep_cuts.into_iter().flatten());
        let best_descent =
            descents.into_iter().min_by(|a, b| a.quotient.total_cmp(&b.quotient)).expect("there is at least one start");
        eigenpairs.push((best_descent.quotient, &best_descent.vector * &operator.scales));
        is_converged &= best_descent.is_converged;
        basis.push(best_descent.vector);
    }
    let cut = cuts.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is at least one start");
    Ok(Spectrum::new(graph, eigenpairs, cut, is_converged))
}
