//! Random graphs. None has a self-loop or the same arc twice.

use std::collections::VecDeque;

use foldhash::HashSet;
use itertools::Itertools;
use oncilla_storage::{Context, ErrorKind, Result, bail_invalid};

use crate::random::{Rng, iter_cumulative_sums, sample_weighted_index};

/// The memory of an arc and of its hash table entry.
type ArcMemory = [u64; 4];
const DRAWS_PER_CHECK: usize = 1 << 12;
/// Sampling fails after this many draws per requested arc.
const MAX_DRAWS_PER_ARC: usize = 100;
/// A sampled Forest Fire graph with more than this many edges per vertex is discarded and resampled.
const SAMPLED_EDGES_PER_VERTEX: usize = 30;

/// A kind of random graph, with its parameters.
#[derive(Clone, Copy, Debug)]
pub enum Generator {
    /// Leskovec, Kleinberg and Faloutsos, 2005: a new vertex links to a random older vertex, and to each vertex that a
    /// random traversal ("burning") from there visits.
    ForestFire {
        /// The probability, below 1, that burning spreads from a vertex to one more of its out-neighbors.
        forward_probability: f64,
        /// The same for its in-neighbors.
        backward_probability: f64,
        /// More arcs than this are an error.
        max_edge_count: usize,
    },
    /// Barabási and Albert, 1999: a new vertex links to older vertices, sampled in proportion to their degrees.
    BarabasiAlbert {
        /// The number of arcs of each new vertex; at least 1.
        edges_per_vertex: usize,
    },
    /// Erdős and Rényi, 1959: all sets of this many arcs are equally likely.
    ErdosRenyi {
        /// The number of arcs.
        edge_count: usize,
    },
    /// Chakrabarti, Zhan and Faloutsos, 2004: an arc descends into quadrants of the adjacency matrix.
    Rmat {
        /// The number of arcs.
        edge_count: usize,
        /// The probabilities of the first three quadrants.
        probabilities: [f64; 3],
    },
    /// Watts and Strogatz, 1998: a ring lattice in which some edges are rewired to a random endpoint.
    SmallWorld {
        /// The number of neighbors on each side.
        edges_per_vertex: usize,
        /// The probability that an edge is rewired.
        rewiring_probability: f64,
    },
}

impl Generator {
    /// The arcs of a graph on `vertex_count` vertices, at least 2. Fails if the parameters cannot be satisfied.
    pub fn generate_arcs(self, context: &Context, vertex_count: u32, rng: &mut Rng) -> Result<Vec<(u32, u32)>> {
        match self {
            Self::ForestFire { forward_probability, backward_probability, max_edge_count } => generate_forest_fire(
                context,
                vertex_count,
                [forward_probability, backward_probability],
                max_edge_count,
                rng,
            ),
            Self::BarabasiAlbert { edges_per_vertex } => {
                generate_barabasi_albert(context, vertex_count, edges_per_vertex, rng)
            }
            Self::ErdosRenyi { edge_count } => {
                sample_distinct_arcs(context, vertex_count, edge_count, || sample_pair(vertex_count, rng))
            }
            Self::Rmat { edge_count, probabilities: [a, b, c] } => {
                let cumulative_probabilities =
                    iter_cumulative_sums([a, b, c, 1.0 - a - b - c].into_iter()).collect_vec();
                sample_distinct_arcs(context, vertex_count, edge_count, || {
                    sample_rmat_arc(vertex_count, &cumulative_probabilities, rng)
                })
            }
            Self::SmallWorld { edges_per_vertex, rewiring_probability } => {
                generate_small_world(context, vertex_count, edges_per_vertex, rewiring_probability, rng)
            }
        }
    }
}

fn sample_pair(vertex_count: u32, rng: &mut Rng) -> (u32, u32) {
    (rng.u32(..vertex_count), rng.u32(..vertex_count))
}

fn normalize_pair((u, v): (u32, u32)) -> (u32, u32) {
    (u.min(v), u.max(v))
}

