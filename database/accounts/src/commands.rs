//! The GSQL commands that manage users, roles and secrets.

use itertools::Itertools;
use oncilla_storage::{Context, Result, Snapshot, Store, bail_invalid};
use oncilla_syntax::ast::AccountCommand;

use crate::account_catalog::AccountCatalog;
use crate::authentication::Accounts;
use crate::authentication::hash_password;
use crate::principal::{GLOBAL, format_scope};
use crate::principal::{Principal, Role};
use crate::tokens::Secret;

impl Accounts {
    /// Executes `command`, and returns its result message. Fails if the principal of `context` lacks the role for it.
    pub fn run_command(&self, store: &Store, context: &Context, command: &AccountCommand) -> Result<String> {
        let principal = Principal::from_context(context);
        match command {
            AccountCommand::CreateUser { name, password } => create_user(store, context, name, password),
            AccountCommand::AlterPassword { user, password } => {
                let (user, password_hash) = (principal.resolve_target_user(user.as_deref())?, hash_password(password)?);
                AccountCatalog::commit_edit(store, context, |catalog, _| {
                    catalog.get_user_mut(user)?;
                    catalog.set_password(user, password_hash)?;
                    Ok("Password has been changed.".into())
                })
            }
            AccountCommand::DropUsers(names) => {
                principal.require_role(Role::Admin, GLOBAL)?;
                AccountCatalog::commit_edit(store, context, |catalog, _| {
                    names.iter().try_for_each(|name| catalog.get_user_mut(name).map(drop))?;
                    catalog.users.retain(|name, _| !names.contains(name));
                    Ok(format!("Successfully dropped users: [{}].", names.join(", ")))
                })
            }
            AccountCommand::ShowUsers => self.show_users(&store.snapshot(), principal),
            AccountCommand::Grant { is_revoke, role, graph, users } => {
                let (parsed_role, graph) = (role.parse()?, graph.as_deref().unwrap_or(GLOBAL));
                principal.require_role(Role::Admin, graph)?;
                update_roles(store, context, parsed_role, graph, users, *is_revoke)?;
                let (verb, scope) = (if *is_revoke { "revoked" } else { "granted" }, format_scope(graph));
                Ok(format!("Successfully {verb} roles [{role}] on {scope} for users [{}].", users.join(", ")))
            }
            AccountCommand::CreateSecret(alias) => {
                let Secret { alias, value } = Self::create_secret(store, context, None, alias.as_deref())?;
                Ok(format!("The secret: {value} has been created with the alias {alias}. It cannot be shown again."))
            }
            AccountCommand::DropSecrets(names) => Ok(format!(
                "Successfully dropped secrets: [{}].",
                Self::drop_secrets(store, context, None, names)?.join(", ")
            )),
            AccountCommand::ShowSecrets => {
                let secrets = self.list_secrets(&store.snapshot(), principal, None)?.into_iter();
                Ok(secrets
                    .map(|Secret { alias, value }| format!("  - Secret: {value}\n    - Alias: {alias}"))
                    .join("\n"))
            }
        }
    }

    /// Lists all users for a global admin, and otherwise only `principal`.
    fn show_users(&self, snapshot: &Snapshot, principal: &Principal) -> Result<String> {
        let (catalog, is_global_admin) = (self.get_catalog(snapshot)?, principal.get_role(GLOBAL) == Some(Role::Admin));
        let visible_users = catalog.users.iter().filter(|(name, _)| is_global_admin || **name == principal.user);
        let mut lines = visible_users.flat_map(|(name, user)| {
            let roles = user.roles.iter().map(|(graph, role)| format!("    - Role on {}: {role}", format_scope(graph)));
            [format!("  - Name: {name}")].into_iter().chain(roles)
        });
        Ok(lines.join("\n"))
    }
}

fn create_user(store: &Store, context: &Context, name: &str, password: &str) -> Result<String> {
    Principal::from_context(context).require_role(Role::Admin, GLOBAL)?;
    let password_hash = hash_password(password)?;
    AccountCatalog::commit_edit(store, context, |catalog, _| {
        if catalog.users.contains_key(name) {
            bail_invalid!("User '{name}' already exists.");
        }
        if name.starts_with("__GSQL__") {
            bail_invalid!("A user's name cannot start with __GSQL__.");
        }
        catalog.set_password(name, password_hash)?;
        let mut message = format!("Successfully created users: [{name}].");
        if catalog.users.len() == 1 {
            catalog.get_user_mut(name)?.roles.insert(GLOBAL.into(), Role::Admin);
            message += " As the first user it is an admin of all graphs, and every request now needs credentials.";
        }
        Ok(message)
    })
}

/// A user has at most one role on a graph, so a grant replaces the previous role.
fn update_roles(
    store: &Store,
    context: &Context,
    role: Role,
    graph: &str,
    users: &[String],
    is_revoke: bool,
) -> Result<()> {
    AccountCatalog::commit_edit(store, context, |catalog, snapshot| {
        snapshot.schema().get_scope(Some(graph).filter(|&graph| graph != GLOBAL))?;
        for name in users {
            let roles = &mut catalog.get_user_mut(name)?.roles;
            if !is_revoke {
                roles.insert(graph.into(), role);
            } else if roles.remove(graph) != Some(role) {
                bail_invalid!("User '{name}' does not have the role {role} on {}.", format_scope(graph));
            }
        }
        Ok(())
    })
}
