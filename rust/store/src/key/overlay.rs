//! The files that hits would put back. A forecast writes nothing, and so sees them only here.

use std::collections::BTreeMap;
use std::sync::Mutex;

use edgewise_core::hash::Digest;

use crate::locked;
use crate::receipt::File;
use crate::system::Kind;
use crate::walk::Found;

/// What would be at a path. Nothing stands for a file that would be removed.
pub type Foreseen = Option<(Kind, Digest)>;

#[derive(Default)]
pub struct Overlay(Mutex<State>);

#[derive(Default)]
struct State {
    files: BTreeMap<Vec<u8>, Foreseen>,
    /// Counts the changes.
    version: u64,
}

impl Overlay {
    pub fn replace<'a>(&self, found: impl Iterator<Item = &'a Found>, files: impl Iterator<Item = File<'a>>) {
        let mut state = locked(&self.0);
        state.version += 1;
        state.files.extend(found.map(|file| (file.path.clone(), None)));
        for file in files {
            match file.kind {
                // What a link leads to can only be seen on disk.
                Kind::Link => state.files.remove(file.path),
                kind => state.files.insert(file.path.into(), Some((kind, file.digest))),
            };
        }
    }

    /// From now on the disk is right about these files.
    pub fn forget<'a>(&self, files: impl Iterator<Item = File<'a>>) {
        let mut state = locked(&self.0);
        state.version += 1;
        for file in files {
            state.files.remove(file.path);
        }
    }

    /// Nothing if the disk is right about the path.
    pub fn get(&self, path: &[u8]) -> Option<Foreseen> {
        locked(&self.0).files.get(path).copied()
    }

    /// A number that changes whenever a path with this start may have. It is 0 while there is none.
    pub fn version(&self, start: &[u8]) -> u64 {
        let state = locked(&self.0);
        let has_any = state.files.range(start.to_vec()..).next().is_some_and(|(path, _)| path.starts_with(start));
        if has_any { state.version } else { 0 }
    }

    /// The files whose paths have this start, sorted.
    pub fn files(&self, start: &[u8]) -> Vec<(Vec<u8>, Kind, Digest)> {
        let state = locked(&self.0);
        let mut found = Vec::new();
        for (path, file) in state.files.range(start.to_vec()..).take_while(|(path, _)| path.starts_with(start)) {
            if let Some((kind, digest)) = file.filter(|file| file.0.is_file()) {
                found.push((path.clone(), kind, digest));
            }
        }
        found
    }
}
