//! The accounts of one snapshot, and their encoding as catalog entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use oncilla_storage::{CatalogKey, Change, Context, Error, Result, Snapshot, Store, bail_invalid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::principal::GLOBAL;
use crate::principal::{Principal, Role};

const USER_KIND: &str = "user";
/// Keyed by graph, so that dropping the graph drops the role.
const ROLE_KIND: &str = "role";
const SECRET_KIND: &str = "secret";
const TOKEN_KIND: &str = "token";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct User {
    /// A random id. Empty for users created by version 0.1.0.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) id: String,
    pub(crate) password_hash: String,
    #[serde(skip)]
    pub(crate) roles: BTreeMap<String, Role>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredSecret {
    pub(crate) user: String,
    pub(crate) alias: String,
    #[serde(rename = "masked")]
    pub(crate) masked_value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredToken {
    pub(crate) user: String,
    /// The graph that the token is restricted to, if any.
    pub(crate) graph: Option<String>,
    /// The digest of the secret that the token was issued for. Dropping the secret revokes the token.
    #[serde(rename = "secret")]
    pub(crate) secret_digest: Option<String>,
    /// Unix time in seconds.
    #[serde(rename = "expires")]
    pub(crate) expiration_time: i64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct AccountCatalog {
    pub(crate) users: BTreeMap<String, User>,
    /// Keyed by digest, like `tokens`.
    pub(crate) secrets: BTreeMap<String, StoredSecret>,
    pub(crate) tokens: BTreeMap<String, StoredToken>,
}

impl AccountCatalog {
    pub(crate) fn from_snapshot(snapshot: &Snapshot) -> Result<Self> {
        fn parse_entries<'a, T: DeserializeOwned>(
            snapshot: &'a Snapshot,
            kind: &'a str,
        ) -> impl Iterator<Item = Result<(&'a CatalogKey, T)>> {
            snapshot.catalog_entries().iter().filter(move |(key, _)| key.kind == kind).map(move |(key, text)| {
                Ok((
                    key,
                    serde_json::from_str(text)
                        .map_err(|_| Error::invalid(format!("Cannot deserialize a stored {kind}.")))?,
                ))
            })
        }
        fn parse_entries_by_name<T: DeserializeOwned>(snapshot: &Snapshot, kind: &str) -> Result<BTreeMap<String, T>> {
            parse_entries(snapshot, kind).map(|entry| entry.map(|(key, value)| (key.name.clone(), value))).collect()
        }
        let mut catalog = Self {
            users: parse_entries_by_name(snapshot, USER_KIND)?,
            secrets: parse_entries_by_name(snapshot, SECRET_KIND)?,
            tokens: parse_entries_by_name(snapshot, TOKEN_KIND)?,
        };
        for grant in parse_entries(snapshot, ROLE_KIND) {
            let (key, role) = grant?;
            catalog.get_user_mut(&key.name)?.roles.insert(key.graph.clone(), role);
        }
        Ok(catalog)
    }

    /// Applies `edit` to the latest accounts under the write lock, and commits the result.
    pub(crate) fn commit_edit<R>(
        store: &Store,
        context: &Context,
        edit: impl FnOnce(&mut Self, &Snapshot) -> Result<R>,
    ) -> Result<R> {
        let mut transaction = store.begin_transaction(context)?;
        let mut catalog = Self::from_snapshot(transaction.snapshot())?;
        let (mut previous_entries, had_users) = (catalog.to_catalog_entries(), !catalog.users.is_empty());
        let result = edit(&mut catalog, transaction.snapshot())?;
        if had_users && !catalog.users.values().any(|user| user.roles.get(GLOBAL) == Some(&Role::Admin)) {
            bail_invalid!("At least one user must stay an admin of all graphs.");
        }
        catalog.remove_invalid_credentials();
        for (key, text) in catalog.to_catalog_entries() {
            if previous_entries.remove(&key).as_ref() != Some(&text) {
                transaction.apply(Change::SetCatalogEntry { key, text: Some(text) })?;
            }
        }
        previous_entries
            .into_keys()
            .try_for_each(|key| transaction.apply(Change::SetCatalogEntry { key, text: None }))?;
        transaction.commit().map(|_| result)
    }

    /// Removes expired and orphaned credentials. Creating the first user orphans all earlier ones.
    fn remove_invalid_credentials(&mut self) {
        let has_owner = |user: &String| self.users.is_empty() || self.users.contains_key(user);
        self.secrets.retain(|_, secret| has_owner(&secret.user));
        self.tokens.retain(|_, token| {
            has_owner(&token.user)
                && token.expiration_time > get_unix_time()
                && token.secret_digest.iter().all(|digest| self.secrets.contains_key(digest))
        });
    }

    fn to_catalog_entries(&self) -> BTreeMap<CatalogKey, Arc<str>> {
        fn create_entry(graph: &str, kind: &str, name: &str, value: &impl Serialize) -> (CatalogKey, Arc<str>) {
            let text = serde_json::to_string(value).expect("accounts serialize to JSON");
            (CatalogKey { graph: graph.into(), kind: kind.into(), name: name.into() }, text.into())
        }
        let users = self.users.iter().flat_map(|(name, user)| {
            user.roles
                .iter()
                .map(|(graph, role)| create_entry(graph, ROLE_KIND, name, role))
                .chain([create_entry(GLOBAL, USER_KIND, name, user)])
        });
        let secrets = self.secrets.iter().map(|(digest, secret)| create_entry(GLOBAL, SECRET_KIND, digest, secret));
        let tokens = self.tokens.iter().map(|(digest, token)| create_entry(GLOBAL, TOKEN_KIND, digest, token));
        users.chain(secrets).chain(tokens).collect()
    }

    pub(crate) fn get_user_mut(&mut self, name: &str) -> Result<&mut User> {
        self.users.get_mut(name).ok_or_else(|| Error::invalid(format!("User '{name}' does not exist.")))
    }

    /// Returns the principal for the user `name`, restricted to `graph` if specified.
    pub(crate) fn find_principal(&self, name: &str, graph: Option<&str>) -> Option<Principal> {
        let User { id, roles, .. } = self.users.get(name)?;
        let mut principal = Principal {
            user: name.into(),
            user_id: id.clone(),
            roles: roles.clone(),
            is_graph_restricted: graph.is_some(),
        };
        if let Some(graph) = graph {
            principal.roles = principal.get_role(graph).map(|role| (graph.into(), role)).into_iter().collect();
        }
        Some(principal)
    }
}

pub(crate) fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Makes `user` an admin of `graph` within `transaction`. Fails if the user does not exist.
pub fn grant_graph_admin(transaction: &mut oncilla_storage::Transaction<'_>, graph: &str, user: &str) -> Result<()> {
    AccountCatalog::from_snapshot(transaction.snapshot())?.get_user_mut(user)?;
    let key = CatalogKey { graph: graph.into(), kind: ROLE_KIND.into(), name: user.into() };
    transaction.apply(Change::SetCatalogEntry { key, text: Some(serde_json::json!(Role::Admin).to_string().into()) })
}
