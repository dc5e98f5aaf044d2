//! Runs query bodies against expected results or errors, in every setup.

use oncilla_query::{CommandResult, Database};
use serde_json::Value as Json;

use crate::setups::Setup;

/// Vertices 0 to 39 with `n` = `id` and `x` = 1, and an edge from each to the next six, modulo 40.
pub(crate) const RING: &str = "
    CREATE VERTEX V (id INT PRIMARY KEY, n INT, x DOUBLE)
    CREATE DIRECTED EDGE E (FROM V, TO V, w INT)
    CREATE GRAPH g (*)
    INTERPRET QUERY () { FOREACH i IN RANGE[0, 39] DO
      INSERT INTO V VALUES (i, i, 1);
      FOREACH j IN RANGE[1, 6] DO INSERT INTO E VALUES (i, (i + j) % 40, j); END;
    END; }";

pub(crate) enum Expected {
    /// The values that the query prints, in order and without their keys.
    Values(Json),
    /// A substring of the error message.
    Error(&'static str),
}

/// The printed values of a query with this `body`, or its error message.
pub(crate) fn run_body(database: &Database, body: &str) -> Result<Json, String> {
    let command_results = database.session().execute(&format!("INTERPRET QUERY () {{ {body} }}"));
    let Some(CommandResult::QueryResult(result)) = command_results.map_err(|error| error.to_string())?.pop() else {
        panic!("no result")
    };
    let prints = result.to_json();
    Ok(prints.as_array().unwrap().iter().flat_map(|print| print.as_object().unwrap().values().cloned()).collect())
}

/// Runs `script`, and then the cases in order.
pub(crate) fn assert_cases(script: &str, cases: &[(impl AsRef<str> + Sync, Expected)]) {
    for setup in Setup::list_all() {
        let find_mismatches = |database: Database| {
            database.session().execute(script).unwrap();
            let find_mismatch = |(body, expected): &(_, Expected)| {
                let body: &str = AsRef::as_ref(body);
                match (run_body(&database, body), expected) {
                    (Ok(actual), Expected::Values(values)) if actual == *values => None,
                    (Err(message), Expected::Error(substring)) if message.contains(substring) => None,
                    (actual, Expected::Values(values)) => {
                        Some(format!("{body:.300}\nexpected {values}, got {actual:.400?}"))
                    }
                    (actual, Expected::Error(substring)) => {
                        Some(format!("{body:.300}\nexpected {substring:?}, got {actual:.400?}"))
                    }
                }
            };
            Vec::from_iter(cases.iter().filter_map(find_mismatch))
        };
        let mismatches = setup.run(find_mismatches);
        assert!(mismatches.is_empty(), "{setup:?}\n{}", mismatches.join("\n\n"));
    }
}
