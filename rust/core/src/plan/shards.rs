//! Splits a plan among machines that don't talk to each other.
//!
//! A shard is some of the plan's **goals**, with all that they need. A goal is a selected node that no other needs,
//! once the barriers at the end of the plan are taken away. So a shared parent, a gate, a service or a node with a
//! teardown is in each shard that needs it.
//!
//! The split follows from the graph, the selection and the estimates. The profile and the cache play no part, so that
//! unlike machines agree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Plan;
use crate::language::schema::Field;
use crate::plumbing::table::{Map, Rows};
use crate::plumbing::units::Time;
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::order;
use crate::structure::select::{self, Selection};

/// What each node weighs if none has an estimate. It is large enough to be divided among many dependents.
const UNIT_WEIGHT: Time = 1_000_000;
/// Working out what goals have in common may take this many steps. So a split takes linear time.
const MOST_STEPS: usize = 1 << 24;
/// How many limits on a shard's weight are tried.
const ROUNDS: usize = 8;

/// Goals that must be in one shard.
struct Group {
    goals: Vec<NodeId>,
    /// Their own weights, and an equal part of each parent's share.
    share: Time,
}

impl Plan {
    /// The goals of each shard, with the heaviest first.
    ///
    /// It gives fewer than `count` shards if there are too few goals, and one may be empty if it would save no time.
    pub fn split(&self, count: usize) -> Vec<Vec<NodeId>> {
        let nodes = self.nodes();
        let (order, dependent_counts) = self.without_final_barriers();
        let weights = self.weights(&order);
        let groups = groups(nodes, &order, &dependent_counts, &weights);
        let count = count.min(groups.len());
        if count == 0 {
            return Vec::new();
        }
        let mut places = place_by_share(&groups, count);
        if let Some(needs) = Needs::new(nodes, &order, &weights, &groups, count) {
            places = needs.improve(places);
        }
        let mut shards = vec![Vec::new(); count];
        for (group, shard) in groups.into_iter().zip(places) {
            shards[shard].extend(group.goals);
        }
        shards
    }

    /// The part of this plan that holds these selected nodes, and all that they need.
    ///
    /// A node is funded if it is in the whole plan, so that shards don't each fill the budget.
    pub fn part(&self, goals: &[NodeId]) -> Plan {
        let nodes = self.nodes();
        let is_selected = nodes.needs.reachable(goals.iter().copied());
        let is_in_part = |node: &NodeId| is_selected[*node as usize];
        let mut plan = self.clone();
        plan.ranking = self.rank_within(&is_selected);
        plan.unfunded.retain(|node, _| is_in_part(node));
        let funded = plan.ranking.iter().filter(|&&node| self.is_funded(node));
        plan.reserved = funded.map(|&node| self.policies.of(node).cost).sum();
        if let Some((recipients, _)) = &mut plan.arguments {
            recipients.retain(is_in_part);
        }
        plan.selection = Selection { targets: self.targets_within(&is_selected), is_selected };
        plan
    }

    fn rank_within(&self, is_selected: &[bool]) -> Vec<NodeId> {
        self.rank(self.graph.order().iter().copied().filter(|&node| is_selected[node as usize]).collect())
    }

    /// A barrier that is left out hands its place as a target to its parents. A service never gains one, since it
    /// would then stay up.
    fn targets_within(&self, is_selected: &[bool]) -> Vec<NodeId> {
        let nodes = self.nodes();
        let is_service = select::services_and_groups(nodes);
        let mut is_seen = vec![false; nodes.len()];
        let mut targets = Vec::new();
        let mut pending = self.selection.targets.clone();
        while let Some(node) = pending.pop() {
            if std::mem::replace(&mut is_seen[node as usize], true) {
                continue;
            }
            if is_selected[node as usize] {
                targets.push(node);
            } else if nodes.is_hollow(node) {
                pending.extend(nodes.correctness_parents(node).filter(|&parent| !is_service[parent as usize]));
            }
        }
        targets.sort_unstable();
        targets
    }

