//! Edges that cost time only together.

use std::cmp::Reverse;

use super::Audited;
use super::advice::Stance;
use super::pricing::{Price, Pricer, Saving};
use crate::plumbing::table::Rows;
use crate::structure::nodes::{EdgeId, NodeId};

/// What the edges of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bond {
    /// They leave one node.
    FanOut(NodeId),
    /// They enter one node.
    FanIn(NodeId),
    /// They are all that may be relaxed.
    All,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub bond: Bond,
    /// Each a dependency and its dependent, sorted.
    pub ends: Vec<(NodeId, NodeId)>,
    pub price: Price,
    /// For a fan-out, what it saves when its node fails.
    pub saving: Option<Saving>,
}

/// The groups of relaxable edges that cost more than any of their edges alone, costliest first, and
/// how many others there was no time for.
pub(super) fn find(edges: &[Audited], pricer: &Pricer, count: usize, most: usize) -> (Vec<Group>, usize) {
    let mut open: Vec<&Audited> = edges.iter().filter(|edge| edge.stance.is_relaxable()).collect();
    let by = |open: &[&Audited], end: fn(&Audited) -> NodeId| {
        Rows::grouped(count, open.iter().zip(0..).map(|(edge, at)| (end(edge), at)))
    };
    let entering = by(&open, |edge| edge.to);
    let all = Vec::from_iter(0..open.len() as u32);
    // One job whose steps are out of sight must not hide what the gate before it costs.
    open.extend(edges.iter().filter(|edge| matches!(edge.stance, Stance::Opaque(node, _) if node == edge.to)));
    let leaving = by(&open, |edge| edge.from);
    let fans = (0..count as NodeId)
        .flat_map(|node| [(Bond::FanOut(node), leaving.row(node)), (Bond::FanIn(node), entering.row(node))]);
    // The relaxable edges stand first, and a group needs one.
    let is_worth_pricing = |positions: &[u32]| positions.len() > 1 && (positions[0] as usize) < all.len();
    let mut candidates: Vec<(Bond, &[u32])> = fans.filter(|fan| is_worth_pricing(fan.1)).collect();
    if all.len() > 1 && candidates.iter().all(|fan| !fan.1.starts_with(&all)) {
        candidates.push((Bond::All, &all));
    }
    let members = |positions: &[u32]| Vec::from_iter(positions.iter().map(|&at| open[at as usize]));
    let numbers = |members: &[&Audited]| -> Vec<EdgeId> { members.iter().map(|edge| edge.edge).collect() };
    candidates.retain(|candidate| !pricer.is_hopeless(&numbers(&members(candidate.1))));
    candidates.sort_by_cached_key(|&(bond, positions)| {
        let ends = positions.iter().map(|&at| pricer.end_of_path(open[at as usize].from, open[at as usize].to));
        Reverse((bond == Bond::All, ends.max(), positions.len()))
    });
    let left_out = candidates.len().saturating_sub(most);
    candidates.truncate(candidates.len() - left_out);
    let priced = pricer.each(&candidates, |&(bond, positions)| {
        let members = members(positions);
        let mut ends: Vec<_> = members.iter().map(|edge| (edge.from, edge.to)).collect();
        let price = pricer.simulated(&numbers(&members), ends.iter().flat_map(|&(from, to)| [from, to]));
        let alone = members.iter().filter_map(|edge| edge.price).map(|price| price.delay).fold(0, Ord::max);
        (price.delay > alone).then(|| {
            ends.sort_unstable();
            let saving =
                if let Bond::FanOut(gate) = bond { Some(pricer.saving(gate, &numbers(&members))) } else { None };
            Group { bond, ends, price, saving }
        })
    });
    let mut groups: Vec<Group> = priced.into_iter().flatten().collect();
    groups.sort_by_key(|group| (Reverse(group.price.delay), group.bond));
    (groups, left_out)
}
