//! Functions on the principal that runs the query.

use oncilla_storage::Value;

use super::FunctionEntry;
use super::FunctionImpl::Infallible;
use crate::call_context::CallContext;

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[FunctionEntry] = &[
    ("current_roles() BAG<STRING>", "The caller's role on this graph: `reader`, `writer` or `admin`",
        Infallible(|call, _| get_roles(call))),
    ("is_granted_to_current_roles(role STRING) BOOL", "Whether the caller has `role`",
        Infallible(|call, args| get_roles(call).contains(&args[0]).into())),
];

fn get_roles(call: &CallContext<'_>) -> Value {
    Value::new_bag(call.runtime.get_role().map(|role| role.as_str().into()))
}
