//! Data directories of each format version, which every later release must open completely.
//!
//! The directories under `tests/data` are never written again. For a new version, extend `fill_store`, keeping the
//! expectations for the old directories, and run this test with `ONCILLA_FIXTURE_DIRECTORY` set to the new path.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use oncilla_storage::*;

const OPTIONS: Options = Options { geometry: BlockLayout::new(2, 4), checkpoint_after: None };

/// An attribute of every storable type, with a default that is not its type's.
fn create_attributes() -> Vec<Attribute> {
    let point_type = Type::Tuple(Arc::new(create_point_type()));
    let point_value = Value::new_tuple([Value::Int(-1), "p".into()]);
    let typed_defaults = [
        (Type::Int, Value::Int(i64::MIN)),
        (Type::UInt, Value::UInt(u64::MAX)),
        (Type::Float, Value::Float(0.1)),
        (Type::Double, Value::Double(-1e300)),
        (Type::Bool, Value::Bool(true)),
        (Type::Str, "Zoë".into()),
        (Type::DateTime, Value::Int(1_700_000_000)),
        (point_type.clone(), point_value.clone()),
        (Type::List(Type::Double.into()), Value::new_list([Value::Double(2.5), Value::Double(2.5)])),
        (Type::Set(Type::Str.into()), Value::new_set(["a".into(), "b".into()])),
        (Type::Map(Type::UInt.into(), point_type.into()), Value::new_map([(Value::UInt(7), point_value)])),
    ];
    let create_attribute = |(index, (ty, default))| {
        let mut attribute = Attribute::new(format!("a{index}"), ty);
        attribute.default = default;
        attribute
    };
    typed_defaults.into_iter().enumerate().map(create_attribute).collect()
}

fn create_point_type() -> TupleType {
    TupleType { name: "Point".into(), fields: vec![("x".into(), Type::Int), ("label".into(), Type::Str)] }
}

fn create_schema() -> Result<Schema> {
    let mut schema = Schema::default();
    schema.add_tuple(create_point_type())?;
    schema.create_graph("G")?;
    let thing_type_id =
        schema.add_vertex_type(VertexType::new("Thing", Attribute::new("id", Type::Str), create_attributes()))?;
    let mut keyed_type =
        VertexType::new("Keyed", Attribute::new("k", Type::UInt), vec![Attribute::new("k", Type::UInt)]);
    (keyed_type.key_style, keyed_type.key, keyed_type.owner) =
        (KeyStyle::PrimaryKey, vec!["k".into()], Some("G".into()));
    keyed_type.options.insert("STATS".into(), "none".into());
    schema.add_vertex_type(keyed_type)?;
    let mut link_type = EdgeType::new("link", true, vec![(thing_type_id, thing_type_id)], create_attributes());
    (link_type.discriminator_count, link_type.reverse_name) = (1, Some("back".into()));
    for edge_type in [link_type, EdgeType::new("near", false, vec![(thing_type_id, thing_type_id)], Vec::new())] {
        let id = schema.add_edge_type(edge_type)?;
        schema.include_edge_type("G", id)?;
    }
    Ok(schema)
}

