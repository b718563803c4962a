//! The edges that must be added when the load edges go.
//!
//! Nodes that only load edges joined become free of each other. Every other pair stays in order,
//! since nothing shows that it was never a true dependency.

use crate::analysis::audit;
use crate::analysis::audit::roles::Roles;
use crate::analysis::audit::{links, reads};
use crate::draft::Draft;
use crate::findings::{Code, Problem};
use crate::graph::Graph;
use crate::language::edge::{Intent, Terms, Trigger, When};
use crate::plumbing::table::{Map, Rows, Set};
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::reach;

/// Pairs of nodes that a migration may have to keep in order, or to check.
pub const MOST_PAIRS: usize = 2_000_000;

/// An edge that the old graph only implied, or had as a load edge.
#[derive(Clone, Debug)]
pub struct Kept {
    pub from: NodeId,
    pub to: NodeId,
    pub terms: Terms,
    /// A node through which the old graph led from one to the other.
    pub through: Option<NodeId>,
}

pub(super) fn is_load(nodes: &Nodes, edge: usize) -> bool {
    nodes.terms(edge).intent == Intent::Load
}

fn too_many() -> Box<Problem> {
    let message =
        format!("without the load edges, more than {MOST_PAIRS} pairs of nodes would have to be kept in order");
    Box::new(Problem::new(Code::LimitExceeded, message).help("remove the longest chain of load edges by hand first"))
}

/// For each node, those that wait for it only to ration load. A barrier, such as a matrix's own
/// node, puts no load on a host: the nodes behind it do.
pub(super) fn rivals(nodes: &Nodes, roles: &Roles) -> Result<Rows, Box<Problem>> {
    let mut pairs = Vec::new();
    for (_, from, to) in links(nodes).filter(|link| is_load(nodes, link.0)) {
        let mut stack = vec![from];
        let mut seen = Set::default();
        while let Some(node) = stack.pop() {
            if roles.of(node).is_hollow {
                stack.extend(nodes.needs.row(node).iter().filter(|&&parent| seen.insert(parent)));
            } else {
                pairs.push((node, to));
            }
        }
        if pairs.len() > MOST_PAIRS {
            return Err(too_many());
        }
    }
    Ok(Rows::grouped(nodes.len(), pairs.iter().copied()))
}

/// The old nodes, without their load edges and with these.
pub(super) fn rewired(old: &Nodes, kept: &[Kept]) -> Nodes {
    let mut nodes = old.keeping(|_| false);
    let added = Rows::grouped(old.len(), kept.iter().zip(0..).map(|(edge, at)| (edge.to, at)));
    let plain = Terms::PLAIN;
    let mut numbers = Map::from_iter([(&plain, 0)]);
    nodes.needs = Rows::default();
    nodes.terms = vec![Terms::PLAIN];
    for node in old.all() {
        let new = added.row(node).iter().rev().map(|&at| (kept[at as usize].from, &kept[at as usize].terms));
        let mut row: Vec<_> = new.chain(old.edges(node).filter(|edge| edge.1.intent != Intent::Load)).collect();
        row.sort_by_key(|edge| edge.0);
        row.dedup_by_key(|edge| edge.0);
        for (parent, terms) in row {
            nodes.needs.items.push(parent);
            nodes.edge_terms.push(*numbers.entry(terms).or_insert_with(|| {
                nodes.terms.push(terms.clone());
                nodes.terms.len() as u32 - 1
            }));
        }
        nodes.needs.end_row();
    }
    nodes
}

/// The terms on which `to` comes to wait for a node. One more parent must not satisfy `any_success`.
fn terms_for(nodes: &Nodes, to: NodeId, is_gate: bool, when: When) -> Terms {
    let plain = Terms { counted: Some(when), ..Terms::PLAIN };
    match nodes.definition(to).trigger() {
        _ if is_gate => Terms { intent: Intent::CostGate, counted: None, ..Terms::PLAIN },
        Trigger::AnySuccess => plain.into_precondition(),
        _ => plain,
    }
}

/// Sorted by dependent, then dependency. None is implied by the rest of the new graph.
pub(super) fn to_keep(old: &Graph, draft: &Draft, roles: &Roles, rivals: &Rows) -> Result<Vec<Kept>, Box<Problem>> {
    let nodes = old.nodes();
    let mut kept = implied_by_order(old, rivals)?;
    let needed = needed_for_data(old, draft, roles, &rewired(nodes, &kept))?;
    let pairs = Set::from_iter(needed.iter().copied());
    kept.retain(|edge| !pairs.contains(&(edge.from, edge.to)));
    let plain = |(from, to)| Kept { from, to, terms: terms_for(nodes, to, false, When::default()), through: None };
    kept.extend(needed.into_iter().map(plain));
    let whole = rewired(nodes, &kept);
    let implied = audit::implied(&whole, old.order());
    kept.retain(|edge| {
        let is_stated = draft.imported.is_some() && edge.through.is_none();
        is_stated || edge.terms.is_conditional() || whole.edge(edge.from, edge.to).is_some_and(|edge| !implied[edge])
    });
    kept.sort_by_key(|edge| (edge.to, edge.from));
    Ok(kept)
}

