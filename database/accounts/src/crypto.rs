//! Digests and random strings for credentials.

use blake2::{Blake2s256, Digest};
use oncilla_storage::{Error, ErrorKind, Result};

/// Secrets and tokens are random, so a fast hash is as secure as a password hash.
pub(crate) fn compute_digest(text: &str) -> String {
    hex::encode(Blake2s256::digest(text))
}

pub(crate) fn generate_random_hex() -> Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
    Ok(hex::encode(bytes))
}
