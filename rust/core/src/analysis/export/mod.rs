//! A graph, or a part of it, as a picture's source or as a graph file.

mod files;
mod pictures;

use crate::analysis::redundant;
use crate::plumbing::table::Rows;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};
use crate::structure::{order, select};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Dot,
    Mermaid,
    Json,
    Yaml,
}

impl Target {
    pub const NAMES: [&str; 4] = ["dot", "mermaid", "json", "yaml"];

    pub fn named(name: &str) -> Option<Self> {
        let at = Self::NAMES.iter().position(|&known| known == name)?;
        Some([Self::Dot, Self::Mermaid, Self::Json, Self::Yaml][at])
    }
}

/// The part of a graph to keep.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Nothing stands for every node.
    pub selected: Option<Vec<NodeId>>,
    /// These go, with all that is downstream of them.
    pub excluded: Vec<NodeId>,
    /// How many edges to follow from the selected nodes to what they need. Nothing stands for all.
    pub depth: Option<usize>,
    /// Leaves out the edges that a longer path implies.
    pub is_reduced: bool,
}

/// Only a graph without cycles has one transitive reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IsCyclic;

pub fn export(nodes: &Nodes, part: &Part, target: Target) -> Result<Vec<u8>, IsCyclic> {
    let some =
        (part.selected.is_some() || !part.excluded.is_empty()).then(|| nodes.subgraph(&part.members(nodes), |_| true));
    let nodes = some.as_ref().unwrap_or(nodes);
    let reduced = part.is_reduced.then(|| reduce(nodes)).transpose()?;
    let nodes = reduced.as_ref().unwrap_or(nodes);
    Ok(match target {
        Target::Dot => pictures::dot(nodes).into_bytes(),
        Target::Mermaid => pictures::mermaid(nodes).into_bytes(),
        Target::Json => files::json(nodes),
        Target::Yaml => files::yaml(nodes).into_bytes(),
    })
}

impl Part {
    fn members(&self, nodes: &Nodes) -> Vec<NodeId> {
        let is_dropped = nodes.dependents().reachable(self.excluded.iter().copied());
        let mut frontier = self.selected.clone().unwrap_or_else(|| nodes.all().collect());
        frontier.retain(|&node| !is_dropped[node as usize]);
        let mut is_kept = vec![false; nodes.len()];
        for _ in 0..=self.depth.unwrap_or(usize::MAX).min(nodes.len()) {
            frontier.retain(|&node| !std::mem::replace(&mut is_kept[node as usize], true));
            frontier = frontier.iter().flat_map(|&node| nodes.needs.row(node)).copied().collect();
        }
        select::marked(&is_kept)
    }
}

/// Drops the bare edges that a path of bare edges implies. Any other edge says something of its own.
fn reduce(nodes: &Nodes) -> Result<Nodes, IsCyclic> {
    let order = order::topological(&nodes.needs, nodes.dependents());
    if order.len() < nodes.len() {
        return Err(IsCyclic);
    }
    let mut bare = Rows::default();
    let mut edges = Vec::<EdgeId>::new();
    for node in nodes.all() {
        let first = edges.len();
        edges.extend(nodes.needs.span(node).filter(|&edge| nodes.is_plain(edge)));
        bare.items.extend(edges[first..].iter().map(|&edge| nodes.needs.items[edge]));
        bare.end_row();
    }
    let mut is_kept = vec![true; nodes.needs.items.len()];
    edges.into_iter().zip(redundant::implied(&bare, &order)).for_each(|(edge, is_implied)| is_kept[edge] = !is_implied);
    Ok(nodes.subgraph(&nodes.all().collect::<Vec<_>>(), |edge| is_kept[edge]))
}
