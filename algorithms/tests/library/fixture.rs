//! A stored graph to call the queries on.

use std::sync::Arc;

use oncilla_algorithms::{
    AlgorithmOutput, Environment, FilterEvaluator, ParameterKind, Signature, ViewCache, find_signature,
};
use oncilla_storage::*;

/// The vertex types `A` and `B`, with integer ids.
pub(crate) const A: VertexTypeId = VertexTypeId(0);
pub(crate) const B: VertexTypeId = VertexTypeId(1);

/// Parameter names with their values as strings. The elements of a set are separated by spaces.
pub(crate) type Arguments<'a> = &'a [(&'a str, &'a str)];

/// The graph `g`, with the directed edge type `arc` (reverse `back`) and the undirected `tie`. Both may be parallel.
pub(crate) struct Fixture {
    pub(crate) store: Store,
    pub(crate) context: Context,
    views: ViewCache,
}

/// A filter whose condition is an exclusive upper bound on a vertex's id or an edge's time.
#[derive(Debug)]
struct UpperBoundFilter<'a>(&'a Snapshot);

impl FilterEvaluator for UpperBoundFilter<'_> {
    fn evaluate(&self, condition: &str, _: &str, _: Type, elements: Column) -> Result<Vec<bool>> {
        let get_filter_value = |element| match element {
            Value::Edge(edge) => self.0.get_edge_value(edge, 0),
            vertex => self.0.get_primary_id(vertex.to()),
        };
        Ok(elements.iter().map(|element| get_filter_value(element).to::<i64>() < condition.parse().unwrap()).collect())
    }
}

impl Fixture {
    pub(crate) fn new(block_layout: BlockLayout) -> Self {
        let mut schema = Schema::default();
        schema.create_graph("g").unwrap();
        let attributes =
            [("label", Type::Str), ("embeddings", Type::Double.into_list()), ("item_list", Type::Int.into_list())];
        for name in ["A", "B"] {
            let attributes = attributes.clone().map(|(name, ty)| Attribute::new(name, ty)).to_vec();
            let id = schema.add_vertex_type(VertexType::new(name, Attribute::new("id", Type::Int), attributes));
            schema.include_vertex_type("g", id.unwrap()).unwrap();
        }
        for (name, reverse_name) in [("arc", Some("back")), ("tie", None)] {
            let attributes = vec![Attribute::new("time", Type::Int), Attribute::new("weight", Type::Double)];
            let mut ty = EdgeType::new(name, reverse_name.is_some(), vec![(A, A), (A, B)], attributes);
            (ty.reverse_name, ty.discriminator_count) = (reverse_name.map(str::to_owned), 1);
            let id = schema.add_edge_type(ty).unwrap();
            schema.include_edge_type("g", id).unwrap();
        }
        let fixture =
            Self { store: Store::new(block_layout), context: Context::default(), views: ViewCache::default() };
        fixture.commit_change(|transaction| transaction.apply(Change::Schema(Arc::new(schema))));
        fixture
    }

