//! No text makes the parser, the binder or the evaluator panic, and text past a limit is rejected.

use std::time::{Duration, Instant};

use fastrand::Rng;
use itertools::Itertools;
use oncilla_query::syntax::parse_script;
use oncilla_query::{Context, Database, FileAccess};

use crate::fuzz_mutations::{ScalableText, replace_tokens, split_tokens};
use crate::setups::get_repository_path;

fn create_town_database() -> Database {
    let database = Database::in_memory();
    assert!(
        database.session().run_script_file(&get_repository_path("tests/language/scripts/data/town.gsql"), &mut drop)
    );
    database.with_files(FileAccess::Disabled)
}

/// The commands of the test scripts that have a body.
fn read_seed_commands() -> Vec<String> {
    let paths =
        get_repository_path("tests/language/scripts").read_dir().unwrap().map(|entry| entry.unwrap().path()).sorted();
    let scripts = paths.filter(|path| path.extension().is_some_and(|extension| extension == "gsql"));
    let split_commands = |script: String| {
        parse_script(&script).unwrap().iter().map(|command| script[command.span.to_range()].to_owned()).collect_vec()
    };
    scripts
        .map(|path| std::fs::read_to_string(path).unwrap())
        .flat_map(split_commands)
        .filter(|text| text.contains('{'))
        .collect()
}

/// The CPU time of this thread, which other processes do not inflate. Linux only.
fn get_thread_cpu_time() -> Duration {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(statistics.split(' ').next().unwrap().parse().unwrap())
}

struct Fuzzer {
    /// Whether `ONCILLA_FUZZ_SECONDS` is set. Only then is time measured.
    is_extended: bool,
    success_count: usize,
    findings: Vec<String>,
}

impl Fuzzer {
    fn run_input(&mut self, database: &Database, text: &str) {
        if self.is_extended {
            // After an abort or a hang, this file contains the input that caused it.
            std::fs::write(std::env::temp_dir().join("oncilla-fuzz-input.gsql"), text).unwrap();
        }
        let context = Context::default().with_timeout(Duration::from_millis(200));
        let run_script =
            std::panic::AssertUnwindSafe(|| database.session().with_context(context).run_script(text, &mut drop));
        match std::panic::catch_unwind(run_script) {
            Ok(is_success) => self.success_count += usize::from(is_success),
            Err(_) => self.report_finding(format!("panic:\n{text:.4000}")),
        }
    }

    /// Parses and binds `scalable_text` with `copy_count` copies and with four times as many.
    fn check_scaling(&mut self, database: &Database, scalable_text: &ScalableText, copy_count: usize) {
        let expand_text = |copy_count| {
            scalable_text.expand_text(copy_count).replacen("INTERPRET QUERY", "CREATE OR REPLACE QUERY fuzzed", 1)
        };
        if !self.is_extended {
            return self.run_input(database, &expand_text(copy_count / 10 + 1));
        }
        let mut is_superlinear = || {
            let [small_duration, large_duration] = [copy_count, 4 * copy_count].map(|copy_count| {
                let (text, start_time) = (expand_text(copy_count), get_thread_cpu_time());
                self.run_input(database, &text);
                get_thread_cpu_time() - start_time
            });
            large_duration > Duration::from_millis(200) && large_duration > 10 * small_duration
        };
        if is_superlinear() && is_superlinear() {
            self.report_finding(format!("superlinear from {copy_count} copies, shown with 3:\n{}", expand_text(3)));
        }
    }

    fn report_finding(&mut self, finding: String) {
        eprintln!("{finding}\n");
        self.findings.push(finding);
    }
}

/// `ONCILLA_FUZZ_SECONDS` runs it for that long, with that number as the seed, and also looks for superlinear time.
#[test]
fn mutated_commands_never_panic() {
    let seconds = std::env::var("ONCILLA_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let commands = read_seed_commands();
    let commands = commands.iter().map(|text| split_tokens(text)).collect_vec();
    let mut fuzzer = Fuzzer { is_extended: seconds.is_some(), success_count: 0, findings: Vec::new() };
    let (mut rng, start_time, mut round_count) = (Rng::with_seed(seconds.unwrap_or(0)), Instant::now(), 0);
    while seconds.map_or(round_count < 1500, |seconds| start_time.elapsed().as_secs() < seconds) {
        let [tokens, other_tokens] = [(); 2].map(|()| rng.choice(&commands).unwrap());
        match round_count % 10 {
            0 if let Some(scalable_text) = ScalableText::from_repetition(&mut rng, tokens) => {
                fuzzer.check_scaling(&create_town_database(), &scalable_text, 200)
            }
            1 if let Some(scalable_text) = ScalableText::from_nesting(&mut rng, tokens) => {
                fuzzer.check_scaling(&create_town_database(), &scalable_text, rng.usize(4..24))
            }
            _ => fuzzer.run_input(&create_town_database(), &replace_tokens(&mut rng, tokens, other_tokens)),
        }
        round_count += 1;
    }
    eprintln!("{round_count} rounds, {} inputs accepted, {} findings", fuzzer.success_count, fuzzer.findings.len());
    assert!(fuzzer.findings.is_empty(), "{}", fuzzer.findings.join("\n\n"));
    assert!(fuzzer.success_count > 30, "only {} mutated commands were accepted", fuzzer.success_count);
}

#[test]
fn nesting_past_limits_is_rejected() {
    let database = create_town_database();
    let print_value = |value: String| {
        database
            .session()
            .execute(&format!("INTERPRET QUERY () {{ PRINT {value} AS x; }}"))
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let print_nested_value =
        |open: &str, close: &str, depth| print_value(open.repeat(depth) + "1" + &close.repeat(depth));
    for (open, close) in [("(", ")"), ("[", "]"), ("abs(", ")")] {
        assert_eq!(print_nested_value(open, close, 30), Ok(()));
        assert!(print_nested_value(open, close, 10_000).unwrap_err().contains("may nest at most"), "{open}");
    }
    assert!(print_nested_value("trim(", ")", 30).unwrap_err().contains("do not match"));
    assert_eq!(print_value(["1"; 900].join(" + ")), Ok(()));
    for long_expression in
        [vec!["1"; 100_000].join("+"), "NOT ".repeat(100_000) + "TRUE", "x".to_owned() + &".y".repeat(100_000)]
    {
        assert!(print_value(long_expression).unwrap_err().contains("at most 1000 operators"));
    }
    let seeds = format!("{{{}}}.size()", vec!["Person.*"; 20_000].join(","));
    assert_eq!(print_value(seeds), Ok(()));
}

#[test]
fn alter_outside_job_error_names_schema_change_job() {
    let diagnostic = parse_script("ALTER VERTEX Person ADD ATTRIBUTE (age INT)").unwrap_err();
    assert!(diagnostic.message.contains("SCHEMA_CHANGE JOB"), "{}", diagnostic.message);
}
