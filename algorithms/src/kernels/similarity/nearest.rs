//! The k most similar candidates of each of many sources, exactly.
//!
//! A source's dot products with all candidates are summed in one array. A frequent feature is added as a dense column,
//! with SIMD instructions; a rare one through its posting list. Small integer weights, such as counts and ratings, are
//! summed in 16 bits without loss. Only positive similarities are found.
//!
//! A second pass finds the maximum *proxy score* of each small group of candidates. That score is monotonic in the
//! similarity and cheap to compute. Only the groups with the highest maxima are then scanned.

use std::ops::{Add, Div, Mul};

use itertools::{Itertools, izip};
use oncilla_storage::{Context, Result};

use super::vectors::{SimilarityMetric, SparseVectors};
use crate::parallel::{ProgressReporter, ScratchPool, partition_by_cost};
use crate::run_vectorized;
use crate::view::{Csr, ParallelCsr};

/// This many dot products are summed, or compared, at a time. Each lane of a block is one group.
const BLOCK_SIZE: usize = if cfg!(test) { 16 } else { 128 };
const LANES: usize = 8;
/// How many dense columns are added in one pass.
const FUSED_COLUMN_COUNT: usize = 4;

pub(crate) struct NeighborSearch<'a> {
    pub(crate) sources: &'a [u32],
    /// Of equally similar candidates, the earlier here wins.
    pub(crate) candidates: &'a [u32],
    pub(crate) k: usize,
    /// Less similar candidates are not neighbors.
    pub(crate) min_similarity: f32,
    /// Whether the source and the candidate at these indices may not be neighbors. No vertex is its own neighbor.
    pub(crate) is_excluded: &'a (dyn Fn(usize, usize) -> bool + Sync),
}

/// Calls `map_neighbors` with each source's index and its neighbors, as (candidate index, similarity) by descending
/// similarity, and returns the results.
pub(crate) fn find_nearest_neighbors<T: Send>(
    context: &Context,
    vectors: &SparseVectors,
    search: &NeighborSearch<'_>,
    map_neighbors: impl Fn(usize, &[(u32, f32)]) -> T + Sync,
) -> Result<Vec<T>> {
    // By the Cauchy-Schwarz inequality, no partial sum exceeds the maximum squared norm.
    let is_small = |&vertex: &u32| vectors.squared_norms[vertex as usize] <= f64::from(i16::MAX);
    let has_integer_weights = vectors.rows.weights.iter().flatten().all(|&weight| f64::from(weight as i8) == weight);
    if has_integer_weights && search.sources.iter().chain(search.candidates).all(is_small) {
        InvertedIndex::<i16>::new(context, vectors, search)?.search_all_sources(context, map_neighbors)
    } else {
        InvertedIndex::<f64>::new(context, vectors, search)?.search_all_sources(context, map_neighbors)
    }
}

trait Number: Copy + Default + PartialOrd + Add<Output = Self> + Mul<Output = Self> + Into<f64> + Send + Sync {}
impl Number for i16 {}
impl Number for f32 {}
impl Number for f64 {}

/// A type that dot products are summed in.
trait DotProduct: Number {
    /// The type that dot products are compared in.
    type Float: Number + Div<Output = Self::Float> + From<Self>;
    /// The type that weights are stored in.
    type Weight: Copy + Default + Into<Self> + Send + Sync;
    /// A feature that one candidate in this many has is cheaper to add as a dense column.
    const DENSE_RATIO: usize;
    const IS_ASSOCIATIVE: bool;
    fn convert_weight(weight: f64) -> Self::Weight;
    fn convert_float(value: f64) -> Self::Float;
}

impl DotProduct for i16 {
    type Float = f32;
    type Weight = i8;
    const DENSE_RATIO: usize = 32;
    const IS_ASSOCIATIVE: bool = true;
    fn convert_weight(weight: f64) -> i8 {
        weight as i8
    }
    fn convert_float(value: f64) -> f32 {
        value as f32
    }
}

