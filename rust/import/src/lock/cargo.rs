//! Cargo.lock. It does not say which dependencies are for development.

use edgewise_core::imported::Kinds;
use edgewise_core::source::Value;
use edgewise_core::table::Map;

use super::{Locked, Package, toml_packages};
use crate::Step;
use crate::files::{items, text};

pub(crate) fn parse(top: Value<'_>) -> Step<Locked<'_>> {
    let mut locked = Locked::default();
    let entries = toml_packages(top, &mut locked)?;
    let mut by_name: Map<&str, Vec<u32>> = Map::default();
    for (number, &(entry, name)) in (0..).zip(&entries) {
        by_name.entry(name.text()).or_default().push(number);
        let source = text(entry, "source");
        locked.packages.push(Package {
            name: name.text().into(),
            version: text(entry, "version").unwrap_or_default().into(),
            source: without_commit(source.unwrap_or_default()).into(),
            is_local: source.is_none(),
            place: name.place(),
            // How a dependency is spelled changes when a second version of it arrives anywhere.
            entries: entry.entries().filter(|(key, _)| !key.is("dependencies")).map(|(_, value)| value).collect(),
            ..Package::default()
        });
    }
    for (number, (entry, _)) in entries.into_iter().enumerate() {
        for written in items(entry, "dependencies") {
            let mut parts = written.text().splitn(3, ' ');
            let name = parts.next().unwrap_or_default();
            let version = parts.next();
            let source = parts.next().map(|source| without_commit(source.trim_matches(['(', ')'])));
            let package = |number: u32| &locked.packages[number as usize];
            let mut fitting = by_name.get(name).cloned().unwrap_or_default();
            fitting.retain(|&other| {
                version.is_none_or(|version| version == package(other).version)
                    && source.is_none_or(|source| source == package(other).source)
            });
            if fitting.len() > 1 && version.is_some() {
                fitting.retain(|&other| package(other).is_local);
            }
            match fitting[..] {
                [dependency] => locked.packages[number].needs.push((dependency, Kinds::REQUIRED, written.place())),
                _ => locked.unknown.add(written.text(), number as u32, written.place()),
            }
        }
    }
    Ok(locked)
}

fn without_commit(source: &str) -> &str {
    source.split('#').next().unwrap_or(source)
}
