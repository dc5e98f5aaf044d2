//! The facts about the schema that give a stored query or loading job its meaning.
//!
//! Definitions are stored as text, and the same text can still bind after a schema change but mean something else:
//! positional VALUES fill other attributes, or a condition on a dropped attribute becomes false. Before the first
//! schema change that follows a definition, its dependencies are recorded. It runs only while they all hold.

use std::collections::BTreeSet;

use itertools::Itertools;
use oncilla_gsql::describe::list_typedefs;
use oncilla_plan::{MemberReference, Plan};
use oncilla_storage::{Attribute, KeyStyle, Result, Scope, bail_invalid};
use oncilla_syntax::ast::{CommandKind, LoadStatement, LoadTarget, Statement, StatementKind};
use serde::{Deserialize, Serialize};

/// One fact that a definition relies on. The names of the variants and fields are part of the storage format.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Dependency {
    /// The type starts with these columns, which positional VALUES fill.
    Columns { type_name: String, columns: Vec<String> },
    /// The written edge type has `vertex_type` at `endpoint`, where it was implied as the only one. 0 is the source.
    Endpoint { type_name: String, endpoint: usize, vertex_type: String },
    /// The type has the attribute `name`, or lacks it so that a built-in member is read.
    Member { type_name: String, name: String, is_attribute: bool },
    /// The TYPEDEF `name`, whose fields are positional, has this definition.
    Typedef { name: String, definition: String },
}

impl Dependency {
    /// Describes how `scope` violates the dependency. A missing type is no violation: it matches nothing, or fails to
    /// bind.
    fn find_violation(&self, scope: Scope<'_>) -> Option<String> {
        match self {
            Self::Columns { type_name, columns } => {
                let actual = get_columns(scope, type_name).filter(|actual| !actual.starts_with(columns))?.join(", ");
                let expected = columns.join(", ");
                Some(format!("Its VALUES were written for {type_name}({expected}), which is now {type_name}({actual})"))
            }
            Self::Endpoint { type_name, endpoint, vertex_type } => {
                let keyword = ["FROM", "TO"][*endpoint];
                (!get_endpoint_types(scope, type_name)?[*endpoint].contains(vertex_type)).then(|| {
                    format!("It writes {type_name} edges {keyword} {vertex_type}, which no pair allows any more")
                })
            }
            Self::Member { type_name, name, is_attribute } => {
                let exists = match scope.find_vertex_type(type_name) {
                    Some(ty) => ty.primary_id.name == *name || ty.find_attribute(name).is_some(),
                    None => {
                        scope.schema.get_edge_type(scope.find_edge(type_name)?.edge_type).find_attribute(name).is_some()
                    }
                };
                match (is_attribute, exists) {
                    (true, false) => Some(format!("It uses the attribute {type_name}.{name}, which was dropped")),
                    (false, true) => {
                        Some(format!("It reads the built-in member '{name}', which {type_name}.{name} now hides"))
                    }
                    _ => None,
                }
            }
            Self::Typedef { name, definition } => {
                let (_, actual) = list_typedefs(scope.schema)
                    .find(|(typedef_name, actual)| typedef_name == name && actual != definition)?;
                Some(format!("It was written for {definition}, which is now {actual}"))
            }
        }
    }
}

/// Fails if one of `dependencies` does not hold in `scope`. `kind_name` and `name` identify their definition.
pub(crate) fn check_dependencies(
    dependencies: &BTreeSet<Dependency>,
    scope: Scope<'_>,
    kind_name: &str,
    name: &str,
) -> Result<()> {
    if let Some(violation) = dependencies.iter().find_map(|dependency| dependency.find_violation(scope)) {
        bail_invalid!(
            "The {kind_name} '{name}' is invalid after a schema change. {violation}. Update it and create it again."
        );
    }
    Ok(())
}