impl DotProduct for f64 {
    type Float = f64;
    type Weight = f64;
    const DENSE_RATIO: usize = 4;
    const IS_ASSOCIATIVE: bool = false;
    fn convert_weight(weight: f64) -> Self {
        weight
    }
    fn convert_float(value: f64) -> f64 {
        value
    }
}

struct InvertedIndex<'a, D: DotProduct> {
    vectors: &'a SparseVectors,
    search: &'a NeighborSearch<'a>,
    /// For each feature, the indices of the candidates that have it.
    postings: Csr,
    /// One per entry of `postings`.
    weights: Vec<D::Weight>,
    /// For each frequent feature, the weight of every candidate; empty for a rare feature.
    dense_columns: Vec<Box<[D::Weight]>>,
    /// For each candidate, its inverse norm for cosine, or its squared norm for Jaccard. Padded to whole blocks.
    norm_terms: Vec<D::Float>,
}

impl<'a, D: DotProduct> InvertedIndex<'a, D> {
    fn new(context: &Context, vectors: &'a SparseVectors, search: &'a NeighborSearch<'a>) -> Result<Self> {
        let (rows, candidate_count) = (&vectors.rows, search.candidates.len());
        let get_vertex = |index: usize| search.candidates[index] as usize;
        let get_degree = |index| rows.get_degree(get_vertex(index));
        let candidate_rows = Csr::from_rows(context, candidate_count, true, get_degree, |index, features, weights| {
            rows.get_weighted_neighbors(get_vertex(index))
                .enumerate()
                .for_each(|(entry, pair)| (features[entry], weights[entry]) = pair);
        })?;
        let mut postings = candidate_rows.transpose(context, vectors.columns.len())?;
        let build_column = |feature| {
            let is_dense = postings.get_degree(feature) * D::DENSE_RATIO >= candidate_count.max(1);
            let mut column =
                vec![D::Weight::default(); if is_dense { candidate_count.next_multiple_of(BLOCK_SIZE) } else { 0 }];
            for (index, weight) in postings.get_weighted_neighbors(feature).take_while(|_| is_dense) {
                column[index as usize] = D::convert_weight(weight);
            }
            column.into_boxed_slice()
        };
        let dense_columns = (0..postings.len()).map(build_column).collect();
        let weights = postings.weights.take().into_iter().flatten().map(D::convert_weight).collect();
        let get_norm_term = |index| match vectors.metric {
            SimilarityMetric::Cosine => D::convert_float(vectors.squared_norms[get_vertex(index)].sqrt().recip()),
            SimilarityMetric::Jaccard => D::convert_float(vectors.squared_norms[get_vertex(index)]),
        };
        let mut norm_terms: Vec<_> = (0..candidate_count).map(get_norm_term).collect();
        norm_terms.resize(candidate_count.next_multiple_of(BLOCK_SIZE), D::convert_float(1.0));
        Ok(Self { vectors, search, postings, weights, dense_columns, norm_terms })
    }

    fn iter_source_features(&self, index: usize) -> impl Iterator<Item = usize> {
        self.vectors.rows.get_neighbors(self.search.sources[index] as usize).iter().map(|&feature| feature as usize)
    }

    fn estimate_work(&self, index: usize) -> usize {
        self.iter_source_features(index).map(|feature| self.postings.get_degree(feature)).sum()
    }