fn generate_forest_fire(
    context: &Context,
    vertex_count: u32,
    probabilities: [f64; 2],
    max_edge_count: usize,
    rng: &mut Rng,
) -> Result<Vec<(u32, u32)>> {
    context.reserve_for::<[Vec<u32>; 3]>(vertex_count as usize)?;
    let mut adjacency = [(); 2].map(|()| vec![Vec::<u32>::new(); vertex_count as usize]);
    let (mut arcs, mut visited_by, mut candidates) = (Vec::new(), vec![0; vertex_count as usize], Vec::new());
    for new_vertex in 1..vertex_count {
        context.check_limits()?;
        let (first_arc, mut queue) = (arcs.len(), VecDeque::from([rng.u32(..new_vertex)]));
        visited_by[queue[0] as usize] = new_vertex;
        while let Some(vertex) = queue.pop_front() {
            arcs.push((new_vertex, vertex));
            for (adjacency, probability) in adjacency.iter().zip(probabilities) {
                let spread_count = std::iter::repeat_with(|| rng.f64()).take_while(|&draw| draw < probability).count();
                candidates.clear();
                candidates.extend(
                    adjacency[vertex as usize]
                        .iter()
                        .filter(|_| spread_count > 0)
                        .filter(|&&v| visited_by[v as usize] != new_vertex),
                );
                for _ in 0..spread_count.min(candidates.len()) {
                    let neighbor: u32 = candidates.swap_remove(rng.usize(..candidates.len()));
                    visited_by[neighbor as usize] = new_vertex;
                    queue.push_back(neighbor);
                }
            }
        }
        if arcs.len() > max_edge_count {
            bail_invalid!(
                "The forest fire graph exceeded {max_edge_count} edges. Lower forward or backward, or raise edges."
            );
        }
        for &(_, old_vertex) in &arcs[first_arc..] {
            adjacency[0][new_vertex as usize].push(old_vertex);
            adjacency[1][old_vertex as usize].push(new_vertex);
        }
    }
    Ok(arcs)
}

fn generate_barabasi_albert(
    context: &Context,
    vertex_count: u32,
    edges_per_vertex: usize,
    rng: &mut Rng,
) -> Result<Vec<(u32, u32)>> {
    if edges_per_vertex >= vertex_count as usize {
        bail_invalid!("{edges_per_vertex} links need more than {vertex_count} vertices.");
    }
    context.reserve_for::<(u32, u32)>(vertex_count as usize * edges_per_vertex)?;
    let mut arcs = (0..edges_per_vertex as u32).map(|old_vertex| (edges_per_vertex as u32, old_vertex)).collect_vec();
    let mut selected_by = vec![0; vertex_count as usize];
    for new_vertex in edges_per_vertex as u32 + 1..vertex_count {
        let previous_arc_count = arcs.len();
        if previous_arc_count % DRAWS_PER_CHECK < edges_per_vertex {
            context.check_limits()?;
        }
        while arcs.len() < previous_arc_count + edges_per_vertex {
            let old_vertex = <[u32; 2]>::from(arcs[rng.usize(..previous_arc_count)])[rng.usize(..2)];
            if std::mem::replace(&mut selected_by[old_vertex as usize], new_vertex) != new_vertex {
                arcs.push((new_vertex, old_vertex));
            }
        }
    }
    Ok(arcs)
}

fn sample_rmat_arc(vertex_count: u32, cumulative_probabilities: &[f64], rng: &mut Rng) -> (u32, u32) {
    let mut ranges = [0..vertex_count, 0..vertex_count];
    while ranges.iter().any(|range| range.len() > 1) {
        let quadrant = sample_weighted_index(rng, cumulative_probabilities);
        for (range, is_upper_half) in
            ranges.iter_mut().zip([quadrant >= 2, quadrant % 2 == 1]).filter(|(range, _)| range.len() > 1)
        {
            let middle = range.start.midpoint(range.end);
            *range = if is_upper_half { middle..range.end } else { range.start..middle };
        }
    }
    (ranges[0].start, ranges[1].start)
}

