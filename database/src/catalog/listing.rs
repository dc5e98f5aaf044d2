//! The output of `LS`.

use itertools::Itertools;
use oncilla_gsql::describe::{format_edge_type, format_graph, format_vertex_type, list_typedefs};
use oncilla_storage::{Scope, Snapshot};

use super::{Catalog, JobKind, StoredQuery};
use crate::Database;

/// Formats the types, graphs, jobs and queries of `scope` for LS.
pub(crate) fn format_catalog(database: &Database, snapshot: &Snapshot, scope: Scope<'_>) -> String {
    let (schema, name) = (scope.schema, scope.graph_name().unwrap_or_default());
    let graphs = schema
        .graphs()
        .filter(|definition| scope.graph.is_none() || definition.name == name)
        .filter_map(|definition| schema.get_graph(&definition.name).ok());
    let catalog = Catalog::new(snapshot, name);
    let jobs = [JobKind::Loading, JobKind::SchemaChange].into_iter().flat_map(|kind| catalog.list_jobs(kind));
    let format_query = |query: StoredQuery<'_>| match query.is_installed() {
        true => format!("{} ({})", query.name, database.get_query_status(snapshot, name, query.name)),
        false => query.name.to_owned(),
    };
    let sections: [(&str, Vec<String>); 6] = [
        ("Vertex Types", scope.vertex_types().map(format_vertex_type).collect()),
        ("Edge Types", scope.edge_types().map(|ty| format_edge_type(ty, schema)).collect()),
        ("Graphs", graphs.map(format_graph).collect()),
        ("Jobs", jobs.map(|job| job.source.to_string()).collect()),
        ("Queries", catalog.list_queries().map(format_query).collect()),
        ("User defined tuples", list_typedefs(schema).map(|(_, text)| text).collect()),
    ];
    let title =
        scope.graph.map_or("---- Global vertices, edges, and all graphs".to_owned(), |_| format!("---- Graph {name}"));
    let format_section = |(title, lines): (&str, Vec<String>)| {
        [format!("{title}:")].into_iter().chain(lines.into_iter().map(|line| format!("  - {line}")))
    };
    [title].into_iter().chain(sections.into_iter().flat_map(format_section)).join("\n")
}
