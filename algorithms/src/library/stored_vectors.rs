//! The queries that compare and cluster the vectors that vertices hold in a list attribute.

use itertools::Itertools;
use oncilla_storage::{Result, Type, Value, VertexId, bail_invalid};

use super::parameters::*;
use crate::context::AlgorithmContext;
use crate::kernels::community::k_means::{Clusters, run_k_means};
use crate::kernels::similarity::cosine::compute_cosine_similarity;
use crate::kernels::similarity::vectors::select_top_scored;
use crate::output::VertexScores;
use crate::parallel::{ScratchPool, split_into_ranges};
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::view::Subgraph;
use crate::{AlgorithmOutput, Category, PrintedValue, Signature};

const MAX_CLUSTERS: usize = 10_000;

const QUERY_VERTEX: P = P::new("v1", Vertex, "The vertex to compare");
const DIMENSION: P =
    P::new("embedding_dimension", Int, "The number of leading entries to compare; all that `v1` has if omitted");
const EMBEDDING: P = P::new("embedding_attribute", VertexAttribute, "The LIST of numbers that holds the vector");
const MAX_SHIFT: P =
    P::new("max_change", Float, "Stop once the centroids move by no more than this in an iteration").with_default("1");
const RANDOM: P =
    P::new("random", Bool, "Whether to initialize by k-means++ instead of farthest-first").with_default("false");

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    Signature {
        name: "embedding_cosine_similarity",
        category: Category::Similarity,
        help: "Finds the vertices whose stored vectors are most similar to that of one vertex.",
        parameters: &[
            QUERY_VERTEX, P::new("vert_types", VertexTypes,
                "The types to search; all that have the attribute if omitted"),
            DIMENSION, P::new("k", Int, "The number of vertices to find; negative for all").with_default("10"),
            EMBEDDING,
        ],
        return_type: VertexScores::get_return_type,
        run: run_similarity_search,
    },
    Signature {
        name: "embedding_pairwise_cosine_similarity",
        category: Category::Similarity,
        help: "Computes the cosine similarity of the stored vectors of two vertices.",
        parameters: &[QUERY_VERTEX, P::new("v2", Vertex, "The second vertex"), DIMENSION, EMBEDDING],
        return_type: || Type::Float,
        run: run_pairwise_similarity,
    },
    Signature {
        name: "kmeans",
        category: Category::Community,
        help: "Clusters the vectors `embeddings` of the vertices' out-neighbors, for each number of clusters in a \
               range.",
        parameters: &[
            P::new("k", Int, "The minimum number of clusters").with_default("2"),
            P::new("max_k", Int, "The maximum number of clusters").with_default("5"),
            MAX_SHIFT, V_TYPE, E_TYPE, RANDOM, PRINT_RESULTS, FILE_PATH,
        ],
        return_type: || Type::new_map(Type::Int, Type::Float.into_list()),
        run: run_clustering_per_k,
    },
    Signature {
        name: "kmeans_sub",
        category: Category::Community,
        help: "Clusters the vectors `embeddings` of the vertices' out-neighbors.",
        parameters: &[
            P::new("k", Int, "The number of clusters").with_default("2"), MAX_SHIFT, V_TYPE, E_TYPE, RANDOM,
            PRINT_RESULTS,
            FILE_PATH, RESULT_ATTRIBUTE,
        ],
        return_type: || Type::Float.into_list(),
        run: run_clustering,
    },
];

