//! Finds the files that declared paths and globs stand for.

use std::borrow::Cow;
use std::fs;
use std::io;

use edgewise_core::definition::Definition;
use edgewise_core::paths::{self, SHUNNED};
use edgewise_core::schema::Field;

use crate::spread::spread;
use crate::system::{Kind, Root, Stat, about, bytes, is_absent};

#[derive(Clone, Debug)]
pub struct Found {
    pub path: Vec<u8>,
    pub stat: Stat,
}

/// A clean path or glob.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern<'a> {
    pub text: Cow<'a, str>,
    pub is_glob: bool,
    pub excludes: bool,
}

/// The patterns under one of a node's keys.
pub fn patterns(definition: Definition<'_>, field: Field) -> Vec<Pattern<'_>> {
    fn clean(text: &str) -> Cow<'_, str> {
        paths::clean(text.strip_prefix('!').unwrap_or(text)).unwrap_or_default()
    }
    let pattern = |written| {
        let (excludes, text) = match written {
            Cow::Borrowed(written) => (str::starts_with(written, '!'), clean(written)),
            Cow::Owned(written) => (str::starts_with(&written, '!'), clean(&written).into_owned().into()),
        };
        Pattern { is_glob: paths::is_glob(&text), text, excludes }
    };
    definition.texts(field).map(pattern).collect()
}

/// A node's outputs and reports.
pub fn own_patterns(definition: Definition<'_>) -> Vec<Pattern<'_>> {
    [Field::Outputs, Field::Reports].map(|key| patterns(definition, key)).concat()
}

/// The folders around a path, outermost first, without the root.
pub fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(end, _)| &path[..end])
}

pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}

pub fn name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

impl Pattern<'_> {
    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// The folder that holds every match of a glob, or else the path itself.
    pub fn prefix(&self) -> &[u8] {
        paths::literal_prefix(&self.text).as_bytes()
    }

    /// The folder that an output lies in, unless that is the root.
    pub fn home(&self) -> Option<&[u8]> {
        if self.is_glob {
            Some(self.prefix()).filter(|folder| !folder.is_empty())
        } else {
            ancestors(self.bytes()).next_back()
        }
    }

    /// As an input. A literal folder takes in all that is inside it.
    pub fn matches(&self, path: &[u8]) -> bool {
        if self.is_glob { paths::matches_glob(&self.text, path) } else { is_within(path, self.bytes()) }
    }

    /// As an output. A folder that a glob matches is owned whole.
    pub fn owns(&self, path: &[u8]) -> bool {
        self.matches(path) || self.is_glob && ancestors(path).any(|folder| self.matches(folder))
    }

    pub fn shuns(&self, name: &[u8]) -> bool {
        SHUNNED.iter().any(|shunned| shunned.as_bytes() == name && !self.text.contains(shunned))
    }

    /// Whether it matches all that is inside a folder.
    pub fn covers(&self, folder: &[u8]) -> bool {
        match self.text.strip_suffix("/**") {
            Some(start) => paths::matches_glob(start, folder),
            None => !self.is_glob && self.matches(folder),
        }
    }

    /// Whether it may match something inside a folder, whose parent has passed this test.
    fn may_enter(&self, folder: &[u8]) -> bool {
        let has_odd_parts = || self.text.split('/').any(|part| part.matches('{').count() != part.matches('}').count());
        if !self.is_glob || has_odd_parts() {
            return true;
        }
        let (depth, mut parts) = (ancestors(folder).count(), self.text.split('/'));
        parts.clone().take(depth + 1).any(|part| part.contains("**"))
            || parts.nth(depth).is_some_and(|part| paths::matches_glob(part, name(folder))) && parts.next().is_some()
    }
}

/// Calls `visit` with the path and type of each entry of a folder. One that has just gone is empty.
fn list(root: &Root, folder: &[u8], mut visit: impl FnMut(Vec<u8>, fs::FileType) -> io::Result<()>) -> io::Result<()> {
    let entries = match fs::read_dir(root.join(folder)) {
        Err(error) if is_absent(&error) => return Ok(()),
        entries => entries.map_err(|error| about(folder, error))?,
    };
    for entry in entries {
        let entry = entry?;
        let separator: &[u8] = if folder.is_empty() { b"" } else { b"/" };
        visit([folder, separator, bytes(&entry.file_name())].concat(), entry.file_type()?)?;
    }
    Ok(())
}

fn stat_all(root: &Root, paths: Vec<Vec<u8>>, found: &mut Vec<Found>) -> io::Result<()> {
    let stats = spread(&paths, 512, |path| root.stat(path, false));
    for (path, stat) in paths.into_iter().zip(stats) {
        found.extend(stat?.map(|stat| Found { path, stat }));
    }
    Ok(())
}

/// The files and links that an input takes in, through links to folders too.
pub fn inputs(root: &Root, pattern: &Pattern, exclusions: &[Pattern], store: &[u8]) -> io::Result<Vec<Found>> {
    // Each folder with the identities of the links' targets that led to it, which stop a circle.
    let (mut paths, mut folders) = (Vec::new(), vec![(pattern.prefix().to_vec(), Vec::new())]);
    while let Some((folder, followed)) = folders.pop() {
        list(root, &folder, |path, kind| {
            if pattern.shuns(name(&path)) || path == store {
                return Ok(());
            }
            let is_wanted = || pattern.may_enter(&path) && !exclusions.iter().any(|exclusion| exclusion.covers(&path));
            if kind.is_dir() {
                if is_wanted() {
                    folders.push((path, followed.clone()));
                }
                return Ok(());
            }
            if kind.is_symlink()
                && is_wanted()
                && let Some(Stat { kind: Kind::Folder, stamp, .. }) = root.stat(&path, true)?
                && !followed.contains(&stamp.identity)
                && !fs::canonicalize(root.join(&folder))?.starts_with(fs::canonicalize(root.join(&path))?)
            {
                folders.push((path.clone(), [&followed[..], &[stamp.identity]].concat()));
            }
            if pattern.matches(&path) && !exclusions.iter().any(|exclusion| exclusion.matches(&path)) {
                paths.push(path);
            }
            Ok(())
        })?;
    }
    let mut found = Vec::new();
    stat_all(root, paths, &mut found)?;
    found.retain(|file| file.stat.kind != Kind::Other);
    Ok(found)
}

/// All that these outputs own, folders too, sorted. No link inside an output is followed.
pub fn outputs(root: &Root, patterns: &[Pattern]) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    for pattern in patterns {
        if !pattern.is_glob {
            let Some(stat) = root.stat(pattern.bytes(), false)? else { continue };
            found.push(Found { path: pattern.bytes().into(), stat });
            if stat.kind != Kind::Folder {
                continue;
            }
        }
        let (mut paths, mut folders) = (Vec::new(), vec![(pattern.prefix().to_vec(), !pattern.is_glob)]);
        while let Some((folder, is_whole)) = folders.pop() {
            list(root, &folder, |path, kind| {
                let is_inside = is_whole || pattern.covers(&folder);
                if !is_inside && pattern.shuns(name(&path)) {
                    return Ok(());
                }
                let is_owned = is_inside || pattern.matches(&path);
                if kind.is_dir() && (is_owned || pattern.may_enter(&path)) {
                    folders.push((path.clone(), is_owned));
                }
                paths.extend(is_owned.then_some(path));
                Ok(())
            })?;
        }
        stat_all(root, paths, &mut found)?;
    }
    found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    Ok(found)
}
