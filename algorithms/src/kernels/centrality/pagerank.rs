//! PageRank (Brin and Page, 1998), unnormalized.
//!
//! Each iteration computes x(v) = (1 - d) r(v) + d Σ x(u) w(u, v) / W(u) over the edges u → v from the previous
//! scores, where W(u) is the total out-weight of u. Scores start at r, which is 1 on the sources and 0 elsewhere.
//! A sink's score is not redistributed. Parallel edges and self-loops each count.
//!
//! ArticleRank (Li and Willett, 2009) starts at 0.15, and passes a / (a + outdeg(u)) of a score along each edge, where
//! a is the mean out-degree.

use itertools::izip;
use oncilla_storage::{Context, Result, bail_invalid};
use rayon::prelude::*;

use super::layout::PullLayout;
use crate::kernels::sparse_accumulator::SparseAccumulator;
use crate::parallel::{CancellationPoller, iterate_until_converged, split_by_offsets};
use crate::run_vectorized;
use crate::view::{Csr, ParallelCsr};

impl PullLayout {
    /// The factor that each score is multiplied by before it is propagated along an edge.
    fn compute_scales(&self, is_article_rank: bool) -> Vec<f32> {
        let mean_degree = self.incoming.targets.len() as f32 / self.order.len() as f32;
        let get_scale = |&degree: &u32| match degree {
            0 => 0.0,
            _ if is_article_rank => mean_degree / (mean_degree + degree as f32),
            _ if self.incoming.weights.is_some() => 1.0,
            _ => 1.0 / degree as f32,
        };
        self.out_degrees.iter().map(get_scale).collect()
    }

    /// Sums the incoming `contributions` of the rows from `first_row` on into `received`.
    fn pull_contributions(&self, first_row: usize, contributions: &[f32], received: &mut [f32]) {
        let get_contribution = |source: u32| contributions[source as usize];
        if self.incoming.weights.is_some() {
            let sum_row = |row| {
                self.incoming
                    .get_weighted_neighbors(row)
                    .map(|(source, fraction)| f64::from(get_contribution(source)) * fraction)
                    .sum::<f64>()
            };
            return received.iter_mut().zip(first_row..).for_each(|(received, row)| *received = sum_row(row) as f32);
        }
        for (received, row) in received.iter_mut().zip(first_row..) {
            let ((chunks, remainder), mut total) = (self.incoming.get_neighbors(row).as_chunks::<4>(), 0.0);
            // The short `f32` sums are independent of each other, and their rounding error is negligible.
            for &[a, b, c, d] in chunks {
                total += f64::from(
                    (get_contribution(a) + get_contribution(b)) + (get_contribution(c) + get_contribution(d)),
                );
            }
            *received = total as f32 + remainder.iter().copied().map(get_contribution).sum::<f32>();
        }
    }
}

pub(crate) struct PageRankOptions<'a> {
    pub(crate) damping: f64,
    /// Convergence threshold: iteration stops once no score changes by more than this.
    pub(crate) max_change: f64,
    pub(crate) max_iterations: usize,
    /// Sorted. `None` means every vertex.
    pub(crate) sources: Option<&'a [u32]>,
    /// Whether to run ArticleRank.
    pub(crate) is_article_rank: bool,
}

