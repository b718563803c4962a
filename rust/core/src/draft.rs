//! Whatever was read, with its findings. It may be cyclic, and still answers questions.

use std::sync::{Arc, OnceLock};

use crate::findings::{self, Code, Finding, Problem};
use crate::graph::Graph;
use crate::imported::Imported;
use crate::language::data::Data;
use crate::plumbing::table::Texts;
use crate::resolve::{self, Layout, Options, Param};
use crate::source::{self, Format, Place, Sources, Tree};
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::{cycles, order};

#[derive(Clone, Debug)]
pub struct Draft {
    pub nodes: Arc<Nodes>,
    pub findings: Vec<Finding>,
    /// If not, there are no nodes, and `findings` says why.
    pub is_parsed: bool,
    /// The top-level parameters, each with the value that it has.
    pub params: Vec<(Param<'static>, Data<'static>)>,
    pub sources: Sources,
    /// Where each node's id stands in `sources`.
    pub node_places: Vec<Place>,
    /// Where each edge stands in `sources`.
    pub edge_places: Vec<Place>,
    /// What an importer learned beyond nodes and edges.
    pub imported: Option<Arc<Imported>>,
    /// The members that its tasks were made for.
    pub workspace: Option<Arc<Draft>>,
    /// Without the nodes on or after a cycle.
    pub(crate) order: Arc<Vec<NodeId>>,
    /// See [`Draft::for_order`].
    pub(crate) ordered: OnceLock<Box<Draft>>,
}

/// A cyclic component.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Component {
    pub nodes: Vec<NodeId>,
    /// A shortest cycle through the first node, from dependency to dependent.
    pub cycle: Vec<NodeId>,
}

/// The figures of a graph. Edges are distinct ordered pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stats {
    pub nodes: usize,
    pub edges: usize,
    pub self_edges: usize,
    pub cyclic_sccs: usize,
    pub largest_cyclic_scc: usize,
    /// The nodes on the longest path. Nothing if there is a cycle.
    pub longest_chain: Option<usize>,
}

impl Draft {
    /// Reads a file's bytes. Without a `format`, its name or its first line decides.
    pub fn read(name: &str, bytes: Vec<u8>, format: Option<Format>, options: &Options) -> Draft {
        Self::read_unless(name, bytes, format, options, |_, _| None)
    }

    /// Like [`Draft::read`], but `other` first sees the text and its tree, and may know it better.
    pub fn read_unless(
        name: &str,
        bytes: Vec<u8>,
        format: Option<Format>,
        options: &Options,
        other: impl Fn(&Arc<String>, Option<&Tree>) -> Option<Draft>,
    ) -> Draft {
        let (text, damage) = source::decode(bytes);
        let text = Arc::new(text);
        let mut sources = Sources::default();
        sources.add(name, text.clone());
        if let Some(problem) = damage {
            return Self::unread(vec![problem], sources);
        }
        if let Some(draft) = other(&text, None) {
            return draft;
        }
        // As an edge list it would be valid, and hide the failure of the program that should have written it.
        if format.is_none() && Format::by_extension(name).is_none() && text.trim().is_empty() {
            let help = "if a program should have written a graph here, check that it succeeded";
            return Self::unread(vec![Problem::new(Code::Syntax, "the input is empty").at(0).help(help)], sources);
        }
        let format = format.unwrap_or_else(|| Format::of(name, &text));
        let mut options = Options { file_name: name.rsplit(['/', '\\']).next().map(String::from), ..options.clone() };
        if matches!(format, Format::Edges(_)) {
            options = Options { implicit_nodes: true, layout: Layout::Mapping, ..options };
        }
        // A TOML file that was emptied is no mapping of no nodes.
        if format == Format::Toml && text.trim_start().is_empty() {
            options.layout = Layout::Full;
        }
        match format.parse(&text) {
            Ok(tree) => other(&text, Some(&tree)).unwrap_or_else(|| Self::from_tree(&tree, sources, &options)),
            Err(problems) => Self::unread(problems, sources),
        }
    }

    /// Resolves a tree whose places lie in `sources`, or in no file.
    pub fn from_tree(tree: &Tree, sources: Sources, options: &Options) -> Draft {
        match resolve::resolve(tree, options) {
            Ok(resolved) => Draft {
                nodes: Arc::new(resolved.nodes),
                findings: findings::settle(resolved.problems, &sources),
                is_parsed: true,
                params: resolved.params,
                sources,
                node_places: resolved.node_places,
                edge_places: resolved.edge_places,
                imported: None,
                workspace: None,
                order: Arc::new(resolved.order),
                ordered: OnceLock::new(),
            },
            Err(problems) => Self::unread(problems, sources),
        }
    }

    /// A draft of something that yields no nodes.
    pub fn unread(problems: Vec<Problem>, sources: Sources) -> Draft {
        Draft {
            nodes: Arc::new(Nodes::named(Texts::default(), Vec::new())),
            findings: findings::settle(problems, &sources),
            is_parsed: false,
            params: Vec::new(),
            sources,
            node_places: Vec::new(),
            edge_places: Vec::new(),
            imported: None,
            workspace: None,
            order: Arc::default(),
            ordered: OnceLock::new(),
        }
    }

    pub fn is_acyclic(&self) -> bool {
        self.order.len() == self.nodes.len()
    }

    /// The graph, if no finding is an error. An imported one loses the dev edges inside its cycles.
    pub fn validate(&self) -> Result<Graph, &[Finding]> {
        if let Some(ordered) = self.for_order() {
            return ordered.validate();
        }
        if findings::has_errors(&self.findings) || !self.is_acyclic() {
            Err(&self.findings)
        } else {
            Ok(Graph::new(self.nodes.clone(), self.order.clone()))
        }
    }

    pub fn components(&self) -> Vec<Component> {
        let found = if self.is_acyclic() { Vec::new() } else { cycles::components(&self.nodes.needs) };
        found
            .into_iter()
            .map(|nodes| Component { cycle: cycles::shortest_cycle(self.nodes.dependents(), &nodes), nodes })
            .collect()
    }

    pub fn stats(&self) -> Stats {
        Stats::of(&self.nodes, &self.order)
    }
}

/// A graph answers a draft's questions too, though it no longer knows its places.
impl From<&Graph> for Draft {
    fn from(graph: &Graph) -> Self {
        let nodes = graph.nodes().clone();
        let order = graph.order.clone();
        Draft { nodes, order, is_parsed: true, ..Draft::unread(Vec::new(), Sources::default()) }
    }
}

impl Stats {
    pub(crate) fn of(nodes: &Nodes, order: &[NodeId]) -> Stats {
        let is_acyclic = order.len() == nodes.len();
        let components = if is_acyclic { Vec::new() } else { cycles::components(&nodes.needs) };
        Stats {
            nodes: nodes.len(),
            edges: nodes.needs.items.len(),
            self_edges: components.iter().flatten().filter(|&&node| nodes.edge(node, node).is_some()).count(),
            cyclic_sccs: components.len(),
            largest_cyclic_scc: components.iter().map(Vec::len).max().unwrap_or(0),
            longest_chain: is_acyclic.then(|| {
                order::depths(&nodes.needs, order).into_iter().max().map_or(0, |deepest| deepest as usize + 1)
            }),
        }
    }
}
