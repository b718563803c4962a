//! Turns the system's file events into changes.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use edgewise_core::paths::bytes::{ancestors, name};
use edgewise_core::table::Set;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::{Change, ChangeKind, Interests};
use crate::locked;
use crate::system::{bytes, os_path};
use crate::walk::{is_cache_folder, join};

/// A save is over once no event has come for this long. Endless events are cut off after [`LONGEST_BURST`].
const QUIET: Duration = Duration::from_millis(8);
const LONGEST_BURST: Duration = Duration::from_millis(200);
/// A lock that git has left behind must not end all watching.
const LONGEST_CHECKOUT: Duration = Duration::from_secs(3);
/// On Linux each folder takes a watch of its own, so those that don't matter get none.
const WATCHES_EACH_FOLDER: bool = cfg!(not(any(target_os = "macos", windows)));

/// `None` ends the waiting.
type Message = Option<notify::Result<Event>>;

pub struct Watcher {
    root: PathBuf,
    sender: Sender<Message>,
    receiver: Mutex<Receiver<Message>>,
    /// The paths of the events that have not been taken. An empty one says that events were lost.
    pending: Mutex<BTreeSet<Vec<u8>>>,
    tree: Mutex<Tree>,
}

/// What is known to be in the root.
struct Tree {
    root: PathBuf,
    events: RecommendedWatcher,
    entries: BTreeSet<Vec<u8>>,
    watched: Set<Vec<u8>>,
    ignores: Search,
}

fn failure(error: notify::Error) -> io::Error {
    match error.kind {
        ErrorKind::MaxFilesWatch => {
            io::Error::other("there are too many folders to watch; raise `fs.inotify.max_user_watches`")
        }
        _ => io::Error::other(format!("files can't be watched: {error}")),
    }
}

/// The swap files, backups and lock files of Vim, Emacs and JetBrains' editors.
fn is_editors_own(name: &[u8]) -> bool {
    let is_swap = matches!(name, [b'.', .., b'.', b's', b'w', _]);
    let is_auto_save = matches!(name, [b'#', .., b'#']) || name.starts_with(b".#");
    is_swap
        || is_auto_save
        || name.ends_with(b"~")
        || name.ends_with(b"___jb_tmp___")
        || name.ends_with(b"___jb_old___")
}

impl Watcher {
    /// It watches nothing until [`Watcher::cover`].
    pub fn new(root: &Path) -> io::Result<Self> {
        let root = fs::canonicalize(root)?;
        let (sender, receiver) = mpsc::channel();
        let forward = sender.clone();
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut events =
            RecommendedWatcher::new(move |event| drop(forward.send(Some(event))), config).map_err(failure)?;
        if !WATCHES_EACH_FOLDER {
            events.watch(&root, RecursiveMode::Recursive).map_err(failure)?;
        }
        let tree = Tree {
            root: root.clone(),
            events,
            entries: BTreeSet::new(),
            watched: Set::default(),
            ignores: Search::default(),
        };
        Ok(Self { root, sender, receiver: Mutex::new(receiver), pending: Mutex::default(), tree: Mutex::new(tree) })
    }

    /// Walks the root, and watches each folder that may matter.
    pub fn cover(&self, interests: &Interests) -> io::Result<()> {
        let tree = &mut *locked(&self.tree);
        tree.ignores = Search::default();
        tree.enter(Vec::new(), interests, &mut |_| {})
    }

    /// Also watches the folders in which nodes have used files.
    pub fn cover_uses(&self, interests: &Interests) -> io::Result<()> {
        let tree = &mut *locked(&self.tree);
        for folder in interests.used_folders() {
            if !tree.watched.contains(folder) {
                let entries = tree.watch(folder)?;
                tree.entries.extend(entries.into_iter().map(|entry| entry.0));
            }
        }
        Ok(())
    }

    /// Sleeps until there are events, and until they have settled. Returns false after [`Watcher::stop`].
    pub fn wait(&self) -> bool {
        let receiver = locked(&self.receiver);
        let mut message = receiver.recv().ok();
        let began = Instant::now();
        let mut paths = Vec::new();
        loop {
            match message.as_ref() {
                Some(None) => return false,
                Some(Some(Ok(event))) if !event.need_rescan() => {
                    let inside = event.paths.iter().filter_map(|path| path.strip_prefix(&self.root).ok());
                    paths.extend(inside.map(|path| bytes(path).to_vec()).filter(|path| !path.is_empty()));
                }
                Some(Some(_)) => paths.push(Vec::new()),
                None => {}
            }
            let is_settled = message.is_none() || began.elapsed() > LONGEST_BURST;
            if is_settled && (began.elapsed() > LONGEST_CHECKOUT || !self.is_checking_out()) {
                locked(&self.pending).extend(paths);
                return true;
            }
            message = receiver.recv_timeout(QUIET).ok();
        }
    }

    fn is_checking_out(&self) -> bool {
        self.root.ancestors().any(|folder| folder.join(".git/index.lock").exists())
    }

    pub fn stop(&self) {
        let _ = self.sender.send(None);
    }

