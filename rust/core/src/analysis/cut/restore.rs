//! Puts back every edge of a cut that closes no cycle.
//!
//! A depth-first search follows the edges that were kept. When a node has only cut edges left, each
//! is put back, and followed, unless kept edges lead from its head to the search's path. So the path
//! never meets itself, and an edge that stays cut closes a cycle of edges that all stay.

use std::ops::Range;

use super::tangle::{Solution, Tangle};

pub fn restore(tangle: &Tangle, start: &Solution, steps: &mut usize) -> Solution {
    let mut search = Search::new(tangle, &start.cut);
    let mut cut = Vec::new();
    let mut order = Vec::with_capacity(tangle.len());
    for &root in start.order.iter().rev() {
        if !search.marks[root as usize].is_finished {
            search.enter(root);
        }
        while let Some(Visit { node, rest, is_at_cut_edges }) = search.path.last_mut() {
            let head = |edge: usize| tangle.heads.items[edge];
            let is_open = |&edge: &usize| {
                search.is_cut[edge] == *is_at_cut_edges && !search.marks[head(edge) as usize].is_finished
            };
            match (rest.find(is_open), *is_at_cut_edges) {
                (None, false) => (*rest, *is_at_cut_edges) = (tangle.heads.span(*node), true),
                (None, true) => order.extend(search.leave()),
                (Some(edge), is_cut) => {
                    if is_cut && search.leads_to_path(head(edge), steps) {
                        cut.push(edge as u32);
                    } else {
                        search.enter(head(edge));
                    }
                }
            }
        }
    }
    *steps += tangle.tails.len();
    Solution { cut, order }
}

struct Visit {
    node: u32,
    rest: Range<usize>,
    is_at_cut_edges: bool,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    is_finished: bool,
    is_on_path: bool,
    /// It is in [`Search::upstream`].
    is_upstream: bool,
    /// The last probe that saw it.
    probe: u32,
}

struct Search<'a> {
    tangle: &'a Tangle<'a>,
    /// As at the start. An edge that is put back leaves a node that is on the path or finished, and
    /// no probe goes past those.
    is_cut: Vec<bool>,
    marks: Vec<Marks>,
    path: Vec<Visit>,
    /// Nodes that are known to lead to the path: those that lead to its first node, then the second.
    upstream: Vec<u32>,
    /// Where the share of each node of the path starts in `upstream`, as far as that has come.
    shares: Vec<usize>,
    /// How many of `upstream` have had their dependents added.
    spread: usize,
    probes: u32,
    open: Vec<u32>,
}

impl<'a> Search<'a> {
    fn new(tangle: &'a Tangle<'a>, cut: &[u32]) -> Self {
        let mut is_cut = vec![false; tangle.tails.len()];
        cut.iter().for_each(|&edge| is_cut[edge as usize] = true);
        let marks = vec![Marks::default(); tangle.len()];
        Self {
            tangle,
            is_cut,
            marks,
            path: vec![],
            upstream: vec![],
            shares: vec![],
            spread: 0,
            probes: 0,
            open: vec![],
        }
    }

    fn enter(&mut self, node: u32) {
        self.marks[node as usize].is_on_path = true;
        self.path.push(Visit { node, rest: self.tangle.heads.span(node), is_at_cut_edges: false });
    }

    fn leave(&mut self) -> Option<u32> {
        let node = self.path.pop()?.node;
        if let Some(share) = self.shares.get(self.path.len()).copied() {
            self.shares.pop();
            self.upstream.drain(share..).for_each(|node| self.marks[node as usize].is_upstream = false);
            self.spread = share;
        }
        self.marks[node as usize] = Marks { is_finished: true, ..Marks::default() };
        Some(node)
    }

    /// Probes down from `start` and spreads up from the path in turn, since either may be far the
    /// shorter way. What is spread serves later probes too.
    fn leads_to_path(&mut self, start: u32, steps: &mut usize) -> bool {
        self.probes += 1;
        self.open.clear();
        if self.probe(start) {
            return true;
        }
        while let Some(node) = self.open.pop() {
            for (edge, head) in self.tangle.edges(node, false) {
                *steps += 2;
                if !self.is_cut[edge as usize] && self.probe(head) {
                    return true;
                }
            }
            if let Some(answer) = self.spread_once() {
                return answer;
            }
        }
        false
    }

    /// Whether the node is known to lead to the path. If not, it is opened.
    fn probe(&mut self, node: u32) -> bool {
        let marks = &mut self.marks[node as usize];
        if !marks.is_finished && std::mem::replace(&mut marks.probe, self.probes) != self.probes {
            self.open.push(node);
        }
        marks.is_on_path || marks.is_upstream
    }

    /// Gives the answer if it meets the probe, or has nowhere left to go.
    fn spread_once(&mut self) -> Option<bool> {
        if self.spread == self.upstream.len() {
            let Some(visit) = self.path.get(self.shares.len()) else { return Some(false) };
            self.shares.push(self.spread);
            self.marks[visit.node as usize].is_upstream = true;
            self.upstream.push(visit.node);
        }
        let mut has_met = false;
        for (edge, tail) in self.tangle.edges(self.upstream[self.spread], true) {
            let marks = &mut self.marks[tail as usize];
            if !marks.is_upstream && !self.is_cut[edge as usize] {
                marks.is_upstream = true;
                self.upstream.push(tail);
                has_met |= marks.probe == self.probes;
            }
        }
        self.spread += 1;
        has_met.then_some(true)
    }
}
