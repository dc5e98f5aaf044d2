//! Exposes the running query to built-in functions.

use oncilla_functions::{CallContext, Runtime};
use oncilla_plan::Expr;
use oncilla_storage::{Result, Scope, Type, Value};

use crate::CallFrame;

impl CallFrame<'_> {
    pub(crate) fn create_call_context<'a>(&'a self, call: &'a Expr) -> CallContext<'a> {
        CallContext {
            snapshot: &self.snapshot,
            context: self.execution.context,
            result_type: &call.ty,
            operands: call,
            runtime: self,
        }
    }
}

impl Runtime for CallFrame<'_> {
    fn get_scope(&self) -> Scope<'_> {
        CallFrame::get_scope(self)
    }

    fn get_initial_value(&self, ty: &Type) -> Value {
        self.limits.get_initial_value(ty)
    }

    fn add_warning(&self, warning: String) {
        self.execution.add_warning(warning);
    }

    fn check_type_wildcard(&self) -> Result<()> {
        self.execution.check_type_wildcard()
    }

    fn generate_random(&self, seed: u64) -> f64 {
        self.generators.lock().entry(seed).or_insert_with(|| fastrand::Rng::with_seed(seed)).f64()
    }

    fn get_role(&self) -> Option<String> {
        self.execution.host.get_role(self.execution)
    }

    fn read_fields(&self, path: &str, separator: &str, has_header: bool, columns: &[Value]) -> Result<Vec<Value>> {
        self.execution.host.read_fields(self.execution, path, separator, has_header, columns)
    }
}
