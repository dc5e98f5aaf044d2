//! Authenticates credentials.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use oncilla_storage::{CatalogKey, Context, Error, ErrorKind, Result, Snapshot, Store, bail_invalid};
use parking_lot::Mutex;

use crate::account_catalog::{AccountCatalog, User, get_unix_time};
use crate::crypto::{compute_digest, generate_random_hex};
use crate::principal::GLOBAL;
use crate::principal::{Principal, Role};

/// The credentials of a request. It does not implement `Debug`, so that it cannot be logged by accident.
#[derive(Clone)]
pub enum Credentials {
    /// No credentials.
    None,
    /// A user's name and password.
    Password(String, String),
    /// A secret.
    Secret(String),
    /// A token.
    Token(String),
}

type CatalogEntries = Arc<BTreeMap<CatalogKey, Arc<str>>>;

/// Authenticates requests. It holds only caches; the accounts are in the store.
#[derive(Default)]
pub struct Accounts {
    cached_catalog: Mutex<Option<(CatalogEntries, Arc<AccountCatalog>)>>,
    /// For each user, a fast digest of the salted hash and the last password that matched it.
    verified_passwords: Mutex<HashMap<String, String>>,
}

impl fmt::Debug for Accounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accounts").finish_non_exhaustive()
    }
}

impl Accounts {
    /// Whether the database has users, and therefore requires authentication.
    pub fn has_users(&self, snapshot: &Snapshot) -> Result<bool> {
        Ok(!self.get_catalog(snapshot)?.users.is_empty())
    }

    /// Authenticates without password hashing. Returns `None` if [`Accounts::authenticate`] must hash the password.
    pub fn authenticate_cached(&self, snapshot: &Snapshot, credentials: &Credentials) -> Result<Option<Principal>> {
        let catalog = self.get_catalog(snapshot)?;
        let principal = match credentials {
            _ if catalog.users.is_empty() => Some(Principal::unrestricted()),
            Credentials::None => None,
            Credentials::Password(name, password) => {
                let password_digest = catalog.users.get(name).map(|user| compute_password_digest(user, password));
                let is_verified =
                    password_digest.is_some() && self.verified_passwords.lock().get(name) == password_digest.as_ref();
                return Ok(catalog.find_principal(name, None).filter(|_| is_verified));
            }
            Credentials::Secret(secret) => catalog
                .secrets
                .get(&compute_digest(secret))
                .and_then(|secret| catalog.find_principal(&secret.user, None)),
            Credentials::Token(token) => {
                let token =
                    catalog.tokens.get(&compute_digest(token)).filter(|token| token.expiration_time > get_unix_time());
                token.and_then(|token| catalog.find_principal(&token.user, token.graph.as_deref()))
            }
        };
        principal.map(Some).ok_or_else(create_authentication_error)
    }

    /// Returns the principal for `credentials`, or fails if they are invalid. By design, hashing an uncached or wrong
    /// password takes tens of milliseconds and 19 MB.
    pub fn authenticate(&self, snapshot: &Snapshot, credentials: &Credentials) -> Result<Principal> {
        if let Some(principal) = self.authenticate_cached(snapshot, credentials)? {
            return Ok(principal);
        }
        let Credentials::Password(name, password) = credentials else { return Err(create_authentication_error()) };
        let catalog = self.get_catalog(snapshot)?;
        // Verify a hash even for an unknown user, so that timing does not reveal which names exist.
        let user = catalog.users.get(name).or(catalog.users.values().next()).ok_or_else(create_authentication_error)?;
        let is_match = verify_password(user, password);
        let principal =
            catalog.find_principal(name, None).filter(|_| is_match).ok_or_else(create_authentication_error)?;
        self.verified_passwords.lock().insert(name.clone(), compute_password_digest(user, password));
        Ok(principal)
    }

    /// Makes the user `name` a global admin with `password`. Commits no change if that is already the case.
    pub fn ensure_admin(store: &Store, name: &str, password: &str) -> Result<()> {
        AccountCatalog::commit_edit(store, &Context::default(), |catalog, _| {
            if !catalog.users.get(name).is_some_and(|user| verify_password(user, password)) {
                catalog.set_password(name, hash_password(password)?)?;
            }
            catalog.get_user_mut(name)?.roles.insert(GLOBAL.into(), Role::Admin);
            Ok(())
        })
    }

    pub(crate) fn get_catalog(&self, snapshot: &Snapshot) -> Result<Arc<AccountCatalog>> {
        let mut cached_catalog = self.cached_catalog.lock();
        match &*cached_catalog {
            Some((entries, catalog)) if Arc::ptr_eq(entries, snapshot.catalog_entries()) => Ok(Arc::clone(catalog)),
            _ => Ok(Arc::clone(
                &cached_catalog
                    .insert((
                        Arc::clone(snapshot.catalog_entries()),
                        Arc::new(AccountCatalog::from_snapshot(snapshot)?),
                    ))
                    .1,
            )),
        }
    }
}

impl AccountCatalog {
    /// Creates the user if necessary, and revokes the user's tokens.
    pub(crate) fn set_password(&mut self, name: &str, password_hash: String) -> Result<()> {
        let user = match self.users.remove(name) {
            Some(user) => User { password_hash, ..user },
            None => User { id: generate_random_hex()?, password_hash, roles: BTreeMap::new() },
        };
        self.users.insert(name.into(), user);
        self.tokens.retain(|_, token| token.user != name);
        Ok(())
    }
}

pub(crate) fn hash_password(password: &str) -> Result<String> {
    if password.is_empty() {
        bail_invalid!("A password cannot be empty.");
    }
    let hash = Argon2::default().hash_password(password.as_bytes());
    Ok(hash.map_err(|error| Error::new(ErrorKind::Io, format!("Cannot hash the password: {error}")))?.to_string())
}

fn verify_password(user: &User, password: &str) -> bool {
    PasswordHash::new(&user.password_hash)
        .is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
}

fn compute_password_digest(user: &User, password: &str) -> String {
    compute_digest(&format!("{}\n{password}", user.password_hash))
}

pub(crate) fn create_authentication_error() -> Error {
    Error::new(
        ErrorKind::Unauthenticated,
        "Authentication failed: the password, secret or token is missing, wrong or expired.",
    )
}
