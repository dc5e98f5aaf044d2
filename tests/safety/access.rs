//! Authentication, authorization and origin checks.

use std::fs;

use serde_json::json;
use tempfile::tempdir;

use crate::server::*;

const UPSERT: &str = r#"{"vertices": {"V": {"0": {"n": {"value": 1}}}}}"#;

const VIRTUAL_EDGES: &str = "CREATE DIRECTED VIRTUAL EDGE Loop (FROM V, TO V, w INT);
    S = SELECT v FROM V:v ACCUM INSERT INTO Loop VALUES (v, v, 1);
    S = SELECT v FROM V:v -(Loop>:e)- V:t ACCUM e.w = 2;";

#[test]
fn server_without_password_binds_only_loopback() {
    let directory = tempdir().unwrap();
    assert!(Server::start(directory.path(), &[]).url.starts_with("http://127.0.0.1:"));
    assert!(
        expect_failure(create_serve_command(directory.path(), &["--host", "0.0.0.0"])).contains("ONCILLA_PASSWORD")
    );
    let mut command = create_serve_command(directory.path(), &["--host", "0.0.0.0"]);
    command.env("ONCILLA_PASSWORD", "s3cret");
    let mut server = Server::spawn(command);
    server.client.url = server.url.replace("0.0.0.0", "127.0.0.1");
    server.get("/restpp/echo").assert_error(401, "REST-10016");
    server.with_credentials("tigergraph", "tigergraph").get("/restpp/echo").assert_error(401, "REST-10016");
    assert_eq!(server.get("/api/ping").status, 200);
    assert_eq!(
        server
            .with_credentials("tigergraph", "s3cret")
            .with_header("Host", "graphs.example")
            .get("/restpp/echo")
            .status,
        200
    );
}

#[test]
fn cross_origin_requests_are_rejected() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    server.expect_output(
        "CREATE QUERY change() FOR GRAPH G { INSERT INTO V VALUES (0, 1); } INSTALL QUERY change",
        "finished",
    );
    let cross_origin_headers = [
        ("Origin", "https://evil.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Referer", "https://evil.example/page"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Host", "rebound.example"),
        ("Host", "localhost.evil.example"),
    ];
    for (header, value) in cross_origin_headers {
        server.with_header(header, value).get("/restpp/query/G/change").assert_error(403, "");
        server.with_header(header, value).send("POST", "/restpp/graph/G", UPSERT).assert_error(403, "");
        server.with_header(header, value).get("/oncilla/v1/backup").assert_error(403, "");
    }
    for (header, value) in
        [("Origin", &*server.url), ("Sec-Fetch-Site", "same-origin"), ("Host", "localhost:1"), ("Host", "[::1]:1")]
    {
        assert_eq!(server.with_header(header, value).read_counter(), 0);
    }
}

