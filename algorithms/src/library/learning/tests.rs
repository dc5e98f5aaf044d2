//! The learning queries, from their arguments to what they store.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::*;

use crate::context::Environment;
use crate::view_cache::ViewCache;
use crate::{AlgorithmOutput, PrintedValue, WriteBack, find_signature};

const VERTEX_COUNT: u32 = 60;

struct TestDatabase {
    store: Store,
    views: ViewCache,
}

impl TestDatabase {
    /// A graph `g` with a small-world graph of types `V` and `E`.
    fn new() -> Self {
        let database = Self { store: Store::new(BlockLayout::default()), views: ViewCache::default() };
        let (mut schema, mut transaction) = (Schema::default(), database.store.begin());
        schema.create_graph("g").unwrap();
        transaction.apply(Change::Schema(Arc::new(schema))).unwrap();
        transaction.commit().unwrap();
        database
            .run_query("generate_graph", "generator=small_world vertex_type=V edge_type=E vertices=60 rewiring=0.05");
        database
    }

    fn apply_writes(&self, writes: &[WriteBack]) -> Result<()> {
        let (input_snapshot, mut transaction) = (self.store.snapshot(), self.store.begin());
        writes.iter().try_for_each(|write| write.apply(&mut transaction, "g", &input_snapshot).map(drop))?;
        transaction.commit().map(drop)
    }

    fn set_attribute(&self, attribute: &str, ty: Type, get_value: impl Fn(u32) -> Value) {
        let vertices = (0..VERTEX_COUNT).map(|slot| VertexId::new(VertexTypeId(0), slot)).collect();
        let values = Column::from_values(&ty, (0..VERTEX_COUNT).map(get_value));
        self.apply_writes(&[WriteBack::VertexAttribute { attribute: attribute.to_owned(), vertices, ty, values }])
            .unwrap();
    }

    fn get_attribute(&self, attribute: &str) -> Vec<Value> {
        let snapshot = self.store.snapshot();
        let table = snapshot.get_table(VertexTypeId(0));
        (0..VERTEX_COUNT)
            .map(|slot| table.get_value(table.vertex_type().get_attribute_position(attribute).unwrap(), slot))
            .collect()
    }

    /// `arguments` are like `a=1 b=x`.
    fn try_run_query(&self, context: &Context, name: &str, arguments: &str) -> Result<AlgorithmOutput> {
        let (signature, snapshot) = (find_signature(name).unwrap(), self.store.snapshot());
        let mut values = vec![Value::Null; signature.parameters.len()];
        for (key, text) in arguments.split_whitespace().map(|argument| argument.split_once('=').unwrap()) {
            let (index, parameter) =
                signature.parameters.iter().find_position(|candidate| candidate.name == key).unwrap();
            values[index] = parameter.get_type().parse(text).unwrap_or_else(|_| Value::new_set([text.into()]));
        }
        let (scope, views) = (snapshot.schema().get_graph("g")?, &self.views);
        let output = signature.execute(
            &values,
            true,
            Environment { snapshot: &snapshot, scope, context, views, filter_evaluator: None },
        )?;
        self.apply_writes(&output.writes).map(|()| output)
    }

    #[track_caller]
    fn run_query(&self, name: &str, arguments: &str) -> AlgorithmOutput {
        self.try_run_query(&Context::default(), name, arguments).unwrap()
    }

    #[track_caller]
    fn assert_fails(&self, name: &str, arguments: &str, message: &str) {
        let error = self.try_run_query(&Context::default(), name, arguments).unwrap_err();
        assert!(error.message().contains(message), "{error}");
    }
}

fn get_printed_value(output: &AlgorithmOutput, key: &str) -> Value {
    match output.prints.iter().flatten().find(|(candidate, _)| candidate == key) {
        Some((_, PrintedValue::Value(_, value))) => value.clone(),
        unexpected_entry => panic!("{key} is {unexpected_entry:?}"),
    }
}

