//! One cyclic component, renumbered.

use std::sync::OnceLock;

use crate::plumbing::table::Rows;
use crate::structure::nodes::{NodeId, Nodes};

pub const UNNUMBERED: u32 = u32::MAX;

/// Nodes are numbered as a depth-first search meets them, which keeps long paths close in memory.
/// An edge runs from its tail, the dependent, to its head. Self-edges are left out.
pub struct Tangle<'a> {
    nodes: &'a Nodes,
    members: Vec<NodeId>,
    /// Each node's heads. An edge is a position in `heads.items`.
    pub heads: Rows,
    pub tails: Vec<u32>,
    /// Each edge's number in the whole graph.
    pub origins: Vec<u32>,
    incoming: OnceLock<Rows>,
}

/// A cut, and an order in which the head of every other edge comes before its tail.
pub struct Solution {
    pub cut: Vec<u32>,
    pub order: Vec<u32>,
}

impl<'a> Tangle<'a> {
    /// `numbers` is room to work in, all [`UNNUMBERED`] before and after.
    pub fn new(nodes: &'a Nodes, first: NodeId, is_member: impl Fn(NodeId) -> bool, numbers: &mut [u32]) -> Self {
        let mut members = vec![first];
        numbers[first as usize] = 0;
        let mut path = vec![nodes.needs.row(first).iter()];
        while let Some(rest) = path.last_mut() {
            if let Some(&next) = rest.find(|&&next| numbers[next as usize] == UNNUMBERED && is_member(next)) {
                numbers[next as usize] = members.len() as u32;
                path.push(nodes.needs.row(next).iter());
                nodes.needs.row(next).iter().for_each(|&soon| nodes.needs.prefetch_bounds(soon));
                members.push(next);
            } else {
                path.pop();
            }
        }
        let mut heads = Rows::default();
        let mut tails = Vec::new();
        let mut origins = Vec::new();
        for (tail, &node) in (0..).zip(&members) {
            nodes.needs.prefetch_ahead(&members, tail as usize);
            for edge in nodes.needs.span(node) {
                let head = numbers[nodes.needs.items[edge] as usize];
                if head != UNNUMBERED && head != tail {
                    heads.items.push(head);
                    tails.push(tail);
                    origins.push(edge as u32);
                }
            }
            heads.end_row();
        }
        members.iter().for_each(|&node| numbers[node as usize] = UNNUMBERED);
        Self { nodes, members, heads, tails, origins, incoming: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// The edge's tail and head.
    #[inline]
    pub fn ends(&self, edge: u32) -> (u32, u32) {
        (self.tails[edge as usize], self.heads.items[edge as usize])
    }

    /// The edges that leave a node, or that enter it, each with its other end.
    #[inline]
    pub fn edges(&self, node: u32, is_incoming: bool) -> impl Iterator<Item = (u32, u32)> {
        let incoming = is_incoming.then(|| {
            self.incoming.get_or_init(|| Rows::grouped(self.len(), self.heads.items.iter().copied().zip(0..)))
        });
        incoming.unwrap_or(&self.heads).span(node).map(move |at| match incoming {
            Some(incoming) => (incoming.items[at], self.tails[incoming.items[at] as usize]),
            None => (at as u32, self.heads.items[at]),
        })
    }

    /// How wrong an edge looks, to choose among equals: most so where a node that many need, and that
    /// needs little, needs one of the opposite kind.
    pub fn suspicion(&self, edge: u32) -> i64 {
        let instability = |number: u32| {
            let node = self.members[number as usize];
            let needs = self.nodes.needs.span(node).len() as i64;
            (needs << 20) / (needs + self.nodes.dependents().span(node).len() as i64)
        };
        let (tail, head) = self.ends(edge);
        instability(head) - instability(tail)
    }

    /// The edges whose head comes after their tail.
    pub fn against(&self, order: &[u32]) -> Vec<u32> {
        let positions = crate::structure::order::positions(order, self.len());
        let is_against = |&edge: &u32| {
            let (tail, head) = self.ends(edge);
            positions[head as usize] > positions[tail as usize]
        };
        (0..self.tails.len() as u32).filter(is_against).collect()
    }
}

/// Spreads a counter over 32 bits, where a choice should look random and be repeatable.
#[inline]
pub fn scatter(counter: usize) -> usize {
    let mixed = (counter as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize
}
