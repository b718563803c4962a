//! The files that hits would put back. A forecast writes nothing, and so sees them only here.

use std::collections::BTreeMap;
use std::sync::Mutex;

use edgewise_core::hash::Digest;

use crate::locked;
use crate::receipt::File;
use crate::system::Kind;
use crate::walk::{Found, Pattern};

/// By path. Nothing stands for a file that would be removed.
type Changes = BTreeMap<Vec<u8>, Option<(Kind, Digest)>>;

#[derive(Default)]
pub struct Overlay(Mutex<Changes>);

impl Overlay {
    pub fn replace<'a>(&self, found: &[Found], files: impl Iterator<Item = File<'a>>) {
        let mut changes = locked(&self.0);
        changes.extend(found.iter().map(|file| (file.path.clone(), None)));
        for file in files {
            match file.kind {
                // What a link leads to can only be seen on disk.
                Kind::Link => changes.remove(file.path),
                kind => changes.insert(file.path.into(), Some((kind, file.digest))),
            };
        }
    }

    pub fn replaces(&self, path: &[u8]) -> bool {
        locked(&self.0).contains_key(path)
    }

    pub fn matching(&self, input: &Pattern) -> Vec<(Vec<u8>, Kind, Digest)> {
        let changes = locked(&self.0);
        let candidates =
            changes.range(input.prefix().to_vec()..).take_while(|(path, _)| path.starts_with(input.prefix()));
        let is_taken = |path: &[u8], kind| {
            let is_shunned = path[input.prefix().len()..].split(|&byte| byte == b'/').any(|name| input.shuns(name));
            if kind == Kind::Folder { path == input.bytes() } else { input.matches(path) && !is_shunned }
        };
        let take = |(path, file): (&Vec<u8>, &Option<_>)| {
            file.filter(|&(kind, _)| is_taken(path, kind)).map(|(kind, digest)| (path.clone(), kind, digest))
        };
        candidates.filter_map(take).collect()
    }
}
