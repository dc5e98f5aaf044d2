//! Calls of other queries and of built-in algorithms.

use std::cell::RefCell;

use oncilla_algorithms::{Environment, Signature};
use oncilla_functions::{Vector, Write};
use oncilla_plan::{ConstantResolver, Expr, Plan, Select};
use oncilla_storage::{Column, Result, Value, bail_invalid};
use rayon::prelude::*;

use super::eval::map_rows;
use super::{Batch, CallFrame, Evaluator, ExecutionContext};
use crate::interpreter::bind_arguments;
use crate::interpreter::execute_plan;
use crate::selection_vector::SelectionVector;

/// The maximum nesting depth of query calls.
const MAX_CALL_DEPTH: usize = 1000;

impl Evaluator<'_> {
    pub(super) fn call_query(&mut self, expr: &Expr, name: &str, rows: &SelectionVector) -> Result<Vector> {
        let execution =
            ExecutionContext { call_depth: self.frame.execution.call_depth + 1, profile: None, ..self.frame.execution };
        if execution.call_depth > MAX_CALL_DEPTH {
            bail_invalid!(
                "Query calls exceed the maximum depth of {MAX_CALL_DEPTH}. Check that the recursion of '{name}' \
                 terminates."
            );
        }
        let (plan, args) =
            (execution.host.get_plan(execution.snapshot, execution.graph, name)?, self.evaluate_all(&expr.args, rows)?);
        let calls = (0..rows.len()).into_par_iter().map(|row| {
            execution.context.check_limits()?;
            let output = execute_plan(execution, &plan, &args.iter().map(|arg| arg.get(row)).collect::<Vec<_>>())?;
            Ok((output.return_value, output.writes))
        });
        let mut results = Column::empty(&expr.ty).empty_with_capacity(rows.len());
        for (row, call) in rows.iter().zip(calls.collect::<Vec<Result<_>>>()) {
            let (return_value, mut writes) = call?;
            if self.outer_variables.is_some() {
                Write::defer_last_deletions(&mut writes);
            }
            results.push(return_value);
            self.writes.extend(writes.into_iter().map(|write| (row, write)));
        }
        Ok(if rows.len() == 1 { Vector::Const(results.get(0)) } else { results.into() })
    }

    pub(super) fn call_algorithm(
        &mut self,
        expr: &Expr,
        signature: &'static Signature,
        is_result_used: bool,
        rows: &SelectionVector,
    ) -> Result<Vector> {
        let (args, frame, mut row_indexes) = (self.evaluate_all(&expr.args, rows)?, self.frame, rows.iter());
        let (snapshot, scope, context) = (&*frame.snapshot, frame.get_scope(), frame.execution.context);
        let views = frame.execution.host.get_view_cache();
        map_rows(&args, (rows.len() > 1).then(|| rows.len()), &expr.ty, |arguments| {
            let mut output = signature.execute(
                arguments,
                is_result_used,
                Environment { snapshot, scope, context, views, filter_evaluator: Some(frame) },
            )?;
            let (row, return_value) =
                (row_indexes.next().unwrap_or_default(), std::mem::take(&mut output.return_value));
            self.writes.extend(Write::from_algorithm_output(output, snapshot).into_iter().map(|write| (row, write)));
            Ok(if return_value.is_null() { expr.ty.get_default_value() } else { return_value })
        })
    }
}

/// Whether executing `plan` with `arguments` can write to the graph.
pub fn may_write(execution: ExecutionContext<'_>, plan: &Plan, arguments: &[Value]) -> bool {
    !plan.is_side_effect_free() && {
        let variables = bind_arguments(plan, arguments).variables;
        plan.may_write(&ArgumentResolver {
            execution,
            parameters: Some(&variables),
            visited_queries: &RefCell::default(),
        })
    }
}

impl CallFrame<'_> {
    /// Whether the clauses of `select` can write to the graph, given the `variables` of the body.
    pub(super) fn select_may_write(&self, select: &Select, variables: &[Vector]) -> bool {
        let resolver = ArgumentResolver {
            execution: self.execution,
            parameters: Some(variables),
            visited_queries: &RefCell::default(),
        };
        self.plan.is_some_and(|plan| plan.select_may_write(select, &resolver))
    }
}

struct ArgumentResolver<'a> {
    execution: ExecutionContext<'a>,
    /// The variables of the body, of which only the parameters are read. None for a subquery.
    parameters: Option<&'a [Vector]>,
    visited_queries: &'a RefCell<Vec<String>>,
}

impl ConstantResolver for ArgumentResolver<'_> {
    fn resolve_constant(&self, expr: &Expr) -> Option<Value> {
        let Some(parameters) = self.parameters else { return expr.as_constant().cloned() };
        let slot_count = expr.iter_slots().max().map_or(0, |slot| slot + 1);
        let mut batch = Batch { variables: parameters[..slot_count].to_vec(), ..Batch::new(1, 0) };
        let frame = &CallFrame::new(self.execution);
        Evaluator { frame, outer_variables: Some(parameters), batch: &mut batch, writes: &mut Vec::new() }
            .evaluate_scalar(expr)
            .ok()
    }

    fn query_may_write(&self, name: &str) -> bool {
        if self.visited_queries.borrow().iter().any(|visited_name| visited_name == name) {
            return false;
        }
        self.visited_queries.borrow_mut().push(name.to_owned());
        let plan = self.execution.host.get_plan(self.execution.snapshot, self.execution.graph, name);
        plan.is_ok_and(|plan| {
            oncilla_storage::ensure_stack(|| plan.may_write(&ArgumentResolver { parameters: None, ..*self }))
        })
    }
}
