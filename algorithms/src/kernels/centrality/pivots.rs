//! Pivot sampling, for graphs on which a search from every vertex is too slow (Brandes and Pich, 2007).

use crate::view::Csr;

/// A random sample of each component.
pub(crate) struct Pivots {
    /// The pivots, grouped by component.
    pub(crate) vertices: Vec<u32>,
    /// For each vertex: the size of its component, that component's pivot count, and whether it is a pivot.
    sampling_info: Vec<(u32, u32, bool)>,
}

impl Pivots {
    /// Samples `sample_size` vertices of each component larger than `max_exact_size`, and all vertices of the others.
    /// `order` lists the vertices, and `components` labels them.
    pub(crate) fn new(components: &[u32], order: &[u32], [sample_size, max_exact_size]: [usize; 2], seed: u64) -> Self {
        let labels: Vec<u32> = order.iter().map(|&vertex| components[vertex as usize]).collect();
        let (members, mut rng) = (Csr::from_labels(&labels, labels.len()), fastrand::Rng::with_seed(seed));
        let (mut vertices, mut sampling_info) = (Vec::new(), vec![(0, 0, false); order.len()]);
        for component in 0..members.len() {
            let mut component_vertices: Vec<u32> =
                members.get_neighbors(component).iter().map(|&index| order[index as usize]).collect();
            let pivot_count = if component_vertices.len() > max_exact_size {
                sample_size.min(component_vertices.len())
            } else {
                component_vertices.len()
            };
            if pivot_count < component_vertices.len() {
                rng.shuffle(&mut component_vertices);
            }
            for (index, &vertex) in component_vertices.iter().enumerate() {
                sampling_info[vertex as usize] =
                    (component_vertices.len() as u32, pivot_count as u32, index < pivot_count);
            }
            vertices.extend(component_vertices[..pivot_count].iter().filter(|_| component_vertices.len() > 1));
        }
        Self { vertices, sampling_info }
    }

    /// The factor that extrapolates a sum over the pivots other than `vertex` to all other vertices.
    pub(crate) fn get_scale_excluding(&self, vertex: usize) -> f64 {
        let (component_size, pivot_count, is_pivot) = self.sampling_info[vertex];
        f64::from(component_size - 1) / f64::from((pivot_count - u32::from(is_pivot)).max(1))
    }

    /// The factor that extrapolates a sum over the pivots in the component of `vertex` to the whole component.
    pub(crate) fn get_component_scale(&self, vertex: usize) -> f64 {
        let (component_size, pivot_count, _) = self.sampling_info[vertex];
        f64::from(component_size) / f64::from(pivot_count)
    }

    /// The number of entries of `graph` that full searches from all pivots read.
    pub(crate) fn estimate_work(&self, graph: &Csr) -> f64 {
        self.sampling_info.iter().enumerate().map(|(row, info)| f64::from(info.1) * graph.get_degree(row) as f64).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pivots_sample_only_large_components() {
        let components: Vec<u32> = (0..100).map(|vertex| if vertex < 95 { 0 } else { 95 }).collect();
        let pivots = Pivots::new(&components, &(0..100).collect::<Vec<_>>(), [2, 5], 1);
        assert_eq!(pivots.vertices[2..], [95, 96, 97, 98, 99]);
        assert_eq!(
            [pivots.get_scale_excluding(pivots.vertices[0] as usize), pivots.get_component_scale(0)],
            [94.0, 47.5]
        );
        assert_eq!([pivots.get_scale_excluding(99), pivots.get_component_scale(99)], [1.0, 1.0]);
    }
}
