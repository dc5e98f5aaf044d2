//! The thresholds and counts of GRADE.

use itertools::Itertools;
use oncilla_storage::{Context, Csr, Result, bail_invalid};
use rayon::prelude::*;

use super::diffusion::{ApproximateRow, Diffusion, PushScratch};
use super::update::update_rows;

/// Some entries equal a threshold exactly, so comparisons allow for rounding.
const ROUNDING_MARGIN: f64 = 1.0 - 1e-9;
/// The relative precision of a threshold, which is well inside that margin.
const THRESHOLD_PRECISION: f64 = 1e-10;
/// Below this, rounding errors dominate the entries.
const MIN_THRESHOLD: f64 = 1e-9;

/// Vertex proximities, to the precision that the search for classes of the given sizes requires.
#[derive(Debug)]
pub struct Proximity {
    diffusion: Diffusion,
    rows: Vec<ApproximateRow>,
    class_sizes: Vec<usize>,
    thresholds: Vec<f64>,
    /// For each class size, the lower and upper bound of each count. Few counts ever have to be exact.
    pub(super) count_bounds: Vec<Vec<[u32; 2]>>,
}

impl Proximity {
    /// `graph` is symmetric with positive weights, and `alpha` is between 0 and 1. Each class size is at least 2.
    /// Fails if no group of nearby vertices reaches a class size.
    pub fn new(context: &Context, graph: Csr, alpha: f64, class_sizes: Vec<usize>) -> Result<Self> {
        let (rows, diffusion) = (vec![ApproximateRow::default(); graph.len()], Diffusion::new(graph, alpha));
        let mut proximity = Self { diffusion, rows, class_sizes, thresholds: Vec::new(), count_bounds: Vec::new() };
        context.reserve_for::<(u32, f64)>(proximity.rows.len() * proximity.get_entry_capacity())?;
        context.set_progress("diffusing", 0.0);
        proximity.refine_rows(context, &vec![true; proximity.rows.len()], f64::INFINITY)?;
        proximity.compute_thresholds(context)
    }

    /// The same as [`Self::new`] on `graph`, which has the same vertices. It is much faster if few edges differ.
    pub fn update_graph(mut self, context: &Context, graph: Csr) -> Result<Self> {
        if graph == self.diffusion.graph {
            return Ok(self);
        }
        let diffusion = Diffusion::new(graph, self.diffusion.alpha);
        if update_rows(context, [&self.diffusion, &diffusion], &mut self.rows)? {
            return Self { diffusion, ..self }.compute_thresholds(context);
        }
        drop(self.rows);
        Self::new(context, diffusion.graph, diffusion.alpha, self.class_sizes)
    }

    /// Whether it was built for `vertex_count` vertices with `alpha` and `class_sizes`.
    pub fn matches_arguments(&self, vertex_count: usize, alpha: f64, class_sizes: &[usize]) -> bool {
        self.rows.len() == vertex_count && self.diffusion.alpha == alpha && self.class_sizes == class_sizes
    }

    /// The threshold for each class size.
    pub fn thresholds(&self) -> &[f64] {
        &self.thresholds
    }

    /// The number of entries of each row that reach the threshold of `class`. This costs far more than a label query.
    pub fn compute_exact_counts(&mut self, context: &Context, class: usize) -> Result<Vec<u32>> {
        Ok(self
            .compute_count_bounds(context, self.thresholds[class], true)?
            .into_iter()
            .map(|[min_count, _]| min_count)
            .collect())
    }

    fn compute_count_bounds(&mut self, context: &Context, min_proximity: f64, is_exact: bool) -> Result<Vec<[u32; 2]>> {
        let (min_entry_count, diffusion) = (self.get_entry_capacity(), &self.diffusion);
        let compute_bounds = |scratch: &mut PushScratch, (vertex, row): (usize, &mut ApproximateRow)| {
            let certain_count = find_entries_above(
                context,
                diffusion,
                scratch,
                (vertex, row),
                (min_entry_count, min_proximity),
                |_| is_exact,
            )?
            .len();
            let count_entries = |shift| {
                row.entries
                    .iter()
                    .filter(|entry| compute_excess(diffusion, vertex, entry, min_proximity) + shift >= 0.0)
                    .count()
            };
            Ok(if is_exact { [certain_count; 2] } else { [-row.error, row.error].map(count_entries) }
                .map(|count| count as u32))
        };
        self.rows.par_iter_mut().enumerate().map_init(|| diffusion.create_scratch(), compute_bounds).collect()
    }

    /// A few spare entries keep a row usable across updates.
    fn get_entry_capacity(&self) -> usize {
        self.class_sizes.iter().max().map_or(0, |class_size| class_size + class_size / 4 + 2).min(self.rows.len())
    }

    fn refine_rows(&mut self, context: &Context, is_selected: &[bool], min_proximity: f64) -> Result<()> {
        let (min_entry_count, diffusion) = (self.get_entry_capacity(), &self.diffusion);
        let rows = self.rows.iter_mut().enumerate().filter(|&(vertex, _)| is_selected[vertex]).collect_vec();
        let refine_row = |scratch: &mut PushScratch, row| {
            diffusion.refine_row(context, scratch, row, min_entry_count, min_proximity)
        };
        rows.into_par_iter().try_for_each_init(|| diffusion.create_scratch(), refine_row)
    }

