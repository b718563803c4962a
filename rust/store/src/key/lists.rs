//! A long list of parts is stored once, in chunks, however many receipts have it.
//!
//! Where a chunk ends depends only on the name of its last part. So two lists that differ in a few
//! files, such as one folder before and after an edit, share all their other chunks.

use std::io;
use std::sync::Arc;

use edgewise_core::hash::Digest;

use super::parts::{Part, Topic, parts};
use crate::store::Blobs;

/// A list of up to this many parts stays where it is.
pub const LONGEST_INLINE: usize = 16;
/// A chunk has this many parts on average, and so mostly fits the store's pack.
const PARTS_PER_CHUNK: u64 = 96;

#[derive(Clone, Debug)]
pub struct Chunk {
    pub digest: Digest,
    pub parts: Arc<[u8]>,
}

/// This is FNV-1a. It decides what is stored, so it must never change.
fn ends_chunk(name: &[u8]) -> bool {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    (name.iter().fold(0xcbf2_9ce4_8422_2325, mix) >> 16).is_multiple_of(PARTS_PER_CHUNK)
}

/// If the parts from `start` on are many, replaces them with one that names their chunks, and returns those.
pub fn fold(bytes: &mut Vec<u8>, start: usize) -> Vec<Chunk> {
    if parts(&bytes[start..]).nth(LONGEST_INLINE).is_none() { Vec::new() } else { fold_always(bytes, start) }
}

/// As [`fold`], for a list that many receipts share, however short it is.
pub fn fold_always(bytes: &mut Vec<u8>, start: usize) -> Vec<Chunk> {
    let list = bytes.split_off(start);
    Chunker::from_iter(parts(&list)).finish(bytes)
}

/// Cuts a list into chunks while it is made.
#[derive(Default)]
pub struct Chunker {
    chunks: Vec<Chunk>,
    open: Vec<u8>,
}

impl Chunker {
    pub fn push(&mut self, part: Part) {
        part.write(&mut self.open);
        if ends_chunk(part.name) {
            self.end_chunk();
        }
    }

    fn end_chunk(&mut self) {
        self.chunks.push(Chunk { digest: blake3::hash(&self.open).into(), parts: self.open[..].into() });
        self.open.clear();
    }

    /// Writes the part that names the chunks, if there are any, and returns them.
    pub fn finish(mut self, out: &mut Vec<u8>) -> Vec<Chunk> {
        if !self.open.is_empty() {
            self.end_chunk();
        }
        if !self.chunks.is_empty() {
            let digests: Vec<Digest> = self.chunks.iter().map(|chunk| chunk.digest).collect();
            Part { topic: Topic::List, name: b"", value: digests.as_flattened() }.write(out);
        }
        self.chunks
    }
}

impl<'p> FromIterator<Part<'p>> for Chunker {
    fn from_iter<I: IntoIterator<Item = Part<'p>>>(parts: I) -> Self {
        let mut chunker = Self::default();
        parts.into_iter().for_each(|part| chunker.push(part));
        chunker
    }
}

pub fn chunk_digests(bytes: &[u8]) -> impl Iterator<Item = Digest> + Clone {
    parts(bytes).filter(|part| part.topic == Topic::List).flat_map(|part| part.value.as_chunks().0).copied()
}

/// The parts, with each list replaced by what `chunk` adds for its chunks.
pub fn expand(bytes: &[u8], mut chunk: impl FnMut(&Digest, &mut Vec<u8>) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let mut expanded = Vec::with_capacity(bytes.len());
    for part in parts(bytes) {
        if part.topic != Topic::List {
            part.write(&mut expanded);
            continue;
        }
        for digest in part.value.as_chunks().0 {
            chunk(digest, &mut expanded)?;
        }
    }
    Ok(expanded)
}

pub fn expand_from(bytes: &[u8], blobs: &dyn Blobs) -> io::Result<Vec<u8>> {
    expand(bytes, |digest, out| blobs.copy(digest, out))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(without: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for number in (0..5000).filter(|&number| number != without) {
            Part { topic: Topic::Input, name: format!("src/{number}.py").as_bytes(), value: b"1" }.write(&mut bytes);
        }
        bytes
    }

    #[test]
    fn lists_that_differ_in_one_file_share_the_other_chunks() {
        let mut first = list(0);
        let chunks = fold(&mut first, 0);
        let others = fold(&mut list(2500), 0);
        let is_new = |other: &&Chunk| chunks.iter().all(|chunk| chunk.digest != other.digest);
        assert!(chunks.len() > 25 && others.iter().filter(is_new).count() <= 2);

        let find = |digest: &Digest, out: &mut Vec<u8>| {
            out.extend_from_slice(&chunks.iter().find(|chunk| chunk.digest == *digest).unwrap().parts);
            Ok(())
        };
        assert_eq!(expand(&first, find).unwrap(), list(0));
    }
}
