//! Commands that create, install and run queries.

use std::sync::Arc;

use itertools::Itertools;
use oncilla_gsql::BindResult;
use oncilla_storage::{Context, Result, Snapshot, bail_invalid};
use oncilla_syntax::Diagnostic;
use oncilla_syntax::ast::{self, ExprKind, Name, UnaryOp};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::definitions::match_names;
use super::schema::append_status_line;
use super::{CommandResult, Session, SourceCommand};
use crate::Arguments;
use crate::catalog::queries::Callable;
use crate::catalog::{Catalog, CatalogWriter};
use crate::execution::Invocation;

impl Session<'_> {
    /// Saves an invalid query as a draft, unless that would replace a valid query of the same name.
    pub(super) fn create_query(
        &self,
        name: &str,
        should_replace: bool,
        query: &ast::Query,
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let graph = &self.resolve_graph(query.graph.as_ref())?;
        let mut transaction = self.database.store().begin_transaction(&self.context)?;
        let previous_snapshot = Arc::clone(transaction.snapshot());
        let is_existing_valid = Catalog::new(&previous_snapshot, graph).find_query(name).is_some()
            && self.database.get_or_bind_plan(&previous_snapshot, graph, name).is_ok();
        if is_existing_valid && !should_replace {
            bail_invalid!(
                "The query '{name}' already exists. Write CREATE OR REPLACE QUERY.\nFailed to create queries: [{name}]."
            );
        }
        CatalogWriter::new(&mut transaction, graph).put_query(
            name,
            source_command.get_text(),
            self.has_strict_arrows,
        )?;
        match self.database.bind_query(
            transaction.snapshot(),
            graph,
            query,
            source_command.source,
            self.has_strict_arrows,
        ) {
            Ok(_) => transaction.commit().map(|_| format!("Successfully created queries: [{name}].")),
            Err(error) if is_existing_valid => Err(append_status_line(format!(
                "Failed to create queries: [{name}]. The previous version is unchanged."
            ))(error)),
            Err(error) => {
                CatalogWriter::new(&mut transaction, graph).set_installed(name, false)?;
                transaction.commit()?;
                Err(append_status_line(format!("Saved as draft query with type/semantic error: [{name}]."))(error))
            }
        }
    }

    /// A wildcard skips draft queries.
    pub(super) fn install_queries(&self, patterns: &[Name]) -> Result<String> {
        let result = self.resolve_graph(None).and_then(|graph| {
            self.run_transaction(|transaction| {
                let snapshot = Arc::clone(transaction.snapshot());
                let list_pattern_names = || patterns.iter().map(|pattern| pattern.text.as_str());
                let built_in_names =
                    list_pattern_names().filter(|name| oncilla_algorithms::find_signature(name).is_some());
                let candidates = Catalog::new(&snapshot, &graph)
                    .list_queries()
                    .map(|query| query.name)
                    .chain(built_in_names)
                    .collect_vec();
                let mut lines = Vec::new();
                for name in match_names(patterns, &candidates, "query")? {
                    match self.database.resolve_callable(&snapshot, &graph, name) {
                        Ok(_) => CatalogWriter::new(transaction, &graph).set_installed(name, true)?,
                        Err(error) if list_pattern_names().contains(&name) => return Err(error),
                        Err(_) => lines.push(format!("The query '{name}' is a draft, and was skipped.\n")),
                    }
                }
                Ok(lines.concat() + "Query installation finished.")
            })
        });
        result.map_err(append_status_line("Failed to install queries.".into()))
    }

    fn create_query_context(&self) -> Context {
        self.query_timeout.map_or_else(|| self.context.clone(), |timeout| self.context.with_timeout(timeout))
    }

    pub(super) fn execute_callable(
        &self,
        graph: &str,
        arguments: &Arguments,
        resolve_callable: impl Fn(&Arc<Snapshot>) -> Result<Callable>,
    ) -> Result<Option<CommandResult>> {
        if self.is_check_only {
            return resolve_callable(&self.database.snapshot()).map(|_| None);
        }
        let invocation = Invocation { graph, arguments, context: &self.create_query_context(), profile: None };
        self.database
            .run_callable(invocation, resolve_callable)
            .map(|query_result| Some(CommandResult::QueryResult(query_result)))
    }

    pub(super) fn run_query(
        &self,
        name: &str,
        ast_arguments: &[ast::Expr],
        is_interpreted: bool,
        source_command: SourceCommand<'_>,
    ) -> Result<Option<CommandResult>> {
        let (graph, arguments) = (
            &self.resolve_graph(None)?,
            convert_arguments(ast_arguments).map_err(|diagnostic| source_command.create_error(diagnostic))?,
        );
        let resolve_callable = if is_interpreted {
            crate::Database::resolve_callable
        } else {
            crate::Database::resolve_installed_callable
        };
        self.execute_callable(graph, &arguments, |snapshot| resolve_callable(self.database, snapshot, graph, name))
    }

    pub(super) fn interpret_query(
        &self,
        query: &ast::Query,
        source_command: SourceCommand<'_>,
    ) -> Result<Option<CommandResult>> {
        let graph = &self.resolve_graph(query.graph.as_ref())?;
        self.execute_callable(graph, &Arguments::default(), |snapshot| {
            Ok(Callable::Query(Arc::new(self.database.bind_query(
                snapshot,
                graph,
                query,
                source_command.source,
                self.has_strict_arrows,
            )?)))
        })
    }

    pub(super) fn explain_query(&self, name: &str) -> Result<String> {
        let snapshot = self.database.snapshot();
        Ok(match self.database.resolve_callable(&snapshot, &self.resolve_graph(None)?, name)? {
            Callable::Query(plan) => plan.explain(snapshot.schema()).trim_end().to_owned(),
            Callable::Algorithm(signature) => format!("{name} is built in. {}", signature.help),
        })
    }

    pub(super) fn profile_query(
        &self,
        name: &str,
        ast_arguments: &[ast::Expr],
        source_command: SourceCommand<'_>,
    ) -> Result<String> {
        let (graph, arguments) = (
            &self.resolve_graph(None)?,
            &convert_arguments(ast_arguments).map_err(|diagnostic| source_command.create_error(diagnostic))?,
        );
        let (plan, profiles, start_time) = (self.explain_query(name)?, Mutex::default(), std::time::Instant::now());
        if !self.is_check_only {
            let invocation =
                Invocation { graph, arguments, context: &self.create_query_context(), profile: Some(&profiles) };
            self.database.run_callable(invocation, |snapshot| self.database.resolve_callable(snapshot, graph, name))?;
        }
        let (total_duration, profiles_by_line) =
            (start_time.elapsed(), profiles.into_inner().into_iter().into_group_map_by(|profile| profile.line));
        let lines = profiles_by_line.into_iter().sorted_by_key(|&(line, _)| line).map(|(line, executions)| {
            let (row_count, duration) = (
                executions.iter().map(|execution| execution.row_count).sum::<u64>(),
                executions.iter().map(|execution| execution.duration).sum::<std::time::Duration>(),
            );
            format!("SELECT at line {line}: runs {}, rows {row_count}, time {duration:.2?}\n", executions.len())
        });
        Ok(format!("{plan}\n\n{}Whole query: {total_duration:.2?}", lines.collect::<String>()))
    }
}

