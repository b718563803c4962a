//! The manifests and settings of a folder, by which its imports are resolved.

use std::sync::{Arc, Mutex};

use edgewise_core::parallel;
use edgewise_core::table::{Map, Set};

use super::package::{Package, is_built_in, split_specifier};
use super::read_json;
use super::resolve::{EntryKey, Resolution};
use super::sources::Sources;
use super::tsconfig::{Loader, Tsconfig};
use crate::Root;
use crate::folders::{self, around, folder_of, is_inside, name_of};
use crate::workspace::js::Links;

pub(super) struct Project<'p> {
    pub root: &'p Root,
    pub sources: Sources<'p>,
    /// Every file, sorted.
    pub files: &'p [String],
    /// By folder.
    pub packages: Map<&'p str, Package>,
    /// The packages that any manifest depends on. One member can often import what another has installed.
    pub declared: Set<String>,
    links: &'p [Links],
    /// By folder, the project that starts there and then those that it refers to.
    configs: Map<&'p str, Vec<Arc<Tsconfig>>>,
    /// For each `outDir`, the folders whose files may be compiled into it.
    pub outputs: Map<String, Vec<String>>,
    /// The manifests and settings that are not JSON.
    pub broken: Vec<String>,
    /// Where the imports of local packages have led so far.
    pub entries: Mutex<Map<EntryKey, Arc<Resolution>>>,
}

/// What holds for the imports of one file.
pub(super) struct Scope<'s> {
    pub folder: &'s str,
    /// The folder of the nearest package.json.
    pub home: Option<&'s str>,
    pub config: Option<&'s Tsconfig>,
}

impl<'p> Project<'p> {
    pub fn new(root: &'p Root, files: &'p [String], links: &'p [Links]) -> Self {
        let mut project = Project {
            root,
            sources: Sources::new(files),
            files,
            packages: Map::default(),
            declared: Set::default(),
            links,
            configs: Map::default(),
            outputs: Map::default(),
            broken: Vec::new(),
            entries: Mutex::default(),
        };
        project.read_packages();
        project.read_configs();
        project
    }

    fn read_packages(&mut self) {
        let manifests: Vec<&'p String> = self.files.iter().filter(|path| name_of(path) == "package.json").collect();
        let parts = parallel::map(parallel::split(manifests.len(), folders::GRAIN), |range| {
            manifests[range].iter().map(|path| read_json(self.root, path, Package::read)).collect::<Vec<_>>()
        });
        for (path, package) in manifests.into_iter().zip(parts.into_iter().flatten()) {
            match package {
                Some(Ok(package)) => _ = self.packages.insert(folder_of(path), package),
                Some(Err(_)) => self.broken.push(path.clone()),
                None => {}
            }
        }
        let names: Set<&String> = self.packages.values().flat_map(|package| &package.declared).collect();
        self.declared = names.into_iter().cloned().collect();
    }

    fn read_configs(&mut self) {
        let in_package = |folder: &str, specifier: &str| self.settings_in_package(folder, specifier);
        let mut loader =
            Loader { root: self.root, in_package: &in_package, loaded: Map::default(), broken: Vec::new() };
        let mut configs = Map::default();
        let mut outputs = Map::<String, Vec<String>>::default();
        for path in self.files {
            let name = name_of(path);
            if !name.ends_with(".json") || !name.starts_with("tsconfig") && name != "jsconfig.json" {
                continue;
            }
            let Some(config) = loader.load(path, 0) else { continue };
            for output in ["outDir", "declarationDir"].into_iter().flat_map(|key| config.places(self.root, key)) {
                // Without `rootDir`, the compiler starts at the folder that all sources share.
                let mut starts = config.places(self.root, "rootDir");
                starts.extend(config.places(self.root, "include").iter().map(|glob| literal_folder(glob).into()));
                starts.extend([folders::child(&config.folder, "src"), config.folder.clone()]);
                outputs.entry(output).or_default().append(&mut starts);
            }
            if name == "tsconfig.json" || name == "jsconfig.json" {
                configs.insert(folder_of(path), with_references(config, &mut loader));
            }
        }
        let mut broken = loader.broken;
        self.broken.append(&mut broken);
        self.configs = configs;
        self.outputs = outputs;
    }

