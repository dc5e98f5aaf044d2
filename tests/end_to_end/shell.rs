//! `oncilla shell` and `oncilla call`, in a terminal and in a pipe.

use std::fs;
use std::path::Path;
use std::process::Command;

use rexpect::session::{PtySession, spawn_command};
use serde_json::json;

use crate::support::{Server, create_oncilla_command, run_command, wait_until};

fn create_command(server: &Server, directory: &Path, arguments: &[&str]) -> Command {
    let mut command = create_oncilla_command();
    command.args(arguments).current_dir(directory).env("ONCILLA_URL", &server.url);
    command.env("ONCILLA_HISTORY", directory.join("history")).env("TERM", "xterm");
    command
}

struct Terminal(PtySession);

impl Terminal {
    fn open(server: &Server, directory: &Path) -> Self {
        Self(spawn_command(create_command(server, directory, &["shell", "-g", "club"]), Some(30_000)).unwrap())
    }

    /// Types `keys` at the next prompt, and returns the output up to `expected`.
    fn type_at_prompt(&mut self, keys: &str, expected: &str) -> String {
        self.0.exp_string("club > ").unwrap();
        self.send_keys(keys, expected)
    }

    fn send_keys(&mut self, keys: &str, expected: &str) -> String {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
        self.0.exp_string(expected).unwrap()
    }
}

