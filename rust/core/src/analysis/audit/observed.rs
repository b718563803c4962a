//! What the observed attempts of the latest results say about edges.

use super::Link;
use super::reads::Read;
use super::roles::Roles;
use crate::graph::Graph;
use crate::language::paths;
use crate::language::schema::Field;
use crate::plumbing::table::{Map, Set};
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::reach;

pub(super) const OBSERVED: &str = "observed";
/// An edge with more nodes behind it than this is not cleared, so that an audit takes linear time.
const MOST_VISITS: usize = 1000;
const NAMED_FILES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// The nodes that were observed in full, as they are defined now and with the files that are there now.
    pub complete: Map<NodeId, Conduct>,
    /// One for each pair of nodes.
    pub handovers: Vec<Handover>,
}

/// What an attempt did, apart from reading files.
#[derive(Clone, Debug, Default)]
pub struct Conduct {
    pub uses_network: bool,
    /// It left a file whose readers can't be told, such as one outside the root.
    pub writes_elsewhere: bool,
    /// The folders in the root that it listed.
    pub listed: Vec<String>,
    /// The files in the root that it wrote or removed, beside its outputs.
    pub left: Vec<String>,
}

/// The files of one node that another used.
#[derive(Clone, Debug)]
pub struct Handover {
    pub from: NodeId,
    pub to: NodeId,
    /// The first few, sorted.
    pub files: Vec<(Usage, String)>,
    pub count: usize,
}

/// How a node used another's file. The strongest evidence comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// Or executed.
    Opened,
    Examined,
    /// It looked for the file, and depends on the other node's not making it.
    Absent,
}

impl Handover {
    fn is_opened(&self) -> bool {
        self.files.first().is_some_and(|file| file.0 == Usage::Opened)
    }

    fn detail(&self) -> String {
        let shown = |(usage, path): &(Usage, String)| match usage {
            Usage::Absent => format!("{path} (absent)"),
            Usage::Opened | Usage::Examined => path.clone(),
        };
        let named: Vec<String> = self.files.iter().take(NAMED_FILES).map(shown).collect();
        match self.count - named.len() {
            0 => named.join(", "),
            more => format!("{} and {more} more", named.join(", ")),
        }
    }
}

/// What was seen of one edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    Unknown,
    /// The dependent, or a node after it, used files that came this way.
    Crossed,
    /// The dependent used none of the dependency's files. Something else may still cross.
    Unread(Option<Doubt>),
    /// The dependent listed a folder in which this node makes files, and used none of those.
    Listed(NodeId),
    Uncrossed,
}

/// Why something may cross an edge, although no file was seen to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// This node, which is the dependency or lies behind it, was not observed in full.
    Unobserved(NodeId),
    Network(NodeId),
    WritesElsewhere(NodeId),
    /// This node comes after the dependent, and may use the files.
    Downstream(NodeId),
    /// The first node used a file that the second, which comes after it, then writes or removes.
    Overwritten(NodeId, NodeId),
}

impl Sighting {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Unknown | Self::Listed(_) => None,
            Self::Crossed => Some("crossed"),
            Self::Unread(_) => Some("unread"),
            Self::Uncrossed => Some("uncrossed"),
        }
    }
}

pub(super) struct Witness<'a> {
    nodes: &'a Nodes,
    roles: &'a Roles,
    complete: &'a Map<NodeId, Conduct>,
    /// The handovers that the graph's edges account for.
    pub reads: Vec<Read>,
    /// Those of the others in which a file was opened.
    pub hidden: Vec<Handover>,
    used: Set<(NodeId, NodeId)>,
    /// By node: one after it that writes a file which it used.
    overwriters: Map<NodeId, NodeId>,
    /// By node: one after it of which it is not known what files it depends on. Empty if nothing was observed.
    unknown_below: Vec<Option<NodeId>>,
}

impl<'a> Witness<'a> {
    pub fn new(graph: &'a Graph, roles: &'a Roles, observations: &'a Observations) -> Self {
        let nodes = &**graph.nodes();
        let complete = &observations.complete;
        let pairs: Vec<_> = observations.handovers.iter().map(|each| (each.from, each.to)).collect();
        let mut reads = Vec::new();
        let mut hidden = Vec::new();
        for (each, has_path) in
            observations.handovers.iter().zip(reach::correctness_paths(nodes, graph.order(), &pairs))
        {
            if has_path {
                reads.push(Read { kind: OBSERVED, writers: vec![(each.from, each.detail())], readers: vec![each.to] });
            } else if each.is_opened() {
                hidden.push(each.clone());
            }
        }
        let reversed: Vec<_> = pairs.iter().map(|&(maker, user)| (user, maker)).collect();
        let are_in_order = reach::correctness_paths(nodes, graph.order(), &reversed);
        let overwriters = reversed.into_iter().zip(are_in_order).filter(|pair| pair.1).map(|pair| pair.0).collect();
        let mut unknown_below = Vec::new();
        if !complete.is_empty() {
            unknown_below.resize(nodes.len(), None);
            for &node in graph.order().iter().rev() {
                let is_known = nodes.definition(node).is_barrier()
                    || complete.get(&node).is_some_and(|conduct| conduct.listed.is_empty());
                let unknown = if is_known { unknown_below[node as usize] } else { Some(node) };
                for parent in nodes.correctness_parents(node) {
                    unknown_below[parent as usize] = unknown_below[parent as usize].or(unknown);
                }
            }
        }
        Self { nodes, roles, complete, reads, hidden, used: pairs.into_iter().collect(), overwriters, unknown_below }
    }

