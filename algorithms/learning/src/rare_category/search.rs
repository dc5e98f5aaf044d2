//! Selects the vertices whose labels are queried.

use std::cmp::Reverse;

use itertools::Itertools;
use oncilla_storage::{Context, Result};

use super::Proximity;
use super::diffusion::PushScratch;

/// The oracle's label for a vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OracleLabel {
    /// It belongs to the rare class with this index into the class sizes.
    RareClass(usize),
    /// It belongs to another class. Without priors every label is this, so the search never ends by itself.
    Other,
}

/// A request for the label of a vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelQuery {
    /// The vertex.
    pub vertex: u32,
    /// The amount by which its count exceeds the minimum count near it.
    pub score: u32,
}

/// A search on one state of a graph.
pub struct RareCategorySearch<'a> {
    context: &'a Context,
    proximity: &'a Proximity,
    scratch: PushScratch,
    is_labeled: Vec<bool>,
    /// The vertices that are labeled, or near a labeled vertex.
    is_blocked: Vec<bool>,
    is_class_found: Vec<bool>,
    /// For each class, the number of queries made for it. Each query uses a larger radius than the last.
    query_counts: Vec<u32>,
    /// For each class, the lower and upper bound of each count.
    count_bounds: Vec<Vec<[u32; 2]>>,
    /// For each class, the vertices by the initial upper bound of their count, descending.
    ranked_vertices: Vec<Vec<u32>>,
}

impl<'a> RareCategorySearch<'a> {
    /// A search with no labels yet.
    pub fn new(context: &'a Context, proximity: &'a Proximity) -> Self {
        let (class_count, vertex_count) = (proximity.count_bounds.len(), proximity.count_bounds[0].len());
        let rank_vertices = |bounds: &Vec<[u32; 2]>| {
            (0..vertex_count as u32).sorted_by_key(|&v| Reverse(bounds[v as usize][1])).collect()
        };
        Self {
            context,
            proximity,
            scratch: proximity.create_scratch(),
            is_labeled: vec![false; vertex_count],
            is_blocked: vec![false; vertex_count],
            is_class_found: vec![false; class_count],
            query_counts: vec![0; class_count],
            count_bounds: proximity.count_bounds.clone(),
            ranked_vertices: proximity.count_bounds.iter().map(rank_vertices).collect(),
        }
    }

    /// Adds a label without counting a query. A second label for the same vertex is ignored.
    fn add_label(&mut self, vertex: u32, label: OracleLabel) -> Result<()> {
        if std::mem::replace(&mut self.is_labeled[vertex as usize], true) {
            return Ok(());
        }
        let thresholds = self.proximity.thresholds();
        let threshold = match label {
            OracleLabel::RareClass(class) => {
                self.is_class_found[class] = true;
                thresholds[class]
            }
            OracleLabel::Other => thresholds.iter().copied().fold(0.0, f64::max),
        };
        let nearby_vertices =
            self.proximity
                .find_nearby_vertices(self.context, &mut self.scratch, vertex as usize, threshold, |_| true)?;
        nearby_vertices
            .into_iter()
            .chain([vertex])
            .for_each(|nearby_vertex| self.is_blocked[nearby_vertex as usize] = true);
        Ok(())
    }

    /// Records the `label` returned for the last `query`.
    pub fn record_label(&mut self, query: LabelQuery, label: OracleLabel) -> Result<()> {
        if let Some(class) = self.find_target_class() {
            self.query_counts[class] += 1;
        }
        self.add_label(query.vertex, label)
    }

    /// Replays earlier `labels`, one slot per vertex, to continue as the search that queried them would have.
    pub fn resume_from_labels(&mut self, labels: &[Option<OracleLabel>]) -> Result<()> {
        while let Some(query) = self.select_next_query()?
            && let Some(label) = labels[query.vertex as usize]
        {
            self.record_label(query, label)?;
        }
        self.add_labels(labels)
    }

    /// Adds each vertex's label, where there is one.
    pub fn add_labels(&mut self, labels: &[Option<OracleLabel>]) -> Result<()> {
        (0..).zip(labels).try_for_each(|(vertex, label)| label.map_or(Ok(()), |label| self.add_label(vertex, label)))
    }

    fn find_target_class(&self) -> Option<usize> {
        self.is_class_found.iter().position(|is_found| !is_found)
    }

    /// The next query; `None` if every class is found or every vertex is labeled. Ties go to the lowest vertex index.
    pub fn select_next_query(&mut self) -> Result<Option<LabelQuery>> {
        let Some(class) = self.find_target_class() else { return Ok(None) };
        let threshold = self.proximity.thresholds()[class] / f64::from(self.query_counts[class] + 2);
        let is_all_blocked = !self.is_blocked.contains(&false);
        let min_count = self.count_bounds[class].iter().map(|bounds| bounds[0]).min().unwrap_or(0);
        let mut best_priority: Option<(u32, Reverse<u32>)> = None;
        for index in 0..self.is_blocked.len() {
            let vertex = self.ranked_vertices[class][index];
            let get_priority = |candidate_count: u32, nearby_count: u32| {
                Some((candidate_count.saturating_sub(nearby_count), Reverse(vertex)))
            };
            if get_priority(self.proximity.count_bounds[class][vertex as usize][1], min_count) < best_priority {
                break;
            }
            let is_excluded = if is_all_blocked { &self.is_labeled } else { &self.is_blocked }[vertex as usize];
            let (bounds, max_count) = (&self.count_bounds[class], self.count_bounds[class][vertex as usize][1]);
            if is_excluded || get_priority(max_count, min_count) < best_priority {
                continue;
            }
            let is_relevant =
                |nearby_vertex: u32| get_priority(max_count, bounds[nearby_vertex as usize][0]) > best_priority;
            let mut nearby_vertices = self.proximity.find_nearby_vertices(
                self.context,
                &mut self.scratch,
                vertex as usize,
                threshold,
                is_relevant,
            )?;
            nearby_vertices.sort_unstable_by_key(|&nearby_vertex| bounds[nearby_vertex as usize]);
            best_priority = best_priority.max(get_priority(0, 0));
            for nearby_vertex in nearby_vertices {
                if get_priority(
                    self.compute_exact_count(class, vertex)?,
                    self.count_bounds[class][nearby_vertex as usize][0],
                ) > best_priority
                {
                    best_priority = best_priority.max(get_priority(
                        self.compute_exact_count(class, vertex)?,
                        self.compute_exact_count(class, nearby_vertex)?,
                    ));
                }
            }
        }
        Ok(best_priority.map(|(score, Reverse(vertex))| LabelQuery { vertex, score }))
    }

    fn compute_exact_count(&mut self, class: usize, vertex: u32) -> Result<u32> {
        let (bounds, threshold) = (&mut self.count_bounds[class][vertex as usize], self.proximity.thresholds()[class]);
        if bounds[0] != bounds[1] {
            let nearby_vertices = self.proximity.find_nearby_vertices(
                self.context,
                &mut self.scratch,
                vertex as usize,
                threshold,
                |_| true,
            )?;
            *bounds = [nearby_vertices.len() as u32; 2];
        }
        Ok(bounds[0])
    }
}
