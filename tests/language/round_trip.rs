//! Random graphs with every attribute type survive an export and a load, in every format.

use fastrand::Rng;
use itertools::Itertools;
use oncilla_query::export::{Format, SCRIPT_FILE};
use oncilla_query::storage::{Attribute, AttributeWrite, Change, Column, DATETIME_RANGE, EdgeRows, Type, Value};
use oncilla_query::{CommandResult, Context, Database};

const SCHEMA: &str = r#"
TYPEDEF TUPLE<n INT, s STRING, t DATETIME> Triple
CREATE VERTEX A (PRIMARY_ID id STRING, i INT, u UINT, f FLOAT, d DOUBLE, b BOOL, s STRING DEFAULT "x", t DATETIME,
  l LIST<STRING>, e SET<DOUBLE>, m MAP<INT, Triple>, k MAP<STRING, FLOAT>, p Triple)
CREATE VERTEX B (s STRING, id INT PRIMARY KEY)
CREATE VERTEX C (x STRING, y UINT, s LIST<BOOL>, PRIMARY KEY(x, y))
CREATE VERTEX D (PRIMARY_ID day DATETIME) WITH PRIMARY_ID_AS_ATTRIBUTE="true"
CREATE DIRECTED EDGE Mixed (FROM A, TO B | FROM B, TO C | FROM C, TO D, source DOUBLE, l LIST<UINT>) WITH REVERSE_EDGE="Back"
CREATE UNDIRECTED EDGE Calls (FROM A, TO A | FROM A, TO B, DISCRIMINATOR(n INT, s STRING), t DATETIME)
CREATE GRAPH g (*)"#;

const STRING_FRAGMENTS: [&str; 20] = [
    "a", "007", " ", ",", "\"", "'", "\n", "\r\n", "\t", "=1+1", "-", "@", "\\", "<&>", "é😀", "\u{feff}", "#", "NaN",
    ":", "]]>",
];

fn generate_value(ty: &Type, rng: &mut Rng) -> Value {
    let item_count = rng.usize(..4);
    let floats = [0.1, -0.0, f64::NAN, f64::NEG_INFINITY, 5e-324, f64::from_bits(rng.u64(..)), rng.f64()];
    match ty {
        Type::Int => Value::Int(rng.i64(..) >> rng.u32(..64)),
        Type::UInt => Value::UInt(rng.u64(..) >> rng.u32(..2)),
        Type::Float => Value::Float(rng.choice(floats).unwrap() as f32),
        Type::Double => Value::Double(rng.choice(floats).unwrap()),
        Type::Bool => Value::Bool(rng.bool()),
        Type::DateTime => Value::Int(rng.i64(DATETIME_RANGE)),
        Type::Str => (0..item_count).map(|_| rng.choice(STRING_FRAGMENTS).unwrap()).join("").into(),
        Type::List(item_type) => Value::new_list((0..item_count).map(|_| generate_value(item_type, rng))),
        Type::Set(item_type) => Value::new_set((0..item_count).map(|_| generate_value(item_type, rng))),
        Type::Map(key_type, item_type) => {
            Value::new_map((0..item_count).map(|_| (generate_value(key_type, rng), generate_value(item_type, rng))))
        }
        _ => Value::new_tuple(ty.fields().iter().map(|(_, field_type)| generate_value(field_type, rng))),
    }
}

fn generate_graph(rng: &mut Rng) -> Database {
    let database = Database::in_memory();
    database.session().execute(SCHEMA).unwrap();
    let (snapshot, mut transaction) =
        (database.snapshot(), database.store().begin_transaction(&Context::default()).unwrap());
    let generate_column =
        |ty: &Type, row_count, rng: &mut Rng| Column::from_values(ty, (0..row_count).map(|_| generate_value(ty, rng)));
    for ty in snapshot.schema().vertex_types() {
        let generate_id = |rng: &mut Rng| match ty.is_composite() {
            true => ty.join_id(
                &ty.key_positions().map(|position| generate_value(&ty.attributes[position].ty, rng)).collect_vec(),
            ),
            false => generate_value(&ty.primary_id.ty, rng),
        };
        let ids = std::iter::repeat_with(|| generate_id(rng)).filter(|id| *id != "".into()).take(12);
        let slots = transaction.intern(ty.id, &Column::from_values(&ty.primary_id.ty, ids)).unwrap();
        let positions = (0..ty.attributes.len()).filter(|&position| !ty.is_key(position));
        let writes = positions
            .map(|position| AttributeWrite::set(position, generate_column(&ty.attributes[position].ty, 12, rng)))
            .collect();
        transaction.apply(Change::UpsertVertices { vertex_type: ty.id, slots, writes }).unwrap();
    }
    for ty in snapshot.schema().edge_types() {
        for key in ty.adjacency_keys().filter(|key| key.edge_direction == ty.get_forward_direction()) {
            let [from, to] = [(); 2].map(|()| (0..20).map(|_| rng.u32(..4)).collect());
            let mut columns = ty.attributes.iter().map(|attribute| generate_column(&attribute.ty, 20, rng));
            let edges = EdgeRows {
                adjacency_key: key,
                from,
                to,
                discriminators: columns.by_ref().take(ty.discriminator_count).collect(),
            };
            let writes = columns
                .zip(ty.discriminator_count..)
                .map(|(values, position)| AttributeWrite::set(position, values))
                .collect();
            transaction.apply(Change::UpsertEdges { edges, writes }).unwrap();
        }
    }
    let deletion =
        Change::DeleteVertices { vertex_type: snapshot.schema().vertex_types().next().unwrap().id, slots: vec![1] };
    transaction.apply(deletion).unwrap();
    transaction.commit().unwrap();
    database
}

