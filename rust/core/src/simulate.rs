//! Drives the scheduler on a virtual clock.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::convert::Infallible;
use std::sync::Arc;

use crate::findings::quote;
use crate::language::schema::Field;
use crate::plan::Plan;
use crate::plumbing::table::{Map, Set};
use crate::plumbing::units::Time;
use crate::scheduler::{Action, Options, Outcome, Scheduler};
use crate::structure::nodes::NodeId;

/// What happens in a simulated run, beyond what the plan says.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub fail_fast: bool,
    pub deadline: Option<Time>,
    /// How many of a node's first attempts fail.
    pub failures: Map<NodeId, u32>,
    /// What a branch chooses. Otherwise it takes the first of its choices, in sorted order.
    pub choices: Map<NodeId, String>,
    /// How long each of a node's attempts takes, in place of its estimate. The last one repeats.
    /// Unlike a plan's timings, these change no priority.
    pub durations: Map<NodeId, Vec<Time>>,
    /// The cached nodes that the cache has. They take no time, worker or funds.
    pub hits: Set<NodeId>,
    /// The nodes whose values a node takes. An attempt fails at once if it starts before one of them
    /// has ended, which it can in a plan that lacks some edges.
    pub value_sources: Map<NodeId, Vec<NodeId>>,
    /// Nodes that are no work. Of the attempts that end at one time, theirs end first, and what they
    /// held up starts before the others end. So where all attempts take no time, they take no turn.
    pub barriers: Set<NodeId>,
}

/// An attempt under way.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Running {
    end: Time,
    /// The number of its start, with [`WORK`] set unless it is a barrier.
    turn: u64,
    node: NodeId,
    attempt: u32,
}

const WORK: u64 = 1 << 63;

/// The order in which attempts end. One number compares without a branch.
impl Ord for Running {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |attempt: &Self| u128::from(attempt.end) << 64 | u128::from(attempt.turn);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Running {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Runs a plan in which every attempt succeeds unless the scenario says otherwise.
///
/// A service's estimate is its time to get ready. Stopping it takes no time, and nor does a teardown.
pub fn simulate(plan: &Arc<Plan>, scenario: &Scenario) -> Scheduler {
    let Ok(scheduler) = simulate_with::<Infallible>(plan, scenario, |_, _| Ok(None));
    scheduler
}

/// Like [`simulate`], but `execute` may give the outcome of each attempt that reaches its end and
/// is not made to fail.
pub fn simulate_with<E>(
    plan: &Arc<Plan>,
    scenario: &Scenario,
    mut execute: impl FnMut(NodeId, &Scheduler) -> Result<Option<Outcome>, E>,
) -> Result<Scheduler, E> {
    const KEPT: &str = "the simulator keeps the scheduler's rules";
    let options = Options {
        fail_fast: scenario.fail_fast,
        deadline: scenario.deadline,
        lookups: !scenario.hits.is_empty(),
        ..Options::default()
    };
    let mut scheduler = Scheduler::new(plan.clone(), options);
    let mut running: BinaryHeap<Reverse<Running>> = BinaryHeap::new();
    // The attempts that were stopped early, and so are stale in `running`.
    let mut stopped: Map<NodeId, u32> = Map::default();
    // By an attempt's turn, the node whose value it started without.
    let mut missing_values: Map<u64, NodeId> = Map::default();
    let mut actions = Vec::new();
    let mut now = 0;
    let mut sequence = 0;
    loop {
        scheduler.expire(now, &mut actions).expect(KEPT);
        if !actions.is_empty() {
            for action in actions.drain(..) {
                match action {
                    Action::Cancel(node) => {
                        stopped.insert(node, scheduler.attempts(node));
                        scheduler.finish(node, Outcome::Cancelled, now)
                    }
                    Action::Teardown(node) => scheduler.finish(node, Outcome::Succeeded(None), now),
                    Action::Lookup(node) if !scheduler.awaits_lookup(node) => Ok(()),
                    Action::Lookup(node) if scenario.hits.contains(&node) => {
                        scheduler.finish(node, Outcome::Cached(scenario.choice(plan, node)), now)
                    }
                    Action::Lookup(node) => scheduler.miss(node, now),
                    Action::Start { .. } => Ok(()),
                }
                .expect(KEPT);
            }
            continue;
        }
        scheduler.poll(now, &mut actions).expect(KEPT);
        for action in actions.drain(..) {
            let Action::Start { node, attempt, .. } = action else { continue };
            sequence += 1;
            let turn = if scenario.barriers.contains(&node) { sequence } else { sequence | WORK };
            let mut end = now.saturating_add(scenario.duration(plan, node, attempt));
            if let Some(source) = scenario.missing_value(&scheduler, node) {
                missing_values.insert(turn, source);
                end = now;
            }
            running.push(Reverse(Running { end, turn, node, attempt }));
        }
        let is_stale = |entry: &Running| stopped.get(&entry.node).is_some_and(|&last| entry.attempt <= last);
        while running.peek().is_some_and(|Reverse(first)| is_stale(first)) {
            running.pop();
        }
        let next_end = running.peek().map(|Reverse(first)| first.end);
        let Some(next) = next_end.into_iter().chain(scheduler.next_wake()).min() else { return Ok(scheduler) };
        now = next;
        let kind = running.peek().map_or(0, |Reverse(first)| first.turn & WORK);
        let is_due = |entry: &Running| entry.end == now && entry.turn & WORK == kind;
        while let Some(&Reverse(ended)) = running.peek().filter(|Reverse(first)| is_due(first)) {
            running.pop();
            if is_stale(&ended) {
                continue;
            }
            let node = ended.node;
            let outcome = if let Some(&source) = missing_values.get(&ended.turn) {
                let source = quote(plan.nodes().ids.get(source));
                Outcome::Failed(format!("it refers to the value of {source}, which did not exist yet when it started"))
            } else if scenario.failures.get(&node).is_some_and(|&failures| ended.attempt <= failures) {
                Outcome::Failed("a simulated failure".into())
            } else {
                execute(node, &scheduler)?.unwrap_or_else(|| Outcome::Succeeded(scenario.choice(plan, node)))
            };
            match outcome {
                Outcome::Succeeded(_) if plan.policies.of(node).is_service => scheduler.ready(node, now),
                outcome => scheduler.finish(node, outcome, now),
            }
            .expect(KEPT);
        }
    }
}

impl Scenario {
    #[inline]
    fn missing_value(&self, scheduler: &Scheduler, node: NodeId) -> Option<NodeId> {
        self.value_sources.get(&node)?.iter().copied().find(|&source| scheduler.account(source).is_none())
    }

    #[inline]
    fn duration(&self, plan: &Plan, node: NodeId, attempt: u32) -> Time {
        let given = self.durations.get(&node).and_then(|all| all.get(attempt as usize - 1).or(all.last()));
        given.copied().unwrap_or_else(|| plan.estimate(node))
    }

    #[inline]
    fn choice(&self, plan: &Plan, node: NodeId) -> Option<String> {
        let nodes = plan.nodes();
        let first = || Some(nodes.definition(node).text(Field::Choices)?.into_owned());
        nodes.any_has(Field::Choices).then(|| self.choices.get(&node).cloned().or_else(first))?
    }
}
