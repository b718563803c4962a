//! Longest estimated paths: the order in which ready nodes start, and the critical path.

use std::cmp::Reverse;

use super::Plan;
use crate::plumbing::units::Time;
use crate::settings::Gates;
use crate::structure::nodes::NodeId;

/// When a node has to wait for one that it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    ToStart,
    ToFinish,
    Never,
}

impl Plan {
    /// What a node needs, and when it waits for each under this plan's gate policy.
    #[inline]
    pub fn waits(&self, node: NodeId) -> impl Iterator<Item = (NodeId, Wait)> {
        let gate = self.gate_wait(node);
        self.nodes()
            .edges(node)
            .map(move |(parent, terms)| (parent, if terms.is_gate() { gate } else { Wait::ToStart }))
    }

    #[inline]
    pub fn gate_wait(&self, node: NodeId) -> Wait {
        match self.profile.gates {
            Gates::Honor => Wait::ToStart,
            _ if self.policies.of(node).is_effect => Wait::ToStart,
            // A service that is ready can't wait for a gate any more.
            Gates::Race if self.policies.of(node).is_service => Wait::ToStart,
            Gates::Race => Wait::ToFinish,
            Gates::Relax => Wait::Never,
        }
    }

    /// The selected nodes, in the graph's order.
    pub(crate) fn selected_in_order(&self) -> Vec<NodeId> {
        self.graph.order().iter().copied().filter(|&node| self.selection.is_selected[node as usize]).collect()
    }

    /// By node, the longest path that it starts. `order` holds the selected nodes, in the graph's order.
    pub(crate) fn priorities(&self, order: &[NodeId]) -> Vec<Time> {
        // Until a node's turn, its entry is the longest path after it.
        let mut lengths: Vec<Time> = vec![0; self.nodes().len()];
        let order: Vec<NodeId> = order.iter().rev().copied().collect();
        for (step, &node) in order.iter().enumerate() {
            self.nodes().needs.prefetch_ahead(&order, step);
            let after = lengths[node as usize];
            let whole = after.saturating_add(self.estimate(node));
            lengths[node as usize] = whole;
            for (parent, wait) in self.waits(node).filter(|edge| edge.1 != Wait::Never) {
                let length = &mut lengths[parent as usize];
                *length = (*length).max(if wait == Wait::ToStart { whole } else { after });
            }
        }
        lengths
    }

    /// Sorts the selected nodes, given in graph order, by the longest path that each one starts.
    pub(super) fn rank(&self, order: Vec<NodeId>) -> Vec<NodeId> {
        if self.estimates.is_empty() {
            return order;
        }
        let lengths = self.priorities(&order);
        let mut keyed: Vec<_> = order.into_iter().map(|node| (Reverse(lengths[node as usize]), node)).collect();
        keyed.sort_by_key(|entry| entry.0);
        keyed.into_iter().map(|entry| entry.1).collect()
    }

    /// How long a chain takes. A node that races the one before it adds nothing.
    pub fn length_of(&self, chain: &[NodeId]) -> Time {
        let races = |at: usize| at > 0 && self.waits(chain[at]).any(|wait| wait == (chain[at - 1], Wait::ToFinish));
        (0..chain.len()).filter(|&at| !races(at)).map(|at| self.estimate(chain[at])).fold(0, Time::saturating_add)
    }

    /// The chain of funded nodes that takes longest with unlimited workers; of equal ones, that
    /// with the most nodes.
    pub fn critical_path(&self) -> Vec<NodeId> {
        let order = self.graph.order();
        // For each node that can run: when its chain ends, how many nodes it has, and the one before.
        let mut chains: Vec<Option<(Time, u32, Option<NodeId>)>> = vec![None; self.nodes().len()];
        let mut last: Option<((Time, u32), NodeId)> = None;
        for (step, &node) in order.iter().enumerate() {
            self.nodes().needs.prefetch_ahead(order, step);
            if !self.selection.is_selected[node as usize] || !self.is_funded(node) {
                continue;
            }
            let own = self.estimate(node);
            let mut best = (own, 1, None);
            let mut lacks_parent = false;
            for (parent, wait) in self.waits(node).filter(|edge| edge.1 != Wait::Never) {
                let Some((end, count, _)) = chains[parent as usize] else {
                    lacks_parent = true;
                    continue;
                };
                let end = end.saturating_add(if wait == Wait::ToStart { own } else { 0 });
                if (end, count + 1) > (best.0, best.1) {
                    best = (end, count + 1, Some(parent));
                }
            }
            if !lacks_parent || self.policies.of(node).trigger == crate::language::edge::Trigger::AllDone {
                chains[node as usize] = Some(best);
                if last.is_none_or(|(longest, _)| (best.0, best.1) > longest) {
                    last = Some(((best.0, best.1), node));
                }
            }
        }
        let mut path: Vec<NodeId> =
            std::iter::successors(last.map(|last| last.1), |&node| chains[node as usize]?.2).collect();
        path.reverse();
        path
    }
}