#[test]
fn each_operation_requires_its_role() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    fs::create_dir(directory.path().join("oncilla-data/files/G")).unwrap();
    for path in ["oncilla-data/files/rows.csv", "oncilla-data/files/G/rows.csv"] {
        fs::write(directory.path().join(path), "1\n").unwrap();
    }
    let mut script =
        "CREATE VERTEX Hidden (PRIMARY_ID id INT) CREATE GRAPH Other (Hidden) CREATE USER -u root -p pw".to_owned();
    for role in ["reader", "writer", "admin"] {
        script += &format!(" CREATE USER -u {role} -p pw GRANT ROLE {role} ON GRAPH G TO {role}");
    }
    server.expect_output(&script, "for users [admin]");
    let users = ["reader", "writer", "admin", "root"].map(|name| server.with_credentials(name, "pw"));
    let format_job = |name: &str, change: &str| {
        format!("USE GRAPH G CREATE SCHEMA_CHANGE JOB {name} {{ {change}; }} RUN SCHEMA_CHANGE JOB {name}")
    };
    let format_interpret_query = |graph: &str, body: &str| format!("INTERPRET QUERY () FOR GRAPH {graph} {{ {body} }}");
    let create_script_case = |min_rank: usize, text: &str| (min_rank, "POST", "/gsql/v1/statements", text.to_owned());
    // Each case starts with the index of the least privileged user who is authorized.
    let cases = [
        (0, "GET", "/restpp/graph/G/vertices/V", String::new()),
        (0, "GET", "/restpp/query/G/tg_pagerank?v_type=V&e_type=E", String::new()),
        create_script_case(0, "USE GRAPH G ls SELECT * FROM V"),
        create_script_case(0, &format_interpret_query("G", "PRINT 1;")),
        create_script_case(0, &format_interpret_query("G", VIRTUAL_EDGES)),
        (1, "POST", "/restpp/graph/G", UPSERT.into()),
        (1, "DELETE", "/restpp/graph/G/vertices/V/0", String::new()),
        (1, "POST", "/restpp/ddl/G?tag=edges&filename=f", "1,2".into()),
        (3, "GET", "/restpp/query/G/tg_pagerank?v_type=V&e_type=E&result_attribute=rank", String::new()),
        (1, "GET", "/restpp/query/G/tg_pagerank?v_type=V&e_type=E&result_attribute=rank", String::new()),
        (1, "GET", "/restpp/query/G/tg_pagerank?v_type=V&e_type=E&file_path=out.csv", String::new()),
        (1, "POST", "/gsql/v1/queries/interpret", format_interpret_query("G", "INSERT INTO E VALUES (5, 6);")),
        create_script_case(
            1,
            &format_interpret_query("G", r#"ListAccum<INT> @@l; @@l = {LOADACCUM("rows.csv", $0, ",", false)};"#),
        ),
        create_script_case(1, "CREATE QUERY q() FOR GRAPH G { PRINT 1; }"),
        create_script_case(1, "USE GRAPH G DROP JOB edges"),
        create_script_case(2, &format_job("local", "ADD VERTEX Local (PRIMARY_ID id INT)")),
        create_script_case(2, "USE GRAPH G DROP JOB local"),
        create_script_case(1, "USE GRAPH G UPSERT Local VALUES (1)"),
        (1, "GET", "/restpp/query/G/tg_pagerank?v_type=Local&e_type=E&result_attribute=rank", String::new()),
        (3, "GET", "/restpp/graph/Other/vertices/Hidden", String::new()),
        (3, "POST", "/gsql/v1/queries/interpret?graph=G", format_interpret_query("Other", "PRINT 1;")),
        create_script_case(3, &format!("USE GRAPH G {}", format_interpret_query("Other", "PRINT 1;"))),
        create_script_case(3, "ls"),
        create_script_case(3, &format_job("take", "ADD VERTEX Hidden TO GRAPH G")),
        create_script_case(3, &format_job("shared", "ALTER VERTEX V DROP ATTRIBUTE (n)")),
        create_script_case(3, "CREATE GRAPH All_ (*)"),
        create_script_case(3, "CLEAR GRAPH STORE -HARD"),
        create_script_case(3, "DROP ALL"),
    ];
    assert_eq!(users[2].get("/oncilla/v1/backup").status, 403);
    users[2].get("/restpp/graph/Other/vertices/Hidden?graph=G").assert_error(403, "needs the role");
    for (min_rank, method, path, body) in cases {
        for (rank, user) in users[..=min_rank].iter().enumerate() {
            let text = user.send(method, path, &body).text;
            assert_eq!(text.contains("needs the role"), rank < min_rank, "user {rank}: {path} {body}\n{text}");
            assert!(
                rank < min_rank
                    || !(text.contains("\"error\":true") || text.contains("Error") || text.contains("Failed")),
                "{text}"
            );
        }
    }
    users[3].expect_output("CREATE VERTEX V (PRIMARY_ID id INT) CREATE GRAPH G (V)", "is created");
    users[2].expect_output("USE GRAPH G", "needs the role");
}

#[test]
fn secrets_and_tokens_authenticate_and_are_never_logged_or_stored() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &[]);
    server.expect_output("CREATE USER -u ann -p hunter22", "created users");
    let ann = server.with_credentials("ann", "hunter22");
    let secret =
        ann.send("POST", "/gsql/v1/secrets?alias=app", "").expect_results()["value"].as_str().unwrap().to_owned();
    assert!(!ann.expect_output("SHOW SECRET", "- Alias: app").contains(&secret));
    server.send("POST", "/gsql/v1/tokens", "{}").assert_error(401, "Authentication failed");
    server.send("POST", "/gsql/v1/tokens", r#"{"secret": "guess"}"#).assert_error(401, "Authentication failed");
    let response = server.with_credentials("tigergraph", "tigergraph").send(
        "POST",
        "/gsql/v1/tokens",
        &json!({"secret": secret, "lifetime": "60"}).to_string(),
    );
    let token = response.to_json()["token"].as_str().unwrap().to_owned();
    let clients = [
        server.with_header("Authorization", &format!("Bearer {token}")),
        server.with_header("Authorization", &format!("GSQL-Secret {secret}")),
        server.with_credentials("__GSQL__secret", &secret),
    ];
    clients.iter().for_each(|client| assert_eq!(client.read_counter(), 0));
    ann.send("DELETE", &format!("/gsql/v1/secrets/{secret}"), "").expect_results();
    clients.iter().for_each(|client| client.get("/restpp/echo").assert_error(401, "REST-10016"));
    for file in ["log", "oncilla-data/log-00000000"] {
        let text = String::from_utf8_lossy(&fs::read(directory.path().join(file)).unwrap()).into_owned();
        assert!(
            text.contains("secret")
                && ![&*secret, &token, "hunter22"].iter().any(|credential| text.contains(credential)),
            "{file}"
        );
    }
}