fn sample_distinct_arcs(
    context: &Context,
    vertex_count: u32,
    requested_count: usize,
    mut sample_arc: impl FnMut() -> (u32, u32),
) -> Result<Vec<(u32, u32)>> {
    if requested_count > vertex_count as usize * (vertex_count as usize - 1) {
        bail_invalid!("A graph of {vertex_count} vertices cannot have {requested_count} distinct edges.");
    }
    context.reserve_for::<ArcMemory>(requested_count)?;
    let (mut arcs, mut distinct_arcs) = (Vec::with_capacity(requested_count), create_pair_set(requested_count));
    for draw_count in 0..=requested_count * MAX_DRAWS_PER_ARC {
        if arcs.len() == requested_count {
            return Ok(arcs);
        }
        if draw_count % DRAWS_PER_CHECK == 0 {
            context.check_limits()?;
        }
        arcs.extend(Some(sample_arc()).filter(|&(u, v)| u != v && distinct_arcs.insert((u, v))));
    }
    bail_invalid!("Too many sampled edges are duplicates. Lower edges, or make a, b and c more uniform.")
}

/// Preallocated, because resizing a large table could not be canceled.
fn create_pair_set(capacity: usize) -> HashSet<(u32, u32)> {
    HashSet::with_capacity_and_hasher(capacity, Default::default())
}

/// Undirected edges that can be moved to non-adjacent pairs.
struct RewirableGraph {
    edges: Vec<(u32, u32)>,
    occupied_pairs: HashSet<(u32, u32)>,
}

impl RewirableGraph {
    fn new(context: &Context, edges: Vec<(u32, u32)>) -> Result<Self> {
        context.reserve_for::<ArcMemory>(edges.len())?;
        let mut occupied_pairs = create_pair_set(edges.len());
        for edges in edges.chunks(DRAWS_PER_CHECK) {
            context.check_limits()?;
            occupied_pairs.extend(edges.iter().copied().map(normalize_pair));
        }
        Ok(Self { edges, occupied_pairs })
    }

    /// Moves `edge` to `pair`, unless that is a self-loop or already an edge. Returns whether it did.
    fn try_move_edge(&mut self, edge: usize, pair: (u32, u32)) -> bool {
        pair.0 != pair.1
            && self.occupied_pairs.insert(normalize_pair(pair))
            && self.occupied_pairs.remove(&normalize_pair(std::mem::replace(&mut self.edges[edge], pair)))
    }
}

fn generate_small_world(
    context: &Context,
    vertex_count: u32,
    edges_per_vertex: usize,
    probability: f64,
    rng: &mut Rng,
) -> Result<Vec<(u32, u32)>> {
    if 2 * edges_per_vertex >= vertex_count as usize {
        bail_invalid!("{edges_per_vertex} links on each side need more than {} vertices.", 2 * edges_per_vertex);
    }
    context.reserve_for::<(u32, u32)>(vertex_count as usize * edges_per_vertex)?;
    let ring = (0..vertex_count)
        .cartesian_product(1..=edges_per_vertex as u32)
        .map(|(u, step)| (u, (u + step) % vertex_count));
    let mut graph = RewirableGraph::new(context, ring.collect())?;
    for edge in 0..graph.edges.len() {
        if rng.f64() < probability {
            context.check_limits()?;
            let source = graph.edges[edge].0;
            // An endpoint that is adjacent to nearly every vertex keeps its edge.
            (0..MAX_DRAWS_PER_ARC).find(|_| graph.try_move_edge(edge, (source, rng.u32(..vertex_count))));
        }
    }
    Ok(graph.edges)
}

/// Moves a random edge of a simple undirected graph to a random non-adjacent pair, `move_count` times.
/// Fails if the graph is empty or complete.
pub fn rewire_edges(
    context: &Context,
    vertex_count: u32,
    edges: Vec<(u32, u32)>,
    move_count: usize,
    rng: &mut Rng,
) -> Result<Vec<(u32, u32)>> {
    if edges.is_empty() || edges.len() == vertex_count as usize * (vertex_count as usize - 1) / 2 {
        bail_invalid!("Rewiring needs at least one edge and one pair of vertices without one.");
    }
    let (mut graph, mut moved_count, mut draw_count) = (RewirableGraph::new(context, edges)?, 0, 0);
    while moved_count < move_count {
        if draw_count % DRAWS_PER_CHECK == 0 {
            context.check_limits()?;
        }
        moved_count += usize::from(graph.try_move_edge(rng.usize(..graph.edges.len()), sample_pair(vertex_count, rng)));
        draw_count += 1;
    }
    Ok(graph.edges)
}

