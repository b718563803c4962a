//! The lockfiles of pnpm, npm, Yarn and Bun, as far as telling what changed in them, and what they link, needs.
//!
//! Each reader gives nothing for a version of the format that it does not know.

use std::sync::Arc;

use edgewise_core::imported::Kinds;
use edgewise_core::paths;
use edgewise_core::source::{Format, Kind, Place, Value};
use edgewise_core::table::Map;

use super::{Locked, Package, settings};
use crate::File;
use crate::files::{at, entries, text};
use crate::folders::child;
use crate::workspace::js::GROUPS;

/// The name in `name@rest`.
fn name_of(key: &str) -> &str {
    let key = key.trim_start_matches('/');
    key.match_indices('@').find(|(at, _)| *at > 0).map_or(key, |(at, _)| &key[..at])
}

fn own_folder(folder: &str) -> &str {
    if folder == "." { "" } else { folder }
}

fn package<'t>(name: &str, key: &str, folder: Option<&str>, entry: Value<'t>) -> Package<'t> {
    Package {
        name: name.into(),
        source: key.into(),
        is_local: folder.is_some(),
        folder: folder.map(|folder| own_folder(folder).into()),
        entries: vec![entry],
        ..Package::default()
    }
}

/// Each dependency's name, what is asked of it, and its kind.
pub(super) fn dependencies(entry: Value<'_>) -> impl Iterator<Item = (&str, Value<'_>, Kinds)> {
    let group = move |(key, kinds)| entries(entry, key).map(move |(name, wanted)| (name.text(), wanted, kinds));
    GROUPS.into_iter().flat_map(group)
}

fn need(package: u32, kinds: Kinds) -> (u32, Kinds, Place) {
    (package, kinds, 0)
}

/// pnpm may start its lockfile with a document that pins pnpm itself. Returns that text, and the lockfile proper.
pub(super) fn pnpm_documents(file: &File) -> (&str, File) {
    let first = file.text.find("lockfileVersion").unwrap_or(file.text.len());
    let mut starts = file.text[first..].match_indices("\n---").map(|(at, _)| first + at + 1);
    match starts.find(|&at| file.text[at + 3..].starts_with(['\r', '\n'])) {
        Some(at) => (&file.text[..at], File::new(file.name.clone(), Arc::new(file.text[at..].into()))),
        None => ("", file.clone()),
    }
}

/// What pnpm installed, by a member's folder and its `name@specifier`: a version, or a path after `link:` or `file:`.
pub(crate) type Installed = Map<(String, String), String>;

pub(crate) fn pnpm_installed(file: &File) -> Option<Installed> {
    let (_, file) = pnpm_documents(file);
    let tree = file.parse(Format::Yaml).ok()?;
    let mut installed = Installed::default();
    for (folder, importer) in entries(tree.root(), "importers") {
        for (name, locked, _) in dependencies(importer) {
            let wanted = format!("{name}@{}", text(locked, "specifier")?);
            installed.insert((own_folder(folder.text()).into(), wanted), text(locked, "version")?.into());
        }
    }
    Some(installed)
}

