//! Random transactions, each applied to a store and to a reference model.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use oncilla_storage::*;

/// (edge type, from, to, discriminator), with the endpoints of an undirected edge sorted.
type EdgeKey = (usize, Endpoint, Endpoint, i64);
/// (vertex type, id).
type Endpoint = (usize, u32);

const IS_UNDIRECTED: [bool; 4] = [false, true, true, false];
const PAIRS: [&[(usize, usize)]; 4] = [&[(0, 0), (0, 1)], &[(0, 0)], &[(0, 1)], &[(1, 1)]];
const HAS_DISCRIMINATOR: [bool; 4] = [false, true, false, true];
const DEFAULT_COUNTER: i64 = 7;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Model {
    vertices: BTreeMap<Endpoint, i64>,
    edges: BTreeMap<EdgeKey, i64>,
}

fn create_edge_key(ty: usize, from: Endpoint, to: Endpoint, discriminator: i64) -> EdgeKey {
    let (from, to) = if IS_UNDIRECTED[ty] && to < from { (to, from) } else { (from, to) };
    (ty, from, to, discriminator)
}

pub(crate) fn to_type_id(ty: usize) -> VertexTypeId {
    VertexTypeId(ty as u16)
}

fn create_counter_attribute() -> Attribute {
    let mut attribute = Attribute::new("n", Type::Int);
    attribute.default = Value::Int(DEFAULT_COUNTER);
    attribute
}

pub(crate) fn declare_types(store: &Store) -> Result<()> {
    let mut schema = Schema::default();
    for (name, id_type) in [("A", Type::Int), ("B", Type::Str)] {
        schema
            .add_vertex_type(VertexType::new(name, Attribute::new("id", id_type), vec![create_counter_attribute()]))
            .unwrap();
    }
    for ty in 0..4 {
        let pairs = PAIRS[ty].iter().map(|&(from, to)| (to_type_id(from), to_type_id(to))).collect();
        let mut edge_type =
            EdgeType::new(format!("e{ty}"), !IS_UNDIRECTED[ty], pairs, vec![create_counter_attribute()]);
        if HAS_DISCRIMINATOR[ty] {
            edge_type.attributes.insert(0, Attribute::new("d", Type::Int));
            edge_type.discriminator_count = 1;
        }
        schema.add_edge_type(edge_type).unwrap();
    }
    let mut transaction = store.begin();
    transaction.apply(Change::Schema(Arc::new(schema)))?;
    transaction.commit().map(drop)
}

pub(crate) fn create_store(layout: BlockLayout) -> Store {
    let store = Store::new(layout);
    declare_types(&store).unwrap();
    store
}

/// Odd integer ids are too large to be their own tag in the index.
fn to_primary_id((ty, id): Endpoint) -> Value {
    if ty == 0 { Value::Int(i64::from(id) << (40 * (id % 2))) } else { format!("v{id}").into() }
}

fn to_endpoint(snapshot: &Snapshot, vertex: VertexId) -> Endpoint {
    match snapshot.get_primary_id(vertex) {
        Value::Int(id) => (0, (if id >> 40 > 0 { id >> 40 } else { id }) as u32),
        string => (1, string.as_str()[1..].parse().unwrap()),
    }
}

pub(crate) fn intern_ids(transaction: &mut Transaction, ty: usize, ids: &[u32]) -> Vec<u32> {
    let column = Column::from_values([&Type::Int, &Type::Str][ty], ids.iter().map(|&id| to_primary_id((ty, id))));
    transaction.intern(to_type_id(ty), &column).unwrap()
}

fn generate_write(rng: &mut Rng, operation_rng: &mut Rng, position: usize, row_count: usize) -> AttributeWrite {
    let op = operation_rng.choice([WriteOp::Set, WriteOp::Add, WriteOp::Max, WriteOp::IgnoreIfExists]).unwrap();
    let presence_flags = rng.bool().then(|| (0..row_count).map(|_| rng.bool()).collect());
    AttributeWrite { position, op, values: (0..row_count).map(|_| rng.i64(0..20)).collect(), present: presence_flags }
}