/// The scores, and whether they converged within `options.max_iterations`.
pub(crate) fn compute_pagerank(
    context: &Context,
    layout: &PullLayout,
    options: &PageRankOptions<'_>,
) -> Result<(Vec<f32>, bool)> {
    let is_source = |vertex: &u32| options.sources.is_none_or(|sources| sources.binary_search(vertex).is_ok());
    let restarts: Vec<bool> = layout.order.iter().map(is_source).collect();
    let (initial_score, scales) =
        (if options.is_article_rank { 0.15 } else { 1.0 }, layout.compute_scales(options.is_article_rank));
    let mut scores: Vec<f32> = restarts.iter().map(|&is_restart| initial_score * f32::from(is_restart)).collect();
    let mut contributions: Vec<f32> = scores.iter().zip(&scales).map(|(score, scale)| score * scale).collect();
    let mut next_contributions = contributions.clone();
    let tasks = layout.incoming.split_into_tasks();
    let is_converged = iterate_until_converged(options.max_iterations, tasks.len(), |iteration| {
        context.set_progress("ranking", iteration as f64 / options.max_iterations as f64);
        let [score_slices, contribution_slices] = [&mut scores, &mut next_contributions]
            .map(|buffer| split_by_offsets(buffer, tasks.iter().map(|rows| rows.end)));
        let changes =
            (&tasks, score_slices, contribution_slices).into_par_iter().map(|(rows, scores, next_contributions)| {
                // Rows that receive nothing are final once both buffers have been written.
                if iteration > 1 && layout.incoming.offsets[rows.start] == layout.incoming.offsets[rows.end] {
                    return Ok(0.0);
                }
                layout.pull_contributions(rows.start, &contributions, next_contributions);
                let change = update_scores(
                    scores,
                    next_contributions,
                    &restarts[rows.clone()],
                    &scales[rows.clone()],
                    options.damping,
                );
                context.check_limits().map(|()| change)
            });
        let change = changes.try_reduce(|| 0.0, |a, b| Ok(a.max(b)))?;
        if change.is_infinite() {
            bail_invalid!("The scores grow without bound on this graph. Lower maximum_iteration or damping.");
        }
        std::mem::swap(&mut contributions, &mut next_contributions);
        Ok(f64::from(change) <= options.max_change)
    })?;
    Ok((layout.restore_order(scores), is_converged))
}

/// Computes `scores` from `received`, which it overwrites with the next contributions. Returns the maximum change.
fn update_scores(scores: &mut [f32], received: &mut [f32], restarts: &[bool], scales: &[f32], damping: f64) -> f32 {
    run_vectorized(
        #[inline(always)]
        || {
            // Non-negative floats order like their bit patterns, and integer comparisons vectorize.
            let mut change = 0;
            for (score, received, &is_restart, scale) in izip!(&mut *scores, &mut *received, restarts, scales) {
                let new_score = (f64::from(is_restart) * (1.0 - damping) + damping * f64::from(*received)) as f32;
                change = change.max((new_score - *score).abs().to_bits());
                (*score, *received) = (new_score, new_score * scale);
            }
            f32::from_bits(change.min(f32::INFINITY.to_bits()))
        },
    )
}

/// Scratch memory for PageRank from a single source. Its cost is proportional to the reached subgraph.
pub(crate) struct PersonalizedPageRank {
    received: SparseAccumulator<f64>,
    scores: Vec<f64>,
}

impl PersonalizedPageRank {
    pub(crate) fn new(vertex_count: usize) -> Self {
        Self { received: SparseAccumulator::new(vertex_count), scores: vec![0.0; vertex_count] }
    }

