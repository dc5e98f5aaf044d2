//! Oncilla as a library: a persistent database in a directory, with no server.
//!
//! `cargo run -p oncilla-query --example embedded -- DIRECTORY` counts how often it has been run on that directory.

use oncilla_query::storage::{Options, Store};
use oncilla_query::{Arguments, Context, Database, Result};

const SETUP: &str = r#"
    CREATE VERTEX Counter (name STRING PRIMARY KEY, visits INT)
    CREATE GRAPH site (Counter)
    UPSERT Counter VALUES ("home", 0)
    CREATE QUERY visit(VERTEX<Counter> page) {
      page.visits = page.visits + 1;
      PRINT page.visits + 1 AS visits;
    }
    INSTALL QUERY visit"#;

fn main() -> Result<()> {
    let data_directory = std::env::args().nth(1).unwrap_or_else(|| "oncilla-data".into());
    let database = Database::new(Store::open(data_directory, Options::default())?);
    if database.header("site", "visit").is_err() {
        database.session().execute(SETUP)?;
    }
    let result = database.call("site", "visit", &Arguments::named([("page", "home")]), &Context::default())?;
    println!("Visits so far: {}", result.to_json()[0]["visits"]);
    Ok(())
}