/// Versions 6 and 9.
pub(super) fn pnpm(top: Value<'_>) -> Option<Locked<'_>> {
    let is_split = match text(top, "lockfileVersion")?.split('.').next()? {
        "9" => true,
        "6" => false,
        _ => return None,
    };
    let mut locked =
        Locked { settings: settings(top, &["importers", "packages", "snapshots", "catalogs"]), ..Locked::default() };
    let described: Map<&str, Value> = entries(top, "packages").map(|(key, entry)| (key.text(), entry)).collect();
    let mut numbers: Map<&str, u32> = Map::default();
    for (key, entry) in entries(top, if is_split { "snapshots" } else { "packages" }) {
        let key = key.text();
        numbers.insert(key.trim_start_matches('/'), locked.packages.len() as u32);
        let mut package = package(name_of(key), key, None, entry);
        package.entries.extend(described.get(key.split('(').next()?).filter(|_| is_split));
        locked.packages.push(package);
    }
    let mut importers: Map<&str, u32> = Map::default();
    for (folder, entry) in top.get("importers")?.entries() {
        importers.insert(own_folder(folder.text()), locked.packages.len() as u32);
        locked.packages.push(package(folder.text(), "", Some(folder.text()), entry));
    }
    for package in &mut locked.packages {
        let from = package.folder.as_deref().unwrap_or_default();
        let importer_at = |path: &str| importers.get(&*paths::clean(&child(from, path))?).copied();
        for (name, wanted, kinds) in dependencies(package.entries[0]).filter(|found| found.2 != Kinds::PEER) {
            let version = wanted.get("version").unwrap_or(wanted).text();
            let found = match version.strip_prefix("link:") {
                Some(path) => importer_at(path),
                None => {
                    let aliased = || numbers.get(version.trim_start_matches('/'));
                    Some(*numbers.get(format!("{name}@{version}").as_str()).or_else(aliased)?)
                }
            };
            package.needs.extend(found.map(|found| need(found, kinds)));
        }
        // A copy of a member, as `file:` and injection make.
        let copied = package.entries.iter().find_map(|&entry| at(entry, &["resolution", "directory"]));
        package
            .needs
            .extend(copied.and_then(|path| importer_at(path.text())).map(|found| need(found, Kinds::REQUIRED)));
    }
    Some(locked)
}

/// Versions 2 and 3, in which each package is keyed by the folder that it is installed in.
pub(super) fn npm(top: Value<'_>) -> Option<Locked<'_>> {
    if !matches!(text(top, "lockfileVersion")?, "2" | "3") {
        return None;
    }
    let installed = top.get("packages")?.entries().map(|(folder, entry)| (folder.text(), entry));
    let (links, packages): (Vec<_>, Vec<_>) = installed.partition(|(_, entry)| entry.get("link").is_some());
    let mut numbers: Map<&str, u32> = packages.iter().map(|(folder, _)| *folder).zip(0..).collect();
    for (folder, link) in links {
        let target = *numbers.get(text(link, "resolved")?)?;
        numbers.insert(folder, target);
    }
    let mut locked = Locked { settings: settings(top, &["packages", "dependencies"]), ..Locked::default() };
    for (folder, entry) in packages {
        let name = folder.rsplit_once("node_modules/").map(|(_, name)| name);
        let mut package = package(name.unwrap_or(folder), folder, name.is_none().then_some(folder), entry);
        let find = |name: &str| {
            let mut around = [folder].into_iter().chain(paths::ancestors(folder)).chain([""]);
            around.find_map(|folder| numbers.get(&*child(folder, &format!("node_modules/{name}"))).copied())
        };
        package.needs = dependencies(entry).filter_map(|(name, _, kinds)| Some(need(find(name)?, kinds))).collect();
        locked.packages.push(package);
    }
    Some(locked)
}

/// Versions 4 to 10, of Yarn 2 and later. Yarn 1 does not list the workspace's members.
pub(super) fn yarn(top: Value<'_>) -> Option<Locked<'_>> {
    let metadata = top.get("__metadata")?;
    if !(4..=10).contains(&text(metadata, "version")?.parse::<u32>().ok()?) {
        return None;
    }
    let mut locked = Locked { settings: vec![metadata], ..Locked::default() };
    let mut by_range: Map<&str, u32> = Map::default();
    // Each with whether it is a member.
    let mut by_name: Map<&str, Vec<(u32, bool)>> = Map::default();
    for (number, (ranges, entry)) in (0..).zip(top.entries().filter(|(key, _)| !key.is("__metadata"))) {
        let resolution = text(entry, "resolution")?;
        let name = name_of(resolution);
        let folder = resolution.get(name.len()..)?.strip_prefix("@workspace:");
        for range in ranges.text().split(", ") {
            by_range.insert(range, number);
            by_name.entry(name_of(range)).or_default().push((number, folder.is_some()));
        }
        locked.packages.push(package(name, resolution, folder, entry));
    }
    for package in &mut locked.packages {
        for (name, range) in entries(package.entries[0], "dependencies") {
            let name = name.text();
            let exact =
                ["", "npm:"].iter().find_map(|protocol| by_range.get(&*format!("{name}@{protocol}{}", range.text())));
            if let Some(&exact) = exact {
                package.needs.push(need(exact, Kinds::REQUIRED));
                continue;
            }
            // A catalog or `resolutions` can stand for any version. If that joins two members, the manifests show it.
            let named = by_name.get(name).into_iter().flatten();
            let possible = named.filter(|(_, is_member)| !(*is_member && package.is_local));
            package.needs.extend(possible.map(|&(found, _)| need(found, Kinds::REQUIRED)));
        }
    }
    Some(locked)
}

/// Versions 0 to 2. A package's key is the names of those that it is installed under, then its own.
pub(super) fn bun(top: Value<'_>) -> Option<Locked<'_>> {
    if !matches!(text(top, "lockfileVersion")?, "0" | "1" | "2") {
        return None;
    }
    let described = ["workspaces", "packages", "catalog", "catalogs"];
    let mut locked = Locked { settings: settings(top, &described), ..Locked::default() };
    let mut by_folder: Map<&str, u32> = Map::default();
    let mut numbers: Map<&str, u32> = Map::default();
    // Each package's key, and the table that lists its dependencies.
    let mut users: Vec<(&str, Option<Value>)> = Vec::new();
    for (folder, entry) in top.get("workspaces")?.entries() {
        let folder = folder.text();
        by_folder.insert(folder, locked.packages.len() as u32);
        locked.packages.push(package(folder, "", Some(folder), entry));
        users.push((if folder.is_empty() { "" } else { text(entry, "name")? }, Some(entry)));
    }
    for (key, entry) in entries(top, "packages") {
        let key = key.text();
        let resolution = entry.items().next()?.text();
        let name = name_of(resolution);
        let source = resolution.get(name.len()..)?;
        if let Some(folder) = source.strip_prefix("@workspace:").or(source.strip_prefix("@root:")) {
            numbers.insert(key, *by_folder.get(folder)?);
            continue;
        }
        numbers.insert(key, locked.packages.len() as u32);
        locked.packages.push(package(name, key, None, entry));
        users.push((key, entry.items().find(|part| part.kind() == Kind::Map)));
    }
    for (package, (key, table)) in locked.packages.iter_mut().zip(users) {
        let is_scope = |around: &str| around.rsplit('/').next().is_some_and(|last| last.starts_with('@'));
        let find = |name: &str| {
            let around = [key].into_iter().chain(paths::ancestors(key)).chain([""]);
            around.filter(|around| !is_scope(around)).find_map(|around| numbers.get(&*child(around, name)).copied())
        };
        let wanted = table.into_iter().flat_map(dependencies);
        package.needs = wanted.filter_map(|(name, _, kinds)| Some(need(find(name)?, kinds))).collect();
    }
    Some(locked)
}
