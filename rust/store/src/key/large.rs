//! Inputs with many files. The attempts that share one also share a walk of it, and do not each walk it twice.
//!
//! A walk from a moment ago may be outdated, so a hit never rests on one. A miss may, and so may the key of an attempt
//! that is observed in full: if each file that the attempt used is as the walk found it, then its result is the one
//! that belongs to that key. In any doubt the input is walked again, and the two walks are compared.

use std::sync::{Arc, Mutex, OnceLock};

use edgewise_core::paths::bytes::ancestors;
use edgewise_core::paths::{Input, Inputs};
use edgewise_core::table::Set;
use edgewise_process::trace::{self, Entry, Trace, Uses};

use super::Description;
use crate::host::Host;
use crate::locked;
use crate::system::{self, Kind, Stamp};
use crate::walk::Walk;

/// An input with fewer files is walked for each attempt.
pub(super) const LARGE_INPUT: usize = 256;
/// A walk is shared for this many times as long as it took, which bounds the share of a run's time that walks take.
const LIFE_FACTOR: i64 = 30;
/// In nanoseconds. An edit during a walk's life costs the result of an attempt that reads the file.
const LONGEST_LIFE: i64 = 10_000_000_000;
const MOST_SHARED: usize = 32;

/// One walk of a large input.
pub struct LargeInput {
    /// The same for all nodes that take in the same files.
    name: Vec<u8>,
    input: Inputs<'static>,
    /// Its stamps are sorted by path.
    pub(super) files: Description,
    identities: OnceLock<Set<u64>>,
    /// In nanoseconds since 1970.
    began: i64,
    expires: i64,
    /// A trace shows each use of its files under the walk's own paths, and each later change moves a stamp.
    is_traceable: bool,
}

impl LargeInput {
    pub(super) fn new(host: &Host, name: &[u8], input: Input, walk: &Walk, files: Description, began: i64) -> Self {
        let is_folder = |path: &[u8]| matches!(host.root.stat(path, false), Ok(Some(it)) if it.kind == Kind::Folder);
        let mut folders = ancestors(input.pattern.prefix()).chain(walk.folders.iter().map(|folder| &folder.0[..]));
        let is_traceable = walk.found.iter().all(|it| it.stat.kind.is_file() && it.stat.stamp.settles_in(began) <= 0)
            && folders.all(is_folder);
        let now = system::now();
        Self {
            name: name.into(),
            input: input.patterns().map(|pattern| pattern.clone().into_owned()).collect(),
            files,
            identities: OnceLock::new(),
            began,
            expires: now + (now - began).saturating_mul(LIFE_FACTOR).min(LONGEST_LIFE),
            is_traceable,
        }
    }

    /// Its part of a description. That refers to the stamps, and has no copy of them.
    pub(super) fn described(self: Arc<Self>) -> Description {
        let bytes = self.files.bytes.clone();
        let lists = self.files.lists.clone();
        Description { bytes, lists, large: vec![self], ..Description::default() }
    }

    pub fn stamps(&self) -> &[(Vec<u8>, Stamp)] {
        &self.files.stamps
    }

    pub fn stamp_of(&self, path: &[u8]) -> Option<Stamp> {
        let position = self.stamps().binary_search_by(|file| file.0[..].cmp(path)).ok()?;
        Some(self.stamps()[position].1)
    }

    pub fn has_identity(&self, identity: u64) -> bool {
        self.identities.get_or_init(|| self.stamps().iter().map(|file| file.1.identity).collect()).contains(&identity)
    }

    /// Whether an attempt has depended on nothing of this input but what the walk found.
    pub fn is_borne_out_by(&self, host: &Host, trace: &Trace) -> bool {
        // A server may have read any of the files for it.
        let shows_all = self.is_traceable && trace.is_complete() && !trace.uses_network;
        shows_all && trace.entries.iter().all(|entry| self.agrees_with(host, &entry))
    }

    fn agrees_with(&self, host: &Host, entry: &Entry) -> bool {
        let Some(path) = self.path_of(host, entry) else { return true };
        if entry.uses.has_changes() {
            return false;
        }
        let now = || host.root.stat(path, false).ok().flatten().map(|stat| stat.stamp);
        match (self.stamp_of(path), entry.before.map(|before| before.kind)) {
            // The time of change can't be put back, so the file has been the same all along.
            (Some(walked), Some(trace::Kind::File)) => now() == Some(walked),
            (None, Some(trace::Kind::Folder)) if entry.uses.contains(Uses::LISTED) => {
                now().is_some_and(|stamp| stamp.settles_in(self.began) <= 0)
            }
            (None, None | Some(trace::Kind::Folder)) => true,
            (None, Some(_)) => !self.input.takes(path),
            (Some(_), _) => false,
        }
    }

    /// An entry's path from the root, if the walk may have come by it.
    fn path_of<'e>(&self, host: &Host, entry: &'e Entry) -> Option<&'e [u8]> {
        let path = host.places().in_root(&entry.path)?;
        let is_folder = entry.before.is_some_and(|before| before.kind == trace::Kind::Folder);
        (self.input.takes(path) || is_folder && self.input.may_take_inside(path)).then_some(path)
    }
}

/// The walks that may stand in for new ones.
#[derive(Default)]
pub(crate) struct SharedWalks(Mutex<Vec<Arc<LargeInput>>>);

impl SharedWalks {
    pub fn current(&self) -> Vec<Arc<LargeInput>> {
        let mut shared = locked(&self.0);
        shared.retain(|walk| system::now() < walk.expires);
        shared.clone()
    }

    /// Each takes the place of any older walk of its input.
    pub fn add(&self, walks: &[Arc<LargeInput>]) {
        for walk in walks {
            let mut shared = locked(&self.0);
            shared.retain(|known| known.name != walk.name);
            if walk.is_traceable && shared.len() < MOST_SHARED {
                shared.push(walk.clone());
            }
        }
    }

    pub fn clear(&self) {
        locked(&self.0).clear();
    }

    pub fn forget_changed_by(&self, host: &Host, trace: &Trace) {
        for walk in self.current() {
            if trace.entries.with(Uses::CHANGES).any(|entry| walk.path_of(host, &entry).is_some()) {
                locked(&self.0).retain(|known| known.name != walk.name);
            }
        }
    }
}

/// The part of a description that one of some earlier walks gives for an input.
pub(super) fn find(walks: &[Arc<LargeInput>], name: &[u8]) -> Option<Description> {
    walks.iter().find(|walk| walk.name == name).cloned().map(LargeInput::described)
}
