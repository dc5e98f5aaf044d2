//! Evaluates the filter conditions passed to built-in algorithms.

use std::fmt;
use std::sync::Arc;

use oncilla_algorithms::FilterEvaluator;
use oncilla_storage::{Column, Result, Type};

use super::{CallFrame, Items};

impl FilterEvaluator for CallFrame<'_> {
    fn evaluate(&self, condition: &str, alias: &str, ty: Type, elements: Column) -> Result<Vec<bool>> {
        let condition = self.execution.host.bind_condition(condition, alias, ty, self.get_scope())?;
        let input = Items { frame: self, outer: &[], slots: 1, slot: 0, values: Arc::new(elements) };
        Ok(std::mem::take(input.evaluate(&condition)?.as_vec_mut()))
    }
}

impl fmt::Debug for CallFrame<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallFrame").field("graph", &self.execution.graph).finish_non_exhaustive()
    }
}
