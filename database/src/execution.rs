//! Runs a query or an algorithm as one transaction.

use std::sync::Arc;

use oncilla_algorithms::{Environment, Signature};
use oncilla_exec::{CallFrame, ExecutionContext, PendingStatics, SelectProfile, execute_plan, may_write};
use oncilla_functions::Write;
use oncilla_plan::{Plan, QuerySignature};
use oncilla_storage::{Context, Error, Result, Snapshot, Transaction, Value};
use oncilla_syntax::ast::CommandKind;
use parking_lot::Mutex;

use crate::catalog::queries::Callable;
use crate::query_result::QueryResult;
use crate::write_set::WriteSet;
use crate::{Arguments, Database};

/// The inputs of a call, other than the callable.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    pub(crate) graph: &'a str,
    pub(crate) arguments: &'a Arguments,
    pub(crate) context: &'a Context,
    pub(crate) profile: Option<&'a Mutex<Vec<SelectProfile>>>,
}

impl Database {
    /// Runs the installed query or built-in algorithm `name` on `graph`, as one transaction.
    pub fn call(&self, graph: &str, name: &str, arguments: &Arguments, context: &Context) -> Result<QueryResult> {
        self.run_callable(Invocation { graph, arguments, context, profile: None }, |snapshot| {
            self.resolve_installed_callable(snapshot, graph, name)
        })
    }

    /// Returns the signature of the query or algorithm that [`Database::call`] would run.
    pub fn header(&self, graph: &str, name: &str) -> Result<QuerySignature> {
        self.resolve_installed_callable(&self.snapshot(), graph, name)
            .map(|callable| callable.get_signature().into_owned())
    }

    /// Whether `name` is an installed query without side effects, so that a call can be cancelled and retried.
    pub fn is_side_effect_free(&self, graph: &str, name: &str) -> bool {
        matches!(self.resolve_installed_callable(&self.snapshot(), graph, name), Ok(Callable::Query(plan))
            if plan.is_side_effect_free())
    }

    /// Runs `INTERPRET QUERY (...) FOR GRAPH g {...}`. `build_arguments` receives the query's signature.
    pub fn interpret(
        &self,
        text: &str,
        build_arguments: impl FnOnce(&QuerySignature) -> Result<Arguments>,
        context: &Context,
    ) -> Result<QueryResult> {
        self.interpret_in_graph(None, text, build_arguments, context)
    }

    /// Like [`Database::interpret`], in `default_graph` if `text` names no graph.
    pub fn interpret_in_graph(
        &self,
        default_graph: Option<&str>,
        text: &str,
        build_arguments: impl FnOnce(&QuerySignature) -> Result<Arguments>,
        context: &Context,
    ) -> Result<QueryResult> {
        let commands = oncilla_syntax::parse_script(text)
            .map_err(|diagnostic| oncilla_gsql::diagnostics_to_error(&[diagnostic], text))?;
        let (graph, query) = match &commands[..] {
            [command] if let CommandKind::Interpret(query) = &command.kind => (query.graph.as_ref(), query),
            [use_command, interpret_command]
                if let (CommandKind::Use(graph), CommandKind::Interpret(query)) =
                    (&use_command.kind, &interpret_command.kind) =>
            {
                (query.graph.as_ref().or(graph.as_ref()), query)
            }
            _ => {
                return Err(Error::invalid(
                    "Expected exactly one INTERPRET QUERY (...) FOR GRAPH g { ... } statement.",
                ));
            }
        };
        let snapshot = self.snapshot();
        let graph =
            crate::catalog::resolve_graph_name(&snapshot, graph.map(|name| name.text.as_str()).or(default_graph))?;
        self.authorize(context, graph)?;
        let bind_plan = |snapshot: &Arc<Snapshot>| self.bind_query(snapshot, graph, query, text, false).map(Arc::new);
        let plan = bind_plan(&snapshot)?;
        let invocation = Invocation { graph, arguments: &build_arguments(&plan.signature)?, context, profile: None };
        self.run_callable(invocation, |latest_snapshot| {
            if Arc::ptr_eq(latest_snapshot, &snapshot) { Ok(Arc::clone(&plan)) } else { bind_plan(latest_snapshot) }
                .map(Callable::Query)
        })
    }

