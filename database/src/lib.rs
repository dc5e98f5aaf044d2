//! Oncilla's GSQL engine. [`Database`] is the whole database as a library, and [`Session`] runs scripts on it.
//!
//! GSQL passes through parsing, binding, planning and execution, each in its own crate. None depends on HTTP.
//!
//! ```
//! use oncilla_query::{Arguments, Context, Database};
//!
//! let database = Database::in_memory();
//! database.session().execute(
//!     r#"CREATE VERTEX Person (PRIMARY_ID name STRING, age INT)
//!        CREATE GRAPH club (Person)
//!        UPSERT Person VALUES ("Ada", 36)
//!        CREATE QUERY older(INT years) { S = SELECT p FROM Person:p WHERE p.age > years; PRINT S.size() AS found; }
//!        INSTALL QUERY older"#,
//! )?;
//! let result = database.call("club", "older", &Arguments::named([("years", 30)]), &Context::default())?;
//! assert_eq!(result.to_json()[0]["found"], 1);
//! # Ok::<(), oncilla_query::Error>(())
//! ```

mod arguments;
mod bulk;
pub mod catalog;
pub mod element_api;
mod execution;
mod files;
mod generation;
mod host;
mod query_result;
mod session;
mod write_set;

use std::sync::Arc;

pub use arguments::Arguments;
use catalog::queries::PlanCache;
pub use files::FileAccess;
use files::FileScope;
pub use generation::get_graph_generation;
pub use oncilla_accounts as accounts;
use oncilla_accounts::{Accounts, Principal};
pub use oncilla_algorithms as algorithms;
use oncilla_algorithms::ViewCache;
pub use oncilla_exec::UpsertPrecondition;
pub use oncilla_functions::{csv, format_function_reference, json, list_function_names};
pub use oncilla_io::{UpsertReport, export, load};
pub use oncilla_plan::{Parameter, QuerySignature, list_rewrite_names};
pub use oncilla_storage as storage;
use oncilla_storage::{BlockLayout, Snapshot, Store};
pub use oncilla_storage::{Context, Error, ErrorKind, Result};
pub use oncilla_syntax as syntax;
pub use session::{CommandResult, ScriptRunner, ScriptStack, Session};

/// Options that do not affect results. Tests lower them, so that small graphs exercise every batch boundary.
#[derive(Clone, Debug)]
pub struct ExecutionOptions {
    /// The number of rows in an evaluation batch.
    pub batch_size: usize,
    /// The planner rewrites to skip: a subset of [`list_rewrite_names`].
    pub disabled_rewrites: Vec<&'static str>,
}

impl Default for ExecutionOptions {
    fn default() -> Self {
        Self { batch_size: 2048, disabled_rewrites: Vec::new() }
    }
}

/// A database of graphs, queries and jobs. It can be shared between threads.
#[derive(Debug)]
pub struct Database {
    store: Store,
    execution_options: ExecutionOptions,
    file_access: FileAccess,
    pub(crate) plan_cache: PlanCache,
    view_cache: ViewCache,
    accounts: Accounts,
    /// Whether a context without a principal belongs to the embedding program, which is an admin.
    is_embedded: bool,
}

impl Database {
    /// A database on `store` for embedding: its queries and jobs may use any file, and a context without a
    /// principal, such as [`Context::default`], acts as an admin.
    pub fn new(store: Store) -> Self {
        Self {
            store,
            execution_options: ExecutionOptions::default(),
            file_access: FileAccess::Unrestricted,
            plan_cache: PlanCache::default(),
            view_cache: ViewCache::default(),
            accounts: Accounts::default(),
            is_embedded: true,
        }
    }

    /// Creates an empty database without persistence.
    pub fn in_memory() -> Self {
        Self::new(Store::new(BlockLayout::default()))
    }

    /// Restricts the files of queries and jobs to `file_access`.
    pub fn with_files(self, file_access: FileAccess) -> Self {
        Self { file_access, ..self }
    }

    /// Configures the database for a server: a context without a principal has no permissions.
    pub fn with_principal_required(self) -> Self {
        Self { is_embedded: false, ..self }
    }

    /// `context` with an explicit principal. Every entry point that checks a role starts here.
    pub(crate) fn attach_principal(&self, context: &Context) -> Context {
        match context.get_principal::<Principal>() {
            Some(_) => context.clone(),
            None if self.is_embedded => context.clone().with_principal(Principal::unrestricted()),
            None => context.to_read_only(Error::new(ErrorKind::Forbidden, "The request has no principal.")),
        }
    }

    /// Fails unless the principal may read `graph`. The returned context is read-only unless it may also write.
    pub(crate) fn authorize(&self, context: &Context, graph: &str) -> Result<Context> {
        Principal::restrict_to_graph(&self.attach_principal(context), graph)
    }

    /// The files that a request on `graph` may use. Every path in a query or a job must be resolved through it.
    pub(crate) fn get_file_scope(&self, snapshot: &Snapshot, graph: &str, context: &Context) -> Result<FileScope> {
        self.file_access.create_scope(snapshot, graph, &self.attach_principal(context))
    }

    /// Replaces the execution options.
    pub fn with_execution_options(self, execution_options: ExecutionOptions) -> Self {
        Self { execution_options, ..self }
    }

    /// The underlying store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The latest committed state.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.store.snapshot()
    }

    /// The files that queries and jobs may access.
    pub fn file_access(&self) -> &FileAccess {
        &self.file_access
    }

    /// The cache of graph views that algorithms have built.
    pub fn view_cache(&self) -> &ViewCache {
        &self.view_cache
    }

    /// The authenticator for the database's users.
    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub(crate) fn execution_options(&self) -> &ExecutionOptions {
        &self.execution_options
    }

    /// Creates a session for running scripts. It starts in global scope.
    pub fn session(&self) -> Session<'_> {
        Session::new(self)
    }
}

pub use query_result::{QueryResult, write_envelope_prefix};
