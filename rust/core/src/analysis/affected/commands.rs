//! The changed files that a node's command starts or names.

use std::cell::Cell;
use std::ops::Range;

use super::{Affected, Changes, FileId};
use crate::language::definition::Definition;
use crate::language::paths;
use crate::language::schema::Field;
use crate::language::shell::{self, Host, Uses};
use crate::plumbing::parallel;
use crate::plumbing::table::Map;
use crate::structure::nodes::{NodeId, Nodes};

/// The least number of commands that is worth a thread.
const GRAIN: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Named {
    /// Its programs, scripts and tools.
    pub started: Vec<FileId>,
    /// What its other words name.
    pub files: Vec<FileId>,
    /// The files inside each folder that a word names.
    pub folders: Vec<Range<FileId>>,
    /// A file with the name of one of its programs. Some host's `PATH` may lead to it.
    pub program: Option<FileId>,
}

/// Sorted by node, without the nodes that name no changed file.
pub(super) fn named_files(nodes: &Nodes, found: &Affected, changes: &Changes) -> Vec<(NodeId, Named)> {
    let mut by_name = Map::default();
    for (file, path) in (0..).zip(found.files.iter()) {
        if found.is_inside(file) {
            by_name.entry(last_name(path)).or_insert(file);
        }
    }
    let lookup = Lookup { found, changes, by_name };
    parallel::map(parallel::split(nodes.len(), GRAIN), |range| lookup.of_nodes(nodes, range)).concat()
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

struct Lookup<'a> {
    found: &'a Affected,
    changes: &'a Changes,
    by_name: Map<&'a str, FileId>,
}

impl Lookup<'_> {
    fn of_nodes(&self, nodes: &Nodes, range: Range<usize>) -> Vec<(NodeId, Named)> {
        let mut all = Vec::new();
        // Neighbours, such as the copies of a matrix, often have the same command.
        let mut last_command = [None; 4];
        let mut named = Named::default();
        for node in range.start as NodeId..range.end as NodeId {
            let definition = nodes.definition(node);
            let command = [Field::Run, Field::Cwd, Field::Env, Field::Tools].map(|field| definition.json(field));
            if command != last_command {
                last_command = command;
                named = self.of_node(definition);
            }
            if named != Named::default() {
                all.push((node, named.clone()));
            }
        }
        all
    }

    fn of_node(&self, definition: Definition) -> Named {
        let mut named = Named::default();
        let root = &self.changes.root;
        let asks_host = Cell::new(false);
        let variable = |name: &str| self.changes.variables.get(name).inspect(|_| asks_host.set(true)).cloned();
        self.add(&shell::uses(definition, Host { root, variable: &variable }), &mut named);
        // The node may not get that variable, and then a default such as `${SCRIPT:-build.sh}` applies.
        if asks_host.get() {
            self.add(&shell::uses(definition, Host { root, variable: &|_| None }), &mut named);
        }
        for tool in definition.texts(Field::Tools) {
            let path = format!("./{}/{tool}", definition.text(Field::Cwd).unwrap_or_default());
            named.started.extend(paths::clean(&path).and_then(|path| self.file(&path)));
            named.program = named.program.or(self.by_name.get(last_name(&tool)).copied());
        }
        named
    }

    fn add(&self, uses: &Uses, named: &mut Named) {
        let programs = uses.programs.iter().filter_map(|program| program.path.as_ref());
        named.started.extend(programs.chain(&uses.scripts).filter_map(|path| self.file(path)));
        named.files.extend(uses.files.iter().filter_map(|path| self.file(path)));
        let inside = uses.files.iter().map(|path| self.found.files.starting_with(&format!("{path}/")));
        named.folders.extend(inside.filter(|files| !files.is_empty()));
        for glob in &uses.globs {
            let candidates = self.found.files.starting_with(paths::literal_start(glob));
            let is_match = |&file: &FileId| paths::matches(glob, self.found.files.get(file));
            named.files.extend(candidates.filter(is_match));
            named.files.extend(self.file(paths::literal_prefix(glob)));
        }
        let by_name = |program: &shell::Program| self.by_name.get(program.name.as_str()).copied();
        named.program = named.program.or_else(|| uses.programs.iter().find_map(by_name));
    }

    /// The changed file at this path, or the changed link or submodule that the path leads through.
    fn file(&self, path: &str) -> Option<FileId> {
        let around = || paths::ancestors(path).find_map(|folder| self.found.find(folder));
        self.found.find(path).or_else(around)
    }
}