#[test]
fn file_access_is_confined_to_files_directory() {
    let directory = tempdir().unwrap();
    let (server, outside_file) = (Server::with_graph(directory.path(), &[]), directory.path().join("outside.csv"));
    let files_directory = directory.path().join("oncilla-data/files");
    [&outside_file, &files_directory.join("inside.csv")].iter().for_each(|path| fs::write(path, "1,2\n").unwrap());
    for (link, target) in [
        ("link.csv", outside_file.clone()),
        ("up", directory.path().into()),
        ("dangling.csv", directory.path().join("new.csv")),
    ] {
        std::os::unix::fs::symlink(target, files_directory.join(link)).unwrap();
    }
    for path in [
        outside_file.to_str().unwrap(),
        "../../outside.csv",
        "../log-00000000",
        "link.csv",
        "up/outside.csv",
        "dangling.csv",
        "none/../../lock",
    ] {
        server.expect_output(&format!("USE GRAPH G RUN LOADING JOB edges USING f=\"{path}\""), "--files-dir");
        server.interpret(&format!("FILE f (\"{path}\"); f.println(1);")).assert_error(200, "--files-dir");
        server
            .get(&format!("/restpp/query/G/tg_pagerank?v_type=V&e_type=E&file_path={path}"))
            .assert_error(200, "--files-dir");
    }
    server.expect_output("@outside.csv", "Only a script file");
    assert!(fs::read_to_string(outside_file).unwrap() == "1,2\n" && !directory.path().join("new.csv").exists());
    server.expect_output("USE GRAPH G RUN LOADING JOB edges USING f=\"inside.csv\"", "LOAD SUCCESSFUL");
}

#[test]
fn files_directory_excludes_nested_data_directory() {
    let directory = tempdir().unwrap();
    let server = Server::with_graph(directory.path(), &["--files-dir", "."]);
    for path in ["oncilla-data/log-00000000", "oncilla-data/checkpoint-00000009"] {
        server.interpret(&format!("FILE f (\"{path}\"); f.println(1);")).assert_error(200, "in the data directory");
    }
    for path in ["oncilla-data/log-00000000", "oncilla-data", "*/log-*"] {
        server.expect_output(&format!("USE GRAPH G RUN LOADING JOB edges USING f=\"{path}\""), "in the data directory");
    }
    server.interpret("FILE f (\"out.csv\"); f.println(1);").expect_results();
    assert_eq!(fs::read_to_string(directory.path().join("out.csv")).unwrap(), "1\n");
}

#[test]
fn tls_serves_clients_that_trust_certificate() {
    let (directory, certified_key) =
        (tempdir().unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    fs::write(directory.path().join("cert.pem"), certified_key.cert.pem()).unwrap();
    fs::write(directory.path().join("key.pem"), certified_key.signing_key.serialize_pem()).unwrap();
    assert!(
        expect_failure(create_serve_command(directory.path(), &["--tls-cert", "cert.pem", "--tls-key", "cert.pem"]))
            .contains("cert.pem")
    );
    let server = Server::start(directory.path(), &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let _idle_connection = std::net::TcpStream::connect(server.url.strip_prefix("https://").unwrap()).unwrap();
    let create_backup_command = || create_oncilla_command(directory.path(), &["backup", "copy", "--url", &server.url]);
    assert!(expect_failure(create_backup_command()).contains("certificate"));
    assert!(create_backup_command().args(["--ca-cert", "cert.pem"]).output().unwrap().status.success());
}
