//! The values of nodes. To the cache a value is bytes, and a large one is not read until somebody wants it.

use std::fs;
use std::io;
use std::path::PathBuf;

use edgewise_core::NodeId;
use edgewise_core::hash::{self, Digest, hex_text};

use super::Run;
use crate::outputs::Collector;
use crate::state::STATE_FOLDER;
use crate::store::{Blobs, Role};

/// In the state folder. It has an empty file for the digest of each value that could not be loaded.
pub const UNLOADABLE_FOLDER: &str = "unloadable";

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Vec<u8>),
    /// An attempt's is moved into the store. The store's must be checked against its digest by whoever reads it.
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub digest: Digest,
    pub content: Content,
}

impl Value {
    /// The collector learns whether it holds the root's path.
    pub(super) fn new(content: Content, collector: &Collector) -> io::Result<Self> {
        let digest = match &content {
            Content::Bytes(bytes) => collector.search(&mut &bytes[..], bytes.len() as u64)?,
            Content::File(path) => collector.search(&mut fs::File::open(path)?, u64::MAX)?,
        };
        Ok(Self { digest, content })
    }
}

impl Run {
    /// The value of a node that was looked up or has run.
    pub fn value(&self, node: NodeId) -> Option<Value> {
        self.progress(node).details.as_ref()?.value.clone()
    }

    /// The nodes that have a [`Run::value`].
    pub fn valued(&self) -> Vec<NodeId> {
        let has_value = |&node: &NodeId| self.progress(node).details.as_ref().is_some_and(|it| it.value.is_some());
        self.nodes().all().filter(has_value).collect()
    }

    fn unloadable_folder(&self) -> PathBuf {
        self.host.root.path.join(STATE_FOLDER).join(UNLOADABLE_FOLDER)
    }

    fn is_unloadable(&self, digest: &Digest) -> bool {
        let list = || {
            let entries = fs::read_dir(self.unloadable_folder()).into_iter().flatten().flatten();
            entries.filter_map(|entry| hash::from_hex(entry.file_name().to_str()?)).collect()
        };
        self.unloadable.get_or_init(list).contains(digest)
    }

    /// The value of a hit.
    pub(super) fn stored_value(&self, digest: Digest) -> io::Result<Value> {
        if self.is_unloadable(&digest) {
            return Err(io::Error::other("could not be loaded"));
        }
        let content = match self.store().file(&digest) {
            Some(path) => Content::File(path),
            None => Content::Bytes(self.store().read(&digest)?),
        };
        Ok(Value { digest, content })
    }

    /// Puts an attempt's value into the store. A large one then lies only there.
    pub(super) fn store_value(&self, value: &mut Value) -> io::Result<()> {
        match &value.content {
            Content::Bytes(bytes) => drop(self.store().put(Role::Blob, bytes)?),
            Content::File(path) => self.store().move_in(path, &value.digest)?,
        }
        if let Some(path) = self.store().file(&value.digest) {
            value.content = Content::File(path);
        }
        if self.is_unloadable(&value.digest) {
            let _ = fs::remove_file(self.unloadable_folder().join(hex_text(&value.digest)));
        }
        Ok(())
    }
}
