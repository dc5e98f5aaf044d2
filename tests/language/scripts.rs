//! Each script in `scripts/` must produce its `.out` file, in every setup.

use std::path::Path;

use oncilla_query::{CommandResult, Database, FileAccess};

use crate::setups::{Setup, assert_matches_golden_file, get_repository_path};

/// The prefixes of the confirmations that are omitted from the expected output.
const IGNORED_PREFIXES: [&str; 5] =
    ["Successfully created", "Successfully upserted", "The graph", "Using graph", "Query installation finished"];

fn copy_directory(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let target_path = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_directory(&entry.path(), &target_path)
        } else {
            std::fs::copy(entry.path(), target_path).unwrap();
        }
    }
}

/// Returns the output of the commands, and then every file that the script wrote to `out/`.
fn run_script(database: Database, name: &str) -> String {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path().canonicalize().unwrap();
    copy_directory(&get_repository_path("tests/language/scripts"), &directory);
    std::fs::create_dir(directory.join("out")).unwrap();
    let (database, mut lines) = (database.with_files(FileAccess::Directory(directory.clone())), Vec::new());
    database.session().run_script_file(&directory.join(name).with_extension("gsql"), &mut |result| match result {
        CommandResult::Text(text) if IGNORED_PREFIXES.iter().any(|prefix| text.starts_with(prefix)) => {}
        CommandResult::Text(text) => lines.push(text),
        CommandResult::QueryResult(query_result) => lines.extend(
            query_result.to_json().as_array().unwrap().iter().map(ToString::to_string).chain(query_result.notices),
        ),
        CommandResult::Failure(error) => lines.push(format!("FAILED {error}")),
    });
    let mut output_paths: Vec<_> =
        directory.join("out").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    output_paths.sort();
    lines.extend(
        output_paths.iter().map(|path| format!("FILE {}\n{}", path.display(), std::fs::read_to_string(path).unwrap())),
    );
    (lines.join("\n") + "\n")
        .replace(&format!("{}/", directory.display()), "")
        .replace(&directory.display().to_string(), "FILES")
}

fn assert_script_output(name: &str) {
    let mut outputs =
        Setup::list_all().into_iter().map(|setup| (setup.run(|database| run_script(database, name)), setup));
    let (default_output, _) = outputs.next().unwrap();
    assert_matches_golden_file(
        &get_repository_path("tests/language/scripts").join(name).with_extension("out"),
        &default_output,
    );
    for (other_output, setup) in outputs {
        let difference = default_output
            .lines()
            .zip(other_output.lines())
            .find(|(default_line, other_line)| default_line != other_line);
        assert!(default_output == other_output, "{setup:?} differs from the default: {difference:#?}");
    }
}

macro_rules! define_script_tests {
    ($($name:ident),*) => {
        $(#[test] fn $name() { assert_script_output(stringify!($name)); })*

        #[test]
        fn every_script_is_listed() {
            let paths = get_repository_path("tests/language/scripts").read_dir().unwrap().map(|entry| entry.unwrap().path());
            for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "gsql")) {
                assert!([$(stringify!($name)),*].contains(&path.file_stem().unwrap().to_str().unwrap()), "{}", path.display());
            }
        }
    };
}

define_script_tests!(
    accumulators,
    clauses,
    control_flow,
    diagnostics,
    files,
    functions,
    loading,
    loading_options,
    mixed_writes,
    names_in_strings,
    paths,
    schema,
    subqueries,
    tables,
    updates,
    values
);
