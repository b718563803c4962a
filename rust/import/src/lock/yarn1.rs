//! The lockfile of Yarn 1, as far as finding links needs. It leaves out the members, so their manifests are read too.

use edgewise_core::Draft;
use edgewise_core::imported::Kinds;
use edgewise_core::source::Format;
use edgewise_core::table::Map;

use super::js::dependencies;
use super::{Locked, Package};
use crate::{Root, folders};

pub(super) fn is_one(text: &str) -> bool {
    text.lines().take(5).any(|line| line.starts_with("# yarn lockfile v1"))
}

pub(super) fn read(text: &str, workspace: &Draft, root: &Root) -> Option<Locked<'static>> {
    let unquoted = |word: &str| word.trim().trim_matches('"').to_owned();
    let mut locked = Locked::default();
    let mut by_range: Map<String, u32> = Map::default();
    // Each is a user, a name, a range and a kind.
    let mut wanted: Vec<(usize, String, String, Kinds)> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        // Only the lists of dependencies are indented twice.
        if let Some((name, range)) = line.strip_prefix("    ").and_then(|line| line.split_once(' ')) {
            wanted.push((locked.packages.len().checked_sub(1)?, unquoted(name), unquoted(range), Kinds::REQUIRED));
        } else if let Some(ranges) = line.strip_suffix(':').filter(|_| !line.starts_with(' ')) {
            let number = locked.packages.len() as u32;
            by_range.extend(ranges.split(", ").map(|range| (unquoted(range), number)));
            locked.packages.push(Package::default());
        }
    }
    let imported = workspace.imported.as_deref()?;
    let mut by_name: Map<&str, u32> = Map::default();
    for (node, folder) in imported.members() {
        let number = locked.packages.len();
        by_name.extend(imported.details(node).name.as_deref().map(|name| (name, number as u32)));
        locked.packages.push(Package { folder: Some(folder.into()), ..Package::default() });
        let Some(file) = root.load(&folders::child(folder, "package.json")) else { continue };
        let Ok(tree) = file.parse(Format::Json) else { continue };
        wanted.extend(
            dependencies(tree.root()).map(|(name, range, kinds)| (number, name.into(), range.text().into(), kinds)),
        );
    }
    for (user, name, range, kinds) in wanted {
        // A range that a member fits has no entry.
        let found = by_range.get(&format!("{name}@{range}")).or(by_name.get(name.as_str()));
        locked.packages[user].needs.extend(found.map(|&found| (found, kinds, 0)));
    }
    Some(locked)
}
