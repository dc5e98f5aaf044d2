//! Starts a server process for one test, and sends requests to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

/// Vertices with a counter, and a job that loads edges between them.
pub(crate) const GRAPH: &str = r#"
    CREATE VERTEX V (PRIMARY_ID id INT, n INT) CREATE UNDIRECTED EDGE E (FROM V, TO V) CREATE GRAPH G (V, E)
    CREATE LOADING JOB edges FOR GRAPH G { DEFINE FILENAME f; LOAD f TO EDGE E VALUES ($0, $1); }
    UPSERT V VALUES (0, 0)"#;

pub(crate) const INFINITE_LOOP: &str = "INT i; WHILE TRUE DO i = i + 1; END;";

/// A command that runs the binary in `directory`, with an empty environment.
pub(crate) fn create_oncilla_command(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_oncilla"));
    command.env_clear().current_dir(directory).args(arguments);
    command
}

pub(crate) fn create_serve_command(directory: &Path, flags: &[&str]) -> Command {
    create_oncilla_command(directory, &[&["serve", "--port", "0", "--log-level", "debug"], flags].concat())
}

/// Runs a command that must fail, and returns its stderr.
pub(crate) fn expect_failure(mut command: Command) -> String {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    if first_line.is_some() {
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    assert!(first_line.is_none() && !output.status.success(), "{first_line:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// Dropping it kills the process, as a crash would.
pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) client: Client,
}

impl Server {
    pub(crate) fn start(directory: &Path, flags: &[&str]) -> Self {
        Self::spawn(create_serve_command(directory, flags))
    }

    /// The log is written to the file `log` in the working directory.
    pub(crate) fn spawn(mut command: Command) -> Self {
        let log_path = command.get_current_dir().unwrap().join("log");
        let mut process = command.stdout(Stdio::piped()).stderr(File::create(&log_path).unwrap()).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let line =
            line.unwrap_or_else(|| panic!("the server did not start: {:?}", fs::read_to_string(log_path))).unwrap();
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = agent.timeout_global(Some(Duration::from_secs(120))).build().new_agent();
        Self { process, client: Client { url: line.rsplit(' ').next().unwrap().into(), agent, headers: Vec::new() } }
    }

    pub(crate) fn with_graph(directory: &Path, flags: &[&str]) -> Self {
        let server = Self::start(directory, flags);
        server.expect_output(GRAPH, "Successfully upserted");
        server
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) url: String,
    agent: ureq::Agent,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) text: String,
}

impl Response {
    #[track_caller]
    pub(crate) fn to_json(&self) -> Json {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub(crate) fn expect_results(&self) -> Json {
        assert_eq!(self.to_json()["error"], false, "{self:?}");
        self.to_json()["results"].take()
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, expected: &str) {
        assert!(
            self.status == status && self.to_json()["error"] == true && self.text.contains(expected),
            "{self:.300?}"
        );
    }
}

impl Client {
    pub(crate) fn with_header(&self, header: &'static str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(header, value.into())]].concat(), ..self.clone() }
    }

    pub(crate) fn with_credentials(&self, user: &str, password: &str) -> Self {
        self.with_header("Authorization", &format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// Returns `None` if the connection fails.
    pub(crate) fn try_send(&self, method: &str, path: &str, body: &str) -> Option<Response> {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut response = self.agent.run(request.body(body).unwrap()).ok()?;
        Some(Response { status: response.status().as_u16(), text: response.body_mut().read_to_string().ok()? })
    }

    #[track_caller]
    pub(crate) fn send(&self, method: &str, path: &str, body: &str) -> Response {
        self.try_send(method, path, body).expect("the server responds")
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Response {
        self.send("GET", path, "")
    }

    /// Runs a script whose output must contain `expected`.
    #[track_caller]
    pub(crate) fn expect_output(&self, script: &str, expected: &str) -> String {
        let text = self.send("POST", "/gsql/v1/statements", script).text;
        assert!(text.contains(expected), "{script:.300}\n{text:.1000}");
        text
    }

    #[track_caller]
    pub(crate) fn interpret(&self, body: &str) -> Response {
        self.send("POST", "/gsql/v1/queries/interpret", &format_query(body))
    }

    #[track_caller]
    pub(crate) fn read_counter(&self) -> i64 {
        self.get("/restpp/graph/G/vertices/V/0").expect_results()[0]["attributes"]["n"].as_i64().unwrap()
    }

    /// Sends a POST with `length` as its Content-Length, and leaves the connection open.
    pub(crate) fn send_raw_post(&self, path: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let request = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Starts a query that reads the named pipe `pipe` in `files_directory` before it runs `statements`, and returns
    /// once it is reading. The query continues when the pipe is dropped.
    pub(crate) fn start_blocked_query(
        &self,
        files_directory: &Path,
        pipe: &str,
        statements: &str,
    ) -> (File, JoinHandle<Option<Response>>) {
        let (client, path, (sender, receiver)) = (self.clone(), files_directory.join(pipe), mpsc::channel());
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        let text = format_query(&format!(
            r#"ListAccum<INT> @@lines; @@lines = {{LOADACCUM("{pipe}", $0, ",", false)}}; {statements}"#
        ));
        let query_thread = thread::spawn(move || client.try_send("POST", "/gsql/v1/queries/interpret", &text));
        thread::spawn(move || sender.send(File::create(path).unwrap()));
        (receiver.recv_timeout(Duration::from_secs(30)).expect("the query runs"), query_thread)
    }

    /// Starts a query, which runs until it ends or the connection is dropped.
    pub(crate) fn start_query(&self, body: &str) -> TcpStream {
        self.send_raw_post("/gsql/v1/queries/interpret", format_query(body).len(), &format_query(body))
    }
}

fn format_query(body: &str) -> String {
    format!("INTERPRET QUERY () FOR GRAPH G {{ {body} }}")
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for the condition");
        thread::sleep(Duration::from_millis(10));
    }
}