    /// The selected nodes in the graph's order, less the barriers that no work comes after. And by node, how many of
    /// those need it.
    fn without_final_barriers(&self) -> (Vec<NodeId>, Vec<u32>) {
        let nodes = self.nodes();
        let is_service = select::services_and_groups(nodes);
        let stays_up = |node: NodeId| is_service[node as usize] && self.selection.targets.binary_search(&node).is_ok();
        let mut dependent_counts = vec![0; nodes.len()];
        let mut order = Vec::new();
        for node in self.selected_in_order().into_iter().rev() {
            if dependent_counts[node as usize] == 0 && nodes.is_hollow(node) && !stays_up(node) {
                continue;
            }
            order.push(node);
            for &parent in nodes.needs.row(node) {
                dependent_counts[parent as usize] += 1;
            }
        }
        order.reverse();
        (order, dependent_counts)
    }

    /// By node. Work without an estimate weighs the mean of all the work's estimates.
    fn weights(&self, order: &[NodeId]) -> Vec<Time> {
        let nodes = self.nodes();
        let work: Vec<NodeId> = order.iter().copied().filter(|&node| !nodes.is_hollow(node)).collect();
        let total = sum(work.iter().map(|&node| self.estimate(node)));
        let usual = if total == 0 { UNIT_WEIGHT } else { total.div_ceil(work.len() as Time) };
        let mut weights = vec![0; nodes.len()];
        for node in work {
            let estimate = self.estimate(node);
            weights[node as usize] = if estimate == 0 { usual } else { estimate };
        }
        weights
    }
}

fn sum(times: impl Iterator<Item = Time>) -> Time {
    times.fold(0, Time::saturating_add)
}

/// The heaviest first.
fn groups(nodes: &Nodes, order: &[NodeId], dependent_counts: &[u32], weights: &[Time]) -> Vec<Group> {
    let mut ties = ties(nodes, order);
    let mut shares = weights.to_vec();
    let mut groups: Vec<Group> = Vec::new();
    let mut by_leader: Map<NodeId, usize> = Map::default();
    for &node in order {
        let part_of = |&parent: &NodeId| shares[parent as usize] / Time::from(dependent_counts[parent as usize]);
        let inherited = sum(nodes.needs.row(node).iter().map(part_of));
        let share = weights[node as usize].saturating_add(inherited);
        shares[node as usize] = share;
        if dependent_counts[node as usize] > 0 {
            continue;
        }
        let number = match ties.leader(node) {
            Some(leader) => *by_leader.entry(leader).or_insert(groups.len()),
            None => groups.len(),
        };
        if number == groups.len() {
            groups.push(Group { goals: Vec::new(), share: 0 });
        }
        let group = &mut groups[number];
        group.goals.push(node);
        group.share = group.share.saturating_add(share);
    }
    groups.sort_by_key(|group| Reverse(group.share));
    groups
}

/// Disjoint sets of nodes. Each member leads to another, and a set's leader to itself.
#[derive(Default)]
struct Ties(Map<NodeId, NodeId>);

impl Ties {
    fn leader(&mut self, mut node: NodeId) -> Option<NodeId> {
        loop {
            let next = *self.0.get(&node)?;
            if next == node {
                return Some(node);
            }
            let after_next = self.0[&next];
            self.0.insert(node, after_next);
            node = after_next;
        }
    }

    /// Does nothing unless `member` is in a set.
    fn join(&mut self, node: NodeId, member: NodeId) {
        if let Some(leader) = self.leader(member) {
            let own = self.leader(node).unwrap_or(node);
            self.0.insert(own, leader);
        }
    }
}

/// An effect happens once, so all that comes after it is in its shard. So are the effects with which it shares a lock,
/// since a lock holds within one run only.
fn ties(nodes: &Nodes, order: &[NodeId]) -> Ties {
    let mut ties = Ties::default();
    if !nodes.any_has(Field::Effect) {
        return ties;
    }
    let mut lock_holders = Map::default();
    for &node in order {
        let definition = nodes.definition(node);
        if definition.has(Field::Effect) {
            ties.0.insert(node, node);
            for lock in definition.texts(Field::Locks) {
                ties.join(node, *lock_holders.entry(lock).or_insert(node));
            }
        }
        for &parent in nodes.needs.row(node) {
            ties.join(node, parent);
        }
    }
    ties
}