/// Each pair that a path joins which has one edge of another intent among its load edges.
fn implied_by_order(old: &Graph, rivals: &Rows) -> Result<Vec<Kept>, Box<Problem>> {
    let nodes = old.nodes();
    let behind = rivals.reversed();
    // For each node, what such paths lead to: whether the edge is a gate, and the first step.
    let mut ends: Vec<Vec<(NodeId, bool, NodeId)>> = vec![Vec::new(); nodes.len()];
    let mut kept = Vec::new();
    let mut total = 0;
    let mut seen = vec![NodeId::MAX; nodes.len()];
    for &from in old.order().iter().rev() {
        let terms = |to: NodeId| nodes.edge(from, to).map(|edge| nodes.terms(edge));
        let mut own = Vec::new();
        // Correctness first, so that it wins where a gate leads to the same node.
        for is_gate in [false, true] {
            let intent = if is_gate { Intent::CostGate } else { Intent::Correctness };
            let children = nodes.dependents().row(from).iter();
            for &child in children.filter(|&&child| terms(child).is_some_and(|terms| terms.intent == intent)) {
                let mut stack = vec![child];
                while let Some(node) = stack.pop() {
                    if std::mem::replace(&mut seen[node as usize], from) != from {
                        own.push((node, is_gate, child));
                        stack.extend(rivals.row(node));
                    }
                }
            }
            for &rival in rivals.row(from) {
                let inherited = ends[rival as usize].iter().filter(|end| end.1 == is_gate);
                let new = inherited.filter(|end| std::mem::replace(&mut seen[end.0 as usize], from) != from);
                own.extend(new.map(|end| (end.0, is_gate, rival)));
            }
        }
        // Where the graph has an edge of its own, that says what the pair is.
        for &(to, is_gate, through) in own.iter().filter(|end| terms(end.0).is_none()) {
            let when = terms(through).and_then(|terms| terms.conditions().next().cloned()).unwrap_or_default();
            kept.push(Kept { from, to, terms: terms_for(nodes, to, is_gate, when), through: Some(through) });
        }
        if !behind.row(from).is_empty() {
            total += own.len();
            ends[from as usize] = own;
        }
        if total.max(kept.len()) > MOST_PAIRS {
            return Err(too_many());
        }
    }
    Ok(kept)
}

/// The pairs that data passes between, which the old graph had in order and `new` has not.
fn needed_for_data(
    old: &Graph,
    draft: &Draft,
    roles: &Roles,
    new: &Nodes,
) -> Result<Vec<(NodeId, NodeId)>, Box<Problem>> {
    let nodes = old.nodes();
    let loads = || links(nodes).filter(|link| is_load(nodes, link.0)).map(|link| (link.1, link.2));
    if let Some(imported) = &draft.imported {
        return Ok(loads().filter(|&(from, to)| !imported.evidence(nodes, from, to).is_empty()).collect());
    }
    let may_read =
        |&(from, to): &(NodeId, NodeId)| roles.writer(from).and_then(|by| reads::possible(nodes, by, to)).is_some();
    let mut pairs: Vec<_> = loads().filter(may_read).collect();
    let is_affected = nodes.dependents().reachable(loads().map(|load| load.1));
    for read in reads::all(nodes, Vec::new()) {
        for &reader in read.readers.iter().filter(|&&reader| is_affected[reader as usize]) {
            pairs.extend(read.writers.iter().map(|writer| (writer.0, reader)).filter(|pair| pair.0 != reader));
            if pairs.len() > MOST_PAIRS {
                return Err(too_many());
            }
        }
    }
    pairs.sort_unstable();
    pairs.dedup();
    let mut binding = nodes.keeping(|_| true);
    binding.terms.iter_mut().filter(|terms| terms.intent == Intent::Load).for_each(|terms| *terms = Terms::PLAIN);
    let [before, after] = [&binding, new].map(|nodes| reach::correctness_paths(nodes, old.order(), &pairs));
    Ok((0..pairs.len()).filter(|&at| before[at] && !after[at]).map(|at| pairs[at]).collect())
}