    /// The unordered scores of the vertices that `source` reaches, and whether they converged. Ignores weights.
    pub(crate) fn compute_scores(
        &mut self,
        context: &Context,
        outgoing: &Csr,
        source: u32,
        options: &PageRankOptions<'_>,
    ) -> Result<(Vec<(u32, f32)>, bool)> {
        let (mut reached_vertices, mut is_converged, mut poller) =
            (vec![source], false, CancellationPoller::new(context));
        self.scores[source as usize] = 1.0;
        for _ in 0..options.max_iterations {
            self.received.add_all(1, [(source, 1.0 - options.damping)].into_iter());
            for &vertex in &reached_vertices {
                let targets = outgoing.get_neighbors(vertex as usize);
                let contribution = options.damping * self.scores[vertex as usize] / targets.len() as f64;
                self.received.add_all(targets.len(), targets.iter().map(|&target| (target, contribution)));
                poller.record_work(targets.len())?;
            }
            let mut change = 0_f64;
            for vertex in reached_vertices.drain(..).filter(|&vertex| self.received.get(vertex) == 0.0) {
                change = change.max(std::mem::take(&mut self.scores[vertex as usize]));
            }
            self.received.drain(|vertex, score| {
                change = change.max((std::mem::replace(&mut self.scores[vertex as usize], score) - score).abs());
                reached_vertices.push(vertex);
            });
            is_converged = change <= options.max_change;
            if is_converged {
                break;
            }
        }
        let vertex_scores = reached_vertices
            .into_iter()
            .map(|vertex| (vertex, std::mem::take(&mut self.scores[vertex as usize]) as f32));
        Ok((vertex_scores.collect(), is_converged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, assert_thread_count_invariant, generate_test_graphs};

    fn compute_reference_scores(
        vertex_count: usize,
        edges: &[(u32, u32, f64)],
        options: &PageRankOptions<'_>,
    ) -> Vec<f64> {
        let is_source = |v: usize| options.sources.is_none_or(|sources| sources.contains(&(v as u32)));
        let restart_weights: Vec<f64> = (0..vertex_count).map(|v| is_source(v).into()).collect();
        let get_out_weight = |u| edges.iter().filter(|edge| edge.0 == u).map(|edge| edge.2).sum::<f64>();
        let (mean_degree, initial_score) =
            (edges.len() as f64 / vertex_count as f64, if options.is_article_rank { 0.15 } else { 1.0 });
        let get_fraction = |u, weight| {
            if options.is_article_rank {
                mean_degree / (mean_degree + get_out_weight(u))
            } else {
                weight / get_out_weight(u)
            }
        };
        (0..options.max_iterations).fold(
            restart_weights.iter().map(|r| r * initial_score).collect(),
            |scores: Vec<f64>, _| {
                let mut next_scores: Vec<f64> = restart_weights.iter().map(|r| r * (1.0 - options.damping)).collect();
                for &(u, v, weight) in edges.iter().filter(|edge| edge.2 > 0.0) {
                    next_scores[v as usize] += options.damping * scores[u as usize] * get_fraction(u, weight);
                }
                next_scores
            },
        )
    }

    #[test]
    fn pagerank_matches_definition() {
        for (case, mut test_graph) in generate_test_graphs(20).enumerate() {
            let is_weighted = case % 2 == 0;
            test_graph.edges.iter_mut().filter(|_| !is_weighted).for_each(|edge| edge.2 = 1.0);
            let (sources, is_article_rank) = ((case % 3 == 0).then_some(&[0][..]), case % 4 == 1);
            let options =
                PageRankOptions { damping: 0.85, max_change: -1.0, max_iterations: 9, sources, is_article_rank };
            let incoming = test_graph.build_incoming(is_weighted);
            let (scores, _) = assert_thread_count_invariant(|context| {
                compute_pagerank(context, &PullLayout::new(context, &incoming)?, &options)
            });
            let expected = compute_reference_scores(test_graph.vertex_count, &test_graph.edges, &options);
            scores.into_iter().zip(expected).for_each(|(score, expected)| assert_close(score, expected));
        }
    }

    #[test]
    fn personalized_pagerank_matches_definition() {
        for mut test_graph in generate_test_graphs(20) {
            test_graph.edges.iter_mut().for_each(|edge| edge.2 = 1.0);
            let (graph, mut ranker) =
                (test_graph.build_outgoing(false), PersonalizedPageRank::new(test_graph.vertex_count));
            for source in 0..test_graph.vertex_count as u32 {
                let options = PageRankOptions {
                    damping: 0.85,
                    max_change: -1.0,
                    max_iterations: 6,
                    sources: Some(&[source]),
                    is_article_rank: false,
                };
                let mut scores = vec![0.0; test_graph.vertex_count];
                let (vertex_scores, _) = ranker.compute_scores(&Context::default(), &graph, source, &options).unwrap();
                vertex_scores.into_iter().for_each(|(vertex, score)| scores[vertex as usize] = score);
                let expected = compute_reference_scores(test_graph.vertex_count, &test_graph.edges, &options);
                scores.into_iter().zip(expected).for_each(|(score, expected)| assert_close(score, expected));
            }
        }
    }
}
