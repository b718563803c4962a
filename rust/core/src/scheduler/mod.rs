//! The one scheduler: reports and an integer time go in, actions come out.
//!
//! ```text
//! Waiting -> (Lookup | Standby) -> (Summoning) -> Queued -> Running -> (Stopping) -> (Held) -> Ended
//!                                                   ^-- Delayed <--------'
//! ```
//!
//! - A node leaves `Waiting` once every parent that it waits for has ended. Its trigger, its gates,
//!   the cache and its funding then decide, in that order.
//! - Within one instant: completions, then time-outs and the deadline, then due retries, then starts.
//!   A driver gets that order by reporting all that has ended before it polls.
//! - A stopped attempt keeps its worker, resources and locks until the driver reports its end.
//! - A node ends only after all the gates that it raced. Until then its result is `Held`.
//! - Services and nodes with a teardown have a life after `Ended`. Its rules open `long_lived.rs`.

mod account;
mod admission;
mod deciding;
mod ending;
mod halting;
mod honored;
mod long_lived;
mod reports;
mod stall;
mod state;
mod trigger;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

pub use account::Account;
pub use state::{Action, Cause, Event, EventKind, Misuse, Outcome, State, Verdict};

use self::admission::Admission;
use self::honored::Honored;
use self::long_lived::LongLived;
use crate::plan::{Plan, Wait};
use crate::plumbing::table::{Map, Set};
use crate::plumbing::units::{Amount, Time};
use crate::settings::Gates;
use crate::structure::nodes::NodeId;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Once a node is out of attempts, cancel all but the `all_done` nodes.
    pub fail_fast: bool,
    /// Cancel what is unfinished at this time.
    pub deadline: Option<Time>,
    /// A node with nothing to run succeeds at once, without a worker.
    pub pass_barriers: bool,
    /// Ask for a lookup before a cached node runs.
    pub lookups: bool,
    pub keep: Keep,
}

/// Which services and nodes with a teardown stay up when all else has ended, until the run is interrupted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    Nothing,
    /// The services that are targets, with all that they need.
    Targets,
    /// Also the others, for a run that a later one will build on.
    All,
}

/// The uncached nodes whose results from an earlier run still stand, each with its choice if it is a branch.
pub type Standing = Map<NodeId, Option<String>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Unselected,
    Waiting,
    Lookup,
    /// A service that nothing has asked for yet.
    Standby,
    /// It has to run, and waits for its services to be ready.
    Summoning,
    Queued,
    Running,
    Stopping,
    Delayed,
    Held,
    Ended,
}

/// What is touched for every edge. The rest of a node's state is in its [`Progress`].
#[derive(Clone, Copy, Debug)]
struct Slot {
    /// Parents that must end before it starts.
    waiting: u32,
    rank: u32,
    phase: Phase,
    /// Meaningful once it is stopping, held or ended.
    state: State,
    /// It has edges that are not plain, so each edge's terms have to be looked up.
    has_terms: bool,
    /// Some parent ended without success.
    is_troubled: bool,
}

#[derive(Clone, Copy, Debug)]
struct Progress {
    /// Of the first attempt.
    start: Time,
    /// While an attempt runs, when it times out.
    end: Time,
    attempts: u32,
    worker: u32,
    cause: Cause,
    /// The node at the end of its chain of causes.
    root: NodeId,
    /// The budget holds the cost of its next or current attempt.
    is_reserved: bool,
}

/// The gates that a node races.
#[derive(Clone, Copy, Debug)]
struct Race {
    open: u32,
    is_lost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Timeout,
    Retry,
}

#[derive(Clone, Debug)]
pub struct Scheduler {
    plan: Arc<Plan>,
    options: Options,
    now: Time,
    slots: Vec<Slot>,
    progress: Vec<Progress>,
    admission: Admission,
    /// Each with the node and the number of its attempt. An entry may be stale.
    timers: BinaryHeap<Reverse<(Time, Timer, NodeId, u32)>>,
    races: Map<NodeId, Race>,
    honored: Option<Honored>,
    long_lived: Option<Box<LongLived>>,
    standing: Standing,
    /// The nodes whose attempts a change has made useless.
    outdated: Set<NodeId>,
    /// Nodes whose parents have changed things for them. Working it off keeps the stack flat.
    undecided: VecDeque<NodeId>,
    /// What no node has reserved. Nothing if there is no limit.
    spare: Option<Amount>,
    spent: Amount,
    /// Why all is being cancelled, and a reason that takes effect at the next poll.
    halt: Option<Cause>,
    pending_halt: Option<Cause>,
    choices: Map<NodeId, String>,
    /// For a node below a failure, the first such failure by id. Kept only if some node heeds its ancestors.
    failed_above: Map<NodeId, NodeId>,
    /// Why attempts failed, by node and attempt.
    reasons: Map<(NodeId, u32), String>,
    /// How many given-up attempts of each node still hold their resources and locks.
    abandoned: Map<NodeId, u32>,
    actions: Vec<Action>,
    events: Vec<Event>,
    counts: [usize; State::ALL.len()],
}

