//! A topological sorter that is fed edge by edge and drained node by node, in the order of Python's `graphlib`.
//!
//! It knows no ids, intents or profiles: nodes are numbered as they first appear, and become ready
//! first come, first served.

use crate::plumbing::table::{Rows, prefetch};

/// A node as a caller named it. Equal nodes may be different objects, and `alias` tells them apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mention {
    pub node: u32,
    pub alias: u32,
}

impl Mention {
    /// The alias of a node's first mention.
    pub const FIRST: u32 = u32::MAX;

    pub fn first(node: u32) -> Self {
        Self { node, alias: Self::FIRST }
    }
}

/// Why a node can't be marked done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotHandedOut,
    AlreadyDone,
}

const HANDED_OUT: u32 = u32::MAX - 1;
const DONE: u32 = u32::MAX;

/// A fixed set of edges, and how far their sort has come.
#[derive(Clone, Debug)]
pub struct Sorter {
    /// For each node, its dependents, in the order of the edges.
    dependents: Rows<Mention>,
    /// For each node, its edges from nodes that are not done; or [`HANDED_OUT`], or [`DONE`].
    waiting: Vec<u32>,
    /// Every node that has become ready, in that order.
    ready: Vec<Mention>,
    handed_out: usize,
    done: usize,
}

impl Sorter {
    /// Each edge is a dependency and its dependent, both below `count`. An edge may be repeated.
    pub fn new(count: usize, edges: &[(u32, Mention)]) -> Self {
        let mut waiting = vec![0; count];
        edges.iter().for_each(|(_, dependent)| waiting[dependent.node as usize] += 1);
        let mut ready = Vec::with_capacity(count);
        ready.extend((0..count as u32).filter(|&node| waiting[node as usize] == 0).map(Mention::first));
        Self { dependents: Rows::grouped(count, edges.iter().copied()), waiting, ready, handed_out: 0, done: 0 }
    }

    /// Every edge, in an order that gives the same sorter again.
    pub fn edges(&self) -> impl Iterator<Item = (u32, Mention)> {
        (0..self.waiting.len() as u32).flat_map(|node| self.dependents.row(node).iter().map(move |&to| (node, to)))
    }

    /// For a sort that has not started: a cycle, with its first node at both ends.
    pub fn cycle(&self) -> Option<Vec<Mention>> {
        // Draining can fetch ahead, which a search can't, so only a cyclic graph is searched.
        let mut waiting = self.waiting.clone();
        let mut queue = Vec::with_capacity(self.waiting.len());
        queue.extend(self.ready.iter().map(|ready| ready.node));
        let mut step = 0;
        while let Some(&node) = queue.get(step) {
            self.dependents.prefetch_ahead(&queue, step);
            for next in self.dependents.row(node) {
                waiting[next.node as usize] -= 1;
                queue.extend((waiting[next.node as usize] == 0).then_some(next.node));
            }
            step += 1;
        }
        if queue.len() == waiting.len() { None } else { self.search() }
    }

    /// Depth first, from each node in turn.
    fn search(&self) -> Option<Vec<Mention>> {
        const UNSEEN: u32 = u32::MAX;
        const LEFT: u32 = u32::MAX - 1;
        let mut depths = vec![UNSEEN; self.waiting.len()];
        let mut path: Vec<(Mention, std::slice::Iter<Mention>)> = Vec::new();
        let mut starts = (0..depths.len() as u32).map(Mention::first);
        loop {
            let next = match path.last_mut() {
                None => starts.next()?,
                Some((last, rest)) => {
                    let Some(&next) = rest.next() else {
                        depths[last.node as usize] = LEFT;
                        path.pop();
                        continue;
                    };
                    next
                }
            };
            match depths[next.node as usize] {
                LEFT => {}
                UNSEEN => {
                    depths[next.node as usize] = path.len() as u32;
                    path.push((next, self.dependents.row(next.node).iter()));
                }
                depth => return Some(path[depth as usize..].iter().map(|step| step.0).chain([next]).collect()),
            }
        }
    }

    /// Hands out the nodes that have become ready since the last call.
    pub fn hand_out(&mut self) -> &[Mention] {
        let nodes = &self.ready[std::mem::replace(&mut self.handed_out, self.ready.len())..];
        nodes.iter().for_each(|ready| self.waiting[ready.node as usize] = HANDED_OUT);
        nodes
    }

    /// The nodes that were handed out, in that order.
    pub fn handed_out(&self) -> &[Mention] {
        &self.ready[..self.handed_out]
    }

    /// The node that comes next if nodes are done in the order in which they were handed out.
    #[inline]
    pub fn expected(&self) -> Option<Mention> {
        if let Some(far) = self.ready.get(self.done + 16) {
            self.dependents.prefetch_bounds(far.node);
            self.dependents.prefetch_row(self.ready[self.done + 8].node);
            let near = self.dependents.row(self.ready[self.done + 4].node);
            near.iter().take(8).for_each(|next| prefetch(&self.waiting, next.node as usize));
        }
        self.handed_out().get(self.done).copied()
    }

    #[inline]
    pub fn finish(&mut self, node: u32) -> Result<(), Refusal> {
        match self.waiting[node as usize] {
            HANDED_OUT => self.waiting[node as usize] = DONE,
            DONE => return Err(Refusal::AlreadyDone),
            _ => return Err(Refusal::NotHandedOut),
        }
        for &next in self.dependents.row(node) {
            self.waiting[next.node as usize] -= 1;
            self.ready.extend((self.waiting[next.node as usize] == 0).then_some(next));
        }
        self.done += 1;
        Ok(())
    }

    /// Whether a node is ready, or handed out and not done.
    pub fn is_active(&self) -> bool {
        self.done < self.ready.len()
    }

    /// The nodes that have become ready, in that order, each with whether it is done.
    pub fn progress(&self) -> impl Iterator<Item = (Mention, bool)> {
        self.ready.iter().map(|&ready| (ready, self.waiting[ready.node as usize] == DONE))
    }

    /// Takes a new sorter to where another of the same edges was, from its [`Sorter::progress`].
    pub fn resume(&mut self, progress: &[(Mention, bool)], handed_out: usize) -> Result<(), Refusal> {
        for &(Mention { node, .. }, is_done) in progress.iter().take(handed_out) {
            if self.waiting.get(node as usize) != Some(&0) {
                return Err(Refusal::NotHandedOut);
            }
            self.waiting[node as usize] = HANDED_OUT;
            if is_done {
                self.finish(node)?;
            }
        }
        self.ready = progress.iter().map(|step| step.0).collect();
        self.handed_out = handed_out.min(progress.len());
        Ok(())
    }
}