    /// The paths that a name such as `@acme/tsconfig/base.json` may stand for.
    fn settings_in_package(&self, folder: &str, specifier: &str) -> Vec<String> {
        let Some((name, rest)) = split_specifier(specifier) else { return Vec::new() };
        let Some(home) = self.package_named(folder, name) else { return Vec::new() };
        let exports = self.packages.get(&*home).and_then(|package| package.exports.as_ref());
        let mut targets = exports.map(|exports| exports.targets(&subpath(rest), |_| true)).unwrap_or_default();
        targets.push(rest.into());
        targets.iter().map(|target| self.root.join(&home, target)).collect()
    }

    /// The folder of the local package that a name means in a folder. Nothing if it means a fetched one.
    pub fn package_named(&self, folder: &str, name: &str) -> Option<String> {
        if is_built_in(name) {
            return None;
        }
        for (home, package) in around(folder).filter_map(|home| Some((home, self.packages.get(home)?))) {
            if package.declared.contains(name) {
                let in_workspace = self.links.iter().find_map(|links| links.declared(home, name));
                let by_path = || package.linked.iter().find(|(own, _)| own == name);
                return in_workspace.map(String::from).or_else(|| Some(self.root.join(home, &by_path()?.1)));
            }
            if package.name.as_deref() == Some(name) && package.exports.is_some() {
                return Some(home.into());
            }
        }
        self.links.iter().find_map(|links| links.member(folder, name)).map(String::from)
    }

    pub fn scope<'s>(&'s self, path: &'s str) -> Scope<'s> {
        let folder = folder_of(path);
        let home = around(folder).find(|home| self.packages.contains_key(home));
        Scope { folder, home, config: self.config_for(path) }
    }

    /// The nearest project, or the one of its references that takes the file in.
    fn config_for(&self, path: &str) -> Option<&Tsconfig> {
        let (nearest, referred) = around(folder_of(path)).find_map(|folder| self.configs.get(folder))?.split_first()?;
        let covering = referred.iter().find(|config| config.covers(self.root, path));
        // Tests often lie outside every project, and get the same aliases from the bundler.
        let with_aliases = || [nearest].into_iter().chain(referred).find(|config| config.has_aliases());
        Some(covering.or_else(with_aliases).unwrap_or(nearest))
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.binary_search_by(|own| own.as_str().cmp(path)).is_ok()
    }
}

/// A project, and those that it refers to which could take in a file that has no nearer one.
fn with_references(config: Arc<Tsconfig>, loader: &mut Loader) -> Vec<Arc<Tsconfig>> {
    let mut seen = Set::default();
    let mut found = vec![config];
    let mut next = 0;
    while let Some(config) = found.get(next).cloned() {
        next += 1;
        let is_variant = |path: &&String| name_of(path) != "tsconfig.json";
        let fresh = config.references.iter().filter(is_variant).filter(|path| seen.insert(String::clone(path)));
        let referred = fresh.filter_map(|path| loader.load(path, 0)).collect::<Vec<_>>();
        let home = found[0].folder.clone();
        found.extend(referred.into_iter().filter(|other| is_inside(&other.folder, &home)));
    }
    found
}

/// What `exports` calls the part of a specifier after the package's name.
pub(super) fn subpath(rest: &str) -> String {
    if rest.is_empty() { ".".into() } else { format!("./{rest}") }
}

/// The folders of a glob before its first wildcard.
fn literal_folder(glob: &str) -> &str {
    glob.find(['*', '?']).map_or(glob, |at| folder_of(&glob[..at]))
}
