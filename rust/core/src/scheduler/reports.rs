//! What a driver tells the scheduler.

use std::cmp::Reverse;

use super::state::{Cause, EventKind, Misuse, Outcome, State};
use super::{Phase, Scheduler, Timer};
use crate::findings::{quote, quote_all};
use crate::language::schema::Field;
use crate::plan::Plan;
use crate::plumbing::units::{self, Time};
use crate::structure::nodes::NodeId;

impl Scheduler {
    /// Reports the end of an attempt, or what a lookup found. The outcome of an attempt that was
    /// told to stop is ignored. For a service that is the end of its process. A teardown's end is reported here too.
    #[inline]
    pub fn finish(&mut self, node: NodeId, mut outcome: Outcome, now: Time) -> Result<(), Misuse> {
        if self.long_lived.is_some() {
            if self.has_work_after_end(node) {
                self.advance(now)?;
                self.finish_after_end(node, outcome);
                return Ok(());
            }
            if self.plan.policies.of(node).is_service && matches!(outcome, Outcome::Succeeded(_)) {
                outcome = Outcome::Failed("it ended before it was ready".into());
            }
        }
        self.expect(node, &[Phase::Running, Phase::Stopping, Phase::Lookup], "is not running")?;
        self.advance(now)?;
        let plan = self.plan.clone();
        let keeps_pools = self.long_lived.is_some() && self.keep_pools(node, &outcome);
        if let Some(rank) = self.close(&plan, node, outcome)
            && !keeps_pools
        {
            self.admission.release(&plan, rank);
        }
        Ok(())
    }

    /// Reports that a service is ready. That is ignored if it comes too late, and a `Cancel` is or will be given.
    pub fn ready(&mut self, node: NodeId, now: Time) -> Result<(), Misuse> {
        self.expect(node, &[Phase::Running, Phase::Stopping], "is not starting")?;
        if !self.plan.policies.of(node).is_service {
            return Err(Misuse(format!("{} is no service", quote(self.plan.nodes().id(node)))));
        }
        self.advance(now)?;
        if self.is_in_time(node) {
            self.note_ready(node);
            self.close(&self.plan.clone(), node, Outcome::Succeeded(None));
        }
        Ok(())
    }

    /// Whether an attempt that ends now has its own outcome.
    pub(super) fn is_in_time(&self, node: NodeId) -> bool {
        let limit = self.progress[node as usize].end.min(self.options.deadline.unwrap_or(Time::MAX));
        self.slots[node as usize].phase == Phase::Running && self.now <= limit
    }

    /// Reports that a lookup found nothing.
    pub fn miss(&mut self, node: NodeId, now: Time) -> Result<(), Misuse> {
        self.expect(node, &[Phase::Lookup], "is not being looked up")?;
        self.advance(now)?;
        let plan = self.plan.clone();
        self.admit(&plan, node);
        self.decide_all(&plan);
        Ok(())
    }

    /// Reports that a node's success has turned out to be wrong, so that it counts as failed.
    pub fn overrule(&mut self, node: NodeId, reason: String) {
        let slot = self.slots[node as usize];
        if slot.phase == Phase::Ended && slot.state.is_success() {
            let plan = self.plan.clone();
            self.fail_afterwards(&plan, node, Cause::Attempt, reason);
            self.decide_all(&plan);
        }
    }

    /// Whether an answer to the node's lookup is still wanted.
    pub fn awaits_lookup(&self, node: NodeId) -> bool {
        self.slots[node as usize].phase == Phase::Lookup
    }

    /// Gives up on an attempt that was told to stop and can't be made to. Its worker is free again;
    /// its resources and locks are not, until [`Scheduler::release`].
    pub fn abandon(&mut self, node: NodeId, now: Time) -> Result<(), Misuse> {
        self.expect(node, &[Phase::Stopping], "was not told to stop")?;
        self.advance(now)?;
        *self.abandoned.entry(node).or_default() += 1;
        self.close(&self.plan.clone(), node, Outcome::Cancelled);
        Ok(())
    }

    /// Reports that an abandoned attempt has returned at last.
    pub fn release(&mut self, node: NodeId) -> Result<(), Misuse> {
        let Some(count @ 1..) = self.abandoned.get_mut(&node) else {
            return Err(Misuse(format!("{} has no abandoned attempt", quote(self.plan.nodes().id(node)))));
        };
        *count -= 1;
        self.admission.release(&self.plan, self.slots[node as usize].rank);
        Ok(())
    }

