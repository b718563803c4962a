//! Shortest chains of edges.

use crate::plumbing::table::Rows;
use crate::structure::nodes::{NodeId, Nodes};

const NONE: u32 = u32::MAX;

/// The end of a shortest way from one of a search's starts.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub node: NodeId,
    pub start: NodeId,
    /// The position of the arrival one step earlier.
    previous: u32,
}

/// A breadth-first search from many nodes at once, which remembers the way back.
pub struct Trails {
    /// Nearest first.
    pub arrivals: Vec<Arrival>,
    /// For each node, the positions of its arrivals.
    slots: Vec<[u32; 2]>,
}

impl Trails {
    /// Finds each node's nearest start. Takes the step `from`, `to` only where `may_step` allows it.
    pub fn new(edges: &Rows, starts: &[NodeId], may_step: impl Fn(NodeId, NodeId) -> bool) -> Self {
        Self::with_second(edges, starts, |_, _| false, may_step)
    }

    /// Like [`Trails::new`], and also finds the nearest start that `is_other` than a node's first.
    pub fn with_second(
        edges: &Rows,
        starts: &[NodeId],
        is_other: impl Fn(NodeId, NodeId) -> bool,
        may_step: impl Fn(NodeId, NodeId) -> bool,
    ) -> Self {
        let mut slots = vec![[NONE; 2]; edges.len()];
        (0..).zip(starts).for_each(|(position, &start)| slots[start as usize][0] = position);
        let mut arrivals: Vec<_> = starts.iter().map(|&node| Arrival { node, start: node, previous: NONE }).collect();
        let mut step = 0;
        while let Some(&Arrival { node: from, start, .. }) = arrivals.get(step) {
            if let Some(far) = arrivals.get(step + 16) {
                edges.prefetch_bounds(far.node);
                edges.prefetch_row(arrivals[step + 8].node);
            }
            for &node in edges.row(from) {
                let [first, second] = &mut slots[node as usize];
                let free = match *first {
                    NONE => first,
                    taken if *second == NONE && is_other(arrivals[taken as usize].start, start) => second,
                    _ => continue,
                };
                if may_step(from, node) {
                    *free = arrivals.len() as u32;
                    arrivals.push(Arrival { node, start, previous: step as u32 });
                }
            }
            step += 1;
        }
        Self { arrivals, slots }
    }

    #[inline]
    pub fn has(&self, node: NodeId) -> bool {
        self.slots[node as usize][0] != NONE
    }

    /// The arrivals at a node, nearest first.
    #[inline]
    pub fn at(&self, node: NodeId) -> impl Iterator<Item = Arrival> {
        self.slots[node as usize].into_iter().filter_map(|position| self.arrivals.get(position as usize).copied())
    }

    /// The nodes from an arrival back to its start, with both.
    pub fn back_from(&self, arrival: Arrival) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(arrival), |at| self.arrivals.get(at.previous as usize).copied()).map(|at| at.node)
    }
}

/// A shortest chain by which one of `dependents` needs one of the sorted `dependencies`, dependency
/// first. Empty if there is none.
pub fn shortest(nodes: &Nodes, dependencies: &[NodeId], dependents: &[NodeId]) -> Vec<NodeId> {
    let trails = Trails::new(&nodes.needs, dependents, |_, _| true);
    let nearest = trails.arrivals.iter().find(|arrival| dependencies.binary_search(&arrival.node).is_ok());
    nearest.map_or_else(Vec::new, |&arrival| trails.back_from(arrival).collect())
}
