//! Spectral methods for directed graphs, and the cuts that they find.
//!
//! Graphs here have no self-loop, no isolated vertex, and positive weights. The degree d counts both directions.

mod chung;
mod cut;
mod nonlinear;

pub use chung::compute_chung_spectrum;
pub use cut::{Conductance, compute_conductance};
use itertools::Itertools;
use ndarray::Array1;
pub use nonlinear::{NonlinearOptions, compute_nonlinear_spectrum};
use oncilla_storage::Csr;

type Vector = Array1<f64>;

/// The result of a spectral method.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectrum {
    /// The eigenvalue of each coordinate, starting at the second.
    pub eigenvalues: Vec<f64>,
    /// The value of each vertex, for each coordinate.
    pub coordinates: Vec<Vec<f64>>,
    /// The vertices by their first coordinate, ascending, so that most arcs point forward.
    pub ordering: Vec<u32>,
    /// The fraction of the total arc weight that points forward in `ordering`.
    pub forward_fraction: f64,
    /// The side of the best sweep cut with the smaller outgoing weight, sorted.
    pub cut: Vec<u32>,
    /// The conductance of that cut.
    pub conductance: f64,
    /// Whether the iteration converged before its limit.
    pub is_converged: bool,
}

impl Spectrum {
    fn new(
        graph: &Csr,
        eigenpairs: Vec<(f64, Vector)>,
        (conductance, cut): (f64, Vec<u32>),
        is_converged: bool,
    ) -> Self {
        let (ordering, forward_fraction) =
            (sort_indices(&eigenpairs[0].1), compute_forward_fraction(graph, &eigenpairs[0].1));
        let (eigenvalues, coordinates) = eigenpairs.into_iter().map(|(value, vector)| (value, vector.to_vec())).unzip();
        Self { eigenvalues, coordinates, ordering, forward_fraction, cut, conductance, is_converged }
    }
}

fn compute_degrees(graph: &Csr) -> Vector {
    let mut degrees = Vector::zeros(graph.len());
    for (u, v, weight) in graph.weighted_entries() {
        degrees[u as usize] += weight;
        degrees[v as usize] += weight;
    }
    degrees
}

fn sort_indices(values: &Vector) -> Vec<u32> {
    (0..values.len() as u32).sorted_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize])).collect()
}

fn compute_forward_fraction(graph: &Csr, values: &Vector) -> f64 {
    let forward_arcs = graph.weighted_entries().filter(|&(u, v, _)| (values[u as usize], u) < (values[v as usize], v));
    forward_arcs.map(|arc| arc.2).sum::<f64>() / graph.weighted_entries().map(|arc| arc.2).sum::<f64>()
}

/// Removes from `vector` its components along the orthonormal `basis`.
fn orthogonalize_vector(vector: &mut Vector, basis: &[Vector]) {
    for basis_vector in basis {
        let projection = basis_vector.dot(vector);
        vector.scaled_add(-projection, basis_vector);
    }
}

/// Scales `vector` to unit norm, and returns its previous norm.
fn normalize_vector(vector: &mut Vector) -> f64 {
    let norm = vector.dot(vector).sqrt();
    *vector /= norm.max(f64::MIN_POSITIVE);
    norm
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use oncilla_storage::Context;

    use super::*;
    use crate::random::create_rng;
    use crate::testing::{assert_thread_count_invariant, build_directed_graph, build_undirected_graph};

    const OPTIONS: NonlinearOptions<'_> = NonlinearOptions {
        initial_vector: None,
        dimension: 1,
        start_count: 8,
        max_steps: 2000,
        step_size: 0.5,
        seed: 0,
    };

    fn create_ring(vertex_count: u32) -> Vec<(u32, u32)> {
        (0..vertex_count).map(|u| (u, (u + 1) % vertex_count)).collect()
    }

    #[test]
    fn ring_and_path_spectra_match_closed_forms() {
        let context = Context::default();
        let get_second_eigenvalue =
            |graph: &Csr| compute_nonlinear_spectrum(&context, graph, &OPTIONS).unwrap().eigenvalues[0];
        assert!(
            (get_second_eigenvalue(&build_directed_graph(9, &create_ring(9))) - (1.0 - (PI / 9.0).cos())).abs() < 1e-7
        );
        assert!(
            (get_second_eigenvalue(&build_undirected_graph(9, &create_ring(9))) - (1.0 - (2.0 * PI / 9.0).cos()) / 2.0)
                .abs()
                < 1e-7
        );
        let path_spectrum =
            compute_nonlinear_spectrum(&context, &build_directed_graph(6, &create_ring(6)[..5]), &OPTIONS).unwrap();
        assert!(path_spectrum.eigenvalues[0] < 1e-12 && path_spectrum.conductance == 0.0);
        let spectrum = compute_chung_spectrum(&context, &build_directed_graph(9, &create_ring(9)), 0.0, 2, 0).unwrap();
        assert!(spectrum.eigenvalues.iter().all(|value| (value - (1.0 - (2.0 * PI / 9.0).cos())).abs() < 1e-9));
    }

    #[test]
    fn cheeger_bounds_hold_for_brute_force_conductance() {
        let (context, mut rng) = (Context::default(), create_rng(5, 0));
        for case in 0..25 {
            let vertex_count = rng.u32(4..9);
            let extra_arcs =
                (0..case).map(|_| (rng.u32(..vertex_count), rng.u32(..vertex_count))).filter(|(u, v)| u != v);
            let graph = build_directed_graph(
                vertex_count as usize,
                &create_ring(vertex_count).into_iter().chain(extra_arcs).collect_vec(),
            );
            let get_set_conductance = |is_member: &dyn Fn(u32) -> bool| {
                compute_conductance(&graph, &(0..vertex_count).map(is_member).collect_vec())
            };
            let conductances = (1..(1 << vertex_count) - 1)
                .map(|mask| get_set_conductance(&|vertex| mask >> vertex & 1 == 1).unwrap().outgoing);
            let min_conductance = conductances.fold(f64::MAX, f64::min);
            let spectrum = assert_thread_count_invariant(|| {
                compute_nonlinear_spectrum(&context, &graph, &NonlinearOptions { max_steps: 300, ..OPTIONS }).unwrap()
            });
            let eigenvalue = spectrum.eigenvalues[0];
            assert!(
                eigenvalue / 2.0 <= min_conductance && min_conductance <= spectrum.conductance + 1e-12,
                "case {case}"
            );
            assert!(spectrum.conductance <= 2.0 * eigenvalue.sqrt(), "case {case}");
            assert!(
                (get_set_conductance(&|vertex| spectrum.cut.contains(&vertex)).unwrap().outgoing
                    - spectrum.conductance)
                    .abs()
                    < 1e-12
            );
        }
    }
}
