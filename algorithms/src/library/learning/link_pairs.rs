//! The features of vertex pairs at a point in time.

use itertools::Itertools;
use oncilla_learning::Matrix;
use oncilla_learning::classifier::Examples;
use oncilla_learning::random::create_rng;
use oncilla_storage::{Context, Result};
use rayon::prelude::*;

use crate::kernels::links::LINK_METHODS;
use crate::kernels::links::evaluation::count_candidates;
use crate::kernels::links::missing::LinkScorer;
use crate::library::link_prediction::check_work;
use crate::view::{Csr, ParallelCsr};

/// Activity decays by a factor of e over the time span of this most recent fraction of the edges.
const RECENT_FRACTION: f64 = 0.1;

/// The time and the two endpoints of an edge.
pub(super) type EdgeEvent = (f64, u32, u32);

/// The graph after a prefix of the events.
pub(super) struct TemporalSnapshot<'a> {
    context: &'a Context,
    graph: Csr,
    /// The vertices that have an edge. Only their pairs are candidates.
    non_isolated_vertices: Vec<u32>,
    /// For each vertex, its recency-weighted degree; empty if recency is not a feature.
    activity: Vec<f64>,
}

fn build_simple_graph(context: &Context, vertex_count: usize, edges: impl Iterator<Item = (u32, u32)>) -> Result<Csr> {
    Csr::from_undirected_edges(context, vertex_count, &edges.collect_vec())?.to_simple(context)
}

impl<'a> TemporalSnapshot<'a> {
    /// `events` are sorted by time.
    pub(super) fn new(
        context: &'a Context,
        vertex_count: usize,
        events: &[EdgeEvent],
        uses_recency: bool,
    ) -> Result<Self> {
        let graph = build_simple_graph(context, vertex_count, events.iter().map(|&(_, u, v)| (u, v)))?;
        let non_isolated_vertices =
            (0..vertex_count as u32).filter(|&vertex| graph.get_degree(vertex as usize) > 0).collect();
        let mut activity = vec![0.0; if uses_recency { vertex_count } else { 0 }];
        if let Some(&(latest_time, ..)) = events.last().filter(|_| uses_recency) {
            let decay_time = latest_time - events[(events.len() as f64 * (1.0 - RECENT_FRACTION)) as usize].0;
            for &(time, u, v) in events {
                let weight = if time == latest_time { 1.0 } else { ((time - latest_time) / decay_time).exp() };
                activity[u as usize] += weight;
                activity[v as usize] += weight;
            }
        }
        Ok(Self { context, graph, non_isolated_vertices, activity })
    }

    /// The candidate targets of a new edge from `source`.
    pub(super) fn iter_candidates(&self, source: u32) -> impl Iterator<Item = u32> {
        self.non_isolated_vertices.iter().copied().filter(move |&target| self.is_candidate(source, target))
    }

    fn is_candidate(&self, u: u32, v: u32) -> bool {
        u != v
            && [u, v].iter().all(|&endpoint| self.graph.get_degree(endpoint as usize) > 0)
            && self.graph.find_entries(u, v).is_empty()
    }

    /// The candidates that `later_events` connect, as class 1, and a sample of the others, as class 0. The sample's
    /// expected size is `get_negative_count(positive_count)`, or all of them if there are fewer.
    pub(super) fn sample_examples(
        &self,
        later_events: &[EdgeEvent],
        get_negative_count: impl Fn(usize) -> usize,
        seed: u64,
    ) -> Result<Examples> {
        let positive_edges = later_events.iter().map(|&(_, u, v)| (u, v)).filter(|&(u, v)| self.is_candidate(u, v));
        let positive_edges = build_simple_graph(self.context, self.graph.len(), positive_edges)?;
        let probability =
            get_negative_count(positive_edges.targets.len() / 2) as f64 / count_candidates(&self.graph).max(1) as f64;
        let sample_targets = |(index, &source): (usize, &u32)| {
            let (mut rng, mut remaining_vertices) =
                (create_rng(seed, index), self.non_isolated_vertices[index + 1..].iter().copied());
            // Skipping a geometric number of pairs samples each with equal probability, without visiting them all.
            let get_skip_count =
                |draw: f64| if probability >= 1.0 { 0 } else { ((-draw).ln_1p() / (-probability).ln_1p()) as usize };
            let sampled_targets = std::iter::from_fn(|| remaining_vertices.nth(get_skip_count(rng.f64())));
            let positive_targets =
                positive_edges.get_neighbors(source as usize).iter().copied().filter(|&target| target > source);
            (
                source,
                sampled_targets
                    .filter(|&target| self.is_candidate(source, target))
                    .merge(positive_targets)
                    .dedup()
                    .collect_vec(),
            )
        };
        let pairs: Vec<(u32, Vec<u32>)> =
            self.non_isolated_vertices.par_iter().enumerate().map(sample_targets).collect();
        let positive_edges = &positive_edges;
        let classes = pairs
            .iter()
            .flat_map(|(u, targets)| targets.iter().map(move |&v| positive_edges.find_entries(*u, v).len()));
        Ok(Examples { classes: classes.collect(), rows: self.compute_features(&pairs)?, class_count: 2 })
    }

    /// One row per source and each of its sorted targets: ln(1 + score) for each of [`LINK_METHODS`], then the same
    /// of the smaller and the larger activity.
    pub(super) fn compute_features(&self, pairs: &[(u32, Vec<u32>)]) -> Result<Matrix> {
        let pair_count: usize = pairs.iter().map(|(_, targets)| targets.len()).sum();
        let column_count = LINK_METHODS.len() + if self.activity.is_empty() { 0 } else { 2 };
        self.context.reserve_for::<f64>(pair_count * (column_count + 1))?;
        let (mut rows, ranks) = (Matrix::zeros((pair_count, column_count)), (0..self.graph.len() as u32).collect_vec());
        let sources = pairs.iter().filter(|(_, targets)| !targets.is_empty()).map(|&(source, _)| source).collect_vec();
        let iter_pairs =
            || pairs.iter().flat_map(|(source, targets)| targets.iter().map(move |target| [*source, *target]));
        // The costly scores come first, so that a graph that is too large is rejected immediately.
        for (column, (_, method)) in LINK_METHODS.into_iter().enumerate().rev() {
            self.context.set_progress("scoring pairs", 1.0 - (column + 1) as f64 / LINK_METHODS.len() as f64);
            let scorer = LinkScorer::new(self.context, &self.graph, method, &ranks);
            check_work(&scorer, &sources, 1, "Select fewer vertices or edges.")?;
            let scores = scorer.score_pairs(pairs)?;
            rows.column_mut(column)
                .iter_mut()
                .zip(scores.into_iter().flatten())
                .for_each(|(cell, score)| *cell = score);
        }
        for (mut row, endpoints) in rows.rows_mut().into_iter().zip(iter_pairs()).filter(|_| !self.activity.is_empty())
        {
            let [source_activity, target_activity] = endpoints.map(|endpoint| self.activity[endpoint as usize]);
            (row[column_count - 2], row[column_count - 1]) =
                (source_activity.min(target_activity), source_activity.max(target_activity));
        }
        Ok(rows.mapv_into(f64::ln_1p))
    }
}
