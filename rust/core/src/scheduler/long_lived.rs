//! Services and nodes with a teardown. Both outlast their attempt.
//!
//! ```text
//! (the node has ended) -> Up -> (Stopping) -> Stopped -> (TearingDown) -> Down
//! ```
//!
//! - A node's **users** are its dependents, and those behind barriers. Everything downstream of it **needs** it.
//! - A service is **on offer** until it has ended: its children go on as if it had succeeded, and so are looked up
//!   first. The first user that has to run summons it. One that is a target or a gate starts in any case.
//! - A service ends as succeeded when it is ready. It then has no worker, and still has its resources and locks.
//! - A node is brought down once all that needs it has ended and is down itself. So the order is that of the starts,
//!   reversed, also when the run is halted.
//! - A node that has succeeded fails after all if its process ends while it is needed, or if its teardown fails.

use super::state::{Action, Cause, EventKind, Outcome, State};
use super::{Keep, Phase, Scheduler};
use crate::language::edge::Trigger;
use crate::language::schema::Field;
use crate::plan::Plan;
use crate::plumbing::table::{Map, Set};
use crate::structure::nodes::NodeId;
use crate::structure::select;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has no process that outlives an attempt, and its teardown is not under way.
    #[default]
    Stopped,
    /// A service that is ready.
    Up,
    Stopping,
    TearingDown,
    Down,
}

/// One service, or node with a teardown.
#[derive(Clone, Debug, Default)]
pub(super) struct Life {
    pub stage: Stage,
    /// It stays up when nothing needs it.
    pub is_kept: bool,
    /// It is brought down although something downstream has not ended.
    pub is_evicted: bool,
    pub holds_pools: bool,
    pub users: Vec<NodeId>,
    /// It was asked for by name.
    is_target: bool,
    is_gate: bool,
    is_on_offer: bool,
    /// What it fails with once its process has gone.
    doom: Option<Cause>,
    teardown_failure: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct LongLived {
    pub lives: Map<NodeId, Life>,
    /// By node, the long-lived nodes that it is a user of.
    used: Map<NodeId, Vec<NodeId>>,
    /// For each long-lived node, and each that needs one and has work at or below it: how many of its children are
    /// here and have not been cleared. A node is cleared once it has ended, is down, and has a count of zero.
    pub uncleared_children: Map<NodeId, u32>,
    /// By node, a service that it needs and that has died.
    dead_services: Map<NodeId, NodeId>,
    /// The nodes that may be able to take a step. Working it off keeps the stack flat.
    steps: Vec<NodeId>,
    /// How many lives are not `Down`, and how many of those are `Stopping` or `TearingDown`.
    open: usize,
    pub going_down: usize,
    skips_teardowns: bool,
    /// A poll has led to actions that it could not give any more.
    pub wants_poll: bool,
}

/// The parents that a node keeps up. Its gates are among them only if they are long-lived themselves.
fn needed_parents(plan: &Plan, node: NodeId) -> impl Iterator<Item = NodeId> {
    let edges = plan.nodes().edges(node);
    edges
        .filter(|(parent, terms)| terms.is_correctness() || plan.policies.of(*parent).is_long_lived())
        .map(|edge| edge.0)
}

impl LongLived {
    /// `None` if the plan selects no such node.
    pub fn new(plan: &Plan, keep: Keep) -> Option<Self> {
        let nodes = plan.nodes();
        if !nodes.any_has(Field::Service) && !nodes.any_has(Field::Teardown) {
            return None;
        }
        let order = plan.selected_in_order();
        let mut lives: Map<NodeId, Life> = Map::default();
        let mut used: Map<NodeId, Vec<NodeId>> = Map::default();
        let mut downstream = Set::default();
        // A later run knows nothing of the resources and locks that these hold or need held.
        let mut holding = Set::default();
        for &node in &order {
            let mut own = Vec::new();
            for parent in needed_parents(plan, node).filter(|parent| downstream.contains(parent)) {
                if let Some(life) = lives.get_mut(&parent) {
                    life.is_gate |= nodes.edge(parent, node).is_some_and(|edge| nodes.terms(edge).is_gate());
                    own.push(parent);
                } else if nodes.only_gathers(parent) {
                    own.extend(used.get(&parent).into_iter().flatten());
                }
            }
            own.sort_unstable();
            own.dedup();
            if !nodes.only_gathers(node) {
                own.iter().for_each(|&other| lives.entry(other).or_default().users.push(node));
            }
            if !own.is_empty() {
                used.insert(node, own);
            }
            let policy = plan.policies.of(node);
            if policy.is_long_lived() && !policy.demands.is_empty()
                || needed_parents(plan, node).any(|parent| holding.contains(&parent))
            {
                holding.insert(node);
            }
            if policy.is_long_lived() {
                lives.insert(node, Life { is_kept: keep == Keep::All && !holding.contains(&node), ..Life::default() });
            }
            if lives.contains_key(&node) || needed_parents(plan, node).any(|parent| downstream.contains(&parent)) {
                downstream.insert(node);
            }
        }
        if lives.is_empty() {
            return None;
        }

        let mut uncleared_children: Map<NodeId, u32> = Map::default();
        for &node in order.iter().rev().filter(|node| downstream.contains(*node)) {
            if nodes.only_gathers(node) && !uncleared_children.contains_key(&node) {
                continue;
            }
            uncleared_children.entry(node).or_default();
            for parent in needed_parents(plan, node).filter(|parent| downstream.contains(parent)) {
                *uncleared_children.entry(parent).or_default() += 1;
            }
        }

        let is_service = select::services_and_groups(nodes);
        for &target in plan.selection.targets.iter().filter(|&&target| is_service[target as usize]) {
            let members = if lives.contains_key(&target) {
                &[target][..]
            } else {
                used.get(&target).map_or(&[][..], Vec::as_slice)
            };
            for &service in members {
                let life = lives.entry(service).or_default();
                life.is_target = true;
                life.is_kept = keep != Keep::Nothing;
            }
        }
        used.retain(|&node, _| !nodes.only_gathers(node));
        Some(Self {
            open: lives.len(),
            lives,
            used,
            uncleared_children,
            dead_services: Map::default(),
            steps: Vec::new(),
            going_down: 0,
            skips_teardowns: false,
            wants_poll: false,
        })
    }

