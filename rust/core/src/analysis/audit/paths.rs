//! What each edge costs on a host where nothing waits for a worker or a pool, for all edges at once.

use std::collections::BinaryHeap;

use super::roles::Roles;
use crate::plan::{Plan, Wait};
use crate::plumbing::table::Map;
use crate::plumbing::units::Time;
use crate::structure::nodes::{EdgeId, NodeId};
use crate::structure::order;

/// How long a path takes, and whether a conditional node is on it.
pub(super) type Length = (Time, bool);

fn join(first: Length, second: Length) -> Length {
    (first.0.saturating_add(second.0), first.1 || second.1)
}

pub(super) struct Paths {
    pub longest: Length,
    /// For each edge of one longest path, the longest path that avoids it. No other edge can shorten the run.
    pub detours: Map<EdgeId, Length>,
    /// By node, the longest path that it starts.
    pub tails: Vec<Length>,
}

impl Paths {
    /// `order` holds the selected nodes, in the graph's order.
    pub fn new(plan: &Plan, order: &[NodeId], roles: &Roles) -> Self {
        let nodes = plan.nodes();
        let own = |node| (plan.estimate(node), roles.of(node).is_conditional);
        let waits = |node| {
            let edges = nodes.needs.span(node).zip(plan.waits(node));
            edges.filter(|(_, (_, wait))| *wait == Wait::ToStart).map(|(edge, (parent, _))| (edge, parent))
        };
        let mut heads = vec![(0, false); nodes.len()];
        let mut tails = vec![(0, false); nodes.len()];
        for &node in order {
            let before = waits(node).map(|(_, parent)| heads[parent as usize]).max().unwrap_or_default();
            heads[node as usize] = join(before, own(node));
        }
        for &node in order.iter().rev() {
            let tail = join(tails[node as usize], own(node));
            tails[node as usize] = tail;
            waits(node).for_each(|(_, parent)| tails[parent as usize] = tails[parent as usize].max(tail));
        }
        let last = order.iter().copied().max_by_key(|&node| heads[node as usize]);
        let step_back = |node| waits(node).max_by_key(|&(_, parent)| heads[parent as usize]);
        let mut critical: Vec<(EdgeId, NodeId)> =
            std::iter::successors(last.and_then(step_back), |&(_, node)| step_back(node)).collect();

        // Cut the order just after a critical edge's dependency. A path that avoids the edge lies
        // wholly on one side, or crosses by another edge, and neither of its halves can hold the edge.
        let positions = order::positions(order, nodes.len());
        let mut leaving: Vec<(u32, Length, u32, EdgeId)> = Vec::new();
        for (position, &node) in (0..).zip(order) {
            leaving.extend(waits(node).map(|(edge, parent)| {
                (positions[parent as usize], join(heads[parent as usize], tails[node as usize]), position, edge)
            }));
        }
        let mut rights: Vec<Length> = order.iter().map(|&node| tails[node as usize]).collect();
        (1..rights.len()).rev().for_each(|at| rights[at - 1] = rights[at - 1].max(rights[at]));
        leaving.sort_unstable_by_key(|entry| entry.0);
        let mut leaving = leaving.into_iter().peekable();
        let mut crossing = BinaryHeap::new();
        let mut detours = Map::default();
        let mut left = (0, false);
        let mut swept = 0;
        while let Some((edge, source)) = critical.pop() {
            let cut = positions[source as usize] + 1;
            left = order[swept..cut as usize].iter().map(|&node| heads[node as usize]).fold(left, Ord::max);
            swept = cut as usize;
            while let Some((_, length, target, other)) = leaving.next_if(|entry| entry.0 < cut) {
                crossing.push((length, target, other));
            }
            while crossing.peek().is_some_and(|&(_, target, other)| target < cut || other == edge) {
                crossing.pop();
            }
            let across = crossing.peek().map(|entry| entry.0).unwrap_or_default();
            detours.insert(edge, left.max(rights[swept]).max(across));
        }
        Self { longest: last.map(|node| heads[node as usize]).unwrap_or_default(), detours, tails }
    }
}
