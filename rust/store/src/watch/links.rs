//! The links among inputs. Events come for a link's target, and nodes know that by the link's name.
//!
//! A path is from the root, or absolute if it lies outside.

use std::path::Path;

use edgewise_core::paths::bytes::{ancestors, is_within};
use edgewise_core::table::Map;

use crate::system::{bytes, os_path};

/// Links that lead into each other's folders can give one file very many names.
const MOST_NAMES: usize = 256;

#[derive(Default)]
pub(super) struct Links {
    targets: Map<Vec<u8>, Vec<u8>>,
    by_target: Map<Vec<u8>, Vec<Vec<u8>>>,
}

pub(super) fn is_outside(path: &[u8]) -> bool {
    os_path(path).is_absolute()
}

/// `place` is absolute.
pub(super) fn from_root(root: &Path, place: &Path) -> Vec<u8> {
    bytes(place.strip_prefix(root).unwrap_or(place)).into()
}

/// Where a link leads in one step. That may be missing, or another link.
///
/// Nothing for a link to a folder around it, which inputs don't follow either.
pub(super) fn target_of(root: &Path, link: &[u8]) -> Option<Vec<u8>> {
    let link = root.join(os_path(link));
    let written = link.parent()?.join(link.read_link().ok()?);
    let target = match written.file_name() {
        Some(name) => written.parent()?.canonicalize().ok()?.join(name),
        None => written.canonicalize().ok()?,
    };
    (!link.starts_with(&target) && !root.starts_with(&target)).then(|| from_root(root, &target))
}

impl Links {
    /// Returns false if the link is known.
    pub fn add(&mut self, link: &[u8], target: &[u8]) -> bool {
        if self.targets.get(link).is_some_and(|known| known == target) {
            return false;
        }
        self.remove(link);
        self.targets.insert(link.into(), target.into());
        self.by_target.entry(target.into()).or_default().push(link.into());
        true
    }

    pub fn remove(&mut self, link: &[u8]) {
        if let Some(links) = self.targets.remove(link).and_then(|target| self.by_target.get_mut(&target)) {
            links.retain(|other| other != link);
        }
    }

    /// The links at or inside a path, each with its target.
    pub fn inside(&self, path: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        let inside = self.targets.iter().filter(|(link, _)| is_within(link, path));
        inside.map(|(link, target)| (link.clone(), target.clone())).collect()
    }

    /// The other names that links give a path in the root.
    pub fn aliases(&self, path: &[u8]) -> Vec<Vec<u8>> {
        let mut names = vec![path.to_vec()];
        let mut next = 0;
        while let Some(name) = names.get(next).filter(|_| names.len() < MOST_NAMES).cloned() {
            next += 1;
            for target in ancestors(&name).chain([&name[..]]) {
                let links = self.by_target.get(target).into_iter().flatten();
                names.extend(links.map(|link| [link, &name[target.len()..]].concat()));
            }
        }
        names.retain(|name| name != path && !is_outside(name));
        names
    }
}