    pub fn are_all_down(&self) -> bool {
        self.open == 0
    }

    pub fn step_later(&mut self, node: NodeId) {
        self.steps.push(node);
    }

    fn set_stage(&mut self, node: NodeId, stage: Stage) {
        let is_going_down = |stage| usize::from(matches!(stage, Stage::Stopping | Stage::TearingDown));
        let before = std::mem::replace(&mut self.lives.entry(node).or_default().stage, stage);
        self.going_down = self.going_down + is_going_down(stage) - is_going_down(before);
        self.open -= usize::from(stage == Stage::Down);
    }
}

impl Scheduler {
    /// Whether every node has ended, and all that is left stays up until it is dismissed or the run is interrupted.
    pub fn is_idle(&self) -> bool {
        self.have_all_ended()
            && self.pending_halt.is_none()
            && self.long_lived.as_ref().is_none_or(|long_lived| long_lived.going_down == 0)
    }

    /// Whether a node has ended, and has a process or a teardown left.
    pub fn is_up(&self, node: NodeId) -> bool {
        self.slots[node as usize].phase == Phase::Ended && self.life(node).is_some_and(|life| life.stage != Stage::Down)
    }

    /// Keeps these nodes up no longer than something needs them.
    pub fn dismiss(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        let Some(long_lived) = &mut self.long_lived else { return };
        for node in nodes {
            if let Some(life) = long_lived.lives.get_mut(&node) {
                life.is_kept = false;
                long_lived.steps.push(node);
            }
        }
        self.decide_all(&self.plan.clone());
    }

    /// Starts no more teardowns, and cancels those under way.
    pub fn skip_teardowns(&mut self) {
        let Some(long_lived) = self.long_lived.as_mut().filter(|long_lived| !long_lived.skips_teardowns) else {
            return;
        };
        long_lived.skips_teardowns = true;
        let is_tearing_down =
            |node: &&NodeId| long_lived.lives.get(*node).is_some_and(|life| life.stage == Stage::TearingDown);
        self.actions.extend(self.plan.ranking.iter().filter(is_tearing_down).map(|&node| Action::Cancel(node)));
    }