    pub(crate) fn commit_change(&self, apply_change: impl FnOnce(&mut Transaction<'_>) -> Result<()>) {
        let mut transaction = self.store.begin();
        apply_change(&mut transaction).unwrap();
        transaction.commit().unwrap();
    }

    /// A vertex's label and vector follow from its id. Every third has no label, and a vector of zeros.
    pub(crate) fn add_vertices(&self, vertex_type: VertexTypeId, ids: impl Iterator<Item = i64> + Clone) {
        let labels = Column::from_values(&Type::Str, ids.clone().map(|id| ["", "x", "y"][id as usize % 3].into()));
        let create_vector = |id: i64| Value::new_list([id % 3, id % 3 * (id % 5)].map(|x| Value::Double(x as f64)));
        let writes =
            vec![AttributeWrite::set(0, labels), AttributeWrite::set(1, ids.clone().map(create_vector).collect())];
        self.commit_change(|transaction| {
            let slots = transaction.intern(vertex_type, &ids.collect())?;
            transaction.apply(Change::UpsertVertices { vertex_type, slots, writes })
        });
    }

    /// Adds (source, target, weight) edges from `A`. An edge's time is its index in `edges`.
    pub(crate) fn add_edges(&self, name: &str, target: VertexTypeId, edges: &[(i64, i64, f64)]) {
        self.commit_change(|transaction| {
            let scope = transaction.snapshot().schema().get_graph("g")?;
            let adjacency_key = scope.get_adjacency_key(A, scope.get_edge(name)?, target)?;
            let from = transaction.intern(A, &edges.iter().map(|edge| edge.0).collect())?;
            let to = transaction.intern(target, &edges.iter().map(|edge| edge.1).collect())?;
            let writes = vec![AttributeWrite::set(1, edges.iter().map(|edge| edge.2).collect())];
            let edges = EdgeRows { adjacency_key, from, to, discriminators: vec![(0..edges.len() as i64).collect()] };
            transaction.apply(Change::UpsertEdges { edges, writes })
        });
    }

    /// The vertex of type `A` with this id; unset if there is none.
    pub(crate) fn find_vertex(&self, id: &str) -> VertexId {
        self.store.snapshot().get_table(A).find(&Value::Int(id.parse().unwrap())).unwrap_or_default()
    }

    /// Ignores the arguments that `signature` lacks. Ids passed for a vertex type parameter form a vertex set.
    pub(crate) fn call_algorithm(
        &self,
        signature: &'static Signature,
        arguments: Arguments<'_>,
    ) -> Result<AlgorithmOutput> {
        let arguments: Vec<Value> = (signature.parameters.iter())
            .map(|parameter| {
                let Some(&(_, text)) = arguments.iter().find(|(name, _)| *name == parameter.name) else {
                    return Value::Null;
                };
                let iter_vertices = || text.split(' ').map(|id| self.find_vertex(id));
                match parameter.kind {
                    ParameterKind::Vertex => self.find_vertex(text).into(),
                    ParameterKind::Vertices => Value::new_set(iter_vertices().map(Value::from)),
                    ParameterKind::VertexType | ParameterKind::VertexTypes if text.starts_with(char::is_numeric) => {
                        iter_vertices().collect::<VertexSet>().into()
                    }
                    _ if parameter.get_type() == Type::Str.into_set() => {
                        Value::new_set(text.split(' ').map(Value::from))
                    }
                    _ => parameter.get_type().parse(text).unwrap(),
                }
            })
            .collect();
        let (snapshot, Self { context, views, .. }) = (&*self.store.snapshot(), self);
        let (arguments, scope) = (&arguments, snapshot.schema().get_graph("g")?);
        let needs_return_value = true;
        signature.execute(
            arguments,
            needs_return_value,
            Environment { snapshot, scope, context, views, filter_evaluator: Some(&UpperBoundFilter(snapshot)) },
        )
    }

    /// Calls a query that must succeed, and stores what it writes.
    pub(crate) fn run_and_store(&self, name: &str, arguments: Arguments<'_>) -> AlgorithmOutput {
        let (signature, input_snapshot) = (find_signature(name).unwrap(), self.store.snapshot());
        assert!(arguments.iter().all(|(name, _)| signature.parameters.iter().any(|parameter| parameter.name == *name)));
        let output = self.call_algorithm(signature, arguments).unwrap();
        self.apply_writes(&output, &input_snapshot).unwrap();
        output
    }

    pub(crate) fn apply_writes(&self, output: &AlgorithmOutput, input_snapshot: &Snapshot) -> Result<()> {
        let mut transaction = self.store.begin();
        output.writes.iter().try_for_each(|write| write.apply(&mut transaction, "g", input_snapshot).map(drop))?;
        transaction.commit().map(drop)
    }
}