    fn compute_thresholds(mut self, context: &Context) -> Result<Self> {
        (self.thresholds, self.count_bounds) = (Vec::new(), Vec::new());
        for (class, class_size) in self.class_sizes.clone().into_iter().enumerate() {
            context.set_progress("counting neighbors", class as f64 / self.class_sizes.len() as f64);
            let threshold = self.compute_threshold(context, class_size)?;
            let bounds = self.compute_count_bounds(context, threshold, false)?;
            self.count_bounds.push(bounds);
            self.thresholds.push(threshold);
        }
        Ok(self)
    }

    /// Refines the rows whose `class_size`-th entry may be the maximum, until the maximum is determined.
    fn compute_threshold(&mut self, context: &Context, class_size: usize) -> Result<f64> {
        let (mut is_candidate, mut max_lower_bound) = (vec![true; self.rows.len()], 0.0_f64);
        while is_candidate.contains(&true) {
            let compute_row_bounds = |scaled_entries: &mut Vec<f64>, (vertex, row): (usize, &ApproximateRow)| {
                let sqrt_degrees = &self.diffusion.sqrt_degrees;
                let mut select_kth_entry = |shift: f64| {
                    scaled_entries.clear();
                    scaled_entries.extend(
                        row.entries
                            .iter()
                            .map(|&(column_index, value)| (value + shift) * sqrt_degrees[column_index as usize]),
                    );
                    scaled_entries.resize(scaled_entries.len().max(class_size), 0.0);
                    *scaled_entries.select_nth_unstable_by(class_size - 1, |a, b| b.total_cmp(a)).1
                };
                match is_candidate[vertex] {
                    true => [select_kth_entry(-row.error), select_kth_entry(row.error).max(row.unlisted_bound)]
                        .map(|bound| bound * sqrt_degrees[vertex]),
                    false => [0.0; 2],
                }
            };
            let bounds: Vec<[f64; 2]> =
                self.rows.par_iter().enumerate().map_init(Vec::new, compute_row_bounds).collect();
            max_lower_bound = bounds
                .iter()
                .fold(max_lower_bound, |max_lower_bound, [lower_bound, _]| max_lower_bound.max(*lower_bound));
            let pruning_bound = (max_lower_bound * (1.0 + THRESHOLD_PRECISION)).max(MIN_THRESHOLD);
            is_candidate = bounds
                .iter()
                .zip(&self.rows)
                .map(|([_, upper_bound], row)| *upper_bound > pruning_bound && !row.is_final)
                .collect();
            self.refine_rows(context, &is_candidate, f64::INFINITY)?;
        }
        if max_lower_bound < MIN_THRESHOLD {
            bail_invalid!(
                "No {class_size} vertices are close enough to form a class of that size. Lower priors or max_share."
            );
        }
        Ok(max_lower_bound)
    }

    pub(super) fn create_scratch(&self) -> PushScratch {
        self.diffusion.create_scratch()
    }

    /// The vertices that satisfy `is_relevant` and whose entry in the row of `vertex` reaches `min_proximity`.
    pub(super) fn find_nearby_vertices(
        &self,
        context: &Context,
        scratch: &mut PushScratch,
        vertex: usize,
        min_proximity: f64,
        is_relevant: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>> {
        find_entries_above(
            context,
            &self.diffusion,
            scratch,
            (vertex, &mut self.rows[vertex].clone()),
            (0, min_proximity),
            is_relevant,
        )
    }
}

/// The amount by which an entry in the row of `vertex` exceeds the value at which A reaches `min_proximity`.
fn compute_excess(
    diffusion: &Diffusion,
    vertex: usize,
    &(column_index, value): &(u32, f64),
    min_proximity: f64,
) -> f64 {
    value
        - min_proximity * ROUNDING_MARGIN
            / (diffusion.sqrt_degrees[vertex] * diffusion.sqrt_degrees[column_index as usize])
}

/// The relevant entries that reach `min_proximity`, after refining the row until all are listed and decided.
fn find_entries_above(
    context: &Context,
    diffusion: &Diffusion,
    scratch: &mut PushScratch,
    (vertex, row): (usize, &mut ApproximateRow),
    (min_entry_count, min_proximity): (usize, f64),
    is_relevant: impl Fn(u32) -> bool,
) -> Result<Vec<u32>> {
    let required_value = min_proximity * ROUNDING_MARGIN / diffusion.sqrt_degrees[vertex];
    let get_excess = |entry: &(u32, f64)| compute_excess(diffusion, vertex, entry, min_proximity);
    let mut was_refined = false;
    loop {
        let entries = row.entries.iter().filter(|(column_index, _)| is_relevant(*column_index));
        let is_certain =
            row.unlisted_bound < required_value && entries.clone().all(|entry| get_excess(entry).abs() > row.error);
        if is_certain || (row.is_final && was_refined) {
            return Ok(entries
                .filter(|entry| get_excess(entry) >= 0.0)
                .map(|&(column_index, _)| column_index)
                .collect());
        }
        diffusion.refine_row(context, scratch, (vertex, row), min_entry_count, min_proximity * ROUNDING_MARGIN)?;
        was_refined = true;
    }
}
