//! Stopping early: for an interrupt, the deadline, a failure under fail-fast, or a change.

use super::state::{Action, Cause, EventKind, State};
use super::{Keep, Phase, Scheduler};
use crate::language::edge::Trigger;
use crate::plan::Plan;
use crate::plumbing::units::Time;
use crate::structure::nodes::NodeId;

impl Scheduler {
    /// Cancels all that is unfinished, at the next poll.
    pub fn interrupt(&mut self) {
        if !self.is_done() {
            self.request_halt(Cause::Interrupt);
        }
    }

    /// Cancels the attempts of these nodes and all that has not started, at the next poll. Other attempts go on.
    pub fn outdate(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        if !self.have_all_ended() {
            self.outdated.extend(nodes);
            self.pending_halt.get_or_insert(self.halt.unwrap_or(Cause::Outdated));
        }
    }

    /// The deadline, while it can still stop something. What is kept for a later run outlasts it.
    pub(super) fn open_deadline(&self) -> Option<Time> {
        let is_over = || self.is_halted_for_good() || self.options.keep == Keep::All && self.have_all_ended();
        self.options.deadline.filter(|_| !is_over())
    }

    pub(super) fn is_halted_for_good(&self) -> bool {
        matches!(self.halt, Some(Cause::Deadline | Cause::Interrupt))
    }

    /// An interrupt overrides the deadline, which overrides a failure, which overrides a change.
    pub(super) fn request_halt(&mut self, cause: Cause) {
        let force = |cause| match cause {
            None => 0,
            Some(Cause::Interrupt) => 4,
            Some(Cause::Deadline) => 3,
            Some(Cause::Outdated) => 1,
            Some(_) => 2,
        };
        if force(Some(cause)) > force(self.halt).max(force(self.pending_halt)) {
            self.pending_halt = Some(cause);
        }
    }

    pub(super) fn apply_halt(&mut self, plan: &Plan, cause: Cause) {
        self.halt = Some(cause);
        for &node in &plan.ranking {
            let is_running = self.slots[node as usize].phase == Phase::Running;
            let is_spared = cause == Cause::Outdated && is_running && !self.outdated.contains(&node);
            if !is_spared && self.halt_for(node).is_some() {
                self.stop(plan, node, State::Cancelled, cause);
            }
        }
        if self.is_halted_for_good() || cause != Cause::Outdated && self.options.keep != Keep::All {
            self.dismiss(plan.ranking.iter().copied());
        }
        self.decide_all(plan);
    }

    /// The halt that applies to a node. A failure does not keep a clean-up from running.
    pub(super) fn halt_for(&self, node: NodeId) -> Option<Cause> {
        self.halt.filter(|_| self.is_halted_for_good() || self.plan.policies.of(node).trigger != Trigger::AllDone)
    }

    /// Ends a node that has left `Waiting` early, or has its attempt stopped first.
    pub(super) fn stop(&mut self, plan: &Plan, node: NodeId, state: State, cause: Cause) {
        let slot = &mut self.slots[node as usize];
        match slot.phase {
            Phase::Running => {
                (slot.phase, slot.state, self.progress[node as usize].cause) = (Phase::Stopping, state, cause);
                self.actions.push(Action::Cancel(node));
                self.note(node, EventKind::Stopping, true);
            }
            Phase::Queued => {
                self.admission.withdraw(plan, slot.rank);
                self.conclude(plan, node, state, cause, false);
            }
            Phase::Lookup | Phase::Summoning | Phase::Delayed => self.conclude(plan, node, state, cause, false),
            _ => {}
        }
    }
}