#[test]
fn terminal_supports_editing_completion_history_and_abort() {
    let (server, directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    let mut terminal = Terminal::open(&server, directory.path());
    terminal.type_at_prompt("INTERPRET QUERY () {\r  PRINT 6 * 7 AS answer;\r}\r", " 42 ");
    // Completes a keyword, a query, a type and an attribute, each from a prefix.
    terminal.type_at_prompt("RUN QUER\t frie\t(\"ann\")\r", "S: 2 rows");
    terminal.type_at_prompt("SELECT * FROM Mem\t WHERE acti\t == false\r", "result: 1 row");

    terminal.type_at_prompt("RUN QUERY spin()\r", "running");
    assert_eq!(server.get("/restpp/showprocesslist").as_array().unwrap().len(), 1);
    terminal.send_keys("\x03", "The request was aborted.");
    assert_eq!(server.get("/restpp/showprocesslist"), json!([]));

    server.fetch_results(
        "POST",
        "/restpp/graph/club",
        r#"{"vertices": {"Member": {"\u001b]0;x": {"age": {"value": 99}}}}}"#,
    );
    terminal.type_at_prompt("SELECT * FROM Member WHERE age == 99\r", "\\u001b]0;x");
    terminal.type_at_prompt("CREATE SECRET mine\r", "has been created");
    terminal.type_at_prompt("quit\r", "\n");
    terminal.0.exp_eof().unwrap();

    let mut second_terminal = Terminal::open(&server, directory.path());
    second_terminal.type_at_prompt("\x1b[A\x1b[A\r", "result: 1 row");
    assert!(!fs::read_to_string(directory.path().join("history")).unwrap().contains("SECRET"));
}

#[test]
fn long_algorithm_shows_progress_bar() {
    let (server, directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    let call_command = create_command(
        &server,
        directory.path(),
        &["call", "club", "pagerank", "max_change=-1", "maximum_iteration=1000000000"],
    );
    let mut terminal = Terminal(spawn_command(call_command, Some(30_000)).unwrap());
    terminal.0.exp_regex(r"ranking .* \d+%").unwrap();
    terminal.send_keys("\x03", "aborted");
    wait_until(|| server.get("/restpp/showprocesslist") == json!([]));
}

#[test]
fn script_stops_at_first_error_and_reports_location() {
    let (server, directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    let script = "USE GRAPH club\nRUN QUERY friends(\"ann\")\n\nINTERPRET QUERY () { PRINT nothing; }\nUPSERT Room VALUES (9, _)";
    fs::write(directory.path().join("inner.gsql"), script).unwrap();
    let count_rooms = || server.get("/restpp/graph/club/vertices/Room?count_only=true")[0]["count"].take();
    let (has_succeeded, stdout, stderr) =
        run_command(&mut create_command(&server, directory.path(), &["shell", "@inner.gsql"]));
    assert!(!has_succeeded && stdout.contains(r#"[{"found":2,"#), "{stdout}");
    assert!(stderr.contains("inner.gsql: error: line 4, column 28"), "{stderr}");
    assert_eq!(count_rooms(), 0);
    assert!(
        !run_command(&mut create_command(&server, directory.path(), &["shell", "SET exit_on_error=false @inner.gsql"]))
            .0
    );
    assert_eq!(count_rooms(), 1);
}

#[test]
fn stored_job_path_does_not_upload_private_files() {
    let (server, home_directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    let (private_file, working_directory) = (home_directory.path().join("private"), home_directory.path().join("work"));
    fs::create_dir(&working_directory).unwrap();
    fs::write(&private_file, "hunter2").unwrap();
    server.run_gsql(&format!(
        "CREATE LOADING JOB j {{ DEFINE FILENAME f = {private_file:?}; LOAD f TO VERTEX Member VALUES ($0, _, _, _); }}"
    ));
    assert!(!run_command(&mut create_command(&server, &working_directory, &["shell", "RUN LOADING JOB j"])).0);
    assert!(
        run_command(&mut create_command(
            &server,
            &working_directory,
            &["shell", "RUN LOADING JOB -dryrun j USING f=\"../private\""]
        ))
        .0
    );
    assert_eq!(server.fetch_envelope("GET", "/restpp/graph/club/vertices/Member/hunter2", "")["code"], "601");
    assert!(
        run_command(&mut create_command(
            &server,
            &working_directory,
            &["shell", "RUN LOADING JOB j USING f=\"../private\""]
        ))
        .0
    );
    server.get("/restpp/graph/club/vertices/Member/hunter2");
}

#[test]
fn local_files_load_in_one_transaction_and_honor_flags() {
    let (server, directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    server.run_gsql(
        r#"CREATE LOADING JOB j { DEFINE FILENAME f; DEFINE FILENAME h;
            LOAD f TO VERTEX Room VALUES ($0, _) USING HEADER="true"; LOAD h TO VERTEX Room VALUES ($0, _); }"#,
    );
    for (name, content) in [("good.csv", "0\n1\n2\n3"), ("bad.csv", "x"), ("mixed.csv", "4\nx\n5")] {
        fs::write(directory.path().join(name), content).unwrap();
    }
    let run_job = |flags: &str, second_file: &str| {
        let script = format!(r#"RUN LOADING JOB {flags} j USING f="good.csv", h="{second_file}""#);
        let (has_succeeded, stdout, stderr) =
            run_command(&mut create_command(&server, directory.path(), &["shell", "-c", &script]));
        (
            has_succeeded,
            stdout + &stderr,
            server.get("/restpp/graph/club/vertices/Room?count_only=true")[0]["count"].take(),
        )
    };
    for (flags, second_file, expected_success, expected_text, expected_count) in [
        ("", "bad.csv", false, "Nothing was loaded", 0),
        ("-max_num_error 0", "mixed.csv", false, "exceeds max_num_error", 0),
        ("-max_percent_error 10", "mixed.csv", false, "1 of 6 lines", 0),
        ("-dry-run", "mixed.csv", false, "Did you mean '-dryrun'?", 0),
        ("-dryrun", "mixed.csv", true, "Dry run", 0),
        ("-n 3,3", "mixed.csv", true, "good.csv: valid lines 1\n", 2),
        ("-max_num_error 1", "mixed.csv", true, "Room: valid 2, invalidPrimaryId 1\n", 5),
    ] {
        let (has_succeeded, text, room_count) = run_job(flags, second_file);
        assert!(text.contains(expected_text), "{flags}: {text}");
        assert_eq!((has_succeeded, room_count), (expected_success, json!(expected_count)), "{flags}: {text}");
    }
}

#[test]
fn file_flag_without_its_file_is_an_error() {
    for (arguments, expected) in [
        ("call g q --separator ;", "--separator needs --edges or --vertices"),
        ("import g --edges e.csv --id name", "--id needs --vertices"),
    ] {
        let (has_succeeded, _, stderr) =
            run_command(create_oncilla_command().args(arguments.split(' ')).args(["--url", "unused"]));
        assert!(!has_succeeded && stderr.contains(expected), "{stderr}");
    }
}

#[test]
fn csv_output_escapes_formulas() {
    let (server, directory) = (Server::start_with_club(), tempfile::tempdir().unwrap());
    let query = r#"INTERPRET QUERY () { PRINT "=1+1" AS a, -1 AS b, "x,y" AS c, " =2" AS d; }"#;
    assert_eq!(
        run_command(&mut create_command(&server, directory.path(), &["shell", "--format", "csv", query])).1,
        "a,b,c,d\n'=1+1,-1,\"x,y\",' =2\n"
    );
}