    #[inline]
    fn expect(&self, node: NodeId, phases: &[Phase], complaint: &str) -> Result<(), Misuse> {
        let reason = match self.slots[node as usize].phase {
            phase if phases.contains(&phase) => return Ok(()),
            Phase::Unselected => "the plan does not select it",
            Phase::Waiting | Phase::Lookup | Phase::Standby | Phase::Summoning | Phase::Queued => {
                "it has not been started"
            }
            Phase::Running | Phase::Stopping => "its attempt is under way",
            Phase::Delayed => "it waits for its next attempt",
            Phase::Held | Phase::Ended => "it has already ended",
        };
        Err(Misuse(format!("{} {complaint}: {reason}", quote(self.plan.nodes().id(node)))))
    }

    /// Ends an attempt or a lookup. For an attempt, returns the rank under which it holds its pools.
    #[inline]
    fn close(&mut self, plan: &Plan, node: NodeId, outcome: Outcome) -> Option<u32> {
        let slot = self.slots[node as usize];
        let progress = self.progress[node as usize];
        let is_attempt = slot.phase != Phase::Lookup;
        if is_attempt {
            self.admission.free_worker(progress.worker);
            self.progress[node as usize].end = self.now;
            self.settle_cost(plan, node, !matches!(outcome, Outcome::Cached(_) | Outcome::Skipped));
        }
        // A driver that reports late, without a poll in between, gets the same answer as one that polled.
        let deadline = self.options.deadline.unwrap_or(Time::MAX);
        let (is_timed_out, is_too_late) = match slot.phase {
            Phase::Stopping => (slot.state == State::Failed && progress.cause == Cause::Attempt, false),
            _ => (is_attempt && self.now > progress.end && progress.end <= deadline, self.now > deadline),
        };
        if is_timed_out {
            let timeout = units::seconds(plan.policies.of(node).timeout.unwrap_or(0));
            self.fail(plan, node, format!("timed out after {timeout} s"), true);
        } else if is_too_late {
            self.conclude(plan, node, State::Cancelled, Cause::Deadline, is_attempt);
        } else if slot.phase == Phase::Stopping {
            self.conclude(plan, node, slot.state, progress.cause, true);
        } else {
            self.accept(plan, node, outcome, is_attempt);
        }
        self.decide_all(plan);
        is_attempt.then_some(slot.rank)
    }

    #[inline]
    pub(super) fn accept(&mut self, plan: &Plan, node: NodeId, outcome: Outcome, is_attempt: bool) {
        let (state, value) = match outcome {
            Outcome::Succeeded(value) => (State::Succeeded, value),
            Outcome::Cached(value) => (State::Cached, value),
            Outcome::Failed(reason) => return self.fail(plan, node, reason, is_attempt),
            Outcome::Skipped => return self.conclude(plan, node, State::Skipped, Cause::Attempt, is_attempt),
            Outcome::Cancelled => {
                return self.conclude(
                    plan,
                    node,
                    State::Cancelled,
                    self.pending_halt.unwrap_or(Cause::Attempt),
                    is_attempt,
                );
            }
        };
        let nodes = plan.nodes();
        if nodes.any_has(Field::Choices) && nodes.definition(node).has(Field::Choices) {
            let choices = || nodes.definition(node).texts(Field::Choices);
            let reason = match value {
                Some(value) if choices().any(|choice| choice == value) => {
                    self.choices.insert(node, value);
                    return self.conclude(plan, node, state, Cause::None, is_attempt);
                }
                Some(value) => {
                    format!("its value {} is not one of its choices: {}", quote(&value), quote_all(choices()))
                }
                None => format!("it gave no value, and has to choose one of {}", quote_all(choices())),
            };
            return self.fail(plan, node, reason, is_attempt);
        }
        self.conclude(plan, node, state, Cause::None, is_attempt);
    }

    /// Schedules another attempt if one is allowed and can be paid for.
    fn fail(&mut self, plan: &Plan, node: NodeId, reason: String, is_attempt: bool) {
        let policy = plan.policies.of(node);
        let attempt = self.progress[node as usize].attempts;
        self.reasons.insert((node, attempt), reason);
        if !is_attempt || attempt >= policy.attempts || self.has_lost_race(node) {
            return self.conclude(plan, node, State::Failed, Cause::Attempt, is_attempt);
        }
        if let Some(service) = self.dead_service_of(node) {
            return self.conclude(plan, node, State::Failed, Cause::ServiceDied(service), true);
        }
        if let Some(cause) = self.halt_for(node) {
            return self.conclude(plan, node, State::Cancelled, cause, true);
        }
        match &mut self.spare {
            Some(spare) if *spare < policy.cost => {
                return self.conclude(plan, node, State::Failed, Cause::RetryUnfunded, true);
            }
            Some(spare) => *spare -= policy.cost,
            None => {}
        }
        self.progress[node as usize].is_reserved = true;
        self.slots[node as usize].phase = Phase::Delayed;
        self.timers.push(Reverse((self.now.saturating_add(policy.delay_after(attempt)), Timer::Retry, node, attempt)));
        self.note(node, EventKind::Retrying, true);
    }
}