/// A single object literal specifies named arguments.
fn convert_arguments(expressions: &[ast::Expr]) -> BindResult<Arguments> {
    let values = expressions.iter().map(literal_to_json).collect::<BindResult<Vec<_>>>()?;
    Ok(if let [Json::Object(named_arguments)] = &values[..] {
        Arguments::Named(named_arguments.clone())
    } else {
        Arguments::Positional(values)
    })
}

fn literal_to_json(ast_expr: &ast::Expr) -> BindResult<Json> {
    Ok(match &ast_expr.kind {
        ExprKind::Integer(number) => (*number).into(),
        ExprKind::Float(number) => (*number).into(),
        ExprKind::Str(text) => text.as_str().into(),
        ExprKind::Bool(boolean) => (*boolean).into(),
        ExprKind::Name(name) if name == "_" || name.eq_ignore_ascii_case("null") => Json::Null,
        ExprKind::Unary(UnaryOp::Negate, operand) if let ExprKind::Float(number) = operand.kind => (-number).into(),
        ExprKind::Unary(UnaryOp::Negate, operand) if let ExprKind::Integer(number) = operand.kind => {
            0i64.checked_sub_unsigned(number).map_or_else(|| (-(number as f64)).into(), Json::from)
        }
        ExprKind::Call(call) if call.name.eq_ignore_case("to_datetime") && call.arguments.len() == 1 => {
            literal_to_json(&call.arguments[0])?
        }
        ExprKind::Seeds(seeds) if seeds.is_empty() => Json::Object(serde_json::Map::new()),
        ExprKind::List(items) | ExprKind::Bag(items) | ExprKind::Seeds(items) => {
            items.iter().map(literal_to_json).collect::<BindResult<Vec<_>>>()?.into()
        }
        ExprKind::Object(entries) => {
            let convert_key = |key: &ast::Expr| {
                key.as_name()
                    .map_or_else(|| literal_to_json(key), |name| Ok(name.into()))
                    .map(|key| key.as_str().map_or_else(|| key.to_string(), str::to_owned))
            };
            Json::Object(
                entries
                    .iter()
                    .map(|(name, value)| Ok((convert_key(name)?, literal_to_json(value)?)))
                    .collect::<BindResult<_>>()?,
            )
        }
        _ => {
            return Err(Diagnostic::new(
                ast_expr.span,
                "An argument must be a number, a string, true, false, _, or a list of them.",
            ));
        }
    })
}
