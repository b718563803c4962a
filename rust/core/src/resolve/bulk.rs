//! Finds out that the bodies are past a limit without holding them.

use std::ops::Range;

use super::bodies::Bodies;
use crate::language::definition;
use crate::plumbing::limits;
use crate::plumbing::parallel::{self, NODE_GRAIN};

/// The most nodes that are read to guess the size of all.
const SAMPLE: usize = 256;
/// Nodes that are held at a time while counting.
const HELD: usize = 64;

/// A sample says whether the graph is suspect, and only a true count refuses it. What the sample
/// misses is refused once it has been read.
pub(super) fn is_too_large(bodies: &Bodies) -> bool {
    let count = bodies.expansion.sites.len();
    let mut defaults = Vec::new();
    bodies.defaults.iter().for_each(|(field, data, _)| definition::pack(*field, data, &mut defaults));
    if defaults.len().saturating_mul(count.saturating_sub(bodies.expansion.barriers.len())) > limits::BYTES {
        return true;
    }
    // Edges and bytes, each as a share of its limit.
    let weigh = |range: Range<usize>| {
        let part = bodies.read(range, usize::MAX);
        [
            part.needs.items.len() as f64 / limits::EDGES as f64,
            part.definitions.items.len() as f64 / limits::BYTES as f64,
        ]
    };
    let add = |sum: [f64; 2], next: [f64; 2]| [sum[0] + next[0], sum[1] + next[1]];
    let is_past = |share: f64, sum: [f64; 2]| sum[0] > share || sum[1] > share;
    let stride = (count / SAMPLE).max(HELD) | 1;
    let sample = (stride / 2..count).step_by(stride).map(|node| weigh(node..node + 1)).fold([0.0; 2], add);
    if !is_past(0.5 / stride as f64, sample) {
        return false;
    }
    let mut total = [0.0; 2];
    (0..count).step_by(4 * NODE_GRAIN).any(|first| {
        let stretches = parallel::split((count - first).min(4 * NODE_GRAIN), HELD);
        let sums = parallel::map(stretches, |stretch| {
            let (start, end) = (first + stretch.start, first + stretch.end);
            let mut sum = [0.0; 2];
            for node in (start..end).step_by(HELD) {
                sum = if is_past(1.0, sum) { break } else { add(sum, weigh(node..end.min(node + HELD))) };
            }
            sum
        });
        total = sums.into_iter().fold(total, add);
        is_past(1.0, total)
    })
}
