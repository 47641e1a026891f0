//! The checksum that digests, packs and downloads use.

use crate::registry::Digest;

/// Returns the SHA-256 of `bytes` in hex.
pub fn sha256(bytes: &[u8]) -> String {
    Digest::of(bytes).hex().into()
}
