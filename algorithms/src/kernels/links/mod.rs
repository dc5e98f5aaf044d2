//! Link prediction scores for pairs of vertices of a simple undirected graph.

pub(crate) mod evaluation;
pub(crate) mod existing;
pub(crate) mod missing;

use crate::view::Csr;

/// A score for a pair u, v. Below, w runs over their c common neighbors, and d is a degree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LinkMethod {
    /// c.
    CommonNeighbors,
    /// c / (d(u) + d(v) - c).
    Jaccard,
    /// Σ 1 / ln d(w) (Adamic and Adar, 2003).
    AdamicAdar,
    /// Σ 1 / d(w) (Zhou, Lü and Zhang, 2009).
    ResourceAllocation,
    /// d(u) d(v).
    PreferentialAttachment,
    /// The number of simple paths u - x - y - v.
    Paths3,
    /// Σ 1 / √(d(x) d(y)) over those paths (Kovács et al., 2019).
    L3,
}

pub(crate) const LINK_METHODS: [(&str, LinkMethod); 7] = [
    ("common", LinkMethod::CommonNeighbors),
    ("jaccard", LinkMethod::Jaccard),
    ("adamic_adar", LinkMethod::AdamicAdar),
    ("resource_allocation", LinkMethod::ResourceAllocation),
    ("preferential", LinkMethod::PreferentialAttachment),
    ("paths3", LinkMethod::Paths3),
    ("l3", LinkMethod::L3),
];

impl LinkMethod {
    /// The weight of each vertex as an intermediate vertex of a path.
    fn compute_intermediate_weights(self, graph: &Csr) -> Vec<f64> {
        let get_weight = |degree: f64| match self {
            _ if degree < 2.0 => 0.0,
            Self::AdamicAdar => degree.ln().recip(),
            Self::ResourceAllocation => degree.recip(),
            Self::L3 => degree.sqrt().recip(),
            _ => 1.0,
        };
        (0..graph.len()).map(|row| get_weight(graph.get_degree(row) as f64)).collect()
    }

    pub(crate) fn uses_three_hops(self) -> bool {
        matches!(self, Self::Paths3 | Self::L3)
    }

    /// The score from the sum over paths and the degrees of the two endpoints.
    #[inline]
    fn finalize_score(self, sum: f64, [source_degree, target_degree]: [usize; 2]) -> f64 {
        match self {
            Self::Jaccard if sum > 0.0 => sum / ((source_degree + target_degree) as f64 - sum),
            Self::PreferentialAttachment => source_degree as f64 * target_degree as f64,
            // Rounding makes sums of the same terms equal, whatever their order.
            _ => (sum * 1e9 + 0.5).floor() / 1e9,
        }
    }

    /// The score of `u` and `v` by its definition, as if no edge joined them.
    #[cfg(test)]
    fn compute_reference_score(self, graph: &Csr, u: usize, v: usize) -> f64 {
        use crate::testing::has_edge;
        let iter_neighbors = |endpoint: usize| {
            graph.get_neighbors(endpoint).iter().map(|&w| w as usize).filter(move |&w| w != u && w != v)
        };
        let get_degree = |w: usize| graph.get_degree(w) as f64;
        let iter_common_neighbors = || iter_neighbors(u).filter(|&w| has_edge(graph, w, v));
        let iter_paths =
            || itertools::iproduct!(iter_neighbors(u), iter_neighbors(v)).filter(|&(x, y)| has_edge(graph, x, y));
        let (c, du, dv) = (
            iter_common_neighbors().count() as f64,
            iter_neighbors(u).count() as f64,
            iter_neighbors(v).count() as f64,
        );
        match self {
            Self::CommonNeighbors => c,
            Self::Jaccard => c / (du + dv - c).max(1.0),
            Self::AdamicAdar => iter_common_neighbors().map(|w| 1.0 / get_degree(w).ln()).sum(),
            Self::ResourceAllocation => iter_common_neighbors().map(|w| 1.0 / get_degree(w)).sum(),
            Self::PreferentialAttachment => du * dv,
            Self::Paths3 => iter_paths().count() as f64,
            Self::L3 => iter_paths().map(|(x, y)| 1.0 / (get_degree(x) * get_degree(y)).sqrt()).sum(),
        }
    }
}
