//! A trace's entries while it grows.

use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::trace::{Entry, Kind, Stat, Uses};

#[derive(Clone, Default)]
pub struct Entries {
    list: Vec<Entry>,
    /// Positions in `list`, by path. So each path is stored once.
    index: HashTable<u32>,
    hasher: RandomState,
}

impl Entries {
    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.position(path).map(|position| &self.list[position])
    }

    /// Notes a use of a path, at which `now` is what there is.
    pub fn note(&mut self, path: &[u8], now: Option<Stat>, mut uses: Uses) -> &mut Entry {
        let position = self.position(path).unwrap_or_else(|| self.add(path, now));
        let entry = &mut self.list[position];
        if !Uses::EXAMINED.contains(entry.uses) {
            uses.remove(Uses::REPLACED);
        }
        // A call is noted before it happens. If the old content is still there, the call that was to replace it failed.
        let takes_content = uses.intersects(Uses::READ | Uses::EXECUTED | Uses::LISTED | Uses::FOLLOWED);
        if takes_content && entry.before.zip(now).is_some_and(|(before, now)| is_same(before, now)) {
            entry.uses.remove(Uses::REPLACED);
        }
        entry.uses |= uses;
        entry
    }

    pub fn finish(mut self) -> Vec<Entry> {
        self.list.retain(|entry| !entry.path.starts_with("/dev") || entry.path.starts_with("/dev/shm"));
        self.list
    }

    fn position(&self, path: &[u8]) -> Option<usize> {
        let found = self.index.find(self.hasher.hash_one(path), |&position| path_at(&self.list, position) == path);
        found.map(|&position| position as usize)
    }

    fn add(&mut self, path: &[u8], before: Option<Stat>) -> usize {
        let position = self.list.len();
        self.list.push(Entry { path: OsStr::from_bytes(path).into(), uses: Uses::empty(), before, names: None });
        let hash_at = |&position: &u32| self.hasher.hash_one(path_at(&self.list, position));
        self.index.insert_unique(self.hasher.hash_one(path), position as u32, hash_at);
        position
    }
}

fn path_at(list: &[Entry], position: u32) -> &[u8] {
    list[position as usize].path.as_os_str().as_bytes()
}

fn is_same(before: Stat, now: Stat) -> bool {
    match (before.kind, now.kind) {
        (Kind::Folder, Kind::Folder) => before.inode == now.inode,
        _ => before == now,
    }
}
