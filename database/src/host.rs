//! The executor's [`Host`] interface, implemented for [`Database`].

use std::sync::Arc;

use oncilla_accounts::Principal;
use oncilla_algorithms::ViewCache;
use oncilla_exec::{ExecutionContext, Host};
use oncilla_gsql::{SymbolTable, bind_condition};
use oncilla_io::load::read_fields;
use oncilla_plan::{Expr, Plan};
use oncilla_storage::{Result, Scope, Snapshot, Type, Value};

use crate::Database;

impl Host for Database {
    fn get_batch_size(&self) -> usize {
        self.execution_options.batch_size
    }

    fn get_view_cache(&self) -> &ViewCache {
        &self.view_cache
    }

    fn get_plan(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<Arc<Plan>> {
        self.get_or_bind_plan(snapshot, graph, name)
    }

    fn bind_condition(&self, text: &str, alias: &str, ty: Type, scope: Scope<'_>) -> Result<Expr> {
        bind_condition(text, &SymbolTable::for_element(ty).with_alias(alias), scope)
    }

    fn get_role(&self, execution_context: ExecutionContext<'_>) -> Option<String> {
        Principal::from_context(execution_context.context)
            .get_role(execution_context.graph)
            .map(|role| role.to_string())
    }

    fn read_fields(
        &self,
        execution_context: ExecutionContext<'_>,
        path: &str,
        separator: &str,
        has_header: bool,
        columns: &[Value],
    ) -> Result<Vec<Value>> {
        let path = self
            .get_file_scope(execution_context.snapshot, execution_context.graph, execution_context.context)?
            .resolve_path(path)?;
        read_fields(&path, separator, has_header, columns, execution_context.context)
    }
}
