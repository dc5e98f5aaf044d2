//! Static inspection of queries, and their user-supplied descriptions.

use oncilla_algorithms::Signature;
use oncilla_plan::{BodyStatement, PrintItem, QuerySignature, Statement, iter_statements};
use oncilla_storage::{Context, Error, Result, Snapshot, Type};
use oncilla_syntax::ast::CommandKind;
use oncilla_syntax::{Diagnostic, parse_script};

use super::queries::Callable;
use super::{Catalog, CatalogWriter, Description, resolve_graph_name};
use crate::Database;

/// The parameters and the output types of a query.
#[derive(Clone, Debug)]
pub struct QueryMetadata {
    /// The parameters and the return type.
    pub signature: QuerySignature,
    /// The keys and types of each PRINT statement. Empty for a built-in algorithm.
    pub prints: Vec<Vec<(String, Type)>>,
}

impl QueryMetadata {
    /// The metadata of the built-in algorithm with this `signature`.
    pub fn from_algorithm(signature: &'static Signature) -> Self {
        Self { signature: Callable::Algorithm(signature).get_signature().into_owned(), prints: Vec::new() }
    }
}

impl Database {
    /// Returns the metadata of the stored query or built-in algorithm `name`. Fails if it is unknown or does not bind.
    pub fn get_query_metadata(&self, snapshot: &Snapshot, graph: &str, name: &str) -> Result<QueryMetadata> {
        let callable = self.resolve_callable(snapshot, graph, name)?;
        let get_key_and_type = |item: &PrintItem| match item {
            PrintItem::Value(key, value) => (key.clone(), value.ty.clone()),
            PrintItem::Vertices { key, .. } => (key.clone(), Type::VertexSet),
        };
        let get_print_types = |statement: &Statement| match statement {
            Statement::Body(body) if let BodyStatement::Print(items, None) = &**body => {
                Some(items.iter().map(get_key_and_type).collect())
            }
            _ => None,
        };
        let prints = match &callable {
            Callable::Query(plan) => iter_statements(&plan.body).filter_map(get_print_types).collect(),
            Callable::Algorithm(_) => Vec::new(),
        };
        Ok(QueryMetadata { signature: callable.get_signature().into_owned(), prints })
    }

    /// Returns the first syntax error of `script`, or else the errors of its queries against the current schema.
    /// Executes nothing.
    pub fn check_script(&self, script: &str, graph: Option<&str>, context: &Context) -> Vec<Diagnostic> {
        let commands = match parse_script(script) {
            Ok(commands) => commands,
            Err(diagnostic) => return vec![diagnostic],
        };
        let (snapshot, mut current_graph, mut diagnostics) = (self.snapshot(), graph, Vec::new());
        for command in &commands {
            let query = match &command.kind {
                CommandKind::CreateQuery { query, .. } | CommandKind::Interpret(query) => query,
                CommandKind::Use(name) => {
                    current_graph = name.as_ref().map(|name| name.text.as_str());
                    continue;
                }
                // Later queries depend on a schema change that has not been applied.
                CommandKind::CreateGraph { .. } | CommandKind::RunSchemaJob { .. } => break,
                _ => continue,
            };
            let graph_name = query.graph.as_ref().map(|name| name.text.as_str()).or(current_graph);
            let bind_result = resolve_graph_name(&snapshot, graph_name).and_then(|graph| {
                self.authorize(context, graph)?;
                self.bind_query_in_script(&snapshot, graph, query, (script, &commands), false)
            });
            match bind_result {
                Ok(bind_result) => diagnostics.extend(bind_result.err().unwrap_or_default()),
                Err(error) => diagnostics.push(Diagnostic::new(command.span, error)),
            }
        }
        diagnostics
    }

    /// Calls `apply_change` on the description of each query in `changes`, in one transaction. Fails on an unknown
    /// query or parameter.
    pub fn update_descriptions<T>(
        &self,
        graph: &str,
        changes: impl IntoIterator<Item = (String, T)>,
        apply_change: impl Fn(&mut Description, T),
        context: &Context,
    ) -> Result<()> {
        let mut transaction = self.store().begin_transaction(&self.authorize(context, graph)?)?;
        for (name, change) in changes {
            let snapshot = transaction.snapshot();
            let query =
                Catalog::new(snapshot, graph).get_query(&name).map_err(|error| Error::invalid(error.message()))?;
            let (old_description, signature) = (query.get_description(), self.check_query(snapshot, graph, &name)?);
            let (mut new_description, list_parameter_names) =
                (old_description.clone(), || signature.parameters.iter().map(|parameter| parameter.name.as_str()));
            apply_change(&mut new_description, change);
            let mut added_keys =
                new_description.parameters.keys().filter(|&key| !old_description.parameters.contains_key(key));
            if let Some(unknown_key) = added_keys.find(|&key| !list_parameter_names().any(|candidate| candidate == key))
            {
                let error = Error::invalid(format!("The query '{name}' has no parameter '{unknown_key}'."));
                return Err(error.with_suggestion(unknown_key, list_parameter_names()));
            }
            CatalogWriter::new(&mut transaction, graph).set_description(&name, &new_description)?;
        }
        transaction.commit().map(drop)
    }
}
