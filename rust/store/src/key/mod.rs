//! All that a node is declared to depend on, as a description: a list of parts.
//!
//! The key is the hash of that list, and an explanation is the difference between two of them. So
//! the two can't disagree.

pub mod changes;
mod inputs;
mod large;
pub mod lists;
mod machine;
mod overlay;
mod parts;
mod programs;
mod remote;
mod scan;
mod shims;
mod variables;

use std::sync::Arc;

use edgewise_core::hash::Digest;
use edgewise_core::table::Map;

pub use self::large::LargeInput;
pub(crate) use self::large::SharedWalks;
use self::lists::Chunk;
pub(crate) use self::overlay::Overlay;
pub use self::parts::{Part, Topic, parts};
pub(crate) use self::programs::installed_files;
pub(crate) use self::remote::RemoteHost;
pub use self::remote::{Answer, Question, RemoteHosts};
pub use self::scan::Scan;
pub(crate) use self::scan::Subject;
pub use self::variables::Variables;
use crate::system::Stamp;

/// The hash is keyed, so that no blob's digest is ever a key.
pub fn key(description: &[u8]) -> Digest {
    blake3::keyed_hash(b"edgewise cache key, format no. 2", description).into()
}

#[derive(Clone, Default)]
pub struct Description {
    pub bytes: Vec<u8>,
    /// The chunks of each long list that `bytes` names.
    pub lists: Vec<Arc<[Chunk]>>,
    /// The input globs that match nothing.
    pub unmatched: Vec<String>,
    /// It has inputs, and none of them matches anything.
    pub matches_nothing: bool,
    /// Only a [`Scan::with_stamps`] fills these two. They show an edit even if that was undone.
    pub stamps: Vec<(Vec<u8>, Stamp)>,
    pub folders: Vec<WholeFolder>,
    /// These have their own stamps and folders.
    pub large: Vec<Arc<LargeInput>>,
}

/// A folder in which any file would be an input. If its stamp changes and its size does not, a file came and went.
#[derive(Clone)]
pub struct WholeFolder {
    pub path: Vec<u8>,
    pub stamp: Stamp,
    pub entries: usize,
}

impl Description {
    #[inline]
    pub fn add(&mut self, topic: Topic, name: &[u8], value: &[u8]) {
        Part { topic, name, value }.write(&mut self.bytes);
    }

    pub(crate) fn append(&mut self, other: &Description) {
        self.bytes.extend_from_slice(&other.bytes);
        self.lists.extend_from_slice(&other.lists);
        self.stamps.extend_from_slice(&other.stamps);
        self.folders.extend_from_slice(&other.folders);
        self.large.extend_from_slice(&other.large);
    }

    /// Itself and its large inputs, each beside the like of another description. A walk that both have is left out.
    pub(crate) fn beside<'d>(&'d self, other: &'d Self) -> impl Iterator<Item = (&'d Self, &'d Self)> {
        let large = self.large.iter().zip(&other.large).filter(|(own, other)| !Arc::ptr_eq(own, other));
        [(self, other)].into_iter().chain(large.map(|(own, other)| (&own.files, &other.files)))
    }

    /// Makes a list of the parts from `start` on, if they are many.
    pub(crate) fn fold(&mut self, start: usize) {
        let chunks = lists::fold(&mut self.bytes, start);
        if !chunks.is_empty() {
            self.lists.push(chunks.into());
        }
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Chunk> {
        self.lists.iter().flat_map(|list| list.iter())
    }

    /// Its parts, with those of each list in the list's place. Chunks for which `skips` holds are left out.
    pub fn expanded(&self, skips: impl Fn(&Digest) -> bool) -> Vec<u8> {
        let chunks: Map<&Digest, &[u8]> = self.chunks().map(|chunk| (&chunk.digest, &chunk.parts[..])).collect();
        let add_chunk = |digest: &Digest, out: &mut Vec<u8>| {
            if !skips(digest) {
                out.extend_from_slice(chunks[digest]);
            }
            Ok(())
        };
        lists::expand(&self.bytes, add_chunk).expect("all its chunks are in memory")
    }
}
