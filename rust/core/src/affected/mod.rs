//! Which nodes a set of changed files affects, and why each.
//!
//! Wherever it can't be told whether a node is affected, it is.

mod owners;
mod severed;
mod words;

use std::sync::Arc;

pub use words::Parts;

use crate::draft::Draft;
use crate::graph::Graph;
use crate::imported::{Imported, Kinds};
use crate::nodes::{NodeId, Nodes};
use crate::paths;
use crate::schema::Field;
use crate::select::Selection;
use crate::table::{Map, Texts};

/// A position among [`Affected::files`].
pub type FileId = u32;

/// The first cause that was found for a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The file is one of its own, or one that it reads.
    File(FileId),
    /// Its definition in the graph file changed.
    Definition(FileId),
    /// A lockfile entry that it depends on changed. The number is a position in [`Affected::entries`].
    Entry(FileId, u32),
    /// It does not say exactly what it reads, and may read the file.
    Possible(FileId),
    /// Every node depends on the file.
    Shared(FileId),
    /// No node owns the file.
    Unowned(FileId),
    Needs(NodeId),
    /// Only its tests and tools need the other node, so the change goes no further.
    DevNeeds(NodeId),
    /// There is no edge, but the package manager may still lead it to the other node.
    MayNeed(NodeId),
    /// The change took away its edge to a member, whose id is at this position in [`Affected::entries`].
    Needed(u32),
}

/// What a comparison with the earlier content of a graph file or lockfile showed.
#[derive(Clone, Debug)]
pub enum Difference {
    /// There was nothing to compare with, or the format can't tell.
    Unknown,
    Definitions(Vec<NodeId>),
    /// The nodes nearest to each changed entry, with that entry's name.
    Entries(Vec<(NodeId, String)>),
}

#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// Relative to the root. Those outside it start with `../`.
    pub files: Vec<String>,
    /// For those of the files that the graph itself comes from.
    pub differences: Vec<(String, Difference)>,
    /// The workspace as it was before the change, if that is known.
    pub earlier: Option<Arc<Draft>>,
    /// Paths and globs whose changes count for nothing.
    pub ignore: Vec<String>,
    /// Whether a file that no node owns affects each node that might read it all the same.
    pub do_unowned_count: bool,
}

#[derive(Clone, Debug)]
pub struct Affected {
    /// By node.
    pub reasons: Vec<Option<Reason>>,
    /// The changed files that count, sorted.
    pub files: Texts,
    /// Those inside the root that no node owns.
    pub unowned: Vec<FileId>,
    /// The names in reasons that are no node's: lockfile entries and former members.
    pub entries: Vec<String>,
}

/// The answer while it grows.
struct Search<'d> {
    nodes: &'d Nodes,
    imported: Option<&'d Imported>,
    found: Affected,
    is_owned: Vec<bool>,
    /// The affected nodes, in the order of finding.
    queue: Vec<NodeId>,
    followed: usize,
    /// Those that are affected only for development, which is left for the last step.
    for_last: Vec<(NodeId, Reason)>,
}

pub fn affected(nodes: &Nodes, imported: Option<&Imported>, changes: &Changes) -> Affected {
    let ignored: Vec<_> = changes.ignore.iter().filter_map(|pattern| paths::clean(pattern)).collect();
    let is_ignored = |file: &str| {
        let around = || [file].into_iter().chain(paths::ancestors(file));
        file.split('/').any(|name| name == ".edgewise")
            || ignored.iter().any(|pattern| around().any(|path| paths::matches_glob(pattern, path.as_bytes())))
    };
    let mut sorted: Vec<&str> = changes.files.iter().map(String::as_str).filter(|file| !is_ignored(file)).collect();
    sorted.sort_unstable();
    sorted.dedup();
    let mut files = Texts::default();
    sorted.iter().for_each(|file| files.push(file));
    let found = Affected { reasons: vec![None; nodes.len()], files, unowned: Vec::new(), entries: Vec::new() };
    let is_owned = vec![false; sorted.len()];
    let mut search = Search { nodes, imported, found, is_owned, queue: Vec::new(), followed: 0, for_last: Vec::new() };

    let (mut is_compared, mut shared) = (vec![false; sorted.len()], None);
    for (path, difference) in &changes.differences {
        let Ok(at) = sorted.binary_search(&path.as_str()) else { continue };
        (search.is_owned[at], is_compared[at]) = (true, true);
        shared = shared.or(search.take(at as FileId, difference));
    }
    let guesses = match imported {
        Some(imported) => {
            shared = shared.or(owners::imported(&mut search, imported, &is_compared));
            Vec::new()
        }
        None => owners::declared(&mut search),
    };
    search.spread();
    if let Some(imported) = imported {
        let links = match &changes.earlier {
            Some(earlier) => severed::known(&mut search, imported, earlier),
            None => severed::guessed(&search, imported),
        };
        links.into_iter().for_each(|(node, reason, kinds)| search.cross(node, reason, kinds));
        search.spread();
    }

    let is_inside = |file: FileId| !sorted[file as usize].starts_with("../");
    search.found.unowned =
        (0..sorted.len() as FileId).filter(|&file| !search.is_owned[file as usize] && is_inside(file)).collect();
    let unowned = search.found.unowned.first().copied().filter(|_| changes.do_unowned_count);
    // Nodes that say nothing of themselves, as in an edge list, may stand for anything.
    let is_silent =
        imported.is_some() || ![Field::Inputs, Field::Run, Field::Call].into_iter().any(|key| nodes.any_has(key));
    let everyone = shared.map(Reason::Shared).or(unowned.filter(|_| is_silent).map(Reason::Unowned));
    if let Some(reason) = everyone {
        nodes.all().for_each(|node| search.mark(node, reason));
    }
    // These nodes may read any file, or any Python file.
    let counts = |&file: &FileId| {
        is_inside(file) && !is_compared[file as usize] && (changes.do_unowned_count || search.is_owned[file as usize])
    };
    let any = (0..sorted.len() as FileId).find(counts);
    let module = (0..sorted.len() as FileId).filter(counts).find(|&file| sorted[file as usize].ends_with(".py"));
    for (node, is_only_modules) in guesses {
        if let Some(file) = if is_only_modules { module } else { any } {
            search.mark(node, Reason::Possible(file));
        }
    }
    search.spread();
    search.take_last_step();
    search.found
}