/// Each group's shard, if each in turn goes to the lightest.
fn place_by_share(groups: &[Group], count: usize) -> Vec<usize> {
    let mut shards: BinaryHeap<Reverse<(Time, usize)>> = (0..count).map(|shard| Reverse((0, shard))).collect();
    let mut places = Vec::with_capacity(groups.len());
    for group in groups {
        let mut lightest = shards.peek_mut().expect("there is a shard");
        let Reverse((load, shard)) = &mut *lightest;
        *load = load.saturating_add(group.share.max(1));
        places.push(*shard);
    }
    places
}

/// All that each group needs. With it, groups that need the same work can go to one shard, which does that once.
struct Needs {
    /// By group: positions in `weights`.
    closures: Rows,
    weights: Vec<Time>,
    count: usize,
}

impl Needs {
    /// Nothing if it takes too many steps.
    fn new(nodes: &Nodes, order: &[NodeId], weights: &[Time], groups: &[Group], count: usize) -> Option<Self> {
        let mut steps_left = MOST_STEPS;
        if count == 1 || order.len().saturating_mul(count) > steps_left {
            return None;
        }
        let positions = order::positions(order, nodes.len());
        let mut last_visitors = vec![usize::MAX; nodes.len()];
        let mut closures = Rows::default();
        for (number, group) in groups.iter().enumerate() {
            let mut pending = group.goals.clone();
            while let Some(node) = pending.pop() {
                if std::mem::replace(&mut last_visitors[node as usize], number) != number {
                    let parents = nodes.needs.row(node);
                    steps_left = steps_left.checked_sub(count + parents.len())?;
                    closures.items.push(positions[node as usize]);
                    pending.extend(parents);
                }
            }
            closures.end_row();
        }
        Some(Self { closures, weights: order.iter().map(|&node| weights[node as usize]).collect(), count })
    }

    /// Searches for places with which the heaviest shard is lighter, or else the sum of all.
    fn improve(&self, places: Vec<usize>) -> Vec<usize> {
        let mut best = self.pack(|group, _, _| places[group]);
        let mut low = sum(self.weights.iter().copied()) / self.count as Time;
        let mut high = best.heaviest;
        for _ in 0..ROUNDS {
            let limit = low.midpoint(high);
            let packing = self.pack(|_, loads, added| cheapest_within(limit, loads, added));
            if packing.heaviest <= limit {
                high = packing.heaviest;
            } else {
                low = limit;
            }
            if (packing.heaviest, packing.total) < (best.heaviest, best.total) {
                best = packing;
            }
        }
        best.places
    }

    /// `choose` gets a group, each shard's weight, and what the group would add to each. It gives the group's shard.
    fn pack(&self, choose: impl Fn(usize, &[Time], &[Time]) -> usize) -> Packing {
        let count = self.count;
        // By node, and then by shard.
        let mut is_held = vec![false; self.weights.len() * count];
        let mut loads: Vec<Time> = vec![0; count];
        let mut added: Vec<Time> = vec![0; count];
        let mut places = Vec::new();
        for group in 0..self.closures.len() {
            let closure = self.closures.row(group as u32);
            added.fill(0);
            for &node in closure {
                let weight = self.weights[node as usize];
                for (added, &is_held) in added.iter_mut().zip(&is_held[node as usize * count..]) {
                    *added = added.saturating_add(if is_held { 0 } else { weight });
                }
            }
            let shard = choose(group, &loads, &added);
            loads[shard] = loads[shard].saturating_add(added[shard]);
            for &node in closure {
                is_held[node as usize * count + shard] = true;
            }
            places.push(shard);
        }
        Packing { places, heaviest: loads.iter().copied().max().unwrap_or(0), total: sum(loads.into_iter()) }
    }
}

struct Packing {
    /// Each group's shard.
    places: Vec<usize>,
    heaviest: Time,
    total: Time,
}

/// Of the shards that pass the limit by the least, the one to which a group adds the least, and then the lightest.
fn cheapest_within(limit: Time, loads: &[Time], added: &[Time]) -> usize {
    let rank = |&shard: &usize| {
        let excess = loads[shard].saturating_add(added[shard]).saturating_sub(limit);
        (excess, added[shard], loads[shard])
    };
    (0..loads.len()).min_by_key(rank).expect("there is a shard")
}
