//! Starts a server for one test, and sends requests to it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value as Json;

pub(crate) fn create_oncilla_command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_oncilla"))
}

/// Returns whether `command` succeeded, its stdout and its stderr.
pub(crate) fn run_command(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Whether `actual` equals `expected`, except for floating-point rounding.
pub(crate) fn is_approximately_equal(actual: &Json, expected: &Json) -> bool {
    match (actual, expected) {
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_approximately_equal(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.keys().eq(b.keys()) && a.iter().all(|(key, a)| is_approximately_equal(a, &b[key]))
        }
        (Json::Number(a), Json::Number(b)) => (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-6,
        _ => actual == expected,
    }
}

pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < Duration::from_secs(30), "timed out waiting for the condition");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The process is killed on drop.
pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) url: String,
    agent: ureq::Agent,
}

impl Server {
    pub(crate) fn start_in_memory() -> Self {
        Self::start(&["--in-memory"])
    }

    /// Starts a server with the graph and the queries of `club.gsql`.
    pub(crate) fn start_with_club() -> Self {
        let server = Self::start_in_memory();
        server.run_gsql(include_str!("club.gsql"));
        server
    }

    /// Starts `oncilla serve` with `flags` on an unused port.
    pub(crate) fn start(flags: &[&str]) -> Self {
        Self::spawn(create_oncilla_command().args(["serve", "--port", "0", "--log-level", "warn"]).args(flags))
    }

    pub(crate) fn spawn(command: &mut Command) -> Self {
        let (mut process, mut line) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = line.split_whitespace().last().expect("the server prints its URL").to_owned();
        Self {
            process,
            url,
            agent: ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into(),
        }
    }

    /// Returns the status and the body of the response.
    pub(crate) fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> (u16, String) {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let mut response = self.agent.run(request.body(body.as_ref()).unwrap()).unwrap();
        (response.status().as_u16(), response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap())
    }

    pub(crate) fn fetch_envelope(&self, method: &str, path: &str, body: &str) -> Json {
        let (_, text) = self.send(method, path, &[], body);
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("{method} {path} did not return JSON: {text}"))
    }

    /// The results of a request that must succeed.
    pub(crate) fn fetch_results(&self, method: &str, path: &str, body: &str) -> Json {
        let mut envelope = self.fetch_envelope(method, path, body);
        assert_eq!(envelope["error"], false, "{method} {path}: {envelope}");
        envelope["results"].take()
    }

    pub(crate) fn get(&self, path: &str) -> Json {
        self.fetch_results("GET", path, "")
    }

    /// Runs a script that must succeed, and returns its output.
    pub(crate) fn run_gsql(&self, script: &str) -> String {
        let (_, response) = self.send("POST", "/gsql/v1/statements", &[], format!("{script}\nUSE GLOBAL"));
        response
            .strip_suffix("Using global scope.\n")
            .unwrap_or_else(|| panic!("the script failed: {response}"))
            .to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}