/// A class of graphs in the experiments of Bonner et al. (2016). Each graph draws its own parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphClass {
    /// Both probabilities below 0.5.
    ForestFire,
    /// 2 to 5 edges per vertex.
    BarabasiAlbert,
    /// From half as many arcs as vertices to twice as many.
    ErdosRenyi,
    /// One to two arcs per vertex, a below 0.3, and b and c below 0.1.
    Rmat,
    /// Three neighbors per side, with a rewiring probability below 0.5.
    SmallWorld,
    /// A Forest Fire after 100 to 10,000 moves.
    Rewired,
}

impl GraphClass {
    /// Samples a simple undirected graph on `vertex_count` vertices, at least 20, and removes the isolated ones.
    /// Returns the remaining vertex count and the edges.
    pub fn sample_graph(self, context: &Context, vertex_count: u32, rng: &mut Rng) -> Result<(usize, Vec<(u32, u32)>)> {
        let size = vertex_count as usize;
        let arcs = loop {
            let generator = match self {
                Self::ForestFire | Self::Rewired => Generator::ForestFire {
                    forward_probability: 0.5 * rng.f64(),
                    backward_probability: 0.5 * rng.f64(),
                    max_edge_count: size * SAMPLED_EDGES_PER_VERTEX.min(size / 4),
                },
                Self::BarabasiAlbert => Generator::BarabasiAlbert { edges_per_vertex: rng.usize(2..=5) },
                Self::ErdosRenyi => Generator::ErdosRenyi { edge_count: rng.usize(size / 2..2 * size) },
                Self::Rmat => Generator::Rmat {
                    edge_count: rng.usize(size..2 * size),
                    probabilities: [0.3, 0.1, 0.1].map(|bound| bound * rng.f64()),
                },
                Self::SmallWorld => {
                    Generator::SmallWorld { edges_per_vertex: 3, rewiring_probability: 0.5 * rng.f64() }
                }
            };
            match generator.generate_arcs(context, vertex_count, rng) {
                Err(error) if error.kind() == ErrorKind::Invalid => continue,
                arcs => break arcs?,
            }
        };
        let mut edges = arcs.into_iter().map(normalize_pair).sorted_unstable().dedup().collect_vec();
        if self == Self::Rewired {
            edges = rewire_edges(context, vertex_count, edges, rng.usize(100..=10_000), rng)?;
        }
        let (mut new_indices, mut non_isolated_count) = (vec![None; size], 0);
        for endpoint in edges.iter_mut().flat_map(|(u, v)| [u, v]) {
            *endpoint = *new_indices[*endpoint as usize].get_or_insert_with(|| {
                non_isolated_count += 1;
                non_isolated_count - 1
            });
        }
        Ok((non_isolated_count as usize, edges))
    }
}

#[cfg(test)]
mod tests {
    use super::Generator::*;
    use super::*;
    use crate::random::create_rng;
    use crate::testing::build_undirected_graph;

    const VERTEX_COUNT: usize = 8192;

    fn generate_arcs(generator: Generator) -> Vec<(u32, u32)> {
        let arcs = generator.generate_arcs(&Context::default(), VERTEX_COUNT as u32, &mut create_rng(1, 0)).unwrap();
        assert!(arcs.iter().all_unique() && arcs.iter().all(|&(u, v)| u != v && (u.max(v) as usize) < VERTEX_COUNT));
        arcs
    }

    fn compute_degree_fraction(arcs: &[(u32, u32)], degree: usize) -> f64 {
        let graph = build_undirected_graph(VERTEX_COUNT, arcs);
        (0..VERTEX_COUNT).filter(|&vertex| graph.get_neighbors(vertex).len() == degree).count() as f64
            / VERTEX_COUNT as f64
    }