fn get_side_label(vertex: u32) -> Value {
    if vertex < VERTEX_COUNT / 2 { "east" } else { "west" }.into()
}

#[test]
fn stored_gcn_is_listed_applied_and_dropped() {
    let database = TestDatabase::new();
    database.set_attribute("side", Type::Str, get_side_label);
    database.set_attribute("words", Type::Str, |vertex| format!("w{} common", vertex / 10).into());
    let training_output =
        database.run_query("gcn", "features=words label=side epochs=60 model=sides confidence_attribute=sure");
    assert!(get_printed_value(&training_output, "test_accuracy").to::<f64>() > 0.9);
    assert_eq!(get_printed_value(&training_output, "curves").size(), 60);
    assert_eq!(database.run_query("list_models", "").return_value, Value::new_list(["sides".into()]));
    assert_eq!(
        database.run_query("gcn_predict", "model=sides confidence_attribute=again").return_value,
        training_output.return_value
    );
    assert_eq!(database.get_attribute("sure"), database.get_attribute("again"));
    database.assert_fails("graph_classifier_predict", "model=sides", "comes from gcn");
    database.assert_fails("gcn_predict", "model=side", "Did you mean 'sides'?");
    database.run_query("drop_model", "model=sides");
    database.assert_fails("drop_model", "model=sides", "does not exist");
}

#[test]
fn invalid_training_data_yields_descriptive_error() {
    let database = TestDatabase::new();
    database.set_attribute("side", Type::Str, get_side_label);
    database.set_attribute("blank", Type::Str, |_| "".into());
    database.set_attribute("part", Type::Str, |_| "train".into());
    database.set_attribute("ragged", Type::Double.into_list(), |vertex| {
        Value::new_list(vec![1.0.into(); 2 + usize::from(vertex == 7)])
    });
    database
        .set_attribute("huge", Type::Double.into_list(), |vertex| Value::new_list([(1e12 * f64::from(vertex)).into()]));
    database.assert_fails("gcn", "label=blank", "No training example has a label.");
    database.assert_fails("gcn", "label=blank split=part", "Vertex '0' is in the train split, but has no label.");
    database.assert_fails("gcn", "label=side split=side", "No vertex has 'train' in attribute 'side'.");
    database.assert_fails("gcn", "label=part", "a model needs two classes");
    database.assert_fails("gcn", "label=side features=ragged", "vertex '7' has 3 numbers, not 2");
    database.assert_fails("gcn", "label=side features=huge normalize=false", "Training diverged");
    database.assert_fails("gcn", "label=side hidden=16x", "Parameter 'hidden'");
    database.assert_fails(
        "graph_classifier_cv",
        "graph_attribute=part label=side",
        "has two labels, 'east' and 'west'",
    );
    database.assert_fails("graph_classifier_cv", "graph_attribute=side label=part", "a model needs two classes");
    database.assert_fails(
        "graph_classifier_cv",
        "graph_attribute=side label=side",
        "cannot exceed the 2 labeled graphs",
    );
    database.assert_fails("generate_graph", "generator=rmat vertex_type=V edge_type=F", "'V'");
    database.assert_fails("rare_categories", "priors=a:0.001", "cannot be 0.001");
}

#[test]
fn classifier_trained_on_generated_graphs_classifies_stored_graphs() {
    let database = TestDatabase::new();
    database.run_query("generate_graph", "generator=barabasi_albert vertex_type=W edge_type=F vertices=60");
    for method in ["network", "svm"] {
        let training_arguments = "generators=small_world,barabasi_albert vertices=60 graphs_per_class=30 batch_size=8";
        database.run_query("graph_classifier_train", &format!("model=shapes method={method} {training_arguments}"));
        for (ty, class) in [("V", "small_world"), ("W", "barabasi_albert")] {
            let output = database.run_query("graph_classifier_predict", &format!("model=shapes v_type_set={ty}"));
            assert_eq!(get_printed_value(&output, "predictions").as_slice()[0].as_slice()[1], class.into(), "{method}");
        }
    }
}

