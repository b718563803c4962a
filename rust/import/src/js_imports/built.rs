//! From a file that a build would make, back to its source.

use super::dialect::stem;
use super::project::Project;
use crate::folders::{self, around, folder_of};

/// Where packages usually keep their sources. The last is the package's own folder.
pub(super) const SOURCE_FOLDERS: [&str; 4] = ["src", "source", "lib", ""];
/// What builds call their folders, and the folders inside those that they make for each format.
const OUTPUT_FOLDERS: [&str; 22] = [
    "dist",
    "build",
    "out",
    "output",
    "lib",
    "esm",
    "es",
    "cjs",
    "mjs",
    "umd",
    "commonjs",
    "module",
    "modern",
    "legacy",
    "types",
    "typings",
    "dts",
    "typescript",
    "node",
    "browser",
    "development",
    "production",
];
/// What builds put before a file's extension.
const FORMATS: [&str; 7] = [".min", ".esm", ".es", ".cjs", ".umd", ".module", ".modern"];

/// The package around a path, and the path from there.
fn in_package<'a>(project: &Project, path: &'a str) -> Option<(&'a str, &'a str)> {
    let home = project.owner(folder_of(path))?;
    Some((home, path[home.len()..].trim_start_matches('/')))
}

/// Whether a file that exists was surely built. A `lib` or `build` may just as well hold sources.
pub(super) fn is_output(project: &Project, path: &str) -> bool {
    paths_around(path).any(|folder| project.outputs.contains_key(folder) && !project.packages.contains_key(folder))
        || path.contains("dist/") && in_package(project, path).is_some_and(|(_, rest)| rest.starts_with("dist/"))
}

fn paths_around(path: &str) -> impl Iterator<Item = &str> {
    around(folder_of(path)).filter(|folder| !folder.is_empty())
}

/// Where the source of a path may be, less its extension, the likeliest first.
pub(super) fn source_stems(project: &Project, path: &str) -> Vec<String> {
    let path = stem(path);
    let mut found = Vec::new();
    for output in paths_around(path) {
        let starts = project.outputs.get(output).into_iter().flatten();
        found.extend(starts.map(|start| folders::child(start, &path[output.len() + 1..])));
    }
    if let Some((home, rest)) = in_package(project, path) {
        for name in source_names(rest) {
            found.extend(SOURCE_FOLDERS.map(|start| project.root.join(home, &format!("./{start}/{name}"))));
        }
    }
    found.retain(|source| source != path);
    found
}

/// A package's path, less ever more of what a build adds: `dist/esm/a.min` gives `esm/a.min`, `a.min` and `a`.
fn source_names(path: &str) -> Vec<String> {
    let is_added = |name: &&str| OUTPUT_FOLDERS.contains(name) || name.starts_with("dist-");
    let mut parts: Vec<&str> = path.split('/').collect();
    let mut names = Vec::new();
    if !is_added(&parts[0]) {
        return names;
    }
    while let Some(at) = parts[..parts.len() - 1].iter().position(is_added) {
        parts.remove(at);
        names.push(parts.join("/"));
    }
    if let Some(last) = names.last() {
        let plain = FORMATS.iter().fold(last.as_str(), |name, format| name.strip_suffix(format).unwrap_or(name));
        names.extend((plain != last).then(|| plain.to_owned()));
    }
    names
}