impl Search<'_> {
    fn mark(&mut self, node: NodeId, reason: Reason) {
        if self.found.reasons[node as usize].is_none() {
            self.found.reasons[node as usize] = Some(reason);
            self.queue.push(node);
        }
    }

    /// Follows a link that is no edge, as an edge of these kinds would be followed.
    fn cross(&mut self, node: NodeId, reason: Reason, kinds: Kinds) {
        match kinds.less(self.imported.map_or(Kinds::NONE, |imported| imported.origin.left_out)) {
            Kinds::NONE => {}
            Kinds::DEV => self.for_last.push((node, reason)),
            _ => self.mark(node, reason),
        }
    }

    /// Returns the file if it affects every node.
    fn take(&mut self, file: FileId, difference: &Difference) -> Option<FileId> {
        match difference {
            Difference::Unknown => return Some(file),
            Difference::Definitions(nodes) => nodes.iter().for_each(|&node| self.mark(node, Reason::Definition(file))),
            Difference::Entries(reached) => {
                for (node, entry) in reached {
                    self.mark(*node, Reason::Entry(file, self.found.entries.len() as u32));
                    self.found.entries.push(entry.clone());
                }
            }
        }
        None
    }

    /// Follows correctness edges. A cost gate is no part of its dependent's result.
    fn spread(&mut self) {
        let (nodes, imported) = (self.nodes, self.imported);
        let is_uniform = nodes.has_only_plain_edges() && imported.is_none_or(|imported| !imported.has_dev_edges());
        let carries =
            |edge| nodes.terms(edge).is_correctness() && imported.is_none_or(|imported| !imported.is_dev(edge));
        let mut linked = Map::<&str, Vec<(NodeId, Kinds)>>::default();
        for (node, details) in imported.iter().flat_map(|all| all.members().map(|(node, _)| (node, all.details(node))))
        {
            details.may_need.iter().for_each(|(folder, kinds)| linked.entry(folder).or_default().push((node, *kinds)));
        }
        while let Some(&node) = self.queue.get(self.followed) {
            nodes.dependents().prefetch_ahead(&self.queue, self.followed);
            self.followed += 1;
            for &dependent in nodes.dependents().row(node) {
                if self.found.reasons[dependent as usize].is_none()
                    && (is_uniform || nodes.edge(node, dependent).is_some_and(carries))
                {
                    self.mark(dependent, Reason::Needs(node));
                }
            }
            let folder = imported.filter(|_| !linked.is_empty()).and_then(|all| all.details(node).folder.as_deref());
            for (user, kinds) in folder.and_then(|folder| linked.remove(folder)).into_iter().flatten() {
                self.cross(user, Reason::MayNeed(node), kinds);
            }
        }
    }

    fn take_last_step(&mut self) {
        let nodes = self.nodes;
        let affected = std::mem::take(&mut self.queue);
        std::mem::take(&mut self.for_last).into_iter().for_each(|(node, reason)| self.mark(node, reason));
        let Some(imported) = self.imported.filter(|imported| imported.has_dev_edges()) else { return };
        for node in affected {
            for &dependent in nodes.dependents().row(node) {
                if nodes
                    .edge(node, dependent)
                    .is_some_and(|edge| imported.is_dev(edge) && nodes.terms(edge).is_correctness())
                {
                    self.mark(dependent, Reason::DevNeeds(node));
                }
            }
        }
    }
}

impl Affected {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.each().map(|(node, _)| node)
    }

    fn each(&self) -> impl Iterator<Item = (NodeId, Reason)> {
        (0..).zip(&self.reasons).filter_map(|(node, reason)| Some((node, (*reason)?)))
    }

    /// What is left to do of a selection: its affected nodes.
    ///
    /// A barrier among commands is left out, since it would bring in the unaffected nodes behind it.
    pub fn within(&self, nodes: &Nodes, selection: &Selection) -> Vec<NodeId> {
        let has_commands = nodes.all().any(|node| !nodes.definition(node).is_barrier());
        let is_work = |&node: &NodeId| !has_commands || !nodes.definition(node).is_barrier();
        self.nodes().filter(|&node| selection.is_selected[node as usize]).filter(is_work).collect()
    }
}

/// The nodes of `new` whose fingerprint is not what it was, and whose parents' fingerprints are.
pub fn redefined(old: &Graph, new: &Graph) -> Vec<NodeId> {
    let (before, after, nodes) = (old.fingerprints(), new.fingerprints(), new.nodes());
    let is_same = |node: NodeId| {
        old.nodes().find(nodes.ids.get(node)).is_some_and(|was| before[was as usize] == after[node as usize])
    };
    let is_same: Vec<bool> = nodes.all().map(is_same).collect();
    let is_cause = |&node: &NodeId| {
        !is_same[node as usize] && nodes.correctness_parents(node).all(|parent| is_same[parent as usize])
    };
    nodes.all().filter(is_cause).collect()
}
