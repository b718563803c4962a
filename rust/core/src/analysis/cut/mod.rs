//! For each cyclic component, few edges whose removal leaves no cycle.
//!
//! The fewest is NP-hard to find, so there are stages, and each stops once a lower bound is met:
//!
//! 1. `walk` samples cycles and cuts the edges that keep turning up. It finds a few wrong edges
//!    in a graph of any size, and its cycles give the lower bound.
//! 2. `restore` puts back each edge that closes no cycle, so that none is cut needlessly.
//! 3. `sift` improves the order of the nodes, which pays where cycles are everywhere.
//! 4. `exact` searches small components through.
//!
//! Effort is counted in steps, never in time, so the answer is the same on every machine.

mod exact;
mod restore;
mod sift;
mod tangle;
mod walk;
mod weighted;

pub use weighted::{WeightedEdge, lightest};

use self::tangle::Tangle;
use crate::draft::Draft;
use crate::plumbing::parallel;
use crate::structure::cycles;
use crate::structure::nodes::{EdgeId, NodeId, Nodes};

/// Components of up to this many nodes get the minimum, whatever that takes.
pub const ALWAYS_EXACT: usize = 16;
/// Steps that the components of a graph share, beyond their own [`STEPS_PER_EDGE`].
const SHARED_STEPS: usize = 16_000_000;
const STEPS_PER_EDGE: usize = 4;

/// Edges without which a component has no cycle. Putting back any one of them closes a cycle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// Sorted.
    pub edges: Vec<EdgeId>,
    /// It is proven that no smaller cut exists.
    pub is_minimum: bool,
}

/// Like [`cuts`]. Between folded packages, it cuts few lines of imports rather than few edges.
pub fn cuts_of(draft: &Draft, components: &[&[NodeId]]) -> Vec<Cut> {
    let nodes = &*draft.nodes;
    let Some(modules) = draft.modules().filter(|modules| modules.view.depth.is_some() && !draft.is_acyclic()) else {
        return cuts(nodes, components);
    };
    let weights = modules.line_counts(nodes);
    let cut_one = |component: &&[NodeId]| {
        let edges = component.iter().flat_map(|&node| nodes.needs.span(node));
        let inner: Vec<EdgeId> =
            edges.filter(|&edge| component.binary_search(&nodes.needs.items[edge]).is_ok()).collect();
        let weigh = |&edge: &EdgeId| WeightedEdge {
            from: nodes.needs.row_of(edge),
            to: nodes.needs.items[edge],
            weight: weights[edge],
        };
        let cut = lightest(&inner.iter().map(weigh).collect::<Vec<_>>());
        Cut { edges: cut.edges.into_iter().map(|at| inner[at]).collect(), ..cut }
    };
    components.iter().map(cut_one).collect()
}

/// A cut for each of the graph's cyclic `components`.
pub fn cuts(nodes: &Nodes, components: &[&[NodeId]]) -> Vec<Cut> {
    let owners = cycles::owners(components, nodes.len());
    let hard = components.iter().filter(|component| component.len() > ALWAYS_EXACT).count();
    parallel::map(parallel::split(components.len(), 256), |range| {
        let mut numbers = vec![tangle::UNNUMBERED; nodes.len()];
        let cut_one = |number: usize| {
            let is_member = |node: NodeId| owners[node as usize] == number as u32;
            let tangle = Tangle::new(nodes, components[number][0], is_member, &mut numbers);
            let share = if tangle.len() > ALWAYS_EXACT { SHARED_STEPS / hard } else { 0 };
            let (best, is_minimum) = solve(&tangle, share);
            let mut edges: Vec<EdgeId> = best.iter().map(|&edge| tangle.origins[edge as usize] as EdgeId).collect();
            edges.extend(components[number].iter().filter_map(|&node| nodes.edge(node, node)));
            edges.sort_unstable();
            Cut { edges, is_minimum }
        };
        range.map(cut_one).collect::<Vec<_>>()
    })
    .concat()
}

/// The best cut, and whether it is the minimum. `share` is the tangle's part of [`SHARED_STEPS`].
fn solve(tangle: &Tangle, share: usize) -> (Vec<u32>, bool) {
    let size = tangle.tails.len();
    if size == 0 {
        return (Vec::new(), true);
    }
    let allowance = share.min(size * 1_000) + size * STEPS_PER_EDGE;
    let mut best = Vec::new();
    let mut bound = 1;
    let mut steps = 0;
    let mut steps_to_best = 0;
    for round in 0.. {
        // Patience tells wrong edges from busy ones more surely, and costs in proportion.
        let patience = 8 << (round / 2).min(5);
        let (mut solution, least) = walk::walk(tangle, patience, round, &mut steps);
        bound = bound.max(least);
        if solution.cut.len() > bound {
            solution = restore::restore(tangle, &solution, &mut steps);
        }
        while solution.cut.len() > bound && steps < allowance {
            let sifted = sift::sift(tangle, &solution, allowance / 8, &mut steps);
            let before = solution.cut.len();
            if sifted.cut.len() == before {
                break;
            }
            solution = restore::restore(tangle, &sifted, &mut steps);
        }
        if round == 0 || solution.cut.len() < best.len() {
            (best, steps_to_best) = (solution.cut, steps);
        }
        if best.len() == bound {
            return (best, true);
        }
        if steps > (allowance / 2).min(2 * steps_to_best + allowance / 20) {
            break;
        }
    }
    exact::minimize(tangle, best, if tangle.len() <= ALWAYS_EXACT { usize::MAX } else { 8 * share })
}