    /// The long-lived nodes that this one is a user of.
    pub fn used_by(&self, node: NodeId) -> &[NodeId] {
        self.long_lived.as_ref().and_then(|long_lived| long_lived.used.get(&node)).map_or(&[], Vec::as_slice)
    }

    pub(super) fn life(&self, node: NodeId) -> Option<&Life> {
        self.long_lived.as_ref()?.lives.get(&node)
    }

    pub(super) fn long_lived(&mut self) -> &mut LongLived {
        self.long_lived.as_mut().expect("the plan has a long-lived node")
    }

    pub(super) fn life_mut(&mut self, node: NodeId) -> &mut Life {
        self.long_lived().lives.get_mut(&node).expect("the node is long-lived")
    }

    #[inline]
    pub(super) fn is_on_offer(&self, node: NodeId) -> bool {
        self.long_lived.is_some() && self.life(node).is_some_and(|life| life.is_on_offer)
    }

    pub(super) fn is_being_stopped(&self, node: NodeId) -> bool {
        self.life(node).is_some_and(|life| match life.stage {
            Stage::Stopping => true,
            Stage::TearingDown => self.long_lived.as_ref().is_some_and(|long_lived| long_lived.skips_teardowns),
            _ => false,
        })
    }

    /// Whether the driver has yet to report the end of a node's service or teardown.
    pub(super) fn has_work_after_end(&self, node: NodeId) -> bool {
        self.life(node).is_some_and(|life| matches!(life.stage, Stage::Up | Stage::Stopping | Stage::TearingDown))
    }

    pub(super) fn dead_service_of(&self, node: NodeId) -> Option<NodeId> {
        self.long_lived.as_ref()?.dead_services.get(&node).copied()
    }

    pub(super) fn teardown_failure(&self, node: NodeId) -> Option<&str> {
        self.life(node)?.teardown_failure.as_deref()
    }

    /// For a service that its parents let run.
    pub(super) fn stand_by(&mut self, plan: &Plan, node: NodeId) {
        self.note(node, EventKind::Standby, false);
        let life = self.life_mut(node);
        if life.is_target || life.is_gate {
            return self.admit(plan, node);
        }
        life.is_on_offer = true;
        self.slots[node as usize].phase = Phase::Standby;
        self.long_lived().steps.push(node);
        self.tell_children(plan, node, State::Succeeded);
    }

    /// For a node that has to run.
    pub(super) fn summon_services(&mut self, plan: &Plan, node: NodeId) {
        if self.used_by(node).iter().any(|&used| plan.policies.of(used).is_service) {
            self.slots[node as usize].phase = Phase::Summoning;
            self.long_lived().steps.push(node);
        } else {
            self.enqueue(node);
        }
    }

    pub(super) fn note_ready(&mut self, node: NodeId) {
        self.life_mut(node).holds_pools = true;
        self.long_lived().set_stage(node, Stage::Up);
    }

    /// Returns true if an attempt that ends so keeps its resources and locks for its teardown.
    pub(super) fn keep_pools(&mut self, node: NodeId, outcome: &Outcome) -> bool {
        // A branch may yet fail for its value, and then has to queue for them again.
        let keeps = self.life(node).is_some()
            && matches!(outcome, Outcome::Succeeded(_))
            && self.is_in_time(node)
            && !self.plan.nodes().definition(node).has(Field::Choices);
        if keeps {
            self.life_mut(node).holds_pools = true;
        }
        keeps
    }

    pub(super) fn note_end(&mut self, plan: &Plan, node: NodeId) {
        let is_failure = self.slots[node as usize].state.is_failure();
        let long_lived = self.long_lived();
        long_lived.steps.push(node);
        let Some(life) = long_lived.lives.get_mut(&node) else { return };
        life.is_kept &= !is_failure;
        if std::mem::take(&mut life.is_on_offer) {
            long_lived.steps.extend(&life.users);
            if is_failure {
                self.trouble_children(plan, node);
            }
        }
    }

    /// Its children have been told that it succeeded, so those that are yet to be decided must look again.
    fn trouble_children(&mut self, plan: &Plan, node: NodeId) {
        for &child in plan.nodes().dependents().row(node) {
            self.slots[child as usize].is_troubled = true;
        }
    }

