//! The commands of the binary.

use std::process::Command;

use crate::support::{Server, create_oncilla_command, run_command};

#[test]
fn demo_creates_no_file() {
    let empty_directory = tempfile::tempdir().unwrap();
    let (has_succeeded, stdout, stderr) =
        run_command(create_oncilla_command().arg("demo").current_dir(&empty_directory));
    assert!(has_succeeded, "{stderr}");
    assert!(stdout.contains("34 members and 78 ties") && stdout.contains("The communities:"), "{stdout}");
    assert_eq!(empty_directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn script_paths_are_relative_to_script() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name, text| std::fs::write(directory.path().join(name), text).unwrap();
    write_file("schema.gsql", "CREATE VERTEX V (id INT PRIMARY KEY)\nCREATE GRAPH g (V)");
    write_file("ids.csv", "1\n2\n3\n");
    write_file(
        "main.gsql",
        "@schema.gsql\nCREATE LOADING JOB j { LOAD \"ids.csv\" TO VERTEX V VALUES ($0); }\nRUN LOADING JOB j\nSELECT count(*) FROM V",
    );
    let (has_succeeded, stdout, stderr) =
        run_command(create_oncilla_command().arg("run").arg(directory.path().join("main.gsql")));
    assert!(has_succeeded && stdout.contains(r#"[{"count":3}]"#), "{stdout}{stderr}");
}

#[test]
fn check_reports_every_diagnostic_and_runs_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let script = directory.path().join("invalid.gsql");
    let text = "CREATE VERTEX V (id INT PRIMARY KEY, age INT) CREATE GRAPH g (V)\nINTERPRET QUERY () { PRINT 1 / 0; }
        CREATE QUERY q() { S = SELECT v FROM V:v WHERE v.agee > 1; }\nCREATE QUERY r() { PRINT nothing; }";
    std::fs::write(&script, text).unwrap();
    let (has_succeeded, _, stderr) = run_command(create_oncilla_command().arg("check").arg(&script));
    assert!(
        !has_succeeded && stderr.contains("Did you mean 'age'?") && stderr.contains("'nothing' is not declared"),
        "{stderr}"
    );
    assert!(!stderr.contains("divider"), "{stderr}");
    assert!(run_command(create_oncilla_command().args(["check", "--syntax-only"]).arg(&script)).0);
}

#[test]
fn sigterm_stops_server_cleanly() {
    let mut server = Server::start_in_memory();
    assert_eq!(server.fetch_envelope("GET", "/api/ping", "")["message"], "pong");
    assert!(
        Command::new("sh").args(["-c", &format!("kill -TERM {}", server.process.id())]).status().unwrap().success()
    );
    assert!(server.process.wait().unwrap().success());
}

#[test]
fn completions_list_commands_and_flags() {
    let (has_succeeded, script, _) = run_command(create_oncilla_command().args(["completions", "bash"]));
    assert!(has_succeeded && script.contains("serve") && script.contains("--data-dir"), "{script}");
}

#[test]
fn startup_and_connection_errors_print_one_line() {
    let (server, directory) = (Server::start_in_memory(), tempfile::tempdir().unwrap());
    let (url, port) = (server.url.clone(), server.url.rsplit(':').next().unwrap().to_owned());
    std::fs::write(directory.path().join("file"), "").unwrap();
    let assert_fails_with = |line: &str, expected: &str| {
        let (has_succeeded, _, stderr) =
            run_command(create_oncilla_command().current_dir(&directory).args(line.split(' ')));
        assert!(!has_succeeded && stderr.lines().count() == 1 && stderr.contains(expected), "{line}: {stderr}");
    };
    assert_fails_with(&format!("serve --in-memory --port {port}"), "cannot listen on port");
    assert_fails_with("serve --port 0 --data-dir file/data", "cannot open the data directory: file/data");
    assert_fails_with("serve --port 0 --data-dir data --in-memory", "cannot be combined with");
    drop(server);
    for command in ["call g wcc", "export g", "shell LS"] {
        assert_fails_with(&format!("{command} --url {url}"), &format!("No server listens at {url}."));
    }
}

#[test]
fn environment_selects_memory_or_data_directory() {
    let directory = tempfile::tempdir().unwrap();
    for (in_memory_setting, directory_count) in [("1", 0), ("false", 1)] {
        let environment = [("ONCILLA_IN_MEMORY", in_memory_setting), ("ONCILLA_PORT", "0")];
        let _server = Server::spawn(create_oncilla_command().arg("serve").current_dir(&directory).envs(environment));
        assert_eq!(directory.path().read_dir().unwrap().count(), directory_count);
    }
}

#[test]
fn closed_stdout_prints_no_error() {
    for line in ["demo", "completions bash", "algorithms"] {
        let (_, closed_pipe) = std::io::pipe().unwrap();
        assert_eq!(run_command(create_oncilla_command().args(line.split(' ')).stdout(closed_pipe)).2, "", "{line}");
    }
}
