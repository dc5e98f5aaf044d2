//! Cosine similarity, for kernels and for the query language's functions.

/// The cosine of two vectors, from their `dot_product` and their `squared_norms`. It is 0 if either norm is 0.
#[inline]
pub(crate) fn normalize_dot_product(dot_product: f64, squared_norms: [f64; 2]) -> f64 {
    let denominator = (squared_norms[0] * squared_norms[1]).sqrt();
    if denominator == 0.0 { 0.0 } else { dot_product / denominator }
}

/// The cosine similarity of the dense vectors `a` and `b`. It is 0 if either is the zero vector.
///
/// The shorter vector counts as padded with zeros.
pub fn compute_cosine_similarity(a: &[f64], b: &[f64]) -> f64 {
    let compute_dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    normalize_dot_product(compute_dot(a, b), [compute_dot(a, a), compute_dot(b, b)])
}
