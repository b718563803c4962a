//! How each node would have ended, had every gate been honored.
//!
//! Under `relax` a node stands although its gate fails. An effect downstream must not, so effects
//! are decided on these states. They are known once all that lies upstream has ended.

use super::state::{Cause, State};
use super::trigger::{self, Ending};
use super::{Phase, Scheduler};
use crate::plan::Plan;
use crate::structure::nodes::NodeId;

#[derive(Clone, Debug)]
pub(super) struct Honored {
    /// For each node, the parents whose honored state is not known yet.
    unknown: Vec<u32>,
    /// For each node that honoring would have kept from running, its state and the gate to blame.
    refused: Vec<Option<(State, NodeId)>>,
}

impl Honored {
    pub fn new(plan: &Plan) -> Self {
        let nodes = plan.nodes();
        Self {
            unknown: nodes.all().map(|node| nodes.needs.row(node).len() as u32).collect(),
            refused: vec![None; nodes.len()],
        }
    }
}

impl Scheduler {
    /// What honoring every gate would make of a node whose upstream has ended, where that differs.
    fn honored_refusal(&self, honored: &Honored, node: NodeId) -> Option<(State, NodeId)> {
        let nodes = self.plan.nodes();
        let blame = |parent: NodeId| honored.refused[parent as usize].map(|refused| refused.1);
        let ending = |parent: NodeId| match honored.refused[parent as usize] {
            Some((state, _)) => Ending { state, root: State::Failed, choice: None },
            None => self.ending(parent),
        };
        match trigger::refusal(nodes, node, self.plan.policies.of(node).trigger, ending) {
            Some((state, _)) => Some((state, nodes.correctness_parents(node).find_map(blame)?)),
            None => trigger::closed_gate(nodes, node, ending).map(|gate| (State::Blocked, blame(gate).unwrap_or(gate))),
        }
    }

    /// Why an effect may not run, although its own parents and gates allow it.
    pub(super) fn upstream_refusal(&self, node: NodeId) -> Option<(State, Cause)> {
        let honored = self.honored.as_ref().filter(|_| self.plan.policies.of(node).is_effect)?;
        self.honored_refusal(honored, node).map(|(state, gate)| (state, Cause::UpstreamGate(gate)))
    }

    /// Takes note that a node has ended, and lets go the effects whose upstream is now known.
    pub(super) fn pass_honored(&mut self, plan: &Plan, node: NodeId) {
        let Some(mut honored) = self.honored.take() else { return };
        let mut known = Vec::from_iter((honored.unknown[node as usize] == 0).then_some(node));
        while let Some(node) = known.pop() {
            honored.refused[node as usize] = self.honored_refusal(&honored, node);
            for &child in plan.nodes().dependents().row(node) {
                honored.unknown[child as usize] -= 1;
                match self.slots[child as usize].phase {
                    _ if honored.unknown[child as usize] > 0 => {}
                    Phase::Ended => known.push(child),
                    _ if self.is_on_offer(child) => known.push(child),
                    Phase::Waiting if plan.policies.of(child).is_effect => self.count_down(child),
                    _ => {}
                }
            }
        }
        self.honored = Some(honored);
    }
}