/// A line for each vertex and edge, independent of their slots.
pub(crate) fn dump_graph(database: &Database) -> Vec<String> {
    let (snapshot, mut lines) = (database.snapshot(), Vec::new());
    let format_values = |attributes: &[Attribute], get_value: &dyn Fn(usize) -> Value| {
        attributes
            .iter()
            .enumerate()
            .map(|(position, attribute)| format!(" {}:{}={:?}", attribute.name, attribute.ty, get_value(position)))
            .join("")
    };
    for ty in snapshot.schema().vertex_types() {
        let table = snapshot.get_table(ty.id);
        for slot in table.vertices().into_iter().map(|vertex| vertex.slot()) {
            lines.push(format!(
                "{} {:?}{}",
                ty.name,
                table.get_id(slot),
                format_values(&ty.attributes, &|position| table.get_value(position, slot))
            ));
            for edge in table.adjacencies().flat_map(|(key, _)| snapshot.get_edges(key, slot)) {
                let (ty, [from, to]) = (
                    snapshot.schema().get_edge_type(edge.adjacency_key.edge_direction.edge_type),
                    [edge.source(), edge.target()],
                );
                if edge.adjacency_key.edge_direction == ty.get_forward_direction()
                    && (ty.is_directed || snapshot.compare_by_id(from, to).is_le())
                {
                    let (from, to) = (snapshot.get_primary_id(from), snapshot.get_primary_id(to));
                    lines.push(format!(
                        "{} {from:?} > {to:?}{}",
                        ty.name,
                        format_values(&ty.attributes, &|position| snapshot.get_edge_value(edge, position))
                    ));
                }
            }
        }
    }
    lines.into_iter().sorted().collect()
}

fn list_types(database: &Database) -> String {
    let command_results = database.session().execute("USE GRAPH g LS").unwrap();
    let CommandResult::Text(listing) = &command_results[1] else { panic!("LS returns text") };
    listing.split("Jobs:").next().unwrap().to_owned()
}

#[test]
fn export_loads_back_to_equal_graph() {
    for seed in 0..6 {
        let original_database = generate_graph(&mut Rng::with_seed(seed));
        let expected = dump_graph(&original_database);
        assert!(expected.len() > 100);
        for format in Format::ALL {
            let (directory, reloaded_database, mut results) =
                (tempfile::tempdir().unwrap(), Database::in_memory(), Vec::new());
            original_database
                .export("g", format, &Context::default())
                .unwrap()
                .write_to_directory(directory.path())
                .unwrap();
            let has_succeeded = reloaded_database
                .session()
                .run_script_file(&directory.path().join(SCRIPT_FILE), &mut |result| results.push(result));
            assert!(has_succeeded, "seed {seed}, {format:?}: {:?}", results.last());
            assert_eq!(list_types(&reloaded_database), list_types(&original_database));
            for pair in dump_graph(&reloaded_database).iter().zip_longest(&expected) {
                assert_eq!(pair.left(), pair.right(), "seed {seed}, {format:?}");
            }
        }
    }
}

#[test]
fn csv_export_escapes_formulas() {
    let (database, mut file) = (Database::in_memory(), Vec::new());
    let script = r#"CREATE VERTEX V (id STRING PRIMARY KEY, n INT) CREATE GRAPH g (*) UPSERT V VALUES ("=1+1", -2)"#;
    database.session().execute(script).unwrap();
    database.export("g", Format::Csv, &Context::default()).unwrap().write_file(0, &mut file).unwrap();
    assert_eq!(String::from_utf8(file).unwrap(), "id,n\n\"'=1+1\",-2\n");
}

#[test]
fn default_with_control_character_round_trips() {
    let (original_database, reloaded_database, directory) =
        (Database::in_memory(), Database::in_memory(), tempfile::tempdir().unwrap());
    let schema = "CREATE VERTEX A (PRIMARY_ID id INT, s STRING DEFAULT \"a\u{1f}\\\"b\") CREATE GRAPH g (A)";
    original_database.session().execute(schema).unwrap();
    original_database
        .export("g", Format::Csv, &Context::default())
        .unwrap()
        .write_to_directory(directory.path())
        .unwrap();
    assert!(reloaded_database.session().run_script_file(&directory.path().join("load.gsql"), &mut drop));
    let snapshot = reloaded_database.snapshot();
    assert_eq!(snapshot.schema().vertex_types().next().unwrap().attributes[0].default.as_str(), "a\u{1f}\"b");
}
