//! Where each import leads. Names are written as paths here, `app/db`, so that a relative import is a step up.
//!
//! As in grimp, an import leads to the module of its whole name, or else to the module one name shorter.

use std::sync::Arc;

use edgewise_core::imported::{FileNumber, Import, Kinds, Position, SourceFile, Target};
use edgewise_core::paths;
use edgewise_core::table::{Map, Set};
use edgewise_pyscan::Kind;

use super::Scanned;
use super::layout::{Layout, below, first_name, folders_around, module_path};
use super::walk::last_name;

/// A module, and the folder from which its name counts.
#[derive(Clone, Copy)]
struct Entry<'l> {
    file: FileNumber,
    start: &'l str,
}

pub(super) struct Resolver<'l> {
    layout: &'l Layout<'l>,
    /// Modules by their names from each source root around them.
    rooted: Map<&'l str, Vec<Entry<'l>>>,
    /// Modules by their names from each other folder that is no package. A script's folder is on `sys.path`, and
    /// pytest puts a test's there.
    loose: Map<&'l str, Vec<Entry<'l>>>,
    /// The names in `rooted` that have others below them, whether they are modules or namespace packages.
    parents: Set<&'l str>,
    /// By folder.
    conftests: Map<&'l str, FileNumber>,
}

/// What one thread keeps from file to file.
#[derive(Default)]
pub(super) struct Buffers {
    name: String,
    found: SourceFile,
    /// The names of outside packages. Each is held once, however often it is imported.
    outside: Set<Arc<str>>,
}

impl<'l> Resolver<'l> {
    pub fn new(layout: &'l Layout) -> Self {
        let mut resolver = Resolver {
            layout,
            rooted: Map::default(),
            loose: Map::default(),
            parents: Set::default(),
            conftests: Map::default(),
        };
        for (file, path) in (0..).zip(&layout.paths) {
            let module = module_path(path);
            let has_code = |stub: &str| layout.paths.binary_search(&stub[..stub.len() - 1].into()).is_ok();
            let is_hidden_by_package = !is_package_file(path) && layout.packages.contains(module);
            if path.ends_with(".pyi") && has_code(path) || is_hidden_by_package {
                continue;
            }
            for start in folders_around(module) {
                let name = below(start, module);
                if layout.roots.contains(start) {
                    add_entry(&mut resolver.rooted, name, Entry { file, start });
                    resolver.parents.extend(paths::ancestors(name));
                } else if !layout.packages.contains(start) {
                    add_entry(&mut resolver.loose, name, Entry { file, start });
                }
            }
            if last_name(path) == "conftest.py" {
                resolver.conftests.insert(folders_around(path).next().unwrap_or_default(), file);
            }
        }
        resolver
    }

    /// Fills in what a file needs.
    pub fn resolve(&self, number: usize, scanned: &Scanned, file: &mut SourceFile, buffers: &mut Buffers) {
        let Buffers { name, found, outside } = buffers;
        let path = &*self.layout.paths[number];
        let root = self.layout.root_of(path);
        let mut importer = Importer { resolver: self, path, found, outside };
        for (import, &position) in scanned.scan.imports.iter().zip(&scanned.positions) {
            let steps_up = import.steps_up(is_package_file(path));
            if !write_name(name, scanned.scan.module(import), steps_up, path, root) {
                continue;
            }
            let kind = match import.kind {
                _ if path.ends_with(".pyi") => Kinds::TYPING,
                Kind::Required => Kinds::REQUIRED,
                Kind::Lazy => Kinds::LAZY,
                Kind::Typing => Kinds::TYPING,
            };
            let request = Request { kind, is_dynamic: import.is_dynamic, position, is_relative: steps_up.is_some() };
            importer.add(name, scanned.scan.names(import), request);
        }
        for import in &scanned.scan.computed_below {
            if write_name(name, scanned.scan.module(import), import.steps_up(is_package_file(path)), path, root) {
                importer.add_all_below(name);
            }
        }
        importer.add_package(below(root, module_path(path)));
        let is_test = |pattern: &String| paths::matches_glob(last_name(pattern), last_name(path).as_bytes());
        if !self.conftests.is_empty() && self.layout.test_patterns.iter().any(is_test) {
            found.also_needs.extend(folders_around(path).filter_map(|folder| self.conftests.get(folder)));
        }
        found.also_needs.sort_unstable();
        found.also_needs.dedup();
        file.imports = found.imports.drain(..).collect();
        file.also_needs = found.also_needs.drain(..).collect();
        file.sought = found.sought.clone();
        found.sought.clear();
    }
}

/// Most names have one module, and a list would start with room for four.
fn add_entry<'l>(entries: &mut Map<&'l str, Vec<Entry<'l>>>, name: &'l str, entry: Entry<'l>) {
    entries.entry(name).or_insert_with(|| Vec::with_capacity(1)).push(entry);
}

fn is_package_file(path: &str) -> bool {
    last_name(path).starts_with("__init__.") && path.contains('/')
}

/// Writes the whole name of a module that the file at `path` imports. Returns false if it climbs too high.
fn write_name(name: &mut String, written: &str, steps_up: Option<usize>, path: &str, root: &str) -> bool {
    name.clear();
    if let Some(steps) = steps_up {
        let module = module_path(path);
        let Some(start) = [module].into_iter().chain(folders_around(module)).nth(steps) else { return false };
        name.push_str(if start.len() > root.len() { below(root, start) } else { start });
    }
    written.split_terminator('.').for_each(|part| push_name(name, part));
    true
}

fn push_name(name: &mut String, part: &str) {
    if !name.is_empty() {
        name.push('/');
    }
    name.push_str(part);
}

