//! A cut where edges differ in cost, as those between packages do by the number of their imports.
//!
//! Any order of the nodes gives a cut: the edges that run backwards. A small component gets the best order. A larger
//! one gets an order that no move of a single node improves.

use super::Cut;
use crate::plumbing::table::Rows;

/// Components of up to this many nodes get the minimum.
const EXACT: usize = 14;
const MOST_STEPS: usize = 100_000_000;

#[derive(Clone, Copy, Debug)]
pub struct WeightedEdge {
    pub from: u32,
    pub to: u32,
    pub weight: u32,
}

/// The positions of light edges without which the others form no cycle.
pub fn lightest(edges: &[WeightedEdge]) -> Cut {
    let mut ids: Vec<u32> = edges.iter().flat_map(|edge| [edge.from, edge.to]).collect();
    ids.sort_unstable();
    ids.dedup();
    let number = |id| ids.partition_point(|&other| other < id) as u32;
    let edges: Vec<WeightedEdge> =
        edges.iter().map(|edge| WeightedEdge { from: number(edge.from), to: number(edge.to), ..*edge }).collect();
    let is_minimum = ids.len() <= EXACT;
    let positions = if is_minimum { best_order(ids.len(), &edges) } else { good_order(ids.len(), &edges) };
    let mut is_cut: Vec<bool> =
        edges.iter().map(|edge| positions[edge.from as usize] >= positions[edge.to as usize]).collect();
    if !is_minimum {
        restore(ids.len(), &edges, &mut is_cut);
    }
    Cut { edges: (0..edges.len()).filter(|&at| is_cut[at]).collect(), is_minimum }
}

/// Each node's position, by the cheapest order of every set of nodes.
fn best_order(count: usize, edges: &[WeightedEdge]) -> Vec<usize> {
    let leaving = Rows::grouped(count, edges.iter().map(|edge| (edge.from, (edge.to, edge.weight))));
    // For each set: its least cost, and the node that comes last then.
    let mut best = vec![(0u64, 0usize); 1 << count];
    for set in 1..best.len() {
        let ending_with = |last: usize| {
            let backward = leaving.row(last as u32).iter().filter(|(to, _)| set >> to & 1 == 1);
            (best[set ^ 1 << last].0 + backward.map(|&(_, weight)| u64::from(weight)).sum::<u64>(), last)
        };
        best[set] = (0..count).filter(|node| set >> node & 1 == 1).map(ending_with).min().unwrap_or_default();
    }
    let mut positions = vec![0; count];
    let mut set = best.len() - 1;
    for position in (0..count).rev() {
        positions[best[set].1] = position;
        set ^= 1 << best[set].1;
    }
    positions
}

/// Each node's position, after moving one node at a time to where it costs least.
fn good_order(count: usize, edges: &[WeightedEdge]) -> Vec<usize> {
    // For each node: a neighbour, and how much more it costs to stand after that neighbour than before it.
    let both_ways = |edge: &WeightedEdge| {
        [(edge.from, (edge.to, i64::from(edge.weight))), (edge.to, (edge.from, -i64::from(edge.weight)))]
    };
    let neighbours = Rows::grouped(count, edges.iter().filter(|edge| edge.from != edge.to).flat_map(both_ways));
    let mut order: Vec<u32> = (0..count as u32).collect();
    order.sort_by_cached_key(|&node| -neighbours.row(node).iter().map(|&(_, cost)| cost).sum::<i64>());
    let mut positions = vec![0; count];
    order.iter().enumerate().for_each(|(position, &node)| positions[node as usize] = position);
    let mut steps = 0;
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        for node in 0..count {
            let mut passed: Vec<(usize, i64)> =
                neighbours.row(node as u32).iter().map(|&(other, cost)| (positions[other as usize], cost)).collect();
            passed.sort_unstable();
            let old = positions[node];
            let new = cheapest_position(old, &passed);
            let span = old.min(new)..old.max(new) + 1;
            if new < old {
                order[span.clone()].rotate_right(1)
            } else {
                order[span.clone()].rotate_left(1)
            }
            steps += span.len() + passed.len();
            span.for_each(|position| positions[order[position] as usize] = position);
            has_moved |= new != old;
            if steps > MOST_STEPS {
                return positions;
            }
        }
    }
    positions
}

/// Where a node should go, by the sorted positions of its neighbours and the cost of passing each.
fn cheapest_position(own: usize, passed: &[(usize, i64)]) -> usize {
    let mut least: i64 = passed.iter().filter(|(position, _)| *position < own).map(|(_, cost)| cost).sum();
    let mut best = own;
    if least > 0 {
        least = 0;
        best = 0;
    }
    let mut cost = 0;
    for same in passed.chunk_by(|one, other| one.0 == other.0) {
        cost += same.iter().map(|(_, cost)| cost).sum::<i64>();
        if cost < least {
            least = cost;
            best = same[0].0 + usize::from(same[0].0 < own);
        }
    }
    best
}

/// Puts back each edge that closes no cycle, the heaviest first.
fn restore(count: usize, edges: &[WeightedEdge], is_cut: &mut [bool]) {
    let leaving = Rows::grouped(count, edges.iter().zip(0..).map(|(edge, at)| (edge.from, at)));
    let mut candidates: Vec<usize> = (0..edges.len()).filter(|&at| is_cut[at]).collect();
    candidates.sort_by_key(|&at| std::cmp::Reverse(edges[at].weight));
    // For each node, the last candidate whose search came to it.
    let mut seen = vec![usize::MAX; count];
    let mut steps = 0;
    for candidate in candidates {
        let WeightedEdge { from, to, .. } = edges[candidate];
        let mut pending = vec![to];
        seen[to as usize] = candidate;
        while let Some(node) = pending.pop().filter(|_| seen[from as usize] != candidate) {
            steps += leaving.row(node).len();
            for &at in leaving.row(node).iter().filter(|&&at: &&u32| !is_cut[at as usize]) {
                let next = edges[at as usize].to;
                if std::mem::replace(&mut seen[next as usize], candidate) != candidate {
                    pending.push(next);
                }
            }
        }
        is_cut[candidate] = seen[from as usize] == candidate;
        if steps > MOST_STEPS {
            return;
        }
    }
}
