//! Where imports start, and so what each module is called.
//!
//! No code is run, so `sys.path` is not known. A source root is the folder itself, a project in it, or a folder that a
//! project's settings name. Where nothing says so, the imports tell: if they name `app` and never `backend`, then
//! `backend/app` is the package `app`.

use std::borrow::Cow;

use edgewise_core::imported::{Language, SourceFile};
use edgewise_core::paths;
use edgewise_core::table::{Map, Set};
use edgewise_pyscan::Scan;

use super::walk::{Tree, last_name};
use super::{project, stdlib};
use crate::{Root, discover, folders};

/// If the root lies in a package, every path here starts with that package's folders.
pub(super) struct Layout<'t> {
    /// Those folders, with a slash at the end. Usually it is empty.
    pub prefix: String,
    /// By file.
    pub paths: Vec<Cow<'t, str>>,
    pub packages: Set<String>,
    pub roots: Set<String>,
    /// The first name of every absolute import.
    pub imported_names: Set<String>,
    pub stdlib: Set<&'static str>,
    /// What the names of test files match.
    pub test_patterns: Vec<String>,
}

/// The folders around a path, nearest first. The last is the root, which is empty.
pub(super) fn folders_around(path: &str) -> impl Iterator<Item = &str> {
    paths::ancestors(path).chain([""])
}

/// The rest of a path that lies in a folder.
pub(super) fn below<'p>(folder: &str, path: &'p str) -> &'p str {
    path[folder.len()..].trim_start_matches('/')
}

/// A file's path without its extension. For an `__init__`, it is that of the folder.
pub(super) fn module_path(path: &str) -> &str {
    let stem = Language::Python.stem(path).unwrap_or(path);
    stem.strip_suffix("/__init__").unwrap_or(stem)
}

pub(super) fn first_name(path: &str) -> &str {
    path.split_once(['/', '.']).map_or(path, |(first, _)| first)
}

