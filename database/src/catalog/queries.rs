//! Stored queries and their plans.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use dashmap::DashMap;
use oncilla_algorithms::Signature;
use oncilla_gsql::{BindContext, Binder, bind_query, diagnostics_to_error, parse_stored_command};
use oncilla_plan::{Parameter, Plan, QuerySignature};
use oncilla_storage::{CatalogKey, Error, ErrorKind, Result, Schema, Snapshot, bail_invalid};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, CommandKind};

use super::{Catalog, DependentEntry};
use crate::Database;

/// A stored query or a built-in algorithm.
pub(crate) enum Callable {
    Query(Arc<Plan>),
    Algorithm(&'static Signature),
}

/// Plans by graph and query name.
pub(crate) type PlanCache = DashMap<(String, String), CachedPlan>;

/// A plan, with the inputs that it was bound from.
#[derive(Debug)]
pub(crate) struct CachedPlan {
    plan: Arc<Plan>,
    source: Arc<str>,
    schema: Arc<Schema>,
    catalog_entries: Arc<BTreeMap<CatalogKey, Arc<str>>>,
}

impl Callable {
    pub(crate) fn get_signature(&self) -> Cow<'_, QuerySignature> {
        match self {
            Self::Query(plan) => Cow::Borrowed(&plan.signature),
            Self::Algorithm(signature) => {
                let convert_parameter = |parameter: &oncilla_algorithms::Parameter| Parameter {
                    name: parameter.name.into(),
                    ty: parameter.get_type(),
                    default: parameter.get_default_value(),
                };
                Cow::Owned(QuerySignature {
                    parameters: signature.parameters.iter().map(convert_parameter).collect(),
                    return_type: (signature.return_type)(),
                })
            }
        }
    }
}

fn parse_query(text: &str) -> Result<ast::Query> {
    match parse_stored_command(text)? {
        CommandKind::CreateQuery { query, .. } => Ok(query),
        _ => bail_invalid!("The stored query is not a CREATE QUERY command."),
    }
}

impl Database {
    /// Binds and plans `query`. Calls to other queries are resolved in `snapshot`.
    pub(crate) fn bind_query(
        &self,
        snapshot: &Snapshot,
        graph: &str,
        query: &ast::Query,
        source: &str,
        has_strict_arrows: bool,
    ) -> Result<Plan> {
        self.bind_query_in_script(snapshot, graph, query, (source, &[]), has_strict_arrows)?
            .map_err(|diagnostics| diagnostics_to_error(&diagnostics, source))
    }

    /// Like [`Database::bind_query`], but queries that `commands` create take precedence over stored ones.
    pub(super) fn bind_query_in_script(
        &self,
        snapshot: &Snapshot,
        graph: &str,
        query: &ast::Query,
        (source, commands): (&str, &[ast::Command]),
        has_strict_arrows: bool,
    ) -> Result<Result<Plan, Vec<Diagnostic>>> {
        let scope = snapshot.schema().get_graph(graph)?;
        let bind_signature = |text: &str, query: &ast::Query| {
            Binder::new(BindContext::without_queries(text, scope)).bind_signature(query).ok()
        };
        let find_signature = |callee_name: &str| {
            let script_signature = commands.iter().find_map(|command| match &command.kind {
                CommandKind::CreateQuery { name, query, .. } if name.text == callee_name => {
                    bind_signature(source, query)
                }
                _ => None,
            });
            script_signature.or_else(|| {
                let text = Catalog::new(snapshot, graph).find_query(callee_name)?.source;
                bind_signature(text, &parse_query(text).ok()?)
            })
        };
        let bind_context = BindContext {
            source,
            scope,
            find_query_signature: &find_signature,
            has_strict_arrows,
            disabled_rewrites: &self.execution_options().disabled_rewrites,
        };
        Ok(bind_query(query, bind_context))
    }

