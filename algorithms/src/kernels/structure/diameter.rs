//! The longest shortest path of an undirected graph, exactly, by iFUB (Crescenzi et al., 2013).
//!
//! A few BFS sweeps find peripheral vertices and a center. Two vertices within i hops of it are at most 2i apart, so
//! only the outermost levels need their own searches. Each sweep also bounds every eccentricity from above (Takes and
//! Kosters, 2011), which rules out most of the vertices there.

use oncilla_storage::{Context, Result, bail_invalid};

use crate::kernels::community::weak_components::find_weak_components;
use crate::kernels::paths::multi_source_bfs::{MultiSourceBfs, compute_max_eccentricity_with_pool};
use crate::parallel::ScratchPool;
use crate::view::Csr;

const MAX_SWEEP_COUNT: usize = 4;
/// This many searches run as one multi-source BFS, and cost no more than further sweeps would.
const BFS_BATCH_SIZE: usize = if cfg!(test) { 2 } else { u128::BITS as usize };
/// The maximum number of entries that the searches from a component's outer levels may read, if run separately.
const MAX_WORK: f64 = 1e12;

/// The maximum diameter of any component, and whether the graph is connected.
pub(crate) fn compute_diameter(context: &Context, graph: &Csr) -> Result<(usize, bool)> {
    let components = find_weak_components(context, graph)?;
    let members = Csr::from_labels(&components, graph.len());
    let (lower_bounds, upper_bounds) = (vec![0; graph.len()], vec![usize::MAX; graph.len()]);
    let mut bounds = EccentricityBounds {
        context,
        graph,
        bfs: MultiSourceBfs::new(graph.len()),
        lower_bounds,
        upper_bounds,
        max_distance: 0,
    };
    let pool = ScratchPool::new(|| MultiSourceBfs::new(graph.len()));
    for component in (0..graph.len()).map(|representative| members.get_neighbors(representative)) {
        if component.len() <= bounds.max_distance + 1 {
            continue;
        }
        let levels = bounds.find_center_levels(component)?;
        let entry_count: usize = component.iter().map(|&vertex| graph.get_degree(vertex as usize)).sum();
        let search_count = bounds.iter_candidates(&levels).count();
        if search_count as f64 * entry_count as f64 > MAX_WORK {
            bail_invalid!(
                "The exact diameter needs {search_count} searches of {entry_count} steps, over {MAX_WORK:e} in total. \
                 Use estimate_diameter."
            );
        }
        for depth in (0..levels.len()).rev() {
            let is_candidate =
                |&vertex: &u32| (2 * depth).min(bounds.upper_bounds[vertex as usize]) > bounds.max_distance;
            let sources: Vec<u32> = levels[depth].iter().copied().filter(is_candidate).collect();
            bounds.max_distance =
                bounds.max_distance.max(compute_max_eccentricity_with_pool(context, &pool, graph, &sources)?);
        }
    }
    Ok((bounds.max_distance, components.iter().all(|&representative| representative == 0)))
}

struct EccentricityBounds<'a> {
    context: &'a Context,
    graph: &'a Csr,
    bfs: MultiSourceBfs<u8>,
    /// The maximum hop count from each vertex to the start of a sweep: a lower bound on its eccentricity.
    lower_bounds: Vec<usize>,
    /// An upper bound on each vertex's eccentricity.
    upper_bounds: Vec<usize>,
    max_distance: usize,
}

impl EccentricityBounds<'_> {
    /// The vertices at each depth from `start`.
    fn run_sweep(&mut self, start: u32) -> Result<Vec<Vec<u32>>> {
        let mut levels: Vec<Vec<u32>> = Vec::new();
        self.bfs.run_search(self.context, self.graph, &[start], usize::MAX, |_, level| {
            levels.push(level.iter().map(|&(vertex, _)| vertex).collect());
        })?;
        for (depth, level) in levels.iter().enumerate() {
            for vertex in level.iter().map(|&vertex| vertex as usize) {
                self.lower_bounds[vertex] = self.lower_bounds[vertex].max(depth);
                self.upper_bounds[vertex] = self.upper_bounds[vertex].min(depth + levels.len() - 1);
            }
        }
        self.max_distance = self.max_distance.max(levels.len() - 1);
        Ok(levels)
    }

    /// The vertices in the BFS `levels` of a center that may be an endpoint of a longer shortest path.
    fn iter_candidates(&self, levels: &[Vec<u32>]) -> impl Iterator<Item = u32> {
        let outer_vertices = levels.iter().skip(self.max_distance / 2 + 1).flatten().copied();
        outer_vertices.filter(|&vertex| self.upper_bounds[vertex as usize] > self.max_distance)
    }

    /// The levels around the most central vertex that the sweeps find.
    fn find_center_levels(&mut self, component: &[u32]) -> Result<Vec<Vec<u32>>> {
        let mut best_levels: Vec<Vec<u32>> = Vec::new();
        for _ in 0..MAX_SWEEP_COUNT {
            let get_centrality_key = |&vertex: &u32| {
                (self.lower_bounds[vertex as usize], usize::MAX - self.graph.get_degree(vertex as usize))
            };
            let levels = self.run_sweep(
                component.iter().copied().min_by_key(get_centrality_key).expect("a component has vertices"),
            )?;
            // The outermost vertex that is farthest from the starts of earlier sweeps tightens the bounds most.
            let outermost_vertices = levels[levels.len() - 1].iter().copied();
            let opposite_levels = self.run_sweep(
                outermost_vertices
                    .max_by_key(|&vertex| self.lower_bounds[vertex as usize])
                    .expect("a level has vertices"),
            )?;
            if best_levels.is_empty() || levels.len() < best_levels.len() {
                best_levels = levels;
            }
            if self.iter_candidates(&best_levels).nth(BFS_BATCH_SIZE).is_none() {
                break;
            }
            self.run_sweep(opposite_levels[opposite_levels.len() - 1][0])?;
        }
        Ok(best_levels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, compute_all_distances, generate_test_graphs};

    #[test]
    fn diameter_matches_floyd_warshall() {
        for graph in generate_test_graphs(60).map(|test_graph| test_graph.build_simple()) {
            let distances = compute_all_distances(&graph).concat();
            let max_distance = distances.iter().copied().filter(|hops| hops.is_finite()).fold(0.0, f64::max);
            let expected = (max_distance as usize, distances.iter().all(|hops| hops.is_finite()));
            assert_eq!(assert_thread_count_invariant(|context| compute_diameter(context, &graph)), expected);
        }
    }
}
