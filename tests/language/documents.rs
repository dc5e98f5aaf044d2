//! Runs the examples of the manual, and checks its generated pages.

use oncilla_query::{CommandResult, Database, format_function_reference};
use serde_json::Value as Json;

use crate::setups::{assert_matches_golden_file, get_repository_path};

#[test]
fn function_reference_is_current() {
    let path = get_repository_path("docs/functions.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let introduction = page.split("\n## ").next().unwrap();
    assert_matches_golden_file(&path, &format!("{introduction}{}", format_function_reference()));
}

/// Runs the `gsql` blocks of a page in order. A `json` block is the results of the query before it, and a block
/// marked `csv NAME` is a file.
fn run_page(page: &str) {
    let (text, directory) = (std::fs::read_to_string(get_repository_path(page)).unwrap(), tempfile::tempdir().unwrap());
    let database = Database::in_memory().with_files(oncilla_query::FileAccess::Directory(directory.path().into()));
    let (mut session, mut last_results, mut comparison_count) = (database.session(), Json::Null, 0);
    for (kind, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some(name) = kind.strip_prefix("csv ") {
            std::fs::write(directory.path().join(name), block).unwrap();
        } else if kind == "gsql" {
            let command_results = session.execute(block).unwrap_or_else(|error| panic!("{page}:\n{block}\n{error}"));
            last_results = if let Some(CommandResult::QueryResult(result)) = command_results.last() {
                result.to_json()
            } else {
                Json::Null
            };
        } else if kind == "json" {
            assert_eq!(
                last_results,
                serde_json::from_str::<Json>(block).unwrap(),
                "{page} shows\n{block}but the results are\n{last_results}"
            );
            comparison_count += 1;
        }
    }
    assert!(comparison_count > 0, "{page} has no example with a result");
}

#[test]
fn tutorial_examples_run() {
    run_page("docs/tutorial.md");
}

#[test]
fn language_reference_examples_run() {
    run_page("docs/language.md");
}

#[test]
fn readme_examples_run() {
    run_page("README.md");
}

#[test]
fn loading_job_examples_run() {
    run_page("docs/loading-jobs.md");
}