/// The first `length` entries of the list attribute `name` of `vertex`; all if `length` is `None`.
fn read_vector(call: &AlgorithmContext<'_>, vertex: VertexId, name: &str, length: Option<usize>) -> Result<Vec<f64>> {
    let table = call.snapshot.get_table(vertex.vertex_type());
    let position = table.vertex_type().get_attribute_position(name)?;
    let (ty, list) = (&table.vertex_type().attributes[position].ty, table.get_value(position, vertex.slot()));
    if !matches!(ty, Type::List(element) if element.is_numeric()) {
        bail_invalid!("Attribute '{name}' is {ty}, but a vector must be a LIST of numbers.");
    }
    let (id, length) = (call.snapshot.display_id(vertex), length.unwrap_or(list.size()));
    let Some(entries) = list.as_slice().get(..length) else {
        bail_invalid!("Attribute '{name}' of vertex '{id}' has {} entries, but {length} are needed.", list.size());
    };
    if entries.iter().any(|entry| !entry.to::<f32>().is_finite()) {
        bail_invalid!("Attribute '{name}' of vertex '{id}' holds an entry that is not a number, or is too large.");
    }
    Ok(entries.iter().map(Value::to).collect())
}

fn read_query_vector(call: &AlgorithmContext<'_>) -> Result<(String, Vec<f64>)> {
    let has_dimension = !call.get_argument("embedding_dimension").is_null();
    let length = has_dimension.then(|| call.get_count_in_range("embedding_dimension", 0..=usize::MAX)).transpose()?;
    let name = call.get_required_string("embedding_attribute")?;
    read_vector(call, call.get_vertex("v1")?, &name, length).map(|query_vector| (name, query_vector))
}

fn score_cosine(a: &[f64], b: &[f64]) -> f32 {
    // A vector with a NaN ranks as unrelated.
    Some(compute_cosine_similarity(a, b) as f32).filter(|score| !score.is_nan()).unwrap_or(0.0)
}

fn run_pairwise_similarity(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (name, query_vector) = read_query_vector(call)?;
    let similarity =
        score_cosine(&query_vector, &read_vector(call, call.get_vertex("v2")?, &name, Some(query_vector.len()))?);
    Ok(AlgorithmOutput::from_value(call, "similarity", Type::Float, similarity.into()))
}

fn run_similarity_search(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let ((name, query_vector), source) = (read_query_vector(call)?, call.get_vertex("v1")?);
    let graph = Subgraph::new(*call, call.get_vertex_types_with_attribute(&name)?, Vec::new(), "")?;
    let ids = graph.vertices.ids();
    let mut scored_vertices =
        ScratchPool::new(|| ()).map_rows(call.context, &split_into_ranges(ids.len(), 1024), |(), row| {
            Ok((
                row as u32,
                score_cosine(&query_vector, &read_vector(call, ids[row], &name, Some(query_vector.len()))?),
            ))
        })?;
    scored_vertices.retain(|&(candidate, _)| ids[candidate as usize] != source);
    let top_matches = select_top_scored(scored_vertices, &graph.get_id_order()?.ranks, call.get_limit("k")).into_iter();
    let (vertices, scores): (Vec<VertexId>, Vec<f32>) =
        top_matches.map(|(candidate, score)| (ids[candidate as usize], score)).unzip();
    let mut output = AlgorithmOutput::default();
    output.print_value(
        "kMostSimilar",
        PrintedValue::from_vertices_with_attributes(vertices.clone()).with_column(
            "@sum_similarity_score",
            Type::Float,
            scores.clone().into(),
        ),
    );
    output.write_vertex_values(call, "", vertices, Type::Float, scores.into());
    Ok(output)
}

/// The out-neighbors of the selected vertices, in id order, and their vectors.
fn read_points(call: &AlgorithmContext<'_>) -> Result<(Vec<VertexId>, Vec<Vec<f64>>)> {
    let graph = call.select_subgraph_from_types(call.get_vertex_types()?, "")?;
    let (incoming, mut targets) = (graph.get_incoming()?, graph.get_id_order()?.sorted_indices.clone());
    targets.retain(|&vertex| incoming.get_degree(vertex as usize) > 0);
    let vertices = graph.vertices.get_ids(&targets);
    let Some(&first_vertex) = vertices.first() else {
        bail_invalid!("The selected edges lead to no vertex, so there is nothing to cluster.")
    };
    let length = read_vector(call, first_vertex, "embeddings", None)?.len();
    let read_point = |(): &mut (), row: usize| read_vector(call, vertices[row], "embeddings", Some(length));
    let points =
        ScratchPool::new(|| ()).map_rows(call.context, &split_into_ranges(vertices.len(), 1024), read_point)?;
    Ok((vertices, points))
}

