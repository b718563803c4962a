//! The folders by which an observed path is judged, and the form in which it is stored.

use std::borrow::Cow;

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::{ancestors, is_within, names};

use super::policy;
use crate::host::Host;
use crate::snapshot::fs;
use crate::system::{bytes, os_path};

/// Every path here is absolute, with its links resolved.
pub(crate) struct Places {
    pub root: Vec<u8>,
    /// A digest of how the root is spelled, which a portable file digest depends on.
    pub root_digest: Digest,
    home: Option<Vec<u8>>,
    store: Vec<u8>,
    temporary: Vec<Vec<u8>>,
    common_caches: Vec<Vec<u8>>,
    /// The common ones too.
    caches: Vec<Vec<u8>>,
    /// The folders of the host's `PATH`.
    pub search_path: Vec<Vec<u8>>,
}

fn real(path: &[u8]) -> Vec<u8> {
    fs::canonicalize(os_path(path)).map_or(path.into(), |real| bytes(&real).into())
}

/// The rest of a path that is a folder or lies inside it. An empty folder is `/`.
pub(super) fn inside<'p>(path: &'p [u8], folder: &[u8]) -> Option<&'p [u8]> {
    match path.strip_prefix(folder)? {
        [b'/', rest @ ..] => Some(rest),
        rest => (rest.is_empty() || folder == b"/").then_some(rest),
    }
}

impl Places {
    pub fn new(host: &Host) -> Self {
        let variable = |name: &str| host.variables.get(name.as_bytes()).filter(|value| value.starts_with(b"/"));
        let home = variable("HOME").map(real).filter(|home| home != b"/");
        let expanded = |path: &str| match path.strip_prefix('~') {
            Some(rest) => Some([home.as_deref()?, rest.as_bytes()].concat()),
            None => Some(path.into()),
        };
        let folders = |fixed: &[&str], variables: &[&str]| -> Vec<Vec<u8>> {
            let fixed = fixed.iter().filter_map(|path| expanded(path));
            let named = variables.iter().filter_map(|name| variable(name)).map(Vec::from);
            fixed.chain(named).map(|path| real(&path)).filter(|path| path != b"/").collect()
        };
        let search_path = host.variables.get(b"PATH").unwrap_or_default().split(|&byte| byte == b':');
        let common_caches = folders(&policy::COMMON_CACHE_FOLDERS, &policy::COMMON_CACHE_VARIABLES);
        Self {
            root: real(bytes(&host.root.path)),
            root_digest: blake3::hash(&host.root.spellings().collect::<Vec<_>>().join(&0)).into(),
            store: real(bytes(&host.store_folder)),
            temporary: folders(&policy::TEMPORARY_FOLDERS, &policy::TEMPORARY_VARIABLES),
            caches: [folders(&policy::CACHE_FOLDERS, &policy::CACHE_VARIABLES), common_caches.clone()].concat(),
            common_caches,
            search_path: search_path.filter(|folder| folder.starts_with(b"/")).map(real).collect(),
            home,
        }
    }

    pub fn in_root<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        inside(path, &self.root)
    }

    /// The folders around the root, nearest first. The last is `/`, as an empty path.
    pub fn above_root(&self) -> impl Iterator<Item = &[u8]> {
        ancestors(&self.root).rev()
    }

    pub fn is_home(&self, folder: &[u8]) -> bool {
        self.home.as_deref() == Some(folder)
    }

    pub fn is_in_store(&self, path: &[u8]) -> bool {
        !self.store.is_empty() && is_within(path, &self.store)
    }

    /// A project that itself lies in a temporary folder keeps the files beside it.
    pub fn is_temporary(&self, path: &[u8]) -> bool {
        let parent = self.above_root().next().unwrap_or_default();
        let is_beside_root = |folder: &[u8]| parent.len() > folder.len() && is_within(path, parent);
        self.temporary.iter().any(|folder| is_within(path, folder) && !is_beside_root(folder))
    }

    /// The cache that a path lies in. One that holds the root does not count.
    pub fn cache_around(&self, path: &[u8]) -> Option<&[u8]> {
        let holds = |folder: &&Vec<u8>| is_within(path, folder) && !is_within(&self.root, folder);
        self.caches.iter().find(holds).map(Vec::as_slice)
    }

    pub fn is_common_cache(&self, folder: &[u8]) -> bool {
        self.common_caches.iter().any(|cache| cache == folder)
    }

    /// The start of a path, up to its first name inside a temporary folder or a common cache.
    pub fn entry_of_common_folder<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        let folders = self.temporary.iter().chain(&self.common_caches);
        let rest = folders.filter_map(|folder| inside(path, folder)).min_by_key(|rest| rest.len())?;
        let first = names(rest).next().filter(|first| !first.is_empty())?;
        Some(&path[..path.len() - rest.len() + first.len()])
    }

    /// Whether a folder may be there only because a tool has made its cache inside.
    pub fn leads_to_cache(&self, folder: &[u8]) -> bool {
        self.caches.iter().any(|cache| is_within(cache, folder))
    }

    /// Whether a folder holds programs that the `PATH` leads to, as `~/miniconda3` does.
    pub fn is_installation(&self, folder: &[u8]) -> bool {
        self.search_path.iter().any(|programs| is_within(programs, folder))
    }

    /// The form that means the same in another checkout, and for another user.
    pub fn portable(&self, path: &[u8]) -> Vec<u8> {
        match (self.in_root(path), self.home.as_ref().and_then(|home| inside(path, home))) {
            (Some(rest), _) if rest.starts_with(b"~/") => [b"./", rest].concat(),
            (Some(rest), _) => rest.into(),
            (None, Some(rest)) => [b"~/", rest].concat(),
            (None, None) => path.into(),
        }
    }

    /// A path for [`crate::system::Root`], from its portable form.
    pub fn local<'p>(&self, portable: &'p [u8]) -> Cow<'p, [u8]> {
        match (portable.strip_prefix(b"~/"), &self.home) {
            (Some(rest), Some(home)) => [home, &b"/"[..], rest].concat().into(),
            _ => portable.into(),
        }
    }
}

/// Whether a portable path lies outside the root.
pub(super) fn is_outside(portable: &[u8]) -> bool {
    portable.starts_with(b"/") || portable.starts_with(b"~/")
}
