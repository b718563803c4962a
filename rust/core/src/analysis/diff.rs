//! What changed between two graphs, and whose fingerprints that moves.

use std::cmp::Ordering;

use crate::analysis::chains::Trails;
use crate::draft::Draft;
use crate::identity::canonical::{NodeWriter, View};
use crate::language::edge::Intent;
use crate::language::schema::Field;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};

/// Something in the old graph, the new one, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sides<T> {
    pub old: Option<T>,
    pub new: Option<T>,
}

/// A key of a node that both graphs have, with its canonical JSON.
#[derive(Clone, Debug)]
pub struct KeyChange {
    /// In the new graph.
    pub node: NodeId,
    pub field: Field,
    pub json: Sides<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct EdgeChange {
    pub dependent: Sides<NodeId>,
    pub edge: Sides<EdgeId>,
    /// It was for correctness, and now has another intent.
    pub is_weakened: bool,
}

/// Every list is in order of id. Nodes are numbered as in the new graph, except those `removed`.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    pub added: Vec<NodeId>,
    pub removed: Vec<NodeId>,
    /// In both, with other keys or edges.
    pub changed: Vec<NodeId>,
    pub keys: Vec<KeyChange>,
    pub edges: Vec<EdgeChange>,
    /// Each node of both whose fingerprint moved, with the nearest node whose own change moved it.
    pub invalidated: Vec<(NodeId, NodeId)>,
}

impl Diff {
    pub fn new(old: &Draft, new: &Draft) -> Diff {
        let mut diff = Comparison::new(old, new).run();
        // Fingerprints are those of what validation makes of a draft.
        if let (None, None) = (old.for_order(), new.for_order()) {
            return diff;
        }
        diff.invalidated =
            Comparison::new(old.for_order().unwrap_or(old), new.for_order().unwrap_or(new)).run().invalidated;
        diff
    }
}

/// Pairs the equal items of two sorted sequences.
fn align<T: Copy>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
    compare: impl Fn(T, T) -> Ordering,
) -> impl Iterator<Item = Sides<T>> {
    let mut old = old.peekable();
    let mut new = new.peekable();
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (None, None) => return None,
            (Some(&one), Some(&other)) => compare(one, other),
            (one, _) => {
                if one.is_some() {
                    Ordering::Less
                } else {
                    Ordering::Greater
                }
            }
        };
        Some(Sides { old: old.next_if(|_| order.is_le()), new: new.next_if(|_| order.is_ge()) })
    })
}

struct Comparison<'a> {
    drafts: [&'a Draft; 2],
    old: &'a Nodes,
    new: &'a Nodes,
    /// The nodes of either graph, in order of id.
    pairs: Vec<Sides<NodeId>>,
    /// For each graph, each node's position in `pairs`.
    ranks: [Vec<u32>; 2],
}

impl<'a> Comparison<'a> {
    fn new(old_draft: &'a Draft, new_draft: &'a Draft) -> Self {
        let old = &*old_draft.nodes;
        let new = &*new_draft.nodes;
        let pairs: Vec<_> =
            align(old.all(), new.all(), |one, other| old.ids.bytes(one).cmp(new.ids.bytes(other))).collect();
        let ranks = |is_there: fn(&Sides<NodeId>) -> bool| {
            (0..).zip(&pairs).filter(|(_, pair)| is_there(pair)).map(|(rank, _)| rank).collect()
        };
        let ranks = [ranks(|pair| pair.old.is_some()), ranks(|pair| pair.new.is_some())];
        Self { drafts: [old_draft, new_draft], old, new, pairs, ranks }
    }

    fn run(&self) -> Diff {
        let mut diff = Diff::default();
        let mut roots = Vec::new();
        for &pair in &self.pairs {
            let keys = diff.keys.len();
            let edges = diff.edges.len();
            self.compare_edges(pair, &mut diff.edges);
            let Sides { old: Some(old), new: Some(new) } = pair else {
                diff.removed.extend(pair.old);
                diff.added.extend(pair.new);
                continue;
            };
            self.compare_keys(old, new, &mut diff.keys);
            if diff.keys.len() > keys || diff.edges.len() > edges {
                diff.changed.push(new);
                roots.extend(self.moves_fingerprint(old, new, &diff.edges[edges..]).then_some(new));
            }
        }
        // A path through an added node ends in a root, so the search need not enter one.
        let carries = |from, to: NodeId| {
            let is_correctness = || self.new.edge(from, to).is_some_and(|edge| self.new.terms(edge).is_correctness());
            diff.added.binary_search(&to).is_err() && (self.new.has_only_plain_edges() || is_correctness())
        };
        let trails = Trails::new(self.new.dependents(), &roots, carries);
        diff.invalidated = self.new.all().flat_map(|node| trails.at(node)).map(|at| (at.node, at.start)).collect();
        diff
    }

    fn compare_edges(&self, dependent: Sides<NodeId>, changes: &mut Vec<EdgeChange>) {
        let old = self.old;
        let new = self.new;
        let span = |nodes: &Nodes, node: Option<NodeId>| node.map_or(0..0, |node| nodes.needs.span(node));
        let by_dependency = |one: EdgeId, other: EdgeId| {
            self.ranks[0][old.needs.items[one] as usize].cmp(&self.ranks[1][new.needs.items[other] as usize])
        };
        let kinds =
            |side: usize, edge: EdgeId| self.drafts[side].imported.as_ref().map(|imported| imported.kinds[edge]);
        for edge in align(span(old, dependent.old), span(new, dependent.new), by_dependency) {
            let both = edge.old.zip(edge.new);
            let is_same = both.is_some_and(|(one, other)| {
                (old.is_plain(one) && new.is_plain(other) || old.terms(one) == new.terms(other))
                    && kinds(0, one).zip(kinds(1, other)).is_none_or(|(one, other)| one == other)
            });
            if !is_same {
                let is_weakened = both.is_some_and(|(one, other)| {
                    old.terms(one).is_correctness() && new.terms(other).intent != Intent::Correctness
                });
                changes.push(EdgeChange { dependent, edge, is_weakened });
            }
        }
    }

    fn compare_keys(&self, old: NodeId, new: NodeId, changes: &mut Vec<KeyChange>) {
        let before = self.old.definition(old);
        let after = self.new.definition(new);
        if before.0 != after.0 {
            changes.extend(Field::ALL.iter().filter(|&&field| before.json(field) != after.json(field)).map(|&field| {
                let json =
                    Sides { old: before.json(field).map(String::from), new: after.json(field).map(String::from) };
                KeyChange { node: new, field, json }
            }));
        }
    }

    /// Whether the node's own part of its fingerprint differs, or the set of its correctness parents.
    fn moves_fingerprint(&self, old: NodeId, new: NodeId, edges: &[EdgeChange]) -> bool {
        let is_parent =
            |nodes: &Nodes, edge: Option<EdgeId>| edge.is_some_and(|edge| nodes.terms(edge).is_correctness());
        let body = |nodes, node| {
            let mut json = Vec::new();
            NodeWriter::new(nodes, View::Result).body(node, &mut json);
            json
        };
        edges.iter().any(|change| is_parent(self.old, change.edge.old) != is_parent(self.new, change.edge.new))
            || body(self.old, old) != body(self.new, new)
    }
}
