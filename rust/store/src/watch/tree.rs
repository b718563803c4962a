//! What is known to be in the watched folders, and so what an event means.
//!
//! A path is from the root. It is absolute where a link has led outside.

use std::collections::BTreeSet;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};

use edgewise_core::paths::bytes::{ancestors, name};
use edgewise_core::table::Set;
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use notify::{ErrorKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::links::{Links, is_outside, target_of};
use super::{Change, ChangeKind, Interests};
use crate::system::{bytes, os_path};
use crate::walk::{is_cache_folder, join};

/// On Linux each folder takes a watch of its own, so those that don't matter get none.
const WATCHES_EACH_FOLDER: bool = cfg!(not(any(target_os = "macos", windows)));

type Found = Vec<(Vec<u8>, ChangeKind)>;

pub(super) struct Tree {
    root: PathBuf,
    events: RecommendedWatcher,
    entries: BTreeSet<Vec<u8>>,
    watched: Set<Vec<u8>>,
    ignores: Search,
    links: Links,
}

pub(super) fn failure(error: notify::Error) -> io::Error {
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

impl Tree {
    pub fn new(root: PathBuf, mut events: RecommendedWatcher) -> io::Result<Self> {
        if !WATCHES_EACH_FOLDER {
            events.watch(&root, RecursiveMode::Recursive).map_err(failure)?;
        }
        Ok(Self {
            root,
            events,
            entries: BTreeSet::new(),
            watched: Set::default(),
            ignores: Search::default(),
            links: Links::default(),
        })
    }

    pub fn cover(&mut self, interests: &Interests) -> io::Result<()> {
        self.ignores = Search::default();
        self.links = Links::default();
        self.enter(Vec::new(), interests, &mut Vec::new())
    }

    /// Watches a folder, and none of those in it.
    pub fn cover_folder(&mut self, folder: &[u8]) -> io::Result<()> {
        if !self.watched.contains(folder) {
            let entries = self.watch(folder)?;
            self.entries.extend(entries.into_iter().map(|entry| entry.0));
        }
        Ok(())
    }

    /// `paths` are those that had events. An empty one says that events were lost.
    pub fn changes(&mut self, mut paths: BTreeSet<Vec<u8>>, interests: &Interests) -> io::Result<Vec<Change>> {
        let mut found = Vec::new();
        if paths.remove(&Vec::new()) {
            paths.extend(self.entries.iter().cloned());
            self.enter(Vec::new(), interests, &mut found)?;
        }
        for path in paths.into_iter().filter(|path| !is_editors_own(name(path))) {
            self.look_again(path, interests, &mut found)?;
        }
        let mut aliases = Vec::new();
        for (path, kind) in found.iter().filter(|(path, _)| !interests.is_output(path)) {
            aliases.extend(self.links.aliases(path).into_iter().map(|alias| (alias, *kind)));
        }
        found.append(&mut aliases);
        found.retain(|(path, _)| !is_outside(path));
        found.sort_by(|a, b| a.0.cmp(&b.0));
        let change = |same: &[(Vec<u8>, ChangeKind)]| {
            let (path, first) = same[0].clone();
            let is_back = first == ChangeKind::Removed && same.len() > 1 && self.kind_of(&path).is_some();
            let is_ignored = self.is_ignored(&path, self.place(&path).is_dir());
            Change { path, kind: if is_back { ChangeKind::Edited } else { first }, is_ignored }
        };
        Ok(found.chunk_by(|a, b| a.0 == b.0).map(change).collect())
    }

    fn look_again(&mut self, path: Vec<u8>, interests: &Interests, found: &mut Found) -> io::Result<()> {
        let kind = self.kind_of(&path);
        self.tell_linked(&path, ChangeKind::Removed, found);
        self.links.inside(&path).iter().for_each(|(link, _)| self.links.remove(link));
        // A folder may have been replaced whole, which ends its watch.
        if self.watched.contains(&path) {
            self.forget_inside(&path, found);
        }
        let was_known = if kind.is_some() { !self.entries.insert(path.clone()) } else { self.entries.remove(&path) };
        if let Some(kind) = kind
            && let Some(folder) = self.folder_at(&path, kind, interests)?
        {
            self.enter(folder, interests, found)?;
        }
        self.tell_linked(&path, ChangeKind::Added, found);
        match (was_known, kind) {
            (true, Some(kind)) if !kind.is_dir() => found.push((path, ChangeKind::Edited)),
            (false, Some(_)) => found.push((path, ChangeKind::Added)),
            (true, None) => found.push((path, ChangeKind::Removed)),
            _ => {}
        }
        Ok(())
    }

    /// What lies behind the links at or inside a path comes and goes with them.
    fn tell_linked(&self, path: &[u8], kind: ChangeKind, found: &mut Found) {
        for (link, target) in self.links.inside(path) {
            found.extend(self.inside(&target).map(|inner| ([&link, &inner[target.len()..]].concat(), kind)));
        }
    }

    fn place(&self, path: &[u8]) -> PathBuf {
        if path.is_empty() { self.root.clone() } else { self.root.join(os_path(path)) }
    }

    fn kind_of(&self, path: &[u8]) -> Option<FileType> {
        Some(self.place(path).symlink_metadata().ok()?.file_type())
    }

    fn inside(&self, folder: &[u8]) -> impl Iterator<Item = &Vec<u8>> {
        let start = [folder, b"/"].concat();
        self.entries.range(start.clone()..).take_while(move |path| path.starts_with(&start))
    }

    fn is_ignored(&self, path: &[u8], is_folder: bool) -> bool {
        let matches = |path: &[u8], is_folder| {
            let found = self.ignores.pattern_matching_relative_path(path.into(), Some(is_folder), Case::Sensitive);
            found.is_some_and(|found| !found.pattern.is_negative())
        };
        ancestors(path).any(|folder| !folder.is_empty() && matches(folder, true)) || matches(path, is_folder)
    }

    fn wants_folder(&self, folder: &[u8], interests: &Interests) -> bool {
        let has_entry = |name: &[u8]| self.place(&join(folder, name)).exists();
        let is_left_out = || self.is_ignored(folder, true) || has_entry(b"pyvenv.cfg") || is_cache_folder(has_entry);
        !is_outside(folder) && interests.wants_folder(folder, is_left_out())
            || self.links.aliases(folder).iter().any(|alias| interests.has_inputs_inside(alias))
    }

    /// A link may lead to a very large folder, so only inputs are followed into one.
    fn wants_link(&self, link: &[u8], interests: &Interests) -> bool {
        let is_to_folder = self.place(link).is_dir();
        let mut names = self.links.aliases(link);
        names.extend((!is_outside(link)).then(|| link.into()));
        names.iter().any(|name| {
            !is_to_folder && interests.wants_link(name, self.is_ignored(name, false))
                || interests.has_inputs_inside(name)
        })
    }

    /// The folder to enter for an entry: itself, or the one behind it if it is a link. Links are noted on the way.
    fn folder_at(&mut self, path: &[u8], kind: FileType, interests: &Interests) -> io::Result<Option<Vec<u8>>> {
        if !kind.is_symlink() {
            return Ok((kind.is_dir() && self.wants_folder(path, interests)).then(|| path.into()));
        }
        let target = target_of(&self.root, path).filter(|_| self.wants_link(path, interests));
        let Some(target) = target.filter(|target| !interests.is_output(target) && self.links.add(path, target)) else {
            return Ok(None);
        };
        // That is where it shows if the target is replaced or made.
        self.cover_folder(os_path(&target).parent().map_or(&[], bytes))?;
        self.kind_of(&target).map_or(Ok(None), |kind| self.folder_at(&target, kind, interests))
    }

    /// Returns the folder's entries. They are listed after the watch has begun.
    fn watch(&mut self, folder: &[u8]) -> io::Result<Vec<(Vec<u8>, FileType)>> {
        let place = self.place(folder);
        if WATCHES_EACH_FOLDER || is_outside(folder) {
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
        Ok(entries.filter_map(|it| Some((join(folder, bytes(&it.file_name())), it.file_type().ok()?))).collect())
    }

    /// Watches a folder and those in it that may matter, and tells of each entry that is new.
    fn enter(&mut self, start: Vec<u8>, interests: &Interests, found: &mut Found) -> io::Result<()> {
        let mut folders = vec![start];
        while let Some(folder) = folders.pop() {
            let entries = self.watch(&folder)?;
            let ignore_file = os_path(&join(&folder, b".gitignore")).to_path_buf();
            if !is_outside(&folder)
                && let Ok(text) = fs::read(self.root.join(&ignore_file))
            {
                _ = self.ignores.add_patterns_buffer(&text, ignore_file, Some(Path::new("")), Default::default());
            }
            for (path, kind) in entries {
                if self.entries.insert(path.clone()) && !is_editors_own(name(&path)) {
                    found.push((path.clone(), ChangeKind::Added));
                }
                folders.extend(self.folder_at(&path, kind, interests)?);
            }
        }
        Ok(())
    }

    fn forget_inside(&mut self, folder: &[u8], found: &mut Found) {
        let inside: Vec<Vec<u8>> = self.inside(folder).cloned().collect();
        for path in inside.iter().map(Vec::as_slice).chain([folder]) {
            if self.watched.remove(path) && (WATCHES_EACH_FOLDER || is_outside(path)) {
                _ = self.events.unwatch(&self.place(path));
            }
        }
        for path in inside {
            self.entries.remove(&path);
            found.push((path, ChangeKind::Removed));
        }
    }
}
