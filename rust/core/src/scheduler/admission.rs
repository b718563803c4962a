//! Which ready node takes the next free worker, with its resources and locks.
//!
//! Nodes are known by rank here, and the best goes first. One that a pool turns away waits in that
//! pool's line, holding nothing: nodes that don't use the pool pass it, and worse ones that do line
//! up behind it. Better ones may still overtake, so after [`PATIENCE`] refusals it claims its pools,
//! and nothing else takes from them until it has started. Claims queue in one order in every pool,
//! so they can't deadlock. A release wakes one node, and each start wakes the next.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::plan::{Plan, PoolId};
use crate::plumbing::table::MinQueue;
use crate::plumbing::units::Amount;

const PATIENCE: u8 = 8;

type Rank = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Standing {
    /// Entries for it in queues and lines are stale.
    #[default]
    Absent,
    Ready,
    TurnedAway,
}

#[derive(Clone, Copy, Debug, Default)]
struct Ticket {
    standing: Standing,
    refusals: u8,
    /// The pool that turned it away last.
    line: PoolId,
}

#[derive(Clone, Debug, Default)]
struct Pool {
    free: Amount,
    line: BinaryHeap<Reverse<Rank>>,
    claims: VecDeque<Rank>,
}

#[derive(Clone, Debug)]
pub(super) struct Admission {
    ready: MinQueue,
    tickets: Vec<Ticket>,
    pools: Vec<Pool>,
    /// Workers that were used before. All from `unused` up are free too.
    idle: BinaryHeap<Reverse<u32>>,
    unused: u32,
    /// How many workers may be busy for now.
    pub limit: u32,
}

#[inline]
fn demands(plan: &Plan, rank: Rank) -> &[(PoolId, Amount)] {
    &plan.policies.of(plan.ranking[rank as usize]).demands
}

impl Admission {
    pub fn new(plan: &Plan) -> Self {
        Self {
            ready: MinQueue::new(plan.ranking.len()),
            tickets: vec![Ticket::default(); plan.ranking.len()],
            pools: plan.policies.capacities.iter().map(|&free| Pool { free, ..Pool::default() }).collect(),
            idle: BinaryHeap::new(),
            unused: 0,
            limit: plan.workers,
        }
    }

    #[inline]
    pub fn enqueue(&mut self, rank: Rank) {
        self.tickets[rank as usize].standing = Standing::Ready;
        self.ready.insert(rank);
    }

    /// The next node to start, with its worker. It holds all that it needs from here on.
    #[inline]
    pub fn next(&mut self, plan: &Plan) -> Option<(Rank, u32)> {
        while self.busy_workers() < self.limit {
            let rank = self.ready.pop()?;
            if self.tickets[rank as usize].standing != Standing::Ready {
                continue;
            }
            let demands = demands(plan, rank);
            if let Some(&(pool, _)) = demands.iter().find(|&&(pool, amount)| !self.admits(pool, amount, rank)) {
                self.turn_away(rank, pool, demands);
                continue;
            }
            return Some((rank, self.seat(plan, rank)));
        }
        None
    }

    /// Gives a node all that it needs, whoever's turn it is, and returns its worker. There must be room for it.
    #[inline]
    pub fn seat(&mut self, plan: &Plan, rank: Rank) -> u32 {
        demands(plan, rank).iter().for_each(|&(pool, amount)| self.pools[pool as usize].free -= amount);
        self.withdraw(plan, rank);
        let worker = self.idle.pop().map_or(self.unused, |idle| idle.0);
        self.unused += u32::from(worker == self.unused);
        worker
    }

    /// The pools that have too little free for a node.
    pub fn short_pools(&self, plan: &Plan, rank: Rank) -> Vec<PoolId> {
        let short = demands(plan, rank).iter().filter(|&&(pool, amount)| amount > self.pools[pool as usize].free);
        short.map(|demand| demand.0).collect()
    }

    #[inline]
    pub fn busy_workers(&self) -> u32 {
        self.unused - self.idle.len() as u32
    }

    /// Whether a ready node waits only because of `limit`.
    pub fn is_held_back(&mut self, plan: &Plan) -> bool {
        if self.busy_workers() < self.limit || self.limit == plan.workers {
            return false;
        }
        while let Some(rank) = self.ready.pop() {
            if self.tickets[rank as usize].standing == Standing::Ready {
                self.ready.insert(rank);
                return true;
            }
        }
        false
    }

    fn admits(&mut self, pool: PoolId, amount: Amount, rank: Rank) -> bool {
        amount <= self.pools[pool as usize].free
            && match self.pools[pool as usize].claims.front() {
                Some(&claimant) => claimant == rank,
                None => self.head(pool).is_none_or(|head| rank < head),
            }
    }

    /// The best node in a pool's line.
    fn head(&mut self, pool: PoolId) -> Option<Rank> {
        let line = &mut self.pools[pool as usize].line;
        while self.tickets[line.peek()?.0 as usize].standing == Standing::Absent {
            line.pop();
        }
        line.peek().map(|head| head.0)
    }

    fn turn_away(&mut self, rank: Rank, by: PoolId, demands: &[(PoolId, Amount)]) {
        let ticket = &mut self.tickets[rank as usize];
        let woken_by = (ticket.refusals > 0).then_some(ticket.line);
        *ticket = Ticket { standing: Standing::TurnedAway, refusals: ticket.refusals.saturating_add(1), line: by };
        match ticket.refusals {
            ..PATIENCE => {
                self.pools[by as usize].line.push(Reverse(rank));
                // If it was woken for another pool, that pool's turn passes on.
                woken_by.filter(|&pool| pool != by).into_iter().for_each(|pool| self.wake(pool));
            }
            PATIENCE => demands.iter().for_each(|demand| self.pools[demand.0 as usize].claims.push_back(rank)),
            _ => {}
        }
    }

    fn wake(&mut self, pool: PoolId) {
        let woken = match self.pools[pool as usize].claims.front() {
            _ if self.pools[pool as usize].free == 0 => None,
            Some(&claimant) => Some(claimant),
            None => self.head(pool).and_then(|_| self.pools[pool as usize].line.pop()).map(|head| head.0),
        };
        woken.into_iter().for_each(|rank| self.enqueue(rank));
    }

    /// Takes a node out of every queue, since it starts or never will.
    #[inline]
    pub fn withdraw(&mut self, plan: &Plan, rank: Rank) {
        let ticket = std::mem::take(&mut self.tickets[rank as usize]);
        for &(pool, _) in demands(plan, rank) {
            if ticket.refusals >= PATIENCE {
                self.pools[pool as usize].claims.retain(|&claimant| claimant != rank);
            }
            self.wake(pool);
        }
    }

    #[inline]
    pub fn free_worker(&mut self, worker: u32) {
        self.idle.push(Reverse(worker));
    }

    /// Gives back the resources and locks of one attempt.
    #[inline]
    pub fn release(&mut self, plan: &Plan, rank: Rank) {
        for &(pool, amount) in demands(plan, rank) {
            self.pools[pool as usize].free += amount;
            self.wake(pool);
        }
    }
}
