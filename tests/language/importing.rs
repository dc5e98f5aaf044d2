//! Real-world variants of a file import the same graph as the clean file, or fail with a message that names the cause.

use std::io::Write;

use itertools::Itertools;
use oncilla_query::load::import::{DataSource, ImportRequest};
use oncilla_query::load::{FormatOverrides, LocaleFormat};
use oncilla_query::{Context, Database, Result};

use crate::round_trip::dump_graph;
use crate::setups::get_repository_path;

fn get_fixture(name: &str) -> DataSource<'static> {
    DataSource::Path(get_repository_path("tests/forms").join(name))
}

fn create_edge_request(source: DataSource<'_>) -> ImportRequest<'_> {
    ImportRequest { graph: "g".into(), edges: vec![source], ..ImportRequest::default() }
}

fn create_text_request(text: &str) -> ImportRequest<'_> {
    create_edge_request(DataSource::Upload("e.csv", text.as_bytes()))
}

/// Imports `request`, and returns the notices and the reports.
fn import_into(database: &Database, request: &ImportRequest<'_>) -> Result<String> {
    let plan = database.plan_import(request, &Context::default())?;
    Ok(format!("{}\n{}", plan.notices.join("\n"), database.import(&plan, &Context::default())?.iter().join("\n")))
}

/// Each vertex and edge without the name of its type, and the messages of the import.
fn import_graph(request: &ImportRequest<'_>) -> (Vec<String>, String) {
    let database = Database::in_memory();
    let messages = import_into(&database, request).unwrap_or_else(|error| panic!("{request:?}: {error}"));
    (dump_graph(&database).iter().map(|line| line.split_once(' ').unwrap().1.to_owned()).sorted().collect(), messages)
}

fn import_edges(request: &ImportRequest<'_>) -> Vec<String> {
    import_graph(request).0.into_iter().filter(|line| line.contains(" > ")).collect()
}

#[track_caller]
fn assert_contains_all(text: &str, substrings: &[&str]) {
    assert!(substrings.iter().all(|substring| text.contains(substring)), "{substrings:?} in {text}");
}

fn get_import_error(request: &ImportRequest<'_>) -> String {
    let database = Database::in_memory();
    let error = import_into(&database, request).unwrap_err().to_string();
    assert_eq!(database.snapshot().schema().graphs().count(), 0, "{error}");
    error
}

#[test]
fn every_file_variant_imports_same_graph() {
    let expected_graph = import_graph(&create_edge_request(get_fixture("clean.csv"))).0;
    let second_edge = r#"Str("bob") > Str("007") count:INT=Int(-1) share:DOUBLE=Double(1.25) since:DATETIME=Int(1706745600) active:BOOL=Bool(false) note:STRING=Str("Smith, J; \"Jo\"")"#;
    assert!(expected_graph.len() == 8 && expected_graph.contains(&second_edge.to_owned()), "{expected_graph:#?}");
    let names = get_repository_path("tests/forms")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names =
        names.filter(|name| name != "other" && !name.starts_with('.')).chain(["parts/*.csv".into()]).collect_vec();
    assert!(names.len() > 20);
    for name in names {
        let (graph, messages) = import_graph(&create_edge_request(get_fixture(&name)));
        assert!(graph == expected_graph && !messages.contains("\n  line "), "{name}: {graph:#?}\n{messages}");
    }
}

