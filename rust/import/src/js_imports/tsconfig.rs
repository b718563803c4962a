//! tsconfig.json and jsconfig.json: aliases, where output goes, and which files a project covers.

use std::sync::Arc;

use edgewise_core::paths;
use edgewise_core::source::{Kind, Value};
use edgewise_core::table::Map;

use super::package::best_match;
use super::read_json;
use crate::Root;
use crate::files::{items, one_or_many};
use crate::folders::{self, around, folder_of, is_inside};

/// Stands for the folder of the file at which a chain of `extends` starts.
const CONFIG_DIR: &str = "${configDir}";
/// The longest chain of `extends` that is followed.
const DEEPEST: usize = 64;

/// A setting, and the folder of the file that states it.
#[derive(Clone)]
struct Stated<T> {
    value: T,
    folder: String,
}

type Aliases = Vec<(String, Vec<String>)>;

/// One file's settings, with those that it inherits.
#[derive(Clone, Default)]
pub(super) struct Tsconfig {
    pub folder: String,
    paths: Option<Stated<Arc<Aliases>>>,
    /// By key, those that hold a path or a list of paths.
    places: Map<&'static str, Stated<Vec<String>>>,
    pub conditions: Option<Vec<String>>,
    /// An import with nothing but `type` names in its braces still loads the module.
    pub keeps_imports: Option<bool>,
    /// The paths of the projects that it refers to. These are not inherited.
    pub references: Vec<String>,
}

/// Reads each file once.
pub(super) struct Loader<'l> {
    pub root: &'l Root,
    /// The paths that a name in `extends` may lead to, from a folder.
    pub in_package: &'l dyn Fn(&str, &str) -> Vec<String>,
    pub loaded: Map<String, Option<Arc<Tsconfig>>>,
    /// The files that are not JSON.
    pub broken: Vec<String>,
}

impl Loader<'_> {
    /// Nothing if there is no such file, as with a base from a package that is not installed.
    pub fn load(&mut self, path: &str, depth: usize) -> Option<Arc<Tsconfig>> {
        if let Some(known) = self.loaded.get(path) {
            return known.clone();
        }
        // A file that extends itself finds this.
        self.loaded.insert(path.into(), None);
        let root = self.root;
        let Ok(config) = read_json(root, path, |top| Arc::new(self.read(top, folder_of(path), depth)))? else {
            self.broken.push(path.into());
            return None;
        };
        self.loaded.insert(path.into(), Some(config.clone()));
        Some(config)
    }

    fn read(&mut self, top: Value, folder: &str, depth: usize) -> Tsconfig {
        let mut config = Tsconfig { folder: folder.into(), ..Tsconfig::default() };
        for base in top.get("extends").into_iter().flat_map(one_or_many).filter(|_| depth < DEEPEST) {
            let base = base.text();
            let places = match base.starts_with(['.', '/']) {
                true => vec![self.root.join(folder, base)],
                false => (self.in_package)(folder, base),
            };
            let spellings =
                |path: &String| [path.clone(), format!("{path}.json"), folders::child(path, "tsconfig.json")];
            if let Some(base) = places.iter().flat_map(spellings).find_map(|path| self.load(&path, depth + 1)) {
                config.inherit(&base);
            }
        }
        config.take_places(top, &["files", "include", "exclude"]);
        if let Some(options) = top.get("compilerOptions") {
            config.take_options(options);
        }
        for reference in items(top, "references").filter_map(|reference| reference.get("path")) {
            let path = self.root.join(folder, reference.text());
            config.references.push(if path.ends_with(".json") { path } else { folders::child(&path, "tsconfig.json") });
        }
        config
    }
}

fn texts(value: Value) -> Vec<String> {
    one_or_many(value).filter(|item| item.kind() == Kind::Text).map(|item| item.text().into()).collect()
}

impl Tsconfig {
    fn inherit(&mut self, base: &Tsconfig) {
        self.paths = base.paths.clone().or(self.paths.take());
        self.places.extend(base.places.clone());
        self.conditions = base.conditions.clone().or(self.conditions.take());
        self.keeps_imports = base.keeps_imports.or(self.keeps_imports);
    }

    fn take_places(&mut self, table: Value, keys: &[&'static str]) {
        for &key in keys {
            if let Some(value) = table.get(key) {
                self.places.insert(key, Stated { value: texts(value), folder: self.folder.clone() });
            }
        }
    }

    fn take_options(&mut self, options: Value) {
        self.take_places(options, &["baseUrl", "outDir", "declarationDir", "rootDir", "rootDirs"]);
        if let Some(paths) = options.get("paths") {
            let aliases = paths.entries().map(|(key, targets)| (key.text().into(), texts(targets))).collect();
            self.paths = Some(Stated { value: Arc::new(aliases), folder: self.folder.clone() });
        }
        if let Some(conditions) = options.get("customConditions") {
            self.conditions = Some(texts(conditions));
        }
        if let Some(flag) = options.get("verbatimModuleSyntax") {
            self.keeps_imports = Some(flag.is_true());
        }
    }

    fn locate(&self, root: &Root, stated_in: &str, path: &str) -> String {
        match path.strip_prefix(CONFIG_DIR) {
            Some(rest) => root.join(&self.folder, rest.trim_start_matches('/')),
            None => root.join(stated_in, path),
        }
    }

    /// A setting's paths, from the root.
    pub fn places(&self, root: &Root, key: &str) -> Vec<String> {
        let Some(Stated { value, folder }) = self.places.get(key) else { return Vec::new() };
        value.iter().map(|path| self.locate(root, folder, path)).collect()
    }

    pub fn has_aliases(&self) -> bool {
        self.paths.is_some() || self.places.contains_key("baseUrl")
    }

    /// Where `paths`, and then `baseUrl`, say to look for a name.
    pub fn aliased(&self, root: &Root, specifier: &str) -> Vec<String> {
        let base = self.places(root, "baseUrl").pop();
        let mut found = Vec::new();
        if let Some(paths) = &self.paths
            && let Some((targets, star)) = best_match(&paths.value, specifier)
        {
            let start = base.as_ref().unwrap_or(&paths.folder);
            found.extend(targets.iter().map(|target| self.locate(root, start, &target.replacen('*', star, 1))));
        }
        found.extend(base.map(|base| root.join(&base, specifier)));
        found
    }

    /// Whether `files`, `include` and `exclude` take a file in.
    pub fn covers(&self, root: &Root, path: &str) -> bool {
        let is_listed = |key| {
            let takes_in = |pattern: &String| {
                // Only `*` and `?` are wildcards here, and a folder's name may hold brackets.
                let glob = paths::escape(pattern).replace("\\*", "*").replace("\\?", "?");
                around(path).any(|own| own == pattern || paths::matches_glob(&glob, own.as_bytes()))
            };
            self.places(root, key).iter().any(takes_in)
        };
        let lists_nothing = !self.places.contains_key("files") && !self.places.contains_key("include");
        let is_included = if lists_nothing { is_inside(path, &self.folder) } else { is_listed("include") };
        is_listed("files") || is_included && !is_listed("exclude")
    }
}