    fn compute_clustering(arcs: &[(u32, u32)]) -> f64 {
        let graph = build_undirected_graph(VERTEX_COUNT, arcs);
        let wedges = (0..VERTEX_COUNT).flat_map(|vertex| graph.get_neighbors(vertex).iter().array_combinations());
        let closed_flags = wedges.map(|[&u, v]| graph.get_neighbors(u as usize).binary_search(v).is_ok()).collect_vec();
        closed_flags.iter().filter(|&&is_closed| is_closed).count() as f64 / closed_flags.len() as f64
    }

    #[test]
    fn erdos_renyi_degrees_are_poisson() {
        let arcs = generate_arcs(ErdosRenyi { edge_count: VERTEX_COUNT });
        for (degree, factorial) in [1.0, 1.0, 2.0, 6.0, 24.0].into_iter().enumerate() {
            let poisson = (-2.0_f64).exp() * 2_f64.powi(degree as i32) / factorial;
            assert!((compute_degree_fraction(&arcs, degree) - poisson).abs() < 0.015, "{degree}");
        }
        assert!(compute_clustering(&arcs) < 0.002);
    }

    #[test]
    fn barabasi_albert_degrees_follow_power_law() {
        let arcs = generate_arcs(BarabasiAlbert { edges_per_vertex: 3 });
        for degree in 3..9 {
            let expected_fraction = 24.0 / (degree * (degree + 1) * (degree + 2)) as f64;
            assert!((compute_degree_fraction(&arcs, degree) - expected_fraction).abs() < 0.015, "{degree}");
        }
    }

    #[test]
    fn small_world_clustering_decays_cubically() {
        for rewiring_probability in [0.0, 0.1, 0.4] {
            let arcs = generate_arcs(SmallWorld { edges_per_vertex: 3, rewiring_probability });
            assert!(arcs.iter().copied().map(normalize_pair).all_unique() && arcs.len() == 3 * VERTEX_COUNT);
            assert!(
                (compute_clustering(&arcs) - 0.6 * (1.0 - rewiring_probability).powi(3)).abs() < 0.02,
                "{rewiring_probability}"
            );
        }
    }

    #[test]
    fn rmat_quadrant_frequencies_match_probabilities() {
        let arcs = generate_arcs(Rmat { edge_count: 20_000, probabilities: [0.45, 0.25, 0.1] });
        let counts = arcs.iter().counts_by(|&(u, v)| 2 * (u >> 12) + (v >> 12));
        for (quadrant, probability) in (0..).zip([0.45, 0.25, 0.1, 0.2]) {
            assert!((counts[&quadrant] as f64 / 20_000.0 - probability).abs() < 0.01);
        }
    }

    #[test]
    fn forest_fire_yields_tree_at_zero_probability_and_fails_above_edge_limit() {
        let create_generator = |probability| ForestFire {
            forward_probability: probability,
            backward_probability: probability,
            max_edge_count: 10 * VERTEX_COUNT,
        };
        assert_eq!(generate_arcs(create_generator(0.0)).len(), VERTEX_COUNT - 1);
        assert!(compute_clustering(&generate_arcs(create_generator(0.3))) > 0.1);
        assert!(
            create_generator(0.9)
                .generate_arcs(&Context::default(), VERTEX_COUNT as u32, &mut create_rng(1, 0))
                .is_err()
        );
    }

    #[test]
    fn rewiring_leaves_expected_fraction_of_edges_unchanged() {
        let ring = generate_arcs(SmallWorld { edges_per_vertex: 1, rewiring_probability: 0.0 });
        let rewired_edges =
            rewire_edges(&Context::default(), VERTEX_COUNT as u32, ring.clone(), VERTEX_COUNT, &mut create_rng(2, 0))
                .unwrap();
        assert!(rewired_edges.iter().copied().map(normalize_pair).all_unique());
        let unchanged_count = ring.iter().zip(&rewired_edges).filter(|(a, b)| a == b).count();
        assert!((unchanged_count as f64 / VERTEX_COUNT as f64 - (-1.0_f64).exp()).abs() < 0.015);
    }
}
