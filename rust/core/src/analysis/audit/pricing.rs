//! By how much the simulated run shortens without some edges.
//!
//! Every price is the one that removing the edges and simulating again gives. Most edges need no
//! simulation of their own: see [`Pricer::foregone`].

use std::cmp::Reverse;
use std::sync::Arc;

use super::paths::Paths;
use super::roles::Roles;
use crate::language::edge::Trigger;
use crate::plan::{Plan, Wait};
use crate::plumbing::parallel;
use crate::plumbing::units::{Amount, Time};
use crate::scheduler::{EventKind, Scheduler, State};
use crate::settings::Gates;
use crate::simulate::{Scenario, simulate};
use crate::structure::nodes::{EdgeId, NodeId};
use crate::structure::order;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    /// In microseconds. Below zero if the run gets longer, as a greedy schedule can.
    pub delay: i128,
    /// A node that does not always run is at an end of the edge, or on a critical path with or without it.
    pub is_conditional: bool,
}

/// What is not done, thanks to some edges, when their gate fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Saving {
    pub work: Time,
    pub cost: Amount,
}

/// What a node waited for last, in the run with every edge.
#[derive(Clone, Copy, Default)]
struct Arrival {
    /// The position of its end among the events, and the time.
    ended: (usize, Time),
    /// The ends of the last parent that it waited for to start, and of the one before.
    last: [Option<(usize, Time)>; 2],
    /// The position of its last parent in the graph's order.
    last_position: u32,
    /// How many dependents start the longest path after it.
    longest_after: u32,
}

/// Which shortcut holds for a plan.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Regime {
    /// Every node runs as soon as its parents have ended, so the run takes as long as the longest path.
    Unlimited,
    /// Every node runs, on one worker, so the run takes as long as all of them.
    Serial,
    Contended,
    /// An effect waits for more than its own edges show.
    Guarded,
}

pub(super) struct Pricer<'a> {
    plan: &'a Arc<Plan>,
    roles: &'a Roles,
    run: Scheduler,
    regime: Regime,
    paths: Paths,
    arrivals: Vec<Arrival>,
    positions: Vec<u32>,
    priorities: Vec<Time>,
    has_conditional_nodes: bool,
}

impl<'a> Pricer<'a> {
    pub fn new(plan: &'a Arc<Plan>, roles: &'a Roles) -> Self {
        let nodes = plan.nodes();
        let run = simulate(plan, &Scenario::default());
        let order = plan.selected_in_order();
        let positions = order::positions(&order, nodes.len());
        let priorities = plan.priorities(&order);
        let mut arrivals = vec![Arrival::default(); nodes.len()];
        for (at, event) in run.events().iter().enumerate().filter(|entry| matches!(entry.1.kind, EventKind::Ended(_))) {
            arrivals[event.node as usize].ended = (at, event.time);
        }
        let mut pricer = Self {
            regime: regime(plan, &run),
            paths: Paths::new(plan, &order, roles),
            has_conditional_nodes: order.iter().any(|&node| roles.of(node).is_conditional),
            plan,
            roles,
            run,
            arrivals,
            positions,
            priorities,
        };
        for &node in &order {
            for (parent, wait) in plan.waits(node) {
                let ended = Some(pricer.arrivals[parent as usize].ended).filter(|_| wait == Wait::ToStart);
                let decides = pricer.decides_priority(parent, node, wait);
                pricer.arrivals[parent as usize].longest_after += u32::from(decides);
                let arrival = &mut pricer.arrivals[node as usize];
                arrival.last = [arrival.last[0].max(ended), arrival.last[1].max(arrival.last[0].min(ended))];
                arrival.last_position = arrival.last_position.max(pricer.positions[parent as usize]);
            }
        }
        pricer
    }

    pub fn makespan(&self) -> Time {
        self.run.makespan()
    }

    fn decides_priority(&self, from: NodeId, to: NodeId, wait: Wait) -> bool {
        let after = |node: NodeId| self.priorities[node as usize].saturating_sub(self.plan.estimate(node));
        let length = match wait {
            Wait::ToStart => self.priorities[to as usize],
            Wait::ToFinish => after(to),
            Wait::Never => 0,
        };
        length > 0 && length >= after(from)
    }

    fn price(&self, makespan: Time, is_conditional: bool, ends: impl IntoIterator<Item = NodeId>) -> Price {
        Price {
            delay: i128::from(self.makespan()) - i128::from(makespan),
            is_conditional: is_conditional
                || self.paths.longest.1
                || ends.into_iter().any(|node| self.roles.of(node).is_conditional),
        }
    }

    /// An edge's price, where it is certain without a simulation.
    pub fn foregone(&self, edge: EdgeId, from: NodeId, to: NodeId) -> Option<Price> {
        let unchanged = (self.makespan(), false);
        let (makespan, is_conditional) = match self.regime {
            Regime::Unlimited => self.paths.detours.get(&edge).copied().unwrap_or(unchanged),
            Regime::Serial => unchanged,
            Regime::Contended if self.is_idle(edge, from, to) => unchanged,
            _ => return None,
        };
        Some(self.price(makespan, is_conditional, [from, to]))
    }