    /// For an edge that has no evidence of the kind `observed`. `is_bare` says that it has no other either.
    pub fn sighting(&self, (edge, from, to): Link, is_bare: bool) -> Sighting {
        if self.used.contains(&(from, to)) {
            return Sighting::Crossed;
        }
        // An attempt's looks into the output folders of a node that it need not wait for are not kept.
        let Some(reader) = self.complete.get(&to).filter(|_| self.nodes.terms(edge).is_correctness()) else {
            return Sighting::Unknown;
        };
        let Some(sources) = self.workers_behind(from, to, false) else { return Sighting::Unknown };
        for &source in &sources {
            let are_files_known =
                self.complete.contains_key(&source) || self.nodes.definition(source).has(Field::Outputs);
            if !are_files_known || self.used.contains(&(source, to)) {
                return Sighting::Unknown;
            }
        }
        let behind = self.workers_behind(from, to, true);
        let mut makers = sources.iter().chain(behind.iter().flatten());
        if let Some(&maker) = makers.find(|&&node| self.has_listed_files_of(reader, node)) {
            return Sighting::Listed(maker);
        }
        // If the dependency may be skipped, the edge passes that on.
        let Some(behind) = behind.filter(|_| is_bare && !self.roles.of(from).is_conditional) else {
            return Sighting::Unread(None);
        };
        match behind.iter().find_map(|&node| self.doubt(node, to)) {
            None if behind.iter().all(|&node| self.roles.of(node).changer.is_none()) => Sighting::Uncrossed,
            doubt => Sighting::Unread(doubt),
        }
    }

    /// The nodes with work to do that `from` stands for, and with `goes_on` all those that they need. Nothing if
    /// they are too many. Going on, other parents of `to` are left out, since their own edges answer for them.
    fn workers_behind(&self, from: NodeId, to: NodeId, goes_on: bool) -> Option<Vec<NodeId>> {
        let nodes = self.nodes;
        let has_own_edge = |node| nodes.edge(node, to).is_some_and(|edge| nodes.terms(edge).is_correctness());
        let mut workers = Vec::new();
        let mut seen = Set::default();
        let mut pending = vec![from];
        while let Some(node) = pending.pop() {
            let is_barrier = nodes.definition(node).is_barrier();
            if !is_barrier || nodes.definition(node).has(Field::Outputs) {
                workers.push(node);
            }
            if is_barrier || goes_on {
                let parents = nodes.correctness_parents(node).take(MOST_VISITS + 1);
                for parent in parents.filter(|&parent| seen.insert(parent)) {
                    pending.extend((!goes_on || !has_own_edge(parent)).then_some(parent));
                }
            }
            if seen.len() > MOST_VISITS {
                return None;
            }
        }
        Some(workers)
    }

    fn left_by(&self, node: NodeId) -> &[String] {
        self.complete.get(&node).map_or(&[], |conduct| &conduct.left)
    }

    /// Whether the names in a folder that was listed may depend on a node.
    fn has_listed_files_of(&self, reader: &Conduct, maker: NodeId) -> bool {
        let outputs = paths::own_patterns(self.nodes.definition(maker));
        reader.listed.iter().any(|folder| {
            let holds = |path: &str| folder.is_empty() || paths::is_within(path, folder);
            outputs.iter().any(|output| holds(&output.text) || output.may_own_inside(folder.as_bytes()))
                || self.left_by(maker).iter().any(|path| holds(path))
        })
    }

    fn doubt(&self, node: NodeId, dependent: NodeId) -> Option<Doubt> {
        let Some(conduct) = self.complete.get(&node) else { return Some(Doubt::Unobserved(node)) };
        if conduct.uses_network {
            return Some(Doubt::Network(node));
        }
        if conduct.writes_elsewhere {
            return Some(Doubt::WritesElsewhere(node));
        }
        if let Some(&writer) = self.overwriters.get(&node) {
            return Some(Doubt::Overwritten(node, writer));
        }
        let makes_files = !conduct.left.is_empty() || !paths::own_patterns(self.nodes.definition(node)).is_empty();
        self.unknown_below[dependent as usize].filter(|_| makes_files).map(Doubt::Downstream)
    }
}
