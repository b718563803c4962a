//! Which nodes a set of changed files affects, and why each.
//!
//! Wherever it can't be told whether a node is affected, it is.

mod advice;
mod commands;
mod declared;
mod members;
mod modules;
mod search;
mod severed;
mod tasks;
mod words;

use std::sync::Arc;

pub use declared::called_module;
pub use members::may_hold_members;
pub use words::Parts;

use crate::draft::Draft;
use crate::graph::Graph;
use crate::imported::Imported;
use crate::language::schema::Field;
use crate::plumbing::table::{Map, Set, Texts};
use crate::settings::AffectedSettings;
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::select::Selection;
use search::Search;

/// A position among [`Affected::files`].
pub type FileId = u32;

/// The first cause that was found for a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The file is one of its own, or one that it reads.
    File(FileId),
    /// The file is one of its own that its dependents don't use, so the change goes no further.
    Local(FileId),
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
    /// The workspace's root package depends on the other node, so every member can use it.
    RootNeeds(NodeId),
    /// Only its tests and tools need the other node.
    DevNeeds(NodeId),
    /// There is no edge, but the package manager may still lead it to the other node, or it read that node's output.
    MayNeed(NodeId),
    /// It does not import the other module, but runs with it: that is a package above it, or a `conftest.py`.
    LoadedWith(NodeId),
    /// The change took away its edge to a member or a file, whose name is at this position in [`Affected::entries`].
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
    /// Other paths that the changed files have, through links. They count only for a node that owns them.
    pub aliases: Vec<String>,
    /// Changed links and submodules, below which anything may have changed.
    pub folders: Vec<String>,
    /// For each module that a `call` names, the files in the root that it imports.
    pub imports: Map<String, Vec<String>>,
    /// Source files that are gone, and so in no list of imports.
    pub deleted_modules: Vec<String>,
    /// The root's absolute path and the host's variables, through which a command may name a file.
    pub root: String,
    pub variables: Map<String, String>,
    /// For those of the files that the graph itself comes from.
    pub differences: Vec<(String, Difference)>,
    /// The workspace as it was before the change, if that is known.
    pub earlier: Option<Arc<Draft>>,
    pub readers: Readers,
}

/// What the observed reads of the latest results say about the changed files.
#[derive(Clone, Debug, Default)]
pub struct Readers {
    /// The nodes that depend on a changed path, each with the first.
    pub first_files: Vec<(NodeId, String)>,
    /// The changed paths that some node has used.
    pub owned: Vec<String>,
    /// Nodes whose reads are all known, and hold no changed path. Those without `inputs: auto` may be left out if
    /// every changed path that was read is declared.
    pub untouched: Set<NodeId>,
    /// By node: those that used its outputs without waiting for it.
    pub by_hidden_producer: Map<NodeId, Vec<NodeId>>,
}

/// What is known of one changed path.
#[derive(Clone, Copy, Debug, Default)]
struct FileState {
    /// The settings ignore it, so it counts only for a node whose key covers it, or to which they give it.
    is_ignored: bool,
    /// It is only an alias or a folder, which needs no owner.
    is_implied: bool,
    /// The graph comes from it, and its [`Difference`] says whom it affects.
    is_compared: bool,
    is_owned: bool,
}

#[derive(Clone, Debug)]
pub struct Affected {
    /// By node.
    pub reasons: Vec<Option<Reason>>,
    /// Every changed path, sorted.
    pub files: Texts,
    /// By file.
    states: Vec<FileState>,
    /// The names in reasons that are no node's: lockfile entries and former members.
    pub entries: Vec<String>,
    /// The selectors under `[affected.owners]` that were needed, and match no node.
    pub unknown_owners: Vec<String>,
}

