//! The answer while it grows: who owns each file, and how a change spreads over edges.

use super::{Affected, Changes, Difference, FileId, FileState, Reason};
use crate::imported::{Imported, Kinds};
use crate::language::paths::{self, Pattern};
use crate::plumbing::table::{Map, Set, Texts};
use crate::settings::AffectedSettings;
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::select;

pub(super) struct Search<'d> {
    pub nodes: &'d Nodes,
    imported: Option<&'d Imported>,
    pub found: Affected,
    /// The changed links and submodules, below which anything may have changed.
    pub folders: Vec<FileId>,
    local: Vec<Pattern<'d>>,
    /// By node: those that were seen to use its outputs, although no edge says so.
    pub hidden_readers: Map<NodeId, Vec<NodeId>>,
    /// The first reason that holds for every node.
    pub for_all: Option<Reason>,
    /// The nodes that pass the change on, in the order of finding.
    queue: Vec<NodeId>,
    followed: usize,
    /// The nodes that pass nothing on. They are marked last, since another reason may still carry further.
    ends: Vec<(NodeId, Reason)>,
}

/// Whether a path or glob of the settings matches a file, or a folder around it. No name is passed by.
fn is_listed(pattern: &Pattern, path: &str) -> bool {
    let mut around = [path].into_iter().chain(paths::ancestors(path));
    around.any(|path| paths::matches_glob(&pattern.text, path.as_bytes()))
}

fn settings_patterns(written: &[String]) -> Vec<Pattern<'_>> {
    let clean = written.iter().filter_map(|pattern| paths::clean(pattern));
    clean.map(|text| Pattern { is_glob: paths::is_glob(&text), text, excludes: false }).collect()
}

impl<'d> Search<'d> {
    pub fn new(
        nodes: &'d Nodes,
        imported: Option<&'d Imported>,
        changes: &Changes,
        settings: &'d AffectedSettings,
    ) -> Self {
        let mut sorted: Vec<(&str, bool)> = changes.files.iter().map(|path| (path.as_str(), false)).collect();
        sorted.extend(changes.aliases.iter().chain(&changes.folders).map(|path| (path.as_str(), true)));
        sorted.retain(|(path, _)| !path.split('/').any(|name| name == ".edgewise"));
        sorted.sort_unstable();
        sorted.dedup_by_key(|(path, _)| *path);

        let ignore = settings_patterns(&settings.ignore);
        let mut found = Affected {
            reasons: vec![None; nodes.len()],
            files: Texts::default(),
            states: Vec::with_capacity(sorted.len()),
            entries: Vec::new(),
            unknown_owners: Vec::new(),
        };
        for (path, is_implied) in sorted {
            let is_ignored = ignore.iter().any(|pattern| is_listed(pattern, path));
            found.files.push(path);
            found.states.push(FileState { is_ignored, is_implied, ..FileState::default() });
        }
        Self {
            nodes,
            imported,
            folders: changes.folders.iter().filter_map(|folder| found.find(folder)).collect(),
            found,
            local: if imported.is_some() { settings_patterns(&settings.local) } else { Vec::new() },
            hidden_readers: Map::default(),
            for_all: None,
            queue: Vec::new(),
            followed: 0,
            ends: Vec::new(),
        }
    }

    pub fn mark(&mut self, node: NodeId, reason: Reason) {
        if self.found.reasons[node as usize].is_none() {
            self.found.reasons[node as usize] = Some(reason);
            self.queue.push(node);
        }
    }

    /// Whether the settings say that a file does not affect the dependents of its owner.
    pub fn is_local(&self, file: FileId) -> bool {
        self.local.iter().any(|pattern| is_listed(pattern, self.found.files.get(file)))
    }

    /// Marks a node for a file of its own.
    pub fn mark_owner(&mut self, node: NodeId, file: FileId, is_local: bool) {
        if is_local {
            self.ends.push((node, Reason::Local(file)));
        } else {
            self.mark(node, Reason::File(file));
        }
    }

    /// Follows a link of these kinds, which need not be an edge.
    pub fn cross(&mut self, node: NodeId, reason: Reason, kinds: Kinds) {
        let Some(origin) = self.imported.map(|imported| &imported.origin) else { return self.mark(node, reason) };
        match kinds.less(origin.left_out) {
            Kinds::NONE => {}
            Kinds::DEV if !origin.passes_dev_on => self.ends.push((node, reason)),
            _ => self.mark(node, reason),
        }
    }

