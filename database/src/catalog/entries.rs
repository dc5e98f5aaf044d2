//! Typed access to the stored queries and jobs. Only this module knows their keys and encodings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use oncilla_storage::{CatalogKey, Change, Error, ErrorKind, Result, Scope, Snapshot, Transaction};
use serde::{Deserialize, Serialize};

use super::dependencies::{Dependency, check_dependencies};

/// The kind of a stored record. An entry consists of several records with the same graph and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum RecordKind {
    /// `CREATE QUERY ...`
    Query,
    /// Empty. Marks a query or a built-in algorithm as installed.
    Installed,
    /// `v2` if the query was created with strict arrows.
    Syntax,
    /// A [`Description`], as JSON.
    Description,
    /// `CREATE LOADING JOB ...`
    LoadingJob,
    /// `CREATE SCHEMA_CHANGE JOB ...`
    SchemaChangeJob,
    /// The set of each [`Dependency`] of a query, as JSON.
    QueryDependencies,
    /// The set of each [`Dependency`] of a loading job, as JSON.
    LoadingJobDependencies,
}

impl RecordKind {
    /// These strings are part of the storage format.
    fn as_str(self) -> &'static str {
        match self {
            Self::Query => "query",
            Self::Installed => "installed query",
            Self::Syntax => "query syntax",
            Self::Description => "query description",
            Self::LoadingJob => "loading job",
            Self::SchemaChangeJob => "schema change job",
            Self::QueryDependencies => "query dependencies",
            Self::LoadingJobDependencies => "loading job dependencies",
        }
    }

    fn to_key(self, graph: &str, name: &str) -> CatalogKey {
        CatalogKey { graph: graph.to_owned(), kind: self.as_str().to_owned(), name: name.to_owned() }
    }
}

/// The two kinds of job. Each has its own namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// `CREATE LOADING JOB`
    Loading,
    /// `CREATE [GLOBAL] SCHEMA_CHANGE JOB`
    SchemaChange,
}

impl From<JobKind> for RecordKind {
    fn from(kind: JobKind) -> Self {
        match kind {
            JobKind::Loading => Self::LoadingJob,
            JobKind::SchemaChange => Self::SchemaChangeJob,
        }
    }
}

/// The documentation that users have attached to a query.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The description of the query itself.
    pub text: Option<String>,
    /// The descriptions of its parameters, by parameter name.
    pub parameters: BTreeMap<String, String>,
}

/// A stored query. Properties other than its source are read on demand, so that a call decodes none of them.
#[derive(Clone, Copy, Debug)]
pub struct StoredQuery<'a> {
    /// The name, which is unique in its graph.
    pub name: &'a str,
    /// The `CREATE QUERY` command.
    pub source: &'a Arc<str>,
    catalog: Catalog<'a>,
}

impl StoredQuery<'_> {
    /// Whether `INSTALL QUERY` has made it callable.
    pub fn is_installed(&self) -> bool {
        self.catalog.is_installed(self.name)
    }

    /// Whether it was created under `SET syntax_version` v2 or v3.
    pub fn has_strict_arrows(&self) -> bool {
        self.catalog.find_record(RecordKind::Syntax, self.name).is_some()
    }

    /// The description, which is empty if none is stored.
    pub fn get_description(&self) -> Description {
        let record = self.catalog.find_record(RecordKind::Description, self.name);
        record.and_then(|(_, json)| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

/// A stored loading job or schema change job.
#[derive(Clone, Copy, Debug)]
pub struct StoredJob<'a> {
    /// The name, which is unique among the jobs of its kind and graph.
    pub name: &'a str,
    /// The `CREATE ... JOB` command.
    pub source: &'a Arc<str>,
    catalog: Catalog<'a>,
}

/// An entry that is bound to the schema, and that a schema change can therefore invalidate.
#[derive(Clone, Copy, Debug)]
pub(crate) enum DependentEntry<'a> {
    Query(StoredQuery<'a>),
    LoadingJob(StoredJob<'a>),
}

impl<'a> DependentEntry<'a> {
    pub(crate) fn name(self) -> &'a str {
        let (Self::Query(StoredQuery { name, .. }) | Self::LoadingJob(StoredJob { name, .. })) = self;
        name
    }

    pub(crate) fn source(self) -> &'a str {
        let (Self::Query(StoredQuery { source, .. }) | Self::LoadingJob(StoredJob { source, .. })) = self;
        source
    }

    /// The noun for this entry in messages.
    pub(crate) fn kind_name(self) -> &'static str {
        match self {
            Self::Query(_) => "query",
            Self::LoadingJob(_) => "loading job",
        }
    }

    /// Fails if a schema change has altered its meaning in `scope`.
    pub(crate) fn check_dependencies(self, scope: Scope<'_>) -> Result<()> {
        check_dependencies(&self.get_dependencies()?, scope, self.kind_name(), self.name())
    }

    fn get_dependencies_kind(self) -> RecordKind {
        match self {
            Self::Query(_) => RecordKind::QueryDependencies,
            Self::LoadingJob(_) => RecordKind::LoadingJobDependencies,
        }
    }

    /// The facts about the schema that it relies on. Empty until a schema change records them.
    pub(crate) fn get_dependencies(self) -> Result<BTreeSet<Dependency>> {
        let (Self::Query(StoredQuery { catalog, name, .. }) | Self::LoadingJob(StoredJob { catalog, name, .. })) = self;
        catalog.find_record(self.get_dependencies_kind(), name).map_or(Ok(BTreeSet::new()), |(_, json)| {
            serde_json::from_str(json)
                .map_err(|error| Error::invalid(format!("Corrupt catalog entry for '{name}': {error}.")))
        })
    }
}

