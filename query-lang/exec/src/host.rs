//! The executor's interface to the database that runs it.

use std::sync::Arc;

use oncilla_algorithms::ViewCache;
use oncilla_plan::{Expr, Plan};
use oncilla_storage::{Result, Scope, Snapshot, Type, Value};

use crate::ExecutionContext;

/// What a running query needs from the layers above the executor.
pub trait Host: Sync {
    /// The maximum number of rows in a batch.
    fn get_batch_size(&self) -> usize;

    /// The graph views that built-in algorithms share.
    fn get_view_cache(&self) -> &ViewCache;

    /// The plan of the stored query `name`. Fails if there is none, or if it is invalid in `snapshot`.
    fn get_plan(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Arc<Plan>>;

    /// Binds `text` as a condition on the vertex or edge in slot 0, which has the type `ty` and the name `alias`.
    fn bind_condition(&self, text: &str, alias: &str, ty: Type, scope: Scope<'_>) -> Result<Expr>;

    /// See [`Runtime::get_role`](oncilla_functions::Runtime::get_role).
    fn get_role(&self, execution: ExecutionContext<'_>) -> Option<String>;

    /// See [`Runtime::read_fields`](oncilla_functions::Runtime::read_fields).
    fn read_fields(
        &self,
        execution: ExecutionContext<'_>,
        path: &str,
        separator: &str,
        has_header: bool,
        columns: &[Value],
    ) -> Result<Vec<Value>>;
}
