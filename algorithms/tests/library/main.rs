//! The built-in queries, called as the query layer calls them.

mod every_query;
mod expected_results;
mod fixture;
mod reference;
mod write_back;
