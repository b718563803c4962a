//! Moves one node at a time to where the fewest of its edges run against the order.

use super::tangle::{Solution, Tangle, scatter};

/// Passes in a row that may gain nothing. Nodes still drift among equal places, which opens new moves.
const IDLE_PASSES: usize = 6;

/// Makes one pass, and more while they gain and `allowance` lasts. The cut never grows.
pub fn sift(tangle: &Tangle, start: &Solution, allowance: usize, steps: &mut usize) -> Solution {
    let mut order = start.order.clone();
    // Wide gaps let a node move without renumbering the others.
    let mut keys = vec![0u64; tangle.len()];
    let mut neighbours: Vec<(u64, i32)> = Vec::new();
    let limit = *steps + allowance;
    let mut idle = 0;
    loop {
        (1u64..).zip(&order).for_each(|(position, &node)| keys[node as usize] = position << 32);
        idle += 1;
        for node in 0..tangle.len() as u32 {
            // Moving past a head mends an edge, and moving past a tail spoils one.
            neighbours.clear();
            neighbours.extend(tangle.edges(node, false).map(|(_, head)| (keys[head as usize], -1)));
            neighbours.extend(tangle.edges(node, true).map(|(_, tail)| (keys[tail as usize], 1)));
            neighbours.sort_unstable();
            neighbours.push(((tangle.len() as u64 + 1) << 32, 0));
            *steps += neighbours.len();
            let own = keys[node as usize];
            let mut low = 0;
            let mut cost = 0;
            let mut own_cost = 0;
            let mut best = (i32::MAX, 0, own);
            for (step, &(high, change)) in neighbours.iter().enumerate() {
                if low < own {
                    own_cost = cost;
                }
                if high - low > 1 && cost <= best.0 {
                    let luck = scatter(*steps + step);
                    let key = low + 1 + ((u128::from(high - low - 1) * luck as u128) >> 32) as u64;
                    best = best.min((cost, scatter(luck), key));
                }
                (low, cost) = (high, cost + change);
            }
            if best.0 <= own_cost {
                keys[node as usize] = best.2;
            }
            if best.0 < own_cost {
                idle = 0;
            }
        }
        order.sort_unstable_by_key(|&node| (keys[node as usize], node));
        if idle == IDLE_PASSES || *steps > limit {
            return Solution { cut: tangle.against(&order), order };
        }
    }
}