#[test]
fn link_model_learns_triadic_closure() {
    let database = TestDatabase::new();
    let snapshot = database.store.snapshot();
    let adjacency_key = snapshot.schema().get_edge_type(EdgeTypeId(0)).adjacency_keys().next().unwrap();
    let edges = (0..VERTEX_COUNT)
        .flat_map(|slot| snapshot.get_edges(adjacency_key, slot))
        .filter(|edge| edge.from < edge.to)
        .collect_vec();
    let mut rng = fastrand::Rng::with_seed(3);
    let values = edges.iter().map(|_| rng.i64(0..100)).collect();
    database
        .apply_writes(&[WriteBack::EdgeAttribute { attribute: "day".into(), edges, ty: Type::Int, values }])
        .unwrap();
    let training_output = database.run_query("link_model", "time_attribute=day model=next epochs=60");
    assert!(training_output.return_value.to::<f64>() > 0.8);
    let evaluation = database.run_query("evaluate_links", "time_attribute=day").return_value;
    let method_aucs = evaluation.elements().map(|row| (row.as_slice()[0].clone(), row.as_slice()[1].to::<f64>()));
    let Value::Map(actual) = get_printed_value(&training_output, "single_score_auc") else { panic!() };
    method_aucs.for_each(|(name, auc)| assert!((actual[&name].to::<f64>() - auc).abs() < 1e-12));
    database.assert_fails("link_model", "time_attribute=day split_time=100", "nothing to test on");
}

#[test]
fn rewiring_preserves_edge_count_and_reduces_triangles() {
    let database = TestDatabase::new();
    database.run_query("rewire", "edge_type=F moves=300");
    let [original, rewired] = ["E", "F"].map(|ty| database.run_query("fingerprint", &format!("e_type_set={ty}")));
    let [original, rewired] =
        [original, rewired].map(|output| get_printed_value(&output, "fingerprint").as_slice().to_vec());
    assert_eq!((&original[48], &rewired[48]), (&180.0.into(), &180.0.into()));
    assert!(rewired[53].to::<f64>() < original[53].to::<f64>() / 2.0);
}

#[test]
fn repeated_single_queries_equal_run_with_oracle() {
    let database = TestDatabase::new();
    let get_class = |vertex: u32| Value::from(if vertex % 20 == 19 { "rare" } else { "usual" });
    database.set_attribute("truth", Type::Str, get_class);
    let oracle_queries = database.run_query("rare_categories", "priors=rare:0.05 oracle=truth budget=60").return_value;
    let mut queried_vertices: Vec<Value> = Vec::new();
    loop {
        let is_queried = |vertex| queried_vertices.iter().any(|candidate| candidate.to::<VertexId>().slot() == vertex);
        database.set_attribute(
            "known",
            Type::Str,
            |vertex| if is_queried(vertex) { get_class(vertex) } else { "".into() },
        );
        match database.run_query("rare_categories", "priors=rare:0.05 label=known budget=1").return_value.as_slice() {
            [next_vertex] => queried_vertices.push(next_vertex.clone()),
            _ => break,
        }
    }
    assert!(queried_vertices.len() > 1);
    assert_eq!(Value::new_list(queried_vertices), oracle_queries);
}

#[test]
fn long_queries_fail_with_timeout() {
    let database = TestDatabase::new();
    database.set_attribute("side", Type::Str, get_side_label);
    let runs = [
        ("node2vec", "walks=10000 epochs=10000"),
        ("gcn", "label=side epochs=100000 hidden=512,512"),
        ("graph_classifier_cv", "generators=rmat,rewired graphs_per_class=100000"),
        ("rewire", "edge_type=F moves=1000000000"),
        ("nonlinear_laplacian", "step=0.000001 maximum_iteration=1000000000000"),
    ];
    for (name, arguments) in runs {
        let context = Context::default().with_timeout(std::time::Duration::from_millis(20));
        assert_eq!(database.try_run_query(&context, name, arguments).unwrap_err().kind(), ErrorKind::Timeout, "{name}");
    }
}
