//! The import graph as import-linter sees it, and its way of naming modules.
//!
//! It holds only the root packages. It has a node for each namespace package, and knows nothing of stubs, of imports by
//! a call, or of a folder without `__init__.py` inside a package.

use crate::draft::Draft;
use crate::imported::contract::Contracts;
use crate::imported::{Codebase, Kinds, Outline, SourceFile, Target};
use crate::language::paths;
use crate::plumbing::table::{Map, Set};
use crate::source::{Place, Sources};
use crate::structure::nodes::{NodeId, Nodes};

/// Whether a dotted name is the package's, or lies in it.
pub fn is_in(name: &str, package: &str) -> bool {
    name.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The packages around a dotted name, nearest first.
pub fn packages_above(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('.').map(|(dot, _)| &name[..dot])
}

pub fn build(codebase: &Codebase, contracts: &Contracts, sources: &Sources) -> Draft {
    let is_own = |name: &str| contracts.root_packages.iter().any(|root| is_in(name, &root.text));
    let packages: Set<&str> = codebase.files.iter().filter_map(|file| file.path.strip_suffix("/__init__.py")).collect();
    let mut builder = Builder::default();
    builder.outline.sources = sources.clone();
    builder.outline.origin.allows_cycles = true;
    let mut seen = Vec::with_capacity(codebase.files.len());
    for (number, file) in (0..).zip(&codebase.files) {
        let is_seen = is_own(file.name()) && is_reached(file, &packages);
        seen.push(is_seen.then(|| builder.node(file.name(), codebase.start(number))));
    }
    for (number, file) in (0..).zip(&codebase.files) {
        let Some(dependent) = seen[number as usize] else { continue };
        for package in packages_above(file.name()).filter(|package| is_own(package)) {
            builder.node(package, codebase.start(number));
        }
        for import in &file.imports {
            if import.is_dynamic || import.kind == Kinds::TYPING && contracts.excludes_type_checking {
                continue;
            }
            let place = codebase.place(number, import);
            let (name, known) = match &import.target {
                Target::File(target) => (codebase.files[*target as usize].name(), seen[*target as usize]),
                Target::Outside(name) => (&**name, None),
            };
            let dependency = if known.is_some() {
                known
            } else if is_own(name) {
                // To import-linter, `from a import b` then takes a name from `a`.
                packages_above(name).next().and_then(|package| builder.numbers.get(package)).copied()
            } else if contracts.includes_external_packages {
                external_name(name, contracts).map(|name| builder.node(name, place))
            } else {
                None
            };
            if let Some(dependency) = dependency {
                builder.outline.edge(dependency, dependent, import.kind, place);
            }
        }
    }
    builder.outline.finish()
}

#[derive(Default)]
struct Builder<'c> {
    outline: Outline,
    numbers: Map<&'c str, u32>,
}

impl<'c> Builder<'c> {
    fn node(&mut self, name: &'c str, place: Place) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| self.outline.node(name, place))
    }
}

/// Whether import-linter's search gets to a file. Below a package, it stops at a folder that is none.
fn is_reached(file: &SourceFile, packages: &Set<&str>) -> bool {
    let depth = file.name().split('.').count() - usize::from(!file.path.ends_with("__init__.py"));
    let mut folders = paths::ancestors(&file.path).take(depth).skip_while(|folder| packages.contains(folder));
    file.path.ends_with(".py") && !folders.any(|folder| packages.contains(folder))
}

/// An external package's node: its shortest name that is no namespace of a root package.
fn external_name<'n>(name: &'n str, contracts: &Contracts) -> Option<&'n str> {
    let is_namespace = |start: &str| contracts.root_packages.iter().any(|root| is_in(&root.text, start));
    [name].into_iter().chain(packages_above(name)).take_while(|start| !is_namespace(start)).last()
}

/// The nodes below a package.
pub fn descendants(nodes: &Nodes, package: NodeId) -> std::ops::Range<NodeId> {
    nodes.ids.starting_with(&format!("{}.", nodes.ids.get(package)))
}

/// A package, and the nodes below it.
pub fn whole(nodes: &Nodes, package: NodeId) -> impl Iterator<Item = NodeId> + use<> {
    [package].into_iter().chain(descendants(nodes, package))
}

pub fn children(nodes: &Nodes, package: NodeId) -> Vec<NodeId> {
    let start = nodes.ids.get(package).len() + 1;
    descendants(nodes, package).filter(|&node| !nodes.ids.get(node)[start..].contains('.')).collect()
}

/// The nodes that a name stands for, sorted.
pub fn matching(nodes: &Nodes, pattern: &str) -> Vec<NodeId> {
    let Some(wildcard) = pattern.find('*') else { return nodes.find(pattern).into_iter().collect() };
    nodes.ids.starting_with(&pattern[..wildcard]).filter(|&node| matches(pattern, nodes.ids.get(node))).collect()
}

/// `*` stands for one part of a dotted name, and `**` for one or more.
pub fn matches(pattern: &str, name: &str) -> bool {
    let mut pattern = pattern.split('.');
    let mut name = name.split('.');
    // Where to go on from if the latest `**` should take one more part.
    let mut retry = None;
    loop {
        match (pattern.next(), name.next()) {
            (None, None) => return true,
            (Some("**"), Some(_)) => retry = Some((pattern.clone(), name.clone())),
            (Some(wanted), Some(part)) if wanted == "*" || wanted == part => {}
            _ => {
                let Some((after, rest)) = &mut retry else { return false };
                if rest.next().is_none() {
                    return false;
                }
                pattern = after.clone();
                name = rest.clone();
            }
        }
    }
}