/// The clusters, and their summary: the largest shift, the mean shift and the mean size.
fn compute_clusters(call: &AlgorithmContext<'_>, points: &[Vec<f64>], k: usize) -> Result<(Clusters, Value)> {
    let clusters = run_k_means(
        call.context,
        points,
        k,
        call.get_argument("max_change").to(),
        call.get_bool("random").then_some(0),
    )?;
    let shifts = clusters.shifts.iter().copied();
    let summary = [shifts.clone().fold(0.0, f64::max), shifts.sum::<f64>() / k as f64, points.len() as f64 / k as f64];
    Ok((clusters, Value::new_list(summary.map(|statistic| (statistic as f32).min(f32::MAX).into()))))
}

fn run_clustering_per_k(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let min_k = call.get_count_in_range("k", 1..=MAX_CLUSTERS)?;
    let (k_range, (_, points)) = (min_k..=call.get_count_in_range("max_k", min_k..=MAX_CLUSTERS)?, read_points(call)?);
    let summaries: Vec<Value> =
        k_range.clone().map(|k| Ok(compute_clusters(call, &points, k)?.1)).collect::<Result<_>>()?;
    let k_values = k_range.map(|k| k as i64);
    let summaries_by_k = Value::new_map(k_values.clone().map(Value::Int).zip(summaries.iter().cloned()));
    let mut output =
        AlgorithmOutput::from_value(call, "@@k_map", Type::new_map(Type::Int, Type::Float.into_list()), summaries_by_k);
    output.export_rows(call, "", || vec![(Type::Int, k_values.collect()), (Type::Float.into_list(), summaries.into())]);
    Ok(output)
}

fn run_clustering(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let (k, (vertices, points)) = (call.get_count_in_range("k", 1..=MAX_CLUSTERS)?, read_points(call)?);
    let ((Clusters { centroids, assignments, .. }, summary), mut output) =
        (compute_clusters(call, &points, k)?, AlgorithmOutput::default());
    if call.should_print() {
        let distances = assignments.iter().map(|&(_, distance)| distance);
        let [min_distance, max_distance] =
            [f64::min, f64::max].map(|select_extreme| distances.clone().reduce(select_extreme).unwrap_or(0.0));
        let cluster_stats = Value::new_tuple([
            Value::Int(k as i64),
            min_distance.into(),
            max_distance.into(),
            (distances.sum::<f64>() / points.len() as f64).into(),
        ]);
        let fields = ["min_dist", "max_dist", "avg_dist"].map(|name| (name, Type::Double));
        output.print_value(
            "clusterInfo",
            PrintedValue::from_list(
                Type::new_tuple([("num_of_clusters", Type::Int)].into_iter().chain(fields)),
                [cluster_stats],
            ),
        );
        let centroids = centroids.into_iter().map(|centroid| Value::new_list(centroid.into_iter().map(Value::from)));
        output.print_value("centroids", PrintedValue::from_list(Type::Double.into_list(), centroids));
        let sizes = assignments.iter().map(|&(cluster, _)| cluster as i64).counts().into_iter();
        let sizes = Value::new_map(sizes.map(|(cluster, size)| (cluster.into(), Value::Int(size as i64))));
        output.print_value("groupsSizes", PrintedValue::Value(Type::new_map(Type::Int, Type::Int), sizes));
    }
    output.write_vertex_values(
        call,
        "",
        vertices,
        Type::Int,
        assignments.iter().map(|&(cluster, _)| cluster as i64).collect(),
    );
    Ok(AlgorithmOutput { return_value: summary, ..output })
}