    /// Takes one step. Returns false if there is none.
    pub(super) fn follow_long_lived(&mut self, plan: &Plan) -> bool {
        let Some(node) = self.long_lived().steps.pop() else { return false };
        let is_needed = self.long_lived().uncleared_children.get(&node).map(|&count| count > 0);
        match (self.slots[node as usize].phase, is_needed) {
            (Phase::Summoning, _) => self.gather_services(plan, node),
            (Phase::Standby, Some(false)) => self.conclude(plan, node, State::Skipped, Cause::Unneeded, false),
            (Phase::Ended, Some(is_needed)) => {
                if self.life(node).is_some() {
                    self.bring_down(plan, node, is_needed);
                }
                if !is_needed && !self.is_up(node) {
                    self.clear(plan, node);
                }
            }
            _ => {}
        }
        true
    }

    /// Has a node's services started, and queues the node once they are ready.
    fn gather_services(&mut self, plan: &Plan, node: NodeId) {
        let trigger = plan.policies.of(node).trigger;
        let services: Vec<NodeId> =
            self.used_by(node).iter().copied().filter(|&used| plan.policies.of(used).is_service).collect();
        let is_relied_on =
            |service| plan.nodes().edge(service, node).is_none_or(|edge| plan.nodes().terms(edge).is_correctness());
        // `refusal` knows only its parents, and a barrier has passed the service on before that failed.
        let failed =
            services.iter().copied().find(|&service| is_relied_on(service) && self.ending(service).state.is_failure());
        let refusal = failed.and_then(|service| {
            let is_strict = matches!(trigger, Trigger::AllSuccess | Trigger::NoneFailed)
                && plan.nodes().edge(service, node).is_none();
            self.refusal(plan, node).or(is_strict.then_some((State::Blocked, Cause::Parent(service))))
        });
        if let Some((state, cause)) = refusal {
            return self.conclude(plan, node, state, cause, false);
        }
        if !services.iter().any(|&service| self.is_on_offer(service)) {
            return self.enqueue(node);
        }
        for service in services {
            if self.slots[service as usize].phase != Phase::Standby {
                continue;
            }
            match (self.halt_for(service), self.dead_service_of(service)) {
                (Some(cause), _) => self.conclude(plan, service, State::Cancelled, cause, false),
                (_, Some(dead)) => self.conclude(plan, service, State::Blocked, Cause::ServiceDied(dead), false),
                _ => self.admit(plan, service),
            }
        }
    }

    /// Takes the next step down for a node that has ended, if nothing holds it up.
    fn bring_down(&mut self, plan: &Plan, node: NodeId, is_needed: bool) {
        let policy = plan.policies.of(node);
        let has_started = self.progress[node as usize].attempts > 0;
        let has_teardown = policy.has_teardown && has_started && !self.long_lived().skips_teardowns;
        let life = self.life_mut(node);
        let is_held_up = is_needed && !life.is_evicted || life.is_kept;
        match life.stage {
            Stage::Up if !is_held_up || life.doom.is_some() => {
                self.long_lived().set_stage(node, Stage::Stopping);
                self.actions.push(Action::Cancel(node));
            }
            Stage::Stopped if !has_teardown => self.mark_down(plan, node),
            Stage::Stopped if !is_held_up => {
                self.long_lived().set_stage(node, Stage::TearingDown);
                self.actions.push(Action::Teardown(node));
                self.note(node, EventKind::TeardownStarted, false);
            }
            _ => {}
        }
    }

    fn mark_down(&mut self, plan: &Plan, node: NodeId) {
        self.long_lived().set_stage(node, Stage::Down);
        self.give_back_pools(plan, node);
    }

    pub(super) fn give_back_pools(&mut self, plan: &Plan, node: NodeId) {
        if std::mem::take(&mut self.life_mut(node).holds_pools) {
            self.admission.release(plan, self.slots[node as usize].rank);
        }
    }

    /// Nothing at or below this node needs anything any more.
    fn clear(&mut self, plan: &Plan, node: NodeId) {
        let long_lived = self.long_lived();
        long_lived.uncleared_children.remove(&node);
        for parent in needed_parents(plan, node) {
            if let Some(count) = long_lived.uncleared_children.get_mut(&parent) {
                *count -= 1;
                long_lived.steps.extend((*count == 0).then_some(parent));
            }
        }
    }