#[test]
fn snap_graphml_and_nested_parquet_import() {
    assert_eq!(
        import_edges(&create_edge_request(get_fixture("other/snap.txt"))),
        ["Int(0) > Int(1)", "Int(1) > Int(2)", "Int(2) > Int(0)"]
    );
    let (graph, _) = import_graph(&create_edge_request(get_fixture("other/networkx.graphml")));
    assert_eq!(graph.len(), 4);
    assert_contains_all(
        &graph.join("\n"),
        &[r#"Str("ann") > Str("a&b")"#, "Double(0.5)", "Bool(true)", "Köln", "Int(34)", "alone"],
    );
    for file in ["other/lists.parquet", "other/lists_zstd.parquet", "other/lists_gzip.parquet"] {
        let list_request =
            ImportRequest { graph: "g".into(), vertices: vec![get_fixture(file)], ..ImportRequest::default() };
        assert_contains_all(&import_graph(&list_request).0[0], &[r#"tags:LIST<STRING>=List([Str("a"), Str("b")])"#]);
    }
}

#[test]
fn carriage_returns_end_lines_and_json_is_detected_after_comment() {
    let expected = [r#"Str("a") > Str("b, c")"#, r#"Str("d") > Str("e")"#];
    assert_eq!(import_edges(&create_text_request("from,to\ra,\"b, c\"\rd,e\r")), expected);
    let json_request =
        create_text_request("// saved today\n{\"from\": \"a\", \"to\": \"b, c\"}\n{\"from\": \"d\", \"to\": \"e\"}");
    assert_eq!(import_edges(&json_request), expected);
    assert_contains_all(&import_graph(&json_request).1, &["invalidJson 1"]);
}

#[test]
fn header_may_differ_from_rows_in_width_and_spacing() {
    assert_eq!(
        import_edges(&create_text_request("target,source\n1,2,\n2,3,\n")),
        ["Int(2) > Int(1)", "Int(3) > Int(2)"]
    );
    assert_contains_all(&get_import_error(&create_text_request("source,target\n1,2,5\n2,3,6\n")), &["3 fields, not 2"]);
    let expected = [r#"Int(1) > Int(2) n:INT=Int(3) note:STRING=Str("tea, cake")"#];
    assert_eq!(import_edges(&create_text_request("from, to, n, note\n1, 2, 3,\"tea, cake\"\n")), expected);
}

#[test]
fn ambiguous_file_error_names_line_and_option() {
    let decimal_comma_request = create_text_request("source;target;w\na;b;2\nb;c;1.234,5\n");
    assert_contains_all(&get_import_error(&decimal_comma_request), &["Line 3", "\"w\"", "--decimal"]);
    let resolved_request =
        ImportRequest { locale_format: LocaleFormat::new(Some(","), None).unwrap(), ..decimal_comma_request };
    assert_contains_all(&import_edges(&resolved_request)[1], &["Double(1234.5)"]);

    let ambiguous_header_request = create_text_request("ann,bob\ncy,di\n");
    assert_contains_all(&get_import_error(&ambiguous_header_request), &["Line 1", "--header"]);
    assert_eq!(import_edges(&ImportRequest { has_header: Some(false), ..ambiguous_header_request }).len(), 2);

    let date_request = create_text_request("source,target,day\na,b,02/01/1970\n");
    assert_contains_all(&get_import_error(&date_request), &["Line 2", "--date-order"]);
    let resolved_request =
        ImportRequest { locale_format: LocaleFormat::new(None, Some("dmy")).unwrap(), ..date_request };
    assert_contains_all(&import_edges(&resolved_request)[0], &["DATETIME=Int(86400)"]);

    let windows_1252_request = create_edge_request(DataSource::Upload("e.csv", b"source,target\na,b\nb,zo\xeb\n"));
    assert_contains_all(&get_import_error(&windows_1252_request), &["Line 3", "--encoding"]);
    assert_contains_all(
        &import_edges(&ImportRequest { encoding: Some("windows-1252".into()), ..windows_1252_request })[1],
        &["zoë"],
    );
}

#[test]
fn invalid_lines_are_reported_and_others_load() {
    let request = create_text_request("source,target,w\n1,2,5\n2,\"3,6\n,4,7\n4,5,1,5\n5,6\n6,7,8\n");
    assert_eq!(import_edges(&request), ["Int(1) > Int(2) w:INT=Int(5)", "Int(6) > Int(7) w:INT=Int(8)"]);
    let causes = ["unclosedQuote 1", "tooManyToken 1", "notEnoughToken 1", "line 3: A quote", "line 4, column source"];
    assert_contains_all(&import_graph(&request).1, &causes);
    assert_contains_all(
        &get_import_error(&create_text_request("source,target\n1,\n2,\n")),
        &["every line", "column target"],
    );
}

#[test]
fn repeated_pairs_are_kept_and_mirrored_ones_merged() {
    let create_undirected_request = |text| ImportRequest { is_directed: Some(false), ..create_text_request(text) };
    assert_eq!(import_edges(&create_text_request("1,2\n1,2\n2,1\n")).len(), 3);
    assert_contains_all(&import_graph(&create_text_request("1,2\n1,2\n")).1, &["parallel edges"]);
    assert_eq!(import_edges(&create_undirected_request("1,2\n2,1\n")), ["Int(1) > Int(2)"]);
    assert_eq!(import_edges(&create_undirected_request("1,2,5\n2,1,6\n")).len(), 2);
    assert_eq!(import_edges(&create_undirected_request("1,2\n2,1\n3,4\n3,4\n5,5\n5,5\n")).len(), 5);
}

#[test]
fn later_files_resolve_types_by_existing_ids() {
    let database = Database::in_memory();
    let create_vertex_request = |name, text: &'static str| ImportRequest {
        vertices: vec![DataSource::Upload(name, text.as_bytes())],
        edges: Vec::new(),
        ..create_text_request("")
    };
    for request in [
        create_text_request("a,b\nb,c\n"),
        create_vertex_request("people.csv", "id,age\na,30\n"),
        create_vertex_request("shops.csv", "id\n1\n2\n"),
    ] {
        import_into(&database, &request).unwrap();
    }
    import_into(&database, &create_edge_request(DataSource::Upload("visits.csv", b"source,target\nc,2\n"))).unwrap();
    let elements = dump_graph(&database);
    assert_eq!(elements.len(), 8);
    assert_contains_all(
        &elements.join("\n"),
        &[r#"Node Str("a") id:STRING=Str("a") age:INT=Int(30)"#, r#"visits Str("c") > Int(2)"#],
    );
    assert_contains_all(
        &import_into(&database, &create_text_request("source,target\n")).unwrap_err().to_string(),
        &["already has the edge type"],
    );
}

#[test]
fn excessive_compression_ratio_is_rejected() {
    let database = Database::in_memory();
    import_into(&database, &create_text_request("1,2\n")).unwrap();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    (0..48).for_each(|_| encoder.write_all(&[b' '; 1 << 20]).unwrap());
    let compressed_bytes = encoder.finish().unwrap();
    let error = database
        .load("g", "load_e", "e_file", &compressed_bytes[..], &FormatOverrides::default(), &Context::default())
        .unwrap_err();
    assert_contains_all(error.message(), &["compression ratio of the file exceeds 200"]);
}

#[test]
fn carriage_return_file_is_not_read_as_one_header() {
    let database = Database::in_memory();
    let script = r#"CREATE VERTEX P (id INT PRIMARY KEY) CREATE GRAPH g (*)
        CREATE LOADING JOB j { DEFINE FILENAME f; LOAD f TO VERTEX P VALUES ($0); }"#;
    database.session().execute(script).unwrap();
    let load_file = |line_end: Option<&str>| {
        let overrides = FormatOverrides {
            has_header: Some(true),
            line_end: line_end.map(Into::into),
            ..FormatOverrides::default()
        };
        database.load("g", "j", "f", &b"id\r1\r2\r"[..], &overrides, &Context::default())
    };
    assert!(load_file(None).unwrap_err().message().contains(r#"EOL="\r""#));
    assert_eq!(load_file(Some(r"\r")).unwrap().valid_line_count, 2);
}