/// Commits every kind of change except clearing the data and tombstoning ids.
fn commit_round(store: &Store, round: u64) -> Result<()> {
    let mut transaction = store.begin();
    let (thing_type_id, keyed_type_id) = (VertexTypeId(0), VertexTypeId(1));
    let slots = transaction.intern(thing_type_id, &(0..5).map(|id| Text::from(format!("{round}-{id}"))).collect())?;
    let create_zero_write = |(position, attribute): (usize, Attribute)| AttributeWrite {
        present: Some((0..5).map(|row| row % 2 == 0).collect()),
        ..AttributeWrite::set(position, Column::from_values(&attribute.ty, vec![attribute.ty.get_default_value(); 5]))
    };
    let mut writes: Vec<_> = create_attributes().into_iter().enumerate().map(create_zero_write).collect();
    use WriteOp::*;
    for op in [Add, Append, And, Or, Max, Min, IgnoreIfExists] {
        writes.push(AttributeWrite { op, ..AttributeWrite::set(1, (round..round + 5).collect()) });
    }
    transaction.apply(Change::UpsertVertices {
        vertex_type: thing_type_id,
        slots: slots.clone(),
        writes: writes.clone(),
    })?;
    let keys = transaction.intern(keyed_type_id, &vec![round, round << 40].into())?;
    transaction.apply(Change::UpsertVertices { vertex_type: keyed_type_id, slots: keys, writes: Vec::new() })?;
    for (edge_type, writes) in [(0, writes[1..].to_vec()), (1, Vec::new())] {
        let edge_direction =
            transaction.snapshot().schema().get_edge_type(EdgeTypeId(edge_type)).get_forward_direction();
        let create_rows = |from: &[u32], to: &[u32]| EdgeRows {
            adjacency_key: AdjacencyKey { source: thing_type_id, edge_direction, target: thing_type_id },
            discriminators: (edge_type == 0).then(|| (0..from.len() as i64).collect()).into_iter().collect(),
            from: from.to_vec(),
            to: to.to_vec(),
        };
        transaction.apply(Change::UpsertEdges { edges: create_rows(&[slots[0]; 5], &slots), writes })?;
        transaction.apply(Change::DeleteEdges(create_rows(&slots[..1], &slots[..1])))?;
    }
    transaction.apply(Change::DeleteVertices { vertex_type: thing_type_id, slots: vec![slots[3]] })?;
    for (query_number, text) in [(round, Some("PRINT 1;".into())), (round / 2, None)] {
        let key = CatalogKey { graph: "G".into(), kind: "query".into(), name: format!("q{query_number}") };
        transaction.apply(Change::SetCatalogEntry { key, text })?;
    }
    transaction.apply(Change::Schema(Arc::clone(transaction.snapshot().schema())))?;
    transaction.commit().map(drop)
}

/// Leaves data in two checkpoints and in the log.
fn fill_store(store: &Store) -> Result<()> {
    let mut transaction = store.begin();
    transaction.apply(Change::Schema(Arc::new(create_schema()?)))?;
    transaction.commit()?;
    (1..4).try_for_each(|round| commit_round(store, round))?;
    store.checkpoint()?;
    commit_round(store, 4)?;
    store.checkpoint()?;
    commit_round(store, 5)
}

fn dump_snapshot(snapshot: &Snapshot) -> Vec<String> {
    let mut lines = vec![format!("{:?}", snapshot.schema()), format!("{:?}", snapshot.catalog_entries())];
    for ty in snapshot.schema().vertex_types() {
        let table = snapshot.get_table(ty.id);
        for slot in 0..table.slot_count() {
            let values: Vec<_> = (0..ty.attributes.len()).map(|position| table.get_value(position, slot)).collect();
            lines.push(format!("{:?} {:?} {values:?}", table.get_id(slot), table.find(&table.get_id(slot))));
            for edge in table.adjacencies().flat_map(|(key, _)| snapshot.get_edges(key, slot)) {
                let positions =
                    0..snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type).attributes.len();
                let values: Vec<_> = positions.map(|position| snapshot.get_edge_value(edge, position)).collect();
                lines.push(format!("{edge:?} of {}: {values:?}", snapshot.count_edges(edge.adjacency_key)));
            }
        }
    }
    lines
}

#[test]
fn format_1_opens_completely_and_accepts_writes() {
    if let Some(path) = std::env::var_os("ONCILLA_FIXTURE_DIRECTORY") {
        fill_store(&Store::open(&path, OPTIONS).unwrap()).unwrap();
    }
    let fixture_copy = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), fixture_copy.path().join(entry.file_name())).unwrap();
    }
    let (opened_store, expected_store) = (Store::open(&fixture_copy, OPTIONS).unwrap(), Store::new(OPTIONS.geometry));
    fill_store(&expected_store).unwrap();
    assert_eq!(dump_snapshot(&opened_store.snapshot()), dump_snapshot(&expected_store.snapshot()));
    [&opened_store, &expected_store].iter().for_each(|store| commit_round(store, 6).unwrap());
    opened_store.checkpoint().unwrap();
    drop(opened_store);
    assert_eq!(
        dump_snapshot(&Store::open(&fixture_copy, OPTIONS).unwrap().snapshot()),
        dump_snapshot(&expected_store.snapshot())
    );
}
