//! SHOW, and matching the names of catalog entries against patterns.

use itertools::Itertools;
use oncilla_accounts::Principal;
use oncilla_gsql::describe;
use oncilla_storage::{Error, Result, Snapshot};
use oncilla_syntax::ast::{Name, ObjectKind};

use super::Session;
use crate::catalog::{Catalog, JobKind};

/// Returns the `candidates` that match `patterns`. Fails if a pattern without a wildcard matches nothing.
pub(crate) fn match_names<'a>(patterns: &[Name], candidates: &[&'a str], noun: &str) -> Result<Vec<&'a str>> {
    let mut matched_names = Vec::new();
    for pattern in patterns {
        let text =
            if pattern.eq_ignore_case("all") && !candidates.contains(&&*pattern.text) { "*" } else { &pattern.text };
        let regex =
            regex_lite::Regex::new(&format!("^{}$", regex_lite::escape(text).replace("\\*", ".*").replace("\\?", ".")));
        let matches = candidates
            .iter()
            .copied()
            .filter(|name| regex.as_ref().is_ok_and(|regex| regex.is_match(name)))
            .collect_vec();
        if matches.is_empty() && !text.contains(['*', '?']) {
            return Err(Error::invalid(format!("The {noun} '{text}' does not exist."))
                .with_suggestion(text, candidates.iter().copied()));
        }
        matched_names.extend(matches);
    }
    Ok(matched_names.into_iter().unique().collect())
}

impl Session<'_> {
    /// Lists the name and definition of each object of this `kind` in the current scope.
    fn list_definitions(&self, kind: ObjectKind, snapshot: &Snapshot) -> Result<Vec<(String, String)>> {
        let (schema, graph) = (snapshot.schema(), self.resolve_graph(None).unwrap_or_default());
        let scope = schema.get_scope(self.graph.as_deref())?;
        let format_list_item = |text: String| format!("  - {text}");
        Ok(match kind {
            ObjectKind::Vertex => scope
                .vertex_types()
                .map(|ty| (ty.name.clone(), format_list_item(describe::format_vertex_type(ty))))
                .collect(),
            ObjectKind::Edge => scope
                .edge_types()
                .map(|ty| (ty.name.clone(), format_list_item(describe::format_edge_type(ty, schema))))
                .collect(),
            ObjectKind::Tuple => {
                describe::list_typedefs(schema).map(|(name, text)| (name, format_list_item(text))).collect()
            }
            ObjectKind::Graph => schema
                .graphs()
                .map(|definition| {
                    Ok((
                        definition.name.clone(),
                        format_list_item(describe::format_graph(schema.get_graph(&definition.name)?)),
                    ))
                })
                .collect::<Result<_>>()?,
            ObjectKind::Job => {
                let namespaces =
                    [(JobKind::Loading, &*graph), (JobKind::SchemaChange, &graph), (JobKind::SchemaChange, "")];
                let can_read =
                    |&(_, graph): &(JobKind, &str)| Principal::from_context(&self.context).get_role(graph).is_some();
                let jobs = namespaces
                    .into_iter()
                    .filter(can_read)
                    .flat_map(|(kind, graph)| Catalog::new(snapshot, graph).list_jobs(kind));
                jobs.map(|job| (job.name.to_owned(), job.source.to_string())).unique().collect()
            }
            ObjectKind::Query => {
                let graph = self.resolve_graph(None)?;
                let get_status = |name| self.database.get_query_status(snapshot, &graph, name);
                let catalog = Catalog::new(snapshot, &graph);
                let stored_queries = catalog
                    .list_queries()
                    .map(|query| (query.name.to_owned(), format!("# {}\n{}", get_status(query.name), query.source)));
                let built_in_queries = catalog
                    .list_installed_names()
                    .map(|name| (name.to_owned(), format!("# installed v2\n# {name} is built in")));
                stored_queries.chain(built_in_queries).unique_by(|(name, _)| name.clone()).collect()
            }
        })
    }

    pub(super) fn find_definitions(&self, kind: ObjectKind, patterns: &[Name]) -> Result<Vec<(String, String)>> {
        let mut definitions = self.list_definitions(kind, &self.database.snapshot())?;
        let noun =
            format!("{kind:?}{}", if matches!(kind, ObjectKind::Vertex | ObjectKind::Edge) { " type" } else { "" });
        let names = match_names(
            patterns,
            &definitions.iter().map(|(name, _)| name.as_str()).collect_vec(),
            &noun.to_lowercase(),
        )?;
        let names = names.into_iter().map(str::to_owned).collect_vec();
        definitions.retain(|(name, _)| names.contains(name));
        Ok(definitions)
    }

    pub(super) fn show_definitions(&self, kind: ObjectKind, patterns: &[Name]) -> Result<String> {
        Ok(self.find_definitions(kind, patterns)?.into_iter().map(|(_, text)| text).join("\n"))
    }

    /// Shows the entries whose whole name matches `pattern`.
    pub(super) fn show_definitions_by_regex(&self, kind: ObjectKind, pattern: &str) -> Result<String> {
        let regex = regex_lite::Regex::new(pattern).and_then(|_| regex_lite::Regex::new(&format!("^(?:{pattern})$")));
        let regex =
            regex.map_err(|error| Error::invalid(format!("Invalid regular expression '{pattern}': {error}.")))?;
        let entries = self.list_definitions(kind, &self.database.snapshot())?.into_iter();
        Ok(entries.filter(|(name, _)| regex.is_match(name)).map(|(_, text)| text).join("\n"))
    }
}
