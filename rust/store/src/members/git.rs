//! Which files git ignores, read from its own files, since starting git would take longer than the rest of a lookup.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use edgewise_core::paths::bytes::{ancestors, is_within};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;

use crate::git_index;
use crate::snapshot::fs;
use crate::system::{Root, bytes, os_path};
use crate::walk::join;

/// The repository around a root, if there is one.
#[derive(Default)]
pub(super) struct Repository {
    /// The root's path from the top.
    prefix: Vec<u8>,
    /// From the root, sorted.
    tracked: Vec<Box<[u8]>>,
    /// The rules from outside the root.
    outer: Rules,
}

/// The ignore files that apply in a folder, outermost first.
#[derive(Clone, Default)]
pub(super) struct Rules(Vec<Arc<Search>>);

impl Rules {
    /// `folder` is the one that the file's patterns start at, from the top of the repository.
    fn add(&mut self, file: &Path, folder: &[u8]) {
        let Ok(text) = fs::read(file) else { return };
        let mut search = Search::default();
        let source = os_path(folder).join(".gitignore");
        // This fails only for a path that is not text, and then nothing more is ignored.
        _ = search.add_patterns_buffer(&text, source, Some(Path::new("")), Default::default());
        self.0.push(Arc::new(search));
    }
}

/// Where a working tree's index lies, and what it shares with other working trees.
fn git_folders(top: &Path) -> (PathBuf, PathBuf) {
    let named_in =
        |file: PathBuf, start: &str| Some(fs::read_to_string(file).ok()?.strip_prefix(start)?.trim().to_owned());
    let own = top.join(named_in(top.join(".git"), "gitdir:").unwrap_or(".git".into()));
    let common = own.join(named_in(own.join("commondir"), "").unwrap_or_default());
    (own, common)
}

impl Repository {
    pub fn around(root: &Root) -> Self {
        let path = fs::canonicalize(&root.path).unwrap_or_else(|_| root.path.clone());
        let Some(top) = path.ancestors().find(|folder| fs::exists(folder.join(".git"))) else { return Self::default() };
        let prefix = bytes(path.strip_prefix(top).unwrap_or(&path)).to_vec();
        let (own, common) = git_folders(top);
        let config = fs::read_to_string(common.join("config")).unwrap_or_default();
        let is_sha256 = config.lines().any(|line| line.contains("objectformat") && line.contains("sha256"));

        let mut tracked: Vec<Box<[u8]>> = Vec::new();
        let start = if prefix.is_empty() { 0 } else { prefix.len() + 1 };
        // A split index keeps most of its paths in a shared one.
        let is_index = |name: &[u8]| name == b"index" || name.starts_with(b"sharedindex.");
        for entry in
            fs::read_dir(own).into_iter().flatten().flatten().filter(|entry| is_index(bytes(&entry.file_name())))
        {
            let index = fs::read(entry.path()).unwrap_or_default();
            git_index::read(&index, if is_sha256 { 32 } else { 20 }, |file| {
                tracked.extend(file.path.get(start..).filter(|_| is_within(file.path, &prefix)).map(Box::from));
            });
        }
        tracked.sort_unstable();

        // A project may lie in a folder that some other repository ignores whole, as that of a home folder does.
        let mut outer = Rules::default();
        if prefix.is_empty() || !tracked.is_empty() {
            outer.add(&common.join("info/exclude"), b"");
            for folder in [&b""[..]].into_iter().chain(ancestors(&prefix)).filter(|_| !prefix.is_empty()) {
                outer.add(&top.join(os_path(folder)).join(".gitignore"), folder);
            }
        }
        Self { prefix, tracked, outer }
    }

    pub fn outer_rules(&self) -> Rules {
        self.outer.clone()
    }

    /// Takes in a folder's `.gitignore`.
    pub fn enter(&self, root: &Root, folder: &[u8], rules: &mut Rules) {
        let from_top = if folder.is_empty() { self.prefix.clone() } else { join(&self.prefix, folder) };
        rules.add(&root.join(&join(folder, b".gitignore")), &from_top);
    }

    /// Git ignores no file that it tracks, whatever the rules say.
    pub fn tracks(&self, path: &[u8]) -> bool {
        self.tracked.binary_search_by(|known| known[..].cmp(path)).is_ok()
    }

    pub fn tracks_inside(&self, folder: &[u8]) -> bool {
        let start = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
        let first = self.tracked.partition_point(|known| known[..] < start[..]);
        self.tracked.get(first).is_some_and(|known| known.starts_with(&start))
    }

    pub fn matches(&self, rules: &Rules, path: &[u8], is_folder: bool) -> bool {
        let path = join(&self.prefix, path);
        let decide = |search: &Arc<Search>| {
            let found = search.pattern_matching_relative_path(path[..].into(), Some(is_folder), Case::Sensitive)?;
            Some(!found.pattern.is_negative())
        };
        rules.0.iter().rev().find_map(decide).unwrap_or(false)
    }
}