impl<'t> Layout<'t> {
    pub fn new<'s>(
        root: &Root,
        tree: &'t Tree,
        scans: impl Iterator<Item = &'s Scan>,
        root_packages: Vec<&'s str>,
    ) -> Self {
        let prefix = if tree.packages.contains("") { package_prefix(root) } else { String::new() };
        let prefixed = |path: &'t String| -> Cow<'t, str> {
            if prefix.is_empty() { path.into() } else { format!("{prefix}{path}").into() }
        };
        let mut packages: Set<String> = paths::ancestors(&prefix).map(String::from).collect();
        let folders = tree.packages.iter().filter(|folder| !folder.is_empty());
        packages.extend(folders.map(|folder| prefixed(folder).into_owned()));
        let mut imported_names: Set<&str> = root_packages.into_iter().map(first_name).collect();
        for scan in scans {
            let absolute = scan.imports.iter().filter(|import| import.steps_up(false).is_none());
            imported_names.extend(absolute.map(|import| first_name(scan.module(import))));
        }
        let mut layout = Layout {
            paths: tree.files.iter().map(prefixed).collect(),
            prefix,
            packages,
            roots: Set::from_iter([String::new()]),
            imported_names: imported_names.into_iter().map(String::from).collect(),
            stdlib: stdlib::names().collect(),
            test_patterns: vec!["test_*.py".into(), "*_test.py".into(), "tests.py".into()],
        };
        if layout.prefix.is_empty() {
            layout.add_projects(root, tree);
            layout.add_evident_roots();
        }
        layout
    }

    fn add_projects(&mut self, root: &Root, tree: &Tree) {
        let members: Set<&String> = tree.members.iter().collect();
        let is_own = |folder: &String| {
            let is_in_package = folders_around(folder).chain([&**folder]).any(|above| self.packages.contains(above));
            members.contains(folder) || !is_in_package && folder.split('/').all(discover::is_own)
        };
        let mut roots = Vec::new();
        let mut patterns = Vec::new();
        let has_src = !self.imported_names.contains("src");
        roots.extend(has_src.then(|| "src".into()));
        for folder in tree.configured.iter().filter(|folder| is_own(folder)) {
            let mut settings = project::read(root, folder);
            if settings.is_project || members.contains(folder) {
                roots.push(folder.clone());
                roots.extend(has_src.then(|| folders::child(folder, "src")));
            }
            // pytest is often told to look in `tests` too, whose modules should keep their names.
            let sources = settings.source_folders.iter().map(|source| root.join(folder, source));
            roots.extend(sources.filter(|source| !last_name(source).starts_with("test")));
            patterns.append(&mut settings.test_patterns);
        }
        self.roots.extend(roots);
        patterns.sort_unstable();
        patterns.dedup();
        self.test_patterns.append(&mut patterns);
    }

    /// Adds the folder of each package that is imported by a name which no root has.
    fn add_evident_roots(&mut self) {
        let provided: Set<&str> = self.paths.iter().map(|path| first_name(below(self.root_of(path), path))).collect();
        let mut evident = Vec::new();
        for package in &self.packages {
            let name = last_name(package);
            if !self.imported_names.contains(name) || provided.contains(name) || self.stdlib.contains(name) {
                continue;
            }
            let folder = folders_around(package).next().unwrap_or_default();
            let is_top = !folders_around(package).any(|above| self.packages.contains(above));
            let is_own = below(self.root_of(package), folder).split('/').all(discover::is_own);
            if is_top && is_own && !self.is_namespace(folder) {
                evident.push(folder.to_owned());
            }
        }
        self.roots.extend(evident);
    }

    /// The innermost source root around a path.
    pub fn root_of<'p>(&self, path: &'p str) -> &'p str {
        folders_around(path).find(|folder| self.roots.contains(*folder)).unwrap_or_default()
    }

    /// Whether imports go through a folder that has no `__init__`, rather than start in it.
    pub fn is_namespace(&self, folder: &str) -> bool {
        !self.roots.contains(folder) && self.imported_names.contains(first_name(below(self.root_of(folder), folder)))
    }

    /// A module and its stub get one id.
    pub fn give_ids(&self, files: &mut [SourceFile]) {
        let name = |path: &Cow<str>| {
            let root = self.root_of(path);
            let inside = below(root, module_path(path));
            if inside.is_empty() { "__init__".into() } else { inside.replace('/', ".") }
        };
        let names: Vec<String> = self.paths.iter().map(name).collect();
        // The first file of each name, and whether another module has that name too.
        let mut owners = Map::<&str, (&str, bool)>::default();
        for (name, path) in names.iter().zip(&self.paths) {
            let (first, is_shared) = owners.entry(name).or_insert((path, false));
            *is_shared |= first.trim_end_matches('i') != path.trim_end_matches('i');
        }
        for ((file, name), path) in files.iter_mut().zip(&names).zip(&self.paths) {
            let is_spelled = !below(self.root_of(path), module_path(path)).contains('.');
            if is_spelled && !owners[&**name].1 {
                file.id = name.clone();
                continue;
            }
            let module = path.strip_suffix('i').filter(|module| self.paths.binary_search(&(*module).into()).is_ok());
            file.id = module.unwrap_or(path)[self.prefix.len()..].into();
            file.shared_name = Some(name.clone());
        }
    }
}

/// The folders from the top of the root's package down to the root. A project with a stray `__init__.py` has none.
fn package_prefix(root: &Root) -> String {
    let folder = root.path("").canonicalize().unwrap_or_default();
    let is_package = |folder: &&std::path::Path| {
        let has = |name| folder.join(name).exists();
        (has("__init__.py") || has("__init__.pyi"))
            && !has("pyproject.toml")
            && !has(".git")
            && !folder.ends_with("src")
    };
    let names = folder.ancestors().take_while(is_package).filter_map(|package| package.file_name());
    names.fold(String::new(), |inner, name| format!("{}/{inner}", name.to_string_lossy()))
}