fn upsert_model<K: Ord>(stored: &mut BTreeMap<K, i64>, key: K, write: &AttributeWrite, row: usize) {
    let value = write
        .present
        .as_ref()
        .is_none_or(|presence_flags| presence_flags[row])
        .then(|| write.values.as_slice::<i64>()[row]);
    let new_value = match (stored.get(&key), value, write.op) {
        (None, ..) => value.unwrap_or(DEFAULT_COUNTER),
        (Some(_), Some(value), WriteOp::Set) => value,
        (Some(old_value), Some(value), WriteOp::Add) => old_value + value,
        (Some(old_value), Some(value), WriteOp::Max) => value.max(*old_value),
        (Some(old_value), ..) => *old_value,
    };
    stored.insert(key, new_value);
}

fn change_vertices(rng: &mut Rng, ids: &[u32], transaction: &mut Transaction, model: &mut Model) {
    let ty = rng.usize(..2);
    let (vertex_type, mut slots) = (to_type_id(ty), intern_ids(transaction, ty, ids));
    if rng.bool() {
        let write = generate_write(&mut rng.fork(), rng, 0, ids.len());
        ids.iter().enumerate().for_each(|(row, &id)| upsert_model(&mut model.vertices, (ty, id), &write, row));
        return transaction.apply(Change::UpsertVertices { vertex_type, slots, writes: vec![write] }).unwrap();
    }
    slots.truncate(4);
    for &id in &ids[..slots.len()] {
        model.vertices.remove(&(ty, id));
        model.edges.retain(|&(_, from, to, _), _| from != (ty, id) && to != (ty, id));
    }
    transaction.apply(Change::DeleteVertices { vertex_type, slots }).unwrap();
}

/// `operation_rng` chooses the type and the operation, and `rng` the values.
pub(crate) fn change_edges(
    rng: &mut Rng,
    operation_rng: &mut Rng,
    [from, to]: &[Vec<u32>; 2],
    transaction: &mut Transaction,
    model: &mut Model,
) {
    let ty = operation_rng.usize(..4);
    let &(source, target) = operation_rng.choice(PAIRS[ty]).unwrap();
    let edge_direction = transaction.snapshot().schema().get_edge_type(EdgeTypeId(ty as u16)).get_forward_direction();
    let discriminators: Vec<i64> = from.iter().map(|_| if HAS_DISCRIMINATOR[ty] { rng.i64(0..3) } else { 0 }).collect();
    let mut edges = EdgeRows {
        adjacency_key: AdjacencyKey { source: to_type_id(source), edge_direction, target: to_type_id(target) },
        from: intern_ids(transaction, source, from),
        to: intern_ids(transaction, target, to),
        discriminators: HAS_DISCRIMINATOR[ty].then(|| discriminators.clone().into()).into_iter().collect(),
    };
    if rng.bool() {
        edges = EdgeRows { adjacency_key: edges.adjacency_key.mirror(), from: edges.to, to: edges.from, ..edges };
    }
    let keys =
        (0..from.len()).map(|row| create_edge_key(ty, (source, from[row]), (target, to[row]), discriminators[row]));
    if operation_rng.u8(..3) > 0 {
        let write = generate_write(rng, operation_rng, edges.discriminators.len(), from.len());
        for (row, key) in keys.enumerate() {
            model.vertices.entry(key.1).or_insert(DEFAULT_COUNTER);
            model.vertices.entry(key.2).or_insert(DEFAULT_COUNTER);
            upsert_model(&mut model.edges, key, &write, row);
        }
        return transaction.apply(Change::UpsertEdges { edges, writes: vec![write] }).unwrap();
    }
    let deletes_all_parallel = operation_rng.bool();
    if deletes_all_parallel {
        edges.discriminators.clear();
    }
    for key in keys {
        model.edges.retain(|stored_key, _| {
            (stored_key.0, stored_key.1, stored_key.2) != (ty, key.1, key.2)
                || !deletes_all_parallel && stored_key.3 != key.3
        });
    }
    transaction.apply(Change::DeleteEdges(edges)).unwrap();
}

