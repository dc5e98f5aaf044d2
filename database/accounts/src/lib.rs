//! Authentication and authorization: users, roles, passwords, secrets and tokens.
//!
//! Accounts are stored as catalog entries, and credentials only as hashes.
//! While the database has no users, every request has full permissions.
//!
//! This crate is independent of HTTP.

mod account_catalog;
mod authentication;
mod commands;
mod crypto;
mod principal;
mod tokens;

pub use account_catalog::grant_graph_admin;
pub use authentication::{Accounts, Credentials};
pub use principal::{GLOBAL, Principal, Role};
pub use tokens::{Secret, Token};