pub fn affected(
    nodes: &Nodes,
    imported: Option<&Imported>,
    changes: &Changes,
    settings: &AffectedSettings,
) -> Affected {
    let mut search = Search::new(nodes, imported, changes, settings);
    search.take_differences(&changes.differences);
    search.take_given_files(&settings.owners);
    let mut guesses = Vec::new();
    let modules = imported.and_then(|imported| imported.modules.as_deref());
    match (imported, modules) {
        (_, Some(modules)) => modules::claim(&mut search, modules, changes),
        (Some(imported), None) => members::claim(&mut search, imported),
        (None, None) => guesses = declared::claim(&mut search, changes),
    }
    let undeclared = declared::claim_observed(&mut search, &changes.readers);
    if let Some(file) = undeclared.filter(|_| settings.unowned == "affect") {
        // That one node was seen to read it says nothing of those that have not run here.
        let is_unknown =
            |&node: &NodeId| nodes.definition(node).is_cached() && !changes.readers.untouched.contains(&node);
        guesses.extend(nodes.all().filter(is_unknown).map(|node| (node, declared::Guess::File(file))));
    }
    search.spread();
    if let Some(imported) = imported {
        let links = match &changes.earlier {
            Some(earlier) => severed::known(&mut search, imported, earlier),
            None => severed::guessed(&search, imported),
        };
        for (node, reason, kinds) in links {
            search.cross(node, reason, kinds);
        }
        search.spread();
    }
    if let Some(modules) = modules {
        modules::claim_for_unread(&mut search, modules);
        search.spread();
    }
    search.take_last_step();

    let unowned = search.found.unowned().next().filter(|_| settings.unowned == "affect");
    if let Some(reason) = search.for_all.or(unowned.map(Reason::Unowned)) {
        for own in &mut search.found.reasons {
            own.get_or_insert(reason);
        }
    } else {
        declared::take_guesses(&mut search, guesses);
        search.spread();
    }
    search.found
}

impl Reason {
    /// Whether the change is the node's own, and did not come to it from another or by a rule for all.
    pub fn is_own_change(self) -> bool {
        matches!(self, Self::File(_) | Self::Local(_) | Self::Definition(_) | Self::Entry(..))
    }
}

impl Affected {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.each().map(|(node, _)| node)
    }

    /// The nodes that changed themselves.
    pub fn changed(&self) -> impl Iterator<Item = NodeId> {
        self.each().filter(|(_, reason)| reason.is_own_change()).map(|(node, _)| node)
    }

    /// The changed files that count.
    pub fn counted(&self) -> impl Iterator<Item = FileId> {
        let counts = |state: &FileState| !state.is_implied && (state.is_owned || !state.is_ignored);
        (0..).zip(&self.states).filter(move |(_, state)| counts(state)).map(|(file, _)| file)
    }

    /// The changed files inside the root that count, and that no node owns.
    pub fn unowned(&self) -> impl Iterator<Item = FileId> {
        self.counted().filter(|&file| !self.states[file as usize].is_owned && self.is_inside(file))
    }

    /// The same answer, for just these nodes.
    pub fn only(&self, kept: &[NodeId]) -> Affected {
        let mut narrowed = self.clone();
        narrowed.reasons.fill(None);
        for &node in kept {
            narrowed.reasons[node as usize] = self.reasons[node as usize];
        }
        narrowed
    }

    fn find(&self, path: &str) -> Option<FileId> {
        self.files.starting_with(path).next().filter(|&file| self.files.get(file) == path)
    }

    fn is_inside(&self, file: FileId) -> bool {
        !self.files.get(file).starts_with("../")
    }

    /// The paths that the settings don't ignore.
    fn heeded(&self) -> impl Iterator<Item = &str> {
        self.files.iter().zip(&self.states).filter(|(_, state)| !state.is_ignored).map(|(path, _)| path)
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
        // To select a service by its id would keep it up until Ctrl-C.
        let is_wanted = |&node: &NodeId| match nodes.definition(node).has(Field::Service) {
            true => selection.targets.binary_search(&node).is_ok(),
            false => selection.is_selected[node as usize],
        };
        self.nodes().filter(is_wanted).filter(is_work).collect()
    }
}

/// The nodes of `new` whose fingerprint is not what it was, and whose parents' fingerprints are.
pub fn redefined(old: &Graph, new: &Graph) -> Vec<NodeId> {
    let before = old.fingerprints();
    let after = new.fingerprints();
    let nodes = new.nodes();
    let is_same = |node: NodeId| {
        old.nodes().find(nodes.ids.get(node)).is_some_and(|was| before[was as usize] == after[node as usize])
    };
    let is_same: Vec<bool> = nodes.all().map(is_same).collect();
    let is_cause = |&node: &NodeId| {
        !is_same[node as usize] && nodes.correctness_parents(node).all(|parent| is_same[parent as usize])
    };
    nodes.all().filter(is_cause).collect()
}
