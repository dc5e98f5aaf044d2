//! The role that each command needs.

use oncilla_accounts::{GLOBAL, Principal, Role};
use oncilla_storage::Result;
use oncilla_syntax::ast::{CommandKind, DescriptionAction, Name, ObjectKind, SchemaChange};

use super::Session;
use crate::catalog::{Catalog, JobKind};

impl Session<'_> {
    /// Running a query requires only the reader role here. Its writes are authorized at execution, with its arguments.
    pub(super) fn check_permission(&self, command: &CommandKind) -> Result<()> {
        use CommandKind::*;
        // If no graph can be resolved, only a principal with a global role passes, and gets the command's error.
        let resolve_graph = |requested_name: Option<&Name>| self.resolve_graph(requested_name).unwrap_or_default();
        let get_current_graph = || self.graph.clone().unwrap_or_default();
        let (role, graph) = match command {
            NoEffect | Set(_) | Administration | Use(None) | Account(_) => return Ok(()),
            Use(Some(name)) => (Role::Reader, name.text.clone()),
            Show(ObjectKind::Graph | ObjectKind::Tuple, _) | ShowRegex(ObjectKind::Graph, _) => {
                (Role::Reader, GLOBAL.into())
            }
            List
            | Show(ObjectKind::Vertex | ObjectKind::Edge, _)
            | ShowRegex(ObjectKind::Vertex | ObjectKind::Edge, _) => (Role::Reader, get_current_graph()),
            Description(command) if command.action == DescriptionAction::Show => {
                (Role::Reader, resolve_graph(command.graph.as_ref()))
            }
            Description(command) => (Role::Writer, resolve_graph(command.graph.as_ref())),
            // Each job that is dropped needs the role for its own kind and scope.
            Drop { kind: ObjectKind::Job, .. } => (Role::Writer, resolve_graph(None)),
            Show(..) | ShowRegex(..) | Explain(_) | Profile(..) | RunQuery { .. } | Select(_) => {
                (Role::Reader, resolve_graph(None))
            }
            Interpret(query) => (Role::Reader, resolve_graph(query.graph.as_ref())),
            CreateQuery { query, .. } => (Role::Writer, resolve_graph(query.graph.as_ref())),
            CreateLoadingJob(job) => (Role::Writer, resolve_graph(job.graph.as_ref())),
            Install(_) | RunLoadingJob { .. } | Upsert { .. } | Delete(_) | Drop { kind: ObjectKind::Query, .. } => {
                (Role::Writer, resolve_graph(None))
            }
            CreateSchemaJob(job) => self.get_schema_change_role(
                job.is_global,
                job.graph.as_ref(),
                job.changes.iter().map(|(change, _)| change),
            ),
            RunSchemaJob { name, is_global: false }
                if Catalog::new(&self.database.snapshot(), &resolve_graph(None))
                    .find_job(JobKind::SchemaChange, &name.text)
                    .is_some() =>
            {
                (Role::Admin, resolve_graph(None))
            }
            _ => (Role::Admin, GLOBAL.into()),
        };
        Principal::from_context(&self.context).require_role(role, &graph)
    }

    /// The role that `changes` require, and the graph on which it is required.
    pub(super) fn get_schema_change_role<'a>(
        &self,
        is_global: bool,
        graph: Option<&Name>,
        mut changes: impl Iterator<Item = &'a SchemaChange>,
    ) -> (Role, String) {
        let is_local = !is_global && changes.all(|change| self.is_graph_local(change));
        (Role::Admin, if is_local { self.resolve_graph(graph).unwrap_or_default() } else { GLOBAL.into() })
    }

    fn is_graph_local(&self, change: &SchemaChange) -> bool {
        let snapshot = self.database.snapshot();
        let is_global = |name: &str| {
            snapshot.schema().get_scope(None).is_ok_and(|global_scope| {
                global_scope.find_vertex_type(name).is_some() || global_scope.find_edge(name).is_some()
            })
        };
        match change {
            SchemaChange::AddVertex(_) | SchemaChange::AddEdge(_) | SchemaChange::Drop(..) => true,
            SchemaChange::Alter(_, name, _) => !is_global(&name.text),
            _ => false,
        }
    }
}
