//! The execution settings under which every query must give the same result.

use std::path::PathBuf;

use oncilla_query::storage::{BlockLayout, Store};
use oncilla_query::{CommandResult, Database, ExecutionOptions, list_rewrite_names};
use serde_json::Value as Json;

pub(crate) fn get_repository_path(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[derive(Clone, Debug)]
pub(crate) struct Setup {
    thread_count: usize,
    /// Whether the batch, block and partition sizes are 3, 4 and 16, so that a small graph crosses every boundary.
    has_tiny_layout: bool,
    disabled_rewrites: Vec<&'static str>,
}

impl Setup {
    /// Lists every setup, starting with the default.
    pub(crate) fn list_all() -> Vec<Self> {
        let sizes = [1, 2, 8]
            .into_iter()
            .flat_map(|thread_count| [false, true].map(|has_tiny_layout| (thread_count, has_tiny_layout, Vec::new())));
        let disabled_rewrite_sets = list_rewrite_names().map(|name| vec![name]).chain([list_rewrite_names().collect()]);
        let setups = sizes.chain(disabled_rewrite_sets.map(|names| (2, true, names)));
        setups
            .map(|(thread_count, has_tiny_layout, disabled_rewrites)| Self {
                thread_count,
                has_tiny_layout,
                disabled_rewrites,
            })
            .collect()
    }

    /// Runs `test` on an empty database, with this setup's thread count.
    pub(crate) fn run<T: Send>(&self, test: impl FnOnce(Database) -> T + Send) -> T {
        let (layout, batch_size) = if self.has_tiny_layout {
            (BlockLayout::new(4, 16), 3)
        } else {
            (BlockLayout::default(), ExecutionOptions::default().batch_size)
        };
        let database = Database::new(Store::new(layout))
            .with_execution_options(ExecutionOptions { batch_size, disabled_rewrites: self.disabled_rewrites.clone() });
        rayon::ThreadPoolBuilder::new().num_threads(self.thread_count).build().unwrap().install(|| test(database))
    }
}

/// The results of the last query of a script that must succeed.
pub(crate) fn get_results(database: &Database, script: &str) -> Json {
    let command_results = database.session().execute(script).unwrap_or_else(|error| panic!("{script}\n{error}"));
    command_results
        .iter()
        .rev()
        .find_map(|result| {
            if let CommandResult::QueryResult(query_result) = result { Some(query_result.to_json()) } else { None }
        })
        .unwrap_or_default()
}

/// Compares with a file that `UPDATE_EXPECTED=1` rewrites.
pub(crate) fn assert_matches_golden_file(path: &std::path::Path, actual: &str) {
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        std::fs::write(path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap_or_default();
    let difference = expected.lines().zip(actual.lines()).find(|(expected, actual)| expected != actual);
    assert!(
        expected == actual,
        "{} is out of date; UPDATE_EXPECTED=1 rewrites it. First difference: {difference:#?}",
        path.display()
    );
}