    /// What has changed since the last call. A file that came and went meanwhile has not.
    pub fn take(&self, interests: &Interests) -> io::Result<Vec<Change>> {
        let mut pending = std::mem::take(&mut *locked(&self.pending));
        let tree = &mut *locked(&self.tree);
        let mut found = Vec::new();
        if pending.remove(&Vec::new()) {
            pending.extend(tree.entries.iter().cloned());
            tree.enter(Vec::new(), interests, &mut |path| found.push((path.to_vec(), ChangeKind::Added)))?;
        }
        for path in pending.into_iter().filter(|path| !is_editors_own(name(path))) {
            let kind = tree.root.join(os_path(&path)).symlink_metadata().ok().map(|it| it.file_type());
            let is_folder = kind.is_some_and(|kind| kind.is_dir());
            // A folder may have been replaced whole, which ends its watch.
            if tree.watched.contains(&path) {
                tree.forget_inside(&path, &mut found);
            }
            let was_known =
                if kind.is_some() { !tree.entries.insert(path.clone()) } else { tree.entries.remove(&path) };
            if is_folder && tree.wants(&path, interests) {
                tree.enter(path.clone(), interests, &mut |path| found.push((path.to_vec(), ChangeKind::Added)))?;
            }
            match (was_known, kind.is_some()) {
                (true, true) if !is_folder => found.push((path, ChangeKind::Edited)),
                (false, true) => found.push((path, ChangeKind::Added)),
                (true, false) => found.push((path, ChangeKind::Removed)),
                _ => {}
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        let change = |same: &[(Vec<u8>, ChangeKind)]| {
            let (path, first) = same[0].clone();
            let is_back = first == ChangeKind::Removed && same.len() > 1 && tree.entries.contains(&path);
            let is_ignored = tree.is_ignored(&path, tree.root.join(os_path(&path)).is_dir());
            Change { path, kind: if is_back { ChangeKind::Edited } else { first }, is_ignored }
        };
        Ok(found.chunk_by(|a, b| a.0 == b.0).map(change).collect())
    }
}

impl Tree {
    fn is_ignored(&self, path: &[u8], is_folder: bool) -> bool {
        let matches = |path: &[u8], is_folder| {
            let found = self.ignores.pattern_matching_relative_path(path.into(), Some(is_folder), Case::Sensitive);
            found.is_some_and(|found| !found.pattern.is_negative())
        };
        ancestors(path).any(|folder| !folder.is_empty() && matches(folder, true)) || matches(path, is_folder)
    }

    fn wants(&self, folder: &[u8], interests: &Interests) -> bool {
        let has_entry = |name: &[u8]| self.root.join(os_path(&join(folder, name))).exists();
        let is_left_out = self.is_ignored(folder, true) || has_entry(b"pyvenv.cfg") || is_cache_folder(has_entry);
        interests.wants_folder(folder, is_left_out)
    }

    /// Returns the folder's entries, each with whether it is a folder. They are listed after the watch has begun.
    fn watch(&mut self, folder: &[u8]) -> io::Result<Vec<(Vec<u8>, bool)>> {
        let place = if folder.is_empty() { self.root.clone() } else { self.root.join(os_path(folder)) };
        if WATCHES_EACH_FOLDER {
            match self.events.watch(&place, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) || folder.is_empty() => {
                    return Err(failure(error));
                }
                // It has gone again, or may not be read.
                Err(_) => return Ok(Vec::new()),
                Ok(()) => {}
            }
        }
        self.watched.insert(folder.into());
        let entries = fs::read_dir(place).into_iter().flatten().flatten();
        Ok(entries
            .map(|it| (join(folder, bytes(&it.file_name())), it.file_type().is_ok_and(|kind| kind.is_dir())))
            .collect())
    }

    /// Watches a folder and those in it that may matter, and tells of each entry that is new.
    fn enter(&mut self, start: Vec<u8>, interests: &Interests, tell: &mut dyn FnMut(&[u8])) -> io::Result<()> {
        let mut folders = vec![start];
        while let Some(folder) = folders.pop() {
            let entries = self.watch(&folder)?;
            let ignore_file = os_path(&join(&folder, b".gitignore")).to_path_buf();
            if let Ok(text) = fs::read(self.root.join(&ignore_file)) {
                _ = self.ignores.add_patterns_buffer(&text, ignore_file, Some(Path::new("")), Default::default());
            }
            for (path, is_folder) in entries {
                if self.entries.insert(path.clone()) && !is_editors_own(name(&path)) {
                    tell(&path);
                }
                if is_folder && self.wants(&path, interests) {
                    folders.push(path);
                }
            }
        }
        Ok(())
    }

    fn forget_inside(&mut self, folder: &[u8], found: &mut Vec<(Vec<u8>, ChangeKind)>) {
        let start = [folder, b"/"].concat();
        let inside: Vec<Vec<u8>> =
            self.entries.range(start.clone()..).take_while(|path| path.starts_with(&start)).cloned().collect();
        for path in inside.iter().map(Vec::as_slice).chain([folder]) {
            if self.watched.remove(path) && WATCHES_EACH_FOLDER {
                _ = self.events.unwatch(&self.root.join(os_path(path)));
            }
        }
        for path in inside {
            self.entries.remove(&path);
            found.push((path, ChangeKind::Removed));
        }
    }
}