    fn search_all_sources<T: Send>(
        &self,
        context: &Context,
        map_neighbors: impl Fn(usize, &[(u32, f32)]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let tasks = partition_by_cost(self.search.sources.len(), |index| self.estimate_work(index) / 16);
        let pool = ScratchPool::new(|| (vec![D::default(); self.norm_terms.len()], Vec::new(), Vec::new()));
        let progress = ProgressReporter::new(context, "comparing", self.search.sources.len());
        pool.map_rows(context, &tasks, |(dots, group_maxima, neighbors), index| {
            if index % 64 == 0 {
                progress.advance_steps(64);
            }
            neighbors.clear();
            let mut top_candidates = TopCandidates {
                entries: neighbors,
                k: self.search.k,
                min_score: self.search.min_similarity.max(f32::from_bits(1)),
            };
            run_vectorized(
                #[inline(always)]
                || self.search_source(index, dots, group_maxima, &mut top_candidates),
            );
            top_candidates.truncate_to_k();
            neighbors.sort_unstable_by_key(TopCandidates::get_sort_key);
            Ok(map_neighbors(index, neighbors))
        })
    }

    /// Finds the neighbors of one source. `dots` is all zeros on entry and on return.
    #[inline(always)]
    fn search_source(
        &self,
        index: usize,
        dots: &mut [D],
        group_maxima: &mut Vec<[D::Float; LANES]>,
        top_candidates: &mut TopCandidates<'_>,
    ) {
        let source = self.search.sources[index];
        self.postings.prefetch(self.iter_source_features(index).map(|feature| feature as u32));
        // Dense columns are added several at a time, which saves passes over the sums.
        let (mut columns, mut pending_count) = ([(D::default(), &[][..]); FUSED_COLUMN_COUNT], 0);
        for (feature, weight) in self.vectors.rows.get_weighted_neighbors(source as usize) {
            let (weight, range): (D, _) =
                (D::convert_weight(weight).into(), self.postings.get_row_range(feature as usize));
            let column = &self.dense_columns[feature as usize][..];
            if column.is_empty() {
                for (&candidate, &candidate_weight) in
                    self.postings.targets[range.clone()].iter().zip(&self.weights[range])
                {
                    let dot = &mut dots[candidate as usize];
                    *dot = *dot + weight * candidate_weight.into();
                }
            } else if D::IS_ASSOCIATIVE {
                (columns[pending_count], pending_count) = ((weight, column), (pending_count + 1) % FUSED_COLUMN_COUNT);
                if pending_count == 0 {
                    add_columns(dots, columns);
                }
            } else {
                add_columns(dots, [(weight, column)]);
            }
        }
        for &column in &columns[..pending_count] {
            add_columns(dots, [column]);
        }
        if self.estimate_work(index) * 16 < dots.len() {
            for &candidate in self.iter_source_features(index).flat_map(|feature| self.postings.get_neighbors(feature))
            {
                self.offer_candidate(
                    index,
                    candidate as usize,
                    std::mem::take(&mut dots[candidate as usize]),
                    top_candidates,
                );
            }
            return;
        }
        let squared_norm = self.vectors.squared_norms[source as usize];
        match self.vectors.metric {
            SimilarityMetric::Cosine => self.scan_blocks(
                index,
                dots,
                group_maxima,
                top_candidates,
                |dot, norm_term| dot * norm_term,
                |min_score| min_score * squared_norm.sqrt(),
            ),
            SimilarityMetric::Jaccard => {
                let compute_proxy = |dot, norm_term| dot / (norm_term + D::convert_float(squared_norm));
                self.scan_blocks(index, dots, group_maxima, top_candidates, compute_proxy, |min_score| {
                    min_score / (1.0 + min_score)
                });
            }
        }
        dots.fill(D::default());
    }

    /// Offers the candidates that can be in the top k. `compute_proxy` maps a dot product and a norm term to a proxy
    /// score, and `similarity_to_proxy` maps a similarity to one.
    #[inline(always)]
    fn scan_blocks(
        &self,
        index: usize,
        dots: &[D],
        group_maxima: &mut Vec<[D::Float; LANES]>,
        top_candidates: &mut TopCandidates<'_>,
        compute_proxy: impl Fn(D::Float, D::Float) -> D::Float,
        similarity_to_proxy: impl Fn(f64) -> f64,
    ) {
        let (dots, norm_terms) = (dots.as_chunks::<BLOCK_SIZE>().0, self.norm_terms.as_chunks::<BLOCK_SIZE>().0);
        group_maxima.resize(dots.len(), Default::default());
        for (stored_maxima, dots, norm_terms) in izip!(group_maxima.iter_mut(), dots, norm_terms) {
            let mut proxy_scores = [D::Float::default(); BLOCK_SIZE];
            for (proxy_score, &dot, &norm_term) in izip!(&mut proxy_scores, dots, norm_terms) {
                *proxy_score = compute_proxy(D::Float::from(dot), norm_term);
            }
            let mut group_maxima = [D::Float::default(); LANES];
            for proxy_scores in proxy_scores.as_chunks::<LANES>().0 {
                group_maxima = std::array::from_fn(|lane| select_max(group_maxima[lane], proxy_scores[lane]));
            }
            *stored_maxima = group_maxima;
        }
        // The margin covers rounding. Tiny bounds count as zero, since subnormal arithmetic is slow.
        let get_min_proxy = |min_score: f32| {
            D::convert_float(if min_score > 1e-20 {
                similarity_to_proxy(f64::from(min_score) * (1.0 - 1e-5))
            } else {
                0.0
            })
        };
        let (group_maxima, threshold) =
            (group_maxima.as_flattened(), estimate_threshold(group_maxima.as_flattened(), top_candidates.k));
        // The threshold only affects the order: likely neighbors come first and raise the bound that prunes the rest.
        for (low, high) in [(threshold, D::convert_float(f64::INFINITY)), (D::convert_float(0.0), threshold)] {
            let mut lower_bound = select_max(low, get_min_proxy(top_candidates.min_score));
            for (group, &group_maximum) in
                group_maxima.iter().enumerate().take(if lower_bound < high { usize::MAX } else { 0 })
            {
                if group_maximum > lower_bound {
                    let block = group / LANES;
                    for offset in (0..BLOCK_SIZE / LANES).map(|row| row * LANES + group % LANES) {
                        let proxy_score = compute_proxy(D::Float::from(dots[block][offset]), norm_terms[block][offset]);
                        if proxy_score > lower_bound && proxy_score <= high {
                            self.offer_candidate(
                                index,
                                block * BLOCK_SIZE + offset,
                                dots[block][offset],
                                top_candidates,
                            );
                        }
                    }
                    lower_bound = select_max(low, get_min_proxy(top_candidates.min_score));
                }
            }
            top_candidates.truncate_to_k();
        }
    }

    #[inline]
    fn offer_candidate(&self, index: usize, candidate: usize, dot: D, top_candidates: &mut TopCandidates<'_>) {
        let pair = [self.search.sources[index], self.search.candidates[candidate]];
        let score = self
            .vectors
            .metric
            .compute_score(dot.into(), pair.map(|vertex| self.vectors.squared_norms[vertex as usize]));
        if score >= top_candidates.min_score && pair[0] != pair[1] && !(self.search.is_excluded)(index, candidate) {
            top_candidates.entries.push((candidate as u32, score));
            if top_candidates.entries.len() / 2 >= top_candidates.k {
                top_candidates.truncate_to_k();
            }
        }
    }
}

#[inline(always)]
fn add_columns<D: DotProduct, const N: usize>(dots: &mut [D], columns: [(D, &[D::Weight]); N]) {
    let columns = columns.map(|(weight, column)| (weight, column.as_chunks::<BLOCK_SIZE>().0));
    for (block, dots) in dots.as_chunks_mut::<BLOCK_SIZE>().0.iter_mut().enumerate() {
        let (mut sums, columns) = (*dots, columns.map(|(weight, column)| (weight, &column[block])));
        for (index, sum) in sums.iter_mut().enumerate() {
            for (weight, column) in &columns {
                *sum = *sum + *weight * column[index].into();
            }
        }
        *dots = sums;
    }
}

/// `a`, unless `b` is greater. The proxy score of a zero vector is NaN, and is thus never selected.
#[inline(always)]
fn select_max<T: Number>(a: T, b: T) -> T {
    if b > a { b } else { a }
}

/// A proxy score that slightly more than `k` candidates typically exceed.
fn estimate_threshold<T: Number>(group_maxima: &[T], k: usize) -> T {
    let rank = k.saturating_add(2);
    let get_maximum = |group_maxima: &[T]| group_maxima.iter().copied().fold(T::default(), select_max);
    let mut chunk_maxima = group_maxima.chunks(group_maxima.len() / 4 / rank + 1).map(get_maximum).collect_vec();
    if rank >= chunk_maxima.len() {
        return T::default();
    }
    *chunk_maxima.select_nth_unstable_by(rank, |&a, &b| f64::total_cmp(&b.into(), &a.into())).1
}

/// A superset of the top `k` candidates offered so far.
struct TopCandidates<'a> {
    entries: &'a mut Vec<(u32, f32)>,
    k: usize,
    /// A lower bound on the scores of the top `k`.
    min_score: f32,
}

