//! node2vec (Grover and Leskovec, 2016): skip-gram on biased random walks.
//!
//! Walks are trained in batches. Within a batch, each walk updates its own copy of the vectors that it touches; then
//! the changes are added to the shared vectors in the order of the walks. Threads therefore never race, as they do in
//! word2vec. Walks are sampled when they are trained, and never stored.

mod skip_gram;
mod walks;

use itertools::Itertools;
use oncilla_storage::{Context, Csr, Result, bail_invalid};
use rayon::prelude::*;
use skip_gram::{EmbeddingMatrix, WalkGradient};
use walks::RandomWalker;

use crate::random::{create_rng, derive_seed, iter_cumulative_sums, sample_symmetric_uniform};

const FINAL_LEARNING_RATE: f64 = 0.0001;
/// A batch has one walk per this many vertices, so that its walks rarely overlap.
const VERTICES_PER_WALK: usize = 128;
const MAX_WALKS_PER_BATCH: usize = 256;

/// The settings of [`train_node2vec`].
#[derive(Clone, Debug)]
pub struct Node2VecOptions {
    /// The embedding dimension.
    pub dimension: usize,
    /// The number of walks that start at each vertex per epoch.
    pub walks_per_vertex: usize,
    /// The number of vertices in a walk.
    pub walk_length: usize,
    /// The maximum distance of a context vertex along the walk.
    pub window_size: usize,
    /// The number of negative samples per positive pair.
    pub negative_sample_count: usize,
    /// The number of training epochs, each of which samples new walks.
    pub epoch_count: usize,
    /// A step back has weight 1 / p.
    pub p: f64,
    /// A step away from the previous vertex has weight 1 / q.
    pub q: f64,
    /// The initial learning rate, which decays linearly.
    pub learning_rate: f64,
    /// The random seed.
    pub seed: u64,
}

/// Returns the embeddings of all vertices in row-major order. Weights must not be negative. Fails on divergence.
pub fn train_node2vec(context: &Context, graph: &Csr, options: &Node2VecOptions) -> Result<Vec<f32>> {
    let vertex_count = graph.len();
    context.reserve_for::<f32>(2 * vertex_count * options.dimension.next_multiple_of(skip_gram::LANES))?;
    let walker = RandomWalker::new(graph, options.p, options.q);
    let noise_distribution = build_noise_distribution(context, &walker, vertex_count, options)?;
    let [mut inputs, mut outputs] = [(); 2].map(|()| EmbeddingMatrix::zeros(vertex_count, options.dimension));
    for vertex in 0..vertex_count {
        let mut rng = create_rng(derive_seed(options.seed, 0), vertex);
        let bound = 0.5 / options.dimension as f64;
        inputs
            .iter_values_mut(vertex)
            .take(options.dimension)
            .for_each(|value| *value = sample_symmetric_uniform(&mut rng, bound) as f32);
        context.check_limits()?;
    }

    let pass_count = options.walks_per_vertex * options.epoch_count;
    let walks_per_batch = (vertex_count / VERTICES_PER_WALK).clamp(1, MAX_WALKS_PER_BATCH);
    let mut gradients = (0..walks_per_batch).map(|_| WalkGradient::new(options.dimension)).collect_vec();
    let mut starts = (0..vertex_count as u32).collect_vec();
    for pass in 0..pass_count {
        create_rng(derive_seed(options.seed, 1), pass).shuffle(&mut starts);
        for (batch_index, starts) in starts.chunks(walks_per_batch).enumerate() {
            let completed_count = pass * vertex_count + batch_index * walks_per_batch;
            let remaining_fraction = 1.0 - completed_count as f64 / (pass_count * vertex_count) as f64;
            context.set_progress("training", 1.0 - remaining_fraction);
            let learning_rate =
                (FINAL_LEARNING_RATE + (options.learning_rate - FINAL_LEARNING_RATE) * remaining_fraction) as f32;
            let gradients = &mut gradients[..starts.len()];
            gradients.par_iter_mut().zip(starts).enumerate().try_for_each(|(index, (gradient, &start))| {
                let mut rng = create_rng(derive_seed(options.seed, 2), completed_count + index);
                let walk = walker.sample_walk(&mut rng, start, options.walk_length);
                gradient.train_walk(
                    context,
                    [&inputs, &outputs],
                    &walk,
                    &noise_distribution,
                    (options, learning_rate),
                    &mut rng,
                )
            })?;
            rayon::join(
                || inputs.merge_updates(&gradients.iter().map(|gradient| &gradient.inputs).collect_vec()),
                || outputs.merge_updates(&gradients.iter().map(|gradient| &gradient.outputs).collect_vec()),
            );
        }
    }
    drop(outputs);
    let mut vectors = Vec::with_capacity(vertex_count * options.dimension);
    (0..vertex_count)
        .for_each(|vertex| vectors.extend(inputs.iter_values_mut(vertex).take(options.dimension).map(|value| *value)));
    if vectors.iter().any(|value| !value.is_finite()) {
        bail_invalid!("Training diverged: the vectors are no longer finite. Lower learning_rate.");
    }
    Ok(vectors)
}

/// The cumulative sums of frequency^0.75, with frequencies estimated from one walk per vertex.
fn build_noise_distribution(
    context: &Context,
    walker: &RandomWalker<'_>,
    vertex_count: usize,
    options: &Node2VecOptions,
) -> Result<Vec<f64>> {
    let mut visit_counts = vec![0_u64; vertex_count];
    let sample_walk = |start| {
        walker.sample_walk(&mut create_rng(derive_seed(options.seed, 3), start), start as u32, options.walk_length)
    };
    for first_vertex in (0..vertex_count).step_by(MAX_WALKS_PER_BATCH) {
        let walks: Vec<_> = (first_vertex..vertex_count.min(first_vertex + MAX_WALKS_PER_BATCH))
            .into_par_iter()
            .map(sample_walk)
            .collect();
        walks.iter().flatten().for_each(|&vertex| visit_counts[vertex as usize] += 1);
        context.check_limits()?;
    }
    Ok(iter_cumulative_sums(visit_counts.into_iter().map(|visit_count| (visit_count as f64).powf(0.75))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_thread_count_invariant, generate_two_communities};

    #[test]
    fn nearest_embedding_is_in_same_community() {
        let graph = generate_two_communities(&mut create_rng(1, 0), 400, 0.08, 0.002);
        let options = Node2VecOptions {
            dimension: 12,
            walks_per_vertex: 10,
            walk_length: 30,
            window_size: 4,
            negative_sample_count: 3,
            epoch_count: 1,
            p: 1.0,
            q: 0.5,
            learning_rate: 0.025,
            seed: 5,
        };
        let vectors = assert_thread_count_invariant(|| train_node2vec(&Context::default(), &graph, &options).unwrap());
        let vectors = vectors.chunks(12).collect_vec();
        let get_distance =
            |u: usize, v: usize| vectors[u].iter().zip(vectors[v]).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
        let find_nearest =
            |u| (0..400).filter(|&v| v != u).min_by(|&a, &b| get_distance(u, a).total_cmp(&get_distance(u, b)));
        let correct_count = (0..400).filter(|&u| find_nearest(u).unwrap() % 2 == u % 2).count();
        assert!(correct_count >= 390, "{correct_count}");
    }
}
