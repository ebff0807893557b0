//! Ids: a prefix for the kind of thing, and 120 bits in letters that are safe in keys and URLs.

use data_encoding::BASE32_DNSSEC;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::simulation::outside;

const BYTES: usize = 15;

/// A new id. It begins with the time, so that new rows land together in an index.
pub fn fresh(prefix: &str, now: Timestamp) -> String {
    let mut bytes: [u8; BYTES] = outside::seeded_bytes().unwrap_or_else(rand::random);
    bytes[..6].copy_from_slice(&now.as_millisecond().to_be_bytes()[2..]);
    spell(prefix, &bytes)
}

/// The same id for the same parts.
pub fn derived(prefix: &str, parts: &[&str]) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        // The length keeps ["ab", "c"] apart from ["a", "bc"].
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    spell(prefix, &hash.finalize()[..BYTES])
}

/// The id that an agent's idempotency key stands for, or a new one if it gave no key.
pub fn of_key(prefix: &str, agent: &str, key: &str, now: Timestamp) -> String {
    if key.is_empty() { fresh(prefix, now) } else { derived(prefix, &[agent, key]) }
}

/// The key of one of the rows that belong to `owner`.
pub fn row_key(owner: &str, name: impl std::fmt::Display) -> String {
    format!("{owner}/{name}")
}

fn spell(prefix: &str, bytes: &[u8]) -> String {
    let mut id = String::with_capacity(prefix.len() + 25);
    id.push_str(prefix);
    id.push('_');
    BASE32_DNSSEC.encode_append(bytes, &mut id);
    id
}
