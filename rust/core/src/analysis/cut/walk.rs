//! Cuts the edges that cycles keep passing through.
//!
//! A wrong edge lies on every cycle that it causes, while the right edges share those cycles among
//! them. So walk the graph, leaving each node by its edges in turn; whenever the walk bites its own
//! tail, charge each edge of that cycle, and cut one that has been charged `patience` times. As in a
//! depth-first search, a node is finished once it leads to no cycle. No edge is charged more
//! than twice that often, so the whole is linear.

use super::tangle::{Solution, Tangle, scatter};

/// A walk this long, and of several steps for each edge, has met cycles everywhere. Sampling them well
/// would take many times as long as reading the graph.
const UNHURRIED_STEPS: usize = 8_000_000;
const HURRIED_PATIENCE: u32 = 2;
const OFF_PATH: u32 = u32::MAX - 1;
const FINISHED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Exit {
    edge: u32,
    to: u32,
    charge: u32,
}

/// A node's open exits are `first..end`.
struct Junction {
    first: u32,
    end: u32,
    /// The exit that it took last.
    current: u32,
    /// Its position on the path, if it has one.
    height: u32,
}

impl Junction {
    fn close_current(&mut self, exits: &mut [Exit]) {
        self.end -= 1;
        exits[self.current as usize] = exits[self.end as usize];
    }
}

/// Gives a solution, and a size that no cut is below. Odd rounds walk against the edges.
pub fn walk(tangle: &Tangle, patience: u32, round: usize, steps: &mut usize) -> (Solution, usize) {
    let is_reversed = round % 2 == 1;
    let mut exits = Vec::with_capacity(tangle.tails.len());
    let mut junctions: Vec<Junction> = (0..tangle.len() as u32)
        .map(|node| {
            let first = exits.len() as u32;
            exits.extend(tangle.edges(node, is_reversed).map(|(edge, to)| Exit { edge, to, charge: 0 }));
            let end = exits.len() as u32;
            let current = first + scatter(node as usize + round * tangle.len()) as u32 % (end - first);
            Junction { first, end, current, height: OFF_PATH }
        })
        .collect();
    let mut cut = Vec::new();
    let mut order = Vec::with_capacity(tangle.len());
    let mut path = Vec::new();
    let mut cycles = 0usize;
    let start = scatter(round) % tangle.len();
    let hurry = *steps + UNHURRIED_STEPS.max(3 * exits.len());
    for root in (start..tangle.len()).chain(0..start) {
        if junctions[root].height == OFF_PATH {
            junctions[root].height = 0;
            path.push(root as u32);
        }
        while let Some(&node) = path.last() {
            *steps += 1;
            let junction = &mut junctions[node as usize];
            if junction.first == junction.end {
                junction.height = FINISHED;
                order.extend(path.pop());
                continue;
            }
            junction.current = if junction.current + 1 < junction.end { junction.current + 1 } else { junction.first };
            let next = exits[junction.current as usize].to;
            match junctions[next as usize].height {
                FINISHED => junctions[node as usize].close_current(&mut exits),
                OFF_PATH => {
                    junctions[next as usize].height = path.len() as u32;
                    path.push(next);
                }
                height => {
                    let cycle = &path[height as usize..];
                    let mut most = 0;
                    for &member in cycle {
                        let exit = &mut exits[junctions[member as usize].current as usize];
                        exit.charge += 1;
                        most = most.max(exit.charge);
                    }
                    cycles += usize::from(most <= patience);
                    let patience = if *steps < hurry { patience } else { HURRIED_PATIENCE };
                    if most >= patience {
                        let exit = |member: u32| exits[junctions[member as usize].current as usize];
                        let busiest = cycle.iter().copied().filter(|&member| exit(member).charge == most);
                        let chosen = busiest.max_by_key(|&member| tangle.suspicion(exit(member).edge)).unwrap_or(node);
                        // Cutting one edge for each lap of a long, worn cycle would take quadratic time.
                        for &member in cycle {
                            let junction = &mut junctions[member as usize];
                            let exit = exits[junction.current as usize];
                            if member == chosen || exit.charge >= 2 * patience {
                                cut.push(exit.edge);
                                junction.close_current(&mut exits);
                            }
                        }
                    }
                    path.drain(height as usize + 1..).for_each(|left| junctions[left as usize].height = OFF_PATH);
                }
            }
        }
    }
    if is_reversed {
        order.reverse();
    }
    // A cut meets every counted cycle, and no edge lies on more than `patience` of them.
    (Solution { cut, order }, cycles.div_ceil(patience as usize))
}
