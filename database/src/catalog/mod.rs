//! The catalog: the schema, and the source of stored queries and jobs.

pub(crate) mod dependencies;
pub(crate) mod entries;
mod inspect;
mod invalidation;
pub(crate) mod jobs;
pub(crate) mod listing;
pub(crate) mod queries;

pub use entries::{Catalog, Description, JobKind, StoredJob, StoredQuery};
pub(crate) use entries::{CatalogWriter, DependentEntry};
pub use inspect::QueryMetadata;
use itertools::Itertools;
use oncilla_storage::{Error, ErrorKind, Result, Snapshot};

/// Returns `requested_name` if that graph exists. Without a name, returns the database's only graph.
pub(crate) fn resolve_graph_name<'a>(snapshot: &'a Snapshot, requested_name: Option<&'a str>) -> Result<&'a str> {
    match requested_name {
        Some(name) => snapshot.schema().get_graph(name).map(|_| name),
        None => snapshot.schema().graphs().map(|graph| &*graph.name).exactly_one().map_err(|_| {
            Error::new(ErrorKind::UnknownGraph, "No graph is in use. Start with USE GRAPH, or write FOR GRAPH.")
        }),
    }
}