/// Reads the queries and jobs of one graph from a snapshot. Lists are sorted by name.
#[derive(Clone, Copy, Debug)]
pub struct Catalog<'a> {
    snapshot: &'a Snapshot,
    graph: &'a str,
}

impl<'a> Catalog<'a> {
    /// The catalog of `graph`, or of the global scope if `graph` is empty. An unknown graph has no entries.
    pub fn new(snapshot: &'a Snapshot, graph: &'a str) -> Self {
        Self { snapshot, graph }
    }

    /// The query `name`, if it exists. Built-in algorithms are not stored.
    pub fn find_query(self, name: &str) -> Option<StoredQuery<'a>> {
        self.find_record(RecordKind::Query, name).map(|(name, source)| StoredQuery { name, source, catalog: self })
    }

    /// The query `name`, or an [`ErrorKind::UnknownQuery`] error that suggests a similar name.
    pub fn get_query(self, name: &str) -> Result<StoredQuery<'a>> {
        self.find_query(name)
            .ok_or_else(|| self.create_not_found_error(RecordKind::Query, name).with_kind(ErrorKind::UnknownQuery))
    }

    /// All queries, installed or not.
    pub fn list_queries(self) -> impl Iterator<Item = StoredQuery<'a>> {
        self.list_records(RecordKind::Query).map(move |(name, source)| StoredQuery { name, source, catalog: self })
    }

    /// Whether `INSTALL QUERY` has been run on the query or built-in algorithm `name`.
    pub fn is_installed(self, name: &str) -> bool {
        self.find_record(RecordKind::Installed, name).is_some()
    }

    /// The names of the installed queries and built-in algorithms.
    pub fn list_installed_names(self) -> impl Iterator<Item = &'a str> {
        self.list_records(RecordKind::Installed).map(|(name, _)| name)
    }

    /// The job of this `kind` and `name`, if it exists.
    pub fn find_job(self, kind: JobKind, name: &str) -> Option<StoredJob<'a>> {
        self.find_record(kind.into(), name).map(|(name, source)| StoredJob { name, source, catalog: self })
    }

    /// The job of this `kind` and `name`, or an error that suggests a similar name.
    pub fn get_job(self, kind: JobKind, name: &str) -> Result<StoredJob<'a>> {
        self.find_job(kind, name).ok_or_else(|| self.create_not_found_error(kind.into(), name))
    }

    /// All jobs of this `kind`.
    pub fn list_jobs(self, kind: JobKind) -> impl Iterator<Item = StoredJob<'a>> {
        self.list_records(kind.into()).map(move |(name, source)| StoredJob { name, source, catalog: self })
    }

    /// The loading jobs, and then the queries.
    pub(crate) fn list_dependent_entries(self) -> impl Iterator<Item = DependentEntry<'a>> {
        let jobs = self.list_jobs(JobKind::Loading).map(DependentEntry::LoadingJob);
        jobs.chain(self.list_queries().map(DependentEntry::Query))
    }

    fn find_record(self, kind: RecordKind, name: &str) -> Option<(&'a str, &'a Arc<str>)> {
        self.snapshot
            .catalog_entries()
            .get_key_value(&kind.to_key(self.graph, name))
            .map(|(key, text)| (&*key.name, text))
    }

    fn list_records(self, kind: RecordKind) -> impl Iterator<Item = (&'a str, &'a Arc<str>)> {
        let records = self.snapshot.catalog_entries().range(kind.to_key(self.graph, "")..);
        records
            .take_while(move |(key, _)| key.graph == self.graph && key.kind == kind.as_str())
            .map(|(key, text)| (&*key.name, text))
    }

    fn create_not_found_error(self, kind: RecordKind, name: &str) -> Error {
        let error = Error::invalid(format!("The {} '{name}' does not exist.", kind.as_str()));
        error.with_suggestion(name, self.list_records(kind).map(|(name, _)| name))
    }
}

