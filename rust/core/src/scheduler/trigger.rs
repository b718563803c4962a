//! Whether a node may run, given how the nodes that it needs have ended.
//!
//! Only final states enter, and parents are looked at in id order, so timing changes no answer.

use super::state::{Cause, State};
use crate::language::edge::{Trigger, When};
use crate::structure::nodes::{NodeId, Nodes};

/// How a parent ended.
#[derive(Clone, Copy)]
pub(super) struct Ending<'a> {
    pub state: State,
    /// The state at the root of its causes. One that fail-fast cancelled is a root itself.
    pub root: State,
    pub choice: Option<&'a str>,
}

/// What a group of edges came to.
#[derive(Default)]
struct Tally {
    has_success: bool,
    skipped: Option<Cause>,
    /// With a weight: a real failure explains more than a cancellation or a lack of funds.
    failed: Option<(u8, NodeId)>,
}

impl Tally {
    fn add(&mut self, parent: NodeId, ending: Ending, when: &When) {
        if ending.state.is_failure() {
            let weight =
                [State::Unfunded, State::Cancelled].iter().position(|&root| root == ending.root).unwrap_or(2) as u8;
            if self.failed.is_none_or(|(heaviest, _)| weight > heaviest) {
                self.failed = Some((weight, parent));
            }
        } else if ending.state == State::Skipped {
            self.skipped.get_or_insert(Cause::Parent(parent));
        } else if when.admits(ending.choice.unwrap_or("")) {
            self.has_success = true;
        } else {
            self.skipped.get_or_insert(Cause::Branch(parent));
        }
    }

    fn refusal(&self, trigger: Trigger) -> Option<(State, Cause)> {
        let blocked = self.failed.map(|(_, parent)| (State::Blocked, Cause::Parent(parent)));
        let skipped = self.skipped.map(|cause| (State::Skipped, cause));
        match trigger {
            Trigger::AllSuccess => blocked.or(skipped),
            Trigger::AnySuccess => blocked.or(skipped).filter(|_| !self.has_success),
            Trigger::NoneFailed => blocked,
            Trigger::AllDone => None,
        }
    }
}

/// The state that a node's preconditions and trigger give it in place of running, if any.
pub(super) fn refusal<'a>(
    nodes: &Nodes,
    node: NodeId,
    trigger: Trigger,
    ending: impl Fn(NodeId) -> Ending<'a>,
) -> Option<(State, Cause)> {
    let ending = |parent: NodeId| match ending(parent) {
        failed @ Ending { state: State::Failed, .. } if nodes.may_fail.binary_search(&parent).is_ok() => {
            Ending { state: State::Succeeded, ..failed }
        }
        other => other,
    };
    let mut required = Tally::default();
    let mut counted = Tally::default();
    for (parent, terms) in nodes.edges(node).filter(|edge| edge.1.is_correctness()) {
        terms.required.iter().for_each(|when| required.add(parent, ending(parent), when));
        terms.counted.iter().for_each(|when| counted.add(parent, ending(parent), when));
    }
    required.refusal(Trigger::AllSuccess).or_else(|| counted.refusal(trigger))
}

/// The gate that has not passed, if any. A skipped gate has passed.
pub(super) fn closed_gate<'a>(nodes: &Nodes, node: NodeId, ending: impl Fn(NodeId) -> Ending<'a>) -> Option<NodeId> {
    let mut gates = Tally::default();
    for (gate, _) in nodes.edges(node).filter(|edge| edge.1.is_gate()) {
        gates.add(gate, ending(gate), &When::default());
    }
    gates.failed.map(|failed| failed.1)
}
