//! The one order: always the smallest ready id next.

use crate::plumbing::pages;
use crate::plumbing::table::{MinQueue, Rows};
use crate::structure::nodes::NodeId;

/// Leaves out the nodes on a cycle and all that need them, so check the length.
pub fn topological(needs: &Rows, dependents: &Rows) -> Vec<NodeId> {
    let count = needs.len();
    let mut waiting = pages::collect((0..count as NodeId).map(|node| needs.span(node).len() as u32));
    let mut ready = MinQueue::new(count);
    (0..).zip(&waiting).filter(|(_, waiting)| **waiting == 0).for_each(|(node, _)| ready.insert(node));
    let mut order = pages::with_room(count);
    while let Some(node) = ready.pop() {
        order.push(node);
        for &dependent in dependents.row(node) {
            dependents.prefetch_bounds(dependent);
            let waiting = &mut waiting[dependent as usize];
            *waiting -= 1;
            if *waiting == 0 {
                dependents.prefetch_row(dependent);
                ready.insert(dependent);
            }
        }
    }
    order
}

/// Each node's position in `order`, or `u32::MAX` if it has none.
pub fn positions(order: &[NodeId], count: usize) -> Vec<u32> {
    let mut positions = vec![u32::MAX; count];
    (0..).zip(order).for_each(|(position, &node)| positions[node as usize] = position);
    positions
}

/// For each node, how many edges the longest path to it has.
pub fn depths(needs: &Rows, order: &[NodeId]) -> Vec<u32> {
    let mut depths = pages::filled(0, needs.len());
    for (step, &node) in order.iter().enumerate() {
        needs.prefetch_ahead(order, step);
        depths[node as usize] = needs.row(node).iter().map(|&parent| depths[parent as usize] + 1).max().unwrap_or(0);
    }
    depths
}

/// The nodes of each depth, sorted.
pub fn levels(needs: &Rows, order: &[NodeId]) -> Rows {
    let depths = depths(needs, order);
    Rows::grouped(depths.iter().max().map_or(0, |&deepest| deepest as usize + 1), depths.iter().copied().zip(0..))
}