    pub fn take_differences(&mut self, differences: &[(String, Difference)]) {
        for (path, difference) in differences {
            let Some(file) = self.found.find(path) else { continue };
            let state = &mut self.found.states[file as usize];
            // A definition is in its node's key, so no setting hides a graph file.
            if state.is_ignored && self.imported.is_some() {
                continue;
            }
            state.is_owned = true;
            state.is_compared = true;
            match difference {
                Difference::Unknown => _ = self.for_all.get_or_insert(Reason::Shared(file)),
                Difference::Definitions(nodes) => {
                    nodes.iter().for_each(|&node| self.mark(node, Reason::Definition(file)));
                }
                Difference::Entries(reached) => {
                    for (node, entry) in reached {
                        self.mark(*node, Reason::Entry(file, self.found.entries.len() as u32));
                        self.found.entries.push(entry.clone());
                    }
                }
            }
        }
    }

    /// Applies `[affected.owners]`. With a selector that matches nothing, a row does not make its files owned.
    pub fn take_given_files(&mut self, owners: &[(String, Vec<String>)]) {
        for (written, selectors) in owners {
            let pattern = Pattern::new(written.as_str());
            let candidates = self.found.files.starting_with(paths::literal_start(&pattern.text));
            let is_given =
                |&file: &FileId| self.found.is_inside(file) && is_listed(&pattern, self.found.files.get(file));
            let files: Vec<FileId> = candidates.filter(is_given).collect();
            // One file is reason enough, and one that is not local carries furthest.
            let Some(&first) = files.iter().min_by_key(|&&file| self.is_local(file)) else { continue };
            let is_local = self.is_local(first);
            let mut is_understood = true;
            for selector in selectors {
                match select::matching(self.nodes, selector) {
                    Ok(matches) => matches.nodes.into_iter().for_each(|node| self.mark_owner(node, first, is_local)),
                    Err(_) => {
                        self.found.unknown_owners.push(selector.clone());
                        is_understood = false;
                    }
                }
            }
            files.into_iter().for_each(|file| self.found.states[file as usize].is_owned |= is_understood);
        }
    }

    /// Follows correctness edges. A cost gate is no part of its dependent's result.
    pub fn spread(&mut self) {
        let nodes = self.nodes;
        let with_dev_edges = self.imported.filter(|imported| imported.has_dev_edges());
        let is_uniform = nodes.has_only_plain_edges() && with_dev_edges.is_none();
        let mut linked = Map::<&str, Vec<(NodeId, Kinds)>>::default();
        let mut root_needs = Set::<&str>::default();
        if let Some(imported) = self.imported {
            root_needs.extend(imported.origin.root_needs.iter().map(String::as_str));
            for (node, _) in imported.members() {
                for (folder, kinds) in &imported.details(node).may_need {
                    linked.entry(folder).or_default().push((node, *kinds));
                }
            }
        }
        let modules = self.imported.and_then(|imported| imported.modules.as_deref());
        let loaded_with = modules.map(|modules| super::modules::loaded_with(modules, nodes.len()));
        while let Some(&node) = self.queue.get(self.followed) {
            nodes.dependents().prefetch_ahead(&self.queue, self.followed);
            self.followed += 1;
            for &dependent in nodes.dependents().row(node) {
                if self.found.reasons[dependent as usize].is_some() {
                    continue;
                }
                if is_uniform {
                    self.mark(dependent, Reason::Needs(node));
                } else if let Some(edge) = nodes.edge(node, dependent)
                    && nodes.terms(edge).is_correctness()
                {
                    if with_dev_edges.is_some_and(|imported| imported.is_dev(edge)) {
                        self.cross(dependent, Reason::DevNeeds(node), Kinds::DEV);
                    } else {
                        self.mark(dependent, Reason::Needs(node));
                    }
                }
            }
            if !self.hidden_readers.is_empty() {
                for reader in self.hidden_readers.remove(&node).into_iter().flatten() {
                    self.mark(reader, Reason::MayNeed(node));
                }
            }
            for &other in loaded_with.iter().flat_map(|rows| rows.row(node)) {
                self.mark(other, Reason::LoadedWith(node));
            }
            let Some(folder) = self.imported.and_then(|all| all.details(node).folder.as_deref()) else { continue };
            if root_needs.contains(folder) {
                self.for_all.get_or_insert(Reason::RootNeeds(node));
            }
            for (user, kinds) in linked.remove(folder).into_iter().flatten() {
                self.cross(user, Reason::MayNeed(node), kinds);
            }
        }
    }

    /// Marks the nodes at which a change ends. Nothing may spread to them afterwards.
    pub fn take_last_step(&mut self) {
        for (node, reason) in self.ends.drain(..) {
            self.found.reasons[node as usize].get_or_insert(reason);
        }
    }
}