    /// The process of a service that was ready has ended, or a teardown has.
    pub(super) fn finish_after_end(&mut self, node: NodeId, outcome: Outcome) {
        let plan = self.plan.clone();
        let failure = match outcome {
            Outcome::Failed(reason) => Some(reason),
            Outcome::Cancelled => Some("it was stopped".into()),
            _ => None,
        };
        match self.life_mut(node).stage {
            Stage::TearingDown => self.finish_teardown(&plan, node, failure),
            Stage::Up => self.note_death(&plan, node, failure),
            _ => {
                self.note_stopped(node);
                if let Some(cause) = self.life_mut(node).doom {
                    self.fail_afterwards(&plan, node, cause, String::new());
                }
            }
        }
        self.long_lived().steps.push(node);
        self.decide_all(&plan);
    }

    fn note_stopped(&mut self, node: NodeId) {
        self.life_mut(node).is_kept = false;
        self.long_lived().set_stage(node, Stage::Stopped);
        self.note(node, EventKind::Stopped, false);
    }

    fn finish_teardown(&mut self, plan: &Plan, node: NodeId, failure: Option<String>) {
        self.mark_down(plan, node);
        self.life_mut(node).teardown_failure = failure.clone();
        self.note(node, EventKind::TeardownEnded, false);
        if let Some(reason) = failure {
            self.fail_afterwards(plan, node, Cause::Afterwards, format!("its teardown failed: {reason}"));
        }
    }

    /// A service has ended by itself. All that needs it and has not ended fails, but for clean-ups.
    fn note_death(&mut self, plan: &Plan, service: NodeId, failure: Option<String>) {
        self.note_stopped(service);
        let mut victims = Vec::new();
        let mut seen = Set::default();
        let mut pending = vec![service];
        while let Some(node) = pending.pop() {
            for &child in plan.nodes().dependents().row(node) {
                let is_tracked = self.long_lived().uncleared_children.contains_key(&child);
                if !is_tracked || !needed_parents(plan, child).any(|parent| parent == node) || !seen.insert(child) {
                    continue;
                }
                pending.push(child);
                let has_ended = matches!(self.slots[child as usize].phase, Phase::Held | Phase::Ended);
                if !has_ended || self.life(child).is_some_and(|life| life.stage == Stage::Up) {
                    victims.push(child);
                }
            }
        }
        let reason = match failure {
            Some(reason) => format!("it went down after it was ready: {reason}"),
            None if victims.is_empty() => return,
            None => "it ended while it was still needed".into(),
        };
        self.fail_afterwards(plan, service, Cause::Afterwards, reason);
        let cause = Cause::ServiceDied(service);
        for victim in victims.into_iter().filter(|&victim| plan.policies.of(victim).trigger != Trigger::AllDone) {
            self.long_lived().dead_services.entry(victim).or_insert(service);
            if self.slots[victim as usize].phase == Phase::Ended {
                self.life_mut(victim).doom.get_or_insert(cause);
                self.long_lived().steps.push(victim);
            } else {
                let has_started = self.progress[victim as usize].attempts > 0;
                self.stop(plan, victim, if has_started { State::Failed } else { State::Blocked }, cause);
            }
        }
    }

    /// Changes the state of a node that has ended. One that has failed keeps its first reason.
    pub(super) fn fail_afterwards(&mut self, plan: &Plan, node: NodeId, cause: Cause, reason: String) {
        let before = std::mem::replace(&mut self.slots[node as usize].state, State::Failed);
        if before == State::Failed {
            return;
        }
        self.counts[before as usize] -= 1;
        self.counts[State::Failed as usize] += 1;
        let root = cause.node().map_or(node, |culprit| self.progress[culprit as usize].root);
        let progress = &mut self.progress[node as usize];
        progress.cause = cause;
        progress.root = root;
        self.reasons.insert((node, progress.attempts), reason);
        self.note(node, EventKind::Ended(State::Failed), false);
        self.trouble_children(plan, node);
        if self.options.fail_fast {
            self.request_halt(Cause::FailFast(node));
        }
    }
}
