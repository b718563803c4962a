//! Which of a plan's nodes a changed file concerns.

use std::sync::Arc;

use edgewise_core::paths::bytes::{ancestors, is_within, names};
use edgewise_core::paths::{self, Inputs};
use edgewise_core::schema::{Field, Fields};
use edgewise_core::table::{Map, Set};
use edgewise_core::{NodeId, Plan};

use super::{Change, ChangeKind};
use crate::reads::Producers;

pub struct Interests {
    plan: Arc<Plan>,
    producers: Producers,
    /// By path, the nodes that have used it beyond their inputs, and those that have listed it.
    users: Map<Vec<u8>, Set<NodeId>>,
    listers: Map<Vec<u8>, Set<NodeId>>,
    /// The nodes whose last attempt left no word of what it read.
    pub failed: Set<NodeId>,
    /// The plan has only what some changes affect, so any other change to a source may add to it.
    pub is_partial: bool,
}

#[derive(Debug, Default)]
pub struct Concerned {
    /// With all that needs them, sorted.
    pub nodes: Vec<NodeId>,
    /// For each change, whether it concerns any node, and whether a node is known to read it.
    pub matters: Vec<bool>,
    pub is_read: Vec<bool>,
}

fn is_state(path: &[u8]) -> bool {
    paths::is_scratch(path) || names(path).any(|name| paths::SHUNNED.iter().any(|shunned| shunned.as_bytes() == name))
}

impl Interests {
    pub fn new(plan: Arc<Plan>) -> Self {
        let producers = Producers::new(plan.nodes());
        Self {
            plan,
            producers,
            users: Map::default(),
            listers: Map::default(),
            failed: Set::default(),
            is_partial: false,
        }
    }

    /// `path` is from the root. Installed packages and tools' state are too many to watch.
    pub fn add_use(&mut self, node: NodeId, path: &[u8], is_listing: bool) {
        if !is_state(path) {
            let by_path = if is_listing { &mut self.listers } else { &mut self.users };
            by_path.entry(path.into()).or_default().insert(node);
        }
    }

    /// The folders that hold what nodes have used.
    pub(super) fn used_folders(&self) -> Set<&[u8]> {
        let parents = self.users.keys().flat_map(|path| ancestors(path));
        parents.chain(self.listers.keys().map(Vec::as_slice)).filter(|folder| !self.is_output(folder)).collect()
    }

    /// A selected node owns it, so it changes only as that runs.
    pub(super) fn is_output(&self, path: &[u8]) -> bool {
        self.producers.of(path).is_some_and(|producer| self.plan.selection.is_selected[producer as usize])
    }

    /// `is_left_out` says that it is ignored by git, or is a tool's cache.
    pub(super) fn wants_folder(&self, folder: &[u8], is_left_out: bool) -> bool {
        !is_left_out && !is_state(folder) || self.has_inputs_inside(folder)
    }

    /// For a link to a file, or to nothing.
    pub(super) fn wants_link(&self, link: &[u8], is_ignored: bool) -> bool {
        let takes = |&node: &NodeId| Inputs::new(self.plan.nodes().definition(node)).takes(link);
        !self.is_output(link) && (!is_ignored && !is_state(link) || self.plan.ranking.iter().any(takes))
    }

    pub(super) fn has_inputs_inside(&self, folder: &[u8]) -> bool {
        let nodes = self.plan.nodes();
        let takes_inside = |&node: &NodeId| Inputs::new(nodes.definition(node)).may_take_inside(folder);
        !self.is_output(folder) && self.plan.ranking.iter().any(takes_inside)
    }

    /// The folder in which a node may read any file that git does not ignore, and whether it is known to.
    fn area(&self, node: NodeId) -> Option<(String, bool)> {
        let definition = self.plan.nodes().definition(node);
        // A development server follows its sources itself, and a restart would lose its state.
        if definition.is_barrier() || definition.has_any(Fields::LONG_LIVED) {
            return None;
        }
        let is_task = definition.has(Field::Member);
        let is_open = !definition.has(Field::Inputs) && !definition.has(Field::Call);
        let is_unknown = self.failed.contains(&node) && definition.is_cached();
        let cwd = definition.text(Field::Cwd).unwrap_or_default();
        match paths::clean(&cwd) {
            _ if is_unknown && !is_task => Some((String::new(), false)),
            Some(folder) if is_task || is_open => Some((folder.into_owned(), is_task)),
            _ => None,
        }
    }

    /// `also` has nodes that are concerned in any case.
    pub fn concerned(&self, changes: &[Change], also: &[NodeId]) -> Concerned {
        let nodes = self.plan.nodes();
        let mut found = Concerned { matters: vec![false; changes.len()], ..Concerned::default() };
        found.is_read = found.matters.clone();
        let mut pending = also.to_vec();
        let mut is_seen = vec![false; nodes.len()];
        let mut note = |at: usize, node: NodeId, is_read: bool| {
            found.matters[at] = true;
            found.is_read[at] |= is_read;
            pending.extend((!std::mem::replace(&mut is_seen[node as usize], true)).then_some(node));
        };
        let sources: Vec<(usize, &Change)> =
            changes.iter().enumerate().filter(|it| !self.is_output(&it.1.path)).collect();
        for &(at, change) in &sources {
            self.users.get(&change.path).into_iter().flatten().for_each(|&node| note(at, node, true));
            if change.kind != ChangeKind::Edited && !is_state(&change.path) && !change.is_ignored {
                let folder = ancestors(&change.path).next_back().unwrap_or_default();
                self.listers.get(folder).into_iter().flatten().for_each(|&node| note(at, node, false));
            }
        }
        for &node in self.plan.ranking.iter().filter(|_| !sources.is_empty()) {
            let definition = nodes.definition(node);
            let inputs = Inputs::new(definition);
            let ignores: Vec<_> = paths::patterns(definition, Field::Ignores).collect();
            let area = self.area(node);
            for &(at, Change { path, is_ignored, .. }) in &sources {
                if inputs.takes(path) {
                    note(at, node, true);
                } else if let Some((folder, is_read)) = &area
                    && (folder.is_empty() || is_within(path, folder.as_bytes()))
                    && !is_ignored
                    && !is_state(path)
                    && !ignores.iter().chain(inputs.exclusions()).any(|pattern| pattern.owns(path))
                {
                    note(at, node, *is_read);
                }
            }
        }
        for &(at, change) in sources.iter().filter(|_| self.is_partial) {
            found.matters[at] |= !change.is_ignored && !is_state(&change.path);
        }
        found.nodes = self.with_dependents(pending);
        found
    }

    /// A cost gate that runs again leaves the result behind it as it is.
    fn with_dependents(&self, mut pending: Vec<NodeId>) -> Vec<NodeId> {
        let nodes = self.plan.nodes();
        let mut is_found = vec![false; nodes.len()];
        while let Some(node) = pending.pop() {
            if self.plan.selection.is_selected[node as usize] && !std::mem::replace(&mut is_found[node as usize], true)
            {
                let is_needed_by =
                    |&&child: &&NodeId| nodes.edge(node, child).is_some_and(|edge| nodes.terms(edge).is_correctness());
                pending.extend(nodes.dependents().row(node).iter().filter(is_needed_by));
            }
        }
        edgewise_core::select::marked(&is_found)
    }
}
