//! The objects in a remote: their names, and the envelope that each has.

use std::fmt;

use edgewise_core::hash::{Digest, hash, hex_text};

use crate::codec::Reader;
use crate::format::FORMAT;

/// A larger blob travels in pieces of this size, and smaller ones in packs of up to this size.
pub const PIECE: u64 = 2 << 20;
/// No object holds more, compressed or not.
pub const LARGEST_OBJECT: u64 = 32 << 20;
const MAGIC: &[u8; 8] = b"EWREMOTE";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    /// The entries of the results that have this key.
    Key(Digest),
    /// The entries that one run has uploaded.
    Run(Digest),
    /// Each node's latest entry.
    Latest,
    /// Small blobs, by the digest of their digests.
    Pack(Digest),
    /// One piece of a large blob.
    Piece(Digest, u64),
    /// What `edgewise cache` writes to find out whether it may.
    Probe,
}

impl Name {
    /// Packs and pieces need no signature, since signed entries give the digests of their blobs.
    fn is_signed(self) -> bool {
        matches!(self, Self::Key(_) | Self::Run(_) | Self::Latest)
    }

    /// The size that no sound object of this name exceeds.
    pub fn largest(self) -> u64 {
        if self.is_signed() { LARGEST_OBJECT } else { PIECE + PIECE / 4 }
    }
}

/// A name has no folder, since a WebDAV server would have to be asked to make one.
impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "v{FORMAT}-")?;
        match self {
            Self::Key(key) => write!(out, "key-{}", hex_text(key)),
            Self::Run(run) => write!(out, "run-{}", hex_text(run)),
            Self::Latest => write!(out, "latest"),
            Self::Pack(pack) => write!(out, "pack-{}", hex_text(pack)),
            Self::Piece(blob, number) => write!(out, "blob-{}-{number}", hex_text(blob)),
            Self::Probe => write!(out, "probe"),
        }
    }
}

pub struct SigningKey([u8; 32]);

impl SigningKey {
    pub fn new(secret: &[u8]) -> Self {
        Self(blake3::derive_key("edgewise remote cache, signatures", secret))
    }

    /// It covers the name, so that no object can stand in for another.
    fn sign(&self, name: Name, digest: &Digest) -> blake3::Hash {
        blake3::keyed_hash(&self.0, &[digest, name.to_string().as_bytes()].concat())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defect {
    Damaged,
    NotSigned,
}

impl fmt::Display for Defect {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Damaged => "is damaged",
            Self::NotSigned => "is not signed with this EDGEWISE_REMOTE_KEY",
        })
    }
}

pub fn seal(name: Name, content: &[u8], key: Option<&SigningKey>) -> Vec<u8> {
    let body = lz4_flex::block::compress_prepend_size(content);
    let digest = hash(&body);
    let signature: Digest = key.map(|key| key.sign(name, &digest).into()).unwrap_or_default();
    [&MAGIC[..], &digest, &signature, &body].concat()
}

pub fn unseal(name: Name, object: &[u8], key: Option<&SigningKey>) -> Result<Vec<u8>, Defect> {
    let mut reader = Reader(object.strip_prefix(MAGIC).ok_or(Defect::Damaged)?);
    let digest: Digest = reader.array().ok_or(Defect::Damaged)?;
    let signature: Digest = reader.array().ok_or(Defect::Damaged)?;
    if hash(reader.0) != digest {
        return Err(Defect::Damaged);
    }
    // A `Hash` is compared in constant time.
    if name.is_signed() && key.is_some_and(|key| key.sign(name, &digest) != signature) {
        return Err(Defect::NotSigned);
    }
    let size = u32::from_le_bytes(reader.array().ok_or(Defect::Damaged)?);
    if u64::from(size) > name.largest() {
        return Err(Defect::Damaged);
    }
    lz4_flex::block::decompress(reader.0, size as usize).map_err(|_| Defect::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_object_opens_and_only_under_its_name_and_key() {
        let key = SigningKey::new(b"ours");
        let name = Name::Key([1; 32]);
        let object = seal(name, b"entries", Some(&key));
        assert_eq!(unseal(name, &object, Some(&key)).unwrap(), b"entries");
        assert_eq!(unseal(name, &object, None).unwrap(), b"entries");
        assert_eq!(unseal(name, &object, Some(&SigningKey::new(b"theirs"))), Err(Defect::NotSigned));
        assert_eq!(unseal(Name::Latest, &object, Some(&key)), Err(Defect::NotSigned));
        for place in 0..object.len() {
            let mut altered = object.clone();
            altered[place] ^= 1;
            assert!(unseal(name, &altered, Some(&key)).is_err());
            assert!(unseal(name, &object[..place], None).is_err());
        }
    }

    #[test]
    fn an_object_that_would_unpack_to_too_much_is_damaged() {
        let name = Name::Pack([1; 32]);
        let object = seal(name, &vec![0; name.largest() as usize + 1], None);
        assert_eq!(unseal(name, &object, None), Err(Defect::Damaged));
    }
}
