//! The lockfiles of pnpm, npm and Yarn, as far as telling what changed in them needs.
//!
//! Each reader gives nothing for a version of the format that it does not know.

use edgewise_core::imported::Kinds;
use edgewise_core::source::Value;
use edgewise_core::table::Map;

use super::{Locked, Package, settings};
use crate::files::{entries, text};

/// The name in `name@rest`.
fn name_of(key: &str) -> &str {
    let key = key.trim_start_matches('/');
    key.match_indices('@').find(|(at, _)| *at > 0).map_or(key, |(at, _)| &key[..at])
}

fn package<'t>(name: &str, key: &str, folder: Option<&str>, entry: Value<'t>) -> Package<'t> {
    Package {
        name: name.into(),
        source: key.into(),
        is_local: folder.is_some(),
        folder: folder.map(|folder| if folder == "." { "" } else { folder }.into()),
        entries: vec![entry],
        ..Package::default()
    }
}

fn dependencies<'t>(entry: Value<'t>, groups: &'static [&str]) -> impl Iterator<Item = (&'t str, Value<'t>)> {
    groups.iter().flat_map(move |group| entries(entry, group)).map(|(name, wanted)| (name.text(), wanted))
}

fn needs(found: impl IntoIterator<Item = u32>) -> Vec<(u32, Kinds, u32)> {
    found.into_iter().map(|dependency| (dependency, Kinds::REQUIRED, 0)).collect()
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
    let importers = top.get("importers")?.entries();
    locked.packages.extend(importers.map(|(folder, entry)| package(folder.text(), "", Some(folder.text()), entry)));
    for package in &mut locked.packages {
        let mut found = Vec::new();
        for (name, wanted) in
            dependencies(package.entries[0], &["dependencies", "optionalDependencies", "devDependencies"])
        {
            let version = wanted.get("version").unwrap_or(wanted).text();
            if !version.starts_with("link:") {
                let aliased = || numbers.get(version.trim_start_matches('/'));
                found.push(*numbers.get(format!("{name}@{version}").as_str()).or_else(aliased)?);
            }
        }
        package.needs = needs(found);
    }
    Some(locked)
}

/// Versions 2 and 3, in which each package is keyed by the folder that it is installed in.
pub(super) fn npm(top: Value<'_>) -> Option<Locked<'_>> {
    const GROUPS: &[&str] = &["dependencies", "optionalDependencies", "peerDependencies", "devDependencies"];
    let installed = top.get("packages")?;
    let numbers: Map<&str, u32> = installed.entries().map(|(folder, _)| folder.text()).zip(0..).collect();
    let mut locked = Locked { settings: settings(top, &["packages", "dependencies"]), ..Locked::default() };
    for (folder, entry) in installed.entries().map(|(folder, entry)| (folder.text(), entry)) {
        let name = folder.rsplit_once("node_modules/").map(|(_, name)| name);
        let mut package = package(name.unwrap_or(folder), folder, name.is_none().then_some(folder), entry);
        let find = |name: &str| {
            let around = [folder].into_iter().chain(edgewise_core::paths::ancestors(folder)).chain([""]);
            around
                .map(|folder| crate::folders::child(folder, &format!("node_modules/{name}")))
                .find_map(|place| numbers.get(&*place).copied())
        };
        package.needs = needs(dependencies(entry, GROUPS).filter_map(|(name, _)| find(name)));
        locked.packages.push(package);
    }
    Some(locked)
}

/// Yarn 2 and later. Yarn 1 does not list the workspace's members.
pub(super) fn yarn(top: Value<'_>) -> Option<Locked<'_>> {
    let mut locked = Locked { settings: vec![top.get("__metadata")?], ..Locked::default() };
    let (mut by_range, mut by_name) = (Map::<&str, u32>::default(), Map::<&str, Vec<u32>>::default());
    for (number, (ranges, entry)) in (0..).zip(top.entries().filter(|(key, _)| !key.is("__metadata"))) {
        let resolution = text(entry, "resolution")?;
        let name = name_of(resolution);
        for range in ranges.text().split(", ") {
            by_range.insert(range, number);
            by_name.entry(name_of(range)).or_default().push(number);
        }
        locked.packages.push(package(
            name,
            resolution,
            resolution.get(name.len()..)?.strip_prefix("@workspace:"),
            entry,
        ));
    }
    for package in &mut locked.packages {
        let fitting = |(name, range): (&str, Value)| {
            let exact =
                ["", "npm:"].iter().find_map(|protocol| by_range.get(&*format!("{name}@{protocol}{}", range.text())));
            // `resolutions` can put any version of a package in the place of the one asked for.
            exact.map_or_else(|| by_name.get(name).cloned().unwrap_or_default(), |&exact| vec![exact])
        };
        package.needs = needs(dependencies(package.entries[0], &["dependencies"]).flat_map(fitting));
    }
    Some(locked)
}