    /// Whether the edge decides nothing: not the order, no priority, no funding, no state, and not
    /// when its dependent is ready. Without it, the scheduler would take the very same steps.
    fn is_idle(&self, edge: EdgeId, from: NodeId, to: NodeId) -> bool {
        let plan = self.plan;
        let terms = self.plan.nodes().terms(edge);
        let source = self.arrivals[from as usize];
        let target = self.arrivals[to as usize];
        let wait = if terms.is_gate() { plan.gate_wait(to) } else { Wait::ToStart };
        self.positions[from as usize] < target.last_position
            && (wait == Wait::Never || wait == Wait::ToStart && Some(source.ended) < target.last[0])
            && (source.longest_after > 1 || !self.decides_priority(from, to, wait))
            && !(terms.is_gate() && plan.profile.budget == Some(0))
            && !terms.is_conditional()
            && plan.policies.of(to).trigger != Trigger::AnySuccess
            && self.run.account(from).is_some_and(|account| account.state == State::Succeeded)
    }

    /// Sorts first the edges that are likeliest to cost time: by their price with unlimited workers,
    /// and then by how late they held their dependent up, for how long and on how long a path.
    pub fn promise(&self, edge: EdgeId, from: NodeId, to: NodeId) -> Reverse<(Time, bool, Time)> {
        let unlimited = self.paths.detours.get(&edge).map_or(0, |detour| self.paths.longest.0 - detour.0);
        let [last, before] = self.arrivals[to as usize].last;
        let ended = self.arrivals[from as usize].ended;
        let held = ended.1.saturating_sub(before.map_or(0, |before| before.1));
        Reverse((unlimited, last == Some(ended), held.saturating_add(self.end_of_path(from, to))))
    }

    /// When the longest path through an edge would end, from where the edge stood in the run.
    pub fn end_of_path(&self, from: NodeId, to: NodeId) -> Time {
        self.arrivals[from as usize].ended.1.saturating_add(self.paths.tails[to as usize].0)
    }

    /// Whether it is certain that removing these edges together shortens nothing.
    pub fn is_hopeless(&self, edges: &[EdgeId]) -> bool {
        match self.regime {
            Regime::Unlimited => !edges.iter().any(|edge| self.paths.detours.contains_key(edge)),
            regime => regime == Regime::Serial,
        }
    }

    /// Simulates the run without the edges. `ends` are their nodes.
    pub fn simulated(&self, edges: &[EdgeId], ends: impl IntoIterator<Item = NodeId>) -> Price {
        let plan = Arc::new(self.plan.without_edges(edges));
        let is_conditional =
            self.has_conditional_nodes && plan.critical_path().iter().any(|&node| self.roles.of(node).is_conditional);
        self.price(simulate(&plan, &Scenario::default()).makespan(), is_conditional, ends)
    }

    /// Simulates a gate's failure, with and without some of its edges.
    pub fn saving(&self, gate: NodeId, edges: &[EdgeId]) -> Saving {
        let scenario = Scenario { failures: [(gate, u32::MAX)].into_iter().collect(), ..Scenario::default() };
        let [with, without] = [self.plan.clone(), Arc::new(self.plan.without_edges(edges))].map(|plan| {
            let run = simulate(&plan, &scenario);
            // An attempt that lost a race was cut short.
            let work = |&node: &NodeId| {
                let (_, start, end) = run.account(node)?.ran?;
                Some(plan.estimate(node).saturating_mul(run.attempts(node).into()).min(end - start))
            };
            Saving { work: plan.ranking.iter().filter_map(work).fold(0, Time::saturating_add), cost: run.spent() }
        });
        Saving { work: without.work.saturating_sub(with.work), cost: without.cost.saturating_sub(with.cost) }
    }

    /// Does jobs of a simulation or two each, side by side where that pays.
    pub fn each<J: Sync, R: Send>(&self, jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
        let grain = parallel::NODE_GRAIN.div_ceil(self.plan.nodes().len().max(1));
        let parts =
            parallel::map(parallel::split(jobs.len(), grain), |range| Vec::from_iter(jobs[range].iter().map(&work)));
        parts.into_iter().flatten().collect()
    }
}

/// How many chains of waiting nodes cover the plan, found greedily. No more nodes than that can run at once.
fn chains(plan: &Plan) -> usize {
    let mut is_continued = vec![false; plan.nodes().len()];
    let mut continues = |node| {
        plan.waits(node)
            .any(|(parent, wait)| wait == Wait::ToStart && !std::mem::replace(&mut is_continued[parent as usize], true))
    };
    plan.ranking.iter().filter(|&&node| !continues(node)).count()
}

fn regime(plan: &Plan, run: &Scheduler) -> Regime {
    let nodes = plan.nodes();
    let gates = plan.profile.gates;
    let has_gates = nodes.terms.iter().any(|terms| terms.is_gate());
    let mut demanded: Vec<Amount> = vec![0; plan.policies.capacities.len()];
    for &(pool, amount) in plan.ranking.iter().flat_map(|&node| &plan.policies.of(node).demands) {
        demanded[pool as usize] += amount;
    }
    // Without one edge, one more node may run at once.
    let has_room = plan.workers as usize >= plan.ranking.len().min(chains(plan) + 1)
        && demanded.iter().zip(&plan.policies.capacities).all(|(demanded, capacity)| demanded <= capacity);
    if has_gates && gates == Gates::Relax && plan.policies.distinct.iter().any(|policy| policy.is_effect) {
        Regime::Guarded
    } else if run.count(State::Succeeded) < plan.ranking.len() {
        Regime::Contended
    } else if plan.workers == 1 {
        Regime::Serial
    } else if has_room && !(has_gates && gates == Gates::Race) {
        Regime::Unlimited
    } else {
        Regime::Contended
    }
}