    /// Binds a stored query without using the plan cache.
    pub(super) fn bind_stored_query(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Plan> {
        let query = Catalog::new(snapshot, graph).get_query(name)?;
        DependentEntry::Query(query).check_dependencies(snapshot.schema().get_graph(graph)?)?;
        let plan =
            self.bind_query(snapshot, graph, &parse_query(query.source)?, query.source, query.has_strict_arrows());
        plan.map_err(|error| Error::invalid(format!("Query '{name}' is invalid and cannot be run.\n{error}")))
    }

    /// The status of a stored query, as SHOW QUERY and LS print it.
    pub(crate) fn get_query_status(&self, snapshot: &Snapshot, graph: &str, name: &str) -> &'static str {
        match Catalog::new(snapshot, graph).is_installed(name) {
            false => "draft",
            true if self.get_or_bind_plan(snapshot, graph, name).is_err() => "invalid",
            true => "installed v2",
        }
    }

    /// Returns the cached plan of a stored query, and rebinds it if the schema or any catalog entry has changed.
    pub(crate) fn get_or_bind_plan(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Arc<Plan>> {
        let key = (graph.to_owned(), name.to_owned());
        let (schema, catalog_entries) = (snapshot.schema(), snapshot.catalog_entries());
        let is_current = |cached_plan: &CachedPlan| {
            Arc::ptr_eq(&cached_plan.schema, schema) && Arc::ptr_eq(&cached_plan.catalog_entries, catalog_entries)
        };
        if let Some(cached_plan) = self.plan_cache.get(&key).filter(|cached_plan| is_current(cached_plan)) {
            return Ok(Arc::clone(&cached_plan.plan));
        }
        let source = Catalog::new(snapshot, graph).get_query(name)?.source;
        let mut plan = self.bind_stored_query(snapshot, graph, name)?;
        if let Some(previous_plan) =
            self.plan_cache.get(&key).filter(|previous_plan| Arc::ptr_eq(&previous_plan.source, source))
        {
            plan.statics = Arc::clone(&previous_plan.plan.statics);
        }
        let (plan, source) = (Arc::new(plan), Arc::clone(source));
        self.plan_cache.insert(
            key,
            CachedPlan {
                plan: Arc::clone(&plan),
                source,
                schema: Arc::clone(schema),
                catalog_entries: Arc::clone(catalog_entries),
            },
        );
        Ok(plan)
    }

    /// Returns the signature of the stored query `name`. Fails if it does not exist or does not bind in `snapshot`.
    pub fn check_query(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<QuerySignature> {
        self.get_or_bind_plan(snapshot, graph, name).map(|plan| plan.signature.clone())
    }

    /// Resolves `name` to a stored query, or else to a built-in algorithm.
    pub(crate) fn resolve_callable(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Callable> {
        let catalog = Catalog::new(snapshot, graph);
        match catalog.find_query(name) {
            Some(_) => self.get_or_bind_plan(snapshot, graph, name).map(Callable::Query),
            None if let Some(signature) = oncilla_algorithms::find_signature(name) => {
                Ok(Callable::Algorithm(signature))
            }
            None => {
                let candidates = catalog
                    .list_queries()
                    .map(|query| query.name)
                    .chain(oncilla_algorithms::iter_signatures().map(|algorithm| algorithm.name));
                Err(Error::new(ErrorKind::UnknownQuery, format!("The query '{name}' does not exist."))
                    .with_suggestion(name, candidates))
            }
        }
    }

    /// Like [`Database::resolve_callable`], but a stored query must be installed.
    pub(crate) fn resolve_installed_callable(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Callable> {
        snapshot.schema().get_graph(graph)?;
        let catalog = Catalog::new(snapshot, graph);
        if !catalog.is_installed(name) && catalog.find_query(name).is_some() {
            return Err(Error::new(
                ErrorKind::UnknownQuery,
                format!("The query '{name}' is not installed. Run INSTALL QUERY {name}."),
            ));
        }
        self.resolve_callable(snapshot, graph, name)
    }
}
