//! Roles, and the permissions of an authenticated principal.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use oncilla_storage::{Context, Error, ErrorKind, Result, bail_invalid};
use serde::{Deserialize, Serialize};

/// An access level. Each role includes the permissions of the preceding ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Reads the schema and the data, and runs queries that write nothing.
    Reader,
    /// Changes data, uses the server's files, and creates queries and loading jobs.
    Writer,
    /// Changes the schema and grants roles. A global admin also manages graphs and users, and creates backups.
    Admin,
}

impl FromStr for Role {
    type Err = Error;

    /// Also accepts the names of TigerGraph roles that grant at least the same permissions.
    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_lowercase().as_str() {
            "reader" | "queryreader" => Self::Reader,
            "writer" | "querywriter" | "designer" => Self::Writer,
            "admin" | "superuser" => Self::Admin,
            _ => bail_invalid!("Role '{name}' does not exist. The roles are reader, writer and admin."),
        })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["reader", "writer", "admin"][*self as usize])
    }
}

/// The graph name that denotes the global scope: all graphs, and objects that belong to no graph.
pub const GLOBAL: &str = "";

pub(crate) fn format_scope(graph: &str) -> String {
    if graph == GLOBAL { "all graphs".into() } else { format!("graph '{graph}'") }
}

/// An authenticated user, with their roles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal {
    /// Empty while the database has no users.
    pub(crate) user: String,
    /// Distinguishes users who had the same name at different times.
    pub(crate) user_id: String,
    /// The roles, by graph name.
    pub(crate) roles: BTreeMap<String, Role>,
    /// Whether a graph-scoped token restricts the roles.
    pub(crate) is_graph_restricted: bool,
}

impl Principal {
    /// A global admin: the embedding program, or any client while the database has no users.
    pub fn unrestricted() -> Self {
        Self { roles: [(GLOBAL.into(), Role::Admin)].into(), ..Self::anonymous() }
    }

    /// A principal without any role.
    pub const fn anonymous() -> Self {
        Self { user: String::new(), user_id: String::new(), roles: BTreeMap::new(), is_graph_restricted: false }
    }

    /// Whether both are the same account. A user who is dropped and created again is a different one.
    pub fn is_same_user(&self, other: &Self) -> bool {
        self.user == other.user && self.user_id == other.user_id
    }

    /// The user's name; empty if there is none.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// Whether a graph-scoped token restricts the user's roles.
    pub fn is_graph_restricted(&self) -> bool {
        self.is_graph_restricted
    }

    /// Returns the role on `graph`, or the global role if `graph` is empty.
    pub fn get_role(&self, graph: &str) -> Option<Role> {
        self.roles.get(GLOBAL).max(self.roles.get(graph)).copied()
    }

    /// Fails unless the principal has at least `role` on `graph`, or globally if `graph` is empty.
    pub fn require_role(&self, role: Role, graph: &str) -> Result<()> {
        if self.get_role(graph) >= Some(role) {
            return Ok(());
        }
        let scope = format_scope(graph);
        Err(Error::new(ErrorKind::Forbidden, format!("User '{}' needs the role {role} on {scope}.", self.user)))
    }

    /// Creates the context for a new request of this principal.
    pub fn create_context(&self) -> Context {
        Context::default().with_principal(self.clone())
    }

    /// The principal of a request. A context without one has no permissions.
    pub fn from_context(context: &Context) -> &Self {
        static ANONYMOUS: Principal = Principal::anonymous();
        context.get_principal().unwrap_or(&ANONYMOUS)
    }

    /// Fails unless the principal may read `graph`. Returns `context`, read-only unless it may also write `graph`.
    pub fn restrict_to_graph(context: &Context, graph: &str) -> Result<Context> {
        let principal = Self::from_context(context);
        principal.require_role(Role::Reader, graph)?;
        Ok(principal
            .require_role(Role::Writer, graph)
            .map_or_else(|error| context.to_read_only(error), |()| context.clone()))
    }

    /// Returns the user whose credentials are managed: `user`, or by default the principal. Only a global admin may
    /// specify another user.
    pub(crate) fn resolve_target_user<'a>(&'a self, user: Option<&'a str>) -> Result<&'a str> {
        if self.is_graph_restricted {
            return Err(Error::new(ErrorKind::Forbidden, "A token for one graph cannot manage credentials."));
        }
        match user.filter(|&user| user != self.user) {
            Some(other_user) => self.require_role(Role::Admin, GLOBAL).map(|()| other_user),
            None => Ok(&self.user),
        }
    }
}
