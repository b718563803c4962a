//! What is done when nothing runs, and the queued nodes wait for resources or locks that long-lived nodes hold.
//!
//! The first of these that applies is done:
//! 1. A node that fits starts, although it is not its turn.
//! 2. A holder whose users have all ended is brought down, although more lies downstream of it. One that is no
//!    service makes way like this only for another long-lived node.
//! 3. A holder that is no service gives its resources and locks back before its teardown.
//! 4. A queued node fails, since it can never start.

use super::state::{Action, Cause, State};
use super::{Phase, Scheduler};
use crate::plan::{Plan, PoolId};
use crate::structure::nodes::NodeId;

impl Scheduler {
    pub(super) fn end_stall(&mut self, plan: &Plan, actions: &mut Vec<Action>) {
        let Some(long_lived) = &self.long_lived else { return };
        let may_move = self.admission.busy_workers() > 0
            || long_lived.going_down > 0
            || self.pending_halt.is_some()
            || self.abandoned.values().any(|&count| count > 0);
        if may_move {
            return;
        }
        let holders = long_lived.lives.iter().filter(|(_, life)| life.holds_pools).map(|(&node, _)| node);
        let mut holders: Vec<NodeId> = holders.filter(|&node| !plan.policies.of(node).demands.is_empty()).collect();
        let phase = |node: NodeId| self.slots[node as usize].phase;
        if holders.is_empty() || plan.ranking.iter().any(|&node| matches!(phase(node), Phase::Lookup | Phase::Delayed))
        {
            return;
        }
        holders.sort_unstable();
        let queued = plan.ranking.iter().copied().filter(|&node| phase(node) == Phase::Queued);
        let shortages: Vec<(NodeId, Vec<PoolId>)> =
            queued.map(|node| (node, self.admission.short_pools(plan, self.slots[node as usize].rank))).collect();
        if let Some(&(node, _)) = shortages.iter().find(|(_, pools)| pools.is_empty()) {
            let worker = self.admission.seat(plan, self.slots[node as usize].rank);
            actions.push(self.start(plan, node, worker));
            self.long_lived().wants_poll = true;
            return;
        }

        // Each queued node, with each holder that is in its way.
        let holds =
            |holder, pools: &[PoolId]| plan.policies.of(holder).demands.iter().any(|demand| pools.contains(&demand.0));
        let mut conflicts = Vec::new();
        for (node, pools) in &shortages {
            conflicts.extend(holders.iter().filter(|&&holder| holds(holder, pools)).map(|&holder| (*node, holder)));
        }
        let Some(&first) = conflicts.first() else { return };
        holders.retain(|&holder| conflicts.iter().any(|conflict| conflict.1 == holder));
        let can_be_evicted = |&&(node, holder): &&(NodeId, NodeId)| {
            self.is_unused(holder) && (plan.policies.of(holder).is_service || plan.policies.of(node).is_long_lived())
        };
        if let Some(&(_, holder)) = conflicts.iter().find(can_be_evicted) {
            self.life_mut(holder).is_evicted = true;
            self.long_lived().step_later(holder);
        } else if let Some(&holder) = holders.iter().find(|&&holder| !plan.policies.of(holder).is_service) {
            self.give_back_pools(plan, holder);
        } else {
            // The failure of a node that keeps a service up may make room for the others.
            let keeps_one_up = |(node, _): &&(NodeId, NodeId)| long_lived.uncleared_children.contains_key(node);
            let &(node, holder) = conflicts.iter().find(keeps_one_up).unwrap_or(&first);
            self.stop(plan, node, State::Failed, Cause::Starved(holder));
        }
        self.decide_all(plan);
        self.long_lived().wants_poll = true;
    }

    /// Whether a node is up although it is not kept, and all its users have ended and are down.
    fn is_unused(&self, node: NodeId) -> bool {
        let is_gone = |&user: &NodeId| self.slots[user as usize].phase == Phase::Ended && !self.is_up(user);
        self.is_up(node) && self.life(node).is_some_and(|life| !life.is_kept && life.users.iter().all(is_gone))
    }
}
