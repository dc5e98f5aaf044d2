//! Commands about users, roles and secrets.

/// The kinds of account command.
#[derive(Clone, Debug, PartialEq)]
pub enum AccountCommand {
    CreateUser {
        name: String,
        password: String,
    },
    /// Without a user, changes the caller's password.
    AlterPassword {
        user: Option<String>,
        password: String,
    },
    DropUsers(Vec<String>),
    ShowUsers,
    /// GRANT ROLE, or REVOKE ROLE. Without a graph, the role is global.
    Grant {
        is_revoke: bool,
        role: String,
        graph: Option<String>,
        users: Vec<String>,
    },
    CreateSecret(Option<String>),
    /// Each secret is identified by its alias or its value.
    DropSecrets(Vec<String>),
    ShowSecrets,
}