/// Drops an attribute and adds one of the same name, which must not inherit its data.
fn replace_attribute(rng: &mut Rng, transaction: &mut Transaction, model: &mut Model) {
    let mut schema = Schema::clone(transaction.snapshot().schema());
    let replace_last_attribute =
        |attributes: &mut Vec<Attribute>| *attributes.last_mut().unwrap() = create_counter_attribute();
    let ty = rng.usize(..2);
    if rng.bool() {
        schema.alter_vertex_type(to_type_id(ty), replace_last_attribute).unwrap();
        model.vertices.iter_mut().filter(|(key, _)| key.0 == ty).for_each(|(_, value)| *value = DEFAULT_COUNTER);
    } else {
        schema
            .alter_edge_type(EdgeTypeId(ty as u16), |edge_type| replace_last_attribute(&mut edge_type.attributes))
            .unwrap();
        model.edges.iter_mut().filter(|(key, _)| key.0 == ty).for_each(|(_, value)| *value = DEFAULT_COUNTER);
    }
    transaction.apply(Change::Schema(Arc::new(schema))).unwrap();
}

pub(crate) fn generate_endpoints(rng: &mut Rng, row_count: usize, id_range: u32) -> [Vec<u32>; 2] {
    [(); 2].map(|()| (0..row_count).map(|_| rng.u32(..id_range)).collect())
}

/// Applies a few changes of any kind.
pub(crate) fn apply_random_changes(rng: &mut Rng, id_range: u32, transaction: &mut Transaction, model: &mut Model) {
    for _ in 0..rng.usize(1..4) {
        let row_count = rng.choice([0, 1, 3, 80]).unwrap();
        let endpoints = generate_endpoints(rng, row_count, id_range);
        match rng.u8(..20) {
            0 => replace_attribute(rng, transaction, model),
            1..7 => change_vertices(rng, &endpoints[0], transaction, model),
            _ => change_edges(&mut rng.fork(), rng, &endpoints, transaction, model),
        }
    }
}

/// Reads the snapshot into a model, and asserts that both endpoints, the counts and the id index agree.
pub(crate) fn read_model(snapshot: &Snapshot, id_range: u32) -> Model {
    let mut model = Model::default();
    for (ty, table) in (0..2).filter_map(|ty| Some((ty, snapshot.find_table(to_type_id(ty))?))) {
        let vertices = table.vertices();
        let mut indexed_vertices: Vec<_> =
            (0..id_range).filter_map(|id| table.find(&to_primary_id((ty, id)))).collect();
        indexed_vertices.sort();
        assert_eq!((&indexed_vertices, table.vertex_count() as usize), (&vertices, vertices.len()));
        model.vertices.extend(
            vertices
                .iter()
                .map(|&vertex| (to_endpoint(snapshot, vertex), table.get_value(0, vertex.slot()).to::<i64>())),
        );
        for (key, adjacency) in table.adjacencies() {
            assert!((0..table.slot_count()).all(|slot| adjacency.get_targets(slot).is_sorted()));
            let entry_count = adjacency.blocks().map(|(_, block)| block.targets().len() as u64).sum::<u64>();
            assert!(entry_count == adjacency.count_entries() && entry_count <= adjacency.entry_count_upper_bound());
            let edge_type = key.edge_direction.edge_type.index();
            let counter_position = usize::from(HAS_DISCRIMINATOR[edge_type]);
            let mut edges = BTreeMap::new();
            for edge in (0..table.slot_count()).flat_map(|slot| snapshot.get_edges(key, slot)) {
                let get_values =
                    |edge| [0, counter_position].map(|position| snapshot.get_edge_value(edge, position).to::<i64>());
                assert_eq!(get_values(edge), get_values(snapshot.mirror_edge(edge)));
                let forward_edge =
                    if key.edge_direction.direction == Direction::In { snapshot.mirror_edge(edge) } else { edge };
                let (from, to) =
                    (to_endpoint(snapshot, forward_edge.source()), to_endpoint(snapshot, forward_edge.target()));
                edges.insert(
                    create_edge_key(edge_type, from, to, get_values(edge)[0] * counter_position as i64),
                    get_values(edge)[1],
                );
            }
            assert_eq!(snapshot.count_edges(key), edges.len() as u64);
            model.edges.extend(edges);
        }
    }
    model
}
