//! The minimum cut of a small component, by branch and bound over sets of nodes.
//!
//! Some node comes first in the best order, and its edges to the others are cut. What is left falls
//! into cyclic components, which are solved apart and remembered.

use super::tangle::Tangle;
use crate::plumbing::table::Map;

/// One bit for each node.
type Members = u64;

/// Improves on `known` if that can be done, and says whether the search ended within `allowance`.
pub fn minimize(tangle: &Tangle, known: Vec<u32>, allowance: usize) -> (Vec<u32>, bool) {
    if tangle.len() > Members::BITS as usize {
        return (known, false);
    }
    let sets = |is_incoming| {
        let set = |node| tangle.edges(node, is_incoming).fold(0, |set, (_, other)| set | 1 << other);
        std::array::from_fn(|node| if node < tangle.len() { set(node as u32) } else { 0 })
    };
    let mut search = Search { heads: sets(false), tails: sets(true), learned: Map::default(), allowance };
    let all = Members::MAX >> (Members::BITS as usize - tangle.len());
    match search.component(all, known.len() as u32) {
        None => (known, false),
        Some(least) if least as usize >= known.len() => (known, true),
        Some(_) => (search.cut(tangle, all), true),
    }
}

#[derive(Clone, Copy)]
struct Learned {
    /// No cut of the component is smaller.
    least: u32,
    /// The first node of an order that achieves `least`, once one is found.
    first: Option<u8>,
}

struct Search {
    heads: [Members; Members::BITS as usize],
    tails: [Members; Members::BITS as usize],
    learned: Map<Members, Learned>,
    allowance: usize,
}

fn each(mut set: Members) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let node = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(node)
    })
}

fn step(edges: &[Members], from: Members) -> Members {
    each(from).fold(0, |set, node| set | edges[node])
}

fn closure(edges: &[Members], start: Members, within: Members) -> Members {
    let mut seen = start;
    let mut frontier = start;
    while frontier != 0 {
        frontier = step(edges, frontier) & within & !seen;
        seen |= frontier;
    }
    seen
}

impl Search {
    fn cyclic_components(&self, mut set: Members) -> Vec<Members> {
        let mut found = Vec::new();
        while set != 0 {
            let start = 1 << set.trailing_zeros();
            let component = closure(&self.tails, start, closure(&self.heads, start, set));
            found.extend((component != start).then_some(component));
            set &= !component;
        }
        found
    }

    /// The minimum if it is below `limit`, else a lower bound of at least `limit`. Nothing once the
    /// allowance is spent. The recursion is no deeper than the set has bits.
    fn component(&mut self, set: Members, limit: u32) -> Option<u32> {
        let mut known = self.recall(set)?;
        if known.first.is_some() || known.least >= limit {
            return Some(known.least);
        }
        // A first node with more heads than tails would do better last.
        let degree = |edges: &[Members], node: usize| (edges[node] & set).count_ones();
        let mut firsts: Vec<(u32, usize)> = each(set).map(|node| (degree(&self.heads, node), node)).collect();
        firsts.retain(|&(cost, node)| cost <= degree(&self.tails, node));
        firsts.sort_by_key(|&(cost, node)| cost as i32 - degree(&self.tails, node) as i32);
        let mut best = limit;
        for (cost, node) in firsts {
            if cost < best && best > known.least {
                let total = cost + self.any(set & !(1 << node), best - cost)?;
                if total < best {
                    (best, known.first) = (total, Some(node as u8));
                }
            }
        }
        self.learned.insert(set, Learned { least: best, ..known });
        Some(best)
    }

    /// Like [`Search::component`], for any set.
    fn any(&mut self, set: Members, limit: u32) -> Option<u32> {
        self.allowance = self.allowance.checked_sub(set.count_ones() as usize)?;
        let components = self.cyclic_components(set);
        let bounds: Vec<u32> = components.iter().map(|&part| Some(self.recall(part)?.least)).collect::<Option<_>>()?;
        let mut total: u32 = bounds.iter().sum();
        for (part, bound) in components.into_iter().zip(bounds) {
            if total < limit {
                let others = total - bound;
                total = others + self.component(part, limit - others)?;
            }
        }
        Some(total)
    }

    fn recall(&mut self, set: Members) -> Option<Learned> {
        if let Some(&known) = self.learned.get(&set) {
            return Some(known);
        }
        let known = Learned { least: self.disjoint_cycles(set), first: None };
        self.allowance = self.allowance.checked_sub(8 * set.count_ones() as usize)?;
        self.learned.insert(set, known);
        Some(known)
    }

    /// Counts cycles that share no edge, short ones first: a cut takes an edge from each.
    fn disjoint_cycles(&self, set: Members) -> u32 {
        let mut heads = self.heads.map(|heads| heads & set);
        let mut count = 0;
        let mut open = set;
        let mut levels = [0; Members::BITS as usize + 1];
        for longest in [2, 3, 4, 6, levels.len() - 1] {
            for start in each(open) {
                loop {
                    let mut length = 0;
                    let mut seen = 0;
                    levels[0] = 1 << start;
                    while length < longest && levels[length] != 0 && seen >> start & 1 == 0 {
                        levels[length + 1] = step(&heads, levels[length]) & open & !seen;
                        length += 1;
                        seen |= levels[length];
                    }
                    if seen >> start & 1 == 0 {
                        open &= !(Members::from(levels[length] == 0) << start);
                        break;
                    }
                    let mut head = start;
                    for &level in levels[..length].iter().rev() {
                        let tail = each(level).find(|&tail| heads[tail] >> head & 1 == 1).expect("the search came so");
                        heads[tail] &= !(1 << head);
                        head = tail;
                    }
                    count += 1;
                }
            }
        }
        count
    }

    /// The edges of the minimum that was found.
    fn cut(&self, tangle: &Tangle, all: Members) -> Vec<u32> {
        let mut cut = Vec::new();
        let mut pending = vec![all];
        while let Some(set) = pending.pop() {
            let first = self.learned[&set].first.expect("each part of a minimum was solved");
            cut.extend(tangle.edges(first.into(), false).filter(|&(_, head)| set >> head & 1 == 1).map(|edge| edge.0));
            pending.extend(self.cyclic_components(set & !(1 << first)));
        }
        cut
    }
}
