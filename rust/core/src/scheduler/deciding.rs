//! What becomes of a node once its parents have ended.

use super::state::{Action, Cause, Outcome, State};
use super::{Phase, Scheduler, trigger};
use crate::plan::{Plan, Wait};
use crate::structure::nodes::NodeId;

impl Scheduler {
    #[inline]
    pub(super) fn decide_all(&mut self, plan: &Plan) {
        self.decide_undecided(plan);
        while self.long_lived.is_some() && self.follow_long_lived(plan) {
            self.decide_undecided(plan);
        }
    }

    #[inline]
    fn decide_undecided(&mut self, plan: &Plan) {
        while let Some(node) = self.undecided.pop_front() {
            let slot = self.slots[node as usize];
            match slot.phase {
                Phase::Waiting if slot.waiting == 0 => self.decide(plan, node),
                Phase::Held => self.conclude(plan, node, slot.state, self.progress[node as usize].cause, false),
                _ if self.has_lost_race(node) => self.stop(plan, node, State::Cancelled, Cause::None),
                _ => {}
            }
        }
    }

    pub(super) fn has_lost_race(&self, node: NodeId) -> bool {
        self.races.get(&node).is_some_and(|race| race.is_lost)
    }

    /// Says what becomes of a node whose parents have ended.
    #[inline]
    fn decide(&mut self, plan: &Plan, node: NodeId) {
        let slot = self.slots[node as usize];
        let is_plain = !slot.has_terms && !slot.is_troubled && self.halt.is_none() && self.honored.is_none();
        if !is_plain && let Some((state, cause)) = self.refusal(plan, node) {
            return self.conclude(plan, node, state, cause, false);
        }
        if self.long_lived.is_some()
            && let Some(service) = self.dead_service_of(node)
        {
            return self.conclude(plan, node, State::Blocked, Cause::ServiceDied(service), false);
        }
        if !self.standing.is_empty()
            && let Some(choice) = self.standing.remove(&node)
        {
            return self.accept(plan, node, Outcome::Cached(choice), false);
        }
        if self.long_lived.is_some() && plan.policies.of(node).is_service {
            self.stand_by(plan, node);
        } else if self.options.lookups && plan.nodes().definition(node).is_cached() {
            self.slots[node as usize].phase = Phase::Lookup;
            self.actions.push(Action::Lookup(node));
        } else {
            self.admit(plan, node);
        }
    }

    pub(super) fn refusal(&self, plan: &Plan, node: NodeId) -> Option<(State, Cause)> {
        let nodes = plan.nodes();
        let ending = |parent| self.ending(parent);
        let halt = self.halt_for(node).map(|cause| (State::Cancelled, cause));
        let honored_gate =
            || (plan.gate_wait(node) == Wait::ToStart).then(|| trigger::closed_gate(nodes, node, ending))?;
        let refusal = trigger::refusal(nodes, node, plan.policies.of(node).trigger, ending)
            .or_else(|| Some((State::Blocked, Cause::Gate(honored_gate()?))))
            .or_else(|| self.ancestor_refusal(plan, node))
            .or_else(|| self.upstream_refusal(node))
            .or_else(|| self.has_lost_race(node).then_some((State::Cancelled, Cause::None)));
        let Some((State::Blocked, cause)) = refusal.filter(|_| !self.is_halted_for_good()) else {
            return if self.is_halted_for_good() { halt } else { refusal.or(halt) };
        };
        let culprit = cause.node()?;
        match (self.ending(culprit).root, self.progress[culprit as usize].cause) {
            (_, Cause::FailFast(_)) if halt.is_some() => halt,
            (State::Unfunded, _) if !plan.is_funded(node) => Some((State::Unfunded, Cause::Budget)),
            _ => refusal,
        }
    }

    /// Queues a node that may run, if it is paid for.
    #[inline]
    pub(super) fn admit(&mut self, plan: &Plan, node: NodeId) {
        if !plan.is_funded(node) {
            self.conclude(plan, node, State::Unfunded, Cause::Budget, false);
        } else if self.options.pass_barriers && plan.nodes().definition(node).is_barrier() {
            self.accept(plan, node, Outcome::Succeeded(None), false);
        } else if self.long_lived.is_some() {
            self.summon_services(plan, node);
        } else {
            self.enqueue(node);
        }
    }
}