impl Scheduler {
    pub fn new(plan: Arc<Plan>, options: Options) -> Self {
        Self::resuming(plan, options, Standing::default())
    }

    /// The nodes that are `standing` end as cached, where they would otherwise run.
    pub fn resuming(plan: Arc<Plan>, options: Options, standing: Standing) -> Self {
        let nodes = plan.nodes();
        let guards_effects =
            plan.profile.gates == Gates::Relax && plan.policies.distinct.iter().any(|policy| policy.is_effect);
        let mut races = Map::default();
        let slot = |node: NodeId| {
            let span = nodes.needs.span(node);
            let has_terms = !nodes.has_only_plain_edges() && span.clone().any(|edge| !nodes.is_plain(edge));
            let count = |wanted| plan.waits(node).filter(|edge| edge.1 == wanted).count() as u32;
            if has_terms && let open @ 1.. = count(Wait::ToFinish) {
                races.insert(node, Race { open, is_lost: false });
            }
            let waiting = if has_terms { count(Wait::ToStart) } else { span.len() as u32 };
            let upstream = guards_effects && !span.is_empty() && plan.policies.of(node).is_effect;
            let phase = Phase::Unselected;
            let state = State::Succeeded;
            Slot { waiting: waiting + u32::from(upstream), rank: 0, phase, state, has_terms, is_troubled: false }
        };
        let mut slots: Vec<Slot> = nodes.all().map(slot).collect();
        let mut undecided = VecDeque::new();
        for (rank, &node) in (0..).zip(&plan.ranking) {
            let slot = &mut slots[node as usize];
            (slot.rank, slot.phase) = (rank, Phase::Waiting);
            undecided.extend((slot.waiting == 0).then_some(node));
        }
        let progress = |root| Progress {
            start: 0,
            end: 0,
            attempts: 0,
            worker: 0,
            cause: Cause::None,
            root,
            is_reserved: plan.is_funded(root),
        };
        let mut scheduler = Self {
            options,
            now: 0,
            slots,
            progress: nodes.all().map(progress).collect(),
            admission: Admission::new(&plan),
            timers: BinaryHeap::new(),
            races,
            honored: guards_effects.then(|| Honored::new(&plan)),
            long_lived: LongLived::new(&plan, options.keep).map(Box::new),
            standing,
            outdated: Set::default(),
            undecided,
            spare: plan.profile.budget.map(|budget| budget - plan.reserved),
            spent: 0,
            halt: None,
            pending_halt: None,
            choices: Map::default(),
            failed_above: Map::default(),
            reasons: Map::default(),
            abandoned: Map::default(),
            actions: Vec::new(),
            events: Vec::with_capacity(2 * plan.ranking.len()),
            counts: Default::default(),
            plan: plan.clone(),
        };
        scheduler.decide_all(&plan);
        scheduler
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// Whether every selected node has ended, every service is gone and every teardown has run.
    pub fn is_done(&self) -> bool {
        self.have_all_ended() && self.long_lived.as_ref().is_none_or(|long_lived| long_lived.are_all_down())
    }

    fn have_all_ended(&self) -> bool {
        self.counts.iter().sum::<usize>() == self.plan.ranking.len()
    }

    /// Appends what is to be done at `now`: cancellations and lookups first, then starts.
    pub fn poll(&mut self, now: Time, actions: &mut Vec<Action>) -> Result<(), Misuse> {
        self.expire(now, actions)?;
        let plan = self.plan.clone();
        while let Some((rank, worker)) = self.admission.next(&plan) {
            actions.push(self.start(&plan, plan.ranking[rank as usize], worker));
        }
        if self.long_lived.is_some() {
            self.end_stall(&plan, actions);
        }
        Ok(())
    }

    /// The part of [`Scheduler::poll`] before the starts, for a driver that stops attempts at once.
    pub fn expire(&mut self, now: Time, actions: &mut Vec<Action>) -> Result<(), Misuse> {
        self.advance(now)?;
        if self.pending_halt.is_some() || self.next_wake().is_some_and(|wake| wake <= now) {
            let plan = self.plan.clone();
            let mut due_retries = Vec::new();
            while let Some((_, timer, node)) = self.next_timer().filter(|timer| timer.0 <= now) {
                self.timers.pop();
                match timer {
                    Timer::Timeout => self.stop(&plan, node, State::Failed, Cause::Attempt),
                    Timer::Retry => due_retries.push(node),
                }
            }
            if self.open_deadline().is_some_and(|deadline| deadline <= now) {
                self.request_halt(Cause::Deadline);
            }
            while let Some(cause) = self.pending_halt.take() {
                self.apply_halt(&plan, cause);
            }
            for node in due_retries {
                if self.slots[node as usize].phase == Phase::Delayed {
                    self.enqueue(node);
                }
            }
        }
        // An attempt or a lookup may have ended since its action was noted.
        actions.extend(self.actions.iter().filter(|action| match **action {
            Action::Cancel(node) => self.slots[node as usize].phase == Phase::Stopping || self.is_being_stopped(node),
            Action::Lookup(node) => self.slots[node as usize].phase == Phase::Lookup,
            Action::Start { .. } | Action::Teardown(_) => true,
        }));
        self.actions.clear();
        if let Some(long_lived) = &mut self.long_lived {
            long_lived.wants_poll = false;
        }
        Ok(())
    }

    /// Appends the nodes whose lookups have become due, for a driver that answers them between its polls.
    pub fn take_lookups(&mut self, lookups: &mut Vec<NodeId>) {
        self.actions.retain(|action| {
            let Action::Lookup(node) = *action else { return true };
            if self.slots[node as usize].phase == Phase::Lookup {
                lookups.push(node);
            }
            false
        });
    }

    /// When to poll again if nothing ends before.
    pub fn next_wake(&mut self) -> Option<Time> {
        let deadline = self.open_deadline().filter(|_| !self.is_done());
        let wants_poll = self.long_lived.as_ref().is_some_and(|long_lived| long_lived.wants_poll);
        let at_once = (wants_poll || self.pending_halt.is_some()).then_some(self.now);
        [self.next_timer().map(|timer| timer.0), deadline, at_once].into_iter().flatten().min()
    }

    /// Lets fewer attempts run at once than the plan has workers, for a driver that shares them with other programs.
    pub fn limit_workers(&mut self, limit: u32) {
        self.admission.limit = limit.clamp(1, self.plan.workers);
    }

    /// After a poll: how many workers are busy, and one more if a node waits only because of the limit.
    pub fn wanted_workers(&mut self) -> u32 {
        self.admission.busy_workers() + u32::from(self.admission.is_held_back(&self.plan))
    }

    fn advance(&mut self, now: Time) -> Result<(), Misuse> {
        if now < self.now {
            let [now, before] = [now, self.now].map(crate::plumbing::units::seconds);
            return Err(Misuse(format!("time can't go back: it is {now} s now, and was {before} s before")));
        }
        self.now = now;
        Ok(())
    }

    fn next_timer(&mut self) -> Option<(Time, Timer, NodeId)> {
        loop {
            let &Reverse((time, timer, node, attempt)) = self.timers.peek()?;
            let phase = if timer == Timer::Timeout { Phase::Running } else { Phase::Delayed };
            if self.slots[node as usize].phase == phase && self.progress[node as usize].attempts == attempt {
                return Some((time, timer, node));
            }
            self.timers.pop();
        }
    }

    #[inline]
    fn note(&mut self, node: NodeId, kind: EventKind, has_worker: bool) {
        let Progress { attempts: attempt, worker, .. } = self.progress[node as usize];
        self.events.push(Event { time: self.now, node, kind, attempt, worker: has_worker.then_some(worker) });
    }

    #[inline]
    fn enqueue(&mut self, node: NodeId) {
        let slot = &mut self.slots[node as usize];
        slot.phase = Phase::Queued;
        self.admission.enqueue(slot.rank);
    }

    #[inline]
    fn start(&mut self, plan: &Plan, node: NodeId, worker: u32) -> Action {
        plan.nodes().dependents().prefetch_row(node);
        let policy = plan.policies.of(node);
        let progress = &mut self.progress[node as usize];
        self.slots[node as usize].phase = Phase::Running;
        if progress.attempts == 0 {
            progress.start = self.now;
        }
        progress.attempts += 1;
        progress.worker = worker;
        progress.end = policy.timeout.map_or(Time::MAX, |timeout| self.now.saturating_add(timeout));
        let attempt = progress.attempts;
        self.timers.extend(policy.timeout.map(|_| Reverse((progress.end, Timer::Timeout, node, attempt))));
        self.note(node, EventKind::Started, true);
        Action::Start { node, attempt, worker }
    }
}