/// The dependencies of `command`, which is parsed from `source`. A valid query also has a `plan`.
pub(crate) fn find_dependencies(
    command: &CommandKind,
    source: &str,
    plan: Option<&Plan>,
    scope: Scope<'_>,
) -> Vec<Dependency> {
    let mut dependencies = Vec::new();
    for (type_name, value_count) in find_writes(command, scope).into_iter().into_grouping_map().max() {
        for (endpoint, types) in get_endpoint_types(scope, &type_name).into_iter().flatten().enumerate() {
            if let Ok(vertex_type) = types.into_iter().exactly_one() {
                dependencies.push(Dependency::Endpoint { type_name: type_name.clone(), endpoint, vertex_type });
            }
        }
        if let Some(mut columns) = get_columns(scope, &type_name).filter(|_| value_count > 0) {
            columns.truncate(value_count);
            dependencies.push(Dependency::Columns { type_name, columns });
        }
    }
    for MemberReference { type_name, name, is_attribute } in
        plan.into_iter().flat_map(|plan| plan.member_references.clone())
    {
        dependencies.push(Dependency::Member { type_name, name, is_attribute });
    }
    let identifiers: BTreeSet<_> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let typedefs = list_typedefs(scope.schema).filter(|(name, _)| identifiers.contains(name.as_str()));
    dependencies.extend(typedefs.map(|(name, definition)| Dependency::Typedef { name, definition }));
    dependencies
}

/// The names of the source types and of the target types of the edge `name`, or `None` if there is no such edge.
fn get_endpoint_types(scope: Scope<'_>, name: &str) -> Option<[BTreeSet<String>; 2]> {
    let pairs = &scope.schema.get_edge_type(scope.find_edge(name)?.edge_type).pairs;
    let get_name = |id| scope.schema.get_vertex_type(id).name.clone();
    Some(<[_; 2]>::from(
        pairs.iter().map(|&(from, to)| (get_name(from), get_name(to))).unzip::<_, _, BTreeSet<_>, BTreeSet<_>>(),
    ))
}

/// The columns that positional VALUES fill for the type `name`, or `None` if there is no such type.
fn get_columns(scope: Scope<'_>, name: &str) -> Option<Vec<String>> {
    let format_column = |attribute: &Attribute| format!("{} {}", attribute.name, attribute.ty);
    if let Some(ty) = scope.find_vertex_type(name) {
        let has_separate_id = ty.key_style == KeyStyle::PrimaryId;
        let attributes =
            ty.attributes.iter().filter(|attribute| !(has_separate_id && ty.key.contains(&attribute.name)));
        return Some(
            has_separate_id.then_some(&ty.primary_id).into_iter().chain(attributes).map(format_column).collect(),
        );
    }
    let attributes = &scope.schema.get_edge_type(scope.find_edge(name)?.edge_type).attributes;
    Some(["FROM".into(), "TO".into()].into_iter().chain(attributes.iter().map(format_column)).collect())
}

/// The target and the number of values of each write in `command`. With a column list, no value is positional.
fn find_writes(command: &CommandKind, scope: Scope<'_>) -> Vec<(String, usize)> {
    let mut writes = Vec::new();
    match command {
        CommandKind::CreateLoadingJob(job) => {
            for statement in &job.statements {
                let LoadStatement::Load { destinations, .. } = statement else { continue };
                for destination in destinations {
                    if let LoadTarget::Upsert(_, name) | LoadTarget::Delete(_, Some(name)) = &destination.target {
                        writes.push((name.text.clone(), destination.values.len()));
                    }
                }
            }
        }
        CommandKind::CreateQuery { query, .. } => {
            let statements = query.body.iter().flat_map(Statement::iter_descendants).collect_vec();
            let is_variable = |name: &str| {
                let has_declaration = |statement: &&Statement| match &statement.kind {
                    StatementKind::Declare(declaration) => {
                        declaration.declarators.iter().any(|declarator| declarator.name.text == name)
                    }
                    StatementKind::Foreach { variables, .. } => variables.iter().any(|variable| variable.text == name),
                    _ => false,
                };
                query.parameters.iter().any(|parameter| parameter.name.text == name)
                    || statements.iter().any(has_declaration)
            };
            let inserts = statements.iter().filter_map(|statement| match &statement.kind {
                StatementKind::Insert(insert) => {
                    Some((&insert.target.text, if insert.columns.is_none() { insert.values.len() } else { 0 }))
                }
                _ => None,
            });
            for (target, value_count) in inserts.unique() {
                if is_variable(target) {
                    // The target is known only at run time, so every type that has enough columns is a candidate.
                    let names =
                        scope.vertex_types().map(|ty| &*ty.name).chain(scope.edge_names().map(|(name, _)| name));
                    let has_enough_columns =
                        |name: &&str| get_columns(scope, name).is_some_and(|columns| columns.len() >= value_count);
                    writes.extend(names.filter(has_enough_columns).map(|name| (name.to_owned(), value_count)));
                } else {
                    writes.push((target.clone(), value_count));
                }
            }
        }
        _ => {}
    }
    writes
}
