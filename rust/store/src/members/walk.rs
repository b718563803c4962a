//! Finds a member's files: those that git tracks, and the others that it does not ignore and no node writes.

use std::io::{self, ErrorKind};

use edgewise_core::paths::bytes::{ancestors, name};
use edgewise_core::paths::{self, Inputs, Pattern, SHUNNED};

use super::Members;
use super::git::Rules;
use crate::budget::IoBudget;
use crate::host::Host;
use crate::reads::{Producers, is_notes};
use crate::snapshot::fs;
use crate::system::Kind;
use crate::walk::{self, Found, join};

#[derive(Default)]
pub(super) struct MemberFiles {
    /// Sorted.
    pub files: Vec<Found>,
    /// The `.env` files at its top that git ignores. Many tools read those unasked.
    pub ignored_settings: Vec<Found>,
}

/// Whether a file in a folder above a member is one that tools take their settings from.
pub(super) fn is_settings(name: &[u8]) -> bool {
    const STARTS: [&str; 5] = [".env", "tsconfig", "jsconfig", "biome.", "rust-toolchain"];
    const PARTS: [&str; 2] = [".config.", "rc."];
    const ENDS: [&str; 6] = ["rc", "ignore", "config", ".toml", ".ini", ".cfg"];
    const NAMES: [&str; 5] = ["package.json", "conftest.py", "go.work", "go.work.sum", ".python-version"];
    let name = String::from_utf8_lossy(name);
    let is_settings = STARTS.iter().any(|start| name.starts_with(start))
        || PARTS.iter().any(|part| name.contains(part))
        || ENDS.iter().any(|end| name.ends_with(end))
        || NAMES.contains(&&*name);
    is_settings && !name.starts_with("edgewise.") && name != ".gitignore"
}

impl Members {
    /// The rules that apply to a folder's own name.
    fn rules_above(&self, host: &Host, folder: &[u8]) -> Rules {
        let repository = self.repository(host);
        let mut rules = repository.outer_rules();
        if folder.starts_with(b"../") {
            return Rules::default();
        }
        for above in [&b""[..]].into_iter().chain(ancestors(folder)).filter(|_| !folder.is_empty()) {
            rules = self.rules.peek(above).unwrap_or_else(|| {
                repository.enter(&host.root, above, &mut rules);
                self.rules.put(above, rules.clone());
                rules
            });
        }
        rules
    }

    pub(super) fn find_files(
        &self,
        host: &Host,
        producers: &Producers,
        top: &[u8],
        budget: &IoBudget,
    ) -> io::Result<MemberFiles> {
        let repository = self.repository(host);
        let mut paths = Vec::new();
        let mut settings = Vec::new();
        let mut linked = Vec::new();
        // Each folder with its rules, and whether only the tracked files count in it.
        let mut pending = vec![(top.to_vec(), self.rules_above(host, top), false)];
        while let Some((folder, mut rules, mut is_ignored)) = pending.pop() {
            budget.check()?;
            let listing = match host.listings.of(&host.root, &folder) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    paths.push(folder);
                    continue;
                }
                listing => listing?,
            };
            // A member may depend on a packed file.
            if folder == top && listing.is_empty() && !top.is_empty() {
                paths.push(folder);
                continue;
            }
            let has_entry = |wanted: &[u8]| listing.binary_search_by(|(name, _)| name[..].cmp(wanted)).is_ok();
            is_ignored |= folder != top && (has_entry(b"CACHEDIR.TAG") || has_entry(b"pyvenv.cfg"));
            if is_ignored && !repository.tracks_inside(&folder) {
                continue;
            }
            if has_entry(b".gitignore") {
                repository.enter(&host.root, &folder, &mut rules);
            }
            for (name, kind) in listing.iter() {
                let path = join(&folder, name);
                let is_left_out = || {
                    is_ignored
                        || is_installed_or_scratch(&path)
                        || path == host.store_path()
                        || producers.of(&path).is_some()
                        || repository.matches(&rules, &path, kind.is_dir())
                };
                if kind.is_dir() {
                    let is_left_out = is_left_out();
                    if self.folders.find(&path).is_none() && (!is_left_out || repository.tracks_inside(&path)) {
                        pending.push((path, rules.clone(), is_left_out));
                    }
                } else if repository.tracks(&path) && !is_notes(&path) || !is_left_out() {
                    linked.extend(kind.is_symlink().then(|| path.clone()));
                    paths.push(path);
                } else if folder == top && name.starts_with(b".env") && producers.of(&path).is_none() {
                    settings.push(path);
                }
            }
        }
        let mut found = MemberFiles::default();
        walk::stat_all(&host.root, paths, &mut found.files)?;
        walk::stat_all(&host.root, settings, &mut found.ignored_settings)?;
        // Git does not look behind a link to a folder, and a command does.
        for link in linked.iter().filter_map(|link| str::from_utf8(link).ok()) {
            if host
                .root
                .stat(link.as_bytes(), true)
                .is_ok_and(|stat| stat.is_some_and(|stat| stat.kind == Kind::Folder))
            {
                let inputs = Inputs::from_iter([Pattern::new(paths::escape(link))]);
                let leads_around = |link: &str| {
                    let real = |path: &[u8]| fs::canonicalize(host.root.join(path)).unwrap_or_default();
                    real(top).starts_with(real(link.as_bytes()))
                };
                for input in inputs.iter().filter(|_| !leads_around(link)) {
                    found.files.extend(walk::input(host, input, budget)?.found);
                }
            }
        }
        found.files.retain(|file| file.stat.kind != Kind::Other);
        found.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }
}

fn is_installed_or_scratch(path: &[u8]) -> bool {
    SHUNNED.iter().any(|shunned| shunned.as_bytes() == name(path)) || paths::is_scratch(path)
}
