//! `[tool.uv.sources]`: where a requirement comes from, if not from an index.

use edgewise_core::imported::Kinds;
use edgewise_core::source::{Kind, Value};
use edgewise_core::table::Map;

use super::{MANIFEST, Manifest, manifest, member_folders, normal, table};
use crate::Root;
use crate::files::text;
use crate::workspace::open;

pub(super) enum Source {
    Workspace,
    /// A member of the workspace at this path.
    OtherWorkspace(String),
    Path(String),
    Elsewhere,
}

pub(super) fn source(entry: Value) -> Source {
    if let Some(path) = text(entry, "path") {
        return Source::Path(path.into());
    }
    match entry.get("workspace") {
        Some(path) if path.kind() == Kind::Text => Source::OtherWorkspace(path.text().into()),
        Some(flag) if flag.is_true() => Source::Workspace,
        _ => Source::Elsewhere,
    }
}

/// Finds the local packages that sources name. Another workspace is read once.
pub(super) struct Locator<'r> {
    root: &'r Root,
    /// The folders of each workspace's members, by their normal names.
    workspaces: Map<String, Map<String, String>>,
}

impl<'r> Locator<'r> {
    /// `members` has the folder of each of the root's own members, by its normal name.
    pub fn new(root: &'r Root, members: Map<String, String>) -> Self {
        Locator { root, workspaces: Map::from_iter([(String::new(), members)]) }
    }

    /// The folder of the package `name`, by a source that stands in the folder `from`.
    pub fn folder(&mut self, from: &str, name: &str, source: &Source) -> Option<String> {
        match source {
            Source::Elsewhere => None,
            Source::Path(path) => Some(self.root.join(from, path)),
            Source::Workspace => self.root.ancestors(from).find_map(|home| self.member(home, name)),
            Source::OtherWorkspace(path) => {
                let home = self.root.join(from, path);
                // If the member is not found, any file of that workspace may be its own.
                Some(self.member(home.clone(), name).unwrap_or(home))
            }
        }
    }

    fn member(&mut self, home: String, name: &str) -> Option<String> {
        let root = self.root;
        let members = self.workspaces.entry(home).or_insert_with_key(|home| {
            let listed = |top: Value| member_folders(root, home, table(top)?).ok();
            let Some((_, Ok(Some(mut folders)))) = open(root, home, &[MANIFEST], listed) else { return Map::default() };
            folders.push(home.clone());
            let named =
                |folder: String| Some((normal(&open(root, &folder, &[MANIFEST], manifest)?.1.ok()?.name?.0), folder));
            folders.into_iter().filter_map(named).collect()
        });
        members.get(name).cloned()
    }

    /// The folders of the local packages that the project in a folder passes on to its users.
    pub fn passed_on(&mut self, folder: &str) -> Vec<String> {
        let Some((_, Ok(own))) = open(self.root, folder, &[MANIFEST], manifest) else { return Vec::new() };
        let is_workspace = |home: &String| {
            matches!(open(self.root, home, &[MANIFEST], |top| table(top).is_some()), Some((_, Ok(true))))
        };
        let home = self.root.ancestors(folder).find(is_workspace).unwrap_or_default();
        let shared =
            open(self.root, &home, &[MANIFEST], manifest).and_then(|(_, shared)| shared.ok()).unwrap_or_default();
        let mut needed = Vec::new();
        for (name, ..) in own.requirements.iter().filter(|(_, kinds, _)| *kinds != Kinds::DEV) {
            // An environment holds one package of each name, so a member's name means that member.
            needed.extend(self.member(String::new(), name));
            let (from, sources) = sources_of(name, (folder, &own), (&home, &shared)).unwrap_or_default();
            needed.extend(sources.iter().filter_map(|source| self.folder(from, name, source)));
        }
        needed
    }
}

/// A project's own sources for a name, or else those of its workspace, with the folder that they stand in.
pub(super) fn sources_of<'m>(
    name: &str,
    own: (&'m str, &'m Manifest),
    shared: (&'m str, &'m Manifest),
) -> Option<(&'m str, &'m [Source])> {
    [own, shared].into_iter().find_map(|(folder, manifest)| Some((folder, manifest.sources.get(name)?.as_slice())))
}