impl TopCandidates<'_> {
    /// Positive floats order like their bit patterns.
    fn get_sort_key(&(index, score): &(u32, f32)) -> u64 {
        u64::from(!score.to_bits()) << 32 | u64::from(index)
    }

    fn truncate_to_k(&mut self) {
        if self.entries.len() > self.k {
            self.min_score = self.entries.select_nth_unstable_by_key(self.k, Self::get_sort_key).1.1;
            self.entries.truncate(self.k);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;
    use crate::kernels::similarity::vectors::select_top_scored;
    use crate::testing::{assert_thread_count_invariant, generate_test_graphs};
    use crate::view::vertex_id_map::invert_permutation;

    #[test]
    fn nearest_neighbors_match_full_sort() {
        let cases = iproduct!(
            generate_test_graphs(150),
            [(SimilarityMetric::Cosine, 1.0), (SimilarityMetric::Cosine, 0.3), (SimilarityMetric::Jaccard, 1.0)]
        );
        for (case, (mut test_graph, (metric, scale))) in cases.enumerate() {
            let feature_count = [5, test_graph.vertex_count as u32][case % 2];
            test_graph
                .edges
                .iter_mut()
                .for_each(|edge| *edge = (edge.0, edge.1 % feature_count, (edge.2 - 1.0) * scale));
            let (context, ranks) = (Context::default(), test_graph.generate_ranks());
            let vectors = SparseVectors::new(
                &context,
                metric,
                (&test_graph.build_outgoing(true), feature_count as usize),
                |_| true,
            )
            .unwrap();
            let (vertices, k, min_similarity) =
                (invert_permutation(&ranks), [0, 1, 3, 7, usize::MAX][case % 5], [0.0, 0.5][case / 7 % 2]);
            let is_excluded = |source: usize, candidate: usize| (source + candidate).is_multiple_of(5);
            let search = NeighborSearch {
                sources: &vertices,
                candidates: &vertices,
                k,
                min_similarity,
                is_excluded: &is_excluded,
            };
            let actual = assert_thread_count_invariant(|context| {
                find_nearest_neighbors(context, &vectors, &search, |_, actual| actual.to_vec())
            });
            for (index, actual) in actual.into_iter().enumerate() {
                let mut similar_vertices = vectors.find_similar_vertices(&context, vertices[index]).unwrap();
                similar_vertices.retain(|&(v, score)| {
                    score > 0.0 && score >= min_similarity && !is_excluded(index, ranks[v as usize] as usize)
                });
                let actual = actual.into_iter().map(|(index, score)| (vertices[index as usize], score)).collect_vec();
                assert_eq!(actual, select_top_scored(similar_vertices, &ranks, k), "case {case}");
            }
        }
    }
}