/// Changes the queries and jobs of one graph in a transaction. Dropping an entry that does not exist does nothing.
pub(crate) struct CatalogWriter<'a, 'store> {
    transaction: &'a mut Transaction<'store>,
    graph: &'a str,
}

impl<'a, 'store> CatalogWriter<'a, 'store> {
    /// A writer for `graph`, or for the global scope if `graph` is empty.
    pub(crate) fn new(transaction: &'a mut Transaction<'store>, graph: &'a str) -> Self {
        Self { transaction, graph }
    }

    /// Creates or replaces a query, bound to the current schema. Its description and installed state are kept.
    pub(crate) fn put_query(&mut self, name: &str, source: &str, has_strict_arrows: bool) -> Result<()> {
        self.set_record(RecordKind::QueryDependencies, name, None)?;
        self.set_record(RecordKind::Query, name, Some(source))?;
        self.set_record(RecordKind::Syntax, name, has_strict_arrows.then_some("v2"))
    }

    /// Marks the query or built-in algorithm `name` as installed, or as a draft.
    pub(crate) fn set_installed(&mut self, name: &str, is_installed: bool) -> Result<()> {
        self.set_record(RecordKind::Installed, name, is_installed.then_some(""))
    }

    /// Replaces the description of the query `name`.
    pub(crate) fn set_description(&mut self, name: &str, description: &Description) -> Result<()> {
        let json = (*description != Description::default()).then(|| serde_json::json!(description).to_string());
        self.set_record(RecordKind::Description, name, json.as_deref())
    }

    /// Drops the query `name` with all its properties, or uninstalls the built-in algorithm.
    pub(crate) fn drop_query(&mut self, name: &str) -> Result<()> {
        use RecordKind::*;
        [QueryDependencies, Query, Installed, Syntax, Description]
            .into_iter()
            .try_for_each(|kind| self.set_record(kind, name, None))
    }

    /// Creates or replaces a job. A loading job is bound to the current schema.
    pub(crate) fn put_job(&mut self, kind: JobKind, name: &str, source: &str) -> Result<()> {
        self.set_job(kind, name, Some(source))
    }

    pub(crate) fn drop_job(&mut self, kind: JobKind, name: &str) -> Result<()> {
        self.set_job(kind, name, None)
    }

    /// Replaces the recorded dependencies of `entry`.
    pub(crate) fn record_dependencies(
        &mut self,
        entry: DependentEntry<'_>,
        dependencies: &BTreeSet<Dependency>,
    ) -> Result<()> {
        self.set_record(entry.get_dependencies_kind(), entry.name(), Some(&serde_json::json!(dependencies).to_string()))
    }

    fn set_job(&mut self, kind: JobKind, name: &str, source: Option<&str>) -> Result<()> {
        if kind == JobKind::Loading {
            self.set_record(RecordKind::LoadingJobDependencies, name, None)?;
        }
        self.set_record(kind.into(), name, source)
    }

    fn set_record(&mut self, kind: RecordKind, name: &str, text: Option<&str>) -> Result<()> {
        let key = kind.to_key(self.graph, name);
        // Skip unchanged records, because any change to the catalog entries invalidates the cached plans.
        if self.transaction.snapshot().catalog_entries().get(&key).map(|stored_text| &**stored_text) == text {
            return Ok(());
        }
        self.transaction.apply(Change::SetCatalogEntry { key, text: text.map(Arc::from) })
    }
}

/// Drops everything that is stored for `graphs`.
pub(crate) fn drop_graph_entries(transaction: &mut Transaction<'_>, graphs: &[String]) -> Result<()> {
    drop_records(transaction, |key| graphs.contains(&key.graph))
}

/// Drops the entries of all graphs, and the global jobs. Other global entries, such as users, are kept.
pub(crate) fn drop_all_entries(transaction: &mut Transaction<'_>) -> Result<()> {
    drop_records(transaction, |key| !key.graph.is_empty() || key.kind == RecordKind::SchemaChangeJob.as_str())
}

fn drop_records(transaction: &mut Transaction<'_>, predicate: impl Fn(&CatalogKey) -> bool) -> Result<()> {
    let keys = transaction.snapshot().catalog_entries().keys().filter(|key| predicate(key)).cloned().collect_vec();
    keys.into_iter().try_for_each(|key| transaction.apply(Change::SetCatalogEntry { key, text: None }))
}
