//! Secrets and tokens: random strings that authenticate a user. Only their digests are stored.

use oncilla_storage::{Context, DATETIME_RANGE, Error, Result, Snapshot, Store, bail_invalid};

use crate::account_catalog::{AccountCatalog, StoredSecret, StoredToken, get_unix_time};
use crate::authentication::Accounts;
use crate::authentication::create_authentication_error;
use crate::crypto::{compute_digest, generate_random_hex};
use crate::principal::{Principal, Role};

/// Applies to secrets and tokens separately. A token beyond the limit evicts the one that expires first.
const MAX_CREDENTIALS_PER_USER: usize = 1000;

const DEFAULT_TOKEN_LIFETIME_SECONDS: u64 = 7 * 24 * 60 * 60;

/// A secret with its alias.
pub struct Secret {
    /// The name, which is unique for its user.
    pub alias: String,
    /// The full value on creation, and a masked value in listings.
    pub value: String,
}

/// A newly issued token.
pub struct Token {
    /// The bearer token that a client sends.
    pub value: String,
    /// The expiration, as Unix time in seconds.
    pub expiration_time: i64,
}

impl Accounts {
    /// Creates a secret for `user`, by default the principal. Fails if `alias` is in use or the user has too many.
    pub fn create_secret(store: &Store, context: &Context, user: Option<&str>, alias: Option<&str>) -> Result<Secret> {
        let (user, value) = (Principal::from_context(context).resolve_target_user(user)?, generate_random_hex()?);
        let alias =
            alias.map_or_else(|| format!("AUTO_GENERATED_ALIAS_{}", &compute_digest(&value)[..8]), String::from);
        AccountCatalog::commit_edit(store, context, |catalog, _| {
            if !catalog.users.is_empty() {
                catalog.get_user_mut(user)?;
            }
            let user_secrets = catalog.secrets.values().filter(|secret| secret.user == user);
            if user_secrets.clone().any(|secret| secret.alias == alias) {
                bail_invalid!("A secret with the alias '{alias}' already exists.");
            }
            if user_secrets.count() >= MAX_CREDENTIALS_PER_USER {
                bail_invalid!("A user can have at most {MAX_CREDENTIALS_PER_USER} secrets.");
            }
            let masked_value = format!("{}****{}", &value[..3], &value[value.len() - 3..]);
            catalog
                .secrets
                .insert(compute_digest(&value), StoredSecret { user: user.into(), alias: alias.clone(), masked_value });
            Ok(Secret { alias, value })
        })
    }

    /// Lists the masked secrets of `user`, sorted by alias.
    pub fn list_secrets(&self, snapshot: &Snapshot, principal: &Principal, user: Option<&str>) -> Result<Vec<Secret>> {
        let (user, catalog) = (principal.resolve_target_user(user)?, self.get_catalog(snapshot)?);
        let user_secrets = catalog.secrets.values().filter(|secret| secret.user == user);
        let mut secrets: Vec<_> = user_secrets
            .map(|secret| Secret { alias: secret.alias.clone(), value: secret.masked_value.clone() })
            .collect();
        secrets.sort_by(|a, b| a.alias.cmp(&b.alias));
        Ok(secrets)
    }

    /// Drops the secrets of `user` whose alias or value is in `names`, and their tokens. Returns their aliases.
    pub fn drop_secrets(store: &Store, context: &Context, user: Option<&str>, names: &[String]) -> Result<Vec<String>> {
        let user = Principal::from_context(context).resolve_target_user(user)?;
        AccountCatalog::commit_edit(store, context, |catalog, _| {
            let drop_secret = |name: &String| {
                let is_match = |key: &String, secret: &mut StoredSecret| {
                    secret.user == user && (secret.alias == *name || *key == compute_digest(name))
                };
                // The error omits `name`, since it may be a mistyped secret value.
                let dropped_entry = catalog.secrets.extract_if(.., is_match).next();
                dropped_entry
                    .map(|(_, secret)| secret.alias)
                    .ok_or_else(|| Error::invalid("Failed to drop secrets: one does not exist."))
            };
            names.iter().map(drop_secret).collect()
        })
    }

    /// Creates a token for the principal, restricted to `graph` if specified. If the principal authenticated with
    /// `secret`, dropping that secret revokes the token.
    pub fn create_token(
        store: &Store,
        context: &Context,
        secret: Option<&str>,
        graph: Option<&str>,
        lifetime_seconds: Option<u64>,
    ) -> Result<Token> {
        let principal = Principal::from_context(context);
        let (user, value, secret_digest) =
            (principal.resolve_target_user(None)?, generate_random_hex()?, secret.map(compute_digest));
        let expiration_time = get_unix_time()
            .saturating_add_unsigned(lifetime_seconds.unwrap_or(DEFAULT_TOKEN_LIFETIME_SECONDS))
            .min(*DATETIME_RANGE.end());
        AccountCatalog::commit_edit(store, context, |catalog, snapshot| {
            if secret_digest
                .as_ref()
                .is_some_and(|digest| !catalog.users.is_empty() && !catalog.secrets.contains_key(digest))
            {
                return Err(create_authentication_error());
            }
            if let Some(graph) = graph {
                principal.require_role(Role::Reader, graph)?;
                snapshot.schema().get_graph(graph)?;
            }
            let user_tokens = catalog.tokens.iter().filter(|(_, token)| token.user == user);
            if let Some((earliest_digest, _)) = user_tokens
                .clone()
                .min_by_key(|(_, token)| token.expiration_time)
                .filter(|_| user_tokens.count() >= MAX_CREDENTIALS_PER_USER)
            {
                catalog.tokens.remove(&earliest_digest.clone());
            }
            catalog.tokens.insert(
                compute_digest(&value),
                StoredToken { user: user.into(), graph: graph.map(String::from), secret_digest, expiration_time },
            );
            Ok(Token { value, expiration_time })
        })
    }

    /// Whether `token` exists and has not expired.
    pub fn is_valid_token(&self, snapshot: &Snapshot, token: &str) -> Result<bool> {
        Ok(self
            .get_catalog(snapshot)?
            .tokens
            .get(&compute_digest(token))
            .is_some_and(|token| token.expiration_time > get_unix_time()))
    }

    /// Revokes `tokens`, and fails if one does not exist. Knowing a token is sufficient to revoke it.
    pub fn drop_tokens(store: &Store, context: &Context, tokens: &[&str]) -> Result<()> {
        AccountCatalog::commit_edit(store, context, |catalog, _| {
            if !tokens.iter().all(|token| catalog.tokens.remove(&compute_digest(token)).is_some()) {
                bail_invalid!("Failed to drop tokens: one does not exist, or has expired.");
            }
            Ok(())
        })
    }
}