/// How many folders two paths share at their start.
fn shared_depth(one: &str, other: &str) -> usize {
    one.bytes().zip(other.bytes()).take_while(|(own, other)| own == other).filter(|(byte, _)| *byte == b'/').count()
}

#[derive(Clone, Copy)]
struct Request {
    kind: Kinds,
    is_dynamic: bool,
    is_relative: bool,
    position: Position,
}

/// One file, while its imports are resolved.
struct Importer<'r, 'l> {
    resolver: &'r Resolver<'l>,
    path: &'r str,
    found: &'r mut SourceFile,
    outside: &'r mut Set<Arc<str>>,
}

impl Importer<'_, '_> {
    /// `import MODULE`, or `from MODULE import NAMES`.
    fn add<'n>(&mut self, module: &mut String, names: impl Iterator<Item = &'n str>, request: Request) {
        let resolver = self.resolver;
        let first = self.found.imports.len();
        let length = module.len();
        // Only a package has modules below it, so the names that are taken from a plain module need no search.
        let is_plain = resolver.rooted.get(&**module).is_some_and(|entries| {
            let is_package = |entry: &Entry| is_package_file(&resolver.layout.paths[entry.file as usize]);
            !entries.iter().any(is_package) && !resolver.parents.contains(&**module)
        });
        let mut has_names = false;
        let mut needs_module = is_plain;
        for name in names.filter(|_| !is_plain) {
            has_names = true;
            push_name(module, name);
            needs_module |= !self.link(module, request);
            module.truncate(length);
        }
        if (needs_module || !has_names) && !self.link(module, request) {
            let package = paths::ancestors(module).next().filter(|_| !has_names);
            if !package.is_some_and(|package| self.link(package, request)) && self.found.imports.len() == first {
                self.add_unresolved(module, request);
            }
        }
    }

    /// Adds an import of the module with this name. Returns false if there is none.
    fn link(&mut self, name: &str, request: Request) -> bool {
        let first = self.found.imports.len();
        let resolver = self.resolver;
        let is_stdlib = || !request.is_relative && resolver.layout.stdlib.contains(first_name(name));
        if let Some(entries) = resolver.rooted.get(name) {
            // Only a project's own module hides one of the standard library.
            let is_visible = |entry: &&Entry| self.is_in(entry.start) || !is_stdlib();
            for file in self.nearest(entries.iter().filter(is_visible)) {
                self.push(Target::File(file), request);
            }
        }
        if let Some(entries) = resolver.loose.get(name).filter(|_| !request.is_relative) {
            let is_rooted = self.found.imports.len() > first;
            match entries.iter().filter(|entry| self.is_in(entry.start)).max_by_key(|entry| entry.start.len()) {
                Some(entry) if is_rooted || is_stdlib() || resolver.layout.is_namespace(entry.start) => {
                    self.found.also_needs.push(entry.file);
                }
                Some(entry) => self.push(Target::File(entry.file), request),
                None if is_rooted || is_stdlib() => {}
                // Something may put one of these folders on `sys.path`.
                None => self.found.also_needs.extend(entries.iter().map(|entry| entry.file)),
            }
        }
        let is_found = self.found.imports.len() > first;
        if !is_found {
            self.found.sought.extend([name.strip_prefix(&resolver.layout.prefix).unwrap_or(name), "\n"]);
        }
        is_found
    }

    /// An import of an outside package, or of a module that one of our own packages lacks.
    fn add_unresolved(&mut self, module: &str, request: Request) {
        let top = first_name(module);
        let is_stdlib = self.resolver.layout.stdlib.contains(top);
        if request.is_relative || !is_stdlib && self.resolver.rooted.contains_key(top) {
            self.add_package(module);
        } else {
            let name = self.outside.get(top).cloned().unwrap_or_else(|| top.into());
            self.outside.insert(name.clone());
            self.push(Target::Outside(name), request);
        }
    }

    /// A computed name may lead to any module of a package, also to one that has since been deleted.
    fn add_all_below(&mut self, package: &str) {
        let resolver = self.resolver;
        let modules = resolver.rooted.iter().chain(&resolver.loose);
        for (_, entries) in modules.filter(|(name, _)| paths::is_within(name, package)) {
            self.found.also_needs.extend(entries.iter().map(|entry| entry.file));
        }
        self.found.sought.extend([package.strip_prefix(&resolver.layout.prefix).unwrap_or(package), "/\n"]);
    }

    /// Notes the nearest package above a module, which runs before it.
    fn add_package(&mut self, module: &str) {
        if let Some(entries) = paths::ancestors(module).find_map(|package| self.resolver.rooted.get(package)) {
            let files = self.nearest(entries.iter());
            self.found.also_needs.extend(files);
        }
    }

    /// Of the modules that share a name, those in the importer's own project, or else as near to it as any.
    fn nearest<'e>(&self, entries: impl Iterator<Item = &'e Entry<'e>> + Clone) -> Vec<FileNumber> {
        let depth = |entry: &Entry| shared_depth(self.path, &self.resolver.layout.paths[entry.file as usize]);
        let best = entries.clone().map(depth).max();
        entries.filter(|entry| Some(depth(entry)) == best).map(|entry| entry.file).collect()
    }

    fn is_in(&self, folder: &str) -> bool {
        folder.is_empty() || paths::is_within(self.path, folder)
    }

    fn push(&mut self, target: Target, request: Request) {
        let Request { kind, is_dynamic, position, .. } = request;
        self.found.imports.push(Import { target, kind, is_dynamic, position });
    }
}
