//! Where a Cargo dependency comes from: a path, its workspace's table, or a patch.

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::source::{Format, Value};
use edgewise_core::table::Map;
use semver::{Version, VersionReq};

use super::{CONFIGS, Dependency, MANIFEST, manifest};
use crate::Root;
use crate::files::{at, entries, items, text};
use crate::workspace::open;

pub(super) enum Source {
    Path(String),
    /// `workspace = true`.
    Inherited,
    Fetched(Wanted),
}

/// A package from a registry or a repository.
pub(super) struct Wanted {
    origin: String,
    package: String,
    requirement: Option<String>,
}

/// A local package that stands in for a fetched one.
pub(super) struct Patch {
    pub folder: String,
    /// Nothing if it stands in wherever the package comes from.
    origin: Option<String>,
    version: Option<Version>,
}

impl Patch {
    /// What can't be judged fits.
    pub fn fits(&self, wanted: &Wanted) -> bool {
        let requirement = wanted.requirement.as_ref().and_then(|text| VersionReq::parse(text).ok());
        requirement.zip(self.version.as_ref()).is_none_or(|(requirement, version)| requirement.matches(version))
    }
}

pub(super) fn source(key: &str, entry: Value) -> Source {
    if let Some(path) = text(entry, "path") {
        return Source::Path(path.into());
    }
    if entry.get("workspace").is_some_and(Value::is_true) {
        return Source::Inherited;
    }
    Source::Fetched(Wanted {
        origin: origin(text(entry, "git").or(text(entry, "registry")).unwrap_or("crates-io")),
        package: text(entry, "package").unwrap_or(key).into(),
        requirement: if entry.is_scalar() { Some(entry.text()) } else { text(entry, "version") }.map(String::from),
    })
}

/// One spelling for each registry or repository.
fn origin(written: &str) -> String {
    let origin = written.trim_end_matches('/').trim_end_matches(".git").to_ascii_lowercase();
    if origin.ends_with("/crates.io-index") { "crates-io".into() } else { origin }
}

/// `[workspace.dependencies]`.
fn shared_table(top: Value) -> Map<String, Source> {
    let listed = top.get("workspace").into_iter().flat_map(|table| entries(table, "dependencies"));
    listed.map(|(key, entry)| (key.text().into(), source(key.text(), entry))).collect()
}

pub(super) struct Sources<'r> {
    pub root: &'r Root,
    /// By the folder of a workspace: this one, and those of local packages that are no members.
    shared: Map<String, Map<String, Source>>,
    /// By the name of the package.
    patches: Map<String, Vec<Patch>>,
}

impl<'r> Sources<'r> {
    pub fn new(root: &'r Root, top: Value, outline: &mut Outline) -> Self {
        let mut sources = Sources { root, shared: Map::default(), patches: Map::default() };
        sources.shared.insert(String::new(), shared_table(top));
        sources.note_patches("", top);
        for (_, entry) in entries(top, "replace") {
            sources.note_patch(None, "", text(entry, "path"));
        }
        for folder in root.ancestors("") {
            let load = |name: &&str| root.load(&root.join(&folder, &format!(".cargo/{name}")));
            let Some(file) = CONFIGS.iter().find_map(load) else { continue };
            let Ok(tree) = file.parse(Format::Toml) else {
                let message = format!("{} can't be parsed, so any `[patch]` in it was not read", quote(&file.name));
                outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(0).help("mend that file"));
                continue;
            };
            sources.note_patches(&folder, tree.root());
            for path in items(tree.root(), "paths") {
                sources.note_patch(None, &folder, Some(path.text()));
            }
        }
        sources
    }

    fn note_patches(&mut self, from: &str, top: Value) {
        for (written, patches) in entries(top, "patch") {
            for (_, entry) in patches.entries() {
                self.note_patch(Some(origin(written.text())), from, text(entry, "path"));
            }
        }
    }

    fn note_patch(&mut self, origin: Option<String>, from: &str, path: Option<&str>) {
        let Some(folder) = path.map(|path| self.root.join(from, path)) else { return };
        let own = open(self.root, &folder, &[MANIFEST], manifest).and_then(|(_, own)| own.ok()).unwrap_or_default();
        let version = own.version.and_then(|version| Version::parse(&version).ok());
        let name = own.name.map(|(name, _)| name).unwrap_or_default();
        self.patches.entry(name).or_default().push(Patch { folder, origin, version });
    }

    /// The source of a dependency of the package in `from`, whose workspace is in `home`, and the folder that its
    /// path starts in. Nothing if it is inherited, and the workspace does not list it.
    pub fn of<'s>(&'s self, home: &'s str, from: &'s str, dependency: &'s Dependency) -> Option<(&'s str, &'s Source)> {
        match &dependency.source {
            Source::Inherited => Some((home, self.shared.get(home)?.get(&dependency.key)?)),
            source => Some((from, source)),
        }
    }

    pub fn patches_for(&self, wanted: &Wanted) -> impl Iterator<Item = &Patch> {
        let named = self.patches.get(&wanted.package).into_iter().flatten();
        named.filter(|patch| patch.origin.as_ref().is_none_or(|origin| *origin == wanted.origin))
    }

    pub fn patched_folders(&self) -> impl Iterator<Item = &str> {
        self.patches.values().flatten().map(|patch| patch.folder.as_str())
    }

    /// The folder of a package's workspace: the nearest manifest at or above it that is one, or that names one.
    pub fn home(&self, package: &str) -> Option<String> {
        self.root.ancestors(package).find_map(|folder| {
            let home = |top: Value| match top.get("workspace") {
                Some(_) => Some(folder.clone()),
                None => Some(self.root.join(&folder, at(top, &["package", "workspace"])?.text())),
            };
            open(self.root, &folder, &[MANIFEST], home)?.1.ok()?
        })
    }

    /// The folders of the local packages that the crate in a folder passes on to its users.
    pub fn passed_on(&mut self, folder: &str) -> Vec<String> {
        let root = self.root;
        let Some((_, Ok(own))) = open(root, folder, &[MANIFEST], manifest) else { return Vec::new() };
        let home = self.home(folder).unwrap_or_default();
        self.shared.entry(home.clone()).or_insert_with_key(|home| {
            open(root, home, &[MANIFEST], shared_table).and_then(|(_, table)| table.ok()).unwrap_or_default()
        });
        let mut folders = Vec::new();
        for dependency in own.dependencies.iter().filter(|dependency| dependency.kinds != Kinds::DEV) {
            match self.of(&home, folder, dependency) {
                Some((from, Source::Path(path))) => folders.push(root.join(from, path)),
                Some((_, Source::Fetched(wanted))) => {
                    folders.extend(self.patches_for(wanted).map(|patch| patch.folder.clone()))
                }
                _ => {}
            }
        }
        folders
    }
}
