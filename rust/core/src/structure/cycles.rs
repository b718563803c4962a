//! Cyclic components, and a real cycle in each.

use crate::plumbing::table::{Map, Rows};
use crate::structure::nodes::NodeId;

/// The strongly connected components that hold a cycle: each sorted, and in order of first node.
pub fn components(edges: &Rows) -> Vec<Vec<NodeId>> {
    const UNSEEN: u32 = 0;
    const DONE: u32 = u32::MAX;
    // Tarjan's algorithm. A node's number is its height on `open`, so one array serves as its
    // number, its low link and its marks.
    let mut low = vec![UNSEEN; edges.len()];
    let mut open: Vec<NodeId> = Vec::new();
    let mut path: Vec<(NodeId, u32, std::slice::Iter<NodeId>)> = Vec::new();
    let mut found = Vec::new();
    for root in 0..edges.len() as NodeId {
        let mut entering = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                open.push(node);
                low[node as usize] = open.len() as u32;
                path.push((node, open.len() as u32, edges.row(node).iter()));
            }
            let Some((node, number, rest)) = path.last_mut() else { break };
            let node = *node;
            let number = *number;
            for &next in rest {
                if low[next as usize] == UNSEEN {
                    entering = Some(next);
                    break;
                }
                low[node as usize] = low[node as usize].min(low[next as usize]);
            }
            if entering.is_some() {
                continue;
            }
            path.pop();
            if low[node as usize] == number {
                let members = &mut open[number as usize - 1..];
                members.iter().for_each(|&member| low[member as usize] = DONE);
                if members.len() > 1 || edges.row(node).contains(&node) {
                    members.sort_unstable();
                    found.push(members.to_vec());
                }
                open.truncate(number as usize - 1);
            } else if let Some(&(parent, ..)) = path.last() {
                low[parent as usize] = low[parent as usize].min(low[node as usize]);
            }
        }
    }
    found.sort_unstable_by_key(|component| component[0]);
    found
}

/// Each node's position in `components`, or `u32::MAX` if it is in none.
pub fn owners(components: &[impl AsRef<[NodeId]>], count: usize) -> Vec<u32> {
    let mut owners = vec![u32::MAX; count];
    for (number, component) in (0..).zip(components) {
        component.as_ref().iter().for_each(|&node| owners[node as usize] = number);
    }
    owners
}

/// A shortest cycle through a component's first node. Each node has an edge to the next, and the
/// last has one to the first.
pub fn shortest_cycle(edges: &Rows, component: &[NodeId]) -> Vec<NodeId> {
    let start = component[0];
    let mut came_from: Map<NodeId, Option<NodeId>> = component.iter().map(|&node| (node, None)).collect();
    let mut queue = vec![start];
    let mut step = 0;
    while let Some(&node) = queue.get(step) {
        for &next in edges.row(node) {
            if next == start {
                let mut cycle: Vec<NodeId> = std::iter::successors(Some(node), |node| came_from[node]).collect();
                cycle.reverse();
                return cycle;
            }
            if let Some(from @ None) = came_from.get_mut(&next) {
                *from = Some(node);
                queue.push(next);
            }
        }
        step += 1;
    }
    unreachable!("every node of a cyclic component lies on a cycle")
}