    /// Runs the result of `resolve_callable`. A query that can write acquires the write lock before it reads.
    pub(crate) fn run_callable(
        &self,
        invocation: Invocation<'_>,
        resolve_callable: impl Fn(&Arc<Snapshot>) -> Result<Callable>,
    ) -> Result<QueryResult> {
        let invocation = Invocation { context: &self.authorize(invocation.context, invocation.graph)?, ..invocation };
        let Invocation { graph, arguments, context, .. } = invocation;
        let (mut snapshot, mut transaction, statics) = (self.snapshot(), None, PendingStatics::default());
        // A read-only principal is rejected only on an actual write, since a query may write only virtual edges.
        let can_write = context.check_writable().is_ok();
        loop {
            let (scope, callable, mut notices) =
                (snapshot.schema().get_graph(graph)?, resolve_callable(&snapshot)?, Vec::new());
            arguments.check_names(&callable.get_signature().parameters)?;
            let values =
                arguments.convert_to_values(&callable.get_signature().parameters, &snapshot, scope, &mut notices)?;
            let (query_result, writes) = match &callable {
                Callable::Algorithm(signature) => self.run_algorithm(signature, &values, &snapshot, invocation)?,
                Callable::Query(plan)
                    if can_write
                        && transaction.is_none()
                        && may_write(ExecutionContext::new(self, &snapshot, graph, context), plan, &values) =>
                {
                    snapshot = Arc::clone(transaction.insert(self.store.begin_transaction(context)?).snapshot());
                    continue;
                }
                Callable::Query(plan) => {
                    self.run_query(plan, &values, &snapshot, &statics, transaction.is_some(), invocation)?
                }
            };
            notices.extend(query_result.notices);
            return self.commit_effects(
                QueryResult { notices, ..query_result },
                writes,
                statics,
                transaction,
                invocation,
            );
        }
    }

    fn run_query(
        &self,
        plan: &Plan,
        values: &[Value],
        snapshot: &Arc<Snapshot>,
        statics: &PendingStatics,
        may_write: bool,
        invocation: Invocation<'_>,
    ) -> Result<(QueryResult, Vec<Write>)> {
        let (Invocation { graph, context, profile, .. }, warnings) = (invocation, Mutex::default());
        let execution_context = ExecutionContext::new(self, snapshot, graph, context);
        let plan_output = execute_plan(
            ExecutionContext {
                profile,
                warnings: Some(&warnings),
                statics: Some(statics),
                may_write,
                ..execution_context
            },
            plan,
            values,
        )?;
        let query_result = QueryResult::new(plan_output.snapshot, graph, plan_output.prints)?;
        Ok((QueryResult { notices: warnings.into_inner().into_iter().collect(), ..query_result }, plan_output.writes))
    }

    fn run_algorithm(
        &self,
        signature: &'static Signature,
        arguments: &[Value],
        snapshot: &Arc<Snapshot>,
        invocation: Invocation<'_>,
    ) -> Result<(QueryResult, Vec<Write>)> {
        let (scope, context) = (snapshot.schema().get_graph(invocation.graph)?, invocation.context);
        let (frame, views) =
            (&CallFrame::new(ExecutionContext::new(self, snapshot, invocation.graph, context)), &self.view_cache);
        let mut algorithm_output = signature.execute(
            arguments,
            false,
            Environment { snapshot, scope, context, views, filter_evaluator: Some(frame) },
        )?;
        let query_result =
            QueryResult::new(Arc::clone(snapshot), invocation.graph, std::mem::take(&mut algorithm_output.prints))?;
        Ok((query_result, Write::from_algorithm_output(algorithm_output, snapshot)))
    }

    /// Commits `writes`. The response is rendered and files are written first, so that their failure aborts the commit.
    fn commit_effects<'a>(
        &'a self,
        mut query_result: QueryResult,
        writes: Vec<Write>,
        statics: PendingStatics,
        mut write_transaction: Option<Transaction<'a>>,
        Invocation { graph, context, .. }: Invocation<'_>,
    ) -> Result<QueryResult> {
        let has_changes = writes.iter().any(Write::changes_state);
        if has_changes {
            context.check_writable()?;
        }
        let has_side_effects = has_changes || !statics.is_empty();
        if has_side_effects {
            query_result.render_json()?;
        }
        // Files are also written under the write lock, so that a rollback cannot undo another request's output.
        if write_transaction.is_none() && has_changes {
            write_transaction = Some(self.store.begin_transaction(context)?);
        }
        let resolve_path = |path: &str| self.get_file_scope(&query_result.snapshot, graph, context)?.resolve_path(path);
        let mut write_set = WriteSet::from_writes(writes, &query_result.snapshot, resolve_path)?;
        if let Some(transaction) = &mut write_transaction {
            let previous_snapshot = Arc::clone(transaction.snapshot());
            write_set.apply_to_graph(transaction, graph, &query_result.snapshot, context)?;
            write_set.notices.extend(self.invalidate_dependents(transaction, &previous_snapshot)?);
            context.check_limits()?;
            query_result.schema_version = transaction.snapshot().schema().get_graph(graph)?.version();
        }
        query_result.notices.append(&mut write_set.notices);
        if let Some(byte_count) = query_result.get_envelope_size() {
            context.check_response_size(byte_count)?;
        }
        let file_transaction = write_set.write_files()?;
        match write_transaction {
            Some(transaction) => drop(transaction.commit_with(|| statics.commit())?),
            None => statics.commit(),
        }
        file_transaction.commit();
        if has_side_effects {
            context.record_side_effect();
        }
        Ok(query_result)
    }
}
