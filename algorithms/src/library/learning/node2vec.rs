//! The query that embeds vertices by random walks.

use oncilla_learning::embedding::{Node2VecOptions, train_node2vec};
use oncilla_storage::{Column, Result, Type, Value};

use super::input::{LearningInput, get_seed};
use super::training::{EPOCHS, LEARNING_RATE, get_learning_rate};
use crate::context::AlgorithmContext;
use crate::library::parameters::*;
use crate::parameter::Parameter as P;
use crate::parameter::ParameterKind::*;
use crate::{AlgorithmOutput, Category, Signature};

const MAX_VERTICES: usize = 1_000_000;

#[rustfmt::skip]
pub(super) const NODE2VEC: Signature = Signature {
    name: "node2vec",
    category: Category::Learning,
    help: "Computes an embedding per vertex, such that vertices that co-occur in random walks have similar vectors.",
    parameters: &[
        V_TYPE_SET, E_TYPE_SET, WEIGHT,
        P::new("dimension", Int, "The length of a vector").with_default("128"),
        P::new("walks", Int, "The number of walks that start at each vertex").with_default("10"),
        P::new("walk_length", Int, "The number of vertices in a walk").with_default("80"),
        P::new("window", Int, "The maximum distance of a context vertex along a walk").with_default("10"),
        P::new("p", Float, "Below 1, walks tend to step back").with_default("1"),
        P::new("q", Float, "Below 1, walks tend to move outward; above 1, they stay local").with_default("1"),
        P::new("negatives", Int, "The number of negative samples per positive pair").with_default("5"),
        EPOCHS.with_default("1"), LEARNING_RATE.with_default("0.025"),
        P::new("directed", Bool, "Whether walks follow the direction of the edges").with_default("false"),
        RANDOM_STATE, PRINT_LIMIT.with_default("10"), PRINT_RESULTS, RESULT_ATTRIBUTE, FILE_PATH,
    ],
    return_type: || Type::new_map(Type::VERTEX, Type::Double.into_list()),
    run: run_node2vec,
};

fn run_node2vec(call: &AlgorithmContext<'_>) -> Result<AlgorithmOutput> {
    let options = Node2VecOptions {
        dimension: call.get_count_in_range("dimension", 1..=1024)?,
        walks_per_vertex: call.get_count_in_range("walks", 1..=10_000)?,
        walk_length: call.get_count_in_range("walk_length", 2..=1000)?,
        window_size: call.get_count_in_range("window", 1..=50)?,
        negative_sample_count: call.get_count_in_range("negatives", 1..=20)?,
        epoch_count: call.get_count_in_range("epochs", 1..=10_000)?,
        p: call.get_float_in_range("p", 1e-6..=1e6)?,
        q: call.get_float_in_range("q", 1e-6..=1e6)?,
        learning_rate: get_learning_rate(call)?,
        seed: get_seed(call),
    };
    let input = LearningInput::new(call, "")?.check_vertex_limit(MAX_VERTICES)?;
    let graph = if call.get_bool("directed") {
        input.build_matrix(&*input.graph.get_outgoing()?, false)
    } else {
        input.build_undirected_matrix()
    };
    let vectors = train_node2vec(call.context, &graph?, &options)?;
    let output_count =
        if call.needs_all_results() { usize::MAX } else { call.get_limit("print_limit") }.min(input.vertices.len());
    call.context.reserve_for::<Value>(output_count * options.dimension)?;
    let build_embedding_list = |vector: &[f32]| {
        call.context.check_limits().map(|()| Value::new_list(vector.iter().map(|&x| f64::from(x).into())))
    };
    let lists: Column =
        vectors.chunks(options.dimension).take(output_count).map(build_embedding_list).collect::<Result<_>>()?;
    let mut output = AlgorithmOutput::default();
    input.print_vertices(&mut output, "embeddings", &[("embedding", Type::Double.into_list(), &lists)]);
    output.write_vertex_values(call, "Vertex_ID,Embedding", input.vertices, Type::Double.into_list(), lists);
    Ok(output)
}
