//! uv.lock. Markers are not evaluated, so the graph is that of all platforms together.

use edgewise_core::imported::Kinds;
use edgewise_core::paths;
use edgewise_core::source::Value;
use edgewise_core::table::Map;

use super::{Locked, Package, toml_packages};
use crate::Step;
use crate::files::{entries, items, text};

pub(crate) fn parse(top: Value<'_>) -> Step<Locked<'_>> {
    let mut locked = Locked::default();
    let packages = toml_packages(top, &mut locked)?;
    let mut by_name: Map<&str, Vec<u32>> = Map::default();
    for (number, &(entry, name)) in (0..).zip(&packages) {
        by_name.entry(name.text()).or_default().push(number);
        let local = ["editable", "virtual", "directory"].iter().find_map(|key| text(entry.get("source")?, key));
        locked.packages.push(Package {
            name: name.text().into(),
            version: text(entry, "version").unwrap_or_default().into(),
            source: source(entry).unwrap_or_default(),
            is_local: local.is_some(),
            folder: local.map(|folder| paths::clean(folder).unwrap_or(folder.into()).into()),
            place: name.place(),
            entries: vec![entry],
            needs: Vec::new(),
        });
    }
    for (number, (entry, _)) in packages.into_iter().enumerate() {
        let grouped =
            |key, kinds| entries(entry, key).flat_map(|(_, group)| group.items()).map(move |need| (need, kinds));
        let all = items(entry, "dependencies")
            .map(|need| (need, Kinds::REQUIRED))
            .chain(grouped("optional-dependencies", Kinds::OPTIONAL))
            .chain(grouped("dev-dependencies", Kinds::DEV))
            .chain(grouped("dependency-groups", Kinds::DEV));
        for (need, kinds) in all {
            let name = text(need, "name").unwrap_or_default();
            let version = text(need, "version");
            let source = source(need);
            let mut fitting = by_name.get(name).cloned().unwrap_or_default();
            fitting.retain(|&other| {
                let other = &locked.packages[other as usize];
                version.is_none_or(|version| version == other.version)
                    && source.as_ref().is_none_or(|source| *source == other.source)
            });
            match fitting[..] {
                [dependency] => locked.packages[number].needs.push((dependency, kinds, need.place())),
                _ => locked.unknown.add(name, number as u32, need.place()),
            }
        }
    }
    Ok(locked)
}

fn source(entry: Value) -> Option<String> {
    let parts = entry.get("source")?.entries().map(|(kind, place)| format!("{}+{}", kind.text(), place.text()));
    Some(parts.collect::<Vec<_>>().join(" "))
}
