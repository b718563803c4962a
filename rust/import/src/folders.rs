//! Finds the folders that a workspace's globs name, listing as few as it can.

use edgewise_core::{parallel, paths};

use crate::Root;

/// The fewest folders that are worth starting a thread for.
pub(crate) const GRAIN: usize = 48;

/// The names in one folder, sorted.
#[derive(Default)]
pub(crate) struct Listing {
    pub folders: Vec<String>,
    /// Links to folders. `**` does not follow them, since they may lead in a circle.
    pub links: Vec<String>,
    pub files: Vec<String>,
}

pub(crate) fn list(root: &Root, folder: &str) -> Listing {
    let mut listing = Listing::default();
    for entry in std::fs::read_dir(root.path(folder)).into_iter().flatten().flatten() {
        // No manifest can name a file whose name is not text.
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        if kind.is_dir() {
            listing.folders.push(name);
        } else if kind.is_symlink() && root.path(&child(folder, &name)).is_dir() {
            listing.links.push(name);
        } else {
            listing.files.push(name);
        }
    }
    [&mut listing.folders, &mut listing.links, &mut listing.files].into_iter().for_each(|names| names.sort_unstable());
    listing
}

pub(crate) fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.into() } else { [folder, "/", name].concat() }
}

/// The paths that match a pattern and may be folders. A wildcard passes over what `is_shunned`.
pub(crate) fn matching(root: &Root, pattern: &str, is_shunned: fn(&str) -> bool) -> Vec<String> {
    let mut all = Vec::new();
    for pattern in alternatives(pattern) {
        let pattern = root.join("", &pattern);
        root.searched.lock().expect("nothing panics with this lock").push(pattern.clone());
        let mut found = vec![String::new()];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            found = match part {
                "**" => descendants(root, found, is_shunned),
                _ if paths::is_glob(part) => children(&found, |folder| {
                    let Listing { mut folders, links, .. } = list(root, folder);
                    folders.extend(links);
                    let is_named = |name: &str| name.starts_with('.') && part.starts_with('.');
                    folders.retain(|name| {
                        paths::matches_glob(part, name.as_bytes()) && (is_named(name) || !is_shunned(name))
                    });
                    folders
                }),
                _ => found.iter().map(|folder| child(folder, part)).collect(),
            };
            found.sort_unstable();
            found.dedup();
        }
        all.append(&mut found);
    }
    all
}

fn descendants(root: &Root, mut level: Vec<String>, is_shunned: fn(&str) -> bool) -> Vec<String> {
    let mut all = Vec::new();
    while !level.is_empty() {
        let next = children(&level, |folder| {
            list(root, folder).folders.into_iter().filter(|name| !is_shunned(name)).collect()
        });
        all.append(&mut std::mem::replace(&mut level, next));
    }
    all
}

fn children(folders: &[String], names: impl Fn(&str) -> Vec<String> + Sync) -> Vec<String> {
    let inside = |folder: &String| names(folder).iter().map(|name| child(folder, name)).collect::<Vec<_>>();
    parallel::map(parallel::split(folders.len(), GRAIN), |range| {
        folders[range].iter().flat_map(inside).collect::<Vec<_>>()
    })
    .concat()
}

/// Writes out the `{a,b}` groups that span folders, so that the rest can be matched name by name.
fn alternatives(pattern: &str) -> Vec<String> {
    const MOST: usize = 1024;
    let mut pending = vec![pattern.to_owned()];
    let mut done = Vec::new();
    while let Some(pattern) = pending.pop() {
        let mut groups =
            pattern.match_indices('{').filter_map(|(open, _)| Some(open..open + pattern[open..].find('}')?));
        match groups.rfind(|group| pattern[group.clone()].contains('/')).filter(|_| done.len() < MOST) {
            Some(group) => pending.extend(
                (pattern[group.start + 1..group.end].split(','))
                    .map(|choice| [&pattern[..group.start], choice, &pattern[group.end + 1..]].concat()),
            ),
            None => done.push(pattern),
        }
    }
    done
}

/// The folder that holds a path. The root is empty.
pub(crate) fn folder_of(path: &str) -> &str {
    memchr::memrchr(b'/', path.as_bytes()).map_or("", |end| &path[..end])
}

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// A path and the folders around it, nearest first, up to the root.
pub(crate) fn around(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| folder_of(path)))
}

/// Whether a path is a folder or lies below it. The folder may be the root.
pub(crate) fn is_inside(path: &str, folder: &str) -> bool {
    folder.is_empty() || paths::is_within(path, folder)
}
